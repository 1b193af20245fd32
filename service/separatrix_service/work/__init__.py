"""What the API's child processes do. The API imports these modules to name the work, so heavy imports are lazy."""

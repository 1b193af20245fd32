"""What the API's helpers do. The API imports these modules to name the work, so heavy imports are lazy."""

"""A package, so that the shared service ends with these tests."""

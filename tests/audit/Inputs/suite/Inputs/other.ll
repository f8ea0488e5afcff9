This is not a test.

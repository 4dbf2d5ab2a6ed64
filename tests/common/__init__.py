"""What the tests of every structure share."""

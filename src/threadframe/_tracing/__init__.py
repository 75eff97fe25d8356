"""Checks that the numbers in an answer can be traced to the data."""

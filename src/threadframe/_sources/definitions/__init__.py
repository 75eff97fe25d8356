"""Applies definitions: SQL that a user has taught, and whose results are ordinary columns and tables."""

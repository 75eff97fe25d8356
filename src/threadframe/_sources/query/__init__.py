"""Runs a cell's SQL on the user's tables, and checks the result."""

"""Finds the user's files, and loads or describes the tables in them."""

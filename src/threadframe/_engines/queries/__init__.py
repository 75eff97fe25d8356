"""Reads the SQL of a cell before any engine does."""

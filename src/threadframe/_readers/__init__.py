"""Reads the files that people have into typed tables, in three stages: formats, layout and values."""

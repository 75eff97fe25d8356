"""Decides how much of a cell's output was computed from the data, and so counts as evidence."""

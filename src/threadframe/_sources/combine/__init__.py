"""Combines files of one kind, such as monthly exports, into one table."""

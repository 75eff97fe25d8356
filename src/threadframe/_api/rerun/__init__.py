"""Runs a stored thread's cells again on today's files, with no model."""

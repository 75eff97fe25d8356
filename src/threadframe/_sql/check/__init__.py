"""Decides whether a query may run."""

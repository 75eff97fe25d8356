"""Rewrites a checked query so that it gives the same answer on every database."""

"""Replaces the private values in the user's tables with pseudonyms."""

"""Writes a thread, a result or all of a user's data in the formats that people take away."""

"""Talking to a small model that cannot call tools."""

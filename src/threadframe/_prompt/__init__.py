"""Builds what the model is sent, within a token budget."""

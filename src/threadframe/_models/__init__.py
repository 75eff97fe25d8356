"""Choosing a model, calling it, counting its tokens, and the local model."""

"""Choosing a model, calling it, counting its tokens, and the embedded local model."""

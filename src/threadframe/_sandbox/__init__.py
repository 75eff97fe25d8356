"""Runs model-written pandas code in confined processes."""

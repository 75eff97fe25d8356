"""Plays dialogues with known answers against a model, and scores the results."""

"""Play dialogues with known answers against a model, and score the results."""

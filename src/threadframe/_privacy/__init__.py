"""Guards on what is stored and what is sent to a model."""

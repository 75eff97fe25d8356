"""What the model is sent. Mostly pure functions."""

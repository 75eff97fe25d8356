"""Templates for what is said about the model: choosing, fetching and calling it."""

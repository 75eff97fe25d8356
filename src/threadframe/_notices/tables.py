"""Templates for what is said about the user's tables: finding, loading, combining and masking them."""

"""The side that starts workers, and trusts nothing that they send."""

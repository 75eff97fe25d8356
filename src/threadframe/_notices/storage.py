"""Templates for what is said about the store and a thread's stored variables."""

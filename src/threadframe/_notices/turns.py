"""Templates for what is said about a turn or a rerun as a whole."""

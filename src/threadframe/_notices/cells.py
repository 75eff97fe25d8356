"""Templates for what is said about a cell's run: its joins, limits, charts and files."""

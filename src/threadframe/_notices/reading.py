"""Templates for what is said while a file is read: its encoding, layout, totals and column types."""

"""Converts files that are too large for memory to Parquet, a block at a time and by the same rules."""

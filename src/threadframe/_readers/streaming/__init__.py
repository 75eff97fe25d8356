"""Files too large for memory, read a block at a time by the same rules and written as Parquet."""

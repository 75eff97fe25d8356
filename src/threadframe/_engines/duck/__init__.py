"""DuckDB, in a confined process of its own."""

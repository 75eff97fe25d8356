"""DuckDB, which runs in a confined process of its own."""

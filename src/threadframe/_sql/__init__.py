"""Checks, rewrites and runs SQL, on DuckDB or on a database server."""

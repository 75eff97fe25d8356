"""Starts and confines the child processes that run cells and DuckDB, and talks to them."""

"""What answers `sql(...)`: the check of each query, DuckDB, and the database servers."""

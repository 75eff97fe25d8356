"""Where conversations are kept: one set of SQL over SQLite or PostgreSQL."""

"""The store for several machines: a PostgreSQL database."""

from table_fixtures import folder, listing, load, sent  # noqa: F401

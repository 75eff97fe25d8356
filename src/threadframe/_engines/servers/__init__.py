"""PostgreSQL, MySQL and Spark. Only the host talks to them, so no cell holds a password."""

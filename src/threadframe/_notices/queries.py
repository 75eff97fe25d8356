"""Templates for what is said about SQL queries and the databases that run them."""

"""The databases that can run a query. Only the host process talks to them, so no cell holds a password."""

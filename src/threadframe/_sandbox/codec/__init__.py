"""How messages and values cross between host and worker, and how values are stored."""

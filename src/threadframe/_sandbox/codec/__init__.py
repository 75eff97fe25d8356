"""The formats in which replies and values cross between host and worker, and in which values are stored."""

"""The page in a browser. Its routes are private to it."""

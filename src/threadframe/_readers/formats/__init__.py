"""The first stage of reading: from a file's bytes to a grid of text, or straight to a table."""

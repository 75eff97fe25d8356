"""Reading the files that people have into typed tables: formats, then layout, then values."""

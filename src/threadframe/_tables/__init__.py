"""Reading the files that people have into typed tables, and describing those to the model."""

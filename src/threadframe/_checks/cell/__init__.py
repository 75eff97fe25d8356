"""How much of a cell's output is evidence."""

"""The side that runs a cell, in a process of its own."""

"""The public face: `Analyst` and `ask_analyst`."""

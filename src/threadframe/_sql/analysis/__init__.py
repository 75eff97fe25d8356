"""Reads facts from a query's syntax tree, such as what it adds up and which private columns it uses."""

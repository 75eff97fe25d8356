"""The second stage: where in a grid the tables, their headers and their totals are."""

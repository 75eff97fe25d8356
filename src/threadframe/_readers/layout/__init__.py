"""The second stage of reading: finding where in a grid the tables, their headers and their totals are."""

"""Finds the numbers in an answer, and the evidence that supports each."""

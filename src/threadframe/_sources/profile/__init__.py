"""Describes tables for the model: their columns, values and join keys."""

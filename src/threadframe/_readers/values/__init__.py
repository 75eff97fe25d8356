"""The last stage: from a column of text to numbers, dates and gaps."""

"""The last stage of reading: from a column of text to numbers, dates and gaps."""

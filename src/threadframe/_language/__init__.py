"""Words, names, periods and values in Korean and English text."""

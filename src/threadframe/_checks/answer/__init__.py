"""Which of an answer's numbers the evidence supports."""

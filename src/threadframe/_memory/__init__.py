"""What a turn can draw on beyond its window: old turns, notes, documents and variables."""

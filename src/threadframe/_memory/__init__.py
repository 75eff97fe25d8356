"""Everything that a turn can draw on beyond its window: old turns, their summary, notes and variables."""

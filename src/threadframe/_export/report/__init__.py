"""Reports: one description of what a report holds, and a writer for each format."""

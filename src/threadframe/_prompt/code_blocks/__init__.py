"""The prompt style for a small model that writes a code block and cannot call tools."""

"""The commands and the chat."""

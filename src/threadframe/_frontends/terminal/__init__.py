"""The front end for a terminal: the commands and the chat."""

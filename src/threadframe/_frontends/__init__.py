"""The command line, the chat, the page and the notebook magic: the only code that prints."""

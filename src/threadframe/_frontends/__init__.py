"""The command line, the chat and the notebook magic: the only code that prints."""

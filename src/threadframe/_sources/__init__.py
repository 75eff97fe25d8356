"""The user's tables and documents: which there are, their versions, and what is known about them."""

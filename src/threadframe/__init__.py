"""A conversational analyst for your own tables."""

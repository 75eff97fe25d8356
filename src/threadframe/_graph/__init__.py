"""The LangGraph graph that answers one question."""

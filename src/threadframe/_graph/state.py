"""The state of a turn under way. A node is given it, and returns the parts that it changes."""

from __future__ import annotations

from operator import add
from typing import Annotated

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages

from threadframe._checks.answer.numbers import Evidence
from threadframe._context.prompt import Prompt
from threadframe._memory.workspace import Workspace
from threadframe._records import Note, Notice, Source
from threadframe._turns import Carried, Entry, Exchange, ModelCall


class State(Carried, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    """This turn, for a caller of the graph. No node reads it."""
    turn: Exchange
    history: list[Entry]
    """The earlier turns in the window."""
    notes: list[Note]
    matches: list[tuple[int, float]]
    """The turns that bear on the question, with their scores."""
    prompt: Prompt
    background: list[Evidence]
    """What the prompt holds, beside the turns, that can support a number."""
    workspace: Workspace

    # A node returns what it adds to these.
    calls: Annotated[list[ModelCall], add]
    sources: Annotated[list[Source], add]
    warnings: Annotated[list[Notice], add]
    remembered: Annotated[list[tuple[str, str]], add]

"""The checkpointed state, and how to rebuild it from the journal.

The journal is the record, and a checkpoint is a cache of its newest part. Whenever the two disagree,
after a crash, an undo or a fork, the checkpoint is thrown away.
"""

from __future__ import annotations

from typing import Any, TypedDict, cast

from langchain_core.messages import BaseMessage

from threadframe._context.turns import shrink
from threadframe._storage import threads
from threadframe._storage.database import Sql
from threadframe._storage.threads import Thread


class State(TypedDict, total=False):
    """Only messages and JSON values, so that the strict serializer can read all of it."""

    question: str
    messages: list[BaseMessage]
    """The window. Nodes replace the whole list."""
    head: str
    """The id of the journal's turn that this state follows; empty while a turn is under way."""
    guard: str
    """The privacy settings that the window has been passed through."""
    window: dict[str, int]
    summary: dict[str, Any]
    focus: list[dict[str, Any]]
    tool_state: dict[str, Any]
    scale: dict[str, float]
    """How the provider counts tokens, by model."""
    versions: dict[str, str]
    cautioned: list[str]
    """The notices about files that this thread has been given."""
    origin: dict[str, Any]
    """What the command line needs to reopen the thread with its own data."""


def journalled_defaults() -> dict[str, Any]:
    """The parts of the state that the journal keeps, for each turn that changes them."""
    return {
        "window": {"first": 1, "shrunk_through": 0},
        "summary": {"text": "", "through": 0},
        "focus": [],
        "tool_state": {},
        "scale": {},
        "versions": {},
        "cautioned": [],
        "origin": {},
    }


def restore(sql: Sql, thread: Thread) -> State:
    """The state as the thread's last finished turn left it."""
    defaults = journalled_defaults()
    kept = defaults | threads.state(sql, thread, defaults)
    messages = [
        message
        for entry in threads.turns(sql, thread, kept["window"]["first"])
        for message in (
            shrink(entry.messages) if entry.number <= kept["window"]["shrunk_through"] else entry.messages
        )
    ]
    return cast(State, kept | {"messages": messages, "head": thread.head_id, "guard": "", "question": ""})

"""A thread's successful cells, each with what it could see when it ran."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from threadframe._context.turns import EVENTS_FOR_A_CELL, events, for_a_cell, shrink
from threadframe._sandbox.names import free_names
from threadframe._storage.entries import Entry
from threadframe._storage.versions import StateHistory


@dataclass(frozen=True)
class Step:
    entry: Entry
    code: str
    result: str | None
    """The name under which its closing value was kept."""
    reply: str
    """What the model was told: the output, perhaps clipped, between a heading and any warnings."""
    thread: dict[str, Any] | None
    """Its `thread` variable, if it can have read that."""


def steps_of(entries: Sequence[Entry], history: StateHistory) -> Iterator[Step]:
    in_function = False
    for entry in entries:
        replies = [place for place, message in enumerate(entry.messages) if _is_cell_reply(message)]
        cells = [cell for cell in entry.cells if not cell.failed]
        for cell, place in zip(cells, replies, strict=True):
            named = "thread" in free_names(cell.code)
            thread = _thread_at(entries, entry, place, history) if named or in_function else None
            yield Step(entry, cell.code, cell.result, entry.messages[place].text, thread)
            in_function |= named and any(
                isinstance(node, ast.FunctionDef | ast.Lambda) for node in ast.walk(ast.parse(cell.code))
            )


def written_names(code: str) -> set[str]:
    """The names that a cell binds, deletes or visibly changes in place."""
    tree = ast.parse(code)
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.Name() | ast.Subscript() | ast.Attribute() if not isinstance(node.ctx, ast.Load):
                names.add(_root(node))
            case ast.Expr(ast.Call(ast.Attribute(receiver), _, keywords)):
                # A call whose value is thrown away is made for its effect.
                if node is not tree.body[-1] or any(keyword.arg == "inplace" for keyword in keywords):
                    names.add(_root(receiver))
    return names - {""}


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _is_cell_reply(message: BaseMessage) -> bool:
    return isinstance(message, ToolMessage) and message.name == "run_pandas" and message.status != "error"


def _thread_at(entries: Sequence[Entry], entry: Entry, place: int, history: StateHistory) -> dict[str, Any]:
    number = entry.number
    window = history.after(number, "window", {"first": 1, "shrunk_through": 0})
    messages = [
        message
        for old in entries[max(window["first"], number - EVENTS_FOR_A_CELL) - 1 : number - 1]
        for message in (shrink(old.messages) if old.number <= window["shrunk_through"] else old.messages)
    ]
    seen = events([*messages, *entry.messages[:place]])
    # The question had moved the focus by then, and the answer had not.
    focus = [item for item in history.after(number, "focus", []) if item["by"] == "user"]
    focus += [item for item in history.after(number - 1, "focus", []) if item["by"] != "user"]
    return {"focus": focus, "events": for_a_cell(seen)}

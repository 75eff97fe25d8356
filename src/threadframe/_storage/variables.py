"""A thread's variables, one row for each turn that changed one."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from threadframe._sandbox.cells import Variable
from threadframe._storage.database import Sql
from threadframe._storage.entries import to_json
from threadframe._storage.threads import Thread

# When space runs short, undo can still restore variables this many turns back.
_UNDO_DEPTH = 3
# By length too, or result_1_9 would pass for newer than result_1_10.
_NEWEST_FIRST = "ORDER BY turn DESC, length(name) DESC, name DESC"
_IS_CURRENT = (
    "NOT EXISTS (SELECT 1 FROM tf_variables later "
    "WHERE later.thread = v.thread AND later.name = v.name AND later.turn > v.turn)"
)


class Kind(StrEnum):
    NAMED = "named"
    VALUE = "value"
    """A cell's result that is a single value."""
    LIST = "list"
    """A cell's result that has rows, which a user may point back into."""
    UNKEPT = "unkept"
    """A cell's result that could not be kept."""
    DELETED = "deleted"


@dataclass(frozen=True)
class Stored:
    """A variable and where it came from. The code that made it is in that turn's entry."""

    name: str
    turn: int
    kind: Kind
    value: Variable
    grounded: bool = False
    """Whether it derives from real data, and so can support a number."""
    versions: dict[str, str] = field(default_factory=dict)
    """The version of each table that it derives from."""
    question: str = ""
    private: tuple[str, ...] = ()
    """The columns that were pseudonyms when it was made."""

    @property
    def has_a_value(self) -> bool:
        return self.kind not in (Kind.UNKEPT, Kind.DELETED)


def load(sql: Sql, thread: Thread, name: str) -> Stored | None:
    rows = sql.run(
        "SELECT name, turn, kind, body, data FROM tf_variables "
        "WHERE thread = ? AND name = ? ORDER BY turn DESC LIMIT 1",
        *(thread.row, name),
    )
    return next((stored for row in rows if (stored := _stored(*row)).has_a_value), None)


def newest(sql: Sql, thread: Thread, kind: Kind, limit: int) -> list[Stored]:
    """Describes the current variables of one kind, newest first, without loading their data."""
    # The inner limit keeps this quick when every turn has reassigned the same few names.
    rows = sql.run(
        "SELECT name, turn, kind, body FROM (SELECT thread, name, turn, kind, body FROM tf_variables "
        f"WHERE thread = ? AND kind = ? {_NEWEST_FIRST} LIMIT ?) v "
        f"WHERE {_IS_CURRENT} {_NEWEST_FIRST} LIMIT ?",
        *(thread.row, kind.value, limit * 25, limit),
    )
    return [_stored(name, turn, kind, body, b"") for name, turn, kind, body in rows]


def drop_overwritten(sql: Sql, thread: Thread) -> None:
    """Frees the old values of variables that were reassigned some turns ago."""
    overwritten = (
        "FROM tf_variables WHERE thread = ? AND EXISTS (SELECT 1 FROM tf_variables later "
        "WHERE later.thread = tf_variables.thread AND later.name = tf_variables.name "
        "AND later.turn > tf_variables.turn AND later.turn <= ?)"
    )
    parameters = (thread.row, thread.head - _UNDO_DEPTH)
    resize(sql, thread, -int(sql.run(f"SELECT coalesce(sum(size), 0) {overwritten}", *parameters)[0][0]))
    sql.run(f"DELETE {overwritten}", *parameters)


def resize(sql: Sql, thread: Thread, change: int) -> None:
    sql.run("UPDATE tf_threads SET variable_bytes = variable_bytes + ? WHERE thread = ?", change, thread.row)


def body_of(stored: Stored) -> str:
    return to_json(
        {
            "summary": stored.value.summary,
            "needs": stored.value.needs,
            "grounded": stored.grounded,
            "versions": stored.versions,
            "question": stored.question,
            **({"private": stored.private} if stored.private else {}),
        }
    )


def _stored(name: str, turn: int, kind: str, body: str, data: Any) -> Stored:
    about = json.loads(body)
    value = Variable(bytes(data), about["summary"], tuple(about["needs"]))
    origin = (about["grounded"], about["versions"], about["question"], tuple(about.get("private", ())))
    return Stored(name, turn, Kind(kind), value, *origin)

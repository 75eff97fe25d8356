"""A thread's variables, one row for each turn that changed one.

A value with several names lies in its first row, which undo takes last. The other rows name that one.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from threadframe._sandbox.cell_records import Variable
from threadframe._storage.backend import Transaction
from threadframe._storage.entries import to_json
from threadframe._storage.threads import ThreadRow

# A smaller value costs less to store again than to look for.
_SHARED_BYTES = 4_096
_MOST_COMPARED = 8
# By length too, or result_1_9 would pass for newer than result_1_10.
_NEWEST_FIRST = "ORDER BY turn DESC, length(name) DESC, name DESC"
ROW_KEY_CONDITION = "thread = ? AND name = ? AND turn = ?"
IS_CURRENT_CONDITION = (
    "NOT EXISTS (SELECT 1 FROM tf_variables later "
    "WHERE later.thread = v.thread AND later.name = v.name AND later.turn > v.turn)"
)


class VariableKind(StrEnum):
    NAMED = "named"
    VALUE = "value"
    """A cell's result that is a single value."""
    LIST = "list"
    """A cell's result that has rows, which a user may point back into."""
    UNKEPT = "unkept"
    """A cell's result that could not be kept."""
    DELETED = "deleted"


@dataclass(frozen=True)
class StoredVariable:
    """A variable and where it came from. The code that made it is in that turn's entry."""

    name: str
    turn: int
    kind: VariableKind
    value: Variable
    grounded: bool = False
    """Whether it derives from real data, and so can support a number."""
    versions: dict[str, str] = field(default_factory=dict)
    """The version of each table that it derives from."""
    question: str = ""
    private: tuple[str, ...] = ()
    """The columns that were pseudonyms when it was made."""
    cut: str = ""
    """If it made way for newer values, the digest of what it was. Only a result's first rows are left."""

    @property
    def has_a_value(self) -> bool:
        return self.kind not in (VariableKind.UNKEPT, VariableKind.DELETED)


def load(sql: Transaction, thread: ThreadRow, name: str) -> StoredVariable | None:
    rows = sql.run(
        "SELECT name, turn, kind, body, data FROM tf_variables "
        "WHERE thread = ? AND name = ? ORDER BY turn DESC LIMIT 1",
        *(thread.row, name),
    )
    for _, turn, kind, body, data in rows:
        stored = _stored(name, turn, kind, body, resolve_variable_data(sql, thread, json.loads(body), data))
        return stored if stored.has_a_value else None
    return None


def resolve_variable_data(sql: Transaction, thread: ThreadRow, about: dict[str, Any], own: Any) -> bytes:
    return load_row_data(sql, thread, *about["same_as"]) if "same_as" in about else bytes(own)


def load_row_data(sql: Transaction, thread: ThreadRow, name: str, turn: int) -> bytes:
    return bytes(
        sql.run(f"SELECT data FROM tf_variables WHERE {ROW_KEY_CONDITION}", thread.row, name, turn)[0][0]
    )


def find_duplicate_row(sql: Transaction, thread: ThreadRow, data: bytes) -> tuple[str, int] | None:
    """The name and turn of the row that has this value already."""
    if len(data) < _SHARED_BYTES:
        return None
    alike = sql.run(
        "SELECT name, turn FROM tf_variables WHERE thread = ? AND size = ? ORDER BY turn DESC LIMIT ?",
        thread.row,
        len(data),
        _MOST_COMPARED,
    )
    return next(
        ((name, turn) for name, turn in alike if load_row_data(sql, thread, name, turn) == data), None
    )


def lost_by_undo(sql: Transaction, thread: ThreadRow) -> list[str]:
    """The variables that the last turn changed, and whose values from before it have made way."""
    rows = sql.run(
        "SELECT name, (SELECT body FROM tf_variables earlier WHERE earlier.thread = v.thread "
        "AND earlier.name = v.name AND earlier.turn < v.turn ORDER BY turn DESC LIMIT 1) "
        "FROM tf_variables v WHERE thread = ? AND turn = ? ORDER BY name",
        *(thread.row, thread.head),
    )
    return [name for name, body in rows if body and "cut" in json.loads(body)]


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def eviction_message(name: str) -> str:
    return (
        f"The whole of {name} is no longer kept: it made way for newer values "
        "(THREADFRAME_MAX_VARIABLES_MB). Compute it again to use it."
    )


def newest(sql: Transaction, thread: ThreadRow, kind: VariableKind, limit: int) -> list[StoredVariable]:
    """Describes the current variables of one kind, newest first, without loading their data."""
    # The inner limit keeps this quick when every turn has reassigned the same few names.
    rows = sql.run(
        "SELECT name, turn, kind, body FROM (SELECT thread, name, turn, kind, body FROM tf_variables "
        f"WHERE thread = ? AND kind = ? {_NEWEST_FIRST} LIMIT ?) v "
        f"WHERE {IS_CURRENT_CONDITION} {_NEWEST_FIRST} LIMIT ?",
        *(thread.row, kind.value, limit * 25, limit),
    )
    return [_stored(name, turn, kind, body, b"") for name, turn, kind, body in rows]


def adjust_total_bytes(sql: Transaction, thread: ThreadRow, change: int) -> None:
    sql.run("UPDATE tf_threads SET variable_bytes = variable_bytes + ? WHERE thread = ?", change, thread.row)


def encode_metadata(stored: StoredVariable, same_as: tuple[str, int] | None) -> str:
    return to_json(
        {
            "summary": stored.value.summary,
            "needs": stored.value.needs,
            "grounded": stored.grounded,
            "versions": stored.versions,
            "question": stored.question,
            **({"private": stored.private} if stored.private else {}),
            **({"same_as": same_as} if same_as else {}),
        }
    )


def _stored(name: str, turn: int, kind: str, body: str, data: Any) -> StoredVariable:
    about = json.loads(body)
    summary = about["summary"] + " (no longer kept: compute it again)" * ("cut" in about)
    value = Variable(bytes(data), summary, tuple(about["needs"]))
    origin = (about["grounded"], about["versions"], about["question"], tuple(about.get("private", ())))
    return StoredVariable(name, turn, VariableKind(kind), value, *origin, about.get("cut", ""))

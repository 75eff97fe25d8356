"""Reads a thread's variables, which have one row for each turn that changed one.

A value with several names is stored in its first row, which undo removes last. The others refer to that row.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from threadframe._records import Definition
from threadframe._sandbox.cell_records import Variable
from threadframe._storage.backend import Transaction
from threadframe._storage.entries import dump_record, load_record, to_json
from threadframe._storage.threads import ThreadRow

# A smaller value costs less to store again than to look for.
_MIN_SHARED_BYTES = 4_096
_MAX_COMPARED_ROWS = 8
# By length too, or result_1_9 would pass for newer than result_1_10.
_NEWEST_FIRST = "ORDER BY turn DESC, length(name) DESC, name DESC"
ROW_KEY_CONDITION = "thread = ? AND name = ? AND turn = ?"
IS_CURRENT_CONDITION = (
    "NOT EXISTS (SELECT 1 FROM tf_variables later "
    "WHERE later.thread = v.thread AND later.name = v.name AND later.turn > v.turn)"
)


class VariableKind(StrEnum):
    """What a row of `tf_variables` holds: a variable that a cell named, a cell's result, or a deletion."""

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
    definitions: tuple[Definition, ...] = ()
    """References to the definitions that it was computed with."""
    cut: str = ""
    """The digest of the value, if it was evicted. Only a result's first rows are then left."""

    @property
    def has_value(self) -> bool:
        return self.kind not in (VariableKind.UNKEPT, VariableKind.DELETED)


def load(sql: Transaction, thread: ThreadRow, name: str) -> StoredVariable | None:
    """Returns a variable's current value, or None if it has none."""
    rows = sql.run(
        "SELECT turn, kind, body, data FROM tf_variables "
        "WHERE thread = ? AND name = ? ORDER BY turn DESC LIMIT 1",
        thread.row,
        name,
    )
    if not rows:
        return None
    turn, kind, body, own_data = rows[0]
    data = resolve_variable_data(sql, thread, json.loads(body), own_data)
    stored = _from_row(name, turn, kind, body, data)
    return stored if stored.has_value else None


def resolve_variable_data(
    sql: Transaction, thread: ThreadRow, metadata: dict[str, Any], own_data: Any
) -> bytes:
    """Returns a row's data, from the row that it refers to if it shares a value."""
    if "same_as" in metadata:
        return load_row_data(sql, thread, *metadata["same_as"])
    return bytes(own_data)


def load_row_data(sql: Transaction, thread: ThreadRow, name: str, turn: int) -> bytes:
    """Returns the data in one row, without following a reference."""
    rows = sql.run(f"SELECT data FROM tf_variables WHERE {ROW_KEY_CONDITION}", thread.row, name, turn)
    return bytes(rows[0][0])


def find_duplicate_row(sql: Transaction, thread: ThreadRow, data: bytes) -> tuple[str, int] | None:
    """Returns the name and turn of a recent row that has this value already, if there is one."""
    if len(data) < _MIN_SHARED_BYTES:
        return None
    same_size = sql.run(
        "SELECT name, turn FROM tf_variables WHERE thread = ? AND size = ? ORDER BY turn DESC LIMIT ?",
        thread.row,
        len(data),
        _MAX_COMPARED_ROWS,
    )
    for name, turn in same_size:
        if load_row_data(sql, thread, name, turn) == data:
            return name, turn
    return None


def lost_by_undo(sql: Transaction, thread: ThreadRow) -> list[str]:
    """Returns the variables that the last turn changed, and whose earlier values have been evicted."""
    rows = sql.run(
        "SELECT name, (SELECT body FROM tf_variables earlier WHERE earlier.thread = v.thread "
        "AND earlier.name = v.name AND earlier.turn < v.turn ORDER BY turn DESC LIMIT 1) "
        "FROM tf_variables v WHERE thread = ? AND turn = ? ORDER BY name",
        thread.row,
        thread.head,
    )
    return [name for name, body in rows if body and "cut" in json.loads(body)]


def digest_of(data: bytes) -> str:
    """Returns the hash by which a value can be recognised after it has been evicted."""
    return hashlib.sha256(data).hexdigest()[:32]


def newest(sql: Transaction, thread: ThreadRow, kind: VariableKind, limit: int) -> list[StoredVariable]:
    """Describes the current variables of one kind, newest first, without loading their data."""
    # The inner limit keeps this quick when every turn has reassigned the same few names.
    rows = sql.run(
        "SELECT name, turn, kind, body FROM (SELECT thread, name, turn, kind, body FROM tf_variables "
        f"WHERE thread = ? AND kind = ? {_NEWEST_FIRST} LIMIT ?) v "
        f"WHERE {IS_CURRENT_CONDITION} {_NEWEST_FIRST} LIMIT ?",
        thread.row,
        kind.value,
        limit * 25,
        limit,
    )
    return [_from_row(name, turn, kind, body, b"") for name, turn, kind, body in rows]


def adjust_total_bytes(sql: Transaction, thread: ThreadRow, change: int) -> None:
    """Adds `change` to the thread's running total of its variables' sizes."""
    sql.run("UPDATE tf_threads SET variable_bytes = variable_bytes + ? WHERE thread = ?", change, thread.row)


def encode_metadata(stored: StoredVariable, same_as: tuple[str, int] | None) -> str:
    """Returns the JSON body of a variable's row. `same_as` is the row whose value it shares."""
    metadata: dict[str, Any] = {
        "summary": stored.value.summary,
        "needs": stored.value.needs,
        "grounded": stored.grounded,
        "versions": stored.versions,
        "question": stored.question,
    }
    if stored.private:
        metadata["private"] = stored.private
    if stored.definitions:
        metadata["definitions"] = [dump_record(Definition, one, brief=True) for one in stored.definitions]
    if same_as:
        metadata["same_as"] = same_as
    return to_json(metadata)


def _from_row(name: str, turn: int, kind: str, body: str, data: bytes) -> StoredVariable:
    metadata = json.loads(body)
    summary = metadata["summary"]
    if "cut" in metadata:
        summary += " (no longer kept: compute it again)"
    return StoredVariable(
        name,
        turn,
        VariableKind(kind),
        Variable(data, summary, tuple(metadata["needs"])),
        grounded=metadata["grounded"],
        versions=metadata["versions"],
        question=metadata["question"],
        private=tuple(metadata.get("private", ())),
        definitions=tuple(load_record(Definition, one) for one in metadata.get("definitions", ())),
        cut=metadata.get("cut", ""),
    )

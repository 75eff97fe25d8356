"""Evicts a thread's old values when its variables pass their size limit."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from typing import Any, NamedTuple

from threadframe._errors import StoreError
from threadframe._notices import storage
from threadframe._notices.notice import Notice
from threadframe._records import TRUNCATED_KEY
from threadframe._sandbox.cell_records import Variable
from threadframe._storage import entries, threads, variables
from threadframe._storage.backend import Transaction
from threadframe._storage.threads import ThreadRow
from threadframe._storage.variables import IS_CURRENT_CONDITION, ROW_KEY_CONDITION, VariableKind

_RowKey = tuple[str, int]
"""A variable's name and turn."""


class _Rank(IntEnum):
    """The order in which values are evicted, lowest first."""

    REASSIGNED = 0
    RESULT = 1
    NAMED = 2
    NEWEST_TURN = 3


class _Reference(NamedTuple):
    """One row that has a value, or shares another row's."""

    priority: tuple[_Rank, int]
    name: str
    turn: int
    is_result: bool
    metadata: dict[str, Any]


def evict_variables(sql: Transaction, thread: ThreadRow, new_names: Sequence[str], limit_bytes: int) -> None:
    """Keeps the values of the highest priority that fit in the limit, and evicts the rest.

    `new_names` are the last turn's variables, oldest first. A value that several rows share has the highest
    of their priorities. The first rows of an evicted result are kept, and do not count against the limit.
    """
    if threads.find(sql, thread.key).variable_bytes <= limit_bytes:
        return
    sizes: dict[_RowKey, int] = {}
    references: defaultdict[_RowKey, list[_Reference]] = defaultdict(list)
    positions = {name: position for position, name in enumerate(new_names)}
    for name, turn, kind, size, body, is_current in sql.run(
        f"SELECT name, turn, kind, size, body, {IS_CURRENT_CONDITION} FROM tf_variables v WHERE thread = ?",
        thread.row,
    ):
        metadata = json.loads(body)
        is_result = kind != VariableKind.NAMED
        if turn == thread.head:
            priority = (_Rank.NEWEST_TURN, positions[name])
        elif is_result:
            priority = (_Rank.RESULT, turn)
        elif is_current:
            priority = (_Rank.NAMED, turn)
        else:
            priority = (_Rank.REASSIGNED, turn)
        holder = tuple(metadata.get("same_as", (name, turn)))
        references[holder].append(_Reference(priority, name, turn, is_result, metadata))
        sizes[name, turn] = size

    def highest_priority(holder: _RowKey) -> tuple[_Rank, int]:
        return max(reference.priority for reference in references[holder])

    free_bytes = limit_bytes
    for holder in sorted(references, key=highest_priority, reverse=True):
        if sizes[holder] <= free_bytes:
            free_bytes -= sizes[holder]
        else:
            _evict(sql, thread, holder, references[holder])
            variables.adjust_total_bytes(sql, thread, -sizes[holder])


def _evict(sql: Transaction, thread: ThreadRow, holder: _RowKey, references: list[_Reference]) -> None:
    """Evicts the value in the row `holder`. Each result that had it keeps its first rows."""
    from threadframe._sandbox.codec.results import truncate_stored_result

    whole = variables.load_row_data(sql, thread, *holder)
    first_rows = b""
    if any(reference.is_result for reference in references):
        first_rows = truncate_stored_result(Variable(whole, ""))
    if first_rows == whole:
        sql.run(f"UPDATE tf_variables SET size = 0 WHERE {ROW_KEY_CONDITION}", thread.row, *holder)
        return
    digest = variables.digest_of(whole)
    for _, name, turn, is_result, metadata in references:
        metadata.pop("same_as", None)
        body = entries.to_json(metadata | {"cut": digest})
        data = first_rows if is_result else b""
        update = f"UPDATE tf_variables SET size = 0, body = ?, data = ? WHERE {ROW_KEY_CONDITION}"
        sql.run(update, body, data, thread.row, name, turn)
        if is_result:
            template = storage.RESULT_TRUNCATED if first_rows else storage.RESULT_DROPPED
            with suppress(StoreError):  # A damaged turn is reported when it is read.
                _add_warning(sql, thread, turn, template(kind=TRUNCATED_KEY, name=name))


def _add_warning(sql: Transaction, thread: ThreadRow, turn: int, notice: Notice) -> None:
    """Adds a warning to a stored turn, so that whatever shows the turn shows it too."""
    (entry,) = threads.load_turns(sql, thread, turn, turn)
    body = entries.encode(replace(entry, warnings=(*entry.warnings, notice)))
    sql.run("UPDATE tf_turns SET body = ? WHERE thread = ? AND turn = ?", body, thread.row, turn)

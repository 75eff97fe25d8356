"""When a thread's variables pass their limit, old values make way for the newest."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from threadframe._errors import StoreError
from threadframe._notices.notice import Notice
from threadframe._records import TRUNCATED_KEY
from threadframe._sandbox.cell_records import Variable
from threadframe._storage import entries, threads, variables
from threadframe._storage.backend import Transaction
from threadframe._storage.threads import ThreadRow
from threadframe._storage.variables import IS_CURRENT_CONDITION, ROW_KEY_CONDITION, VariableKind

_REPLACED, _RESULT, _NAMED, _OF_THIS_TURN = range(4)


class _Name(NamedTuple):
    worth: tuple[int, int]
    name: str
    turn: int
    is_result: bool
    about: dict[str, Any]


def evict_variables(sql: Transaction, thread: ThreadRow, made: Sequence[str], room_bytes: int) -> None:
    """Keeps the values that are worth most, as far as they fit. `made` are the last turn's, oldest first.

    A value is worth as much as the best of its names. What is left of a result takes no room.
    """
    if threads.find(sql, thread.key).variable_bytes <= room_bytes:
        return
    sizes, names = {}, defaultdict(list)
    places = {name: place for place, name in enumerate(made)}
    for name, turn, kind, size, body, is_current in sql.run(
        f"SELECT name, turn, kind, size, body, {IS_CURRENT_CONDITION} FROM tf_variables v WHERE thread = ?",
        thread.row,
    ):
        about, is_result = json.loads(body), kind != VariableKind.NAMED
        rank = _RESULT if is_result else _NAMED if is_current else _REPLACED
        worth = (_OF_THIS_TURN, places[name]) if turn == thread.head else (rank, turn)
        names[tuple(about.get("same_as", (name, turn)))].append(_Name(worth, name, turn, is_result, about))
        sizes[name, turn] = size
    for holder in sorted(names, key=lambda each: max(name.worth for name in names[each]), reverse=True):
        if sizes[holder] <= room_bytes:
            room_bytes -= sizes[holder]
        else:
            _drop(sql, thread, holder, names[holder])
            variables.adjust_total_bytes(sql, thread, -sizes[holder])


def _drop(sql: Transaction, thread: ThreadRow, holder: tuple[str, int], names: list[_Name]) -> None:
    from threadframe._sandbox.codec.results import truncate_stored_result

    whole = variables.load_row_data(sql, thread, *holder)
    shown = truncate_stored_result(Variable(whole, "")) if any(name.is_result for name in names) else b""
    if shown == whole:
        sql.run(f"UPDATE tf_variables SET size = 0 WHERE {ROW_KEY_CONDITION}", thread.row, *holder)
        return
    digest = variables.digest_of(whole)
    for _, name, turn, is_result, about in names:
        about.pop("same_as", None)
        sql.run(
            f"UPDATE tf_variables SET size = 0, body = ?, data = ? WHERE {ROW_KEY_CONDITION}",
            *(entries.to_json(about | {"cut": digest}), shown if is_result else b"", thread.row, name, turn),
        )
        if is_result:
            with suppress(StoreError):  # A damaged turn is reported when it is read.
                _warn(sql, thread, turn, name, bool(shown))


def _warn(sql: Transaction, thread: ThreadRow, turn: int, name: str, has_rows: bool) -> None:
    """In the turn itself, so that whatever shows the turn says it."""
    left = "Only the first rows of {} are" if has_rows else "Nothing of {} is"
    notice = Notice(
        TRUNCATED_KEY,
        f"{left.format(name)} still kept, to make room for newer results. Ask again for the whole.",
    )
    (entry,) = threads.load_turns(sql, thread, turn, turn)
    body = entries.encode(replace(entry, warnings=(*entry.warnings, notice)))
    sql.run("UPDATE tf_turns SET body = ? WHERE thread = ? AND turn = ?", body, thread.row, turn)

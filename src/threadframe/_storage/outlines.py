"""Reads a thread's outline, and takes an undone turn out of it.

A thread's outline is its row with the highest turn. Undoing that turn brings back the one before.
"""

from __future__ import annotations

import json
from dataclasses import replace

from threadframe._storage.backend import Transaction
from threadframe._storage.entries import dump_record, load_record, to_json
from threadframe._turns import Outline

BY_HAND = 0
"""Stands for the turn of an outline that the user set directly, which no undo removes."""


def encode(outline: Outline) -> str:
    """Returns the body of an outline's row."""
    return to_json(dump_record(Outline, outline, brief=True))


def versions(sql: Transaction, thread_row: int) -> dict[int, Outline]:
    """Returns each stored outline of a thread by the turn that made it, oldest first."""
    rows = sql.run("SELECT turn, body FROM tf_outlines WHERE thread = ? ORDER BY turn", thread_row)
    return {turn: load_record(Outline, json.loads(body)) for turn, body in rows}


def load(sql: Transaction, thread_row: int) -> Outline | None:
    """Returns a thread's outline as it is stored, if it has one."""
    return next(reversed(versions(sql, thread_row).values()), None)


def delete(sql: Transaction, thread_row: int, first_turn: int = BY_HAND) -> None:
    """Deletes a thread's outlines, or those that were made from this turn on."""
    sql.run("DELETE FROM tf_outlines WHERE thread = ? AND turn >= ?", thread_row, first_turn)


def drop_sections(sql: Transaction, thread_row: int, undone: int) -> None:
    """Removes the sections of an undone turn, and any outline that is left with none."""
    for turn, outline in versions(sql, thread_row).items():
        kept = tuple(section for section in outline.sections if section.turn != undone)
        if not kept:
            sql.run("DELETE FROM tf_outlines WHERE thread = ? AND turn = ?", thread_row, turn)
        elif kept != outline.sections:
            body = encode(replace(outline, sections=kept))
            sql.run("UPDATE tf_outlines SET body = ? WHERE thread = ? AND turn = ?", body, thread_row, turn)

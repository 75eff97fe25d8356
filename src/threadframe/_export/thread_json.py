"""Turns, threads and all of a user's data as strict JSON."""

from __future__ import annotations

import base64
import json
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
from pandas import DataFrame

from threadframe._display.table_text import flatten_table, format_exact, iter_plain_rows
from threadframe._export.transcript import Transcript, iso_timestamp
from threadframe._prompt.turn_messages import conversation_messages
from threadframe._records import TRUNCATED_KEY, Turn
from threadframe._sandbox.cell_records import Variable
from threadframe._sandbox.codec.results import result_frame
from threadframe._storage import entries, history, notes
from threadframe._storage.backend import Transaction
from threadframe._text import escape_surrogates, map_strings
from threadframe._turns import JournalEntry

FORMAT_VERSION = 1
_MESSAGE_FIELDS = {"type", "content", "tool_calls", "usage_metadata", "tool_call_id", "name", "status"}


def turn_json(turn: Turn) -> dict[str, Any]:
    """A turn as strict JSON values, with its whole tables. Charts and files are paths."""
    return {
        "number": turn.number,
        "question": turn.question,
        "answer": turn.answer,
        "subject": turn.subject,
        "code": list(turn.code),
        "table": table_json(turn.df),
        "results": [{"name": r.name, "title": r.title, "table": table_json(r.df)} for r in turn.results],
        "charts": [str(path) for path in turn.charts],
        "files": [str(path) for path in turn.files],
        "sources": [asdict(source) for source in turn.sources],
        "warnings": [{"kind": notice.kind, "message": notice.message} for notice in turn.warnings],
        "untraced": list(turn.untraced),
        "quoted": [asdict(quote) for quote in turn.quoted],
        "usage": asdict(turn.usage),
    }


def table_json(frame: DataFrame | None) -> dict[str, Any] | None:
    if frame is None:
        return None
    table = flatten_table(frame)
    return {
        "columns": _strict(list(table.columns)),
        "types": [str(dtype) for dtype in table.dtypes],
        "rows": [_strict(row) for row in iter_plain_rows(table)],
        **({TRUNCATED_KEY: frame.attrs[TRUNCATED_KEY]} if TRUNCATED_KEY in frame.attrs else {}),
    }


def render_thread_json(transcript: Transcript) -> Iterator[str]:
    turns = (_exported_turn(transcript, entry) for entry in transcript.entries)
    return _document("thread", _about(transcript), "turns", turns)


def render_user_json(about: dict[str, Any], threads: Iterable[dict[str, Any]]) -> Iterator[str]:
    return _document("user", about, "threads", threads)


def full_thread_json(transcript: Transcript) -> dict[str, Any]:
    """The turns with their messages and model calls, and each version of the working state."""
    turns = []
    for entry in transcript.entries:
        stored = entries.dump_record(JournalEntry, entry)
        details = {
            "messages": [m.model_dump(include=_MESSAGE_FIELDS) for m in conversation_messages([entry])],
            "cells": [asdict(cell) for cell in entry.cells],
            **{name: json.loads(_dumps(stored[name])) for name in ("calls", "hint", "steps")},
        }
        turns.append(_exported_turn(transcript, entry) | map_strings(details, transcript.guard.reveal))
    state = {
        name: [
            {"turn": turn, "value": map_strings(value, transcript.guard.reveal)} for turn, value in changes
        ]
        for name, changes in transcript.history.changes.items()
    }
    return _about(transcript) | {"turns": turns, "state": state}


def variables_json(
    stored: Iterable[tuple[str, int, str, dict[str, Any], bytes]], transcript: Transcript
) -> list[dict[str, Any]]:
    listed = []
    for name, turn, kind, about, data in stored:
        frame = result_frame(Variable(data, ""))
        listed.append(
            {"name": name, "turn": turn, "kind": kind}
            | map_strings(about, transcript.guard.reveal)
            | {"table": table_json(None if frame is None else transcript.guard.reveal_frame(frame))}
            # A table cannot show a function or an arbitrary object, so the stored bytes go too.
            | {"stored_base64": base64.b64encode(data).decode()}
        )
    return listed


def notes_json(sql: Transaction, owner: str) -> dict[str, Any]:
    listed = []
    for wordings in history.note_versions(sql, owner):
        *older, newest = (
            {"key": key, "text": text, "at": iso_timestamp(at), "thread_id": thread, "turn": turn}
            for key, text, at, thread, turn in wordings
        )
        listed.append(newest | {"older_wordings": older})
    return {"extract_notes": notes.is_extraction_allowed(sql, owner), "notes": listed}


def _about(transcript: Transcript) -> dict[str, Any]:
    thread = transcript.thread
    return {
        "thread_id": thread.key.thread_id,
        "user_id": thread.key.user_id,
        "created_at": iso_timestamp(thread.created_at),
        "updated_at": iso_timestamp(thread.updated_at),
        "usage": asdict(transcript.usage),
    }


def _exported_turn(transcript: Transcript, entry: JournalEntry) -> dict[str, Any]:
    charts = [{"png_base64": base64.b64encode(png).decode()} for png in transcript.charts(entry)]
    when = {"at": iso_timestamp(entry.at), "today": entry.today}
    turn = transcript.turn(entry)
    files = [
        {"name": path.name, "base64": base64.b64encode(path.read_bytes()).decode()} for path in turn.files
    ]
    return turn_json(turn) | when | {"charts": charts, "files": files}


def _document(kind: str, about: dict[str, Any], name: str, items: Iterable[Any]) -> Iterator[str]:
    """One object, whose long list is written an item at a time."""
    heading = {
        "format": f"threadframe-{kind}",
        "version": FORMAT_VERSION,
        "exported_at": iso_timestamp(time.time()),
    }
    yield _dumps(heading | about, indent=2).removesuffix("\n}") + f',\n  "{name}": ['
    for place, item in enumerate(items):
        yield ("," if place else "") + "\n    " + _dumps(item)
    yield "\n  ]\n}\n"


def _dumps(value: Any, indent: int | None = None) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent)
    except ValueError:
        # A model's own arguments to a tool can hold a NaN.
        return json.dumps(_strict(value), ensure_ascii=False, allow_nan=False, indent=indent)


def _strict(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else format_exact(value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, dict):
        return {escape_surrogates(format_exact(key)): _strict(item) for key, item in value.items()}
    return escape_surrogates(format_exact(value))

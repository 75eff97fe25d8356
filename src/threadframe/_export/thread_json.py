"""Writes a thread, or all of a user's data, as strict JSON."""

from __future__ import annotations

import base64
import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from threadframe._display.json_values import table_json, to_strict_json
from threadframe._display.turn_view import definition_json
from threadframe._export.transcript import Transcript
from threadframe._prompt.turn_messages import conversation_messages
from threadframe._records import Definition
from threadframe._sandbox.cell_records import Variable
from threadframe._sandbox.codec.results import result_frame
from threadframe._storage import entries, history, notes
from threadframe._storage.backend import Transaction
from threadframe._text import map_strings
from threadframe._turns import JournalEntry

FORMAT_VERSION = 1
_MESSAGE_FIELDS = {"type", "content", "tool_calls", "usage_metadata", "tool_call_id", "name", "status"}


def render_thread_json(transcript: Transcript) -> Iterator[str]:
    """Yields a thread's document in pieces, a turn at a time."""
    turns = (_exported_turn(transcript, entry) for entry in transcript.entries)
    return _render_document("thread", _thread_metadata(transcript), "turns", turns)


def render_user_json(metadata: dict[str, Any], threads: Iterable[dict[str, Any]]) -> Iterator[str]:
    """Yields a user's document in pieces, a thread at a time."""
    return _render_document("user", metadata, "threads", threads)


def full_thread_json(transcript: Transcript) -> dict[str, Any]:
    """Returns all of a thread: its turns with their messages and calls, and each version of its state."""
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
    outline = transcript.outline and asdict(transcript.outline)
    return _thread_metadata(transcript) | {"turns": turns, "state": state, "outline": outline}


def variables_json(
    stored: Iterable[tuple[str, int, str, dict[str, Any], bytes]], transcript: Transcript
) -> list[dict[str, Any]]:
    """Returns each stored version of a thread's variables."""
    listed = []
    for name, turn, kind, metadata, data in stored:
        frame = result_frame(Variable(data, ""))
        listed.append(
            {"name": name, "turn": turn, "kind": kind}
            | map_strings(metadata, transcript.guard.reveal)
            | {"table": table_json(None if frame is None else transcript.guard.reveal_frame(frame))}
            # A table cannot show a function or an arbitrary object, so the stored bytes go too.
            | {"stored_base64": base64.b64encode(data).decode()}
        )
    return listed


def notes_json(sql: Transaction, owner: str) -> dict[str, Any]:
    """Returns a user's notes, each with its older wordings."""
    listed = []
    for wordings in history.note_versions(sql, owner):
        versions = [
            {"key": key, "text": text, "at": _iso_timestamp(at), "thread_id": thread, "turn": turn}
            for key, text, at, thread, turn in wordings
        ]
        listed.append(versions[-1] | {"older_wordings": versions[:-1]})
    return {"extract_notes": notes.is_extraction_allowed(sql, owner), "notes": listed}


def definitions_json(wordings: Iterable[Definition]) -> list[dict[str, Any]]:
    """Returns a user's definitions, each with its older wordings."""
    by_lineage: dict[str, list[dict[str, Any]]] = {}
    for wording in wordings:
        by_lineage.setdefault(wording.lineage, []).append(definition_json(wording))
    return [versions[-1] | {"older_wordings": versions[:-1]} for versions in by_lineage.values()]


def _thread_metadata(transcript: Transcript) -> dict[str, Any]:
    thread = transcript.thread
    return {
        "thread_id": thread.key.thread_id,
        "user_id": thread.key.user_id,
        "title": transcript.guard.reveal(thread.title),
        "created_at": _iso_timestamp(thread.created_at),
        "updated_at": _iso_timestamp(thread.updated_at),
        "usage": asdict(transcript.usage),
    }


def _exported_turn(transcript: Transcript, entry: JournalEntry) -> dict[str, Any]:
    charts = [{"png_base64": base64.b64encode(png).decode()} for png in transcript.charts(entry)]
    when = {"at": _iso_timestamp(entry.at), "today": entry.today}
    view = transcript.view(entry)
    files = [
        {"name": path.name, "base64": base64.b64encode(path.read_bytes()).decode()}
        for path in view.turn.files
    ]
    return view.to_json() | when | {"charts": charts, "files": files}


def _render_document(kind: str, metadata: dict[str, Any], name: str, items: Iterable[Any]) -> Iterator[str]:
    """Yields one JSON object, whose long list is written an item at a time."""
    heading = {
        "format": f"threadframe-{kind}",
        "version": FORMAT_VERSION,
        "exported_at": _iso_timestamp(time.time()),
    }
    yield _dumps(heading | metadata, indent=2).removesuffix("\n}") + f',\n  "{name}": ['
    separator = ""
    for item in items:
        yield f"{separator}\n    {_dumps(item)}"
        separator = ","
    yield "\n  ]\n}\n"


def _dumps(value: Any, indent: int | None = None) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent)
    except ValueError:
        # A model's own arguments to a tool can hold a NaN.
        return json.dumps(to_strict_json(value), ensure_ascii=False, allow_nan=False, indent=indent)


def _iso_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")

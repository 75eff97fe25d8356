"""A finished turn as the journal keeps it, and its stored JSON form."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from threadframe._errors import StoreError
from threadframe._records import Notice, Source, Usage

_MESSAGE_TYPES: dict[str, type[BaseMessage]] = {"human": HumanMessage, "ai": AIMessage, "tool": ToolMessage}
_MESSAGE_FIELDS = {
    "content",
    "additional_kwargs",
    "response_metadata",
    "tool_calls",
    "usage_metadata",
    "tool_call_id",
    "name",
    "status",
    "artifact",
}


@dataclass(frozen=True)
class Call:
    """One model call. `purpose` is "answer", "summary" or "notes"."""

    purpose: str
    model: str
    usage: Usage

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Call:
        return cls(stored["purpose"], stored["model"], Usage(**stored["usage"]))


@dataclass(frozen=True)
class Cell:
    """Code that the worker ran, and the name under which its result was kept."""

    code: str
    failed: bool
    result: str | None = None


@dataclass(frozen=True)
class Entry:
    number: int
    id: str
    """Tells this turn from one that takes the same number after an undo."""
    at: float
    today: str
    messages: list[BaseMessage]
    cells: list[Cell]
    calls: list[Call]
    sources: list[Source]
    warnings: list[Notice]
    untraced: list[str]
    charts: int

    @property
    def question(self) -> str:
        return str(self.messages[0].text)

    @property
    def answer(self) -> str:
        return str(self.messages[-1].text).strip()

    @property
    def result(self) -> str | None:
        """The name of the last result that a cell gave."""
        return next((cell.result for cell in reversed(self.cells) if cell.result), None)

    @property
    def usage(self) -> Usage:
        return sum((call.usage for call in self.calls), Usage())


def to_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # A lone surrogate has no UTF-8 form; this writes it as the JSON escape that reads back the same.
    return text.encode(errors="backslashreplace").decode()


def encode(entry: Entry) -> str:
    return to_json(
        {
            "at": entry.at,
            "today": entry.today,
            "messages": [
                {"type": message.type, **message.model_dump(include=_MESSAGE_FIELDS, exclude_defaults=True)}
                for message in entry.messages
            ],
            "cells": [asdict(cell) for cell in entry.cells],
            "calls": [asdict(call) for call in entry.calls],
            "sources": [asdict(source) for source in entry.sources],
            "warnings": [asdict(notice) for notice in entry.warnings],
            "untraced": entry.untraced,
            "charts": entry.charts,
        }
    )


def decode(number: int, turn_id: str, body: str) -> Entry:
    try:
        stored = json.loads(body)
        return Entry(
            number=number,
            id=turn_id,
            at=stored["at"],
            today=stored["today"],
            messages=[_MESSAGE_TYPES[fields["type"]](**fields) for fields in stored["messages"]],
            cells=[Cell(**cell) for cell in stored["cells"]],
            calls=[Call.from_json(call) for call in stored["calls"]],
            sources=[Source(**source) for source in stored["sources"]],
            warnings=[Notice(**notice) for notice in stored["warnings"]],
            untraced=stored["untraced"],
            charts=stored["charts"],
        )
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(
            f"Turn {number} of this thread is damaged. Restore the store from a backup, or use a new thread."
        ) from error

"""Converts a turn, and the state that it leaves, to and from the JSON that is stored."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeVar

from threadframe._errors import StoreError
from threadframe._notices import storage
from threadframe._text import escape_surrogates
from threadframe._turns import CACHED_TURNS, JournalEntry

T = TypeVar("T")


def to_json(value: object) -> str:
    """Returns compact JSON that any database can store, with lone surrogates escaped."""
    return escape_surrogates(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def dump_record(kind: type[T], record: T, *, brief: bool = False) -> Any:
    """Converts a record to JSON values. `brief` leaves out the fields that have their default."""
    return _adapter(kind).dump_python(record, exclude_defaults=brief)


def load_record(kind: type[T], stored: Any) -> T:
    """Builds a record from JSON values. Only the named type is ever built, whatever an edited row says."""
    record: T = _adapter(kind).validate_python(stored)
    return record


def encode(entry: JournalEntry) -> str:
    """Returns the body of a turn's row. Its number and id have columns of their own."""
    stored = dump_record(JournalEntry, entry, brief=True)
    return to_json({name: value for name, value in stored.items() if name not in ("number", "id")})


@lru_cache(CACHED_TURNS)
def decode(number: int, turn_id: str, body: str) -> JournalEntry:
    """Builds a turn from its row, or raises StoreError if the row is damaged."""
    try:
        return load_record(JournalEntry, json.loads(body) | {"number": number, "id": turn_id})
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise StoreError(storage.TURN_DAMAGED(number=str(number))) from error


def _new_adapter(kind: type) -> Any:
    from pydantic import TypeAdapter  # `--help` need not wait for this.

    return TypeAdapter(kind)


_adapter: Callable[[Any], Any] = cache(_new_adapter)

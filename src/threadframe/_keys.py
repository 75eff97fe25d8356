"""Turn callers' ids, whatever they hold, into keys that are safe in SQL and in paths."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from threadframe._errors import AnalystError

_HASHED = "threadframe:"
_LONGEST_PLAIN_ID = 300


@dataclass(frozen=True)
class ThreadKey:
    thread_id: str
    user_id: str | None

    @classmethod
    def of(cls, thread_id: object, user_id: object) -> ThreadKey:
        name = _text_id("thread_id", thread_id)
        if not name:
            raise AnalystError("thread_id is empty. Give the conversation a name, such as 'monday'.")
        return cls(name, normalize_user_id(user_id))

    @cached_property
    def digest(self) -> str:
        return _digest([self.user_id, self.thread_id])

    @property
    def owner(self) -> str:
        return owner_digest(self.user_id)

    @property
    def checkpoint_id(self) -> str:
        """The saver's `thread_id`: the caller's own where it can be, so that `graph.get_state` finds it."""
        name = self.thread_id
        plain = name.isprintable() and len(name) <= _LONGEST_PLAIN_ID and not name.startswith(_HASHED)
        return name if plain and self.user_id is None else _HASHED + self.digest


def normalize_user_id(user_id: object) -> str | None:
    return None if user_id is None else _text_id("user_id", user_id)


def owner_digest(user_id: str | None) -> str:
    return _digest([user_id])


def _digest(ids: list[str | None]) -> str:
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:32]


def _text_id(name: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise AnalystError(f"{name} must be text, not {type(value).__name__}. Pass str(...) of your id.")
    return str(value)

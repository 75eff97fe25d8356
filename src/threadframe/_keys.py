"""Turns callers' ids, whatever they hold, into keys that are safe in SQL and in paths."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from threadframe._errors import AnalystError

_HASHED_PREFIX = "threadframe:"
_MAX_PLAIN_ID_CHARS = 300


@dataclass(frozen=True)
class ThreadKey:
    """Identifies a thread by its name and its user. Two users' threads may have the same name."""

    thread_id: str
    user_id: str | None

    @classmethod
    def of(cls, thread_id: object, user_id: object) -> ThreadKey:
        """Checks the ids that a caller passed, and makes a key of them."""
        name = _text_id("thread_id", thread_id)
        if not name:
            raise AnalystError("thread_id is empty. Give the conversation a name, such as 'monday'.")
        return cls(name, normalize_user_id(user_id))

    @cached_property
    def digest(self) -> str:
        """A hash that identifies the thread in the store and in folder names."""
        return _digest([self.user_id, self.thread_id])

    @property
    def owner(self) -> str:
        """A hash that identifies the thread's user."""
        return owner_digest(self.user_id)

    @property
    def checkpoint_id(self) -> str:
        """The `thread_id` that LangGraph's checkpointer knows the thread by.

        It is the caller's own id where that is safe, so that `graph.get_state` finds it.
        """
        name = self.thread_id
        is_plain = (
            name.isprintable() and len(name) <= _MAX_PLAIN_ID_CHARS and not name.startswith(_HASHED_PREFIX)
        )
        return name if is_plain and self.user_id is None else _HASHED_PREFIX + self.digest


def normalize_user_id(user_id: object) -> str | None:
    """Checks a caller's user id, and returns it as text."""
    return None if user_id is None else _text_id("user_id", user_id)


def owner_digest(user_id: str | None) -> str:
    """Returns the hash that identifies a user in the store."""
    return _digest([user_id])


def _digest(ids: list[str | None]) -> str:
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:32]


def _text_id(name: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise AnalystError(f"{name} must be text, not {type(value).__name__}. Pass str(...) of your id.")
    return str(value)

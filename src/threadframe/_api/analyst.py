"""The `Analyst`: the one object that a developer holds."""

from __future__ import annotations

import logging
import os
from collections.abc import AsyncIterator, Iterable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Self

from langchain_core.language_models import BaseChatModel

from threadframe._api.analyst_graph import AnalystGraph
from threadframe._api.archive import Archive
from threadframe._api.info import MaskingInfo
from threadframe._api.service import Service
from threadframe._api.streams import astream_in_thread, await_in_thread
from threadframe._keys import ThreadKey, normalize_user_id
from threadframe._records import Event, Note, ThreadInfo, Turn
from threadframe._settings import read_env_setting, read_settings
from threadframe._sources.catalog import Data

_log = logging.getLogger("threadframe")


class Analyst:
    """Answers questions about `data`, and keeps each conversation. Safe to share between threads.

    `data` is a file, a folder, a list of them, or {name: DataFrame or path}. An argument that is left
    out comes from its THREADFRAME_* variable, and then from its default: see docs/python.md.
    """

    def __init__(
        self,
        data: Data,
        *,
        model: str | BaseChatModel | None = None,
        home: str | os.PathLike[str] | None = None,
        store: str | None = None,
        budget_tokens: int | None = None,
        policy: str | None = None,
        instructions: str | None = None,
        tools: Iterable[Any] = (),
        today: date | str | None = None,
        private_columns: Iterable[str] | None = None,
        redact: bool | None = None,
        extract_notes: bool | None = None,
        cell_timeout_seconds: float | None = None,
    ) -> None:
        settings = read_settings(
            home=home,
            store=store,
            budget_tokens=budget_tokens,
            policy=policy,
            instructions=instructions,
            today=today,
            private_columns=private_columns,
            redact=redact,
            extract_notes=extract_notes,
            cell_timeout_seconds=cell_timeout_seconds,
        )
        self._service = Service(data, model, tools, settings)
        self._graph = AnalystGraph.of(self._service)
        named = model is not None or read_env_setting("model")
        hidden = MaskingInfo(tuple(self._service.datasets.hidden_columns()), contact_details=False)
        beside = f" ({hidden.line})" if hidden.line else ""
        said = f"threadframe answers with {self.model_name}{beside}. {self._service.model.terms}"
        _log.log(logging.INFO if named else logging.WARNING, said.strip())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels turns under way, finishes background work, and ends the workers."""
        self._service.close()

    @property
    def model_name(self) -> str:
        return self._service.model.name

    @property
    def graph(self) -> AnalystGraph:
        """A LangGraph graph whose every run is one turn. It can be a node of another graph."""
        self._service.check_open()
        return self._graph

    def ask(self, q: str, thread_id: str, *, user_id: str | None = None) -> Turn:
        """Answers `q` in its thread. The turn is stored before this returns; if this raises, it is not."""
        return self._service.ask(q, ThreadKey.of(thread_id, user_id))

    async def aask(self, q: str, thread_id: str, *, user_id: str | None = None) -> Turn:
        """`ask`, without blocking the event loop. Cancelling it stops the cell and drops the turn."""
        return await await_in_thread(partial(self._service.ask, q, ThreadKey.of(thread_id, user_id)))

    def stream(self, q: str, thread_id: str, *, user_id: str | None = None) -> Iterator[Event]:
        """`ask`, as events. The last is `TurnFinished`; leaving before it cancels the turn."""
        return self._service.events(q, ThreadKey.of(thread_id, user_id))

    def astream(self, q: str, thread_id: str, *, user_id: str | None = None) -> AsyncIterator[Event]:
        """`stream`, without blocking the event loop."""
        return astream_in_thread(partial(self._service.feed, q, ThreadKey.of(thread_id, user_id)))

    def history(self, thread_id: str, *, user_id: str | None = None, limit: int | None = None) -> list[Turn]:
        """The thread's turns, or its last `limit`, oldest first, evicted ones too."""
        return self._archive.history(ThreadKey.of(thread_id, user_id), limit)

    def recall(self, query: str, thread_id: str, *, user_id: str | None = None, limit: int = 5) -> list[Turn]:
        """Searches every turn of the thread. Best first."""
        return self._archive.recall(query, ThreadKey.of(thread_id, user_id), limit)

    def threads(self, *, user_id: str | None = None) -> list[ThreadInfo]:
        """The user's threads, most recently used first."""
        return self._archive.threads(normalize_user_id(user_id))

    def remember(self, key: str, text: str, *, user_id: str | None = None) -> None:
        """Keeps a note for all of the user's threads, in place of any with the same key."""
        self._archive.remember(key, text, normalize_user_id(user_id), personal=False)

    def notes(self, *, user_id: str | None = None) -> list[Note]:
        return self._archive.notes(normalize_user_id(user_id))

    def forget_note(self, key: str, *, user_id: str | None = None) -> bool:
        """Erases a note, and returns whether there was one."""
        return self._archive.forget_note(key, normalize_user_id(user_id))

    def undo(self, thread_id: str, *, user_id: str | None = None) -> Turn:
        """Removes the last turn from all that the model can see, and returns its question and answer."""
        return self._archive.undo(ThreadKey.of(thread_id, user_id))

    def fork(self, thread_id: str, new_thread_id: str, *, user_id: str | None = None) -> None:
        """Copies a thread. The copy is independent, and outlives the original."""
        self._archive.fork(ThreadKey.of(thread_id, user_id), ThreadKey.of(new_thread_id, user_id))

    def export(self, thread_id: str, path: str | os.PathLike[str], *, user_id: str | None = None) -> Path:
        """Writes the thread as .md, .html, .json or .ipynb, or its last results as .csv or .xlsx."""
        from threadframe._api.exports import export_thread

        return export_thread(self._archive, ThreadKey.of(thread_id, user_id), Path(path))

    def report(
        self,
        thread_id: str,
        path: str | os.PathLike[str],
        *,
        turns: Iterable[int] | None = None,
        title: str | None = None,
        user_id: str | None = None,
    ) -> Path:
        """Writes the turns with these numbers, or all, as a report to send on: .html or .xlsx."""
        from threadframe._api.exports import write_report

        return write_report(self._archive, ThreadKey.of(thread_id, user_id), Path(path), turns, title)

    def rerun(
        self,
        thread_id: str,
        new_thread_id: str,
        *,
        turns: Iterable[int] | None = None,
        user_id: str | None = None,
    ) -> list[Turn]:
        """Stores those turns, or all, as a new thread, computed on today's files and date with no model."""
        return self._service.rerun(
            ThreadKey.of(thread_id, user_id), ThreadKey.of(new_thread_id, user_id), turns
        )

    def export_user(self, user_id: str | None, path: str | os.PathLike[str]) -> Path:
        """Writes all that is stored about a user to one JSON file."""
        from threadframe._api.exports import export_user

        return export_user(self._archive, normalize_user_id(user_id), Path(path))

    def erase(self, thread_id: str, *, user_id: str | None = None) -> bool:
        """Erases a thread and the notes drawn from it, and returns whether there was one."""
        return self._archive.erase(ThreadKey.of(thread_id, user_id))

    def erase_user(self, user_id: str | None) -> int:
        """Erases a user's threads and notes, and returns the number of threads."""
        return self._archive.erase_user(normalize_user_id(user_id))

    def expire(self, idle_days: float) -> int:
        """Erases every user's threads that have been idle this long, and returns their number."""
        return self._archive.expire(idle_days)

    def clear_cache(self) -> int:
        """Removes the cached copies of large source files, and returns their number."""
        return self._archive.clear_cache()

    @property
    def _archive(self) -> Archive:
        self._service.check_open()
        return self._service.archive

"""What the server holds for its one user: the store, the model, the open data and the turns under way."""

from __future__ import annotations

import json
import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Request, Response
from fastapi.responses import JSONResponse

from threadframe._api.archive import Archive
from threadframe._api.data_locations import has_tables, list_locations
from threadframe._api.file_lists import StoredData
from threadframe._api.table_cards import may_hide_columns
from threadframe._background import start_in_background
from threadframe._errors import AnalystError, Cancelled, SettingsError
from threadframe._frontends.thread_plan import (
    CliOptions,
    DataLocations,
    ThreadPlan,
    choose_thread_key,
    make_plan_for_data,
    resolve_stored_data,
)
from threadframe._frontends.web.answer_tree import answer_tree
from threadframe._frontends.web.model_state import ModelState
from threadframe._frontends.web.service_pool import ServicePool
from threadframe._frontends.web.table_pages import TablePagerCache
from threadframe._keys import ThreadKey
from threadframe._locations import DatabaseAddress
from threadframe._notices import interface, model_setup
from threadframe._notices.notice import Language, Notice
from threadframe._records import (
    CellFinished,
    CellStarted,
    DraftDiscarded,
    Event,
    ModelCalled,
    Progress,
    TextDelta,
    ThreadInfo,
    ToolStarted,
)
from threadframe._sample_shop import sample_data
from threadframe._settings import default_data, resolve_location

_log = logging.getLogger("threadframe")
_REMEMBERED_TICKETS = 1_000


class AppState:
    """The server's state. Routes share it, and may run in several threads at once."""

    def __init__(self, flags: CliOptions) -> None:
        self.flags = flags
        self.settings = flags.settings()
        self.archive = Archive(self.settings)
        self.is_closing: Callable[[], bool] = lambda: False
        self.default_data = flags.named_data() or _default_data()
        self.initial_key: ThreadKey | None = None
        if flags.resume or flags.thread is not None:
            self.initial_key = choose_thread_key(flags, self.archive)
        self.model = ModelState(flags.model, self.settings)
        self.services = ServicePool(lambda: self.model.current.preloader)
        self.pagers = TablePagerCache()
        self.jobs: dict[ThreadKey, TurnJob] = {}
        self._tickets: deque[str] = deque(maxlen=_REMEMBERED_TICKETS)
        self._lock = threading.Lock()
        self.archive.sweep_uploads()
        if self.initial_key and flags.named_data():
            self.change_data(self.initial_key, lambda _: self.default_data)

    def data(self, key: ThreadKey) -> DataLocations:
        """Returns a thread's data: what was chosen for it, or what it used last, or else the default.

        The page names only a thread, and never a path.
        """
        return self._resolve_data(self.archive.file_lists.current(key))

    def plan(self, key: ThreadKey, data: DataLocations | None = None) -> ThreadPlan:
        """Plans a thread on its own data, or on `data`."""
        if data is None:
            data = self.data(key)
            _require_tables(data)
        return make_plan_for_data(data, key, replace(self.flags, sample=sample_data() in data), self.archive)

    def change_data(self, key: ThreadKey, edit: Callable[[DataLocations], DataLocations]) -> None:
        """Applies `edit` to the thread's data in one transaction. A running turn keeps what it began with."""
        self.archive.file_lists.change(key, lambda stored: _to_stored(edit(self._resolve_data(stored))))

    def end_upload(self, key: ThreadKey, batch: str) -> None:
        """Closes a batch of uploaded files, and removes those that no thread has taken."""
        self.archive.uploads.end(key, batch)
        self.archive.sweep_uploads()

    def files_mark(self, key: ThreadKey) -> str:
        """Returns a mark that changes with the thread's list of files."""
        return str(hash(str(self.data(key))))

    def threads(self) -> list[ThreadInfo]:
        """Returns the user's threads, the last used first, with those that have no finished turn yet.

        Such a thread is titled with its running question, or else with the names of its files.
        """
        found = {}
        for files in self.archive.file_lists.without_turns(self.flags.user):
            title = ", ".join(item.name for item in list_locations(self._resolve_data(files.data)))
            times = (datetime.fromtimestamp(at, UTC) for at in (files.created_at, files.updated_at))
            found[files.thread_id] = ThreadInfo(files.thread_id, title, 0, *times)
        now = datetime.now(UTC)
        for key, job in list(self.jobs.items()):
            if not job.ended.is_set():
                found[key.thread_id] = ThreadInfo(key.thread_id, job.question, 0, now, now)
        found |= {thread.thread_id: thread for thread in self.archive.threads(self.flags.user)}
        return sorted(found.values(), key=lambda thread: thread.updated_at, reverse=True)

    @contextmanager
    def revealing_archive(self, key: ThreadKey) -> Iterator[Archive]:
        """Gives an archive that can show the thread's real values. Most threads need no files for that."""
        with ExitStack() as entered:
            archive = self.archive
            if archive.needs_files(key):
                with suppress(AnalystError):
                    archive = entered.enter_context(self.services.acquire(self.plan(key))).archive
            yield archive

    @contextmanager
    def guarded_archive(self, key: ThreadKey) -> Iterator[Archive]:
        """Gives an archive for storing text, which must pass the guard that the thread's questions do."""
        plan = make_plan_for_data(self.data(key), key, self.flags, self.archive)
        if may_hide_columns(plan.settings, plan.data) and has_tables(plan.data):
            with self.services.acquire(self.plan(key)) as pooled:
                yield pooled.archive
        else:
            with closing(Archive(plan.settings)) as archive:
                yield archive

    def ask(self, key: ThreadKey, ticket: str, question: str) -> None:
        """Starts a turn in the background. A ticket is good once, so a repeated request asks once."""
        with self._lock:
            if ticket in self._tickets:
                return
            self.require_idle(key)
            self._tickets.append(ticket)
            job = TurnJob(ticket, question, self.archive.head(key))
            self.jobs[key] = job
        start_in_background("turn", lambda: self._run_turn(key, job))

    def require_idle(self, key: ThreadKey) -> None:
        """Raises if the thread has a turn under way."""
        job = self.jobs.get(key)
        if job and not job.ended.is_set():
            raise AnalystError(interface.STILL_ANSWERING())

    def stop(self, key: ThreadKey) -> None:
        """Cancels the thread's turn, if one is under way."""
        if job := self.jobs.get(key):
            job.cancel.set()

    def erase(self, key: ThreadKey) -> None:
        """Stops and erases a thread, and drops the tables that were held in memory."""
        if job := self.jobs.pop(key, None):
            job.cancel.set()
            job.ended.wait()
        self.archive.erase(key)
        self.pagers.clear()
        self.services.close_idle(keep=0)

    def close(self) -> None:
        """Cancels every turn, and closes the services, the model and the store."""
        for job in list(self.jobs.values()):
            job.cancel.set()
        self.services.close()
        self.model.close()
        self.archive.close()

    def _resolve_data(self, stored: StoredData | None) -> DataLocations:
        if stored is None:
            return list(self.default_data)
        addresses = [item for item in self.default_data if isinstance(item, DatabaseAddress)]
        return resolve_stored_data(stored, addresses)

    @contextmanager
    def _plan_turn(self, key: ThreadKey) -> Iterator[ThreadPlan]:
        """Gives the plan for a turn, whose files stay on disk until it ends."""
        with self.archive.file_lists.in_use(key, _to_stored(self.default_data)) as stored:
            data = self._resolve_data(stored)
            _require_tables(data)
            yield self.plan(key, data)

    def _run_turn(self, key: ThreadKey, job: TurnJob) -> None:
        try:
            model = self.model.wait_until_loaded(job.cancel)
            with (
                self._plan_turn(key) as plan,
                self.services.acquire(plan, job.handle_event, job.cancel) as pooled,
            ):
                if pooled.service is None:
                    raise AnalystError(model.error or model_setup.NONE_CHOSEN())
                pooled.service.ask(job.question, key, job.cancel, job.handle_event)
            model.error = None
            job.end("done")
        except Cancelled:
            job.end("stopped")
        except AnalystError as error:
            job.end("failed", error.notice)
        except Exception as error:
            _log.exception("A turn failed.")
            job.end("failed", interface.UNEXPECTED_FAILURE(cause=type(error).__name__))


def _require_tables(data: DataLocations) -> None:
    if not has_tables(data):
        raise AnalystError(interface.NO_DATA_YET())


def _to_stored(data: DataLocations) -> StoredData:
    if isinstance(data, Mapping):
        return {name: str(location) for name, location in data.items()}
    return [str(location) for location in data]


def _default_data() -> list[Path | DatabaseAddress]:
    """Returns the default data, except the sample shop, which the page offers rather than assumes.

    In a checkout, ./data is the sample shop.
    """
    with suppress(SettingsError):
        return [item for item in map(resolve_location, default_data()) if item != sample_data()]
    return []


@dataclass
class TurnJob:
    """A turn that is under way or has just ended, as the page shows it."""

    ticket: str
    question: str
    head_before: tuple[int, str]
    """The number and id of the thread's last turn when this one began."""
    cancel: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    version: int = 0
    """Grows with each change, so that a page can tell whether it has seen the latest."""
    stage: str = "starting"
    progress: Progress | None = None
    cells: list[dict[str, Any]] = field(default_factory=list)
    draft: str = ""
    error: Notice | None = None
    _ending: threading.Lock = field(default_factory=threading.Lock)

    def handle_event(self, event: Event) -> None:
        self.progress = event if isinstance(event, Progress) else None
        match event:
            case ModelCalled(purpose):
                self.stage = "summarising" if purpose == "summary" else "thinking"
            case CellStarted(code):
                self.stage = "computing"
                self.cells = [*self.cells, {"code": code, "failed": False}]
            case CellFinished(_, failed):
                self.cells = [*self.cells[:-1], self.cells[-1] | {"failed": failed}]
            case ToolStarted():
                self.stage = "looking"
            case TextDelta(text):
                self.draft += text
            case DraftDiscarded():
                self.draft = ""
        self.version += 1

    def end(self, stage: str, error: Notice | None = None) -> None:
        """Ends the job as "done", "stopped" or "failed"."""
        with self._ending:
            self.stage = stage
            self.error = error
            self.draft = ""
            self.progress = None
            if stage == "done":  # The store has it now, and may be told to erase it.
                self.question = ""
                self.cells = []
            self.ended.set()
            self.version += 1

    def as_json(self, language: Language = "en") -> dict[str, Any]:
        with self._ending:
            return {
                "ticket": self.ticket,
                "question": self.question,
                "stage": self.stage,
                "progress": self.progress and asdict(self.progress),
                "cells": self.cells,
                "draft": answer_tree(self.draft),
                "error": self.error.text(language) if self.error else "",
                "ended": self.ended.is_set(),
            }


class AsciiJsonResponse(JSONResponse):
    """A JSON response in ASCII, since a file's name may hold half of a surrogate pair."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


async def _get_state(request: Request) -> AppState:
    state: AppState = request.app.state.app_state
    return state


AppStateDep = Annotated[AppState, Depends(_get_state)]


async def _get_thread_key(state: AppStateDep, thread: str) -> ThreadKey:
    return ThreadKey.of(thread, state.flags.user)


ThreadKeyDep = Annotated[ThreadKey, Depends(_get_thread_key)]


def both_languages(notice: Notice) -> dict[str, str]:
    """Words a notice that the page cannot ask for again, so that its language switch can still redraw it."""
    return {"en": notice.text("en"), "ko": notice.text("ko")}


def download_response(name: str, pieces: Iterable[str | bytes]) -> Response:
    """Returns a file to be saved. Shown in place, an SVG or a report would run as part of the page."""
    content = b"".join(p if isinstance(p, bytes) else p.encode(errors="backslashreplace") for p in pieces)
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    return Response(content, 200, {"Content-Disposition": disposition}, "application/octet-stream")

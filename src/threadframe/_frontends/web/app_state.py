"""What the server holds for its one user: the store, the model, the open data and the turns under way."""

from __future__ import annotations

import json
import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Request, Response
from fastapi.responses import JSONResponse

from threadframe._api.archive import Archive
from threadframe._api.model_preloader import ModelPreloader
from threadframe._background import POLL_SECONDS, raise_if_cancelled, start_in_background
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
from threadframe._frontends.web.service_pool import ServicePool
from threadframe._frontends.web.table_pages import TablePagerCache
from threadframe._keys import ThreadKey
from threadframe._locations import DatabaseAddress
from threadframe._records import (
    CellFinished,
    CellStarted,
    DraftDiscarded,
    Event,
    ModelCalled,
    Progress,
    TextDelta,
    ToolStarted,
)
from threadframe._sample_shop import sample_data
from threadframe._settings import default_data, resolve_location

_log = logging.getLogger("threadframe")
_REMEMBERED_TICKETS = 1_000


class AppState:
    def __init__(self, flags: CliOptions) -> None:
        self.flags, self.settings = flags, flags.settings()
        self.archive = Archive(self.settings)
        self.is_closing: Callable[[], bool] = lambda: False
        self.named = flags.named_data() or _unnamed_data()
        self.initial_key = (
            choose_thread_key(flags, self.archive) if flags.resume or flags.thread is not None else None
        )
        self.readiness: ModelPreloader | None = None
        self.model_error = ""
        self.model_progress: Progress | None = None
        self.model_settled = threading.Event()
        try:
            self.readiness = ModelPreloader(flags.model, self.settings)
        except AnalystError as error:
            self.model_error = str(error)
        self.services = ServicePool(flags.model, lambda: self.readiness is not None)
        self.pagers = TablePagerCache()
        self.jobs: dict[ThreadKey, TurnJob] = {}
        self._tickets: deque[str] = deque(maxlen=_REMEMBERED_TICKETS)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self.archive.sweep_uploads()
        if self.initial_key and flags.named_data():
            self.set_thread_data(self.initial_key, self.named)
        start_in_background("loader", self._load_model)

    def data(self, key: ThreadKey) -> DataLocations:
        """The page names only a thread. Its data is what the command line, or the thread itself, named."""
        stored = self.archive.uploads.choice(key)
        if stored is None and not (stored := self.archive.thread_origin(key).data):
            return list(self.named)
        given = [item for item in self.named if isinstance(item, DatabaseAddress)]
        return resolve_stored_data(stored, given)

    def plan(self, key: ThreadKey, data: DataLocations | None = None) -> ThreadPlan:
        if not (data := self.data(key) if data is None else data):
            raise AnalystError("This thread has no data yet. Add some files first.")
        return make_plan_for_data(data, key, replace(self.flags, sample=sample_data() in data), self.archive)

    def set_thread_data(self, key: ThreadKey, data: DataLocations) -> None:
        stored = {n: str(p) for n, p in data.items()} if isinstance(data, Mapping) else list(map(str, data))
        self.archive.uploads.choose(key, stored)

    @contextmanager
    def revealing_archive(self, key: ThreadKey) -> Iterator[Archive]:
        """An archive that can show the thread's real values. Most threads need not wait for their files."""
        with ExitStack() as entered:
            archive = self.archive
            if archive.needs_files(key):
                with suppress(AnalystError):
                    archive = entered.enter_context(self.services.acquire(self.plan(key))).archive
            yield archive

    @contextmanager
    def guarded_archive(self, key: ThreadKey) -> Iterator[Archive]:
        """For text that is to be stored, which must pass the guard that the thread's questions would."""
        plan = make_plan_for_data(self.data(key), key, self.flags, self.archive)
        if plan.settings.private_columns and plan.data:
            with self.services.acquire(self.plan(key)) as room:
                yield room.archive
        else:
            with closing(Archive(plan.settings)) as archive:
                yield archive

    def ask(self, key: ThreadKey, ticket: str, question: str) -> None:
        """A ticket is good once, so a request that is sent twice asks once."""
        with self._lock:
            if ticket in self._tickets:
                return
            self.require_idle(key)
            self._tickets.append(ticket)
            self.jobs[key] = job = TurnJob(ticket, question)
        start_in_background("turn", lambda: self._run(key, job))

    def require_idle(self, key: ThreadKey) -> None:
        if (job := self.jobs.get(key)) and not job.ended.is_set():
            raise AnalystError("This thread is still answering. Wait for that, or stop it.")

    def stop(self, key: ThreadKey) -> None:
        if job := self.jobs.get(key):
            job.cancel.set()

    def erase(self, key: ThreadKey) -> None:
        if job := self.jobs.pop(key, None):
            job.cancel.set()
            job.ended.wait()
        self.archive.erase(key)
        self.pagers.clear()
        self.services.close_idle(keep=0)

    def close(self) -> None:
        self._stopping.set()
        for job in list(self.jobs.values()):
            job.cancel.set()
        self.services.close()
        if self.readiness and self.model_settled.is_set():
            self.readiness.close()
        self.archive.close()

    def _load_model(self) -> None:
        try:
            if self.readiness:
                self.readiness.load(lambda now: setattr(self, "model_progress", now), self._stopping)
        except AnalystError as error:
            self.model_error = str(error)
        finally:
            self.model_progress = None
            self.model_settled.set()

    def _run(self, key: ThreadKey, job: TurnJob) -> None:
        try:
            while not self.model_settled.wait(POLL_SECONDS):
                raise_if_cancelled(job.cancel)
            with self.services.acquire(self.plan(key), job.handle_event, job.cancel) as room:
                if room.service is None:
                    raise AnalystError(self.model_error)
                room.service.ask(job.question, key, job.cancel, job.handle_event)
            self.model_error = ""
            with suppress(AnalystError):  # The thread now names the same data itself.
                self.archive.uploads.choose(key, None)
            job.end("done")
        except Cancelled:
            job.end("stopped")
        except AnalystError as error:
            job.end("failed", str(error))
        except Exception as error:
            _log.exception("A turn failed.")
            job.end("failed", f"threadframe failed ({type(error).__name__}). The terminal has the details.")


def _unnamed_data() -> list[Path | DatabaseAddress]:
    """In a checkout, ./data is the sample shop, which the page offers rather than assumes."""
    with suppress(SettingsError):
        return [item for item in map(resolve_location, default_data()) if item != sample_data()]
    return []


@dataclass
class TurnJob:
    ticket: str
    question: str
    cancel: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    version: int = 0
    stage: str = "starting"
    progress: Progress | None = None
    cells: list[dict[str, Any]] = field(default_factory=list)
    draft: str = ""
    error: str = ""

    def handle_event(self, event: Event) -> None:
        self.progress = event if isinstance(event, Progress) else None
        match event:
            case ModelCalled(purpose):
                self.stage = "summarising" if purpose == "summary" else "thinking"
            case CellStarted(code):
                self.stage, self.cells = "computing", [*self.cells, {"code": code, "failed": False}]
            case CellFinished(_, failed):
                self.cells = [*self.cells[:-1], self.cells[-1] | {"failed": failed}]
            case ToolStarted():
                self.stage = "looking"
            case TextDelta(text):
                self.draft += text
            case DraftDiscarded():
                self.draft = ""
        self.version += 1

    def end(self, stage: str, error: str = "") -> None:
        self.stage, self.error, self.draft, self.progress = stage, error, "", None
        if stage == "done":  # The store has it now, and may be told to erase it.
            self.question, self.cells = "", []
        self.ended.set()
        self.version += 1

    def as_json(self) -> dict[str, Any]:
        return {
            "ticket": self.ticket,
            "question": self.question,
            "stage": self.stage,
            "progress": self.progress and asdict(self.progress),
            "cells": self.cells,
            "draft": answer_tree(self.draft),
            "error": self.error,
            "ended": self.ended.is_set(),
        }


class AsciiJsonResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        # As ASCII, since a file's name may hold half of a surrogate pair.
        return json.dumps(content, allow_nan=False).encode()


async def _desk(request: Request) -> AppState:
    desk: AppState = request.app.state.desk
    return desk


AppStateDep = Annotated[AppState, Depends(_desk)]


async def _key(desk: AppStateDep, thread: str) -> ThreadKey:
    return ThreadKey.of(thread, desk.flags.user)


ThreadKeyDep = Annotated[ThreadKey, Depends(_key)]


def download_response(name: str, pieces: Iterable[str | bytes]) -> Response:
    """Never shown in place: a chart's SVG or a report would run as part of the page."""
    content = b"".join(p if isinstance(p, bytes) else p.encode(errors="backslashreplace") for p in pieces)
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    return Response(content, 200, {"Content-Disposition": disposition}, "application/octet-stream")

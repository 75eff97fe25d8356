"""What the server holds for its one user: the store, the model, the open data and the turns under way."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from threadframe._addresses import Address
from threadframe._analyst.archive import Archive
from threadframe._analyst.readiness import Readiness
from threadframe._background import POLL_SECONDS, check, start
from threadframe._errors import AnalystError, Cancelled, SettingsError
from threadframe._frontends.plan import Flags, Paths, Plan, chosen_key, plan_on, reopened
from threadframe._frontends.web.grids import Grids
from threadframe._frontends.web.jobs import Job
from threadframe._frontends.web.rooms import Rooms
from threadframe._keys import ThreadKey
from threadframe._records import Progress
from threadframe._sample_shop import sample_data
from threadframe._settings import default_data, located

_log = logging.getLogger("threadframe")
_REMEMBERED_TICKETS = 1_000


class Desk:
    def __init__(self, flags: Flags) -> None:
        self.flags, self.settings = flags, flags.settings()
        self.archive = Archive(self.settings)
        self.is_closing: Callable[[], bool] = lambda: False
        self.named = flags.named_data() or _unnamed_data()
        self.first = chosen_key(flags, self.archive) if flags.resume or flags.thread is not None else None
        self.readiness: Readiness | None = None
        self.model_error = ""
        self.model_progress: Progress | None = None
        self.model_settled = threading.Event()
        try:
            self.readiness = Readiness(flags.model, self.settings)
        except AnalystError as error:
            self.model_error = str(error)
        self.rooms = Rooms(flags.model, lambda: self.readiness is not None)
        self.grids = Grids()
        self.jobs: dict[ThreadKey, Job] = {}
        self._tickets: deque[str] = deque(maxlen=_REMEMBERED_TICKETS)
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self.archive.sweep_uploads()
        if self.first and flags.named_data():
            self.choose(self.first, self.named)
        start("loader", self._load_model)

    def data(self, key: ThreadKey) -> Paths:
        """The page names only a thread. Its data is what the command line, or the thread itself, named."""
        stored = self.archive.uploads.choice(key)
        if stored is None and not (stored := self.archive.opening(key).data):
            return list(self.named)
        given = [item for item in self.named if isinstance(item, Address)]
        return reopened(stored, given)

    def plan(self, key: ThreadKey, data: Paths | None = None) -> Plan:
        if not (data := self.data(key) if data is None else data):
            raise AnalystError("This thread has no data yet. Add some files first.")
        return plan_on(data, key, replace(self.flags, sample=sample_data() in data), self.archive)

    def choose(self, key: ThreadKey, data: Paths) -> None:
        stored = {n: str(p) for n, p in data.items()} if isinstance(data, Mapping) else list(map(str, data))
        self.archive.uploads.choose(key, stored)

    @contextmanager
    def reading(self, key: ThreadKey) -> Iterator[Archive]:
        """An archive that can show the thread's real values. Most threads need not wait for their files."""
        with ExitStack() as entered:
            archive = self.archive
            if archive.needs_files(key):
                with suppress(AnalystError):
                    archive = entered.enter_context(self.rooms.entered(self.plan(key))).archive
            yield archive

    @contextmanager
    def guarded(self, key: ThreadKey) -> Iterator[Archive]:
        """For text that is to be stored, which must pass the guard that the thread's questions would."""
        plan = plan_on(self.data(key), key, self.flags, self.archive)
        if plan.settings.private_columns and plan.data:
            with self.rooms.entered(self.plan(key)) as room:
                yield room.archive
        else:
            with closing(Archive(plan.settings)) as archive:
                yield archive

    def ask(self, key: ThreadKey, ticket: str, question: str) -> None:
        """A ticket is good once, so a request that is sent twice asks once."""
        with self._lock:
            if ticket in self._tickets:
                return
            self.need_idle(key)
            self._tickets.append(ticket)
            self.jobs[key] = job = Job(ticket, question)
        start("turn", lambda: self._run(key, job))

    def need_idle(self, key: ThreadKey) -> None:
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
        self.grids.clear()
        self.rooms.tidy(keep=0)

    def close(self) -> None:
        self._stopping.set()
        for job in list(self.jobs.values()):
            job.cancel.set()
        self.rooms.close()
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

    def _run(self, key: ThreadKey, job: Job) -> None:
        try:
            while not self.model_settled.wait(POLL_SECONDS):
                check(job.cancel)
            with self.rooms.entered(self.plan(key), job.hear, job.cancel) as room:
                if room.service is None:
                    raise AnalystError(self.model_error)
                room.service.ask(job.question, key, job.cancel, job.hear)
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


def _unnamed_data() -> list[Path | Address]:
    """In a checkout, ./data is the sample shop, which the page offers rather than assumes."""
    with suppress(SettingsError):
        return [item for item in map(located, default_data()) if item != sample_data()]
    return []

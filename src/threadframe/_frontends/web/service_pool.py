"""Keeps the page's data open. Threads with the same files and settings share one service."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from threadframe._api.archive import Archive
from threadframe._api.definitions import open_archive_with_data
from threadframe._api.model_preloader import ModelPreloader
from threadframe._api.service import Service
from threadframe._background import hold_lock, start_in_background
from threadframe._frontends.thread_plan import ThreadPlan
from threadframe._records import Progress

if TYPE_CHECKING:
    from threadframe._api.info import Catalog

_MAX_IDLE = 2


class PooledService:
    """The open tables and, if a model is set up, the service for one set of files."""

    archive: Archive
    catalog: Callable[[], Catalog]
    service: Service | None = None

    def __init__(self, plan: ThreadPlan, model: ModelPreloader | None) -> None:
        self.plan = plan
        self.model = model
        self.users = 0
        self.is_open = False
        self._opening = threading.Lock()
        self._without_model = ExitStack()
        """What is open in place of a service."""

    def serves(self, plan: ThreadPlan) -> bool:
        """Whether the plan has this service's data and settings."""
        return self.plan.data == plan.data and self.plan.settings == plan.settings

    def open(self, progress: Callable[[Progress], None], cancel: threading.Event) -> None:
        """Reads the data, unless that is done. A second caller waits for the first."""
        with hold_lock(self._opening, cancel):
            if self.is_open:
                return
            data = self.plan.data
            settings = self.plan.settings
            if self.model:
                service = Service(data, self.model.source, (), settings, progress, one_person=True)
                self.service = service
                self.archive = service.archive
                self.catalog = lambda: service.catalog(refresh=True)
            else:
                opening = open_archive_with_data(data, settings, progress)
                self.archive = self._without_model.enter_context(opening)
                self.catalog = lambda: self.archive.datasets.catalog
            self.is_open = True

    def close(self, model_in_use: ModelPreloader | None) -> None:
        """Closes the service. A model that the user has left is not sent the chat to read for notes."""
        if self.service:
            self.service.close(chat_ended=None if self.model is model_in_use else False)
        self._without_model.close()


class ServicePool:
    """Opens services as they are needed, and keeps the last few that nobody is using."""

    def __init__(self, model: Callable[[], ModelPreloader | None]) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._services: list[PooledService] = []
        """In the order of their last use."""

    @contextmanager
    def acquire(
        self,
        plan: ThreadPlan,
        progress: Callable[[Progress], None] = lambda _: None,
        cancel: threading.Event | None = None,
    ) -> Iterator[PooledService]:
        """Gives the open service for a plan, which stays open for as long as the block runs."""
        with self._lock:
            model = self._model()
            fitting = (other for other in self._services if other.serves(plan) and other.model is model)
            pooled = next(fitting, None) or PooledService(plan, model)
            self._services = [*(other for other in self._services if other is not pooled), pooled]
            pooled.users += 1
        try:
            pooled.open(progress, cancel or threading.Event())
            yield pooled
        finally:
            with self._lock:
                pooled.users -= 1
            self.close_idle(keep=_MAX_IDLE)

    def close_idle(self, keep: int) -> None:
        """Closes all but the last `keep` of the unused services.

        Closing may have the model read a chat for notes, so nobody waits for it.
        """
        with self._lock:
            idle = [pooled for pooled in self._services if not pooled.users]
            kept = [pooled for pooled in idle if pooled.is_open][-keep:] if keep else []
            closing = [pooled for pooled in idle if pooled not in kept]
            self._services = [pooled for pooled in self._services if pooled not in closing]
        for pooled in closing:
            start_in_background("closing", partial(pooled.close, self._model()))

    def close(self) -> None:
        for pooled in self._services:
            pooled.close(self._model())

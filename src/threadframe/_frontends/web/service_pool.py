"""The data that is open. Threads with the same files and settings share one Service."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from threadframe._api.archive import Archive
from threadframe._api.exports import open_datasets
from threadframe._api.service import Service
from threadframe._background import hold_lock, start_in_background
from threadframe._frontends.thread_plan import ThreadPlan
from threadframe._records import Progress

if TYPE_CHECKING:
    from threadframe._api.info import Catalog

_MOST_IDLE = 2


class PooledService:
    """Without a model it has no Service, but its tables can still be read."""

    archive: Archive
    catalog: Callable[[], Catalog]
    service: Service | None = None

    def __init__(self, plan: ThreadPlan) -> None:
        self.plan = plan
        self.users = 0
        self.is_open = False
        self._opening = threading.Lock()

    def open(
        self,
        model: str | None,
        has_model: bool,
        progress: Callable[[Progress], None],
        cancel: threading.Event,
    ) -> None:
        with hold_lock(self._opening, cancel):
            if self.is_open:
                return
            data, settings = self.plan.data, self.plan.settings
            if has_model:
                self.service = service = Service(data, model, (), settings, progress, one_person=True)
                self.archive, self.catalog = service.archive, lambda: service.catalog(refresh=True)
            else:
                self.archive = Archive(settings)
                try:
                    datasets = open_datasets(self.archive, data, settings)
                except BaseException:
                    self.archive.close()
                    raise
                self.catalog = lambda: datasets.catalog
            self.is_open = True

    def close(self) -> None:
        if self.service:
            self.service.close()
        elif self.is_open:
            self.archive.close()


class ServicePool:
    def __init__(self, model: str | None, has_model: Callable[[], bool]) -> None:
        self._model, self._has_model = model, has_model
        self._lock = threading.Lock()
        self._rooms: list[PooledService] = []
        """The last used last."""

    @contextmanager
    def acquire(
        self,
        plan: ThreadPlan,
        progress: Callable[[Progress], None] = lambda _: None,
        cancel: threading.Event | None = None,
    ) -> Iterator[PooledService]:
        with self._lock:
            same = (r for r in self._rooms if (r.plan.data, r.plan.settings) == (plan.data, plan.settings))
            room = next(same, None) or PooledService(plan)
            self._rooms = [*(other for other in self._rooms if other is not room), room]
            room.users += 1
        try:
            room.open(self._model, self._has_model(), progress, cancel or threading.Event())
            yield room
        finally:
            with self._lock:
                room.users -= 1
            self.close_idle(keep=_MOST_IDLE)

    def close_idle(self, keep: int) -> None:
        """Closing may have the model read a chat for notes, so nobody waits for it."""
        with self._lock:
            idle = [room for room in self._rooms if not room.users]
            kept = [room for room in idle if room.is_open][-keep:] if keep else []
            closing = [room for room in idle if room not in kept]
            self._rooms = [room for room in self._rooms if room not in closing]
        for room in closing:
            start_in_background("closing", room.close)

    def close(self) -> None:
        for room in self._rooms:
            room.close()

"""Follows the user's files as they change, and gives each thread a dataset under that thread's guards."""

from __future__ import annotations

import threading
from collections.abc import Callable

from threadframe._data.catalog import Catalog, Data
from threadframe._data.dataset import Dataset
from threadframe._data.sources import Sources
from threadframe._errors import SettingsError
from threadframe._privacy.guard import Secrets
from threadframe._records import Progress
from threadframe._settings import Privacy, Settings

_MOST_OTHERS = 3


class Datasets:
    """`latest` is the data under the caller's own guards. A thread with more of them gets its own dataset."""

    def __init__(
        self,
        data: Data,
        sources: Sources,
        catalog: Catalog,
        settings: Settings,
        privacy: Privacy,
        secrets: Secrets,
    ) -> None:
        self._data, self._sources = data, sources
        self._settings, self._privacy, self._secrets = settings, privacy, secrets
        self._lock = threading.Lock()
        self._others: dict[Privacy, Dataset] = {}
        self.latest = self._dataset(catalog, privacy, None)

    def refresh(
        self, data: Data | None = None, progress: Callable[[Progress], None] | None = None
    ) -> Dataset:
        """Reloads what has changed. Given `data`, follows that from now on, if it loads."""
        with self._lock:
            # Other data is loaded afresh, so that its tables get the names that a restart would give them.
            data, afresh = (self._data, False) if data is None else (data, True)
            catalog = self._sources.catalog(data, progress, afresh=afresh)
            if catalog is not self.latest.catalog:
                self.latest = self._dataset(catalog, self._privacy, self.latest)
            self._data = data
            return self.latest

    def for_thread(self, thread: Privacy) -> Dataset:
        """The data as it was last loaded, with the thread's guards added to the caller's."""
        if (privacy := self._privacy.joined(thread)) == self._privacy:
            return self.latest
        with self._lock:
            dataset = self._others.pop(privacy, None)
            if dataset is None or dataset.catalog is not self.latest.catalog:
                try:
                    dataset = self._dataset(self.latest.catalog, privacy, dataset)
                except SettingsError as error:
                    raise SettingsError(
                        f"This thread keeps {', '.join(thread.private_columns)} private, and the data lacks "
                        "such a column. Go on with the thread's own data, or start a new thread."
                    ) from error
            self._others = dict([*self._others.items(), (privacy, dataset)][-_MOST_OTHERS:])
            return dataset

    def _dataset(self, catalog: Catalog, privacy: Privacy, previous: Dataset | None) -> Dataset:
        return Dataset(catalog, self._settings, privacy, self._secrets, self._sources.duck, previous)

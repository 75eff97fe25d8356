"""Follows the user's files as they change, and gives each thread a dataset under that thread's guards."""

from __future__ import annotations

import threading
from collections.abc import Callable

from threadframe._errors import SettingsError
from threadframe._privacy.guard import Secrets
from threadframe._privacy.masks import find_masks
from threadframe._records import Progress
from threadframe._settings import PrivacySettings, Settings
from threadframe._sources.catalog import Catalog, Data
from threadframe._sources.dataset import Dataset
from threadframe._sources.source_manager import SourceManager
from threadframe._sources.tables import SAMPLE_ROWS, tables_shown_to_model

_MOST_OTHERS = 3
_MOST_ROWS_AT_ONCE = 100_000


class DatasetManager:
    """`latest` is the data under the caller's own guards. A thread with more of them gets its own dataset."""

    def __init__(
        self,
        data: Data,
        sources: SourceManager,
        catalog: Catalog,
        settings: Settings,
        privacy: PrivacySettings,
        secrets: Secrets,
    ) -> None:
        self._data, self._sources = data, sources
        self._settings, self._privacy, self._secrets = settings, privacy, secrets
        self._others: dict[PrivacySettings, Dataset] = {}
        self._lock = threading.Lock()
        self.catalog = catalog
        self._latest: Dataset | None = None
        # Masking a large table takes seconds, so it waits until a worker can start meanwhile.
        rows = sum(len(table.frame) for table in catalog.tables.values())
        if privacy.private_columns or rows <= _MOST_ROWS_AT_ONCE:
            self._latest = self._dataset(catalog, privacy, None)

    @property
    def latest(self) -> Dataset:
        if self._latest is None:
            with self._lock:
                self._latest = self._latest or self._dataset(self.catalog, self._privacy, None)
        return self._latest

    def hidden_columns(self) -> list[str]:
        """Those of `latest`. Until that has been made, they are judged from a sample of each table."""
        if self._latest:
            return self._latest.hidden_columns
        if not self._privacy.redact:
            return []
        return [
            f"{name}.{table.frame.columns[position]}"
            for name, table in tables_shown_to_model(self.catalog.tables).items()
            for position in find_masks(table.frame.iloc[:: len(table.frame) // SAMPLE_ROWS + 1], b"").columns
        ]

    def refresh(self, data: Data | None = None, progress: Callable[[Progress], None] | None = None) -> None:
        """Reloads what has changed. Given `data`, follows that from now on, if it loads."""
        with self._lock:
            # Other data is loaded afresh, so that its tables get the names that a restart would give them.
            data, afresh = (self._data, False) if data is None else (data, True)
            catalog = self._sources.catalog(data, progress, afresh=afresh)
            if self._latest and catalog is not self.catalog:
                self._latest = self._dataset(catalog, self._privacy, self._latest)
            self._data, self.catalog = data, catalog

    def for_thread(self, thread: PrivacySettings, *, for_a_model: bool = True) -> Dataset:
        """The data as it was last loaded, with the thread's guards added to the caller's.

        Redaction that is on only because the model is remote does not apply to work that needs no model.
        """
        own = self._privacy if for_a_model else self._settings.privacy(remote=False)
        if (privacy := own.joined(thread)) == self._privacy:
            return self.latest
        with self._lock:
            dataset = self._others.pop(privacy, None)
            if dataset is None or dataset.catalog is not self.catalog:
                try:
                    dataset = self._dataset(self.catalog, privacy, dataset)
                except SettingsError as error:
                    raise SettingsError(
                        f"This thread keeps {', '.join(thread.private_columns)} private, and the data lacks "
                        "such a column. Go on with the thread's own data, or start a new thread."
                    ) from error
            self._others = dict([*self._others.items(), (privacy, dataset)][-_MOST_OTHERS:])
            return dataset

    def _dataset(self, catalog: Catalog, privacy: PrivacySettings, previous: Dataset | None) -> Dataset:
        return Dataset(catalog, self._settings, privacy, self._secrets, self._sources.duck, previous)

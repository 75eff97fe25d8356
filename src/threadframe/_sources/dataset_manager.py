"""Follows the user's files as they change, and gives each thread a dataset under that thread's guards."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from threadframe._errors import SettingsError
from threadframe._notices import tables as table_notices
from threadframe._privacy.guard import Secrets
from threadframe._privacy.masks import find_masks
from threadframe._records import Definition, Progress
from threadframe._settings import PrivacySettings, Settings
from threadframe._sources.catalog import Catalog, Data
from threadframe._sources.dataset import Dataset
from threadframe._sources.kept_readings import readings_path
from threadframe._sources.source_manager import SourceManager
from threadframe._sources.tables import SAMPLE_ROWS, tables_shown_to_model

_MAX_THREAD_DATASETS = 3
_MAX_DEFINED_DATASETS = 4
_MAX_USER_CATALOGS = 4
_MAX_ROWS_MASKED_AT_ONCE = 100_000


@dataclass
class _UserCatalog:
    """The data as one user reads it. The catalog is None until it is next needed."""

    sources: SourceManager
    catalog: Catalog | None = None


class DatasetManager:
    """Keeps the current catalog, and the datasets made from it.

    One dataset is under the caller's own guards. A thread with more guards than those gets another, and
    so does a user with other corrections of how the files are read.
    """

    def __init__(
        self,
        data: Data,
        sources: SourceManager,
        catalog: Catalog,
        settings: Settings,
        privacy: PrivacySettings,
        secrets: Secrets,
    ) -> None:
        self.catalog = catalog
        self._data = data
        self._sources = sources
        self._settings = settings
        self._privacy = privacy
        self._secrets = secrets
        self._lock = threading.Lock()
        self._user_catalogs: dict[str | None, _UserCatalog] = {}
        """The data as other users read it, least recently used first."""
        self._thread_datasets: dict[tuple[PrivacySettings, str | None], Dataset] = {}
        """The datasets under other guards, least recently used first."""
        self._defined_datasets: dict[object, Dataset] = {}
        """The datasets with definitions, least recently used first."""
        self._latest: Dataset | None = None
        # Masking a large table takes seconds, so it waits until a worker can start meanwhile.
        rows = sum(len(table.frame) for table in catalog.tables.values())
        if privacy.private_columns or catalog.private_columns or rows <= _MAX_ROWS_MASKED_AT_ONCE:
            self._latest = self._make_dataset(catalog, privacy, None)

    @property
    def latest(self) -> Dataset:
        """The data as it was last loaded, under the caller's own guards."""
        if self._latest is None:
            with self._lock:
                self._latest = self._latest or self._make_dataset(self.catalog, self._privacy, None)
        return self._latest

    def hidden_columns(self) -> list[str]:
        """Returns the masked columns of `latest`. Until that is made, a sample of each table decides."""
        if self._latest:
            return self._latest.hidden_columns
        if not self._privacy.redact:
            return []
        hidden = []
        for name, table in tables_shown_to_model(self.catalog.tables).items():
            sample = table.frame.iloc[:: len(table.frame) // SAMPLE_ROWS + 1]
            hidden += [f"{name}.{sample.columns[position]}" for position in find_masks(sample, b"").columns]
        return hidden

    def refresh(self, data: Data | None = None, progress: Callable[[Progress], None] | None = None) -> None:
        """Reloads what has changed. Given `data`, follows that from now on, if it loads."""
        with self._lock:
            # Other data is loaded afresh, so that its tables get the names that a restart would give them.
            afresh = data is not None
            if data is None:
                data = self._data
            catalog = self._sources.catalog(data, progress, afresh=afresh)
            if self._latest and catalog is not self.catalog:
                self._latest = self._make_dataset(catalog, self._privacy, self._latest)
            if catalog is not self.catalog:
                self._defined_datasets = {}
            self._data = data
            self.catalog = catalog
            if afresh:
                self._user_catalogs = {}
            for other in self._user_catalogs.values():
                other.catalog = None

    def catalog_for(self, user_id: str | None) -> Catalog:
        """Returns the data as it was last loaded, read with this user's corrections and nobody else's."""
        has_corrections = self.catalog.layouts or readings_path(self._settings, user_id).exists()
        if user_id == self._settings.user_id or not has_corrections:
            return self.catalog
        with self._lock:
            other = self._user_catalogs.pop(user_id, None) or _UserCatalog(self._sources.for_user(user_id))
            other.catalog = other.catalog or other.sources.catalog(self._data)
            self._user_catalogs[user_id] = other
            if len(self._user_catalogs) > _MAX_USER_CATALOGS:
                del self._user_catalogs[next(iter(self._user_catalogs))]
            return other.catalog

    def for_thread(
        self, thread: PrivacySettings, user_id: str | None, *, for_a_model: bool = True
    ) -> Dataset:
        """Returns the data as the thread's user reads it, with the thread's guards added to the caller's.

        Redaction that is on only because the model is remote does not apply to work that needs no model.
        """
        callers_privacy = self._privacy if for_a_model else self._settings.privacy(remote=False)
        privacy = callers_privacy.joined(thread)
        catalog = self.catalog_for(user_id)
        is_shared = catalog is self.catalog
        if is_shared and _with_files_guards(privacy, catalog) == _with_files_guards(self._privacy, catalog):
            return self.latest
        key = (privacy, self._settings.user_id if is_shared else user_id)
        with self._lock:
            dataset = self._thread_datasets.pop(key, None)
            if dataset is None or dataset.catalog is not catalog:
                try:
                    dataset = self._make_dataset(catalog, privacy, dataset)
                except SettingsError as error:
                    columns = ", ".join(thread.private_columns)
                    raise SettingsError(table_notices.PRIVATE_COLUMNS_MISSING(columns=columns)) from error
            self._thread_datasets[key] = dataset
            if len(self._thread_datasets) > _MAX_THREAD_DATASETS:
                del self._thread_datasets[next(iter(self._thread_datasets))]
            return dataset

    def with_definitions(
        self,
        dataset: Dataset,
        own: Sequence[Definition],
        today: date,
        stop: Callable[[], bool] = lambda: False,
    ) -> Dataset:
        """Returns the data with the definitions from threadframe.toml, and then a user's `own`, which win."""
        base = dataset.base
        if not (own or base.catalog.definitions):
            return base
        with self._lock:
            defined = self._defined_datasets.get(_defined_key(base, own, today))
        if defined is None:
            from threadframe._sources.definitions.evaluation import Evaluator

            evaluator = Evaluator(base, own, today, stop)
            defined = evaluator.run()
            if not evaluator.is_complete:
                return defined
        self.keep_defined(defined, own, today)
        return defined

    def keep_defined(self, defined: Dataset, own: Sequence[Definition], today: date) -> None:
        """Keeps a dataset that has these definitions, so that the next turn need not run them again."""
        key = _defined_key(defined.base, own, today)
        with self._lock:
            self._defined_datasets.pop(key, None)
            self._defined_datasets[key] = defined
            if len(self._defined_datasets) > _MAX_DEFINED_DATASETS:
                del self._defined_datasets[next(iter(self._defined_datasets))]

    def _make_dataset(self, catalog: Catalog, privacy: PrivacySettings, previous: Dataset | None) -> Dataset:
        privacy = _with_files_guards(privacy, catalog)
        if previous and previous.guard.privacy != privacy:
            previous = None
        settings = self._settings
        if catalog.private_columns:  # As with the caller's own private columns, nothing is copied to disk.
            settings = replace(settings, private_columns=privacy.private_columns)
        return Dataset(catalog, settings, privacy, self._secrets, self._sources.duck, previous)


def _with_files_guards(privacy: PrivacySettings, catalog: Catalog) -> PrivacySettings:
    return privacy.joined(PrivacySettings(catalog.private_columns)) if catalog.private_columns else privacy


def _defined_key(base: Dataset, own: Sequence[Definition], today: date) -> object:
    return base.cache_key, tuple(definition.id for definition in own), today

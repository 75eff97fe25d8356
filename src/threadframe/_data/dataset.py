"""The user's data as a turn sees it: each table's schema and version, a profile, and a look-up of values."""

from __future__ import annotations

import builtins
import keyword
import threading
from collections.abc import Callable
from functools import cached_property

import pandas as pd

from threadframe._data.catalog import Catalog, Data, open_catalog
from threadframe._data.documents import Library
from threadframe._data.hiding import hidden
from threadframe._data.profile import TableGuide
from threadframe._data.tables import shown_to_the_model
from threadframe._language.values import ValueIndex
from threadframe._privacy.guard import Guard
from threadframe._privacy.pseudonyms import Pseudonyms
from threadframe._records import Progress
from threadframe._settings import Settings
from threadframe._studies import Studies


class Dataset:
    """One version of the files, with no private value in it. It never changes, so turns can share it."""

    def __init__(
        self, catalog: Catalog, settings: Settings, key: bytes, previous: Dataset | None = None
    ) -> None:
        """`previous` had the same settings. What it worked out about a table that is unchanged is kept."""
        self.catalog = catalog
        """As it was read, for the user alone."""
        frames = {name: table.frame for name, table in catalog.tables.items()}
        piles = [[t.name, *(str(m.table) for m in t.members)] for t in catalog.tables.values() if t.members]
        before = previous._pseudonyms if previous else None
        pseudonyms = Pseudonyms(
            frames, settings.private_columns, key, redact=settings.redact, alike=piles, previous=before
        )
        given = [table.name for table in catalog.tables.values() if not (table.named_after or table.members)]
        self.guard = Guard(
            pseudonyms,
            redact=settings.redact,
            names=[*given, *_words_of_code()],
            private=settings.private_columns,
        )
        self._pseudonyms: Pseudonyms = pseudonyms
        self.private_columns = pseudonyms.columns
        self.tables, self._documents = hidden(catalog, pseudonyms, self.guard)
        self.frames = {name: table.frame for name, table in self.tables.items()}
        """What cells run on."""
        self.shown = shown_to_the_model(self.tables)
        self.unlisted = [name for name in self.tables if name not in self.shown]
        self.versions = {name: table.source.version for name, table in self.tables.items()}
        self._overviews: dict[tuple[int, bool, bool], tuple[str, bool]] = {}
        self._studies: Studies = {
            name: previous._studies[name] if previous and self._has_as_it_was(name, previous) else {}
            for name in self.tables
        }

    def overview(
        self, tokens: int, count: Callable[[str], int], *, brief: bool, ranges: bool = True
    ) -> tuple[str, bool]:
        """Without `ranges` it can serve as evidence: the ends of a range are nobody's finding."""
        if (tokens, brief, ranges) not in self._overviews:
            self._overviews[tokens, brief, ranges] = self.guide.overview(
                tokens, count, brief=brief, ranges=ranges
            )
        return self._overviews[tokens, brief, ranges]

    @cached_property
    def guide(self) -> TableGuide:
        return TableGuide(self.tables, self.private_columns, self._studies)

    @cached_property
    def values(self) -> ValueIndex:
        return ValueIndex(
            {name: table.frame for name, table in self.shown.items()},
            {name: table.file_column for name, table in self.shown.items() if table.members},
            self._studies,
        )

    @cached_property
    def library(self) -> Library:
        return Library(self._documents)

    def _has_as_it_was(self, name: str, previous: Dataset) -> bool:
        old, new = previous.tables.get(name), self.tables[name]
        return (
            old is not None
            and old.frame is new.frame
            and (old.source, old.descriptions) == (new.source, new.descriptions)
            and previous.private_columns == self.private_columns
        )


def _words_of_code() -> set[str]:
    return {
        *keyword.kwlist,
        *dir(builtins),
        *dir(pd),
        *dir(pd.DataFrame),
        *dir(pd.Series),
        *dir(pd.Timestamp),
    }


class Files:
    """Follows the files as they change."""

    def __init__(self, data: Data, catalog: Catalog, settings: Settings, key: bytes) -> None:
        self._data = data
        self._settings = settings
        self._key = key
        self._lock = threading.Lock()
        self.latest = Dataset(catalog, settings, key)

    def refresh(
        self, data: Data | None = None, progress: Callable[[Progress], None] | None = None
    ) -> Dataset:
        """Reloads what has changed. Given `data`, follows that from now on, if it loads."""
        with self._lock:
            # Other data is loaded afresh, so that its tables get the names that a restart would give them.
            data, previous = (self._data, self.latest.catalog) if data is None else (data, None)
            catalog = open_catalog(data, self._settings, previous, progress)
            if catalog is not self.latest.catalog:
                self.latest = Dataset(catalog, self._settings, self._key, self.latest)
            self._data = data
            return self.latest

"""The user's data as a turn sees it: each table's schema and version, a profile, and a look-up of values."""

from __future__ import annotations

import builtins
import keyword
import threading
import unicodedata
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from threadframe._data.catalog import Catalog, Data
from threadframe._data.documents import Library
from threadframe._data.entities import Entities
from threadframe._data.hiding import hidden
from threadframe._data.profile import TableGuide
from threadframe._data.sources import Sources
from threadframe._data.tables import Table, shown_to_the_model
from threadframe._engines.duck.host import DuckDB
from threadframe._language.values import ValueIndex, phrases_in
from threadframe._privacy.guard import Guard
from threadframe._privacy.pseudonyms import Pseudonyms
from threadframe._records import Progress
from threadframe._settings import Settings
from threadframe._studies import Studies

if TYPE_CHECKING:
    from threadframe._data.lookups import Lookups
    from threadframe._data.private_columns import PrivateColumns


class Dataset:
    """One version of the files, with no private value in it. It never changes, so turns can share it."""

    def __init__(
        self, catalog: Catalog, settings: Settings, key: bytes, duck: DuckDB, previous: Dataset | None = None
    ) -> None:
        """`previous` had the same settings. What it worked out about a table that is unchanged is kept."""
        self.settings, self.duck = settings, duck
        self.token = uuid.uuid4().hex
        """Tells its frames from any other's."""
        self.catalog = catalog
        """As it was read, for the user alone."""
        frames = {name: table.frame for name, table in catalog.tables.items()}
        piles = [[t.name, *(str(m.table) for m in t.members)] for t in catalog.tables.values() if t.members]
        self._far = far = _far_private_columns(duck, catalog, settings)
        before: Pseudonyms | None = previous._pseudonyms if previous else None
        pseudonyms = Pseudonyms(
            frames,
            settings.private_columns,
            key,
            redact=settings.redact,
            alike=piles,
            also=far.labels if far else (),
            values=far.values if far else (),
            previous=before,
        )
        self.problems = (*catalog.problems, *(far.notices if far else ()))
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
        self.frames = {name: table.frame for name, table in self.tables.items() if not table.place}
        """What cells run on."""
        self._guarded: dict[str, dict[str, bool]] = {}
        self.shown = shown_to_the_model(self.tables)
        self.unlisted = [name for name in self.tables if name not in self.shown]
        self.versions = {name: table.source.version for name, table in self.tables.items()}
        self._overviews: dict[tuple[int, bool, bool], tuple[str, bool]] = {}
        self._studies: Studies = {
            name: previous._studies[name] if previous and self._has_as_it_was(name, previous) else {}
            for name in self.tables
        }

    def admit(self, question: str) -> str:
        """Begins a turn, and protects its question."""
        if self._lookups:
            self._lookups.begin()
        if self._far:
            self.guard.learn(list(self._far.among(phrases_in(unicodedata.normalize("NFC", question)))))
        return self.guard.admit(question)

    def with_real_rows(self, table: Table) -> Table:
        return replace(table, frame=self._real(table).frame)

    def guarded_columns(self, name: str) -> dict[str, bool]:
        """True for a private one, and False for one whose text has private values in it, or is unseen."""
        if self.guard.is_active and name not in self._guarded:
            table, real = self.tables[name], self._real(self.tables[name])
            pairs = zip(real.frame.items(), table.frame.items(), strict=True)
            mentioning = [str(label) for (label, seen), (_, shown) in pairs if not seen.equals(shown)]
            if table.place and table.frame.empty and not table.place.is_whole:
                mentioning = [column.name for column in table.place.relation.columns if column.may_be_text]
            private = [label for owner, label in self._pseudonyms.private if owner == real.name]
            self._guarded[name] = dict.fromkeys(mentioning, False) | dict.fromkeys(private, True)
        return self._guarded.get(name, {})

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
    def entities(self) -> Entities:
        return Entities(self.shown, self.guide.joins, self.values)

    @cached_property
    def guide(self) -> TableGuide:
        return TableGuide(self.tables, self.private_columns, self._studies)

    @cached_property
    def values(self) -> ValueIndex:
        return ValueIndex(
            {name: table.frame for name, table in self.shown.items()},
            {name: table.file_column for name, table in self.shown.items() if table.file_column},
            self._studies,
            self._lookups,
        )

    @cached_property
    def library(self) -> Library:
        return Library(self._documents)

    @cached_property
    def _lookups(self) -> Lookups | None:
        if not (placed := [table for table in self.tables.values() if table.place]):
            return None
        from threadframe._data.lookups import Lookups

        private = {
            (t.name, label) for t in placed for label, whole in self.guarded_columns(t.name).items() if whole
        }
        return Lookups(self.duck, placed, private)

    def _has_as_it_was(self, name: str, previous: Dataset) -> bool:
        old, new = previous.tables.get(name), self.tables[name]
        return (
            old is not None
            and old.frame is new.frame
            and (old.source, old.descriptions, old.place) == (new.source, new.descriptions, new.place)
            and (previous.private_columns, old.masked) == (self.private_columns, new.masked)
        )

    def _real(self, table: Table) -> Table:
        return self.catalog.tables[str(self.guard.real_source(table.source).table)]


def _far_private_columns(duck: DuckDB, catalog: Catalog, settings: Settings) -> PrivateColumns | None:
    if not (settings.private_columns and any(table.place for table in catalog.tables.values())):
        return None
    from threadframe._data.private_columns import PrivateColumns

    return PrivateColumns(duck, catalog.tables, settings.private_columns)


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

    def __init__(
        self, data: Data, sources: Sources, catalog: Catalog, settings: Settings, key: bytes
    ) -> None:
        self._data, self._sources = data, sources
        self._settings = settings
        self._key = key
        self._lock = threading.Lock()
        self.latest = Dataset(catalog, settings, key, sources.duck)

    def refresh(
        self, data: Data | None = None, progress: Callable[[Progress], None] | None = None
    ) -> Dataset:
        """Reloads what has changed. Given `data`, follows that from now on, if it loads."""
        with self._lock:
            # Other data is loaded afresh, so that its tables get the names that a restart would give them.
            data, afresh = (self._data, False) if data is None else (data, True)
            catalog = self._sources.catalog(data, progress, afresh=afresh)
            if catalog is not self.latest.catalog:
                self.latest = Dataset(catalog, self._settings, self._key, self._sources.duck, self.latest)
            self._data = data
            return self.latest

"""The user's files as a turn sees them: current, pseudonymised, and indexed."""

from __future__ import annotations

import re
import threading
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from threadframe._context.code_blocks.linking import TableLinks
from threadframe._data.catalog import Catalog, Data, open_catalog
from threadframe._data.documents import Library
from threadframe._data.profile import TableGuide
from threadframe._language.values import ValueIndex
from threadframe._privacy.pseudonyms import Pseudonyms
from threadframe._privacy.redaction import redact
from threadframe._records import Progress
from threadframe._settings import Settings

# PostgreSQL cannot hold a NUL, and UTF-8 cannot hold half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with each of its strings changed."""
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class Dataset:
    """One version of the files. It never changes, so turns can share it."""

    def __init__(self, catalog: Catalog, settings: Settings, key: bytes) -> None:
        self.catalog = catalog
        frames = {name: table.frame for name, table in catalog.tables.items()}
        self.pseudonyms = Pseudonyms(frames, settings.private_columns, key, redact=settings.redact)
        self.versions = {name: table.source.version for name, table in catalog.tables.items()}
        self._redact = settings.redact
        guarded = settings.redact or settings.private_columns
        self.guard = f"{catalog.version} {settings.private_columns} {settings.redact}" if guarded else ""
        """Changes whenever `protect` may treat a text differently."""
        self._overviews: dict[tuple[int, bool], tuple[str, bool]] = {}

    def protect(self, text: str) -> str:
        """The text as it may be stored and sent."""
        return self.redacted(self.pseudonyms.hide(text))

    def redacted(self, text: str) -> str:
        return storable(redact(text) if self._redact else text)

    def admit(self, text: str) -> str:
        """Protects what a user typed. macOS may hand over Hangul as separate letters, so it is composed."""
        return self.protect(unicodedata.normalize("NFC", text).strip())

    def overview(self, tokens: int, count: Callable[[str], int], *, brief: bool) -> tuple[str, bool]:
        if (tokens, brief) not in self._overviews:
            self._overviews[tokens, brief] = self.guide.overview(tokens, count, brief=brief)
        return self._overviews[tokens, brief]

    @cached_property
    def guide(self) -> TableGuide:
        tables = self.catalog.tables
        hidden = {name: replace(tables[name], frame=frame) for name, frame in self.pseudonyms.tables.items()}
        return TableGuide(hidden, self.pseudonyms.columns)

    @cached_property
    def values(self) -> ValueIndex:
        return ValueIndex(self.pseudonyms.tables)

    @cached_property
    def links(self) -> TableLinks:
        columns = {name: list(frame.columns) for name, frame in self.pseudonyms.tables.items()}
        keys = [((j.left.table, j.left.label), (j.right.table, j.right.label)) for j in self.guide.joins]
        described = {
            (name, label): self.protect(text)
            for name, table in self.catalog.tables.items()
            for label, text in table.descriptions.items()
        }
        dates = [
            (name, str(label))
            for name, frame in self.pseudonyms.tables.items()
            for label, kind in frame.dtypes.items()
            if kind.kind == "M"
        ]
        return TableLinks(columns, keys, described, dates)

    @cached_property
    def library(self) -> Library:
        return Library([replace(d, text=self.protect(d.text)) for d in self.catalog.documents])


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
                self.latest = Dataset(catalog, self._settings, self._key)
            self._data = data
            return self.latest

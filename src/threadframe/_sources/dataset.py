"""The user's data as a turn sees it: each table's schema and version, a profile, and a look-up of values."""

from __future__ import annotations

import builtins
import keyword
import unicodedata
import uuid
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from threadframe._language.column_labels import is_personal_number_label
from threadframe._language.value_index import ValueIndex, candidate_phrases
from threadframe._privacy.guard import Guard, Secrets
from threadframe._privacy.masks import Masks
from threadframe._privacy.pseudonyms import Pseudonyms
from threadframe._settings import PrivacySettings, Settings
from threadframe._sources.catalog import Catalog
from threadframe._sources.documents import DocumentIndex
from threadframe._sources.masking.catalog_masks import load_or_find_masks, mask_catalog
from threadframe._sources.profile.entities import EntityResolver
from threadframe._sources.profile.profiler import TableProfiler
from threadframe._sources.tables import SAMPLE_ROWS, Table, tables_shown_to_model, version_hash
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._stats_cache import StatsCache
from threadframe._text import PSEUDONYM_PATTERN

if TYPE_CHECKING:
    from threadframe._sources.masking.private_columns import PrivateColumnResolver
    from threadframe._sources.profile.value_search import ExternalValueSearch

_MOST_PHRASES = 2_000


class Dataset:
    """One version of the files, with no private value in it. It never changes, so turns can share it."""

    def __init__(
        self,
        catalog: Catalog,
        settings: Settings,
        privacy: PrivacySettings,
        secrets: Secrets,
        duck: DuckDBPool,
        previous: Dataset | None = None,
    ) -> None:
        """`previous` had the same guards. What it worked out about a table that is unchanged is kept."""
        self.settings, self.duck = settings, duck
        self.cache_key = uuid.uuid4().hex
        """Tells its frames from any other's."""
        self.catalog = catalog
        """As it was read, for the user alone."""
        self.version = version_hash(catalog.version, privacy)
        """Tells a worker whether it holds these frames already."""
        frames = {name: table.frame for name, table in catalog.tables.items()}
        piles = [[t.name, *(str(m.table) for m in t.members)] for t in catalog.tables.values() if t.members]
        is_loaded = not any(table.external for table in catalog.tables.values())
        has_views = any(table.sqlite_view for table in catalog.tables.values())
        self._far = far = _far_private_columns(duck, catalog, privacy) if has_views or not is_loaded else None
        self._masks = self._find_masks(secrets.pseudonym_key, previous) if privacy.redact else {}
        before: Pseudonyms | None = previous._pseudonyms if previous else None
        pseudonyms = Pseudonyms(
            frames,
            privacy,
            secrets.pseudonym_key,
            alike=piles,
            also={*(far.labels if far else ()), *(self._pieces_of_details() if has_views else ())},
            values=far.values if far else (),
            masks=self._masks,
            previous=before,
        )
        self.problems = (*catalog.problems, *(far.notices if far else ()))
        given = [table.name for table in catalog.tables.values() if not (table.named_after or table.members)]
        self.guard = Guard(
            privacy, secrets, pseudonyms, names=[*given, *_words_of_code()], sees_all=is_loaded
        )
        self._pseudonyms: Pseudonyms = pseudonyms
        self.private_columns = pseudonyms.columns
        self.tables, self._documents = mask_catalog(catalog, pseudonyms, self.guard)
        self.guard.untouched = {
            name: table.source.version
            for name, table in self.tables.items()
            if not table.external and table.frame is self._real(table).frame
        }
        self.frames = {name: table.frame for name, table in self.tables.items() if not table.external}
        """What cells run on."""
        self.clean_columns: set[tuple[str, str]] = set()
        """The text columns of big files that have been read to their end, and hold nothing private."""
        self._guarded: dict[str, dict[str, bool]] = {}
        self.shown = tables_shown_to_model(self.tables)
        self.unlisted = [name for name in self.tables if name not in self.shown]
        self.versions = {name: table.source.version for name, table in self.tables.items()}
        self._overviews: dict[tuple[int, bool], tuple[str, bool]] = {}
        self._studies: StatsCache = {
            name: previous._studies[name] if previous and self._has_as_it_was(name, previous) else {}
            for name in self.tables
        }

    def admit_question(self, question: str) -> str:
        """Begins a turn, and protects its question."""
        if self._lookups:
            self._lookups.begin()
        self.learn_private_values_in([question])
        return self.guard.protect_input(question)

    @property
    def hidden_columns(self) -> list[str]:
        """Each column that the model sees pseudonyms in, as table.column."""
        return [f"{name}.{label}" for name, table in self.shown.items() for label in table.masked]

    def masked_throughout(self, name: str) -> list[str]:
        """The masked columns that hold mostly pseudonyms, and not free text with one here and there."""
        table = self.tables[name]
        columns = (
            (str(label), column) for label, column in table.frame.items() if str(label) in table.masked
        )
        return [
            label
            for label, column in columns
            if column.dropna().head(SAMPLE_ROWS).astype("str").str.fullmatch(PSEUDONYM_PATTERN).mean() > 0.5
        ]

    def learn_private_values_in(self, texts: Iterable[str]) -> bool:
        """Asks the engines whether the texts name private values that were not read beforehand.

        Returns False if some values are unread and the texts are too many to ask about.
        """
        if not self._far:
            return True
        phrases: set[str] = set()
        for text in texts:
            phrases.update(candidate_phrases(unicodedata.normalize("NFC", text)))
            if len(phrases) > _MOST_PHRASES:
                return self._far.is_read_whole
        self.guard.learn(list(self._far.among(phrases)))
        return True

    def with_real_rows(self, table: Table) -> Table:
        return replace(table, frame=self._real(table).frame)

    def guarded_columns(self, name: str) -> dict[str, bool]:
        """True for a private one, and False for one whose text has been seen to hold private values."""
        if self.guard.is_active and name not in self._guarded:
            table, real = self.tables[name], self._real(self.tables[name])
            pairs = zip(real.frame.items(), table.frame.items(), strict=True)
            mentioning = [str(label) for (label, seen), (_, shown) in pairs if not seen.equals(shown)]
            private = [label for owner, label in self._pseudonyms.private if owner == real.name]
            private += self._pseudonyms.known_by_column(real.name)
            if self.guard.privacy.redact:
                # First rows that are blank tell nothing, so the name decides.
                blank = (
                    str(label) for label, column in real.frame.items() if real.external and not column.count()
                )
                private += [label for label in blank if is_personal_number_label(label)]
            self._guarded[name] = dict.fromkeys(mentioning, False) | dict.fromkeys(private, True)
        return self._guarded.get(name, {})

    def overview(self, tokens: int, count: Callable[[str], int], *, brief: bool) -> tuple[str, bool]:
        if (tokens, brief) not in self._overviews:
            self._overviews[tokens, brief] = self.profiler.overview(tokens, count, brief=brief)
        return self._overviews[tokens, brief]

    @cached_property
    def entities(self) -> EntityResolver:
        return EntityResolver(self.shown, self.profiler.joins, self.values)

    @cached_property
    def profiler(self) -> TableProfiler:
        return TableProfiler(self.tables, self.private_columns, self._studies)

    @cached_property
    def values(self) -> ValueIndex:
        return ValueIndex(
            {name: table.frame for name, table in self.shown.items()},
            {name: table.file_column for name, table in self.shown.items() if table.file_column},
            self._studies,
            self._lookups,
        )

    @cached_property
    def library(self) -> DocumentIndex:
        return DocumentIndex(self._documents)

    @cached_property
    def _lookups(self) -> ExternalValueSearch | None:
        if not (placed := [table for table in self.shown.values() if table.external]):
            return None
        from threadframe._sources.profile.value_search import ExternalValueSearch

        private = {
            (t.name, label) for t in placed for label, whole in self.guarded_columns(t.name).items() if whole
        }
        return ExternalValueSearch(self.duck, placed, private)

    def _find_masks(self, key: bytes, previous: Dataset | None) -> dict[str, Masks]:
        masks = {}
        for name, table in self.catalog.tables.items():
            old = previous.catalog.tables.get(name) if previous else None
            # A server's first rows may differ though its columns do not.
            if previous and old and old.source == table.source and not table.external:
                masks[name] = previous._masks[name]
            else:
                masks[name] = load_or_find_masks(
                    table, self.catalog.file_of(table), key, self.settings.usable_copies
                )
        return masks

    def _pieces_of_details(self) -> set[tuple[str, str]]:
        """The columns of SQLite's views that are cut from contact details, as an email's first half is."""
        from threadframe._sources.masking.view_lineage import columns_cut_from

        tables = self.catalog.tables
        masked = [
            (name, tables[name].frame.columns[at])
            for name, masks in self._masks.items()
            for at in masks.columns
        ]
        return columns_cut_from(tables, masked)

    def _has_as_it_was(self, name: str, previous: Dataset) -> bool:
        old, new = previous.tables.get(name), self.tables[name]
        return (
            old is not None
            and old.frame is new.frame
            and (old.source, old.descriptions, old.external) == (new.source, new.descriptions, new.external)
            and (previous.private_columns, old.masked) == (self.private_columns, new.masked)
        )

    def _real(self, table: Table) -> Table:
        return self.catalog.tables[str(self.guard.real_source(table.source).table)]


def _far_private_columns(
    duck: DuckDBPool, catalog: Catalog, privacy: PrivacySettings
) -> PrivateColumnResolver | None:
    if not privacy.private_columns:
        return None
    from threadframe._sources.masking.private_columns import PrivateColumnResolver

    return PrivateColumnResolver(duck, catalog.tables, privacy.private_columns)


def _words_of_code() -> set[str]:
    return {
        *keyword.kwlist,
        *dir(builtins),
        *dir(pd),
        *dir(pd.DataFrame),
        *dir(pd.Series),
        *dir(pd.Timestamp),
    }

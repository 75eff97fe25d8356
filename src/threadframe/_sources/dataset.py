"""The user's data as a turn sees it: each table's schema and version, a profile, and a look-up of values."""

from __future__ import annotations

import builtins
import copy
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
from threadframe._notices.notice import Notice
from threadframe._privacy.guard import Guard, Secrets
from threadframe._privacy.masks import Masks
from threadframe._privacy.pseudonyms import Pseudonyms
from threadframe._records import Definition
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

_MAX_PHRASES = 2_000


class Dataset:
    """One version of the user's data, with its private values masked. Turns can share it: it never changes.

    What `previous`, a dataset under the same guards, computed about a table that is unchanged is kept.
    """

    def __init__(
        self,
        catalog: Catalog,
        settings: Settings,
        privacy: PrivacySettings,
        secrets: Secrets,
        duck: DuckDBPool,
        previous: Dataset | None = None,
    ) -> None:
        self._base: Dataset | None = None
        self.settings = settings
        self.duck = duck
        self.cache_key = uuid.uuid4().hex
        """A key that identifies this dataset's frames in a cache."""
        self.catalog = catalog
        """The data as it was read, unmasked. It is for the user alone."""
        self.version = version_hash(catalog.version, privacy)
        """The version of the data and its guards, by which a worker knows whether it has these frames."""

        real_tables = catalog.tables.values()
        is_all_loaded = not any(table.external for table in real_tables)
        has_views = any(table.sqlite_view for table in real_tables)
        self._resolver: PrivateColumnResolver | None = None
        """Finds the private columns of views and external tables, and their values."""
        if privacy.private_columns and (has_views or not is_all_loaded):
            self._resolver = _make_resolver(duck, catalog, privacy)
        self._masks = self._find_masks(secrets.pseudonym_key, previous) if privacy.redact else {}
        self._pseudonyms: Pseudonyms = self._make_pseudonyms(privacy, secrets.pseudonym_key, previous)
        self.private_columns = self._pseudonyms.columns
        self.problems = (*catalog.problems, *(self._resolver.notices if self._resolver else ()))

        callers_names = [table.name for table in real_tables if not (table.named_after or table.members)]
        code_names = [*callers_names, *_python_and_pandas_names()]
        self.guard = Guard(privacy, secrets, self._pseudonyms, names=code_names, sees_all=is_all_loaded)
        self.tables, self._documents = mask_catalog(catalog, self._pseudonyms, self.guard)
        self.guard.untouched = {
            name: table.source.version
            for name, table in self.tables.items()
            if not table.external and table.frame is self._unmasked(table).frame
        }

        self._index_tables()
        self.left_out: tuple[tuple[Definition, Notice], ...] = ()
        """The definitions that are about these tables but cannot run, each with the reason."""
        self.clean_columns: set[tuple[str, str]] = set()
        """The text columns of big files that have been read to their end, and hold nothing private."""
        self._guarded_columns: dict[str, dict[str, bool]] = {}
        self._overviews: dict[tuple[int, bool], tuple[str, bool]] = {}
        self.stats: StatsCache = {
            name: previous.stats[name] if previous and self._is_unchanged(name, previous) else {}
            for name in self.tables
        }

    @property
    def base(self) -> Dataset:
        """The same data with no definitions."""
        return self._base or self

    @property
    def definitions(self) -> list[Definition]:
        """The definitions that the tables have."""
        applied = (one.definition for table in self.tables.values() for one in table.definitions)
        return list(dict.fromkeys(applied))

    def with_table(self, table: Table) -> Dataset:
        """Returns a dataset in which a table that definitions made or changed takes its name's place."""
        other = self._copy()
        other.tables = self.tables | {table.name: table}
        other._index_tables()
        other.stats = {**self.stats, table.name: {}}
        other.cache_key = uuid.uuid4().hex
        other.version = version_hash(self.version, table.source)
        return other

    def with_left_out(self, definition: Definition, notice: Notice) -> Dataset:
        """Returns a dataset that also says why a definition is left out."""
        other = self._copy()
        other.left_out = (*self.left_out, (definition, notice))
        other.problems = (*self.problems, notice)
        return other

    def admit_question(self, question: str) -> str:
        """Begins a turn, and returns its question with the private values hidden."""
        if self._external_search:
            self._external_search.begin_turn()
        self.learn_private_values_in([question])
        return self.guard.protect_input(question)

    @property
    def hidden_columns(self) -> list[str]:
        """The columns in which the model sees pseudonyms, as table.column."""
        return [f"{name}.{label}" for name, table in self.shown.items() for label in table.masked]

    def masked_throughout(self, name: str) -> list[str]:
        """Returns a table's columns that hold mostly pseudonyms, not free text with one here and there."""
        table = self.tables[name]
        return [
            str(label)
            for label, column in table.frame.items()
            if str(label) in table.masked and _is_mostly_pseudonyms(column)
        ]

    def learn_private_values_in(self, texts: Iterable[str]) -> bool:
        """Asks the engines whether the texts name private values that were not read beforehand.

        Returns False if some values are unread and the texts are too many to ask about.
        """
        if not self._resolver:
            return True
        phrases: set[str] = set()
        for text in texts:
            phrases.update(candidate_phrases(unicodedata.normalize("NFC", text)))
            if len(phrases) > _MAX_PHRASES:
                return self._resolver.is_read_whole
        self.guard.learn(list(self._resolver.find_late_values(phrases)))
        return True

    def with_real_rows(self, table: Table) -> Table:
        """Returns the table under its masked names, but with its unmasked rows."""
        return replace(table, frame=self._unmasked(table).frame)

    def guarded_columns(self, name: str) -> dict[str, bool]:
        """Returns the columns of a table that hold private values.

        A private column maps to True, and one whose text has only been seen to mention such values to False.
        """
        if self.guard.is_active and name not in self._guarded_columns:
            self._guarded_columns[name] = self._find_guarded_columns(self.tables[name])
        return self._guarded_columns.get(name, {})

    def overview(self, tokens: int, count: Callable[[str], int], *, brief: bool) -> tuple[str, bool]:
        """Returns the profiler's overview of the tables, which is computed once for each budget."""
        if (tokens, brief) not in self._overviews:
            self._overviews[tokens, brief] = self.profiler.overview(tokens, count, brief=brief)
        return self._overviews[tokens, brief]

    @cached_property
    def entities(self) -> EntityResolver:
        """Finds the columns and values that name the same thing, such as one product."""
        return EntityResolver(self.shown, self.profiler.joins, self.values)

    @cached_property
    def profiler(self) -> TableProfiler:
        """Describes the tables for the model."""
        return TableProfiler(self.tables, self.private_columns, self.stats)

    @cached_property
    def values(self) -> ValueIndex:
        """Finds the tables' own values in a question or an answer."""
        return ValueIndex(
            {name: table.frame for name, table in self.shown.items()},
            {name: table.file_column for name, table in self.shown.items() if table.file_column},
            self.stats,
            self._external_search,
        )

    @cached_property
    def document_index(self) -> DocumentIndex:
        """Searches the documents beside the data."""
        return DocumentIndex(self._documents)

    @cached_property
    def _external_search(self) -> ExternalValueSearch | None:
        external_tables = [table for table in self.shown.values() if table.external]
        if not external_tables:
            return None
        from threadframe._sources.profile.value_search import ExternalValueSearch

        private = {
            (table.name, label)
            for table in external_tables
            if not table.made_by
            for label, is_private in self.base.guarded_columns(table.name).items()
            if is_private
        }
        return ExternalValueSearch(self.duck, external_tables, private)

    def _index_tables(self) -> None:
        self.frames = {name: table.frame for name, table in self.tables.items() if not table.external}
        """The masked rows of the loaded tables, which cells run on."""
        self.shown = tables_shown_to_model(self.tables)
        """The tables that are described to the model."""
        self.unlisted = [name for name in self.tables if name not in self.shown]
        """The names of the other tables, which a cell can still use."""
        self.versions = {name: table.source.version for name, table in self.tables.items()}

    def _copy(self) -> Dataset:
        """Copies the dataset, without what has been worked out about its tables as a whole."""
        other = copy.copy(self)
        other._base = self.base
        other._overviews = {}
        for cached in ("entities", "profiler", "values", "_external_search"):
            vars(other).pop(cached, None)
        return other

    def _find_masks(self, key: bytes, previous: Dataset | None) -> dict[str, Masks]:
        masks = {}
        for name, table in self.catalog.tables.items():
            old = previous.catalog.tables.get(name) if previous else None
            # A server's first rows may differ though its columns do not.
            if previous and old and old.source == table.source and not table.external:
                masks[name] = previous._masks[name]
            else:
                file = self.catalog.file_of(table)
                masks[name] = load_or_find_masks(table, file, key, self.settings.usable_copies)
        return masks

    def _make_pseudonyms(self, privacy: PrivacySettings, key: bytes, previous: Dataset | None) -> Pseudonyms:
        tables = self.catalog.tables
        # A column that is private in one file of a combined table is private in all of them.
        combined_groups = [
            [table.name, *(str(member.table) for member in table.members)]
            for table in tables.values()
            if table.members
        ]
        resolved_columns = self._resolver.labels if self._resolver else ()
        return Pseudonyms(
            {name: table.frame for name, table in tables.items()},
            privacy,
            key,
            table_groups=combined_groups,
            extra_columns={*resolved_columns, *self._view_columns_from_contacts()},
            values=self._resolver.values if self._resolver else (),
            masks=self._masks,
            previous=previous._pseudonyms if previous else None,
        )

    def _view_columns_from_contacts(self) -> set[tuple[str, str]]:
        """Finds the columns of SQLite views that are cut from contact details, as half of an email is."""
        tables = self.catalog.tables
        if not any(table.sqlite_view for table in tables.values()):
            return set()
        from threadframe._sources.masking.view_lineage import columns_cut_from

        masked = [
            (name, tables[name].frame.columns[position])
            for name, masks in self._masks.items()
            for position in masks.columns
        ]
        return columns_cut_from(tables, masked)

    def _find_guarded_columns(self, table: Table) -> dict[str, bool]:
        real = self._unmasked(table)
        pairs = zip(real.frame.items(), table.frame.items(), strict=True)
        mentioning = [str(label) for (label, column), (_, masked) in pairs if not column.equals(masked)]
        private = [label for owner, label in self._pseudonyms.private if owner == real.name]
        private += self._pseudonyms.known_by_column(real.name)
        if self.guard.privacy.redact and real.external:
            # First rows that are blank tell nothing, so the name decides.
            blank = [str(label) for label, column in real.frame.items() if not column.count()]
            private += filter(is_personal_number_label, blank)
        return dict.fromkeys(mentioning, False) | dict.fromkeys(private, True)

    def _is_unchanged(self, name: str, previous: Dataset) -> bool:
        old = previous.tables.get(name)
        new = self.tables[name]
        return (
            old is not None
            and old.frame is new.frame
            and old.source == new.source
            and old.descriptions == new.descriptions
            and old.external == new.external
            and old.masked == new.masked
            and previous.private_columns == self.private_columns
        )

    def _unmasked(self, table: Table) -> Table:
        return self.catalog.tables[str(self.guard.real_source(table.source).table)]


def _make_resolver(duck: DuckDBPool, catalog: Catalog, privacy: PrivacySettings) -> PrivateColumnResolver:
    from threadframe._sources.masking.private_columns import PrivateColumnResolver

    return PrivateColumnResolver(duck, catalog.tables, privacy.private_columns)


def _is_mostly_pseudonyms(column: pd.Series) -> bool:
    sample = column.dropna().head(SAMPLE_ROWS).astype("str")
    return bool(sample.str.fullmatch(PSEUDONYM_PATTERN).mean() > 0.5)


def _python_and_pandas_names() -> set[str]:
    """Returns the words that must stay as they are in code, even if a private value is spelled the same."""
    namespaces = (builtins, pd, pd.DataFrame, pd.Series, pd.Timestamp)
    return {*keyword.kwlist, *(name for namespace in namespaces for name in dir(namespace))}

"""The records for a table and a document. Outside this package, only the sandbox is handed a table's rows."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from threadframe._language.calendar_order import calendar_sort_keys
from threadframe._notices.notice import Notice
from threadframe._records import Definition, Source
from threadframe._sql.backends.duck.inputs import DuckInput
from threadframe._sql.engine import DatabaseServer, Relation

if TYPE_CHECKING:
    from pandas import DataFrame

    from threadframe._sql.check.query_check import CheckedQuery

VERSION_CHARS = 12
SAMPLE_ROWS = 1_000


def version_hash(*parts: object) -> str:
    """Hashes the reprs of `parts` into a version. Threads store versions, so those reprs must not change."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:VERSION_CHARS]


@dataclass(frozen=True)
class ExternalTable:
    """The location and schema of a table that is not loaded, and that only `sql` reaches."""

    relation: Relation
    location: DatabaseServer | DuckInput
    is_fully_sampled: bool = False
    """Whether the sample of its first rows holds all of its rows."""
    temp_folder: object = field(default=None, compare=False)
    """Keeps the temporary files of `location` from being deleted while the table is in use."""


@dataclass(frozen=True)
class AppliedDefinition:
    """A definition that has run, with all that it drew on, directly or not."""

    definition: Definition
    builds_on: tuple[Definition, ...]
    reads: tuple[str, ...]
    """The tables of the user's files and databases."""


@dataclass(frozen=True)
class Table:
    """One of the user's tables: its rows, where it came from, and what is known of how it was read."""

    name: str
    frame: DataFrame
    """Its rows. An external table has only its first rows here, or none."""
    source: Source
    notices: tuple[Notice, ...]
    """What was done to the file. The kind "read" is routine; any other deserves a warning."""
    descriptions: Mapping[str, str]
    caption: str = ""
    """What the file says about its units, such as "단위: 천원"."""
    named_after: str = ""
    """The names of its file and sheet, unless the caller named it."""
    masked: tuple[str, ...] = ()
    """The columns in which a cell finds pseudonyms."""
    external: ExternalTable | None = None
    sheet: str = ""
    """Its own name in its file, if it has one."""
    sqlite_view: str = ""
    """Its definition, if it holds the rows of a view in a SQLite file."""
    definitions: tuple[AppliedDefinition, ...] = ()
    """The definition that made it, if one did, and those of its columns."""
    view: CheckedQuery | None = None
    """If it has definitions, the query that yields it from the tables as they were before the last."""
    adds_columns: bool = False
    """Whether that query only adds columns to a table, and so leaves its rows as they are."""
    members: tuple[Source, ...] = ()
    """The tables that a combined table stacks, oldest first. The fields below also apply only to one."""
    file_column: str = ""
    """The column that names each row's file."""
    replaces_members: bool = False
    """Whether the model is shown this table in place of its members."""
    holds_snapshots: bool = False
    """Whether its members list the same things at different times, so that the newest replaces the rest."""
    remark_notices: tuple[Notice, ...] = ()
    """Those of its notices that the model reads in the table's description."""
    overlap_notice: Notice | None = None
    """Why it cannot be used, if its files may or may not hold the same records."""

    @property
    def made_by(self) -> Definition | None:
        """The definition that yields the whole table, if one does."""
        return next((one.definition for one in self.definitions if not one.definition.table), None)

    def is_defined(self, label: str) -> bool:
        """Whether a definition yields this column, which its engine therefore does not have as it is."""
        names = (one.definition.name.casefold() for one in self.definitions)
        return bool(self.made_by) or label.casefold() in names

    @property
    def remarks(self) -> tuple[str, ...]:
        """The English sentences of `remark_notices`, as the model reads them."""
        return tuple(notice.message for notice in self.remark_notices)

    @property
    def unresolved_overlap(self) -> str:
        """The English sentence of `overlap_notice`, or "" if there is none."""
        return self.overlap_notice.message if self.overlap_notice else ""

    @property
    def server(self) -> DatabaseServer | None:
        """The database server that holds the table, if one does."""
        if self.external and isinstance(self.external.location, DatabaseServer):
            return self.external.location
        return None

    @property
    def is_view(self) -> bool:
        """Whether the table is a view in its database."""
        return bool(self.sqlite_view or (self.external and self.external.relation.is_view))

    @property
    def engine(self) -> str:
        """The name of the engine that runs queries on the table, or "" if the table is loaded."""
        if self.server:
            return self.server.title
        return "DuckDB" if self.external else ""

    @property
    def rows(self) -> int | None:
        """The number of rows. On a server it is an estimate, and it is None if unknown."""
        if self.external and not self.external.is_fully_sampled:
            return self.external.relation.rows
        return len(self.frame)

    @property
    def schema(self) -> dict[str, str]:
        """The type of each column, as its engine or pandas names it."""
        if self.external:
            return {column.name: column.type for column in self.external.relation.columns}
        return {str(label): str(dtype) for label, dtype in self.frame.dtypes.items()}

    @property
    def date_columns(self) -> list[str]:
        """The columns that hold dates or timestamps."""
        if self.external:
            prefixes = ("date", "timestamp")
            return [label for label, sql_type in self.schema.items() if sql_type.lower().startswith(prefixes)]
        return [str(label) for label, dtype in self.frame.dtypes.items() if dtype.kind == "M"]

    @cached_property
    def time_columns(self) -> frozenset[str]:
        """The date columns, in lower case, that have times of day, or may have in rows that are unseen."""

        def has_times(label: str) -> bool:
            if self.external and not self.external.is_fully_sampled:
                return self.schema[label].lower() != "date"
            column = self.frame[label].dropna()
            return column.dtype.kind == "M" and not column.equals(column.dt.normalize())

        return frozenset(label.casefold() for label in self.date_columns if has_times(label))

    @cached_property
    def month_columns(self) -> tuple[tuple[str, str], ...]:
        """The columns, in lower case, whose first rows hold labels like 1월 or Jan, each with one label."""
        found = []
        for label, column in self.frame.head(SAMPLE_ROWS).items():
            texts = column.dropna().unique().tolist() if column.dtype == "str" else []
            if calendar_sort_keys(texts):
                found.append((str(label).casefold(), texts[0]))
        return tuple(found)

    def possible_keys(self) -> list[str]:
        """Returns the columns of a combined table that have no repeat within any one file."""
        frame = self.frame
        labels = [label for label in self.schema if frame[label].dtype.kind not in "fbM"]
        return [
            label
            for label in labels
            if label != self.file_column and not frame.duplicated([self.file_column, label]).any()
        ]

    def null_counts(self) -> list[int]:
        """Counts the missing values in each column."""
        return list(self.frame.isna().sum())


def tables_shown_to_model(tables: Mapping[str, Table]) -> dict[str, Table]:
    """Chooses tables so that the model sees each row once: in a combined table, or in its own."""
    hidden = {member.table for table in tables.values() if table.replaces_members for member in table.members}
    return {
        name: table
        for name, table in tables.items()
        if name not in hidden and (table.replaces_members or not table.members)
    }


@dataclass(frozen=True)
class Document:
    """A file of prose beside the data, such as a policy or a data dictionary."""

    source: Source
    text: str

"""A table and a document. Outside this package, only the sandbox is handed a table's rows."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from threadframe._language.calendar_order import calendar_sort_keys
from threadframe._notices.notice import Notice
from threadframe._records import Source
from threadframe._sql.backends.duck.inputs import DuckInput
from threadframe._sql.engine import DatabaseServer, Relation

if TYPE_CHECKING:
    from pandas import DataFrame

VERSION_CHARS = 12
SAMPLE_ROWS = 1_000


def version_hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:VERSION_CHARS]


@dataclass(frozen=True)
class ExternalTable:
    """Where a table is that is not loaded, and that only `sql` reaches."""

    relation: Relation
    location: DatabaseServer | DuckInput
    is_fully_sampled: bool = False
    """Its first rows were all of its rows."""
    keeper: object = field(default=None, compare=False)
    """Keeps the temporary files of `holder` for as long as the table is in use."""


@dataclass(frozen=True)
class Table:
    name: str
    frame: DataFrame
    """For a table with a `place`, only its first rows, or none."""
    source: Source
    notices: tuple[Notice, ...]
    """What was done to the file. The kind "read" is routine; any other deserves a warning."""
    descriptions: Mapping[str, str]
    caption: str = ""
    """What the file says about its units, such as "단위: 천원"."""
    named_after: str = ""
    """The names of its file and sheet, unless the caller named it."""
    masked: tuple[str, ...] = ()
    """The columns in which a cell finds stand-ins."""
    external: ExternalTable | None = None
    sheet: str = ""
    """Its own name in its file, if it has one."""
    sqlite_view: str = ""
    """Its definition, if it holds the rows of a view in a SQLite file."""
    members: tuple[Source, ...] = ()
    """For a combined table, the tables that it stacks, oldest first. The fields below are for one too."""
    file_column: str = ""
    replaces_members: bool = False
    """Whether the model is shown this table in place of its members."""
    remarks: tuple[str, ...] = ()
    """What the model must know of how they were combined."""
    unresolved_overlap: str = ""
    """Why it cannot be used, if its files may or may not hold the same records."""

    @property
    def server(self) -> DatabaseServer | None:
        return (
            self.external.location
            if self.external and isinstance(self.external.location, DatabaseServer)
            else None
        )

    @property
    def is_view(self) -> bool:
        return bool(self.sqlite_view or (self.external and self.external.relation.is_view))

    @property
    def engine(self) -> str:
        """What answers for it, or a blank if it is loaded."""
        return self.server.title if self.server else "DuckDB" if self.external else ""

    @property
    def rows(self) -> int | None:
        """On a server, an estimate, or unknown."""
        return (
            self.external.relation.rows
            if self.external and not self.external.is_fully_sampled
            else len(self.frame)
        )

    @property
    def schema(self) -> dict[str, str]:
        """Each column's type."""
        if self.external:
            return {column.name: column.type for column in self.external.relation.columns}
        return {str(label): str(kind) for label, kind in self.frame.dtypes.items()}

    @property
    def date_columns(self) -> list[str]:
        if self.external:
            return [
                label for label, kind in self.schema.items() if kind.lower().startswith(("date", "timestamp"))
            ]
        return [str(label) for label, kind in self.frame.dtypes.items() if kind.kind == "M"]

    @cached_property
    def time_columns(self) -> frozenset[str]:
        """The names, in lower case, of those that have times of day, or may have in rows that are unseen."""

        def has_times(label: str) -> bool:
            if self.external and not self.external.is_fully_sampled:
                return self.schema[label].lower() != "date"
            column = self.frame[label].dropna()
            return column.dtype.kind == "M" and not column.equals(column.dt.normalize())

        return frozenset(label.casefold() for label in self.date_columns if has_times(label))

    @cached_property
    def month_columns(self) -> tuple[tuple[str, str], ...]:
        """Those whose first rows hold labels such as 1월 or Jan: each name in lower case, and one label."""
        found = []
        for label, column in self.frame.head(SAMPLE_ROWS).items():
            texts = column.dropna().unique().tolist() if column.dtype == "str" else []
            if calendar_sort_keys(texts):
                found.append((str(label).casefold(), texts[0]))
        return tuple(found)

    def null_counts(self) -> list[int]:
        """How many values each column lacks."""
        return list(self.frame.isna().sum())


def tables_shown_to_model(tables: Mapping[str, Table]) -> dict[str, Table]:
    """Each row once: either in a combined table, or in its own."""
    hidden = {member.table for table in tables.values() if table.replaces_members for member in table.members}
    return {
        name: table
        for name, table in tables.items()
        if name not in hidden and (table.replaces_members or not table.members)
    }


@dataclass(frozen=True)
class Document:
    source: Source
    text: str

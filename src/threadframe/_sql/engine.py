"""What every engine takes and gives."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from threadframe._notices.notice import Notice

if TYPE_CHECKING:
    import pyarrow as pa

_TEXT = re.compile(r"(?i)(?!.*[\[<])(?:\w*text|string|(?:n?var|bp|n)?char(?:acter)?)\b")
_NO_TEXT = re.compile(
    r"(?i)(?!.*\[)(?:u?(?:tiny|small|medium|big|huge)?int(?:eger|\d+)?|long|short|byte|numeric|decimal|real|double"
    r"|float\d*|money|bit|bool(?:ean)?|date\w*|time\w*|interval|year|uuid)\b"
)


class QueryError(Exception):
    """In a line or two, for whoever wrote the query. It never holds a password."""


class QueryRejected(QueryError):
    """In the engine's own words, which may quote values."""


class SourceUnreachable(QueryError):
    """The user must act: the server is down, the password is wrong or a library is missing."""


class QueryStopped(QueryError):
    """The time ran out or the caller gave up, and the engine has ended the query."""


class ResultTooLarge(QueryError):
    """The result is over a bound."""


@dataclass(frozen=True)
class QueryLimits:
    rows: int
    bytes: int
    seconds: float
    stop: Callable[[], bool] = lambda: False
    """Polled while the query runs."""

    def check(self, rows: int, size: int) -> None:
        """For the result so far. One that is over a bound is refused, and never cut."""
        if rows > self.rows or size > self.bytes:
            over = (
                f"{self.rows:,} rows (THREADFRAME_MAX_QUERY_ROWS)"
                if rows > self.rows
                else f"{self.bytes >> 20:,} MB (THREADFRAME_MAX_QUERY_MB)"
            )
            raise ResultTooLarge(
                f"The result is over the limit of {over}, so none of it was fetched. "
                "Narrow it: aggregate with GROUP BY, filter with WHERE, select fewer columns, or add a LIMIT."
            )


@dataclass(frozen=True)
class RelationColumn:
    """Statistics are left out of comparisons, so that new rows do not make a new schema."""

    name: str
    type: str
    """As the engine writes it."""
    comment: str = ""
    primary: bool = False
    unique: bool = False
    """By itself, and by a constraint."""
    required: bool = False
    """It cannot be NULL."""
    indexed: bool = False
    """An index begins with it."""
    refers_to: tuple[str, ...] = ()
    """For a foreign key, the other relation's path and then its column."""
    common_values: tuple[str, ...] = field(default=(), compare=False)
    """The commonest values, where the engine knows that there are few in all."""
    value_range: tuple[str, ...] = field(default=(), compare=False)
    """About the lowest and the highest value, where the engine knows them without a scan."""

    @property
    def is_text(self) -> bool:
        return bool(_TEXT.match(self.type))

    @property
    def may_be_text(self) -> bool:
        """As an enum, a list or a JSON value is."""
        return not _NO_TEXT.match(self.type)


@dataclass(frozen=True)
class Relation:
    """A table or a view."""

    path: tuple[str, ...]
    """Its schema and its name, unquoted."""
    columns: tuple[RelationColumn, ...]
    comment: str = ""
    is_view: bool = False
    rows: int | None = field(default=None, compare=False)
    """The engine's estimate, if it has one."""
    definition: str = ""
    """A view's query, if the account may read it."""


@dataclass(frozen=True)
class ServerSchema:
    relations: tuple[Relation, ...]
    """Those that a bare name would find come first."""
    notices: tuple[Notice, ...] = ()


class DatabaseServer(ABC):
    """Safe to share between threads and across a fork. It connects on first use, and again after a loss."""

    title: str
    """Such as "PostgreSQL" or "MariaDB"."""
    dialect: str
    """sqlglot's name for it."""
    has_named_time_zones: bool = True
    """Otherwise it gives its TIMESTAMP columns at the zone's present offset, whatever their dates."""

    @abstractmethod
    def describe(self) -> ServerSchema:
        """From the server's catalogue alone. Raises QueryError."""

    @abstractmethod
    def run(self, query: str, bounds: QueryLimits) -> pa.Table:
        """Runs one checked query, read-only. Raises QueryError."""

    @abstractmethod
    def close(self) -> None: ...

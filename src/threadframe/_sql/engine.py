"""The records, limits and errors that every SQL engine shares, and the interface of a database server."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from threadframe._dialects import SqlDialect
from threadframe._notices.notice import Notice

if TYPE_CHECKING:
    import pyarrow as pa

_TEXT_TYPE = re.compile(r"(?i)(?!.*[\[<])(?:\w*text|string|(?:n?var|bp|n)?char(?:acter)?)\b")
_NEVER_TEXT_TYPE = re.compile(
    r"(?i)(?!.*\[)(?:u?(?:tiny|small|medium|big|huge)?int(?:eger|\d+)?|long|short|byte|numeric|decimal|real|double"
    r"|float\d*|money|bit|bool(?:ean)?|date\w*|time\w*|interval|year|uuid)\b"
)


class QueryError(Exception):
    """A query could not be run. The message is a line or two, and never holds a password.

    `str(error)` is in English, for the model that wrote the query. An error that can reach the user is made
    from a template, so that its `notice` has Korean too.
    """

    def __init__(self, cause: str | Notice) -> None:
        self.notice = cause if isinstance(cause, Notice) else Notice("error", cause)
        super().__init__(self.notice.message)


class QueryRejected(QueryError):
    """The engine refused the query. The message is in the engine's own words, which may quote values."""


class SourceUnreachable(QueryError):
    """A source cannot be read until the user acts, as when a server is down or a password is wrong."""


class QueryStopped(QueryError):
    """The time ran out or the caller gave up, and the engine has ended the query."""


class ResultTooLarge(QueryError):
    """The result has more rows or bytes than the limits allow."""


@dataclass(frozen=True)
class QueryLimits:
    """The most rows, bytes and time that one query may take."""

    rows: int
    bytes: int
    seconds: float
    stop: Callable[[], bool] = lambda: False
    """Tells whether the caller has given up. It is polled while the query runs."""

    def check(self, rows: int, size: int) -> None:
        """Raises ResultTooLarge if the result so far is over a limit. A result is refused, and never cut."""
        if rows > self.rows:
            limit = f"{self.rows:,} rows (THREADFRAME_MAX_QUERY_ROWS)"
        elif size > self.bytes:
            limit = f"{self.bytes >> 20:,} MB (THREADFRAME_MAX_QUERY_MB)"
        else:
            return
        raise ResultTooLarge(
            f"The result is over the limit of {limit}, so none of it was fetched. "
            "Narrow it: aggregate with GROUP BY, filter with WHERE, select fewer columns, or add a LIMIT."
        )


@dataclass(frozen=True)
class RelationColumn:
    """A column of a table or view, as its engine describes it.

    Its statistics are left out of comparisons, so that new rows do not make a new schema.
    """

    name: str
    type: str
    """The type, as the engine writes it."""
    comment: str = ""
    primary: bool = False
    unique: bool = False
    """Whether a constraint makes this column unique by itself."""
    required: bool = False
    """Whether it is declared NOT NULL."""
    indexed: bool = False
    """Whether an index begins with it."""
    refers_to: tuple[str, ...] = ()
    """For a foreign key, the other relation's path and then its column."""
    common_values: tuple[str, ...] = field(default=(), compare=False)
    """The commonest values, where the engine knows that there are few in all."""
    value_range: tuple[str, ...] = field(default=(), compare=False)
    """About the lowest and the highest value, where the engine knows them without a scan."""

    @property
    def is_text(self) -> bool:
        """Whether its type is plain text."""
        return bool(_TEXT_TYPE.match(self.type))

    @property
    def may_be_text(self) -> bool:
        """Whether its values can hold text, as those of an enum, a list or JSON also can."""
        return not _NEVER_TEXT_TYPE.match(self.type)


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
    """The tables and views that an account may read, and any warnings about that account."""

    relations: tuple[Relation, ...]
    """The relations, beginning with those that a name without a schema would find."""
    notices: tuple[Notice, ...] = ()


class DatabaseServer(ABC):
    """A database server that runs read-only queries.

    It is safe to share between threads and across a fork. It connects on first use, and again after a loss.
    """

    title: str
    """The product's name, such as "PostgreSQL" or "MariaDB"."""
    dialect: SqlDialect
    has_named_time_zones: bool = True
    """Whether it knows zones by name. If not, it gives every TIMESTAMP at the zone's present offset."""

    @abstractmethod
    def describe(self) -> ServerSchema:
        """Reads the schema from the server's catalog, without scanning a table. Raises QueryError."""

    @abstractmethod
    def run(self, query: str, limits: QueryLimits) -> pa.Table:
        """Runs one checked query, read-only. Raises QueryError."""

    @abstractmethod
    def close(self) -> None:
        """Closes the open connections."""

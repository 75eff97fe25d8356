"""The records of what goes into a cell and what comes out of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from threadframe._notices import cells
from threadframe._notices.notice import Notice
from threadframe._turns import Condition, FileName, JoinInflation, QuerySummary

if TYPE_CHECKING:
    from pandas import DataFrame

RESULT_ALLOWANCE_BYTES = 1 << 20
"""A closing value up to this size is kept even when the thread has no room for variables."""
MAX_CHARTS = 8
MAX_CHART_BYTES = 8 << 20
MAX_FILES = 50
MAX_CONDITIONS = 12
MAX_CONDITION_VALUES = 20
MASKED_USE_SQL_HINT = (
    "In `sql`, LIKE searches the real text of emails and phone numbers, and lower changes it."
)


class CellQueryFailed(Exception):
    """The host gives a cell no result for its query. The message tells the model why."""


class RepeatedColumns(NamedTuple):
    """Columns of a joined table that were copied from fewer rows than it has."""

    columns: list[Any]
    origins: Any
    """For each row, the number of the row that they were copied from, or -1 for none."""
    cause: Notice
    """What the join did to the number of rows."""


class FetchedResult(NamedTuple):
    """A query's result, with what its joins did to it."""

    frame: DataFrame
    inflated: tuple[JoinInflation, ...] = ()
    """The query's own sums that count rows more than once."""
    repeated: tuple[RepeatedColumns, ...] = ()


def inflated_sum_notice(cause: Notice, column: str, table: str = "") -> Notice:
    """The warning for a sum, in SQL or in pandas, over rows that a join repeated."""
    summed = f"{table}.{column}" if table else column
    return cells.INFLATED_SUM(cause=cause, summed=summed, column=column, table=table)


def join_inflation(notice: Notice) -> JoinInflation:
    """The stored record of a warning that a join multiplied a figure."""
    return JoinInflation(notice.column, notice.message, notice)


QueryCallback = Callable[[str, Mapping[str, object], Callable[[], bool]], FetchedResult]
"""Takes a query, its parameters, and a test for whether to give up. Raises CellQueryFailed."""
MaskedTextPolicy = Literal["ignore", "warn", "refuse"]
"""What to do when a cell looks inside a column of pseudonyms."""
PseudonymResolver = Callable[[Sequence[str]], Mapping[str, str]]
"""Gives what the user is to see for each pseudonym."""


def masked_notice(label: object) -> Notice:
    """The warning for a cell that treats a column of pseudonyms as if it held the real text."""
    return cells.MASKED_TEXT_SEARCHED(column=str(label))


class UnmaskedImage(bytes):
    """A figure that was drawn again with real values for its pseudonyms. It is stored only encrypted."""


@dataclass(frozen=True)
class Variable:
    """A stored value. `needs` names the other variables that it uses, such as a function's globals."""

    data: bytes
    summary: str
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class CellFile(FileName):
    """A file that a cell wrote for the user, in the form that codec/cell_files.py describes."""

    data: bytes

    @classmethod
    def named(cls, name: str, data: bytes) -> CellFile:
        """Makes the file from its whole name."""
        stem, dot, suffix = name.rpartition(".")
        return cls(stem, dot + suffix.lower(), data)


@dataclass(frozen=True)
class CellQueries:
    """A summary of a cell's successful calls of `sql`."""

    texts: tuple[str, ...]
    versions: dict[str, str]
    gave_data: bool
    result_literals: tuple[tuple[str | float, ...], ...]
    """The literals that their authors put into their results."""
    conditions: tuple[Condition, ...]
    absent: tuple[Condition, ...]
    last: QuerySummary | None


@dataclass(frozen=True)
class CellResult:
    """Everything that one run of a cell gave."""

    output: str
    """What the model is shown: printed text and the closing value, or the error."""
    failed: bool = False
    result: Variable | None = None
    unkept: bool = False
    """Whether it gave a result that could not be kept."""
    saved: Mapping[str, Variable] = field(default_factory=dict)
    deleted: tuple[str, ...] = ()
    """Names whose stored value, if there is one, is out of date: deleted, or rebound and not saved."""
    charts: tuple[bytes, ...] = ()
    files: tuple[CellFile, ...] = ()
    notices: tuple[Notice, ...] = ()
    """For the model and the user."""
    inflated: tuple[JoinInflation, ...] = ()
    """The user is warned of these, unless a later cell corrects them."""
    hints: tuple[str, ...] = ()
    """For the model only."""
    tables_read: tuple[str, ...] = ()
    variables_read: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    """The conditions by which it selected rows in pandas."""
    queried: CellQueries | None = None
    """Set by the host."""

"""What goes into a cell and what comes out of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from threadframe._records import Notice
from threadframe._turns import Condition, FileName, Inflation, QuerySummary

if TYPE_CHECKING:
    from pandas import DataFrame

RESULT_ALLOWANCE_BYTES = 1 << 20
"""A closing value up to this size is kept even when the thread has no room for variables."""
MAX_CHARTS = 8
MAX_CHART_BYTES = 8 << 20
MAX_FILES = 50
MAX_CONDITIONS = 12
MAX_CONDITION_VALUES = 20
NO_SEARCH = "a search inside them finds nothing, and a part of one means nothing"
USE_SQL = "In `sql`, LIKE searches the real text of emails and phone numbers, and lower changes it."


class Refusal(Exception):
    """Why the host gives a cell no result for its query."""


class RepeatedColumns(NamedTuple):
    """Columns of a joined table that were copied from fewer rows than it has."""

    columns: list[Any]
    origins: Any
    """For each row, the number of the row that they were copied from, or -1 for none."""
    cause: str


class Fetched(NamedTuple):
    """A query's result, with what its joins did to it."""

    frame: DataFrame
    inflated: tuple[Inflation, ...] = ()
    """The query's own sums that count rows more than once."""
    repeated: tuple[RepeatedColumns, ...] = ()


def inflated_sum(cause: str, column: str, table: str = "") -> Inflation:
    """A sum, in SQL or in pandas, over rows that a join repeated."""
    message = (
        f"{cause}, so the sum of {table}{column} counts rows more than once. "
        "Unless each match is meant to count, add it up before the join."
    )
    return Inflation(column, message)


Answer = Callable[[str, Mapping[str, object], Callable[[], bool]], Fetched]
"""Takes a query, its parameters, and a test for whether to give up. Raises Refusal."""
OnMaskedText = Literal["ignore", "warn", "refuse"]
"""What to do when a cell looks inside a column of pseudonyms."""
RealTexts = Callable[[Sequence[str]], Mapping[str, str]]
"""Gives what the user is to see for each pseudonym."""


def masked_notice(label: object, consequence: str = NO_SEARCH) -> Notice:
    """The warning for a cell that treats a column of pseudonyms as if it held the real text."""
    said = f"The column {label} is masked: cells see stand-ins for its private values"
    return Notice("masked", f"{said}, so {consequence}.")


class RealImage(bytes):
    """A figure that was drawn again with real values for its pseudonyms. It is stored only encrypted."""


@dataclass(frozen=True)
class Variable:
    """A stored value. `needs` names the other variables that it uses, such as a function's globals."""

    data: bytes
    summary: str
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class File(FileName):
    """One that a cell wrote for the user, in the form that codec/files.py describes."""

    data: bytes

    @classmethod
    def named(cls, name: str, data: bytes) -> File:
        stem, dot, suffix = name.rpartition(".")
        return cls(stem, dot + suffix.lower(), data)


@dataclass(frozen=True)
class Queried:
    """A cell's successful calls of `sql`, together."""

    texts: tuple[str, ...]
    versions: dict[str, str]
    gave_data: bool
    typed: tuple[tuple[str | float, ...], ...]
    """The literals that their authors put into their results."""
    conditions: tuple[Condition, ...]
    absent: tuple[Condition, ...]
    last: QuerySummary | None


@dataclass(frozen=True)
class CellResult:
    output: str
    """What the model is shown: printed text and the closing value, or the error."""
    failed: bool = False
    result: Variable | None = None
    unkept: bool = False
    """It gave a result, which could not be kept."""
    saved: Mapping[str, Variable] = field(default_factory=dict)
    deleted: tuple[str, ...] = ()
    """Names whose stored value, if there is one, is out of date: deleted, or rebound and not saved."""
    charts: tuple[bytes, ...] = ()
    files: tuple[File, ...] = ()
    notices: tuple[Notice, ...] = ()
    """For the model and the user."""
    inflated: tuple[Inflation, ...] = ()
    """The user is warned of these, unless a later cell corrects them."""
    hints: tuple[str, ...] = ()
    """For the model only."""
    tables_read: tuple[str, ...] = ()
    variables_read: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    """Those by which it selected rows in pandas."""
    queried: Queried | None = None
    """Set by the host."""


@dataclass(frozen=True)
class Isolation:
    """The protection really in force. `confined` means that the kernel guards files and the network."""

    confined: bool
    description: str

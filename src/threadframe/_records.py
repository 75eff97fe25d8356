"""The small frozen records that threadframe hands to its callers."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadframe._notices.notice import Notice
from threadframe._text import escape_controls

if TYPE_CHECKING:
    from pandas import DataFrame

TRUNCATED_KEY = "cut"
"""Marks a result that was cut to make room. It is a notice's kind, and a key in the table's `attrs`."""


@dataclass(frozen=True)
class Source:
    """A file or a database that an answer drew on. `version` changes when its content does."""

    name: str
    version: str
    table: str | None = None
    """The table that was read from the file; None for a document."""

    @property
    def read_at(self) -> datetime | None:
        """When a server gave the rows. None for a file."""
        return parse_read_time(self.version)


def version_with_read_time(version: str, moment: datetime) -> str:
    """Adds the time of reading to the version of a server's table, whose rows change unseen."""
    return f"{version}@{moment.isoformat(timespec='seconds')}"


def parse_read_time(version: str) -> datetime | None:
    """Returns the time of reading in a version, or None for a file's version."""
    moment = version.partition("@")[2]
    return datetime.fromisoformat(moment) if moment else None


def strip_read_time(version: str) -> str:
    """Returns a version without its time of reading. For a server, what is left is the table's shape."""
    return version.partition("@")[0]


def version_with_definitions(version: str, digest: str) -> str:
    """Adds a hash of its definitions to a table's version, so that changing one makes its results stale."""
    return f"{version}+{digest}"


def without_definitions(version: str) -> str:
    """Returns the version of the table as its source has it."""
    return re.sub(r"^(\w*)\+\w+", r"\1", version)


@dataclass(frozen=True)
class Definition:
    """A term that the user has taught, as SQL. It yields a column of `table`, or with no `table` a table.

    One from `Analyst.define` has no source turn, and one from threadframe.toml has no time either.
    """

    name: str
    table: str | None
    sql: str = ""
    """It is blank, as `meaning` is, in an old turn's record of a definition that has been erased."""
    meaning: str = ""
    updated_at: datetime | None = None
    thread_id: str | None = None
    turn: int | None = None
    id: str = field(default="", repr=False)
    """The id of this wording in the store. A definition from threadframe.toml has none."""

    @property
    def label(self) -> str:
        """Its name, after its table's if it is a column."""
        return f"{self.table}.{self.name}" if self.table else self.name

    @property
    def lineage(self) -> str:
        """The part of `id` that all wordings of one definition share."""
        return self.id.partition(".")[0]

    def reference(self) -> Definition:
        """Returns what a turn keeps of it. A user's own has no text there, so that it can be erased."""
        return Definition(self.name, self.table, id=self.id) if self.id else self


@dataclass(frozen=True)
class OutdatedAnswer:
    """A stored answer that used definitions which have since been changed or removed."""

    thread_id: str
    turn: int
    question: str
    definitions: tuple[str, ...]
    """Their names."""


@dataclass(frozen=True)
class RerunFinding:
    """A way in which today's files differ from those that a thread read. With no choices, it only informs."""

    id: str
    notice: Notice
    choices: tuple[Notice, ...]
    """The answers that would settle it, the likeliest first."""


@dataclass(frozen=True)
class Quote:
    """A number in an answer that was not computed, but taken from somewhere."""

    number: str
    """The number as the answer writes it."""
    kind: str
    """One of question, note, document, instructions, tables and thread (another of the user's threads)."""
    title: str = ""
    """The document's name, that of the table or the column, or the date of the other thread's answer."""
    text: str = ""
    """The words that it was taken from. A note's and a thread's are not kept, so erasing those is enough."""
    source: str = ""
    """An id for the other thread's turn, by which the page finds it while it exists."""


@dataclass(frozen=True)
class Usage:
    """The tokens and the cost of some model calls.

    `cached_tokens` are part of `input_tokens`. `cost_usd` is None if a price is unknown.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    model_calls: int = 0
    cost_usd: float | None = None
    estimated: bool = False

    def __add__(self, other: Usage) -> Usage:
        costs = [usage.cost_usd for usage in (self, other) if usage.model_calls]
        known = [cost for cost in costs if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            model_calls=self.model_calls + other.model_calls,
            cost_usd=sum(known) if known and len(known) == len(costs) else None,
            estimated=self.estimated or other.estimated,
        )


@dataclass(frozen=True)
class Result:
    """A table that a cell gave. A single value is a table of one row and one column."""

    name: str
    """Such as "result_3", or "result_3.2" for the second table of a cell that gave several."""
    title: str
    _load_df: Callable[[], DataFrame | None] = field(repr=False, compare=False)

    @cached_property
    def df(self) -> DataFrame | None:
        """The whole table, loaded on first use. None if its turn has been undone or erased by then.

        If only its first rows are still kept, `df.attrs["cut"]` says so.
        """
        return self._load_df()


@dataclass(frozen=True)
class Turn:
    """A question and everything up to its answer."""

    question: str
    answer: str
    code: list[str] = field(default_factory=list)
    charts: list[Path] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    untraced: list[str] = field(default_factory=list)
    usage: Usage = Usage()
    number: int = 0
    """The turn's position in its thread, from 1."""
    subject: str = ""
    """The rows that its results are about, in a few words taken from the code that ran."""
    quoted: list[Quote] = field(default_factory=list)
    """The answer's numbers that no code computed, but that the question, a note or a document gave."""
    definitions: list[Definition] = field(default_factory=list)
    """The definitions that its cells read, as they were then."""
    _load_df: Callable[[], DataFrame | None] | None = field(default=None, repr=False, compare=False)
    _load_results: Callable[[], list[Result]] = field(default=list, repr=False, compare=False)
    _load_files: Callable[[], list[Path]] = field(default=list, repr=False, compare=False)

    @cached_property
    def results(self) -> list[Result]:
        """Every table that the turn's successful cells gave, in order."""
        return self._load_results()

    @cached_property
    def files(self) -> list[Path]:
        """The files that the turn made. They are written on first use."""
        return self._load_files()

    @cached_property
    def df(self) -> DataFrame | None:
        """The last successful cell's whole result, loaded on first use."""
        return self._load_df() if self._load_df else None

    def __str__(self) -> str:
        """The answer, safe to print."""
        return escape_controls(self.answer)

    def _repr_html_(self) -> str:
        from threadframe._display.answer_html import notebook_html

        return notebook_html(self)


@dataclass(frozen=True)
class Note:
    """A fact kept for a user across threads. One given to `Analyst.remember` has no source turn."""

    key: str
    text: str
    updated_at: datetime
    thread_id: str | None = None
    turn: int | None = None


@dataclass(frozen=True)
class ThreadInfo:
    """One conversation. `title` is the start of its first question, unless it was renamed on the page."""

    thread_id: str
    title: str
    turns: int
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class Focus:
    """A value under discussion. `by` is "user" or "model"; a period has no table."""

    column: str
    value: str
    table: str | None
    by: str
    turn: int


@dataclass(frozen=True)
class ThreadEvent:
    """One thing that happened in a thread: a "question", "call", "result" or "answer"."""

    kind: str
    turn: int
    text: str = ""
    tool: str | None = None
    args: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ThreadContext:
    """What a developer's tool finds in `runtime.context`."""

    thread_id: str
    user_id: str | None
    events: list[ThreadEvent]
    """The window's events and this turn's so far, oldest first."""
    focus: list[Focus]
    """The values that the user named, then their periods, then the model's values; each newest first."""
    state: dict[str, Any]
    """Writable JSON that is kept with the thread."""


@dataclass(frozen=True)
class ModelCalled:
    """A request is on its way. `purpose` is "answer" or "summary"; `messages` are (role, text)."""

    purpose: str
    messages: list[tuple[str, str]]
    tokens_by_part: dict[str, int]


@dataclass(frozen=True)
class Progress:
    """Something slow is under way: a download (with bytes done and in all), a retry, a wait."""

    message: str
    done: int | None = None
    total: int | None = None


@dataclass(frozen=True)
class CellStarted:
    """A cell is about to run this code."""

    code: str


@dataclass(frozen=True)
class CellFinished:
    """A cell has ended. `output` is what it printed or gave, or its error."""

    output: str
    failed: bool


@dataclass(frozen=True)
class ToolStarted:
    """A tool other than a cell is about to run: a developer's own, `recall` or `remember`."""

    name: str
    args: dict[str, Any]


@dataclass(frozen=True)
class ToolFinished:
    """A tool other than a cell has ended."""

    name: str
    output: str
    failed: bool


@dataclass(frozen=True)
class TextDelta:
    """More of the answer. The deltas since the last `DraftDiscarded` add up to `Turn.answer`."""

    text: str


@dataclass(frozen=True)
class DraftDiscarded:
    """The text so far is not the answer: it failed the number check, led up to a call, or broke off."""


@dataclass(frozen=True)
class TurnFinished:
    """The last event. The turn is stored by the time that this arrives."""

    turn: Turn


Event = (
    ModelCalled
    | Progress
    | CellStarted
    | CellFinished
    | ToolStarted
    | ToolFinished
    | TextDelta
    | DraftDiscarded
    | TurnFinished
)

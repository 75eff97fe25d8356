"""The records of a turn, and of the state that it hands to the next.

All text for a model is made from these, and is never read back. They are also the stored format: to rename or
remove a field takes a migration, and a new field needs a default.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from typing_extensions import TypedDict

from threadframe._notices.notice import Notice
from threadframe._records import Definition, Focus, Quote, Source, Usage, parse_read_time, strip_read_time

TableVersions = Mapping[str, str]
"""For each table, the version of its content."""
CACHED_TURNS = 1_024
"""The size of each cache of what is made from a finished turn."""


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run one tool."""

    id: str
    tool: str
    args: dict[str, Any]
    signature: str = ""


@dataclass(frozen=True)
class Reply:
    """One message from a model: an answer, or tool calls.

    A signature, here or on a call, stands for the model's reasoning. Only Gemini reads it.
    """

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    signature: str = ""
    provider: str = ""
    model: str = ""
    tokens: tuple[int, int, int, int] | None = None
    """The provider's counts of input, output, cached input and reasoning tokens."""
    stopped: bool = False
    """Whether the text is our own, and names the limit that ended the turn."""
    original: Any = field(default=None, repr=False, compare=False)
    """The provider's own message, with whatever reasoning it wants back before the turn ends."""

    def strip_reasoning(self) -> Reply:
        """Returns the reply without its signatures and the provider's own message."""
        calls = tuple(replace(call, signature="") for call in self.calls)
        return replace(self, signature="", calls=calls, original=None)


@dataclass(frozen=True)
class Condition:
    """A test that a row had to pass. One with no `operator` is no plain comparison."""

    table: str
    column: str
    operator: str
    """One of =, !=, <, <=, >, >= and like. With several values, = means any of them."""
    values: tuple[str, ...]
    sql: str = ""
    """The condition as SQL. It is blank for a selection in pandas."""

    @property
    def is_one_value(self) -> bool:
        """Whether it sets its column to a single value."""
        return self.operator == "=" and len(self.values) == 1


UNKNOWN_CONDITION = Condition("", "", "", ())
"""Stands for a selection of rows that cannot be described in a few words."""


@dataclass(frozen=True)
class OutputColumn:
    """A column of a query's result, and what it was computed from."""

    label: str
    kind: str
    """One of text, number, date and boolean."""
    table: str = ""
    column: str = ""
    function: str = ""
    """The aggregate, such as sum."""
    operator: str = ""
    operands: tuple[int | str, ...] = ()
    """The sides of a comparison or a difference. Each is the position of another column, or a constant."""
    sorts: bool = False
    """Whether the rows are sorted by it."""


@dataclass(frozen=True)
class QuerySummary:
    """The columns of a query's result, and its first rows as a person would write them."""

    outputs: tuple[OutputColumn, ...]
    rows: tuple[tuple[str, ...], ...]
    picks_rows: bool
    """Whether the query ranks its rows, or compares them with others."""


@dataclass(frozen=True)
class Subject:
    """The rows that a conversation is about, as the last turn that computed something left them."""

    conditions: tuple[Condition, ...] = ()
    picked: Condition | None = None
    """Of the rows that met the conditions, those that the answer singled out."""
    turn: int = 0
    gap: str = ""
    """If the answer compared two columns, the SQL for the larger less the smaller."""


@dataclass(frozen=True)
class JoinInflation:
    """A figure that a join multiplied."""

    column: str
    """The one that was added up. Blank if the figure may be of any, as a count is."""
    message: str
    notice: Notice | None = None


@dataclass(frozen=True)
class CellReport:
    """What is known of a cell that the worker ran, apart from its output."""

    kept_as: str = ""
    """The name of its result, if it gave one."""
    summary: str = ""
    rows: int = 1
    versions: dict[str, str] = field(default_factory=dict)
    """The version of each table that it read, itself or through variables."""
    drew: int = 0
    """How many charts it drew. Store formats up to 4 have `true` for any number."""
    clipped: str = ""
    """How much of the output the model was shown, unless that was all of it."""
    advice: str = ""
    """The warnings and hints that the model is sent after the output."""
    missed: bool = False
    """Whether a filter matched nothing. The advice then names the nearest values."""
    inflated: tuple[JoinInflation, ...] = ()
    unkept: bool = False
    """Whether its result could not be kept. It is still named, so that no older one is taken for it."""
    keys: tuple[str, ...] = ()
    """If its result holds several tables, the key of each, or a blank."""
    delivered: tuple[str, ...] = ()
    """The names of its files."""
    lost: tuple[str, ...] = ()
    """The names that it would have bound, had it not failed."""
    supporting: bool = False
    """Whether its result is hidden: a rerun only needed what it makes, or a later cell corrected it."""
    queries: tuple[str, ...] = ()
    """Its calls of `sql`, as the host wrote them out."""
    first_rows: tuple[str, ...] = ()
    """If its result is short, each row as its labels and values."""
    found_nothing: bool = False
    """Whether its result is one row of blanks, as the sum of no rows is."""
    definitions: tuple[Definition, ...] = ()
    """References to the definitions that it read, itself or through variables."""
    conditions: tuple[Condition, ...] = ()
    """The conditions that it selected rows by. This field and the next two are not stored."""
    absent: tuple[Condition, ...] = ()
    """The conditions that ask for a value which their column does not hold."""
    query: QuerySummary | None = None
    """The query's summary, if the cell is one call of `sql` and no more."""


@dataclass(frozen=True)
class FileName:
    """The name of a file that a turn delivered."""

    stem: str
    kind: str
    """The suffix, kept apart so that no privacy guard can change it."""

    @property
    def name(self) -> str:
        return self.stem + self.kind


@dataclass(frozen=True)
class ToolOutcome:
    """The result of one tool call."""

    output: str
    failed: bool = False
    cell: CellReport | None = None
    evidence: str | None = None
    """The part of the output that can support a number, or None if all of it can."""
    recalled: tuple[int, ...] = ()
    """The turns that it quotes."""
    headed: bool = False
    """Whether the output is sent under a heading, as that of a developer's tool is."""
    passing: str = ""
    """Quotes from other threads. They are sent in this turn and never stored, so erasing those is enough."""


@dataclass(frozen=True)
class Step:
    """One reply of the model, and the outcome of each of its calls that has run."""

    reply: Reply
    outcomes: tuple[ToolOutcome, ...] = ()
    doubted: tuple[str, ...] = ()
    """The claims that no result supports, if the reply is a draft that the model is asked to correct."""


@dataclass(frozen=True)
class Exchange:
    """A question and the steps taken to answer it: a turn as the model sees it, finished or not."""

    number: int
    question: str
    hint: str = ""
    """Text that is sent beside the question, to tie its words to the data."""
    steps: tuple[Step, ...] = ()
    untraced: tuple[str, ...] = ()
    quoted: tuple[Quote, ...] = ()
    shrunk: bool = False
    """Whether its large results are now sent as their names alone. This is never stored."""

    @property
    def answer(self) -> str:
        return self.steps[-1].reply.text.strip()

    @property
    def draft(self) -> Reply | None:
        """The answer that the model was asked to correct."""
        return next((step.reply for step in self.steps if step.doubted), None)

    @property
    def pending(self) -> tuple[ToolCall, ...]:
        """The calls of the last reply that have not run yet."""
        return self.steps[-1].reply.calls[len(self.steps[-1].outcomes) :]

    def completed_calls(self) -> Iterator[tuple[ToolCall, ToolOutcome]]:
        """Yields each call that has run, with its outcome, in order."""
        for step in self.steps:
            yield from zip(step.reply.calls, step.outcomes, strict=False)

    @property
    def cells(self) -> list[Cell]:
        """The cells that have run, including those that failed."""
        return [
            Cell(call.args["code"], outcome.failed, outcome.cell.kept_as or None, outcome.cell.queries)
            for call, outcome in self.completed_calls()
            if outcome.cell
        ]

    @property
    def tables_used(self) -> set[tuple[str, str]]:
        """The name and version of each table that its cells read."""
        return {
            pair
            for _, outcome in self.completed_calls()
            if outcome.cell
            for pair in outcome.cell.versions.items()
        }

    @property
    def definitions(self) -> list[Definition]:
        """References to the definitions that its cells read."""
        cells = (outcome.cell for _, outcome in self.completed_calls() if outcome.cell)
        return list(dict.fromkeys(definition for cell in cells for definition in cell.definitions))

    @property
    def result(self) -> str | None:
        """The name of the last result that a cell gave."""
        cells = [outcome.cell for _, outcome in self.completed_calls() if outcome.cell]
        return next((cell.kept_as for cell in reversed(cells) if cell.kept_as and not cell.supporting), None)


@dataclass(frozen=True)
class Cell:
    """One run of code: whether it failed, the name of its result, and the queries that it made."""

    code: str
    failed: bool
    result: str | None
    queries: tuple[str, ...] = ()


@dataclass(frozen=True)
class ModelCall:
    """One request to a model, and the tokens that it used."""

    purpose: str
    """One of answer, summary, notes and commentary."""
    model: str
    usage: Usage


@dataclass(frozen=True)
class RerunSource:
    """The turn that a rerun's turn computed again. It may have been undone or erased since."""

    thread_id: str
    number: int
    id: str
    result_names: tuple[tuple[str, str], ...] = ()
    """The name of each result in the new turn, with its name in the old."""


@dataclass(frozen=True)
class Section:
    """One part of a report: a turn, and what to show of it."""

    turn: int
    heading: str = ""
    results: tuple[str, ...] | None = None
    """The names of the results to show, in order. None shows all but the corrected ones."""
    charts: tuple[int, ...] | None = None
    """The positions of the charts to show, from 0. None shows all but the corrected ones."""
    commentary: str = ""
    """Text that a model wrote afresh about these results. It takes the place of the turn's answer."""


@dataclass(frozen=True)
class Outline:
    """The plan of a thread's report."""

    sections: tuple[Section, ...]
    title: str = ""


@dataclass(frozen=True, kw_only=True)
class JournalEntry(Exchange):
    """A finished turn, as the journal keeps it."""

    id: str
    """A random id, which tells this turn from one that takes the same number after an undo."""
    at: float
    today: str
    calls: tuple[ModelCall, ...] = ()
    sources: tuple[Source, ...] = ()
    warnings: tuple[Notice, ...] = ()
    charts: int = 0
    files: tuple[FileName, ...] = ()
    has_report: bool = False
    """Whether its last file is a report, which the host wrote and no cell did."""
    subject: str = ""
    """What its results are about, in a few words."""
    again: bool = False
    """Whether a rerun made it. Its question and its comments were then written for an earlier day."""
    rerun_of: RerunSource | None = None
    named_values: tuple[str, ...] = ()
    """In a rerun, the values in its code that the user named, perhaps in a question that was left out."""
    anonymous: bool = False
    """Whether a program asked it with no `user_id`. Nothing of it is then shared with another thread."""

    def __hash__(self) -> int:
        """Lets what is made from an entry be cached, since every turn reads the same window again."""
        return hash((self.id, self.shrunk))

    @property
    def stayed_local(self) -> bool:
        """Whether the local model answered. What was said to it was not meant to leave the machine."""
        return any(call.model.startswith("local:") for call in self.calls)

    @property
    def usage(self) -> Usage:
        return sum((call.usage for call in self.calls), Usage())


@dataclass(frozen=True)
class Window:
    """The turns that are sent to the model: those from number `first` on."""

    first: int = 1
    shrunk_through: int = 0
    """The last turn whose large results are sent as their names alone."""


@dataclass(frozen=True)
class Summary:
    """The running summary of the turns that have left the window."""

    text: str = ""
    through: int = 0
    """The last turn that it covers."""


@dataclass(frozen=True)
class ThreadOrigin:
    """The data, date and guards that a thread was opened with. `data` is None for DataFrames."""

    data: list[str] | dict[str, str] | None = None
    today: str | None = None
    private_columns: tuple[str, ...] = ()
    redact: bool = False
    by_default: bool = False
    hidden_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class JoinBaseline:
    """A column that looks up rows in another table, and how many of its rows found none."""

    column: str
    other: str
    other_column: str
    unmatched: int = 0


@dataclass(frozen=True)
class TableBaseline:
    """What a table was like when a thread's cells last read it. A rerun compares newer files with this."""

    columns: tuple[str, ...]
    used: tuple[str, ...]
    """The columns that the cells named. The fields below are about these."""
    values: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each column with few values, their hashes."""
    date_column: str = ""
    totals: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each column of numbers, its total in each month."""
    joins: tuple[JoinBaseline, ...] = ()


class ThreadState(TypedDict, total=False):
    """The state that one turn hands to the next. The journal stores a part whenever a turn changes it."""

    window: Window
    summary: Summary
    focus: list[Focus]
    subject: Subject
    tool_state: dict[str, Any]
    scale: dict[str, float]
    """For each model, how many of the provider's tokens one of ours is taken to be."""
    versions: dict[str, str]
    unlisted: list[str]
    """The tables whose rows the model is shown in other tables."""
    definitions: list[Definition]
    """References to the definitions that the tables had."""
    baselines: dict[str, TableBaseline]
    cautioned: list[str]
    """A hash of each warning that a thread is given only once, and that this one has had."""
    origin: ThreadOrigin


def initial_thread_state() -> ThreadState:
    """Returns the state of a thread that has no turn yet."""
    return ThreadState(
        window=Window(),
        summary=Summary(),
        focus=[],
        subject=Subject(),
        tool_state={},
        scale={},
        versions={},
        unlisted=[],
        definitions=[],
        baselines={},
        cautioned=[],
        origin=ThreadOrigin(),
    )


def earliest_read_time(used: TableVersions) -> datetime | None:
    """Returns when the first of these tables was read from a server, or None if all are files."""
    return min(filter(None, map(parse_read_time, used.values())), default=None)


def is_stale(used: TableVersions, current: TableVersions) -> bool:
    """Whether any of the tables that were used has changed or gone since."""
    return any(current.get(table) != strip_read_time(version) for table, version in used.items())

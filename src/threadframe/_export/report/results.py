"""Chooses the results and charts of a turn that a report shows, and names what they measure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from pandas import DataFrame

from threadframe._display.turn_view import TurnView
from threadframe._export.report.tables import FlatTable
from threadframe._notices import reports
from threadframe._notices.notice import Language
from threadframe._prompt.result_titles import (
    cell_title,
    final_aggregate,
    final_expression_names,
    result_titles,
)
from threadframe._records import Result
from threadframe._sandbox.codec.results import VALUE_COLUMN
from threadframe._text import clip_line

_AGGREGATES = {
    "sum": reports.TOTAL,
    "mean": reports.AVERAGE,
    "avg": reports.AVERAGE,
    "median": reports.MEDIAN,
    "min": reports.LOWEST,
    "max": reports.HIGHEST,
    "count": reports.COUNT,
}
_SQL_AGGREGATE = re.compile(r'(\w+)\((?:"?\w+"?\.)?"?([\w ]+)"?\)')
_SQL_ROW_COUNTS = ("count_star()", "count(*)")
_NAMED_COLUMNS = 3
_NAMED_RESULTS = 2
_HEADING_CHARS = 100


@dataclass(frozen=True)
class ShownResult:
    """A result, under a title for a reader. The title is blank if nothing says what it measures."""

    name: str
    title: str
    frame: DataFrame
    table: FlatTable
    has_own_title: bool = False
    """Whether the model wrote the title. Otherwise it is made from the columns."""

    @property
    def cell(self) -> str:
        """The name of its cell's whole result."""
        return self.name.partition(".")[0]


def shown_results(view: TurnView, names: Sequence[str] | None = None) -> list[ShownResult]:
    """Returns the named results in that order, or else all but those that a later cell corrected."""
    codes = {cell.result: cell.code for cell in view.cells}
    results = [
        _describe(result, result.df, codes[result.name.partition(".")[0]], view.language)
        for result in view.turn.results
        if result.df is not None
    ]
    if names is not None:
        return [result for name in names for result in results if name in (result.name, result.cell)]
    titles = typed_titles(view)
    identities = {}
    for result in results:
        title = titles[result.name]
        # A variable's name is used again for other things, so it takes the same columns too.
        is_written = title and title not in final_expression_names(codes[result.cell])
        columns = [result.title] if result.table.frame.shape == (1, 1) else result.table.headings
        identities[result.name] = (title,) if is_written else (title, *columns)
    last_cells = {identities[result.name]: result.cell for result in results}
    kept = [result for result in results if last_cells[identities[result.name]] == result.cell]
    return [_tell_apart(result, kept, view) for result in kept]


def shown_charts(view: TurnView) -> tuple[int, ...]:
    """Returns the positions of a turn's charts, less those of a cell that a later one corrected.

    Such a cell's tables are all left out, or a later cell drew under the same title.
    """
    entry = view.entry
    if not entry.charts:
        return ()
    drawn = [
        (cell_title(entry, call.args["code"]), outcome.cell)
        for call, outcome in entry.completed_calls()
        if outcome.cell
        for _ in range(outcome.cell.drew)
    ]
    if len(drawn) > entry.charts:
        # Once a sum that a join inflated is put right, its charts are not stored.
        drawn = [(title, cell) for title, cell in drawn if not cell.inflated]
    if len(drawn) != entry.charts:
        return tuple(range(entry.charts))
    with_tables = {result.name.partition(".")[0] for result in view.turn.results if result.df is not None}
    corrected = with_tables - {result.cell for result in shown_results(view)}
    last_cells = dict(drawn)
    return tuple(
        position
        for position, (title, cell) in enumerate(drawn)
        if cell.kept_as not in corrected and (not title or last_cells[title] is cell)
    )


def typed_titles(view: TurnView) -> dict[str, str]:
    """Returns each result's title as the model typed it, even one that a rerun no longer shows."""
    titles = result_titles(replace(view.entry, again=False))
    return {name: "" if title == name else title for name, title, _, _ in titles}


def section_heading(view: TurnView, results: Sequence[ShownResult]) -> str:
    """Names what a turn measured. The user's message is the last resort."""
    own_titles = [result.title for result in results if result.has_own_title]
    candidates = (
        own_titles,
        [result.title for result in results],
        [cell_title(view.entry, cell.code) for cell in view.cells if view.entry.again or not cell.failed][
            -1:
        ],
        [PurePath(name).stem for name in view.file_labels()],
        [view.turn.subject],
    )
    for titles in candidates:
        if distinct := list(dict.fromkeys(filter(None, titles))):
            return clip_line(" · ".join(distinct[-_NAMED_RESULTS:]), _HEADING_CHARS)
    return clip_line(view.turn.question, _HEADING_CHARS)


def _describe(result: Result, frame: DataFrame, code: str, language: Language) -> ShownResult:
    has_own_title = result.title not in (result.name, *final_expression_names(code))
    title = result.title if has_own_title else ""
    if not title and frame.shape == (1, 1) and frame.columns[0] == VALUE_COLUMN:
        title = _name_aggregate(*final_aggregate(code), language)
    # With no title, the cell's last line may still show that a value is a year, as in `day.max().year`.
    table = FlatTable.of(frame, title or code.strip().rpartition("\n")[2])
    headings = [_name_column(heading, language) for heading in table.headings]
    title = title or _name_table(table, headings, language)
    headings = [reports.VALUE().text(language) if name == VALUE_COLUMN else name for name in headings]
    table = replace(table, frame=table.frame.set_axis(headings, axis=1))
    return ShownResult(result.name, title, frame, table, has_own_title)


def _tell_apart(result: ShownResult, results: Sequence[ShownResult], view: TurnView) -> ShownResult:
    """Adds the name of its variable to a title that another result has too."""
    variable = next(each.title for each in view.turn.results if each.name == result.name)
    if result.has_own_title or variable == result.name:
        return result
    if sum(other.title == result.title for other in results) == 1:
        return result
    words = variable.replace("_", " ")
    return replace(result, title=f"{result.title} ({words})" if result.title else words)


def _name_table(table: FlatTable, headings: Sequence[str], language: Language) -> str:
    """Names a table by its columns, as "sales by channel"."""

    def named(columns: Sequence[int]) -> list[str]:
        names = [headings[index] for index in columns]
        return [name for name in names if name not in ("", VALUE_COLUMN) and not name.isdigit()]

    figures, labels = named(table.figures), named(table.labels)
    names = figures or labels
    listed = ", ".join(names[:_NAMED_COLUMNS]) + (" …" if len(names) > _NAMED_COLUMNS else "")
    if not labels or not table.figures or len(table.frame) == 1:
        return listed
    measured = listed if figures else reports.VALUE().text(language)
    return reports.MEASURED_BY(figures=measured, label=labels[0]).text(language)


def _name_column(heading: str, language: Language) -> str:
    """Words a heading that a database made up, such as `sum(fee)`."""
    if heading.lower() in _SQL_ROW_COUNTS:
        return reports.ROW_COUNT().text(language)
    call = _SQL_AGGREGATE.fullmatch(heading)
    return (call and _name_aggregate(call[1].lower(), call[2], language)) or heading


def _name_aggregate(function: str, column: str, language: Language) -> str:
    if function == "len":
        return reports.ROW_COUNT().text(language)
    return _AGGREGATES[function](column=column).text(language) if function in _AGGREGATES else ""

"""The warnings that a cell's result carries, because of the tables that it used and how it used them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from threadframe._notices import tables as table_notices
from threadframe._notices.notice import Notice
from threadframe._notices.tables import OVERLAP_NOTICE
from threadframe._records import Source, strip_read_time
from threadframe._sandbox.cell_records import MASKED_USE_SQL_HINT, CellResult, masked_notice
from threadframe._sandbox.cell_syntax import undefined_name
from threadframe._sources.dataset import Dataset
from threadframe._sources.profile.profiler import ASK_ABOUT_OVERLAP
from threadframe._sources.tables import Table
from threadframe._text import PSEUDONYM_PATTERN, mentions
from threadframe._turns import CellReport, Exchange, JournalEntry, TableVersions, ToolOutcome

# For how long rows that were read from a server need no warning.
_FRESH = timedelta(minutes=5)
# The kinds of warning that follow a figure into a later answer.
_INHERITED_KINDS = ("join", "blank", "part", "masked", OVERLAP_NOTICE)
# What takes a text apart in plain Python, and so gives nonsense on a pseudonym. The worker watches `.str`.
_TEXT_INSPECTION = re.compile(
    r"""\.apply\(|(?<!\.str)\.(split|(starts|ends)with)\(|\bre\.|['"] (not )?in\b|to_(datetime|numeric)\("""
)


def table_warnings(code: str, cell: CellResult, used: TableVersions, dataset: Dataset) -> Iterator[Notice]:
    """Yields each warning about how a table was read or combined that bears on the cell.

    A warning about one column is left out if the cell plainly uses only other columns.
    """
    for name, version in used.items():
        table = dataset.tables.get(name)
        if not table or table.source.version != strip_read_time(version):
            continue
        names_a_column = any(mentions(code, label) for label in table.schema)
        # Which columns a variable or a file was made from is not known.
        may_use_any_column = cell.variables_read or cell.files or not names_a_column
        for notice in table.notices:
            if notice.kind == "read":
                continue
            if may_use_any_column or not notice.column or mentions(f"{code} {cell.output}", notice.column):
                yield prefix_with_source(table, notice)
    for table in dataset.tables.values():
        # Put together by a cell, the files' own tables hold every row that the combined one left out.
        members_used = [member for member in table.members if member.table in used]
        if len(members_used) > 1 or (members_used and table.overlap_notice):
            for notice in table.notices:
                if notice.kind == OVERLAP_NOTICE:
                    yield prefix_with_source(table, notice)


def prefix_with_source(table: Table, notice: Notice) -> Notice:
    """Makes a table's notice into the warning that goes with an answer, which names the table's source."""
    return table_notices.FROM_SOURCE.around(notice, source=table.source.name, table=table.name)


def stale_read_warnings(sources: Iterable[Source]) -> Iterator[Notice]:
    """Yields a warning for each server that was read a while ago, since its rows change unseen."""
    fresh_since = datetime.now().astimezone() - _FRESH
    for source in sources:
        if source.read_at and source.read_at < fresh_since:
            yield table_notices.READ_A_WHILE_AGO(
                source=source.name, day=f"{source.read_at:%Y-%m-%d}", time=f"{source.read_at:%H:%M}"
            )


def inherited_warnings(entries: Sequence[JournalEntry], dataset: Dataset) -> Iterator[Notice]:
    """Yields the warnings of earlier turns that go with their figures wherever those are given again."""
    for entry in entries:
        tables = [dataset.tables[name] for name, _ in entry.tables_used if name in dataset.tables]
        kinds = {*_INHERITED_KINDS, *(notice.kind for table in tables for notice in table.notices)}
        yield from (notice for notice in entry.warnings if notice.kind in kinds)
        yield from stale_read_warnings(entry.sources)


def reject_unreliable_cell(code: str, cell: CellResult, dataset: Dataset) -> CellResult:
    """Returns the cell, or a failure in its place if its figure would be a guess or nonsense."""
    queried = cell.queried.versions if cell.queried else ()
    for name in (*cell.tables_read, *queried):
        table = dataset.tables[name]
        if table.overlap_notice:
            notice = prefix_with_source(table, table.overlap_notice)
            return CellResult(f"{name} cannot be used. {ASK_ABOUT_OVERLAP}", failed=True, notices=(notice,))
    # A user who asked for a guard gets a warning. One who did not has no reason to doubt the figure.
    if cell.failed or dataset.guard.privacy.was_asked_for:
        return cell
    notices = tuple(_pseudonym_misuse_warnings(code, cell.tables_read, dataset))
    return CellResult(MASKED_USE_SQL_HINT, failed=True, notices=notices) if notices else cell


def cell_warnings(code: str, output: str, used: TableVersions, dataset: Dataset) -> Iterator[Notice]:
    """Yields warnings about a cell that uses only some of a series of exports, or misuses a masked column."""
    for table in dataset.shown.values():
        # An old name still means its own file, though more exports have come since.
        files_used = tuple(member.name for member in table.members if member.table in used)
        if files_used and table.name not in used and len(files_used) < len(table.members):
            yield table_notices.ONLY_SOME_EXPORTS(
                table=table.name, files=files_used, count=len(table.members)
            )
    yield from _pseudonym_misuse_warnings(code, used, dataset)
    if dataset.hidden_columns and re.search(PSEUDONYM_PATTERN * 2, output):
        yield table_notices.MASKED_COLUMN_SUMMED()


def _pseudonym_misuse_warnings(code: str, used: Iterable[str], dataset: Dataset) -> Iterator[Notice]:
    """Yields a warning for each masked column that the code takes apart in plain Python."""
    suspect_lines = [line for line in code.splitlines() if _TEXT_INSPECTION.search(line)]
    if not suspect_lines:
        return
    for name in used:
        if name not in dataset.frames:
            continue
        for label in dataset.masked_throughout(name):
            # Grouping by a column takes its values whole, whatever is then applied to each group.
            mention = re.compile(rf"""(?<!groupby\()['"`]{re.escape(label)}['"`]|\.{re.escape(label)}\b""")
            if any(map(mention.search, suspect_lines)):
                yield masked_notice(label)


def failure_hints(code: str, output: str, dataset: Dataset) -> Iterator[str]:
    """Yields a hint for the model if its cell failed by taking an external table for a DataFrame."""
    missing = undefined_name(output)
    if not missing and "tables[" in code and (key_error := re.match(r"KeyError: '(\w+)'", output)):
        missing = key_error[1]
    table = dataset.tables.get(missing) if missing else None
    if table and table.external:
        yield f"{missing} is in {table.engine}, and no variable. Use sql('SELECT ... FROM {missing}')."


def without_corrected_cells(turn: Exchange) -> Exchange:
    """Hides each cell whose sum a join inflated, if a later cell corrected it.

    A hidden cell is not shown and supports no number. With nothing to hide, the same turn is returned.
    """
    cells = [
        (call.args["code"], outcome.cell)
        for call, outcome in turn.completed_calls()
        if outcome.cell and not outcome.failed
    ]
    corrected = [
        cell
        for position, (_, cell) in enumerate(cells)
        if cell.inflated and _is_corrected(cell, cells[position + 1 :])
    ]
    if not corrected:
        return turn

    def hide_if_corrected(outcome: ToolOutcome) -> ToolOutcome:
        if outcome.cell and any(outcome.cell is cell for cell in corrected):
            return replace(outcome, cell=replace(outcome.cell, supporting=True), evidence="")
        return outcome

    steps = (replace(step, outcomes=tuple(map(hide_if_corrected, step.outcomes))) for step in turn.steps)
    return replace(turn, steps=tuple(steps))


def inflation_warnings(turn: Exchange) -> Iterator[Notice]:
    """Yields a warning for each sum that a join inflated, in the cells that the user is shown."""
    for _, outcome in turn.completed_calls():
        if outcome.cell and not outcome.cell.supporting:
            for inflation in outcome.cell.inflated:
                yield inflation.notice or Notice("join", inflation.message)


def _is_corrected(cell: CellReport, later_cells: list[tuple[str, CellReport]]) -> bool:
    """Whether later, sound cells went back to the columns that a cell added up, and wrote its files again."""
    sound_code = []
    rewritten_files: set[str] = set()
    for code, later in later_cells:
        shares_a_table = later.versions.keys() & cell.versions.keys()
        has_result = later.kept_as or later.drew or later.delivered
        if shares_a_table and has_result and not later.inflated:
            sound_code.append(code.casefold())
            rewritten_files.update(later.delivered)
    # With no column to go by, it is the join that must have been made again.
    words = [inflation.column.casefold() or "merge" for inflation in cell.inflated]
    is_redone = all(any(word in code for code in sound_code) for word in words)
    return is_redone and rewritten_files.issuperset(cell.delivered)

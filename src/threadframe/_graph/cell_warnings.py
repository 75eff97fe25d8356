"""What user and model must know of the tables that a cell has used."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from threadframe._notices.notice import Notice
from threadframe._records import Source, strip_read_time
from threadframe._sandbox.cell_records import MASKED_USE_SQL_HINT, CellResult, masked_notice
from threadframe._sandbox.cell_syntax import undefined_name
from threadframe._sources.dataset import Dataset
from threadframe._sources.files.stacking import OVERLAP_NOTICE
from threadframe._sources.profile.profiler import ASK_ABOUT_OVERLAP
from threadframe._sources.tables import Table
from threadframe._text import PSEUDONYM_PATTERN, format_names
from threadframe._turns import CellReport, Exchange, JournalEntry, TableVersions, ToolOutcome

_FRESH = timedelta(minutes=5)
_ABOUT_FIGURES = ("join", "blank", "part", "masked", OVERLAP_NOTICE)
# What takes a text apart in plain Python, and so gives nonsense on a pseudonym. The worker watches `.str`.
_LOOKS_INSIDE = re.compile(
    r"""\.apply\(|(?<!\.str)\.(split|(starts|ends)with)\(|\bre\.|['"] (not )?in\b|to_(datetime|numeric)\("""
)


def table_warnings(code: str, cell: CellResult, used: TableVersions, dataset: Dataset) -> Iterator[Notice]:
    """Each doubt about how a table was read that bears on the cell. Every answer from it has them."""
    for name, version in used.items():
        table = dataset.tables.get(name)
        if not table or table.source.version != strip_read_time(version):
            continue
        # Which columns a variable or a file was made from is not known.
        is_any = cell.variables_read or cell.files or not any(_has(code, label) for label in table.schema)
        for notice in table.notices:
            label = notice.column
            if notice.kind != "read" and (is_any or not label or _has(f"{code} {cell.output}", label)):
                yield prefix_with_source(table, notice)
    for pile in dataset.tables.values():
        # Put together by a cell, the files' own tables hold every row that the combined one left out.
        read = sum(member.table in used for member in pile.members)
        if read > 1 or (read and pile.unresolved_overlap):
            yield from (
                prefix_with_source(pile, notice) for notice in pile.notices if notice.kind == OVERLAP_NOTICE
            )


def _has(text: str, label: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(label)}(?!\w)", text))


def prefix_with_source(table: Table, notice: Notice) -> Notice:
    return Notice(notice.kind, f"{table.source.name}: {notice.message}")


def stale_read_warnings(sources: Iterable[Source]) -> Iterator[Notice]:
    """A server's rows change unseen, so a figure that was read a while ago says so."""
    since = datetime.now().astimezone() - _FRESH
    for source in sources:
        if source.read_at and source.read_at < since:
            when = f"{source.read_at:%Y-%m-%d at %H:%M}"
            yield Notice(
                "stale", f"This uses rows that were read from {source.name} on {when}. They may have changed."
            )


def inherited_warnings(entries: Sequence[JournalEntry], dataset: Dataset) -> Iterator[Notice]:
    """The warnings of earlier turns that go with their figures wherever those are given again."""
    for entry in entries:
        tables = [dataset.tables[name] for name, _ in entry.tables_used if name in dataset.tables]
        kinds = {*_ABOUT_FIGURES, *(notice.kind for table in tables for notice in table.notices)}
        yield from (notice for notice in entry.warnings if notice.kind in kinds)
        yield from stale_read_warnings(entry.sources)


def reject_unreliable_cell(code: str, cell: CellResult, dataset: Dataset) -> CellResult:
    """The cell, or a failure in its place if its figure would be a guess or nonsense."""
    for name in (*cell.tables_read, *(cell.queried.versions if cell.queried else ())):
        if cause := (table := dataset.tables[name]).unresolved_overlap:
            notice = prefix_with_source(table, Notice(OVERLAP_NOTICE, cause))
            return CellResult(f"{name} cannot be used. {ASK_ABOUT_OVERLAP}", failed=True, notices=(notice,))
    # A user who asked for no guard has no reason to doubt the figure.
    if cell.failed or dataset.guard.privacy.was_asked_for:
        return cell
    misread = tuple(_misread_pseudonyms(code, cell.tables_read, dataset))
    return CellResult(MASKED_USE_SQL_HINT, failed=True, notices=misread) if misread else cell


def cell_warnings(code: str, output: str, used: TableVersions, dataset: Dataset) -> Iterator[Notice]:
    for pile in dataset.shown.values():
        # An old name still means its own file, though more exports have come since.
        read = [member.name for member in pile.members if member.table in used]
        if read and pile.name not in used and len(read) < len(pile.members):
            yield Notice(
                "part",
                f"This uses {format_names(read, 3)} alone, "
                f"of the {len(pile.members):,} exports in {pile.name}. "
                f"For all of them, ask about {pile.name}.",
            )
    yield from _misread_pseudonyms(code, used, dataset)
    if dataset.hidden_columns and re.search(PSEUDONYM_PATTERN * 2, output):
        yield Notice("masked", "A masked column was added up, which joins its stand-ins and gives no sum.")


def _misread_pseudonyms(code: str, used: Iterable[str], dataset: Dataset) -> Iterator[Notice]:
    """For each masked column that the code takes apart in plain Python."""
    suspect = [line for line in code.splitlines() if _LOOKS_INSIDE.search(line)]
    for table in [table for table in used if table in dataset.frames] if suspect else ():
        for label in dataset.masked_throughout(table):
            # Grouping by a column takes its values whole, whatever is then applied to each group.
            named = re.compile(rf"""(?<!groupby\()['"`]{re.escape(label)}['"`]|\.{re.escape(label)}\b""")
            if any(map(named.search, suspect)):
                yield masked_notice(label)


def failure_hints(code: str, output: str, dataset: Dataset) -> Iterator[str]:
    missing = undefined_name(output) or "".join(
        re.findall(r"^KeyError: '(\w+)'", output)[:1] * ("tables[" in code)
    )
    if (table := dataset.tables.get(missing)) and table.external:
        yield f"{missing} is in {table.engine}, and no variable. Use sql('SELECT ... FROM {missing}')."


def without_corrected_cells(turn: Exchange) -> Exchange:
    """The turn, in which an inflated cell that a later one corrected is not shown and supports no number."""
    cells = [
        (call.args["code"], each.cell)
        for call, each in turn.completed_calls()
        if each.cell and not each.failed
    ]
    corrected = [
        cell for at, (_, cell) in enumerate(cells) if cell.inflated and _corrects(cells[at + 1 :], cell)
    ]

    def marked(outcome: ToolOutcome) -> ToolOutcome:
        if outcome.cell and any(outcome.cell is cell for cell in corrected):
            return replace(outcome, cell=replace(outcome.cell, supporting=True), evidence="")
        return outcome

    steps = tuple(replace(step, outcomes=tuple(map(marked, step.outcomes))) for step in turn.steps)
    return replace(turn, steps=steps) if corrected else turn


def inflation_warnings(turn: Exchange) -> Iterator[Notice]:
    """Those of the cells that the user is shown."""
    for _, outcome in turn.completed_calls():
        if outcome.cell and not outcome.cell.supporting:
            yield from (Notice("join", each.message) for each in outcome.cell.inflated)


def _corrects(later: list[tuple[str, CellReport]], cell: CellReport) -> bool:
    """Whether sound cells went back to the columns that it added up, and wrote its files again."""
    sound = [
        (code.casefold(), each)
        for code, each in later
        if not each.inflated and each.versions.keys() & cell.versions.keys()
        if each.kept_as or each.drew or each.delivered
    ]
    # With no column to go by, it is the join that must have been made again.
    wanted = [wrong.column.casefold() or "merge" for wrong in cell.inflated]
    is_redone = all(any(word in code for code, _ in sound) for word in wanted)
    return is_redone and {name for _, each in sound for name in each.delivered} >= set(cell.delivered)

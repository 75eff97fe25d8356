"""What user and model must know of the tables that a cell has used."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from threadframe._data.dataset import Dataset
from threadframe._data.profile import ASK_FIRST
from threadframe._data.stacking import OVERLAP
from threadframe._data.tables import Table
from threadframe._readers.names import listed
from threadframe._records import ColumnNotice, Notice, Source, timeless
from threadframe._sandbox.cells import USE_SQL, CellResult, masked_notice
from threadframe._sandbox.names import undefined_in
from threadframe._text import PSEUDONYM
from threadframe._turns import Entry, Versions

_FRESH = timedelta(minutes=5)
_ABOUT_FIGURES = ("join", "blank", "part", "masked", OVERLAP)
# What takes a text apart in plain Python, and so gives nonsense on a pseudonym. The worker watches `.str`.
_LOOKS_INSIDE = re.compile(
    r"""\.apply\(|(?<!\.str)\.(split|(starts|ends)with)\(|\bre\.|['"] (not )?in\b|to_(datetime|numeric)\("""
)


def about_the_tables(code: str, cell: CellResult, used: Versions, dataset: Dataset) -> Iterator[Notice]:
    """Each doubt about how a table was read that bears on the cell. Every answer from it has them."""
    for name, version in used.items():
        table = dataset.tables.get(name)
        if not table or table.source.version != timeless(version):
            continue
        # Which columns a variable or a file was made from is not known.
        is_any = cell.variables_read or cell.files or not any(_has(code, label) for label in table.schema)
        for notice in table.notices:
            label = notice.column if isinstance(notice, ColumnNotice) else ""
            if notice.kind != "read" and (is_any or not label or _has(f"{code} {cell.output}", label)):
                yield doubt_about(table, notice)
    for pile in dataset.tables.values():
        # Put together by a cell, the files' own tables hold every row that the combined one left out.
        read = sum(member.table in used for member in pile.members)
        if read > 1 or (read and pile.unsettled):
            yield from (doubt_about(pile, notice) for notice in pile.notices if notice.kind == OVERLAP)


def _has(text: str, label: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(label)}(?!\w)", text))


def doubt_about(table: Table, notice: Notice) -> Notice:
    return Notice(notice.kind, f"{table.source.name}: {notice.message}")


def about_old_readings(sources: Iterable[Source]) -> Iterator[Notice]:
    """A server's rows change unseen, so a figure that was read a while ago says so."""
    since = datetime.now().astimezone() - _FRESH
    for source in sources:
        if source.read_at and source.read_at < since:
            when = f"{source.read_at:%Y-%m-%d at %H:%M}"
            yield Notice(
                "stale", f"This uses rows that were read from {source.name} on {when}. They may have changed."
            )


def still_in_doubt(entries: Sequence[Entry], dataset: Dataset) -> Iterator[Notice]:
    """The warnings of earlier turns that go with their figures wherever those are given again."""
    for entry in entries:
        tables = [dataset.tables[name] for name, _ in entry.tables_used if name in dataset.tables]
        kinds = {*_ABOUT_FIGURES, *(notice.kind for table in tables for notice in table.notices)}
        yield from (notice for notice in entry.warnings if notice.kind in kinds)
        yield from about_old_readings(entry.sources)


def refused_if_wrong(code: str, cell: CellResult, dataset: Dataset) -> CellResult:
    """The cell, or a failure in its place if its figure would be a guess or nonsense."""
    for name in (*cell.tables_read, *(cell.queried.versions if cell.queried else ())):
        if cause := (table := dataset.tables[name]).unsettled:
            notice = doubt_about(table, Notice(OVERLAP, cause))
            return CellResult(f"{name} cannot be used. {ASK_FIRST}", failed=True, notices=(notice,))
    # A user who asked for no guard has no reason to doubt the figure.
    if cell.failed or dataset.guard.privacy.was_asked_for:
        return cell
    misread = tuple(_misread_pseudonyms(code, cell.tables_read, dataset))
    return CellResult(USE_SQL, failed=True, notices=misread) if misread else cell


def about_a_cell(code: str, output: str, used: Versions, dataset: Dataset) -> Iterator[Notice]:
    for pile in dataset.shown.values():
        # An old name still means its own file, though more exports have come since.
        read = [member.name for member in pile.members if member.table in used]
        if read and pile.name not in used and len(read) < len(pile.members):
            yield Notice(
                "part",
                f"This uses {listed(read, 3)} alone, of the {len(pile.members):,} exports in {pile.name}. "
                f"For all of them, ask about {pile.name}.",
            )
    yield from _misread_pseudonyms(code, used, dataset)
    if dataset.hidden_columns and re.search(PSEUDONYM * 2, output):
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


def about_a_failure(code: str, output: str, dataset: Dataset) -> Iterator[str]:
    missing = undefined_in(output) or "".join(
        re.findall(r"^KeyError: '(\w+)'", output)[:1] * ("tables[" in code)
    )
    if (table := dataset.tables.get(missing)) and table.place:
        yield f"{missing} is in {table.engine}, and no variable. Use sql('SELECT ... FROM {missing}')."

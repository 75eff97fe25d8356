"""Prints lists of tables, threads and notes, for the commands and the chat alike."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from rich.text import Text

from threadframe._frontends.terminal.screen import Pane, escape_line
from threadframe._frontends.terminal.text_grid import GridColumn, draw_grid
from threadframe._notices import interface
from threadframe._notices.notice import Notice
from threadframe._records import Note, ThreadInfo

if TYPE_CHECKING:
    from threadframe._api.info import Catalog, Table

_BRIEF_TABLES = 20
_NAMED_COLUMNS = 40


def show_catalog(pane: Pane, catalog: Catalog, *, brief: bool = False) -> None:
    """Prints each table, and what was done to its file.

    `brief` leaves out the columns and some of the tables, but never a warning.
    """
    tables = list(catalog.tables.values())
    combined = {member.table for table in tables if table.replaces_members for member in table.members}
    if brief:
        tables = [table for table in tables if table.name not in combined]
    unlisted = 0
    for index, table in enumerate(tables):
        if brief and index >= _BRIEF_TABLES and all(notice.kind == "read" for notice in table.notices):
            unlisted += 1
            continue
        _show_heading(pane, table)
        if not brief and table.name not in combined:
            _show_columns(pane, table)
        _show_notices(pane, table.notices, brief=brief)
    if unlisted:
        pane.say(interface.MORE_TABLES(count=unlisted), "dim")
    if catalog.documents:
        names = ", ".join(escape_line(document.source.name) for document in catalog.documents)
        pane.say(Text.assemble((f"{pane.text(interface.DOCUMENTS())}: ", "dim"), names))
    for problem in catalog.problems:
        pane.say(problem, "yellow", lead="! ")


def show_table(pane: Pane, table: Table) -> None:
    """Prints one table's notices, and a line for each of its columns."""
    _show_heading(pane, table)
    _show_notices(pane, table.notices)
    columns = [
        GridColumn(pane.text(interface.COLUMN_HEADING()), list(table.schema), never_clip=True),
        GridColumn(pane.text(interface.TYPE_HEADING()), list(table.schema.values())),
    ]
    if not table.external:
        counts = [f"{count:,}" for count in table.null_counts()]
        columns.append(GridColumn(pane.text(interface.MISSING_HEADING()), counts, right=True))
    if table.descriptions:
        descriptions = [table.descriptions.get(name, "") for name in table.schema]
        columns.append(GridColumn(pane.text(interface.DESCRIPTION_HEADING()), descriptions))
    draw_grid(pane, columns)


def show_threads(pane: Pane, threads: Sequence[ThreadInfo], current: str | None = None) -> None:
    """Prints a table of threads, with a star on the `current` one."""
    if not threads:
        pane.say("There are no threads yet.", "dim")
        return
    columns = [
        GridColumn(
            "thread",
            [t.thread_id + (" *" if t.thread_id == current else "") for t in threads],
            never_clip=True,
        ),
        GridColumn("turns", [f"{t.turns:,}" for t in threads], right=True),
        GridColumn("last used", [format_local_time(t.updated_at) for t in threads], never_clip=True),
        GridColumn("first question", [t.title for t in threads]),
    ]
    draw_grid(pane, columns)


def show_notes(pane: Pane, notes: Sequence[Note]) -> None:
    """Prints each note, with the turn that it was drawn from."""
    if not notes:
        pane.say("There are no notes yet.", "dim")
    for note in notes:
        text = "" if note.text == note.key else f": {escape_line(note.text)}"
        source = (
            "" if note.thread_id is None else f"  (thread {escape_line(note.thread_id)}, turn {note.turn})"
        )
        pane.say(Text.assemble((escape_line(note.key), "bold"), text, (source, "dim")), lead="- ")


def format_local_time(moment: datetime) -> str:
    """Writes a time in the local zone, to the minute."""
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def _show_heading(pane: Pane, table: Table) -> None:
    size = pane.text(interface.COLUMN_COUNT(count=len(table.schema)))
    if table.rows is not None:
        row_count = interface.ESTIMATED_ROW_COUNT if table.server else interface.ROW_COUNT
        size = f"{pane.text(row_count(count=table.rows))}, {size}"
    facts = [size, escape_line(table.source.name)]
    if table.external and not table.server:
        facts.append(pane.text(interface.QUERIED_IN_PLACE()))
    if table.server and table.caption:
        facts.append(escape_line(table.caption))
    pane.say(Text.assemble((escape_line(table.name), "bold cyan"), (f"  {' · '.join(facts)}", "dim")))


def _show_columns(pane: Pane, table: Table) -> None:
    types = list(table.schema.items())
    named = [
        Text.assemble(escape_line(name), (f" ({escape_line(dtype)})", "dim"))
        for name, dtype in types[:_NAMED_COLUMNS]
    ]
    if len(types) > len(named):
        named.append(Text(pane.text(interface.MORE_COLUMNS(count=len(types) - len(named))), "dim"))
    pane.say(Text(", ").join(named), lead="  ")


def _show_notices(pane: Pane, notices: Sequence[Notice], *, brief: bool = False) -> None:
    routine = [escape_line(pane.text(notice)) for notice in notices if notice.kind == "read"]
    if brief and routine:
        pane.say(" ".join(routine), "dim", lead="  ")
    else:
        for message in routine:
            pane.say(message, "dim", lead="  - ")
    for notice in notices:
        if notice.kind != "read":
            pane.say(escape_line(pane.text(notice)), "yellow", lead="  ! ")

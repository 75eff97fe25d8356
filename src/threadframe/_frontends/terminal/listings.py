"""Lists of tables, threads and notes, for the commands and the chat alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

from rich.text import Text

from threadframe._frontends.terminal.screen import Pane, escape_line
from threadframe._frontends.terminal.text_grid import GridColumn, draw_grid
from threadframe._notices.notice import Notice
from threadframe._records import Note, ThreadInfo
from threadframe._text import format_count

if TYPE_CHECKING:
    from threadframe._api.info import Catalog, Table

_BRIEF_TABLES = 20
_NAMED_COLUMNS = 40


def show_catalog(pane: Pane, catalog: Catalog, *, brief: bool = False) -> None:
    """Each table, and what was done to its file. `brief` leaves out the columns, but never a doubt."""
    unlisted = 0
    folded = {m.table for table in catalog.tables.values() if table.replaces_members for m in table.members}
    for place, table in enumerate(t for t in catalog.tables.values() if not (brief and t.name in folded)):
        if brief and place >= _BRIEF_TABLES and all(notice.kind == "read" for notice in table.notices):
            unlisted += 1
            continue
        _show_heading(pane, table)
        if not brief and table.name not in folded:
            _show_columns(pane, table)
        _show_notices(pane, table.notices, brief=brief)
    if unlisted:
        pane.say(f"… and {format_count(unlisted, 'more table')}, which /tables lists", "dim")
    if catalog.documents:
        names = ", ".join(escape_line(document.source.name) for document in catalog.documents)
        pane.say(Text.assemble(("Documents: ", "dim"), names))
    for problem in catalog.problems:
        pane.say(problem.message, "yellow", lead="! ")


def show_table(pane: Pane, table: Table) -> None:
    _show_heading(pane, table)
    _show_notices(pane, table.notices)
    columns = [
        GridColumn("column", list(table.schema), never_clip=True),
        GridColumn("type", list(table.schema.values())),
    ]
    if not table.external:
        columns.append(GridColumn("missing", [f"{count:,}" for count in table.null_counts()], right=True))
    if table.descriptions:
        columns.append(GridColumn("description", [table.descriptions.get(name, "") for name in table.schema]))
    draw_grid(pane, columns)


def catalog_json(catalog: Catalog) -> dict[str, Any]:
    return {
        "tables": [
            {
                "name": table.name,
                "source": table.source.name,
                "version": table.source.version,
                "engine": table.engine or None,
                "rows": table.rows,
                "members": [member.table for member in table.members],
                "columns": [
                    {"name": name, "type": kind, "description": table.descriptions.get(name)}
                    for name, kind in table.schema.items()
                ],
                "notices": [{"kind": n.kind, "message": n.message} for n in table.notices],
            }
            for table in catalog.tables.values()
        ],
        "documents": [{"source": d.source.name, "version": d.source.version} for d in catalog.documents],
        "problems": [{"kind": each.kind, "message": each.message} for each in catalog.problems],
    }


def show_threads(pane: Pane, threads: Sequence[ThreadInfo], current: str | None = None) -> None:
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
    if not notes:
        pane.say("There are no notes yet.", "dim")
    for note in notes:
        text = "" if note.text == note.key else f": {escape_line(note.text)}"
        source = (
            "" if note.thread_id is None else f"  (thread {escape_line(note.thread_id)}, turn {note.turn})"
        )
        pane.say(Text.assemble((escape_line(note.key), "bold"), text, (source, "dim")), lead="- ")


def record_json(record: Note | ThreadInfo) -> dict[str, Any]:
    return {name: v.isoformat() if isinstance(v, datetime) else v for name, v in asdict(record).items()}


def format_local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def _show_heading(pane: Pane, table: Table) -> None:
    rows = "" if table.rows is None else f"{'about ' * bool(table.server)}{format_count(table.rows, 'row')}, "
    about = f"  {rows}{format_count(len(table.schema), 'column')} · {escape_line(table.source.name)}"
    about += " · queried in place" if table.external and not table.server else ""
    about += f" · {escape_line(table.caption)}" if table.server and table.caption else ""
    pane.say(Text.assemble((escape_line(table.name), "bold cyan"), (about, "dim")))


def _show_columns(pane: Pane, table: Table) -> None:
    types = list(table.schema.items())
    named = [
        Text.assemble(escape_line(name), (f" ({escape_line(dtype)})", "dim"))
        for name, dtype in types[:_NAMED_COLUMNS]
    ]
    if len(types) > len(named):
        named.append(Text(f"and {len(types) - len(named):,} more", "dim"))
    pane.say(Text(", ").join(named), lead="  ")


def _show_notices(pane: Pane, notices: Sequence[Notice], *, brief: bool = False) -> None:
    routine = [escape_line(notice.message) for notice in notices if notice.kind == "read"]
    for message in [" ".join(routine)] if brief and routine else routine:
        pane.say(message, "dim", lead="  " if brief else "  - ")
    for notice in notices:
        if notice.kind != "read":
            pane.say(escape_line(notice.message), "yellow", lead="  ! ")

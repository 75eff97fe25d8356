"""`threadframe rerun`: shows how a thread's results differ on today's files, or stores them anew."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.text import Text

from threadframe._api.exports import report_writer
from threadframe._api.rerun.runner import CellComparison, open_rerunner
from threadframe._display.json_values import table_json
from threadframe._display.turn_view import TurnView
from threadframe._frontends.terminal import commands
from threadframe._frontends.terminal.activity import show_spinner
from threadframe._frontends.terminal.frames import show_frame
from threadframe._frontends.terminal.live_turn import show_answer, show_code, show_warnings
from threadframe._frontends.terminal.screen import Pane, Screen, escape_line
from threadframe._frontends.thread_plan import CliOptions, make_plan, new_thread_key
from threadframe._keys import ThreadKey
from threadframe._language.words import language_of
from threadframe._notices import interface
from threadframe._sample_shop import sample_data
from threadframe._text import format_count

_STYLES = {"same": "green", "changed": "bold yellow", "fixed_dates": "bold yellow", "failed": "bold red"}
_RUNNING = "Running the thread's cells"


def compare(flags: CliOptions, turns: Sequence[int] | None, as_json: bool) -> bool:
    """Prints how each cell's result has changed, and returns whether every cell ran."""
    screen = Screen()
    with commands.open_thread_archive() as archive, show_spinner(screen, _RUNNING):
        plan = make_plan(flags, archive)
        thread_today = archive.thread_origin(plan.key).today
        today = flags.settings().today or replace(flags, today=thread_today).settings().today
        with open_rerunner(archive, plan.data, replace(plan.settings, today=today)) as rerunner:
            cells = rerunner.compare(plan.key, turns)
    if as_json:
        screen.out.json([_cell_json(cell) for cell in cells])
    else:
        for cell in cells:
            _show_cell(screen.out, cell)
    counts: Counter[str] = Counter(cell.status for cell in cells)
    outcome = ", ".join(f"{counts[status]:,} {status}" for status in _STYLES if status != "fixed_dates")
    if counts["fixed_dates"]:
        outcome += f", {counts['fixed_dates']:,} with fixed dates"
    screen.tell(f"{format_count(len(cells), 'cell')}: {outcome}. No model was called.")
    return not counts["failed"]


def store(
    flags: CliOptions,
    turns: Sequence[int] | None,
    name: str | None,
    report: Path | None,
    title: str | None,
    as_json: bool,
) -> bool:
    """Stores the new results as a new thread and prints them, and returns whether every cell ran."""
    screen = Screen()
    if report:
        report_writer(report)  # A wrong name is refused before a thread is made.
    with commands.open_thread_archive() as archive:
        with show_spinner(screen, _RUNNING):
            plan = make_plan(flags, archive)
            key = new_thread_key(archive, flags.user) if name is None else ThreadKey.of(name, flags.user)
            # Last month's fixed date would give last month again. Only the sample shop's files never move on.
            today = flags.settings().today or (plan.settings.today if plan.data == [sample_data()] else None)
            with open_rerunner(archive, plan.data, replace(plan.settings, today=today)) as rerunner:
                views = [TurnView(turn) for turn in rerunner.store(plan.key, key, turns)]
        if as_json:
            screen.out.json([{"thread_id": key.thread_id} | view.to_json() for view in views])
        for view in views:
            screen.set_language(view.language)
            if not as_json:
                screen.out.say(escape_line(view.turn.question), "bold", lead="> ")
                show_answer(screen, view)
            show_warnings(screen, view)
            screen.err.line()
        user = ["--user", flags.user] if flags.user is not None else []
        screen.tell(f"Stored {format_count(len(views), 'turn')}. No model was called.")
        screen.err.line(interface.HOW_TO_RESUME(flags=shlex.join(["--thread", key.thread_id, *user])), "dim")
        if report:
            commands.save_report(screen, archive, key, report, None, title)
    return not any(notice.kind == "rerun" for view in views for notice in view.turn.warnings)


def _cell_json(cell: CellComparison) -> dict[str, object]:
    fields = {name: value for name, value in vars(cell).items() if name != "notices"}
    return fields | {"before": table_json(cell.before), "after": table_json(cell.after)}


def _show_cell(out: Pane, cell: CellComparison) -> None:
    status = (cell.status.replace("_", " ").ljust(len("changed")), _STYLES[cell.status])
    out.say(Text.assemble(status, (f"  turn {cell.turn}  ", "dim"), escape_line(cell.question)))
    for notice in cell.notices:
        out.say(notice.text(language_of(cell.question)), "yellow", lead="! ")
    if cell.status == "failed":
        show_code(out, cell.code)
        out.say(cell.error.strip(), "red", lead="  ")
    elif cell.status == "changed" and table_json(cell.before) == table_json(cell.after):
        out.line("Its chart, file or printed text changed.", "dim")
    elif cell.status == "changed":
        for label, frame in (("before", cell.before), ("now", cell.after)):
            out.line(f"{label}:" + (" no result" if frame is None else ""), "dim")
            if frame is not None:
                show_frame(out, frame)
    if cell.status != "same":
        out.line()

"""`threadframe rerun`: shows how a thread's results differ on today's files, or stores them anew."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from rich.text import Text

from threadframe._api.archive import Archive
from threadframe._api.exports import report_writer
from threadframe._api.rerun.runner import CellComparison, Rerunner, open_rerunner
from threadframe._display.json_values import table_json
from threadframe._display.turn_view import TurnView
from threadframe._frontends.terminal import commands
from threadframe._frontends.terminal.activity import show_spinner
from threadframe._frontends.terminal.frames import show_frame
from threadframe._frontends.terminal.live_turn import show_answer, show_code, show_warnings
from threadframe._frontends.terminal.rerun_findings import review_findings
from threadframe._frontends.terminal.screen import Pane, Screen, escape_line
from threadframe._frontends.thread_plan import CliOptions, ThreadPlan, make_plan, new_thread_key
from threadframe._keys import ThreadKey
from threadframe._language.words import language_of
from threadframe._notices import interface, report_steps, reruns
from threadframe._notices.notice import Notice
from threadframe._sample_shop import sample_data
from threadframe._text import format_count

_STYLES = {"same": "green", "changed": "bold yellow", "failed": "bold red"}


def compare(flags: CliOptions, turns: Sequence[int] | None, as_json: bool) -> bool:
    """Prints how each cell's result has changed, and returns whether every cell ran."""
    screen = Screen()
    with commands.open_thread_archive() as archive:
        plan = make_plan(flags, archive)
        thread_today = archive.thread_origin(plan.key).today
        today = flags.settings().today or replace(flags, today=thread_today).settings().today
        with (
            _open_checked(screen, archive, plan, today) as rerunner,
            show_spinner(screen, report_steps.RUNNING()),
        ):
            cells = rerunner.compare(plan.key, turns)
    if as_json:
        screen.out.json([_cell_json(cell) for cell in cells])
    else:
        for cell in cells:
            _show_cell(screen.out, cell)
    counts: Counter[str] = Counter(cell.status for cell in cells)
    outcome = ", ".join(f"{counts[status]:,} {status}" for status in _STYLES)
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
        key, views = store_plan(screen, archive, make_plan(flags, archive), flags, turns, name, as_json)
        if as_json:
            screen.out.json([{"thread_id": key.thread_id} | view.to_json() for view in views])
        user = ["--user", flags.user] if flags.user is not None else []
        screen.err.line(interface.HOW_TO_RESUME(flags=shlex.join(["--thread", key.thread_id, *user])), "dim")
        if report:
            commands.save_report(screen, archive, key, report, None, title)
    if missing := missing_results(views):
        screen.warn(missing)
    return not missing


def store_plan(
    screen: Screen,
    archive: Archive,
    plan: ThreadPlan,
    flags: CliOptions,
    turns: Sequence[int] | None,
    name: str | None,
    as_json: bool,
) -> tuple[ThreadKey, list[TurnView]]:
    """Stores a rerun of the plan, and returns its thread and turns. With `as_json` it prints no answer."""
    key = new_thread_key(archive, flags.user) if name is None else ThreadKey.of(name, flags.user)
    archive.require_unused(key)
    # Last month's fixed date would give last month again. Only the sample shop's files never move on.
    today = flags.settings().today or (plan.settings.today if plan.data == [sample_data()] else None)
    with (
        _open_checked(screen, archive, plan, today) as rerunner,
        show_spinner(screen, report_steps.RUNNING()) as activity,
    ):
        on_step = partial(activity.report_step, report_steps.RUNNING_STEP)
        views = [TurnView(turn) for turn in rerunner.store(plan.key, key, turns, on_step)]
    for view in views:
        screen.set_language(view.language)
        if not as_json:
            screen.out.say(escape_line(view.turn.question), "bold", lead="> ")
            show_answer(screen, view)
        show_warnings(screen, view)
        screen.err.line()
    screen.tell(report_steps.STORED(count=len(views)))
    return key, views


def missing_results(views: Sequence[TurnView]) -> Notice | None:
    """Returns a notice of how many of a rerun's steps have no result, if any has none."""
    missing = sum(any(map(reruns.NO_RESULT.made, view.turn.warnings)) for view in views)
    return report_steps.STEPS_WITHOUT_RESULT(count=missing, total=len(views)) if missing else None


@contextmanager
def _open_checked(
    screen: Screen, archive: Archive, plan: ThreadPlan, today: date | None
) -> Iterator[Rerunner]:
    """Opens the plan's files, and has the user review how they differ, in the thread's language."""
    screen.set_language(archive.details(plan.key, 1)[0].language)
    with ExitStack() as stack:
        with show_spinner(screen, interface.READING_DATA()):
            settings = replace(plan.settings, today=today)
            rerunner = stack.enter_context(open_rerunner(archive, plan.data, settings))
        review_findings(screen, rerunner, plan.key)
        yield rerunner


def _cell_json(cell: CellComparison) -> dict[str, object]:
    fields = {name: value for name, value in vars(cell).items() if name != "notices"}
    return fields | {"before": table_json(cell.before), "after": table_json(cell.after)}


def _show_cell(out: Pane, cell: CellComparison) -> None:
    status = (cell.status.ljust(len("changed")), _STYLES[cell.status])
    out.say(Text.assemble(status, (f"  turn {cell.turn}  ", "dim"), escape_line(cell.question)))
    for notice in cell.notices:
        out.say(notice.text(language_of(cell.question)), "yellow", lead="! ")
    if cell.status == "failed":
        show_code(out, cell.code)
        if cell.error.strip() not in cell.warning:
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

"""The chat's commands for what a thread has made: /show, /open, /export, /report and /rerun."""

from __future__ import annotations

import math
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from threadframe._display.turn_view import cut_notice
from threadframe._errors import AnalystError
from threadframe._frontends.terminal import commands
from threadframe._frontends.terminal.arguments import (
    TURN_LIST_PATTERN,
    extract_flag,
    parse_turn_numbers,
    split_file_names,
)
from threadframe._frontends.terminal.inspection import show_thread_status
from threadframe._frontends.terminal.live_turn import show_result_title
from threadframe._frontends.terminal.screen import Pane, escape_line
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._frontends.thread_plan import make_plan
from threadframe._notices import interface, report_steps

_PAGE_ROWS = 40
_NAME_AND_PAGE = re.compile(r"(.+?)\s+(\d{1,9})")


def show_next_page(session: TerminalSession, pane: Pane, argument: str) -> None:
    """/show: prints a page of a table. With no name, it goes on, or else starts on the last result."""
    from threadframe._api.output_lookup import find_tables
    from threadframe._frontends.terminal.frames import show_page

    if argument:
        name = argument
        page = 1
    else:
        name, page = session.next_page or ("last_result", 1)
    catalog = session.service.catalog(refresh=True)
    try:
        results = find_tables(session.archive, session.key, name, catalog)
    except AnalystError:
        paged = _NAME_AND_PAGE.fullmatch(name)
        if not paged:
            raise
        name = paged[1]
        page = max(1, int(paged[2]))
        results = find_tables(session.archive, session.key, name, catalog)
    tables = [(result, result.df) for result in results if result.df is not None]
    pages = max((math.ceil(len(frame) / _PAGE_ROWS) for _, frame in tables), default=0) or 1
    if page > pages:
        raise AnalystError(interface.NO_SUCH_PAGE(name=name, count=pages))
    for result, frame in tables:
        if page == 1 or len(frame) > (page - 1) * _PAGE_ROWS:
            show_result_title(pane, result)
            show_page(pane, frame, (page - 1) * _PAGE_ROWS, _PAGE_ROWS)
            if cut := cut_notice(frame):
                pane.say(interface.CUT_RESULT(name=escape_line(result.name), kept=cut), "yellow")
    session.next_page = None
    if page < pages:
        session.next_page = (name, page + 1)
        pane.say(interface.PAGE(page=page, count=pages, name=escape_line(name)), "dim")
    elif pages > 1:
        pane.say(interface.LAST_PAGE(page=page, count=pages), "dim")


def open_file(session: TerminalSession, _: Pane, name: str) -> None:
    """/open: hands a chart or a file to the system's viewer."""
    from threadframe._api.output_lookup import find_file

    path = find_file(session.archive, session.key, " ".join(split_file_names(name)))
    if path is None:
        raise AnalystError(interface.NO_SUCH_FILE(name=name) if name else interface.NO_FILE_YET())
    try:
        if sys.platform == "win32":
            os.startfile(path)
        else:
            opener = "open" if sys.platform == "darwin" else "xdg-open"
            quiet = subprocess.DEVNULL
            child = subprocess.Popen(
                [opener, path], stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
            )
            # One that is still running after this has started a viewer.
            if status := _early_exit_status(child):
                raise OSError(f"{opener} ended with status {status}")
    except OSError as error:
        cause = str(error.strerror or error)
        raise AnalystError(interface.FILE_NOT_OPENED(cause=cause, path=str(path))) from None
    session.screen.err.line(f"Opened {escape_line(path)}", "dim")


def export(session: TerminalSession, _: Pane, argument: str) -> None:
    """/export: writes the thread, or one named thing in it, to a file."""
    session.require_turn(interface.NOTHING_TO_EXPORT())
    words = split_file_names(argument)
    end = _count_name_words(session, words)
    name = " ".join(words[:end]) or None
    path = Path(" ".join(words[end:]))
    commands.export(session.screen, session.archive, session.key.user_id, session.key.thread_id, path, name)


def _count_name_words(session: TerminalSession, words: list[str]) -> int:
    """Returns how many of the first words name a thing in the thread. The rest are the file's name."""
    from threadframe._api.output_lookup import has_table_or_file

    for end in range(len(words) - 1, 0, -1):
        if has_table_or_file(session.archive, session.key, " ".join(words[:end])):
            return end
    if len(words) > 1 and re.fullmatch(r"result_[\d_.]+", words[0]):
        return 1  # It is surely meant as a name, and the error should say that there is none such.
    return 0


def report(session: TerminalSession, _: Pane, argument: str) -> None:
    """/report: writes a report of the thread, or of some of its turns."""
    session.require_turn(interface.NOTHING_TO_REPORT())
    has_commentary, argument = extract_flag(argument, "--commentary")
    file, *rest = split_file_names(argument) or [""]
    turns = parse_turn_numbers(rest.pop(0)) if rest and TURN_LIST_PATTERN.fullmatch(rest[0]) else None
    if has_commentary:
        commands.add_commentary(session, Path(file), turns)
    commands.save_report(
        session.screen, session.archive, session.key, Path(file), turns, " ".join(rest) or None
    )


def rerun(session: TerminalSession, pane: Pane, name: str) -> None:
    """/rerun: runs the thread again on today's files, and goes on in the new thread."""
    from threadframe._frontends.terminal.reruns import missing_results, store_plan

    session.require_turn(report_steps.NOTHING_TO_RERUN())
    screen = session.screen
    plan = replace(session.plan, key=session.key)
    # The rerun attaches its own tables to an archive, so it cannot share the session's.
    with commands.open_thread_archive() as archive:
        as_json = pane is not screen.out
        key, views = store_plan(screen, archive, plan, session.flags, None, name or None, as_json)
        flags = replace(session.flags, paths=(), sample=False, thread=key.thread_id, resume=True)
        session.switch_plan(make_plan(flags, archive))
    if as_json:
        for view in views:
            screen.out.json({"thread_id": key.thread_id} | view.to_json(), indent=None)
    show_thread_status(session)
    if missing := missing_results(views):
        raise AnalystError(missing)


def _early_exit_status(child: subprocess.Popen[bytes]) -> int:
    try:
        return child.wait(1)
    except subprocess.TimeoutExpired:
        return 0

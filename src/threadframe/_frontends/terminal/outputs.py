"""The chat's commands for what a thread has made: /show, /open, /export and /report."""

from __future__ import annotations

import math
import os
import re
import subprocess
import sys
from pathlib import Path

from threadframe._errors import AnalystError
from threadframe._frontends.terminal import commands
from threadframe._frontends.terminal.arguments import TURN_LIST_PATTERN, parse_turn_numbers, split_file_names
from threadframe._frontends.terminal.live_turn import show_result_title
from threadframe._frontends.terminal.screen import Pane, escape_line
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._records import TRUNCATED_KEY
from threadframe._text import format_count

_PAGE_ROWS = 40
_PAGED = re.compile(r"(.+?)\s+(\d{1,9})")


def show_next_page(session: TerminalSession, pane: Pane, argument: str) -> None:
    """With no name, the next page of what was shown last, or else the last result."""
    from threadframe._api.output_lookup import find_tables
    from threadframe._frontends.terminal.frames import show_page

    name, page = (argument, 1) if argument else session.next_page or ("last_result", 1)
    catalog = session.service.catalog(refresh=True)
    try:
        results = find_tables(session.archive, session.key, name, catalog)
    except AnalystError:
        if not (paged := _PAGED.fullmatch(name)):
            raise
        name, page = paged[1], max(1, int(paged[2]))
        results = find_tables(session.archive, session.key, name, catalog)
    tables = [(result, result.df) for result in results if result.df is not None]
    pages = max((math.ceil(len(frame) / _PAGE_ROWS) for _, frame in tables), default=0) or 1
    if page > pages:
        raise AnalystError(f"{name} has {format_count(pages, 'page')}.")
    for result, frame in tables:
        if page == 1 or len(frame) > (page - 1) * _PAGE_ROWS:
            show_result_title(pane, result)
            show_page(pane, frame, (page - 1) * _PAGE_ROWS, _PAGE_ROWS)
            if TRUNCATED_KEY in frame.attrs:
                pane.say(
                    f"Of {escape_line(result.name)}, {frame.attrs[TRUNCATED_KEY]}. Ask again for the whole.",
                    "yellow",
                )
    session.next_page = (name, page + 1) if page < pages else None
    if pages > 1:
        onward = f" /show goes on, and /show {escape_line(name)} N goes to page N." if page < pages else ""
        pane.say(f"Page {page:,} of {pages:,}.{onward}", "dim")


def open_file(session: TerminalSession, _: Pane, name: str) -> None:
    from threadframe._api.output_lookup import find_file

    path = find_file(session.archive, session.key, " ".join(split_file_names(name)))
    if path is None:
        wanted = f"no file or chart named {name!r}" if name else "made no chart or file"
        raise AnalystError(f"This thread has {wanted}.")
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
            if status := _status(child):
                raise OSError(f"{opener} ended with status {status}")
    except OSError as error:
        raise AnalystError(
            f"No program opened the file ({error.strerror or error}). It is at {path}"
        ) from None
    session.screen.err.line(f"Opened {escape_line(path)}", "dim")


def export(session: TerminalSession, _: Pane, argument: str) -> None:
    """The first word is a name if the thread has such a thing. Otherwise it is part of the file's name."""
    from threadframe._api.output_lookup import has_table_or_file

    session.require_turn("export")
    words, key = split_file_names(argument), session.key
    splits = (
        end
        for end in range(len(words) - 1, 0, -1)
        if has_table_or_file(session.archive, key, " ".join(words[:end]))
    )
    end = next(splits, 0)
    if not end and words[1:] and re.fullmatch(r"result_[\d_.]+", words[0]):
        end = 1  # It is surely meant as a name, and the error should say that there is none such.
    name, path = " ".join(words[:end]) or None, Path(" ".join(words[end:]))
    commands.export(session.screen, session.archive, key.user_id, key.thread_id, path, name)


def report(session: TerminalSession, _: Pane, argument: str) -> None:
    session.require_turn("report")
    file, *rest = split_file_names(argument) or [""]
    turns = parse_turn_numbers(rest.pop(0)) if rest and TURN_LIST_PATTERN.fullmatch(rest[0]) else None
    commands.save_report(
        session.screen, session.archive, session.key, Path(file), turns, " ".join(rest) or None
    )


def _status(child: subprocess.Popen[bytes]) -> int:
    try:
        return child.wait(1)
    except subprocess.TimeoutExpired:
        return 0

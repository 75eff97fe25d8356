"""What each command does. `--help` loads this module, so its heavy imports wait for use."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from threadframe._api.archive import Archive
from threadframe._api.info import read_catalog
from threadframe._errors import AnalystError
from threadframe._frontends.terminal import listings, usage
from threadframe._frontends.terminal.activity import show_spinner
from threadframe._frontends.terminal.inspection import show_thread_status
from threadframe._frontends.terminal.live_turn import ask_and_show
from threadframe._frontends.terminal.screen import (
    Pane,
    Screen,
    capture_log_warnings,
    clean_input,
    escape_line,
)
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._frontends.thread_plan import CliOptions, make_plan, new_thread_key
from threadframe._keys import ThreadKey
from threadframe._records import Usage
from threadframe._settings import default_data, read_settings
from threadframe._text import format_count

BEYOND_ERASURE = "Erasure does not reach source files, exports, forks, backups, or what a provider received."


def open_thread_archive() -> closing[Archive]:
    return closing(Archive(read_settings()))


def ask(question: str | None, flags: CliOptions, as_json: bool) -> None:
    screen = Screen()
    if question == "-" or (question is None and not sys.stdin.isatty()):
        question = sys.stdin.read()
    if not (question := clean_input(question or "")):
        raise AnalystError('The question is empty. Try: threadframe ask "What sold best?" --sample')
    with capture_log_warnings(screen.warn):
        session = TerminalSession(flags, screen)
        try:
            session.wait(session.opened)
            show_thread_status(session)
            ask_and_show(session, question, as_json=as_json)
        finally:
            session.close(chat_ended=False)


def list_tables(flags: CliOptions, as_json: bool) -> None:
    screen = Screen()
    data = flags.named_data() or default_data()
    with show_spinner(screen, "Reading the data") as activity:
        catalog = read_catalog(data, flags.settings(), activity.report)
    if as_json:
        screen.out.json(listings.catalog_json(catalog))
    else:
        listings.show_catalog(screen.out, catalog)


def list_threads(user: str | None, as_json: bool) -> None:
    screen = Screen()
    with open_thread_archive() as archive:
        found = archive.threads(user)
    if as_json:
        screen.out.json([listings.record_json(thread) for thread in found])
    else:
        listings.show_threads(screen.out if found else screen.err, found)


def show_usage(thread: str | None, user: str | None, as_json: bool) -> None:
    out = Screen().out
    with open_thread_archive() as archive:
        if thread is not None:
            used = archive.usage(archive.require_existing(ThreadKey.of(thread, user)))
            if as_json:
                out.json({"thread_id": thread} | usage.usage_json(used))
            else:
                usage.show_thread_usage(out, used)
            return
        names = [info.thread_id for info in archive.threads(user)]
        rows = [(name, archive.usage(ThreadKey.of(name, user)).total) for name in names]
    total = sum((used for _, used in rows), Usage())
    if as_json:
        each = [{"thread_id": name, **asdict(used)} for name, used in rows]
        out.json({"threads": each, "total": asdict(total)})
    else:
        usage.show_usage_table(out, "thread", rows, total)


def list_notes(user: str | None, as_json: bool) -> None:
    screen = Screen()
    with open_thread_archive() as archive:
        notes = archive.notes(user)
    if as_json:
        screen.out.json([listings.record_json(note) for note in notes])
    else:
        listings.show_notes(screen.out if notes else screen.err, notes)


def set_note(screen: Screen, archive: Archive, user: str | None, key: str, text: str) -> None:
    archive.remember(clean_input(key), clean_input(text), user)
    screen.tell("Noted, for all of your threads.")


def delete_note(screen: Screen, archive: Archive, user: str | None, key: str) -> None:
    if not archive.forget_note(key, user):
        raise AnalystError(f"There is no note {key!r}. `threadframe notes` lists them.")
    screen.tell(f"Deleted the note {key!r}.")


def switch_extraction(pane: Pane, archive: Archive, user: str | None, state: str | None) -> None:
    if state not in (None, "on", "off"):
        raise AnalystError(f"Extraction is either on or off, not {state!r}.")
    if state:
        archive.allow_extraction(user, state == "on")
    allowed = archive.extraction_allowed(user)
    if allowed and not archive.settings.extract_notes:
        pane.say("Note extraction is off, because of THREADFRAME_EXTRACT_NOTES.")
    else:
        pane.say(f"Note extraction is {'on' if allowed else 'off'}.")


def undo(screen: Screen, archive: Archive, key: ThreadKey) -> None:
    turn = archive.undo(key)
    screen.tell(f"Undid turn {turn.number}: {escape_line(turn.question)}")
    for notice in turn.warnings:
        screen.warn(notice.message)


def fork(archive: Archive, key: ThreadKey, name: str | None) -> ThreadKey:
    copy = new_thread_key(archive, key.user_id) if name is None else ThreadKey.of(name, key.user_id)
    archive.fork(key, copy)
    return copy


def export(
    screen: Screen,
    archive: Archive,
    user: str | None,
    thread: str | None,
    path: Path,
    name: str | None = None,
) -> None:
    """Without a thread, all that is stored about the user."""
    from threadframe._api.exports import export_named, export_thread, export_user

    if thread is None:
        written = export_user(archive, user, path)
    elif name is None:
        written = export_thread(archive, ThreadKey.of(thread, user), path)
    else:
        written = export_named(archive, ThreadKey.of(thread, user), name, path)
    screen.err.line(f"Wrote {escape_line(written)}", "dim")


def save_report(
    screen: Screen,
    archive: Archive,
    key: ThreadKey,
    path: Path,
    turns: Sequence[int] | None,
    title: str | None,
) -> None:
    from threadframe._api.exports import write_report

    screen.err.line(
        f"Wrote {escape_line(write_report(archive, key, path, turns, title and clean_input(title)))}", "dim"
    )


def erase_thread(screen: Screen, archive: Archive, key: ThreadKey, yes: bool) -> None:
    turns = archive.turn_count(key)
    if turns:
        what = f"the thread {key.thread_id!r} ({format_count(turns, 'turn')}) and the notes drawn from it"
        _confirm(screen, what, yes)
    # Also run when there is no such thread, to finish an erasure that was interrupted.
    if not archive.erase(key):
        raise AnalystError(f"There is no thread {key.thread_id!r}. `threadframe threads` lists them.")
    screen.tell(f"Erased the thread {key.thread_id!r}. {BEYOND_ERASURE}")


def erase_user(screen: Screen, archive: Archive, user: str | None, yes: bool) -> None:
    whose = "the default user" if user is None else f"the user {user!r}"
    held = (
        f"{format_count(len(archive.threads(user)), 'thread')} and "
        f"{format_count(len(archive.notes(user)), 'note')}"
    )
    _confirm(screen, f"all that is stored about {whose} ({held})", yes)
    archive.erase_user(user)
    screen.tell(f"Erased {held} of {whose}. {BEYOND_ERASURE}")


def erase_cache(screen: Screen, archive: Archive) -> None:
    screen.tell(
        f"Removed {format_count(archive.clear_cache(), 'cached file')}. The source files are untouched."
    )


def expire(screen: Screen, archive: Archive, days: float, yes: bool) -> None:
    _confirm(screen, f"every user's threads that have been idle for {days:g} days or more", yes)
    screen.tell(f"Erased {format_count(archive.expire(days), 'idle thread')}.")


def look_up_pseudonyms(screen: Screen, archive: Archive, key: ThreadKey) -> None:
    """Opens the thread's files, if some of its real values may be only there."""
    from threadframe._api.exports import open_datasets

    if archive.needs_files(key):
        try:
            plan = make_plan(CliOptions(thread=key.thread_id, user=key.user_id), archive)
            open_datasets(archive, plan.data, plan.settings)
        except AnalystError as error:
            screen.warn(f"Some private values may be left out. {error}")


def _confirm(screen: Screen, what: str, yes: bool) -> None:
    if not (yes or screen.confirm(f"Erase {what}?")):
        raise AnalystError("Nothing was erased. Answer y, or add --yes.")

"""What each command does. `--help` loads this module, so its heavy imports wait for use."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

from threadframe._api.archive import Archive
from threadframe._api.definitions import DefinitionEditor
from threadframe._api.info import read_catalog
from threadframe._errors import AnalystError
from threadframe._frontends.listing_json import catalog_json, record_json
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
from threadframe._language.words import language_of
from threadframe._notices import interface, report_steps
from threadframe._records import Usage
from threadframe._settings import default_data, read_settings
from threadframe._text import format_count

_BEYOND_ERASURE = "Erasure does not reach source files, exports, forks, backups, or what a provider received."


def open_thread_archive() -> closing[Archive]:
    """Opens the store under the default settings, for a `with` block."""
    return closing(Archive(read_settings()))


def ask(question: str | None, flags: CliOptions, as_json: bool) -> bool:
    """Answers one question, and returns whether that succeeded. An error is in the question's language."""
    screen = Screen()
    if question == "-" or (question is None and not sys.stdin.isatty()):
        question = sys.stdin.read()
    question = clean_input(question or "")
    if not question:
        raise AnalystError(interface.EMPTY_QUESTION())
    screen.set_language(language_of(question))
    try:
        with capture_log_warnings(screen.warn):
            session = TerminalSession(flags, screen)
            try:
                session.wait(session.opened)
                show_thread_status(session)
                ask_and_show(session, question, as_json=as_json)
            finally:
                session.close(chat_ended=False)
    except AnalystError as error:
        screen.fail(error)
        return False
    return True


def list_tables(flags: CliOptions, as_json: bool) -> None:
    """Prints the tables in the named data, and how each was read."""
    screen = Screen()
    data = flags.named_data() or default_data()
    with show_spinner(screen, interface.READING_DATA()) as activity:
        catalog = read_catalog(data, flags.settings(), activity.report)
    if as_json:
        screen.out.json(catalog_json(catalog))
    else:
        listings.show_catalog(screen.out, catalog)


def list_threads(user: str | None, as_json: bool) -> None:
    """Prints a user's threads."""
    screen = Screen()
    with open_thread_archive() as archive:
        found = archive.threads(user)
    if as_json:
        screen.out.json([record_json(thread) for thread in found])
    else:
        listings.show_threads(screen.out if found else screen.err, found)


def show_usage(thread: str | None, user: str | None, as_json: bool) -> None:
    """Prints tokens and cost for each turn of a thread, or with no thread for each thread."""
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
        by_thread = [{"thread_id": name, **asdict(used)} for name, used in rows]
        out.json({"threads": by_thread, "total": asdict(total)})
    else:
        usage.show_usage_table(out, "thread", rows, total)


def list_notes(user: str | None, as_json: bool) -> None:
    """Prints a user's notes."""
    screen = Screen()
    with open_thread_archive() as archive:
        notes = archive.notes(user)
    if as_json:
        screen.out.json([record_json(note) for note in notes])
    else:
        listings.show_notes(screen.out if notes else screen.err, notes)


def set_note(screen: Screen, archive: Archive, user: str | None, key: str, text: str) -> None:
    """Stores a note for all of the user's threads."""
    archive.remember(clean_input(key), clean_input(text), user)
    screen.tell("Noted, for all of your threads.")


def delete_note(screen: Screen, archive: Archive, user: str | None, key: str) -> None:
    """Erases a note, or raises if there is none with this key."""
    if not archive.forget_note(key, user):
        raise AnalystError(interface.NO_SUCH_NOTE(key=key))
    screen.tell(f"Deleted the note {key!r}.")


def switch_extraction(pane: Pane, archive: Archive, user: str | None, state: str | None) -> None:
    """Turns note extraction on or off, if `state` says which, and prints how it stands."""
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
    """Takes back the thread's last turn, and says which that was."""
    turn = archive.undo(key)
    screen.tell(interface.UNDONE(number=str(turn.number), question=escape_line(turn.question)))
    for notice in turn.warnings:
        screen.warn(notice)


def fork(archive: Archive, key: ThreadKey, name: str | None) -> ThreadKey:
    """Copies a thread under this name or a new one, and returns the copy's key."""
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
    """Writes a thread, or one named thing in it. With no thread, it writes all about the user."""
    from threadframe._api.exports import export_named, export_thread, export_user

    if thread is None:
        written = export_user(archive, user, path)
    elif name is None:
        written = export_thread(archive, ThreadKey.of(thread, user), path)
    else:
        written = export_named(archive, ThreadKey.of(thread, user), name, path)
    screen.err.line(interface.WROTE(path=escape_line(written)), "dim")


def add_commentary(session: TerminalSession, path: Path, turns: Sequence[int] | None) -> None:
    """Has the model comment on each section of the outline, for a report that is to go to `path`."""
    from threadframe._api.exports import report_writer

    if turns is not None:
        raise AnalystError(report_steps.COMMENTARY_WITH_TURNS())
    report_writer(path)  # An unknown format is refused before the model is paid for.
    session.wait(session.ready)
    with show_spinner(session.screen, interface.STARTING()) as activity:
        on_step = partial(activity.report_step, report_steps.COMMENTING)
        notices = session.service.write_commentary(session.key, on_step=on_step)
    for notice in notices:
        session.screen.warn(notice)


def comment_on_thread(flags: CliOptions, path: Path, turns: Sequence[int] | None) -> None:
    """Opens a thread with its model, for `add_commentary`."""
    screen = Screen()
    with capture_log_warnings(screen.warn):
        session = TerminalSession(flags, screen)
        try:
            session.wait(session.opened)
            show_thread_status(session)
            add_commentary(session, path, turns)
        finally:
            session.close(chat_ended=False)


def save_report(
    screen: Screen,
    archive: Archive,
    key: ThreadKey,
    path: Path,
    turns: Sequence[int] | None,
    title: str | None,
) -> None:
    """Writes a report, and says where."""
    from threadframe._api.exports import write_report

    written = write_report(archive, key, path, turns, title and clean_input(title))
    screen.err.line(interface.WROTE(path=escape_line(written)), "dim")


def erase_thread(screen: Screen, archive: Archive, key: ThreadKey, yes: bool) -> None:
    """Erases a thread. It asks first, unless `yes` is set."""
    turns = archive.turn_count(key)
    if turns or archive.file_lists.current(key):
        what = f"the thread {key.thread_id!r} ({format_count(turns, 'turn')})"
        what += " and the notes and definitions from it"
        _confirm_erasure(screen, what, yes)
    # Also run when there is no such thread, to finish an erasure that was interrupted.
    if not archive.erase(key):
        raise AnalystError(interface.NO_SUCH_THREAD(thread=key.thread_id))
    screen.tell(f"Erased the thread {key.thread_id!r}. {_BEYOND_ERASURE}")


def erase_user(screen: Screen, archive: Archive, user: str | None, yes: bool) -> None:
    """Erases a user's threads, notes and definitions. It asks first, unless `yes` is set."""
    owner = "the default user" if user is None else f"the user {user!r}"
    contents = (
        f"{format_count(len(archive.threads(user)), 'thread')}, "
        f"{format_count(len(archive.notes(user)), 'note')} and "
        f"{format_count(len(DefinitionEditor(archive, user).all()), 'definition')}"
    )
    _confirm_erasure(screen, f"all that is stored about {owner} ({contents})", yes)
    archive.erase_user(user)
    screen.tell(f"Erased {contents} of {owner}. {_BEYOND_ERASURE}")


def erase_cache(screen: Screen, archive: Archive) -> None:
    """Removes the cached copies of large source files."""
    screen.tell(
        f"Removed {format_count(archive.clear_cache(), 'cached file')}. The source files are untouched."
    )


def expire(screen: Screen, archive: Archive, days: float, yes: bool) -> None:
    """Erases every user's idle threads. It asks first, unless `yes` is set."""
    _confirm_erasure(screen, f"every user's threads that have been idle for {days:g} days or more", yes)
    screen.tell(f"Erased {format_count(archive.expire(days), 'idle thread')}.")


def look_up_pseudonyms(screen: Screen, archive: Archive, key: ThreadKey) -> None:
    """Opens the thread's files, if some of its real values may be only there."""
    if archive.needs_files(key):
        try:
            plan = make_plan(CliOptions(thread=key.thread_id, user=key.user_id), archive)
            archive.open_datasets(plan.data, plan.settings)
        except AnalystError as error:
            screen.warn(interface.PRIVATE_VALUES_MISSING(cause=error.notice))


def _confirm_erasure(screen: Screen, what: str, yes: bool) -> None:
    if not (yes or screen.confirm(f"Erase {what}?")):
        raise AnalystError("Nothing was erased. Answer y, or add --yes.")

"""The chat's commands. This module loads before the first prompt, so its heavy imports wait for use."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from rich.text import Text

from threadframe._api.definitions import DefinitionEditor
from threadframe._errors import AnalystError
from threadframe._frontends.terminal import commands, listings, outputs
from threadframe._frontends.terminal.arguments import extract_flag, split_file_names
from threadframe._frontends.terminal.definition_commands import DefinitionCommands, split_label
from threadframe._frontends.terminal.inspection import (
    show_prompt,
    show_recap,
    show_thread_status,
    show_variables,
    show_why,
)
from threadframe._frontends.terminal.screen import Pane, escape_line
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._frontends.terminal.usage import show_thread_usage
from threadframe._frontends.thread_plan import make_plan, new_thread_key
from threadframe._keys import ThreadKey
from threadframe._notices import interface
from threadframe._settings import resolve_location

_PREVIEW_ROWS = 5
_HELP_COLUMN = 30
_MIN_WIDTH_FOR_COLUMNS = 78
_KEY_AND_TEXT = re.compile(r"(.+?)(?::\s|\s=\s)(.+)", re.DOTALL)
# The meaning is a comment at the end of the SQL, outside any quotes.
_SQL_AND_MEANING = re.compile(r"""((?:'[^']*'|"[^"]*"|[^'"])+?)\s--\s(.*)""")


@dataclass(frozen=True)
class Command:
    """One of the chat's commands. In `arguments`, what is optional stands in brackets."""

    name: str
    arguments: str
    help: str
    run: Callable[[TerminalSession, Pane, str], None] | None
    """None for the commands that the chat itself handles, which need nothing loaded."""

    def erases(self, argument: str) -> bool:
        """Whether the command erases something, which the prompt's history must then forget too."""
        return self.name == "/erase" or (
            self.name in ("/notes", "/definitions") and argument.startswith("delete")
        )


def find_command(line: str) -> tuple[Command, str]:
    """Returns a line's command and its argument, or raises if they do not fit."""
    name, *rest = line.split(maxsplit=1)
    argument = rest[0] if rest else ""
    command = COMMANDS.get(name.lower())
    if command is None:
        if close := difflib.get_close_matches(name.lower(), COMMANDS, n=1):
            raise AnalystError(interface.MISTYPED_COMMAND(name=name, suggestion=close[0]))
        raise AnalystError(interface.UNKNOWN_COMMAND(name=name))
    if argument and not command.arguments:
        raise AnalystError(interface.COMMAND_TAKES_NOTHING(name=command.name))
    required_arguments = re.sub(r"\[.*?\]+", "", command.arguments).strip()
    if required_arguments and not argument:
        raise AnalystError(interface.COMMAND_USAGE(usage=f"{command.name} {command.arguments}"))
    return command, argument


def show_help(pane: Pane) -> None:
    """Prints every command."""
    for command in COMMANDS.values():
        usage = f"{command.name} {command.arguments}".strip()
        if pane.width >= _MIN_WIDTH_FOR_COLUMNS:
            pane.line(Text.assemble((usage.ljust(_HELP_COLUMN), "cyan"), command.help))
        else:
            pane.line(usage, "cyan")
            pane.say(command.help, lead="  ")
    pane.say("Tab completes. Alt-Enter adds a line. Ctrl-C cancels a turn. Ctrl-D leaves.", "dim")


def show_thread_intro(session: TerminalSession, *, tables: bool = True) -> None:
    """Prints what a user sees on entering a thread: the tables, the status and the last turns."""
    if tables:
        listings.show_catalog(session.screen.err, session.catalog, brief=True)
    show_thread_status(session)
    show_recap(session)


def _show_tables(session: TerminalSession, pane: Pane, name: str) -> None:
    from threadframe._frontends.terminal.frames import show_frame

    catalog = session.service.catalog(refresh=True)
    if not name:
        listings.show_catalog(pane, catalog)
    elif name in catalog.tables:
        table = catalog.tables[name]
        listings.show_table(pane, table)
        pane.line()
        if not table.external:
            show_frame(pane, table.frame, _PREVIEW_ROWS)
        elif not table.frame.empty:
            # Its frame is only a sample, whose count of rows would mislead.
            show_frame(pane, table.frame.head(_PREVIEW_ROWS), _PREVIEW_ROWS)
    else:
        raise AnalystError(interface.NO_SUCH_TABLE(table=name))


def _load_data(session: TerminalSession, pane: Pane, argument: str) -> None:
    only, argument = extract_flag(argument, "--only")
    paths = [resolve_location(word) for word in split_file_names(argument)]
    if not paths:
        raise AnalystError(interface.NOTHING_TO_LOAD())
    plan = replace(session.plan, key=session.key)
    if only:
        # The date that came with the sample or the thread belongs to the old data.
        plan = replace(
            plan, data=paths, settings=replace(plan.settings, today=session.flags.settings().today)
        )
    elif isinstance(plan.data, dict):
        named = {path.stem if isinstance(path, Path) else str(path): path for path in paths}
        if taken := [n for n, path in named.items() if str(plan.data.get(n, path)) != str(path)]:
            raise AnalystError(f"The name {taken[0]!r} is in use. Rename the file, or add --only.")
        plan = replace(plan, data=plan.data | named)
    else:
        plan = replace(plan, data=list(dict.fromkeys([*plan.data, *paths])))
    session.switch_plan(plan)
    listings.show_catalog(pane, session.catalog, brief=True)
    show_thread_status(session)


def _show_usage(session: TerminalSession, pane: Pane, _: str) -> None:
    show_thread_usage(pane, session.archive.usage(session.key))


def _list_threads(session: TerminalSession, pane: Pane, _: str) -> None:
    listings.show_threads(pane, session.archive.threads(session.key.user_id), session.key.thread_id)


def _start_thread(session: TerminalSession, _: Pane, name: str) -> None:
    user = session.key.user_id
    key = ThreadKey.of(name, user) if name else new_thread_key(session.archive, user)
    if session.archive.turn_count(key):
        raise AnalystError(interface.SWITCH_TO_EXISTING_THREAD(thread=name))
    session.switch_thread(key)
    show_thread_intro(session, tables=False)


def _switch_thread(session: TerminalSession, _: Pane, name: str) -> None:
    flags = replace(session.flags, paths=(), sample=False, thread=name, resume=True)
    before = session.catalog.version
    session.switch_plan(make_plan(flags, session.archive))
    show_thread_intro(session, tables=session.catalog.version != before)


def _undo(session: TerminalSession, _: Pane, __: str) -> None:
    commands.undo(session.screen, session.archive, session.key)
    session.requests = []


def _fork(session: TerminalSession, _: Pane, name: str) -> None:
    session.require_turn(interface.NOTHING_TO_FORK())
    parent = session.key.thread_id
    session.switch_thread(commands.fork(session.archive, session.key, name or None))
    copy = escape_line(session.key.thread_id)
    session.screen.tell(f"You are now in {copy}, a copy. /switch {escape_line(parent)} goes back.")


def _manage_notes(session: TerminalSession, pane: Pane, argument: str) -> None:
    action, _, rest = argument.partition(" ")
    user = session.key.user_id
    if not argument:
        listings.show_notes(pane, session.archive.notes(user))
    elif action == "delete" and rest:
        commands.delete_note(session.screen, session.archive, user, rest.strip())
    elif action == "extraction":
        commands.switch_extraction(pane, session.archive, user, rest.strip() or None)
    else:
        raise AnalystError("Write /notes, /notes delete KEY, or /notes extraction on or off.")


def _remember(session: TerminalSession, _: Pane, argument: str) -> None:
    parts = _KEY_AND_TEXT.fullmatch(argument)
    key, text = parts.groups() if parts else (argument, argument)
    commands.set_note(session.screen, session.archive, session.key.user_id, key, text)


def _definition_commands(session: TerminalSession, pane: Pane) -> DefinitionCommands:
    editor = DefinitionEditor(session.archive, session.key.user_id, thread=session.key)
    return DefinitionCommands(editor, session.screen, pane, "/definitions outdated")


def _manage_definitions(session: TerminalSession, pane: Pane, argument: str) -> None:
    definitions = _definition_commands(session, pane)
    action, _, rest = argument.partition(" ")
    if not argument:
        definitions.show()
    elif argument == "outdated":
        definitions.show_outdated()
    elif action == "delete" and rest:
        definitions.delete(rest)
    elif action == "export":
        with_private, path = extract_flag(rest, "--with-private")
        if not path:
            raise AnalystError(interface.COMMAND_USAGE(usage="/definitions export PATH"))
        definitions.export(Path(" ".join(split_file_names(path))), with_private)
    else:
        raise AnalystError(interface.COMMAND_USAGE(usage="/definitions [outdated|delete|export]"))


def _define(session: TerminalSession, pane: Pane, argument: str) -> None:
    label, equals, text = argument.partition("=")
    if not equals:
        raise AnalystError(interface.COMMAND_USAGE(usage="/define [TABLE.]NAME = SQL"))
    parts = _SQL_AND_MEANING.fullmatch(text)
    sql, meaning = parts.groups() if parts else (text, "")
    name, table = split_label(label)
    _definition_commands(session, pane).define(name, sql, table, meaning)


def _erase(session: TerminalSession, pane: Pane, argument: str) -> None:
    yes, name = extract_flag(argument, "--yes")
    if not name:
        session.require_turn(interface.NOTHING_TO_ERASE())
    key = ThreadKey.of(name, session.key.user_id) if name else session.key
    commands.erase_thread(session.screen, session.archive, key, yes)
    if key == session.key:
        _start_thread(session, pane, "")


COMMANDS = {
    command.name: command
    for command in (
        Command("/tables", "[NAME]", "List the tables, or look at one", _show_tables),
        Command("/load", "PATH... [--only]", "Add files, or with --only use just these", _load_data),
        Command("/vars", "", "List the thread's variables and results", show_variables),
        Command("/show", "[NAME [PAGE]]", "Page through a result, variable or table", outputs.show_next_page),
        Command("/open", "[NAME]", "Open the last chart or file, or one by name", outputs.open_file),
        Command("/why", "", "Show the code and sources behind the last answer", show_why),
        Command("/prompt", "", "Show what the last question sent to the model", show_prompt),
        Command("/usage", "", "Show tokens and cost, turn by turn", _show_usage),
        Command("/threads", "", "List your threads", _list_threads),
        Command("/new", "[NAME]", "Start a new thread on the same data", _start_thread),
        Command("/switch", "THREAD", "Go to another thread, with its own data", _switch_thread),
        Command("/undo", "", "Take back the last turn", _undo),
        Command("/fork", "[NAME]", "Go on in a copy of this thread", _fork),
        Command("/notes", "[ACTION]", "List notes; or delete KEY; or extraction on|off", _manage_notes),
        Command("/remember", "KEY: TEXT", "Keep a note for all of your threads", _remember),
        Command(
            "/definitions",
            "[ACTION]",
            "List them; or outdated, delete NAME, export PATH",
            _manage_definitions,
        ),
        Command("/define", "[TABLE.]NAME = SQL", "Define a column or table; -- MEANING may follow", _define),
        Command("/export", "[NAME] FILE", "Write the thread, or one result or file", outputs.export),
        Command(
            "/report",
            "FILE [2,5-7] [TITLE]",
            "Write .docx, .pdf, .html or .xlsx; takes --commentary",
            outputs.report,
        ),
        Command("/rerun", "[NAME]", "Run this thread again on today's files", outputs.rerun),
        Command("/erase", "[THREAD] [--yes]", "Erase this thread, or another", _erase),
        Command("/help", "", "List these commands", None),
        Command("/quit", "", "Leave", None),
    )
}

"""Completes commands, their arguments, tables and columns at the chat's prompt."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from threadframe._api.definitions import DefinitionEditor
from threadframe._frontends.terminal.screen import escape_line
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._frontends.terminal.slash_commands import COMMANDS

_MAX_COMPLETIONS = 200
_MAX_WORDS_IN_NAME = 4
_WORD_START = re.compile(r"(?<!\w)\w")


class ChatCompleter(Completer):
    """Offers a command as it is typed. All else waits for Tab, so that a question is not interrupted."""

    def __init__(self, session: TerminalSession) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        text = document.text_before_cursor
        name, space, argument = text.partition(" ")
        if text.startswith("/") and not space:
            return _complete(text, {command.name: command.help for command in COMMANDS.values()})
        if not complete_event.completion_requested:
            return []
        if name in ("/load", "/export", "/report"):
            return _complete_path(argument, complete_event)
        if not self._session.opened.is_set():
            return []
        if name in COMMANDS and name not in ("/remember", "/define"):
            return _complete(argument.lstrip(), self._argument_choices(name))
        return self._complete_name(text)

    def _argument_choices(self, command: str) -> dict[str, str]:
        session = self._session
        if command == "/tables":
            return {name: table.source.name for name, table in session.catalog.tables.items()}
        if command == "/show":
            return {v.name: v.summary for v in reversed(session.service.variables(session.key)[0])}
        if command in ("/switch", "/erase"):
            return {thread.thread_id: thread.title for thread in session.archive.threads(session.key.user_id)}
        if command == "/definitions":
            found = DefinitionEditor(session.archive, session.key.user_id).all()
            deletions = {f"delete {one.label}": one.meaning for one in found if one.id}
            return {"outdated": "", "export": "", **deletions}
        if command == "/notes":
            deletions = {f"delete {n.key}": n.text for n in session.archive.notes(session.key.user_id)}
            return {"extraction on": "", "extraction off": "", **deletions}
        return {}

    def _complete_name(self, text: str) -> list[Completion]:
        tables = self._session.catalog.tables
        qualified = re.search(r"(\w+)\.(\w*)$", text)
        if qualified and qualified[1] in tables:
            return _complete(qualified[2], dict.fromkeys(tables[qualified[1]].schema, ""))
        names = dict.fromkeys(tables, "table")
        for table in tables.values():
            for column in table.schema:
                names.setdefault(column, f"column of {table.name}")
        # A column's name may have spaces, so the longest ending that begins a name wins.
        starts = [word.start() for word in _WORD_START.finditer(text)][-_MAX_WORDS_IN_NAME:]
        if not text[-1:].strip():
            starts.append(len(text))
        for start in starts:
            if completions := _complete(text[start:], names):
                return completions
        return []


def _complete(prefix: str, choices: Mapping[str, str]) -> list[Completion]:
    found = [choice for choice in choices if choice.casefold().startswith(prefix.casefold())]
    return [
        Completion(
            choice, -len(prefix), display=escape_line(choice), display_meta=escape_line(choices[choice])
        )
        for choice in found[:_MAX_COMPLETIONS]
    ]


def _complete_path(argument: str, event: CompleteEvent) -> Iterator[Completion]:
    completer = PathCompleter(expanduser=True)
    for prefix in (argument, argument.rpartition(" ")[2]):
        found = list(completer.get_completions(Document(prefix), event))
        for path in found:
            slash = "/" if path.display_text.endswith("/") else ""
            yield Completion(path.text + slash, path.start_position, display=escape_line(path.display_text))
        if found:
            return

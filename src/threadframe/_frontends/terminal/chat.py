"""`threadframe chat`: read a line, and answer it or run its command."""

from __future__ import annotations

import sys
import unicodedata
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from threadframe._errors import AnalystError
from threadframe._frontends.terminal.commands import open_thread_archive
from threadframe._frontends.terminal.editor import LineEditor
from threadframe._frontends.terminal.listings import show_notes
from threadframe._frontends.terminal.live_turn import ask_and_show
from threadframe._frontends.terminal.screen import Screen, capture_log_warnings, clean_input
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._frontends.terminal.slash_commands import find_command, show_help, show_thread_intro
from threadframe._frontends.thread_plan import CliOptions
from threadframe._text import redact_passwords

_LEAVING = ("/quit", "/exit", "/q", "quit", "exit")


class Chat:
    def __init__(self, flags: CliOptions, as_json: bool) -> None:
        self._screen = Screen()
        self._as_json = as_json
        # With --json, stdout holds turns and nothing else.
        self._pane = self._screen.err if as_json else self._screen.out
        self._session = TerminalSession(flags, self._screen)
        self._editor = LineEditor(self._session, self._news) if sys.stdin.isatty() else None
        self._introduced = False
        self._asked = False
        self._logged: deque[str] = deque()

    def run(self) -> bool:
        """Returns False if a piped line failed, which a script must learn from the exit status."""
        session = self._session
        with capture_log_warnings(self._logged.append):
            try:
                succeeded = self._converse(self._editor) if self._editor else self._follow_script()
                if session.failure:
                    raise session.failure
                self._say_goodbye()
                if self._asked:
                    self._take_notes()
            finally:
                session.close(chat_ended=False)
        self._show_logged()
        return succeeded

    def _converse(self, editor: LineEditor) -> bool:
        self._screen.tell("Ask in Korean or English. /help lists the commands, and Ctrl-D leaves.")
        while not self._session.failure:
            try:
                line = editor.read()
            except KeyboardInterrupt:
                continue
            except EOFError:
                break
            if line.strip().lower() in _LEAVING:
                break
            if line.strip():
                try:
                    self._handle(line)
                except KeyboardInterrupt:
                    self._screen.tell("Cancelled.")
                self._screen.err.line()
        return True

    def _follow_script(self) -> bool:
        self._introduce()
        succeeded = True
        while (line := sys.stdin.readline()) and line.strip().lower() not in _LEAVING:
            if line.strip():
                self._screen.err.line()
                self._echo(line.strip())
                succeeded &= self._handle(line)
        return succeeded

    def _handle(self, line: str) -> bool:
        try:
            line = unicodedata.normalize("NFC", clean_input(line))
            if line.startswith("/"):
                self._run_command(line)
            else:
                self._ask(line)
        except AnalystError as error:
            if error is self._session.failure:
                raise
            self._screen.fail(error)
            return False
        finally:
            self._show_logged()
        return True

    def _run_command(self, line: str) -> None:
        command, argument = find_command(line)
        if command.run is None:
            show_help(self._pane)
            return
        self._introduce()
        try:
            command.run(self._session, self._pane, argument)
        finally:
            if command.erases(argument) and self._editor:
                self._editor.history.forget()

    def _ask(self, question: str) -> None:
        typed_ahead = not self._introduced
        self._introduce()
        if typed_ahead:
            self._echo(question)
        session = self._session
        before = session.archive.turn_count(session.key)
        try:
            ask_and_show(session, question, as_json=self._as_json, in_chat=True)
        except KeyboardInterrupt:
            if session.archive.turn_count(session.key) > before:
                self._screen.warn("The turn had already finished, and is kept. /undo takes it back.")
            raise
        self._asked = True

    def _introduce(self) -> None:
        self._session.wait(self._session.opened)
        if not self._introduced:
            self._introduced = True
            show_thread_intro(self._session)
            if self._editor:
                self._screen.err.line()

    def _news(self) -> Callable[[], None] | None:
        session = self._session
        if not session.opened.is_set():
            return None
        if not self._introduced:
            return self._introduce
        return session.warn_of_fallback if session.model_changed else None

    def _echo(self, line: str) -> None:
        self._screen.err.say(redact_passwords(line) if line[:1] == "/" else line, "bold", lead="> ")

    def _show_logged(self) -> None:
        while self._logged:
            self._screen.warn(self._logged.popleft())

    def _take_notes(self) -> None:
        """The user is told what was drawn from the chat. After Ctrl-C, its turns stay pending."""
        user = self._session.key.user_id
        with open_thread_archive() as archive:
            known = archive.notes(user)
            with suppress(KeyboardInterrupt):
                self._session.close(chat_ended=True)
            new = [note for note in archive.notes(user) if note not in known]
        if new:
            self._screen.tell("Noted for later threads (`threadframe notes` lists and deletes notes):")
            show_notes(self._screen.err, new)

    def _say_goodbye(self) -> None:
        session = self._session
        if self._editor and session.opened.is_set() and session.archive.turn_count(session.key):
            self._screen.err.line(f"To go on: threadframe chat {session.reopening_flags()}", "dim")

"""`threadframe chat`: reads a line, and answers it or runs its command."""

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
from threadframe._language.words import language_of
from threadframe._notices import interface
from threadframe._text import redact_passwords

_QUIT_WORDS = ("/quit", "/exit", "/q", "quit", "exit")


class Chat:
    """One run of the chat. It speaks the system's language at first, and then that of the last question."""

    def __init__(self, flags: CliOptions, as_json: bool) -> None:
        self._screen = Screen()
        self._as_json = as_json
        # With --json, stdout holds turns and nothing else.
        self._pane = self._screen.err if as_json else self._screen.out
        self._session = TerminalSession(flags, self._screen)
        self._editor = LineEditor(self._session, self._pending_announcement) if sys.stdin.isatty() else None
        self._introduced = False
        self._has_asked = False
        self._logged_warnings: deque[str] = deque()

    def run(self) -> bool:
        """Runs until the user leaves. Returns False if the chat or a piped line failed."""
        session = self._session
        with capture_log_warnings(self._logged_warnings.append):
            try:
                succeeded = True
                if self._editor:
                    self._read_typed_lines(self._editor)
                else:
                    succeeded = self._read_piped_lines()
                if session.failure:
                    raise session.failure
                self._say_goodbye()
                if self._has_asked:
                    self._take_notes()
            except AnalystError as error:
                self._screen.fail(error)
                return False
            finally:
                session.close(chat_ended=False)
        self._show_logged_warnings()
        return succeeded

    def _read_typed_lines(self, editor: LineEditor) -> None:
        self._screen.tell(interface.CHAT_GREETING())
        while not self._session.failure:
            try:
                line = editor.read()
            except KeyboardInterrupt:
                continue
            except EOFError:
                break
            if line.strip().lower() in _QUIT_WORDS:
                break
            if line.strip():
                try:
                    self._handle(line)
                except KeyboardInterrupt:
                    self._screen.tell(interface.CANCELLED())
                self._screen.err.line()

    def _read_piped_lines(self) -> bool:
        self._introduce()
        succeeded = True
        while (line := sys.stdin.readline()) and line.strip().lower() not in _QUIT_WORDS:
            if line.strip():
                self._screen.err.line()
                self._echo(line.strip())
                if not self._handle(line):
                    succeeded = False
        return succeeded

    def _handle(self, line: str) -> bool:
        """Answers a line or runs its command, and returns whether that succeeded."""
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
            self._show_logged_warnings()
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
        self._screen.set_language(language_of(question))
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
                self._screen.warn(interface.FINISHED_BEFORE_CANCEL())
            raise
        self._has_asked = True

    def _introduce(self) -> None:
        self._session.wait(self._session.opened)
        if not self._introduced:
            self._introduced = True
            show_thread_intro(self._session)
            if self._editor:
                self._screen.err.line()

    def _pending_announcement(self) -> Callable[[], None] | None:
        """Returns a function that prints what the loading has come to, if that is not yet said."""
        session = self._session
        if not session.opened.is_set():
            return None
        if not self._introduced:
            return self._introduce
        return session.warn_of_fallback if session.model_changed else None

    def _echo(self, line: str) -> None:
        self._screen.err.say(redact_passwords(line) if line.startswith("/") else line, "bold", lead="> ")

    def _show_logged_warnings(self) -> None:
        while self._logged_warnings:
            self._screen.warn(self._logged_warnings.popleft())

    def _take_notes(self) -> None:
        """Draws notes from the chat, and shows the new ones. After Ctrl-C, its turns stay pending."""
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
            self._screen.err.line(interface.HOW_TO_RESUME(flags=session.reopening_flags()), "dim")

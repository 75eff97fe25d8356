"""The chat's prompt: line editing, history and the loading status."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import ColorDepth, create_output

from threadframe._background import POLL_SECONDS
from threadframe._errors import AnalystError
from threadframe._frontends.terminal.activity import progress_text
from threadframe._frontends.terminal.completion import ChatCompleter
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._frontends.terminal.text_grid import clip_to_width
from threadframe._keys import ThreadKey

_REMEMBERED_QUESTIONS = 200
_MENU_LINES = 6


class JournalHistory(History):
    """The prompt's history, read from the journal. A file of its own would escape erasure and redaction."""

    def __init__(self, session: TerminalSession) -> None:
        super().__init__()
        self._session = session
        self._typed: list[str] = []
        self._stored: list[str] | None = None

    def forget(self) -> None:
        """Drops what has been typed and read, so that an erased question does not come back."""
        self._typed = []
        self._stored = None

    async def load(self) -> AsyncGenerator[str, None]:
        typed = self.get_strings()[::-1]
        for line in typed:
            yield line
        while not self._session.opened.is_set():
            await asyncio.sleep(POLL_SECONDS)
        if self._stored is None:
            self._stored = list(dict.fromkeys(self.load_history_strings()))
        for question in self._stored:
            if question not in typed:
                yield question

    def load_history_strings(self) -> Iterable[str]:
        """Returns the stored questions, newest first, beginning with the open thread's."""
        session = self._session
        user = session.key.user_id
        questions: list[str] = []
        try:
            others = [ThreadKey.of(thread.thread_id, user) for thread in session.archive.threads(user)]
            for key in dict.fromkeys([session.key, *others]):
                if len(questions) >= _REMEMBERED_QUESTIONS:
                    break
                questions += reversed(session.archive.questions(key, _REMEMBERED_QUESTIONS - len(questions)))
        except AnalystError:
            # A damaged thread is explained when it is opened. It must not keep the user from typing.
            pass
        return questions

    def get_strings(self) -> list[str]:
        return list(self._typed)

    def append_string(self, string: str) -> None:
        self.store_string(string)

    def store_string(self, string: str) -> None:
        self._typed.append(string)


class LineEditor:
    """The prompt, which can be typed at while the data and the model load.

    `announcement` is asked now and then, and returns a function that prints if there is something to say.
    """

    def __init__(
        self, session: TerminalSession, announcement: Callable[[], Callable[[], None] | None]
    ) -> None:
        self._session = session
        self._announcement = announcement
        self.history = JournalHistory(session)
        keys = KeyBindings()

        @keys.add("escape", "enter")
        def add_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        self._prompt: PromptSession[str] = PromptSession(
            self._message,
            history=self.history,
            completer=ChatCompleter(session),
            key_bindings=keys,
            reserve_space_for_menu=_MENU_LINES,
            color_depth=ColorDepth.MONOCHROME if os.environ.get("NO_COLOR") else None,
            # With stdout sent to a file, the prompt stays on the terminal.
            output=create_output(always_prefer_tty=True),
        )

    def read(self) -> str:
        """Returns the next line. Ctrl-D, or a failure of the loading, raises EOFError."""

        def watch() -> None:
            self._prompt.app.create_background_task(self._watch_loading())

        return self._prompt.prompt(pre_run=watch)

    def _message(self) -> StyleAndTextTuples:
        app = self._prompt.app
        status = self._session.status
        prompt: StyleAndTextTuples = [("bold ansicyan", "> ")]
        if status is None or app.is_done:
            return prompt
        line = clip_to_width(progress_text(status), app.output.get_size().columns - 1)
        return [("ansibrightblack", line + "\n"), *prompt]

    async def _watch_loading(self) -> None:
        session = self._session
        app = self._prompt.app
        shown = None
        while True:
            status = session.status
            if session.failure and not app.is_done:
                app.erase_when_done = True
                app.exit(exception=EOFError())
                return
            if show := self._announcement():
                await run_in_terminal(show)
            if status != shown:
                shown = status
                app.invalidate()
            if status is None:
                return
            await asyncio.sleep(POLL_SECONDS)

"""`%%ask`: questions about a notebook's own DataFrames, in one conversation across its cells."""

from __future__ import annotations

import argparse
import atexit
import secrets
import shlex
import sys
from datetime import datetime
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand
from IPython.display import DisplayHandle
from pandas import DataFrame

from threadframe._api.service import Service
from threadframe._display.answer_html import notebook_draft_html
from threadframe._display.turn_view import TurnView
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._language.words import language_of
from threadframe._notices import cells, interface
from threadframe._notices.notice import Language
from threadframe._records import (
    CellStarted,
    DraftDiscarded,
    Event,
    ModelCalled,
    Progress,
    TextDelta,
    Turn,
)
from threadframe._settings import read_settings
from threadframe._text import escape_controls

_HELP = """Ask about the notebook's DataFrames. The cell's text is the question, and its value is the Turn.

    %%ask [--thread ID | --new] [--model MODEL] [--tables NAME [NAME ...]]

An option holds for later cells too. `--tables` with no name goes back to every DataFrame.
"""
_REDRAW_GROWTH = 1.02
"""A draft is drawn again once it is this many times as long."""


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises IPython's usage error instead of ending the process."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. Put the question on the next line; `%%ask?` lists the options.")


class Conversation:
    """The state of `%%ask` in one notebook: its service, its thread, and the options given so far."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._service: Service | None = None
        self._key: ThreadKey | None = None
        self._model: str | None = None
        self._tables: list[str] = []
        self._announced: tuple[str, tuple[str, ...]] | None = None

    def ask(self, line: str, question: str) -> Turn:
        """Answers the question of one cell. `line` has the options that follow `%%ask`."""
        options = _parse_options(line)
        language = language_of(question)
        status = _Status(self._shell, language)
        try:
            tables = self._tables if options.tables is None else options.tables
            service = self._open_service(self._find_frames(tables), options.model or self._model)
            self._tables = tables
            if options.thread is not None:
                self._key = ThreadKey.of(options.thread, None)
            elif options.new or self._key is None:
                self._key = ThreadKey.of(f"notebook-{datetime.now():%Y%m%d}-{secrets.token_hex(3)}", None)
            turn = service.ask(question, self._key, emit=status.follow)
        except AnalystError as error:
            status.show("")
            raise UsageError(error.text(language)) from None
        except KeyboardInterrupt:
            status.show("")
            raise UsageError(cells.CANCELLED().text(language)) from None
        heading = interface.ANSWERED_BY(thread=self._key.thread_id, model=service.model.name)
        masking = service.masking_info(self._key)
        announcement = heading.text(language)
        if masking.columns:
            announcement += f" ({masking.text(language)})"
        # It is compared in English, so that a change of language alone does not repeat it.
        state = (heading.message, masking.columns)
        status.finish("" if state == self._announced else announcement)
        self._announced = state
        return turn

    def close(self) -> None:
        service = self._service
        self._service = None
        if service:
            service.close()

    def _find_frames(self, wanted: list[str]) -> dict[str, DataFrame]:
        # IPython keeps each cell's output under a name that starts with an underscore.
        frames = {
            name: value
            for name, value in self._shell.user_ns.items()
            if isinstance(value, DataFrame) and (name in wanted if wanted else not name.startswith("_"))
        }
        if missing := [name for name in wanted if name not in frames]:
            raise AnalystError(interface.NO_SUCH_DATAFRAME(table=missing[0]))
        # New objects each time: the loader reads an object once, and would miss an edit in place.
        frames = {name: frame.copy(deep=False) for name, frame in frames.items() if len(frame.columns)}
        if not frames:
            raise AnalystError(interface.NO_DATAFRAME_YET())
        return frames

    def _open_service(self, frames: dict[str, DataFrame], model: str | None) -> Service:
        if self._service and model == self._model:
            self._service.use(frames)
            return self._service
        # The old one stays if the new model cannot be had.
        service = Service(frames, model, (), read_settings(), one_person=True)
        self.close()
        self._service = service
        self._model = model
        return service


class _Status:
    """The output under the cell that shows what is happening, or the answer so far."""

    def __init__(self, shell: Any, language: Language) -> None:
        self._language = language
        self._in_kernel = hasattr(shell, "kernel")
        self._handle: Any = None
        self._shown = ""
        self._draft = ""

    def follow(self, event: Event) -> None:
        if isinstance(event, Progress):
            share = f" {(event.done or 0) / event.total:.0%}" if event.total else ""
            if self._in_kernel:
                self.show(event.message + share)
            elif not event.done:
                print(event.message, file=sys.stderr)
        elif isinstance(event, DraftDiscarded):
            self._draft = ""
            self.show("")
        elif isinstance(event, TextDelta):
            self._draft += event.text
            # Each update sends the whole draft, and Jupyter stops a kernel's output if there is too much.
            if len(self._draft) > len(self._shown) * _REDRAW_GROWTH or not self._draft.startswith(
                self._shown
            ):
                self.show(self._draft, notebook_draft_html(self._draft))
        elif isinstance(event, ModelCalled):
            self.show(interface.ASKING_MODEL().text(self._language))
        elif isinstance(event, CellStarted):
            self.show(interface.RUNNING_CELL().text(self._language))

    def show(self, text: str, html: str = "") -> None:
        if not self._in_kernel or text == self._shown:
            return
        self._shown = text
        content = {"text/plain": escape_controls(text)}
        if html or not text:
            content["text/html"] = html
        if self._handle:
            self._handle.update(content, raw=True)
        else:
            self._handle = DisplayHandle()
            self._handle.display(content, raw=True)

    def finish(self, text: str) -> None:
        self.show(text)
        if text and not self._in_kernel:
            print(text, file=sys.stderr)


def register(shell: Any) -> None:
    """Adds `%%ask`. Loading the extension again keeps the conversation."""
    if hasattr(shell.find_cell_magic("ask"), "conversation"):
        return
    conversation = Conversation(shell)
    atexit.register(conversation.close)

    @no_var_expand
    def ask(line: str, cell: str) -> Turn:
        return conversation.ask(line, cell)

    ask.__doc__ = _HELP
    vars(ask)["conversation"] = conversation
    shell.register_magic_function(ask, "cell", "ask")
    plain = shell.display_formatter.formatters["text/plain"]
    plain.for_type(Turn, lambda turn, printer, cycle: printer.text(_plain_text(turn)))


def _plain_text(turn: Turn) -> str:
    """Writes a turn for IPython in a terminal, where a control character would act instead of showing."""
    view = TurnView(turn)
    lines = [turn.answer, *view.defined]
    lines += [f"{interface.FILE().text(view.language)}: {path}" for path in view.file_labels()]
    lines += [f"{interface.WARNING().text(view.language)}: {text}" for text in view.warnings()]
    return escape_controls("\n".join(lines))


def _parse_options(line: str) -> argparse.Namespace:
    parser = _Parser(prog="%%ask", add_help=False)
    thread_options = parser.add_mutually_exclusive_group()
    thread_options.add_argument("--thread")
    thread_options.add_argument("--new", action="store_true")
    parser.add_argument("--model")
    parser.add_argument("--tables", nargs="*")
    words = shlex.shlex(line, posix=True)
    words.whitespace_split = True
    words.escape = ""  # A Windows path has backslashes.
    words.commenters = ""
    try:
        return parser.parse_args(list(words))
    except ValueError as error:
        parser.error(str(error))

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
from threadframe._display.answer_html import AnswerView, notebook_html
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._records import (
    CellStarted,
    DraftDiscarded,
    Event,
    ModelCalled,
    Progress,
    TextDelta,
    Turn,
    warning_messages,
)
from threadframe._settings import read_settings
from threadframe._text import escape_controls

_HELP = """Ask about the notebook's DataFrames. The cell's text is the question, and its value is the Turn.

    %%ask [--thread ID | --new] [--model MODEL] [--tables NAME [NAME ...]]

An option holds for later cells too. `--tables` with no name goes back to every DataFrame.
"""
_GROWTH = 1.02


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. Put the question on the next line; `%%ask?` lists the options.")


class Conversation:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._service: Service | None = None
        self._key: ThreadKey | None = None
        self._model: str | None = None
        self._tables: list[str] = []
        self._announced = ""

    def ask(self, line: str, question: str) -> Turn:
        options = _options(line)
        status = _Status(self._shell)
        try:
            tables = self._tables if options.tables is None else options.tables
            service = self._open(self._frames(tables), options.model or self._model)
            self._tables = tables
            if options.thread is not None:
                self._key = ThreadKey.of(options.thread, None)
            elif options.new or self._key is None:
                self._key = ThreadKey.of(f"notebook-{datetime.now():%Y%m%d}-{secrets.token_hex(3)}", None)
            turn = service.ask(question, self._key, emit=status.follow)
        except AnalystError as error:
            status.show("")
            raise UsageError(str(error)) from None
        except KeyboardInterrupt:
            status.show("")
            raise UsageError("The turn was cancelled.") from None
        said = f"Thread {self._key.thread_id}, answered by {service.model.name}"
        if (hidden := service.masking_info(self._key)).columns:
            said += f" ({hidden.line})"
        status.finish("" if said == self._announced else said)
        self._announced = said
        return turn

    def close(self) -> None:
        service, self._service = self._service, None
        if service:
            service.close()

    def _frames(self, wanted: list[str]) -> dict[str, DataFrame]:
        shell = self._shell
        # IPython keeps each cell's output under a name that starts with an underscore.
        frames = {
            name: value
            for name, value in shell.user_ns.items()
            if isinstance(value, DataFrame) and (name in wanted if wanted else not name.startswith("_"))
        }
        if missing := [name for name in wanted if name not in frames]:
            raise AnalystError(f"The notebook has no DataFrame named {missing[0]}. Give --tables again.")
        # New objects each time: the loader reads an object once, and would miss an edit in place.
        frames = {name: frame.copy(deep=False) for name, frame in frames.items() if len(frame.columns)}
        if not frames:
            raise AnalystError("The notebook has no DataFrame yet. Make one, as in df = pd.read_csv(...).")
        return frames

    def _open(self, frames: dict[str, DataFrame], model: str | None) -> Service:
        if self._service and model == self._model:
            self._service.use(frames)
            return self._service
        # The old one stays if the new model cannot be had.
        service = Service(frames, model, (), read_settings(), one_person=True)
        self.close()
        self._service, self._model = service, model
        return service


class _Status:
    """What is happening, or the answer so far, under the cell. It is rewritten as the turn goes on."""

    def __init__(self, shell: Any) -> None:
        self._in_kernel = hasattr(shell, "kernel")
        self._handle: Any = None
        self._shown = self._draft = ""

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
            if len(self._draft) > len(self._shown) * _GROWTH or not self._draft.startswith(self._shown):
                self.show(self._draft, notebook_html(AnswerView(self._draft)))
        elif isinstance(event, ModelCalled | CellStarted):
            self.show("Running a cell…" if isinstance(event, CellStarted) else "Asking the model…")

    def show(self, text: str, html: str = "") -> None:
        if not self._in_kernel or text == self._shown:
            return
        self._shown = text
        content = {"text/plain": escape_controls(text)} | ({"text/html": html} if html or not text else {})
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
    """For a terminal, where a control character in an answer would act instead of showing."""
    return escape_controls(
        "\n".join(
            [
                turn.answer,
                *(f"File: {path}" for path in turn.files),
                *(f"Warning: {text}" for text in warning_messages(turn)),
            ]
        )
    )


def _options(line: str) -> argparse.Namespace:
    parser = _Parser(prog="%%ask", add_help=False)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--thread")
    which.add_argument("--new", action="store_true")
    parser.add_argument("--model")
    parser.add_argument("--tables", nargs="*")
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""  # A Windows path has backslashes.
    try:
        return parser.parse_args(list(words))
    except ValueError as error:
        parser.error(str(error))

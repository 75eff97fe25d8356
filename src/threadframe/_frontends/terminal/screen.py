"""The terminal: answers on stdout, all else on stderr, and no text ever read as markup or a control code."""

from __future__ import annotations

import codecs
import io
import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from threadframe._errors import AnalystError
from threadframe._text import UNSAFE_CHARS, escape_controls

_WORD = re.compile(r"\s*\S+")
_YES = ("y", "yes", "네", "예", "응", "ㅛ")  # The last is the Y key of a Korean keyboard.
_PIPE_WIDTH = 240


def escape_line(text: object) -> str:
    return escape_controls(text).replace("\n", "\\n").replace("\t", " ")


def clean_input(text: str) -> str:
    """Refuses input in another encoding than the terminal's, which would reach the model as nonsense."""
    if re.search("[\udc80-\udcff]", text):
        raise AnalystError(f"The input is not valid {sys.stdin.encoding} text. Convert it and try again.")
    return text.lstrip("\ufeff").strip()


class Pane:
    """One output stream."""

    def __init__(self, *, stderr: bool) -> None:
        stream = sys.stderr if stderr else sys.stdout
        self.on_terminal = stream.isatty()
        self.console = Console(
            stderr=stderr,
            markup=False,
            emoji=False,
            highlight=False,
            width=None if self.on_terminal or os.environ.get("COLUMNS") else _PIPE_WIDTH,
        )

    @property
    def width(self) -> int:
        return self.console.width

    def line(self, text: str | Text = "", style: str = "") -> None:
        """Prints without wrapping. Whoever builds a `Text` makes its parts safe."""
        self.console.print(
            Text(escape_controls(text), style) if isinstance(text, str) else text, soft_wrap=True
        )

    def say(self, text: str | Text, style: str = "", *, lead: str = "") -> None:
        """Prints prose. On a terminal it wraps between words, and hangs under `lead`."""
        whole = Text(escape_controls(text)) if isinstance(text, str) else text
        margin = lead
        for paragraph in whole.split(allow_blank=True):
            breaks = _breaks(paragraph.plain, self.width - cell_len(lead)) if self.on_terminal else ()
            for place, part in enumerate(paragraph.divide(breaks)):
                indent = len(part) - len(part.plain.lstrip()) if place else 0
                self.line(Text.assemble(margin, part[indent:] if indent else part, style=style))
                margin = " " * cell_len(lead)

    def json(self, value: object, *, indent: int | None = 2) -> None:
        plain = not self.console.encoding.startswith("utf")
        text = json.dumps(value, ensure_ascii=plain, indent=indent, default=str)
        self.console.file.write(UNSAFE_CHARS.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n")
        self.console.file.flush()


class Screen:
    def __init__(self) -> None:
        self.out = Pane(stderr=False)
        self.err = Pane(stderr=True)

    def tell(self, message: str) -> None:
        self.err.say(message, "dim")

    def warn(self, message: str) -> None:
        self.err.say(message, "yellow", lead="! ")

    def fail(self, message: object) -> None:
        self.err.line(Text.assemble(("Error: ", "bold red"), escape_line(message)))

    def confirm(self, question: str) -> bool:
        self.err.console.print(Text(f"{escape_line(question)} [y/N] ", "bold"), end="", soft_wrap=True)
        reply = sys.stdin.readline()
        if not (sys.stdin.isatty() and reply.endswith("\n")):
            self.err.line()
        return reply.strip().lower() in _YES


@contextmanager
def capture_log_warnings(take: Callable[[str], None]) -> Iterator[None]:
    """Left alone, logging would print straight over the prompt, control codes and tracebacks included."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            take(record.getMessage())

    handler = Handler(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def _breaks(line: str, width: int) -> Iterator[int]:
    """A word is never split, so that a long number or path can still be read and copied."""
    used = 0
    for word in _WORD.finditer(line):
        if used and used + cell_len(word[0]) > width:
            yield word.start()
            used = cell_len(word[0].lstrip())
        else:
            used += cell_len(word[0])


# A few Korean words are valid UTF-8 by chance, and read as nothing but accented letters: 치킨 as ġŲ.
_ONLY_ACCENTED = re.compile(r"(?<![^\W\d])[À-öø-ȿ]+(?![^\W\d])")


class PipedInput(io.TextIOBase):
    """Decodes each line as it comes, since a script may wait for one answer before it asks again."""

    def __init__(self, source: BinaryIO, encoding: str) -> None:
        self._source = source
        self._usual = codecs.lookup(encoding).name

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return f"utf-8 or {self._usual}"

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self._decoded(self._source.readline(size))

    def read(self, size: int | None = -1, /) -> str:
        return self._decoded(self._source.read(-1 if size is None else size))

    def _decoded(self, data: bytes) -> str:
        data = data.replace(b"\r\n", b"\n")
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return data.decode(self._usual, "surrogateescape")
        if self._usual in ("cp949", "euc_kr") and _ONLY_ACCENTED.search(text) and max(text) < "\u0800":
            with suppress(UnicodeDecodeError):
                return data.decode("euc_kr")
        return text

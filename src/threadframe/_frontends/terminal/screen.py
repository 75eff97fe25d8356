"""The terminal's streams. Answers go to stdout and all else to stderr.

No text is ever read as markup or as a control code.
"""

from __future__ import annotations

import codecs
import io
import json
import locale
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
from threadframe._notices import interface
from threadframe._notices.notice import Language, Notice
from threadframe._text import UNSAFE_CHARS, escape_controls

_WORD = re.compile(r"\s*\S+")
_YES = ("y", "yes", "네", "예", "응", "ㅛ")  # The last is the Y key of a Korean keyboard.
_PIPE_WIDTH = 240
# In the order in which gettext reads them.
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
_KOREAN_LOCALE = re.compile(r"(?i)(ko|korean)(?![a-z])")


def system_language() -> Language:
    """Returns the language of the system's locale. Any but Korean counts as English."""
    names = [os.environ[variable] for variable in _LOCALE_VARIABLES if os.environ.get(variable)]
    # Windows sets none of those, and names its locale "Korean_Korea".
    name = names[0] if names else locale.setlocale(locale.LC_CTYPE)
    return "ko" if _KOREAN_LOCALE.match(name) else "en"


def escape_line(text: object) -> str:
    """Makes a text safe to print on one line."""
    return escape_controls(text).replace("\n", "\\n").replace("\t", " ")


def clean_input(text: str) -> str:
    """Trims what the user typed. It refuses another encoding, which would reach the model as nonsense."""
    if re.search("[\udc80-\udcff]", text):
        raise AnalystError(interface.INPUT_IN_OTHER_ENCODING(encoding=str(sys.stdin.encoding)))
    return text.lstrip("\ufeff").strip()


class Pane:
    """One output stream, and the language in which notices are printed to it."""

    def __init__(self, *, stderr: bool) -> None:
        stream = sys.stderr if stderr else sys.stdout
        self.on_terminal = stream.isatty()
        self.language = system_language()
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

    def text(self, message: str | Notice) -> str:
        """Words a notice in this pane's language. A string stays as it is."""
        return message.text(self.language) if isinstance(message, Notice) else message

    def line(self, text: str | Notice | Text = "", style: str = "") -> None:
        """Prints without wrapping. Whoever builds a `Text` makes its parts safe."""
        if not isinstance(text, Text):
            text = Text(escape_controls(self.text(text)), style)
        self.console.print(text, soft_wrap=True)

    def say(self, text: str | Notice | Text, style: str = "", *, lead: str = "") -> None:
        """Prints prose. On a terminal it wraps between words, and hangs under `lead`."""
        if not isinstance(text, Text):
            text = Text(escape_controls(self.text(text)))
        margin = lead
        for paragraph in text.split(allow_blank=True):
            breaks = _line_breaks(paragraph.plain, self.width - cell_len(lead)) if self.on_terminal else ()
            for index, part in enumerate(paragraph.divide(breaks)):
                # A wrapped line starts with the space at which it was broken.
                spaces = len(part) - len(part.plain.lstrip()) if index > 0 else 0
                self.line(Text.assemble(margin, part[spaces:] if spaces else part, style=style))
                margin = " " * cell_len(lead)

    def json(self, value: object, *, indent: int | None = 2) -> None:
        """Prints JSON, with whatever a terminal would act on escaped."""
        ascii_only = not self.console.encoding.startswith("utf")
        text = json.dumps(value, ensure_ascii=ascii_only, indent=indent, default=str)
        self.console.file.write(UNSAFE_CHARS.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n")
        self.console.file.flush()


class Screen:
    """The two panes: `out` for answers and data, and `err` for all else."""

    def __init__(self) -> None:
        self.out = Pane(stderr=False)
        self.err = Pane(stderr=True)

    def set_language(self, language: Language) -> None:
        """Words what follows in this language, in place of the system's."""
        self.out.language = language
        self.err.language = language

    def tell(self, message: str | Notice) -> None:
        """Prints a remark."""
        self.err.say(message, "dim")

    def warn(self, message: str | Notice) -> None:
        """Prints a warning."""
        self.err.say(message, "yellow", lead="! ")

    def fail(self, error: Exception | str) -> None:
        """Prints an error, on one line."""
        message = self.err.text(error.notice) if isinstance(error, AnalystError) else error
        label = self.err.text(interface.ERROR())
        self.err.line(Text.assemble((f"{label}: ", "bold red"), escape_line(message)))

    def confirm(self, question: str) -> bool:
        """Asks a question, and returns whether the reply was yes."""
        self.err.console.print(Text(f"{escape_line(question)} [y/N] ", "bold"), end="", soft_wrap=True)
        reply = sys.stdin.readline()
        if not (sys.stdin.isatty() and reply.endswith("\n")):
            self.err.line()
        return reply.strip().lower() in _YES


@contextmanager
def capture_log_warnings(show: Callable[[str], None]) -> Iterator[None]:
    """Hands logged warnings to `show`.

    Left alone, logging would print straight over the prompt, control codes and tracebacks included.
    """

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            show(record.getMessage())

    handler = Handler(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def _line_breaks(line: str, width: int) -> Iterator[int]:
    """Yields where to wrap a line. A word is never split, so that a long number or path can be copied."""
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
    """Standard input that may be in UTF-8 or in the locale's encoding.

    Each line is decoded as it comes, since a script may wait for one answer before it asks again.
    """

    def __init__(self, source: BinaryIO, encoding: str) -> None:
        self._source = source
        self._locale_encoding = codecs.lookup(encoding).name

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return f"utf-8 or {self._locale_encoding}"

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self._decode(self._source.readline(size))

    def read(self, size: int | None = -1, /) -> str:
        return self._decode(self._source.read(-1 if size is None else size))

    def _decode(self, data: bytes) -> str:
        data = data.replace(b"\r\n", b"\n")
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return data.decode(self._locale_encoding, "surrogateescape")
        if (
            self._locale_encoding in ("cp949", "euc_kr")
            and _ONLY_ACCENTED.search(text)
            and max(text) < "\u0800"
        ):
            with suppress(UnicodeDecodeError):
                return data.decode("euc_kr")
        return text

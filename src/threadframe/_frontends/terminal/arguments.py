"""Parses the arguments of a command."""

from __future__ import annotations

import os
import re
import shlex

from threadframe._errors import AnalystError
from threadframe._notices import interface
from threadframe._settings import full_path

TURN_LIST_PATTERN = re.compile(r"\d{1,6}(-\d{1,6})?(, ?\d{1,6}(-\d{1,6})?)*")


def parse_turn_numbers(text: str | None) -> list[int] | None:
    """Reads a list such as "2,5-7". None stays None, which means every turn."""
    if text is None:
        return None
    if not TURN_LIST_PATTERN.fullmatch(text.strip()):
        raise AnalystError(interface.UNREADABLE_TURN_LIST(text=text))
    numbers: list[int] = []
    for span in text.split(","):
        first, _, last = span.partition("-")
        in_span = range(int(first), int(last or first) + 1)
        if not in_span:
            raise AnalystError(interface.UNREADABLE_TURN_LIST(text=text))
        numbers += in_span
    return numbers


def extract_flag(argument: str, flag: str) -> tuple[bool, str]:
    """Returns whether the argument has this flag, and the argument without it."""
    rest, found = re.subn(rf"(?<!\S){flag}(?!\S)", "", argument)
    return bool(found), rest.strip()


def split_file_names(argument: str) -> list[str]:
    """Splits an argument into paths, with quotes as in a shell. One path that exists may have spaces."""
    if argument and os.path.lexists(full_path(argument)):
        return [argument]
    try:
        if os.name == "nt":
            return [word.strip('"') for word in shlex.split(argument, posix=False)]
        return shlex.split(argument)
    except ValueError:
        return [argument]

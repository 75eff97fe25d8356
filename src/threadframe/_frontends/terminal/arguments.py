"""Reads what follows a command."""

from __future__ import annotations

import os
import re
import shlex

from threadframe._errors import AnalystError
from threadframe._settings import full_path

TURN_LIST_PATTERN = re.compile(r"\d{1,6}(-\d{1,6})?(, ?\d{1,6}(-\d{1,6})?)*")


def parse_turn_numbers(text: str | None) -> list[int] | None:
    if text is None:
        return None
    spans = (
        [[int(end) for end in part.split("-")] for part in text.split(",")]
        if TURN_LIST_PATTERN.fullmatch(text.strip())
        else []
    )
    if not spans or any(span[0] > span[-1] for span in spans):
        raise AnalystError(f"Cannot read the turns {text!r}. Write them as 2,5-7.")
    return [number for span in spans for number in range(span[0], span[-1] + 1)]


def extract_flag(argument: str, flag: str) -> tuple[bool, str]:
    rest, found = re.subn(rf"(?<!\S){flag}(?!\S)", "", argument)
    return bool(found), rest.strip()


def split_file_names(argument: str) -> list[str]:
    """One existing path may have spaces as it is. Otherwise quotes work as in a shell."""
    if argument and os.path.lexists(full_path(argument)):
        return [argument]
    try:
        if os.name == "nt":
            return [word.strip('"') for word in shlex.split(argument, posix=False)]
        return shlex.split(argument)
    except ValueError:
        return [argument]

"""Small changes to text that every layer needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

PSEUDONYM_PATTERN = "anon_[a-z2-7]{12}"
"""The pattern of what stands in for a private value."""
# PostgreSQL cannot hold a NUL, and UTF-8 cannot hold half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Control codes, line separators, the marks that reorder a line, and halves of surrogate pairs.
FORMULA_START = r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
"""A text that starts so is written to a CSV after an apostrophe, and loses one when it is read."""
UNSAFE_CHARS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def replace_unstorable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def escape_surrogates(text: str) -> str:
    """With half of a surrogate pair written as its escape."""
    return text.encode(errors="backslashreplace").decode()


def escape_controls(text: object) -> str:
    """The text with whatever a terminal would act on spelled out, as in `\\x1b`."""
    return UNSAFE_CHARS.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_lines(*parts: str) -> str:
    return "\n".join(part for part in parts if part)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with each of its strings changed."""
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def redact_passwords(text: str) -> str:
    """For a message that quotes what the user gave, which may be a database's address."""
    return re.sub(r"(?is)(?<=\w:/)\S.*@|(?:password|pwd) ?=.*", "***", text)


def format_names(names: Iterable[object], most: int = 5) -> str:
    """Names for a message: the first few, and how many more."""
    texts = [clip_line(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def clip_line(value: object, most: int = 40) -> str:
    """`value` on one printable line of at most `most` characters."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(value)[: most * 4]).split())
    return text if len(text) <= most else text[: most - 1] + "…"

"""Small text functions that every layer needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

MAX_CHARS_PER_TOKEN = 12
"""A text with more characters than this for each token of a budget is taken not to fit, without counting."""
PSEUDONYM_PATTERN = "anon_[a-z2-7]{12}"
"""The pattern of a pseudonym, which stands in for a private value."""
# PostgreSQL cannot hold a NUL, and UTF-8 cannot hold half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
FORMULA_START = r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])"
"""The pattern of a text that a spreadsheet would take for a formula.

Such a text is written to a CSV after an apostrophe, and loses one when it is read.
"""
UNSAFE_CHARS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control codes, line separators, the marks that reorder a line, and halves of surrogate pairs."""


def replace_unstorable(text: str) -> str:
    """Replaces each character that a store cannot hold with U+FFFD."""
    return _UNSTORABLE.sub("\ufffd", text)


def escape_surrogates(text: str) -> str:
    """Writes each half of a surrogate pair as its escape, so that the text can be encoded."""
    return text.encode(errors="backslashreplace").decode()


def escape_controls(text: object) -> str:
    """Spells out each character that a terminal would act on, as in `\\x1b`."""
    return UNSAFE_CHARS.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def format_count(number: int, noun: str) -> str:
    """Writes a count with its English noun, as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def mentions(text: str, name: str) -> bool:
    """Whether a text has a name, such as a column's, as a whole word."""
    return bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", text))


def join_lines(*parts: str) -> str:
    """Joins the parts with line breaks, leaving out the empty ones."""
    return "\n".join(part for part in parts if part)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """Returns a JSON value with `change` applied to each of its strings, but not to its keys."""
    if isinstance(value, dict):
        return {key: map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def redact_passwords(text: str) -> str:
    """Masks passwords in a message that quotes the user's input, which may be a database's address."""
    return re.sub(r"(?is)(?<=\w:/)\S.*@|(?:password|pwd) ?=.*", "***", text)


def format_names(names: Iterable[object], limit: int = 5) -> str:
    """Lists the first few names for a message, and says how many more there are."""
    texts = [clip_line(name) for name in names]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def clip_line(value: object, limit: int = 40) -> str:
    """Returns `value` as one printable line of at most `limit` characters."""
    printable = "".join(char if char.isprintable() else " " for char in str(value)[: limit * 4])
    text = " ".join(printable.split())
    return text if len(text) <= limit else text[: limit - 1] + "…"

"""Reads the title that a cell gives to its result or its chart."""

from __future__ import annotations

import re

_OPENING_COMMENT = re.compile(r"\s*#+[ \t]*(\S.*)")
MONTH_NAME = (
    r"(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?)(?![a-z])"
)
DATED = re.compile(rf"(?i)\d|{MONTH_NAME}")
"""Finds a number or a month, which may be wrong when the cell runs again."""
_TITLE_CHARS = 80


def opening_comment(code: str) -> str:
    """Returns the comment that a cell opens with, or a blank."""
    found = _OPENING_COMMENT.match(code)
    return shorten_title(found[1]) if found else ""


def shorten_title(text: str) -> str:
    """Returns the text on one line, cut at a word if it is long."""
    text = " ".join(text.split())
    return text if len(text) <= _TITLE_CHARS else text[:_TITLE_CHARS].rpartition(" ")[0] + " …"

"""Makes the text and the notices that a cell's process sends safe to store and to show."""

from __future__ import annotations

import re
from string import Formatter
from typing import Any

from threadframe._notices import cells
from threadframe._notices.notice import Notice, Template

MAX_TEXT_CHARS = 2_000
MAX_NOTICE_DEPTH = 6
MAX_NOTICE_PARTS = 100
MAX_LISTED_PARTS = 50
_NOTICE_KINDS = ("join", "blank", "unchecked", "variable", "font", "limit", "discarded", "masked")
_TEMPLATES = {value.name: value for value in vars(cells).values() if isinstance(value, Template)}
# Stores refuse NUL and lone surrogates, and terminals obey escape codes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def read_text(text: str, max_chars: int = MAX_TEXT_CHARS) -> str:
    """The start of the text, with its unprintable characters spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text[:max_chars].replace("\r\n", "\n"))


def read_notice(fields: Any) -> Notice:
    """Makes a notice again from its JSON, with a template of _notices/cells.py. Raises ValueError.

    Its message, kind and setting come from the template, whatever the JSON says.
    """
    notice = read_notice_part(fields)
    if notice.kind not in _NOTICE_KINDS:
        raise ValueError("a cell cannot give this notice")
    return notice


def read_notice_part(fields: Any) -> Notice:
    """Does as `read_notice`, but also accepts a notice that is only a part of another's sentence."""
    try:
        return _NoticeReader().notice(fields, depth=1)
    except (TypeError, LookupError, AttributeError) as error:
        raise ValueError("malformed notice") from error


class _NoticeReader:
    """Reads one notice with those nested in it, which share its limits on text and on parts."""

    def __init__(self) -> None:
        self._chars_left = MAX_TEXT_CHARS
        self._parts_left = MAX_NOTICE_PARTS

    def notice(self, fields: Any, depth: int) -> Notice:
        self._parts_left -= 1
        if depth > MAX_NOTICE_DEPTH or self._parts_left < 0:
            raise ValueError("the notice is too large")
        template = _TEMPLATES[fields["template"]]
        details = fields.get("details", {})
        if details.keys() != _detail_names(template):
            raise ValueError("the notice's details are not those of its template")
        return template(
            column=self._text(fields.get("column", "")),
            table=self._text(fields.get("table", "")),
            count=_count(fields.get("count", 0)),
            **{name: self._detail(value, depth) for name, value in details.items()},
        )

    def _detail(self, value: Any, depth: int) -> Any:
        if isinstance(value, dict):
            return self.notice(value, depth + 1)
        if isinstance(value, list):
            return tuple(self.notice(item, depth + 1) for item in value[:MAX_LISTED_PARTS])
        if isinstance(value, str):
            return self._text(value)
        return _count(value)

    def _text(self, value: Any) -> str:
        if not isinstance(value, str):
            raise TypeError("not text")
        text = read_text(value, self._chars_left)
        self._chars_left = max(0, self._chars_left - len(text))
        return text


def _count(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**63:
        raise TypeError("not a count")
    return value


def _detail_names(template: Template) -> set[str]:
    names = {name for _, name, _, _ in Formatter().parse(template.wording["en"]) if name}
    return names - {"column", "table", "count"}

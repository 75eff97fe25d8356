"""Notices when a cell searches or cuts a column of pseudonyms, which would give a wrong figure."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable
from typing import Any

from pandas.core.strings.accessor import StringMethods

from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import (
    MASKED_SEARCH_WARNING,
    MASKED_USE_SQL_HINT,
    MaskedTextPolicy,
    masked_notice,
)
from threadframe._sandbox.worker.namespace import CELL_FILE, FUNCTION_FILE
from threadframe._text import PSEUDONYM_PATTERN

_LOOKING_INSIDE = (
    *("contains", "startswith", "endswith", "match", "fullmatch", "count", "find", "findall", "extract"),
    *("split", "rsplit", "partition", "rpartition", "slice", "__getitem__"),
)
_CHANGING = ("lower", "upper", "title", "casefold", "replace", "len")
_NO_MERGING = "two spellings of one value stay two values"
_SAMPLED_ROWS = 50

# A process runs one cell, so its notices can be the module's own state.
_notices: dict[Notice, None] = {}
_policy: MaskedTextPolicy = "ignore"


class MaskedColumn(Exception):
    """The error that a cell gets for searching, cutting or changing pseudonyms."""


def watch() -> None:
    for names, consequence in ((_LOOKING_INSIDE, MASKED_SEARCH_WARNING), (_CHANGING, _NO_MERGING)):
        for name in names:
            setattr(StringMethods, name, _watched(getattr(StringMethods, name), consequence))


def begin(policy: MaskedTextPolicy) -> None:
    global _policy
    _policy = policy


def notices() -> list[Notice]:
    return list(_notices)


def _watched(method: Callable[..., Any], consequence: str) -> Callable[..., Any]:
    @functools.wraps(method)
    def watched(self: Any, *arguments: Any, **options: Any) -> Any:
        if _policy != "ignore" and _is_called_by_the_cell() and _is_masked(column := self._orig):
            _notices[masked_notice(column.name, consequence)] = None
            if _policy == "refuse":
                raise MaskedColumn(MASKED_USE_SQL_HINT)
        return method(self, *arguments, **options)

    return watched


def _is_called_by_the_cell() -> bool:
    """Another watch may stand between the cell and this one."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame.f_code.co_filename in (CELL_FILE, FUNCTION_FILE)


def _is_masked(column: Any) -> bool:
    present = column.dropna().array
    sample = [value for value in present[:: len(present) // _SAMPLED_ROWS + 1] if isinstance(value, str)]
    return 2 * sum(bool(re.fullmatch(PSEUDONYM_PATTERN, value)) for value in sample) > len(sample)

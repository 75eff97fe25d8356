"""Notices when a cell searches, cuts or changes a column of pseudonyms, which would give a wrong figure."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from pandas.core.strings.accessor import StringMethods

from threadframe._notices import cells
from threadframe._notices.notice import Notice, Template
from threadframe._sandbox.cell_records import MASKED_USE_SQL_HINT, MaskedTextPolicy
from threadframe._sandbox.worker.patching import caller, is_cell_code, wrap
from threadframe._text import PSEUDONYM_PATTERN

_SEARCHING_METHODS = ("contains", "startswith", "endswith", "match", "fullmatch", "count", "find", "findall")
_CUTTING_METHODS = ("extract", "split", "rsplit", "partition", "rpartition", "slice", "__getitem__")
_CHANGING_METHODS = ("lower", "upper", "title", "casefold", "replace", "len")
_SAMPLED_ROWS = 50

# A process runs one cell, so its notices can be the module's own state.
_notices: dict[Notice, None] = {}
_policy: MaskedTextPolicy = "ignore"


class MaskedColumn(Exception):
    """The error that a cell gets for searching, cutting or changing pseudonyms."""


def watch() -> None:
    """Patches the methods of `Series.str`."""
    for name in (*_SEARCHING_METHODS, *_CUTTING_METHODS):
        wrap(StringMethods, name, partial(_check_then_call, cells.MASKED_TEXT_SEARCHED))
    for name in _CHANGING_METHODS:
        wrap(StringMethods, name, partial(_check_then_call, cells.MASKED_TEXT_CHANGED))


def begin(policy: MaskedTextPolicy) -> None:
    """Sets what happens when this cell looks inside pseudonyms."""
    global _policy
    _policy = policy


def notices() -> list[Notice]:
    """The warnings that the cell has earned."""
    return list(_notices)


def _check_then_call(
    warning: Template, original: Callable[..., Any], accessor: Any, /, *args: Any, **options: Any
) -> Any:
    if _policy != "ignore" and is_cell_code(caller()) and _is_masked(accessor._orig):
        _notices[warning(column=str(accessor._orig.name))] = None
        if _policy == "refuse":
            raise MaskedColumn(MASKED_USE_SQL_HINT)
    return original(accessor, *args, **options)


def _is_masked(column: Any) -> bool:
    """Whether most of the texts in a sample of the column are pseudonyms."""
    present = column.dropna().array
    step = len(present) // _SAMPLED_ROWS + 1
    sample = [value for value in present[::step] if isinstance(value, str)]
    pseudonyms = [value for value in sample if re.fullmatch(PSEUDONYM_PATTERN, value)]
    return 2 * len(pseudonyms) > len(sample)

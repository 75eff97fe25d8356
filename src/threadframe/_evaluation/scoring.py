"""Decides whether a result table is the right answer to a turn.

Row order, repeated rows and extra columns do not matter, nor do case or how a date is spelled.
Numbers are compared to six significant digits.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import islice, product
from typing import Any

import pandas as pd

_MAX_ASSIGNMENTS = 5_002
_MAX_VERTICAL_RECORD_FIELDS = 6
# 2026-10-05, "Oct 5, 2026" and "5 October 2026".
_DATE_SPELLINGS = (
    re.compile(r"\d{4}-\d{2}-\d{2}.*"),
    re.compile(r"[A-Za-z]{3,9} ?\d{1,2}, ?\d{4}"),
    re.compile(r"\d{1,2} [A-Za-z]{3,9} \d{4}"),
)


def is_correct_result(result: pd.DataFrame | None, gold: Sequence[Sequence[Any]]) -> bool:
    """Whether the result has the rows of the gold answer, and no others."""
    if result is None or result.empty or not gold:
        return False
    rows = [tuple(_comparable(value) for value in row) for row in gold]
    return any(_has_gold_rows(layout, rows) for layout in _layouts(result))


def is_empty_result(result: pd.DataFrame | None) -> bool:
    """Whether the result has only blanks and zeros, as is right for an id that does not exist."""
    return result is None or all(_comparable(value) in ("", "0") for value in result.to_numpy().flat)


def _layouts(result: pd.DataFrame) -> list[pd.DataFrame]:
    """The ways to read a result: with any named index as columns, or one vertical record as a row."""
    if any(name is not None for name in result.index.names):
        return [result.reset_index(allow_duplicates=True)]
    is_labelled = all(isinstance(label, str) for label in result.index)
    is_vertical_record = is_labelled and [str(dtype) for dtype in result.dtypes] == ["object"]
    return [result, result.T.reset_index(drop=True)] if is_vertical_record else [result]


def _has_gold_rows(result: pd.DataFrame, gold: list[tuple[str, ...]]) -> bool:
    columns = [[_comparable(value) for value in column] for _, column in result.items()]
    # One gold row may be given as one column.
    if len(gold) == len(columns) == 1 and 1 < len(gold[0]) == len(result) <= _MAX_VERTICAL_RECORD_FIELDS:
        return sorted(columns[0]) == sorted(gold[0])
    # Each gold column may be any column with the same values; one such choice must give the same rows.
    wanted = [set(values) for values in zip(*gold, strict=False)]
    candidates = [[column for column in columns if set(column) == values] for values in wanted]
    assignments = islice(product(*candidates), _MAX_ASSIGNMENTS)
    return any(set(zip(*chosen, strict=True)) == set(gold) for chosen in assignments)


def _comparable(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    text = str(value).strip()
    if isinstance(value, date) or any(spelling.fullmatch(text) for spelling in _DATE_SPELLINGS):
        moment = pd.to_datetime(value, errors="coerce")
        if not pd.isna(moment):
            return str(moment.isoformat())
    with suppress(TypeError, ValueError, OverflowError):
        return format(float(value), ".6g")
    return text.casefold()

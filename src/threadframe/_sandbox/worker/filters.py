"""Notices a filter that asks for a value which its column does not hold, and says what is near."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.strings.accessor import StringMethods

from threadframe._language.column_labels import is_id_label
from threadframe._language.near_matches import (
    MAX_CANDIDATES,
    MAX_COMPARED_CHARS,
    closest_matches,
    is_same_when_normalized,
)
from threadframe._sandbox.worker.namespace import CELL_FILE, FUNCTION_FILE

MAX_MISSES = 20
MAX_HINTS = 4
MAX_LISTED_VALUES = 8
MAX_VALUE_CHARS = 60
TYPE_SAMPLE = 1_000
SEARCH_SECONDS = 2
"""No further search starts after this long, since it counts against the cell's time limit."""
MAX_SEARCHED_VALUES = 20_000_000


@dataclass(frozen=True)
class _Miss:
    column: Any
    value: Any
    is_pattern: bool


class Filters:
    def __init__(self) -> None:
        self._misses: dict[tuple[Any, Any], _Miss] = {}

    def note(self, column: Any, value: Any, is_pattern: bool = False) -> None:
        if len(self._misses) < MAX_MISSES:
            self._misses.setdefault((column.name, value), _Miss(column.copy(deep=False), value, is_pattern))

    def hints(self, tables: Mapping[str, pd.DataFrame]) -> tuple[str, ...]:
        hints: list[str] = []
        deadline = time.monotonic() + SEARCH_SECONDS
        for miss in list(self._misses.values()):
            if len(hints) == MAX_HINTS or time.monotonic() > deadline:
                break
            # A hint is a courtesy: an odd column must not fail a cell that worked.
            with contextlib.suppress(Exception):
                if hint := _hint(miss, tables):
                    hints.append(hint)
        return tuple(hints)


_current = Filters()


def begin() -> Filters:
    global _current
    _current = Filters()
    return _current


def watch() -> None:
    """Observe the filters as they run, which sees through variables, lambdas and `query`."""
    for name in ("__eq__", "eq"):
        _observe(
            pd.Series, name, lambda column, value, mask: None if mask.any() else _compared(column, value)
        )
    for name in ("__ne__", "ne"):
        _observe(
            pd.Series, name, lambda column, value, mask: _compared(column, value) if mask.all() else None
        )
    _observe(pd.Series, "isin", _listed)
    for name in ("contains", "startswith", "endswith", "match", "fullmatch"):
        _observe(StringMethods, name, _searched)


def missing_label_hints(label: str, frames: Mapping[str, pd.DataFrame]) -> list[str]:
    """For a KeyError whose key is a value in the data rather than a column."""
    if holders := _holders(label, frames):
        return [f"{_quote(label)} is a value in {holders}: filter on that column."]
    labels = [frame.index for frame in frames.values() if _is_text(frame.index)]
    columns = [*labels, *(column for _, column in _text_columns(frames))]
    candidates = (value for each in columns for value in _distinct(each, label))
    respelt = [value for each in columns for value in _spelt_like(each, label)]
    near = closest_matches(label, chain(respelt, candidates))
    # Only so many are compared, and the nearest of some may not be the nearest.
    words = "Nearest values to" if respelt or next(candidates, None) is None else "Some values like"
    return [f"{words} {_quote(label)}: {', '.join(map(_quote, near))}."] if near else []


def _observe(owner: type, name: str, check: Callable[[Any, Any, Any], object]) -> None:
    if (original := getattr(owner, name, None)) is None:
        return

    @functools.wraps(original)
    def observed(self: Any, *args: Any, **options: Any) -> Any:
        mask = original(self, *args, **options)
        caller = sys._getframe(1)
        in_query = str(caller.f_globals.get("__name__")).startswith("pandas.core.computation")
        if in_query or caller.f_code.co_filename in (CELL_FILE, FUNCTION_FILE):
            with contextlib.suppress(Exception):
                check(self, [*args, *options.values()][0], mask)
        return mask

    setattr(owner, name, observed)


def _compared(column: Any, value: Any) -> None:
    if _names_a_value(column, value):
        _current.note(column, value)


def _listed(column: Any, values: Any, mask: Any) -> None:
    # A long list was computed, as for an anti-join, and is expected to miss.
    if isinstance(values, list | tuple | set) and len(values) <= MAX_MISSES:
        found = set(column[mask.to_numpy()].unique())
        for value in values:
            if value not in found:
                _compared(column, value)


def _searched(accessor: Any, pattern: Any, mask: Any) -> None:
    if isinstance(pattern, str) and isinstance(mask, pd.Series) and not mask.any():
        _current.note(accessor._data, pattern, is_pattern=True)


def _names_a_value(column: Any, value: Any) -> bool:
    """`qty == 0` may rightly match nothing; a name or an id that matches nothing is likely a slip."""
    if isinstance(value, str):
        return bool(value.strip()) and (_is_text(column) or column.dtype.kind in "iufb")
    if isinstance(value, int | float | np.number):
        return _is_text(column) or (column.dtype.kind in "iuf" and is_id_label(str(column.name)))
    return False


def _hint(miss: _Miss, tables: Mapping[str, pd.DataFrame]) -> str | None:
    name, value = miss.column.name, miss.value
    sources = {
        f"{title}.{name}": table[name]
        for title, table in tables.items()
        if isinstance(table.get(name), pd.Series) and table[name].dtype.kind == miss.column.dtype.kind
    }
    whole = {title: column for title, column in sources.items() if column.equals(miss.column)}
    place, column = next(iter(whole.items())) if whole else (name or "the column", miss.column)
    if not whole and sources:
        reworked = _is_reworked(column, sources)
        picked = not reworked or len(column) < max(map(len, sources.values()))
        if picked and _is_real(miss, sources, loosely=reworked):
            return None  # An earlier condition or a join removed its rows.
        if not reworked:
            column = pd.concat([column, *sources.values()])
    values = _distinct(column, value)
    if not values:
        return None
    parts = [f"No value in {place} {'matches' if miss.is_pattern else 'is'} {_quote(value)}."]
    if isinstance(value, str) != isinstance(values[0], str):
        parts.append(
            f"It holds {'text' if isinstance(values[0], str) else type(values[0]).__name__ + ' values'}."
        )
    if near := closest_matches(value, values):
        # A similar id is another thing altogether, and must not be swapped in unannounced.
        label = "The data writes it as" if _is_same(value, near[0]) else "Similar, but not the same:"
        parts.append(f"{label} {', '.join(map(_quote, near))}.")
    elif len(values) <= MAX_LISTED_VALUES:
        parts.append(f"Its values: {', '.join(map(_quote, values))}.")
    else:
        parts.append(f"Its values look like {', '.join(map(_quote, values[:3]))}.")
    if isinstance(value, str) and (holders := _holders(value, tables)):
        parts.append(f"{_quote(value)} is in {holders}.")
    return " ".join(parts)


def _is_reworked(column: Any, sources: Mapping[str, Any]) -> bool:
    """Whether the cell changed the values, as `str.lower()` does, rather than picked some rows."""
    return not any(column.head(MAX_MISSES).isin(source).all() for source in sources.values())


def _is_real(miss: _Miss, sources: Mapping[str, Any], loosely: bool) -> bool:
    for source in sources.values():
        if miss.is_pattern:
            found = source.str.contains(miss.value, case=False).any()
        elif loosely:
            found = any(_is_same(miss.value, value) for value in _distinct(source, miss.value))
        else:
            found = source.isin([miss.value]).any()
        if found:
            return True
    return False


def _holders(value: str, tables: Mapping[str, pd.DataFrame]) -> str:
    found = [title for title, column in _text_columns(tables) if column.isin([value]).any()]
    return ", ".join(found[:MAX_HINTS])


def _text_columns(tables: Mapping[str, pd.DataFrame]) -> list[tuple[str, Any]]:
    columns, room = [], MAX_SEARCHED_VALUES
    for title, table in sorted(tables.items(), key=lambda item: len(item[1])):
        for name, column in table.items():
            if _is_text(column) and (room := room - len(column)) >= 0:
                columns.append((f"{title}.{name}", column))
    return columns


def _is_text(column: Any) -> bool:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _is_text(dtype.categories)
    if pd.api.types.is_object_dtype(dtype):
        return pd.api.types.infer_dtype(column.to_numpy()[:TYPE_SAMPLE], skipna=True) == "string"
    return bool(pd.api.types.is_string_dtype(dtype))


def _distinct(column: Any, wanted: Any) -> list[Any]:
    """Of too many to compare, the first, after those from anywhere that may be `wanted` in another form."""
    values = column.dropna().unique()
    respelt = _spelt_like(values, wanted) if len(values) > MAX_CANDIDATES else []
    return [*respelt, *values[:MAX_CANDIDATES].tolist()]


def _spelt_like(values: Any, wanted: Any) -> list[Any]:
    letters = re.findall(r"[^\W_0]", str(wanted)[:MAX_COMPARED_CHARS])
    pattern = "[^a-z1-9]*".join(["", *letters, ""])
    column = pd.Series(values)
    found = column[column.astype("str").str.fullmatch(pattern, case=False)].unique()[:MAX_CANDIDATES]
    return [value for value in found.tolist() if _is_same(wanted, value)]


def _is_same(one: Any, other: Any) -> bool:
    """But for its form. Long values are compared only by their starts, so their ends must agree too."""
    ends = [str(value)[MAX_COMPARED_CHARS:].casefold() for value in (one, other)]
    return is_same_when_normalized(one, other) and ends[0] == ends[1]


def _quote(value: Any) -> str:
    if not isinstance(value, str):
        return str(value)
    return repr(value if len(value) <= MAX_VALUE_CHARS else value[:MAX_VALUE_CHARS] + "…")

"""Notices a filter that asks for a value which its column does not hold, and says what is near."""

from __future__ import annotations

import contextlib
import re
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
from threadframe._sandbox.worker.patching import Call, caller, is_cell_code, observe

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
    """A value or a pattern that a filter asked of a column, and did not find."""

    column: Any
    value: Any
    is_pattern: bool


class Filters:
    """The misses of one cell's filters."""

    def __init__(self) -> None:
        self._misses: dict[tuple[Any, Any], _Miss] = {}

    def record_miss(self, column: Any, value: Any, is_pattern: bool = False) -> None:
        if len(self._misses) < MAX_MISSES:
            self._misses.setdefault((column.name, value), _Miss(column.copy(deep=False), value, is_pattern))

    def hints(self, tables: Mapping[str, pd.DataFrame]) -> tuple[str, ...]:
        """A hint to the model for each miss that looks like a slip."""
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
    """Starts the record of a new cell."""
    global _current
    _current = Filters()
    return _current


def watch() -> None:
    """Patches the methods that filter. Watching them run sees through variables, lambdas and `query`."""
    for name in ("__eq__", "eq"):
        _observe_filter(pd.Series, name, _check_equal)
    for name in ("__ne__", "ne"):
        _observe_filter(pd.Series, name, _check_not_equal)
    _observe_filter(pd.Series, "isin", _check_isin)
    for name in ("contains", "startswith", "endswith", "match", "fullmatch"):
        _observe_filter(StringMethods, name, _check_search)


def missing_label_hints(label: str, frames: Mapping[str, pd.DataFrame]) -> list[str]:
    """Hints for a KeyError whose key is a value in the data rather than a column."""
    if holders := _columns_holding(label, frames):
        return [f"{_quote(label)} is a value in {holders}: filter on that column."]
    indexes = [frame.index for frame in frames.values() if _is_text(frame.index)]
    columns = [*indexes, *(column for _, column in _text_columns(frames))]
    candidates = (value for column in columns for value in _distinct_values(column, label))
    other_spellings = [value for column in columns for value in _other_spellings(column, label)]
    near = closest_matches(label, chain(other_spellings, candidates))
    if not near:
        return []
    # Only so many are compared, and the nearest of some may not be the nearest.
    is_nearest = other_spellings or next(candidates, None) is None
    opening = "Nearest values to" if is_nearest else "Some values like"
    return [f"{opening} {_quote(label)}: {_quote_all(near)}."]


def _observe_filter(owner: type, name: str, check: Callable[[Any, Any, Any], None]) -> None:
    """Gives `check` the column, the wanted value and the mask of each filter that the cell applies."""

    def on_filter(call: Call) -> None:
        frame = caller()
        is_in_query = str(frame.f_globals.get("__name__")).startswith("pandas.core.computation")
        if is_in_query or is_cell_code(frame):
            wanted = call.args[0] if call.args else next(iter(call.options.values()))
            check(call.subject, wanted, call.result)

    observe(owner, name, on_filter)


def _check_equal(column: Any, value: Any, mask: Any) -> None:
    if not mask.any():
        _record_absent_value(column, value)


def _check_not_equal(column: Any, value: Any, mask: Any) -> None:
    if mask.all():
        _record_absent_value(column, value)


def _record_absent_value(column: Any, value: Any) -> None:
    if _names_a_value(column, value):
        _current.record_miss(column, value)


def _check_isin(column: Any, values: Any, mask: Any) -> None:
    # A long list was computed, as for an anti-join, and is expected to miss.
    if isinstance(values, list | tuple | set) and len(values) <= MAX_MISSES:
        found = set(column[mask.to_numpy()].unique())
        for value in values:
            if value not in found:
                _record_absent_value(column, value)


def _check_search(accessor: Any, pattern: Any, mask: Any) -> None:
    if isinstance(pattern, str) and isinstance(mask, pd.Series) and not mask.any():
        _current.record_miss(accessor._data, pattern, is_pattern=True)


def _names_a_value(column: Any, value: Any) -> bool:
    """Whether the value is a name or an id, whose absence is likely a slip. `qty == 0` may rightly miss."""
    if isinstance(value, str):
        return bool(value.strip()) and (_is_text(column) or column.dtype.kind in "iufb")
    if isinstance(value, int | float | np.number):
        return _is_text(column) or (column.dtype.kind in "iuf" and is_id_label(str(column.name)))
    return False


def _hint(miss: _Miss, tables: Mapping[str, pd.DataFrame]) -> str | None:
    name = miss.column.name
    sources = {
        f"{table_name}.{name}": table[name]
        for table_name, table in tables.items()
        if isinstance(table.get(name), pd.Series) and table[name].dtype.kind == miss.column.dtype.kind
    }
    for title, source in sources.items():
        if source.equals(miss.column):
            return _word_hint(miss, title, source, tables)
    column = miss.column
    if sources:
        is_reworked = _has_changed_values(column, sources)
        is_selection = not is_reworked or len(column) < max(map(len, sources.values()))
        if is_selection and _is_in_sources(miss, sources, loosely=is_reworked):
            return None  # An earlier condition or a join removed its rows.
        if not is_reworked:
            column = pd.concat([column, *sources.values()])
    return _word_hint(miss, name or "the column", column, tables)


def _word_hint(miss: _Miss, title: str, column: Any, tables: Mapping[str, pd.DataFrame]) -> str | None:
    value = miss.value
    values = _distinct_values(column, value)
    if not values:
        return None
    parts = [f"No value in {title} {'matches' if miss.is_pattern else 'is'} {_quote(value)}."]
    holds_text = isinstance(values[0], str)
    if isinstance(value, str) != holds_text:
        parts.append("It holds text." if holds_text else f"It holds {type(values[0]).__name__} values.")
    if near := closest_matches(value, values):
        # A similar id is another thing altogether, and must not be swapped in unannounced.
        opening = "The data writes it as" if _is_same(value, near[0]) else "Similar, but not the same:"
        parts.append(f"{opening} {_quote_all(near)}.")
    elif len(values) <= MAX_LISTED_VALUES:
        parts.append(f"Its values: {_quote_all(values)}.")
    else:
        parts.append(f"Its values look like {_quote_all(values[:3])}.")
    if isinstance(value, str) and (holders := _columns_holding(value, tables)):
        parts.append(f"{_quote(value)} is in {holders}.")
    return " ".join(parts)


def _has_changed_values(column: Any, sources: Mapping[str, Any]) -> bool:
    """Whether the cell changed the values, as `str.lower()` does, rather than picked some rows."""
    return not any(column.head(MAX_MISSES).isin(source).all() for source in sources.values())


def _is_in_sources(miss: _Miss, sources: Mapping[str, Any], loosely: bool) -> bool:
    for source in sources.values():
        if miss.is_pattern:
            found = source.str.contains(miss.value, case=False).any()
        elif loosely:
            found = any(_is_same(miss.value, value) for value in _distinct_values(source, miss.value))
        else:
            found = source.isin([miss.value]).any()
        if found:
            return True
    return False


def _columns_holding(value: str, tables: Mapping[str, pd.DataFrame]) -> str:
    """The titles of the columns that hold the value, as a list for a sentence."""
    found = [title for title, column in _text_columns(tables) if column.isin([value]).any()]
    return ", ".join(found[:MAX_HINTS])


def _text_columns(tables: Mapping[str, pd.DataFrame]) -> list[tuple[str, Any]]:
    """The text columns by title, from the smallest table up, as far as MAX_SEARCHED_VALUES allows."""
    columns = []
    total_values = 0
    for table_name, table in sorted(tables.items(), key=lambda item: len(item[1])):
        for name, column in table.items():
            if _is_text(column):
                total_values += len(column)
                if total_values <= MAX_SEARCHED_VALUES:
                    columns.append((f"{table_name}.{name}", column))
    return columns


def _is_text(column: Any) -> bool:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _is_text(dtype.categories)
    if pd.api.types.is_object_dtype(dtype):
        return pd.api.types.infer_dtype(column.to_numpy()[:TYPE_SAMPLE], skipna=True) == "string"
    return bool(pd.api.types.is_string_dtype(dtype))


def _distinct_values(column: Any, wanted: Any) -> list[Any]:
    """The column's distinct values, up to MAX_CANDIDATES, after any other spellings of `wanted` in it."""
    values = column.dropna().unique()
    other_spellings = _other_spellings(values, wanted) if len(values) > MAX_CANDIDATES else []
    return [*other_spellings, *values[:MAX_CANDIDATES].tolist()]


def _other_spellings(values: Any, wanted: Any) -> list[Any]:
    """The values that are `wanted` but for case, spaces, punctuation or leading zeros."""
    letters = re.findall(r"[^\W_0]", str(wanted)[:MAX_COMPARED_CHARS])
    pattern = "[^a-z1-9]*".join(["", *letters, ""])
    column = pd.Series(values)
    found = column[column.astype("str").str.fullmatch(pattern, case=False)].unique()[:MAX_CANDIDATES]
    return [value for value in found.tolist() if _is_same(wanted, value)]


def _is_same(one: Any, other: Any) -> bool:
    """Whether two values differ only in form.

    Long values are normalized only at their starts, so their ends must agree too.
    """
    ends = [str(value)[MAX_COMPARED_CHARS:].casefold() for value in (one, other)]
    return is_same_when_normalized(one, other) and ends[0] == ends[1]


def _quote(value: Any) -> str:
    if not isinstance(value, str):
        return str(value)
    return repr(value if len(value) <= MAX_VALUE_CHARS else value[:MAX_VALUE_CHARS] + "…")


def _quote_all(values: list[Any]) -> str:
    return ", ".join(map(_quote, values))

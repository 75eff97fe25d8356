"""Rewrites the text in a DataFrame, wherever it is: cells, categories, nested values, index and labels."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame, Index, Series

from threadframe._privacy.pseudonym_format import PSEUDONYM_PREFIX
from threadframe._text import PSEUDONYM_PATTERN, replace_unstorable

Rewrite = Callable[[Any], Any]
"""A function that changes a value. When there is nothing to change, it returns the very same object."""


def columns_and_index_levels(frame: DataFrame) -> Iterator[tuple[Any, Series[Any]]]:
    """Each column and then each level of the index, with its label."""
    yield from frame.items()
    for level, name in enumerate(frame.index.names):
        yield name, Series(frame.index.get_level_values(level))


def may_hold_text(values: Series[Any] | Index[Any]) -> bool:
    """Whether values of this type can be, or contain, strings."""
    return values.dtype.kind in "OUS" and not isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype)


def is_arrow_text(values: Series[Any]) -> bool:
    """Whether a column is of Arrow strings, which can be searched without a loop in Python."""
    return isinstance(values.dtype, pd.StringDtype) and values.dtype.storage == "pyarrow"


def pseudonym_free_positions(frame: DataFrame) -> set[int]:
    """The positions of the text columns that are quickly seen to hold no pseudonym."""
    return {
        position
        for position, (_, column) in enumerate(frame.items())
        if is_arrow_text(column) and not column.str.contains(PSEUDONYM_PREFIX, case=False, regex=False).any()
    }


def pseudonyms_in(frame: DataFrame) -> set[str]:
    """Every pseudonym in the frame, in lower case."""
    found: set[str] = set()

    def collect(text: str) -> str:
        found.update(re.findall(PSEUDONYM_PATTERN, text.lower()))
        return text

    rewrite_frame(frame, collect, {}, skip=pseudonym_free_positions(frame))
    return found


def distinct_values(values: Series[Any]) -> list[Any]:
    """The values that are not missing, each once where they can be compared, and any unused categories."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return list(values.cat.categories)
    return _factorize(values)[1]


def rewrite_frame(
    frame: DataFrame, text: Callable[[str], Any], whole: Mapping[int, Rewrite], skip: Container[int] = ()
) -> DataFrame:
    """`frame` with `text` applied to its strings, or `frame` itself when that changes nothing.

    `whole` has rewrites for every value of some columns, by their position in `columns_and_index_levels`.
    The columns at the positions `skip` are not read.
    """
    rewrite_nested = _nested_rewrite(text)
    old = [values for _, values in columns_and_index_levels(frame)]
    new = list(old)
    for position, values in enumerate(old):
        if position in whole:
            new[position] = _rewrite_column(values, whole[position])
        elif may_hold_text(values) and position not in skip:
            new[position] = _rewrite_column(values, rewrite_nested)
    old_labels = [Series(frame.columns.get_level_values(level)) for level in range(frame.columns.nlevels)]
    labels = [
        _rewrite_column(level, rewrite_nested) if may_hold_text(level) else level for level in old_labels
    ]
    old_names = [list(frame.index.names), list(frame.columns.names)]
    names = rewrite_nested(old_names)
    if _are_identical(old, new) and _are_identical(old_labels, labels) and names is old_names:
        return frame

    width = frame.shape[1]
    result = frame.copy(deep=False)
    result.attrs = {}
    for position in range(width):
        if new[position] is not old[position]:
            result.isetitem(position, new[position].array)
    if not _are_identical(old[width:], new[width:]) or isinstance(frame.index, pd.MultiIndex):
        # A MultiIndex is always rebuilt, since its levels remember values that no row uses.
        result.index = _build_index(new[width:])
    if not _are_identical(old_labels, labels):
        result.columns = _build_index(labels)
    index_names, column_names = names
    result.index = result.index.set_names(index_names)
    result.columns = result.columns.set_names(column_names)
    return result


def _nested_rewrite(text: Callable[[str], Any]) -> Rewrite:
    """Makes a rewrite that applies `text` to the strings inside lists, tuples, sets and dicts too."""

    def rewrite(value: Any) -> Any:
        if isinstance(value, str):
            return text(value)
        if isinstance(value, dict):
            items = list(value.items())
            changed = rewrite(items)
            return value if changed is items else dict(changed)
        is_array = isinstance(value, np.ndarray) and value.ndim > 0
        if is_array or isinstance(value, list | tuple | set | frozenset):
            old = list(value)
            new = [rewrite(item) for item in old]
            if not _are_identical(old, new):
                return tuple(new) if isinstance(value, tuple) else new
        return value

    return rewrite


def _rewrite_column(values: Series[Any], rewrite: Rewrite) -> Series[Any]:
    categorical = isinstance(values.dtype, pd.CategoricalDtype)
    codes, old = _factorize(values)
    new = [rewrite(value) for value in old]
    # A category that no row uses is still there to be read.
    categories = values.cat.categories.tolist() if categorical else []
    if _are_identical(old, new) and _are_identical(categories, [rewrite(value) for value in categories]):
        return values
    # Code -1, for a missing value, picks the None at the end.
    choices = Series([*new, None], dtype=object)
    if all(isinstance(value, str) for value in new):
        choices = Series([*map(replace_unstorable, new), None], dtype="str")
    elif all(type(value) is int for value in new) and all(abs(value) < 2**63 for value in new):
        # As floats, long ids would lose digits.
        choices = choices.astype("Int64") if (codes < 0).any() else choices[:-1].astype("int64")
    else:
        choices = choices.infer_objects() if (codes < 0).any() else choices[:-1].infer_objects()
    return choices.take(codes)


def _factorize(values: Series[Any]) -> tuple[np.ndarray[Any, Any], list[Any]]:
    try:
        codes, uniques = pd.factorize(values)
    except (TypeError, NotImplementedError):
        # Lists and dicts cannot be hashed.
        present = values.notna().to_numpy()
        return np.where(present, present.cumsum() - 1, -1), values[present].tolist()
    return codes, uniques.tolist()


def _build_index(levels: list[Series[Any]]) -> Index[Any]:
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays([level.array for level in levels])
    index: Index[Any] = Index(levels[0].array, tupleize_cols=False)
    return index


def _are_identical(old: list[Any], new: list[Any]) -> bool:
    return all(before is after for before, after in zip(old, new, strict=True))

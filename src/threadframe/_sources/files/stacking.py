"""Stacks tables that were typed one by one, and reports any value whose meaning would change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeAlias

import pandas as pd

from threadframe._language.column_labels import is_code_label
from threadframe._notices import tables as table_notices
from threadframe._notices.notice import Notice
from threadframe._readers.values.numbers import MAX_EXACT_DIGITS

MAX_TYPE_NOTICES = 3
ColumnByFile: TypeAlias = "dict[str, pd.Series[Any]]"

# The types of value, each as the phrase that names it in a notice.
_NUMBERS = table_notices.NUMBERS()
_TEXT = table_notices.TEXT()
_TYPES_BY_DTYPE_KIND = {
    "i": _NUMBERS,
    "f": _NUMBERS,
    "b": table_notices.BOOLEANS(),
    "M": table_notices.DATES(),
}


def stack_frames(
    frames: Sequence[pd.DataFrame], file_names: Sequence[str]
) -> tuple[pd.DataFrame, list[Notice]]:
    """Returns the rows of all `frames`, and warnings about the columns that had to be made text.

    Columns are matched by name. One that a frame lacks is blank in its rows.
    """
    starts = [0, *accumulate(map(len, frames))]
    rows = pd.RangeIndex(starts[-1])
    columns = {}
    notices = []
    for label in dict.fromkeys(label for frame in frames for label in frame.columns):
        # An empty column was given a type for want of values, so it has no say.
        pieces = {
            file: frame[label].set_axis(rows[start : start + len(frame)])
            for file, frame, start in zip(file_names, frames, starts, strict=False)
            if label in frame and frame[label].count()
        }
        if len(set(map(_value_type, pieces.values()))) > 1 or _would_round(pieces.values()):
            pieces, notice = _reconcile_as_text(label, pieces)
            if notice:
                notices.append(notice)
        if pieces:
            column = pd.concat(list(pieces.values()))
        else:
            column = next(frame[label].iloc[:0] for frame in frames if label in frame)
        if len(column) < len(rows) and (column.dtype.kind == "b" or _has_long_integers(column)):
            column = column.convert_dtypes()
        columns[label] = column.reindex(rows)
    if rest := notices[MAX_TYPE_NOTICES:]:
        more = table_notices.MORE_MADE_TEXT(columns=tuple(notice.column for notice in rest))
        notices = [*notices[:MAX_TYPE_NOTICES], more]
    return pd.DataFrame(columns, index=rows, copy=False), notices


def missing_column_notices(labels_by_file: Mapping[str, Collection[str]]) -> list[Notice]:
    """Returns a warning about each column that some of the files lack."""
    total = len(labels_by_file)
    notices = []
    for label in dict.fromkeys(label for labels in labels_by_file.values() for label in labels):
        if lacking := tuple(file for file, labels in labels_by_file.items() if label not in labels):
            notices.append(
                table_notices.COLUMN_MISSING(
                    column=label, files=lacking, count=total - len(lacking), total=total
                )
            )
    return notices


def merge_file_warnings(notices_by_file: Iterable[tuple[str, Iterable[Notice]]]) -> list[Notice]:
    """Returns each distinct warning about how some files were read, with the names of those files."""
    files_by_warning = defaultdict(list)
    for file, notices in notices_by_file:
        for notice in notices:
            if notice.kind != "read":
                files_by_warning[notice].append(file)
    return [
        table_notices.IN_FILES.around(notice, files=tuple(files))
        for notice, files in files_by_warning.items()
    ]


def _value_type(column: pd.Series[Any]) -> Notice:
    if column.dtype.kind == "M" and column.dt.tz:
        return table_notices.ZONED_DATES(zone=str(column.dt.tz))
    return _TYPES_BY_DTYPE_KIND.get(column.dtype.kind, _TEXT)


def _has_long_integers(column: pd.Series[Any]) -> bool:
    """Whether a column has integers that a float cannot hold exactly."""
    return column.dtype.kind == "i" and bool((column.abs() >= 10**MAX_EXACT_DIGITS).any())


def _would_round(pieces: Collection[pd.Series[Any]]) -> bool:
    return any(piece.dtype.kind == "f" for piece in pieces) and any(map(_has_long_integers, pieces))


def _reconcile_as_text(label: str, pieces: ColumnByFile) -> tuple[ColumnByFile, Notice | None]:
    """Makes each file's part of a column text, with a warning unless nothing is lost by that."""
    texts = {file: _to_text(piece) for file, piece in pieces.items()}
    types = {file: _value_type(piece) for file, piece in pieces.items()}
    if set(types.values()) == {_NUMBERS}:
        return texts, table_notices.MADE_TEXT_FOR_DIGITS(column=label)
    if set(types.values()) == {_NUMBERS, _TEXT}:
        codes = pd.concat([texts[file] for file in types if types[file] == _TEXT]).dropna()
        if codes.str.fullmatch(r"\d+").all():
            numeric_files = [file for file in types if types[file] == _NUMBERS]
            return _restore_leading_zeros(label, texts, numeric_files, codes)
        if is_code_label(label):
            return texts, None
    return texts, table_notices.MADE_TEXT_FOR_TYPES(column=label, types=_contrast_types(types))


def _contrast_types(types: Mapping[str, Notice]) -> Notice:
    """Names each type with the first file that has it, as in "numbers in a.csv but text in b.csv"."""
    first_files: dict[Notice, str] = {}
    for file, value_type in types.items():
        first_files.setdefault(value_type, file)
    contrast, *others = (
        table_notices.TYPE_IN_FILE(type=value_type, source=first_files[value_type])
        for value_type in sorted(first_files, key=Notice.text)
    )
    for other in others:
        contrast = table_notices.TYPE_CONTRAST(first=contrast, second=other)
    return contrast


def _restore_leading_zeros(
    label: str, texts: ColumnByFile, numeric_files: list[str], codes: pd.Series[Any]
) -> tuple[ColumnByFile, Notice | None]:
    """Pads the codes that a spreadsheet saved as numbers, 00003 as 3, if the other files' have one width."""
    width = codes[codes.str.startswith("0")].str.len().max()
    short_files = tuple(file for file in numeric_files if (texts[file].str.len() < width).any())
    if not short_files:
        return texts, None
    if codes.str.len().nunique() > 1:
        return texts, table_notices.ZEROS_MAY_BE_LOST(column=label, files=short_files)
    padded = {file: texts[file].str.zfill(int(width)) for file in short_files}
    return texts | padded, table_notices.ZEROS_RESTORED(column=label, files=short_files, digits=int(width))


def _to_text(column: pd.Series[Any]) -> pd.Series[Any]:
    text = column.astype("str")
    # Whole numbers are floats when one is missing.
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text

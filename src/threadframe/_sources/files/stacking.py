"""Stacks tables that were typed one by one, and reports any value whose meaning would change."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from typing import Any

import pandas as pd

from threadframe._language.column_labels import is_code_label
from threadframe._notices.notice import Notice
from threadframe._readers.values.numbers import MAX_EXACT_DIGITS
from threadframe._text import clip_line, format_names

COMBINED_NOTICE, OVERLAP_NOTICE = "combined", "overlap"
"""The kinds of notice that combining gives."""
MAX_REMARKS = 3


def stack_frames(frames: Sequence[pd.DataFrame], places: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """The rows of all `frames`, which come from `places`, and a remark on each column that was retyped.

    Columns are matched by name. One that a frame lacks is blank in its rows.
    """
    starts = [0, *accumulate(map(len, frames))]
    rows = pd.RangeIndex(starts[-1])
    columns, remarks = {}, {}
    for label in dict.fromkeys(label for frame in frames for label in frame.columns):
        # An empty column was given a type for want of values, so it has no say.
        pieces = {
            place: frame[label].set_axis(rows[start : start + len(frame)])
            for place, frame, start in zip(places, frames, starts, strict=False)
            if label in frame and frame[label].count()
        }
        if len(set(map(_kind, pieces.values()))) > 1 or _would_round(list(pieces.values())):
            pieces, remarks[label] = _as_text(label, pieces)
        blank = next(frame[label].iloc[:0] for frame in frames if label in frame)
        column = pd.concat(list(pieces.values())) if pieces else blank
        if len(column) < len(rows) and (column.dtype.kind == "b" or _is_long(column)):
            column = column.convert_dtypes()
        columns[label] = column.reindex(rows)
    said = [f"Column {clip_line(label)} {remark}" for label, remark in remarks.items() if remark]
    if rest := [label for label in remarks if remarks[label]][MAX_REMARKS:]:
        said[MAX_REMARKS:] = [f"Also made text, since the files disagree: {format_names(rest)}."]
    return pd.DataFrame(columns, index=rows, copy=False), said


def missing_column_notices(labels: Mapping[str, Collection[str]]) -> list[Notice]:
    """A doubt about each column that some of the files lack. `labels` has each file's columns."""
    notices: list[Notice] = []
    for label in dict.fromkeys(label for own in labels.values() for label in own):
        if lacking := [place for place, own in labels.items() if label not in own]:
            message = (
                f"Column {clip_line(label)} is not in {format_names(lacking, 3)}, "
                "so a figure from it covers only "
                f"{len(labels) - len(lacking):,} of the {len(labels):,} files."
            )
            notices.append(Notice(COMBINED_NOTICE, message, column=label))
    return notices


def _kind(column: pd.Series[Any]) -> str:
    if column.dtype.kind == "M":
        return f"dates in {column.dt.tz}" if column.dt.tz else "dates"
    return {"i": "numbers", "f": "numbers", "b": "true or false"}.get(column.dtype.kind, "text")


def _is_long(column: pd.Series[Any]) -> bool:
    return column.dtype.kind == "i" and bool((column.abs() >= 10**MAX_EXACT_DIGITS).any())


def _would_round(pieces: list[pd.Series[Any]]) -> bool:
    return any(piece.dtype.kind == "f" for piece in pieces) and any(map(_is_long, pieces))


def _as_text(label: str, pieces: dict[str, pd.Series[Any]]) -> tuple[dict[str, pd.Series[Any]], str]:
    texts = {place: _spelt(piece) for place, piece in pieces.items()}
    kinds = {place: _kind(piece) for place, piece in pieces.items()}
    if set(kinds.values()) == {"numbers"}:
        return texts, "was made text, to keep every digit. Convert it before any arithmetic."
    if set(kinds.values()) == {"numbers", "text"}:
        codes = pd.concat([texts[place] for place in kinds if kinds[place] == "text"]).dropna()
        if codes.str.fullmatch(r"\d+").all():
            return _padded(texts, [place for place in kinds if kinds[place] == "numbers"], codes)
        if is_code_label(label):
            return texts, ""
    examples = {kind: place for place, kind in reversed(kinds.items())}
    found = " but ".join(f"{kind} in {clip_line(place)}" for kind, place in sorted(examples.items()))
    return texts, f"holds {found}, so it was made text. Correct the file, or convert the column before use."


def _padded(
    texts: dict[str, pd.Series[Any]], numbered: list[str], codes: pd.Series[Any]
) -> tuple[dict[str, pd.Series[Any]], str]:
    """A spreadsheet saves 00003 as 3. Where the other files' codes have one width, the zeros are put back."""
    widths = codes[codes.str.startswith("0")].str.len()
    short = [place for place in numbered if (texts[place].str.len() < widths.max()).any()]
    if not short:
        return texts, ""
    if codes.str.len().nunique() > 1:
        return texts, f"may have lost leading zeros in {format_names(short, 3)}. Export it as text there."
    width = int(widths.max())
    padded = {place: texts[place].str.zfill(width) for place in short}
    return (
        texts | padded,
        f"had no leading zeros in {format_names(short, 3)}, so it was padded to {width} digits.",
    )


def _spelt(column: pd.Series[Any]) -> pd.Series[Any]:
    text = column.astype("str")
    # Whole numbers are floats when one is missing.
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text

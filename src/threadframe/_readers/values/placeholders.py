"""Recognises what people and programs write in a cell that has no value."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from threadframe._readers.text_arrays import ARROW_TEXT, Mask, TextArray, as_mask, byte_in_mask, first_bytes

DASHES = ("-", "–", "—", "－", "ㅡ")
SPREADSHEET_ERRORS = (
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#CALC!",
    "#ERROR!",
)
_WORDS = (
    "n/a",
    "na",
    "n.a.",
    "nan",
    "nat",
    "null",
    "none",
    "nil",
    "(null)",
    "<na>",
    "\\n",  # In upper case, this is how MySQL exports NULL.
    "없음",
    "해당없음",
)
_MARKS = ("--", "---", ".", "..", "...", "…", "?", "N/a", "NaN", "NaT", "0000-00-00", "0000-00-00 00:00:00")
PLACEHOLDERS = frozenset(
    [
        *DASHES,
        *SPREADSHEET_ERRORS,
        *_MARKS,
        *(form(word) for word in _WORDS for form in (str, str.upper, str.title)),
    ]
)
"""These mean "no value" among numbers or dates. Among text they stay: NA is also Namibia."""
_PLACEHOLDER_SET = pa.array(sorted(PLACEHOLDERS), ARROW_TEXT)
_FIRST_BYTES = bytes({text.encode()[0] for text in PLACEHOLDERS})


def placeholder_mask(cells: TextArray) -> Mask:
    """Marks the cells that are placeholders."""
    found = byte_in_mask(first_bytes(cells), _FIRST_BYTES)
    rows = np.flatnonzero(found)
    if len(rows):
        found[rows] = as_mask(pc.is_in(cells.take(rows), _PLACEHOLDER_SET))
    return found

"""Where tables end: footnotes below them, and further tables on the same sheet."""

from __future__ import annotations

import re

import numpy as np

from threadframe._readers.grid import Grid, Rows
from threadframe._readers.layout.header import WORD, Row, Shape, fill_of, kind_of
from threadframe._readers.layout.totals import is_total_label

MAX_GAPS = 200
LOOK_ROWS = 6
TAIL_ROWS = 100
SENTENCE_CHARS = 40
MAX_KEY_CHARS = 10
_DIGIT = re.compile(r"\d")
_NOTE = re.compile(
    r"(?i)[*※†]|# |\(?(주|注)\s?\d*\s?[):]|\(\d+ rows?\b|\[\d\]|\d\) |©|-+ ?end|end of |"
    r"\(?(자료|출처|비고|참고|단위|작성\w*|출력\w*|(data )?sources?|notes?)\s*:|"
    r"(notes?|sources?|footnotes?)$|(generated|exported|printed|last updated) (on|at|by)\b"
)


def split_tables(grid: Grid) -> list[tuple[int, Rows]]:
    """For each table, the first row of its titles and the rows from there on that may be its own."""
    rows = np.flatnonzero(grid.fill)
    gaps = np.flatnonzero(np.diff(rows) > 1) + 1
    if not len(rows):
        return []
    if len(gaps) > MAX_GAPS:
        return [(0, rows)]
    tables = []
    start = titles = 0
    for gap in map(int, gaps):
        header = _opening_header(grid.rows(rows[gap : gap + LOOK_ROWS]))
        if header is None:
            continue
        before = grid.rows(rows[start : min(gap, start + TAIL_ROWS)])
        if header in before:
            continue
        data = [i for i, row in enumerate(before) if _has_values(row)]
        if _is_table(before):
            # Lone cells that follow the data after a gap are the next table's title.
            end = gap
            while grid.fill[rows[end - 1]] == 1 and end > start + data[-1] + 1:
                end -= 1
            end = next(int(later) for later in gaps if later >= end)
            tables.append((titles, rows[start:end]))
            start, titles = end, int(rows[end])
        elif data and len(before) < 2 * LOOK_ROWS and max(map(fill_of, before)) <= fill_of(header):
            start = gap
    return [*tables, (titles, rows[start:])]


def _has_values(row: Row) -> bool:
    return fill_of(row) > 1 and any(kind_of(cell) not in ("", WORD) for cell in row)


def _opening_header(rows: list[Row]) -> Row | None:
    """The row of labels that these rows open with, if values follow under it."""
    wide = [row for row in rows if fill_of(row) > 1]
    if len(wide) < 2 or any(cell and kind_of(cell) != WORD for cell in wide[0]):
        return None
    header, first = wide[:2]
    labelled = any(
        label and kind_of(cell) not in ("", WORD) for label, cell in zip(header, first, strict=True)
    )
    return header if labelled and fill_of(header) >= fill_of(first) else None


def _is_table(rows: list[Row]) -> bool:
    """Whether rows are a header and data, rather than details such as `Account,123` over `Owner,Kim`."""
    wide = [row for row in rows if fill_of(row) > 1]
    if len(wide) < 2 or not any(map(_has_values, wide)):
        return False
    if len(wide) == 2:
        return fill_of(wide[0]) > 2 and _opening_header(wide) is not None
    shape = Shape(wide)
    data = [row for row in wide if shape.fits(row) and not shape.is_labels(row)]
    return len(data) >= max(2, len(wide) / 2) and (len(wide) > LOOK_ROWS or shape.is_labels(wide[0]))


def count_footnotes(grid: Grid, body: Rows) -> int:
    """How many of the last rows are remarks. A sparse row stays unless something marks it as one."""
    numbers = body[-TAIL_ROWS:]
    rows = grid.rows(numbers)
    if len(rows) < 2:
        return 0
    shape = Shape(rows[:1] * 2 + rows if len(rows) < LOOK_ROWS else rows)
    start = len(rows)
    while start > 1 and _may_be_note(rows[start - 1], shape):
        start -= 1
    data = rows[:start]
    first = shape.used[0]
    longest = max(len(row[first]) for row in data)
    key_forms = {_DIGIT.sub("0", row[first]) for row in data}
    keyed = all(row[first] for row in data)
    dense = all(fill_of(row) > max(1, shape.fill // 3) for row in data)
    for position in range(start, len(rows)):
        row = rows[position]
        text = next(cell for cell in row if cell)
        after_gap = numbers[position] > numbers[position - 1] + 1 and shape.fill > 1
        after_total = any(map(is_total_label, rows[position - 1]))
        sentence = len(text) > max(SENTENCE_CHARS, 2 * longest) and row[first] == text
        marked = _NOTE.match(text) and not any(_NOTE.match(other[first]) for other in data)
        misplaced = bool(shape.misfits(row)) and (len(text) > MAX_KEY_CHARS or not row[first])
        ruled = shape.fill > 1 and not any(map(str.isalnum, "".join(row)))
        detached = after_gap and dense and _DIGIT.sub("0", row[first]) not in key_forms
        if marked or sentence or after_total or misplaced or ruled or detached:
            return len(rows) - position
        if keyed and dense and not row[first] and len(rows) - start > 2:
            return len(rows) - start
    return 0


def _may_be_note(row: Row, shape: Shape) -> bool:
    text = next(cell for cell in row if cell)
    if shape.fits(row) or any(map(is_total_label, row)):
        return False
    return fill_of(row) <= max(1, shape.fill // 3) or (
        fill_of(row) < max(3, shape.fill) and bool(_NOTE.match(text))
    )

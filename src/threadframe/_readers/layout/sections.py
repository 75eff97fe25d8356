"""Where tables end: footnotes below them, and further tables on the same sheet."""

from __future__ import annotations

import re
from itertools import takewhile

import numpy as np

from threadframe._language.labels import names_amount
from threadframe._readers.grid import Grid, Rows, are_adjacent
from threadframe._readers.layout.header import MAX_HEADER_ROWS, WORD, Row, Shape, fill_of, kind_of
from threadframe._readers.layout.totals import is_total_label

MAX_GAPS = 200
LOOK_ROWS = 6
TAIL_ROWS = 100
SENTENCE_CHARS = 40
MAX_KEY_CHARS = 10
MAX_DETAILS = 20
_DIGIT = re.compile(r"\d")
_ACCOUNT = re.compile(r"\d{3}[ -]\d{3}|\d{7}|\*\*")
_NOTE = re.compile(
    r"(?i)[*※†]|# |\(?(주|注)\s?\d*\s?[):]|\(\d+ rows?\b|\[\d\]|\d\) |©|-+ ?end|end of |"
    r"\(?(자료|출처|비고|참고|단위|작성\w*|출력\w*|(data )?sources?|notes?)\s*:|"
    r"(notes?|sources?|footnotes?)$|(generated|exported|printed|last updated) (on|at|by)\b"
)


def split_tables(
    grid: Grid, rows: Rows, titles: int = 0, *, by_title: bool = False
) -> list[tuple[int, Rows]]:
    """For each table, the first row of its titles and the rows from there on that may be its own.

    A header that comes again continues its table, unless `by_title` is set and it has a title of its own.
    """
    gaps = np.flatnonzero(np.diff(rows) > 1) + 1
    if not len(rows):
        return []
    if len(gaps) > MAX_GAPS:
        return [(titles, rows)]
    tables = []
    start = 0
    for gap in map(int, gaps):
        header = _opening_header(grid.rows(rows[gap : gap + LOOK_ROWS]))
        if header is None or are_adjacent(rows[gap - 1], rows[gap], grid.merges):
            continue
        before = grid.rows(rows[start : min(gap, start + TAIL_ROWS)])
        titled = by_title and 1 in grid.fill[rows[gap - 1 : gap + 1]]
        if header in before and not titled:
            continue
        data = [i for i, row in enumerate(before) if _has_values(row)]
        if _is_details(before) and fill_of(header) > 2:
            start = gap
        elif _is_table(before):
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
    if len(wide) > 2 and not any(map(_has_values, wide[:2])) and fill_of(wide[0]) <= fill_of(wide[1]):
        # Titles or group names, several to a row.
        wide = wide[1:]
    if len(wide) < 2 or any(cell and kind_of(cell) != WORD for cell in wide[0]):
        return None
    header, first = wide[:2]
    labelled = any(
        label and kind_of(cell) not in ("", WORD) for label, cell in zip(header, first, strict=True)
    )
    return header if labelled and fill_of(header) >= fill_of(first) else None


def _is_details(rows: list[Row]) -> bool:
    """Whether rows pair names with values, from the first on: `Account:,123` over `Balance,900`."""
    pairs = [[cell for cell in row if cell] for row in rows if fill_of(row) > 1]
    if not 1 < len(pairs) <= MAX_DETAILS or any(len(pair) > 2 or kind_of(pair[0]) != WORD for pair in pairs):
        return False
    name, value = pairs[0]
    if value.endswith(":") or names_amount(value) or value.casefold() in ("value", "값", "내용"):
        return False
    kinds = {kind_of(cell) for _, cell in pairs[1:]} - {"", WORD}
    # A column holds one kind of value, so a lone account number or date among amounts gives the list away.
    codes = sum(kind_of(cell) != "number" and bool(_ACCOUNT.search(cell)) for _, cell in pairs)
    return name.endswith((":", "：")) or len(kinds) > 1 or (codes == 1 and "number" in kinds)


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


def count_closing_labels(grid: Grid, body: Rows, labels: Row) -> int:
    """How many of the last rows name the columns again, in other words than the header's."""
    rows = grid.rows(body[-TAIL_ROWS:])
    end = len(rows)
    while end and all(kind_of(cell) == WORD for cell in rows[end - 1] if cell):
        end -= 1
    if end < 2 or not 0 < len(rows) - end <= MAX_HEADER_ROWS:
        return 0
    shape = Shape(rows[:end])

    def is_labels(row: Row) -> bool:
        cells = [(i, cell.casefold()) for i, cell in enumerate(row) if cell]
        if any(cell == other[i].casefold() for other in rows[:end] for i, cell in cells):
            return False
        echoes = any(
            labels[i]
            and cell.startswith(label := labels[i].casefold())
            and not rows[end - 1][i].casefold().startswith(label)
            for i, cell in cells
        )
        return len(set(shape.misfits(row))) >= (1 if echoes else 2) and shape.is_wide(row)

    return sum(1 for _ in takewhile(is_labels, reversed(rows[end:])))


def _may_be_note(row: Row, shape: Shape) -> bool:
    text = next(cell for cell in row if cell)
    if shape.fits(row) or any(map(is_total_label, row)):
        return False
    return fill_of(row) <= max(1, shape.fill // 3) or (
        fill_of(row) < max(3, shape.fill) and bool(_NOTE.match(text))
    )

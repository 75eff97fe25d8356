"""Finds where tables end: at footnotes below them, or at a further table on the same sheet."""

from __future__ import annotations

import re
from itertools import takewhile

import numpy as np

from threadframe._language.column_labels import is_amount_label
from threadframe._readers.grid import TextGrid, are_rows_adjacent
from threadframe._readers.layout.header import (
    MAX_HEADER_ROWS,
    WORD_KIND,
    BodyShape,
    TextRow,
    classify_cell,
    count_filled_cells,
)
from threadframe._readers.layout.totals import is_total_label
from threadframe._readers.text_arrays import RowIndices

MAX_GAPS = 200
LOOKAHEAD_ROWS = 6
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
    grid: TextGrid, rows: RowIndices, title_start: int = 0, *, by_title: bool = False
) -> list[tuple[int, RowIndices]]:
    """Splits rows into tables, and returns for each the row where its titles start and its own rows.

    A header that comes again continues its table, unless `by_title` is set and it has a title of its own.
    """
    gaps = np.flatnonzero(np.diff(rows) > 1) + 1
    if not len(rows):
        return []
    if len(gaps) > MAX_GAPS:
        return [(title_start, rows)]
    tables = []
    start = 0
    for gap in map(int, gaps):
        header = _opening_header(grid.rows(rows[gap : gap + LOOKAHEAD_ROWS]))
        if header is None or are_rows_adjacent(rows[gap - 1], rows[gap], grid.merges):
            continue
        before = grid.rows(rows[start : min(gap, start + TAIL_ROWS)])
        has_title = by_title and 1 in grid.filled_counts[rows[gap - 1 : gap + 1]]
        if header in before and not has_title:
            continue
        data = [i for i, row in enumerate(before) if _has_values(row)]
        if _is_detail_list(before) and count_filled_cells(header) > 2:
            start = gap
        elif _is_table(before):
            # Lone cells that follow the data after a gap are the next table's title.
            end = gap
            while grid.filled_counts[rows[end - 1]] == 1 and end > start + data[-1] + 1:
                end -= 1
            end = next(int(later) for later in gaps if later >= end)
            tables.append((title_start, rows[start:end]))
            start = end
            title_start = int(rows[end])
        elif (
            data
            and len(before) < 2 * LOOKAHEAD_ROWS
            and max(map(count_filled_cells, before)) <= count_filled_cells(header)
        ):
            start = gap
    return [*tables, (title_start, rows[start:])]


def _has_values(row: TextRow) -> bool:
    return count_filled_cells(row) > 1 and any(classify_cell(cell) not in ("", WORD_KIND) for cell in row)


def _opening_header(rows: list[TextRow]) -> TextRow | None:
    """Returns the row of labels that these rows open with, if values follow under it."""
    wide = [row for row in rows if count_filled_cells(row) > 1]
    if (
        len(wide) > 2
        and not any(map(_has_values, wide[:2]))
        and count_filled_cells(wide[0]) <= count_filled_cells(wide[1])
    ):
        # Titles or group names, several to a row.
        wide = wide[1:]
    if len(wide) < 2 or any(cell and classify_cell(cell) != WORD_KIND for cell in wide[0]):
        return None
    header, first = wide[:2]
    labelled = any(
        label and classify_cell(cell) not in ("", WORD_KIND)
        for label, cell in zip(header, first, strict=True)
    )
    return header if labelled and count_filled_cells(header) >= count_filled_cells(first) else None


def _is_detail_list(rows: list[TextRow]) -> bool:
    """Whether rows pair names with values, from the first on: `Account:,123` over `Balance,900`."""
    pairs = [[cell for cell in row if cell] for row in rows if count_filled_cells(row) > 1]
    if not 1 < len(pairs) <= MAX_DETAILS or any(
        len(pair) > 2 or classify_cell(pair[0]) != WORD_KIND for pair in pairs
    ):
        return False
    name, value = pairs[0]
    if value.endswith(":") or is_amount_label(value) or value.casefold() in ("value", "값", "내용"):
        return False
    kinds = {classify_cell(cell) for _, cell in pairs[1:]} - {"", WORD_KIND}
    # A column holds one kind of value, so a lone account number or date among amounts gives the list away.
    codes = sum(classify_cell(cell) != "number" and bool(_ACCOUNT.search(cell)) for _, cell in pairs)
    return name.endswith((":", "：")) or len(kinds) > 1 or (codes == 1 and "number" in kinds)


def _is_table(rows: list[TextRow]) -> bool:
    """Whether rows are a header and data, rather than details such as `Account,123` over `Owner,Kim`."""
    wide = [row for row in rows if count_filled_cells(row) > 1]
    if len(wide) < 2 or not any(map(_has_values, wide)):
        return False
    if len(wide) == 2:
        return count_filled_cells(wide[0]) > 2 and _opening_header(wide) is not None
    shape = BodyShape(wide)
    data = [row for row in wide if shape.count_matching_cells(row) and not shape.is_labels(row)]
    return len(data) >= max(2, len(wide) / 2) and (len(wide) > LOOKAHEAD_ROWS or shape.is_labels(wide[0]))


def count_footnotes(grid: TextGrid, body: RowIndices) -> int:
    """Counts the last rows that are remarks. A sparse row is data unless something marks it as one."""
    row_indices = body[-TAIL_ROWS:]
    rows = grid.rows(row_indices)
    if len(rows) < 2:
        return 0
    # The shape is judged from the later rows. In a short table, repeating the first row gives it a say.
    shape = BodyShape([rows[0], rows[0], *rows] if len(rows) < LOOKAHEAD_ROWS else rows)
    start = len(rows)
    while start > 1 and _may_be_note(rows[start - 1], shape):
        start -= 1
    data = rows[:start]
    first = shape.used[0]
    longest = max(len(row[first]) for row in data)
    key_forms = {_DIGIT.sub("0", row[first]) for row in data}
    all_have_keys = all(row[first] for row in data)
    is_dense = all(count_filled_cells(row) > max(1, shape.fill // 3) for row in data)
    for position in range(start, len(rows)):
        row = rows[position]
        text = next(cell for cell in row if cell)
        follows_gap = row_indices[position] > row_indices[position - 1] + 1 and shape.fill > 1
        follows_total = any(map(is_total_label, rows[position - 1]))
        is_sentence = len(text) > max(SENTENCE_CHARS, 2 * longest) and row[first] == text
        is_marked = _NOTE.match(text) and not any(_NOTE.match(other[first]) for other in data)
        is_misplaced = bool(shape.mismatched_cells(row)) and (len(text) > MAX_KEY_CHARS or not row[first])
        is_rule = shape.fill > 1 and not any(map(str.isalnum, "".join(row)))
        is_detached = follows_gap and is_dense and _DIGIT.sub("0", row[first]) not in key_forms
        if is_marked or is_sentence or follows_total or is_misplaced or is_rule or is_detached:
            return len(rows) - position
        if all_have_keys and is_dense and not row[first] and len(rows) - start > 2:
            return len(rows) - start
    return 0


def count_closing_labels(grid: TextGrid, body: RowIndices, labels: TextRow) -> int:
    """Counts the last rows that name the columns again, in other words than the header's."""
    rows = grid.rows(body[-TAIL_ROWS:])
    end = len(rows)
    while end and all(classify_cell(cell) == WORD_KIND for cell in rows[end - 1] if cell):
        end -= 1
    if end < 2 or not 0 < len(rows) - end <= MAX_HEADER_ROWS:
        return 0
    shape = BodyShape(rows[:end])
    # Further down, a streamed file may have more columns than its header.
    labels = labels + [""] * (len(grid.columns) - len(labels))

    def is_labels(row: TextRow) -> bool:
        cells = [(i, cell.casefold()) for i, cell in enumerate(row) if cell]
        if any(cell == other[i].casefold() for other in rows[:end] for i, cell in cells):
            return False
        echoes_header = any(
            labels[i]
            and cell.startswith(label := labels[i].casefold())
            and not rows[end - 1][i].casefold().startswith(label)
            for i, cell in cells
        )
        min_labels = 1 if echoes_header else 2
        return len(set(shape.mismatched_cells(row))) >= min_labels and shape.is_wide(row)

    return sum(1 for _ in takewhile(is_labels, reversed(rows[end:])))


def _may_be_note(row: TextRow, shape: BodyShape) -> bool:
    text = next(cell for cell in row if cell)
    if shape.count_matching_cells(row) or any(map(is_total_label, row)):
        return False
    filled = count_filled_cells(row)
    is_sparse = filled <= max(1, shape.fill // 3)
    return is_sparse or (filled < max(3, shape.fill) and bool(_NOTE.match(text)))

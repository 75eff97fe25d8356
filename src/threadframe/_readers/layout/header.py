"""Finds the header among titles and data, by comparing rows with the columns below them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise

from threadframe._language.column_labels import is_name_or_id_label, is_typical_column_label
from threadframe._readers.grid import MergedRange, are_rows_adjacent
from threadframe._readers.names import tidy_label
from threadframe._readers.values.dates import is_date
from threadframe._readers.values.numbers import is_number
from threadframe._readers.values.placeholders import PLACEHOLDERS

MAX_HEADER_ROWS = 5
MAX_VALUE_CHARS = 60
MAX_LABEL_WORDS = 2
WIDE_SHARE = 0.6
SOLID_SHARE = 0.75
WORD_KIND = "word"
_KIND_PATTERNS = {
    "number": re.compile(r"[<>≤≥]=? ?[\d.,]+|[\d.,]+[*#]"),
    "time": re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?"),
    "flag": re.compile(r"(?i)true|false"),
    "address": re.compile(r"\S+@\S+\.\w+|https?://\S+|\d{2,4}-\d{3,4}-\d{4}"),
}
_DIGITS = re.compile(r"\d+")
_YEAR = re.compile(r"(19|20)\d\d")
_MONTH = re.compile(r"(19|20)\d\d\.?(0[1-9]|1[0-2])")
UNIT_PATTERN = re.compile(
    r"[(\[].*[)\]]|[^\w\s]{1,2}|[a-zA-Zµ°]{1,3}/\w{1,3}|°?[CF]|deg ?[CF]?|[kmcµ]?[gmslLVAW]|h|kWh|[hkM]?Pa|"
    r"days|hours|years|min|pcs|units|EA|USD|EUR|KRW|GBP|(천|만|백만|억)? ?원|[개명건회톤]"
)
# What Power Query, Excel's tables and pandas call a column that came without a name.
_DEFAULT_LABEL = re.compile(r"(?i)(column|columna|coluna|colonn[ae]|spalte|kolom|field|unnamed:|열|列) ?\d+")
TextRow = list[str]


@lru_cache(maxsize=4096)
def _classify_short_cell(cell: str) -> str:
    if not cell or cell in PLACEHOLDERS:
        return ""
    if is_number(cell):
        return "number"
    if is_date(cell):
        return "date"
    for kind, pattern in _KIND_PATTERNS.items():
        if pattern.fullmatch(cell):
            return kind
    return WORD_KIND


def classify_cell(cell: str) -> str:
    """Returns a cell's rough kind, for telling labels from values, or "" for a blank or a placeholder."""
    return WORD_KIND if len(cell) > MAX_VALUE_CHARS else _classify_short_cell(cell)


def count_filled_cells(row: TextRow) -> int:
    """Returns the number of cells that are not blank."""
    return len(row) - row.count("")


class BodyShape:
    """What the data in some rows looks like, judged from the later of the well-filled ones."""

    def __init__(self, rows: Sequence[TextRow]) -> None:
        fills = Counter(count_filled_cells(row) for row in rows)
        several = [fill for fill in fills if fill > 1]
        self.fill = max(several, key=lambda fill: (fill * fills[fill], fill), default=1)
        """How many cells a row of data usually fills."""
        wide = [row for row in rows if self.is_wide(row)]
        self.body = wide[len(wide) // 2 :]
        self.used = [i for i, cells in enumerate(zip(*self.body, strict=True)) if any(cells)]
        """The positions of the columns that hold anything."""
        self.kinds: dict[int, str] = {}
        """By position, the kind of each column that mostly holds values and not words."""
        for position in self.used:
            kinds = Counter(kind for row in self.body if (kind := classify_cell(row[position])))
            total = kinds.total()
            del kinds[WORD_KIND]
            if kinds and kinds.most_common(1)[0][1] * 2 >= total:
                self.kinds[position] = kinds.most_common(1)[0][0]

    def is_wide(self, row: TextRow) -> bool:
        """Whether the row fills most of the cells that a row of data does."""
        return count_filled_cells(row) >= max(min(2, self.fill), WIDE_SHARE * self.fill)

    def count_matching_cells(self, row: TextRow) -> int:
        """Counts the row's cells that are values of their column's kind."""
        return sum(classify_cell(row[position]) == kind for position, kind in self.kinds.items())

    def mismatched_cells(self, row: TextRow) -> list[str]:
        """Returns the row's cells that stand in a column of values but are of another kind."""
        return [row[i] for i, kind in self.kinds.items() if classify_cell(row[i]) not in ("", kind)]

    def is_labels(self, row: TextRow) -> bool:
        """Whether the row looks more like column labels than data."""
        return len(self.mismatched_cells(row)) > self.count_matching_cells(row) or self.is_scale(row)

    def is_scale(self, row: TextRow) -> bool:
        """Whether the row's numbers name columns: years, months, or a rising series with no label."""
        matching = self.count_matching_cells(row)
        months = [position for position in self.kinds if _MONTH.fullmatch(row[position])]
        if len(months) >= max(2, matching):
            return not any(_MONTH.fullmatch(other[months[-1]]) for other in self.body if other is not row)
        positions = [i for i, kind in self.kinds.items() if kind == "number" and row[i].isdecimal()]
        if not positions or len(positions) < matching or any(len(row[i]) > 8 for i in positions):
            return False
        others = [other for other in self.body if other is not row]
        numbers = [int(row[i]) for i in positions]
        has_labels = bool(self.mismatched_cells(row))
        if all(_YEAR.fullmatch(row[i]) for i in positions):
            below = [other[i] for other in others for i in positions if other[i]]
            is_unlike_data = sum(bool(_YEAR.fullmatch(cell)) for cell in below) * 2 < len(below)
            are_close = all(abs(after - before) <= 10 for before, after in pairwise(numbers))
            is_convincing = len(numbers) > 1 or has_labels or all(len(cell) != 4 for cell in below)
            return is_unlike_data and are_close and is_convincing
        first = self.used[0]
        is_unlabelled = not row[first] and all(other[first] for other in others)
        if is_unlabelled and numbers == [0, 1]:
            return True
        is_rising = len(numbers) >= 3 and all(before < after for before, after in pairwise(numbers))
        # pandas writes 0,1,2 above columns that have no names.
        is_counting = numbers == list(range(len(numbers))) and not all(
            other[i].isdecimal() for other in others for i in positions
        )
        return is_rising and (is_unlabelled or is_counting or has_labels)


@dataclass
class HeaderLayout:
    """Where a header lies: from `first` up to `end`, among the rows that were searched.

    With no header, `first == end`. If there are `units`, they are its last row.
    """

    first: int
    end: int
    units: TextRow = field(default_factory=list)
    is_uncertain: bool = False
    """True when its last row was not needed to name the columns, and so may be data."""
    are_units_uncertain: bool = False
    translation_rows: int = 0
    """How many of its last rows only say the first again, as translations do."""
    corner: int = 0
    """Before this column, only its last row names columns. The cells above that name the header's rows."""


def find_header(
    rows: list[TextRow], row_indices: Sequence[int], merges: Sequence[MergedRange]
) -> HeaderLayout:
    """Finds the header among a table's first rows that are not blank, which lie at `row_indices`."""
    shape = BodyShape(rows)
    if len(rows) > 2 and len(rows[0]) > 1 and all(map(_DEFAULT_LABEL.fullmatch, rows[0][1:])):
        below_defaults = (
            find_header(rows[1:], row_indices[1:], merges) if rows[1] != rows[0] else HeaderLayout(0, 0)
        )
        # Among text, only a title in between shows that the next full row is a header too.
        if below_defaults.end > below_defaults.first and (
            shape.is_labels(rows[below_defaults.first + 1]) or (below_defaults.first and not shape.kinds)
        ):
            return replace(below_defaults, first=below_defaults.first + 1, end=below_defaults.end + 1)
    if pivot := _find_pivot_header(rows, row_indices, shape):
        return pivot
    main_row = _find_main_row(rows, shape)
    if main_row is None:
        start = next(
            (i for i, row in enumerate(rows) if shape.is_wide(row) or shape.count_matching_cells(row)), 0
        )
        start = next((i for i in range(start, len(rows)) if not _is_remark(rows[i], shape)), start)
        return HeaderLayout(start, start)
    header = HeaderLayout(main_row, main_row + 1)

    def may_grow(upper: int) -> bool:
        has_space = header.end - header.first < MAX_HEADER_ROWS and 0 <= upper < len(rows) - 2
        return has_space and are_rows_adjacent(row_indices[upper], row_indices[upper + 1], merges)

    while may_grow(header.end - 1):
        below = rows[header.end]
        is_merged_with_above = any(
            row_indices[main_row] <= merge.top <= row_indices[header.end - 1] < merge.bottom
            for merge in merges
        )
        if _is_units_row(below, rows[header.first : header.end], shape):
            header.units = below
            header.end += 1
            break
        if not is_merged_with_above and not _continues_header(
            below, rows[header.end - 1], rows[header.end + 1 :], shape
        ):
            break
        if not is_merged_with_above and is_complete_header(rows[header.first : header.end], shape):
            header.is_uncertain = True
        header.end += 1
    while may_grow(header.first - 1) and _is_group_row(
        rows[header.first - 1], rows[header.first : header.end], shape
    ):
        header.first -= 1
    return header


def _find_pivot_header(
    rows: list[TextRow], row_indices: Sequence[int], shape: BodyShape
) -> HeaderLayout | None:
    """Finds a pivot table's header: the values' columns are named above, and the labels' in a last row."""
    values_start = min(shape.kinds, default=0)
    label_columns = [i for i in shape.used if i < values_start]
    data_rows = (
        i for i, row in enumerate(rows) if shape.count_matching_cells(row) and not shape.is_labels(row)
    )
    last = next(data_rows, 0) - 1
    if last < 1 or not label_columns or [i for i, cell in enumerate(rows[last]) if cell] != label_columns:
        return None
    first = last
    while first and last - first < MAX_HEADER_ROWS and row_indices[first - 1] == row_indices[first] - 1:
        if not any(rows[first - 1][values_start:]):
            break
        first -= 1
    above = rows[first:last]
    # Otherwise the last row is a section's heading, or a record without values.
    has_free_corner = all(_is_blank_or_caption(row[label_columns[0]]) for row in above)
    has_captions = len(above) > 1 or (
        len(label_columns) > 1 and all(_is_blank_or_caption(row[label_columns[-1]]) for row in above)
    )
    last_data_row = max(i for i, row in enumerate(rows) if shape.count_matching_cells(row))
    all_have_values = all(any(row[values_start:]) for row in rows[last + 1 : last_data_row])
    if above and has_free_corner and has_captions and all_have_values:
        return HeaderLayout(first, last + 1, corner=values_start)
    return None


def _is_blank_or_caption(cell: str) -> bool:
    return not cell or cell.endswith(":")


def _is_remark(row: TextRow, shape: BodyShape) -> bool:
    """Whether the row is a comment, or a line of export details such as `Date:,2026-11-16`."""
    first = next(cell for cell in row if cell)
    marked = first.endswith(":") or (first.startswith(("#", "//")) and first not in PLACEHOLDERS)
    return marked and not any(other[shape.used[0]][:1] == first[0] for other in shape.body[-1:])


def _find_main_row(rows: list[TextRow], shape: BodyShape) -> int | None:
    """Returns the index of the fullest row of labels above the data, or None if there is no header."""
    if len(rows) == 1:
        return None if all(classify_cell(cell) != WORD_KIND for cell in rows[0]) else 0
    if shape.fill == 1:
        return None if shape.count_matching_cells(rows[0]) else 0
    if not shape.kinds:
        return _find_main_row_among_text(rows, shape)

    def is_data(row: TextRow) -> bool:
        is_solid = count_filled_cells(row) >= SOLID_SHARE * shape.fill and shape.count_matching_cells(row) > 0
        return is_solid and not shape.is_labels(row) and not _is_remark(row, shape)

    def rank(position: int) -> tuple[int, bool]:
        # Of two rows that both cover the data, one that is a sentence cut at its commas is a title.
        row = rows[position]
        is_cut_sentence = count_filled_cells(row) > len(shape.used) and max(map(len, row)) > 30
        return sum(bool(row[i]) for i in shape.used), not (is_cut_sentence or _is_remark(row, shape))

    start = next((i for i, row in enumerate(rows) if is_data(row)), len(rows))
    above = [
        i
        for i in range(start)
        if count_filled_cells(rows[i]) > 1 or (len(shape.used) == 2 and rows[i][0] == "")
    ]
    label_rows = [i for i in above if shape.is_labels(rows[i])]
    covering = [
        i
        for i in above
        if (shape.is_wide(rows[i]) or shape.fill == 2) and not shape.count_matching_cells(rows[i])
    ]
    if not label_rows:
        return covering[0] if covering else None
    best = max(label_rows, key=rank)
    # A first row with a gap over a column of numbers is still the header, when the next one is dirty data.
    if covering and covering[0] < best and not shape.is_scale(rows[best]):
        if shape.count_matching_cells(rows[best]):
            return covering[0]
        if best - 1 in covering and _is_first_record(rows[best], rows[best - 1], rows[best + 1 :], shape):
            return best - 1
    return None if _is_remark(rows[best], shape) and not shape.is_wide(rows[best]) else best


def _find_main_row_among_text(rows: list[TextRow], shape: BodyShape) -> int | None:
    wide = [i for i, row in enumerate(rows) if shape.is_wide(row)]
    first = next(
        (i for i in wide if not _is_remark(rows[i], shape) or count_filled_cells(rows[i]) > 2), wide[0]
    )
    if (
        first
        and rows[first - 1][0]
        and _is_first_record(rows[first], rows[first - 1], rows[first + 1 :], shape)
    ):
        first -= 1
    below = [row for row in rows[first + 1 :] if row != rows[first]]
    # A label does not recur among the values under it.
    recurs = any(cell and sum(row[i] == cell for row in below) > 1 for i, cell in enumerate(rows[first]))
    return None if recurs else first


def _is_first_record(row: TextRow, above: TextRow, below: Sequence[TextRow], shape: BodyShape) -> bool:
    """Whether a full row of words is data, and the row above it a header with gaps rather than a title."""
    labels = [cell for cell in above if cell]
    if any(len(cell.split()) > MAX_LABEL_WORDS or re.search(r"\d|:$", cell) for cell in labels):
        return False
    if _is_like_its_column(row, below):
        return True
    # A title may have a word such as "sales" too, but not right above each column of figures.
    names_figures = shape.kinds and all(is_typical_column_label(above[position]) for position in shape.kinds)
    return bool(names_figures or all(map(is_name_or_id_label, labels))) and not any(
        map(is_typical_column_label, row)
    )


def _is_like_its_column(row: TextRow, below: Sequence[TextRow]) -> bool:
    """Whether a cell is a code of the form that most below it have, as P1 is above P2 and P3."""
    for position, cell in enumerate(row):
        form = _DIGITS.sub("0", cell)
        alike = sum(_DIGITS.sub("0", other[position]) == form for other in below)
        if "0" in form and classify_cell(cell) == WORD_KIND and 2 * alike > len(below):
            return True
    return False


def is_complete_header(rows: Sequence[TextRow], shape: BodyShape) -> bool:
    """Whether these rows already give every column of data a name of its own."""
    names = [tuple(row[position] for row in rows) for position in shape.used]
    return all(any(name) for name in names) and len(set(names)) == len(names)


def _is_units_row(row: TextRow, above: Sequence[TextRow], shape: BodyShape) -> bool:
    if (
        not shape.mismatched_cells(row)
        or shape.count_matching_cells(row)
        or not all(UNIT_PATTERN.fullmatch(cell) for cell in row if cell)
    ):
        return False
    names = [tuple(upper[i] for upper in above) for i, cell in enumerate(row) if cell]
    return all(any(name) for name in names) and len(set(names)) == len(names)


def _continues_header(row: TextRow, above: TextRow, below: Sequence[TextRow], shape: BodyShape) -> bool:
    """Whether a row under the header is more header rather than data."""
    first = shape.used[0]
    indented = row[first] in ("", above[first])
    if shape.is_scale(row):
        return indented
    mismatched = shape.mismatched_cells(row)
    if not mismatched or shape.count_matching_cells(row) or _is_like_its_column(row, below):
        return False
    if any(
        row[i] == other[i] for other in below[MAX_HEADER_ROWS:] for i in shape.kinds if row[i] in mismatched
    ):
        return False
    if indented:
        return len(mismatched) > 1 or not is_complete_header([above], shape)
    distinct = len(set(mismatched)) > 1 and len(mismatched) == len(shape.kinds)
    return distinct and (len(mismatched) > 2 or not is_complete_header([above], shape))


def _is_group_row(row: TextRow, header: Sequence[TextRow], shape: BodyShape) -> bool:
    """Whether a row over the header tells apart columns that the header alone does not."""
    cells = [i for i, cell in enumerate(row) if cell]
    if _is_remark(row, shape) or cells == [shape.used[0]] or cells[0] < shape.used[0]:
        return False
    names = {i: tuple(lower[i] for lower in header) for i in shape.used}
    counts = Counter(names.values())
    unclear = [i for i, name in names.items() if counts[name] > 1 or not any(name)]
    if len(cells) == 1 and re.search(r"단위|(?i:\bunits?\b)", row[cells[0]]):
        return False
    return any(row[i] for i in unclear) or (len(cells) > 1 and len(unclear) > 1)


def join_labels(
    rows: Sequence[TextRow], row_indices: Sequence[int], merges: Sequence[MergedRange]
) -> TextRow:
    """Joins a header's rows into one label for each column.

    A group's name runs right until the next group, and the column's own name follows it.
    """
    width = len(rows[0])
    parts: list[TextRow] = [[] for _ in range(width)]
    starts: set[int] = set()
    for depth, (row, number) in enumerate(zip(rows, row_indices, strict=True)):
        spans = {merge.left: merge.right for merge in merges if merge.top == number}
        group, reach = "", -1
        for position, cell in enumerate(row):
            has_child = any(lower[position] for lower in rows[depth + 1 :])
            if cell:
                group = tidy_label(cell)
                reach = spans.get(position, width if has_child and not spans else position)
            elif position in starts or position > reach or not (has_child or spans):
                group = ""
            if group and group not in parts[position][-1:]:
                parts[position].append(group)
        starts |= {i for i, cell in enumerate(row) if cell and (i == 0 or cell != row[i - 1])}
    return [" ".join(names) for names in parts]

"""Finds the rows of printed tables, and the cells in them that label a row and do not measure it."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import dropwhile

from threadframe._language.column_labels import is_id_label

# A line that pandas prints around a table: "[5 rows x 2 columns]", "dtype: int64", "...", a rule.
_NOT_A_ROW = (
    r"\s*(?:\[?[\d,]+ rows? [x×] [\d,]+ columns?.*|(?:Name|Length|Freq|dtype|Warning): .*"
    r"|\.{2,}.*|….*|\[.*\]|\(.*\)|[-|:+= ]+)"
)
# A label and its figure in a statsmodels summary: "R-squared:    0.93".
_FIGURE = r"\S:  +\S"
_BAR = " | "
# An empty result: "Empty DataFrame", "[]", "no rows".
_EMPTY = r"(?m)^(?:Empty DataFrame|Series\(\[\]|\[\]$|\{\}$|set\(\)$)|(?i:\bno rows\b)"
# The inside of an innermost list, set or dict: ['a', 'b'].
_COLLECTION = r"[\[{]([^\[\]{}]+)[\]}]"
# A line that is a list of dicts or tuples, and what parts two of those: [(1, 2), (3, 4)].
_RECORD_LIST = r"(?m)^\[[{(].*"
_BETWEEN_RECORDS = r"[})], [{(]"
# Names with commas and no spaces between them: id,name,qty.
_CSV_HEADER = r"[^,]*(?:,[^\s\d,][^,]*)+"
_NUMBER_CELL = r"(?:^|\s)-?\d[\d.,]*(?:\s|$)"
# Two spaces, a tab, a bar, or a word between two numbers, as in "0 tea 5".
_SEVERAL_CELLS = r"  |[\t|]|\d \S+ \d"
# A whole number after its label, as a Series prints it: "order_id    17".
_LABELLED_INTEGER = r"(\S+?):?\s+(\d+)"
# A row's index, before its first cell: "3  tea".
_ROW_INDEX = r"(\d+)(?:  +|\t)\S"


@dataclass(frozen=True)
class Row:
    """A row of a printed table, by its position in the text."""

    start: int
    end: int
    words: frozenset[str]
    """The names and ids in the row, in lower case."""


@dataclass
class PrintedLayout:
    """The structure of the tables and lists that are printed in a text."""

    row_counts: set[int] = field(default_factory=set)
    """The length of each table or list."""
    label_spans: list[tuple[int, int]] = field(default_factory=list)
    """Where row indexes and the cells of id columns are."""
    rows: list[Row] = field(default_factory=list)
    headings: set[str] = field(default_factory=set)
    cells: list[tuple[int, int, str]] = field(default_factory=list)
    """The start, the end and the heading of each cell that stands between bars."""

    def heading_at(self, position: int) -> str:
        """The heading of the cell at `position`; blank outside a table with bars."""
        cell = bisect_right(self.cells, position, key=lambda cell: cell[0]) - 1
        return self.cells[cell][2] if cell >= 0 and position < self.cells[cell][1] else ""

    def words_at(self, position: int) -> frozenset[str]:
        """The words of the table row at `position`; none outside a table."""
        row = bisect_right(self.rows, position, key=lambda row: row.start) - 1
        return self.rows[row].words if row >= 0 and position < self.rows[row].end else frozenset()


@dataclass(frozen=True)
class _Line:
    """A line of the text, and the position where it starts."""

    start: int
    text: str

    def cells(self, pattern: str) -> list[re.Match[str]]:
        return list(re.finditer(pattern, self.text))


def read_printed_layout(text: str) -> PrintedLayout:
    """Reads the tables and lists in a cell's output."""
    layout = PrintedLayout()
    if re.search(_EMPTY, text):
        layout.row_counts.add(0)
    for items in re.findall(_COLLECTION, text):
        if "," in items or items[0] in "'\"":
            layout.row_counts.add(items.count(",") + 1)
    for records in re.findall(_RECORD_LIST, text):
        layout.row_counts.add(len(re.findall(_BETWEEN_RECORDS, records)) + 1)
    block: list[_Line] = []
    position = 0
    for line in [*text.split("\n"), ""]:
        if not line.strip():
            _read_block(block, layout)
            block = []
        elif _is_row(line):
            # Cells between bars make a table of their own, whatever is printed around it.
            if block and (_BAR in line) != (_BAR in block[-1].text):
                _read_block(block, layout)
                block = []
            block.append(_Line(position, line))
        position += len(line) + 1
    return layout


def csv_commas_to_tabs(text: str) -> str:
    """Puts tabs for the commas of comma-separated rows, in which "3,300" is two cells."""
    lines = text.split("\n")
    for position, header in enumerate(lines[:2]):
        if re.fullmatch(_CSV_HEADER, header):
            commas = header.count(",")
            rows = [row.replace(",", "\t") if row.count(",") == commas else row for row in lines[position:]]
            return "\n".join(lines[:position] + rows)
    return text


def _is_row(line: str) -> bool:
    if _BAR in line:
        return bool(line.strip("-|:+= ")) and not re.match(r"\[?[\d,]+ rows? [x×] ", line)
    return not re.fullmatch(_NOT_A_ROW, line)


def _read_block(lines: list[_Line], layout: PrintedLayout) -> None:
    """Adds to the layout a run of lines that may be one table."""
    # A caption or prose may come before a table.
    lines = list(dropwhile(lambda line: _BAR not in line.text and line.text.endswith((":", ".")), lines))
    if not lines:
        return
    header, rows = _split_header(lines)
    if len(lines) > 1 and rows:
        layout.row_counts.add(len(rows))
        # A column of names may or may not have a heading.
        if lines[0].text != "value" and not any(re.search(r"[\d|]", line.text) for line in lines):
            layout.row_counts.add(len(lines))
    _mark_rows(rows, layout)
    if header:
        layout.headings |= _name_words(lines[0].text)
        _mark_id_columns(header, rows, layout)
        _mark_cells(header, rows, layout)
    index_is_named = header is not None and (header is not lines[0] or not header.text.startswith(" "))
    if not index_is_named:
        _mark_row_index(header, rows, layout)
    for line in lines:
        record = re.fullmatch(_LABELLED_INTEGER, line.text)
        if record and _is_id_heading(record[1]):
            layout.label_spans.append((line.start + record.start(2), line.start + record.end(2)))


def _split_header(lines: list[_Line]) -> tuple[_Line | None, list[_Line]]:
    """The last line of a table's header, if it has one, and its rows."""
    first, *rest = lines
    if _BAR not in first.text and re.search(_NUMBER_CELL, first.text):
        return None, lines
    # pandas prints the name of a frame's index on a line of its own, padded with blanks.
    if first.text.startswith(" ") and rest and re.fullmatch(r"[^\d\s]\D*  ", rest[0].text):
        return rest[0], rest[1:]
    return first, rest


def _mark_rows(rows: list[_Line], layout: PrintedLayout) -> None:
    if len(rows) < 2 or not all(re.search(_SEVERAL_CELLS, row.text) for row in rows):
        return
    # A model's summary sets unrelated figures side by side, around a table with a heading of its own.
    if any(len(re.findall(_FIGURE, row.text)) > 1 for row in rows):
        rows = [row for row in rows if not re.search(rf"{_FIGURE}|^ ", row.text)]
    layout.rows += [Row(row.start, row.start + len(row.text), _name_words(row.text)) for row in rows]


def _is_id_heading(heading: str) -> bool:
    return is_id_label(heading) or heading.lower() == "index"


def _name_words(line: str) -> frozenset[str]:
    cells = re.findall(r"[^\s|:]+", line.casefold())
    return frozenset(cell for cell in cells if cell[0].isalpha() and cell not in ("nan", "true", "false"))


def _mark_row_index(header: _Line | None, rows: list[_Line], layout: PrintedLayout) -> None:
    spans = []
    for row in rows:
        if index := re.match(_ROW_INDEX, row.text):
            spans.append((row.start, row.start + index.end(1)))
    if not spans or len(spans) < len(rows) - 1:
        return
    # The header is blank above an index. Above a first column, its label ends where the values do.
    if header and header.text[: max(end - start for start, end in spans)].strip():
        return
    layout.label_spans += spans


def _mark_cells(header: _Line, rows: list[_Line], layout: PrintedLayout) -> None:
    if _BAR not in header.text:
        return
    headings = header.text.split("|")
    for row in rows:
        if len(cells := row.cells(r"[^|]+")) == len(headings):
            for cell, heading in zip(cells, headings, strict=True):
                layout.cells.append((row.start + cell.start(), row.start + cell.end(), heading.strip()))


def _mark_id_columns(header: _Line, rows: list[_Line], layout: PrintedLayout) -> None:
    cell_pattern = r"[^\t|]+" if re.search(r"[\t|]", header.text) else r"\S+"
    labels = header.cells(cell_pattern)
    id_columns = [position for position, label in enumerate(labels) if _is_id_heading(label[0].strip())]
    if not id_columns:
        return
    ends = {labels[column].end() for column in id_columns}
    for row in rows:
        cells = row.cells(cell_pattern)
        if len(cells) == len(labels):
            id_cells = [cells[column] for column in id_columns]
        else:
            # Some cell holds a space, or there is an index: go by where the right-aligned columns end.
            id_cells = [cell for cell in cells if cell.end() in ends]
            if id_columns[0] == 0 and not header.text.startswith(" ") and len(labels) == 1:
                id_cells = cells[:1]
        layout.label_spans += [(row.start + cell.start(), row.start + cell.end()) for cell in id_cells]

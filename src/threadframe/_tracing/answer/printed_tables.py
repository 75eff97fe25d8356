"""Find the rows of printed tables, and the cells in them that label a row instead of measuring it."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import dropwhile

from threadframe._language.column_labels import is_id_label

_NOT_A_ROW = (
    r"\s*(?:\[?[\d,]+ rows? [x×] [\d,]+ columns?.*|(?:Name|Length|Freq|dtype|Warning): .*"
    r"|\.{2,}.*|….*|\[.*\]|\(.*\)|[-|:+= ]+)"
)
_FIGURE = r"\S:  +\S"
_BAR = " | "
_EMPTY = r"(?m)^(?:Empty DataFrame|Series\(\[\]|\[\]$|\{\}$|set\(\)$)|(?i:\bno rows\b)"


@dataclass(frozen=True)
class Row:
    start: int
    end: int
    words: frozenset[str]
    """The names and ids in the row, in lower case."""


@dataclass
class PrintedLayout:
    row_counts: set[int] = field(default_factory=set)
    label_spans: list[tuple[int, int]] = field(default_factory=list)
    """Where row indexes and the cells of id columns are."""
    rows: list[Row] = field(default_factory=list)
    headings: set[str] = field(default_factory=set)
    cells: list[tuple[int, int, str]] = field(default_factory=list)
    """The start, the end and the heading of each cell that stands between bars."""

    def heading_at(self, position: int) -> str:
        cell = bisect_right(self.cells, position, key=lambda cell: cell[0]) - 1
        return self.cells[cell][2] if cell >= 0 and position < self.cells[cell][1] else ""

    def words_at(self, position: int) -> frozenset[str]:
        """The words of the table row at `position`; none outside a table."""
        row = bisect_right(self.rows, position, key=lambda row: row.start) - 1
        return self.rows[row].words if row >= 0 and position < self.rows[row].end else frozenset()


@dataclass(frozen=True)
class _Line:
    start: int
    text: str

    def cells(self, pattern: str) -> list[re.Match[str]]:
        return list(re.finditer(pattern, self.text))


def read_printed_layout(text: str) -> PrintedLayout:
    layout = PrintedLayout()
    if re.search(_EMPTY, text):
        layout.row_counts.add(0)
    for items in re.findall(r"[\[{]([^\[\]{}]+)[\]}]", text):
        if "," in items or items[0] in "'\"":
            layout.row_counts.add(items.count(",") + 1)
    for records in re.findall(r"(?m)^\[[{(].*", text):
        layout.row_counts.add(len(re.findall(r"[})], [{(]", records)) + 1)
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
    """In comma-separated rows, "3,300" is two cells: the same text with tabs between them."""
    lines = text.split("\n")
    for position, header in enumerate(lines[:2]):
        if re.fullmatch(r"[^,]*(?:,[^\s\d,][^,]*)+", header):
            commas = header.count(",")
            rows = [row.replace(",", "\t") if row.count(",") == commas else row for row in lines[position:]]
            return "\n".join(lines[:position] + rows)
    return text


def _is_row(line: str) -> bool:
    if _BAR in line:
        return bool(line.strip("-|:+= ")) and not re.match(r"\[?[\d,]+ rows? [x×] ", line)
    return not re.fullmatch(_NOT_A_ROW, line)


def _read_block(lines: list[_Line], layout: PrintedLayout) -> None:
    # A caption or prose may come before a table.
    lines = list(dropwhile(lambda line: _BAR not in line.text and line.text.endswith((":", ".")), lines))
    if not lines:
        return
    first = lines[0]
    has_header = _BAR in first.text or not re.search(r"(?:^|\s)-?\d[\d.,]*(?:\s|$)", first.text)
    rows = lines[has_header:]
    index_is_named = has_header and not first.text.startswith(" ")
    # pandas prints the name of a frame's index on a line of its own, padded with blanks.
    if has_header and not index_is_named and rows and re.fullmatch(r"[^\d\s]\D*  ", rows[0].text):
        first, rows, index_is_named = rows[0], rows[1:], True
    if len(lines) > 1 and rows:
        layout.row_counts.add(len(rows))
        # A column of names may or may not have a heading.
        if lines[0].text != "value" and not any(re.search(r"[\d|]", line.text) for line in lines):
            layout.row_counts.add(len(lines))
    if len(rows) > 1 and all(re.search(r"  |[\t|]|\d \S+ \d", row.text) for row in rows):
        # A model's summary sets unrelated figures side by side, around a table with a heading of its own.
        summary = any(len(re.findall(_FIGURE, row.text)) > 1 for row in rows)
        named = [row for row in rows if not (summary and re.search(rf"{_FIGURE}|^ ", row.text))]
        layout.rows += [Row(row.start, row.start + len(row.text), _words(row.text)) for row in named]
    if has_header:
        layout.headings |= _words(lines[0].text)
        _mark_id_columns(first, rows, layout)
        _mark_cells(first, rows, layout)
    if not index_is_named:
        _mark_row_index(first if has_header else None, rows, layout)
    for line in lines:
        record = re.fullmatch(r"(\S+?):?\s+(\d+)", line.text)
        if record and _labels_rows(record[1]):
            layout.label_spans.append((line.start + record.start(2), line.start + record.end(2)))


def _labels_rows(heading: str) -> bool:
    return is_id_label(heading) or heading.lower() == "index"


def _words(line: str) -> frozenset[str]:
    cells = re.findall(r"[^\s|:]+", line.casefold())
    return frozenset(cell for cell in cells if cell[0].isalpha() and cell not in ("nan", "true", "false"))


def _mark_row_index(header: _Line | None, rows: list[_Line], layout: PrintedLayout) -> None:
    indexes = [re.match(r"(\d+)(?:  +|\t)\S", row.text) for row in rows]
    spans = [(row.start, row.start + len(m[1])) for row, m in zip(rows, indexes, strict=True) if m]
    if not spans or len(spans) < len(rows) - 1:
        return
    # The header is blank above an index. Above a first column, its label ends where the values do.
    if header and header.text[: max(end - start for start, end in spans)].strip():
        return
    layout.label_spans += spans


def _mark_cells(header: _Line, rows: list[_Line], layout: PrintedLayout) -> None:
    headings = header.text.split("|")
    for row in rows if _BAR in header.text else ():
        if len(cells := row.cells(r"[^|]+")) == len(headings):
            for cell, heading in zip(cells, headings, strict=True):
                layout.cells.append((row.start + cell.start(), row.start + cell.end(), heading.strip()))


def _mark_id_columns(header: _Line, rows: list[_Line], layout: PrintedLayout) -> None:
    cell = r"[^\t|]+" if re.search(r"[\t|]", header.text) else r"\S+"
    labels = header.cells(cell)
    id_columns = [n for n, label in enumerate(labels) if _labels_rows(label[0].strip())]
    if not id_columns:
        return
    ends = {labels[column].end() for column in id_columns}
    for row in rows:
        cells = row.cells(cell)
        if len(cells) == len(labels):
            chosen = [cells[column] for column in id_columns]
        else:
            # Some cell holds a space, or there is an index: go by where the right-aligned columns end.
            chosen = [found for found in cells if found.end() in ends]
            if id_columns[0] == 0 and not header.text.startswith(" ") and len(labels) == 1:
                chosen = cells[:1]
        layout.label_spans += [(row.start + found.start(), row.start + found.end()) for found in chosen]

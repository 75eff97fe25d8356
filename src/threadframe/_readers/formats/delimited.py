"""Separated text: finding its dialect, and splitting it into a grid."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from threadframe._notices.notice import Notice
from threadframe._readers.grid import TextGrid, grid_from_rows
from threadframe._readers.progress import (
    LONG_COLUMN_ROWS,
    ProgressCallback,
    ignore_progress,
    iter_with_progress,
    map_with_progress,
    scale_progress,
)
from threadframe._readers.size_limits import check_shape
from threadframe._readers.text_arrays import ARROW_TEXT, GrowingColumn, buffer_as_array, find_bytes_present
from threadframe._settings import Limits
from threadframe._text import FORMULA_START, format_count

SAMPLE_BYTES = 256 * 1024
SAMPLE_ROWS = 300
BLOCK_BYTES = 16 * 1024 * 1024
PIECE_BYTES = 2 * 1024 * 1024
COLUMNS_PER_PIECE = 100
MAX_RAGGED_ROWS = 20_000
ALIGNED = "  "
"""Stands for any run of two or more spaces."""
# On a tie the earlier wins: commas are far more common inside values than the others are.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
RARE_SEPARATORS = {"\x1f": "unit separators", "^": "carets", ALIGNED: "runs of spaces", " ": "spaces"}
_SEP_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_FENCE = re.compile(rb"\s*```\w*[ \t]*(?=[\r\n])")
_COMMA_NUMBER = re.compile(r"\D{0,2}(\d{1,3}(,\d{3})+(\.\d+)?|[\d.]+(,\d{1,2})?)\D{0,2}")
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_RULE = re.compile(r"[\s|+:]*[-=]{3}[-=\s|+:]*")


@dataclass(frozen=True)
class CsvDialect:
    separator: str
    """Empty for a file of one column."""
    quote: str = '"'
    backslash: bool = False

    @property
    def padding(self) -> str:
        """What may stand outside a cell's quotes. Exports add a tab to stop Excel from retyping the cell."""
        return " " if self.separator == "\t" else " \t"

    @property
    def quoted(self) -> str:
        """A pattern for what stands between a cell's quotes."""
        quote = self.quote
        if self.backslash:
            return rf"(?:[^{quote}\\]++|\\.|{quote}{quote})*+"
        return rf"(?:[^{quote}]++|{quote}{quote})*+"

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """One cell and what ends it. Unlike csv.reader, it lets no stray quote swallow the rows below."""
        quote, inner = self.quote, self.quoted
        if self.separator.startswith(" "):
            separator = f" {{{len(self.separator)},}}+"
            plain, pad = rf"(?:(?!{separator})[^\r\n])*+", ""
        else:
            separator = re.escape(self.separator) or "(?!)"
            pad = f"[{self.padding}]*+"
            plain = rf'="[^"\r\n]*+"{pad}|[^{re.escape(self.separator)}\r\n]*+'
        if self.backslash:
            plain = rf"(?:\\[^\r\n]|(?!{separator})[^\r\n])*+"
        loose = rf"(?:(?!{separator} *{quote})[^\r\n])*?"
        return re.compile(
            rf"(?:[{self.padding}]*+{quote}({inner}|{loose}){quote}{pad}|({plain}))(?:({separator})|\r\n|\n|\r|\Z)",
            re.DOTALL,
        )

    def split(self, text: str, most_rows: int | None = None) -> tuple[list[list[str]], list[int]]:
        """The rows, and the positions of those with a quote that never closes."""
        if self.separator.startswith(" "):
            text = "\n".join(line.strip(" ") for line in re.split(r"\r\n|\n|\r", text))
        rows: list[list[str]] = []
        row: list[str] = []
        unclosed = []
        quote = self.quote
        for match in self.pattern.finditer(text):
            quoted, cell, more = match.groups()
            if quoted is not None:
                cell = quoted.replace(quote * 2, quote)
            elif cell.startswith(quote) and cell.count(quote) == 1:
                unclosed.append(len(rows))
            row.append(re.sub(r"\\([\\\"',;|\t])", r"\1", cell) if self.backslash and "\\" in cell else cell)
            if more is None:
                rows.append(row)
                row = []
                if match.end() == len(text) or len(rows) == most_rows:
                    break
        return rows, unclosed


def read_delimited(
    data: bytes, separator: str | None, limits: Limits, advance: ProgressCallback = ignore_progress
) -> tuple[TextGrid, list[Notice]]:
    """`data` is UTF-8."""
    data, dialect, width, notices = find_dialect(data, separator, limits)
    grid = parse_with_arrow(data, dialect, width, limits, advance) if len(data) > SAMPLE_BYTES else None
    if grid is None:
        grid, remarks = parse_with_regex(data, dialect, limits)
        notices += remarks
    grid.separator = dialect.separator
    return grid, notices


def find_dialect(
    data: bytes, separator: str | None, limits: Limits
) -> tuple[bytes, CsvDialect, int, list[Notice]]:
    """Also gives the text without its wrappers, and how many cells a row usually has."""
    # Wrappers are blanked, not removed, so that row numbers stay those of the file.
    if fence := _FENCE.match(data):
        data = data[fence.end() :].rstrip().removesuffix(b"```")
    if declared := _SEP_LINE.match(data):
        separator = separator or declared[1].decode()
        data = data[declared.end() :]
    sample = _sample(data)
    dialect = _refined(CsvDialect(separator), sample) if separator else _sniff(sample)
    width = _usual_width(_sample_rows(dialect, sample))
    check_shape(0, width, limits)
    notices = []
    if dialect.separator not in ("", ","):
        name = (SEPARATORS | RARE_SEPARATORS).get(dialect.separator, repr(dialect.separator))
        notices.append(Notice("read", f"Columns are separated by {name}."))
    return data, dialect, width, notices


def parse_with_regex(data: bytes, dialect: CsvDialect, limits: Limits) -> tuple[TextGrid, list[Notice]]:
    rows, unclosed = dialect.split(data.decode())
    if dialect.separator in ("|", " ", ALIGNED):
        rows = [[""] if _RULE.fullmatch("".join(row)) else row for row in rows]
    grid = _without_apostrophes(grid_from_rows(rows, limits))
    grid.widths = np.array([len(row) for row in rows], np.intp)
    if not unclosed:
        return grid, []
    message = (
        f"{format_count(len(set(unclosed)), 'row')} had a quote that never closes, first row "
        f"{unclosed[0] + 1:,}. It was kept as text; check that the file is complete."
    )
    return grid, [Notice("quotes", message)]


def is_delimited_table(data: bytes) -> bool:
    """Whether a .txt file holds a table rather than prose."""
    if _SEP_LINE.match(data):
        return True
    sample = _sample(data)
    dialect = _sniff(sample)
    rows = _sample_rows(dialect, sample)
    width = _usual_width(rows)
    if width == 1:
        return len(rows) > 2 and all(_PLAIN_NUMBER.fullmatch(row[0].strip()) for row in rows[1:])
    regular = [row for row in rows if len(row) == width]
    if len(regular) < max(2, 0.6 * len(rows)):
        return False
    if _has_number_column(regular):
        return True
    sentences = sum(row[-1].rstrip().endswith((".", "?", "!", "다", "요")) for row in regular)
    spaced = all(cell.startswith(" ") for row in regular for cell in row[1:])
    indented = not any(row[0].strip(" -*•.)0123456789") for row in regular)
    prose = spaced and dialect.separator in ",;" and (sentences > 0 or width == 2)
    return not (prose or (indented and width == 2) or sentences == len(regular))


def _sample(data: bytes) -> str:
    text = data[:SAMPLE_BYTES].decode("utf-8", "ignore")
    end = max(text.rfind("\n"), text.rfind("\r"))
    return text[:end] if len(data) > SAMPLE_BYTES and end > 0 else text


def _sample_rows(dialect: CsvDialect, sample: str) -> list[list[str]]:
    rows = dialect.split(sample, SAMPLE_ROWS)[0]
    return [row for row in rows if len(row) > 1 or (row[0].strip() and not _RULE.fullmatch(row[0]))]


def _usual_width(rows: list[list[str]]) -> int:
    counts = Counter(len(row) for row in rows if len(row) > 1)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _regularity(dialect: CsvDialect, sample: str) -> float:
    """From 0 to 1: how much the sample looks like a table in this dialect."""
    rows = _sample_rows(dialect, sample)
    width = _usual_width(rows)
    if width == 1:
        return 0
    wide = [row for row in rows if len(row) > 1]
    regular = sum(len(row) == width for row in rows)
    if len(rows[0]) == 1 and len(wide) < len(rows) / 2 and (regular < 2 or width == 2):
        return 0
    # A wrong separator cuts through quoted cells, and leaves their quotes or the true separator behind.
    cells = [cell for row in wide for cell in row]
    cut = sum((cell[:1] == '"') != (cell[-1:] == '"') or "\t" in cell.strip() for cell in cells)
    if dialect.separator == "\t":
        # A tab that always touches a comma pads the cells; it does not part them.
        for mark in ",;":
            if all(a.endswith(mark) or b.startswith(mark) or not b for row in wide for a, b in pairwise(row)):
                cut += sum(mark in cell for cell in cells)
    return (regular + len(wide)) / (2 * len(rows)) - cut / len(cells) / 2


def _sniff(sample: str) -> CsvDialect:
    dialects = [_refined(CsvDialect(separator), sample) for separator in SEPARATORS if separator in sample]
    scores = {dialect: _regularity(dialect, sample) for dialect in dialects}
    best = max(scores, key=scores.__getitem__, default=None)
    if best and scores[best] > 0.9 and not _is_one_number_column(best, sample):
        return best
    for separator in RARE_SEPARATORS:
        if separator in sample and _regularity(rare := CsvDialect(separator), sample) > 0.9:
            rows = _sample_rows(rare, sample)
            # Single spaces also part the words of one column, so they need more evidence.
            even = len(rows[0]) == _usual_width(rows) and _has_number_column(rows)
            if len(rows) > 1 and (separator != " " or (even and not (best and scores[best] > 0.5))):
                return rare
    if best and scores[best] > 0 and not _is_one_number_column(best, sample):
        return best
    return CsvDialect("")


def _refined(dialect: CsvDialect, sample: str) -> CsvDialect:
    """Backslashes and single quotes are ordinary text unless they explain the rows better."""
    options = [dialect]
    if f"\\{dialect.separator}" in sample or '\\"' in sample:
        escaped = replace(dialect, backslash=True)
        inner_quotes = re.search(rf'\\"[^{re.escape(dialect.separator)}\r\n]', sample) and '\\""' not in (
            re.sub(rf'\\""(?=[{re.escape(dialect.separator)}\r\n]|$)', "", sample)
        )
        options.insert(0 if inner_quotes else 1, escaped)
    if f"'{dialect.separator}" in sample or f"{dialect.separator}'" in sample:
        all_quoted = sample.startswith("'") and f"'{dialect.separator}'" in sample
        options.insert(0 if all_quoted else len(options), replace(dialect, quote="'"))
    return max(options, key=lambda option: _regularity(option, sample)) if len(options) > 1 else dialect


def _is_one_number_column(dialect: CsvDialect, sample: str) -> bool:
    """A lone label above 1,250 or 19,67 is one column, not a title above two."""
    if dialect.separator != ",":
        return False
    lines = [line.strip() for line in sample.splitlines()[:SAMPLE_ROWS] if line.strip()]
    return "," not in lines[0] and all(_COMMA_NUMBER.fullmatch(line) for line in lines[1:])


def _has_number_column(rows: list[list[str]]) -> bool:
    return len(rows) > 1 and any(
        all(_PLAIN_NUMBER.fullmatch(cell.strip()) for cell in column)
        for column in zip(*rows[1:], strict=False)
    )


def parse_with_arrow(
    data: bytes, dialect: CsvDialect, width: int, limits: Limits, advance: ProgressCallback
) -> TextGrid | None:
    """Arrow's parser, where it is sure to agree with ours. None sends the file the slow way."""
    separator = dialect.separator
    if dialect != CsvDialect(separator) or separator in ("", " ", ALIGNED) or not separator.isascii():
        return None
    # Each piece of each column costs a little Python, so a wide file gets longer pieces.
    spans = _spans(data, PIECE_BYTES * (1 + width // COLUMNS_PER_PIECE))
    # Pieces that are each well quoted were not cut inside a cell.
    if not all(map_with_progress(lambda span: _is_well_quoted(data, span, dialect), spans, ignore_progress)):
        spans = [(0, len(data))]
        if not _is_well_quoted(data, spans[0], dialect):
            return None
    set_aside: list[int] = []
    ragged: dict[int, list[str]] = {}
    columns = [GrowingColumn() for _ in range(width)]
    height = 0
    pieces = iter_with_progress(
        lambda span: _parse(data, span, dialect, width, set_aside),
        spans,
        scale_progress(advance, 0, 0.9),
        pa.cpu_count(),
    )
    try:
        for (table, rows), (_, end) in zip(pieces, spans, strict=True):
            ragged |= {height + number: row for number, row in rows.items()}
            height += table.num_rows + len(rows)
            for column, cells in zip(columns, table.columns, strict=True):
                for chunk in cells.chunks:
                    column.extend(chunk, end / len(data))
    except pa.ArrowInvalid:
        return None
    long = height >= LONG_COLUMN_ROWS
    grid = TextGrid(
        map_with_progress(GrowingColumn.finish, columns, scale_progress(advance, 0.9, 1), threads=long)
    )
    return _without_apostrophes(_with_ragged_rows(grid, ragged, limits) if ragged else grid)


def _without_apostrophes(grid: TextGrid) -> TextGrid:
    """An export puts one before a text that a spreadsheet would run, such as +8210."""
    for position, cells in enumerate(grid.columns):
        if find_bytes_present(cells, {ord("'")}):
            grid.columns[position] = pc.replace_substring_regex(cells, f"^'({FORMULA_START})", r"\1")
    return grid


def _spans(data: bytes, size_bytes: int) -> list[tuple[int, int]]:
    """Runs of whole lines. Arrow's own threads would not say where a ragged row was."""
    spans = []
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + size_bytes) + 1
        # Arrow drops a byte order mark that opens its input.
        while end and data.startswith(codecs.BOM_UTF8, end):
            end = data.find(b"\n", end) + 1
        spans.append((start, end or len(data)))
        start = end or len(data)
    return spans


def _parse(
    data: bytes, span: tuple[int, int], dialect: CsvDialect, width: int, set_aside: list[int]
) -> tuple[pa.Table, dict[int, list[str]]]:
    """The regular rows, and the others by position. `set_aside` counts those for the whole file."""
    ragged: dict[int, list[str]] = {}

    def keep_apart(row: csv.InvalidRow) -> str:
        ragged[row.number - 1] = dialect.split(row.text)[0][0]
        set_aside.append(row.number)
        return "skip" if len(set_aside) <= MAX_RAGGED_ROWS else "error"

    names = [str(position) for position in range(width)]
    table = csv.read_csv(
        pa.BufferReader(pa.py_buffer(data)[span[0] : span[1]]),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=BLOCK_BYTES),
        csv.ParseOptions(
            delimiter=dialect.separator,
            newlines_in_values=data.find(b'"', *span) >= 0,
            ignore_empty_lines=False,
            invalid_row_handler=keep_apart,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, ARROW_TEXT), check_utf8=False),
    )
    return table, ragged


def _is_well_quoted(data: bytes, span: tuple[int, int], dialect: CsvDialect) -> bool:
    if data.find(b'"', *span) < 0:
        return True
    ends, pad = rf"\x{ord(dialect.separator):02x}\r\n", dialect.padding
    plain = rf'(?:[^"={pad}{ends}]|=[^"{ends}]|="[^"{ends}]*")[^{ends}]*|='
    cell = rf'(?:"(?:[^"]|"")*"[{pad}]*|[{pad}]*(?:{plain})?)'
    piece = buffer_as_array(pa.py_buffer(data)[span[0] : span[1]])
    return bool(pc.match_substring_regex(piece, rf"\A{cell}(?:[{ends}]{cell})*\z")[0].as_py())


def _with_ragged_rows(grid: TextGrid, ragged: dict[int, list[str]], limits: Limits) -> TextGrid:
    height, width = grid.height + len(ragged), len(grid.columns)
    widths = np.full(height, width, np.intp)
    widths[list(ragged)] = [len(row) for row in ragged.values()]
    check_shape(height, int(widths.max()), limits)
    extra = grid_from_rows([row + [""] * (width - len(row)) for row in ragged.values()], limits)
    order = np.empty(height, np.intp)
    order[widths == width] = np.arange(grid.height)
    order[widths != width] = np.arange(grid.height, height)
    padding = [pa.repeat(pa.scalar("", ARROW_TEXT), grid.height)] * (len(extra.columns) - width)
    pairs = zip(grid.columns + padding, extra.columns, strict=True)
    return TextGrid([pa.concat_arrays(list(pair)).take(order) for pair in pairs], widths=widths)

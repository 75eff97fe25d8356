"""Finds the dialect of delimited text, such as CSV, and splits the text into a grid."""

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

from threadframe._notices import reading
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
from threadframe._readers.text_arrays import (
    ARROW_TEXT,
    GrowingColumn,
    blank_cells,
    buffer_as_array,
    find_bytes_present,
)
from threadframe._settings import Limits
from threadframe._text import FORMULA_START

SAMPLE_BYTES = 256 * 1024
SAMPLE_ROWS = 300
BLOCK_BYTES = 16 * 1024 * 1024
PIECE_BYTES = 2 * 1024 * 1024
COLUMNS_PER_PIECE = 100
MAX_RAGGED_ROWS = 20_000
ALIGNED = "  "
"""Stands for any run of two or more spaces."""
# On a tie the earlier wins: commas are far more common inside values than the others are.
SEPARATORS = {"\t": reading.TABS, ";": reading.SEMICOLONS, "|": reading.BARS, ",": reading.COMMAS}
RARE_SEPARATORS = {
    "\x1f": reading.UNIT_SEPARATORS,
    "^": reading.CARETS,
    ALIGNED: reading.RUNS_OF_SPACES,
    " ": reading.SPACES,
}
_SEP_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_CODE_FENCE = re.compile(rb"\s*```\w*[ \t]*(?=[\r\n])")
_COMMA_NUMBER = re.compile(r"\D{0,2}(\d{1,3}(,\d{3})+(\.\d+)?|[\d.]+(,\d{1,2})?)\D{0,2}")
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_RULED_LINE = re.compile(r"[\s|+:]*[-=]{3}[-=\s|+:]*")


@dataclass(frozen=True)
class CsvDialect:
    """How a delimited file separates, quotes and escapes its cells."""

    separator: str
    """Empty for a file of one column."""
    quote: str = '"'
    backslash: bool = False

    @property
    def padding(self) -> str:
        """The characters that may stand outside a cell's quotes.

        Exports add a tab to stop Excel from retyping the cell.
        """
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
        """A pattern for one cell. Its groups are the quoted text, the plain text and the separator after it.

        Unlike csv.reader, it lets no stray quote swallow the rows below.
        """
        quote = self.quote
        if self.separator.startswith(" "):
            separator = f" {{{len(self.separator)},}}+"
            pad = ""
            plain = rf"(?:(?!{separator})[^\r\n])*+"
        else:
            separator = re.escape(self.separator) or "(?!)"
            pad = f"[{self.padding}]*+"
            plain = rf'="[^"\r\n]*+"{pad}|[^{re.escape(self.separator)}\r\n]*+'
        if self.backslash:
            plain = rf"(?:\\[^\r\n]|(?!{separator})[^\r\n])*+"
        loose = rf"(?:(?!{separator} *{quote})[^\r\n])*?"
        return re.compile(
            rf"(?:[{self.padding}]*+{quote}({self.quoted}|{loose}){quote}{pad}|({plain}))(?:({separator})|\r\n|\n|\r|\Z)",
            re.DOTALL,
        )

    def split(self, text: str, max_rows: int | None = None) -> tuple[list[list[str]], list[int]]:
        """Returns the rows, and the indices of those with a quote that never closes."""
        if self.separator.startswith(" "):
            text = "\n".join(line.strip(" ") for line in re.split(r"\r\n|\n|\r", text))
        rows: list[list[str]] = []
        row: list[str] = []
        unclosed = []
        quote = self.quote
        for match in self.pattern.finditer(text):
            quoted, cell, separator_after = match.groups()
            if quoted is not None:
                cell = quoted.replace(quote * 2, quote)
            elif cell.startswith(quote) and cell.count(quote) == 1:
                unclosed.append(len(rows))
            if self.backslash and "\\" in cell:
                cell = re.sub(r"\\([\\\"',;|\t])", r"\1", cell)
            row.append(cell)
            if separator_after is None:
                rows.append(row)
                row = []
                if match.end() == len(text) or len(rows) == max_rows:
                    break
        return rows, unclosed


def read_delimited(
    data: bytes, separator: str | None, limits: Limits, advance: ProgressCallback = ignore_progress
) -> tuple[TextGrid, list[Notice]]:
    """Splits UTF-8 text into a grid, finding its separator unless one is passed."""
    data, dialect, width, notices = find_dialect(data, separator, limits)
    grid = parse_with_arrow(data, dialect, width, limits, advance) if len(data) > SAMPLE_BYTES else None
    if grid is None:
        grid, parse_notices = parse_with_regex(data, dialect, limits)
        notices += parse_notices
    grid.separator = dialect.separator
    return grid, notices


def find_dialect(
    data: bytes, separator: str | None, limits: Limits
) -> tuple[bytes, CsvDialect, int, list[Notice]]:
    """Returns the text without its wrappers, its dialect, the usual width of a row, and notices.

    The wrappers are a Markdown code fence and Excel's sep= line.
    """
    # Wrappers are blanked, not removed, so that row numbers stay those of the file.
    if fence := _CODE_FENCE.match(data):
        data = data[fence.end() :].rstrip().removesuffix(b"```")
    if declared := _SEP_LINE.match(data):
        separator = separator or declared[1].decode()
        data = data[declared.end() :]
    sample = _sample_text(data)
    dialect = _refine_quoting(CsvDialect(separator), sample) if separator else _sniff_dialect(sample)
    width = _usual_width(_sample_rows(dialect, sample))
    check_shape(0, width, limits)
    notices = []
    if dialect.separator not in ("", ","):
        name = (SEPARATORS | RARE_SEPARATORS).get(dialect.separator)
        notices.append(reading.SEPARATOR(separator=name() if name else repr(dialect.separator)))
    return data, dialect, width, notices


def parse_with_regex(data: bytes, dialect: CsvDialect, limits: Limits) -> tuple[TextGrid, list[Notice]]:
    """Parses text of any dialect, slowly."""
    rows, unclosed = dialect.split(data.decode())
    if dialect.separator in ("|", " ", ALIGNED):
        rows = [[""] if _RULED_LINE.fullmatch("".join(row)) else row for row in rows]
    grid = _strip_formula_guards(grid_from_rows(rows, limits))
    grid.widths = np.array([len(row) for row in rows], np.intp)
    if not unclosed:
        return grid, []
    return grid, [reading.UNCLOSED_QUOTES(count=len(set(unclosed)), rows=[unclosed[0] + 1])]


def is_delimited_table(data: bytes) -> bool:
    """Whether a .txt file holds a table rather than prose."""
    if _SEP_LINE.match(data):
        return True
    sample = _sample_text(data)
    dialect = _sniff_dialect(sample)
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
    has_spaces_after_separators = all(cell.startswith(" ") for row in regular for cell in row[1:])
    is_list = not any(row[0].strip(" -*•.)0123456789") for row in regular)
    is_prose = has_spaces_after_separators and dialect.separator in ",;" and (sentences > 0 or width == 2)
    return not (is_prose or (is_list and width == 2) or sentences == len(regular))


def _sample_text(data: bytes) -> str:
    text = data[:SAMPLE_BYTES].decode("utf-8", "ignore")
    end = max(text.rfind("\n"), text.rfind("\r"))
    return text[:end] if len(data) > SAMPLE_BYTES and end > 0 else text


def _sample_rows(dialect: CsvDialect, sample: str) -> list[list[str]]:
    rows = dialect.split(sample, SAMPLE_ROWS)[0]
    return [row for row in rows if len(row) > 1 or (row[0].strip() and not _RULED_LINE.fullmatch(row[0]))]


def _usual_width(rows: list[list[str]]) -> int:
    counts = Counter(len(row) for row in rows if len(row) > 1)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def _regularity(dialect: CsvDialect, sample: str) -> float:
    """Scores from 0 to 1 how much the sample looks like a table in this dialect."""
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
            neighbours = (pair for row in wide for pair in pairwise(row))
            if all(left.endswith(mark) or right.startswith(mark) or not right for left, right in neighbours):
                cut += sum(mark in cell for cell in cells)
    return (regular + len(wide)) / (2 * len(rows)) - cut / len(cells) / 2


def _sniff_dialect(sample: str) -> CsvDialect:
    """Chooses a common separator that fits well, else a rare one that does, else the best common one."""
    dialects = [
        _refine_quoting(CsvDialect(separator), sample) for separator in SEPARATORS if separator in sample
    ]
    scores = {dialect: _regularity(dialect, sample) for dialect in dialects}
    best = max(scores, key=scores.__getitem__, default=CsvDialect(""))
    best_score = scores.get(best, 0)
    if best_score > 0.9 and not _is_one_number_column(best, sample):
        return best
    for separator in RARE_SEPARATORS:
        rare = CsvDialect(separator)
        if separator not in sample or _regularity(rare, sample) <= 0.9:
            continue
        rows = _sample_rows(rare, sample)
        # Single spaces also part the words of one column, so they need more evidence.
        is_even = len(rows[0]) == _usual_width(rows) and _has_number_column(rows)
        if len(rows) > 1 and (separator != " " or (is_even and best_score <= 0.5)):
            return rare
    if best_score > 0 and not _is_one_number_column(best, sample):
        return best
    return CsvDialect("")


def _refine_quoting(dialect: CsvDialect, sample: str) -> CsvDialect:
    """Switches to backslash escapes or single quotes if they explain the rows better."""
    separator = dialect.separator
    # On a tie the earlier option wins.
    options = [dialect]
    if f"\\{separator}" in sample or '\\"' in sample:
        position = 0 if _has_escaped_inner_quotes(sample, separator) else 1
        options.insert(position, replace(dialect, backslash=True))
    if f"'{separator}" in sample or f"{separator}'" in sample:
        is_all_quoted = sample.startswith("'") and f"'{separator}'" in sample
        options.insert(0 if is_all_quoted else len(options), replace(dialect, quote="'"))
    if len(options) == 1:
        return dialect
    return max(options, key=lambda option: _regularity(option, sample))


def _has_escaped_inner_quotes(sample: str, separator: str) -> bool:
    """Whether a backslash precedes a quote inside some cell, and that quote is never doubled as well."""
    cell_ends = rf"{re.escape(separator)}\r\n"
    if not re.search(rf'\\"[^{cell_ends}]', sample):
        return False
    return '\\""' not in re.sub(rf'\\""(?=[{cell_ends}]|$)', "", sample)


def _is_one_number_column(dialect: CsvDialect, sample: str) -> bool:
    """Whether the text is a lone label above numbers such as 1,250, and not a title above two columns."""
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
    """Parses text quickly. It returns None unless Arrow is sure to agree with `parse_with_regex`."""
    separator = dialect.separator
    if dialect != CsvDialect(separator) or separator in ("", " ", ALIGNED) or not separator.isascii():
        return None
    # Each piece of each column costs a little Python, so a wide file gets longer pieces.
    spans = _split_into_spans(data, PIECE_BYTES * (1 + width // COLUMNS_PER_PIECE))
    # Pieces that are each well quoted were not cut inside a cell.
    if not all(map_with_progress(lambda span: _is_well_quoted(data, span, dialect), spans, ignore_progress)):
        spans = [(0, len(data))]
        if not _is_well_quoted(data, spans[0], dialect):
            return None
    all_ragged: list[int] = []
    ragged: dict[int, list[str]] = {}
    columns = [GrowingColumn() for _ in range(width)]
    height = 0
    pieces = iter_with_progress(
        lambda span: _parse_span(data, span, dialect, width, all_ragged),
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
    finished = map_with_progress(
        GrowingColumn.finish, columns, scale_progress(advance, 0.9, 1), threads=height >= LONG_COLUMN_ROWS
    )
    grid = TextGrid(finished)
    if ragged:
        grid = _insert_ragged_rows(grid, ragged, limits)
    return _strip_formula_guards(grid)


def _strip_formula_guards(grid: TextGrid) -> TextGrid:
    """Removes the apostrophe that an export puts before text that a spreadsheet would run, such as +8210."""
    for position, cells in enumerate(grid.columns):
        if find_bytes_present(cells, {ord("'")}):
            grid.columns[position] = pc.replace_substring_regex(cells, f"^'({FORMULA_START})", r"\1")
    return grid


def _split_into_spans(data: bytes, size_bytes: int) -> list[tuple[int, int]]:
    """Splits the data into runs of whole lines. Arrow's own threads would not say where a ragged row was."""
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


def _parse_span(
    data: bytes, span: tuple[int, int], dialect: CsvDialect, width: int, all_ragged: list[int]
) -> tuple[pa.Table, dict[int, list[str]]]:
    """Returns the regular rows, and the ragged ones by index. `all_ragged` counts those of the whole file."""
    ragged: dict[int, list[str]] = {}

    def record_ragged_row(row: csv.InvalidRow) -> str:
        ragged[row.number - 1] = dialect.split(row.text)[0][0]
        all_ragged.append(row.number)
        return "skip" if len(all_ragged) <= MAX_RAGGED_ROWS else "error"

    names = [str(position) for position in range(width)]
    table = csv.read_csv(
        pa.BufferReader(pa.py_buffer(data)[span[0] : span[1]]),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=BLOCK_BYTES),
        csv.ParseOptions(
            delimiter=dialect.separator,
            newlines_in_values=data.find(b'"', *span) >= 0,
            ignore_empty_lines=False,
            invalid_row_handler=record_ragged_row,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, ARROW_TEXT), check_utf8=False),
    )
    return table, ragged


def _is_well_quoted(data: bytes, span: tuple[int, int], dialect: CsvDialect) -> bool:
    if data.find(b'"', *span) < 0:
        return True
    ends = rf"\x{ord(dialect.separator):02x}\r\n"
    pad = dialect.padding
    plain = rf'(?:[^"={pad}{ends}]|=[^"{ends}]|="[^"{ends}]*")[^{ends}]*|='
    cell = rf'(?:"(?:[^"]|"")*"[{pad}]*|[{pad}]*(?:{plain})?)'
    piece = buffer_as_array(pa.py_buffer(data)[span[0] : span[1]])
    return bool(pc.match_substring_regex(piece, rf"\A{cell}(?:[{ends}]{cell})*\z")[0].as_py())


def _insert_ragged_rows(grid: TextGrid, ragged: dict[int, list[str]], limits: Limits) -> TextGrid:
    height = grid.height + len(ragged)
    width = len(grid.columns)
    widths = np.full(height, width, np.intp)
    widths[list(ragged)] = [len(row) for row in ragged.values()]
    check_shape(height, int(widths.max()), limits)
    extra = grid_from_rows([row + [""] * (width - len(row)) for row in ragged.values()], limits)
    order = np.empty(height, np.intp)
    order[widths == width] = np.arange(grid.height)
    order[widths != width] = np.arange(grid.height, height)
    padding = [blank_cells(grid.height)] * (len(extra.columns) - width)
    pairs = zip(grid.columns + padding, extra.columns, strict=True)
    return TextGrid([pa.concat_arrays(list(pair)).take(order) for pair in pairs], widths=widths)

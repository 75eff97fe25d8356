"""A delimited text file or a SQLite database as Parquet files, in bounded memory."""

from __future__ import annotations

import sqlite3
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from threadframe._errors import DataError
from threadframe._language.column_labels import is_code_label
from threadframe._readers import files
from threadframe._readers.formats.databases import read_sqlite, select_all, wal_path
from threadframe._readers.formats.delimited import is_delimited_table
from threadframe._readers.grid import FileContents, ParsedTable, grid_from_columns
from threadframe._readers.names import tidy_label, unique_labels
from threadframe._readers.progress import ProgressCallback
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import MEGABYTE
from threadframe._readers.streaming.incremental_types import IncrementalTyper, inconsistent_column_error
from threadframe._readers.streaming.parquet_output import ParquetOutput
from threadframe._readers.streaming.passes import EMPTY_FILE_MESSAGE, ConversionPass, PassFindings
from threadframe._readers.streaming.row_blocks import RowBlockReader
from threadframe._readers.streaming.text_stream import TextFileStream, estimate_decompressed_bytes
from threadframe._settings import Limits

MAX_PASSES = 8
IMPATIENT_PASSES = 3
BATCH_BYTES = 16 * MEGABYTE
_ONLY_TEXT = (
    "it is too large for memory, and only CSV, Parquet and SQLite files can be read in parts. "
    "Export it as one of those, or raise THREADFRAME_IN_MEMORY_MB."
)


@dataclass(frozen=True)
class Converted:
    sheet: ParsedTable
    """Its frame has only the first rows."""
    file: Path
    rows: int


class _Progress:
    """Nobody knows how many passes it will take, so each gets most of the way that is left."""

    def __init__(self, advance: ProgressCallback) -> None:
        self._advance, self._done = advance, 0.0

    def next_pass(self, part: float = 0.9) -> ProgressCallback:
        start = self._done

        def advance(share: float) -> None:
            self._done = start + (1 - start) * part * share
            self._advance(self._done)

        return advance


def unpacked_size(path: Path) -> int:
    """In bytes, with a database's log. For a packed file it is an estimate."""
    log = wal_path(path)
    return estimate_decompressed_bytes(path) + (log.stat().st_size if log.is_file() else 0)


def convert_to_parquet(
    path: Path, folder: Path, overrides: Overrides, limits: Limits, advance: ProgressCallback
) -> list[Converted]:
    """A DataError's message continues the sentence "NAME cannot be read: ". A failure leaves no file."""
    advance(0)
    text, progress = TextFileStream(path, overrides.encoding), _Progress(advance)
    outputs: list[ParquetOutput] = []
    with ExitStack() as on_failure:

        def new_output() -> ParquetOutput:
            outputs.append(output := ParquetOutput(folder))
            on_failure.callback(output.discard)
            return output

        if text.start.startswith(files.SQLITE_MAGIC) and path.suffix.lower() not in files.COMPRESSED_SUFFIXES:
            contents = read_sqlite(path, overrides, limits, _Tables(new_output, progress).read)
        else:
            _check_format(text, overrides)
            records = RowBlockReader(text, overrides.separator, limits)
            contents = FileContents([_delimited(records, overrides, new_output(), progress)])
        if not contents.sheets:
            raise DataError(EMPTY_FILE_MESSAGE)
        files.add_descriptions(contents, overrides)
        advance(1)
        on_failure.pop_all()
    return [Converted(sheet, out.file, out.rows) for sheet, out in zip(contents.sheets, outputs, strict=True)]


def _check_format(text: TextFileStream, overrides: Overrides) -> None:
    suffix, start = files.split_file_name(text.path)[1], text.start
    if (
        start.startswith(files.SQLITE_MAGIC)
        or files.UNSUPPORTED_SIGNATURE.match(start)
        or (start and suffix in files.DATABASE_SUFFIXES)
    ):
        raise DataError("it is not in a format that holds readable tables. Unpack it, or export it as CSV.")
    other = files.DOCUMENT_SUFFIXES | files.JSON_LINES_SUFFIXES | {".json", ".parquet"}
    if (
        suffix in other
        or start.startswith(files.WORKBOOK_MAGIC)
        or files.WEB_ARCHIVE_SIGNATURE.match(start[:4096])
    ):
        raise DataError(_ONLY_TEXT)
    with closing(text.pieces()) as pieces:
        start = next(pieces, b"")
    told_table = overrides.separator is not None or overrides.header_row is not None
    if files.XML_WORKBOOK_SIGNATURE.match(start) or files.MARKUP_SIGNATURE.match(start):
        raise DataError(_ONLY_TEXT)
    if not told_table and (
        files.JSON_SIGNATURE.match(start) or (suffix == ".txt" and not is_delimited_table(start))
    ):
        raise DataError(_ONLY_TEXT)


def _delimited(
    records: RowBlockReader, overrides: Overrides, output: ParquetOutput, progress: _Progress
) -> ParsedTable:
    lessons = PassFindings()
    for number in range(MAX_PASSES):
        output.restart()
        attempt = ConversionPass(records, overrides, lessons, output)
        if sheet := attempt.run(progress.next_pass(), impatient=number < IMPATIENT_PASSES):
            return sheet
    if attempt.typist.changed:
        raise inconsistent_column_error(attempt.typist.changed)
    raise DataError(
        'its total rows cannot be told from its records. Set totals = "keep" in threadframe.toml.'
    )


@dataclass
class _Tables:
    new_output: Callable[[], ParquetOutput]
    progress: _Progress

    def read(
        self, database: sqlite3.Connection, name: str, overrides: Overrides, limits: Limits
    ) -> ParsedTable:
        given, cursor = select_all(database, name, limits)
        cursor.close()
        labels = unique_labels(map(tidy_label, given))
        typist, output = IncrementalTyper(labels, None, overrides), self.new_output()
        kinds: list[set[type]] = [set() for _ in labels]
        quoted = name.replace('"', '""')
        (height,) = database.execute(f'SELECT count(*) FROM "{quoted}"').fetchone()
        for _ in range(MAX_PASSES):
            typist.restart()
            output.restart()
            advance, cursor = self.progress.next_pass(0.5), select_all(database, name, limits)[1]
            done = 0
            while (batch := _batch(cursor)) or not done:
                columns = list(zip(*batch, strict=True)) or [() for _ in labels]
                for seen, cells in zip(kinds, columns, strict=True):
                    seen |= set(map(type, cells)) - {type(None)}
                typist.overrides = _with_codes(overrides, labels, kinds)
                grid = grid_from_columns(columns)
                values = typist.read(grid.columns, np.arange(done, done + len(batch)), grid.fractional)
                if not typist.changed:
                    output.add(labels, values)
                if not batch:
                    break
                done += len(batch)
                advance(done / height)
            if not typist.changed:
                typist.finish(sheet := ParsedTable(name, output.close()))
                if not typist.changed:
                    return sheet
        raise inconsistent_column_error(typist.changed or name)


def _batch(cursor: sqlite3.Cursor) -> list[tuple[object, ...]]:
    """Limited in bytes as well, since a cell may hold a whole document or image."""
    rows, size = [], 0
    for row in cursor:
        rows.append(row)
        size += sum(map(sys.getsizeof, row))
        if size > BATCH_BYTES:
            break
    return rows


def _with_codes(overrides: Overrides, labels: list[str], kinds: list[set[type]]) -> Overrides:
    """A writer that tells numbers from text meant the codes that it stored as text to be text."""
    if not any(each & {int, float} for each in kinds):
        return overrides
    codes = [
        label for label, each in zip(labels, kinds, strict=True) if each == {str} and is_code_label(label)
    ]
    return replace(overrides, types={**dict.fromkeys(codes, "text"), **overrides.types})

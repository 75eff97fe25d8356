"""Converts a delimited text file or a SQLite database to Parquet files, in bounded memory."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._readers.compression import estimate_decompressed_bytes
from threadframe._readers.files import (
    FileFormat,
    TextFormat,
    add_descriptions,
    detect_file_format,
    detect_format_by_suffix,
    detect_text_format,
    split_file_name,
)
from threadframe._readers.formats.databases import (
    count_rows,
    read_sqlite,
    row_bytes,
    rows_to_columns,
    select_all,
    wal_path,
)
from threadframe._readers.grid import FileContents, ParsedTable, grid_from_columns
from threadframe._readers.names import tidy_label, unique_labels
from threadframe._readers.progress import ProgressCallback
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import MEGABYTE
from threadframe._readers.streaming.incremental_types import IncrementalTyper
from threadframe._readers.streaming.parquet_output import ParquetOutput
from threadframe._readers.streaming.passes import ConversionPass, PassFindings
from threadframe._readers.streaming.row_blocks import RowBlockReader
from threadframe._readers.streaming.text_stream import TextFileStream
from threadframe._readers.values.table_types import keep_text_codes, stored_types
from threadframe._settings import Limits

MAX_PASSES = 8
EARLY_STOPPING_PASSES = 3
BATCH_BYTES = 16 * MEGABYTE


@dataclass(frozen=True)
class Converted:
    """One table that was written as a Parquet file."""

    sheet: ParsedTable
    """Its frame has only the first rows."""
    file: Path
    rows: int


class _PassProgress:
    """Reports progress over an unknown number of passes, by giving each most of what is left."""

    def __init__(self, advance: ProgressCallback) -> None:
        self._advance = advance
        self._done = 0.0

    def next_pass(self, share_of_rest: float = 0.9) -> ProgressCallback:
        start = self._done

        def advance(share: float) -> None:
            self._done = start + (1 - start) * share_of_rest * share
            self._advance(self._done)

        return advance


def unpacked_size(path: Path) -> int:
    """Returns a file's size in bytes, with a database's log. For a compressed file it is an estimate."""
    log = wal_path(path)
    log_size = log.stat().st_size if log.is_file() else 0
    return estimate_decompressed_bytes(path) + log_size


def convert_to_parquet(
    path: Path, folder: Path, overrides: Overrides, limits: Limits, advance: ProgressCallback
) -> list[Converted]:
    """Writes each table of a file to a Parquet file in `folder`. A failure leaves no file there.

    A DataError's message continues the sentence "NAME cannot be read: ".
    """
    advance(0)
    text = TextFileStream(path, overrides.encoding)
    progress = _PassProgress(advance)
    suffix = split_file_name(path)[1]
    file_format = detect_file_format(text.start, suffix, was_compressed=text.is_compressed)
    outputs: list[ParquetOutput] = []
    with ExitStack() as on_failure:

        def new_output() -> ParquetOutput:
            output = ParquetOutput(folder)
            outputs.append(output)
            on_failure.callback(output.discard)
            return output

        if file_format is FileFormat.SQLITE:
            contents = read_sqlite(
                path, overrides, limits, _SqliteConverter(new_output, progress).convert_table
            )
        elif file_format is FileFormat.TEXT and _is_delimited(text, suffix, overrides):
            reader = RowBlockReader(text, overrides.separator, limits)
            contents = FileContents([_convert_delimited(reader, overrides, new_output(), progress)])
        else:
            raise DataError(reading.CANNOT_STREAM_FORMAT())
        if not contents.sheets:
            raise DataError(reading.EMPTY_FILE())
        add_descriptions(contents, overrides)
        advance(1)
        on_failure.pop_all()
    pairs = zip(contents.sheets, outputs, strict=True)
    return [Converted(sheet, output.file, output.rows) for sheet, output in pairs]


def _is_delimited(text: TextFileStream, suffix: str, overrides: Overrides) -> bool:
    # The suffix settles most other formats, and JSON may be one line that is too long to read.
    if detect_format_by_suffix(suffix):
        return False
    with closing(text.pieces()) as pieces:
        start = next(pieces, b"")
    return detect_text_format(start, suffix, overrides) is TextFormat.DELIMITED


def _convert_delimited(
    reader: RowBlockReader, overrides: Overrides, output: ParquetOutput, progress: _PassProgress
) -> ParsedTable:
    findings = PassFindings()
    for number in range(MAX_PASSES):
        output.restart()
        attempt = ConversionPass(reader, overrides, findings, output)
        if sheet := attempt.run(progress.next_pass(), stop_early=number < EARLY_STOPPING_PASSES):
            return sheet
    if attempt.typer.changed_column:
        raise DataError(reading.INCONSISTENT_COLUMN(column=attempt.typer.changed_column))
    raise DataError(reading.TOTALS_UNCLEAR())


@dataclass
class _SqliteConverter:
    """Writes the tables of a SQLite database, each to an output of its own."""

    new_output: Callable[[], ParquetOutput]
    progress: _PassProgress

    def convert_table(
        self, database: sqlite3.Connection, name: str, overrides: Overrides, limits: Limits
    ) -> ParsedTable:
        stored_labels, cursor = select_all(database, name, limits)
        cursor.close()
        labels = unique_labels(map(tidy_label, stored_labels))
        typer = IncrementalTyper(labels, None, overrides)
        output = self.new_output()
        types: list[set[type]] = [set() for _ in labels]
        height = count_rows(database, name)
        for _ in range(MAX_PASSES):
            typer.restart()
            output.restart()
            advance = self.progress.next_pass(0.5)
            done = 0
            for batch in _batches(select_all(database, name, limits)[1]):
                columns = rows_to_columns(batch, len(labels))
                for column_types, cells in zip(types, columns, strict=True):
                    column_types |= stored_types(cells)
                typer.overrides = keep_text_codes(overrides, labels, types)
                grid = grid_from_columns(columns)
                values = typer.read(grid.columns, np.arange(done, done + len(batch)), grid.fractional)
                if not typer.changed_column:
                    output.add(labels, values)
                if batch:
                    done += len(batch)
                    advance(done / height)
            if not typer.changed_column:
                sheet = ParsedTable(name, output.close())
                typer.finish(sheet)
                if not typer.changed_column:
                    return sheet
        raise DataError(reading.INCONSISTENT_COLUMN(table=name, column=typer.changed_column or name))


def _batches(cursor: sqlite3.Cursor) -> Iterator[list[tuple[Any, ...]]]:
    """Yields the rows in batches, and one empty batch if there are none.

    A batch is limited in bytes, since a cell may hold a whole document or image.
    """
    batch: list[tuple[Any, ...]] = []
    size = 0
    for row in cursor:
        if size > BATCH_BYTES:
            yield batch
            batch = []
            size = 0
        batch.append(row)
        size += row_bytes(row)
    yield batch

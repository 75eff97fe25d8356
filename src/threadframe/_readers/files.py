"""Reading one file. Its first bytes decide the format, because suffixes are often wrong."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._readers.encoding import decode_text
from threadframe._readers.formats.databases import read_parquet, read_sqlite, wal_path
from threadframe._readers.formats.delimited import is_delimited_table, read_delimited
from threadframe._readers.formats.html_tables import read_html, read_web_archive
from threadframe._readers.formats.json_tables import read_json
from threadframe._readers.formats.spreadsheet_xml import read_spreadsheet_xml
from threadframe._readers.formats.workbooks import read_workbook
from threadframe._readers.grid import FileContents
from threadframe._readers.layout.assemble import tables_from_grid
from threadframe._readers.names import tidy_label
from threadframe._readers.own_reports import is_own_report
from threadframe._readers.progress import ProgressCallback, ignore_progress, scale_progress
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import MEGABYTE, check_size
from threadframe._settings import Limits
from threadframe._text import clip_line, format_names

COMPRESSED_SUFFIXES = {".gz", ".bz2", ".xz"}
DOCUMENT_SUFFIXES = {".md", ".markdown"}
JSON_LINES_SUFFIXES = {".jsonl", ".ndjson"}
DUCKDB_SUFFIX = ".duckdb"
DATABASE_SUFFIXES = {".sqlite", ".sqlite3", ".db", DUCKDB_SUFFIX}
DELIMITED_SUFFIXES = {".csv", ".tsv", ".tab", ".psv", ".txt"}
READABLE_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".json"}
READABLE_SUFFIXES |= DELIMITED_SUFFIXES | DOCUMENT_SUFFIXES | JSON_LINES_SUFFIXES | DATABASE_SUFFIXES
_IGNORED = {"node_modules", "__pycache__", "__macosx", "site-packages", "$recycle.bin", "thumbs.db"}
DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
SQLITE_MAGIC = b"SQLite format 3\0"
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MARKUP_SIGNATURE = re.compile(
    rb"(?is)\s*<((!doctype|html|table|meta|head|body|style|div|\?xml)\b|.{0,9999}?<table\b)"
)
XML_WORKBOOK_SIGNATURE = re.compile(rb"(?s)\s*(?=<).{0,999}?<(\w+:)?Workbook\b[^>]*office:spreadsheet")
WEB_ARCHIVE_SIGNATURE = re.compile(
    rb"(?i)(\xef\xbb\xbf)?\s*([\w-]+:.*\n([ \t].*\n)*){0,20}?MIME-Version: ?1\.0"
)
# PDF, RTF, SYLK and DIF. They are mostly text, and would pass for a CSV of nonsense.
UNSUPPORTED_SIGNATURE = re.compile(rb"%PDF|\{\\rtf|ID;P.*\r?\n[A-Z];|TABLE\r?\n0,1\r?\n")
JSON_SIGNATURE = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')


@dataclass(frozen=True)
class RawFile:
    path: Path
    data: bytes
    digest: str


def split_file_name(path: Path) -> tuple[str, str]:
    """The stem and the lower-case suffix, looking past .gz and its like."""
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSED_SUFFIXES else path
    return inner.stem, inner.suffix.lower()


def is_ignored(name: str) -> bool:
    """A file or folder that is hidden, or some program's own."""
    return name.startswith((".", "~$")) or name.lower() in _IGNORED


def read_raw_file(path: Path, limits: Limits) -> RawFile:
    try:
        if not path.is_file():
            raise DataError("it is a broken link or not an ordinary file. Point to the file itself.")
        check_size(path.stat().st_size, limits)
        data = path.read_bytes()
        digest = xxhash.xxh3_128(data)
        if data.startswith(SQLITE_MAGIC) and (log := wal_path(path)).is_file():
            check_size(len(data) + log.stat().st_size, limits)
            digest.update(log.read_bytes())
    except OSError as error:
        raise DataError(
            f"it cannot be opened ({error.strerror}). "
            "Check its permissions, and close any program that holds it."
        ) from None
    return RawFile(path, data, digest.hexdigest())


def is_worth_caching(file: RawFile) -> bool:
    """Parquet is typed already. A database under another suffix can change, in its log, unnoticed."""
    if file.data.startswith(SQLITE_MAGIC):
        return file.path.suffix.lower() in DATABASE_SUFFIXES
    return not file.data.startswith(b"PAR1") and split_file_name(file.path)[1] != ".parquet"


def read_file(
    file: RawFile, overrides: Overrides, limits: Limits, advance: ProgressCallback = ignore_progress
) -> FileContents:
    """A DataError's message continues the sentence "NAME cannot be read: "."""
    if is_own_report(file.data):
        return FileContents()
    advance(0)
    data = _unpacked(file.data, limits)
    suffix = split_file_name(file.path)[1]
    if file.data.startswith(SQLITE_MAGIC):
        contents = read_sqlite(file.path, overrides, limits)
    elif data.startswith(WORKBOOK_MAGIC):
        contents = read_workbook(data, overrides, limits)
    elif data.startswith(b"PAR1") and (suffix == ".parquet" or data.endswith(b"PAR1")):
        contents = read_parquet(data, overrides, limits)
    elif (
        data.startswith(SQLITE_MAGIC)
        or UNSUPPORTED_SIGNATURE.match(data)
        or (data and suffix in DATABASE_SUFFIXES | {".parquet"})
    ):
        raise DataError("it is not in a format that holds readable tables. Unpack it, or export it as CSV.")
    elif suffix not in DOCUMENT_SUFFIXES | {".txt"} and WEB_ARCHIVE_SIGNATURE.match(data[:4096]):
        contents = read_web_archive(data, overrides, limits)
    else:
        contents = _read_text(data, suffix, overrides, limits, advance)
    contents.sheets = [sheet for sheet in contents.sheets if len(sheet.frame.columns)]
    if not contents.sheets and not contents.prose and suffix not in DOCUMENT_SUFFIXES | {".txt"}:
        raise DataError("it is empty, or holds no table. Export it again.")
    add_descriptions(contents, overrides)
    advance(1)
    return contents


def _unpacked(data: bytes, limits: Limits) -> bytes:
    unpack = next((opener for magic, opener in DECOMPRESSORS.items() if re.match(magic, data)), None)
    if unpack is None:
        return data
    try:
        if unpack is gzip.open:
            # The last four bytes give the size modulo 4 GB, which refuses most bombs at once. A cut file
            # ends in arbitrary bytes, so a size that gzip's best ratio could not reach is ignored.
            stated = int.from_bytes(data[-4:], "little")
            check_size(stated if 100 * len(data) < stated < 1100 * len(data) else 0, limits)
        # Measured before it is kept, so that refusing a bomb takes no memory.
        with unpack(io.BytesIO(data)) as stream:
            while stream.read(MEGABYTE):
                check_size(stream.tell(), limits)
            stream.seek(0)
            return bytes(stream.read())
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise DataError(
            f"it cannot be unpacked ({clip_line(error, 80)}). Download or export it again."
        ) from None


def _read_text(
    data: bytes, suffix: str, overrides: Overrides, limits: Limits, advance: ProgressCallback
) -> FileContents:
    decoded = decode_text(data, overrides.encoding)
    data, notices = decoded.utf8, list(decoded.notices)
    told_table = overrides.separator is not None or overrides.header_row is not None
    if suffix in DOCUMENT_SUFFIXES:
        return FileContents(prose=_prose(decoded.text))
    if suffix in JSON_LINES_SUFFIXES | {".json"} or (JSON_SIGNATURE.match(data) and not told_table):
        contents = read_json(data, overrides, limits, lines=suffix in JSON_LINES_SUFFIXES)
    elif suffix == ".txt" and not told_table and not is_delimited_table(data):
        return FileContents(prose=_prose(decoded.text))
    elif XML_WORKBOOK_SIGNATURE.match(data):
        contents = read_spreadsheet_xml(decoded.text, overrides, limits)
    elif MARKUP_SIGNATURE.match(data):
        contents = read_html(decoded.text, overrides, limits)
    else:
        grid, remarks = read_delimited(data, overrides.separator, limits, scale_progress(advance, 0, 0.6))
        notices += remarks
        contents = FileContents(tables_from_grid("", grid, overrides, scale_progress(advance, 0.6, 1)))
    for sheet in contents.sheets:
        sheet.notices[:0] = notices
    return contents


def _prose(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text)) if text.strip() else ""


def add_descriptions(contents: FileContents, overrides: Overrides) -> None:
    """Add the user's descriptions, and point out settings that name nothing in the file."""
    found = {label for sheet in contents.sheets for label in sheet.frame.columns}
    unknown = set(overrides.named_columns) - found
    unknown -= overrides.shared_columns
    names = {tidy_label(sheet.name) for sheet in contents.sheets}
    unknown |= {
        name for name, entry in overrides.sheets.items() if name not in names and not entry.get("skip")
    }
    for sheet in contents.sheets:
        own = overrides.for_sheet(sheet.name)
        unknown |= own.named_columns - found - overrides.shared_columns
        for label, text in own.descriptions.items():
            if label in sheet.frame.columns:
                hint = sheet.descriptions.get(label)
                sheet.descriptions[label] = f"{text} ({hint})" if hint else text
    if unknown and contents.sheets:
        message = (
            f"threadframe.toml names {format_names(sorted(unknown))}, "
            "but the file has no such column or sheet."
        )
        contents.sheets[0].notices.append(Notice("settings", message))

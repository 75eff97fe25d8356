"""Reads one file into tables. Its first bytes decide the format, because suffixes are often wrong.

The message of a DataError from here continues the sentence "NAME cannot be read: ".
"""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import xxhash

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._readers.compression import decompress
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
from threadframe._readers.size_limits import check_size
from threadframe._settings import Limits

COMPRESSED_SUFFIXES = {".gz", ".bz2", ".xz"}
DOCUMENT_SUFFIXES = {".md", ".markdown"}
JSON_LINES_SUFFIXES = {".jsonl", ".ndjson"}
DUCKDB_SUFFIX = ".duckdb"
DATABASE_SUFFIXES = {".sqlite", ".sqlite3", ".db", DUCKDB_SUFFIX}
DELIMITED_SUFFIXES = {".csv", ".tsv", ".tab", ".psv", ".txt"}
READABLE_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".json"}
READABLE_SUFFIXES |= DELIMITED_SUFFIXES | DOCUMENT_SUFFIXES | JSON_LINES_SUFFIXES | DATABASE_SUFFIXES
_PROSE_SUFFIXES = DOCUMENT_SUFFIXES | {".txt"}
_IGNORED_NAMES = {"node_modules", "__pycache__", "__macosx", "site-packages", "$recycle.bin", "thumbs.db"}

SQLITE_MAGIC = b"SQLite format 3\0"
_PARQUET_MAGIC = b"PAR1"
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKUP_SIGNATURE = re.compile(
    rb"(?is)\s*<((!doctype|html|table|meta|head|body|style|div|\?xml)\b|.{0,9999}?<table\b)"
)
_XML_WORKBOOK_SIGNATURE = re.compile(rb"(?s)\s*(?=<).{0,999}?<(\w+:)?Workbook\b[^>]*office:spreadsheet")
_WEB_ARCHIVE_SIGNATURE = re.compile(
    rb"(?i)(\xef\xbb\xbf)?\s*([\w-]+:.*\n([ \t].*\n)*){0,20}?MIME-Version: ?1\.0"
)
# PDF, RTF, SYLK and DIF. They are mostly text, and would pass for a CSV of nonsense.
_UNSUPPORTED_SIGNATURE = re.compile(rb"%PDF|\{\\rtf|ID;P.*\r?\n[A-Z];|TABLE\r?\n0,1\r?\n")
_JSON_SIGNATURE = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_CONTROL_CODE = re.compile(rb"[\x01-\x08\x0e-\x19]")


class FileFormat(Enum):
    """The formats that can be told from a file's bytes before they are decoded."""

    SQLITE = auto()
    WORKBOOK = auto()
    PARQUET = auto()
    WEB_ARCHIVE = auto()
    TEXT = auto()


class TextFormat(Enum):
    """The formats of a text file, which can be told once it is decoded."""

    PROSE = auto()
    JSON = auto()
    XML_WORKBOOK = auto()
    HTML = auto()
    DELIMITED = auto()


@dataclass(frozen=True)
class RawFile:
    """A file's bytes as they are stored, and a hash that changes with them."""

    path: Path
    data: bytes
    digest: str


def split_file_name(path: Path) -> tuple[str, str]:
    """Returns the stem and the lower-case suffix, looking past a compression suffix such as .gz."""
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSED_SUFFIXES else path
    return inner.stem, inner.suffix.lower()


def is_ignored(name: str) -> bool:
    """Whether a file or folder is hidden, or belongs to some program."""
    return name.startswith((".", "~$")) or name.lower() in _IGNORED_NAMES


def read_raw_file(path: Path, limits: Limits) -> RawFile:
    """Reads a file's bytes. The hash of a SQLite database covers its write-ahead log too."""
    try:
        if not path.is_file():
            raise DataError(reading.NOT_A_FILE())
        check_size(path.stat().st_size, limits)
        data = path.read_bytes()
        digest = xxhash.xxh3_128(data)
        if data.startswith(SQLITE_MAGIC) and (log := wal_path(path)).is_file():
            check_size(len(data) + log.stat().st_size, limits)
            digest.update(log.read_bytes())
    except OSError as error:
        raise DataError(reading.CANNOT_OPEN(cause=str(error.strerror))) from None
    return RawFile(path, data, digest.hexdigest())


def is_worth_caching(file: RawFile) -> bool:
    """Whether a typed copy of the file should be kept.

    Parquet is typed already. A database under another suffix can change, in its log, unnoticed.
    """
    if file.data.startswith(SQLITE_MAGIC):
        return file.path.suffix.lower() in DATABASE_SUFFIXES
    return not file.data.startswith(_PARQUET_MAGIC) and split_file_name(file.path)[1] != ".parquet"


def detect_file_format(data: bytes, suffix: str, *, was_compressed: bool) -> FileFormat:
    """Tells the format from a file's decompressed bytes, or their start, and refuses one without tables."""
    if data.startswith(SQLITE_MAGIC):
        # SQLite opens the file itself.
        if was_compressed:
            raise DataError(reading.UNSUPPORTED_FORMAT())
        return FileFormat.SQLITE
    if data.startswith(_WORKBOOK_MAGIC):
        return FileFormat.WORKBOOK
    if data.startswith(_PARQUET_MAGIC) and (suffix == ".parquet" or data.endswith(_PARQUET_MAGIC)):
        return FileFormat.PARQUET
    if _UNSUPPORTED_SIGNATURE.match(data) or (data and suffix in DATABASE_SUFFIXES | {".parquet"}):
        raise DataError(reading.UNSUPPORTED_FORMAT())
    if suffix not in _PROSE_SUFFIXES and _WEB_ARCHIVE_SIGNATURE.match(data[:4096]):
        return FileFormat.WEB_ARCHIVE
    return FileFormat.TEXT


def detect_format_by_suffix(suffix: str) -> TextFormat | None:
    """Returns the format of a text file whose suffix is believed whatever it holds, or else None."""
    if suffix in DOCUMENT_SUFFIXES:
        return TextFormat.PROSE
    if suffix in JSON_LINES_SUFFIXES | {".json"}:
        return TextFormat.JSON
    return None


def detect_text_format(utf8: bytes, suffix: str, overrides: Overrides) -> TextFormat:
    """Tells the format from a file's text, or its start, and refuses binary data that happened to decode."""
    start = utf8[:200_000]
    if not overrides.encoding and len(_CONTROL_CODE.findall(start)) > max(2, len(start) // 50):
        raise DataError(reading.NOT_TEXT())
    is_declared_table = overrides.separator is not None or overrides.header_row is not None
    if by_suffix := detect_format_by_suffix(suffix):
        return by_suffix
    if _JSON_SIGNATURE.match(utf8) and not is_declared_table:
        return TextFormat.JSON
    if suffix == ".txt" and not is_declared_table and not is_delimited_table(utf8):
        return TextFormat.PROSE
    if _XML_WORKBOOK_SIGNATURE.match(utf8):
        return TextFormat.XML_WORKBOOK
    if _MARKUP_SIGNATURE.match(utf8):
        return TextFormat.HTML
    return TextFormat.DELIMITED


def read_file(
    file: RawFile, overrides: Overrides, limits: Limits, advance: ProgressCallback = ignore_progress
) -> FileContents:
    """Reads the tables and the prose in a file of any supported format."""
    if is_own_report(file.data):
        return FileContents()
    advance(0)
    data = decompress(file.data, limits)
    suffix = split_file_name(file.path)[1]
    match detect_file_format(data, suffix, was_compressed=data is not file.data):
        case FileFormat.SQLITE:
            contents = read_sqlite(file.path, overrides, limits)
        case FileFormat.WORKBOOK:
            contents = read_workbook(data, overrides, limits)
        case FileFormat.PARQUET:
            contents = read_parquet(data, overrides, limits)
        case FileFormat.WEB_ARCHIVE:
            contents = read_web_archive(data, overrides, limits)
        case FileFormat.TEXT:
            contents = _read_text(data, suffix, overrides, limits, advance)
    contents.sheets = [sheet for sheet in contents.sheets if len(sheet.frame.columns)]
    if not contents.sheets and not contents.prose and suffix not in _PROSE_SUFFIXES:
        raise DataError(reading.EMPTY_FILE())
    for sheet in contents.sheets:
        if rename := overrides.for_sheet(sheet.name).rename:
            labels = list(sheet.frame.columns)
            sheet.frame = sheet.frame.set_axis(Overrides(rename=rename).renamed(labels), axis=1)
            sheet.descriptions = {
                rename.get(label, label): text for label, text in sheet.descriptions.items()
            }
    add_descriptions(contents, overrides)
    advance(1)
    return contents


def _read_text(
    data: bytes, suffix: str, overrides: Overrides, limits: Limits, advance: ProgressCallback
) -> FileContents:
    decoded = decode_text(data, overrides.encoding)
    notices = list(decoded.notices)
    match detect_text_format(decoded.utf8, suffix, overrides):
        case TextFormat.PROSE:
            contents = FileContents(prose=_normalize_prose(decoded.text))
        case TextFormat.JSON:
            contents = read_json(decoded.utf8, overrides, limits, lines=suffix in JSON_LINES_SUFFIXES)
        case TextFormat.XML_WORKBOOK:
            contents = read_spreadsheet_xml(decoded.text, overrides, limits)
        case TextFormat.HTML:
            contents = read_html(decoded.text, overrides, limits)
        case TextFormat.DELIMITED:
            grid, parse_notices = read_delimited(
                decoded.utf8, overrides.separator, limits, scale_progress(advance, 0, 0.6)
            )
            notices += parse_notices
            contents = FileContents(tables_from_grid("", grid, overrides, scale_progress(advance, 0.6, 1)))
    for sheet in contents.sheets:
        sheet.notices[:0] = notices
    return contents


def _normalize_prose(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text)) if text.strip() else ""


def add_descriptions(contents: FileContents, overrides: Overrides) -> None:
    """Adds the user's descriptions of columns, and points out settings that name nothing in the file."""
    named_columns = set(overrides.named_columns)
    for sheet in contents.sheets:
        sheet_overrides = overrides.for_sheet(sheet.name)
        named_columns |= sheet_overrides.named_columns
        for label, text in sheet_overrides.descriptions.items():
            if label in sheet.frame.columns:
                hint = sheet.descriptions.get(label)
                sheet.descriptions[label] = f"{text} ({hint})" if hint else text
    named_sheets = {name for name, entry in overrides.sheets.items() if not entry.get("skip")}
    labels = {label for sheet in contents.sheets for label in sheet.frame.columns}
    sheet_names = {tidy_label(sheet.name) for sheet in contents.sheets}
    unmatched = (named_columns - labels - overrides.shared_columns) | (named_sheets - sheet_names)
    if unmatched and contents.sheets:
        contents.sheets[0].notices.append(reading.UNMATCHED_SETTINGS(names=tuple(sorted(unmatched))))

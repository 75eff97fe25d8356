"""Reads the files in a zip archive. They go into memory, so a member's name is never a path on disk."""

from __future__ import annotations

import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import xxhash

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._readers.files import (
    COMPRESSED_SUFFIXES,
    READABLE_SUFFIXES,
    SQLITE_MAGIC,
    RawFile,
    is_ignored,
    split_file_name,
)
from threadframe._readers.settings_file import SETTINGS_FILE
from threadframe._readers.size_limits import check_size
from threadframe._settings import Limits

ZIP_SUFFIX = ".zip"
MAX_MEMBERS = 2_000
_ARCHIVE_SUFFIXES = {ZIP_SUFFIX, ".7z", ".rar", ".tar", ".tgz", ".egg", ".alz", *COMPRESSED_SUFFIXES}
_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError)


@dataclass(frozen=True)
class ArchiveMember:
    """One file in an open zip archive."""

    name: str
    archive: zipfile.ZipFile
    entry: zipfile.ZipInfo

    def fetch(self) -> RawFile:
        """Reads the member's bytes, or refuses a member that cannot be used inside an archive."""
        path = Path(self.name)
        if path.suffix.lower() in _ARCHIVE_SUFFIXES:
            raise DataError(reading.NESTED_ARCHIVE())
        if path.name == SETTINGS_FILE:
            raise DataError(reading.SETTINGS_IN_ARCHIVE())
        # Python unpacks the other methods without a bound on memory.
        if self.entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise DataError(reading.UNSUPPORTED_ZIP_METHOD())
        try:
            with self.archive.open(self.entry) as stream:
                # Unpacking stops at the declared size, so an entry that understates it fails its checksum.
                data = stream.read(self.entry.file_size + 1)
        except _ZIP_ERRORS:
            raise DataError(reading.DAMAGED_ARCHIVE_MEMBER()) from None
        if data.startswith(SQLITE_MAGIC):
            raise DataError(reading.SQLITE_IN_ARCHIVE())
        return RawFile(path, data, xxhash.xxh3_128_hexdigest(data))


@contextmanager
def open_archive(path: Path, limits: Limits) -> Iterator[list[ArchiveMember]]:
    """Yields the members that may hold data. A DataError's message continues "NAME cannot be read: "."""
    if not path.is_file():
        raise DataError(reading.NOT_A_FILE())
    try:
        archive = zipfile.ZipFile(path)
    except PermissionError as error:
        raise DataError(reading.CANNOT_OPEN_ARCHIVE(cause=str(error.strerror))) from None
    except _ZIP_ERRORS as error:
        raise DataError(reading.DAMAGED_ARCHIVE(cause=str(error))) from None
    with archive:
        all_members = [ArchiveMember(_member_name(entry), archive, entry) for entry in archive.infolist()]
        members = sorted(filter(_is_wanted, all_members), key=lambda member: member.name)
        if not members:
            raise DataError(reading.EMPTY_ARCHIVE())
        if len(members) > MAX_MEMBERS:
            raise DataError(reading.TOO_MANY_MEMBERS(count=MAX_MEMBERS))
        if len({member.name for member in members}) < len(members):
            raise DataError(reading.NAMESAKE_MEMBERS())
        if any(member.entry.flag_bits & _ENCRYPTED_FLAG for member in members):
            raise DataError(reading.LOCKED_ARCHIVE())
        check_size(sum(member.entry.file_size for member in members), limits)
        yield members


def _is_wanted(member: ArchiveMember) -> bool:
    path = Path(member.name)
    is_known = (
        split_file_name(path)[1] in READABLE_SUFFIXES
        or path.suffix.lower() in _ARCHIVE_SUFFIXES
        or path.name == SETTINGS_FILE
    )
    return is_known and not member.entry.is_dir() and not any(map(is_ignored, path.parts))


def _member_name(entry: zipfile.ZipInfo) -> str:
    name = entry.orig_filename
    if not entry.flag_bits & _UTF8_FLAG:
        raw = name.encode("cp437")
        # An accented letter and the letter after it also make a syllable in CP949, though a rare one.
        may_be_korean = re.search(rb"[\xa1-\xfe]{2}", raw)
        encodings = ["utf-8", "cp949"] if may_be_korean else ["utf-8"]
        for encoding in encodings:
            with suppress(UnicodeDecodeError):
                name = raw.decode(encoding)
                break
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name))
    return "/".join(part for part in parts if part not in ("", ".", ".."))

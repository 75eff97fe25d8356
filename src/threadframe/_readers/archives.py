"""The files in a zip archive. They are read into memory, so a member's name is never a place on disk."""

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
from threadframe._text import clip_line

ZIP_SUFFIX = ".zip"
MAX_MEMBERS = 2_000
_NESTED = {ZIP_SUFFIX, ".7z", ".rar", ".tar", ".tgz", ".egg", ".alz", *COMPRESSED_SUFFIXES}
_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800
_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError)


@dataclass(frozen=True)
class ArchiveMember:
    name: str
    archive: zipfile.ZipFile
    entry: zipfile.ZipInfo

    def fetch(self) -> RawFile:
        path = Path(self.name)
        if path.suffix.lower() in _NESTED:
            raise DataError("it is an archive inside an archive. Unpack the outer one.")
        if path.name == SETTINGS_FILE:
            raise DataError("settings inside an archive are not used. Put them beside it.")
        # Python unpacks the other methods without a bound on memory.
        if self.entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise DataError("it is packed by a method other than Deflate. Unpack the archive.")
        try:
            with self.archive.open(self.entry) as stream:
                # Unpacking stops at the declared size, so an entry that understates it fails its checksum.
                data = stream.read(self.entry.file_size + 1)
        except _FAULTS:
            raise DataError("it is damaged in the archive. Download or export that again.") from None
        if data.startswith(SQLITE_MAGIC):
            raise DataError("a SQLite database cannot be opened inside an archive. Unpack it.")
        return RawFile(path, data, xxhash.xxh3_128_hexdigest(data))


@contextmanager
def open_archive(path: Path, limits: Limits) -> Iterator[list[ArchiveMember]]:
    """The members that may hold data. A DataError's message continues "NAME cannot be read: "."""
    if not path.is_file():
        raise DataError("it is a broken link or not an ordinary file. Point to the file itself.")
    try:
        archive = zipfile.ZipFile(path)
    except PermissionError as error:
        raise DataError(f"it cannot be opened ({error.strerror}). Check its permissions.") from None
    except _FAULTS as error:
        raise DataError(
            f"it is not a whole zip archive ({clip_line(error, 80)}). Download or export it again."
        ) from None
    with archive:
        named = [ArchiveMember(_name(entry), archive, entry) for entry in archive.infolist()]
        members = sorted(filter(_is_wanted, named), key=lambda member: member.name)
        if not members:
            raise DataError("it holds no table or document. Zip CSV, Excel, Parquet or JSON files.")
        if len(members) > MAX_MEMBERS:
            raise DataError(f"it holds more than {MAX_MEMBERS:,} data files. Unpack those that you need.")
        if len({member.name for member in members}) < len(members):
            raise DataError("it holds two files of the same name. Unpack it, and keep the right one.")
        if any(member.entry.flag_bits & _ENCRYPTED_FLAG for member in members):
            raise DataError("it is password-protected. Unpack it with its password, and load the files.")
        check_size(sum(member.entry.file_size for member in members), limits)
        yield members


def _is_wanted(member: ArchiveMember) -> bool:
    path = Path(member.name)
    known = (
        split_file_name(path)[1] in READABLE_SUFFIXES
        or path.suffix.lower() in _NESTED
        or path.name == SETTINGS_FILE
    )
    return known and not member.entry.is_dir() and not any(map(is_ignored, path.parts))


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.orig_filename
    if not entry.flag_bits & _UTF8_FLAG:
        raw = name.encode("cp437")
        # An accented letter and the letter after it also make a syllable in CP949, though a rare one.
        for encoding in ("cp949", "utf-8") if re.search(rb"[\xa1-\xfe]{2}", raw) else ("utf-8",):
            with suppress(UnicodeDecodeError):
                name = raw.decode(encoding)  # The last that fits wins.
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name))
    return "/".join(part for part in parts if part not in ("", ".", ".."))

"""Finds the files under the paths that the user gave, using only directory listings and stat."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from pandas import DataFrame

from threadframe._dialects import DIALECTS
from threadframe._errors import DataError
from threadframe._locations import DatabaseAddress
from threadframe._notices import tables as table_notices
from threadframe._notices.notice import Notice
from threadframe._readers.archives import ZIP_SUFFIX
from threadframe._readers.files import DATABASE_SUFFIXES, READABLE_SUFFIXES, is_ignored, split_file_name
from threadframe._readers.formats.databases import wal_path
from threadframe._readers.settings_file import SETTINGS_FILE, is_settings_file
from threadframe._sources.files.partitions import (
    is_data_file,
    is_partition,
    is_single_table,
    is_writer_metadata,
    part_files,
)
from threadframe._text import redact_passwords

MAX_DEPTH = 6
MAX_ENTRIES = 50_000
MAX_FILES = 2_000
MAX_PARTS = 100_000
# Not readable, but so likely to be data that passing over them in silence would mislead.
_UNSUPPORTED_DATA_SUFFIXES = {".numbers"}

PathName = str | os.PathLike[str] | DatabaseAddress
Data = PathName | Sequence[PathName] | Mapping[str, DataFrame | PathName] | DataFrame
"""What a caller may give as data."""
FileStamp = tuple[int, ...]
"""A file's size, mtime, ctime and inode. For a database, the size and mtime of its log follow."""
SettingsFiles = tuple[tuple[Path, FileStamp], ...]


@dataclass(frozen=True)
class DataFile:
    """A file that was found, or a folder that holds one table. It differs once the file has changed."""

    path: Path
    name: str
    """The path from the folder that was given, or the bare name of a file that was given."""
    stamp: FileStamp
    settings: SettingsFiles
    """The settings files above it, outermost first."""
    problem: Notice | None = None
    """Why it cannot be read, if that is known without opening it."""
    member: str = ""
    """Its name inside the archive at `path`, if it is in one."""
    parts: tuple[DataFile, ...] = ()
    """For a folder that holds one table, its files."""
    in_oversized_group: bool = False
    """Whether it is one of many like exports, which are too large together to be loaded."""

    @property
    def size(self) -> int | None:
        """Its size in bytes, if it is a file that could be reached."""
        return self.stamp[0] if self.stamp else None


@dataclass(frozen=True, eq=False)
class InputSpec:
    """One file or DataFrame to be loaded."""

    key: str
    """The name that the caller gave it, if any."""
    file: DataFile | None = None
    frame: DataFrame | None = None

    @property
    def path(self) -> Path | None:
        return self.file.path if self.file else None

    @property
    def identity(self) -> tuple[str, Path | None, str]:
        """What identifies the input from one load to the next, though its contents change."""
        return self.key, self.path, self.file.member if self.file else ""

    @property
    def name(self) -> str:
        """The name by which an answer cites it."""
        return self.file.name if self.file else self.key

    @property
    def parts(self) -> tuple[DataFile, ...]:
        """Its files, if it is a folder that holds one table."""
        return self.file.parts if self.file else ()

    def same_as(self, other: InputSpec) -> bool:
        """Whether both are the same unchanged file, or the same DataFrame object, under one name."""
        return self.key == other.key and self.file == other.file and self.frame is other.frame


def list_inputs(
    data: Data, kept_readings: Path | None = None, lent_settings: Sequence[tuple[Path, Path]] = ()
) -> list[InputSpec]:
    """Lists each file and DataFrame in `data` once, with each folder replaced by its files.

    Each of `lent_settings` is a folder, and another whose threadframe.toml applies to the files in the first.
    """
    inputs: dict[object, InputSpec] = {}
    for key, value in _named_items(data):
        if isinstance(value, DataFrame) and key:
            inputs[key] = InputSpec(key, frame=value)
        elif isinstance(value, str | os.PathLike):
            files = find_files(value)
            # A folder's files keep their own names, unless there is just the one.
            key = key if len(files) == 1 else ""
            for file in files:
                lenders = [lender for folder, lender in lent_settings if file.path.is_relative_to(folder)]
                lent = [found for lender in lenders for found in _settings_in(lender)]
                spec = InputSpec(key, replace(file, settings=(*lent, *file.settings)))
                inputs.setdefault((key, os.path.normpath(file.path)), spec)
        else:
            raise DataError(
                f"Data cannot be a {type(value).__name__} here. "
                "Give a path, a list of paths, or {name: DataFrame or path}."
            )
    if kept_readings and file_stamp(kept_readings):
        inputs[kept_readings] = InputSpec(
            "", DataFile(kept_readings, kept_readings.name, file_stamp(kept_readings), ())
        )
    return _with_distinct_names(_with_named_settings(list(inputs.values())))


def find_files(file_or_folder: str | os.PathLike[str]) -> list[DataFile]:
    """Returns the file at a path, or the data files under a folder. Raises DataError if it is not there."""
    text = os.fspath(file_or_folder)
    path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's raises on an unknown user)
    if not text or not file_stamp(path):
        # As a path, a URL has lost one of its slashes, and may have gained a folder before it.
        if re.search(r"\w\w:[/\\]", text):
            schemes = tuple(f"{dialect.schemes[0]}://" for dialect in DIALECTS.values() if dialect.schemes)
            raise DataError(table_notices.URL_AS_PATH(schemes=schemes))
        raise DataError(table_notices.PATH_NOT_FOUND(source=redact_passwords(text)))
    if not path.is_dir():
        return [DataFile(path, _decode_name(path.name), file_stamp(path), _settings_in(path.parent))]
    walker = _FolderWalker(path)
    walker.walk(path, ())
    return walker.found


def file_stamp(path: Path) -> FileStamp:
    """Returns numbers that change whenever the file does, or () if it cannot be reached."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    if path.suffix.lower() in DATABASE_SUFFIXES:
        # New rows may be only in the log. Its ctime is left out: reading the database can touch it.
        return stamp + size_and_mtime(wal_path(path)) + size_and_mtime(Path(f"{path}.wal"))
    return stamp


def size_and_mtime(path: Path) -> FileStamp:
    """Returns the part of a file's stamp that a move or a backup leaves as it is."""
    return file_stamp(path)[:2]


def _named_items(data: Data) -> list[tuple[str, object]]:
    if isinstance(data, DataFrame):
        return [("df", data)]
    if isinstance(data, Mapping):
        return [(str(key), value) for key, value in data.items()]
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return [("", item) for item in data]
    return [("", data)]


def _with_named_settings(inputs: list[InputSpec]) -> list[InputSpec]:
    """Applies each settings file that was named among the data to every file, after any beside it."""
    named = {
        spec.file.path: spec.file.stamp for spec in inputs if spec.file and is_settings_file(spec.file.path)
    }

    def with_settings(file: DataFile) -> DataFile:
        beside = {path: stamp for path, stamp in file.settings if path not in named}
        return replace(
            file, settings=tuple((beside | named).items()), parts=tuple(map(with_settings, file.parts))
        )

    if not named:
        return inputs
    return [replace(spec, file=with_settings(spec.file)) if spec.file else spec for spec in inputs]


def _with_distinct_names(inputs: list[InputSpec]) -> list[InputSpec]:
    """Adds a folder to names that clash, so that 2025/sales.csv and 2026/sales.csv are cited apart."""
    name_counts = Counter(name for name, _ in {(spec.name, spec.path) for spec in inputs})
    for position, spec in enumerate(inputs):
        if spec.file and name_counts[spec.name] > 1:
            folder = spec.file.path.parents[spec.name.count("/")].name
            inputs[position] = replace(spec, file=replace(spec.file, name=f"{folder}/{spec.name}"))
    return inputs


def _decode_name(name: str) -> str:
    """Makes a file name readable. Archives from Korean Windows unpack to CP949, held as lone surrogates."""
    raw = os.fsencode(name)
    for encoding in ("utf-8", "cp949"):
        try:
            return unicodedata.normalize("NFC", raw.decode(encoding))
        except UnicodeDecodeError:
            continue
    return raw.decode("latin-1")


def _settings_in(folder: Path) -> SettingsFiles:
    stamp = file_stamp(folder / SETTINGS_FILE)
    return ((folder / SETTINGS_FILE, stamp),) if stamp else ()


class _FolderWalker:
    """Collects the data files under one folder, within the limits on depth and number."""

    def __init__(self, root: Path) -> None:
        self.found: list[DataFile] = []
        self._root = root
        self._entry_count = 0
        self._visited: set[Path] = set()

    def walk(self, folder: Path, settings: SettingsFiles) -> None:
        """Adds the files in a folder and below it. `settings` are those of the folders above."""
        real_path = folder.resolve()
        if real_path in self._visited:
            return
        self._visited.add(real_path)
        if len(folder.relative_to(self._root).parts) > MAX_DEPTH:
            self._add(folder, (), table_notices.FOLDER_TOO_DEEP(count=MAX_DEPTH))
            return
        settings += _settings_in(folder)
        try:
            files, folders = self._list(folder)
            parts = self._find_parts(folder, files, folders, settings)
        except OSError as error:
            self._add(folder, (), table_notices.FOLDER_NOT_LISTED(reason=str(error.strerror)))
            return
        if parts:
            name = folder.relative_to(self._root).as_posix() if folder != self._root else real_path.name
            self.found.append(DataFile(folder, _decode_name(name), (), settings, parts=parts))
            taken = {part.path.relative_to(folder).parts[0] for part in parts}
            files = [path for path in files if path.name not in taken]
            folders = [path for path in folders if not (path.name in taken or is_writer_metadata(path.name))]
        self._entry_count += len(files) + len(folders)
        self._check_limits()
        for path in files:
            suffix = split_file_name(path)[1]
            if suffix in READABLE_SUFFIXES or suffix == ZIP_SUFFIX:
                self._add(path, settings)
            elif suffix in _UNSUPPORTED_DATA_SUFFIXES:
                self._add(path, settings, table_notices.FORMAT_NOT_OPENED(suffix=suffix))
        for path in folders:
            is_virtual_environment = bool(file_stamp(path / "pyvenv.cfg"))
            if not is_virtual_environment:
                self.walk(path, settings)

    def _find_parts(
        self, folder: Path, files: list[Path], folders: list[Path], settings: SettingsFiles
    ) -> tuple[DataFile, ...]:
        """Finds the files that their names show to be parts of one table."""
        partitions = [(path, settings) for path in folders if is_partition(path.name)]
        parts = [] if partitions else [(path, settings) for path in part_files(files)]
        # The list grows as partitions are found inside others.
        for partition, inherited in partitions:
            own_settings = inherited + _settings_in(partition)
            inner_files, inner_folders = self._list(partition)
            parts += [(path, own_settings) for path in inner_files if is_data_file(path)]
            partitions += [
                (path, own_settings) for path in inner_folders if not is_writer_metadata(path.name)
            ]
            is_too_deep = len(partition.relative_to(folder).parts) > 2 * MAX_DEPTH
            if is_too_deep or not is_partition(partition.name):
                return ()
            if len(parts) + len(partitions) > MAX_PARTS:
                raise DataError(table_notices.TOO_MANY_PARTS(source=str(folder), count=MAX_PARTS))
        if not is_single_table([path.relative_to(folder) for path, _ in parts]):
            return ()
        return tuple(self._data_file(path, own_settings) for path, own_settings in parts)

    def _list(self, folder: Path) -> tuple[list[Path], list[Path]]:
        """Returns a folder's files and its subfolders, each sorted."""
        files = []
        folders = []
        with os.scandir(folder) as entries:
            for entry in islice(entries, MAX_PARTS + 1):
                if is_ignored(entry.name):
                    continue
                # A link that loops makes is_dir() raise; os.path answers False.
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                if is_folder:
                    folders.append(Path(entry.path))
                else:
                    files.append(Path(entry.path))
            if next(entries, None):
                raise self._too_many_files()
        return sorted(files, key=lambda path: _decode_name(path.name)), sorted(folders)

    def _data_file(self, path: Path, settings: SettingsFiles, problem: Notice | None = None) -> DataFile:
        name = _decode_name(path.relative_to(self._root).as_posix())
        return DataFile(path, name, file_stamp(path), settings, problem)

    def _add(self, path: Path, settings: SettingsFiles, problem: Notice | None = None) -> None:
        self.found.append(self._data_file(path, settings, problem))
        self._check_limits()

    def _check_limits(self) -> None:
        if self._entry_count > MAX_ENTRIES or len(self.found) > MAX_FILES:
            raise self._too_many_files()

    def _too_many_files(self) -> DataError:
        return DataError(
            table_notices.TOO_MANY_FILES(source=str(self._root), count=MAX_FILES, entries=MAX_ENTRIES)
        )

"""Finding the files under the paths that the user gave, using only directory listings and stat."""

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

from threadframe._errors import DataError
from threadframe._locations import DatabaseAddress
from threadframe._readers.archives import ZIP_SUFFIX
from threadframe._readers.files import DATABASE_SUFFIXES, READABLE_SUFFIXES, is_ignored, split_file_name
from threadframe._readers.formats.databases import wal_path
from threadframe._readers.settings_file import SETTINGS_FILE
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
_REPORTED = {".numbers"}
FileStamp = tuple[int, ...]


@dataclass(frozen=True)
class DataFile:
    path: Path
    name: str
    """The path from the folder that was given, or the bare name of a file that was given."""
    stamp: FileStamp
    settings: tuple[tuple[Path, FileStamp], ...]
    """The settings files above it, outermost first."""
    problem: str = ""
    member: str = ""
    """Its name inside the archive at `path`, if it is in one."""
    parts: tuple[DataFile, ...] = ()
    """For a folder that holds one table, its files."""
    in_oversized_group: bool = False
    """Whether it is one of many like exports, which are too large together to be loaded."""


def file_stamp(path: Path) -> FileStamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    if path.suffix.lower() in DATABASE_SUFFIXES:
        # New rows may be only in the log. Its ctime is left out: reading the database can touch it.
        return stamp + file_stamp(wal_path(path))[:2] + file_stamp(Path(f"{path}.wal"))[:2]
    return stamp


def find_files(given: str | os.PathLike[str]) -> list[DataFile]:
    text = os.fspath(given)
    path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's raises on an unknown user)
    if not text or not file_stamp(path):
        # As a path, a URL has lost one of its slashes, and may have gained a folder before it.
        if re.search(r"\w\w:[/\\]", text):
            raise DataError(
                "A URL can name a database (postgresql://, mysql:// or sc://), given as text to the analyst. "
                "Other data must be local files: download it, and give the file's path."
            )
        raise DataError(f"{redact_passwords(text)!r} does not exist or cannot be reached. Check the path.")
    if not path.is_dir():
        return [DataFile(path, _readable(path.name), file_stamp(path), _settings_in(path.parent))]
    walk = _Walk(path)
    walk.enter(path, ())
    return walk.found


def _readable(name: str) -> str:
    """Archives from Korean Windows unpack to names in CP949, which Python holds as lone surrogates."""
    raw = os.fsencode(name)
    for encoding in ("utf-8", "cp949"):
        try:
            return unicodedata.normalize("NFC", raw.decode(encoding))
        except UnicodeDecodeError:
            continue
    return raw.decode("latin-1")


def _settings_in(folder: Path) -> tuple[tuple[Path, FileStamp], ...]:
    stamp = file_stamp(folder / SETTINGS_FILE)
    return ((folder / SETTINGS_FILE, stamp),) if stamp else ()


class _Walk:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.found: list[DataFile] = []
        self.entries = 0
        self.visited: set[Path] = set()

    def enter(self, folder: Path, settings: tuple[tuple[Path, FileStamp], ...]) -> None:
        if (real := folder.resolve()) in self.visited:
            return
        self.visited.add(real)
        if len(folder.relative_to(self.root).parts) > MAX_DEPTH:
            self._add(folder, (), f"it lies more than {MAX_DEPTH} folders deep. Give its path directly.")
            return
        try:
            files, folders = self._list(folder)
            parts = self._parts(folder, files, folders, settings + _settings_in(folder))
        except OSError as error:
            self._add(folder, (), f"it cannot be listed ({error.strerror}). Check its permissions.")
            return
        settings += _settings_in(folder)
        if parts:
            name = folder.relative_to(self.root).as_posix() if folder != self.root else real.name
            self.found.append(DataFile(folder, _readable(name), (), settings, parts=parts))
            taken = {part.path.relative_to(folder).parts[0] for part in parts}
            files = [path for path in files if path.name not in taken]
            folders = [path for path in folders if not (path.name in taken or is_writer_metadata(path.name))]
        self.entries += len(files) + len(folders)
        self._check_bounds()
        for path in files:
            suffix = split_file_name(path)[1]
            if suffix in READABLE_SUFFIXES or suffix == ZIP_SUFFIX:
                self._add(path, settings)
            elif suffix in _REPORTED:
                self._add(path, settings, f"{suffix} files are not opened. Export it as CSV or xlsx.")
        for path in folders:
            if not file_stamp(path / "pyvenv.cfg"):
                self.enter(path, settings)

    def _parts(
        self,
        folder: Path,
        files: list[Path],
        folders: list[Path],
        settings: tuple[tuple[Path, FileStamp], ...],
    ) -> tuple[DataFile, ...]:
        """The files that their names show to be parts of one table."""
        parts = [(path, settings) for path in part_files(files)]
        waiting = [(path, settings) for path in folders if is_partition(path.name)]
        if waiting:
            parts.clear()
        for path, above in waiting:
            above += _settings_in(path)
            inner_files, inner = self._list(path)
            parts += [(file, above) for file in inner_files if is_data_file(file)]
            waiting += [(each, above) for each in inner if not is_writer_metadata(each.name)]
            deep = len(path.relative_to(folder).parts) > 2 * MAX_DEPTH
            if deep or not is_partition(path.name):
                return ()
            if len(parts) + len(waiting) > MAX_PARTS:
                raise DataError(f"{folder} holds more than {MAX_PARTS:,} parts. Give one of its folders.")
        if not is_single_table([path.relative_to(folder) for path, _ in parts]):
            return ()
        return tuple(self._found(path, above) for path, above in parts)

    def _list(self, folder: Path) -> tuple[list[Path], list[Path]]:
        files: list[Path] = []
        folders: list[Path] = []
        with os.scandir(folder) as entries:
            for entry in islice(entries, MAX_PARTS + 1):
                if not is_ignored(entry.name):
                    # A link that loops makes is_dir() raise; os.path answers False.
                    is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                    (folders if is_folder else files).append(Path(entry.path))
            if next(entries, None):
                raise self._too_many()
        return sorted(files, key=lambda path: _readable(path.name)), sorted(folders)

    def _found(self, path: Path, settings: tuple[tuple[Path, FileStamp], ...], problem: str = "") -> DataFile:
        name = _readable(path.relative_to(self.root).as_posix())
        return DataFile(path, name, file_stamp(path), settings, problem)

    def _add(self, path: Path, settings: tuple[tuple[Path, FileStamp], ...], problem: str = "") -> None:
        self.found.append(self._found(path, settings, problem))
        self._check_bounds()

    def _check_bounds(self) -> None:
        if self.entries > MAX_ENTRIES or len(self.found) > MAX_FILES:
            raise self._too_many()

    def _too_many(self) -> DataError:
        return DataError(
            f"{self.root} holds more than {MAX_FILES:,} data files or {MAX_ENTRIES:,} entries in all. "
            "Give a smaller folder, or the files themselves."
        )


PathName = str | os.PathLike[str] | DatabaseAddress
Data = PathName | Sequence[PathName] | Mapping[str, DataFrame | PathName] | DataFrame


@dataclass(frozen=True, eq=False)
class InputSpec:
    """`key` is the name that the caller gave it, if any."""

    key: str
    file: DataFile | None = None
    frame: DataFrame | None = None

    @property
    def identity(self) -> tuple[str, Path | None, str]:
        return self.key, self.file.path if self.file else None, self.member

    @property
    def member(self) -> str:
        return self.file.member if self.file else ""

    @property
    def name(self) -> str:
        return self.file.name if self.file else self.key

    @property
    def parts(self) -> tuple[DataFile, ...]:
        return self.file.parts if self.file else ()

    def same_as(self, other: InputSpec) -> bool:
        return self.key == other.key and self.file == other.file and self.frame is other.frame


def list_inputs(data: Data) -> list[InputSpec]:
    if isinstance(data, DataFrame):
        data = {"df": data}
    given: list[tuple[str, object]]
    if isinstance(data, Mapping):
        given = [(str(key), value) for key, value in data.items()]
    elif isinstance(data, Sequence) and not isinstance(data, str | bytes):
        given = [("", each) for each in data]
    else:
        given = [("", data)]
    inputs: dict[object, InputSpec] = {}
    for key, value in given:
        if isinstance(value, DataFrame) and key:
            inputs[key] = InputSpec(key, frame=value)
        elif isinstance(value, str | os.PathLike):
            files = find_files(value)
            # A folder's files keep their own names, unless there is just the one.
            key = key if len(files) == 1 else ""
            for file in files:
                inputs.setdefault((key, os.path.normpath(file.path)), InputSpec(key, file))
        else:
            raise DataError(
                f"Data cannot be a {type(value).__name__} here. "
                "Give a path, a list of paths, or {name: DataFrame or path}."
            )
    return _with_distinct_names(list(inputs.values()))


def _with_distinct_names(inputs: list[InputSpec]) -> list[InputSpec]:
    """2025/sales.csv and 2026/sales.csv must not both be cited as sales.csv."""
    counts = Counter(name for name, _ in {(each.name, each.identity[1]) for each in inputs})
    for position, each in enumerate(inputs):
        if each.file and counts[each.name] > 1:
            folder = each.file.path.parents[each.name.count("/")].name
            inputs[position] = replace(each, file=replace(each.file, name=f"{folder}/{each.name}"))
    return inputs

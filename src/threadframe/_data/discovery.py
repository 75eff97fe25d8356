"""Finding the files under the paths that the user gave, using only directory listings and stat."""

from __future__ import annotations

import os
import re
import unicodedata
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from threadframe._data.partitions import holds_data, is_partition, is_writers_own, make_one_table, part_files
from threadframe._errors import DataError
from threadframe._readers.archives import ARCHIVE
from threadframe._readers.files import DATABASES, SUFFIXES, is_ignored, split_name
from threadframe._readers.formats.databases import write_ahead_log
from threadframe._readers.overrides import SETTINGS_FILE
from threadframe._text import without_passwords

MAX_DEPTH = 6
MAX_ENTRIES = 50_000
MAX_FILES = 2_000
MAX_PARTS = 100_000
# Not readable, but so likely to be data that passing over them in silence would mislead.
_REPORTED = {".numbers"}
Stamp = tuple[int, ...]


@dataclass(frozen=True)
class Found:
    path: Path
    name: str
    """The path from the folder that was given, or the bare name of a file that was given."""
    stamp: Stamp
    settings: tuple[tuple[Path, Stamp], ...]
    """The settings files above it, outermost first."""
    problem: str = ""
    member: str = ""
    """Its name inside the archive at `path`, if it is in one."""
    parts: tuple[Found, ...] = ()
    """For a folder that holds one table, its files."""
    crowd: bool = False
    """Whether it is one of many like exports, which are too large together to be loaded."""


def stamp_of(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    if path.suffix.lower() in DATABASES:
        # New rows may be only in the log. Its ctime is left out: reading the database can touch it.
        return stamp + stamp_of(write_ahead_log(path))[:2] + stamp_of(Path(f"{path}.wal"))[:2]
    return stamp


def find_files(given: str | os.PathLike[str]) -> list[Found]:
    text = os.fspath(given)
    path = Path(os.path.expanduser(text)).absolute()  # noqa: PTH111 (Path's raises on an unknown user)
    if not text or not stamp_of(path):
        # As a path, a URL has lost one of its slashes, and may have gained a folder before it.
        if re.search(r"\w\w:[/\\]", text):
            raise DataError(
                "A URL can name a database (postgresql://, mysql:// or sc://), given as text to the analyst. "
                "Other data must be local files: download it, and give the file's path."
            )
        raise DataError(f"{without_passwords(text)!r} does not exist or cannot be reached. Check the path.")
    if not path.is_dir():
        return [Found(path, _readable(path.name), stamp_of(path), _settings_in(path.parent))]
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


def _settings_in(folder: Path) -> tuple[tuple[Path, Stamp], ...]:
    stamp = stamp_of(folder / SETTINGS_FILE)
    return ((folder / SETTINGS_FILE, stamp),) if stamp else ()


class _Walk:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.found: list[Found] = []
        self.entries = 0
        self.visited: set[Path] = set()

    def enter(self, folder: Path, settings: tuple[tuple[Path, Stamp], ...]) -> None:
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
            self.found.append(Found(folder, _readable(name), (), settings, parts=parts))
            taken = {part.path.relative_to(folder).parts[0] for part in parts}
            files = [path for path in files if path.name not in taken]
            folders = [path for path in folders if not (path.name in taken or is_writers_own(path.name))]
        self.entries += len(files) + len(folders)
        self._check_bounds()
        for path in files:
            suffix = split_name(path)[1]
            if suffix in SUFFIXES or suffix == ARCHIVE:
                self._add(path, settings)
            elif suffix in _REPORTED:
                self._add(path, settings, f"{suffix} files are not opened. Export it as CSV or xlsx.")
        for path in folders:
            if not stamp_of(path / "pyvenv.cfg"):
                self.enter(path, settings)

    def _parts(
        self, folder: Path, files: list[Path], folders: list[Path], settings: tuple[tuple[Path, Stamp], ...]
    ) -> tuple[Found, ...]:
        """The files that their names show to be parts of one table."""
        parts = [(path, settings) for path in part_files(files)]
        waiting = [(path, settings) for path in folders if is_partition(path.name)]
        if waiting:
            parts.clear()
        for path, above in waiting:
            above += _settings_in(path)
            inner_files, inner = self._list(path)
            parts += [(file, above) for file in inner_files if holds_data(file)]
            waiting += [(each, above) for each in inner if not is_writers_own(each.name)]
            deep = len(path.relative_to(folder).parts) > 2 * MAX_DEPTH
            if deep or not is_partition(path.name):
                return ()
            if len(parts) + len(waiting) > MAX_PARTS:
                raise DataError(f"{folder} holds more than {MAX_PARTS:,} parts. Give one of its folders.")
        if not make_one_table([path.relative_to(folder) for path, _ in parts]):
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

    def _found(self, path: Path, settings: tuple[tuple[Path, Stamp], ...], problem: str = "") -> Found:
        name = _readable(path.relative_to(self.root).as_posix())
        return Found(path, name, stamp_of(path), settings, problem)

    def _add(self, path: Path, settings: tuple[tuple[Path, Stamp], ...], problem: str = "") -> None:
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

"""The tables and documents that an analyst works on, kept in step with their files."""

from __future__ import annotations

import os
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from pandas import DataFrame

from threadframe._addresses import Address
from threadframe._data.cache import CachedCopy, sweep
from threadframe._data.discovery import Found, find_files
from threadframe._data.piles import COMBINED, OVERLAP, Part, with_piles
from threadframe._data.tables import Document, Table, version_of
from threadframe._errors import DataError
from threadframe._readers.archives import ARCHIVE, Member, open_archive
from threadframe._readers.files import fetch, is_worth_caching, read_file, split_name
from threadframe._readers.formats.dataframes import snapshot
from threadframe._readers.grid import Contents, Sheet
from threadframe._readers.names import GENERIC_SHEET, clipped, table_name
from threadframe._readers.overrides import Overrides, SettingsFile, read_settings_file
from threadframe._readers.pacing import LARGE_FILE_BYTES, ReadingProgress, stage
from threadframe._records import Notice, Progress, Source
from threadframe._settings import Limits, Settings, read_settings

PathName = str | os.PathLike[str] | Address
Data = PathName | Sequence[PathName] | Mapping[str, DataFrame | PathName] | DataFrame

MAX_CAUSES = 10


@dataclass(frozen=True, eq=False)
class _Input:
    """A file or a caller's frame. `key` is the name that the caller gave it, if any."""

    key: str
    file: Found | None = None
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

    def same_as(self, other: _Input) -> bool:
        return self.key == other.key and self.file == other.file and self.frame is other.frame


@dataclass(frozen=True)
class _Loaded:
    input: _Input
    version: str = ""
    contents: Contents = field(default_factory=Contents)
    problem: str = ""
    names: dict[str, str] = field(default_factory=dict)
    """Table names by sheet. They outlast a failed read, so a half-saved file gets its names back."""
    archive: _Input | None = None


@dataclass(frozen=True)
class Catalog:
    tables: Mapping[str, Table]
    documents: tuple[Document, ...]
    problems: tuple[Notice, ...]
    version: str
    _inputs: tuple[_Input, ...] = field(default=(), repr=False, compare=False)
    _loaded: tuple[_Loaded, ...] = field(default=(), repr=False, compare=False)
    """The inputs, with each archive's files in its place."""
    _limits: Limits | None = field(default=None, repr=False, compare=False)


def load_catalog(
    data: Data,
    limits: Limits,
    previous: Catalog | None = None,
    *,
    cache: Path | None = None,
    progress: Callable[[Progress], None] | None = None,
    combined: bool = True,
    may_be_empty: bool = False,
) -> Catalog:
    """Read `data`. With `previous`, only what changed is read again; if nothing did, it is returned.

    Large files are copied to the folder `cache`, and their reading is reported to `progress`.
    """
    if cache:
        sweep(cache)
    inputs = _inputs(data)
    before = previous if previous and previous._limits == limits else Catalog({}, (), (), "")
    if inputs and len(before._inputs) == len(inputs) and all(map(_Input.same_as, inputs, before._inputs)):
        return before
    known = {each.input.identity: each for each in before._loaded}
    paths = dict.fromkeys(path for each in inputs if each.file for path, _ in each.file.settings)
    settings = {path: read_settings_file(path) for path in paths}
    load = partial(_load, known=known, settings=settings, limits=limits, cache=cache, progress=progress)
    loaded = []
    for each in inputs:
        if (
            each.file
            and each.file.path.suffix.lower() == ARCHIVE
            and not _overrides(each.file, settings).skip
        ):
            unchanged = [old for old in before._loaded if old.archive and old.archive.same_as(each)]
            loaded += unchanged or _load_archive(each, each.file, load, limits)
        else:
            loaded.append(load(each, None))
    tables, parts = _tables(loaded)
    if combined:
        tables = with_piles(tables, parts, before.tables)
    problems = [f"{clipped(e.input.name, 200)} cannot be read: {e.problem}" for e in loaded if e.problem]
    problems += [problem for path, file in settings.items() for problem in file.missing_files(path)]
    if not (tables or may_be_empty):
        raise DataError(_no_tables(data, problems))
    documents = tuple(
        Document(Source(each.input.name, each.version), each.contents.prose)
        for each in loaded
        if each.contents.prose
    )
    version = version_of([table.source for table in tables.values()], [d.source for d in documents], problems)
    notices = tuple(Notice("unreadable", problem) for problem in problems)
    return Catalog(tables, documents, notices, version, tuple(inputs), tuple(loaded), limits)


def open_catalog(
    data: Data,
    settings: Settings,
    previous: Catalog | None = None,
    progress: Callable[[Progress], None] | None = None,
    *,
    combined: bool = True,
    may_be_empty: bool = False,
) -> Catalog:
    """`load_catalog` under the user's settings. With a privacy guard on, no file is copied into home."""
    cache = None if settings.private_columns or settings.redact else settings.table_copies
    return load_catalog(
        data,
        settings.limits,
        previous,
        cache=cache,
        progress=progress,
        combined=combined,
        may_be_empty=may_be_empty,
    )


def read_tables(path: Data, *, combined: bool = False) -> dict[str, DataFrame]:
    """The tables in a file or folder, exactly as the analyst sees them.

    `combined` adds the tables that it makes from files with the same columns. A reading that could change an
    answer gives a warning. So does a file that cannot be read, or a DataError if that leaves no table.
    """
    catalog = open_catalog(path, read_settings(), combined=combined)
    for problem in catalog.problems:
        warnings.warn(problem.message, stacklevel=2)
    for table in catalog.tables.values():
        for notice in table.notices:
            if notice.kind in (COMBINED, OVERLAP) if table.members else notice.kind != "read":
                warnings.warn(
                    f"{table.name if table.members else table.source.name}: {notice.message}", stacklevel=2
                )
    return {name: table.frame for name, table in catalog.tables.items()}


def _inputs(data: Data) -> list[_Input]:
    if isinstance(data, DataFrame):
        data = {"df": data}
    given: list[tuple[str, object]]
    if isinstance(data, Mapping):
        given = [(str(key), value) for key, value in data.items()]
    elif isinstance(data, Sequence) and not isinstance(data, str | bytes):
        given = [("", each) for each in data]
    else:
        given = [("", data)]
    inputs: dict[object, _Input] = {}
    for key, value in given:
        if isinstance(value, DataFrame) and key:
            inputs[key] = _Input(key, frame=value)
        elif isinstance(value, str | os.PathLike):
            files = find_files(value)
            # A folder's files keep their own names, unless there is just the one.
            key = key if len(files) == 1 else ""
            for file in files:
                inputs.setdefault((key, os.path.normpath(file.path)), _Input(key, file))
        else:
            raise DataError(
                f"Data cannot be a {type(value).__name__} here. "
                "Give a path, a list of paths, or {name: DataFrame or path}."
            )
    return _with_distinct_names(list(inputs.values()))


def _with_distinct_names(inputs: list[_Input]) -> list[_Input]:
    """2025/sales.csv and 2026/sales.csv must not both be cited as sales.csv."""
    counts = Counter(name for name, _ in {(each.name, each.identity[1]) for each in inputs})
    for position, each in enumerate(inputs):
        if each.file and counts[each.name] > 1:
            folder = each.file.path.parents[each.name.count("/")].name
            inputs[position] = replace(each, file=replace(each.file, name=f"{folder}/{each.name}"))
    return inputs


def _load_archive(
    given: _Input, file: Found, load: Callable[[_Input, Member | None], _Loaded], limits: Limits
) -> list[_Loaded]:
    try:
        with open_archive(file.path, limits) as members:
            # As in a folder, the files keep their own names, unless there is just the one.
            key = given.key if len(members) == 1 else ""
            loaded = [
                load(_Input(key, replace(file, name=f"{file.name}/{each.name}", member=each.name)), each)
                for each in members
            ]
    except DataError as error:
        loaded = [_Loaded(given, problem=str(error))]
    return [replace(each, archive=given) for each in loaded]


def _overrides(file: Found, settings: Mapping[Path, SettingsFile]) -> Overrides:
    overrides = Overrides()
    for path, _ in file.settings:
        overrides = settings[path].apply(
            overrides, (file.path / file.member).relative_to(path.parent).as_posix()
        )
    return overrides


def _load(
    given: _Input,
    member: Member | None,
    known: Mapping[tuple[str, Path | None, str], _Loaded],
    settings: Mapping[Path, SettingsFile],
    limits: Limits,
    cache: Path | None,
    progress: Callable[[Progress], None] | None,
) -> _Loaded:
    old = known.get(given.identity)
    if old and old.input.same_as(given):
        return old
    blank = _Loaded(given, names=old.names if old else {})
    size = given.file.stamp[0] if given.file and given.file.stamp else 0
    size = member.entry.file_size if member else size
    reading = ReadingProgress(given.name, size, progress)
    try:
        if given.file is None:
            assert given.frame is not None
            sheet, digest = snapshot(given.frame, limits)
            return replace(blank, version=version_of(digest), contents=Contents([sheet]))
        overrides = _overrides(given.file, settings)
        if overrides.skip:
            return blank
        if given.file.problem:
            return replace(blank, problem=given.file.problem)
        copy = (
            CachedCopy(cache, given.file, overrides, limits) if cache and size >= LARGE_FILE_BYTES else None
        )
        if copy and (kept := copy.read()):
            return replace(blank, version=kept[0], contents=kept[1])
        reading.advance(0)
        raw = member.fetch() if member else fetch(given.file.path, limits)
        version = version_of(raw.digest, overrides.given())
        if old and old.version == version:
            return replace(old, input=given)
        contents = read_file(raw, overrides, limits, stage(reading.advance, 0.1, 0.9))
        if copy and is_worth_caching(raw):
            copy.write(version, contents)
        return replace(blank, version=version, contents=contents)
    except DataError as error:
        return replace(blank, problem=str(error))
    except MemoryError:
        return replace(
            blank, problem="it does not fit in memory. Split it, or save fewer columns as Parquet."
        )
    except Exception as error:
        # Files are endlessly varied, and one that trips a reader must not take the others with it.
        cause = f"{type(error).__name__}: {clipped(error, 100)}"
        return replace(
            blank, problem=f"the reader failed on it ({cause}). Save it again as plain CSV or xlsx."
        )
    finally:
        reading.finish()


def _tables(loaded: list[_Loaded]) -> tuple[dict[str, Table], list[Part]]:
    """Names the sheets that have no name yet, and records those names in `loaded`.

    Also returns the tables that may be combined: those that the caller did not name.
    """
    taken = {name for each in loaded for name in each.names.values()}
    wanted = Counter(
        (_labels(each, sheet)[0], bool(each.archive)) for each in loaded for sheet in each.contents.sheets
    )
    tables, unnamed = {}, []
    # Archives come last, so that a file has the same name with its zipped copy beside it as without.
    for position, each in sorted(enumerate(loaded), key=lambda item: bool(item[1].archive)):
        names = dict(each.names)
        parts = _parts(each.contents.sheets)
        if len(names) == len(parts) == 1:
            # A new export often renames its only sheet.
            names = dict(zip(parts, names.values(), strict=True))
        for part, sheet in zip(parts, each.contents.sheets, strict=True):
            if part not in names:
                plain, qualified = _labels(each, sheet)
                clash = wanted[plain, bool(each.archive)] > 1 or table_name(plain) in taken
                names[part] = table_name(qualified if clash else plain, taken)
                taken.add(names[part])
            name = names[part]
            source = Source(each.input.name, each.version, name)
            tables[name] = Table(
                name, sheet.frame, source, tuple(sheet.notices), sheet.descriptions, sheet.caption
            )
            if not each.input.key:
                tables[name] = replace(tables[name], named_after=f"{each.input.name} {sheet.name}".strip())
                unnamed.append(Part(tables[name], (sheet.name or name) if len(parts) > 1 else ""))
        loaded[position] = replace(each, names=names)
    return tables, unnamed


def _parts(sheets: list[Sheet]) -> list[str]:
    """A key for each sheet; JSON can give two the same name."""
    seen: Counter[str] = Counter()
    keys = []
    for sheet in sheets:
        seen[sheet.name] += 1
        keys.append(f"{seen[sheet.name]}:{sheet.name}")
    return keys


def _labels(loaded: _Loaded, sheet: Sheet) -> tuple[str, str]:
    """What to call a table, and what to call it when another wants the same."""
    key, path = loaded.input.key, Path(loaded.input.name)
    stem, suffix = split_name(path) if loaded.input.file else (key, "")
    stem = key or stem
    if len(loaded.contents.sheets) > 1 and sheet.name:
        full = f"{stem}_{sheet.name}"
        return full if GENERIC_SHEET.fullmatch(sheet.name) else unicodedata.normalize(
            "NFKC", sheet.name
        ), full
    if key or (suffix == ".csv" and not path.parent.name):
        return stem, stem
    return stem, f"{stem}_{path.parent.name or suffix.lstrip('.')}"


def _no_tables(data: Data, problems: list[str]) -> str:
    if problems:
        rest = len(problems) - MAX_CAUSES
        return " ".join(problems[:MAX_CAUSES]) + (f" {rest:,} more files cannot be read." if rest > 0 else "")
    place = repr(os.fspath(data)) if isinstance(data, str | os.PathLike) else "the data given"
    return (
        f"There is no table in {place}. Give CSV, Excel, Parquet, JSON or SQLite files, or a folder of them."
    )

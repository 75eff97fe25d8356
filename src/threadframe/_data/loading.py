"""Reads what was given: into memory, or for a large table only as far as to describe it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from pandas import DataFrame

from threadframe._data.cache import CachedCopy
from threadframe._data.conversions import Copy, copies_of
from threadframe._data.discovery import MAX_FILES, Found
from threadframe._data.folders import about_parts, log_problem, stacked
from threadframe._data.footers import read_footers
from threadframe._data.given import Given
from threadframe._data.partitions import partitions_of
from threadframe._data.places import InParquet, database_places, parquet_files, parquet_places
from threadframe._data.sizing import DATABASE, TEXT, format_of, have_one_shape, is_over, regrouped
from threadframe._data.stacking import absent_columns
from threadframe._data.tables import Place, version_of
from threadframe._engines.duck.host import DuckDB
from threadframe._engines.engine import QueryError
from threadframe._errors import DataError
from threadframe._readers.archives import ARCHIVE, Member, open_archive
from threadframe._readers.files import DUCKDB, add_descriptions, fetch, is_worth_caching, read_file
from threadframe._readers.formats.dataframes import snapshot
from threadframe._readers.grid import Contents, OverLimit, Sheet
from threadframe._readers.names import clipped, listed
from threadframe._readers.overrides import Overrides, SettingsFile, read_settings_file
from threadframe._readers.pacing import LARGE_FILE_BYTES, Advance, ReadingProgress, stage
from threadframe._records import Notice, Progress
from threadframe._settings import Limits


@dataclass(frozen=True)
class Read:
    input: Given
    version: str = ""
    contents: Contents = field(default_factory=Contents)
    problem: str = ""
    may_pass: bool = False
    """Whether the problem can end with no change to the file, as another program's lock does."""
    names: dict[str, str] = field(default_factory=dict)
    """Table names by sheet. They outlast a failed read, so a half-saved file gets its names back."""
    archive: Given | None = None
    folder: bool = False
    """Whether it is a loaded table of parts, or one of those parts."""
    members: tuple[Given, ...] = ()
    """For such a table, the parts that also have names of their own."""
    places: tuple[Place, ...] = ()
    """One for each sheet, if they are not loaded."""
    copies: tuple[Copy, ...] = ()
    overrides: Overrides = field(default_factory=Overrides)
    unseen: tuple[InParquet, ...] = ()
    """Its tables, until DuckDB has read their first rows."""

    @property
    def rank(self) -> int:
        """The order of naming. A file has the same name with any of the later kinds beside it as without."""
        return 3 if self.places else 2 if self.input.parts else 1 if self.archive else 0

    def is_whole(self) -> bool:
        return all(copy.is_whole() for copy in self.copies)


class Loader:
    """For one look at the data. What has not changed is taken from `before`."""

    def __init__(
        self,
        before: Sequence[Read],
        limits: Limits,
        cache: Path | None,
        progress: Callable[[Progress], None] | None,
        in_place: bool,
    ) -> None:
        self._before = before
        self._known = {each.input.identity: each for each in before}
        self._limits = limits
        self._cache = cache
        self._progress = progress
        self._in_place = in_place
        self.duck = DuckDB(limits)
        self.settings: dict[Path, SettingsFile] = {}

    def close(self) -> None:
        self.duck.close()

    def load(self, inputs: Sequence[Given]) -> list[Read]:
        files = [file for each in inputs if each.file for file in (each.file, *each.parts)]
        paths = dict.fromkeys(path for file in files for path, _ in file.settings)
        self.settings = {path: read_settings_file(path) for path in paths}
        loaded = []
        for each in regrouped(list(filter(None, map(self._wanted, inputs))), self._limits):
            if each.file and each.file.path.suffix.lower() == ARCHIVE and not each.parts:
                unchanged = [old for old in self._before if old.archive and old.archive.same_as(each)]
                loaded += unchanged or self._archive(each, each.file)
            elif each.file and each.parts and not self._stays(each.file):
                loaded += self._folder(each, each.file)
            else:
                loaded.append(replace(self._one(each), folder=False))
        return self._with_first_rows(loaded)

    def _with_first_rows(self, loaded: list[Read]) -> list[Read]:
        try:
            seen = iter(parquet_places(self.duck, [table for each in loaded for table in each.unseen]))
        except QueryError as error:
            return [
                Read(each.input, problem=str(error), may_pass=True, names=each.names) if each.unseen else each
                for each in loaded
            ]
        for position, each in enumerate(loaded):
            found = list(islice(seen, len(each.unseen)))
            placed = [table for table in found if not isinstance(table, DataError)]
            if errors := [table for table in found if isinstance(table, DataError)]:
                loaded[position] = Read(each.input, problem=str(errors[0]), names=each.names)
            elif placed:
                loaded[position] = _with_places(replace(each, unseen=()), placed)
        return loaded

    def _wanted(self, given: Given) -> Given | None:
        if not given.file:
            return given
        if not given.parts:
            return None if self._overrides(given.file).skip else given
        if problem := log_problem(given.file):
            return replace(given, file=replace(given.file, parts=(), problem=problem))
        # Spark leaves empty files for tasks that had no rows.
        parts = [part for part in given.parts if part.stamp[:1] != (0,) and not self._overrides(part).skip]
        return replace(given, file=replace(given.file, parts=tuple(parts))) if parts else None

    def _overrides(self, file: Found) -> Overrides:
        overrides = Overrides()
        for path, _ in file.settings:
            name = (file.path / file.member).relative_to(path.parent).as_posix()
            overrides = self.settings[path].apply(overrides, name)
        return overrides

    def _stays(self, file: Found) -> bool:
        is_large = file.crowd or is_over(file.parts or [file], self._limits.in_memory_mb)
        return is_large or format_of(file) == DUCKDB

    def _archive(self, given: Given, file: Found) -> list[Read]:
        try:
            with open_archive(file.path, self._limits) as members:
                # As in a folder, the files keep their own names, unless there is just the one.
                key = given.key if len(members) == 1 else ""
                loaded = [
                    self._one(Given(key, replace(file, name=f"{file.name}/{m.name}", member=m.name)), m)
                    for m in members
                ]
        except DataError as error:
            loaded = [Read(given, problem=str(error))]
        return [replace(each, archive=given) for each in loaded]

    def _folder(self, given: Given, folder: Found) -> list[Read]:
        """The whole, and its parts under their own names, unless they are too many."""
        named, old = len(folder.parts) <= MAX_FILES, self._known.get(given.identity)
        if old and old.input.same_as(given) and not named:
            return [old]
        parts = [self._one(Given("", part)) for part in folder.parts]
        whole = Read(given, names=old.names if old else {}, folder=True)
        sheets = [sheet for part in parts for sheet in part.contents.sheets]
        if any(part.places or part.unseen for part in parts):
            return [self._one(given)]  # It is larger than it seemed.
        if failed := [part for part in parts if part.problem]:
            whole = replace(
                whole,
                problem=f"it would lack the rows of {clipped(failed[0].input.name, 80)}. Mend that file.",
            )
            return [*(parts if named else failed[:1]), whole]
        one_each = all(len(part.contents.sheets) == 1 for part in parts)
        if not (one_each and have_one_shape(frozenset(sheet.frame.columns) for sheet in sheets)):
            return [replace(part, folder=False) for part in parts]
        version = version_of([(part.input.name, part.version) for part in parts])
        same = old and old.version == version
        contents = old.contents if old and same else Contents([stacked(folder, folder.parts, sheets)])
        members = [replace(part, folder=True) for part in parts if named]
        whole = replace(whole, version=version, contents=contents, members=tuple(m.input for m in members))
        return [*members, whole]

    def _one(self, given: Given, member: Member | None = None) -> Read:
        old = self._known.get(given.identity)
        if old and old.input.same_as(given) and old.is_whole() and not old.may_pass:
            return old
        blank, file = Read(given, names=old.names if old else {}), given.file
        size = sum(each.stamp[0] for each in given.parts or [file] if each and each.stamp)
        size = member.entry.file_size if member else size
        reading = ReadingProgress(given.name, size, self._progress)
        try:
            if file is None:
                assert given.frame is not None
                sheet, digest = snapshot(given.frame, self._limits)
                return replace(blank, version=version_of(digest), contents=Contents([sheet]))
            if (overrides := self._overrides(file)).skip:
                return blank
            blank = replace(blank, overrides=overrides)
            if file.problem:
                return replace(blank, problem=file.problem)
            if not (file.parts or self._stays(file)):
                try:
                    return self._loaded(blank, old, file, member, overrides, size, reading.advance)
                except OverLimit:
                    # Its size was only an estimate.
                    if not format_of(file) or self._limits.max_file_mb < self._limits.in_memory_mb:
                        raise
            return self._placed(blank, old, file, overrides, reading.advance)
        except DataError as error:
            return replace(blank, problem=str(error))
        except QueryError as error:
            return replace(blank, problem=str(error), may_pass=True)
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

    def _loaded(
        self,
        blank: Read,
        old: Read | None,
        file: Found,
        member: Member | None,
        overrides: Overrides,
        size: int,
        advance: Advance,
    ) -> Read:
        cache, limits = self._cache, self._limits
        copy = CachedCopy(cache, file, overrides, limits) if cache and size >= LARGE_FILE_BYTES else None
        if copy and (kept := copy.read()):
            return replace(blank, version=kept[0], contents=kept[1])
        advance(0)
        raw = member.fetch() if member else fetch(file.path, limits)
        version = version_of(raw.digest, overrides.given())
        if old and old.version == version:
            return replace(old, input=blank.input)
        contents = read_file(raw, overrides, limits, stage(advance, 0.1, 0.9))
        if copy and is_worth_caching(raw):
            copy.write(version, contents)
        return replace(blank, version=version, contents=contents)

    def _placed(
        self, blank: Read, old: Read | None, file: Found, overrides: Overrides, advance: Advance
    ) -> Read:
        if not self._in_place:
            raise DataError(
                f"it is not loaded, as no DuckDB file is, nor a table over {self._limits.in_memory_mb:,} MB "
                "(THREADFRAME_IN_MEMORY_MB). Ask the analyst, which queries it in place, or raise the limit."
            )
        self.duck.warm()
        parts = file.parts or (file,)
        settings = [self._overrides(part) for part in parts]
        copies: list[Copy] = []
        for number, (part, own) in enumerate(zip(parts, settings, strict=True)):
            if format_of(part) in (TEXT, DATABASE):
                step = stage(advance, number / len(parts), (number + 1) / len(parts))
                copies += self._copies(part, own, old, step, named=bool(file.parts))
        # Without the inode and the ctime, which a move or a backup changes.
        stamps = [(part.path.relative_to(file.path), part.stamp[:2], part.stamp[4:]) for part in parts]
        version = version_of(stamps, [each.given() for each in settings])
        read = replace(blank, version=version, copies=tuple(copies), overrides=settings[0])
        if format_of(file) == DUCKDB:
            return _with_places(read, database_places(self.duck, file.path, overrides))
        return replace(read, unseen=tuple(self._parquet(file, copies)))

    def _copies(
        self, file: Found, overrides: Overrides, old: Read | None, advance: Advance, named: bool
    ) -> list[Copy]:
        # Temporary ones are found only here, so that a new part does not have all the others made again.
        kept = [copy for copy in (old.copies if old else ()) if copy.source == file]
        if kept and all(copy.is_whole() for copy in kept):
            return kept
        try:
            return copies_of(file, overrides, self._limits, self._cache, advance)
        except DataError as error:
            raise DataError(f"in its part {clipped(file.name, 80)}, {error}") if named else error from None

    def _parquet(self, file: Found, copies: Sequence[Copy]) -> list[InParquet]:
        if file.parts:
            whole = about_parts(file.parts, [copy.sheet for copy in copies])
            tables = [(whole, [copy.file for copy in copies] or [part.path for part in file.parts])]
        else:
            tables = [(copy.sheet, [copy.file]) for copy in copies] or [(Sheet("", DataFrame()), [file.path])]
        described, names = [], [part.name for part in file.parts]
        stem = Path(file.name).name.partition(".")[0]
        for sheet, paths in tables:
            footers = read_footers(paths, self._limits)
            if not have_one_shape(frozenset(schema.names) for schema in footers.schemas):
                raise DataError(
                    "its files do not have the same columns. Give each table's files by themselves."
                )
            columns = [name for schema in footers.schemas for name in schema.names]
            added = partitions_of(file.path, [part.path for part in file.parts], columns)
            sheet.notices += absent_columns(dict(zip(names, footers.labels, strict=False)))
            described.append((stem, sheet, parquet_files(paths, footers, added), footers))
        return described


def _with_places(read: Read, placed: Sequence[tuple[Sheet, Place]]) -> Read:
    contents, overrides = Contents([sheet for sheet, _ in placed]), read.overrides
    # A copy was made by the usual rules, with these settings.
    if not read.copies:
        add_descriptions(contents, replace(overrides, types={}))
        if types := overrides.types.keys() & {*contents.sheets[0].frame.columns}:
            message = f"It is not loaded, so threadframe.toml cannot set the type of {listed(sorted(types))}."
            contents.sheets[0].notices.append(Notice("settings", message))
    return replace(read, contents=contents, places=tuple(place for _, place in placed))

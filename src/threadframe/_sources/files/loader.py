"""Reads what was given: into memory, or for a large table only as far as to describe it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from pandas import DataFrame

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._readers.archives import ZIP_SUFFIX, ArchiveMember, open_archive
from threadframe._readers.files import (
    DUCKDB_SUFFIX,
    add_descriptions,
    is_worth_caching,
    read_file,
    read_raw_file,
)
from threadframe._readers.formats.dataframes import snapshot_dataframe
from threadframe._readers.grid import FileContents, ParsedTable, SizeLimitError
from threadframe._readers.progress import LARGE_FILE_BYTES, ProgressCallback, ReadingProgress, scale_progress
from threadframe._readers.settings_file import Overrides, SettingsFile, read_settings_file
from threadframe._records import Progress
from threadframe._settings import Limits
from threadframe._sources.files.discovery import MAX_FILES, DataFile, InputSpec
from threadframe._sources.files.external_tables import (
    PendingParquetTable,
    describe_duckdb_tables,
    describe_parquet_tables,
    parquet_files,
)
from threadframe._sources.files.folder_tables import merge_part_metadata, stack_parts, transaction_log_problem
from threadframe._sources.files.parquet_copies import ParquetCopy, ensure_parquet_copies
from threadframe._sources.files.parquet_footers import read_footers
from threadframe._sources.files.partitions import partitions_of
from threadframe._sources.files.sizing import (
    SQLITE_FORMAT,
    TEXT_FORMAT,
    external_format,
    has_compatible_columns,
    is_larger_than,
    regroup_inputs,
)
from threadframe._sources.files.stacking import missing_column_notices
from threadframe._sources.files.table_cache import CachedCopy
from threadframe._sources.tables import ExternalTable, version_hash
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.engine import QueryError
from threadframe._text import clip_line, format_names


@dataclass(frozen=True)
class LoadedInput:
    input: InputSpec
    version: str = ""
    contents: FileContents = field(default_factory=FileContents)
    problem: str = ""
    is_transient: bool = False
    """Whether the problem can end with no change to the file, as another program's lock does."""
    names: dict[str, str] = field(default_factory=dict)
    """Table names by sheet. They outlast a failed read, so a half-saved file gets its names back."""
    archive: InputSpec | None = None
    folder: bool = False
    """Whether it is a loaded table of parts, or one of those parts."""
    members: tuple[InputSpec, ...] = ()
    """For such a table, the parts that also have names of their own."""
    externals: tuple[ExternalTable, ...] = ()
    """One for each sheet, if they are not loaded."""
    copies: tuple[ParquetCopy, ...] = ()
    overrides: Overrides = field(default_factory=Overrides)
    unseen: tuple[PendingParquetTable, ...] = ()
    """Its tables, until DuckDB has read their first rows."""

    @property
    def rank(self) -> int:
        """The order of naming. A file has the same name with any of the later kinds beside it as without."""
        return 3 if self.externals else 2 if self.input.parts else 1 if self.archive else 0

    def is_whole(self) -> bool:
        return all(copy.is_whole() for copy in self.copies)


class Loader:
    """For one look at the data. What has not changed is taken from `before`."""

    def __init__(
        self,
        before: Sequence[LoadedInput],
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
        self.duck = DuckDBPool(limits)
        self.settings: dict[Path, SettingsFile] = {}

    def close(self) -> None:
        self.duck.close()

    def load(self, inputs: Sequence[InputSpec]) -> list[LoadedInput]:
        files = [file for each in inputs if each.file for file in (each.file, *each.parts)]
        paths = dict.fromkeys(path for file in files for path, _ in file.settings)
        self.settings = {path: read_settings_file(path) for path in paths}
        loaded = []
        for each in regroup_inputs(list(filter(None, map(self._wanted, inputs))), self._limits):
            if each.file and each.file.path.suffix.lower() == ZIP_SUFFIX and not each.parts:
                unchanged = [old for old in self._before if old.archive and old.archive.same_as(each)]
                loaded += unchanged or self._archive(each, each.file)
            elif each.file and each.parts and not self._stays(each.file):
                loaded += self._folder(each, each.file)
            else:
                loaded.append(replace(self._one(each), folder=False))
        return self._with_first_rows(loaded)

    def _with_first_rows(self, loaded: list[LoadedInput]) -> list[LoadedInput]:
        try:
            seen = iter(
                describe_parquet_tables(self.duck, [table for each in loaded for table in each.unseen])
            )
        except QueryError as error:
            return [
                LoadedInput(each.input, problem=str(error), is_transient=True, names=each.names)
                if each.unseen
                else each
                for each in loaded
            ]
        for position, each in enumerate(loaded):
            found = list(islice(seen, len(each.unseen)))
            placed = [table for table in found if not isinstance(table, DataError)]
            if errors := [table for table in found if isinstance(table, DataError)]:
                loaded[position] = LoadedInput(each.input, problem=str(errors[0]), names=each.names)
            elif placed:
                loaded[position] = _with_places(replace(each, unseen=()), placed)
        return loaded

    def _wanted(self, given: InputSpec) -> InputSpec | None:
        if not given.file:
            return given
        if not given.parts:
            return None if self._overrides(given.file).skip else given
        if problem := transaction_log_problem(given.file):
            return replace(given, file=replace(given.file, parts=(), problem=problem))
        # Spark leaves empty files for tasks that had no rows.
        parts = [part for part in given.parts if part.stamp[:1] != (0,) and not self._overrides(part).skip]
        return replace(given, file=replace(given.file, parts=tuple(parts))) if parts else None

    def _overrides(self, file: DataFile) -> Overrides:
        overrides = Overrides()
        for path, _ in file.settings:
            name = (file.path / file.member).relative_to(path.parent).as_posix()
            overrides = self.settings[path].apply(overrides, name)
        return overrides

    def _stays(self, file: DataFile) -> bool:
        is_large = file.in_oversized_group or is_larger_than(file.parts or [file], self._limits.in_memory_mb)
        return is_large or external_format(file) == DUCKDB_SUFFIX

    def _archive(self, given: InputSpec, file: DataFile) -> list[LoadedInput]:
        try:
            with open_archive(file.path, self._limits) as members:
                # As in a folder, the files keep their own names, unless there is just the one.
                key = given.key if len(members) == 1 else ""
                loaded = [
                    self._one(InputSpec(key, replace(file, name=f"{file.name}/{m.name}", member=m.name)), m)
                    for m in members
                ]
        except DataError as error:
            loaded = [LoadedInput(given, problem=str(error))]
        return [replace(each, archive=given) for each in loaded]

    def _folder(self, given: InputSpec, folder: DataFile) -> list[LoadedInput]:
        """The whole, and its parts under their own names, unless they are too many."""
        named, old = len(folder.parts) <= MAX_FILES, self._known.get(given.identity)
        if old and old.input.same_as(given) and not named:
            return [old]
        parts = [self._one(InputSpec("", part)) for part in folder.parts]
        whole = LoadedInput(given, names=old.names if old else {}, folder=True)
        sheets = [sheet for part in parts for sheet in part.contents.sheets]
        if any(part.externals or part.unseen for part in parts):
            return [self._one(given)]  # It is larger than it seemed.
        if failed := [part for part in parts if part.problem]:
            whole = replace(
                whole,
                problem=f"it would lack the rows of {clip_line(failed[0].input.name, 80)}. Mend that file.",
            )
            return [*(parts if named else failed[:1]), whole]
        one_each = all(len(part.contents.sheets) == 1 for part in parts)
        if not (one_each and has_compatible_columns(frozenset(sheet.frame.columns) for sheet in sheets)):
            return [replace(part, folder=False) for part in parts]
        version = version_hash([(part.input.name, part.version) for part in parts])
        same = old and old.version == version
        contents = old.contents if old and same else FileContents([stack_parts(folder, folder.parts, sheets)])
        members = [replace(part, folder=True) for part in parts if named]
        whole = replace(whole, version=version, contents=contents, members=tuple(m.input for m in members))
        return [*members, whole]

    def _one(self, given: InputSpec, member: ArchiveMember | None = None) -> LoadedInput:
        old = self._known.get(given.identity)
        if old and old.input.same_as(given) and old.is_whole() and not old.is_transient:
            return old
        blank, file = LoadedInput(given, names=old.names if old else {}), given.file
        size = sum(each.stamp[0] for each in given.parts or [file] if each and each.stamp)
        size = member.entry.file_size if member else size
        reading = ReadingProgress(given.name, size, self._progress)
        try:
            if file is None:
                assert given.frame is not None
                sheet, digest = snapshot_dataframe(given.frame, self._limits)
                return replace(blank, version=version_hash(digest), contents=FileContents([sheet]))
            if (overrides := self._overrides(file)).skip:
                return blank
            blank = replace(blank, overrides=overrides)
            if file.problem:
                return replace(blank, problem=file.problem)
            if not (file.parts or self._stays(file)):
                try:
                    return self._loaded(blank, old, file, member, overrides, size, reading.advance)
                except SizeLimitError:
                    # Its size was only an estimate.
                    if not external_format(file) or self._limits.max_file_mb < self._limits.in_memory_mb:
                        raise
            return self._placed(blank, old, file, overrides, reading.advance)
        except DataError as error:
            return replace(blank, problem=str(error))
        except QueryError as error:
            return replace(blank, problem=str(error), is_transient=True)
        except MemoryError:
            return replace(
                blank, problem="it does not fit in memory. Split it, or save fewer columns as Parquet."
            )
        except Exception as error:
            # Files are endlessly varied, and one that trips a reader must not take the others with it.
            cause = f"{type(error).__name__}: {clip_line(error, 100)}"
            return replace(
                blank, problem=f"the reader failed on it ({cause}). Save it again as plain CSV or xlsx."
            )
        finally:
            reading.finish()

    def _loaded(
        self,
        blank: LoadedInput,
        old: LoadedInput | None,
        file: DataFile,
        member: ArchiveMember | None,
        overrides: Overrides,
        size: int,
        advance: ProgressCallback,
    ) -> LoadedInput:
        cache, limits = self._cache, self._limits
        copy = CachedCopy(cache, file, overrides, limits) if cache and size >= LARGE_FILE_BYTES else None
        if copy and (kept := copy.read()):
            return replace(blank, version=kept[0], contents=kept[1])
        advance(0)
        raw = member.fetch() if member else read_raw_file(file.path, limits)
        version = version_hash(raw.digest, overrides.non_defaults())
        if old and old.version == version:
            return replace(old, input=blank.input)
        contents = read_file(raw, overrides, limits, scale_progress(advance, 0.1, 0.9))
        if copy and is_worth_caching(raw):
            copy.write(version, contents)
        return replace(blank, version=version, contents=contents)

    def _placed(
        self,
        blank: LoadedInput,
        old: LoadedInput | None,
        file: DataFile,
        overrides: Overrides,
        advance: ProgressCallback,
    ) -> LoadedInput:
        if not self._in_place:
            raise DataError(
                f"it is not loaded, as no DuckDB file is, nor a table over {self._limits.in_memory_mb:,} MB "
                "(THREADFRAME_IN_MEMORY_MB). Ask the analyst, which queries it in place, or raise the limit."
            )
        self.duck.warm()
        parts = file.parts or (file,)
        settings = [self._overrides(part) for part in parts]
        copies: list[ParquetCopy] = []
        for number, (part, own) in enumerate(zip(parts, settings, strict=True)):
            if external_format(part) in (TEXT_FORMAT, SQLITE_FORMAT):
                step = scale_progress(advance, number / len(parts), (number + 1) / len(parts))
                copies += self._copies(part, own, old, step, named=bool(file.parts))
        # Without the inode and the ctime, which a move or a backup changes.
        stamps = [(part.path.relative_to(file.path), part.stamp[:2], part.stamp[4:]) for part in parts]
        version = version_hash(stamps, [each.non_defaults() for each in settings])
        read = replace(blank, version=version, copies=tuple(copies), overrides=settings[0])
        if external_format(file) == DUCKDB_SUFFIX:
            return _with_places(read, describe_duckdb_tables(self.duck, file.path, overrides))
        return replace(read, unseen=tuple(self._parquet(file, copies)))

    def _copies(
        self,
        file: DataFile,
        overrides: Overrides,
        old: LoadedInput | None,
        advance: ProgressCallback,
        named: bool,
    ) -> list[ParquetCopy]:
        # Temporary ones are found only here, so that a new part does not have all the others made again.
        kept = [copy for copy in (old.copies if old else ()) if copy.source == file]
        if kept and all(copy.is_whole() for copy in kept):
            return kept
        try:
            return ensure_parquet_copies(file, overrides, self._limits, self._cache, advance)
        except DataError as error:
            raise DataError(f"in its part {clip_line(file.name, 80)}, {error}") if named else error from None

    def _parquet(self, file: DataFile, copies: Sequence[ParquetCopy]) -> list[PendingParquetTable]:
        if file.parts:
            whole = merge_part_metadata(file.parts, [copy.sheet for copy in copies])
            tables = [(whole, [copy.file for copy in copies] or [part.path for part in file.parts])]
        else:
            tables = [(copy.sheet, [copy.file]) for copy in copies] or [
                (ParsedTable("", DataFrame()), [file.path])
            ]
        described, names = [], [part.name for part in file.parts]
        stem = Path(file.name).name.partition(".")[0]
        for sheet, paths in tables:
            footers = read_footers(paths, self._limits)
            if not has_compatible_columns(frozenset(schema.names) for schema in footers.schemas):
                raise DataError(
                    "its files do not have the same columns. Give each table's files by themselves."
                )
            columns = [name for schema in footers.schemas for name in schema.names]
            added = partitions_of(file.path, [part.path for part in file.parts], columns)
            sheet.notices += missing_column_notices(dict(zip(names, footers.labels, strict=False)))
            described.append((stem, sheet, parquet_files(paths, footers, added), footers))
        return described


def _with_places(read: LoadedInput, placed: Sequence[tuple[ParsedTable, ExternalTable]]) -> LoadedInput:
    contents, overrides = FileContents([sheet for sheet, _ in placed]), read.overrides
    # A copy was made by the usual rules, with these settings.
    if not read.copies:
        add_descriptions(contents, replace(overrides, types={}))
        if types := overrides.types.keys() & {*contents.sheets[0].frame.columns}:
            message = (
                f"It is not loaded, so threadframe.toml cannot set the type of {format_names(sorted(types))}."
            )
            contents.sheets[0].notices.append(Notice("settings", message))
    return replace(read, contents=contents, externals=tuple(place for _, place in placed))

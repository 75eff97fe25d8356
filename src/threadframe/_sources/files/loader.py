"""Reads each input: into memory, or for a large table only far enough to describe it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from pandas import DataFrame

from threadframe._errors import DataError
from threadframe._notices import tables as table_notices
from threadframe._notices.notice import Notice
from threadframe._readers.archives import ZIP_SUFFIX, ArchiveMember, open_archive
from threadframe._readers.files import add_descriptions, is_worth_caching, read_file, read_raw_file
from threadframe._readers.formats.dataframes import snapshot_dataframe
from threadframe._readers.grid import FileContents, ParsedTable
from threadframe._readers.progress import LARGE_FILE_BYTES, ProgressCallback, ReadingProgress, scale_progress
from threadframe._readers.settings_file import Overrides, SettingsFile, is_settings_file, read_settings_file
from threadframe._readers.size_limits import SizeLimitError
from threadframe._records import Progress
from threadframe._settings import Limits
from threadframe._sources.files.discovery import MAX_FILES, DataFile, InputSpec
from threadframe._sources.files.external_tables import (
    DescribedTable,
    PendingParquetTable,
    describe_duckdb_tables,
    describe_parquet_tables,
    parquet_files,
)
from threadframe._sources.files.folder_tables import merge_part_metadata, stack_parts, transaction_log_problem
from threadframe._sources.files.layouts import LayoutMatch, match_layouts
from threadframe._sources.files.parquet_copies import ParquetCopy, ensure_parquet_copies
from threadframe._sources.files.parquet_footers import read_footers
from threadframe._sources.files.partitions import partitions_of
from threadframe._sources.files.sizing import (
    DUCKDB_FORMAT,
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


@dataclass(frozen=True)
class LoadedInput:
    """What was read from one input, or why nothing could be."""

    input: InputSpec
    version: str = ""
    contents: FileContents = field(default_factory=FileContents)
    problem: Notice | None = None
    is_transient: bool = False
    """Whether the problem can end with no change to the file, as another program's lock does."""
    names: dict[str, str] = field(default_factory=dict)
    """Table names by sheet. They outlast a failed read, so a half-saved file gets its names back."""
    archive: InputSpec | None = None
    """The zip file that it is in, if any."""
    in_folder_table: bool = False
    """Whether it is a loaded table of part files, or one of those parts."""
    members: tuple[InputSpec, ...] = ()
    """For such a table, the parts that also have names of their own."""
    externals: tuple[ExternalTable, ...] = ()
    """The location of each sheet, if they are not loaded."""
    copies: tuple[ParquetCopy, ...] = ()
    overrides: Overrides = field(default_factory=Overrides)
    layouts: tuple[LayoutMatch, ...] = ()
    """Its sheets that have settings for their layout. Those are among `overrides`."""
    pending: tuple[PendingParquetTable, ...] = ()
    """Its tables, until DuckDB has read their first rows."""

    @property
    def naming_rank(self) -> int:
        """Its turn when tables are named. An input of a later rank never changes an earlier one's name."""
        if self.externals:
            return 3
        if self.input.parts:
            return 2
        return 1 if self.archive else 0

    def has_intact_copies(self) -> bool:
        """Whether each of its Parquet copies, if it has any, is still as it was written."""
        return all(copy.is_intact() for copy in self.copies)


class Loader:
    """Loads the inputs once. What has not changed is taken from `previous`."""

    def __init__(
        self,
        previous: Sequence[LoadedInput],
        limits: Limits,
        cache: Path | None,
        progress: Callable[[Progress], None] | None,
        in_place: bool,
    ) -> None:
        self._previous = previous
        self._previous_by_identity = {loaded.input.identity: loaded for loaded in previous}
        self._limits = limits
        self._cache = cache
        self._progress = progress
        self._in_place = in_place
        self.duck = DuckDBPool(limits)
        self.settings: dict[Path, SettingsFile] = {}
        """The settings files that apply to the inputs, once `load` has read them."""

    def close(self) -> None:
        """Ends the DuckDB processes that loading started."""
        self.duck.close()

    def load(self, inputs: Sequence[InputSpec]) -> list[LoadedInput]:
        """Reads every input. One that cannot be read comes back with a `problem`, and stops no other."""
        files = [file for spec in inputs if spec.file for file in (spec.file, *spec.parts)]
        settings_paths = dict.fromkeys(path for file in files for path, _ in file.settings)
        self.settings = {path: read_settings_file(path) for path in settings_paths}
        wanted = list(filter(None, map(self._without_skipped_files, inputs)))
        loaded_inputs = []
        for spec in regroup_inputs(wanted, self._limits):
            if spec.file and spec.file.path.suffix.lower() == ZIP_SUFFIX and not spec.parts:
                loaded_inputs += self._load_archive(spec, spec.file)
            elif spec.file and spec.parts and not self._stays_in_place(spec.file):
                loaded_inputs += self._load_folder_table(spec, spec.file)
            else:
                loaded_inputs.append(replace(self._load_input(spec), in_folder_table=False))
        return self._describe_pending_tables(loaded_inputs)

    def _describe_pending_tables(self, loaded_inputs: list[LoadedInput]) -> list[LoadedInput]:
        """Has DuckDB read the first rows of all the inputs' Parquet tables together."""
        pending = [table for loaded in loaded_inputs for table in loaded.pending]
        try:
            results = iter(describe_parquet_tables(self.duck, pending))
        except QueryError as error:
            return [_failed(loaded, error) if loaded.pending else loaded for loaded in loaded_inputs]
        for position, loaded in enumerate(loaded_inputs):
            own_results = list(islice(results, len(loaded.pending)))
            errors = [result for result in own_results if isinstance(result, DataError)]
            tables = [result for result in own_results if not isinstance(result, DataError)]
            if errors:
                loaded_inputs[position] = _failed(loaded, errors[0])
            elif tables:
                loaded_inputs[position] = _with_external_tables(replace(loaded, pending=()), tables)
        return loaded_inputs

    def _without_skipped_files(self, spec: InputSpec) -> InputSpec | None:
        """Returns the input less the files that are not to be read, or None if that leaves nothing."""
        if not spec.file:
            return spec
        if not spec.parts:
            return None if is_settings_file(spec.file.path) or self._overrides_for(spec.file).skip else spec
        if problem := transaction_log_problem(spec.file):
            return replace(spec, file=replace(spec.file, parts=(), problem=problem))
        # Spark leaves empty files for tasks that had no rows.
        parts = tuple(part for part in spec.parts if part.size != 0 and not self._overrides_for(part).skip)
        return replace(spec, file=replace(spec.file, parts=parts)) if parts else None

    def _overrides_for(self, file: DataFile) -> Overrides:
        overrides = Overrides()
        for path, _ in file.settings:
            folder = path.parent if file.path.is_relative_to(path.parent) else file.path.parent
            name = (file.path / file.member).relative_to(folder).as_posix()
            overrides = self.settings[path].apply(overrides, name)
        return overrides

    def _stays_in_place(self, file: DataFile) -> bool:
        is_large = file.in_oversized_group or is_larger_than(file.parts or [file], self._limits.in_memory_mb)
        return is_large or external_format(file) == DUCKDB_FORMAT

    def _load_archive(self, spec: InputSpec, archive: DataFile) -> list[LoadedInput]:
        if unchanged := [old for old in self._previous if old.archive and old.archive.same_as(spec)]:
            return unchanged
        loaded_inputs = []
        try:
            with open_archive(archive.path, self._limits) as members:
                # As in a folder, the files keep their own names, unless there is just the one.
                key = spec.key if len(members) == 1 else ""
                for member in members:
                    file = replace(archive, name=f"{archive.name}/{member.name}", member=member.name)
                    loaded_inputs.append(self._load_input(InputSpec(key, file), member))
        except DataError as error:
            loaded_inputs = [LoadedInput(spec, problem=error.notice)]
        return [replace(loaded, archive=spec) for loaded in loaded_inputs]

    def _load_folder_table(self, spec: InputSpec, folder: DataFile) -> list[LoadedInput]:
        """Loads a folder as one table, and its parts under their own names unless they are too many."""
        names_parts = len(folder.parts) <= MAX_FILES
        old = self._previous_by_identity.get(spec.identity)
        if old and old.input.same_as(spec) and not names_parts:
            return [old]
        parts = [self._load_input(InputSpec("", part)) for part in folder.parts]
        if any(part.externals or part.pending for part in parts):
            return [self._load_input(spec)]  # It is larger than it seemed.

        whole = LoadedInput(spec, names=old.names if old else {}, in_folder_table=True)
        if failed := next((part for part in parts if part.problem), None):
            whole = replace(whole, problem=table_notices.PART_UNREADABLE(part=failed.input.name))
            return [*parts, whole] if names_parts else [failed, whole]
        sheets = [sheet for part in parts for sheet in part.contents.sheets]
        has_one_sheet_each = all(len(part.contents.sheets) == 1 for part in parts)
        if not (has_one_sheet_each and has_compatible_columns(frozenset(sheet.frame) for sheet in sheets)):
            return [replace(part, in_folder_table=False) for part in parts]

        version = version_hash([(part.input.name, part.version) for part in parts])
        contents = (
            old.contents if old and old.version == version else FileContents([stack_parts(folder, sheets)])
        )
        members = [replace(part, in_folder_table=True) for part in parts] if names_parts else []
        member_specs = tuple(member.input for member in members)
        return [*members, replace(whole, version=version, contents=contents, members=member_specs)]

    def _load_input(self, spec: InputSpec, member: ArchiveMember | None = None) -> LoadedInput:
        """Reads one input, unless it is unchanged, and turns any failure into its `problem`."""
        old = self._previous_by_identity.get(spec.identity)
        if old and old.input.same_as(spec) and old.has_intact_copies() and not old.is_transient:
            return old
        blank = LoadedInput(spec, names=old.names if old else {})
        progress = ReadingProgress(spec.name, _size_in_bytes(spec, member), self._progress)
        try:
            if spec.file:
                return self._read_file(blank, old, spec.file, member, progress.advance)
            assert spec.frame is not None
            sheet, digest = snapshot_dataframe(spec.frame, self._limits)
            return replace(blank, version=version_hash(digest), contents=FileContents([sheet]))
        except Exception as error:
            # Files are endlessly varied, and one that trips a reader must not take the others with it.
            return _failed(blank, error)
        finally:
            progress.finish()

    def _read_file(
        self,
        blank: LoadedInput,
        old: LoadedInput | None,
        file: DataFile,
        member: ArchiveMember | None,
        advance: ProgressCallback,
    ) -> LoadedInput:
        overrides = self._overrides_for(file)
        if overrides.skip:
            return blank
        sections = [self.settings[path].layouts for path, _ in file.settings]
        layouts = match_layouts(file, overrides, sections, self._limits)
        for match in layouts:
            overrides = match.apply(overrides)
        blank = replace(blank, overrides=overrides, layouts=layouts)
        if file.problem:
            return replace(blank, problem=file.problem)
        if not (file.parts or self._stays_in_place(file)):
            try:
                return self._read_into_memory(blank, old, file, member, advance)
            except SizeLimitError:
                # Its size was only an estimate.
                if not external_format(file) or self._limits.max_file_mb < self._limits.in_memory_mb:
                    raise
        return self._open_in_place(blank, old, file, advance)

    def _read_into_memory(
        self,
        blank: LoadedInput,
        old: LoadedInput | None,
        file: DataFile,
        member: ArchiveMember | None,
        advance: ProgressCallback,
    ) -> LoadedInput:
        copy = None
        is_private = any(blank.overrides.for_sheet(name).private for name in ("", *blank.overrides.sheets))
        if self._cache and not is_private and _size_in_bytes(blank.input, member) >= LARGE_FILE_BYTES:
            copy = CachedCopy(self._cache, file, blank.overrides, self._limits)
            if cached := copy.read():
                version, contents = cached
                return replace(blank, version=version, contents=contents)
        advance(0)
        raw = member.fetch() if member else read_raw_file(file.path, self._limits)
        version = version_hash(raw.digest, blank.overrides.non_defaults())
        if old and old.version == version:
            return replace(old, input=blank.input, layouts=blank.layouts)
        contents = read_file(raw, blank.overrides, self._limits, scale_progress(advance, 0.1, 0.9))
        if copy and is_worth_caching(raw):
            copy.write(version, contents)
        return replace(blank, version=version, contents=contents)

    def _open_in_place(
        self, blank: LoadedInput, old: LoadedInput | None, file: DataFile, advance: ProgressCallback
    ) -> LoadedInput:
        """Prepares a file or a folder of parts for DuckDB. Text and SQLite are first copied to Parquet."""
        if not self._in_place:
            raise DataError(table_notices.NOT_LOADED(megabytes=self._limits.in_memory_mb))
        self.duck.warm()
        parts = file.parts or (file,)
        part_overrides = [self._overrides_for(part) for part in file.parts] or [blank.overrides]
        copies: list[ParquetCopy] = []
        for number, (part, overrides) in enumerate(zip(parts, part_overrides, strict=True)):
            if external_format(part) not in (TEXT_FORMAT, SQLITE_FORMAT):
                continue
            advance_part = scale_progress(advance, number / len(parts), (number + 1) / len(parts))
            try:
                copies += self._copy_to_parquet(part, overrides, old, advance_part)
            except DataError as error:
                if not file.parts:
                    raise
                raise DataError(table_notices.IN_PART.around(error.notice, part=part.name)) from None
        # Without the inode and the ctime, which a move or a backup changes.
        stamps = [(part.path.relative_to(file.path), part.stamp[:2], part.stamp[4:]) for part in parts]
        version = version_hash(stamps, [overrides.non_defaults() for overrides in part_overrides])
        loaded = replace(blank, version=version, copies=tuple(copies), overrides=part_overrides[0])
        if external_format(file) == DUCKDB_FORMAT:
            return _with_external_tables(
                loaded, describe_duckdb_tables(self.duck, file.path, blank.overrides)
            )
        return replace(loaded, pending=tuple(self._pending_tables(file, copies)))

    def _copy_to_parquet(
        self, file: DataFile, overrides: Overrides, old: LoadedInput | None, advance: ProgressCallback
    ) -> list[ParquetCopy]:
        # Temporary copies are found only here, so that a new part does not have all the others made again.
        existing = [copy for copy in old.copies if copy.source == file] if old else []
        if existing and all(copy.is_intact() for copy in existing):
            return existing
        return ensure_parquet_copies(file, overrides, self._limits, self._cache, advance)

    def _pending_tables(self, file: DataFile, copies: Sequence[ParquetCopy]) -> list[PendingParquetTable]:
        """Reads the footers of each table that a file or a folder holds, in Parquet or in its `copies`."""
        part_paths = [part.path for part in file.parts]
        if file.parts:
            whole = merge_part_metadata(file.parts, [copy.sheet for copy in copies])
            tables = [(whole, [copy.file for copy in copies] or part_paths)]
        elif copies:
            tables = [(copy.sheet, [copy.file]) for copy in copies]
        else:
            tables = [(ParsedTable("", DataFrame()), [file.path])]

        stem = Path(file.name).name.partition(".")[0]
        part_names = [part.name for part in file.parts]
        pending = []
        for sheet, paths in tables:
            footers = read_footers(paths, self._limits)
            if not has_compatible_columns(frozenset(schema.names) for schema in footers.schemas):
                raise DataError(table_notices.PARTS_DIFFER())
            columns = [name for schema in footers.schemas for name in schema.names]
            files = parquet_files(paths, footers, partitions_of(file.path, part_paths, columns))
            sheet.notices += missing_column_notices(dict(zip(part_names, footers.labels, strict=False)))
            pending.append(PendingParquetTable(stem, sheet, files, footers))
        return pending


def _size_in_bytes(spec: InputSpec, member: ArchiveMember | None) -> int:
    if member:
        return member.entry.file_size
    if not spec.file:
        return 0
    return sum(file.size or 0 for file in spec.parts or [spec.file])


def _failed(loaded: LoadedInput, error: Exception) -> LoadedInput:
    """Returns the input with no contents, and the error as its problem."""
    if isinstance(error, DataError | QueryError):
        problem = error.notice
    elif isinstance(error, MemoryError):
        problem = table_notices.OUT_OF_MEMORY()
    else:
        problem = table_notices.READER_FAILED(exception=type(error).__name__, reason=str(error))
    is_transient = isinstance(error, QueryError)
    return LoadedInput(loaded.input, problem=problem, is_transient=is_transient, names=loaded.names)


def _with_external_tables(loaded: LoadedInput, tables: Sequence[DescribedTable]) -> LoadedInput:
    contents = FileContents([sheet for sheet, _ in tables])
    # A copy was made by the usual rules, so the settings have been applied to it already.
    if not loaded.copies:
        add_descriptions(contents, replace(loaded.overrides, types={}))
        first_sheet = contents.sheets[0]
        if typed := loaded.overrides.types.keys() & set(first_sheet.frame.columns):
            first_sheet.notices.append(table_notices.TYPES_NOT_APPLIED(columns=tuple(sorted(typed))))
    return replace(loaded, contents=contents, externals=tuple(external for _, external in tables))

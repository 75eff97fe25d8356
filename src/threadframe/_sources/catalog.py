"""Loads the catalog: the tables and documents that an analyst works on, kept in step with their files."""

from __future__ import annotations

import os
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from pandas import DataFrame

from threadframe._errors import DataError
from threadframe._notices import tables as table_notices
from threadframe._notices.notice import Notice
from threadframe._notices.tables import COMBINED_NOTICE, OVERLAP_NOTICE, UNREADABLE_NOTICE
from threadframe._readers.files import READABLE_SUFFIXES, split_file_name
from threadframe._readers.first_rows import sheet_of
from threadframe._readers.grid import ParsedTable
from threadframe._readers.names import GENERIC_SHEET, make_table_name
from threadframe._readers.settings_file import SettingsFile
from threadframe._records import Definition, Note, Progress, Source
from threadframe._settings import Limits, Settings, read_settings
from threadframe._sources.combine.combined_tables import CombineCandidate, add_combined_tables
from threadframe._sources.files.discovery import Data as Data
from threadframe._sources.files.discovery import DataFile, InputSpec, list_inputs
from threadframe._sources.files.loader import LoadedInput, Loader
from threadframe._sources.files.table_cache import remove_stale_entries
from threadframe._sources.kept_readings import readings_path
from threadframe._sources.tables import Document, Table, version_hash
from threadframe._sql.backends.duck.inputs import DatabaseFileInput

MAX_LISTED_PROBLEMS = 10


@dataclass(frozen=True)
class Catalog:
    """One version of the user's tables and documents, with a notice for each file that could not be read."""

    tables: Mapping[str, Table]
    documents: tuple[Document, ...]
    problems: tuple[Notice, ...]
    version: str
    _inputs: tuple[InputSpec, ...] = field(default=(), repr=False, compare=False)
    _loaded: tuple[LoadedInput, ...] = field(default=(), repr=False, compare=False)
    """The inputs as they were read, with each archive replaced by its files."""
    _limits: Limits | None = field(default=None, repr=False, compare=False)
    settings_files: Mapping[Path, SettingsFile] = field(default_factory=dict, repr=False, compare=False)
    """The threadframe.toml files that apply to the data, outermost first."""

    @property
    def definitions(self) -> list[Definition]:
        """The definitions that come with the data."""
        return [definition for file in self.settings_files.values() for definition in file.definitions]

    @property
    def notes(self) -> list[Note]:
        """The notes that come with the data."""
        return [note for file in self.settings_files.values() for note in file.notes]

    def file_of(self, table: Table) -> DataFile | None:
        """Returns the file that a table was read from. For a combined table, that is the newest."""
        loaded = self.input_of(str(table.members[-1].table) if table.members else table.name)
        return loaded.input.file if loaded else None

    def input_of(self, table_name: str) -> LoadedInput | None:
        """Returns the input that a table was read from, unless it is combined or on a server."""
        return self._inputs_by_table.get(table_name)

    @property
    def unreadable(self) -> list[LoadedInput]:
        """The files that could not be read."""
        return [loaded for loaded in self._loaded if loaded.problem and loaded.input.file]

    @cached_property
    def layouts(self) -> set[str]:
        """The layouts whose settings apply to some file."""
        return {match.layout for loaded in self._loaded for match in loaded.layouts}

    @cached_property
    def private_columns(self) -> tuple[str, ...]:
        """The columns that the files' settings make private.

        They are named without their tables, whose names change with each month's file.
        """
        found = []
        for loaded in self._loaded:
            for sheet in loaded.contents.sheets:
                overrides = loaded.overrides.for_sheet(sheet_of(sheet.name)).for_sheet(sheet.name)
                labels = [*overrides.private, *overrides.renamed(overrides.private)]
                found += [label for label in labels if label in sheet.frame.columns]
        return tuple(dict.fromkeys(found))

    @cached_property
    def _inputs_by_table(self) -> dict[str, LoadedInput]:
        return {name: loaded for loaded in self._loaded for name in loaded.names.values()}


def load_catalog(
    data: Data,
    limits: Limits,
    previous: Catalog | None = None,
    *,
    cache: Path | None = None,
    kept_readings: Path | None = None,
    lent_settings: Sequence[tuple[Path, Path]] = (),
    progress: Callable[[Progress], None] | None = None,
    combined: bool = True,
    in_place: bool = True,
    may_be_empty: bool = False,
) -> Catalog:
    """Reads `data`. With `previous`, only what changed is read again; if nothing did, it is returned.

    Large files are copied to the folder `cache`, and their reading is reported to `progress`.
    `kept_readings` is a further settings file, which need not exist, and `lent_settings` is as in
    `list_inputs`. Without `in_place`, a table that would not be loaded is among the problems.
    """
    if cache:
        remove_stale_entries(cache)
    inputs = list_inputs(data, kept_readings, lent_settings)
    if previous is None or previous._limits != limits:
        previous = Catalog({}, (), (), "")
    is_unchanged = _has_same_files(previous, inputs)
    if is_unchanged and not any(loaded.is_transient for loaded in previous._loaded):
        return previous

    with closing(Loader(previous._loaded, limits, cache, progress, in_place)) as loader:
        loaded_inputs = loader.load(inputs)
        tables, candidates = _build_tables(loaded_inputs)
        if combined:
            unreadable = [loaded.input.name for loaded in loaded_inputs if loaded.problem]
            tables = add_combined_tables(tables, candidates, unreadable, previous.tables, loader.duck, limits)
    problems = tuple(_load_problems(loaded_inputs, loader.settings))
    if not (tables or may_be_empty):
        raise DataError(_no_tables_notice(data, problems))
    documents = tuple(
        Document(Source(loaded.input.name, loaded.version), loaded.contents.prose)
        for loaded in loaded_inputs
        if loaded.contents.prose
    )
    version = version_hash(
        [table.source for table in tables.values()],
        [document.source for document in documents],
        [problem.message for problem in problems],
        *((file.definitions, file.notes) for file in loader.settings.values()),
    )
    if is_unchanged and version == previous.version:
        return previous
    return Catalog(
        tables, documents, problems, version, tuple(inputs), tuple(loaded_inputs), limits, loader.settings
    )


def open_catalog(
    data: Data,
    settings: Settings,
    previous: Catalog | None = None,
    progress: Callable[[Progress], None] | None = None,
    *,
    combined: bool = True,
    in_place: bool = True,
    may_be_empty: bool = False,
) -> Catalog:
    """Calls `load_catalog` with the limits and the cache folder of the user's settings."""
    return load_catalog(
        data,
        settings.limits,
        previous,
        cache=settings.usable_copies,
        kept_readings=readings_path(settings, settings.user_id),
        lent_settings=[(settings.home / "uploads", folder) for folder in settings.data_folders],
        progress=progress,
        combined=combined,
        in_place=in_place,
        may_be_empty=may_be_empty,
    )


def read_tables(path: Data, *, combined: bool = False) -> dict[str, DataFrame]:
    """Reads the tables in a file or folder as the analyst does, before any definition is applied.

    `combined` adds the tables that it makes from files with the same columns. A reading that could change an
    answer gives a warning. So does a file that cannot be read, or is too large to load; it is a DataError
    if that leaves no table.
    """
    catalog = open_catalog(path, read_settings(), combined=combined, in_place=False)
    for problem in catalog.problems:
        warnings.warn(problem.message, stacklevel=2)
    for table in catalog.tables.values():
        for notice in table.notices:
            if table.members:
                # Its members give their own warnings about how they were read.
                if notice.kind in (COMBINED_NOTICE, OVERLAP_NOTICE):
                    warnings.warn(f"{table.name}: {notice.message}", stacklevel=2)
            elif notice.kind != "read":
                warnings.warn(f"{table.source.name}: {notice.message}", stacklevel=2)
    return {name: table.frame for name, table in catalog.tables.items()}


def _has_same_files(catalog: Catalog, inputs: Sequence[InputSpec]) -> bool:
    """Whether a catalog was loaded from exactly these inputs, and its Parquet copies are still there."""
    return (
        bool(inputs)
        and len(catalog._inputs) == len(inputs)
        and all(map(InputSpec.same_as, inputs, catalog._inputs))
        and all(loaded.has_intact_copies() for loaded in catalog._loaded)
    )


def _load_problems(
    loaded_inputs: Sequence[LoadedInput], settings_files: Mapping[Path, SettingsFile]
) -> Iterator[Notice]:
    for loaded in loaded_inputs:
        if loaded.problem:
            yield table_notices.UNREADABLE.around(
                loaded.problem, kind=UNREADABLE_NOTICE, source=loaded.input.name
            )
    names = {loaded.input.name for loaded in loaded_inputs}
    for path, settings_file in settings_files.items():
        for message in settings_file.missing_files(path, names):
            yield Notice(UNREADABLE_NOTICE, message)


def _no_tables_notice(data: Data, problems: tuple[Notice, ...]) -> Notice:
    if problems:
        listed = problems[:MAX_LISTED_PROBLEMS]
        if len(problems) > len(listed):
            listed += (table_notices.MORE_UNREADABLE(count=len(problems) - len(listed)),)
        return table_notices.NOTHING_READABLE(problems=listed)
    if isinstance(data, str | os.PathLike):
        return table_notices.NO_TABLE_AT_PATH(source=os.fspath(data))
    return table_notices.NO_TABLE_IN_DATA()


def _build_tables(loaded_inputs: list[LoadedInput]) -> tuple[dict[str, Table], list[CombineCandidate]]:
    """Makes a table of each sheet, and records the names that it gives them in `loaded_inputs`.

    Also returns the tables that may be combined: those that the caller did not name.
    """
    namer = _TableNamer(loaded_inputs)
    tables = {}
    candidates = []
    sources: dict[object, Source] = {}
    for position, loaded in sorted(enumerate(loaded_inputs), key=lambda item: item[1].naming_rank):
        spec = loaded.input
        sheets = loaded.contents.sheets
        names = namer.name_sheets(loaded)
        loaded_inputs[position] = replace(loaded, names=names)
        for sheet_key, sheet, external in zip_longest(_sheet_keys(sheets), sheets, loaded.externals):
            name = names[sheet_key]
            sources[spec.identity] = Source(spec.name, loaded.version, name)
            tables[name] = Table(
                name,
                sheet.frame,
                sources[spec.identity],
                tuple(sheet.notices),
                sheet.descriptions,
                sheet.caption,
                named_after="" if spec.key else f"{spec.name} {sheet.name}".strip(),
                external=external,
                sheet=sheet.name,
                sqlite_view=sheet.view,
                members=tuple(sources[member.identity] for member in loaded.members),
                replaces_members=bool(loaded.members),
            )
            if not (spec.key or loaded.in_folder_table or sheet.view):
                sheet_name = (sheet.name or name) if len(sheets) > 1 else ""
                record_key = loaded.overrides.for_sheet(sheet.name).key
                candidates.append(CombineCandidate(tables[name], sheet_name, record_key))
    return tables, candidates


class _TableNamer:
    """Gives each sheet a table name that no other has. A sheet that has a name from before keeps it."""

    def __init__(self, loaded_inputs: Sequence[LoadedInput]) -> None:
        self._taken = {name for loaded in loaded_inputs for name in loaded.names.values()}
        self._claims = Counter(
            (_name_choices(loaded, sheet)[0], loaded.naming_rank)
            for loaded in loaded_inputs
            for sheet in loaded.contents.sheets
        )

    def name_sheets(self, loaded: LoadedInput) -> dict[str, str]:
        """Returns the table names of an input, by sheet key."""
        sheet_keys = _sheet_keys(loaded.contents.sheets)
        if len(loaded.names) == len(sheet_keys) == 1:
            # A new export often renames its only sheet.
            return dict(zip(sheet_keys, loaded.names.values(), strict=True))
        names = dict(loaded.names)
        for sheet_key, sheet in zip(sheet_keys, loaded.contents.sheets, strict=True):
            if sheet_key not in names:
                plain, qualified = _name_choices(loaded, sheet)
                clashes = self._claims[plain, loaded.naming_rank] > 1 or make_table_name(plain) in self._taken
                names[sheet_key] = make_table_name(qualified if clashes else plain, self._taken)
                self._taken.add(names[sheet_key])
        return names


def _sheet_keys(sheets: list[ParsedTable]) -> list[str]:
    """Makes a distinct key for each sheet, since JSON can give two the same name."""
    seen: Counter[str] = Counter()
    keys = []
    for sheet in sheets:
        seen[sheet.name] += 1
        keys.append(f"{seen[sheet.name]}:{sheet.name}")
    return keys


def _name_choices(loaded: LoadedInput, sheet: ParsedTable) -> tuple[str, str]:
    """Returns what to call a table, and what to call it when another wants the same name."""
    spec = loaded.input
    path = Path(spec.name)
    stem, suffix = split_file_name(path) if spec.file else (spec.key, "")
    if spec.parts and suffix not in READABLE_SUFFIXES:
        stem = path.name
        suffix = "all"
    stem = spec.key or stem
    is_database = any(isinstance(external.location, DatabaseFileInput) for external in loaded.externals)
    stored_sheets = [other for other in loaded.contents.sheets if not other.view]
    if sheet.name and (len(stored_sheets) > 1 or is_database or sheet.view):
        qualified = f"{stem}_{sheet.name}"
        if GENERIC_SHEET.fullmatch(sheet.name):
            return qualified, qualified
        return unicodedata.normalize("NFKC", sheet.name), qualified
    if spec.key or (suffix == ".csv" and not path.parent.name):
        return stem, stem
    return stem, f"{stem}_{path.parent.name or suffix.lstrip('.')}"

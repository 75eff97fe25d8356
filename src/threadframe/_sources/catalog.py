"""The tables and documents that an analyst works on, kept in step with their files."""

from __future__ import annotations

import os
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path

from pandas import DataFrame

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._readers.files import READABLE_SUFFIXES, split_file_name
from threadframe._readers.grid import ParsedTable
from threadframe._readers.names import GENERIC_SHEET, make_table_name
from threadframe._records import Progress, Source
from threadframe._settings import Limits, Settings, read_settings
from threadframe._sources.combine.combined_tables import CombineCandidate, add_combined_tables
from threadframe._sources.files.discovery import Data as Data
from threadframe._sources.files.discovery import DataFile, InputSpec, list_inputs
from threadframe._sources.files.loader import LoadedInput, Loader
from threadframe._sources.files.stacking import COMBINED_NOTICE, OVERLAP_NOTICE
from threadframe._sources.files.table_cache import remove_stale_entries
from threadframe._sources.tables import Document, Table, version_hash
from threadframe._sql.backends.duck.inputs import DatabaseFileInput
from threadframe._text import clip_line

MAX_CAUSES = 10


@dataclass(frozen=True)
class Catalog:
    tables: Mapping[str, Table]
    documents: tuple[Document, ...]
    problems: tuple[Notice, ...]
    version: str
    _inputs: tuple[InputSpec, ...] = field(default=(), repr=False, compare=False)
    _loaded: tuple[LoadedInput, ...] = field(default=(), repr=False, compare=False)
    """The inputs, with each archive's files in its place."""
    _limits: Limits | None = field(default=None, repr=False, compare=False)

    def file_of(self, table: Table) -> DataFile | None:
        """The file that a table was read from. For a combined table, the newest."""
        name = table.members[-1].table if table.members else table.name
        return next((each.input.file for each in self._loaded if name in each.names.values()), None)


def load_catalog(
    data: Data,
    limits: Limits,
    previous: Catalog | None = None,
    *,
    cache: Path | None = None,
    progress: Callable[[Progress], None] | None = None,
    combined: bool = True,
    in_place: bool = True,
    may_be_empty: bool = False,
) -> Catalog:
    """Read `data`. With `previous`, only what changed is read again; if nothing did, it is returned.

    Large files are copied to the folder `cache`, and their reading is reported to `progress`.
    Without `in_place`, a table that would not be loaded is among the problems.
    """
    if cache:
        remove_stale_entries(cache)
    inputs = list_inputs(data)
    before = previous if previous and previous._limits == limits else Catalog({}, (), (), "")
    same = (
        bool(inputs)
        and len(before._inputs) == len(inputs)
        and all(map(InputSpec.same_as, inputs, before._inputs))
    )
    same = same and all(each.is_whole() for each in before._loaded)
    if same and not any(each.is_transient for each in before._loaded):
        return before
    with closing(Loader(before._loaded, limits, cache, progress, in_place)) as loader:
        loaded = loader.load(inputs)
        tables, parts = _tables(loaded)
        if combined:
            unreadable = [each.input.name for each in loaded if each.problem]
            tables = add_combined_tables(tables, parts, unreadable, before.tables, loader.duck, limits)
    problems = [f"{clip_line(e.input.name, 200)} cannot be read: {e.problem}" for e in loaded if e.problem]
    problems += [problem for path, file in loader.settings.items() for problem in file.missing_files(path)]
    if not (tables or may_be_empty):
        raise DataError(_no_tables(data, problems))
    documents = tuple(
        Document(Source(each.input.name, each.version), each.contents.prose)
        for each in loaded
        if each.contents.prose
    )
    version = version_hash(
        [table.source for table in tables.values()], [d.source for d in documents], problems
    )
    if same and version == before.version:
        return before
    notices = tuple(Notice("unreadable", problem) for problem in problems)
    return Catalog(tables, documents, notices, version, tuple(inputs), tuple(loaded), limits)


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
    """`load_catalog` under the user's settings."""
    return load_catalog(
        data,
        settings.limits,
        previous,
        cache=settings.usable_copies,
        progress=progress,
        combined=combined,
        in_place=in_place,
        may_be_empty=may_be_empty,
    )


def read_tables(path: Data, *, combined: bool = False) -> dict[str, DataFrame]:
    """The tables in a file or folder, exactly as the analyst sees them.

    `combined` adds the tables that it makes from files with the same columns. A reading that could change an
    answer gives a warning. So does a file that cannot be read, or is too large to load; it is a DataError
    if that leaves no table.
    """
    catalog = open_catalog(path, read_settings(), combined=combined, in_place=False)
    for problem in catalog.problems:
        warnings.warn(problem.message, stacklevel=2)
    for table in catalog.tables.values():
        for notice in table.notices:
            if notice.kind in (COMBINED_NOTICE, OVERLAP_NOTICE) if table.members else notice.kind != "read":
                warnings.warn(
                    f"{table.name if table.members else table.source.name}: {notice.message}", stacklevel=2
                )
    return {name: table.frame for name, table in catalog.tables.items()}


def _tables(loaded: list[LoadedInput]) -> tuple[dict[str, Table], list[CombineCandidate]]:
    """Names the sheets that have no name yet, and records those names in `loaded`.

    Also returns the tables that may be combined: those that the caller did not name.
    """
    taken = {name for each in loaded for name in each.names.values()}
    wanted = Counter(
        (_labels(each, sheet)[0], each.rank) for each in loaded for sheet in each.contents.sheets
    )
    tables, unnamed = {}, []
    sources: dict[object, Source] = {}
    for position, each in sorted(enumerate(loaded), key=lambda item: item[1].rank):
        names = dict(each.names)
        parts = _parts(each.contents.sheets)
        if len(names) == len(parts) == 1:
            # A new export often renames its only sheet.
            names = dict(zip(parts, names.values(), strict=True))
        for part, sheet, place in zip_longest(parts, each.contents.sheets, each.externals):
            if part not in names:
                plain, qualified = _labels(each, sheet)
                clash = wanted[plain, each.rank] > 1 or make_table_name(plain) in taken
                names[part] = make_table_name(qualified if clash else plain, taken)
                taken.add(names[part])
            name = names[part]
            sources[each.input.identity] = source = Source(each.input.name, each.version, name)
            tables[name] = Table(
                name,
                sheet.frame,
                source,
                tuple(sheet.notices),
                sheet.descriptions,
                sheet.caption,
                named_after="" if each.input.key else f"{each.input.name} {sheet.name}".strip(),
                external=place,
                sheet=sheet.name,
                sqlite_view=sheet.view,
                members=tuple(sources[member.identity] for member in each.members),
                replaces_members=bool(each.members),
            )
            if not (each.input.key or each.folder or sheet.view):
                key = each.overrides.for_sheet(sheet.name).key
                unnamed.append(
                    CombineCandidate(tables[name], (sheet.name or name) if len(parts) > 1 else "", key)
                )
        loaded[position] = replace(each, names=names)
    return tables, unnamed


def _parts(sheets: list[ParsedTable]) -> list[str]:
    """A key for each sheet; JSON can give two the same name."""
    seen: Counter[str] = Counter()
    keys = []
    for sheet in sheets:
        seen[sheet.name] += 1
        keys.append(f"{seen[sheet.name]}:{sheet.name}")
    return keys


def _labels(loaded: LoadedInput, sheet: ParsedTable) -> tuple[str, str]:
    """What to call a table, and what to call it when another wants the same."""
    key, path = loaded.input.key, Path(loaded.input.name)
    stem, suffix = split_file_name(path) if loaded.input.file else (key, "")
    if loaded.input.parts and suffix not in READABLE_SUFFIXES:
        stem, suffix = path.name, "all"
    stem = key or stem
    is_database = any(isinstance(place.location, DatabaseFileInput) for place in loaded.externals)
    stored = [each for each in loaded.contents.sheets if not each.view]
    if (len(stored) > 1 or is_database or sheet.view) and sheet.name:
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
        f"There is no table in {place}. "
        "Give CSV, Excel, Parquet, JSON, SQLite or DuckDB files, or a folder of them."
    )

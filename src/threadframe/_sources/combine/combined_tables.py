"""Finds the tables that are exports of one kind, and makes a combined table of each such group."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from threadframe._errors import DataError
from threadframe._language.column_labels import is_amount_label, is_date_label, is_measure_label
from threadframe._language.words import is_korean
from threadframe._notices import tables as table_notices
from threadframe._notices.notice import Notice
from threadframe._readers.files import split_file_name
from threadframe._readers.names import GENERIC_SHEET, MAX_NAME_CHARS, make_table_name
from threadframe._records import Source
from threadframe._settings import Limits
from threadframe._sources.combine import union
from threadframe._sources.combine.file_names import export_series_key
from threadframe._sources.files.stacking import merge_file_warnings, missing_column_notices
from threadframe._sources.profile.column_facts import is_generic_label
from threadframe._sources.tables import Table, version_hash
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.engine import QueryError
from threadframe._text import format_names

MAX_ALIKE_BY_CHANCE = 4
"""More tables than this with the same distinctive columns are of one kind, whatever their names."""
MAX_NOTICES_OF_A_SORT = 5
_UNIT = re.compile(r"(?:^|; |\()in ([^;:)]+)")
_SCALED_UNIT = re.compile("[%천만억]|thousand|illion|000")


@dataclass(frozen=True, eq=False)
class CombineCandidate:
    """A table that may become a member of a combined table."""

    table: Table
    sheet: str
    """Its name in its file, if the file holds several tables."""
    key: Sequence[str] | None = None
    """The columns that identify a record, if threadframe.toml gives them."""

    @property
    def origin(self) -> str:
        """Its file and sheet, as the combined table's file column names them."""
        return "/".join(filter(None, [self.table.source.name, self.sheet]))

    @cached_property
    def stem(self) -> str:
        return split_file_name(Path(self.table.source.name))[0]

    @cached_property
    def series(self) -> tuple[str, ...]:
        """The words of its name that next month's export will have too."""
        sheet = "" if GENERIC_SHEET.fullmatch(self.sheet) else self.sheet
        return export_series_key(f"{self.stem} {sheet}")

    @property
    def can_be_stacked(self) -> bool:
        return not self.table.external or bool(union.parquet_file_of(self.table))

    @cached_property
    def labels(self) -> frozenset[str]:
        return frozenset(self.table.frame.columns)

    @cached_property
    def units(self) -> dict[str, str]:
        """The unit that each column states. The whole table's is under ""."""
        matches = {label: _UNIT.search(text) for label, text in self.table.descriptions.items()}
        units = {label: match[1] for label, match in matches.items() if match}
        units[""] = self.table.caption.rpartition(":")[2]
        return {label: "".join(unit.lower().split()) for label, unit in units.items() if unit}


Group = list[CombineCandidate]


def add_combined_tables(
    tables: Mapping[str, Table],
    candidates: Sequence[CombineCandidate],
    unreadable: Sequence[str],
    previous: Mapping[str, Table],
    duck: DuckDBPool,
    limits: Limits,
) -> dict[str, Table]:
    """Returns `tables` with the combined tables added, each ahead of its members.

    One that is unchanged is taken from `previous`. `unreadable` names the files that gave no table.
    """
    # By name and not by arrival, so that a restart gives the combined tables the same names.
    candidates = sorted(candidates, key=_name_order)
    tables = dict(tables)
    taken = set(tables)
    combined_by_member: dict[str, Table] = {}
    for members in _find_groups([candidate for candidate in candidates if candidate.can_be_stacked]):
        name = make_table_name(_suggest_name(members), taken)
        taken.add(name)
        left_out = _left_out_notices(members, candidates, unreadable)
        version = version_hash(
            [(member.table.source, member.sheet) for member in members],
            [notice.message for notice in left_out],
        )
        combined = previous.get(name)
        if combined is None or combined.source.version != version or _has_a_copy_moved(members, previous):
            try:
                combined = _combine(name, version, members, left_out, duck, limits)
            except (DataError, QueryError, OSError) as error:
                cause = error.notice if isinstance(error, DataError | QueryError) else str(error)
                notice = table_notices.NOT_COMBINED(cause=cause)
                for member in members:
                    tables[member.table.name] = replace(member.table, notices=(*member.table.notices, notice))
                continue
        combined_by_member |= {member.table.name: combined for member in members}

    result = {}
    for name, table in tables.items():
        if combined := combined_by_member.get(name):
            result[combined.name] = combined
        result[name] = table
    return result


def _name_order(candidate: CombineCandidate) -> tuple[list[str], list[str]]:
    return _natural_sort_key(candidate.stem), _natural_sort_key(candidate.table.source.name)


def _natural_sort_key(text: str) -> list[str]:
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", text)]


def _has_a_copy_moved(members: Group, previous: Mapping[str, Table]) -> bool:
    """Whether the Parquet copy of a large member has been made again, somewhere else."""
    tables = (member.table for member in members)
    return any(previous.get(table.name, table).external != table.external for table in tables)


def _group_by(
    candidates: Iterable[CombineCandidate], key: Callable[[CombineCandidate], Hashable]
) -> list[Group]:
    groups = defaultdict(list)
    for candidate in candidates:
        groups[key(candidate)].append(candidate)
    return list(groups.values())


def _find_groups(candidates: Sequence[CombineCandidate]) -> Iterator[Group]:
    """Yields each group of two or more tables that are exports of one kind, in the same units."""
    groups: list[Group] = []
    positions_by_series: dict[tuple[str, ...], set[int]] = defaultdict(set)
    for alike in _group_by_columns(candidates):
        # Only a group of the same series can be the same export, so no other is compared.
        series = {candidate.series for candidate in alike}
        related = sorted({position for words in series for position in positions_by_series[words]})
        position = next((position for position in related if _is_same_export(groups[position], alike)), None)
        if position is None:
            position = len(groups)
            groups.append([])
        groups[position] += alike
        for words in series:
            positions_by_series[words].add(position)

    order = {candidate: position for position, candidate in enumerate(candidates)}
    for group in groups:
        for same_units in _split_by_units(sorted(group, key=order.__getitem__)):
            if len(same_units) > 1:
                yield same_units


def _group_by_columns(candidates: Sequence[CombineCandidate]) -> Iterator[Group]:
    """Groups the tables with the same columns. Where any two might have those, the names must agree too."""
    for alike in _group_by(candidates, lambda candidate: candidate.labels):
        if len(alike) == 1 or _are_distinctive(alike[0].labels):
            yield alike
        else:
            yield from _group_by(alike, lambda candidate: candidate.series)


def _is_same_export(group: Group, other: Group) -> bool:
    """Whether two groups that share a series are one export that has gained, lost or renamed a column."""
    first = group[-1]
    second = other[0]
    # Sheet1 and Sheet2 are of one series only because neither has a name.
    if first.table.source.name == second.table.source.name and GENERIC_SHEET.fullmatch(second.sheet):
        return False
    common = first.labels & second.labels
    if 2 * len(common) < max(len(first.labels), len(second.labels)):
        return False
    is_subset = common in (first.labels, second.labels)
    return bool(is_subset and first.series and _specific_labels(common)) or _are_distinctive(common)


def _specific_labels(labels: Iterable[str]) -> list[str]:
    return [label for label in labels if not is_generic_label(label) and not is_date_label(label)]


def _are_distinctive(labels: Iterable[str]) -> bool:
    """Whether two unrelated tables are unlikely to have these columns."""
    specific = _specific_labels(labels)
    return len(specific) > 1 or any(is_amount_label(label) or is_measure_label(label) for label in specific)


def _split_by_units(group: Group) -> list[Group]:
    """Splits a group by unit. A file that states none goes with those in 원, but not those in 천원 or %."""
    disputed = []
    for label in {label for candidate in group for label in candidate.units}:
        stated = {candidate.units[label] for candidate in group if label in candidate.units}
        if len(stated) > 1 or _SCALED_UNIT.search(min(stated)):
            disputed.append(label)
    return _group_by(group, lambda candidate: tuple(candidate.units.get(label) for label in disputed))


def _has_korean_labels(members: Group) -> bool:
    return any(map(is_korean, members[0].labels))


def _suggest_name(members: Group) -> str:
    """Names a combined table. The name has an ending, so that a later sales.csv cannot take it over."""
    commonest, count = Counter(member.series for member in members).most_common(1)[0]
    words = [word for word in commonest if all(word in member.series for member in members)]
    if not words and 2 * count > len(members):
        words = list(commonest)
    stem = "_".join(words)[: MAX_NAME_CHARS // 2]
    if not stem:
        stem = "자료" if _has_korean_labels(members) else "data"
    return f"{stem}_전체" if is_korean(stem) else f"{stem}_all"


def _left_out_notices(
    members: Group, candidates: Sequence[CombineCandidate], unreadable: Sequence[str]
) -> list[Notice]:
    """Warns of the files that seem to belong with `members`, but are not among them.

    A total would otherwise silently miss the month in which the export was damaged or changed its unit.
    """
    labels = members[0].labels
    series = {member.series for member in members}
    included = set(members)
    files_by_cause: dict[Notice, list[str]] = defaultdict(list)
    for candidate in candidates:
        if candidate in included:
            continue
        is_in_series = candidate.series in series
        has_same_columns = candidate.labels == labels and (is_in_series or _are_distinctive(labels))
        has_similar_columns = is_in_series and 2 * len(candidate.labels & labels) >= len(labels)
        if not (has_same_columns or has_similar_columns):
            continue
        if not candidate.can_be_stacked:
            cause = table_notices.BECAUSE_OF_FORMAT()
        elif has_same_columns or _is_same_export(members, [candidate]):
            cause = table_notices.BECAUSE_OF_UNITS()
        else:
            cause = table_notices.BECAUSE_OF_COLUMNS(columns=tuple(sorted(candidate.labels ^ labels)))
        files_by_cause[cause].append(candidate.origin)
    for name in unreadable:
        if export_series_key(split_file_name(Path(name))[0]) in series:
            files_by_cause[table_notices.BECAUSE_OF_ERROR()].append(name)
    notices = [
        table_notices.FILES_NOT_INCLUDED(cause=cause, files=tuple(files))
        for cause, files in files_by_cause.items()
    ]
    return notices[:MAX_NOTICES_OF_A_SORT]


def _combine(
    name: str, version: str, members: Group, left_out: list[Notice], duck: DuckDBPool, limits: Limits
) -> Table:
    by_origin = {member.origin: member.table for member in members}
    file_column = _name_file_column(members)
    key = _record_key(members)
    if any(member.table.external for member in members):
        combined = union.combine_external(name, by_origin, file_column, key, duck, limits)
    else:
        combined = union.combine_in_memory(by_origin, file_column, key)
    overlap = combined.overlap
    members = [members[file] for file in overlap.order]
    tables = [member.table for member in members]
    is_one_kind = _is_surely_one_kind(members)

    remarks = [overlap.unresolved] if overlap.unresolved else []
    remarks += overlap.remarks
    if overlap.snapshots:
        # That two warehouses list the same products is no surprise.
        remarks.append(overlap.snapshots if is_one_kind else replace(overlap.snapshots, kind="read"))
    remarks += [*left_out, *combined.type_notices]
    missing_columns = missing_column_notices(
        {member.origin: member.table.frame.columns for member in members}
    )
    summary = table_notices.COMBINES_TABLES(
        tables=tuple(table.name for table in tables), file_column=file_column
    )
    file_names = dict.fromkeys(table.source.name for table in tables)
    return Table(
        name,
        combined.frame,
        Source(format_names(file_names, 2), version, name),
        (summary, *remarks, *missing_columns, *_member_warnings(members)),
        _merge_descriptions(tables),
        next((table.caption for table in tables if table.caption), ""),
        external=combined.external,
        members=tuple(table.source for table in tables),
        file_column=file_column,
        replaces_members=is_one_kind and not overlap.unresolved,
        holds_snapshots=bool(overlap.snapshots),
        remark_notices=(*remarks, *missing_columns[:MAX_NOTICES_OF_A_SORT]),
        overlap_notice=overlap.unresolved,
    )


def _is_surely_one_kind(members: Group) -> bool:
    """Whether the tables are so plainly one export that the model need not be shown each of them."""
    labels = members[0].labels
    if len({member.series for member in members}) == 1 and _specific_labels(labels):
        return True
    return len(members) > MAX_ALIKE_BY_CHANCE and _are_distinctive(labels)


def _record_key(members: Group) -> Sequence[str] | None:
    """Returns the last key that threadframe.toml gives for any of the members.

    A key that was set for all files does not apply to those with other columns.
    """
    keys = [member.key for member in members if member.key is not None]
    if not keys:
        return None
    key = keys[-1]
    if key and not any(member.labels.intersection(key) for member in members):
        return None
    return key


def _name_file_column(members: Group) -> str:
    is_loaded = not any(member.table.external for member in members)
    in_korean = is_loaded and _has_korean_labels(members)
    name = "파일" if in_korean else "file"
    prefix = "원본_" if in_korean else "source_"
    taken = {label.casefold() for member in members for label in member.labels}
    while name in taken:
        name = prefix + name
    return name


def _merge_descriptions(tables: list[Table]) -> dict[str, str]:
    phrases: dict[str, dict[str, None]] = defaultdict(dict)
    for table in tables:
        for label, text in table.descriptions.items():
            phrases[label] |= dict.fromkeys(text.split("; "))
    return {label: "; ".join(texts) for label, texts in phrases.items()}


def _member_warnings(members: Group) -> list[Notice]:
    """Passes on the first few warnings about how the members were read, which hold for the whole too."""
    warnings = merge_file_warnings((member.origin, member.table.notices) for member in members)
    listed = warnings[:MAX_NOTICES_OF_A_SORT]
    if rest := warnings[MAX_NOTICES_OF_A_SORT:]:
        listed.append(table_notices.MORE_FILE_WARNINGS(kind=rest[0].kind, count=len(rest)))
    return listed

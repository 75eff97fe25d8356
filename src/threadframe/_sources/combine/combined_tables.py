"""Exports that pile up: which tables are of one kind, and the combined table that they make."""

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
from threadframe._notices.notice import Notice
from threadframe._readers.files import split_file_name
from threadframe._readers.names import GENERIC_SHEET, MAX_NAME_CHARS, make_table_name
from threadframe._records import Source
from threadframe._settings import Limits
from threadframe._sources.combine import union
from threadframe._sources.combine.file_names import export_series_key
from threadframe._sources.files.stacking import COMBINED_NOTICE, OVERLAP_NOTICE, missing_column_notices
from threadframe._sources.profile.column_facts import is_generic_label
from threadframe._sources.tables import Table, version_hash
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.engine import QueryError
from threadframe._text import clip_line, format_names

MOST_ALIKE_BY_CHANCE = 4
MAX_MEMBER_DOUBTS = 5
_UNIT = re.compile(r"(?:^|; |\()in ([^;:)]+)")
_SCALED = re.compile("[%천만억]|thousand|illion|000")


@dataclass(frozen=True, eq=False)
class CombineCandidate:
    """A table that may belong to a pile."""

    table: Table
    sheet: str
    """Its name in its file, if the file holds several tables."""
    key: Sequence[str] | None = None
    """The columns that identify a record, if threadframe.toml gives them."""

    @property
    def place(self) -> str:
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
        """By column, with the whole table's under ""."""
        found = {label: _UNIT.search(text) for label, text in self.table.descriptions.items()}
        units = {label: unit[1] for label, unit in found.items() if unit}
        units[""] = self.table.caption.rpartition(":")[2]
        return {label: "".join(unit.lower().split()) for label, unit in units.items() if unit}


def add_combined_tables(
    tables: Mapping[str, Table],
    parts: Sequence[CombineCandidate],
    unreadable: Sequence[str],
    before: Mapping[str, Table],
    duck: DuckDBPool,
    limits: Limits,
) -> dict[str, Table]:
    """`tables`, with each combined table ahead of its members. An unchanged one is taken from `before`.

    `unreadable` has the names of the files that gave no table.
    """
    # By name and not by arrival, so that a restart names the piles alike.
    parts = sorted(parts, key=lambda part: (_natural(part.stem), _natural(part.table.source.name)))
    taken = set(tables)
    piles: dict[str, Table] = {}
    for members in _kinds([part for part in parts if part.can_be_stacked]):
        name = make_table_name(_label(members), taken)
        taken.add(name)
        left_out = _left_out(members, parts, unreadable)
        version = version_hash([(part.table.source, part.sheet) for part in members], left_out)
        pile = before.get(name)
        # A large file's copy may have been made again, somewhere else.
        has_moved = any(before.get(m.table.name, m.table).external != m.table.external for m in members)
        if pile is None or pile.source.version != version or has_moved:
            try:
                pile = _combined(name, version, members, left_out, duck, limits)
            except (DataError, QueryError, OSError) as error:
                cause = f"It could not be combined with the files that are like it ({clip_line(error, 160)})."
                tables = {**tables, **{m.table.name: _with_doubt(m.table, cause) for m in members}}
                continue
        piles |= {part.table.name: pile for part in members}
    return {each.name: each for name, table in tables.items() for each in (piles.get(name, table), table)}


def _with_doubt(table: Table, message: str) -> Table:
    return replace(table, notices=(*table.notices, Notice(COMBINED_NOTICE, message)))


def _natural(text: str) -> list[str]:
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", text)]


def _grouped(
    parts: Iterable[CombineCandidate], key: Callable[[CombineCandidate], Hashable]
) -> list[list[CombineCandidate]]:
    groups = defaultdict(list)
    for part in parts:
        groups[key(part)].append(part)
    return list(groups.values())


def _kinds(parts: Sequence[CombineCandidate]) -> Iterator[list[CombineCandidate]]:
    kinds: list[list[CombineCandidate]] = []
    for alike in _grouped(parts, lambda part: part.labels):
        # Where any two tables might have these columns, the names must agree as well.
        for kin in [alike] if _is_distinctive(alike[0].labels) else _grouped(alike, lambda part: part.series):
            if earlier := next((kind for kind in kinds if _is_one_export(kind, kin)), None):
                earlier += kin
            else:
                kinds.append(kin)
    order = {part: position for position, part in enumerate(parts)}
    for kind in kinds:
        yield from (group for group in _by_units(sorted(kind, key=order.__getitem__)) if len(group) > 1)


def _is_one_export(kind: list[CombineCandidate], other: list[CombineCandidate]) -> bool:
    """Whether two kinds of table are one export that has gained, lost or renamed a column."""
    if not {part.series for part in kind} & {part.series for part in other}:
        return False
    first, second = kind[-1], other[0]
    # Sheet1 and Sheet2 are of one series only because neither has a name.
    if first.table.source.name == second.table.source.name and GENERIC_SHEET.fullmatch(second.sheet):
        return False
    common, widest = first.labels & second.labels, max(len(first.labels), len(second.labels))
    is_nested = common in (first.labels, second.labels) and bool(first.series and _telling(common))
    return 2 * len(common) >= widest and (is_nested or _is_distinctive(common))


def _telling(labels: Iterable[str]) -> list[str]:
    return [label for label in labels if not is_generic_label(label) and not is_date_label(label)]


def _is_distinctive(labels: Iterable[str]) -> bool:
    telling = _telling(labels)
    return len(telling) > 1 or any(is_amount_label(label) or is_measure_label(label) for label in telling)


def _by_units(parts: list[CombineCandidate]) -> list[list[CombineCandidate]]:
    """A file that states no unit goes with those in 원, but not with those in 천원 or %."""
    disputed = []
    for label in {label for part in parts for label in part.units}:
        stated = {part.units[label] for part in parts if label in part.units}
        if len(stated) > 1 or _SCALED.search(min(stated)):
            disputed.append(label)
    return _grouped(parts, lambda part: tuple(part.units.get(label) for label in disputed))


def _in_korean(members: list[CombineCandidate]) -> bool:
    return any(map(is_korean, members[0].labels))


def _label(members: list[CombineCandidate]) -> str:
    """It always has an ending, so that a later sales.csv cannot take over the name of the pile."""
    commonest, count = Counter(part.series for part in members).most_common(1)[0]
    shared = [word for word in commonest if all(word in part.series for part in members)]
    words = shared or (commonest if 2 * count > len(members) else ())
    stem = "_".join(words)[: MAX_NAME_CHARS // 2] or ("자료" if _in_korean(members) else "data")
    return f"{stem}_{'전체' if is_korean(stem) else 'all'}"


def _left_out(
    members: list[CombineCandidate], parts: Sequence[CombineCandidate], unreadable: Sequence[str]
) -> list[str]:
    """A total would silently miss the month in which the export was damaged or changed its unit."""
    labels, series, inside = members[0].labels, {part.series for part in members}, set(members)
    strays: dict[str, list[str]] = defaultdict(list)
    for part in parts:
        is_alike = part.labels == labels and (part.series in series or _is_distinctive(labels))
        is_akin = part.series in series and 2 * len(part.labels & labels) >= len(labels)
        if part in inside or not (is_alike or is_akin):
            continue
        if not part.can_be_stacked:
            strays["its format"].append(part.place)
        elif is_alike or _is_one_export(members, [part]):
            strays["other units"].append(part.place)
        else:
            strays[f"other columns ({format_names(sorted(part.labels ^ labels), 3)})"].append(part.place)
    for name in unreadable:
        if export_series_key(split_file_name(Path(name))[0]) in series:
            strays["an error in reading"].append(name)
    return [
        f"Not included, because of {cause}: {format_names(places, 3)}. A total may need those rows too."
        for cause, places in strays.items()
    ][:MAX_MEMBER_DOUBTS]


def _combined(
    name: str,
    version: str,
    members: list[CombineCandidate],
    left_out: list[str],
    duck: DuckDBPool,
    limits: Limits,
) -> Table:
    by_place, column = {part.place: part.table for part in members}, _file_column(members)
    if any(part.table.external for part in members):
        combined = union.combine_external(name, by_place, column, _key(members), duck, limits)
    else:
        combined = union.combine_in_memory(by_place, column, _key(members))
    overlap = combined.overlap
    members = [members[file] for file in overlap.order]
    tables, labels = [part.table for part in members], members[0].labels

    one_series = len({part.series for part in members}) == 1 and bool(_telling(labels))
    stands_in = one_series or (len(members) > MOST_ALIKE_BY_CHANCE and _is_distinctive(labels))
    notices = [
        Notice(OVERLAP_NOTICE, text) for text in (overlap.unresolved_overlap, *overlap.remarks) if text
    ]
    if overlap.lists:
        # That two warehouses list the same products is no surprise.
        notices.append(Notice(OVERLAP_NOTICE if stands_in else "read", overlap.lists))
    notices += [Notice(COMBINED_NOTICE, text) for text in (*left_out, *combined.remarks)]
    absent = missing_column_notices({part.place: part.table.frame.columns for part in members})
    about = (
        f"Combines {format_names(table.name for table in tables)}. "
        f"Column {column} says where each row is from."
    )
    return Table(
        name,
        combined.frame,
        Source(format_names(dict.fromkeys(table.source.name for table in tables), 2), version, name),
        (Notice("read", about), *notices, *absent, *_member_doubts(members)),
        _descriptions(tables),
        next((table.caption for table in tables if table.caption), ""),
        external=combined.external,
        members=tuple(table.source for table in tables),
        file_column=column,
        replaces_members=stands_in and not overlap.unresolved_overlap,
        remarks=tuple(notice.message for notice in (*notices, *absent[:MAX_MEMBER_DOUBTS])),
        unresolved_overlap=overlap.unresolved_overlap,
    )


def _key(members: list[CombineCandidate]) -> Sequence[str] | None:
    """The last that was given. One that was set for all files does not apply to those with other columns."""
    keys = [part.key for part in members if part.key is not None]
    labels = {label for part in members for label in part.labels}
    return keys[-1] if keys and (not keys[-1] or labels.intersection(keys[-1])) else None


def _file_column(members: list[CombineCandidate]) -> str:
    is_loaded = not any(part.table.external for part in members)
    label, prefix = ("파일", "원본_") if is_loaded and _in_korean(members) else ("file", "source_")
    while label in {each.casefold() for part in members for each in part.labels}:
        label = prefix + label
    return label


def _descriptions(tables: list[Table]) -> dict[str, str]:
    hints: dict[str, dict[str, None]] = defaultdict(dict)
    for table in tables:
        for label, text in table.descriptions.items():
            hints[label] |= dict.fromkeys(text.split("; "))
    return {label: "; ".join(texts) for label, texts in hints.items()}


def _member_doubts(members: list[CombineCandidate]) -> list[Notice]:
    """A doubt about how one file was read is a doubt about the pile."""
    places = defaultdict(list)
    for part in members:
        for notice in part.table.notices:
            if notice.kind != "read":
                places[notice].append(part.place)
    doubts = [replace(n, message=f"In {format_names(where, 3)}: {n.message}") for n, where in places.items()]
    if rest := doubts[MAX_MEMBER_DOUBTS:]:
        more = f"Its files have {len(rest):,} more warnings, which `threadframe tables` lists."
        doubts[MAX_MEMBER_DOUBTS:] = [Notice(rest[0].kind, more)]
    return doubts

"""Exports that pile up: which tables are of one kind, and the combined table that they make."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from threadframe._data.facts import names_nothing
from threadframe._data.overlaps import settle_overlaps
from threadframe._data.stacking import stack
from threadframe._data.tables import Table, version_of
from threadframe._language.labels import names_amount, names_date, names_measure
from threadframe._language.words import is_korean
from threadframe._readers.files import split_name
from threadframe._readers.names import GENERIC_SHEET, MAX_NAME_CHARS, listed, table_name
from threadframe._records import Notice, Source

COMBINED, OVERLAP = "combined", "overlap"
"""The kinds of notice that combining gives."""
MOST_ALIKE_BY_CHANCE = 4
MAX_MEMBER_DOUBTS = 5
# What changes from one export's name to the next: a number or a date, or their likes in Q1, W05 and v2.
_SERIAL = re.compile(
    r"\d+ ?(?:년도?|분기|주차)|\d{1,2}월(?: ?\d{1,2}일)?|\d+(?:[일주차](?![가-힣]))?|(?<![a-z])[hqvw](?=\d)|"
    r"(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    r"sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_UNIT = re.compile(r"(?:^|; |\()in ([^;:)]+)")
_SCALED = re.compile("[%천만억]|thousand|illion|000")


@dataclass(frozen=True, eq=False)
class Part:
    """A table that may belong to a pile."""

    table: Table
    sheet: str
    """Its name in its file, if the file holds several tables."""

    @property
    def place(self) -> str:
        return "/".join(filter(None, [self.table.source.name, self.sheet]))

    @cached_property
    def stem(self) -> str:
        return split_name(Path(self.table.source.name))[0]

    @cached_property
    def series(self) -> tuple[str, ...]:
        """The words of its name that next month's export will have too."""
        sheet = "" if GENERIC_SHEET.fullmatch(self.sheet) else self.sheet
        text = unicodedata.normalize("NFKC", f"{self.stem} {sheet}").lower()
        return tuple(dict.fromkeys(re.findall(r"[^\W_]+", _SERIAL.sub(" ", text))))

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


def with_piles(
    tables: Mapping[str, Table], parts: Sequence[Part], before: Mapping[str, Table]
) -> dict[str, Table]:
    """`tables`, with each combined table ahead of its members. An unchanged one is taken from `before`."""
    # By name and not by arrival, so that a restart names the piles alike.
    parts = sorted(parts, key=lambda part: (_natural(part.stem), _natural(part.table.source.name)))
    taken = set(tables)
    piles: dict[str, Table] = {}
    for members in _kinds([part for part in parts if not part.table.place]):
        name = table_name(_label(members), taken)
        taken.add(name)
        left_out = _left_out(members, parts)
        version = version_of([(part.table.source, part.sheet) for part in members], left_out)
        pile = before.get(name)
        if pile is None or pile.source.version != version:
            pile = _combined(name, version, members, left_out)
        piles |= {part.table.name: pile for part in members}
    return {each.name: each for name, table in tables.items() for each in (piles.get(name, table), table)}


def _natural(text: str) -> list[str]:
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", text)]


def _grouped(parts: Iterable[Part], key: Callable[[Part], Hashable]) -> list[list[Part]]:
    groups = defaultdict(list)
    for part in parts:
        groups[key(part)].append(part)
    return [group for group in groups.values() if len(group) > 1]


def _kinds(parts: Sequence[Part]) -> Iterator[list[Part]]:
    for alike in _grouped(parts, lambda part: part.labels):
        # Where any two tables might have these columns, the names must agree as well.
        for kin in [alike] if _is_distinctive(alike[0].labels) else _grouped(alike, lambda part: part.series):
            yield from _by_units(kin)


def _telling(labels: Iterable[str]) -> list[str]:
    return [label for label in labels if not names_nothing(label) and not names_date(label)]


def _is_distinctive(labels: Iterable[str]) -> bool:
    telling = _telling(labels)
    return len(telling) > 1 or any(names_amount(label) or names_measure(label) for label in telling)


def _by_units(parts: list[Part]) -> list[list[Part]]:
    """A file that states no unit goes with those in 원, but not with those in 천원 or %."""
    disputed = []
    for label in {label for part in parts for label in part.units}:
        stated = {part.units[label] for part in parts if label in part.units}
        if len(stated) > 1 or _SCALED.search(min(stated)):
            disputed.append(label)
    return _grouped(parts, lambda part: tuple(part.units.get(label) for label in disputed))


def _in_korean(members: list[Part]) -> bool:
    return any(map(is_korean, members[0].labels))


def _label(members: list[Part]) -> str:
    """It always has an ending, so that a later sales.csv cannot take over the name of the pile."""
    commonest, count = Counter(part.series for part in members).most_common(1)[0]
    shared = [word for word in commonest if all(word in part.series for part in members)]
    words = shared or (commonest if 2 * count > len(members) else ())
    stem = "_".join(words)[: MAX_NAME_CHARS // 2] or ("자료" if _in_korean(members) else "data")
    return f"{stem}_{'전체' if is_korean(stem) else 'all'}"


def _left_out(members: list[Part], parts: Sequence[Part]) -> list[str]:
    """A total would silently miss the month in which the export gained a column or changed its unit."""
    labels, series, inside = members[0].labels, {part.series for part in members}, set(members)
    strays: dict[str, list[str]] = defaultdict(list)
    for part in parts:
        if (
            part not in inside
            and part.labels == labels
            and (part.series in series or _is_distinctive(labels))
        ):
            strays["its size" if part.table.place else "other units"].append(part.place)
        elif part not in inside and part.series in series and 2 * len(part.labels & labels) >= len(labels):
            strays[f"other columns ({listed(sorted(part.labels ^ labels), 3)})"].append(part.place)
    return [
        f"Not included, because of {cause}: {listed(places, 3)}. A total may need those rows too."
        for cause, places in strays.items()
    ][:MAX_MEMBER_DOUBTS]


def _combined(name: str, version: str, members: list[Part], left_out: list[str]) -> Table:
    members = _oldest_first(members)
    tables, places = [part.table for part in members], [part.place for part in members]
    frame, retyped = stack([table.frame for table in tables], places)
    files = np.repeat(np.arange(len(tables)), [len(table.frame) for table in tables])
    overlap = settle_overlaps(frame, files, places)
    column = _file_column(members)
    frame[column] = pd.array(places, dtype="str").take(files)
    if overlap.dropped.any():
        frame = frame[~overlap.dropped].reset_index(drop=True)

    labels = members[0].labels
    one_series = len({part.series for part in members}) == 1 and bool(_telling(labels))
    stands_in = one_series or (len(members) > MOST_ALIKE_BY_CHANCE and _is_distinctive(labels))
    notices = [Notice(OVERLAP, text) for text in overlap.remarks]
    if overlap.by_design and not stands_in:
        # That two warehouses list the same products is no surprise.
        notices = [Notice("read", overlap.by_design)]
    notices += [Notice(COMBINED, text) for text in (*left_out, *retyped)]
    about = f"Combines {listed(table.name for table in tables)}. Column {column} says where each row is from."
    return Table(
        name,
        frame,
        Source(listed(dict.fromkeys(table.source.name for table in tables), 2), version, name),
        (Notice("read", about), *notices, *_member_doubts(members)),
        _descriptions(tables),
        next((table.caption for table in tables if table.caption), ""),
        members=tuple(table.source for table in tables),
        file_column=column,
        stands_in=stands_in,
        remarks=tuple(notice.message for notice in notices),
    )


def _oldest_first(members: list[Part]) -> list[Part]:
    """A later export reaches a later date. Without dates, or at a tie, the names' order stands."""
    filled = [part for part in members if part.table.rows]
    for label in filled[0].table.dates if filled else ():
        if all(label in part.table.dates and part.table.frame[label].count() for part in filled):
            ends = {part: part.table.frame[label].max().tz_localize(None) for part in filled}
            return sorted(members, key=lambda part: (part in ends, ends.get(part, 0)))
    return members


def _file_column(members: list[Part]) -> str:
    label, prefix = ("파일", "원본_") if _in_korean(members) else ("file", "source_")
    while label in {each.casefold() for each in members[0].labels}:
        label = prefix + label
    return label


def _descriptions(tables: list[Table]) -> dict[str, str]:
    hints: dict[str, dict[str, None]] = defaultdict(dict)
    for table in tables:
        for label, text in table.descriptions.items():
            hints[label] |= dict.fromkeys(text.split("; "))
    return {label: "; ".join(texts) for label, texts in hints.items()}


def _member_doubts(members: list[Part]) -> list[Notice]:
    """A doubt about how one file was read is a doubt about the pile."""
    places = defaultdict(list)
    for part in members:
        for notice in part.table.notices:
            if notice.kind != "read":
                places[notice].append(part.place)
    doubts = [replace(n, message=f"In {listed(where, 3)}: {n.message}") for n, where in places.items()]
    if rest := doubts[MAX_MEMBER_DOUBTS:]:
        more = f"Its files have {len(rest):,} more warnings, which `threadframe tables` lists."
        doubts[MAX_MEMBER_DOUBTS:] = [Notice(rest[0].kind, more)]
    return doubts

"""Decides whether the rows that several files share are the same records.

A row is left out only on evidence. Where the evidence could be read either way, the user must say.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import pyarrow as pa

from threadframe._data.file_names import are_namesakes, differ_in_date
from threadframe._data.records import Pair, Records, Stack
from threadframe._readers.names import clipped, listed
from threadframe._text import counted

MOST, NEARLY_ALL = 0.5, 0.8
LEAST_IDENTICAL = 3
"""Fewer rows than this, with no date, can be alike by chance."""
LONGEST_OVERLAP_DAYS = 366
"""Exports that share more look just like two lists of the same people, each with the day that they came."""
_SAY_SO = "If they are the same records, set `key` in threadframe.toml; if not, set key = []."


class Verdict(Enum):
    SAME = auto()
    """The newer file holds these records again."""
    LISTS = auto()
    """Each file lists the same things, for another period or place."""
    ALIKE = auto()
    """Some rows are identical, as far as can be told by chance."""
    SEPARATE = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Overlap:
    """What a stack's files share. The texts are for user and model alike: they give counts, never a value."""

    order: Sequence[int]
    """The files, oldest first."""
    dropped: pa.Table | None = None
    """The `file` and `line` of each row that is left out."""
    remarks: Sequence[str] = ()
    lists: str = ""
    """Set if the files list the same things."""
    unsettled: str = ""
    """Why no total over the files can be trusted, if that is so."""


def find_overlap(stack: Stack, key: Sequence[str] | None) -> Overlap:
    """`key` is the user's: the columns that identify a record, or none if every row is a record."""
    records = Records(stack)
    if key is None:
        return _Evidence(stack, records).overlap()
    if absent := [label for label in key if label not in stack.columns]:
        cause = f"The key in threadframe.toml has {listed(absent)}, which some of its files lack. Correct it."
        return Overlap(records.order, unsettled=cause)
    if not key or not (dropped := records.superseded(key)).num_rows:
        return Overlap(records.order)
    remark = (
        f"{counted(dropped.num_rows, 'older row')} had to be left out, since a later file has the same "
        f"{listed(key)}. For totals, use the combined table."
    )
    return Overlap(records.order, dropped, [remark])


class _Evidence:
    """Judges each pair of files by the key and the date that their values show."""

    def __init__(self, stack: Stack, records: Records) -> None:
        self._places, self._records = stack.places, records
        self._key = [label] if records.has_two_files and (label := records.find_key()) else []

    def overlap(self) -> Overlap:
        records = self._records
        judge = self._with_dates if records.date else self._without_dates
        found: dict[Verdict, list[Pair]] = defaultdict(list)
        for pair in records.pairs(self._key) if records.has_two_files else ():
            found[Verdict.SAME if self._is_a_copy(pair) else judge(pair)].append(pair)
        if records.date and self._key and not (records.dates_vary or found):
            found[Verdict.LISTS] = list(filter(_are_lists, records.pairs(self._key, by_day=False)))

        if unknown := found[Verdict.UNKNOWN]:
            return Overlap(records.order, unsettled=f"{self._shared(unknown)}. {self._cause()} {_SAY_SO}")
        dropped, remarks, lists = None, [], ""
        if same := found[Verdict.SAME]:
            dropped = records.repeated(self._key, same)
            remarks.append(self._left_out(same, dropped.num_rows))
        if alike := found[Verdict.ALIKE]:
            remarks.append(f"{self._shared(alike)}. All were kept. {_SAY_SO}")
        if listing := found[Verdict.LISTS]:
            lists = (
                f"{self._shared(listing)}. All were kept. If they are snapshots, as stock or balances are, "
                "take one or compare them: do not add them up."
            )
        return Overlap(records.order, dropped, remarks, lists)

    def _is_a_copy(self, pair: Pair) -> bool:
        """Next month's unchanged payroll gets a "(1)" too, so with no date the name must be the same."""
        older, newer = self._names(pair)
        periods = self._records.periods
        is_whole = pair.identical == pair.in_older == pair.in_newer
        if not (is_whole and periods.get(pair.older) == periods.get(pair.newer)):
            return False
        has_its_name = older.rpartition("/")[2] == newer.rpartition("/")[2]
        return are_namesakes(older, newer) and (has_its_name or self._is_dated_closely(pair))

    def _with_dates(self, pair: Pair) -> Verdict:
        share = pair.shared / min(pair.in_older, pair.in_newer)
        if not self._key:
            return Verdict.UNKNOWN if share >= NEARLY_ALL else Verdict.ALIKE
        if self._are_exports_of_one_table(pair):
            return Verdict.SAME
        # Tills that number their receipts alike meet on a day now and then, with other amounts.
        is_chance = share < MOST and pair.identical < MOST * pair.shared
        return Verdict.SEPARATE if is_chance else Verdict.UNKNOWN

    def _are_exports_of_one_table(self, pair: Pair) -> bool:
        """Then the newer one has nearly all that the older has of its period, and most of it unchanged."""
        if not self._is_dated_closely(pair) or pair.shared < NEARLY_ALL * (pair.shared + pair.missing):
            return False
        older, newer = self._records.periods[pair.older], self._records.periods[pair.newer]
        if older[0] < newer[0] and older[1] < newer[1]:
            return pair.identical >= MOST * pair.shared
        # Two tills that count from 1000 have all their first records in common, as two exports may.
        is_shifted = (older[0] < newer[0] or pair.shared < pair.in_older) and pair.shared < pair.in_newer
        is_named_so = are_namesakes(*self._names(pair)) or differ_in_date(*self._names(pair))
        return (is_shifted or is_named_so) and pair.identical >= NEARLY_ALL * pair.shared

    def _without_dates(self, pair: Pair) -> Verdict:
        is_repeated = pair.identical >= max(LEAST_IDENTICAL, MOST * pair.shared)
        if _are_lists(pair):
            return Verdict.UNKNOWN if are_namesakes(*self._names(pair)) else Verdict.LISTS
        if self._key and is_repeated:
            return Verdict.UNKNOWN
        return Verdict.ALIKE if pair.identical else Verdict.SEPARATE

    def _is_dated_closely(self, pair: Pair) -> bool:
        if not (periods := self._records.periods):
            return False
        first = max(periods[pair.older][0], periods[pair.newer][0])
        return periods[pair.older][1] - first <= LONGEST_OVERLAP_DAYS

    def _names(self, pair: Pair) -> tuple[str, str]:
        return self._places[pair.older], self._places[pair.newer]

    def _cause(self) -> str:
        if not self._key:
            return "No column identifies a record, so they may or may not be the same ones."
        if not self._records.date:
            return "No date of their own shows whether they are the same records."
        return "They may be the same records, or others that are numbered alike."

    def _left_out(self, pairs: list[Pair], rows: int) -> str:
        changed = sum(pair.shared - pair.identical for pair in pairs)
        which = f"{changed:,} of them changed" if changed else "all identical"
        return (
            f"{self._holders(pairs)}. {counted(rows, 'older row')} ({which}) had to be left out, so that "
            "each counts once, as the later file has it. For totals, use the combined table."
        )

    def _shared(self, pairs: list[Pair]) -> str:
        identical = sum(pair.identical for pair in pairs)
        return self._holders(pairs) + (f", with {counted(identical, 'identical row')}" if self._key else "")

    def _holders(self, pairs: list[Pair]) -> str:
        files = {file for pair in pairs for file in (pair.older, pair.newer)}
        where = listed((self._places[file] for file in self._records.order if file in files), 3)
        shared = max(pair.shared for pair in pairs)
        what = counted(shared, f"{clipped(self._key[0])} value" if self._key else "row")
        return f"More than one file ({where}) has the same {what}"


def _are_lists(pair: Pair) -> bool:
    return pair.shared >= MOST * min(pair.in_older, pair.in_newer)

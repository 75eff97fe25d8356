"""Decides whether the rows that several files share are the same records.

A row is left out only on evidence. Where the evidence could be read either way, the user must say.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import pyarrow as pa

from threadframe._sources.combine.file_names import (
    is_date_variant,
    is_name_variant,
    is_named_for_month,
    is_plausible_day_for_name,
    period_in_name,
)
from threadframe._sources.combine.shared_records import (
    FileDateRanges,
    FilePair,
    RecordComparer,
    StackedFiles,
    date_from_epoch_days,
)
from threadframe._text import clip_line, format_count, format_names

STRAYS, MOST, NEARLY_ALL = 0.02, 0.5, 0.8
LEAST_IDENTICAL = 3
"""Fewer rows than this, with no date, can be alike by chance."""
LONGEST_OVERLAP_DAYS = 366
"""Exports that share more look just like two lists of the same people, each with the day that they came."""
BUSY_DAYS = 0.3
"""Sales or payments come on at least this share of days. The days on which people joined do not."""
_SAY_SO = "If they are the same records, set `key` in threadframe.toml; if not, set key = []."


class Verdict(Enum):
    SAME = auto()
    """The newer file holds these records again."""
    LISTS = auto()
    """Each file lists the same things, for another period or place."""
    ALIKE = auto()
    """Some rows or keys are in both, as far as can be told by chance."""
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
    unresolved_overlap: str = ""
    """Why no total over the files can be trusted, if that is so."""


def find_overlap(stack: StackedFiles, key: Sequence[str] | None) -> Overlap:
    """`key` is the user's: the columns that identify a record, or none if every row is a record."""
    dates = FileDateRanges(stack)
    readings = [RecordComparer(stack, dates, date) for date in dates.own()] or [
        RecordComparer(stack, dates, None)
    ]
    records = readings[0]
    if len(dates.sizes) < 2:
        return Overlap(records.order)
    if key is None:
        # Of an order's date and the day that it was last changed, only the first is the same in both exports.
        judges = [_Judge(stack.places, each, dates.sizes) for each in readings]
        return max(judges, key=lambda judge: sum(pair.shared for pair in judge.pairs)).overlap()
    if absent := [label for label in key if label not in stack.columns]:
        cause = (
            f"The key in threadframe.toml has {format_names(absent)}, "
            "which some of its files lack. Correct it."
        )
        return Overlap(records.order, unresolved_overlap=cause)
    if not key or not (dropped := records.superseded(key)).num_rows:
        return Overlap(records.order)
    remark = (
        f"{format_count(dropped.num_rows, 'older row')} had to be left out, since a later file has the same "
        f"{format_names(key)}. For totals, use the combined table."
    )
    return Overlap(records.order, dropped, [remark])


class _Judge:
    """Judges each pair of files by the key and the date that their values show."""

    def __init__(self, places: Sequence[str], records: RecordComparer, sizes: Mapping[int, int]) -> None:
        self._places, self._records, self._sizes = places, records, sizes
        self._key = [label] if (label := records.find_key()) else []
        self.pairs = records.pairs(self._key)

    def overlap(self) -> Overlap:
        records = self._records
        judge = self._with_dates if records.date else self._without_dates
        found: dict[Verdict, list[FilePair]] = defaultdict(list)
        for pair in self.pairs:
            found[Verdict.SAME if self._is_a_copy(pair) else judge(pair)].append(pair)
        if records.date and self._key and not found:
            for pair in records.pairs(self._key, by_day=False):
                found[self._on_other_days(pair)].append(pair)

        if unknown := found[Verdict.UNKNOWN]:
            return Overlap(
                records.order, unresolved_overlap=f"{self._shared(unknown)}. {self._cause()} {_SAY_SO}"
            )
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

    def _is_a_copy(self, pair: FilePair) -> bool:
        """Next month's unchanged payroll gets a "(1)" too, so with no date the name must be the same."""
        older, newer = self._names(pair)
        periods = self._records.periods
        is_whole = pair.identical == pair.in_older == pair.in_newer
        if not (is_whole and periods.get(pair.older) == periods.get(pair.newer)):
            return False
        has_its_name = older.rpartition("/")[2] == newer.rpartition("/")[2]
        is_one_name = is_name_variant(older, newer) and period_in_name(older) == period_in_name(newer)
        return is_one_name and (has_its_name or bool(periods and self._is_a_log(pair)))

    def _with_dates(self, pair: FilePair) -> Verdict:
        smaller, names = min(pair.in_older, pair.in_newer), self._names(pair)
        if not self._key:
            return Verdict.UNKNOWN if pair.identical >= NEARLY_ALL * smaller else Verdict.ALIKE
        if self._are_exports_of_one_table(pair):
            return Verdict.SAME
        is_unchanged = pair.identical >= MOST * pair.shared
        if pair.shared < MOST * smaller:
            # Tills that number their receipts alike meet on a day now and then, with other amounts.
            return Verdict.UNKNOWN if is_unchanged else Verdict.SEPARATE
        if not self._records.dates_vary:
            return Verdict.UNKNOWN if is_unchanged or is_name_variant(*names) else Verdict.LISTS
        are_months = all(map(is_named_for_month, names)) and period_in_name(names[0]) != period_in_name(
            names[1]
        )
        is_a_list = are_months and not self._fit_their_months() and not self._is_dense(pair.older)
        return Verdict.LISTS if is_a_list else Verdict.UNKNOWN

    def _on_other_days(self, pair: FilePair) -> Verdict:
        """For keys that two files share, but on different days."""
        if not self._records.dates_vary:
            return Verdict.LISTS if _are_lists(pair) else Verdict.SEPARATE
        # Numbers that start again in each file are others' numbers. A few may be records that have moved.
        return Verdict.SEPARATE if _are_lists(pair) else Verdict.ALIKE

    def _are_exports_of_one_table(self, pair: FilePair) -> bool:
        """Then the newer one has nearly all that the older has of its period, and most of it unchanged."""
        if pair.shared < NEARLY_ALL * (pair.shared + pair.missing) or not self._is_a_log(pair):
            return False
        older, newer = self._records.periods[pair.older], self._records.periods[pair.newer]
        if older[0] < newer[0] and older[1] < newer[1]:
            return pair.identical >= MOST * pair.shared
        # Two tills that count from 1000 have all their first records in common, as two exports may.
        is_shifted = (older[0] < newer[0] or pair.shared < pair.in_older) and pair.shared < pair.in_newer
        is_named_so = is_name_variant(*self._names(pair)) or is_date_variant(*self._names(pair))
        return (is_shifted or is_named_so) and pair.identical >= NEARLY_ALL * pair.shared

    def _is_a_log(self, pair: FilePair) -> bool:
        """Whether the date is when things happened, and not when each person in a list came.

        Two lists share most of their rows, so exports that share few are beyond this doubt.
        """
        older, newer = self._records.periods[pair.older], self._records.periods[pair.newer]
        if pair.shared < MOST * min(self._sizes[pair.older], self._sizes[pair.newer]):
            return True
        # In a list, some things go or get a new date, and next month's may have no later day.
        months = {period_in_name(name) for name in self._names(pair) if is_named_for_month(name)}
        if pair.missing > STRAYS * pair.shared or (len(months) > 1 and older[1] == newer[1]):
            return False
        is_only_added_to = pair.identical == pair.in_older and older[1] < newer[1]
        is_short = older[1] - max(older[0], newer[0]) <= LONGEST_OVERLAP_DAYS
        return (is_short or is_only_added_to) and self._is_dense(pair.older) and self._fit_their_months()

    def _is_dense(self, file: int) -> bool:
        first, last = self._records.periods[file]
        return self._records.spread[file][1] >= BUSY_DAYS * (last - first + 1)

    def _fit_their_months(self) -> bool:
        """Whether the oldest file is mostly of the month in its name. Later ones may be cumulative."""
        oldest = next(file for file in self._records.order if file in self._records.periods)
        name = self._places[oldest]
        return not is_named_for_month(name) or is_plausible_day_for_name(
            name, date_from_epoch_days(self._records.spread[oldest][0])
        )

    def _without_dates(self, pair: FilePair) -> Verdict:
        is_repeated = pair.identical >= max(LEAST_IDENTICAL, MOST * pair.shared)
        if _are_lists(pair):
            return Verdict.UNKNOWN if is_name_variant(*self._names(pair)) else Verdict.LISTS
        if self._key and is_repeated:
            return Verdict.UNKNOWN
        return Verdict.ALIKE if self._key or pair.identical else Verdict.SEPARATE

    def _names(self, pair: FilePair) -> tuple[str, str]:
        return self._places[pair.older], self._places[pair.newer]

    def _cause(self) -> str:
        if not self._key:
            return "No column identifies a record, so they may or may not be the same ones."
        if not self._records.date:
            return "No date of their own shows whether they are the same records."
        return "They may be the same records, or others that are numbered alike."

    def _left_out(self, pairs: list[FilePair], rows: int) -> str:
        changed = sum(pair.shared - pair.identical for pair in pairs)
        which = f"{changed:,} of them changed" if changed else "all identical"
        return (
            f"{self._holders(pairs)}. {format_count(rows, 'older row')} ({which}) had to be left out, "
            "so that "
            "each counts once, as the later file has it. For totals, use the combined table."
        )

    def _shared(self, pairs: list[FilePair]) -> str:
        identical = sum(pair.identical for pair in pairs)
        return self._holders(pairs) + (
            f", with {format_count(identical, 'identical row')}" if self._key else ""
        )

    def _holders(self, pairs: list[FilePair]) -> str:
        files = {file for pair in pairs for file in (pair.older, pair.newer)}
        where = format_names((self._places[file] for file in self._records.order if file in files), 3)
        shared = max(pair.shared for pair in pairs)
        what = format_count(shared, f"{clip_line(self._key[0])} value" if self._key else "row")
        return f"More than one file ({where}) has the same {what}"


def _are_lists(pair: FilePair) -> bool:
    return pair.shared >= MOST * min(pair.in_older, pair.in_newer)

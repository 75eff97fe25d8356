"""Decides whether the rows that several files share are the same records.

A row is left out only on evidence. Where the evidence could be read either way, the user must say.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import pyarrow as pa

from threadframe._notices import tables as table_notices
from threadframe._notices.notice import Notice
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

# Shares of a file's records.
A_FEW = 0.02
HALF = 0.5
NEARLY_ALL = 0.8
MIN_IDENTICAL_ROWS = 3
"""Fewer rows than this, with no date, can be alike by chance."""
MAX_OVERLAP_DAYS = 366
"""Exports that share more look just like two lists of the same people, each with the day that they came."""
MIN_BUSY_DAY_SHARE = 0.3
"""Sales or payments come on at least this share of days. The days on which people joined do not."""


class PairVerdict(Enum):
    """What it means that two files have some rows or keys in common."""

    SAME_RECORDS = auto()
    """The newer file holds these records again."""
    SNAPSHOTS = auto()
    """Each file lists the same things, for another period or place."""
    COINCIDENCE = auto()
    """Some rows or keys are in both, as far as can be told by chance. It is worth a warning."""
    SEPARATE = auto()
    """They are plainly different records."""
    UNKNOWN = auto()
    """The user must say."""


@dataclass(frozen=True)
class Overlap:
    """What the files of a combined table share. Its notices give counts, and never a value."""

    order: Sequence[int]
    """The files, oldest first."""
    dropped: pa.Table | None = None
    """The `file` and `line` of each row that is left out."""
    remarks: Sequence[Notice] = ()
    """What was done about the shared rows."""
    snapshots: Notice | None = None
    """A warning not to add the files up, if they list the same things."""
    unresolved: Notice | None = None
    """Why no total over the files can be trusted, if that is so."""


def find_overlap(stack: StackedFiles, key: Sequence[str] | None) -> Overlap:
    """Orders the files by age, and finds the rows that a later file holds again.

    `key` is the user's: the columns that identify a record, or none if every row is a record.
    With None, the key is inferred from the values.
    """
    dates = FileDateRanges(stack)
    comparers = [RecordComparer(stack, dates, column) for column in dates.record_date_columns()]
    if not comparers:
        comparers = [RecordComparer(stack, dates, None)]
    if len(dates.sizes) < 2:
        return Overlap(comparers[0].order)
    if key is not None:
        return _overlap_by_key(stack, comparers[0], key)
    # Of an order's date and the day that it was last changed, only the first is the same in both exports.
    classifiers = [_OverlapClassifier(stack.file_names, comparer, dates.sizes) for comparer in comparers]
    best = max(classifiers, key=lambda classifier: sum(pair.shared for pair in classifier.pairs))
    return best.overlap()


def _overlap_by_key(stack: StackedFiles, comparer: RecordComparer, key: Sequence[str]) -> Overlap:
    if not key:
        return Overlap(comparer.order)
    if missing := tuple(label for label in key if label not in stack.columns):
        return Overlap(comparer.order, unresolved=table_notices.KEY_COLUMNS_MISSING(columns=missing))
    dropped = comparer.superseded_rows(key)
    if not dropped.num_rows:
        return Overlap(comparer.order)
    notice = table_notices.ROWS_DROPPED_BY_KEY(count=dropped.num_rows, key=tuple(key))
    return Overlap(comparer.order, dropped, [notice])


class _OverlapClassifier:
    """Gives each pair of files a verdict, by the key and the date that their values show."""

    def __init__(self, file_names: Sequence[str], comparer: RecordComparer, sizes: Mapping[int, int]) -> None:
        self._file_names = file_names
        self._comparer = comparer
        self._sizes = sizes
        key_column = comparer.find_key()
        self._key = [key_column] if key_column else []
        self.pairs = comparer.find_pairs(self._key)

    def overlap(self) -> Overlap:
        order = self._comparer.order
        pairs = self._pairs_by_verdict()
        if unknown := pairs[PairVerdict.UNKNOWN]:
            return Overlap(order, unresolved=self._unresolved_notice(unknown))
        dropped = None
        remarks = []
        snapshots_notice = None
        if same := pairs[PairVerdict.SAME_RECORDS]:
            dropped = self._comparer.repeated_rows(self._key, same)
            remarks.append(self._dropped_notice(same, dropped.num_rows))
        if coincidences := pairs[PairVerdict.COINCIDENCE]:
            remarks.append(table_notices.SIMILAR_ROWS_KEPT(shared=self._shared_in_detail(coincidences)))
        if snapshots := pairs[PairVerdict.SNAPSHOTS]:
            snapshots_notice = table_notices.SNAPSHOTS_KEPT(shared=self._shared_in_detail(snapshots))
        return Overlap(order, dropped, remarks, snapshots_notice)

    def _pairs_by_verdict(self) -> dict[PairVerdict, list[FilePair]]:
        has_date = bool(self._comparer.date_column)
        classify = self._classify_dated if has_date else self._classify_undated
        pairs = defaultdict(list)
        for pair in self.pairs:
            verdict = PairVerdict.SAME_RECORDS if self._is_a_copy(pair) else classify(pair)
            pairs[verdict].append(pair)
        if has_date and self._key and not pairs:
            for pair in self._comparer.find_pairs(self._key, by_day=False):
                pairs[self._classify_across_days(pair)].append(pair)
        return pairs

    def _is_a_copy(self, pair: FilePair) -> bool:
        """Whether one file is the other, downloaded or saved again.

        Next month's unchanged payroll gets a "(1)" too, so with no date the name must be the same.
        """
        periods = self._comparer.periods
        is_identical = pair.identical == pair.in_older == pair.in_newer
        if not is_identical or periods.get(pair.older) != periods.get(pair.newer):
            return False
        older, newer = self._names(pair)
        if not is_name_variant(older, newer) or period_in_name(older) != period_in_name(newer):
            return False
        has_same_base_name = older.rpartition("/")[2] == newer.rpartition("/")[2]
        return has_same_base_name or bool(periods and self._is_an_event_log(pair))

    def _classify_dated(self, pair: FilePair) -> PairVerdict:
        smaller = min(pair.in_older, pair.in_newer)
        if not self._key:
            return PairVerdict.UNKNOWN if pair.identical >= NEARLY_ALL * smaller else PairVerdict.COINCIDENCE
        if self._are_exports_of_one_table(pair):
            return PairVerdict.SAME_RECORDS
        is_unchanged = pair.identical >= HALF * pair.shared
        if not _share_most_records(pair):
            # Tills that number their receipts alike meet on a day now and then, with other amounts.
            return PairVerdict.UNKNOWN if is_unchanged else PairVerdict.SEPARATE
        if not self._comparer.dates_vary:
            return (
                PairVerdict.UNKNOWN
                if is_unchanged or is_name_variant(*self._names(pair))
                else PairVerdict.SNAPSHOTS
            )
        if (
            self._are_named_for_two_months(pair)
            and not self._dates_fit_names()
            and not self._is_busy(pair.older)
        ):
            return PairVerdict.SNAPSHOTS
        return PairVerdict.UNKNOWN

    def _classify_undated(self, pair: FilePair) -> PairVerdict:
        if _share_most_records(pair):
            return PairVerdict.UNKNOWN if is_name_variant(*self._names(pair)) else PairVerdict.SNAPSHOTS
        if self._key and pair.identical >= max(MIN_IDENTICAL_ROWS, HALF * pair.shared):
            return PairVerdict.UNKNOWN
        return PairVerdict.COINCIDENCE if self._key or pair.identical else PairVerdict.SEPARATE

    def _classify_across_days(self, pair: FilePair) -> PairVerdict:
        """Classifies two files that share keys, but on different days."""
        if not self._comparer.dates_vary:
            return PairVerdict.SNAPSHOTS if _share_most_records(pair) else PairVerdict.SEPARATE
        # Numbers that start again in each file are others' numbers. A few may be records that have moved.
        return PairVerdict.SEPARATE if _share_most_records(pair) else PairVerdict.COINCIDENCE

    def _are_exports_of_one_table(self, pair: FilePair) -> bool:
        """Whether the newer file has nearly all that the older has of its period, most of it unchanged."""
        if pair.shared < NEARLY_ALL * (pair.shared + pair.missing) or not self._is_an_event_log(pair):
            return False
        older = self._comparer.periods[pair.older]
        newer = self._comparer.periods[pair.newer]
        starts_earlier = older.first < newer.first
        if starts_earlier and older.last < newer.last:
            return pair.identical >= HALF * pair.shared
        # Two tills that count from 1000 have all their first records in common, as two exports may.
        is_shifted = (starts_earlier or pair.shared < pair.in_older) and pair.shared < pair.in_newer
        are_named_alike = is_name_variant(*self._names(pair)) or is_date_variant(*self._names(pair))
        return (is_shifted or are_named_alike) and pair.identical >= NEARLY_ALL * pair.shared

    def _is_an_event_log(self, pair: FilePair) -> bool:
        """Whether the date is when things happened, and not when each person in a list came.

        Two lists share most of their rows, so exports that share few cannot be lists.
        """
        older = self._comparer.periods[pair.older]
        newer = self._comparer.periods[pair.newer]
        if pair.shared < HALF * min(self._sizes[pair.older], self._sizes[pair.newer]):
            return True
        # In a list, some things go or get a new date, and next month's may have no later day.
        if pair.missing > A_FEW * pair.shared:
            return False
        if self._are_named_for_two_months(pair) and older.last == newer.last:
            return False
        is_only_added_to = pair.identical == pair.in_older and older.last < newer.last
        is_short = older.last - max(older.first, newer.first) <= MAX_OVERLAP_DAYS
        return (is_short or is_only_added_to) and self._is_busy(pair.older) and self._dates_fit_names()

    def _are_named_for_two_months(self, pair: FilePair) -> bool:
        months = {period_in_name(name) for name in self._names(pair) if is_named_for_month(name)}
        return len(months) > 1

    def _is_busy(self, file: int) -> bool:
        """Whether a file has records on as many of its days as a log of sales would."""
        period = self._comparer.periods[file]
        days = period.last - period.first + 1
        return self._comparer.day_stats[file].days_with_records >= MIN_BUSY_DAY_SHARE * days

    def _dates_fit_names(self) -> bool:
        """Whether the oldest file is mostly of the month in its name. Later ones may be cumulative."""
        oldest = next(file for file in self._comparer.order if file in self._comparer.periods)
        name = self._file_names[oldest]
        if not is_named_for_month(name):
            return True
        return is_plausible_day_for_name(name, date_from_epoch_days(self._comparer.day_stats[oldest].median))

    def _names(self, pair: FilePair) -> tuple[str, str]:
        return self._file_names[pair.older], self._file_names[pair.newer]

    def _unresolved_notice(self, pairs: list[FilePair]) -> Notice:
        shared = self._shared_in_detail(pairs)
        if not self._key:
            return table_notices.UNRESOLVED_WITHOUT_KEY(shared=shared)
        if not self._comparer.date_column:
            return table_notices.UNRESOLVED_WITHOUT_DATE(shared=shared)
        return table_notices.UNRESOLVED_NUMBERING(shared=shared)

    def _dropped_notice(self, pairs: list[FilePair], rows: int) -> Notice:
        shared = self._shared(pairs)
        if changed := sum(pair.shared - pair.identical for pair in pairs):
            return table_notices.CHANGED_ROWS_DROPPED(shared=shared, count=rows, changed=changed)
        return table_notices.IDENTICAL_ROWS_DROPPED(shared=shared, count=rows)

    def _shared_in_detail(self, pairs: list[FilePair]) -> Notice:
        """Says what `_shared` does, and how many of the rows with a shared key are identical."""
        if not self._key:
            return self._shared(pairs)
        identical = sum(pair.identical for pair in pairs)
        return table_notices.WITH_IDENTICAL_ROWS(shared=self._shared(pairs), count=identical)

    def _shared(self, pairs: list[FilePair]) -> Notice:
        """Says which files share rows or keys, and how many."""
        involved = {file for pair in pairs for file in (pair.older, pair.newer)}
        files = tuple(self._file_names[file] for file in self._comparer.order if file in involved)
        count = max(pair.shared for pair in pairs)
        if not self._key:
            return table_notices.SHARED_ROWS(files=files, count=count)
        # The key is not the notice's `column`: an overlap bears on a total of any column.
        template = table_notices.SHARED_KEY_VALUE if count == 1 else table_notices.SHARED_KEY_VALUES
        return template(files=files, count=count, key=self._key[0])


def _share_most_records(pair: FilePair) -> bool:
    return pair.shared >= HALF * min(pair.in_older, pair.in_newer)

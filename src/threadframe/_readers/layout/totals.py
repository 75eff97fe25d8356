"""Total rows: set aside so that sums are not doubled, and used to check the rows that were read."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from threadframe._notices.notice import Notice
from threadframe._readers.layout.hierarchy import (
    FOOTER_ROWS,
    LABEL_COLUMNS,
    SumHierarchy,
    find_sum_hierarchy,
    parse_amounts,
)
from threadframe._readers.text_arrays import (
    Mask,
    RowIndices,
    TextArray,
    byte_in_mask,
    first_bytes,
    last_bytes,
    nonblank_mask,
    regex_mask,
    sample_evenly,
)
from threadframe._readers.values.conventions import RawTable
from threadframe._readers.values.dates import is_date
from threadframe._readers.values.numbers import is_number
from threadframe._readers.values.placeholders import PLACEHOLDERS
from threadframe._text import clip_line, format_count, format_names

FULL_SEARCH_CELLS = 200_000
EDGE_ROWS = 20
MAX_CANDIDATES = 5_000
NEARLY = 0.75
_CERTAIN = (
    r"(총 *)?합 *계|총 *계|소 *계|총 *합|전체 *합계|[合总總小] *[計计]|grand *totals?|sub[- ]?totals?|"
    r"gesamt(summe|ergebnis)?|(zwischen)?summe|итого"
)
_LIKELY = r"totals?|totaa?le?|sum|계"
_SUBTOTAL = r"(?i)소 *계|sub"
_AVERAGE = r"평 *균|average|mean|avg"
# These count only when the arithmetic agrees: "Total Recall" is a film.
_POSSIBLE = (
    rf"전 *체|전 *국|all|overall|{_AVERAGE}|(sub)?total .{{1,40}}|"
    r".{1,40}( (sub)?total| 계| 요약|[합소총]계)"
)


def _label(words: str) -> str:
    return rf"(?i)^[\[(<* ]*({words}) *(\(.*\))?[\])>*: ]*$"


_ANY_LABEL = _label(f"{_CERTAIN}|{_LIKELY}|{_POSSIBLE}")
_OPEN_ENDED_LEADS = b"[(<* sStT"


def is_total_label(cell: str) -> bool:
    return bool(re.match(_label(f"{_CERTAIN}|{_LIKELY}"), cell))


@dataclass
class TotalRows:
    aside: list[int] = field(default_factory=list)
    """Positions among the table's rows."""
    notices: list[Notice] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)
    """Totals that stay, as people ask for a city as well as its districts. Positions as in `aside`."""
    column: int = 0
    """A column in which they add up."""
    partial: bool = False
    """Whether some rows belong to no total."""


@dataclass
class _Sums:
    """A column of numbers, ready to be summed over any stretch of its ordinary rows."""

    values: NDArray[np.float64]
    running: NDArray[np.float64]
    counts: RowIndices
    smallest: float
    largest: float

    def total(self, start: int, end: int) -> float:
        return float(self.running[end] - self.running[start])

    def agrees(self, row: int, start: int, end: int, *, average: bool = False) -> bool:
        stated, count = float(self.values[row]), int(self.counts[end] - self.counts[start])
        computed = self.total(start, end) / (max(count, 1) if average else 1)
        decimals = len(f"{stated:.6f}".rstrip("0").partition(".")[2])
        # Rounded parts need not add up to their rounded total exactly; whole numbers must.
        slack = 0.5 * 10.0**-decimals if average else 0.0
        if not average and (decimals or computed % 1):
            slack = 0.5 * 10.0 ** -max(decimals, 1) * count**0.5
        return abs(stated - computed) <= slack + 1e-14 * abs(float(self.running[end])) + 1e-9


@dataclass
class _Candidate:
    row: int
    column: int
    label: str
    start: int = 0
    end: int = 0
    agreeing: list[int] = field(default_factory=list)


def find_totals(table: RawTable, rows: RowIndices) -> TotalRows:
    """`rows` gives the table's row numbers in the sheet."""
    if table.overrides.totals == "keep" or len(rows) < 2:
        return TotalRows()
    candidates = find_total_candidates(table, len(rows))
    hierarchy = find_sum_hierarchy(table, (c.row for c in candidates))
    return (
        TotalsAudit(table, rows, candidates, hierarchy).run() if candidates or hierarchy.sums else TotalRows()
    )


def find_total_candidates(table: RawTable, height: int) -> list[_Candidate]:
    found: dict[int, _Candidate] = {}
    small = height * len(table.columns) <= FULL_SEARCH_CELLS
    for position, cells in enumerate(table.columns):
        if small or position < LABEL_COLUMNS:
            searched = np.flatnonzero(possible_total_label_mask(cells))
        else:
            searched = np.union1d(
                np.arange(min(height, EDGE_ROWS)), np.arange(max(0, height - EDGE_ROWS), height)
            )
        part = cells if len(searched) == height else cells.take(searched)
        for row in map(int, searched[total_label_mask(part)][: MAX_CANDIDATES + 1]):
            found.setdefault(row, _Candidate(row, position, cells[row].as_py()))
    if len(found) > MAX_CANDIDATES:
        # So many are a category of the data; only the very last can still be its total.
        found = {row: each for row, each in found.items() if row == height - 1 and is_total_label(each.label)}
    last = [cells[height - 1].as_py() for cells in table.columns]
    unlabelled = height > 2 and not last[0] and any(last) and all(is_number(cell) for cell in last if cell)
    if unlabelled and nonblank_mask(table.columns[0])[:-1].mean() > NEARLY:
        found.setdefault(height - 1, _Candidate(height - 1, 0, ""))
    return [found[row] for row in sorted(found)]


def possible_total_label_mask(cells: TextArray) -> Mask:
    """Rules out numbers, dates and codes: the only label that ends in a digit is like "Total 2026"."""
    last = last_bytes(cells)
    return (last < ord("0")) | (last > ord("9")) | byte_in_mask(first_bytes(cells), _OPEN_ENDED_LEADS)


def total_label_mask(cells: TextArray) -> Mask:
    # Arrow is quicker per cell, but compiles the pattern anew for each column.
    if len(cells) > 2 * EDGE_ROWS:
        return regex_mask(cells, _ANY_LABEL)
    return np.array([bool(re.match(_ANY_LABEL, cell)) for cell in cells.to_pylist()], bool)


class TotalsAudit:
    def __init__(
        self, table: RawTable, rows: RowIndices, candidates: list[_Candidate], hierarchy: SumHierarchy
    ) -> None:
        self.table, self.rows, self.height, self.hierarchy = table, rows, len(rows), hierarchy
        self.numbers = {
            position: values
            for position, cells in enumerate(table.columns)
            if (values := parse_amounts(table, position, cells)) is not None
        }
        self.named = {c.row: c for c in candidates}
        self.candidates = candidates = [c for c in candidates if c.row not in hierarchy.interleaved]
        self._match()
        # A row that is only named like a total is ordinary, and counts towards the true total after it.
        self.doubtful = [c for c in candidates[:-1] if not self._is_total(c)]
        self.doubtful = self.doubtful or [c for c in candidates[-1:] if not self._is_total(c)]
        if self.doubtful:
            ordinary = {c.row for c in self.doubtful}
            self.candidates = [c for c in candidates if c.row not in ordinary]
            self._match()

    def _match(self) -> None:
        """Give each candidate the stretch of rows that it sums best."""
        self.ordinary: Mask = np.ones(self.height, bool)
        self.ordinary[[*self.hierarchy.sums, *(c.row for c in self.candidates)]] = False
        self.sums: dict[int, _Sums] = {}
        for position, values in self.numbers.items():
            counts = self.ordinary & np.isfinite(values)
            if counts.any():
                running = np.r_[0, np.cumsum(np.where(counts, values, 0), dtype=np.longdouble)]
                low, high = values[counts].min(), values[counts].max()
                self.sums[position] = _Sums(values, running, np.r_[0, np.cumsum(counts)], low, high)
        edges = [-1, *(c.row for c in self.candidates), self.height]
        outer_start = 0
        for index, candidate in enumerate(self.candidates):
            row = candidate.row
            near, whole = (edges[index] + 1, row), (0, self.height)
            spans = [near, whole] if re.search(_SUBTOTAL, candidate.label) else [whole, near]
            spans += [(outer_start, row), (row + 1, edges[index + 2])]
            # A plain "Total" that skips some rows has a fault, which the user should hear of.
            found = self.hierarchy.sums.get(row)
            if found and not (
                is_total_label(candidate.label) and self.ordinary[found.start : found.end].all()
            ):
                spans.append((found.start, found.end))
            average = bool(re.match(_label(_AVERAGE), candidate.label))
            options = [(self._agreeing(row, *span, average), span) for span in spans]
            candidate.agreeing, (candidate.start, candidate.end) = max(options, key=lambda o: len(o[0]))
            if near[0] == row:
                outer_start = row + 1

    def _agreeing(self, row: int, start: int, end: int, average: bool) -> list[int]:
        return [
            position
            for position, sums in self.sums.items()
            if sums.values[row] and start < end and sums.agrees(row, start, end, average=average)
        ]

    def _described(self, candidate: _Candidate) -> bool:
        """Whether the row has a name, date or code of its own, as a record does and a total does not."""
        for position, cells in enumerate(self.table.columns):
            cell = cells[candidate.row].as_py()
            if (
                not cell
                or cell in PLACEHOLDERS
                or re.match(_ANY_LABEL, cell)
                or position in candidate.agreeing
            ):
                continue
            if (position in self.sums and position > candidate.column) or re.fullmatch(
                r"[\d,]+ ?(건|개|명)", cell
            ):
                continue
            stretch = sample_evenly(cells[candidate.start : candidate.end], 50).to_pylist()
            # Where a label was merged over two columns, its figure can slip into a column of words.
            if is_number(cell) and sum(map(is_number, stretch)) * 2 < len(stretch):
                continue
            if set(stretch) - {cell, ""}:
                return True
        return False

    def _has_gaps(self, candidate: _Candidate) -> bool:
        """Whether the row leaves blank what nearly all others fill."""
        return any(
            cells[candidate.row].as_py() in ("", "-")
            and nonblank_mask(sample_evenly(cells, 200)).mean() >= 0.5
            for position, cells in enumerate(self.table.columns)
            if position not in self.sums or position <= candidate.column
        )

    def _is_out_of_place(self, candidate: _Candidate) -> bool:
        """Whether its label stands among dates or numbers, where no record has a word."""
        cells = sample_evenly(self.table.columns[candidate.column].filter(self.ordinary), 50).to_pylist()
        return bool(cells) and all(is_date(cell) or is_number(cell) for cell in cells)

    def _is_a_groups_own_figure(self, candidate: _Candidate) -> bool:
        """Whether it opens a group, alone has the group's name, and is far from its sum, as a rate is."""
        row = candidate.row
        end = next((each.row for each in self.candidates if each.row > row), self.height)
        names = (nonblank_mask(cells[row:end]) for cells in self.table.columns[: candidate.column])
        if end - row < 3 or not any(named[0] and not named[1:].any() for named in names):
            return False
        stated = [(sums.values[row], sums.total(row + 1, end)) for sums in self.sums.values()]
        return all(not abs(own) >= NEARLY * abs(total) for own, total in stated)

    def _is_total(self, candidate: _Candidate) -> bool:
        row, agreeing = candidate.row, len(candidate.agreeing)
        certain = bool(re.match(_label(_CERTAIN), candidate.label))
        at_end = not self.ordinary[row:].any()
        parts = int(self.ordinary[candidate.start : candidate.end].sum())
        if self._described(candidate):
            return agreeing > 1 and parts > 1
        if not agreeing and self._is_a_groups_own_figure(candidate):
            return False
        if certain or self._is_out_of_place(candidate):
            return True
        if not is_total_label(candidate.label):
            if not agreeing or parts < 2:
                return bool(agreeing) and self._has_gaps(candidate)
            return agreeing > 1 or at_end or row == 0 or self._has_gaps(candidate)
        if agreeing:
            repeated = len(self.candidates) > 1
            return (parts > 1 and (at_end or row == 0 or agreeing > 1 or repeated)) or self._has_gaps(
                candidate
            )
        could_be_sum = any(
            sums.values[row] > sums.largest and sums.values[row] >= NEARLY * sums.total(0, self.height)
            for sums in self.sums.values()
        )
        return at_end and (self._has_gaps(candidate) or could_be_sum)

    def run(self) -> TotalRows:
        result = TotalRows()
        forced = self.table.overrides.totals == "drop"
        totals = [c for c in self.candidates if self._is_total(c) or (forced and is_total_label(c.label))]
        totals += [c for c in self.doubtful if forced and is_total_label(c.label)]
        # Where each group opens with its own total (계, 남자, 여자), that row is a category that people
        # ask for, and often the only one to carry the group's name.
        leading = [c for c in totals if c.agreeing and c.start > c.row and c.column > 0]
        labels = {c.label for c in leading} if len(leading) > 1 and not forced else set()
        kept = {c.row for c in totals if c.label in labels}
        totals = [c for c in totals if c.row not in kept]
        found = self.hierarchy.sums.keys() - kept - {c.row for c in totals}
        proved = {row for row in found if forced or self._is_only_total(row, labels)}
        aside = proved | {c.row for c in totals}
        result.kept = sorted(kept | (found - proved))
        result.column = leading[0].agreeing[0] if kept else self.hierarchy.column
        footer = next(filter(None, (self._footer(total, aside) for total in totals[-FOOTER_ROWS:])), [])
        result.kept = [row for row in result.kept if row not in footer]
        if aside:
            result.notices += self._report(totals, sorted(aside))
            result.notices += [self._report_footer(footer)] if footer else self._overlaps(totals)
        result.aside = sorted(aside.union(footer))
        loose = self.ordinary.copy()
        loose[footer] = False
        spans = [(each.start, each.end) for each in self.hierarchy.sums.values()]
        for start, end in spans + [(c.start, c.end) for c in self.candidates if c.agreeing]:
            loose[start:end] = False
        result.partial = bool(loose.any())
        unsure = [c for c in self.doubtful if c.agreeing or not self._described(c)] + self.candidates
        unsure = [c for c in unsure if c.row not in result.aside and is_total_label(c.label)]
        if unsure and not result.kept:
            message = (
                f"Row {self.rows[unsure[0].row] + 1:,} is called {clip_line(unsure[0].label)!r} but does not "
                "look like a total, so it was kept. "
                'If it is one, set totals = "drop" in threadframe.toml.'
            )
            result.notices.append(Notice("ambiguous", message))
        return result

    def _is_only_total(self, row: int, categories: set[str]) -> bool:
        """Whether a row that adds up is nothing that people would ask for by its name."""
        found, named = self.hierarchy.sums[row], self.named.get(row)
        if row in self.hierarchy.interleaved and named and is_total_label(named.label):
            return named.label not in categories and not named.column
        if found.start > row or not found.bits:
            return False
        if row in self.hierarchy.odd:
            return True
        closing = found.certain and found.start == 0 and row == self.height - 1
        # With both a date and a name of its own, it may be a record: the payment of all the bills above.
        words = {cells[row].as_py() for i, cells in enumerate(self.table.columns) if i not in self.numbers}
        return closing and len(words - {"", *PLACEHOLDERS}) <= 1

    def _footer(self, total: _Candidate, aside: set[int]) -> list[int]:
        """The few rows below the sum of all records that are shaped like it: a tax, last year's figure."""
        below = range(total.row + 1, min(self.height, total.row + 2 * FOOTER_ROWS + 2))
        after = [row for row in below if row not in aside]
        is_last = len(after) == len(below)
        if (
            self.table.overrides.footnotes == "keep"
            or not is_total_label(total.label)
            or (is_last and re.search(_SUBTOTAL, total.label))
            or len(after) > min(FOOTER_ROWS, self.ordinary[: total.row].sum() - is_last)
            or any(each.row in after for each in self.candidates)
            or any(each.agreeing and each.start == total.row + 1 < each.row for each in self.candidates)
        ):
            return []
        if not total.agreeing or total.start or total.end > total.row:
            return [] if self._has_amounts(after) or not is_last else after
        # Before a further total they may be another section's records, unless they lack what records have.
        columns = [each for at, each in enumerate(self.table.columns) if not (is_last and at in self.numbers)]
        blank = [cells for cells in columns if not cells[total.row].as_py()]
        if any(nonblank_mask(cells.take(after)).any() for cells in blank if after):
            return []
        return (
            after
            if is_last or any(nonblank_mask(cells[: total.row]).mean() >= 0.5 for cells in blank)
            else []
        )

    def _has_amounts(self, rows: list[int]) -> bool:
        return not self.numbers or any(np.isfinite(values[rows]).any() for values in self.numbers.values())

    def _report_footer(self, footer: list[int]) -> Notice:
        message = (
            f"Set aside {format_count(len(footer), 'row')} below the total, "
            f"from row {self.rows[footer[0]] + 1:,}. "
            'To read them as data, set footnotes = "keep" in threadframe.toml.'
        )
        return Notice("totals" if self._has_amounts(footer) else "read", message)

    def _report(self, totals: list[_Candidate], aside: list[int]) -> list[Notice]:
        wrong = [
            (c, position)
            for c in totals
            for position, sums in self.sums.items()
            if position not in c.agreeing and self._contradicts(c, sums)
        ]
        agreeing = (
            {position for c in totals for position in c.agreeing} if totals else {self.hierarchy.column}
        )
        checked = sorted(agreeing - {position for _, position in wrong})
        places = format_names(f"{self.rows[row] + 1}" for row in aside)
        message = f"Set aside {format_count(len(aside), 'total row')} (row {places})."
        if checked:
            message += f" The rows add up to it in {format_names(self.table.labels[p] for p in checked)}."
        notices = [Notice("read", message)]
        for candidate, position in wrong[:3]:
            sums = self.sums[position]
            message = (
                f"The total in row {self.rows[candidate.row] + 1:,} gives "
                f"{sums.values[candidate.row]:,.15g} for {clip_line(self.table.labels[position])}, "
                "but the rows add up to "
                f"{sums.total(candidate.start, candidate.end):,.15g}. Rows may be missing or misread."
            )
            notices.append(Notice("checksum", message))
        return notices

    def _overlaps(self, totals: list[_Candidate]) -> list[Notice]:
        """Rows below the grand total, such as "of which", usually break it down once more."""
        for total in totals:
            is_grand = total.agreeing and total.start == 0 and not re.search(_SUBTOTAL, total.label)
            later = [c for c in totals if c.row > total.row and c.agreeing]
            values = self.sums[total.agreeing[0]].values if is_grand else None
            if values is None or total.end > total.row or not self.ordinary[total.row :].any():
                continue
            if not later or (later[-1].start > total.row and values[later[-1].row] == values[total.row]):
                message = (
                    f"More rows follow the total in row {self.rows[total.row] + 1:,}. They were kept; "
                    "if they break that total down again, a sum of all rows counts it twice."
                )
                return [Notice("totals", message)]
        return []

    def _contradicts(self, candidate: _Candidate, sums: _Sums) -> bool:
        stated = sums.values[candidate.row]
        if np.isnan(stated) or sums.agrees(candidate.row, candidate.start, candidate.end):
            return False
        # Beside sums that agree, a figure within the column's range is an average, a rate or a balance.
        return not (candidate.agreeing and sums.smallest <= stated <= sums.largest)

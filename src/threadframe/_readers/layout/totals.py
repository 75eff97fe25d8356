"""Finds total rows. They are set aside so that sums are not doubled, and used to check the other rows."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.layout.hierarchy import (
    FOOTER_ROWS,
    LABEL_COLUMNS,
    SumHierarchy,
    find_sum_hierarchy,
    parse_amounts,
)
from threadframe._readers.layout.sums import Floats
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

FULL_SEARCH_CELLS = 200_000
EDGE_ROWS = 20
MAX_CANDIDATES = 5_000
MAX_WRONG_TOTALS = 3
NEARLY = 0.75
_CERTAIN_WORDS = (
    r"(총 *)?합 *계|총 *계|소 *계|총 *합|전체 *합계|[合总總小] *[計计]|grand *totals?|sub[- ]?totals?|"
    r"gesamt(summe|ergebnis)?|(zwischen)?summe|итого"
)
_LIKELY_WORDS = r"totals?|totaa?le?|sum|계"
_SUBTOTAL = r"(?i)소 *계|sub"
_AVERAGE_WORDS = r"평 *균|average|mean|avg"
# These count only when the arithmetic agrees: "Total Recall" is a film.
_POSSIBLE_WORDS = (
    rf"전 *체|전 *국|all|overall|{_AVERAGE_WORDS}|(sub)?total .{{1,40}}|"
    r".{1,40}( (sub)?total| 계| 요약|[합소총]계)"
)


def _label_pattern(words: str) -> str:
    return rf"(?i)^[\[(<* ]*({words}) *(\(.*\))?[\])>*: ]*$"


_ANY_LABEL = _label_pattern(f"{_CERTAIN_WORDS}|{_LIKELY_WORDS}|{_POSSIBLE_WORDS}")
_TOTAL_LABEL = _label_pattern(f"{_CERTAIN_WORDS}|{_LIKELY_WORDS}")
_CERTAIN_LABEL = _label_pattern(_CERTAIN_WORDS)
_AVERAGE_LABEL = _label_pattern(_AVERAGE_WORDS)
_OPEN_ENDED_LEADS = b"[(<* sStT"


def is_total_label(cell: str) -> bool:
    """Whether a cell is plainly the label of a total or a subtotal."""
    return bool(re.match(_TOTAL_LABEL, cell))


@dataclass
class TotalRows:
    """The total rows that were found in a table. Rows are indices among the table's rows."""

    set_aside: list[int] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    kept: list[int] = field(default_factory=list)
    """Totals that stay, because people ask for a city as well as its districts."""
    column: int = 0
    """A column in which the kept totals add up."""
    is_partial: bool = False
    """Whether some rows belong to no total."""

    @property
    def kept_indices(self) -> list[int]:
        """The indices that the kept totals have once the others are set aside."""
        return [int(row) for row in self.kept - np.searchsorted(self.set_aside, self.kept)]


@dataclass
class _ColumnSums:
    """A column of numbers, ready to be summed over any span of its ordinary rows."""

    values: Floats
    running_sums: Floats
    running_counts: RowIndices
    smallest: float
    largest: float

    @classmethod
    def over(cls, values: Floats, counted: Mask, weights: RowIndices | None) -> _ColumnSums:
        """Sums the `counted` cells. `weights` says how many figures each cell is the sum of."""
        counts = counted.astype(np.intp) if weights is None else counted * weights
        largest = values[counted].max()
        if weights is not None and counts.any():
            largest = (values[counts > 0] / counts[counts > 0]).max()
        running_sums = np.r_[0, np.cumsum(np.where(counted, values, 0), dtype=np.longdouble)]
        return cls(values, running_sums, np.r_[0, np.cumsum(counts)], values[counted].min(), largest)

    def total(self, start: int, end: int) -> float:
        return float(self.running_sums[end] - self.running_sums[start])

    def agrees(self, row: int, start: int, end: int, *, average: bool = False) -> bool:
        """Whether the figure in `row` is the sum, or the average, of the rows from `start` up to `end`."""
        stated = float(self.values[row])
        count = int(self.running_counts[end] - self.running_counts[start])
        computed = self.total(start, end)
        decimals = len(f"{stated:.6f}".rstrip("0").partition(".")[2])
        if average:
            computed /= max(count, 1)
            tolerance = 0.5 * 10.0**-decimals
        elif decimals or computed % 1:
            # Rounded parts need not add up to their rounded total exactly; whole numbers must.
            tolerance = 0.5 * 10.0 ** -max(decimals, 1) * count**0.5
        else:
            tolerance = 0.0
        return abs(stated - computed) <= tolerance + 1e-14 * abs(float(self.running_sums[end])) + 1e-9


@dataclass
class TotalCandidate:
    """A row that is named like a total, with its label and the label's column."""

    row: int
    column: int
    label: str
    start: int = 0
    end: int = 0
    """The rows from `start` up to here are those that it sums best."""
    agreeing: list[int] = field(default_factory=list)
    """The columns in which it is their sum."""


def find_totals(table: RawTable, rows: RowIndices) -> TotalRows:
    """Finds a table's total rows. `rows` has the index in the sheet of each of the table's rows."""
    if table.overrides.totals == "keep" or len(rows) < 2:
        return TotalRows()
    candidates = find_total_candidates(table, len(rows))
    hierarchy = find_sum_hierarchy(table, (candidate.row for candidate in candidates))
    return audit_totals(table, rows, candidates, hierarchy)


def audit_totals(
    table: RawTable,
    rows: RowIndices,
    candidates: list[TotalCandidate],
    hierarchy: SumHierarchy,
    weights: RowIndices | None = None,
) -> TotalRows:
    """Decides which of the rows that are named like totals, or add up like them, are totals.

    Where a cell stands for a run of rows, `weights[column, row]` says how many figures it is the sum of.
    An average and a rounded sum depend on that.
    """
    if not candidates and not hierarchy.sums:
        return TotalRows()
    return _TotalsAudit(table, rows, candidates, hierarchy, weights).run()


def find_total_candidates(table: RawTable, height: int) -> list[TotalCandidate]:
    """Returns the rows that are named like totals, and a last row of numbers with no name."""
    found: dict[int, TotalCandidate] = {}
    is_small = height * len(table.columns) <= FULL_SEARCH_CELLS
    edge_rows = np.union1d(np.arange(min(height, EDGE_ROWS)), np.arange(max(0, height - EDGE_ROWS), height))
    for position, cells in enumerate(table.columns):
        if is_small or position < LABEL_COLUMNS:
            searched = np.flatnonzero(possible_total_label_mask(cells))
        else:
            searched = edge_rows
        searched_cells = cells if len(searched) == height else cells.take(searched)
        for row in map(int, searched[total_label_mask(searched_cells)][: MAX_CANDIDATES + 1]):
            found.setdefault(row, TotalCandidate(row, position, cells[row].as_py()))
    if len(found) > MAX_CANDIDATES:
        found = {candidate.row: candidate for candidate in only_closing_total(found.values(), height)}
    last = [cells[height - 1].as_py() for cells in table.columns]
    is_unlabelled = height > 2 and not last[0] and any(last) and all(is_number(cell) for cell in last if cell)
    if is_unlabelled and nonblank_mask(table.columns[0])[:-1].mean() > NEARLY:
        found.setdefault(height - 1, TotalCandidate(height - 1, 0, ""))
    return [found[row] for row in sorted(found)]


def only_closing_total(candidates: Iterable[TotalCandidate], height: int) -> list[TotalCandidate]:
    """Narrows too many candidates: they are a category of the data, and only the last row can be a total."""
    return [
        candidate
        for candidate in candidates
        if candidate.row == height - 1 and is_total_label(candidate.label)
    ]


def possible_total_label_mask(cells: TextArray) -> Mask:
    """Marks the cells that could be a total's label, which quickly rules out numbers, dates and codes.

    The only label that ends in a digit is like "Total 2026".
    """
    last = last_bytes(cells)
    return (last < ord("0")) | (last > ord("9")) | byte_in_mask(first_bytes(cells), _OPEN_ENDED_LEADS)


def total_label_mask(cells: TextArray) -> Mask:
    """Marks the cells that are named like a total or an average, even loosely."""
    # Arrow is quicker per cell, but compiles the pattern anew for each column.
    if len(cells) > 2 * EDGE_ROWS:
        return regex_mask(cells, _ANY_LABEL)
    return np.array([bool(re.match(_ANY_LABEL, cell)) for cell in cells.to_pylist()], bool)


class _TotalsAudit:
    """Weighs each candidate's label against the arithmetic. The rows that are no totals are "ordinary"."""

    def __init__(
        self,
        table: RawTable,
        rows: RowIndices,
        candidates: list[TotalCandidate],
        hierarchy: SumHierarchy,
        weights: RowIndices | None,
    ) -> None:
        self.table = table
        self.rows = rows
        self.height = len(rows)
        self.hierarchy = hierarchy
        self.weights = weights
        self.amounts = {
            position: values
            for position, cells in enumerate(table.columns)
            if (values := parse_amounts(table, position, cells)) is not None
        }
        self.candidates_by_row = {candidate.row: candidate for candidate in candidates}
        self.candidates = [
            candidate for candidate in candidates if candidate.row not in hierarchy.interleaved
        ]
        self._assign_spans()
        # A row that is only named like a total is ordinary, and counts towards the true total after it.
        self.rejected = [candidate for candidate in self.candidates[:-1] if not self._is_total(candidate)]
        if not self.rejected:
            self.rejected = [candidate for candidate in self.candidates[-1:] if not self._is_total(candidate)]
        if self.rejected:
            rejected_rows = _rows_of(self.rejected)
            self.candidates = [
                candidate for candidate in self.candidates if candidate.row not in rejected_rows
            ]
            self._assign_spans()

    def _assign_spans(self) -> None:
        """Gives each candidate the span of rows that it sums best."""
        self.ordinary: Mask = np.ones(self.height, bool)
        self.ordinary[[*self.hierarchy.sums, *_rows_of(self.candidates)]] = False
        self.sums: dict[int, _ColumnSums] = {}
        for position, values in self.amounts.items():
            counted = self.ordinary & np.isfinite(values)
            if counted.any():
                weights = None if self.weights is None else self.weights[position]
                self.sums[position] = _ColumnSums.over(values, counted, weights)
        edges = [-1, *(candidate.row for candidate in self.candidates), self.height]
        outer_start = 0
        for index, candidate in enumerate(self.candidates):
            row = candidate.row
            above = (edges[index] + 1, row)
            below = (row + 1, edges[index + 2])
            whole = (0, self.height)
            # On a tie the earlier span wins.
            spans = [above, whole] if re.search(_SUBTOTAL, candidate.label) else [whole, above]
            spans += [(outer_start, row), below]
            # A plain "Total" that skips some rows has a fault, which the user should hear of.
            found = self.hierarchy.sums.get(row)
            if found and not (
                is_total_label(candidate.label) and self.ordinary[found.start : found.end].all()
            ):
                spans.append((found.start, found.end))
            is_average = bool(re.match(_AVERAGE_LABEL, candidate.label))
            agreeing = {span: self._agreeing_columns(row, *span, is_average) for span in spans}
            best = max(agreeing, key=lambda span: len(agreeing[span]))
            candidate.start, candidate.end = best
            candidate.agreeing = agreeing[best]
            # A total right below another closes an outer group.
            if above[0] == row:
                outer_start = row + 1

    def _agreeing_columns(self, row: int, start: int, end: int, average: bool) -> list[int]:
        return [
            position
            for position, sums in self.sums.items()
            if sums.values[row] and start < end and sums.agrees(row, start, end, average=average)
        ]

    def _has_own_details(self, candidate: TotalCandidate) -> bool:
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
            is_figure = position in self.sums and position > candidate.column
            is_row_count = re.fullmatch(r"[\d,]+ ?(건|개|명)", cell)
            if is_figure or is_row_count:
                continue
            members = sample_evenly(cells[candidate.start : candidate.end], 50).to_pylist()
            # Where a label was merged over two columns, its figure can slip into a column of words.
            if is_number(cell) and sum(map(is_number, members)) * 2 < len(members):
                continue
            if set(members) - {cell, ""}:
                return True
        return False

    def _has_blanks(self, candidate: TotalCandidate) -> bool:
        """Whether the row leaves blank what nearly all others fill."""
        return any(
            cells[candidate.row].as_py() in ("", "-")
            and nonblank_mask(sample_evenly(cells, 200)).mean() >= 0.5
            for position, cells in enumerate(self.table.columns)
            if position not in self.sums or position <= candidate.column
        )

    def _is_label_among_values(self, candidate: TotalCandidate) -> bool:
        """Whether its label stands among dates or numbers, where no record has a word."""
        cells = sample_evenly(self.table.columns[candidate.column].filter(self.ordinary), 50).to_pylist()
        return bool(cells) and all(is_date(cell) or is_number(cell) for cell in cells)

    def _is_a_groups_own_figure(self, candidate: TotalCandidate) -> bool:
        """Whether it opens a group, alone has the group's name, and is far from its sum, as a rate is."""
        row = candidate.row
        end = next((other.row for other in self.candidates if other.row > row), self.height)
        names = (nonblank_mask(cells[row:end]) for cells in self.table.columns[: candidate.column])
        if end - row < 3 or not any(named[0] and not named[1:].any() for named in names):
            return False
        stated = [(sums.values[row], sums.total(row + 1, end)) for sums in self.sums.values()]
        return all(not abs(own) >= NEARLY * abs(total) for own, total in stated)

    def _is_total(self, candidate: TotalCandidate) -> bool:
        """Judges a candidate. The weaker its label, the more evidence it needs."""
        row = candidate.row
        agreeing = len(candidate.agreeing)
        is_at_end = not self.ordinary[row:].any()
        members = int(self.ordinary[candidate.start : candidate.end].sum())
        if self._has_own_details(candidate):
            return agreeing > 1 and members > 1
        if not agreeing and self._is_a_groups_own_figure(candidate):
            return False
        if re.match(_CERTAIN_LABEL, candidate.label) or self._is_label_among_values(candidate):
            return True
        if agreeing:
            is_repeated = is_total_label(candidate.label) and len(self.candidates) > 1
            is_convincing = members > 1 and (is_at_end or row == 0 or agreeing > 1 or is_repeated)
            return is_convincing or self._has_blanks(candidate)
        if not is_total_label(candidate.label):
            return False
        could_be_sum = any(
            sums.values[row] > sums.largest and sums.values[row] >= NEARLY * sums.total(0, self.height)
            for sums in self.sums.values()
        )
        return is_at_end and (self._has_blanks(candidate) or could_be_sum)

    def run(self) -> TotalRows:
        must_drop = self.table.overrides.totals == "drop"
        totals = [
            candidate
            for candidate in self.candidates
            if self._is_total(candidate) or (must_drop and is_total_label(candidate.label))
        ]
        if must_drop:
            totals += [candidate for candidate in self.rejected if is_total_label(candidate.label)]

        # Where each group opens with its own total (계, 남자, 여자), that row is a category that people
        # ask for, and often the only one to carry the group's name.
        leading = [
            total for total in totals if total.agreeing and total.start > total.row and total.column > 0
        ]
        categories = {total.label for total in leading} if len(leading) > 1 and not must_drop else set()
        category_rows = {total.row for total in totals if total.label in categories}
        totals = [total for total in totals if total.row not in category_rows]

        other_sums = self.hierarchy.sums.keys() - category_rows - _rows_of(totals)
        nameless = {row for row in other_sums if must_drop or self._is_nameless_total(row, categories)}
        total_rows = nameless | _rows_of(totals)
        footers = (self._find_footer(total, total_rows) for total in totals[-FOOTER_ROWS:])
        footer = next(filter(None, footers), [])

        result = TotalRows(
            set_aside=sorted(total_rows.union(footer)),
            kept=sorted((category_rows | (other_sums - nameless)).difference(footer)),
            column=leading[0].agreeing[0] if category_rows else self.hierarchy.column,
            is_partial=self._has_rows_outside_totals(footer),
        )
        if total_rows:
            result.notices += self._total_notices(totals, sorted(total_rows))
            result.notices += [self._footer_notice(footer)] if footer else self._breakdown_notices(totals)
        if not result.kept:
            result.notices += self._lookalike_notices(total_rows.union(footer))
        return result

    def _has_rows_outside_totals(self, footer: list[int]) -> bool:
        outside = self.ordinary.copy()
        outside[footer] = False
        for found in self.hierarchy.sums.values():
            outside[found.start : found.end] = False
        for candidate in self.candidates:
            if candidate.agreeing:
                outside[candidate.start : candidate.end] = False
        return bool(outside.any())

    def _lookalike_notices(self, set_aside: set[int]) -> list[Notice]:
        """Warns of the first row that is called a total but was kept as a record."""
        uncertain = [
            candidate
            for candidate in self.rejected
            if candidate.agreeing or not self._has_own_details(candidate)
        ]
        for candidate in uncertain + self.candidates:
            if candidate.row not in set_aside and is_total_label(candidate.label):
                return [
                    reading.NAMED_LIKE_TOTAL(rows=[self._row_number(candidate.row)], label=candidate.label)
                ]
        return []

    def _row_number(self, row: int) -> int:
        return int(self.rows[row]) + 1

    def _is_nameless_total(self, row: int, categories: set[str]) -> bool:
        """Whether a row that adds up is nothing that people would ask for by its name."""
        found = self.hierarchy.sums[row]
        candidate = self.candidates_by_row.get(row)
        if row in self.hierarchy.interleaved and candidate and is_total_label(candidate.label):
            return candidate.label not in categories and candidate.column == 0
        if found.start > row or not found.bits:
            return False
        if row in self.hierarchy.atypical:
            return True
        closes_table = found.is_certain and found.start == 0 and row == self.height - 1
        # With both a date and a name of its own, it may be a record: the payment of all the bills above.
        words = {
            cells[row].as_py()
            for position, cells in enumerate(self.table.columns)
            if position not in self.amounts
        }
        return closes_table and len(words - {"", *PLACEHOLDERS}) <= 1

    def _find_footer(self, total: TotalCandidate, total_rows: set[int]) -> list[int]:
        """Returns the few rows below the sum of all records that are shaped like it, such as a tax."""
        below = range(total.row + 1, min(self.height, total.row + 2 * FOOTER_ROWS + 2))
        footer = [row for row in below if row not in total_rows]
        is_last_total = len(footer) == len(below)
        records_above = int(self.ordinary[: total.row].sum())
        max_rows = min(FOOTER_ROWS, records_above - 1 if is_last_total else records_above)
        if (
            not footer
            or self.table.overrides.footnotes == "keep"
            or not is_total_label(total.label)
            or (is_last_total and re.search(_SUBTOTAL, total.label))
            or len(footer) > max_rows
            or any(other.row in footer for other in self.candidates)
            or any(other.agreeing and other.start == total.row + 1 < other.row for other in self.candidates)
        ):
            return []
        sums_all_above = total.agreeing and total.start == 0 and total.end <= total.row
        if not sums_all_above:
            return footer if is_last_total and not self._has_amounts(footer) else []
        # Before a further total they may be another section's records, unless they lack what records have.
        blank_in_total = [
            cells
            for position, cells in enumerate(self.table.columns)
            if not cells[total.row].as_py() and not (is_last_total and position in self.amounts)
        ]
        if any(nonblank_mask(cells.take(footer)).any() for cells in blank_in_total):
            return []
        if is_last_total or any(nonblank_mask(cells[: total.row]).mean() >= 0.5 for cells in blank_in_total):
            return footer
        return []

    def _has_amounts(self, rows: list[int]) -> bool:
        return not self.amounts or any(np.isfinite(values[rows]).any() for values in self.amounts.values())

    def _footer_notice(self, footer: list[int]) -> Notice:
        kind = "totals" if self._has_amounts(footer) else "read"
        return reading.FOOTER_SET_ASIDE(kind=kind, count=len(footer), rows=[self._row_number(footer[0])])

    def _total_notices(self, totals: list[TotalCandidate], total_rows: list[int]) -> list[Notice]:
        """Says which rows were set aside, and warns of totals that the other rows do not add up to."""
        wrong = [
            (total, position)
            for total in totals
            for position, sums in self.sums.items()
            if position not in total.agreeing and self._contradicts(total, sums)
        ]
        agreeing = {position for total in totals for position in total.agreeing}
        if not totals:
            agreeing = {self.hierarchy.column}
        checked = sorted(agreeing - {position for _, position in wrong})
        numbers = [self._row_number(row) for row in total_rows]
        template = reading.CHECKED_TOTALS_SET_ASIDE if checked else reading.TOTALS_SET_ASIDE
        notices = [
            template(
                count=len(numbers),
                rows=numbers,
                numbers=tuple(map(str, numbers)),
                columns=tuple(self.table.labels[position] for position in checked),
            )
        ]
        for total, position in wrong[:MAX_WRONG_TOTALS]:
            sums = self.sums[position]
            notices.append(
                reading.WRONG_TOTAL(
                    rows=[self._row_number(total.row)],
                    columns=(self.table.labels[position],),
                    stated=f"{sums.values[total.row]:,.15g}",
                    computed=f"{sums.total(total.start, total.end):,.15g}",
                )
            )
        return notices

    def _breakdown_notices(self, totals: list[TotalCandidate]) -> list[Notice]:
        """Warns of rows below the grand total, such as "of which", which usually break it down once more."""
        for total in totals:
            is_grand = total.agreeing and total.start == 0 and not re.search(_SUBTOTAL, total.label)
            if not is_grand or total.end > total.row or not self.ordinary[total.row :].any():
                continue
            values = self.sums[total.agreeing[0]].values
            later = [other for other in totals if other.row > total.row and other.agreeing]
            if not later or (later[-1].start > total.row and values[later[-1].row] == values[total.row]):
                return [reading.ROWS_AFTER_TOTAL(rows=[self._row_number(total.row)])]
        return []

    def _contradicts(self, candidate: TotalCandidate, sums: _ColumnSums) -> bool:
        stated = sums.values[candidate.row]
        if np.isnan(stated) or sums.agrees(candidate.row, candidate.start, candidate.end):
            return False
        # Beside sums that agree, a figure within the column's range is an average, a rate or a balance.
        return not (candidate.agreeing and sums.smallest <= stated <= sums.largest)


def _rows_of(candidates: Iterable[TotalCandidate]) -> set[int]:
    return {candidate.row for candidate in candidates}

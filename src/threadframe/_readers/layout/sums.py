"""Finds rows that are the sum of their neighbours, at any depth, and tells them from coincidences.

Evidence is counted in bits: a sum that would come out right once in a thousand tries is worth ten.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, replace
from math import comb, log2

import numpy as np
from numpy.typing import NDArray

from threadframe._readers.text_arrays import Mask, RowIndices

Floats = NDArray[np.float64]
Units = NDArray[np.int64]

LIKELY_BITS = 11
CERTAIN_BITS = 16
LONE_BITS = 24
"""For a sum among rows that mostly belong to none."""
MAX_ROUNDS = 24
MAX_DECIMALS = 6
MAX_CANCELLING_ROWS = 200
MIN_TOTAL_TO_ERROR_RATIO = 20
"""A total that is fewer times its rounding error than this proves nothing by being near."""


@dataclass(frozen=True)
class SumRow:
    """A `row` that is the total of the rows from `start` up to `end`, not counting the totals among them."""

    row: int
    start: int
    end: int
    bits: float
    """Zero for a row that only repeats its one member."""
    columns: Mask
    independent_columns: int
    """How many of `columns` are not just another in proportion."""
    is_certain: bool = False


@dataclass(frozen=True)
class _Figures:
    """A table's numbers as whole units, with what is needed to weigh a sum of them. Indexing takes rows."""

    units: Units
    known: Mask
    rarity: Floats
    appearance_bits: Floats

    def __getitem__(self, rows: RowIndices | slice) -> _Figures:
        return _Figures(self.units[rows], self.known[rows], self.rarity[rows], self.appearance_bits[rows])


def find_sums(values: Floats, appearance_bits: Floats) -> list[SumRow]:
    """Finds the sums in a matrix of rows by columns, which has NaN for a gap.

    `appearance_bits` is the evidence that each row's looks are worth, if it also adds up.
    """
    known = np.isfinite(values)
    units = np.column_stack([_to_whole_units(column) for column in np.where(known, values, 0).T])
    table = _Figures(units, known, np.column_stack([_rarity(column) for column in units.T]), appearance_bits)
    alternatives = []
    for totals_above in (False, True):
        votes = _find_matches(table, table, totals_above, voting=True)
        best = max((match.bits for match in votes), default=0)
        if not best:
            continue
        # Rates, years and averages do not add. The most convincing sums show which columns do.
        additive = np.mean([match.columns for match in votes if match.bits >= 0.7 * best], axis=0) >= 0.5
        if additive.any():
            sums, choice_bits = _find_nested_sums(
                replace(table, units=units * additive, known=known & additive), totals_above
            )
            alternatives.append(_credible_sums(sums, values, choice_bits + _choice_bits(additive.tolist())))
    return max(alternatives, key=lambda sums: sum(match.bits for match in sums), default=[])


def _to_whole_units(column: Floats) -> Units:
    """Returns the column as whole multiples of its smallest step, so that sums are exact."""
    column = column / max(1.0, np.abs(column).max() / 1e18 * len(column))
    for _ in range(MAX_DECIMALS):
        if np.abs(column).sum() > 1e17 or np.allclose(column, column.round(), rtol=1e-14, atol=1e-7):
            break
        column = column * 10
    whole = column.round().astype(np.int64)
    return whole // max(1, int(np.gcd.reduce(whole)))


def _choice_bits(chosen: list[bool]) -> float:
    """Returns the evidence that is lost because any others might have been chosen instead."""
    return log2(comb(len(chosen), sum(chosen)))


def _find_nested_sums(table: _Figures, totals_above: bool) -> tuple[list[SumRow], float]:
    """Folds members into their totals, a level at a time. Also returns the choice bits of where they lie."""
    units = table.units
    roots = np.arange(len(units))
    sums: dict[int, SumRow] = {}
    choice_bits = 0.0
    # Groups that open with their totals often have the grand total at the foot, and the other way round.
    for side in (totals_above, not totals_above):
        # A total's farthest member may have members of its own, further on. Its chain leads down to it.
        chains: dict[int, list[int]] = {}
        for _ in range(MAX_ROUNDS):
            stated = roots
            found = _find_matches(table[roots], table[stated], side)
            found = [
                match
                for match in found
                if roots[match.row] not in sums and (match.bits or side == totals_above)
            ]
            if not found and chains:
                stated = np.array([chains.get(root, [root])[-1] for root in roots.tolist()])
                found = _find_matches(table[roots], table[stated], side)
                found = [
                    match for match in found if roots[match.row] in chains and stated[match.row] not in sums
                ]
            if not found:
                break
            remaining = np.ones(len(roots), bool)
            for match in _best_disjoint_sums(found, len(roots)):
                root = int(roots[match.row])
                row = int(stated[match.row])
                members = roots[match.start : match.end].tolist()
                choice_bits += _choice_bits([member in sums for member in members])
                nonzero = [member for member in members if units[member].any()]
                farthest = nonzero[-1] if side else nonzero[0]
                inner = [sums[member] for member in members if member in sums]
                start = min([members[0], *(subtotal.start for subtotal in inner)])
                end = max([members[-1] + 1, *(subtotal.end for subtotal in inner)])
                sums[row] = replace(match, row=row, start=start, end=end)
                chain = chains.get(root, [root])
                for total in map(sums.__getitem__, chain):
                    sums[total.row] = replace(total, start=min(start, total.start), end=max(end, total.end))
                chains[root] = chain + chains.get(farthest, [farthest])
                remaining[match.start : match.end] = False
            roots = roots[remaining]
    return list(sums.values()), choice_bits + _choice_bits([root in sums for root in roots.tolist()])


def _best_disjoint_sums(found: list[SumRow], height: int) -> list[SumRow]:
    """Returns the best set of sums that share no row. A member that adds up by chance loses to its total."""
    if whole := [match for match in found if match.bits and match.end - match.start > 0.9 * height]:
        return [max(whole, key=lambda match: match.bits)]
    found = sorted(found, key=lambda match: max(match.row, match.end - 1))
    lasts = [max(match.row, match.end - 1) for match in found]
    before = [bisect_left(lasts, min(match.row, match.start)) for match in found]
    best = [0.0]
    for match, earlier in zip(found, before, strict=True):
        best.append(max(best[-1], best[earlier] + match.bits + (match.end - match.start) / 4))
    chosen = []
    count = len(found)
    while count:
        if best[count] > best[count - 1]:
            chosen.append(found[count - 1])
            count = before[count - 1]
        else:
            count -= 1
    return chosen


def _credible_sums(sums: list[SumRow], values: Floats, choice_bits: float) -> list[SumRow]:
    """Returns the sums that are no coincidence.

    Chance makes a sum here and there, while real totals account for most of their table.
    """
    height = len(values)
    covered = np.zeros(height, bool)
    for match in sums:
        if match.bits:
            covered[match.row] = covered[match.start : match.end] = True
    if covered.mean() > 0.5:
        is_grand_total = len(sums) == 1 and covered.all() and height > 3
        # The same figures over and over, as in a column that counts 1, 2, 3, are one coincidence.
        distinct = {}
        for match in sums:
            figures = values[min(match.row, match.start) : max(match.row + 1, match.end), match.columns]
            distinct[figures.tobytes()] = match
        bits = sum(match.bits - 1 for match in distinct.values()) - choice_bits
        if is_grand_total:
            # That one row outweighs all the others together is unlikely in itself.
            bits += 2 * log2(height)
        if bits >= LIKELY_BITS:
            return [replace(match, is_certain=bits >= CERTAIN_BITS) for match in sums]
        # Round thousands prove little, but a missed total of the whole table doubles every answer.
        if is_grand_total and sums[0].columns.mean() >= 0.5:
            stated = values[sums[0].row]
            if ((stated >= 1000) & (stated * 2 == np.nansum(values, axis=0))).any():
                return sums
    return [
        match for match in sums if match.independent_columns > 1 and match.bits >= LONE_BITS + log2(height)
    ]


def _find_matches(
    table: _Figures, totals: _Figures, totals_above: bool, voting: bool = False
) -> list[SumRow]:
    """Returns the rows of `totals` that sum the rows of `table` beside them in most columns.

    With `voting`, it returns the most convincing ones, in however few columns they add up.
    """
    units = table.units
    height = len(units)
    if totals_above:
        return [
            replace(match, row=height - 1 - match.row, start=height - match.end, end=height - match.start)
            for match in _find_matches(table[::-1], totals[::-1], False, voting)
        ]
    rows, starts, in_series = _candidate_spans(units, totals.units)
    if not len(rows):
        return []

    # The members of all spans lie end to end in `members`, and each span's begin at its entry in `firsts`.
    sizes = rows - starts
    firsts = np.cumsum(sizes) - sizes
    member_rows = np.arange(sizes.sum()) + np.repeat(starts - firsts, sizes)
    members = units[member_rows]
    member_counts = np.add.reduceat(members.any(axis=1), firsts, dtype=int)

    # Compare each span's sum with its stated total, column by column.
    stated = totals.units[rows]
    magnitude = np.abs(stated)
    tolerance = np.sqrt(sizes).astype(int)[:, None]
    error = np.abs(np.add.reduceat(members, firsts) - stated)
    near = (error <= tolerance) & (member_counts > 1)[:, None]
    is_rounded = near & (magnitude >= MIN_TOTAL_TO_ERROR_RATIO * tolerance)
    agrees = (magnitude > 0) & ~in_series[rows] & ((error == 0) | is_rounded)
    all_known = totals.known[rows] & np.logical_and.reduceat(table.known[member_rows], firsts)
    differs = (error > 0) & ~near & all_known

    # Weigh each agreement by the odds against it. A span that ends among small numbers can be cut to fit
    # any total.
    ends = np.maximum(np.abs(units[starts]), np.abs(units[starts - 1]))
    reach = np.where((starts > 0)[:, None], np.minimum(magnitude, 2 * ends), magnitude)
    step = np.gcd.reduceat(members, firsts) * np.where(error > 0, 2 * tolerance + 1, 1)
    cancelling = np.add.reduceat(np.abs(members), firsts) / np.maximum(magnitude, 1)
    odds = reach / np.maximum(np.abs(step), 1) / np.maximum(cancelling, 1)
    odds = np.minimum(odds, totals.rarity[rows])
    repeats_a_member = np.logical_or.reduceat(members == np.repeat(stated, sizes, axis=0), firsts)
    bits = np.where(agrees & ~repeats_a_member, np.log2(np.maximum(odds, 1)), 0)

    # An amount, its tax and its quantity add up together or not at all, so they count once.
    largest_share = np.maximum.reduceat(np.abs(members), firsts) / np.maximum(magnitude, 1)
    for column in np.flatnonzero(bits.any(axis=0)):
        share = largest_share[:, [column]]
        alike = (np.abs(largest_share - share) <= 1e-8 + 0.005 * share) & (bits >= bits[:, [column]])
        bits[alike.sum(axis=1) > 1, column] = 0
    row_bits = np.where(bits.any(axis=1), bits.sum(axis=1) + totals.appearance_bits[rows], 0)

    if voting:
        chosen = row_bits >= 0.7 * row_bits.max()
    else:
        mostly_agrees = np.where(
            member_counts > 1, agrees.sum(axis=1) > differs.sum(axis=1), ~differs.any(axis=1)
        )
        chosen = mostly_agrees & agrees.any(axis=1)
    return [
        SumRow(int(rows[i]), int(starts[i]), int(rows[i]), row_bits[i], agrees[i], int((bits[i] > 0).sum()))
        for i in np.flatnonzero(chosen)
    ]


def _rarity(column: Units) -> Floats:
    """Returns the odds against each figure turning up, which are infinite unless figures recur.

    Among a few prices that keep recurring, one is the sum of two others as often as it turns up.
    """
    _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    recurring = len(counts) <= 0.6 * np.count_nonzero(column)
    return np.where(recurring & (counts[codes] > 1), len(column) / counts[codes], np.inf)


def _candidate_spans(units: Units, totals: Units) -> tuple[RowIndices, RowIndices, Mask]:
    """Returns the rows that sum those before them in some column, their starts, and the cells in a series."""
    height, width = units.shape
    rows = np.arange(height)
    above = rows - 1
    running = np.zeros((2, height + 1, width), np.int64)
    np.cumsum([units, np.abs(units)], axis=1, out=running[:, 1:])
    has_figures = units.any(axis=0)
    adds = np.zeros(units.shape, bool)
    pairs = [rows[:0]]
    for position in np.flatnonzero(has_figures):
        column = totals[:, position]
        magnitude = np.abs(column)
        signed, absolute = running[:, :, position]
        # A row sums those from the start at which the running sum had this value, or the nearest one.
        wanted = signed[:-1] - column
        order = signed.argsort(kind="stable")
        after = signed[order].searchsorted(wanted)
        starts = np.zeros((3, height), int)  # The third choice is the top of the table.
        starts[0] = order[np.minimum(after, height)]
        starts[1] = order[np.maximum(after - 1, 0)]
        sizes = rows - starts
        error = np.abs(signed[starts] - wanted)
        near = (sizes > 0) & (column != 0) & (error <= np.sqrt(np.abs(sizes)))
        adds[:, position] = (near & (sizes > 1)).any(axis=0) & (magnitude > magnitude[above])
        # Amounts of both signs come to any figure, somewhere in a long table.
        mostly_cancels = absolute[:-1] - absolute[starts] > 4 * magnitude
        wanders = (sizes > MAX_CANCELLING_ROWS) & (starts > 0) & mostly_cancels
        near &= ~wanders & (error * MIN_TOTAL_TO_ERROR_RATIO <= magnitude)
        pairs.append((rows * height + starts)[near])
    found_rows, starts = np.divmod(np.unique(np.concatenate(pairs)), height)
    return found_rows, starts, _cells_in_series(totals, adds) & has_figures


def _cells_in_series(totals: Units, adds: Mask) -> Mask:
    """Returns the cells of a series that doubles, or grows as Fibonacci's does: row after row is a sum."""
    rows = np.arange(len(totals))
    above = rows - 1
    below = (rows + 1) % len(rows)
    third = adds & adds[above] & adds[above[above]]
    sums_two = (totals != 0) & (totals == totals[above] + totals[above[above]])
    second = sums_two & sums_two[above]
    in_series: Mask = third | third[below] | third[below[below]] | second | second[below]
    return in_series

"""Rows that are the sum of their neighbours, at any depth, told from those that are so by chance.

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
MIN_ROUNDED = 20
"""A total that is fewer times its rounding error than this proves nothing by being near."""


@dataclass(frozen=True)
class SumRow:
    """`row` is the total of the rows from `start` up to `end`, not counting the totals among them."""

    row: int
    start: int
    end: int
    bits: float
    """Zero for a row that only repeats its one member."""
    columns: Mask
    independent_columns: int
    """How many of `columns` are not just another in proportion."""
    certain: bool = False


@dataclass(frozen=True)
class _Figures:
    units: Units
    known: Mask
    rarity: Floats
    signs: Floats

    def __getitem__(self, rows: RowIndices | slice) -> _Figures:
        return _Figures(self.units[rows], self.known[rows], self.rarity[rows], self.signs[rows])


def find_sums(values: Floats, signs: Floats) -> list[SumRow]:
    """`values` has NaN for a gap. `signs` gives the bits that each row's looks are worth, if it adds up."""
    known = np.isfinite(values)
    units = np.column_stack([_units(column) for column in np.where(known, values, 0).T])
    table = _Figures(units, known, np.column_stack([_rarity(column) for column in units.T]), signs)
    readings = []
    for above in (False, True):
        first = _matches(table, table, above, voting=True)
        best = max((each.bits for each in first), default=0)
        if not best:
            continue
        # Rates, years and averages do not add. The most convincing sums show which columns do.
        adding = np.mean([each.columns for each in first if each.bits >= 0.7 * best], axis=0) >= 0.5
        if adding.any():
            sums, freedom = _nested(replace(table, units=units * adding, known=known & adding), above)
            readings.append(_believed(sums, values, freedom + _choice_bits(adding.tolist())))
    return max(readings, key=lambda sums: sum(each.bits for each in sums), default=[])


def _units(column: Floats) -> Units:
    """The column as whole multiples of its smallest step, so that sums are exact."""
    column = column / max(1.0, np.abs(column).max() / 1e18 * len(column))
    for _ in range(MAX_DECIMALS):
        if np.abs(column).sum() > 1e17 or np.allclose(column, column.round(), rtol=1e-14, atol=1e-7):
            break
        column = column * 10
    whole = column.round().astype(np.int64)
    return whole // max(1, int(np.gcd.reduce(whole)))


def _choice_bits(chosen: list[bool]) -> float:
    """What it costs that any others might have been chosen instead."""
    return log2(comb(len(chosen), sum(chosen)))


def _nested(table: _Figures, above: bool) -> tuple[list[SumRow], float]:
    """Folds members into their totals, a level at a time. Also gives the cost of where the totals lie."""
    units = table.units
    roots = np.arange(len(units))
    sums: dict[int, SumRow] = {}
    freedom = 0.0
    # Groups that open with their totals often have the grand total at the foot, and the other way round.
    for side in (above, not above):
        # A total's farthest member may have members of its own, further on. Its line leads down to it.
        lines: dict[int, list[int]] = {}
        for _ in range(MAX_ROUNDS):
            stated = roots
            found = _matches(table[roots], table[stated], side)
            found = [each for each in found if roots[each.row] not in sums and (each.bits or side == above)]
            if not found and lines:
                stated = np.array([lines.get(root, [root])[-1] for root in roots.tolist()])
                found = _matches(table[roots], table[stated], side)
                found = [each for each in found if roots[each.row] in lines and stated[each.row] not in sums]
            if not found:
                break
            left = np.ones(len(roots), bool)
            for each in _disjoint(found, len(roots)):
                root, row = int(roots[each.row]), int(stated[each.row])
                members = roots[each.start : each.end].tolist()
                freedom += _choice_bits([member in sums for member in members])
                farthest = [member for member in members if units[member].any()][-1 if side else 0]
                inner = [sums[member] for member in members if member in sums]
                start = min(members[0], *(s.start for s in inner), len(units))
                end = max(members[-1] + 1, *(s.end for s in inner), 0)
                sums[row] = replace(each, row=row, start=start, end=end)
                line = lines.get(root, [root])
                for total in map(sums.__getitem__, line):
                    sums[total.row] = replace(total, start=min(start, total.start), end=max(end, total.end))
                lines[root] = line + lines.get(farthest, [farthest])
                left[each.start : each.end] = False
            roots = roots[left]
    return list(sums.values()), freedom + _choice_bits([root in sums for root in roots.tolist()])


def _disjoint(found: list[SumRow], height: int) -> list[SumRow]:
    """The best set of sums that share no row. A member that adds up by chance loses to its own total."""
    if whole := [each for each in found if each.bits and each.end - each.start > 0.9 * height]:
        return [max(whole, key=lambda each: each.bits)]
    found = sorted(found, key=lambda each: max(each.row, each.end - 1))
    lasts = [max(each.row, each.end - 1) for each in found]
    before = [bisect_left(lasts, min(each.row, each.start)) for each in found]
    best = [0.0]
    for each, earlier in zip(found, before, strict=True):
        best.append(max(best[-1], best[earlier] + each.bits + (each.end - each.start) / 4))
    chosen, count = [], len(found)
    while count:
        if best[count] > best[count - 1]:
            chosen.append(found[count - 1])
            count = before[count - 1]
        else:
            count -= 1
    return chosen


def _believed(sums: list[SumRow], values: Floats, freedom: float) -> list[SumRow]:
    """Chance makes a sum here and there. Real totals account for most of their table."""
    height = len(values)
    covered = np.zeros(height, bool)
    for each in sums:
        if each.bits:
            covered[each.row] = covered[each.start : each.end] = True
    if covered.mean() > 0.5:
        whole = len(sums) == 1 and covered.all() and height > 3
        # That one row outweighs all the others together is unlikely in itself.
        # The same figures over and over, as in a column that counts 1, 2, 3, are one coincidence.
        distinct = {values[min(s.row, s.start) : max(s.row + 1, s.end), s.columns].tobytes(): s for s in sums}
        bits = sum(each.bits - 1 for each in distinct.values()) - freedom + (2 * log2(height) if whole else 0)
        if bits >= LIKELY_BITS:
            return [replace(each, certain=bits >= CERTAIN_BITS) for each in sums]
        # Round thousands prove little, but a missed total of the whole table doubles every answer.
        if whole and sums[0].columns.mean() >= 0.5:
            stated = values[sums[0].row]
            if ((stated >= 1000) & (stated * 2 == np.nansum(values, axis=0))).any():
                return sums
    return [each for each in sums if each.independent_columns > 1 and each.bits >= LONE_BITS + log2(height)]


def _matches(table: _Figures, totals: _Figures, above: bool, voting: bool = False) -> list[SumRow]:
    """The rows of `totals` that sum those of `table` beside them, in most columns or, to vote, in any."""
    units, height = table.units, len(table.units)
    if above:
        flipped = _matches(table[::-1], totals[::-1], False, voting)
        return [
            replace(s, row=height - 1 - s.row, start=height - s.end, end=height - s.start) for s in flipped
        ]
    rows, starts, serial = _stretches(units, totals.units)
    if not len(rows):
        return []
    sizes = rows - starts
    firsts = np.cumsum(sizes) - sizes
    places = np.arange(sizes.sum()) + np.repeat(starts - firsts, sizes)
    members, stated = units[places], totals.units[rows]
    size, slack = np.abs(stated), np.sqrt(sizes).astype(int)[:, None]
    parts = np.add.reduceat(members.any(axis=1), firsts, dtype=int)
    error = np.abs(np.add.reduceat(members, firsts) - stated)
    near = (error <= slack) & (parts > 1)[:, None]
    agrees = (size > 0) & ~serial[rows] & ((error == 0) | (near & (size >= MIN_ROUNDED * slack)))
    differs = (error > 0) & ~near & totals.known[rows] & np.logical_and.reduceat(table.known[places], firsts)

    # A stretch that ends among small numbers can be cut to fit any total.
    ends = np.maximum(np.abs(units[starts]), np.abs(units[starts - 1]))
    reach = np.where((starts > 0)[:, None], np.minimum(size, 2 * ends), size)
    step = np.gcd.reduceat(members, firsts) * np.where(error > 0, 2 * slack + 1, 1)
    cancelling = np.add.reduceat(np.abs(members), firsts) / np.maximum(size, 1)
    odds = reach / np.maximum(np.abs(step), 1) / np.maximum(cancelling, 1)
    odds = np.minimum(odds, totals.rarity[rows])
    repeats = np.logical_or.reduceat(members == np.repeat(stated, sizes, axis=0), firsts)
    bits = np.log2(np.maximum(odds, 1)) * (agrees & ~repeats)
    # An amount, its tax and its quantity add up together or not at all.
    share = np.maximum.reduceat(np.abs(members), firsts) / np.maximum(size, 1)
    for column in range(bits.shape[1]):
        alike = np.isclose(share, share[:, [column]], rtol=0.005) & (bits >= bits[:, [column]])
        bits[alike.sum(axis=1) > 1, column] = 0
    total = np.where(bits.any(axis=1), bits.sum(axis=1) + totals.signs[rows], 0)
    enough = np.where(parts > 1, agrees.sum(axis=1) > differs.sum(axis=1), ~differs.any(axis=1))
    return [
        SumRow(int(rows[i]), int(starts[i]), int(rows[i]), total[i], agrees[i], int((bits[i] > 0).sum()))
        for i in np.flatnonzero(total >= 0.7 * total.max() if voting else enough & agrees.any(axis=1))
    ]


def _rarity(column: Units) -> Floats:
    """Among a few prices that keep recurring, one is the sum of two others as often as it turns up."""
    _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    recurring = len(counts) <= 0.6 * np.count_nonzero(column)
    return np.where(recurring & (counts[codes] > 1), len(column) / counts[codes], np.inf)


def _stretches(units: Units, totals: Units) -> tuple[RowIndices, RowIndices, Mask]:
    """Rows that some column shows as the sum of the rows before, where those start, and cells in a series."""
    height = len(units)
    rows = np.arange(height)
    serial = np.zeros(units.shape, bool)
    pairs = [rows[:0]]
    for position in np.flatnonzero(units.any(axis=0)):
        column, members = totals[:, position], units[:, position]
        running, bulk = (np.r_[0, np.cumsum(each)] for each in (members, np.abs(members)))
        wanted = running[:-1] - column
        order = np.argsort(running, kind="stable")
        after = np.searchsorted(running[order], wanted)
        adds = np.zeros(height, bool)
        for starts in (
            order[np.minimum(after, height)],
            order[np.maximum(after - 1, 0)],
            np.zeros_like(rows),
        ):
            sizes, error = rows - starts, np.abs(running[starts] - wanted)
            near = (sizes > 0) & (column != 0) & (error <= np.sqrt(np.abs(sizes)))
            adds |= near & (sizes > 1) & (np.abs(column) > np.abs(np.roll(column, 1)))
            # Amounts of both signs come to any figure, somewhere in a long table.
            wanders = (
                (sizes > MAX_CANCELLING_ROWS) & (starts > 0) & (bulk[:-1] - bulk[starts] > 4 * np.abs(column))
            )
            near &= ~wanders & (error * MIN_ROUNDED <= np.abs(column))
            pairs.append(rows[near] * height + starts[near])
        # In a series that doubles, or grows as Fibonacci's does, one row after another is a sum.
        third = adds & np.roll(adds, 1) & np.roll(adds, 2)
        pair = (column != 0) & (column == np.roll(column, 1) + np.roll(column, 2))
        second = pair & np.roll(pair, 1)
        serial[:, position] = third | np.roll(third, -1) | np.roll(third, -2) | second | np.roll(second, -1)
    rows, starts = np.divmod(np.unique(np.concatenate(pairs)), height)
    return rows, starts, serial

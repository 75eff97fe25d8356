"""Totals that their names give away: 가람도 above 가람도 솔시 and 가람도 들군, or code 11 above 11010.

Published statistics are often a little off, so that arithmetic alone would not believe in them.
"""

from __future__ import annotations

import numpy as np

from threadframe._readers.grid import Texts
from threadframe._readers.layout.sums import LIKELY_BITS, Floats, Sum

MOST_ROWS = 50_000
CLOSE = 0.1
"""How far such a total may be from its members' sum, as a share of it."""
LEAST_SHARE = 0.75
LEAST_EXACT = 1_000
"""One of them must add up exactly, to a figure too large to do so by chance."""


def sums_by_name(names: Texts, values: Floats) -> list[Sum]:
    """The rows whose name begins the names below them, if nearly all are close to those rows' sum."""
    if len(names) > MOST_ROWS:
        return []
    members: dict[int, list[int]] = {}
    ends: dict[int, int] = {}
    above: list[int] = []
    texts = names.to_pylist()
    for row, name in enumerate(texts):
        while above and not _is_under(name, texts[above[-1]]):
            above.pop()
        if above:
            members.setdefault(above[-1], []).append(row)
            ends |= dict.fromkeys(above, row + 1)
        above.append(row)
    rows = [row for row in members if len(members[row]) > 1]
    if len(rows) < 2:
        return []
    stated = values[rows]
    error = np.abs(stated - [np.nansum(values[members[row]], axis=0) for row in rows])
    is_close = (error <= CLOSE * np.abs(stated)) & (stated != 0)
    is_exact = (error == 0) & (np.abs(stated) >= LEAST_EXACT)
    adding = (is_close.mean(axis=0) >= LEAST_SHARE) & is_exact.any(axis=0)
    return [
        Sum(row, row + 1, ends[row], LIKELY_BITS, agrees, int(agrees.sum()))
        for row, agrees in zip(rows, is_close & adding, strict=True)
        if agrees.any()
    ]


def _is_under(name: str, parent: str) -> bool:
    """A code gains digits, and a name gains words."""
    rest = name.removeprefix(parent)
    return bool(parent and rest) and rest != name and (name.isdecimal() or not rest[0].isalnum())

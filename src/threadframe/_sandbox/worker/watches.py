"""Starts the watches on pandas, and tries each one out.

They rest on private parts of pandas and swallow their own errors, so a new release could silence them.
"""

from __future__ import annotations

import pandas as pd

from threadframe._notices.notice import Notice
from threadframe._sandbox.worker import blanks, filters, joins, masked_text, periods, selections
from threadframe._sandbox.worker.namespace import CELL_FILE

# For each fault, a cell that has it and the word that the remark on it must hold.
_TRIALS = {
    "joins that repeat rows": {
        "one.merge(two, on='k').n.sum()": "more than once",
        "(one.merge(two, on='k').n * 2).sum()": "more than once",
        "one.merge(two, on='k').groupby('k').n.sum()": "more than once",
    },
    "joins that match nothing": {"one.merge(two, left_on='n', right_on='m')": "matched no rows"},
    "filters that match nothing": {
        "one.k == 'z'": "No value",
        "one.k.isin(['z'])": "No value",
        "one.k.str.contains('z')": "No value",
    },
    "blank keys": {
        "gaps.groupby('k')": "left out 1",
        "gaps.pivot_table(index='k', values='n')": "left out 1",
        "gaps.k.value_counts()": "left out 1",
        "gaps.merge(gaps, on='k')": "matched blank",
    },
}
_unwatched: list[str] = []


def start() -> None:
    joins.watch()
    selections.watch()
    masked_text.watch()
    periods.watch()
    filters.watch()  # These two come last, since they must see who calls.
    blanks.watch()
    check()


def check() -> None:
    _unwatched[:] = [
        fault for fault, trials in _TRIALS.items() if not all(map(_is_noticed, trials, trials.values()))
    ]


def notices() -> list[Notice]:
    if not _unwatched:
        return []
    message = (
        f"With pandas {pd.__version__}, threadframe cannot warn of {', or of '.join(_unwatched)}. "
        "Upgrade threadframe, or install an earlier pandas."
    )
    return [Notice("unchecked", message)]


def _is_noticed(code: str, words: str) -> bool:
    tables = {
        "one": pd.DataFrame({"k": ["a", "b"], "n": [1, 2]}),
        "two": pd.DataFrame({"k": ["a", "a"], "m": [3, 4]}),
        "gaps": pd.DataFrame({"k": ["a", None], "n": [1, 2]}),
    }
    joined, filtered, blank = joins.begin({}), filters.begin(), blanks.begin()
    try:
        exec(compile(code, CELL_FILE, "exec"), dict(tables))
    except Exception:
        return False
    notices = [notice.message for notice in (*joined.notices(), *blank.notices())]
    remarks = [*notices, *(each.message for each in joined.inflated()), *filtered.hints(tables)]
    return any(words in remark for remark in remarks)

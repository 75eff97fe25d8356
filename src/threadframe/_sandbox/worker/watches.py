"""Installs the watchers of pandas, and tests that each of them works.

They rest on private parts of pandas and swallow their own errors, so a new release could silence them.
"""

from __future__ import annotations

from functools import reduce

import pandas as pd

from threadframe._notices import cells
from threadframe._notices.notice import Notice, Template
from threadframe._sandbox.worker import blanks, filters, joins, masked_text, periods, selections
from threadframe._sandbox.worker.namespace import CELL_FILE

# For each fault, cells that have it and the notice that each must get. None stands for a hint to the model.
_SELF_TESTS: dict[Template, dict[str, Template | None]] = {
    cells.REPEATING_JOINS: {
        "one.merge(two, on='k').n.sum()": cells.INFLATED_SUM,
        "(one.merge(two, on='k').n * 2).sum()": cells.INFLATED_SUM,
        "one.merge(two, on='k').groupby('k').n.sum()": cells.INFLATED_SUM,
    },
    cells.EMPTY_JOINS: {"one.merge(two, left_on='n', right_on='m')": cells.WITH_KEY_SAMPLES},
    cells.EMPTY_FILTERS: {
        "one.k == 'z'": None,
        "one.k.isin(['z'])": None,
        "one.k.str.contains('z')": None,
    },
    cells.BLANK_KEYS: {
        "gaps.groupby('k')": cells.BLANK_KEYS_LEFT_OUT,
        "gaps.pivot_table(index='k', values='n')": cells.BLANK_KEYS_LEFT_OUT,
        "gaps.k.value_counts()": cells.BLANK_KEYS_LEFT_OUT,
        "gaps.merge(gaps, on='k')": cells.JOIN_MATCHED_BLANKS,
    },
}
_undetected_faults: list[Notice] = []


def start() -> None:
    """Installs every watcher, once in the warm worker."""
    joins.watch()
    selections.watch()
    masked_text.watch()
    periods.watch()
    filters.watch()
    blanks.watch()
    check()


def check() -> None:
    """Runs the self-tests, and remembers the faults that went undetected."""
    _undetected_faults.clear()
    for fault, tests in _SELF_TESTS.items():
        if not all(_is_detected(code, expected) for code, expected in tests.items()):
            _undetected_faults.append(fault())


def notices() -> list[Notice]:
    """The notice that every cell gets if a self-test failed."""
    if not _undetected_faults:
        return []
    faults = reduce(lambda first, second: cells.OR_OF(first=first, second=second), _undetected_faults)
    return [cells.CANNOT_WARN(version=pd.__version__, faults=faults)]


def _is_detected(code: str, expected: Template | None) -> bool:
    tables = {
        "one": pd.DataFrame({"k": ["a", "b"], "n": [1, 2]}),
        "two": pd.DataFrame({"k": ["a", "a"], "m": [3, 4]}),
        "gaps": pd.DataFrame({"k": ["a", None], "n": [1, 2]}),
    }
    join_record = joins.begin({})
    filter_record = filters.begin()
    blank_record = blanks.begin()
    try:
        exec(compile(code, CELL_FILE, "exec"), dict(tables))
    except Exception:
        return False
    if expected is None:
        return bool(filter_record.hints(tables))
    found = [*join_record.notices(), *join_record.inflation_warnings(), *blank_record.notices()]
    return any(map(expected.made, found))

"""Which of a thread's cells must run for some of its turns to give their results."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping, Sequence

from threadframe._export.steps import CellRun
from threadframe._memory.workspace import LAST_RESULT, RESULT_NAME
from threadframe._sandbox.names import bound_names, free_names, written_names


def made_by(step: CellRun, changed: Mapping[int, set[str]], variables: Collection[str]) -> set[str]:
    """`changed` has the variables that each turn changed, which shows what the syntax cannot."""
    touched = written_names(step.code) | changed.get(step.entry.number, set()).intersection(
        free_names(step.code)
    )
    named = {name for name in touched if name in variables and not RESULT_NAME.fullmatch(name)}
    return named | ({step.result, LAST_RESULT} if step.result else set())


def needed(steps: Sequence[CellRun], shown: Sequence[bool], made: Sequence[set[str]]) -> list[int]:
    """The places of the cells that are shown, and of those that they build on."""
    at_any_time: set[str] = set()
    while True:
        wanted: set[str] = set()
        kept: list[int] = []
        for place in reversed(range(len(steps))):
            step = steps[place]
            if shown[place] or (kept and made[place] & (wanted | at_any_time)):
                kept.append(place)
                settled = {*bound_names(step.code), *([step.result, LAST_RESULT] if step.result else [])}
                wanted = (wanted - settled).union(free_names(step.code))
        # A function reads its globals when it is called, so a cell after its own may matter too.
        late = {name for place in kept for name in _read_by_functions(steps[place].code)}
        if late <= at_any_time:
            return kept[::-1]
        at_any_time |= late


def _read_by_functions(code: str) -> list[str]:
    functions = [
        node
        for node in ast.parse(code).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        or isinstance(getattr(node, "value", None), ast.Lambda)
    ]
    return [name for node in functions for name in free_names(ast.unparse(node))]

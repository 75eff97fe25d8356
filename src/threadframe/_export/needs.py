"""Which of a thread's cells must run for some of its turns to give their results."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping, Sequence

from threadframe._checks.cell.calls import MUTATORS
from threadframe._export.steps import CellRun
from threadframe._memory.workspace import LAST_RESULT, RESULT_NAME
from threadframe._sandbox.names import bound_names, free_names, written_names


def made_by(step: CellRun, changed: Mapping[int, set[str]], variables: Collection[str]) -> set[str]:
    """`changed` has the variables that each turn changed, which shows some of what the syntax cannot."""
    used = set(free_names(step.code))
    unseen = (
        used if _may_change_unseen(step.code, variables) else used & changed.get(step.entry.number, set())
    )
    named = {
        name
        for name in written_names(step.code) | unseen
        if name in variables and not RESULT_NAME.fullmatch(name)
    }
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


def _may_change_unseen(code: str, variables: Collection[str]) -> bool:
    """Through a function or another name. A cleaning step that found nothing to do last month may now."""
    nodes, written = list(ast.walk(ast.parse(code))), written_names(code, in_place=True)
    for node in nodes:
        match node:
            case ast.Expr(ast.Call(ast.Name(name))) if name in variables:
                return True
            case ast.Expr(ast.Call(ast.Attribute(_, method))) if method in MUTATORS:
                return True
            case ast.arg(name) | ast.Assign([ast.Name(name)], ast.Name()) if name in written:
                return True
            case ast.For(target) if written & {n.id for n in ast.walk(target) if isinstance(n, ast.Name)}:
                return True
    return False


def _read_by_functions(code: str) -> list[str]:
    """Of those that may outlive the cell, as a lambda that is handed straight to a call does not."""
    nodes = list(ast.walk(ast.parse(code)))
    handed = {
        arg
        for call in nodes
        if isinstance(call, ast.Call)
        for arg in (*call.args, *(k.value for k in call.keywords))
    }
    functions = (
        n for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef | ast.Lambda) and n not in handed
    )
    return [name for node in functions for name in free_names(ast.unparse(node))]

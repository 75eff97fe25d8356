"""Decide how much of a cell's output came from the data."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    evidence: str
    grounded: frozenset[str]
    result_grounded: bool


def judge_cell(
    code: str, output: str, grounded: Callable[[str], bool], known: Callable[[], Iterable[str]]
) -> Verdict:
    try:
        names = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
    except SyntaxError:
        names = []
    if not any(isinstance(name.ctx, ast.Load) and grounded(name.id) for name in names):
        return Verdict("", frozenset(), False)
    return Verdict(output, frozenset(name.id for name in names if isinstance(name.ctx, ast.Store)), True)

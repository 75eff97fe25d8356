"""Finds the dates that are hardcoded in a cell, which a rerun on a later day would leave stale."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from threadframe._language.periods import has_explicit_date

# A year with a month, a quarter or a week: 2026-10, 2026Q3, 2026-W41, 20261005.
_DATE = re.compile(r"(?<![\w-])(?:19|20)\d\d(?:[-./][01]?\d(?!\d)|-?Q[1-4]|-?W\d\d|[01]\d(?:[0-3]\d)?$)")
_DATE_PARTS = {"year", "month", "quarter", "day", "week"}
_DATE_CONSTRUCTORS = {"Timestamp", "Period", "date", "datetime"}


def date_nodes(tree: ast.Module) -> Iterator[ast.AST]:
    """Yields each date literal, test of a date's part and date constructor in the code."""
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(text)) if _DATE.search(text) or has_explicit_date(text):
                yield node
            # As in `day.dt.month == 10` and `day.dt.year.isin([2025, 2026])`.
            case ast.Compare(ast.Attribute(owner, part), _, [other]) | ast.Call(
                ast.Attribute(ast.Attribute(owner, part), "eq" | "isin" | "between"), [other, *_]
            ) if part in _DATE_PARTS and _is_int_literal(other) and ast.unparse(owner) != "today":
                yield node
            case ast.Call(ast.Attribute(_, function) | ast.Name(function), [ast.Constant(int()), *_]) if (
                function in _DATE_CONSTRUCTORS
            ):
                yield node


def _is_int_literal(node: ast.expr) -> bool:
    """Whether it is a whole number, or a list, tuple or set of them."""
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return all(map(_is_int_literal, node.elts))
    return isinstance(node, ast.Constant) and isinstance(node.value, int)

"""The dates that a cell has typed in, and which therefore stay behind when it runs again."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from threadframe._language.periods import has_explicit_date

_DATE = re.compile(r"(?<![\w-])(?:19|20)\d\d(?:[-./][01]?\d(?!\d)|-?Q[1-4]|-?W\d\d|[01]\d(?:[0-3]\d)?$)")
_PARTS = {"year", "month", "quarter", "day", "week"}
_MAKERS = {"Timestamp", "Period", "date", "datetime"}


def find_hardcoded_dates(code: str) -> list[str]:
    """Each as the code has it."""
    return list(dict.fromkeys(ast.unparse(node) for node in _dated(ast.parse(code))))


def _dated(tree: ast.Module) -> Iterator[ast.AST]:
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(text)) if _DATE.search(text) or has_explicit_date(text):
                yield node
            case ast.Compare(ast.Attribute(dated, part), _, [other]) | ast.Call(
                ast.Attribute(ast.Attribute(dated, part), "eq" | "isin" | "between"), [other, *_]
            ) if part in _PARTS and _is_literal(other) and ast.unparse(dated) != "today":
                yield node
            case ast.Call(ast.Attribute(_, maker) | ast.Name(maker), [ast.Constant(int()), *_]) if (
                maker in _MAKERS
            ):
                yield node


def _is_literal(node: ast.expr) -> bool:
    return (isinstance(node, ast.Constant) and isinstance(node.value, int)) or (
        isinstance(node, ast.List | ast.Tuple | ast.Set) and all(map(_is_literal, node.elts))
    )

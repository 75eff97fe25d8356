"""Which outside names a piece of code may use, read from its syntax."""

from __future__ import annotations

import ast
import re
import unicodedata

LIBRARIES = ("pd", "np", "plt")
_UNDEFINED = re.compile(r"^(?:NameError|UndefinedVariableError): .*?'(\w+)' is not defined", re.MULTILINE)
_QUERY_NAME = re.compile(r"@([^\W\d]\w*)")
_DRAWING = re.compile(r"\b(?:plt|sns|seaborn|hist|pylab|style)\b|plot")


def free_names(code: str) -> list[str]:
    """The names that `code` may read or delete before it has bound them."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # The cell reports this itself.
    bound: set[str] = set()
    free: dict[str, None] = {}
    for statement in tree.body:
        free.update((name, None) for name in _used(statement) if name not in bound)
        bound.update(_surely_bound(statement))
    return list(free)


def may_draw(code: str) -> bool:
    return bool(_DRAWING.search(code))


def undefined_in(output: str) -> str | None:
    """The name that a failed cell could not find."""
    match = _UNDEFINED.search(output)
    return match[1] if match else None


def _used(statement: ast.stmt) -> list[str]:
    names = []
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            names.append(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            names.append(node.target.id)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names += _QUERY_NAME.findall(unicodedata.normalize("NFKC", node.value))
    return names


def _surely_bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Assign):
        return [target.id for target in statement.targets if isinstance(target, ast.Name)]
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    return []

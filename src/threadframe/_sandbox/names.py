"""What a cell's syntax tells: which outside names it may use, and where it ends."""

from __future__ import annotations

import ast
import re
import symtable
import unicodedata

LIBRARIES = ("pd", "np", "plt")
_UNDEFINED = re.compile(r"^(?:NameError|UndefinedVariableError): .*?'(\w+)' is not defined", re.MULTILINE)
_QUERY_NAME = re.compile(r"@([^\W\d]\w*)")
_DRAWING = re.compile(r"\b(?:plt|sns|seaborn|hist|pylab|style)\b|plot")


def free_names(code: str) -> list[str]:
    """The names that `code` may read or delete before it has bound them."""
    try:
        tree = ast.parse(code)
        module = symtable.symtable(code, "<cell>", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # The cell reports this itself.
    outer = set(module.get_identifiers()) | _globals_within(module)
    bound: set[str] = set()
    free: dict[str, None] = {}
    for statement in tree.body:
        free.update((name, None) for name in _used(statement, outer) if name not in bound)
        bound.update(_surely_bound(statement))
    return list(free)


def query_names(text: str) -> list[str]:
    """The names that `DataFrame.query` would look up for each `@name`."""
    return _QUERY_NAME.findall(unicodedata.normalize("NFKC", text))


def may_draw(code: str) -> bool:
    return bool(_DRAWING.search(code))


def undefined_in(output: str) -> str | None:
    """The name that a failed cell could not find."""
    match = _UNDEFINED.search(output)
    return match[1] if match else None


def closing_blocks(body: list[ast.stmt]) -> list[list[ast.stmt]]:
    """Each block whose last statement can be the last to run."""
    match body[-1] if body else None:
        case ast.If(_, branch, otherwise):
            inner = [branch, otherwise]
        case ast.With(_, branch):
            inner = [branch]
        case ast.Try(branch, handlers, otherwise):
            inner = [otherwise or branch, *(handler.body for handler in handlers)]
        case last:
            return [body] if last else []
    return [block for each in inner for block in closing_blocks(each)]


def unformatted(node: ast.expr) -> ast.expr:
    """The table in `table.to_string()`, since the user wants that and not its picture."""
    match node:
        case ast.Call(ast.Attribute(table, "to_string" | "to_markdown"), [], keywords):
            return table if all(keyword.arg == "index" for keyword in keywords) else node
    return node


def _globals_within(scope: symtable.SymbolTable) -> set[str]:
    names = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()}
    return names.union(*map(_globals_within, scope.get_children()))


def _used(statement: ast.stmt, outer: set[str]) -> list[str]:
    names = []
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store) and node.id in outer:
            names.append(node.id)
        elif (
            isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name) and node.target.id in outer
        ):
            names.append(node.target.id)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names += query_names(node.value)
    return names


def _surely_bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Assign):
        return [target.id for target in statement.targets if isinstance(target, ast.Name)]
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    return []

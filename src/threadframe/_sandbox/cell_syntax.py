"""Reads a cell's code without running it: the names that it uses and binds, and where it ends."""

from __future__ import annotations

import ast
import re
import symtable
import textwrap
import unicodedata
import warnings

LIBRARY_ALIASES = ("pd", "np", "plt")
_UNDEFINED = re.compile(r"^(?:NameError|UndefinedVariableError): .*?'(\w+)' is not defined", re.MULTILINE)
_QUERY_NAME = re.compile(r"@([^\W\d]\w*)")
_FENCED = re.compile(r"\A\s*`{3,}(?:[\w ]*\r?\n)?(.*?)\s*(?:`{3,}\s*)?\Z", re.DOTALL)
_SHOWN_CODE = re.compile(r"```[^\n`]*\n(.*?)(?:```|\Z)|`([^`\n]*\.\w+\([^`\n]*)`", re.DOTALL)
_STRING_OR_BREAK = re.compile(r"""(["'])(?:\\.|(?!\1).)*\1|\\n""")
_DRAWING = re.compile(r"\b(?:plt|sns|seaborn|hist|pylab|style)\b|plot")


def repair_cell_code(code: str) -> str:
    """Repairs code that came inside a fence, or with its line breaks spelled out. Other code is unchanged."""
    is_one_comment = code.lstrip().startswith("#") and "\n" not in code.strip()
    if _parses(code) and not is_one_comment:
        return code
    unescaped = re.sub(r"\\([nt\"'\\])", lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), code)
    # Inside a string, \n is meant as it stands.
    unescaped_outside_strings = _STRING_OR_BREAK.sub(
        lambda found: "\n" if found[0] == "\\n" else found[0], code
    )
    for candidate in (code, unescaped_outside_strings, unescaped):
        repaired = textwrap.dedent(_FENCED.sub(r"\1", candidate))
        if _parses(repaired) and ast.parse(repaired).body:
            return repaired
    return code


def extract_code_snippets(answer: str) -> list[str]:
    """The code in an answer: its fenced blocks, and the inline spans that call something."""
    return [textwrap.dedent(block or span) for block, span in _SHOWN_CODE.findall(answer)]


def _parses(code: str) -> bool:
    try:
        ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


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
        free.update((name, None) for name in _names_read(statement, outer) if name not in bound)
        bound.update(_surely_bound(statement))
    return list(free)


def pandas_query_variables(text: str) -> list[str]:
    """The names that `DataFrame.query` would look up for each `@name`."""
    return _QUERY_NAME.findall(unicodedata.normalize("NFKC", text))


def is_query_text(text: str) -> bool:
    """Whether a text in a cell is SQL, or a piece of it, or a condition for `DataFrame.query`."""
    return bool(
        re.search(r"""(?is)\bselect\b.*\bfrom\b|(?:[=<>]|\b(?:in|like|between))\s*[(\[]?\s*['"\d]""", text)
    )


def may_draw(code: str) -> bool:
    """Whether the code may draw a figure, so that matplotlib must be loaded before it runs."""
    return bool(_DRAWING.search(code))


def undefined_name(output: str) -> str | None:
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
    return [block for branch in inner for block in closing_blocks(branch)]


def strip_formatting_call(node: ast.expr) -> ast.expr:
    """The table in `table.to_string()`, since the user wants that and not its picture."""
    match node:
        case ast.Call(ast.Attribute(table, "to_string" | "to_markdown"), [], keywords):
            return table if all(keyword.arg == "index" for keyword in keywords) else node
    return node


def _globals_within(scope: symtable.SymbolTable) -> set[str]:
    names = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()}
    return names.union(*map(_globals_within, scope.get_children()))


def _names_read(statement: ast.stmt, outer: set[str]) -> list[str]:
    names = []
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store) and node.id in outer:
            names.append(node.id)
        elif (
            isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name) and node.target.id in outer
        ):
            names.append(node.target.id)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names += pandas_query_variables(node.value)
    return names


def _surely_bound(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Assign):
        return [target.id for target in statement.targets if isinstance(target, ast.Name)]
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
    return []


def bound_names(code: str) -> list[str]:
    """The names that a cell surely binds, if it runs to its end."""
    body = ast.parse(code).body if _parses(code) else []
    return list(dict.fromkeys(name for statement in body for name in _surely_bound(statement)))


def modified_names(code: str, *, in_place: bool = False) -> set[str]:
    """The names that a cell binds, deletes or visibly changes. `in_place` leaves out plain assignments."""
    tree = ast.parse(code)
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name() if in_place:
                pass
            case ast.FunctionDef() | ast.ClassDef() | ast.Import() | ast.ImportFrom():
                names.update(_surely_bound(node))
            case ast.Name() | ast.Subscript() | ast.Attribute() if not isinstance(node.ctx, ast.Load):
                names.add(_root_name(node))
            case ast.Expr(ast.Call(ast.Attribute(receiver), _, keywords)):
                # A call whose value is thrown away is made for its effect.
                if node is not tree.body[-1] or any(keyword.arg == "inplace" for keyword in keywords):
                    names.add(_root_name(receiver))
    return names - {""}


def _root_name(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def is_one_query(code: str) -> bool:
    """Whether a cell that ran is one call of `sql` and no more, so that its result is the query's."""
    with warnings.catch_warnings(action="ignore"):
        match ast.parse(code).body:
            case [ast.Expr(ast.Call(ast.Name("sql")))]:
                return True
    return False

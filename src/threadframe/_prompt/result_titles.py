"""Finds the titles that a cell's tables are shown under."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from threadframe._sandbox.cell_titles import DATED, opening_comment, shorten_title
from threadframe._turns import CellReport, JournalEntry


def result_titles(turn: JournalEntry) -> Iterator[tuple[str, str, CellReport, int | None]]:
    """Yields each shown table's name and title, its cell, and its position if the cell gave several."""
    for call, outcome in turn.completed_calls():
        cell = outcome.cell
        if not cell or not cell.kept_as or cell.supporting or cell.unkept:
            continue
        code = call.args["code"]
        comment = cell_title(turn, code)
        names = final_expression_names(code)
        keys = list(cell.keys)
        if turn.again:
            # What the model typed was written for other dates and other numbers.
            names = ["" if DATED.search(name) else name for name in names]
        if turn.again and not turn.rerun_of:
            # An earlier release also left the titles as they were.
            keys = ["" if DATED.search(key) and repr(key)[1:-1] in code else key for key in keys]
        if not cell.keys:
            yield cell.kept_as, comment or next(iter(names), "") or cell.kept_as, cell, None
        for position, key in enumerate(keys):
            name = f"{cell.kept_as}.{position + 1}"
            variable = names[position] if len(names) == len(cell.keys) else ""
            yield name, shorten_title(key) or variable or comment or name, cell, position


def cell_title(turn: JournalEntry, code: str) -> str:
    """Returns the comment that opens a cell, unless an earlier release's rerun may have outdated it."""
    comment = opening_comment(code)
    return "" if turn.again and not turn.rerun_of and DATED.search(comment) else comment


def final_expression_names(code: str) -> list[str]:
    """Returns the variables that the cell ends in, with a blank for any other expression."""
    match _parse_statements(code)[-1:]:
        case [ast.Expr(ast.Tuple(parts) | ast.List(parts) | ast.Call(ast.Name("print" | "display"), parts))]:
            return [part.id if isinstance(part, ast.Name) else "" for part in parts]
        case [ast.Expr(ast.Name(name)) | ast.Assign([ast.Name(name), *_])]:
            return [name]
    return []


def final_aggregate(code: str) -> tuple[str, str]:
    """Returns the method and the column that a cell ends in, as in `orders.fee.sum()`, or two blanks.

    For the length of something, the method is "len".
    """
    match _parse_statements(code)[-2:]:
        case [ast.Assign([ast.Name(name)], value), ast.Expr(ast.Name(shown))] if name == shown:
            pass
        case [*_, ast.Expr(value) | ast.Assign(_, value)]:
            pass
        case _:
            return "", ""
    match value:
        case ast.Call(ast.Name("len")):
            return "len", ""
        case ast.Call(
            ast.Attribute(ast.Attribute(_, column) | ast.Subscript(_, ast.Constant(str(column))), method)
        ):
            return method, column
    return "", ""


def _parse_statements(code: str) -> list[ast.stmt]:
    try:
        return ast.parse(code).body
    except SyntaxError:
        return []

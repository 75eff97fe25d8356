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
        comment = opening_comment(code)
        names = _final_expression_names(code)
        keys = list(cell.keys)
        if turn.again:
            # What the model typed was written for other dates and other numbers.
            comment = "" if DATED.search(comment) else comment
            names = ["" if DATED.search(name) else name for name in names]
            keys = ["" if DATED.search(key) and repr(key)[1:-1] in code else key for key in keys]
        if not cell.keys:
            yield cell.kept_as, comment or next(iter(names), "") or cell.kept_as, cell, None
        for position, key in enumerate(keys):
            name = f"{cell.kept_as}.{position + 1}"
            variable = names[position] if len(names) == len(cell.keys) else ""
            yield name, shorten_title(key) or variable or comment or name, cell, position


def _final_expression_names(code: str) -> list[str]:
    """Returns the variables that the cell ends in, with a blank for any other expression."""
    try:
        closing = ast.parse(code).body[-1:]
    except SyntaxError:
        return []
    match closing:
        case [ast.Expr(ast.Tuple(parts) | ast.List(parts) | ast.Call(ast.Name("print" | "display"), parts))]:
            return [part.id if isinstance(part, ast.Name) else "" for part in parts]
        case [ast.Expr(ast.Name(name)) | ast.Assign([ast.Name(name), *_])]:
            return [name]
    return []

"""Finds a cell's closing value: its last expression, or what it last prints or assigns."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from threadframe._sandbox.cell_syntax import closing_blocks, strip_formatting_call

WITH_VALUE = "__close_with__"
WITH_PRINT = "__close_with_print__"
"""It is called with the positions of the arguments that are mere labels, and then print's own."""
_ROW_PICK = re.compile(r"\.iloc\[-?\d+\]\)?\s*$")


def capture(tree: ast.Module) -> None:
    """Rewrites the last statement, in whichever branch runs, to hand over its value."""

    def call(name: str, *args: ast.expr, keywords: Any = ()) -> ast.stmt:
        node = ast.Expr(
            ast.Call(ast.Name(name, ast.Load()), list(map(strip_formatting_call, args)), list(keywords))
        )
        return ast.copy_location(node, body[-1])

    for body in closing_blocks(tree.body):
        match body[-1]:
            case ast.Expr(ast.Call(ast.Name("print" | "display"), args, keywords)):
                labels: Any = tuple(
                    position
                    for position, arg in enumerate(args)
                    if isinstance(getattr(arg, "value", None), str)
                )
                body[-1] = call(WITH_PRINT, ast.Constant(labels), *args, keywords=keywords)
            case ast.Expr(value):
                body[-1] = call(WITH_VALUE, value)
            case (
                ast.Assign([ast.Name(name), *_])
                | ast.AugAssign(ast.Name(name))
                | ast.AnnAssign(ast.Name(name), _, ast.expr())
            ):
                body.append(call(WITH_VALUE, ast.Name(name, ast.Load())))


def is_row_selection(code: str) -> bool:
    """Whether the code ends by picking one row with `iloc`."""
    return bool(_ROW_PICK.search(code))


def looks_like_a_row(series: pd.Series[Any], values: Iterable[Any]) -> bool:
    """Whether a Series is named by a row's label, and labelled by the columns of a frame in `values`."""
    if series.name is None or series.index.name is not None or series.index.inferred_type != "string":
        return False
    columns = {column for value in values if isinstance(value, pd.DataFrame) for column in value.columns}
    if series.name in columns:
        return False
    return not isinstance(series.name, str) or not columns.isdisjoint(series.index)

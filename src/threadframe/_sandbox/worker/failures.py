"""Explains a cell's exception so that the model can correct its code."""

from __future__ import annotations

import ast
import re
import traceback
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from threadframe._language.near_matches import closest_matches
from threadframe._sandbox.worker import filters
from threadframe._sandbox.worker.namespace import CELL_FILE

MAX_MESSAGE_CHARS = 600
MAX_LINE_CHARS = 300
MAX_LISTED = 40
MAX_FRAMES = 3
_QUOTED = re.compile(r"'([^']+)'")
_NAMED_COLUMN = re.compile(r"^Columns? not found: ([^']+)$")


def explain(
    error: BaseException, code: str, namespace: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]
) -> str:
    """The error, the cell's lines that led to it, and advice on the likely mistake."""
    lines = [f"{type(error).__name__}: {_message(error)[:MAX_MESSAGE_CHARS]}".removesuffix(": ")]
    line_numbers = [line for frame, line in traceback.walk_tb(error.__traceback__) if _is_cell(frame)]
    if isinstance(error, SyntaxError) and error.filename == CELL_FILE:
        line_numbers = [error.lineno or 0]
    source = re.split(r"\r\n|\r|\n", code)
    for number in dict.fromkeys(line_numbers[:1] + line_numbers[-1:]):
        if 0 < number <= len(source):
            lines.append(f"Line {number}: {source[number - 1].strip()[:MAX_LINE_CHARS]}")
    failing_line = ""
    if line_numbers and 0 < line_numbers[-1] <= len(source):
        failing_line = source[line_numbers[-1] - 1]
    used = _frames_used(code, failing_line, namespace)
    return "\n".join(lines + _advice(error, used, tables, isinstance(namespace.get("sql"), str)))


def _is_cell(frame: Any) -> bool:
    return bool(frame.f_code.co_filename == CELL_FILE)


def _message(error: BaseException) -> str:
    try:
        return str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        return ""


def _advice(
    error: BaseException, used: dict[str, Any], tables: Mapping[str, pd.DataFrame], is_sql_shadowed: bool
) -> list[str]:
    listed_tables = f"Tables: {_list_names(tables)}" if tables else "No table is loaded as a variable."
    if isinstance(error, pd.errors.UndefinedVariableError) and "local variable" not in str(error):
        return _column_advice(_QUOTED.findall(str(error)), used, tables)
    if isinstance(error, NameError):
        name = error.name or "".join(_QUOTED.findall(str(error))[:1])
        lines = [f"Did you mean the table {near}?" for near in closest_matches(name, tables, 1)]
        owners = [table for table, frame in tables.items() if name in frame.columns]
        if owners:
            lines.append(f"{name} is a column: write {owners[0]}[{name!r}].")
        return [*lines, listed_tables]
    if isinstance(error, KeyError) and error.args:
        return _column_advice(_missing_keys(error.args[0]), used, tables)
    if isinstance(error, AttributeError) and re.match(r"'(DataFrame|Series)(GroupBy)?' object", str(error)):
        return _column_advice(_QUOTED.findall(str(error))[-1:], used, tables)
    if isinstance(error, TypeError) and "'str' object is not callable" in str(error) and is_sql_shadowed:
        return ["Your variable sql hides the function. Run `del sql`, and name the text something else."]
    if isinstance(error, pd.errors.MergeError):
        return _column_advice([], used, tables)
    if isinstance(error, ImportError | AttributeError) and re.search("openpyxl|jinja2", str(error)):
        return ["Leave the styling out: sheets are formatted for you."]
    if isinstance(error, ImportError):
        return ["Nothing can be installed. Use pd, np, plt, scipy, statsmodels and the standard library."]
    if isinstance(error, OSError):
        return [
            f"A cell has no files, network or programs; the data is already loaded. {listed_tables}",
            "To give the user a file, use to_csv, to_excel or savefig.",
        ]
    return []


def _missing_keys(key: Any) -> list[Any]:
    """The keys of a KeyError, in which pandas puts either the key itself or a sentence that quotes it."""
    if not isinstance(key, str):
        return [key]
    if match := _NAMED_COLUMN.match(key):
        return [match[1]]
    if re.search(r"not in index|not found|are in the|do not exist", key):
        return _QUOTED.findall(re.sub(r"dtype='\w+'", "", key))
    return [key]


def _column_advice(keys: list[Any], used: dict[str, Any], tables: Mapping[str, pd.DataFrame]) -> list[str]:
    lines = []
    columns = dict.fromkeys(column for frame in used.values() for column in frame.columns)
    for key in keys[:MAX_FRAMES]:
        if not isinstance(key, str):
            continue
        owners = [name for name, table in tables.items() if key in table.columns and name not in used]
        indexed = [name for name, frame in used.items() if key in frame.index.names]
        if indexed:
            lines.append(f"{key!r} is the index of {indexed[0]}: use reset_index() first.")
        elif key in columns:
            lines.append(
                f"{key!r} is not a column at that step: a selection or groupby may have dropped it, "
                "or a merge renamed it with _x and _y."
            )
        elif near := closest_matches(key, columns):
            lines.append(f"Nearest columns to {key!r}: {', '.join(map(repr, near))}.")
        if owners:
            lines.append(f"{key!r} is a column of {_list_names(owners)}.")
        if not (lines or key in columns):
            lines += filters.missing_label_hints(key, used)
    lines += [f"Columns of {name}: {_list_names(frame.columns)}" for name, frame in used.items()]
    return lines


def _frames_used(code: str, failing_line: str, namespace: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """The frames that the failing line names, or else those that the cell names."""
    if not namespace:
        return {}
    named = [node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
    frames = {name: namespace[name] for name in named if isinstance(namespace.get(name), pd.DataFrame)}
    on_line = [name for name in re.findall(r"\w+", failing_line) if name in frames]
    return {name: frames[name] for name in list(dict.fromkeys(on_line or frames))[:MAX_FRAMES]}


def _list_names(names: Iterable[Any]) -> str:
    texts = list(map(str, names))
    more = f" and {len(texts) - MAX_LISTED:,} more" if len(texts) > MAX_LISTED else ""
    return ", ".join(texts[:MAX_LISTED]) + more

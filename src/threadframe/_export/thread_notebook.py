"""Writes a thread as a Jupyter notebook that gives its results again, with no model."""

from __future__ import annotations

import ast
import json
import pprint
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from threadframe._export import thread_markdown
from threadframe._export.cell_runs import CellRun, iter_cell_runs
from threadframe._export.thread_markdown import escape_markdown
from threadframe._export.transcript import Transcript
from threadframe._locations import parse_address
from threadframe._memory.workspace import LAST_RESULT
from threadframe._notices import interface
from threadframe._privacy.guard import Guard
from threadframe._records import Source, strip_read_time, without_definitions
from threadframe._sandbox.cell_syntax import (
    closing_blocks,
    free_names,
    may_draw,
    modified_names,
    strip_formatting_call,
)
from threadframe._text import PSEUDONYM_PATTERN, map_strings
from threadframe._turns import JournalEntry

# The cells share this namespace, and may well assign to `copy`, `range` or `start`.
_SETUP = '''\
from collections.abc import Iterator
from copy import deepcopy as _deepcopy

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from threadframe import read_tables, sql_over


class _Record(dict):
    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]


class _Tables(dict):
    """Lists no table that a combined one holds, but gives it by name."""

    def __init__(self, replay):
        super().__init__({n: replay.copy(t) for n, t in replay.tables.items() if n not in replay.unlisted})
        self.all = replay.tables

    def __missing__(self, name):
        return self.all[name].copy(deep=False)


class _Replay:
    """Gives each cell what the analyst gave it: unchanged tables, earlier results, and its own date."""

    LAZY, PANDAS, PLAIN = (Iterator, range), (pd.DataFrame, pd.Series), (list, dict, set, np.ndarray)

    def __init__(self, names):
        self.names, self.tables, self.results, self.given, self.unlisted = names, {}, {}, {}, ()
        self.sql = None

    def begin(self, today, uses=(), focus=(), events=()):
        today = pd.Timestamp(today)
        thread = _Record(focus=[_Record(f) for f in focus], events=[_Record(e) for e in events], today=today)
        ready = {"today": today, "thread": thread, "tables": _Tables(self), "sql": self.sql}
        for name, value in ready.items():
            if name not in self.names or self.names[name] is self.given.get(name):
                self.names[name] = self.given[name] = value
        self.names.update(self.results)
        self.names.update({name: self.copy(self.names[name]) for name in uses if name in self.names})
        self.names.update({name: self.copy(table) for name, table in self.tables.items()})

    def keep(self, name):
        value = self.names[name]
        value = [*value] if isinstance(value, self.LAZY) else value
        self.results[name] = self.results["last_result"] = self.copy(value)
        return value

    def copy(self, value):
        if isinstance(value, self.PANDAS):
            return value.copy(deep=False)
        return _deepcopy(value) if isinstance(value, self.PLAIN) else value


_replay = _Replay(globals())'''
_KOREAN_FONT = """\
from matplotlib import font_manager

_wanted = ("Malgun Gothic", "Apple SD Gothic Neo", "Noto Sans CJK KR", "Noto Sans KR", "NanumGothic")
try:
    import pylopdf_fonts_ko

    font_manager.fontManager.addfont(pylopdf_fonts_ko.__path__[0] + "/NotoSansKR-Regular.otf")
except ImportError:
    pass
_installed = font_manager.get_font_names()
plt.rcParams["font.family"] = ["DejaVu Sans", *(name for name in _wanted if name in _installed)]"""

_USE_DEFINITIONS = """\
_definitions = {definitions}
_replay.sql.use_definitions(_definitions, today={today!r})
_replay.tables = _replay.sql.tables"""
_TO_MARKDOWN = """\
# As in the sandbox, so that no further library is needed.
pd.DataFrame.to_markdown = pd.Series.to_markdown = lambda self, **options: self.to_string()"""
_WRITES_FILES = re.compile(
    r"\b(to_(csv|excel|json|parquet|pickle|feather|html)|save(fig|txt)?|open|write\w*)\("
)
_SCRATCH = """\
# A cell below writes a file. As in the sandbox, that goes to a temporary folder, away from your own.
import os
import tempfile

_scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.chdir(_scratch.name)"""


def render_thread_notebook(transcript: Transcript) -> Iterator[str]:
    """Yields the notebook's JSON."""
    cells = []
    for index, (kind, text) in enumerate(_notebook_cells(transcript)):
        source = text.splitlines(keepends=True)
        cell: dict[str, Any] = {"cell_type": kind, "id": f"cell-{index}", "metadata": {}, "source": source}
        if kind == "code":
            cell |= {"execution_count": None, "outputs": []}
        cells.append(cell)
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    yield json.dumps(notebook, ensure_ascii=False, indent=1) + "\n"


def _notebook_cells(transcript: Transcript) -> Iterator[tuple[str, str]]:
    """Yields each cell's type and text."""
    runs_by_turn = defaultdict(list)
    for run in iter_cell_runs(transcript.entries, transcript.history):
        runs_by_turn[run.entry.number].append(run)
    yield "markdown", _introduction(transcript)
    yield "code", _SETUP
    all_code = "\n".join(run.code for runs in runs_by_turn.values() for run in runs)
    if may_draw(all_code):
        yield "code", _KOREAN_FONT
    if "to_markdown" in all_code:
        yield "code", _TO_MARKDOWN
    if _WRITES_FILES.search(all_code):
        yield "code", _SCRATCH
    uses_sql = any(cell.queries for entry in transcript.entries for cell in entry.cells)
    uses_sql = uses_sql or any(entry.definitions for entry in transcript.entries)
    last_loading = None
    last_definitions = ""
    variables = {LAST_RESULT}
    for entry in transcript.entries:
        loading = _loading_cells(transcript, entry.number, uses_sql)
        if loading != last_loading:
            yield from loading
            last_loading = loading
            last_definitions = ""
        definitions = _definitions_code(transcript, entry) if uses_sql else ""
        if definitions != last_definitions:
            yield "code", definitions or _USE_DEFINITIONS.format(definitions=[], today=entry.today)
            last_definitions = definitions
        view = transcript.view(entry)
        blocks = [thread_markdown.render_question(view), thread_markdown.render_answer(view)]
        for name in _sources_changed_since(transcript, entry):
            changed = interface.NOTEBOOK_SOURCE_CHANGED(source=escape_markdown(name))
            blocks.append(f"> {changed.text(view.language)}")
        yield "markdown", "\n\n".join(blocks)
        for run in runs_by_turn[entry.number]:
            yield "code", _replayed_code(run, variables, transcript.guard)
            variables |= modified_names(run.code) | {run.result or LAST_RESULT}


def _introduction(transcript: Transcript) -> str:
    language = transcript.language
    blocks = [
        f"# {escape_markdown(transcript.title)}",
        interface.NOTEBOOK_INTRO(period=transcript.period).text(language),
        f"> ⚠ {interface.NOTEBOOK_HAS_NO_SANDBOX().text(language)}",
    ]
    outputs = (outcome.output for entry in transcript.entries for _, outcome in entry.completed_calls())
    if transcript.guard.privacy.was_asked_for or any(re.search(PSEUDONYM_PATTERN, out) for out in outputs):
        blocks.append(f"> ⚠ {interface.NOTEBOOK_READS_REAL_VALUES().text(language)}")
    return "\n\n".join(blocks)


def _loading_cells(transcript: Transcript, turn: int, uses_sql: bool) -> list[tuple[str, str]]:
    """Returns the cells that load the data which this turn had."""
    state = transcript.history.after(turn)
    data = state["origin"].data
    if not data:
        return _dataframe_loading_cells(transcript, list(state["versions"]), uses_sql)
    paths = pprint.pformat(data, width=200, sort_dicts=False)
    unlisted = state["unlisted"]
    if any(map(parse_address, data.values() if isinstance(data, dict) else data)):
        advice = interface.NOTEBOOK_NEEDS_PASSWORD().text(transcript.language)
        return [("markdown", advice), ("code", _sql_loading_code(paths, unlisted))]
    if uses_sql:
        code = _sql_loading_code(paths, unlisted)
    elif unlisted:
        code = f"_replay.tables = read_tables({paths}, combined=True)\n_replay.unlisted = {unlisted}"
    else:
        code = f"_replay.tables = read_tables({paths})"
    return [("code", code)]


def _dataframe_loading_cells(
    transcript: Transcript, tables: list[str], uses_sql: bool
) -> list[tuple[str, str]]:
    """Returns cells that ask the reader for the tables, since DataFrames are not stored."""
    sources = [source for entry in transcript.entries for source in entry.sources]
    servers = {source.table: source.name for source in sources if source.read_at}
    names = [name for name in tables if name not in servers]
    advice = interface.NOTEBOOK_NEEDS_FRAMES(names=", ".join(f"`{name}`" for name in names))
    supplied = ", ".join(f"{name!r}: {name}" for name in names)
    if uses_sql:
        urls = "".join(f", {name!r}: {name!r}" for name in dict.fromkeys(servers.values()))
        code = _sql_loading_code(f"{{{supplied}{urls}}}", [])
    else:
        code = f"_replay.tables = read_tables({{{supplied}}})"
    return [("markdown", advice.text(transcript.language)), ("code", code)]


def _sql_loading_code(data: str, unlisted: list[str]) -> str:
    return (
        f"_replay.sql = sql_over({data})\n_replay.tables, _replay.unlisted = _replay.sql.tables, {unlisted}"
    )


def _definitions_code(transcript: Transcript, entry: JournalEntry) -> str:
    """Returns the cell that applies the definitions as this turn had them, or "" if it had none."""
    wordings = transcript.definitions(transcript.history.after(entry.number)["definitions"])
    fields = [{"name": one.name, "table": one.table, "sql": one.sql} for one in wordings if one.sql]
    if not fields:
        return ""
    return _USE_DEFINITIONS.format(
        definitions=pprint.pformat(fields, width=200, sort_dicts=False), today=entry.today
    )


def _sources_changed_since(transcript: Transcript, entry: JournalEntry) -> Iterator[str]:
    newest = transcript.history.after(transcript.thread.head)["versions"]
    for source in entry.sources:
        if (
            source.table
            and source.table in newest
            and without_definitions(newest[source.table]) != strip_read_time(source.version)
        ):
            yield source.name


def _replayed_code(run: CellRun, variables: set[str], guard: Guard) -> str:
    """Returns a cell's code, between the lines that set up its variables and keep its result."""
    code = _reveal_code(re.sub(r"\r\n?", "\n", run.code), guard).strip("\n")
    arguments = [repr(run.entry.today)]
    if uses := [name for name in free_names(code) if name in variables]:
        arguments.append(f"uses={uses}")
    arguments += [f"{key}={map_strings(value, guard.reveal)!r}" for key, value in (run.thread or {}).items()]
    begin = f"_replay.begin({', '.join(arguments)})"
    if not run.result:
        return f"{begin}\n{code}"
    return f"{begin}\n{_assign_result(code, run.result)}\n_replay.keep({run.result!r})"


def _reveal_code(code: str, guard: Guard) -> str:
    """Puts the real values into code. It uses the syntax tree, as one may hold a quote or a backslash."""
    reveal = guard.reveal
    if reveal(code) == code:
        return code
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            is_query = re.search(r"(?is)\bselect\b.*\bfrom\b", node.value)
            quoted = re.sub(PSEUDONYM_PATTERN, lambda found: reveal(found[0]).replace("'", "''"), node.value)
            node.value = reveal(quoted if is_query else node.value)
        elif isinstance(node, ast.Name) and reveal(node.id) != node.id:
            node.id = guard.real_source(Source("", "", node.id)).table or node.id
    return ast.unparse(tree)


def _assign_result(code: str, name: str) -> str:
    """Returns the code with its closing value assigned to `name`. Its comments and layout stay."""
    lines = code.encode().split(b"\n")  # The parser counts columns in bytes.
    last_statements: list[Any] = [block[-1] for block in closing_blocks(ast.parse(code).body)]
    for closing in sorted(last_statements, key=lambda node: -node.lineno):
        statements = _assignments(closing, ast.get_source_segment(code, closing) or "", name)
        before = lines[closing.lineno - 1][: closing.col_offset]
        after = lines[closing.end_lineno - 1][closing.end_col_offset :]
        between = "; " if before.strip() else f"\n{before.decode()}"
        lines[closing.lineno - 1 : closing.end_lineno] = [before + between.join(statements).encode() + after]
    return b"\n".join(lines).decode()


def _assignments(statement: ast.stmt, source: str, name: str) -> list[str]:
    """Returns the statements that replace a closing statement, and assign its value to `name`."""
    match statement:
        case ast.Expr(ast.Call(ast.Name("print" | "display"), [_, *_]) as call):
            return _assignments_for_print(call, name)
        case ast.Expr(value):
            table = strip_formatting_call(value)
            return [f"{name} = {source if table is value else ast.unparse(table)}"]
        case (
            ast.Assign([ast.Name(variable), *_])
            | ast.AugAssign(ast.Name(variable))
            | ast.AnnAssign(ast.Name(variable), _, ast.expr())
        ):
            return [source, f"{name} = {variable}"]
    return [source]


def _assignments_for_print(call: ast.Call, name: str) -> list[str]:
    """Returns the statements that replace a closing `print`. Each argument is still evaluated once.

    Words that label a value are printed, but are not part of it.
    """
    call.args = list(map(strip_formatting_call, call.args))
    data = [arg for arg in call.args if not isinstance(getattr(arg, "value", None), str)] or call.args
    values = ast.unparse(ast.Tuple(data))
    if any(isinstance(arg, ast.Starred) for arg in data):
        return [f"{name} = {values}", f"{name} = {name} if {name}[1:] else {name}[0]"]
    if len(data) == 1:
        assignment = f"{name} = {ast.unparse(data[0])}"
        stand_ins = {data[0]: ast.Name(name)}
    else:
        assignment = f"{name} = {values}"
        stand_ins = {arg: ast.Name(f"{name}[{index}]") for index, arg in enumerate(data)}
    if data == call.args:
        return [assignment]
    printing = ast.Call(call.func, [stand_ins.get(arg, arg) for arg in call.args], call.keywords)
    return [assignment, ast.unparse(printing)]

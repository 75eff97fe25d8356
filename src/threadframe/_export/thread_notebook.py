"""A thread as a Jupyter notebook that gives its results again, with no model."""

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
from threadframe._privacy.guard import Guard
from threadframe._records import Source, strip_read_time
from threadframe._sandbox.cell_syntax import (
    closing_blocks,
    free_names,
    may_draw,
    modified_names,
    strip_formatting_call,
)
from threadframe._text import PSEUDONYM_PATTERN, map_strings
from threadframe._turns import JournalEntry

_WARNING = (
    "> ⚠ **A language model wrote the code below, and here it runs outside threadframe's sandbox**, with "
    "your files, network and keys in reach. Read it before you run it. `threadframe rerun` runs the same "
    "cells in the sandbox."
)
_PRIVATE = (
    "> ⚠ This thread ran on pseudonyms of its private values, and this notebook reads the real ones. "
    "A cell that sorts by them or takes them apart can give another result."
)
_PASSWORD = (
    "A database's password is not stored. Put it where its driver looks: `PGPASSWORD` or `~/.pgpass`, "
    "`MYSQL_PWD` or `~/.my.cnf`, or `SPARK_CONNECT_AUTHENTICATE_TOKEN`."
)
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
    cells: list[dict[str, Any]] = [
        {"cell_type": kind, "id": f"cell-{place}", "metadata": {}, "source": text.splitlines(keepends=True)}
        | ({"execution_count": None, "outputs": []} if kind == "code" else {})
        for place, (kind, text) in enumerate(_cells(transcript))
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    yield json.dumps(notebook, ensure_ascii=False, indent=1) + "\n"


def _cells(transcript: Transcript) -> Iterator[tuple[str, str]]:
    history = transcript.history
    steps = defaultdict(list)
    for step in iter_cell_runs(transcript.entries, history):
        steps[step.entry.number].append(step)
    outputs = (outcome.output for entry in transcript.entries for _, outcome in entry.completed_calls())
    privacy = transcript.guard.privacy
    private = privacy.was_asked_for or any(re.search(PSEUDONYM_PATTERN, out) for out in outputs)
    about = (
        f"{transcript.period_text}. The answers are as they were given. "
        "The cells work on the files as they are now."
    )
    opening = [f"# {escape_markdown(transcript.title)}", about, _WARNING, *([_PRIVATE] if private else [])]
    yield "markdown", "\n\n".join(opening)
    yield "code", _SETUP
    all_code = "\n".join(step.code for listed in steps.values() for step in listed)
    if may_draw(all_code):
        yield "code", _KOREAN_FONT
    if "to_markdown" in all_code:
        yield "code", _TO_MARKDOWN
    if _WRITES_FILES.search(all_code):
        yield "code", _SCRATCH
    queries = any(cell.queries for entry in transcript.entries for cell in entry.cells)
    loaded = None
    variables = {LAST_RESULT}
    for entry in transcript.entries:
        if (loading := _loading(transcript, entry.number, queries)) != loaded:
            yield from (loaded := loading)
        turn = transcript.turn(entry)
        blocks = [
            thread_markdown.render_question(turn),
            thread_markdown.render_answer(turn),
            *_changed_since(transcript, entry),
        ]
        yield "markdown", "\n\n".join(blocks)
        for step in steps[entry.number]:
            yield "code", _code(step, variables, transcript.guard)
            variables |= modified_names(step.code) | {step.result or LAST_RESULT}


def _loading(transcript: Transcript, turn: int, queries: bool) -> list[tuple[str, str]]:
    state = transcript.history.after(turn)
    if data := state["origin"].data:
        paths = pprint.pformat(data, width=200, sort_dicts=False)
        if any(map(parse_address, data.values() if isinstance(data, dict) else data)):
            return [("markdown", _PASSWORD), ("code", _with_sql(paths, state["unlisted"]))]
        if queries:
            return [("code", _with_sql(paths, state["unlisted"]))]
        if not (unlisted := state["unlisted"]):
            return [("code", f"_replay.tables = read_tables({paths})")]
        return [
            ("code", f"_replay.tables = read_tables({paths}, combined=True)\n_replay.unlisted = {unlisted}")
        ]
    read = [source for entry in transcript.entries for source in entry.sources if source.read_at]
    servers = {source.table: source.name for source in read}
    names = [name for name in state["versions"] if name not in servers]
    advice = (
        "This thread ran on DataFrames in memory, which are not stored. Before the next cell, assign a "
        f"DataFrame or a file's path to each of: {', '.join(f'`{name}`' for name in names)}."
    )
    supplied = ", ".join(f"{name!r}: {name}" for name in names)
    if queries:
        urls = "".join(f", {name!r}: {name!r}" for name in dict.fromkeys(servers.values()))
        return [("markdown", advice), ("code", _with_sql(f"{{{supplied}{urls}}}", []))]
    return [("markdown", advice), ("code", f"_replay.tables = read_tables({{{supplied}}})")]


def _with_sql(data: str, unlisted: list[str]) -> str:
    return (
        f"_replay.sql = sql_over({data})\n_replay.tables, _replay.unlisted = _replay.sql.tables, {unlisted}"
    )


def _changed_since(transcript: Transcript, entry: JournalEntry) -> list[str]:
    newest = transcript.history.after(transcript.thread.head)["versions"]
    changed = [
        s.name
        for s in entry.sources
        if s.table and s.table in newest and newest[s.table] != strip_read_time(s.version)
    ]
    return [
        f"> {escape_markdown(name)} changed later, so the cell may give another result." for name in changed
    ]


def _code(step: CellRun, variables: set[str], guard: Guard) -> str:
    code = _revealed(re.sub(r"\r\n?", "\n", step.code), guard).strip("\n")
    arguments = [repr(step.entry.today)]
    if uses := [name for name in free_names(code) if name in variables]:
        arguments.append(f"uses={uses}")
    arguments += [f"{key}={map_strings(value, guard.reveal)!r}" for key, value in (step.thread or {}).items()]
    begin = f"_replay.begin({', '.join(arguments)})"
    if not step.result:
        return f"{begin}\n{code}"
    return f"{begin}\n{_naming_result(code, step.result)}\n_replay.keep({step.result!r})"


def _revealed(code: str, guard: Guard) -> str:
    """Through the syntax tree, since a real value may hold a quote or a backslash."""
    if (reveal := guard.reveal)(code) == code:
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


def _naming_result(code: str, name: str) -> str:
    """The code, with its closing value assigned to `name`. Its comments and layout stay."""
    lines = code.encode().split(b"\n")  # The parser counts columns in bytes.
    closing: Any
    for closing in sorted(
        (block[-1] for block in closing_blocks(ast.parse(code).body)), key=lambda node: -node.lineno
    ):
        statements = _assigning(closing, ast.get_source_segment(code, closing) or "", name)
        before = lines[closing.lineno - 1][: closing.col_offset]
        after = lines[closing.end_lineno - 1][closing.end_col_offset :]
        between = "; " if before.strip() else f"\n{before.decode()}"
        lines[closing.lineno - 1 : closing.end_lineno] = [before + between.join(statements).encode() + after]
    return b"\n".join(lines).decode()


def _assigning(statement: ast.stmt, source: str, name: str) -> list[str]:
    match statement:
        case ast.Expr(ast.Call(ast.Name("print" | "display"), [_, *_]) as call):
            return _assigning_printed(call, name)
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


def _assigning_printed(call: ast.Call, name: str) -> list[str]:
    """Each argument is still evaluated once. Words that label a value are printed, but are not part of it."""
    call.args = list(map(strip_formatting_call, call.args))
    data = [arg for arg in call.args if not isinstance(getattr(arg, "value", None), str)] or call.args
    values = ast.unparse(ast.Tuple(data))
    if any(isinstance(arg, ast.Starred) for arg in data):
        return [f"{name} = {values}", f"{name} = {name} if {name}[1:] else {name}[0]"]
    assignment = f"{name} = {values if data[1:] else ast.unparse(data[0])}"
    if data == call.args:
        return [assignment]
    kept = {arg: ast.Name(f"{name}[{place}]" if data[1:] else name) for place, arg in enumerate(data)}
    return [assignment, ast.unparse(ast.Call(call.func, [kept.get(a, a) for a in call.args], call.keywords))]

"""Runs one cell, in the process that is thrown away afterwards."""

from __future__ import annotations

import ast
import builtins
import contextlib
import sys
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from threadframe._notices import cells
from threadframe._notices.notice import Notice
from threadframe._sandbox import cell_syntax
from threadframe._sandbox.cell_records import RESULT_ALLOWANCE_BYTES, CellResult, Variable, join_inflation
from threadframe._sandbox.codec import replies
from threadframe._sandbox.codec.encoding import Encoder
from threadframe._sandbox.codec.sizes import quota_bytes, unpacked_bytes
from threadframe._sandbox.worker import (
    blanks,
    charts,
    closing,
    display,
    failures,
    files,
    filters,
    joins,
    masked_text,
    selections,
    watches,
)
from threadframe._sandbox.worker.namespace import CELL_FILE, Namespace, Tables
from threadframe._sandbox.worker.queries import Sql
from threadframe._text import format_count, join_lines

_WARM_UP_CODE = "n = t[t['a'] == 'x'].groupby('a')['b'].sum()\nt.merge(t, on='a').sort_values('a')"
SHORT_WARM_UP_CODE = "t[t['a'] == 'x']"


def prepare() -> None:
    """Sets pandas up and installs the watchers. It runs once in the warm worker, so no cell pays for it."""
    warnings.simplefilter("ignore")
    pa.set_cpu_count(1)
    # For tables that reach the output as text, such as inside an f-string.
    np.set_printoptions(suppress=True, legacy="1.25", formatter={"float_kind": display.number})
    pd.set_option("display.float_format", display.number)
    pd.set_option("display.max_columns", None)
    pd.set_option("display.width", 10_000)
    pd.set_option("display.max_colwidth", display.MAX_FIELD_CHARS)
    # Models print tables this way by habit, and pandas needs a further library for it.
    table_class: Any
    for table_class in (pd.DataFrame, pd.Series):
        table_class.to_markdown = lambda self, **options: display.show(self)
    watches.start()
    files.watch()
    warm_up(_WARM_UP_CODE)  # pandas imports much on first use.


def warm_up(code: str) -> None:
    """Runs code as a cell over a tiny table `t`, and discards the result."""
    request = {
        "code": code,
        "variables": [],
        "thread": {},
        "room_bytes": 1 << 20,
        "memory_mb": 0,
        "file_bytes": 0,
        "unlisted": [],
    }
    run(request, [], {"t": pd.DataFrame({"a": ["x", "y"], "b": [1, 2]})})


def run(
    request: Any, parts: list[bytearray], tables: Mapping[str, pd.DataFrame], sql: Sql | None = None
) -> tuple[Any, list[bytes]]:
    """Runs the cell of the host's request, whose stored variables are `parts`, and returns the reply."""
    try:
        result = _Cell(request, tables, sql).run(dict(zip(request["variables"], parts, strict=True)))
    except MemoryError:
        result = replies.stopped_cell_result(cells.OUT_OF_MEMORY(megabytes=request["memory_mb"]))
    return replies.pack(result)


class Record(dict[str, Any]):
    """A record in `thread`. It reads as `record.value` or `record["value"]`, whichever the model guesses."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no field {name!r}. The fields are: {', '.join(self)}")
        return self[name]


class _Cell:
    """One run of a cell: its namespace, its output, and what the watchers saw of it."""

    def __init__(self, request: Any, tables: Mapping[str, pd.DataFrame], sql: Sql | None) -> None:
        self._request = request
        self._sql = sql
        self._code: str = request["code"]
        self._tables = tables
        self._printed = display.CappedStdout()
        self._notices: list[Notice] = []
        self._value: Any = None
        self._value_is_printed = False
        self._stored_warnings: dict[str, list[list[Any]]] = {}
        self._filters = filters.begin()
        self._selected = selections.begin()
        self._blanks = blanks.begin()
        masked_text.begin(request.get("on_masked_text", "ignore"))

    def run(self, stored: Mapping[str, bytearray]) -> CellResult:
        try:
            tree = ast.parse(self._code, CELL_FILE)
            charts.begin_cell(self._code)
            self._namespace = namespace = Namespace(ast.parse(self._code, CELL_FILE))
            closing.capture(tree)
            program = compile(ast.fix_missing_locations(tree), CELL_FILE, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError) as error:
            return CellResult(failures.explain(error, self._code, {}, self._tables), failed=True)
        self._joins = joins.begin(namespace)
        self._fill_namespace(stored)
        files.begin(lambda tables: Encoder(namespace, lenient=True).encode(tables))
        # `query` looks these up in a copy of the globals, where the namespace cannot see it.
        if in_queries := cell_syntax.pandas_query_variables(self._code):
            namespace.read.update(
                (name, None) for name in cell_syntax.free_names(self._code) if name in in_queries
            )
        try:
            with self._capture_output():
                exec(program, namespace)
            read = list(namespace.read)
            for name in read:
                self._joins.restore_warnings(self._stored_warnings.get(name, ()))
            result = self._collect_result(stored)
        except MemoryError:
            raise
        except BaseException as error:
            read = list(namespace.read)
            result = self._explain_failure(error)
        return replace(
            result,
            notices=(
                *self._joins.notices(),
                *self._blanks.notices(),
                *watches.notices(),
                *masked_text.notices(),
                *self._notices,
            ),
            inflated=() if result.failed else tuple(map(join_inflation, self._joins.inflation_warnings())),
            hints=self._filters.hints(self._tables),
            conditions=tuple(self._selected),
            tables_read=tuple(name for name in read if name in self._tables),
            variables_read=tuple(name for name in read if name in stored),
        )

    def _explain_failure(self, error: BaseException) -> CellResult:
        output = failures.explain(error, self._code, dict(self._namespace.items()), self._tables)
        # The error comes first, since a long output is clipped from the end.
        if printed := display.clip(self._printed.text(), display.MAX_CHARS // 4):
            output += f"\nPrinted before that:\n{printed}"
        return CellResult(output, failed=True)

    def _fill_namespace(self, stored: Mapping[str, bytearray]) -> None:
        namespace = self._namespace
        thread = self._request["thread"]
        today = pd.Timestamp(thread["today"]) if thread.get("today") else pd.Timestamp.now().normalize()
        lists = {key: [Record(item) for item in thread.get(key, ())] for key in ("focus", "events")}
        predefined = {
            "pd": pd,
            "np": np,
            "sql": self._sql,
            "today": today,
            "thread": Record(lists, today=today),
            "tables": Tables(self._tables, self._request["unlisted"], namespace.read),
        }
        if plt := sys.modules.get("matplotlib.pyplot"):
            predefined["plt"] = plt
        for name, value in predefined.items():
            namespace.provide(name, value)
        for name, table in self._tables.items():
            namespace.provide_table(name, table)
        for name, data in stored.items():
            try:
                facts = namespace.restore(name, data)
                self._joins.restore_repeats(namespace.provided[name], facts.get("repeats"))
                self._stored_warnings[name] = facts.get("inflated") or []
            except MemoryError:
                raise
            except Exception as error:
                self._notices.append(cells.VARIABLE_NOT_RESTORED(name=name, reason=_brief_reason(error)))

    @contextlib.contextmanager
    def _capture_output(self) -> Iterator[None]:
        def print_readably(*values: Any, **options: Any) -> None:
            if options.get("file") in (None, self._printed):
                values = tuple(self._printed_text(value, position) for position, value in enumerate(values))
            print(*values, **options)

        def close_with(value: Any) -> None:
            self._value = value

        def close_with_print(label_positions: tuple[int, ...], /, *values: Any, **options: Any) -> None:
            data = [value for position, value in enumerate(values) if position not in label_positions]
            data = data or list(values)
            if len(data) == 1:
                self._value = data[0]
            else:
                self._value = tuple(data) or None
            self._value_is_printed = True
            print_readably(*values, **options)

        self._namespace["__builtins__"] = vars(builtins) | {
            "print": print_readably,
            "display": print_readably,
            "sum": joins.builtin_sum,
            closing.WITH_VALUE: close_with,
            closing.WITH_PRINT: close_with_print,
        }
        printed: Any = self._printed
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            try:
                yield
            except SystemExit as stop:
                if stop.code:
                    raise

    def _printed_text(self, value: Any, position: int) -> str:
        if isinstance(value, str):
            return value
        text = self._show(value)
        if position > 0 and isinstance(value, pd.DataFrame | pd.Series):
            return f"\n{text}"  # A table's header would not line up after a label.
        return text

    def _is_record(self, value: Any) -> bool:
        """Whether the value is one row of a table, as a Series."""
        if not isinstance(value, pd.Series):
            return False
        picked = value is self._value and closing.is_row_selection(self._code)
        return picked or closing.looks_like_a_row(value, self._namespace.values())

    def _show(self, value: Any) -> str:
        if self._is_record(value):
            row = value.to_frame().T
            value = row.reset_index(drop=True) if pd.api.types.is_integer(value.name) else row
        tables = self._tables.values()
        if isinstance(value, pd.Series) and display.has_row_numbers_of(
            value, self._namespace.values(), tables
        ):
            value = value.reset_index(drop=True)
        return display.show(value, tables)

    def _closing_value(self) -> Any:
        """The cell's result, or None if it ended with no data. A lazy sequence is read out."""
        value = self._value
        if _is_handle(value):
            return None
        is_lazy = isinstance(value, Iterator | range) and not hasattr(value, "read")
        is_variable = any(value is variable for variable in self._namespace.values())
        if is_lazy and not is_variable and not self._value_is_printed:
            return list(value)
        return value

    def _collect_result(self, stored: Mapping[str, bytearray]) -> CellResult:
        value = self._closing_value()
        shown = [self._printed.text()]
        if value is not None and not self._value_is_printed:
            shown.append(self._show(value))
        drawn, chart_notices = charts.collect()
        written, file_notices = files.collect(self._request["file_bytes"])
        self._notices += [*chart_notices, *file_notices]
        if drawn:
            shown.append(f"[{format_count(len(drawn), 'chart')} drawn and shown to the user]")
        output = join_lines(*shown)
        if not (output or written):
            output = "[No output. End the cell with an expression to see its value.]"
        result = None if value is None else self._keep_result(value)
        saved, unsaved = self._save_variables(value, result)
        deleted = [
            name for name in stored if name in self._namespace.provided and name not in self._namespace
        ]
        return CellResult(
            output,
            result=result,
            unkept=value is not None and result is None,
            saved=saved,
            deleted=(*deleted, *unsaved),
            charts=drawn,
            files=written,
        )

    def _store(self, value: Any, lenient: bool = False) -> Variable:
        repeats = self._joins.repeats_to_store(value)
        # A joined table is not wrong in itself, and a later cell may add it up rightly.
        inflated = [] if repeats else self._joins.warnings_to_store(value)
        return self._namespace.store(
            value, lenient=lenient, record=self._is_record(value), repeats=repeats, inflated=inflated
        )

    def _keep_result(self, value: Any) -> Variable | None:
        try:
            result = self._store(value, lenient=True)
        except Exception as error:
            self._notices.append(cells.RESULT_NOT_KEPT(reason=_brief_reason(error)))
            return None
        size = unpacked_bytes(result.data)
        if size > max(self._request["room_bytes"], RESULT_ALLOWANCE_BYTES):
            self._notices.append(cells.RESULT_TOO_LARGE(size=size))
            return None
        return result

    def _save_variables(
        self, closing_value: Any, result: Variable | None
    ) -> tuple[dict[str, Variable], list[str]]:
        """Encodes the variables that the cell changed. Returns those that fit, and the others' names."""
        saved: dict[str, Variable] = {}
        unsaved = []
        encoded: dict[int, Variable] = {}
        if result and isinstance(closing_value, pd.DataFrame | pd.Series):
            encoded[id(closing_value)] = result
        for name, value in self._namespace.changed().items():
            if name in self._tables:
                self._notices.append(cells.SOURCE_TABLE_CHANGED(table=name))
            elif name in cell_syntax.LIBRARY_ALIASES:
                self._notices.append(cells.VARIABLE_NAMES_LIBRARY(name=name))
            elif _is_handle(value):
                unsaved.append(name)
            elif id(value) in encoded:
                saved[name] = encoded[id(value)]
            else:
                try:
                    saved[name] = encoded[id(value)] = self._store(value)
                except Exception as error:
                    unsaved.append(name)
                    self._notices.append(cells.VARIABLE_NOT_SAVED(name=name, reason=_brief_reason(error)))
        for name in _names_over_quota(saved, result, self._request["room_bytes"]):
            unsaved.append(name)
            variable = saved.pop(name)
            self._notices.append(cells.VARIABLE_TOO_LARGE(name=name, size=unpacked_bytes(variable.data)))
        return saved, unsaved


def _names_over_quota(variables: dict[str, Variable], result: Variable | None, room_bytes: int) -> list[str]:
    """The variables that do not fit beside the result, if the smallest go first. Equal ones count once."""
    over = []
    kept = {result.data} if result else set()
    bytes_left = room_bytes - sum(map(quota_bytes, kept))
    for name, variable in sorted(variables.items(), key=lambda item: quota_bytes(item[1].data)):
        needed = 0 if variable.data in kept else quota_bytes(variable.data)
        if unpacked_bytes(variable.data) > room_bytes or needed > bytes_left:
            over.append(name)
        else:
            kept.add(variable.data)
            bytes_left -= needed
    return over


def _is_handle(value: Any) -> bool:
    return charts.is_drawing(value) or files.is_handle(value)


def _brief_reason(error: Exception) -> str:
    return str(error).partition("\n")[0][:200] or type(error).__name__

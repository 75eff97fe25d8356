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
from threadframe._sandbox.cell_records import RESULT_ALLOWANCE_BYTES, CellResult, Variable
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

_REHEARSAL = "n = t[t['a'] == 'x'].groupby('a')['b'].sum()\nt.merge(t, on='a').sort_values('a')"
SHORT_WARM_UP_CODE = "t[t['a'] == 'x']"


def prepare() -> None:
    """Done once in the warm worker, so that no cell pays for it."""
    warnings.simplefilter("ignore")
    pa.set_cpu_count(1)
    # For tables that reach the output as text, such as inside an f-string.
    np.set_printoptions(suppress=True, legacy="1.25", formatter={"float_kind": display.number})
    pd.set_option("display.float_format", display.number)
    pd.set_option("display.max_columns", None)
    pd.set_option("display.width", 10_000)
    pd.set_option("display.max_colwidth", display.MAX_FIELD_CHARS)
    # Models print tables this way by habit, and pandas needs a further library for it.
    tables: Any
    for tables in (pd.DataFrame, pd.Series):
        tables.to_markdown = lambda self, **options: display.show(self)
    watches.start()
    files.watch()
    warm_up(_REHEARSAL)  # pandas imports much on first use.


def warm_up(code: str) -> None:
    request = {"code": code, "variables": [], "thread": {}, "room_bytes": 1 << 20, "memory_mb": 0}
    request |= {"file_bytes": 0, "unlisted": []}
    run(request, [], {"t": pd.DataFrame({"a": ["x", "y"], "b": [1, 2]})})


def run(
    request: Any, parts: list[bytearray], tables: Mapping[str, pd.DataFrame], sql: Sql | None = None
) -> tuple[Any, list[bytes]]:
    try:
        result = _Cell(request, tables, sql).run(dict(zip(request["variables"], parts, strict=True)))
    except MemoryError:
        result = replies.stopped_cell_result(cells.OUT_OF_MEMORY(megabytes=request["memory_mb"]))
    return replies.pack(result)


class Record(dict[str, Any]):
    """Read as `record.value` or as `record["value"]`, whichever the model guesses."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no field {name!r}. The fields are: {', '.join(self)}")
        return self[name]


class _Cell:
    def __init__(self, request: Any, tables: Mapping[str, pd.DataFrame], sql: Sql | None) -> None:
        self._request, self._sql = request, sql
        self._code: str = request["code"]
        self._tables = tables
        self._printed = display.Printed()
        self._notices: list[Notice] = []
        self._value: Any = None
        self._value_is_printed = False
        self._inflated: dict[str, list[list[str]]] = {}
        self._filters = filters.begin()
        self._selected = selections.begin()
        self._blanks = blanks.begin()
        masked_text.begin(request.get("on_masked_text", "ignore"))

    def run(self, stored: Mapping[str, bytearray]) -> CellResult:
        try:
            tree = ast.parse(self._code, CELL_FILE)
            self._namespace = namespace = Namespace(ast.parse(self._code, CELL_FILE))
            closing.capture(tree)
            program = compile(ast.fix_missing_locations(tree), CELL_FILE, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError) as error:
            return CellResult(failures.explain(error, self._code, {}, self._tables), failed=True)
        self._joins = joins.begin(namespace)
        self._fill(stored)
        files.begin(lambda tables: Encoder(namespace, lenient=True).encode(tables))
        # `query` looks these up in a copy of the globals, where the namespace cannot see it.
        if in_queries := cell_syntax.pandas_query_variables(self._code):
            namespace.read.update(
                (name, None) for name in cell_syntax.free_names(self._code) if name in in_queries
            )
        try:
            with self._capturing():
                exec(program, namespace)
            read = list(namespace.read)
            for inflation in (each for name in read for each in self._inflated.get(name, ())):
                self._joins.warn_again(*inflation)
            result = self._succeed(stored)
        except MemoryError:
            raise
        except BaseException as error:
            read = list(namespace.read)
            explanation = failures.explain(error, self._code, dict(namespace.items()), self._tables)
            printed = display.clip(self._printed.text(), display.MAX_CHARS // 4)
            # The error comes first, since a long output is clipped from the end.
            result = CellResult(explanation + (f"\nPrinted before that:\n{printed}" if printed else ""), True)
        return replace(
            result,
            notices=(
                *self._joins.notices(),
                *self._blanks.notices(),
                *watches.notices(),
                *masked_text.notices(),
                *self._notices,
            ),
            inflated=() if result.failed else tuple(self._joins.inflated()),
            hints=self._filters.hints(self._tables),
            conditions=tuple(self._selected),
            tables_read=tuple(name for name in read if name in self._tables),
            variables_read=tuple(name for name in read if name in stored),
        )

    def _fill(self, stored: Mapping[str, bytearray]) -> None:
        namespace, thread = self._namespace, self._request["thread"]
        today = pd.Timestamp(thread["today"]) if thread.get("today") else pd.Timestamp.now().normalize()
        lists = {key: [Record(item) for item in thread.get(key, ())] for key in ("focus", "events")}
        ready = {"pd": pd, "np": np, "sql": self._sql, "today": today, "thread": Record(lists, today=today)}
        ready["tables"] = Tables(self._tables, self._request["unlisted"], namespace.read)
        if plt := sys.modules.get("matplotlib.pyplot"):
            ready["plt"] = plt
        for name, value in ready.items():
            namespace.give(name, value)
        for name, table in self._tables.items():
            namespace.give_table(name, table)
        for name, data in stored.items():
            try:
                facts = namespace.restore(name, data)
                self._joins.recall(namespace.given[name], facts.get("repeats"))
                self._inflated[name] = facts.get("inflated") or []
            except MemoryError:
                raise
            except Exception as error:
                self._notice(
                    f"The variable {name} could not be restored ({_brief(error)}). Compute it again."
                )

    @contextlib.contextmanager
    def _capturing(self) -> Iterator[None]:
        def print_readably(*values: Any, **options: Any) -> None:
            if options.get("file") in (None, self._printed):
                texts = [value if isinstance(value, str) else self._show(value) for value in values]
                # A table's header would not line up after a label.
                values = tuple(
                    f"\n{text}" if place and isinstance(value, pd.DataFrame | pd.Series) else text
                    for place, (value, text) in enumerate(zip(values, texts, strict=True))
                )
            print(*values, **options)

        def close_with(value: Any) -> None:
            self._value = value

        def close_with_print(labels: tuple[int, ...], /, *values: Any, **options: Any) -> None:
            data = [value for place, value in enumerate(values) if place not in labels] or list(values)
            self._value, self._value_is_printed = data[0] if len(data) == 1 else tuple(data) or None, True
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

    def _is_record(self, value: Any) -> bool:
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

    def _succeed(self, stored: Mapping[str, bytearray]) -> CellResult:
        value = None if charts.is_drawing(self._value) or files.is_handle(self._value) else self._value
        if isinstance(value, Iterator | range) and not self._value_is_printed and not hasattr(value, "read"):
            value = value if any(value is each for each in self._namespace.values()) else list(value)
        shown = [self._printed.text(), "" if value is None or self._value_is_printed else self._show(value)]
        drawn, chart_notices = charts.collect()
        written, file_notices = files.collect(self._request["file_bytes"])
        self._notices += [*chart_notices, *file_notices]
        if drawn:
            shown.append(f"[{len(drawn)} chart{'s' * (len(drawn) > 1)} drawn and shown to the user]")
        result = None if value is None else self._keep_result(value)
        saved, unsaved = self._save(value, result)
        return CellResult(
            "\n".join(filter(None, shown))
            or ("" if written else "[No output. End the cell with an expression to see its value.]"),
            result=result,
            unkept=value is not None and result is None,
            saved=saved,
            deleted=(
                *(n for n in stored if n in self._namespace.given and n not in self._namespace),
                *unsaved,
            ),
            charts=drawn,
            files=written,
        )

    def _store(self, value: Any, lenient: bool = False) -> Variable:
        repeats = self._joins.repeats(value)
        # A joined table is not wrong in itself, and a later cell may add it up rightly.
        inflated = [] if repeats else self._joins.inflated_in(value)
        return self._namespace.store(
            value, lenient=lenient, record=self._is_record(value), repeats=repeats, inflated=inflated
        )

    def _keep_result(self, value: Any) -> Variable | None:
        try:
            result = self._store(value, lenient=True)
        except Exception as error:
            self._notice(f"The result could not be kept for later cells ({_brief(error)}).")
            return None
        if unpacked_bytes(result.data) > max(self._request["room_bytes"], RESULT_ALLOWANCE_BYTES):
            self._notice(f"The result was not kept for later cells: {_too_large(result)}.")
            return None
        return result

    def _save(self, last: Any, result: Variable | None) -> tuple[dict[str, Variable], list[str]]:
        candidates: dict[str, Variable] = {}
        unsaved = []
        encoded = {id(last): result} if result and isinstance(last, pd.DataFrame | pd.Series) else {}
        for name, value in self._namespace.changed().items():
            if name in self._tables:
                self._notice(
                    f"{name} is a source table, so the change to it lasted for this cell only. "
                    "Use another name to keep a changed copy."
                )
            elif name in cell_syntax.LIBRARY_ALIASES:
                self._notice(f"The variable {name} was not saved: that name is kept for the library.")
            elif charts.is_drawing(value) or files.is_handle(value):
                unsaved.append(name)
            elif id(value) in encoded:
                candidates[name] = encoded[id(value)]
            else:
                try:
                    candidates[name] = encoded[id(value)] = self._store(value)
                except Exception as error:
                    unsaved.append(name)
                    self._notice(f"The variable {name} could not be saved ({_brief(error)}).")
        room = self._request["room_bytes"]
        kept = {result.data} if result else set()
        left = room - sum(map(quota_bytes, kept))
        for name, variable in sorted(candidates.items(), key=lambda item: quota_bytes(item[1].data)):
            more = 0 if variable.data in kept else quota_bytes(variable.data)
            if unpacked_bytes(variable.data) > room or more > left:
                unsaved.append(name)
                self._notice(f"The variable {name} was not saved: {_too_large(candidates.pop(name))}.")
            else:
                kept.add(variable.data)
                left -= more
        return candidates, unsaved

    def _notice(self, message: str) -> None:
        self._notices.append(Notice("variable", message))


def _too_large(variable: Variable) -> str:
    return (
        f"its {unpacked_bytes(variable.data):,} bytes would take this cell over the limit for variables "
        "(THREADFRAME_MAX_VARIABLES_MB)"
    )


def _brief(error: Exception) -> str:
    return str(error).partition("\n")[0][:200] or type(error).__name__

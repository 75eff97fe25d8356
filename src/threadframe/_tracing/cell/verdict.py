"""Decide how much of a cell's output came from the data, and how much the model merely typed."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal

from threadframe._tracing.answer.quantities import Quantity, read_quantities
from threadframe._tracing.answer.tracer import Evidence, unknown_literals
from threadframe._tracing.cell.data_flow import CellTooComplex, DataFlowAnalyzer
from threadframe._tracing.cell.provenance import HardcodedNumber, Provenance

BLANK = "?"
"""Replaces each character of an unsupported number, so that a table's columns stay aligned."""


@dataclass(frozen=True)
class Verdict:
    evidence: str
    """The output with its unsupported numbers blanked; empty when nothing in it counts."""
    grounded: frozenset[str]
    """The names that the cell assigned or changed, and that hold data or supported numbers."""
    result_grounded: bool


def judge_cell(
    code: str,
    output: str,
    grounded: Callable[[str], bool],
    known: Callable[[], Iterable[Evidence]],
    imported: Callable[[str], bool] = lambda name: False,
    sql: Provenance | None = None,
) -> Verdict:
    """Judge a cell that ran.

    `grounded(name)` says whether a name from before the cell is a source table or derives from one.
    `known()` yields the evidence so far, and is called only when the cell's values hold typed numbers.
    `imported(name)` says whether a grounded name is only a library or a part of one, and so holds no data.
    `sql` is the origin of what the cell's queries gave, if it made any.
    """
    flow = DataFlowAnalyzer(grounded, imported, sql)
    try:
        with warnings.catch_warnings():
            # An invalid escape in the model's code is not the caller's concern.
            warnings.simplefilter("ignore")
            tree = ast.parse(code)
        flow.run(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError, CellTooComplex):
        return Verdict("", frozenset(), False)

    shown = [*flow.printed, flow.result]
    needed = {
        size
        for origin in (*shown, *flow.names.values())
        for typed in origin.typed
        for size in typed.needs or ()
    }
    unknown = unknown_literals(needed, known()) if needed else set()
    return Verdict(
        _evidence(output, shown, unknown),
        frozenset(name for name, origin in flow.names.items() if _is_grounded(origin, unknown)),
        _has_source(flow.result, unknown) and _is_grounded(flow.result, unknown),
    )


def _unsupported(origin: Provenance, unknown: set[Decimal]) -> list[HardcodedNumber]:
    # Retyped rows do not count even when every number in them is right: rows may have been left out.
    return [
        typed
        for typed in origin.typed
        if typed.needs is None or typed.needs & unknown or (typed.in_rows and not origin.data)
    ]


def _has_source(origin: Provenance, unknown: set[Decimal]) -> bool:
    return origin.data or len(_unsupported(origin, unknown)) < len(origin.typed)


def _is_grounded(origin: Provenance, unknown: set[Decimal]) -> bool:
    """A table stays grounded when a typed threshold is added; a list with a typed number does not."""
    unsupported = _unsupported(origin, unknown)
    if not origin.data:
        return not unsupported
    return not any(
        typed.size is None or (origin.bundle and not (typed.before or typed.after)) for typed in unsupported
    )


def _evidence(output: str, shown: list[Provenance], unknown: set[Decimal]) -> str:
    unsupported = {typed for origin in shown for typed in _unsupported(origin, unknown)}
    if not any(_has_source(origin, unknown) for origin in shown):
        return ""
    if not unsupported:
        return output
    if any(typed.size is None for typed in unsupported):
        # Some number in the output is unsupported, and there is no telling which.
        return ""
    quantities = read_quantities(output)
    characters = list(output)
    for typed in unsupported:
        echoes = [quantity for quantity in quantities if _echoes(quantity, typed)]
        in_context = [
            quantity
            for quantity in echoes
            if output.endswith(typed.before, 0, quantity.start)
            and output.startswith(typed.after, quantity.end)
        ]
        for quantity in in_context or echoes:
            characters[quantity.start : quantity.end] = BLANK * (quantity.end - quantity.start)
    return "".join(characters)


def _echoes(quantity: Quantity, typed: HardcodedNumber) -> bool:
    """Whether `quantity` is the typed number, perhaps formatted to fewer digits or as a percentage."""
    assert typed.size is not None
    reading = quantity.readings[0]
    sizes = [typed.size, typed.size * 100] if reading.percent else [typed.size]
    margin = reading.step / 2 if reading.size >= 10 * reading.step else 0
    return any(abs(size - reading.size) <= margin for size in sizes)

"""Decides how much of a cell's output came from the data, and how much the model hardcoded."""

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
    """What a cell's output and variables can be trusted for. A grounded value can support a number."""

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
    """Decides which numbers in the output of a cell that ran count as evidence.

    `grounded(name)` says whether a name from before the cell is a source table or derives from one.
    `known()` yields the evidence so far, and is called only when the cell's values hold hardcoded numbers.
    `imported(name)` says whether a grounded name is only a library or a part of one, and so holds no data.
    `sql` is the provenance of what the cell's queries gave, if it made any.
    """
    flow = DataFlowAnalyzer(grounded, imported, sql)
    try:
        with warnings.catch_warnings():
            # An invalid escape in the model's code is not the caller's concern.
            warnings.simplefilter("ignore")
            tree = ast.parse(code)
        flow.run(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError, CellTooComplex):
        return Verdict(evidence="", grounded=frozenset(), result_grounded=False)

    shown = [*flow.printed, flow.result]
    numbers = [number for origin in (*shown, *flow.names.values()) for number in origin.hardcoded]
    literals = {literal for number in numbers for literal in number.literals or ()}
    unknown = unknown_literals(literals, known()) if literals else set()
    return Verdict(
        evidence=_blank_unsupported(output, shown, unknown),
        grounded=frozenset(name for name, origin in flow.names.items() if _is_grounded(origin, unknown)),
        result_grounded=_has_source(flow.result, unknown) and _is_grounded(flow.result, unknown),
    )


def _unsupported_numbers(origin: Provenance, unknown: set[Decimal]) -> list[HardcodedNumber]:
    # A hardcoded table does not count even when every number in it is right: rows may have been left out.
    return [
        number
        for number in origin.hardcoded
        if number.literals is None or number.literals & unknown or (number.in_table and not origin.has_data)
    ]


def _has_source(origin: Provenance, unknown: set[Decimal]) -> bool:
    """Whether a value holds data, or at least one number that has evidence."""
    return origin.has_data or len(_unsupported_numbers(origin, unknown)) < len(origin.hardcoded)


def _is_grounded(origin: Provenance, unknown: set[Decimal]) -> bool:
    """Whether a later cell may treat the value as data.

    A table stays grounded when a hardcoded threshold is added. A list with a hardcoded number does not.
    """
    unsupported = _unsupported_numbers(origin, unknown)
    if not origin.has_data:
        return not unsupported
    return not any(
        number.size is None or (origin.is_container and not (number.before or number.after))
        for number in unsupported
    )


def _blank_unsupported(output: str, shown: list[Provenance], unknown: set[Decimal]) -> str:
    unsupported = {number for origin in shown for number in _unsupported_numbers(origin, unknown)}
    if not any(_has_source(origin, unknown) for origin in shown):
        return ""
    if not unsupported:
        return output
    if any(number.size is None for number in unsupported):
        # Some number in the output is unsupported, and there is no telling which.
        return ""
    quantities = read_quantities(output)
    characters = list(output)
    for number in unsupported:
        printed = [quantity for quantity in quantities if _is_printed_form(quantity, number)]
        in_context = [
            quantity
            for quantity in printed
            if output.endswith(number.before, 0, quantity.start)
            and output.startswith(number.after, quantity.end)
        ]
        for quantity in in_context or printed:
            characters[quantity.start : quantity.end] = BLANK * (quantity.end - quantity.start)
    return "".join(characters)


def _is_printed_form(quantity: Quantity, number: HardcodedNumber) -> bool:
    """Whether `quantity` is the hardcoded number, perhaps with fewer digits or as a percentage."""
    assert number.size is not None
    reading = quantity.readings[0]
    sizes = [number.size, number.size * 100] if reading.percent else [number.size]
    margin = reading.step / 2 if reading.size >= 10 * reading.step else 0
    return any(abs(size - reading.size) <= margin for size in sizes)

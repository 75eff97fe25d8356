"""Keeps from the user a figure that a join multiplied, once the model has put it right."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from threadframe._records import Notice
from threadframe._turns import CellReport, Exchange, Outcome


def without_corrected_cells(turn: Exchange) -> Exchange:
    """The turn, in which an inflated cell that a later one corrected is not shown and supports no number."""
    cells = [(call.args["code"], each.cell) for call, each in turn.done() if each.cell and not each.failed]
    corrected = [
        cell for at, (_, cell) in enumerate(cells) if cell.inflated and _corrects(cells[at + 1 :], cell)
    ]

    def marked(outcome: Outcome) -> Outcome:
        if outcome.cell and any(outcome.cell is cell for cell in corrected):
            return replace(outcome, cell=replace(outcome.cell, supporting=True), evidence="")
        return outcome

    steps = tuple(replace(step, outcomes=tuple(map(marked, step.outcomes))) for step in turn.steps)
    return replace(turn, steps=steps) if corrected else turn


def inflation_warnings(turn: Exchange) -> Iterator[Notice]:
    """Those of the cells that the user is shown."""
    for _, outcome in turn.done():
        if outcome.cell and not outcome.cell.supporting:
            yield from (Notice("join", each.message) for each in outcome.cell.inflated)


def _corrects(later: list[tuple[str, CellReport]], cell: CellReport) -> bool:
    """Whether sound cells went back to the columns that it added up, and wrote its files again."""
    sound = [
        (code.casefold(), each)
        for code, each in later
        if not each.inflated and each.versions.keys() & cell.versions.keys()
        if each.kept_as or each.drew or each.delivered
    ]
    # With no column to go by, it is the join that must have been made again.
    wanted = [wrong.column.casefold() or "merge" for wrong in cell.inflated]
    is_redone = all(any(word in code for code, _ in sound) for word in wanted)
    return is_redone and {name for _, each in sound for name in each.delivered} >= set(cell.delivered)

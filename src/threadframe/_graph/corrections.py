"""Keeps from the user a figure that a join multiplied, once the model has put it right."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from threadframe._records import Notice
from threadframe._turns import CellReport, Exchange, Outcome


def without_corrected_cells(turn: Exchange) -> Exchange:
    """The turn, in which an inflated cell that a later one corrected is not shown and supports no number."""
    cells = [outcome.cell for _, outcome in turn.done() if outcome.cell and not outcome.failed]
    corrected = [cell for at, cell in enumerate(cells) if cell.inflated and _corrects(cells[at + 1 :], cell)]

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
            yield from (Notice("join", message) for message in outcome.cell.inflated)


def _corrects(later: list[CellReport], cell: CellReport) -> bool:
    """Whether sound cells went back to one of its tables, and gave all that it gave."""
    sound = [each for each in later if not each.inflated and each.versions.keys() & cell.versions.keys()]
    files = {name for each in sound for name in each.delivered}
    return any(each.kept_as or each.drew or each.delivered for each in sound) and files >= set(cell.delivered)

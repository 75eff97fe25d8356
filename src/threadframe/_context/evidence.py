"""Which parts of a turn can support a number."""

from __future__ import annotations

from collections.abc import Iterator

from threadframe._checks.answer.numbers import Evidence
from threadframe._context.turns import is_stale_outcome, outcome_text
from threadframe._text import lines
from threadframe._turns import Exchange, Outcome, Versions


def of_this_turn(turn: Exchange) -> Iterator[Evidence]:
    """Even a stale result counts here: the user asked for it, and has been warned."""
    yield from map(of_an_outcome, reversed([outcome for _, outcome in turn.done()]))
    yield Evidence("question", turn.question)


def of_an_earlier_turn(turn: Exchange, current: Versions) -> Iterator[Evidence]:
    """Its question, and the results that are still current. Its answer is no evidence."""
    for _, outcome in reversed(list(turn.done())):
        if not is_stale_outcome(outcome, current):
            shown = outcome_text(outcome, turn.shrunk)
            hidden = shown != outcome_text(outcome)
            yield of_an_outcome(outcome)._replace(seen_as=lines(turn.answer, shown) if hidden else None)
    yield Evidence("question", turn.question)


def of_an_outcome(outcome: Outcome) -> Evidence:
    cell = outcome.cell
    text = (
        lines(outcome.output, cell.clipped if cell else "") if outcome.evidence is None else outcome.evidence
    )
    return Evidence("result", "" if outcome.failed else lines(text, cell.advice if cell else ""))

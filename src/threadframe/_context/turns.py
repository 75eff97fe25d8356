"""A turn's records as text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from threadframe._records import ThreadEvent
from threadframe._text import lines
from threadframe._turns import Exchange, Outcome, Versions, Window, first_read, is_stale

T = TypeVar("T", bound=Exchange)

EVENTS_FOR_A_CELL = 40
STALE = "[stale: the file has changed since this was computed]"
_EVENT_CHARS = 2_000
_SMALL_RESULT_CHARS = 200
_CORRECTION = (
    "Check: no result supports {numbers}. Compute it with run_pandas or leave it out, "
    "then give your whole answer again, without mentioning this check."
)


def outcome_text(outcome: Outcome, shrunk: bool = False) -> str:
    """A large result shrinks to its name. The value itself stays a variable."""
    text, cell = f"Result:\n{outcome.output}" if outcome.headed else outcome.output, outcome.cell
    if cell:
        kept = f"Result, kept as {cell.kept_as}:" if cell.kept_as and not cell.unkept else "Result:"
        drawn = "The chart is shown to the user." if cell.drew else ""
        sent = f"Delivered to the user: {', '.join(cell.delivered)}" if cell.delivered else ""
        lost = f"A failed cell keeps nothing, so it did not set: {', '.join(cell.lost)}" if cell.lost else ""
        when = first_read(cell.versions)
        read = f"Read from the database on {when:%Y-%m-%d at %H:%M}." if when else ""
        heading = "Error:" if outcome.failed else kept
        text = lines(heading, text, cell.clipped, read, drawn, sent, cell.advice, lost)
    text = lines(text, outcome.passing)
    if not shrunk or len(text) <= _SMALL_RESULT_CHARS:
        return text
    if cell and cell.kept_as and not cell.unkept:
        return f"{kept} {cell.summary}"
    return f"{text[: _SMALL_RESULT_CHARS // 2].rpartition(' ')[0]} … [an old result, shortened]"


def correction_text(numbers: Iterable[str]) -> str:
    return _CORRECTION.format(numbers=", ".join(numbers))


def shrink(turn: T) -> T:
    return turn if turn.shrunk else replace(turn, shrunk=True)


def in_window(turns: Iterable[T], window: Window) -> list[T]:
    return [shrink(t) if t.number <= window.shrunk_through else t for t in turns if t.number >= window.first]


def is_stale_outcome(outcome: Outcome, current: Versions) -> bool:
    return bool(outcome.cell and is_stale(outcome.cell.versions, current))


def is_stale_turn(turn: Exchange, current: Versions) -> bool:
    return any(is_stale_outcome(outcome, current) for _, outcome in turn.done())


def transcript(turn: Exchange, current: Versions) -> str:
    """The turn as prose, for a summary."""
    said = [f"Turn {turn.number}" + (f" {STALE}" if is_stale_turn(turn, current) else "")]
    for event in events([shrink(turn)]):
        label = {"question": "User", "answer": "Analyst", "call": "Ran", "result": "Got"}[event.kind]
        said.append(f"{label}: {event.text or event.args.get('code') or f'{event.tool} {event.args}'}")
    if turn.untraced:
        said.append(f"(Not computed, so not facts: {', '.join(turn.untraced)})")
    return "\n".join(said)


def for_a_cell(found: Sequence[ThreadEvent]) -> list[dict[str, Any]]:
    """As much of the thread's events as a cell is given."""
    return [vars(event) | {"text": event.text[:_EVENT_CHARS]} for event in found[-EVENTS_FOR_A_CELL:]]


def events(turns: Iterable[Exchange]) -> list[ThreadEvent]:
    found = []
    for turn in turns:
        number = turn.number
        found.append(ThreadEvent("question", number, turn.question))
        for step in turn.steps:
            if text := step.reply.text.strip():
                found.append(ThreadEvent("answer", number, text))
            found += [ThreadEvent("call", number, "", c.tool, dict(c.args)) for c in step.reply.calls]
            for call, outcome in zip(step.reply.calls, step.outcomes, strict=False):
                found.append(ThreadEvent("result", number, outcome_text(outcome, turn.shrunk), call.tool))
    return found

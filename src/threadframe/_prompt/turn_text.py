"""A turn's records as text."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from threadframe._language.bm25 import TextIndex
from threadframe._records import ThreadEvent
from threadframe._text import join_lines
from threadframe._turns import Exchange, TableVersions, ToolOutcome, Window, earliest_read_time, is_stale

if TYPE_CHECKING:
    from threadframe._prompt.token_meter import TokenMeter

T = TypeVar("T", bound=Exchange)

MAX_CELL_EVENTS = 40
STALE_MARKER = "[stale: the file has changed since this was computed]"
_EVENT_CHARS = 2_000
_SMALL_RESULT_CHARS = 200
_CORRECTION = (
    "Check: no result supports {numbers}. Compute it with run_pandas or leave it out, "
    "then give your whole answer again, without mentioning this check."
)


def outcome_text(outcome: ToolOutcome, shrunk: bool = False) -> str:
    """A large result shrinks to its name. The value itself stays a variable."""
    text, cell = f"Result:\n{outcome.output}" if outcome.headed else outcome.output, outcome.cell
    if cell:
        kept = f"Result, kept as {cell.kept_as}:" if cell.kept_as and not cell.unkept else "Result:"
        drawn = "The chart is shown to the user." if cell.drew else ""
        sent = f"Delivered to the user: {', '.join(cell.delivered)}" if cell.delivered else ""
        lost = f"A failed cell keeps nothing, so it did not set: {', '.join(cell.lost)}" if cell.lost else ""
        when = earliest_read_time(cell.versions)
        read = f"Read from the database on {when:%Y-%m-%d at %H:%M}." if when else ""
        heading = "Error:" if outcome.failed else kept
        text = join_lines(heading, text, cell.clipped, read, drawn, sent, cell.advice, lost)
    text = join_lines(text, outcome.passing)
    if not shrunk or len(text) <= _SMALL_RESULT_CHARS:
        return text
    if cell and cell.kept_as and not cell.unkept:
        return f"{kept} {cell.summary}"
    return f"{text[: _SMALL_RESULT_CHARS // 2].rpartition(' ')[0]} … [an old result, shortened]"


def correction_text(numbers: Iterable[str]) -> str:
    return _CORRECTION.format(numbers=", ".join(numbers))


def shrink_turn(turn: T) -> T:
    return turn if turn.shrunk else replace(turn, shrunk=True)


def apply_window(turns: Iterable[T], window: Window) -> list[T]:
    return [
        shrink_turn(t) if t.number <= window.shrunk_through else t for t in turns if t.number >= window.first
    ]


def is_stale_outcome(outcome: ToolOutcome, current: TableVersions) -> bool:
    return bool(outcome.cell and is_stale(outcome.cell.versions, current))


def is_stale_turn(turn: Exchange, current: TableVersions) -> bool:
    return any(is_stale_outcome(outcome, current) for _, outcome in turn.completed_calls())


def format_turn_for_summary(turn: Exchange, current: TableVersions) -> str:
    """The turn as prose, for a summary."""
    said = [f"Turn {turn.number}" + (f" {STALE_MARKER}" if is_stale_turn(turn, current) else "")]
    for event in thread_events([shrink_turn(turn)]):
        label = {"question": "User", "answer": "Analyst", "call": "Ran", "result": "Got"}[event.kind]
        said.append(f"{label}: {event.text or event.args.get('code') or f'{event.tool} {event.args}'}")
    if turn.untraced:
        said.append(f"(Not computed, so not facts: {', '.join(turn.untraced)})")
    return "\n".join(said)


def serialize_cell_events(found: Sequence[ThreadEvent]) -> list[dict[str, Any]]:
    """As much of the thread's events as a cell is given."""
    return [vars(event) | {"text": event.text[:_EVENT_CHARS]} for event in found[-MAX_CELL_EVENTS:]]


def thread_events(turns: Iterable[Exchange]) -> list[ThreadEvent]:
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


_SHORT_CODE_CHARS = 160
_RECIPE_TOKENS = 70
_SENTENCE_END = re.compile(r"(?<=[.?!。])\s+|\n+")


def excerpt(text: str, wanted: Collection[str], tokens: int, meter: TokenMeter) -> str:
    """The text on one line, or as many of its best-matching sentences as fit, in their order."""
    sentences = [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    whole = " ".join(sentences)
    if meter.head(whole, tokens) == whole:
        return whole
    best = TextIndex(sentences).search(wanted) or [0]
    # A sentence's neighbours often hold the figure that it speaks of.
    order = dict.fromkeys(n for hit in best for n in (hit, hit + 1, hit - 1) if 0 <= n < len(sentences))
    chosen = set(meter.take_fitting((sentences[n] for n in order), tokens))
    if sentences[best[0]] not in chosen:
        return meter.clip(sentences[best[0]], tokens)
    return " … ".join(dict.fromkeys(sentence for sentence in sentences if sentence in chosen))


def format_recalled_turn(
    turn: Exchange, wanted: Collection[str], tokens: int, meter: TokenMeter, current: TableVersions
) -> str:
    """An old turn, on one line of about `tokens` tokens."""
    stale = f" {STALE_MARKER}" if is_stale_turn(turn, current) else ""
    question = excerpt(turn.question, wanted, tokens * 3 // 5, meter)
    answer = excerpt(turn.answer, wanted, tokens - meter.count_text(question), meter)
    line = f"Turn {turn.number}{stale}. User: {question} | You: {answer}"
    if turn.untraced:
        line += f" (not computed: {', '.join(turn.untraced)})"
    if turn.result:
        code = next(cell.code for cell in turn.cells if cell.result == turn.result)
        made = f" = {code}" if len(code) <= _SHORT_CODE_CHARS and "\n" not in code else ""
        line += f" | {turn.result}{made}"
    return line


def format_turn_with_code(turn: Exchange, wanted: Collection[str], meter: TokenMeter) -> str:
    """A turn of another thread, with the whole code of each cell that worked."""
    question, answer = (excerpt(text, wanted, _RECIPE_TOKENS, meter) for text in (turn.question, turn.answer))
    cells = (
        f"Cell{f' for {c.result}' if c.result else ''}:\n{c.code.strip()}" for c in turn.cells if not c.failed
    )
    return "\n".join([f"Turn {turn.number}. User: {question} | You: {answer}", *cells])

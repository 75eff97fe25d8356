"""Writes a turn's records as text, whole or in excerpts."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from threadframe._language.bm25 import TextIndex
from threadframe._records import ThreadEvent
from threadframe._text import join_lines
from threadframe._turns import (
    CellReport,
    Exchange,
    TableVersions,
    ToolOutcome,
    Window,
    earliest_read_time,
    is_stale,
)

if TYPE_CHECKING:
    from threadframe._prompt.token_meter import TokenMeter

T = TypeVar("T", bound=Exchange)

MAX_CELL_EVENTS = 40
STALE_MARKER = "[stale: the file or a definition has changed since this was computed]"
CUT_MARKER = "[cut]"
_CUT_MARKER_TOKENS = 3
_EVENT_CHARS = 2_000
_SMALL_RESULT_CHARS = 200
_SHORT_CODE_CHARS = 160
_SENTENCE_END = re.compile(r"(?<=[.?!。])\s+|\n+")
_EVENT_LABELS = {"question": "User", "answer": "Analyst", "call": "Ran", "result": "Got"}
_CORRECTION = (
    "Check: no result supports {numbers}. Compute it with run_pandas or leave it out, "
    "then give your whole answer again, without mentioning this check."
)


def outcome_text(outcome: ToolOutcome, shrunk: bool = False) -> str:
    """Writes a tool's result for the model.

    If `shrunk`, a large result gives only its name and summary. The value itself stays a variable.
    """
    cell = outcome.cell
    text = f"Result:\n{outcome.output}" if outcome.headed else outcome.output
    kept_as = cell.kept_as if cell and not cell.unkept else ""
    heading = f"Result, kept as {kept_as}:" if kept_as else "Result:"
    if cell:
        text = join_lines("Error:" if outcome.failed else heading, text, *_cell_remarks(cell))
    text = join_lines(text, outcome.passing)
    if not shrunk or len(text) <= _SMALL_RESULT_CHARS:
        return text
    if cell and kept_as:
        return f"{heading} {cell.summary}"
    start = text[: _SMALL_RESULT_CHARS // 2].rpartition(" ")[0]
    return f"{start} … [an old result, shortened]"


def _cell_remarks(cell: CellReport) -> list[str]:
    """Returns the lines that follow a cell's output. Some may be empty."""
    remarks = [cell.clipped]
    if read_at := earliest_read_time(cell.versions):
        remarks.append(f"Read from the database on {read_at:%Y-%m-%d at %H:%M}.")
    if cell.drew:
        remarks.append("The chart is shown to the user.")
    if cell.delivered:
        remarks.append(f"Delivered to the user: {', '.join(cell.delivered)}")
    remarks.append(cell.advice)
    if cell.lost:
        remarks.append(f"A failed cell keeps nothing, so it did not set: {', '.join(cell.lost)}")
    return remarks


def correction_text(numbers: Iterable[str]) -> str:
    """Writes the message that asks the model to correct these untraced numbers."""
    return _CORRECTION.format(numbers=", ".join(numbers))


def shrink_turn(turn: T) -> T:
    """Returns the turn marked so that its large results are sent as their names alone."""
    return turn if turn.shrunk else replace(turn, shrunk=True)


def apply_window(turns: Iterable[T], window: Window) -> list[T]:
    """Returns the turns that are in the window, with the older ones shrunk."""
    inside = [turn for turn in turns if turn.number >= window.first]
    return [shrink_turn(turn) if turn.number <= window.shrunk_through else turn for turn in inside]


def is_stale_outcome(outcome: ToolOutcome, current: TableVersions) -> bool:
    """Whether the outcome is of a cell that read a table which has changed since."""
    return bool(outcome.cell and is_stale(outcome.cell.versions, current))


def is_stale_turn(turn: Exchange, current: TableVersions) -> bool:
    """Whether any of the turn's cells read a table that has changed since."""
    return any(is_stale_outcome(outcome, current) for _, outcome in turn.completed_calls())


def format_turn_for_summary(turn: Exchange, current: TableVersions) -> str:
    """Writes a turn as a transcript, for the model that summarises it."""
    lines = [_turn_heading(turn, current)]
    for event in thread_events([shrink_turn(turn)]):
        text = event.text or event.args.get("code") or f"{event.tool} {event.args}"
        lines.append(f"{_EVENT_LABELS[event.kind]}: {text}")
    if turn.untraced:
        lines.append(f"(Not computed, so not facts: {', '.join(turn.untraced)})")
    return "\n".join(lines)


def serialize_cell_events(events: Sequence[ThreadEvent]) -> list[dict[str, Any]]:
    """Returns the thread's newest events as JSON values, cut to what a cell is given."""
    return [vars(event) | {"text": event.text[:_EVENT_CHARS]} for event in events[-MAX_CELL_EVENTS:]]


def thread_events(turns: Iterable[Exchange]) -> list[ThreadEvent]:
    """Lists the questions, calls, results and answers of these turns, as tools and cells see them."""
    events = []
    for turn in turns:
        number = turn.number
        events.append(ThreadEvent("question", number, turn.question))
        for step in turn.steps:
            if text := step.reply.text.strip():
                events.append(ThreadEvent("answer", number, text))
            events += [
                ThreadEvent("call", number, "", call.tool, dict(call.args)) for call in step.reply.calls
            ]
            for call, outcome in zip(step.reply.calls, step.outcomes, strict=False):
                events.append(ThreadEvent("result", number, outcome_text(outcome, turn.shrunk), call.tool))
    return events


def excerpt(text: str, terms: Collection[str], tokens: int, meter: TokenMeter) -> str:
    """Returns the text on one line, or as many of its best-matching sentences as fit, in their order."""
    sentences = [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    whole = " ".join(sentences)
    if meter.head(whole, tokens) == whole:
        return whole
    best = TextIndex(sentences).search(terms) or [0]
    # A sentence's neighbours often hold the figure that it speaks of.
    order = dict.fromkeys(n for hit in best for n in (hit, hit + 1, hit - 1) if 0 <= n < len(sentences))
    chosen = set(meter.take_fitting((sentences[n] for n in order), tokens))
    if sentences[best[0]] not in chosen:
        return meter.clip(sentences[best[0]], tokens)
    return " … ".join(dict.fromkeys(sentence for sentence in sentences if sentence in chosen))


def marked_excerpt(text: str, terms: Collection[str], tokens: int, meter: TokenMeter) -> str:
    """Returns the text on one line, or else an excerpt with a mark that says it is one."""
    whole = " ".join(text.split())
    if meter.head(whole, tokens) == whole:
        return whole
    return f"{excerpt(text, terms, tokens - _CUT_MARKER_TOKENS, meter)} {CUT_MARKER}"


def format_recalled_turn(
    turn: Exchange, terms: Collection[str], tokens: int, meter: TokenMeter, current: TableVersions
) -> str:
    """Writes an old turn on one line of about `tokens` tokens."""
    question = marked_excerpt(turn.question, terms, tokens * 3 // 5, meter)
    answer = marked_excerpt(turn.answer, terms, tokens - meter.count_text(question), meter)
    line = f"{_turn_heading(turn, current)}. User: {question} | You: {answer}"
    if turn.untraced:
        line += f" (not computed: {', '.join(turn.untraced)})"
    if turn.result:
        code = next(cell.code for cell in turn.cells if cell.result == turn.result)
        line += f" | {turn.result}"
        if len(code) <= _SHORT_CODE_CHARS and "\n" not in code:
            line += f" = {code}"
    return line


def format_code(turn: Exchange) -> str:
    """Writes the whole code of each of a turn's cells that worked."""
    lines = []
    for cell in turn.cells:
        if not cell.failed:
            lines.append(f"Cell for {cell.result}:" if cell.result else "Cell:")
            lines.append(cell.code.strip())
    return "\n".join(lines)


def _turn_heading(turn: Exchange, current: TableVersions) -> str:
    heading = f"Turn {turn.number}"
    return f"{heading} {STALE_MARKER}" if is_stale_turn(turn, current) else heading

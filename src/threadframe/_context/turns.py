"""Messages, read as whole turns.

A question carries its turn's number and the values that it named in `additional_kwargs`. A tool result
carries, in `artifact`: `handle` (what it shrinks to), `versions` (of the tables behind it), and `evidence`
where less than all of its text can support a number. A checked answer has `untraced` in
`response_metadata`. None of these fields is sent to a model.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from threadframe._context.meter import Meter
from threadframe._records import ThreadEvent

Messages = list[BaseMessage]
Versions = Mapping[str, str]

EVENTS_FOR_A_CELL = 40
_EVENT_CHARS = 2_000
STALE = "[stale: the file has changed since this was computed]"
_SMALL_RESULT_CHARS = 200
_CLIP_NOTE_TOKENS = 40


def question_message(text: str, number: int, **hints: str) -> HumanMessage:
    given = {name: hint for name, hint in hints.items() if hint}
    return HumanMessage(text, additional_kwargs={"turn": number, **given})


def is_question(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and "turn" in message.additional_kwargs


def number_of(turn: Sequence[BaseMessage]) -> int:
    return int(turn[0].additional_kwargs["turn"])


def split_turns(messages: Iterable[BaseMessage]) -> list[Messages]:
    turns: list[Messages] = []
    for message in messages:
        if is_question(message):
            turns.append([])
        turns[-1].append(message)
    return turns


def results(turn: Iterable[BaseMessage]) -> list[ToolMessage]:
    return [message for message in turn if isinstance(message, ToolMessage)]


def about(result: ToolMessage) -> dict[str, Any]:
    return result.artifact or {}


def is_stale(used: Versions, current: Versions) -> bool:
    return any(current.get(table) != version for table, version in used.items())


def is_stale_turn(turn: Iterable[BaseMessage], current: Versions) -> bool:
    return any(is_stale(about(result).get("versions", {}), current) for result in results(turn))


def shrink(turn: Messages) -> Messages:
    """Replaces each large result with its handle. The value itself stays a variable."""
    return [_shrunk(m) if isinstance(m, ToolMessage) else m for m in turn]


def clip_output(text: str, tokens: int, meter: Meter) -> str:
    if meter.head(text, tokens) == text:
        return text
    shown = meter.head(text, tokens - _CLIP_NOTE_TOKENS)
    lines, whole = shown.count("\n") + 1, text.count("\n") + 1
    return f"{shown}\n[clipped: {lines} of {whole} lines, {len(shown)} of {len(text)} characters shown]"


def evidence_in(turn: Sequence[BaseMessage], current: Versions) -> Iterator[str]:
    """The texts of a turn that can support a number: its results, its question and a traced answer."""
    for result in reversed(results(turn)):
        if result.status != "error" and not is_stale(about(result).get("versions", {}), current):
            yield about(result).get("evidence", result.text)
    yield turn[0].text
    if turn[-1].response_metadata.get("untraced") == [] and not is_stale_turn(turn, current):
        yield turn[-1].text


def transcript(turn: Messages, current: Versions) -> str:
    """The turn as prose, for a summary."""
    lines = [f"Turn {number_of(turn)}" + (f" {STALE}" if is_stale_turn(turn, current) else "")]
    for event in events(turn):
        label = {"question": "User", "answer": "Analyst", "call": "Ran", "result": "Got"}[event.kind]
        lines.append(f"{label}: {event.text or event.args.get('code') or f'{event.tool} {event.args}'}")
    if untraced := turn[-1].response_metadata.get("untraced"):
        lines.append(f"(Not computed, so not facts: {', '.join(untraced)})")
    return "\n".join(lines)


def for_a_cell(found: Sequence[ThreadEvent]) -> list[dict[str, Any]]:
    """As much of the thread's events as a cell is given."""
    return [vars(event) | {"text": event.text[:_EVENT_CHARS]} for event in found[-EVENTS_FOR_A_CELL:]]


def events(messages: Iterable[BaseMessage]) -> list[ThreadEvent]:
    found = []
    number = 0
    for message in messages:
        if is_question(message):
            number = number_of([message])
            found.append(ThreadEvent("question", number, str(message.text)))
        elif isinstance(message, ToolMessage):
            found.append(ThreadEvent("result", number, str(message.text), message.name))
        elif isinstance(message, AIMessage):
            if text := message.text.strip():
                found.append(ThreadEvent("answer", number, text))
            found += [ThreadEvent("call", number, "", c["name"], dict(c["args"])) for c in message.tool_calls]
    return found


def _shrunk(result: ToolMessage) -> ToolMessage:
    if len(result.text) <= _SMALL_RESULT_CHARS:
        return result
    start = result.text[: _SMALL_RESULT_CHARS // 2].rpartition(" ")[0]
    handle = about(result).get("handle", f"{start} … [an old result, shortened]")
    return result.model_copy(update={"content": handle, "artifact": about(result) | {"evidence": ""}})

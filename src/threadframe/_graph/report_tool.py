"""The tool by which a model sets the thread's outline, and asks for the report as a file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from threadframe._errors import AnalystError
from threadframe._graph.answer import gather_evidence
from threadframe._graph.state import Context, State
from threadframe._language.words import language_of
from threadframe._memory.outlines import parse_outline, result_names
from threadframe._notices import interface
from threadframe._prompt.token_meter import TokenMeter
from threadframe._text import join_lines
from threadframe._tracing.answer.tracer import untraced_numbers
from threadframe._turns import FileName, JournalEntry, Outline, ToolOutcome

_QUESTION_TOKENS = 25


# These two have no docstring, since it would be sent with every request.
class SectionArguments(BaseModel):
    turn: int
    heading: str
    results: list[str] = []


class ReportArguments(BaseModel):
    title: str
    sections: list[SectionArguments]
    format: Literal["html", "xlsx", "docx", "pdf"] = "html"


def report(state: State, context: Context, tokens: int, args: Mapping[str, Any]) -> tuple[ToolOutcome, State]:
    """Runs the `report` tool. The outline is stored with the turn, and the file is written just after."""
    turn = state["turn"]
    charts = len(state["workspace"].charts)
    current = JournalEntry(turn.number, turn.question, steps=turn.steps, id="", at=0, today="", charts=charts)
    entries = [*context.journal.turns(context.thread, 1, context.thread.head), current]
    meter = context.meter(state["scale"])
    if not args.get("sections"):
        return ToolOutcome(_list_turns(entries, meter, tokens), evidence=""), {}
    try:
        outline, suffix = _parse_arguments(args, entries, context.thread.key.thread_id)
        _check_headings(outline, state, context)
    except AnalystError as error:
        cause = meter.clip(f"Error: {error}", tokens // 2)
        return ToolOutcome(join_lines(cause, _list_turns(entries, meter, tokens // 2)), failed=True), {}
    file = FileName(outline.title or interface.REPORT_TITLE().text(language_of(turn.question)), suffix)
    outcome = ToolOutcome(f"The outline is kept. Delivered to the user: {file.name}", evidence="")
    return outcome, {"outline": outline, "report_file": file}


def _parse_arguments(
    args: Mapping[str, Any], entries: Sequence[JournalEntry], thread_id: str
) -> tuple[Outline, str]:
    try:
        parsed = ReportArguments.model_validate(args)
    except ValidationError as error:
        first = error.errors()[0]
        raise AnalystError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
    sections = [section.model_dump(exclude_defaults=True) for section in parsed.sections]
    return parse_outline(sections, parsed.title, entries, thread_id), f".{parsed.format}"


def _check_headings(outline: Outline, state: State, context: Context) -> None:
    text = join_lines(outline.title, *(section.heading for section in outline.sections))
    if untraced := untraced_numbers(text, gather_evidence(state, context)):
        raise AnalystError(f"no result supports {', '.join(untraced)}. Leave figures out of the headings.")


def _list_turns(entries: Sequence[JournalEntry], meter: TokenMeter, tokens: int) -> str:
    """Lists the turns that have something to show, newest first, as far as they fit."""
    lines = [f"This is turn {entries[-1].number}. Turns with results:"]
    for entry in reversed(entries):
        if shown := [*result_names(entry), *["a chart"] * entry.charts]:
            question = meter.clip(" ".join(entry.question.split()), _QUESTION_TOKENS)
            lines.append(f"Turn {entry.number}: {question} ({', '.join(shown)})")
    return meter.clip(join_lines(*lines), tokens)

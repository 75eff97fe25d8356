"""Picks the parts of a turn, and of the tables' description, that can support a number."""

from __future__ import annotations

from collections.abc import Iterator

from threadframe._prompt.request import DOCUMENT_TOOL
from threadframe._prompt.turn_text import is_stale_outcome, outcome_text
from threadframe._sources.dataset import Dataset
from threadframe._sources.tables import Table
from threadframe._text import format_count, join_lines
from threadframe._tracing.answer.claims import read_claims
from threadframe._tracing.answer.table_facts import FactSubject
from threadframe._tracing.answer.tracer import EarlierTurn, Evidence
from threadframe._turns import Exchange, JournalEntry, TableVersions, ToolCall, ToolOutcome


def current_turn_evidence(turn: Exchange) -> Iterator[Evidence]:
    """Yields the results of the turn under way, newest first, and then its question.

    Even a stale result counts here: the user asked for it, and has been warned.
    """
    for call, outcome in reversed(list(turn.completed_calls())):
        yield outcome_evidence(call, outcome)
    yield Evidence("question", turn.question)


def earlier_turn_evidence(turn: Exchange, current: TableVersions) -> Iterator[Evidence]:
    """Yields an earlier turn's question and its results that are still current.

    Its answer is no evidence.
    """
    earlier = EarlierTurn(turn.number, turn.question, turn.answer)
    for call, outcome in reversed(list(turn.completed_calls())):
        if not is_stale_outcome(outcome, current):
            shown = outcome_text(outcome, turn.shrunk)
            seen_as = join_lines(turn.answer, shown) if shown != outcome_text(outcome) else None
            yield outcome_evidence(call, outcome)._replace(seen_as=seen_as, earlier=earlier)
    yield Evidence("question", turn.question, earlier=earlier)


def other_thread_evidence(entry: JournalEntry, question: str, answer: str) -> Iterator[Evidence]:
    """Yields what a model was sent of a turn of another thread, without the numbers that were untraced."""
    yield from (evidence for evidence in requoted_evidence(entry) if evidence.text in answer)
    for claim in reversed(read_claims(answer, settings_too=True)):
        if claim.text in entry.untraced:
            answer = f"{answer[: claim.start]}…{answer[claim.start + len(claim.text) :]}"
    yield Evidence("thread", join_lines(question, answer), name=entry.today, turn_id=entry.id)


def requoted_evidence(turn: Exchange) -> Iterator[Evidence]:
    """Yields the figures that a turn quoted from other threads, which keep their dates if given again."""
    for quote in turn.quoted:
        if quote.kind == "thread":
            yield Evidence("thread", quote.number, name=quote.title, turn_id=quote.source)


def outcome_evidence(call: ToolCall, outcome: ToolOutcome) -> Evidence:
    """Returns the part of a tool's result that can support a number."""
    if outcome.failed:
        return Evidence("result", "")
    # A stored turn may hold the result of a developer's tool with this name. Such a result is headed.
    if call.tool == DOCUMENT_TOOL and not outcome.headed:
        return Evidence("passage", outcome.evidence or "", name=str(call.args.get("name", "")))
    cell = outcome.cell
    text = outcome.evidence
    if text is None:
        text = join_lines(outcome.output, cell.clipped if cell else "")
    return Evidence("result", join_lines(text, cell.advice if cell else ""))


def table_evidence(dataset: Dataset) -> Iterator[Evidence]:
    """Yields what the model is told of the tables. A fact supports only a claim about its table or column."""
    shown = dataset.shown
    for noun in ("table", "file", "테이블", "파일", "표"):
        yield Evidence("tables", format_count(len(shown), "table"), subject=FactSubject("tables", noun))
    for table in dataset.tables.values():
        yield from _one_table_evidence(table, is_only=list(shown) == [table.name])
    for definition in dataset.definitions:
        yield Evidence("tables", definition.meaning, name=definition.label)
    for facts in dataset.profiler.columns():
        name = f"{facts.table}.{facts.label}"
        if facts.number_range and _has_exact_statistics(shown[facts.table]):
            yield Evidence("tables", facts.number_range, name=name, subject=FactSubject("range", facts.label))
        if facts.description:
            yield Evidence("tables", facts.description, name=name, subject=FactSubject("column", facts.label))
        if facts.span:
            yield Evidence("tables", facts.span, name=name)
        for text in facts.categories:
            yield Evidence("tables", text, name=name, subject=FactSubject("value", text))


def _one_table_evidence(table: Table, is_only: bool) -> Iterator[Evidence]:
    name = table.name
    if table.rows is not None:
        rows = FactSubject("rows" if _has_exact_statistics(table) else "estimate", name, is_only)
        yield Evidence("tables", format_count(table.rows, "row"), name=name, subject=rows)
    columns = FactSubject("columns", name, is_only)
    yield Evidence("tables", format_count(len(table.schema), "column"), name=name, subject=columns)
    if table.members:
        files = format_count(len(table.members), "file")
        for noun in ("file", "파일"):
            yield Evidence("tables", files, name=name, subject=FactSubject("tables", noun))
    for text in filter(None, (table.caption, *table.remarks)):
        yield Evidence("tables", text, name=name)


def _has_exact_statistics(table: Table) -> bool:
    """Whether its row count and ranges are exact. A server's are estimates, unless all its rows were read."""
    return not table.server or bool(table.external and table.external.is_fully_sampled)

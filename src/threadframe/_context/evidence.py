"""Which parts of a turn, and of the tables' description, can support a number."""

from __future__ import annotations

from collections.abc import Iterator

from threadframe._checks.answer.described import Subject
from threadframe._checks.answer.numbers import Earlier, Evidence
from threadframe._context.prompt import DOCUMENT_TOOL
from threadframe._context.turns import is_stale_outcome, outcome_text
from threadframe._data.dataset import Dataset
from threadframe._data.tables import Table
from threadframe._text import counted, lines
from threadframe._turns import Exchange, Outcome, ToolCall, Versions


def of_this_turn(turn: Exchange) -> Iterator[Evidence]:
    """Even a stale result counts here: the user asked for it, and has been warned."""
    for call, outcome in reversed(list(turn.done())):
        yield of_an_outcome(call, outcome)
    yield Evidence("question", turn.question)


def of_an_earlier_turn(turn: Exchange, current: Versions) -> Iterator[Evidence]:
    """Its question, and the results that are still current. Its answer is no evidence."""
    earlier = Earlier(turn.number, turn.question, turn.answer)
    for call, outcome in reversed(list(turn.done())):
        if not is_stale_outcome(outcome, current):
            shown = outcome_text(outcome, turn.shrunk)
            seen_as = lines(turn.answer, shown) if shown != outcome_text(outcome) else None
            yield of_an_outcome(call, outcome)._replace(seen_as=seen_as, earlier=earlier)
    yield Evidence("question", turn.question, earlier=earlier)


def of_an_outcome(call: ToolCall, outcome: Outcome) -> Evidence:
    cell = outcome.cell
    if outcome.failed:
        return Evidence("result", "")
    if call.tool == DOCUMENT_TOOL and not outcome.headed:
        return Evidence("passage", outcome.evidence or "", name=str(call.args.get("name", "")))
    text = (
        lines(outcome.output, cell.clipped if cell else "") if outcome.evidence is None else outcome.evidence
    )
    return Evidence("result", lines(text, cell.advice if cell else ""))


def of_the_tables(dataset: Dataset) -> Iterator[Evidence]:
    """What the model is told of the tables. Each fact supports only a claim about its table or column."""
    shown = dataset.shown
    for noun in ("table", "file", "테이블", "파일", "표"):
        yield Evidence("tables", counted(len(shown), "table"), subject=Subject("tables", noun))
    for table in dataset.tables.values():
        yield from _of_a_table(table, is_only=list(shown) == [table.name])
    for facts in dataset.guide.columns():
        name, table = f"{facts.table}.{facts.label}", shown[facts.table]
        # A server's ends are an estimate.
        if facts.ends and (not table.server or (table.place and table.place.is_whole)):
            yield Evidence("tables", facts.ends, name=name, subject=Subject("range", facts.label))
        if facts.description:
            yield Evidence("tables", facts.description, name=name, subject=Subject("column", facts.label))
        if facts.span:
            yield Evidence("tables", facts.span, name=name)
        for text in facts.categories:
            yield Evidence("tables", text, name=name, subject=Subject("value", text))


def _of_a_table(table: Table, is_only: bool) -> Iterator[Evidence]:
    name = table.name
    if table.rows is not None:
        is_exact = not table.server or bool(table.place and table.place.is_whole)
        rows = Subject("rows" if is_exact else "estimate", name, is_only)
        yield Evidence("tables", counted(table.rows, "row"), name=name, subject=rows)
    columns = Subject("columns", name, is_only)
    yield Evidence("tables", counted(len(table.schema), "column"), name=name, subject=columns)
    for noun in ("file", "파일") if table.members else ():
        yield Evidence(
            "tables", counted(len(table.members), "file"), name=name, subject=Subject("tables", noun)
        )
    for text in filter(None, (table.caption, *table.remarks)):
        yield Evidence("tables", text, name=name)

"""What is written beside a question, to tie its words to the data."""

from __future__ import annotations

import re
from collections.abc import Sequence

from threadframe._context import focus
from threadframe._context.codeblock import last_working_code
from threadframe._context.turns import Messages
from threadframe._graph.run import Run
from threadframe._records import Focus

_POINTS_BACK = re.compile(
    r"\b(?:it|its|they|them|their|those|these|that|ones?|his|her|also|above|among|about)\b|^(?:and|so|only)\b"
    r"|(?:^|\s)(?:그|이 |저 |거기)",
    re.IGNORECASE,
)
_PICKS_ONE_OUT = re.compile(r"\b(?:who|whose|which)\b|누구|누가|어느", re.IGNORECASE)
_NEGATED = re.compile(r"\b(?:no|not|never|without)\b|n['\u2019]t\b|없는|않은", re.IGNORECASE)


def hints(run: Run, in_focus: Sequence[Focus], history: Sequence[Messages]) -> dict[str, str]:
    """The question's own values. An embedded model needs more: see `CodeBlockPrompt`."""
    index, links, question = run.dataset.values, run.dataset.links, run.question
    if not run.engine.model.embedded:
        return {"values": "; ".join(focus.describe_question(question, index, run.today))}

    previous = next(filter(None, map(last_working_code, reversed(history))), "")
    points_back = bool(_POINTS_BACK.search(question))
    named = focus.named_in(question, index, run.today, by="user", turn=run.number)
    named = focus.distinct([*named, *focus.misspelled_in(question, index, run.number)], index)
    # A value is still the subject if the last cell used it, and the question goes on from there.
    carried = [
        item
        for item in focus.current(in_focus, index)
        if item.turn < run.number and item.table and repr(index.typed(item.column, item.value)) in previous
        if points_back or not links.names_a_table(question)
    ]
    values = [item for item in (*carried, *named) if item.table]
    subjects = [item for item in values if index.identifies(item.column)]
    described = links.described(question)
    periods = [f"{focus.PERIOD} = {item.value}" for item in named if not item.table]
    columns = [f"see {table}[{column!r}]" for table, column in described]

    recent = links.tables_in(previous)
    needs = [links.holding(item.column) for item in values] + [frozenset([t]) for t, _ in described]
    tables = links.choose(question, needs, recent)
    goes_on = points_back or (_PICKS_ONE_OUT.search(question) and {*tables} <= {*recent})
    if goes_on and not subjects:
        tables = links.choose(question, [*needs, *(frozenset([table]) for table in recent)], recent)
    # "Which have no orders?" is about the rows that a merge would drop.
    merged = len(tables) > 1 and (values or not _NEGATED.search(question))
    return {
        "values": "; ".join(filter(None, [focus.stated(values, index), *periods, *columns])),
        "tables": links.expression(tables) if merged else "",
        "subject": focus.stated(subjects, index),
        "absent": ", ".join(item.value for item in subjects if not index.holds(item.column, item.value)),
    }

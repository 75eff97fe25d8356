"""What is written beside a question, to tie its words to the data."""

from __future__ import annotations

import re
from collections.abc import Sequence

from threadframe._context import focus
from threadframe._context.codeblock import last_working_code
from threadframe._context.linking import Need
from threadframe._context.turns import Messages
from threadframe._graph.run import Run
from threadframe._records import Focus

_POINTS_BACK = re.compile(
    r"\b(?:it|its|they|them|their|those|these|that|ones?|his|her|also|above|among|about)\b|^(?:and|so|only)\b"
    r"|(?:^|\s)(?:그|이 |저 |거기)",
    re.IGNORECASE,
)


def hints(run: Run, in_focus: Sequence[Focus], history: Sequence[Messages]) -> dict[str, str]:
    """The question's own values, and for an embedded model also the subject that it inherits and its tables."""
    index = run.dataset.values
    embedded = run.engine.model.embedded
    stated = focus.describe_question(run.question, index, run.today, with_tables=not embedded)
    if not embedded:
        return {"values": "; ".join(stated)}

    links = run.dataset.links
    previous = next(filter(None, map(last_working_code, reversed(history))), "")
    points_back = bool(_POINTS_BACK.search(run.question))
    # A value is still the subject if the last cell used it, and the question goes on from there.
    carried = [
        item
        for item in focus.current(in_focus, index)
        if item.turn < run.number and item.table and repr(item.value) in previous
    ]
    fresh = links.choose(run.question, [], [])
    carried = carried if points_back or not fresh else []
    stated = [*(focus.stated([item]) for item in carried), *stated]

    recent = links.tables_in(previous)
    needs: list[Need] = [frozenset(table for table, _ in match.places) for match in index.find(run.question)]
    needs += [links.holding(item.column) for item in carried]
    if points_back and not carried:
        needs += [frozenset([table]) for table in recent]
    tables = links.choose(run.question, needs, recent) if len(run.dataset.versions) > 1 else []
    worth_saying = len(tables) > 1 or (tables and tables != recent and (fresh or not recent))
    return {"values": "; ".join(stated), "tables": f"df = {links.expression(tables)}" if worth_saying else ""}

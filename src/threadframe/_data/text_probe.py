"""Finds out whether a column of a table that is not loaded has private values anywhere in its text."""

from __future__ import annotations

from sqlglot import exp

from threadframe._data import reaching
from threadframe._data.lookups import cast_to_text
from threadframe._data.tables import Table
from threadframe._engines.duck.host import DuckDB
from threadframe._engines.engine import QueryError
from threadframe._privacy.redaction import CANDIDATE

MOST_TEXTS = 200_000


def texts_of(
    duck: DuckDB, table: Table, label: str, seconds: float, *, contacts_only: bool
) -> list[str] | None:
    """The column's distinct texts, or None if they are too many or take too long to read.

    With `contacts_only`, the engine leaves out those that cannot hold a contact detail, which is most.
    """
    text = cast_to_text(label)
    query = reaching.selecting([], reaching.path_of(table)).select(text.as_("c")).distinct()
    if contacts_only:
        query = query.where(exp.RegexpLike(this=text.copy(), expression=exp.Literal.string(CANDIDATE)))
    try:
        found = reaching.fetch(duck, table, query, MOST_TEXTS + 1, seconds)
    except QueryError:
        return None
    return None if len(found) > MOST_TEXTS else [str(each) for each in found.iloc[:, 0].dropna()]

"""What to tell a model whose query ran, but cannot have found what it was after."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from sqlglot import exp

from threadframe._data.sql_guide import sql_name
from threadframe._data.tables import Table
from threadframe._language.labels import names_code
from threadframe._language.values import ValueIndex
from threadframe._sandbox.nearness import MAX_CANDIDATES, nearest

_MOST_CHECKED = 12
_MOST_LISTED = 8


def misses(query: exp.Query, tables: Sequence[Table], index: ValueIndex) -> list[str]:
    """Only of loaded tables, since only all of a column's rows can show what it lacks or never repeats."""
    return list(_absent_values(query, tables, index)) or list(_count_of_one_row(query, tables))


def _count_of_one_row(query: exp.Query, tables: Sequence[Table]) -> Iterator[str]:
    """Asked how many P7 there are, a model counts P7's one row instead of reading the amount in it."""
    is_a_count = [type(each.unalias()) for each in query.selects] == [exp.Count]
    if not is_a_count or query.find(exp.Or, exp.Not, exp.Group) or any(table.place for table in tables):
        return
    tests = list(query.find_all(exp.EQ))
    names = {column.name.casefold() for test in tests for column in test.find_all(exp.Column)}
    tested = [[t.frame[label] for label in t.schema if label.casefold() in names] for t in tables]
    is_one = tested and all(columns and all(column.is_unique for column in columns) for columns in tested)
    if is_one and any(test.expression.is_string for test in tests):
        labels = (str(label) for t in tables for label in t.frame.select_dtypes("number"))
        if amounts := [sql_name(label) for label in labels if not names_code(label)][:_MOST_LISTED]:
            yield f"Only one row matches, so do not count rows. Select one of: {', '.join(amounts)}."


def _absent_values(query: exp.Query, tables: Sequence[Table], index: ValueIndex) -> Iterator[str]:
    renamed = {each.alias.casefold() for each in query.find_all(exp.Alias)}
    for name, text in islice(_compared(query), _MOST_CHECKED):
        holders = [(t, label) for t in tables for label in t.schema if label.casefold() == name.casefold()]
        columns = [table.frame[label] for table, label in holders if not table.place]
        if not columns or len(columns) < len(holders) or name.casefold() in renamed:
            continue
        if any(column.dtype != "str" or column.eq(text).any() for column in columns):
            continue
        values = [value for column in columns for value in column.dropna().unique()[:MAX_CANDIDATES]]
        said = f"No value in {holders[0][0].name}.{holders[0][1]} is {text!r}."
        if elsewhere := [match for match in index.find(text) if match.value == text]:
            yield f"{said} It is a value in {elsewhere[0].table}.{elsewhere[0].column}."
        elif near := nearest(text, values):
            yield f"{said} Similar, but not the same: {', '.join(map(repr, near))}."
        else:
            yield (
                f"{said} Its values: {', '.join(map(repr, values))}." if len(values) <= _MOST_LISTED else said
            )


def _compared(query: exp.Query) -> Iterator[tuple[str, str]]:
    for test in query.find_all(exp.EQ, exp.NEQ, exp.In):
        if isinstance(test.this, exp.Column):
            yield from ((test.this.name, each.name) for each in test.iter_expressions() if each.is_string)

"""What to tell a model whose query ran, but cannot have found what it was after."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from pandas import DataFrame, Series, isna
from sqlglot import exp

from threadframe._language.column_labels import is_code_label, is_id_label
from threadframe._language.near_matches import MAX_CANDIDATES, closest_matches
from threadframe._language.value_index import ValueIndex
from threadframe._sources import routing
from threadframe._sources.profile.sql_guide import sql_name
from threadframe._sources.tables import Table
from threadframe._sql.engine import QueryError
from threadframe._turns import Condition

if TYPE_CHECKING:
    from threadframe._sources.dataset import Dataset

_MOST_CHECKED = 12
_MOST_LISTED = 8
_PROBE_SECONDS = 1.0


def absent_values(
    query: exp.Query, tables: Sequence[Table], result: DataFrame, dataset: Dataset
) -> list[Condition]:
    """The query's comparisons with a value that their column does not hold.

    A table that is not loaded takes another query to tell, so it is asked only when nothing was found.
    """
    renamed = {each.alias.casefold() for each in query.find_all(exp.Alias)}
    absent = []
    for name, operator, value in islice(_compared(query), _MOST_CHECKED):
        holders = [(t, label) for t in tables for label in t.schema if label.casefold() == name.casefold()]
        lacking = (
            operator == "=" and _is_nothing(result) and _lacks_in_place(table, label, value, dataset)
            if table.external
            else _lacks(table.frame[label], operator, value)
            for table, label in holders
        )
        if holders and name.casefold() not in renamed and all(lacking):
            # A van that the table of vans has, and the table of trips lacks, has truly made no trips.
            if any(dataset.entities.other_names(table.name, label, value.name) for table, label in holders):
                continue
            text = value.name.strip("%") if operator == "like" else value.name
            absent.append(Condition(holders[0][0].name, holders[0][1], operator, (text,)))
    return absent


def empty_match_hints(
    query: exp.Query, tables: Sequence[Table], absent: Sequence[Condition], index: ValueIndex
) -> list[str]:
    advice = dict.fromkeys(_about_a_value(each, tables, index) for each in absent)
    return list(advice or _count_of_one_row(query, tables))


def _count_of_one_row(query: exp.Query, tables: Sequence[Table]) -> Iterator[str]:
    """Asked how many P7 there are, a model counts P7's one row instead of reading the amount in it."""
    is_a_count = [type(each.unalias()) for each in query.selects] == [exp.Count]
    if not is_a_count or query.find(exp.Or, exp.Not, exp.Group) or any(table.external for table in tables):
        return
    tests = list(query.find_all(exp.EQ))
    names = {column.name.casefold() for test in tests for column in test.find_all(exp.Column)}
    tested = [[t.frame[label] for label in t.schema if label.casefold() in names] for t in tables]
    is_one = tested and all(columns and all(column.is_unique for column in columns) for columns in tested)
    if is_one and any(test.expression.is_string for test in tests):
        labels = (str(label) for t in tables for label in t.frame.select_dtypes("number"))
        if amounts := [sql_name(label) for label in labels if not is_code_label(label)][:_MOST_LISTED]:
            yield f"Only one row matches, so do not count rows. Select one of: {', '.join(amounts)}."


def _about_a_value(absent: Condition, tables: Sequence[Table], index: ValueIndex) -> str:
    text = absent.values[0]
    verb = "holds" if absent.operator == "like" else "is"
    said = f"No value in {absent.table}.{absent.column} {verb} {text!r}."
    if elsewhere := index.find_exact(text):
        return f"{said} It is a value in {elsewhere[0].table}.{elsewhere[0].column}."
    columns = [t.frame[absent.column] for t in tables if absent.column in t.schema and not t.external]
    values = [value for column in columns for value in column.dropna().unique()[:MAX_CANDIDATES].tolist()]
    if near := closest_matches(text, values):
        return f"{said} Similar, but not the same: {', '.join(map(repr, near))}."
    return f"{said} Its values: {', '.join(map(repr, values))}." if 0 < len(values) <= _MOST_LISTED else said


def _compared(query: exp.Query) -> Iterator[tuple[str, str, exp.Literal]]:
    """Each column that is compared with a literal, and how."""
    for test in query.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike):
        if isinstance(test.this, exp.Column):
            is_negated = isinstance(test, exp.NEQ) or test.args.get("negate") or test.find_ancestor(exp.Not)
            is_a_pattern = isinstance(test, exp.Like | exp.ILike)
            operator = "!=" if is_negated else "like" if is_a_pattern else "="
            for each in test.iter_expressions() if not (is_negated and is_a_pattern) else ():
                if isinstance(each, exp.Literal):
                    yield test.this.name, operator, each


def _lacks(column: Series, operator: str, value: exp.Literal) -> bool:
    """`qty = 0` may rightly match nothing. A text or an id that matches nothing is likely a slip."""
    if column.dtype.kind in "iu":
        is_an_id = is_id_label(str(column.name)) and value.name.isdecimal() and operator != "like"
        return is_an_id and not column.eq(int(value.name)).any()
    if column.dtype != "str" or not value.is_string:
        return False
    if operator != "like":
        return not column.eq(value.name).any()
    part = value.name.strip("%")
    return not re.search("[%_]", part) and not column.str.contains(part, case=False, regex=False).any()


def _lacks_in_place(table: Table, label: str, value: exp.Literal, dataset: Dataset) -> bool:
    """Asks the table's engine, for a moment at most. A private column is not searched."""
    assert table.external
    is_text = any(column.name == label and column.may_be_text for column in table.external.relation.columns)
    if not (is_text or is_id_label(label)) or label in dataset.guarded_columns(table.name):
        return False
    probe = routing.build_select([label], routing.path_of(table)).where(
        exp.column(label, quoted=True).eq(value.copy())
    )
    try:
        return routing.fetch(dataset.duck, table, probe, 1, _PROBE_SECONDS).empty
    except QueryError:
        return False


def _is_nothing(result: DataFrame) -> bool:
    return len(result) <= 1 and all(
        isna(value) is True or str(value) in ("0", "0.0") for value in result.to_numpy().flat
    )

"""Writes hints for a model whose query ran, but cannot have found what it was after."""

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

_MAX_CHECKED = 12
_MAX_LISTED = 8
_PROBE_SECONDS = 1.0


def absent_values(
    query: exp.Query, tables: Sequence[Table], result: DataFrame, dataset: Dataset
) -> list[Condition]:
    """Lists a query's comparisons with a value that their column does not hold.

    A table that is not loaded takes another query to tell, so it is asked only when nothing was found.
    """

    def lacks(table: Table, label: str, operator: str, value: exp.Literal) -> bool:
        if not table.external:
            return _loaded_column_lacks(table.frame[label], operator, value)
        is_worth_asking = operator == "=" and _is_empty_or_zero(result)
        return is_worth_asking and _external_column_lacks(table, label, value, dataset)

    aliases = {alias.alias.casefold() for alias in query.find_all(exp.Alias)}
    absent = []
    for name, operator, value in islice(_literal_comparisons(query), _MAX_CHECKED):
        columns = [(table, label) for table in tables for label in table.schema if label.casefold() == name]
        if not columns or name in aliases:
            continue
        if not all(lacks(table, label, operator, value) for table, label in columns):
            continue
        # A van that the table of vans has, and the table of trips lacks, has truly made no trips.
        if any(dataset.entities.other_names(table.name, label, value.name) for table, label in columns):
            continue
        table, label = columns[0]
        text = value.name.strip("%") if operator == "like" else value.name
        absent.append(Condition(table.name, label, operator, (text,)))
    return absent


def empty_match_hints(
    query: exp.Query, tables: Sequence[Table], absent: Sequence[Condition], index: ValueIndex
) -> list[str]:
    """Writes a hint for each absent value or, if there is none, one for a count that can only be 1."""
    if absent:
        return list(dict.fromkeys(_absent_value_hint(condition, tables, index) for condition in absent))
    if not _counts_one_row(query, tables):
        return []
    labels = [str(label) for table in tables for label in table.frame.select_dtypes("number")]
    amounts = [sql_name(label) for label in labels if not is_code_label(label)][:_MAX_LISTED]
    if not amounts:
        return []
    return [f"Only one row matches, so do not count rows. Select one of: {', '.join(amounts)}."]


def _counts_one_row(query: exp.Query, tables: Sequence[Table]) -> bool:
    """Tells whether a query counts the rows that have one value of a unique column.

    Asked how many P7 there are, a model counts P7's one row instead of reading the amount in it.
    """
    is_count = [type(output.unalias()) for output in query.selects] == [exp.Count]
    if not is_count or query.find(exp.Or, exp.Not, exp.Group):
        return False
    if not tables or any(table.external for table in tables):
        return False
    tests = list(query.find_all(exp.EQ))
    names = {column.name.casefold() for test in tests for column in test.find_all(exp.Column)}
    for table in tables:
        tested = [table.frame[label] for label in table.schema if label.casefold() in names]
        if not tested or not all(column.is_unique for column in tested):
            return False
    return any(test.expression.is_string for test in tests)


def _absent_value_hint(absent: Condition, tables: Sequence[Table], index: ValueIndex) -> str:
    text = absent.values[0]
    verb = "holds" if absent.operator == "like" else "is"
    hint = f"No value in {absent.table}.{absent.column} {verb} {text!r}."
    if elsewhere := index.find_exact(text):
        return f"{hint} It is a value in {elsewhere[0].table}.{elsewhere[0].column}."
    values = []
    for table in tables:
        if absent.column in table.schema and not table.external:
            values += table.frame[absent.column].dropna().unique()[:MAX_CANDIDATES].tolist()
    if similar := closest_matches(text, values):
        return f"{hint} Similar, but not the same: {', '.join(map(repr, similar))}."
    if 0 < len(values) <= _MAX_LISTED:
        return f"{hint} Its values: {', '.join(map(repr, values))}."
    return hint


def _literal_comparisons(query: exp.Query) -> Iterator[tuple[str, str, exp.Literal]]:
    """Yields each comparison of a column with a literal, as a name in lower case, an operator and a value."""
    for test in query.find_all(exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike):
        is_negated = isinstance(test, exp.NEQ) or test.args.get("negate") or test.find_ancestor(exp.Not)
        is_pattern = isinstance(test, exp.Like | exp.ILike)
        if not isinstance(test.this, exp.Column) or (is_negated and is_pattern):
            continue
        if is_negated:
            operator = "!="
        elif is_pattern:
            operator = "like"
        else:
            operator = "="
        for operand in test.iter_expressions():
            if isinstance(operand, exp.Literal):
                yield test.this.name.casefold(), operator, operand


def _loaded_column_lacks(column: Series, operator: str, value: exp.Literal) -> bool:
    """Tells whether a text or an id matches nothing, which is likely a slip. `qty = 0` may rightly do so."""
    if column.dtype.kind in "iu":
        is_id = is_id_label(str(column.name)) and value.name.isdecimal() and operator != "like"
        return is_id and not column.eq(int(value.name)).any()
    if column.dtype != "str" or not value.is_string:
        return False
    if operator != "like":
        return not column.eq(value.name).any()
    part = value.name.strip("%")
    return not re.search("[%_]", part) and not column.str.contains(part, case=False, regex=False).any()


def _external_column_lacks(table: Table, label: str, value: exp.Literal, dataset: Dataset) -> bool:
    """Asks the engine briefly whether a column lacks a value. A private or a defined column is skipped."""
    is_text = any(column.name == label and column.may_be_text for column in routing.engine_columns(table))
    if not (is_text or is_id_label(label)):
        return False
    if table.is_defined(label) or label in dataset.base.guarded_columns(table.name):
        return False
    probe = routing.select_from(table, [label]).where(exp.column(label, quoted=True).eq(value.copy()))
    try:
        return routing.fetch(dataset.duck, table, probe, 1, _PROBE_SECONDS).empty
    except QueryError:
        return False


def _is_empty_or_zero(result: DataFrame) -> bool:
    return len(result) <= 1 and all(
        isna(value) is True or str(value) in ("0", "0.0") for value in result.to_numpy().flat
    )

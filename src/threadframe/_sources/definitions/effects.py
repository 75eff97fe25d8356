"""Measures what a definition does to the data, in a few sentences and a few rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pandas as pd
from pandas import DataFrame

from threadframe._notices import definitions as notices
from threadframe._notices.notice import Notice
from threadframe._records import Definition
from threadframe._sources.definitions.evaluation import Evaluator, column_label
from threadframe._sources.definitions.planning import Application
from threadframe._sql.engine import QueryError
from threadframe._sql.syntax import quote_name

PREVIEW_ROWS = 10
BEFORE = "before"
AFTER = "after"
_MAX_LISTED_VALUES = 5
_MAX_PREVIEW_COLUMNS = 6
_DIFFERS = "(old_value <> new_value OR (old_value IS NULL) <> (new_value IS NULL))"

Effect = tuple[tuple[Notice, ...], DataFrame]
Fetch = Callable[[str], DataFrame]


def measure_effect(evaluator: Evaluator, item: Application, earlier: Definition | None) -> Effect:
    """Describes a definition that has run, against its earlier wording or the column that it cleans.

    It reads every row, so it raises QueryError for a definition that only works on a table's first rows.
    """
    if item.makes_table:
        return _table_effect(evaluator, item)
    table = evaluator.stages[item].tables[item.target]
    label = column_label(table, item.definition.name)
    before = quote_name(item.dialect, label) if label in table.schema else ""
    if earlier:
        before = evaluator.runnable_sql(earlier)
    if before:
        # The two cannot be compared if the type has changed, or if the old wording no longer runs.
        with suppress(QueryError):
            return _column_effect(evaluator, item, before)
    return _column_effect(evaluator, item, "")


def _table_effect(evaluator: Evaluator, item: Application) -> Effect:
    dataset = evaluator.dataset
    name = quote_name(item.dialect, item.target)
    rows = evaluator.fetch(
        evaluator.check(f"SELECT * FROM {name} LIMIT {PREVIEW_ROWS}", {}, dataset), dataset
    )
    count = evaluator.fetch(evaluator.check(f"SELECT count(*) FROM {name}", {}, dataset), dataset)
    return (notices.HAS_ROWS(count=count.to_numpy().item()),), rows


def _column_effect(evaluator: Evaluator, item: Application, before: str) -> Effect:
    stage = evaluator.stages[item]
    name = item.definition.name.casefold()
    inputs = [
        label for label in stage.tables[item.target].schema if label.casefold() in item.columns - {name}
    ]
    outputs = [quote_name(item.dialect, label) for label in inputs[:_MAX_PREVIEW_COLUMNS]]
    if before:
        outputs.append(f"(\n{before}\n) AS old_value")
    outputs.append(f"(\n{item.sql}\n) AS new_value")
    pairs = (
        f"(SELECT {', '.join(outputs)} FROM {quote_name(item.dialect, str(item.definition.table))}) AS pairs"
    )

    def fetch(query: str) -> DataFrame:
        return evaluator.fetch(evaluator.check(query, item.tables, stage), stage)

    rows = fetch(f"SELECT * FROM {pairs} {f'WHERE {_DIFFERS}' if before else ''} LIMIT {PREVIEW_ROWS}")
    effects = tuple(_describe_values(fetch, pairs, rows))
    return effects, rows.rename(columns={"old_value": BEFORE, "new_value": AFTER})


def _describe_values(fetch: Fetch, pairs: str, rows: DataFrame) -> Iterator[Notice]:
    """Says how many rows change, and what the numbers add up to or which values there now are."""
    has_old = "old_value" in rows
    numbers = [
        label for label in ("old_value", "new_value") if label in rows and rows[label].dtype.kind in "iuf"
    ]
    measures = [
        "count(*) AS n_rows",
        "count(new_value) AS filled",
        *(f"sum({n}) AS {n}_total" for n in numbers),
    ]
    if has_old:
        measures.append(f"count(CASE WHEN {_DIFFERS} THEN 1 END) AS changed")
    (found,) = fetch(f"SELECT {', '.join(measures)} FROM {pairs}").to_dict("records")
    if has_old:
        yield notices.ROWS_CHANGE(count=found["changed"], total=int(found["n_rows"]))
    else:
        yield notices.HAS_ROWS(count=found["n_rows"])

    if len(numbers) == 2:
        yield notices.TOTAL_CHANGES(
            before=_format(found["old_value_total"]), after=_format(found["new_value_total"])
        )
    elif "new_value" in numbers:
        yield notices.TOTAL(after=_format(found["new_value_total"]))
    else:
        yield from _commonest_values(fetch, pairs, has_old)
    if blanks := found["n_rows"] - found["filled"]:
        yield notices.BLANK_ROWS(count=blanks)


def _commonest_values(fetch: Fetch, pairs: str, has_old: bool) -> Iterator[Notice]:
    sources = "count(DISTINCT old_value)" if has_old else "0"
    found = fetch(
        f"SELECT new_value, count(*) AS n_rows, {sources} AS n_values FROM {pairs} "
        f"WHERE new_value IS NOT NULL {f'AND {_DIFFERS}' if has_old else ''} "
        f"GROUP BY new_value ORDER BY n_rows DESC LIMIT {_MAX_LISTED_VALUES}"
    )
    for value, row_count, value_count in found.itertuples(index=False):
        if value_count:
            yield notices.VALUES_BECOME(value=str(value), count=value_count, total=int(row_count))
        else:
            yield notices.VALUE_COUNT(value=str(value), count=row_count)


def _format(total: Any) -> str:
    return "0" if pd.isna(total) else f"{total:,.2f}".removesuffix(".00")

"""Notices a query that adds up a column whose rows its joins repeated."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa
from sqlglot import exp

from threadframe._engines.engine import QueryError
from threadframe._engines.queries.checking import Checked
from threadframe._records import Notice

_ROW, _JOINED, _OWN = "threadframe row", "threadframe joined", "threadframe own"
_SHAPING = ("order", "limit", "offset", "distinct", "qualify")


def repeated_sums(checked: Checked, run: Callable[[str], pa.Table]) -> Iterator[Notice]:
    """Counted on the data, so a key that repeats only outside the query's filter raises no warning."""
    for alias, column in _summed(checked).items():
        try:
            [(joined, own)] = (row.values() for row in run(_counting(checked, alias)).to_pylist())
        except QueryError:
            continue
        if joined != own:
            yield Notice(
                "join",
                f"The query's joins turned {own:,.0f} matching rows into {joined:,.0f}, so the sum of "
                f"{column} counts rows more than once. Add it up before the join, or leave that join out.",
            )


def _summed(checked: Checked) -> dict[str, str]:
    """For each table of the outermost SELECT, by its alias, a column that is added up as it stands."""
    select = checked.tree
    if not isinstance(select, exp.Select) or not select.args.get("joins"):
        return {}
    tables = {t.alias: known for t in _sources(select) if (known := checked.known(t))}
    found = {}
    for total in select.find_all(exp.Sum):
        column = total.this
        is_plain = isinstance(column, exp.Column) and not isinstance(total.parent, exp.Window | exp.Filter)
        if is_plain and total.parent_select is select:
            holders = [
                alias
                for alias, known in tables.items()
                if column.table.casefold() in ("", alias.casefold()) and known.has(column.name)
            ]
            if len(holders) == 1:
                found[holders[0]] = f"{tables[holders[0]].name}.{column.name}"
    return found


def _sources(select: exp.Query) -> list[exp.Table]:
    return [table for table in select.find_all(exp.Table) if table.parent_select is select]


def _counting(checked: Checked, alias: str) -> str:
    """The same groups, over that table with numbered rows: how many went in, and how many different ones."""
    select = checked.tree.copy()
    table = next(table for table in _sources(select) if table.alias == alias)
    numbered = exp.select("*", f'row_number() OVER () AS "{_ROW}"').from_(table.copy())
    table.replace(exp.Subquery(this=numbered, alias=table.args["alias"].copy()))
    select.select(f'count("{_ROW}") AS "{_JOINED}"', f'count(DISTINCT "{_ROW}") AS "{_OWN}"', copy=False)
    for clause in _SHAPING:
        select.set(clause, None)
    totals = exp.select(f'sum("{_JOINED}") AS joined', f'sum("{_OWN}") AS own').from_(select.subquery())
    return replace(checked, tree=totals).text()

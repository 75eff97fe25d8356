"""Makes a query sort a column of month names by the calendar."""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp

from threadframe._engines.queries.nulls import sorted_value
from threadframe._language.months import MONTH_NAMES


def sort_by_the_calendar(tree: exp.Expr, examples: Mapping[str, str]) -> None:
    """Changes the tree. `examples` has one label from each such column, by its name in lower case."""
    for key in list(tree.find_all(exp.Ordered)):
        value, owner = sorted_value(key), key.parent and key.parent.parent
        # These can be sorted only by their outputs as they are.
        if isinstance(owner, exp.SetOperation | exp.WithinGroup) or (owner and owner.args.get("distinct")):
            continue
        if isinstance(value, exp.Column) and (example := examples.get(value.name.casefold())):
            key.set("this", _sortable(value, example))


def _sortable(column: exp.Column, example: str) -> exp.Expr:
    """A text that sorts rightly, for every label of the example's form."""
    text = exp.func("trim", column.copy())
    if example[0].isdecimal():
        has_a_year = "년" in example
        year = exp.func("left", text.copy(), exp.convert(4 * has_a_year))
        period = exp.func("trim", exp.func("substring", text, exp.convert(1 + 5 * has_a_year)))
        padded = exp.Anonymous(this="lpad", expressions=[period, exp.convert(4), exp.convert("0")])
        return exp.DPipe(this=year, expression=padded)
    month = exp.case(exp.func("lower", exp.func("left", text.copy(), exp.convert(3))))
    for number, name in enumerate(MONTH_NAMES, 1):
        month = month.when(exp.convert(name[:3]), exp.convert(f"{number:02}"))
    year = exp.func("right", text, exp.convert(4 * example[-1].isdecimal()))
    return exp.DPipe(this=year, expression=month)

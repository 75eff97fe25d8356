"""Makes a query sort and compare a column of month names by the calendar."""

from __future__ import annotations

from collections.abc import Mapping

from sqlglot import exp

from threadframe._language.calendar_order import MONTH_NAMES, calendar_sort_keys
from threadframe._sql.rewrite.null_order import resolve_sort_key
from threadframe._sql.syntax import sort_key_owner

_KEY_CHARS = 8


def apply_calendar_order(tree: exp.Expr, examples: Mapping[str, str]) -> None:
    """Changes the tree so that its sorts, comparisons, MIN and MAX of month labels follow the calendar.

    `examples` has one label from each such column, by the column's name in lower case.
    """
    aliases = tree.find_all(exp.Alias)
    computed = {alias.alias.casefold() for alias in aliases if not isinstance(alias.this, exp.Column)}

    def example_of(node: exp.Expr) -> str:
        is_plain = isinstance(node, exp.Column) and node.name.casefold() not in computed
        return examples.get(node.name.casefold(), "") if is_plain else ""

    for call in list(tree.find_all(exp.Min, exp.Max)):
        if (example := example_of(call.this)) and not isinstance(call.parent, exp.Window | exp.Filter):
            keyed = type(call)(
                this=exp.DPipe(this=_calendar_key(call.this, example), expression=call.this.copy())
            )
            call.replace(exp.func("substring", keyed, exp.convert(_KEY_CHARS + 1)))
    for test in list(tree.find_all(exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)):
        sides = list(test.iter_expressions())
        example = next(filter(None, map(example_of, sides)), "")
        if example and all(example_of(side) or calendar_sort_keys([example, side.name]) for side in sides):
            for side in sides:
                side.replace(_calendar_key(side, example))
    for ordered in list(tree.find_all(exp.Ordered)):
        owner = sort_key_owner(ordered)
        if isinstance(owner, exp.Select | exp.Window) and (example := example_of(resolve_sort_key(ordered))):
            _sort_by_calendar(ordered, owner, example)


def _sort_by_calendar(ordered: exp.Ordered, owner: exp.Expr, example: str) -> None:
    if isinstance(owner, exp.Select) and (distinct := owner.args.get("distinct")):
        # DISTINCT can be sorted only by its outputs as they are, and GROUP BY by anything.
        is_aggregated = owner.args.get("group") or owner.find(exp.AggFunc, exp.Window)
        if is_aggregated or owner.is_star or distinct.args.get("on"):
            return
        owner.set("distinct", None)
        owner.group_by(*(str(position + 1) for position in range(len(owner.selects))), copy=False)
    key = _calendar_key(resolve_sort_key(ordered), example)
    select = ordered.parent_select
    ordered.set("this", exp.Min(this=key) if select and select.args.get("group") else key)


def _calendar_key(label: exp.Expr, example: str) -> exp.Expr:
    """Builds a text of `_KEY_CHARS` characters that sorts by date, for any label of the example's form."""
    text = exp.func("trim", label.copy())
    if example[0].isdecimal():
        has_year = "년" in example
        year = exp.func("left", text.copy(), exp.convert(4)) if has_year else exp.convert("0000")
        number = exp.func("trim", exp.func("substring", text, exp.convert(6))) if has_year else text
        period: exp.Expr = exp.Anonymous(this="lpad", expressions=[number, exp.convert(4), exp.convert("0")])
    else:
        has_year = example[-1].isdecimal()
        year = exp.func("right", text.copy(), exp.convert(4)) if has_year else exp.convert("0000")
        period = months = exp.case(exp.func("lower", exp.func("left", text, exp.convert(3))))
        for position, name in enumerate(MONTH_NAMES, 1):
            months.when(exp.convert(name[:3]), exp.convert(f"{position:04}"), copy=False)
    return exp.paren(exp.DPipe(this=year, expression=period))

"""Makes NULLs sort last on every engine, as they do in DuckDB and pandas, unless a query says otherwise."""

from __future__ import annotations

from collections.abc import Collection

from sqlglot import Dialect, exp

from threadframe._dialects import MYSQL, SqlDialect
from threadframe._sql.syntax import conjuncts, sort_key_owner


def nulls_last_dialect(dialect: SqlDialect) -> Dialect:
    """Returns a sqlglot dialect that parses as if NULLs sorted last.

    When the tree is written out in the plain dialect, it then says where its NULLs go.
    """
    parsing_dialect = Dialect.get_or_raise(dialect.name)
    parsing_dialect.NULL_ORDERING = "nulls_are_last"
    return parsing_dialect


def make_null_order_explicit(tree: exp.Expr, dialect: SqlDialect, not_null: Collection[str]) -> None:
    """Changes the sort keys that would otherwise be written with NULLS FIRST or NULLS LAST, where it must.

    A key that is never NULL takes the engine's own order, which lets it read an index. In a dialect without
    those words, any other key gets an IS NULL key before it. `not_null` has columns' names, in lower case.
    """
    has_outer_join = any(join.side for join in tree.find_all(exp.Join))
    for key in list(tree.find_all(exp.Ordered)):
        is_descending = bool(key.args.get("desc"))
        default_nulls_first = _sorts_nulls_first(dialect, is_descending)
        if bool(key.args.get("nulls_first")) == default_nulls_first:
            continue
        value = resolve_sort_key(key)
        is_never_null = isinstance(value, exp.Column) and (
            (value.name.casefold() in not_null and not has_outer_join) or _where_excludes_null(value, key)
        )
        if dialect.has_nulls_last and not is_never_null:
            continue
        order = key.parent
        if order and isinstance(order.parent, exp.SetOperation):
            _name_outputs(order.parent)
        if order and not is_never_null and (test := _build_null_test(key, value)):
            null_key = exp.Ordered(this=test, desc=is_descending, nulls_first=default_nulls_first)
            keys = list(order.expressions)
            keys.insert(next(position for position, other in enumerate(keys) if other is key), null_key)
            order.set("expressions", keys)
        key.set("nulls_first", default_nulls_first)


def resolve_sort_key(key: exp.Ordered) -> exp.Expr:
    """Returns the expression that a sort key stands for, if it is a position or an output's name."""
    query = sort_key_owner(key)
    value: exp.Expr = key.this
    if not isinstance(query, exp.Query) or query.is_star:
        return value
    output = _find_output(query, value)
    if isinstance(query, exp.Select) and not query.args.get("distinct"):
        return output.unalias()
    # A UNION or a DISTINCT is sorted by its outputs alone.
    if output.alias:
        return exp.column(output.args["alias"].copy())
    if isinstance(query, exp.Select):
        return output
    return exp.column(output.name if isinstance(output, exp.Column) else _implicit_name(output), quoted=True)


def _sorts_nulls_first(dialect: SqlDialect, is_descending: bool) -> bool:
    return dialect.null_order == ("largest" if is_descending else "smallest")


def _find_output(query: exp.Query, value: exp.Expr) -> exp.Expr:
    """Returns the output that a position or a bare name means, or else the value itself."""
    if value.is_int and 0 < int(value.name) <= len(query.selects):
        return query.selects[int(value.name) - 1]
    if isinstance(value, exp.Column) and not value.table:
        for output in query.selects:
            if output.alias_or_name.casefold() == value.name.casefold():
                return output
    return value


def _name_outputs(union: exp.Query) -> None:
    """Gives each unnamed output of a UNION an alias, so that ORDER BY can use it."""
    for output in list(union.selects):
        if not isinstance(output, exp.Alias | exp.Column | exp.Star):
            output.replace(exp.alias_(output.copy(), _implicit_name(output), quoted=True))


def _implicit_name(output: exp.Expr) -> str:
    """Names an output by its own text, as MySQL would. It is only a label, so it serves in any dialect."""
    return output.sql(MYSQL.name)


def _where_excludes_null(column: exp.Column, key: exp.Ordered) -> bool:
    select = key.parent_select
    not_null = (column.is_(exp.null()).not_(), exp.Is(this=column.copy(), expression=exp.null(), negate=True))
    for test in conjuncts(select.args.get("where") if select else None):
        is_comparison = isinstance(test, exp.GT | exp.GTE | exp.LT | exp.LTE | exp.Between)
        if test in not_null or (is_comparison and test.this == column):
            return True
    return False


def _build_null_test(key: exp.Ordered, value: exp.Expr) -> exp.Expr | None:
    """Builds the IS NULL to sort by first. Returns None if it is needless, or only one key is allowed."""
    owner = sort_key_owner(key)
    frame = owner.args.get("spec") if owner else None
    is_range_frame = frame and frame.text("kind").upper() != "ROWS" and frame.find(exp.Literal)
    if is_range_frame or isinstance(owner, exp.WithinGroup):
        return None
    if not value.find(exp.Column) or value.find(exp.Count):
        return None
    select = owner.parent_select if isinstance(owner, exp.Window) else owner
    is_grouped = (
        isinstance(select, exp.Select) and select.args.get("group") and not select.args.get("distinct")
    )
    if is_grouped and not value.find(exp.AggFunc, exp.Window):
        # ONLY_FULL_GROUP_BY does not see that a test of a group's key is one value a group.
        value = exp.Max(this=value.copy())
    return exp.paren(value).is_(exp.null())

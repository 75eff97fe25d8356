"""Makes NULLs sort last on every engine, as they do in DuckDB and pandas, unless a query says otherwise."""

from __future__ import annotations

from collections.abc import Collection

from sqlglot import Dialect, exp

from threadframe._sql.syntax import conjuncts


def nulls_last_dialect(dialect: str) -> Dialect:
    """The dialect to parse in. Written out in the plain one, the tree then says where its NULLs go."""
    reader = Dialect.get_or_raise(dialect)
    reader.NULL_ORDERING = "nulls_are_last"
    return reader


def make_null_order_explicit(tree: exp.Expr, dialect: str, required: Collection[str]) -> None:
    """Changes the tree. `required` are the names, in lower case, of the columns that are never NULL."""
    has_outer_join = any(join.side for join in tree.find_all(exp.Join))
    for key in list(tree.find_all(exp.Ordered)):
        order, value = key.parent, resolve_sort_key(key)
        # An engine's own order lets it read an index.
        is_never_null = isinstance(value, exp.Column) and (
            (value.name.casefold() in required and not has_outer_join) or _is_filtered(value, key)
        )
        is_descending = bool(key.args.get("desc"))
        own_way = is_descending if dialect == "postgres" else dialect != "duckdb" and not is_descending
        if bool(key.args.get("nulls_first")) == own_way or not (is_never_null or dialect == "mysql"):
            continue
        if order and isinstance(order.parent, exp.SetOperation):
            _name_the_outputs(order.parent)
        if order and not is_never_null and (test := _null_test(key, value)):
            first = exp.Ordered(this=test, desc=is_descending, nulls_first=own_way)
            place = next(at for at, each in enumerate(order.expressions) if each is key)
            order.set("expressions", [*order.expressions[:place], first, *order.expressions[place:]])
        key.set("nulls_first", own_way)


def resolve_sort_key(key: exp.Ordered) -> exp.Expr:
    """What a position or an output's name stands for."""
    query = key.parent and key.parent.parent
    value: exp.Expr = key.this
    if not isinstance(query, exp.Query) or query.is_star:
        return value
    if value.is_int and 0 < int(value.name) <= len(query.selects):
        output = query.selects[int(value.name) - 1]
    else:
        is_bare = isinstance(value, exp.Column) and not value.table
        named = (each for each in query.selects if each.alias_or_name.casefold() == value.name.casefold())
        output = next(named, value) if is_bare else value
    if isinstance(query, exp.Select) and not query.args.get("distinct"):
        return output.unalias()
    # A UNION or a DISTINCT is sorted by its outputs alone.
    if output.alias:
        return exp.column(output.args["alias"].copy())
    if isinstance(query, exp.Select):
        return output
    return exp.column(output.name if isinstance(output, exp.Column) else output.sql("mysql"), quoted=True)


def _name_the_outputs(union: exp.Query) -> None:
    """As MySQL would, so that ORDER BY can use the names."""
    for output in list(union.selects):
        if not isinstance(output, exp.Alias | exp.Column | exp.Star):
            output.replace(exp.alias_(output.copy(), output.sql("mysql"), quoted=True))


def _is_filtered(column: exp.Column, key: exp.Ordered) -> bool:
    """Whether the WHERE lets no NULL of the column through."""
    tests = conjuncts(key.parent_select.args.get("where") if key.parent_select else None)
    compared = (each for each in tests if isinstance(each, exp.GT | exp.GTE | exp.LT | exp.LTE | exp.Between))
    not_null = (column.is_(exp.null()).not_(), exp.Is(this=column.copy(), expression=exp.null(), negate=True))
    return any(test.this == column for test in compared) or any(test in not_null for test in tests)


def _null_test(key: exp.Ordered, value: exp.Expr) -> exp.Expr | None:
    """MySQL has no NULLS LAST, so it is given a key of its own. Some places take only one key."""
    owner = key.parent and key.parent.parent
    spec = owner.args.get("spec") if owner else None
    is_a_range = spec and spec.text("kind").upper() != "ROWS" and spec.find(exp.Literal)
    if (
        is_a_range
        or isinstance(owner, exp.WithinGroup)
        or not value.find(exp.Column)
        or value.find(exp.Count)
    ):
        return None
    select = (
        owner
        if isinstance(owner, exp.Select)
        else owner.parent_select
        if isinstance(owner, exp.Window)
        else None
    )
    if (
        select
        and select.args.get("group")
        and not select.args.get("distinct")
        and not value.find(exp.AggFunc, exp.Window)
    ):
        # ONLY_FULL_GROUP_BY does not see that a test of a group's key is one value a group.
        value = exp.Max(this=value.copy())
    return exp.paren(value).is_(exp.null())

"""Finds what a query adds up, and which of its tables each added value is read from.

A sum is right if no row of those tables goes into it twice. row_probes.py writes the queries that tell.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from threadframe._language.column_labels import is_measure_label
from threadframe._sql.analysis.column_owners import qualify_columns
from threadframe._sql.check.query_check import CheckedQuery
from threadframe._sql.syntax import conjuncts

AliasPath = tuple[str, ...]
"""The aliases that lead from a SELECT, through its subqueries, to the source of a value."""
Term = frozenset[AliasPath]
"""The sources of one added term. `price * quantity` has two, and repeats only if the pair does."""
_EACH_ROW: AliasPath = ()
"""The source of a value that is worked out afresh for each row, as a window's is."""
_MOST_TERMS = 8
_PICKING = (exp.Min, exp.Max, exp.AnyValue, exp.First, exp.Last, exp.Avg)


@dataclass(frozen=True)
class SumTerm:
    """One term of `value`, added up over the rows of `select` that are alike in `groups`."""

    select: exp.Select
    value: exp.Expr
    term: Term
    groups: Sequence[exp.Expr] = ()
    merged_by: Sequence[exp.Expr] | None = None
    """If set, rows that are alike in these count once, as under DISTINCT."""


def inline_ctes(query: CheckedQuery) -> exp.Query:
    """The qualified tree, with each CTE written out where it is used. Raises QueryError."""
    tree, scopes = qualify_columns(query)
    for scope in scopes:
        for table, source in scope.selected_sources.values():
            if isinstance(table, exp.Table) and isinstance(source, Scope) and not _is_recursive(source):
                table.replace(exp.Subquery(this=source.expression.copy(), alias=table.args["alias"]))
    for clause in list(tree.find_all(exp.From)):
        # `FROM (a JOIN b)` is `FROM a JOIN b`.
        first, select = clause.this.unnest(), clause.parent
        if (
            select
            and not clause.this.alias
            and (joins := first.args.get("joins"))
            and first is not clause.this
        ):
            first.set("joins", None)
            clause.set("this", first)
            select.set("joins", [*joins, *(select.args.get("joins") or [])])
    for definitions in list(tree.find_all(exp.With)):
        if not definitions.recursive:
            definitions.pop()
    return tree


def find_sum_terms(tree: exp.Query) -> Iterator[SumTerm]:
    for call in tree.find_all(exp.Sum):
        select = call.parent_select
        if not select or isinstance(call.this, exp.Distinct):
            continue
        value, around = call.this, call.parent
        if isinstance(around, exp.Filter):
            value, around = exp.case().when(around.expression.this, value), around.parent
        if around and _is_a_window(call):
            groups = around.args.get("partition_by") or []
            if is_grouped(select):
                yield from _across_rows(select, value, groups)
                continue
        else:
            groups = group_by_keys(select)
        yield from (SumTerm(select, value, term, groups) for term in additive_terms(select, value))
        yield from _behind(select, value, groups)


def column_sum_terms(tree: exp.Query, position: int) -> Iterator[SumTerm]:
    """What would be added up if the result's column at this position were."""
    for select in _branches(tree):
        if position < len(select.selects):
            yield from _across_rows(select, select.selects[position].unalias(), ())


def summed_source_column(total: SumTerm) -> tuple[exp.Expr, str]:
    """The source that the term's first column is read from, and that column's name there."""
    select, value, path = total.select, total.value, min(total.term)
    for depth, alias in enumerate(path, 1):
        column = next(each for each in value.find_all(exp.Column) if each.table == alias)
        source = sources_by_alias(select)[alias]
        inner = inner_select(source) if depth < len(path) else None
        deeper = _output(inner, column.name) if inner else None
        if not (inner and deeper and any(each.table == path[depth] for each in deeper.find_all(exp.Column))):
            break
        select, value = inner, deeper
    return source, column.name


def sources_by_alias(select: exp.Select) -> dict[str, exp.Expr]:
    """By alias, those that can multiply its rows."""
    joins = [join for join in select.args.get("joins") or [] if join.kind not in ("SEMI", "ANTI")]
    clauses = filter(None, [select.args.get("from_"), *joins])
    nodes = [*(clause.this for clause in clauses), *(select.args.get("laterals") or [])]
    return {node.alias_or_name: node for node in nodes}


def inner_select(source: exp.Expr) -> exp.Select | None:
    inner = source.unnest() if isinstance(source, exp.Subquery) else None
    return inner if isinstance(inner, exp.Select) else None


def group_by_keys(select: exp.Select) -> list[exp.Expr]:
    """A ROLLUP has a grand total, and so counts as having none."""
    group = select.args.get("group")
    if not group or group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
        return []
    if group.args.get("all"):
        return [each.unalias() for each in select.selects if not each.find(exp.AggFunc)]
    return [_spelt_out(select, each) for each in group.expressions]


def is_grouped(select: exp.Select) -> bool:
    return bool(select.args.get("group")) or any(_aggregates(select, each) for each in select.selects)


def additive_terms(select: exp.Select, value: exp.Expr) -> list[Term]:
    """Without those that cannot repeat, or that are constants."""
    found = dict.fromkeys(_terms(select, value))
    return [term for term in found if term and _EACH_ROW not in term][:_MOST_TERMS]


def _terms(select: exp.Select, node: exp.Expr) -> list[Term]:
    if isinstance(node, exp.Column):
        return _terms_of_a_column(select, node)
    if isinstance(node, exp.Window | exp.Query):
        return [frozenset([_EACH_ROW])]
    if isinstance(node, exp.Div) and _is_a_count(select, node.expression):
        # A fee that is divided by its order's number of lines is meant to be added once a line.
        return [frozenset([_EACH_ROW])]
    if isinstance(node, exp.Case | exp.If):
        # The conditions only choose rows, and the probe leaves out the rows that add nothing.
        choices = (node, *node.args.get("ifs", ()))
        values = (each.args.get(name) for each in choices for name in ("true", "false", "default"))
        return [term for value in values if value for term in _terms(select, value)]
    parts = [_terms(select, part) for part in node.iter_expressions()]
    # A price less a cost is one row's margin, where an amount plus a fee is two amounts.
    if isinstance(node, exp.Add | exp.Sub) and not any(
        _is_per_unit(side) for side in node.iter_expressions()
    ):
        return [term for part in parts for term in part]
    return list(dict.fromkeys(frozenset().union(*each) for each in product(*parts)))[:_MOST_TERMS]


def _terms_of_a_column(select: exp.Select, column: exp.Column) -> list[Term]:
    source = sources_by_alias(select).get(column.table)
    if source is None:
        return [frozenset([_EACH_ROW])]
    inner = inner_select(source)
    value = _output(inner, column.name) if inner else None
    if not (inner and value) or is_grouped(inner) or inner.args.get("distinct"):
        return [frozenset([(column.table,)])]
    return [
        frozenset((column.table, *path) for path in term)
        if _EACH_ROW not in term
        else frozenset([(column.table,)])
        for term in _terms(inner, value)
    ]


def _across_rows(
    select: exp.Select, value: exp.Expr, groups: Sequence[exp.Expr], tests: Sequence[exp.Expr] = ()
) -> Iterator[SumTerm]:
    """`value` is one that `select` gives, and is added up over those of its rows that pass `tests`."""

    def totals(added: exp.Expr, merged_by: Sequence[exp.Expr] | None) -> Iterator[SumTerm]:
        added = exp.case().when(exp.and_(*tests), added) if tests else added
        if not any(each.find(exp.Window) for each in merged_by or ()):
            yield from (
                SumTerm(select, added, term, groups, merged_by) for term in additive_terms(select, added)
            )
            yield from _behind(select, added, groups, tests) if merged_by is None else ()

    if select.args.get("qualify"):
        return
    if not is_grouped(select):
        is_distinct = select.args.get("distinct") and not select.args["distinct"].args.get("on")
        if is_distinct or not select.args.get("distinct"):
            yield from totals(value, [each.unalias() for each in select.selects] if is_distinct else None)
        return
    if any(select.args.get(clause) for clause in ("having", "limit")) or value.find(exp.Div, exp.Distinct):
        return
    calls = _aggregates(select, value)
    for call in calls:
        if isinstance(call, exp.Sum):
            test = call.parent.expression.this if isinstance(call.parent, exp.Filter) else None
            yield from totals(exp.case().when(test, call.this) if test else call.this, None)
        elif isinstance(call, _PICKING):
            yield from totals(call.this, group_by_keys(select))
    if not calls:
        yield from totals(value, group_by_keys(select))


def _behind(
    select: exp.Select, value: exp.Expr, groups: Sequence[exp.Expr], tests: Sequence[exp.Expr] = ()
) -> Iterator[SumTerm]:
    """The total of a grouped subquery's column, or of a UNION's, is a total of what went into that."""
    sources = sources_by_alias(select)
    source = next(iter(sources.values()), None) if len(sources) == 1 else None
    inner = source.unnest() if isinstance(source, exp.Subquery) else None
    if not isinstance(inner, exp.Query):
        return
    tests = [*tests, *conjuncts(select.args.get("where"))]
    for branch in _branches(inner):
        outputs = dict(zip(inner.named_selects, (each.unalias() for each in branch.selects), strict=False))
        added, *others = (_in_terms_of(outputs, each) for each in (value, *groups, *tests))
        # Rows that are chosen or grouped by a total or a rank cannot be told in the subquery's own rows.
        if added and all(each and not each.find(exp.AggFunc, exp.Window) for each in others):
            inner_groups, inner_tests = others[: len(groups)], others[len(groups) :]
            yield from _across_rows(
                branch, added, [*filter(None, inner_groups)], [*filter(None, inner_tests)]
            )


def _in_terms_of(outputs: Mapping[str, exp.Expr], node: exp.Expr) -> exp.Expr | None:
    """`node` with each column replaced by what its subquery computes it from."""
    if node.find(exp.Query) or any(column.name not in outputs for column in node.find_all(exp.Column)):
        return None
    return node.transform(
        lambda each: exp.paren(outputs[each.name]) if isinstance(each, exp.Column) else each
    )


def _branches(query: exp.Expr) -> Iterator[exp.Select]:
    query = query.unnest()
    if isinstance(query, exp.Select):
        yield query
    elif isinstance(query, exp.Union) and not (query.args.get("distinct") or query.args.get("by_name")):
        yield from (*_branches(query.left), *_branches(query.right))


def _aggregates(select: exp.Select, node: exp.Expr) -> list[exp.Expr]:
    """Those that merge the rows of `select`, as a window's does not."""
    calls = (call for call in node.find_all(exp.AggFunc) if call.parent_select in (select, None))
    return [call for call in calls if not _is_a_window(call)]


def _is_a_window(call: exp.Expr) -> bool:
    while isinstance(call.parent, exp.Filter | exp.IgnoreNulls | exp.WithinGroup):
        call = call.parent
    return isinstance(call.parent, exp.Window) and call.arg_key == "this"


def _is_per_unit(node: exp.Expr) -> bool:
    node = node.unnest()
    return isinstance(node, exp.Column) and is_measure_label(node.name)


def _is_a_count(select: exp.Select, node: exp.Expr) -> bool:
    for column in node.find_all(exp.Column):
        inner = inner_select(sources_by_alias(select).get(column.table, column))
        if inner and (value := _output(inner, column.name)) and value.find(exp.Count):
            return True
    return False


def _output(select: exp.Select, name: str) -> exp.Expr | None:
    return next((each.unalias() for each in select.selects if each.alias_or_name == name), None)


def _spelt_out(select: exp.Select, key: exp.Expr) -> exp.Expr:
    if key.is_int:
        return select.selects[int(key.name) - 1].unalias()
    return (_output(select, key.name) if isinstance(key, exp.Column) and not key.table else None) or key


def _is_recursive(source: Scope) -> bool:
    clause = source.expression.find_ancestor(exp.With)
    return bool(clause and clause.recursive)

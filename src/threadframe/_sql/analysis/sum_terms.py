"""Finds what a query adds up, and which of its tables each added value is read from.

A sum is right if no row of those tables goes into it twice. join_probes.py writes the queries that tell.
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
from threadframe._sql.syntax import case_results, conjuncts, joins_of, select_sources

AliasPath = tuple[str, ...]
"""The aliases that lead from a SELECT, through its subqueries, to the source of a value."""
Term = frozenset[AliasPath]
"""The sources of one added term. `price * quantity` has two, and repeats only if the pair does."""
_EACH_ROW: AliasPath = ()
"""The source of a value that is worked out afresh for each row, as a window's is."""
_MAX_TERMS = 8
_ONE_VALUE_AGGREGATES = (exp.Min, exp.Max, exp.AnyValue, exp.First, exp.Last, exp.Avg)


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
    """Returns the qualified tree, with each CTE written out where it is used. Raises QueryError."""
    tree, scopes = qualify_columns(query)
    for scope in scopes:
        for table, source in scope.selected_sources.values():
            if isinstance(table, exp.Table) and isinstance(source, Scope) and not _is_recursive(source):
                table.replace(exp.Subquery(this=source.expression.copy(), alias=table.args["alias"]))
    for clause in list(tree.find_all(exp.From)):
        # `FROM (a JOIN b)` is `FROM a JOIN b`.
        select = clause.parent
        first = clause.this.unnest()
        joins = joins_of(first)
        is_bracketed = first is not clause.this and not clause.this.alias
        if select and joins and is_bracketed:
            first.set("joins", None)
            clause.set("this", first)
            select.set("joins", [*joins, *joins_of(select)])
    for definitions in list(tree.find_all(exp.With)):
        if not definitions.recursive:
            definitions.pop()
    return tree


def find_sum_terms(tree: exp.Query) -> Iterator[SumTerm]:
    """Yields each term that a SUM adds up, anywhere in the query."""
    for call in tree.find_all(exp.Sum):
        select = call.parent_select
        if not select or isinstance(call.this, exp.Distinct):
            continue
        value = call.this
        parent = call.parent
        if isinstance(parent, exp.Filter):
            value = exp.case().when(parent.expression.this, value)
            parent = parent.parent
        if parent and _is_window_call(call):
            groups = parent.args.get("partition_by") or []
            if is_grouped(select):
                yield from _terms_over_rows(select, value, groups)
                continue
        else:
            groups = group_by_keys(select)
        yield from (SumTerm(select, value, term, groups) for term in additive_terms(select, value))
        yield from _terms_in_subquery(select, value, groups)


def column_sum_terms(tree: exp.Query, position: int) -> Iterator[SumTerm]:
    """Yields the terms that would be added up if a cell summed the result's column at this position."""
    for select in _union_branches(tree):
        if position < len(select.selects):
            yield from _terms_over_rows(select, select.selects[position].unalias(), ())


def summed_source_column(total: SumTerm) -> tuple[exp.Expr, str]:
    """Returns the source that a term's first column is read from, and that column's name there."""
    select = total.select
    value = total.value
    path = min(total.term)
    for depth, alias in enumerate(path, 1):
        column = next(column for column in value.find_all(exp.Column) if column.table == alias)
        source = sources_by_alias(select)[alias]
        inner = inner_select(source) if depth < len(path) else None
        output = _find_output(inner, column.name) if inner else None
        if not (inner and output and any(part.table == path[depth] for part in output.find_all(exp.Column))):
            break
        select = inner
        value = output
    return source, column.name


def sources_by_alias(select: exp.Select) -> dict[str, exp.Expr]:
    """Returns the sources that can multiply a SELECT's rows, by alias. A semi or anti join cannot."""
    filters = {id(join.this) for join in joins_of(select) if join.kind in ("SEMI", "ANTI")}
    return {node.alias_or_name: node for node in select_sources(select) if id(node) not in filters}


def inner_select(source: exp.Expr) -> exp.Select | None:
    """Returns the SELECT inside a source, if the source is a subquery of one."""
    inner = source.unnest() if isinstance(source, exp.Subquery) else None
    return inner if isinstance(inner, exp.Select) else None


def group_by_keys(select: exp.Select) -> list[exp.Expr]:
    """Lists the expressions that a SELECT groups by. A ROLLUP has a grand total, and so counts as none."""
    group = select.args.get("group")
    if not group or group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
        return []
    if group.args.get("all"):
        return [output.unalias() for output in select.selects if not output.find(exp.AggFunc)]
    return [_resolve_group_key(select, key) for key in group.expressions]


def is_grouped(select: exp.Select) -> bool:
    """Tells whether a SELECT merges rows, with GROUP BY or an aggregate."""
    return bool(select.args.get("group")) or any(_aggregates(select, output) for output in select.selects)


def additive_terms(select: exp.Select, value: exp.Expr) -> list[Term]:
    """Splits a value into the terms that it adds, leaving out constants and those that cannot repeat."""
    found = dict.fromkeys(_expression_terms(select, value))
    return [term for term in found if term and _EACH_ROW not in term][:_MAX_TERMS]


def _expression_terms(select: exp.Select, node: exp.Expr) -> list[Term]:
    if isinstance(node, exp.Column):
        return _column_terms(select, node)
    if isinstance(node, exp.Window | exp.Query):
        return [frozenset([_EACH_ROW])]
    if isinstance(node, exp.Div) and _is_count(select, node.expression):
        # A fee that is divided by its order's number of lines is meant to be added once a line.
        return [frozenset([_EACH_ROW])]
    if isinstance(node, exp.Case | exp.If):
        # The conditions only choose rows, and the probe leaves out the rows that add nothing.
        return [term for value in case_results(node) for term in _expression_terms(select, value)]
    parts = [_expression_terms(select, part) for part in node.iter_expressions()]
    # A price less a cost is one row's margin, where an amount plus a fee is two amounts.
    if isinstance(node, exp.Add | exp.Sub) and not any(map(_is_per_unit, node.iter_expressions())):
        return [term for part in parts for term in part]
    products: Iterator[Term] = (frozenset().union(*factors) for factors in product(*parts))
    return list(dict.fromkeys(products))[:_MAX_TERMS]


def _column_terms(select: exp.Select, column: exp.Column) -> list[Term]:
    source = sources_by_alias(select).get(column.table)
    if source is None:
        return [frozenset([_EACH_ROW])]
    inner = inner_select(source)
    value = _find_output(inner, column.name) if inner else None
    whole_source: Term = frozenset([(column.table,)])
    if not (inner and value) or is_grouped(inner) or inner.args.get("distinct"):
        return [whole_source]
    return [
        whole_source if _EACH_ROW in term else frozenset((column.table, *path) for path in term)
        for term in _expression_terms(inner, value)
    ]


def _terms_over_rows(
    select: exp.Select, value: exp.Expr, groups: Sequence[exp.Expr], tests: Sequence[exp.Expr] = ()
) -> Iterator[SumTerm]:
    """Yields the terms of an output of `select`, if it is added up over the rows that pass `tests`."""

    def totals(added: exp.Expr, merged_by: Sequence[exp.Expr] | None) -> Iterator[SumTerm]:
        if any(key.find(exp.Window) for key in merged_by or ()):
            return
        if tests:
            added = exp.case().when(exp.and_(*tests), added)
        for term in additive_terms(select, added):
            yield SumTerm(select, added, term, groups, merged_by)
        if merged_by is None:
            yield from _terms_in_subquery(select, added, groups, tests)

    if select.args.get("qualify"):
        return
    if not is_grouped(select):
        distinct = select.args.get("distinct")
        if not distinct:
            yield from totals(value, None)
        elif not distinct.args.get("on"):
            yield from totals(value, [output.unalias() for output in select.selects])
        return
    if any(select.args.get(clause) for clause in ("having", "limit")) or value.find(exp.Div, exp.Distinct):
        return
    calls = _aggregates(select, value)
    for call in calls:
        if isinstance(call, exp.Sum):
            test = call.parent.expression.this if isinstance(call.parent, exp.Filter) else None
            yield from totals(exp.case().when(test, call.this) if test else call.this, None)
        elif isinstance(call, _ONE_VALUE_AGGREGATES):
            yield from totals(call.this, group_by_keys(select))
    if not calls:
        yield from totals(value, group_by_keys(select))


def _terms_in_subquery(
    select: exp.Select, value: exp.Expr, groups: Sequence[exp.Expr], tests: Sequence[exp.Expr] = ()
) -> Iterator[SumTerm]:
    """Yields the terms behind a column of a SELECT's only source, if that is a subquery.

    The total of a grouped subquery's column, or of a UNION's, is a total of what went into that column.
    """
    sources = list(sources_by_alias(select).values())
    if len(sources) != 1 or not isinstance(sources[0], exp.Subquery):
        return
    inner = sources[0].unnest()
    if not isinstance(inner, exp.Query):
        return
    tests = [*tests, *conjuncts(select.args.get("where"))]
    for branch in _union_branches(inner):
        expressions = [output.unalias() for output in branch.selects]
        outputs = dict(zip(inner.named_selects, expressions, strict=False))
        added = _substitute_outputs(outputs, value)
        substituted = [_substitute_outputs(outputs, node) for node in (*groups, *tests)]
        # Rows that are chosen or grouped by a total or a rank cannot be told in the subquery's own rows.
        usable = [node for node in substituted if node and not node.find(exp.AggFunc, exp.Window)]
        if added and len(usable) == len(substituted):
            yield from _terms_over_rows(branch, added, usable[: len(groups)], usable[len(groups) :])


def _substitute_outputs(outputs: Mapping[str, exp.Expr], node: exp.Expr) -> exp.Expr | None:
    """Copies a node, with each column replaced by what its subquery computes it from."""
    if node.find(exp.Query) or any(column.name not in outputs for column in node.find_all(exp.Column)):
        return None
    return node.transform(
        lambda part: exp.paren(outputs[part.name]) if isinstance(part, exp.Column) else part
    )


def _union_branches(query: exp.Expr) -> Iterator[exp.Select]:
    query = query.unnest()
    if isinstance(query, exp.Select):
        yield query
    elif isinstance(query, exp.Union) and not (query.args.get("distinct") or query.args.get("by_name")):
        yield from (*_union_branches(query.left), *_union_branches(query.right))


def _aggregates(select: exp.Select, node: exp.Expr) -> list[exp.Expr]:
    """Lists the aggregates in a node that merge the rows of `select`, as a window's does not."""
    calls = (call for call in node.find_all(exp.AggFunc) if call.parent_select in (select, None))
    return [call for call in calls if not _is_window_call(call)]


def _is_window_call(call: exp.Expr) -> bool:
    while isinstance(call.parent, exp.Filter | exp.IgnoreNulls | exp.WithinGroup):
        call = call.parent
    return isinstance(call.parent, exp.Window) and call.arg_key == "this"


def _is_per_unit(node: exp.Expr) -> bool:
    node = node.unnest()
    return isinstance(node, exp.Column) and is_measure_label(node.name)


def _is_count(select: exp.Select, node: exp.Expr) -> bool:
    for column in node.find_all(exp.Column):
        inner = inner_select(sources_by_alias(select).get(column.table, column))
        if inner and (value := _find_output(inner, column.name)) and value.find(exp.Count):
            return True
    return False


def _find_output(select: exp.Select, name: str) -> exp.Expr | None:
    return next((output.unalias() for output in select.selects if output.alias_or_name == name), None)


def _resolve_group_key(select: exp.Select, key: exp.Expr) -> exp.Expr:
    if key.is_int:
        return select.selects[int(key.name) - 1].unalias()
    if isinstance(key, exp.Column) and not key.table:
        return _find_output(select, key.name) or key
    return key


def _is_recursive(source: Scope) -> bool:
    clause = source.expression.find_ancestor(exp.With)
    return bool(clause and clause.recursive)

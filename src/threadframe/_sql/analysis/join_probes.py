"""Writes the queries that show whether a join repeats the rows behind a total."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from threadframe._dialects import SqlDialect
from threadframe._sql.analysis.sum_terms import (
    AliasPath,
    SumTerm,
    group_by_keys,
    inner_select,
    is_grouped,
    sources_by_alias,
)
from threadframe._sql.syntax import conjuncts, identifier, joins_of

PrimaryKeyGetter = Callable[[exp.Expr], Sequence[str]]
"""Gives the columns of a source's declared primary key, if it has one."""
_ROW_ID = "threadframe row"


@dataclass(frozen=True)
class JoinLookup:
    """A source that a join matches on these columns. The join repeats no row if they are unique in it."""

    source: exp.Expr
    columns: frozenset[str]

    @property
    def is_unique_by_grouping(self) -> bool:
        """Whether the source is a subquery whose GROUP BY or DISTINCT makes the columns unique."""
        inner = inner_select(self.source)
        if not inner or not (is_grouped(inner) or inner.args.get("distinct")):
            return False
        matched = [output.unalias() for output in inner.selects if output.alias_or_name in self.columns]
        keys = group_by_keys(inner) if is_grouped(inner) else [output.unalias() for output in inner.selects]
        return all(key in matched for key in keys) and bool(keys or not inner.args.get("group"))

    def build_duplicate_probe(self) -> exp.Select:
        """Builds a query that gives a row only if the columns are not unique."""
        keys = [exp.column(name, self.source.alias_or_name, quoted=True) for name in sorted(self.columns)]
        query = exp.select("1 AS found").from_(self.source.copy()).having("count(*) > 1").limit(1)
        return query.where(*(key.is_(exp.null()).not_() for key in keys)).group_by(*keys)


def find_join_lookups(
    select: exp.Select, paths: Collection[AliasPath], group_keys: Sequence[exp.Expr] = ()
) -> Iterator[JoinLookup]:
    """Yields the sources that could repeat the rows at `paths`, with the columns that they are matched on.

    `group_keys` have one value throughout a sum, so they count as matched too.
    """
    sources = sources_by_alias(select)
    reached = {path[0] for path in paths}
    equalities = list(find_column_equalities(select))
    while len(reached) < len(sources):
        matched: dict[str, set[str]] = defaultdict(set)
        for column, other in equalities:
            other_sources = {operand.table for operand in other.find_all(exp.Column)} & sources.keys()
            if other_sources <= reached:
                matched[column.table].add(column.name)
        waiting = [alias for alias in sources if alias not in reached]
        alias = next((candidate for candidate in waiting if matched[candidate]), waiting[0])
        grouped = (key.name for key in group_keys if isinstance(key, exp.Column) and key.table == alias)
        yield JoinLookup(sources[alias], frozenset([*matched[alias], *grouped]))
        reached.add(alias)
    for alias in {path[0] for path in paths}:
        inner = inner_select(sources[alias])
        inner_paths = [path[1:] for path in paths if path[0] == alias]
        if inner and all(inner_paths):
            yield from find_join_lookups(inner, inner_paths)


def find_column_equalities(select: exp.Select) -> Iterator[tuple[exp.Column, exp.Expr]]:
    """Yields each column that a SELECT's joins or WHERE set equal to something, with that thing."""
    for clause in (select.args.get("where"), *(join.args.get("on") for join in joins_of(select))):
        for test in conjuncts(clause):
            if not isinstance(test, exp.EQ):
                continue
            left, right = test.this.unnest(), test.expression.unnest()
            if isinstance(left, exp.Column):
                yield left, right
            if isinstance(right, exp.Column):
                yield right, left


def build_row_count_probe(total: SumTerm, primary_key: PrimaryKeyGetter, dialect: SqlDialect) -> exp.Select:
    """Builds a query that counts the rows that went into a total's groups, and the distinct ones."""
    rows = total.select.copy()
    identity = [
        key for path in sorted(total.term) for key in _add_row_identity(rows, path, primary_key, dialect)
    ]
    keys = [key.copy() for key in (*total.groups, *_decorrelate(rows))]
    counted = [*keys, *identity]
    outputs = [*counted, *(key.copy() for key in total.merged_by or ())]
    for clause in ("group", "having", "order", "limit", "offset", "qualify", "windows", "distinct"):
        rows.set(clause, None)
    rows.set("expressions", [exp.alias_(key, f"c{position}") for position, key in enumerate(outputs)])
    # A row that adds nothing may repeat. `value - value` is zero for a number and for a duration alike.
    value = exp.paren(total.value)
    rows.where(value.neq(exp.paren(value - value)), identity[0].is_(exp.null()).not_(), copy=False)
    rows.distinct(distinct=total.merged_by is not None, copy=False)
    per_source_row = exp.select("count(*) AS n").from_(rows.subquery("joined"))
    per_source_row = per_source_row.group_by(*(f"c{position}" for position in range(len(counted))))
    probe = exp.select("sum(n) AS joined", "count(*) AS own").from_(per_source_row.subquery("counted"))
    if recursive := total.select.root().args.get("with_"):
        probe.set("with_", recursive.copy())
    return probe


def _add_row_identity(
    select: exp.Select, path: AliasPath, primary_key: PrimaryKeyGetter, dialect: SqlDialect
) -> list[exp.Expr]:
    """Returns columns that tell apart the rows of the source at `path`. It changes `select` to give them."""
    alias = path[0]
    source = sources_by_alias(select)[alias]
    inner = inner_select(source)
    if inner and len(path) > 1:
        names = []
        for key in _add_row_identity(inner, path[1:], primary_key, dialect):
            names.append(f"{_ROW_ID} {len(inner.selects)}")
            inner.select(exp.alias_(key, names[-1], quoted=True), copy=False)
    elif not (names := list(primary_key(source))):
        names = [_ROW_ID]
        all_columns = exp.Column(this=exp.Star(), table=identifier(alias))
        numbered = exp.select(all_columns, exp.alias_(dialect.row_number, _ROW_ID, quoted=True))
        source.replace(numbered.from_(source.copy()).subquery(identifier(alias)))
    return [exp.column(name, alias, quoted=True) for name in names]


def _decorrelate(select: exp.Select) -> list[exp.Expr]:
    """Makes a correlated subquery stand alone. Returns what it was matched on, which groups its sums."""
    own = {node.alias_or_name for node in select.find_all(exp.Table, exp.Subquery, exp.Unnest, exp.Lateral)}

    def is_own(node: exp.Expr) -> bool:
        return all(column.table in own for column in node.find_all(exp.Column))

    tests = conjuncts(select.args.get("where"))
    outer = [test for test in tests if not is_own(test)]
    if outer:
        select.set("where", None)
        select.where(*filter(is_own, tests), copy=False)
    return [side for test in outer for side in test.iter_expressions() if is_own(side)]

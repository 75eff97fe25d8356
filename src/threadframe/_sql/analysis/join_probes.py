"""Writes the queries that show whether a join repeats the rows behind a total."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from threadframe._sql.analysis.sum_terms import (
    AliasPath,
    SumTerm,
    group_by_keys,
    inner_select,
    is_grouped,
    sources_by_alias,
)
from threadframe._sql.syntax import conjuncts

PrimaryKey = Callable[[exp.Expr], Sequence[str]]
"""Gives a source's declared key, if it has one."""
_ROW = "threadframe row"


@dataclass(frozen=True)
class JoinLookup:
    """A source that a join matches on these columns. It repeats no row if they are unique in it."""

    source: exp.Expr
    columns: frozenset[str]

    @property
    def is_unique_by_grouping(self) -> bool:
        inner = inner_select(self.source)
        if not inner or not (is_grouped(inner) or inner.args.get("distinct")):
            return False
        matched = [each.unalias() for each in inner.selects if each.alias_or_name in self.columns]
        keys = group_by_keys(inner) if is_grouped(inner) else [each.unalias() for each in inner.selects]
        return all(key in matched for key in keys) and bool(keys or not inner.args.get("group"))

    def build_duplicate_probe(self) -> exp.Select:
        """Gives a row if they are not unique."""
        keys = [exp.column(name, self.source.alias_or_name, quoted=True) for name in sorted(self.columns)]
        query = exp.select("1 AS found").from_(self.source.copy()).having("count(*) > 1").limit(1)
        return query.where(*(key.is_(exp.null()).not_() for key in keys)).group_by(*keys)


def find_join_lookups(
    select: exp.Select, paths: Collection[AliasPath], fixed: Sequence[exp.Expr] = ()
) -> Iterator[JoinLookup]:
    """The sources that could repeat the rows at `paths`. `fixed` are alike throughout one sum."""
    sources, reached = sources_by_alias(select), {path[0] for path in paths}
    matches = list(find_column_equalities(select))
    while len(reached) < len(sources):
        keys: dict[str, set[str]] = defaultdict(set)
        for column, other in matches:
            if {each.table for each in other.find_all(exp.Column)} & sources.keys() <= reached:
                keys[column.table].add(column.name)
        waiting = [alias for alias in sources if alias not in reached]
        alias = next((each for each in waiting if keys[each]), waiting[0])
        grouped = (key.name for key in fixed if isinstance(key, exp.Column) and key.table == alias)
        yield JoinLookup(sources[alias], frozenset([*keys[alias], *grouped]))
        reached.add(alias)
    for alias in {path[0] for path in paths}:
        inner, deeper = inner_select(sources[alias]), [path[1:] for path in paths if path[0] == alias]
        if inner and all(deeper):
            yield from find_join_lookups(inner, deeper)


def find_column_equalities(select: exp.Select) -> Iterator[tuple[exp.Column, exp.Expr]]:
    """Each column that its joins or its WHERE set equal to something, and that thing."""
    for clause in (select.args.get("where"), *(j.args.get("on") for j in select.args.get("joins") or [])):
        for test in conjuncts(clause):
            if isinstance(test, exp.EQ):
                sides = test.this.unnest(), test.expression.unnest()
                yield from ((a, b) for a, b in (sides, sides[::-1]) if isinstance(a, exp.Column))


def build_row_count_probe(total: SumTerm, primary_key: PrimaryKey, dialect: str) -> exp.Select:
    """Gives how many rows went into the total's groups, and how many different ones."""
    rows = total.select.copy()
    identity = [key for path in sorted(total.term) for key in _identity(rows, path, primary_key, dialect)]
    keys = [key.copy() for key in (*total.groups, *_detach(rows))]
    counted = [*keys, *identity]
    shown = [*counted, *(key.copy() for key in total.merged_by or ())]
    for clause in ("group", "having", "order", "limit", "offset", "qualify", "windows", "distinct"):
        rows.set(clause, None)
    rows.set("expressions", [exp.alias_(each, f"c{place}") for place, each in enumerate(shown)])
    # Zero, for a number or a duration. A row that adds nothing may repeat.
    value = exp.paren(total.value)
    rows.where(value.neq(exp.paren(value - value)), identity[0].is_(exp.null()).not_(), copy=False)
    rows.distinct(distinct=total.merged_by is not None, copy=False)
    each_row = exp.select("count(*) AS n").from_(rows.subquery("joined"))
    each_row = each_row.group_by(*(f"c{place}" for place in range(len(counted))))
    probe = exp.select("sum(n) AS joined", "count(*) AS own").from_(each_row.subquery("counted"))
    if recursive := total.select.root().args.get("with_"):
        probe.set("with_", recursive.copy())
    return probe


def _identity(select: exp.Select, path: AliasPath, primary_key: PrimaryKey, dialect: str) -> list[exp.Expr]:
    """Changes `select` so that these columns tell apart the rows of the source at `path`."""
    alias, source = path[0], sources_by_alias(select)[path[0]]
    if path[1:] and (inner := inner_select(source)):
        names = []
        for key in _identity(inner, path[1:], primary_key, dialect):
            names.append(f"{_ROW} {len(inner.selects)}")
            inner.select(exp.alias_(key, names[-1], quoted=True), copy=False)
    elif not (names := list(primary_key(source))):
        names = [_ROW]
        numbering = "monotonically_increasing_id()" if dialect == "spark" else "row_number() OVER ()"
        number = exp.alias_(numbering, _ROW, quoted=True)
        numbered = exp.select(
            exp.Column(this=exp.Star(), table=exp.to_identifier(alias, quoted=True)), number
        )
        source.replace(numbered.from_(source.copy()).subquery(exp.to_identifier(alias, quoted=True)))
    return [exp.column(name, alias, quoted=True) for name in names]


def _detach(select: exp.Select) -> list[exp.Expr]:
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

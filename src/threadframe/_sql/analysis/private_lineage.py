"""Follows private columns through a query, and refuses it unless they come out whole.

A whole value can be swapped for its pseudonym. A piece of one cannot, and a test such as `LIKE 'K%'` would
spell it out a letter at a time. So each use must be one of a few that are known to be safe.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import cast

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from threadframe._sql.analysis.column_owners import qualify_columns
from threadframe._sql.check.parameters import literal_expression
from threadframe._sql.check.query_check import CheckedQuery
from threadframe._sql.engine import QueryError
from threadframe._text import PSEUDONYM_PATTERN


class PrivacyLevel(IntEnum):
    NONE = 0
    MENTIONS = 1
    """Text with private values somewhere in it."""
    PRIVATE = 2


_SAME_VALUE = (exp.Paren, exp.Min, exp.Max, exp.AnyValue, exp.First, exp.Last, exp.FirstValue, exp.LastValue)
_AROUND_AN_AGGREGATE = (exp.Window, exp.Filter, exp.IgnoreNulls)
_EQUALITY = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
_TESTS = (exp.Predicate, exp.Length, exp.Count, exp.Contains, exp.StartsWith, exp.EndsWith, exp.RegexpLike)
_GROUPING = (exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Grouping)
_OPAQUE = (exp.Lateral, exp.Pivot, exp.Columns, exp.PositionalColumn, exp.TableColumn)
_ALLOWED_USES = (
    "It may only be selected as it is, counted, grouped or sorted by, tested for NULL, or compared with = or "
    "IN to its own pseudonyms or another private column. The table's other columns can be used freely."
)


@dataclass(frozen=True)
class Traced:
    query: CheckedQuery
    """With every column spelt out, and real values for pseudonyms, so that what was traced is what runs."""
    labels: list[str]
    private_positions: list[int]
    """The places of the result's columns that hold private values."""
    uses_private_columns: bool
    """An engine's error might quote a private value."""


def trace_private_columns(
    query: CheckedQuery, secrecy: Mapping[tuple[str, str], PrivacyLevel], real: Callable[[str], object | None]
) -> Traced:
    """`secrecy` is by table and column. `real` gives the value behind a pseudonym, or None."""
    if _is_innocent(query, secrecy):
        return Traced(query, [], [], uses_private_columns=False)
    names = ", ".join(sorted({label for (_, label), level in secrecy.items() if level})[:5])
    obscure = f"This query's tables have private columns ({names}), and its use of them cannot be followed"
    if any(query.table_for(table) and table.alias_column_names for table in query.tree.find_all(exp.Table)):
        raise QueryError(f"{obscure}. Rename columns with AS in the SELECT list.")
    if query.dialect == "mysql":
        _refuse_an_open_name(query)
    try:
        tree, scopes = qualify_columns(query)
    except QueryError as error:
        raise QueryError(f"{obscure}: {error}. Name each column as it is listed.") from None
    unseen = [star for star in tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count)]
    if unseen or tree.find(*_OPAQUE):
        raise QueryError(f"{obscure}. Name the columns one by one, with no whole row, LATERAL or PIVOT.")
    tracer = _Tracer(query, scopes, secrecy, real)
    touches = tracer.check(tree)
    levels = tracer.outputs(tree)
    private = [place for place, level in enumerate(levels) if level == PrivacyLevel.PRIVATE]
    return Traced(replace(query, tree=tree), _labels(query, tree), private, touches)


def _is_innocent(query: CheckedQuery, secrecy: Mapping[tuple[str, str], PrivacyLevel]) -> bool:
    """Whether it names no private column, and has no way to reach one without its name."""
    tree, guarded = query.tree, {table for table, _ in secrecy}
    private = {_loosely(label) for _, label in secrecy}
    if any(_loosely(each.name) in private for each in tree.find_all(exp.Identifier, exp.Var)):
        return False
    if any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star)):
        return False
    if tree.find(exp.Columns, exp.PositionalColumn) or any(j.method for j in tree.find_all(exp.Join)):
        return False
    for table in tree.find_all(exp.Table):
        if (known := query.table_for(table)) and known.name in guarded:
            if table.alias_column_names or table.args.get("pivots") or isinstance(table.parent, exp.Pivot):
                return False
            row, columns = _loosely(table.alias), set(map(_loosely, known.columns))
            for each in tree.find_all(exp.Identifier):
                # Any other use of its name may be of the whole row.
                is_own = isinstance(each.parent, exp.Column) and each.arg_key == "table"
                is_plain = _loosely(each.parent.name) in columns if is_own and each.parent else False
                if _loosely(each.name) == row and not (is_plain or isinstance(each.parent, exp.TableAlias)):
                    return False
    # A join in brackets can be given a name, and so be read as a row or have its columns renamed.
    return not any(
        each.alias and not isinstance(each.unnest(), exp.Query) for each in tree.find_all(exp.Subquery)
    )


def _loosely(name: str) -> bytes:
    """Engines ignore a name's case, some its accents, and PostgreSQL all but its first 63 bytes."""
    letters = unicodedata.normalize("NFKD", name.encode(errors="replace")[:63].decode(errors="ignore"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).casefold().encode()


def _refuse_an_open_name(query: CheckedQuery) -> None:
    """In a window, MySQL takes a name for the output's, and spelling it out would make it the table's."""
    own = {label.casefold() for table in query.tables for label in table.columns}
    for window in query.tree.find_all(exp.Window):
        select = window.find_ancestor(exp.Select)
        renamed = {each.alias.casefold() for each in (select.selects if select else ())} & own
        for column in window.find_all(exp.Column):
            if not column.table and column.name.casefold() in renamed and not _is_aggregated(column):
                raise QueryError(f"{column.name} names both a column and an output. Rename the output.")


def _is_aggregated(column: exp.Column) -> bool:
    return isinstance(column.find_ancestor(exp.AggFunc, exp.Window), exp.AggFunc)


class _Tracer:
    def __init__(
        self,
        query: CheckedQuery,
        scopes: list[Scope],
        secrecy: Mapping[tuple[str, str], PrivacyLevel],
        real: Callable[[str], object | None],
    ) -> None:
        self._query, self._real = query, real
        self._scopes = {id(scope.expression): scope for scope in scopes}
        self._secrecy: dict[tuple[str, str], PrivacyLevel] = {}
        for (table, label), level in sorted(secrecy.items(), key=lambda item: item[1]):
            self._secrecy[table, label.casefold()] = level
        self._outputs: dict[int, list[PrivacyLevel]] = {}

    def check(self, tree: exp.Query) -> bool:
        if any(clause.args.get("recursive") for clause in tree.find_all(exp.With)):
            # What goes round a loop is not followed, so nothing private may enter one.
            names = {label for (_, label), level in self._secrecy.items() if level}
            if found := next((c for c in tree.find_all(exp.Column) if c.name.casefold() in names), None):
                raise QueryError(f"A recursive query cannot use the private column {found.name}.")
            self._secrecy = {}
        guarded = [(column, level) for column in tree.find_all(exp.Column) if (level := self._level(column))]
        for operation in tree.find_all(exp.SetOperation):
            self.outputs(operation)
        for column, level in guarded:
            if not self._is_safe(column, level):
                what = "is private" if level == PrivacyLevel.PRIVATE else "holds private values"
                search = "" if level == PrivacyLevel.PRIVATE else " It may also be searched with LIKE."
                raise QueryError(f"The column {column.name} {what}. {_ALLOWED_USES}{search}")
        return bool(guarded)

    def outputs(self, query: exp.Expr) -> list[PrivacyLevel]:
        query = query.unnest()
        if id(query) not in self._outputs and isinstance(query, exp.Query):
            self._outputs[id(query)] = [PrivacyLevel.NONE] * len(query.selects)
            if isinstance(query, exp.SetOperation):
                left, right = self.outputs(query.left), self.outputs(query.right)
                aligned = not query.args.get("by_name") and len(left) == len(right)
                if any(left + right) and not (aligned and all(map(_are_alike, left, right))):
                    raise QueryError(
                        "A private column can only be stacked on another private one, in its place."
                    )
                self._outputs[id(query)] = list(map(max, left, right)) if aligned else left
            else:
                self._outputs[id(query)] = [self._level(each) for each in query.selects]
        return self._outputs.get(id(query), [])

    def _level(self, node: exp.Expr) -> PrivacyLevel:
        if isinstance(node, (exp.Alias, *_SAME_VALUE, *_AROUND_AN_AGGREGATE)) or _keeps_details_whole(node):
            return self._level(node.this)
        if isinstance(node, exp.Case | exp.If):
            return max(map(self._level, _branches(node)), default=PrivacyLevel.NONE)
        if isinstance(node, exp.Query):
            return max(self.outputs(node), default=PrivacyLevel.NONE)
        if not isinstance(node, exp.Column):
            return PrivacyLevel.NONE
        name = node.name.casefold()
        if not node.table:
            # An output's name, in ORDER BY. An engine may take it for a table's column of that name.
            owner = node.find_ancestor(exp.Query)
            levels = [level for (_, label), level in self._secrecy.items() if label == name]
            is_output = owner and name in map(str.casefold, owner.named_selects)
            # Or for a table's whole row.
            rows = {each.name.casefold() for each in node.root().find_all(exp.TableAlias)}
            if not (owner and is_output) or name in rows:
                raise QueryError(f"It is not clear what {node.name} is. Write it as table.column.")
            return max([self._named(owner, name, []), *levels])
        source = self._source(node)
        if isinstance(source, Scope):
            return self._named(source.expression, name, source.outer_columns)
        known = self._query.table_for(source) if isinstance(source, exp.Table) else None
        if known and name not in map(str.casefold, known.columns):
            raise QueryError(f"{known.name} has no column {node.name}.")
        return self._secrecy.get((known.name, name), PrivacyLevel.NONE) if known else PrivacyLevel.NONE

    def _named(self, query: exp.Expr, name: str, renamed: list[str]) -> PrivacyLevel:
        query = query.unnest()
        if not isinstance(query, exp.Query):
            return PrivacyLevel.NONE
        names = [*renamed, *query.named_selects[len(renamed) :]]
        levels = self.outputs(query)
        found = [level for own, level in zip(names, levels, strict=False) if own.casefold() == name]
        if any(levels) and not (found and len(names) == len(levels)):
            raise QueryError(f"It is not clear what {name} is. Give each column of a subquery a name.")
        return max(found, default=PrivacyLevel.NONE)

    def _source(self, column: exp.Column) -> object:
        node: exp.Expr | None = column
        while node := node.parent if node else None:
            scope = self._scopes.get(id(node))
            if scope and column.table in scope.selected_sources:
                return scope.selected_sources[column.table][1]
        raise QueryError(f"It is not clear which table {column.name} is from. Write it as table.column.")

    def _is_safe(self, node: exp.Expr, level: PrivacyLevel) -> bool:
        parent = node.parent
        if level == PrivacyLevel.MENTIONS and not isinstance(parent, (*_EQUALITY, exp.Like, exp.ILike)):
            # Whatever is done to the text, a test of it gives only yes, no or a count, as LIKE does.
            if isinstance(node.find_ancestor(*_TESTS, exp.Query), _TESTS):
                return True
            if _keeps_details_whole(parent):
                return self._is_safe(cast(exp.Expr, parent), level)
        if isinstance(parent, (exp.Alias, *_SAME_VALUE, *_AROUND_AN_AGGREGATE)) and node.arg_key == "this":
            # max(name, 3) is a list.
            return not (isinstance(parent, _SAME_VALUE) and parent.expressions) and self._is_safe(
                parent, level
            )
        if isinstance(parent, exp.Select) and node.arg_key == "expressions":
            return self._is_safe_output(parent, level)
        if isinstance(parent, exp.Distinct | exp.Tuple):
            listing = parent.arg_key in ("distinct", "on") or isinstance(
                parent.parent, (exp.Count, *_GROUPING)
            )
            return listing or (isinstance(parent.parent, exp.Distinct) and self._is_safe(parent, level))
        if isinstance(parent, exp.If | exp.Case) and node.arg_key in ("true", "false", "default"):
            choice = parent.parent if parent.arg_key == "ifs" and parent.parent else parent
            alike = all(_are_alike(self._level(each), level) for each in _branches(choice))
            return alike and self._is_safe(choice, level)
        if isinstance(parent, exp.Ordered):
            # The one gives back the value that it sorts by, and the other measures from it.
            owner = parent.parent.parent if parent.parent else None
            spec = owner.args.get("spec") if owner else None
            measures = spec and spec.text("kind").upper() != "ROWS" and spec.find(exp.Literal, exp.Column)
            return not (isinstance(owner, exp.WithinGroup) or measures)
        if isinstance(parent, exp.Is):
            return isinstance(parent.expression, exp.Null)
        if isinstance(parent, _EQUALITY):
            others = [each for each in parent.iter_expressions() if each is not node]
            return all([self._may_equal(each, level) for each in others])  # noqa: C419 (each may be revealed)
        if isinstance(parent, exp.Like | exp.ILike) and level == PrivacyLevel.MENTIONS:
            if is_search := node.arg_key == "this" and parent.expression.is_string:
                pattern = re.sub(
                    PSEUDONYM_PATTERN, lambda m: str(self._real(m[0]) or m[0]), parent.expression.name
                )
                parent.set("expression", exp.Literal.string(pattern))
            return bool(is_search)
        return isinstance(parent, (exp.Count, *_GROUPING)) or node.arg_key == "partition_by"

    def _is_safe_output(self, query: exp.Expr, level: PrivacyLevel) -> bool:
        while isinstance(query.parent, exp.SetOperation | exp.Subquery) and query.arg_key in (
            "this",
            "expression",
        ):
            query = query.parent
        if query.parent is None or isinstance(query.parent, exp.CTE | exp.From | exp.Exists):
            return True
        if isinstance(query.parent, exp.Join) and query.arg_key == "this":
            return True
        return len(self.outputs(query)) == 1 and self._is_safe(query, level)

    def _may_equal(self, other: exp.Expr, level: PrivacyLevel) -> bool:
        if other.is_string and (value := self._real(other.name)) is not None:
            revealed = other.replace(literal_expression(value, self._query.dialect))
            revealed.meta["revealed"] = True
            return True
        if other.meta.get("revealed") or (level == PrivacyLevel.MENTIONS and other.is_string):
            return True
        return _are_alike(self._level(other), level) and isinstance(
            other, (exp.Column, exp.Query, *_SAME_VALUE)
        )


def _keeps_details_whole(node: exp.Expr | None) -> bool:
    """A private value in a text is still recognised in another case."""
    return isinstance(node, exp.Lower | exp.Upper) or (isinstance(node, exp.Trim) and not node.expression)


def _branches(choice: exp.Expr) -> list[exp.Expr]:
    """The values, other than NULL, that a CASE or an IF can give."""
    parts = (choice, *choice.args.get("ifs", ()))
    values = (part.args.get(name) for part in parts for name in ("true", "false", "default"))
    return [value for value in values if value and not isinstance(value, exp.Null)]


def _are_alike(one: PrivacyLevel, other: PrivacyLevel) -> bool:
    """Beside values of the writer's own, a private one could be found by sorting or matching."""
    return (one == PrivacyLevel.PRIVATE) == (other == PrivacyLevel.PRIVATE)


def _labels(query: CheckedQuery, traced: exp.Query) -> list[str]:
    """Spelling out the columns folds their case, and numbers those that have no name."""
    aliases = [each.alias for each in query.tree.find_all(exp.Alias)]
    spelt = {name.casefold(): name for name in (*(c for t in query.tables for c in t.columns), *aliases)}
    exact = set(aliases) | {label for table in query.tables for label in table.columns}
    labels = []
    for each in traced.selects:
        name = each.alias_or_name
        if re.fullmatch(r"_col_\d+", name):
            name = each.unalias().key
        labels.append(name if name in exact else spelt.get(name.casefold(), name))
    return labels

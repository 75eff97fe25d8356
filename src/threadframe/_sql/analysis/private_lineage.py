"""Follows private columns through a query, and refuses it unless they come out whole.

A whole value can be swapped for its pseudonym. A piece of one cannot, and a test such as `LIKE 'K%'` would
spell it out a letter at a time. So each use must be one of a few that are known to be safe.

The same walk changes the tree: a pseudonym that is compared with a private column becomes its real value.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from threadframe._sql.analysis.column_owners import qualify_columns
from threadframe._sql.check.parameters import literal_expression
from threadframe._sql.check.query_check import CheckedQuery
from threadframe._sql.engine import QueryError
from threadframe._sql.syntax import case_results, sort_key_owner
from threadframe._text import PSEUDONYM_PATTERN


class PrivacyLevel(IntEnum):
    """How much of a column's value is private."""

    NONE = 0
    MENTIONS = 1
    """Text with private values somewhere in it."""
    PRIVATE = 2
    """The whole value is private."""


_SAME_VALUE = (exp.Paren, exp.Min, exp.Max, exp.AnyValue, exp.First, exp.Last, exp.FirstValue, exp.LastValue)
_AGGREGATE_WRAPPERS = (exp.Window, exp.Filter, exp.IgnoreNulls)
_EQUALITY = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
_TESTS = (exp.Predicate, exp.Length, exp.Count, exp.Contains, exp.StartsWith, exp.EndsWith, exp.RegexpLike)
_GROUPING = (exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Grouping)
_OPAQUE = (exp.Lateral, exp.Pivot, exp.Columns, exp.PositionalColumn, exp.TableColumn)
_ALLOWED_USES = (
    "It may only be selected as it is, counted, grouped or sorted by, tested for NULL, or compared with = or "
    "IN to its own pseudonyms or another private column. The table's other columns can be used freely."
)


@dataclass(frozen=True)
class TracedQuery:
    """A query whose use of private columns is safe, and where in its result they come out."""

    query: CheckedQuery
    """The query to run, exactly as traced: each column is qualified, and each pseudonym is revealed."""
    labels: list[str]
    private_positions: list[int]
    """The positions of the result's columns that hold private values."""
    uses_private_columns: bool
    """Whether it uses any, in which case an engine's error might quote a private value."""


def trace_private_columns(
    query: CheckedQuery,
    privacy_levels: Mapping[tuple[str, str], PrivacyLevel],
    real_value: Callable[[str], object | None],
) -> TracedQuery:
    """Follows private columns through a query. Raises QueryError if one is used in a way that is not safe.

    `privacy_levels` is by table and column. `real_value` gives the value behind a pseudonym, or None.
    """
    if _avoids_private_columns(query, privacy_levels):
        return TracedQuery(query, [], [], uses_private_columns=False)
    names = ", ".join(sorted({label for (_, label), level in privacy_levels.items() if level})[:5])
    cannot_follow = (
        f"This query's tables have private columns ({names}), and its use of them cannot be followed"
    )
    if any(node.alias_column_names for node, _ in query.table_nodes()):
        raise QueryError(f"{cannot_follow}. Rename columns with AS in the SELECT list.")
    if query.dialect.window_sees_output_names:
        _refuse_ambiguous_window_names(query)
    try:
        tree, scopes = qualify_columns(query)
    except QueryError as error:
        raise QueryError(f"{cannot_follow}: {error}. Name each column as it is listed.") from None
    if _selects_star(tree) or tree.find(*_OPAQUE):
        raise QueryError(
            f"{cannot_follow}. Name the columns one by one, with no whole row, LATERAL or PIVOT."
        )
    tracer = _Tracer(query, scopes, privacy_levels, real_value)
    uses_private_columns = tracer.check(tree)
    levels = tracer.output_levels(tree)
    private = [position for position, level in enumerate(levels) if level == PrivacyLevel.PRIVATE]
    return TracedQuery(replace(query, tree=tree), _result_labels(query, tree), private, uses_private_columns)


def _avoids_private_columns(
    query: CheckedQuery, privacy_levels: Mapping[tuple[str, str], PrivacyLevel]
) -> bool:
    """Tells whether a query names no private column, and has no way to reach one without its name."""
    tree = query.tree
    private_names = {_loose_name(label) for _, label in privacy_levels}
    if any(_loose_name(node.name) in private_names for node in tree.find_all(exp.Identifier, exp.Var)):
        return False
    if _selects_star(tree) or tree.find(exp.Columns, exp.PositionalColumn):
        return False
    if any(join.method for join in tree.find_all(exp.Join)):
        return False
    guarded_tables = {table for table, _ in privacy_levels}
    for node, table in query.table_nodes():
        if table.name not in guarded_tables:
            continue
        is_pivoted = node.args.get("pivots") or isinstance(node.parent, exp.Pivot)
        if is_pivoted or node.alias_column_names or _may_use_whole_row(tree, node.alias, table.columns):
            return False
    # A join in brackets can be given a name, and so be read as a row or have its columns renamed.
    subqueries = tree.find_all(exp.Subquery)
    return not any(subquery.alias and not isinstance(subquery.unnest(), exp.Query) for subquery in subqueries)


def _selects_star(tree: exp.Expr) -> bool:
    return any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))


def _may_use_whole_row(tree: exp.Expr, alias: str, columns: tuple[str, ...]) -> bool:
    """Tells whether a table's alias appears anywhere but in its definition and before its own columns."""
    loose_alias = _loose_name(alias)
    loose_columns = set(map(_loose_name, columns))
    for name in tree.find_all(exp.Identifier):
        parent = name.parent
        if _loose_name(name.name) != loose_alias or isinstance(parent, exp.TableAlias):
            continue
        if not (isinstance(parent, exp.Column) and name.arg_key == "table"):
            return True
        if _loose_name(parent.name) not in loose_columns:
            return True
    return False


def _loose_name(name: str) -> bytes:
    """Reduces a name to what the least strict engine would compare.

    Engines ignore a name's case, some ignore its accents, and PostgreSQL reads only its first 63 bytes.
    """
    letters = unicodedata.normalize("NFKD", name.encode(errors="replace")[:63].decode(errors="ignore"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).casefold().encode()


def _refuse_ambiguous_window_names(query: CheckedQuery) -> None:
    """Refuses a bare name in a window that is both an output's and a table's.

    The engine would take it for the output, and qualifying it would make it the table's column.
    """
    table_columns = {label.casefold() for table in query.tables for label in table.columns}
    for window in query.tree.find_all(exp.Window):
        select = window.find_ancestor(exp.Select)
        renamed = {output.alias.casefold() for output in (select.selects if select else ())} & table_columns
        for column in window.find_all(exp.Column):
            if not column.table and column.name.casefold() in renamed and not _is_aggregated(column):
                raise QueryError(f"{column.name} names both a column and an output. Rename the output.")


def _is_aggregated(column: exp.Column) -> bool:
    return isinstance(column.find_ancestor(exp.AggFunc, exp.Window), exp.AggFunc)


class _Tracer:
    """Works out the privacy level of each expression in a qualified query, and checks each use of one."""

    def __init__(
        self,
        query: CheckedQuery,
        scopes: list[Scope],
        privacy_levels: Mapping[tuple[str, str], PrivacyLevel],
        real_value: Callable[[str], object | None],
    ) -> None:
        self._query = query
        self._real_value = real_value
        self._scopes = {id(scope.expression): scope for scope in scopes}
        self._privacy_levels: dict[tuple[str, str], PrivacyLevel] = {}
        # Of two names that differ only in case, the more private comes last and so counts.
        for (table, label), level in sorted(privacy_levels.items(), key=lambda item: item[1]):
            self._privacy_levels[table, label.casefold()] = level
        self._output_levels: dict[int, list[PrivacyLevel]] = {}

    def check(self, tree: exp.Query) -> bool:
        """Raises QueryError for an unsafe use of a private column, and tells whether any is used at all.

        It also puts real values into the tree in place of the pseudonyms that such columns are compared with.
        """
        if any(clause.args.get("recursive") for clause in tree.find_all(exp.With)):
            # What goes round a loop is not followed, so nothing private may enter one.
            names = {label for (_, label), level in self._privacy_levels.items() if level}
            if found := next((c for c in tree.find_all(exp.Column) if c.name.casefold() in names), None):
                raise QueryError(f"A recursive query cannot use the private column {found.name}.")
            self._privacy_levels = {}
        guarded = [(column, level) for column in tree.find_all(exp.Column) if (level := self._level(column))]
        for operation in tree.find_all(exp.SetOperation):
            self.output_levels(operation)
        for column, level in guarded:
            if not self._is_safe(column, level):
                what = "is private" if level == PrivacyLevel.PRIVATE else "holds private values"
                search = "" if level == PrivacyLevel.PRIVATE else " It may also be searched with LIKE."
                raise QueryError(f"The column {column.name} {what}. {_ALLOWED_USES}{search}")
        return bool(guarded)

    def output_levels(self, query: exp.Expr) -> list[PrivacyLevel]:
        """Returns the privacy level of each of a query's outputs."""
        query = query.unnest()
        if id(query) not in self._output_levels and isinstance(query, exp.Query):
            self._output_levels[id(query)] = [PrivacyLevel.NONE] * len(query.selects)
            if isinstance(query, exp.SetOperation):
                left, right = self.output_levels(query.left), self.output_levels(query.right)
                aligned = not query.args.get("by_name") and len(left) == len(right)
                if any(left + right) and not (aligned and all(map(_are_equally_private, left, right))):
                    raise QueryError(
                        "A private column can only be stacked on another private one, in its place."
                    )
                self._output_levels[id(query)] = list(map(max, left, right)) if aligned else left
            else:
                self._output_levels[id(query)] = [self._level(output) for output in query.selects]
        return self._output_levels.get(id(query), [])

    def _level(self, node: exp.Expr) -> PrivacyLevel:
        if isinstance(node, (exp.Alias, *_SAME_VALUE, *_AGGREGATE_WRAPPERS)) or _keeps_text_whole(node):
            return self._level(node.this)
        if isinstance(node, exp.Case | exp.If):
            return max(map(self._level, _non_null_results(node)), default=PrivacyLevel.NONE)
        if isinstance(node, exp.Query):
            return max(self.output_levels(node), default=PrivacyLevel.NONE)
        if not isinstance(node, exp.Column):
            return PrivacyLevel.NONE
        return self._column_level(node) if node.table else self._bare_name_level(node)

    def _column_level(self, column: exp.Column) -> PrivacyLevel:
        name = column.name.casefold()
        source = self._source(column)
        if isinstance(source, Scope):
            return self._output_level(source.expression, name, source.outer_columns)
        table = self._query.table_for(source)
        if not table:
            return PrivacyLevel.NONE
        if not table.has_column(name):
            raise QueryError(f"{table.name} has no column {column.name}.")
        return self._privacy_levels.get((table.name, name), PrivacyLevel.NONE)

    def _bare_name_level(self, column: exp.Column) -> PrivacyLevel:
        """Returns the level of an output's name in ORDER BY.

        An engine may take the name for a table's column instead, or for a table's whole row.
        """
        name = column.name.casefold()
        query = column.find_ancestor(exp.Query)
        table_aliases = {alias.name.casefold() for alias in column.root().find_all(exp.TableAlias)}
        if not query or name not in map(str.casefold, query.named_selects) or name in table_aliases:
            raise QueryError(f"It is not clear what {column.name} is. Write it as table.column.")
        column_levels = [level for (_, label), level in self._privacy_levels.items() if label == name]
        return max([self._output_level(query, name, []), *column_levels])

    def _output_level(self, query: exp.Expr, name: str, renamed: list[str]) -> PrivacyLevel:
        query = query.unnest()
        if not isinstance(query, exp.Query):
            return PrivacyLevel.NONE
        names = [*renamed, *query.named_selects[len(renamed) :]]
        levels = self.output_levels(query)
        found = [level for output, level in zip(names, levels, strict=False) if output.casefold() == name]
        if any(levels) and not (found and len(names) == len(levels)):
            raise QueryError(f"It is not clear what {name} is. Give each column of a subquery a name.")
        return max(found, default=PrivacyLevel.NONE)

    def _source(self, column: exp.Column) -> exp.Table | Scope:
        node = column.parent
        while node:
            scope = self._scopes.get(id(node))
            if scope and column.table in scope.selected_sources:
                return scope.selected_sources[column.table][1]
            node = node.parent
        raise QueryError(f"It is not clear which table {column.name} is from. Write it as table.column.")

    def _is_safe(self, node: exp.Expr, level: PrivacyLevel) -> bool:
        """Tells whether the uses of a node's private value, from here outwards, give none of it away."""
        parent = node.parent
        if level == PrivacyLevel.MENTIONS and not isinstance(parent, (*_EQUALITY, exp.Like, exp.ILike)):
            # Whatever is done to the text, a test of it gives only yes, no or a count, as LIKE does.
            if isinstance(node.find_ancestor(*_TESTS, exp.Query), _TESTS):
                return True
            if parent and _keeps_text_whole(parent):
                return self._is_safe(parent, level)
        if isinstance(parent, (exp.Alias, *_SAME_VALUE, *_AGGREGATE_WRAPPERS)) and node.arg_key == "this":
            # max(name, 3) is a list.
            gives_list = isinstance(parent, _SAME_VALUE) and parent.expressions
            return not gives_list and self._is_safe(parent, level)
        if isinstance(parent, exp.Select) and node.arg_key == "expressions":
            return self._is_safe_output(parent, level)
        if isinstance(parent, exp.Distinct | exp.Tuple):
            if parent.arg_key in ("distinct", "on") or isinstance(parent.parent, (exp.Count, *_GROUPING)):
                return True
            return isinstance(parent.parent, exp.Distinct) and self._is_safe(parent, level)
        if isinstance(parent, exp.If | exp.Case) and node.arg_key in ("true", "false", "default"):
            choice = parent.parent if parent.arg_key == "ifs" and parent.parent else parent
            alike = all(
                _are_equally_private(self._level(result), level) for result in _non_null_results(choice)
            )
            return alike and self._is_safe(choice, level)
        if isinstance(parent, exp.Ordered):
            return _only_sorts(parent)
        if isinstance(parent, exp.Is):
            return isinstance(parent.expression, exp.Null)
        if isinstance(parent, _EQUALITY):
            others = [other for other in parent.iter_expressions() if other is not node]
            # Every one is visited, since each may be a pseudonym to reveal.
            allowed = [self._may_equal(other, level) for other in others]
            return all(allowed)
        if isinstance(parent, exp.Like | exp.ILike) and level == PrivacyLevel.MENTIONS:
            if node.arg_key != "this" or not parent.expression.is_string:
                return False
            parent.set("expression", exp.Literal.string(self._reveal(parent.expression.name)))
            return True
        return isinstance(parent, (exp.Count, *_GROUPING)) or node.arg_key == "partition_by"

    def _reveal(self, text: str) -> str:
        """Puts real values in place of the pseudonyms in a text."""
        return re.sub(PSEUDONYM_PATTERN, lambda found: str(self._real_value(found[0]) or found[0]), text)

    def _is_safe_output(self, query: exp.Expr, level: PrivacyLevel) -> bool:
        operands = ("this", "expression")
        while isinstance(query.parent, exp.SetOperation | exp.Subquery) and query.arg_key in operands:
            query = query.parent
        if query.parent is None or isinstance(query.parent, exp.CTE | exp.From | exp.Exists):
            return True
        if isinstance(query.parent, exp.Join) and query.arg_key == "this":
            return True
        return len(self.output_levels(query)) == 1 and self._is_safe(query, level)

    def _may_equal(self, other: exp.Expr, level: PrivacyLevel) -> bool:
        """Tells whether a private value may be compared with `other`. A pseudonym becomes its real value."""
        if other.is_string and (value := self._real_value(other.name)) is not None:
            revealed = other.replace(literal_expression(value, self._query.dialect))
            revealed.meta["revealed"] = True
            return True
        if other.meta.get("revealed") or (level == PrivacyLevel.MENTIONS and other.is_string):
            return True
        is_whole_value = isinstance(other, (exp.Column, exp.Query, *_SAME_VALUE))
        return _are_equally_private(self._level(other), level) and is_whole_value


def _only_sorts(key: exp.Ordered) -> bool:
    """Tells whether a key only orders rows. WITHIN GROUP gives its value back, and RANGE measures from it."""
    owner = sort_key_owner(key)
    frame = owner.args.get("spec") if owner else None
    measures = frame and frame.text("kind").upper() != "ROWS" and frame.find(exp.Literal, exp.Column)
    return not (isinstance(owner, exp.WithinGroup) or measures)


def _keeps_text_whole(node: exp.Expr | None) -> bool:
    """Tells whether a function only changes case or outer spaces, so a private value is still recognised."""
    return isinstance(node, exp.Lower | exp.Upper) or (isinstance(node, exp.Trim) and not node.expression)


def _non_null_results(choice: exp.Expr) -> list[exp.Expr]:
    return [value for value in case_results(choice) if not isinstance(value, exp.Null)]


def _are_equally_private(one: PrivacyLevel, other: PrivacyLevel) -> bool:
    """Tells whether both values are private, or neither is.

    Beside values that the query's author chose, a private one could be found by sorting or matching.
    """
    return (one == PrivacyLevel.PRIVATE) == (other == PrivacyLevel.PRIVATE)


def _result_labels(query: CheckedQuery, qualified: exp.Query) -> list[str]:
    """Restores the result's labels. Qualifying folds their case, and numbers those that have no name."""
    written = [label for table in query.tables for label in table.columns]
    written += [alias.alias for alias in query.tree.find_all(exp.Alias)]
    by_folded_name = {name.casefold(): name for name in written}
    labels = []
    for output in qualified.selects:
        name = output.alias_or_name
        if re.fullmatch(r"_col_\d+", name):
            name = output.unalias().key
        labels.append(name if name in written else by_folded_name.get(name.casefold(), name))
    return labels

"""Lets through one SELECT over the known tables of one source, and writes it out anew."""

from __future__ import annotations

import difflib
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from threadframe._sql.check.functions import ALLOWED_FUNCTIONS
from threadframe._sql.check.parameters import bind_parameters
from threadframe._sql.engine import QueryError
from threadframe._sql.rewrite.month_order import apply_calendar_order
from threadframe._sql.rewrite.null_order import make_null_order_explicit, nulls_last_dialect
from threadframe._sql.rewrite.time_zones import localize_timestamps
from threadframe._sql.rewrite.whole_days import expand_dates_to_whole_days
from threadframe._sql.rewrite.writer import write_sql

MAX_QUERY_CHARS = 1_000_000
_LISTED_TABLES = 12
_CALL = re.compile(r"""([^\s()]+)\(""")
_CHANGING = ("ddl", "dml", "properties", "constraints")
_REFUSED = (
    *(exp.Into, exp.Lock, exp.Hint, exp.WithTableHint, exp.Parameter, exp.SessionParameter, exp.Operator),
    *(exp.QueryTransform, exp.NextValueFor, exp.Describe, exp.Summarize, exp.Show, exp.Command),
)
_ONLY_READING = "sql() only reads: give it one SELECT, without INTO, locks, hints or variables."
_LOOK_UP = 'sql("SHOW TABLES LIKE \'%word%\'") finds tables, and sql("DESCRIBE name") gives their columns.'

# It logs the text of a statement that it does not know, which would reach the terminal.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class QueryableTable:
    """A table that a query may name: by `name`, or by `own` or its end."""

    name: str
    source: str
    dialect: str
    path: tuple[str, ...]
    """As its engine knows it."""
    columns: tuple[str, ...]
    database_path: tuple[str, ...] = ()
    """As its database knows it."""
    timestamp_columns: frozenset[str] = frozenset()
    """Its columns with times of day. These three sets are in lower case."""
    not_null_columns: frozenset[str] = frozenset()
    """Its columns that cannot be NULL."""
    fixed_offset_columns: frozenset[str] = frozenset()
    """Its columns that the server gives at one offset from UTC, though the user's clocks change."""
    month_label_examples: tuple[tuple[str, str], ...] = ()
    """Its columns of labels such as 1월 or Jan, in lower case, each with one of them."""

    def has_column(self, column: str) -> bool:
        return column.casefold() in map(str.casefold, self.columns)


@dataclass(frozen=True)
class CheckedQuery:
    tree: exp.Query
    """Each real table in it has an alias, and is named by its place in `tables`."""
    tables: tuple[QueryableTable, ...]
    source: str
    dialect: str

    def table_for(self, table: exp.Table) -> QueryableTable | None:
        found = re.fullmatch(r"threadframe table (\d+)", table.name)
        return self.tables[int(found[1])] if found else None

    def text(self) -> str:
        """Only this is sent, so an engine never sees what the parser passed over."""
        tree = self.tree.copy()
        expand_dates_to_whole_days(
            tree, {label for table in self.tables for label in table.timestamp_columns}
        )
        apply_calendar_order(tree, dict(each for table in self.tables for each in table.month_label_examples))
        nullable = {
            c.casefold() for t in self.tables for c in t.columns if c.casefold() not in t.not_null_columns
        }
        required = {label for table in self.tables for label in table.not_null_columns} - nullable
        make_null_order_explicit(tree, self.dialect, required)
        named = {column.name.casefold() for column in tree.find_all(exp.Column)}
        has_a_star = any(select.is_star for select in tree.find_all(exp.Select))
        for table in list(tree.find_all(exp.Table)):
            if known := self.table_for(table):
                for part, name in zip(("this", "db", "catalog"), reversed(known.path), strict=False):
                    table.set(part, exp.to_identifier(name, quoted=True))
                if known.fixed_offset_columns & named or (known.fixed_offset_columns and has_a_star):
                    table.replace(localize_timestamps(table, known.columns, known.fixed_offset_columns))
        return write_sql(tree, self.dialect)


def table_placeholder(place: int) -> str:
    return f"threadframe table {place}"


def check_query(query: str, params: Mapping[str, object], tables: Sequence[QueryableTable]) -> CheckedQuery:
    """The tables decide the dialect, and the dialect how they are written, so each one is tried."""
    errors: list[QueryError] = []
    for dialect in dict.fromkeys(table.dialect for table in tables):
        try:
            tree = _parsed(query, params, dialect)
        except QueryError as error:
            errors.append(error)
            continue
        try:
            used = _resolve(tree, tables)
        except QueryError as error:
            errors.insert(0, error)
            continue
        first = used[0] if used else next(table for table in tables if table.dialect == dialect)
        if first.dialect == dialect:
            _refuse_effects(tree, dialect, used)
            return CheckedQuery(tree, used, first.source, dialect)
    raise errors[0] if errors else QueryError("The query's tables are not clear. Write their names plainly.")


def _parsed(query: str, params: Mapping[str, object], dialect: str) -> exp.Query:
    try:
        if (
            len(query) > MAX_QUERY_CHARS
            or len(text := bind_parameters(query, params, dialect)) > MAX_QUERY_CHARS
        ):
            raise QueryError("The query is too long. Join to a table in place of so long a list.")
        if "threadframe table" in text.lower():
            raise QueryError("The words 'threadframe table' are kept for threadframe's own use.")
        found = [
            each
            for each in sqlglot.parse(text, nulls_last_dialect(dialect))
            if each and not isinstance(each, exp.Semicolon)
        ]
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        cause = re.sub(r"<class '[\w.]*?(\w+)'>|<Token.*>", r"\1", str(first.get("description", "")))
        near = f"{first.get('start_context', '')[-30:]}{first.get('highlight', '')}"
        raise QueryError(f"The query cannot be read as {dialect} SQL near {near!r}: {cause[:200]}") from None
    except (SqlglotError, RecursionError, ValueError, IndexError, TypeError):
        raise QueryError(
            f"The query cannot be read as {dialect} SQL. Check its quotes and brackets."
        ) from None
    if len(found) != 1 or not isinstance(tree := found[0], exp.Query):
        raise QueryError(f"{_ONLY_READING} {_LOOK_UP}")
    for string in tree.find_all(exp.Literal):
        string.meta["double"] = text.startswith('"', string.meta.get("start", len(text)))
    if missing := tree.find(exp.Placeholder):
        name = missing.name if missing.this else "name"
        raise QueryError(f"A parameter has no value. Write it :{name}, and call sql(query, {name}=...).")
    for test in list(tree.find_all(exp.In)):
        if not any(test.args.get(part) for part in ("expressions", "query", "unnest", "field")):
            test.replace(exp.Boolean(this=bool(test.args.get("negate"))))
    return tree


def _resolve(tree: exp.Query, tables: Sequence[QueryableTable]) -> tuple[QueryableTable, ...]:
    used: list[QueryableTable] = []
    _tell_namesakes_apart(tree)
    for table in list(tree.find_all(exp.Table)):
        if isinstance(table.this, exp.Func) and not table.db:
            continue
        parts = tuple(part.name for part in table.parts)
        if not table.alias:
            table.set("alias", exp.TableAlias(this=table.this.copy()))
        if len(parts) == 1 and _is_a_cte(table):
            table.set("this", _as_a_cte(table.name))
            continue
        known = resolve_table(parts, tables)
        used += [known] * (known not in used)
        table.set("this", exp.to_identifier(table_placeholder(used.index(known)), quoted=True))
        table.set("db", None)
        table.set("catalog", None)
    for cte in tree.find_all(exp.CTE):
        cte.args["alias"].set("this", _as_a_cte(cte.alias))
    if other := next((table for table in used if table.source != used[0].source), None):
        raise QueryError(
            f"One query reads one source, but {used[0].name} is in {used[0].source} and {other.name} is in "
            f"{other.source}. Query each by itself, aggregating first, and merge the results in pandas; or "
            "pass one side's keys as a list: sql('... WHERE id IN :ids', ids=[...])."
        )
    schemas = {table.database_path[-2].casefold() for table in used if table.database_path[1:]}
    for column in tree.find_all(exp.Column):
        # Bare, PostgreSQL would take these for the account's name, and not for a column's.
        if column.name.lower() in ("user", "current_role") and not column.this.args.get("quoted"):
            column.set("this", exp.to_identifier(column.name.lower(), quoted=True))
        if column.db.casefold() in schemas:
            column.set("db", None)
            column.set("catalog", None)
    return tuple(used)


def _tell_namesakes_apart(tree: exp.Query) -> None:
    """Gives live.orders and archive.orders an alias each, where both are read without one."""
    plain = [table for table in tree.find_all(exp.Table) if table.db and not table.alias]
    for table in plain:
        if any(other.name == table.name and other.db != table.db for other in plain):
            alias = exp.to_identifier(f"{table.db}.{table.name}", quoted=True)
            table.set("alias", exp.TableAlias(this=alias))
            for column in tree.find_all(exp.Column):
                if (column.db, column.table) == (table.db, table.name):
                    column.set("table", alias.copy())


def _as_a_cte(name: str) -> exp.Identifier:
    """A name that no real table has, so that an engine which resolves it otherwise finds nothing."""
    return exp.to_identifier(f"with {name.casefold()}", quoted=True)


def _is_a_cte(table: exp.Table) -> bool:
    below: list[exp.Expr] = [table]
    while node := below[-1].parent:
        clause = node.args.get("with_") or exp.With()
        for cte in clause.expressions:
            inside = any(each is cte for each in below)
            if (not inside or clause.recursive) and cte.alias.casefold() == table.name.casefold():
                return True
            if inside:
                break
        below.append(node)
    return False


def resolve_table(parts: tuple[str, ...], tables: Sequence[QueryableTable]) -> QueryableTable:
    for fold in (str, str.casefold):
        wanted = tuple(map(fold, parts))
        named = [table for table in tables if (fold(table.name),) == wanted]
        placed = [
            table for table in tables if tuple(map(fold, table.database_path[-len(wanted) :])) == wanted
        ]
        if found := named or placed:
            if found[1:]:
                names = " or ".join(".".join(table.database_path[-2:]) or table.name for table in found[:5])
                raise QueryError(f"{'.'.join(parts)} may be {names}. Use one; if unsure, ask the user.")
            return found[0]
    every = [table.name for table in tables]
    near = every if len(every) <= _LISTED_TABLES else difflib.get_close_matches(parts[-1], every, 5, 0.4)
    raise QueryError(
        f"There is no table {'.'.join(parts)[:100]!r}. Tables: {', '.join(near) or 'many'}. {_LOOK_UP} "
        "A variable is no table: use it in pandas, or pass its values as a list parameter."
    )


def _refuse_effects(tree: exp.Query, dialect: str, used: Sequence[QueryableTable]) -> None:
    columns = {label for table in used for label in table.columns}
    for node in tree.walk():
        is_no_query = isinstance(node, exp.CTE) and not isinstance(
            node.this, exp.Query | exp.Values | exp.Pivot
        )
        if is_no_query or isinstance(node, _REFUSED) or type(node).__module__.rpartition(".")[2] in _CHANGING:
            raise QueryError(_ONLY_READING)
        if (
            isinstance(node, exp.Func)
            and (name := _called(node, dialect))
            and name.lower() not in ALLOWED_FUNCTIONS
        ):
            raise QueryError(
                f"The function {name[:60]} is not among those that sql() allows. Use standard ones, or fetch "
                "the values and go on in pandas."
            )
        # Either would call any function by another route: a schema's own, or ('/etc/passwd').pg_read_file.
        if isinstance(node, exp.Dot) and (isinstance(node.expression, exp.Func) or dialect == "postgres"):
            raise QueryError("Call a function by its bare name, and take no field of a computed value.")
        if isinstance(node, exp.Column) and dialect == "postgres":
            _refuse_a_call_as_a_column(node, tree)
        is_operand = (
            isinstance(node.parent, exp.Predicate | exp.AggFunc | exp.Ordered) and node.arg_key == "this"
        )
        if is_operand and node.is_string and node.name in columns:
            name = exp.to_identifier(node.name, quoted=True).sql(dialect)
            raise QueryError(f"In quotes like these, {node.name} is text. Write the column as {name}.")
        compared = isinstance(node.parent, exp.Predicate) and node.arg_key != "this"
        if (
            isinstance(node, exp.Literal)
            and node.meta.get("double")
            and node.name in columns
            and not compared
        ):
            raise QueryError(f'In this dialect "{node.name}" is text. Write the column as `{node.name}`.')


def _called(node: exp.Func, dialect: str) -> str:
    """The name under which it will be sent, or a blank for an operator."""
    if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc):
        return node.name or "?"
    if isinstance(node, exp.Connector | exp.Case):
        return ""
    text = node.sql(dialect, comments=False)
    if found := _CALL.match(text):
        # In an operator, that is the first operand, which has its own turn.
        inner = node.this.sql(dialect, comments=False) if isinstance(node.this, exp.Expr) else None
        return "" if inner and inner.startswith(found[0]) and text.startswith(inner) else found[1]
    return text if re.fullmatch(r"\w+", text) else ""


def _refuse_a_call_as_a_column(column: exp.Column, tree: exp.Query) -> None:
    """To PostgreSQL, `t.f` is f(t) when t is a function's single value."""
    for alias in tree.find_all(exp.TableAlias) if column.table else ():
        source = alias.parent
        is_function = isinstance(source, exp.Unnest) or (
            source and isinstance(source.this, exp.Func | exp.Unnest)
        )
        named = {name.casefold() for name in (alias.name, "key", "value", *(c.name for c in alias.columns))}
        is_its = is_function and alias.name.casefold() == column.table.casefold()
        if is_its and not column.is_star and column.name.casefold() not in named:
            raise QueryError(f"Name the function's columns in its alias: AS {alias.name}({column.name}).")
    if column.table.casefold() in ALLOWED_FUNCTIONS - {
        alias.name.casefold() for alias in tree.find_all(exp.TableAlias)
    }:
        raise QueryError("Give the function an alias that names its columns: AS t(value).")

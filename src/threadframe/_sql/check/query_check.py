"""Accepts a query only if it is one SELECT over the known tables of one source, and writes it out anew."""

from __future__ import annotations

import difflib
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from threadframe._dialects import SqlDialect
from threadframe._sql.check.functions import ALLOWED_FUNCTIONS
from threadframe._sql.check.parameters import bind_parameters
from threadframe._sql.engine import QueryError
from threadframe._sql.rewrite.month_order import apply_calendar_order
from threadframe._sql.rewrite.null_order import make_null_order_explicit, nulls_last_dialect
from threadframe._sql.rewrite.time_zones import localize_timestamps
from threadframe._sql.rewrite.whole_days import expand_dates_to_whole_days
from threadframe._sql.rewrite.writer import write_sql
from threadframe._sql.syntax import find_tables, identifier, is_table_function, quote_name, set_table_path

MAX_QUERY_CHARS = 1_000_000
_MAX_LISTED_TABLES = 12
_CALL_START = re.compile(r"""([^\s()]+)\(""")
_REFUSED_MODULES = ("ddl", "dml", "properties", "constraints")
"""The modules of sqlglot whose nodes change data or schemas."""
_REFUSED_NODES = (
    exp.Into,
    exp.Lock,
    exp.Hint,
    exp.WithTableHint,
    exp.Parameter,
    exp.SessionParameter,
    exp.Operator,
    exp.QueryTransform,
    exp.NextValueFor,
    exp.Describe,
    exp.Summarize,
    exp.Show,
    exp.Command,
)
_ONLY_READING = "sql() only reads: give it one SELECT, without INTO, locks, hints or variables."
_UNCLEAR_TABLES = "The query's tables are not clear. Write their names plainly."
_HOW_TO_LOOK_UP = (
    'sql("SHOW TABLES LIKE \'%word%\'") finds tables, and sql("DESCRIBE name") gives their columns.'
)

# sqlglot logs the text of a statement that it does not know, which would reach the terminal.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class QueryableTable:
    """A table that a query may name, either by `name` or by the last parts of `database_path`."""

    name: str
    source: str
    dialect: SqlDialect
    path: tuple[str, ...]
    """The name under which it is sent to its engine."""
    columns: tuple[str, ...]
    database_path: tuple[str, ...] = ()
    """Its schema and name in its own database, if it is not loaded."""
    timestamp_columns: frozenset[str] = frozenset()
    """Its columns with times of day. These three sets are in lower case."""
    not_null_columns: frozenset[str] = frozenset()
    """Its columns that cannot be NULL."""
    fixed_offset_columns: frozenset[str] = frozenset()
    """Its columns that the server gives at one offset from UTC, though the user's clocks change."""
    month_label_examples: tuple[tuple[str, str], ...] = ()
    """Its columns of labels such as 1월 or Jan, in lower case, each with one of them."""
    view: CheckedQuery | None = field(default=None, compare=False)
    """The query that yields it, if definitions have made or changed it."""
    view_keeps_rows: bool = False
    """Whether that query would give the same rows with any of its columns left out."""

    def has_column(self, column: str) -> bool:
        """Tells whether it has a column of this name, in any case."""
        return column.casefold() in map(str.casefold, self.columns)


@dataclass(frozen=True)
class CheckedQuery:
    """A query that has passed the check, with the tables that it reads."""

    tree: exp.Query
    """The syntax tree. Each stored table in it has an alias, and is named by its position in `tables`."""
    tables: tuple[QueryableTable, ...]
    source: str
    dialect: SqlDialect

    def table_for(self, node: exp.Expr) -> QueryableTable | None:
        """Returns the table that a node names, or None if it is a CTE, a subquery or a function."""
        if not isinstance(node, exp.Table):
            return None
        found = re.fullmatch(r"threadframe table (\d+)", node.name)
        return self.tables[int(found[1])] if found else None

    def table_nodes(self, tree: exp.Expr | None = None) -> Iterator[tuple[exp.Table, QueryableTable]]:
        """Yields each node that names a table, with that table. `tree` may be a copy or a part."""
        for node in list((tree or self.tree).find_all(exp.Table)):
            if table := self.table_for(node):
                yield node, table

    def text(self) -> str:
        """Applies the rewrites to a copy of the tree, and writes it as SQL.

        Only this text is sent, so an engine never sees what the parser passed over.
        """
        tree = self.tree.copy()
        expand_dates_to_whole_days(tree, {name for table in self.tables for name in table.timestamp_columns})
        apply_calendar_order(tree, dict(pair for table in self.tables for pair in table.month_label_examples))
        make_null_order_explicit(tree, self.dialect, self._not_null_columns())
        used_columns = {column.name.casefold() for column in tree.find_all(exp.Column)}
        has_star = any(select.is_star for select in tree.find_all(exp.Select))
        for node, table in self.table_nodes(tree):
            set_table_path(node, table.path)
            if table.fixed_offset_columns and (has_star or table.fixed_offset_columns & used_columns):
                node.replace(localize_timestamps(node, table.columns, table.fixed_offset_columns))
        return write_sql(tree, self.dialect.name)

    def _not_null_columns(self) -> set[str]:
        """Returns the names, in lower case, that are NOT NULL in every table of the query that has them."""
        not_null: set[str] = set()
        nullable: set[str] = set()
        for table in self.tables:
            not_null |= table.not_null_columns
            nullable |= set(map(str.casefold, table.columns)) - table.not_null_columns
        return not_null - nullable


def table_placeholder(position: int) -> str:
    """Returns the name that stands in a checked tree for the table at this position."""
    return f"threadframe table {position}"


def check_query(query: str, params: Mapping[str, object], tables: Sequence[QueryableTable]) -> CheckedQuery:
    """Binds a query's parameters, parses it and checks it. Raises QueryError with advice for its author.

    A query's tables decide its dialect, but it takes a dialect to find them, so each dialect is tried.
    """
    errors: list[QueryError] = []
    for dialect in dict.fromkeys(table.dialect for table in tables):
        try:
            tree = _parse(query, params, dialect)
        except QueryError as error:
            errors.append(error)
            continue
        try:
            used = _resolve_tables(tree, tables)
        except QueryError as error:
            errors.insert(0, error)
            continue
        first = used[0] if used else next(table for table in tables if table.dialect == dialect)
        if first.dialect == dialect:
            _check_nodes(tree, dialect, used)
            return CheckedQuery(tree, used, first.source, dialect)
    raise errors[0] if errors else QueryError(_UNCLEAR_TABLES)


def _parse(query: str, params: Mapping[str, object], dialect: SqlDialect) -> exp.Query:
    try:
        _refuse_too_long(query)
        text = bind_parameters(query, params, dialect)
        _refuse_too_long(text)
        if "threadframe table" in text.lower():
            raise QueryError("The words 'threadframe table' are kept for threadframe's own use.")
        parsed = sqlglot.parse(text, nulls_last_dialect(dialect))
    except ParseError as error:
        raise QueryError(_describe_parse_error(error, dialect)) from None
    except (SqlglotError, RecursionError, ValueError, IndexError, TypeError):
        raise QueryError(
            f"The query cannot be read as {dialect.name} SQL. Check its quotes and brackets."
        ) from None
    statements = [statement for statement in parsed if statement and not isinstance(statement, exp.Semicolon)]
    tree = statements[0] if len(statements) == 1 else None
    if not isinstance(tree, exp.Query):
        raise QueryError(f"{_ONLY_READING} {_HOW_TO_LOOK_UP}")
    _join_doubled_quotes(tree, text)
    for literal in tree.find_all(exp.Literal):
        literal.meta["double_quoted"] = text.startswith('"', literal.meta.get("start", len(text)))
    if missing := tree.find(exp.Placeholder):
        name = missing.name if missing.this else "name"
        raise QueryError(f"A parameter has no value. Write it :{name}, and call sql(query, {name}=...).")
    # An empty list parameter gives `IN ()`, which few engines take.
    for test in list(tree.find_all(exp.In)):
        if not any(test.args.get(part) for part in ("expressions", "query", "unnest", "field")):
            test.replace(exp.Boolean(this=bool(test.args.get("negate"))))
    return tree


def _join_doubled_quotes(tree: exp.Query, text: str) -> None:
    """Reads 'O''Neil' as one text. Spark's dialect would take it for two, and join them with no quote."""
    for joined in list(tree.find_all(exp.Concat)):
        pieces = joined.expressions
        ends = [piece.meta.get("end", len(text)) for piece in pieces[:-1]]
        if (
            ends
            and all(piece.is_string for piece in pieces)
            and all(text.startswith("''", end) for end in ends)
        ):
            joined.replace(exp.Literal.string("'".join(piece.name for piece in pieces)))


def _refuse_too_long(text: str) -> None:
    if len(text) > MAX_QUERY_CHARS:
        raise QueryError("The query is too long. Join to a table in place of so long a list.")


def _describe_parse_error(error: ParseError, dialect: SqlDialect) -> str:
    first = error.errors[0] if error.errors else {}
    cause = re.sub(r"<class '[\w.]*?(\w+)'>|<Token.*>", r"\1", str(first.get("description", "")))
    near = f"{first.get('start_context', '')[-30:]}{first.get('highlight', '')}"
    return f"The query cannot be read as {dialect.name} SQL near {near!r}: {cause[:200]}"


def _resolve_tables(tree: exp.Query, tables: Sequence[QueryableTable]) -> tuple[QueryableTable, ...]:
    """Puts a placeholder and an alias in the tree for each stored table, and returns those tables."""
    try:
        stored = {id(node) for node in find_tables(tree)}
    except (SqlglotError, RecursionError):
        raise QueryError(_UNCLEAR_TABLES) from None
    _alias_namesakes(tree)
    used: list[QueryableTable] = []
    for node in list(tree.find_all(exp.Table)):
        if is_table_function(node):
            continue
        if not node.alias:
            node.set("alias", exp.TableAlias(this=node.this.copy()))
        if id(node) not in stored:
            node.set("this", _cte_name(node.name))
            continue
        table = resolve_table(tuple(part.name for part in node.parts), tables)
        if table not in used:
            used.append(table)
        set_table_path(node, [table_placeholder(used.index(table))])
    for cte in tree.find_all(exp.CTE):
        cte.args["alias"].set("this", _cte_name(cte.alias))
    _refuse_two_sources(used)
    _normalize_columns(tree, used)
    return tuple(used)


def _refuse_two_sources(used: Sequence[QueryableTable]) -> None:
    for other in used:
        if other.source != used[0].source:
            raise QueryError(
                f"One query reads one source, but {used[0].name} is in {used[0].source} and {other.name} is "
                f"in {other.source}. Query each by itself, aggregating first, and merge the results in "
                "pandas; or pass one side's keys as a list: sql('... WHERE id IN :ids', ids=[...])."
            )


def _normalize_columns(tree: exp.Query, used: Sequence[QueryableTable]) -> None:
    """Drops the schema from columns, whose tables now have aliases, and quotes names that are keywords."""
    schemas = {table.database_path[-2].casefold() for table in used if len(table.database_path) > 1}
    for column in tree.find_all(exp.Column):
        # Bare, PostgreSQL would take these for the account's name, and not for a column's.
        if column.name.lower() in ("user", "current_role") and not column.this.args.get("quoted"):
            column.set("this", identifier(column.name.lower()))
        if column.db.casefold() in schemas:
            column.set("db", None)
            column.set("catalog", None)


def _alias_namesakes(tree: exp.Query) -> None:
    """Gives live.orders and archive.orders an alias each, where both are read without one."""
    unaliased = [table for table in tree.find_all(exp.Table) if table.db and not table.alias]
    for table in unaliased:
        if any(other.name == table.name and other.db != table.db for other in unaliased):
            alias = identifier(f"{table.db}.{table.name}")
            table.set("alias", exp.TableAlias(this=alias))
            for column in tree.find_all(exp.Column):
                if (column.db, column.table) == (table.db, table.name):
                    column.set("table", alias.copy())


def _cte_name(name: str) -> exp.Identifier:
    """Gives a CTE a name that no stored table has, so an engine that resolves it otherwise finds nothing."""
    return identifier(f"with {name.casefold()}")


def resolve_table(parts: tuple[str, ...], tables: Sequence[QueryableTable]) -> QueryableTable:
    """Finds the one table that a dotted name means, preferring its exact case. Raises QueryError."""
    for fold in (str, str.casefold):
        wanted = tuple(map(fold, parts))
        by_name = [table for table in tables if (fold(table.name),) == wanted]
        by_path = [
            table for table in tables if tuple(map(fold, table.database_path[-len(wanted) :])) == wanted
        ]
        found = by_name or by_path
        if len(found) > 1:
            choices = " or ".join(".".join(table.database_path[-2:]) or table.name for table in found[:5])
            raise QueryError(f"{'.'.join(parts)} may be {choices}. Use one; if unsure, ask the user.")
        if found:
            return found[0]
    names = [table.name for table in tables]
    if len(names) > _MAX_LISTED_TABLES:
        names = difflib.get_close_matches(parts[-1], names, n=5, cutoff=0.4)
    raise QueryError(
        f"There is no table {'.'.join(parts)[:100]!r}. Tables: {', '.join(names) or 'many'}. "
        f"{_HOW_TO_LOOK_UP} A variable is no table: use it in pandas, or pass its values as a list parameter."
    )


def _check_nodes(tree: exp.Query, dialect: SqlDialect, used: Sequence[QueryableTable]) -> None:
    columns = {label for table in used for label in table.columns}
    for node in tree.walk():
        _refuse_side_effect(node)
        _refuse_unknown_call(node, dialect)
        if isinstance(node, exp.Column) and dialect.calls_functions_as_fields:
            _refuse_call_as_column(node, tree)
        _refuse_column_as_text(node, columns, dialect)


def _refuse_side_effect(node: exp.Expr) -> None:
    is_statement_in_cte = isinstance(node, exp.CTE) and not isinstance(
        node.this, exp.Query | exp.Values | exp.Pivot
    )
    module = type(node).__module__.rpartition(".")[2]
    if is_statement_in_cte or isinstance(node, _REFUSED_NODES) or module in _REFUSED_MODULES:
        raise QueryError(_ONLY_READING)


def _refuse_unknown_call(node: exp.Expr, dialect: SqlDialect) -> None:
    name = _function_name(node, dialect) if isinstance(node, exp.Func) else ""
    if name and name.lower() not in ALLOWED_FUNCTIONS:
        raise QueryError(
            f"The function {name[:60]} is not among those that sql() allows. Use standard ones, or fetch "
            "the values and go on in pandas."
        )
    # Either would call any function by another route: a schema's own, or ('/etc/passwd').pg_read_file.
    if isinstance(node, exp.Dot) and (
        isinstance(node.expression, exp.Func) or dialect.calls_functions_as_fields
    ):
        raise QueryError("Call a function by its bare name, and take no field of a computed value.")


def _refuse_column_as_text(node: exp.Expr, columns: set[str], dialect: SqlDialect) -> None:
    """Refuses a column's name in the quotes of a string, which would run and give a wrong answer."""
    is_operand = isinstance(node.parent, exp.Predicate | exp.AggFunc | exp.Ordered) and node.arg_key == "this"
    if is_operand and node.is_string and node.name in columns:
        quoted = quote_name(dialect, node.name)
        raise QueryError(f"In quotes like these, {node.name} is text. Write the column as {quoted}.")
    is_compared_value = isinstance(node.parent, exp.Predicate) and node.arg_key != "this"
    is_double_quoted = isinstance(node, exp.Literal) and node.meta.get("double_quoted")
    if is_double_quoted and node.name in columns and not is_compared_value:
        quoted = quote_name(dialect, node.name)
        raise QueryError(f'In this dialect "{node.name}" is text. Write the column as {quoted}.')


def _function_name(node: exp.Func, dialect: SqlDialect) -> str:
    """Returns the name under which a function will be sent, or a blank if it is sent as an operator."""
    if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc):
        return node.name or "?"
    if isinstance(node, exp.Connector | exp.Case):
        return ""
    text = node.sql(dialect.name, comments=False)
    call = _CALL_START.match(text)
    if not call:
        return text if re.fullmatch(r"\w+", text) else ""
    # If this is an operator, the call is its first operand, which is checked in its own turn.
    operand = node.this.sql(dialect.name, comments=False) if isinstance(node.this, exp.Expr) else ""
    if operand.startswith(call[0]) and text.startswith(operand):
        return ""
    return call[1]


def _refuse_call_as_column(column: exp.Column, tree: exp.Query) -> None:
    """Refuses `t.f` where it could mean `f(t)`, as it does when `t` is a function's single value."""
    if not column.table:
        return
    prefix = column.table.casefold()
    aliases = [alias for alias in tree.find_all(exp.TableAlias) if alias.name.casefold() == prefix]
    for alias in aliases:
        source = alias.parent
        is_function = isinstance(source, exp.Unnest) or (
            source and isinstance(source.this, exp.Func | exp.Unnest)
        )
        outputs = {prefix, "key", "value", *(output.name.casefold() for output in alias.columns)}
        if is_function and not column.is_star and column.name.casefold() not in outputs:
            raise QueryError(f"Name the function's columns in its alias: AS {alias.name}({column.name}).")
    if not aliases and prefix in ALLOWED_FUNCTIONS:
        raise QueryError("Give the function an alias that names its columns: AS t(value).")

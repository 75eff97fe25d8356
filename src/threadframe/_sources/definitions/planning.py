"""Works out which table each definition applies to, what it reads, and in which order they can run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from threadframe._dialects import DUCKDB, SqlDialect
from threadframe._notices import definitions as notices
from threadframe._notices.notice import Notice
from threadframe._records import Definition
from threadframe._sources import routing
from threadframe._sources.combine.successors import current_table, tables_of_same_kind
from threadframe._sources.tables import Table
from threadframe._sql.syntax import find_tables


@dataclass(eq=False)
class Application:
    """One definition on one table. A definition of a column has one for each export of its table."""

    definition: Definition
    sql: str
    """Its SQL, with private values as the dataset has them."""
    target: str
    """The table that gains the column, or the table that is made."""
    dialect: SqlDialect = DUCKDB
    tables: dict[str, str] = field(default_factory=dict)
    """For each table that it names, the one that is read today."""
    columns: frozenset[str] = frozenset()
    """The columns that it names, in lower case."""
    bare_columns: tuple[str, ...] = ()
    """Those that it names outside any subquery, as it spells them."""
    has_star: bool = False
    reads_the_date: bool = False
    needs: list[Application] = field(default_factory=list)
    problem: Notice | None = None
    """Why it is left out."""

    @property
    def makes_table(self) -> bool:
        return self.definition.table is None

    def reads_result_of(self, other: Application) -> bool:
        """Whether this names the table or the column that the other one yields."""
        if other.target not in self.tables.values():
            return False
        if other.makes_table:
            return True
        # In a column's definition, its own name means the source's column.
        return other is not self and (self.has_star or other.definition.name.casefold() in self.columns)


def plan_applications(
    definitions: Sequence[tuple[Definition, str]], tables: Mapping[str, Table]
) -> list[Application]:
    """Plans the definitions, each with its SQL, that are about these tables. Of namesakes, the last wins."""
    by_name = {definition.name: (definition, sql) for definition, sql in definitions if not definition.table}
    made = _plan_tables(by_name.values(), tables)
    columns: dict[tuple[str, str], Application] = {}
    for definition, sql in definitions:
        for application in _plan_column(definition, sql, tables, made):
            columns[application.target, definition.name.casefold()] = application
    applications = [*made.values(), *columns.values()]
    by_target: dict[str, list[Application]] = {}
    for application in applications:
        by_target.setdefault(application.target, []).append(application)
    for application in applications:
        nearby = (
            other for name in dict.fromkeys(application.tables.values()) for other in by_target.get(name, ())
        )
        application.needs = list(filter(application.reads_result_of, nearby))
    return applications


def iter_rounds(applications: Sequence[Application]) -> Iterator[list[Application]]:
    """Yields groups that build only on earlier groups. What is left at the end is in or behind a circle."""
    waiting = list(applications)
    while ready := [item for item in waiting if not any(need in waiting for need in item.needs)]:
        yield ready
        waiting = [item for item in waiting if item not in ready]
    names = tuple(dict.fromkeys(item.definition.name for item in waiting))
    for item in waiting:
        item.problem = notices.CIRCLE(names=names)


def find_clock_calls(tree: exp.Expr) -> list[exp.Func]:
    """Returns the calls that ask for today's date or the time. A definition gets the turn's date for them."""
    return [
        call
        for call in tree.find_all(exp.Func)
        if isinstance(call, exp.CurrentDate | exp.CurrentTimestamp | exp.Localtimestamp)
        or (isinstance(call, exp.Anonymous) and call.name.lower() in ("now", "today", "curdate"))
    ]


def _plan_tables(
    definitions: Iterable[tuple[Definition, str]], tables: Mapping[str, Table]
) -> dict[str, Application]:
    """Plans the definitions of tables. One that reads none of these tables is about other data."""
    dialects = list(dict.fromkeys([*map(routing.sql_dialect, tables.values()), DUCKDB]))
    waiting = [Application(definition, sql, definition.name) for definition, sql in definitions]
    made: dict[str, Application] = {}
    # Each pass finds those that read a table of the pass before.
    while found := [item for item in waiting if _place_table(item, dialects, tables, made)]:
        made |= {item.target: item for item in found}
        waiting = [item for item in waiting if item not in found]
    for item in made.values():
        _read_names(item, tables, made)
        if item.target in tables:
            item.problem = notices.TABLE_NAME_TAKEN(table=item.target)
    return made


def _place_table(
    item: Application,
    dialects: list[SqlDialect],
    tables: Mapping[str, Table],
    made: Mapping[str, Application],
) -> bool:
    """Finds a table that the definition reads, takes that table's dialect, and says whether there is one."""
    for dialect in dialects:
        tree = _parse(item.sql, dialect)
        for name in _table_names(tree) if tree else ():
            if source := _find_source(name, tables, made):
                item.dialect = made[source].dialect if source in made else routing.sql_dialect(tables[source])
                return True
    return False


def _plan_column(
    definition: Definition, sql: str, tables: Mapping[str, Table], made: Mapping[str, Application]
) -> Iterator[Application]:
    if not definition.table:
        return
    targets = (
        [definition.table] if definition.table in made else tables_of_same_kind(definition.table, tables)
    )
    for target in targets:
        dialect = made[target].dialect if target in made else routing.sql_dialect(tables[target])
        application = Application(definition, sql, target, dialect)
        _read_names(application, tables, made)
        application.tables[definition.table] = target
        yield application


def _read_names(item: Application, tables: Mapping[str, Table], made: Mapping[str, Application]) -> None:
    """Notes the tables and columns that a definition names, or the problem with its SQL."""
    tree = _parse(item.sql, item.dialect)
    item.problem = _shape_problem(tree, item.makes_table)
    if tree is None:
        return
    names = _table_names(tree)
    item.tables = {name: source for name in names if (source := _find_source(name, tables, made))}
    # One that names two exports of a kind compares them, and so means each by itself.
    sources = list(item.tables.values())
    item.tables |= {
        name: name for name, source in item.tables.items() if name in tables and sources.count(source) > 1
    }
    item.columns = frozenset(name.name.casefold() for name in tree.find_all(exp.Identifier))
    outer = (column.name for column in tree.find_all(exp.Column, bfs=False) if not column.parent_select)
    item.bare_columns = tuple(dict.fromkeys(outer))
    item.reads_the_date = bool(find_clock_calls(tree))
    item.has_star = any(not star.find_ancestor(exp.Count, exp.Exists) for star in tree.find_all(exp.Star))


def _shape_problem(tree: exp.Expr | None, makes_table: bool) -> Notice | None:
    if makes_table:
        return None if isinstance(tree, exp.Query) else notices.NOT_A_SELECT()
    if not isinstance(tree, exp.Condition | exp.Subquery | exp.Interval):
        return notices.NOT_AN_EXPRESSION()
    if any(not call.find_ancestor(exp.Window, exp.Select) for call in tree.find_all(exp.AggFunc)):
        return notices.NOT_ROW_BY_ROW()
    return None


def _parse(sql: str, dialect: SqlDialect) -> exp.Expr | None:
    try:
        statements = sqlglot.parse(sql, dialect.name)
    except (SqlglotError, RecursionError, ValueError, IndexError, TypeError):
        return None
    return statements[0] if len(statements) == 1 else None


def _table_names(tree: exp.Expr) -> list[str]:
    try:
        nodes = find_tables(tree)
    except SqlglotError:
        return []
    return list(dict.fromkeys(".".join(part.name for part in node.parts) for node in nodes))


def _find_source(name: str, tables: Mapping[str, Table], made: Mapping[str, Application]) -> str | None:
    """Returns the table that a name in a definition stands for today."""
    for known in (*made, *tables):
        if known.casefold() == name.casefold():
            return known if known in made else current_table(known, tables)
    for table in tables.values():
        path = ".".join(table.external.relation.path) if table.external else ""
        if re.search(rf"(?i)(^|\.){re.escape(name)}$", path):
            return table.name
    return current_table(name, tables)

"""Repairs the faults that a small model's queries often have, before they run. The user sees what ran."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from threadframe._language.column_labels import is_code_label
from threadframe._language.questions import is_about_everything
from threadframe._language.words import fold_text, is_korean, language_of
from threadframe._prompt.code_blocks.answers import AGGREGATE_LABELS
from threadframe._prompt.code_blocks.follow_ups import InheritedConditions
from threadframe._prompt.code_blocks.missing_joins import (
    TablesByAlias,
    add_missing_joins,
    sql_identifier,
    tables_in_select,
)
from threadframe._sources.dataset import Dataset
from threadframe._sources.query.query_summary import (
    AGGREGATE_NAMES,
    OPERATOR_SYMBOLS,
    defined_operation,
    literal_text,
)
from threadframe._sources.routing import dialect_name_of
from threadframe._sources.tables import Table
from threadframe._sql.engine import QueryError
from threadframe._sql.rewrite.writer import write_sql
from threadframe._sql.syntax import conjuncts

# A Korean heading without quotes: 총 매출 in "sum(x) AS 총 매출 FROM".
_BARE_KOREAN_ALIAS = re.compile(r"(?<= AS )[가-힣\d_]+(?: [가-힣\d_]+)*(?=,|\sFROM\b)")
_DIFFERENCE_LABEL = {"en": "difference", "ko": "차이"}
_ANSWER_LABEL = {"en": "answer", "ko": "답"}


class _FixedColumn(NamedTuple):
    """A column that a condition sets to one value."""

    table: Table
    column: str
    value: str


def repair_query(query: str, question: str, dataset: Dataset, inherited: InheritedConditions) -> str:
    """Returns the query with its faults repaired. One that has none, or cannot be read, is unchanged."""
    tables = {name.casefold(): table for name, table in dataset.tables.items()}
    for dialect in dict.fromkeys(map(dialect_name_of, tables.values())):
        try:
            tree, as_written = _parse(query, dialect)
            used = [tables[table.name.casefold()] for table in tree.find_all(exp.Table)]
            if {*map(dialect_name_of, used)} != {dialect} or tree.find(exp.CTE, exp.Lambda, exp.Dot):
                continue
            before = tree.copy()
            if isinstance(tree, exp.Select) and _reads_a_subquery(tree):
                _SelectRepairer(tree, {}, dataset, question).show_figures()
            else:
                add_missing_joins(tree, tables, dataset.profiler.joins)
                if isinstance(tree, exp.Select):
                    _SelectRepairer(tree, tables_in_select(tree, tables), dataset, question).repair(inherited)
            # With both sides given to one table, a join's condition would hold for every pair of rows.
            is_sound = all(test.this != test.expression for test in tree.find_all(exp.EQ))
            if is_sound and (tree != before or not as_written):
                return write_sql(tree, dialect)
        except (SqlglotError, QueryError, KeyError, RecursionError):
            continue
    return query


def _parse(query: str, dialect: str) -> tuple[exp.Expr, bool]:
    """Parses a query, and says whether that worked as written: a Korean heading of two words needs quotes."""
    try:
        return sqlglot.parse_one(query, dialect=dialect), True
    except SqlglotError:
        quoted = _BARE_KOREAN_ALIAS.sub(lambda alias: sql_identifier(alias[0]).sql(dialect), query)
        return sqlglot.parse_one(quoted, dialect=dialect), False


class _SelectRepairer:
    """The outermost SELECT of a query, which its methods change in place."""

    def __init__(self, tree: exp.Select, sources: TablesByAlias, dataset: Dataset, question: str) -> None:
        self._tree = tree
        self._sources = sources
        self._dataset = dataset
        self._question = question
        self._language = language_of(question)

    def repair(self, inherited: InheritedConditions) -> None:
        """Makes every repair: first of which rows are read, and then of which columns are shown."""
        self._drop_inherited(inherited.dropped)
        self._filter_to_named_thing()
        self._drop_descriptive_filters()
        self._drop_needless_joins()
        if self._ranks_or_totals_one_row():
            self._drop_inherited(inherited.dropped_if_ranked)
        self._add_name_column()
        self._add_ranking_column()
        self._show_defined_operands()
        self.show_figures()

    def show_figures(self) -> None:
        """Makes the repairs that need not know which tables the columns come from."""
        self._compare_directly()
        self._show_operands()
        self._label_outputs()

    def _drop_inherited(self, literals: Collection[str]) -> None:
        """Drops the conditions that were copied from a subject which the question has left."""
        for select in list(self._tree.find_all(exp.Select)):
            _set_where(select, [test for test in _where_conditions(select) if not _uses_only(test, literals)])

    def _filter_to_named_thing(self) -> None:
        """Adds the missing filter, where a question about one thing would read a whole table."""
        tree, entities = self._tree, self._dataset.entities
        if len(self._sources) != 1 or tree.find(exp.Where, exp.Literal, exp.Group, exp.Order):
            return
        matches = self._dataset.values.find(self._question)
        if len(matches) != 1 or is_about_everything(self._question):
            return
        [table] = self._sources.values()
        [match] = matches
        for (_, column), value in entities.other_names(match.table, match.column, str(match.value)).items():
            if (match.table, match.column) in entities.identifying_columns(table.name, column):
                typed = self._dataset.values.cast_value(column, value)
                _set_where(tree, [exp.column(sql_identifier(column)).eq(typed)])
                return

    def _drop_descriptive_filters(self) -> None:
        """Drops a filter on a word that describes the table: Busan, in "all the car parks in Busan"."""
        kept = []
        for test in _where_conditions(self._tree):
            fixed = self._column_fixed_by(test)
            if not (fixed and _describes_every_row(*fixed)):
                kept.append(test)
        _set_where(self._tree, kept)

    def _drop_needless_joins(self) -> None:
        """Turns a table that only repeats the rows of another into a filter on them, or drops it."""
        tree = self._tree
        joins = tree.args.get("joins") or []
        counts_rows = any(not count.find(exp.Distinct) for count in tree.find_all(exp.Count))
        if len(joins) != 1 or counts_rows or any(output.is_star for output in tree.selects):
            return
        (join,) = joins
        on = join.args.get("on")
        sides = on.iter_expressions() if isinstance(on, exp.EQ) else ()
        keys = [side for side in sides if isinstance(side, exp.Column)]
        aliases = list(map(self._alias_of, keys))
        if join.side not in ("", "LEFT") or set(aliases) != set(self._sources) or len(self._sources) != 2:
            return
        for own_key, other_key in (keys, keys[::-1]):
            repeats_rows = self._is_unique(own_key) and not self._is_unique(other_key)
            if repeats_rows and self._is_only_filtered(other_key):
                self._replace_join(join, own_key, other_key)
                return

    def _is_only_filtered(self, key: exp.Column) -> bool:
        """Whether no other column of the key's table is used, except in conditions on that table alone."""
        alias = self._alias_of(key)
        own_tests = [test for test in _where_conditions(self._tree) if self._aliases_in(test) == {alias}]
        filtered = {id(column) for test in own_tests for column in test.find_all(exp.Column)}
        return all(
            id(column) in filtered or column.name.casefold() == key.name.casefold()
            for column in self._tree.find_all(exp.Column)
            if self._alias_of(column) == alias
        )

    def _replace_join(self, join: exp.Join, own_key: exp.Column, other_key: exp.Column) -> None:
        """Keeps only the table of `own_key`, with `own_key IN (SELECT other_key …)` where that is needed."""
        tree = self._tree
        own = str(self._alias_of(own_key))
        other = str(self._alias_of(other_key))
        tables = {table.alias_or_name: table for table in (tree.args["from_"].this, join.this)}
        filters = [
            test
            for test in _where_conditions(tree)
            if self._aliases_in(test) == {other}
            and any(
                column.name.casefold() != other_key.name.casefold() for column in test.find_all(exp.Column)
            )
        ]
        kept = [test for test in _where_conditions(tree) if test not in filters]
        keeps_every_row = join.side == "LEFT" and tables[other] is join.this
        tree.set("joins", None)
        tree.args["from_"].set("this", tables[own])
        _set_where(tree, kept)
        for column in list(tree.find_all(exp.Column)):
            if self._alias_of(column) == other:
                column.replace(own_key.copy())
        del self._sources[other]
        if filters or not (keeps_every_row or self._is_about_one_row()):
            rows = exp.select(other_key.copy()).from_(tables[other]).where(*filters)
            tree.where(own_key.copy().isin(query=rows), copy=False)

    def _ranks_or_totals_one_row(self) -> bool:
        """Whether it ranks or totals the one thing that its filter names, with nothing to compare it to."""
        tree = self._tree
        entities = self._dataset.entities
        if not (tree.find(exp.AggFunc) or tree.args.get("order")):
            return False
        # The (table, column) pairs that name the same kind of thing as a fixed column does.
        naming = {
            pair
            for fixed in self._fixed_columns()
            for pair in entities.identifying_columns(fixed.table.name, fixed.column)
        }
        if group := tree.args.get("group"):
            for table, column in filter(None, map(self._source_of, group.find_all(exp.Column))):
                if naming.intersection(entities.identifying_columns(table.name, column)):
                    return True
        return {table.name for table in self._sources.values()} <= {table for table, _ in naming}

    def _add_name_column(self) -> None:
        """Adds what the rows are called, where the query gives only their category or the winning figure."""
        tree = self._tree
        if len(self._sources) != 1 or len(tree.selects) != 1 or tree.args.get("group"):
            return
        [table] = self._sources.values()
        name = self._dataset.entities.name_column(table.name, korean=self._language == "ko")
        if name is None:
            return
        name_column = exp.column(sql_identifier(name))
        selected = tree.selects[0].unalias()
        if isinstance(selected, exp.Column):
            is_fixed = any(fixed.column == selected.name for fixed in self._fixed_columns())
            if selected.name != name and (is_fixed or self._is_ranked_by(selected)):
                tree.set("expressions", [name_column, *tree.selects])
        elif isinstance(selected, exp.Min | exp.Max) and isinstance(selected.this, exp.Column):
            if self._is_about_one_row() or is_code_label(name):
                return
            # `max(x)` becomes `name, x ORDER BY x DESC LIMIT 1`. With desc=False, sqlglot would write ASC.
            descending = True if isinstance(selected, exp.Max) else None
            key = exp.Ordered(this=selected.this.copy(), desc=descending, nulls_first=False)
            tree.select(name_column, selected.this, append=False, copy=False)
            tree.order_by(key, append=False, copy=False).limit(1, copy=False)

    def _is_ranked_by(self, column: exp.Column) -> bool:
        """Whether it takes the first few of many rows, in the order of this column."""
        clauses = self._tree.args
        if self._is_about_one_row() or not clauses.get("limit") or clauses.get("distinct"):
            return False
        order = clauses.get("order")
        return bool(order and column in order.find_all(exp.Column))

    def _add_ranking_column(self) -> None:
        """Selects each column once, and the one that a ranking goes by, so that a wrong one is seen."""
        tree = self._tree
        order = tree.args.get("order")
        is_by_position = any(ordered.this.is_number for ordered in tree.find_all(exp.Ordered))
        if tree.is_star or is_by_position or tree.args.get("group") or tree.args.get("distinct"):
            return
        tree.set("expressions", list(dict.fromkeys(tree.selects)))
        key = order.expressions[0].this if order and tree.args.get("limit") else None
        if isinstance(key, exp.Column) and self._source_of(key) and not tree.find(exp.AggFunc):
            shown = [column.name for output in tree.selects for column in output.find_all(exp.Column)]
            if key.name not in (*shown, *tree.named_selects):
                tree.select(key.copy(), copy=False)

    def _show_defined_operands(self) -> None:
        """Selects the two figures behind a defined column of one row, as `_show_operands` would."""
        tree = self._tree
        selected = tree.selects[0].unalias()
        if len(tree.selects) != 1 or tree.args.get("group") or not isinstance(selected, exp.Column):
            return
        source = self._source_of(selected)
        if source and self._is_about_one_row() and (operation := defined_operation(*source)):
            for side in operation[1]:
                tree.select(exp.column(sql_identifier(side), selected.args.get("table")), copy=False)

    def _compare_directly(self) -> None:
        """Rewrites `a - b > 0` as `a > b`, which shows both figures."""
        for test in (output.unalias().unnest() for output in self._tree.selects):
            if isinstance(test, exp.LT | exp.LTE | exp.GT | exp.GTE) and literal_text(test.expression) == "0":
                difference = test.this.unnest()
                if isinstance(difference, exp.Sub):
                    test.replace(type(test)(this=difference.this, expression=difference.expression))

    def _show_operands(self) -> None:
        """Selects the figures behind the answer to "Is it below?" or "By how much?"."""
        tree = self._tree
        if tree.args.get("distinct"):
            return
        selected = [output.unalias().unnest() for output in tree.selects]
        for expression in list(selected):
            if type(expression) in OPERATOR_SYMBOLS and isinstance(expression, exp.Binary):
                for side in (expression.this.unnest(), expression.expression.unnest()):
                    is_a_figure = side.find(exp.Column, exp.Count) and not side.find(exp.Select)
                    if is_a_figure and side not in selected:
                        selected.append(side)
                        tree.select(side.copy(), copy=False)

    def _label_outputs(self) -> None:
        """Gives a calculation a heading that a person would write, and no column another one's name."""
        columns = {label.casefold() for table in self._dataset.shown.values() for label in table.schema}
        used = {column.name.casefold() for column in self._tree.find_all(exp.Column)}
        for output in list(self._tree.selects):
            expression = output.unalias()
            alias = output.alias.casefold()
            misleads = alias in columns or (is_korean(alias) and self._language != "ko")
            # A name that the query goes on to use has to stay.
            if alias and (not misleads or alias in used):
                continue
            label = self._heading(expression)
            if label and label not in self._tree.named_selects:
                output.replace(exp.alias_(expression, sql_identifier(label)))
            elif output.alias:
                output.replace(expression)

    def _heading(self, expression: exp.Expr) -> str:
        if isinstance(expression, exp.Sub):
            return _DIFFERENCE_LABEL[self._language]
        if isinstance(expression, exp.Predicate):
            return _ANSWER_LABEL[self._language]
        function = AGGREGATE_NAMES.get(type(expression))
        if function == "count" or (function and isinstance(expression.this, exp.Column)):
            column = expression.this.name if expression.this else ""
            return AGGREGATE_LABELS[function][self._language].format(column)
        return ""

    def _is_about_one_row(self) -> bool:
        entities = self._dataset.entities
        return any(entities.is_unique(fixed.table.name, fixed.column) for fixed in self._fixed_columns())

    def _is_unique(self, column: exp.Column) -> bool:
        source = self._source_of(column)
        if source is None:
            return False
        table, label = source
        return self._dataset.entities.is_unique(table.name, label)

    def _fixed_columns(self) -> list[_FixedColumn]:
        return list(filter(None, map(self._column_fixed_by, _where_conditions(self._tree))))

    def _column_fixed_by(self, test: exp.Expr) -> _FixedColumn | None:
        if not (isinstance(test, exp.EQ) and isinstance(test.this, exp.Column)):
            return None
        source = self._source_of(test.this)
        value = literal_text(test.expression)
        return _FixedColumn(*source, value) if source and value is not None else None

    def _source_of(self, column: exp.Column) -> tuple[Table, str] | None:
        """The table that a column is read from, and its label as that table spells it."""
        if (alias := self._alias_of(column)) is None:
            return None
        table = self._sources[alias]
        return table, next(label for label in table.schema if label.casefold() == column.name.casefold())

    def _alias_of(self, column: exp.Column) -> str | None:
        """The alias of the first of this SELECT's tables that the column can be from."""
        if column.parent_select not in (self._tree, None):
            return None
        for alias, table in self._sources.items():
            has_column = column.name.casefold() in map(str.casefold, table.schema)
            if has_column and column.table.casefold() in ("", alias.casefold()):
                return alias
        return None

    def _aliases_in(self, test: exp.Expr) -> set[str | None]:
        return set(map(self._alias_of, test.find_all(exp.Column)))


def _reads_a_subquery(select: exp.Select) -> bool:
    source = select.args.get("from_")
    return source is not None and isinstance(source.this, exp.Subquery)


def _where_conditions(select: exp.Select) -> list[exp.Expr]:
    return conjuncts(select.args.get("where"))


def _set_where(select: exp.Select, tests: list[exp.Expr]) -> None:
    if tests != _where_conditions(select):
        select.set("where", exp.Where(this=exp.and_(*tests)) if tests else None)


def _uses_only(test: exp.Expr, literals: Collection[str]) -> bool:
    used = [literal.name for literal in test.find_all(exp.Literal)]
    return bool(used) and all(literal in literals for literal in used) and not test.find(exp.Select)


def _describes_every_row(table: Table, column: str, value: str) -> bool:
    """Whether a word that its column lacks is in the table's name, or in every row of some column."""
    frame = table.frame
    if table.external or frame[column].dtype != "str" or len(value) < 2 or frame[column].eq(value).any():
        return False
    if fold_text(value) in fold_text(f"{table.name} {table.caption}"):
        return True
    texts = (cells for _, cells in frame.items() if cells.dtype == "str")
    return any(cells.str.contains(value, case=False, regex=False).all() for cells in texts)

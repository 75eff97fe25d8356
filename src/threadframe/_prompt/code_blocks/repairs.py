"""Repairs the faults that a small model's queries often have, before they run. The user sees what ran."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from threadframe._language.column_labels import is_code_label
from threadframe._language.questions import is_about_everything
from threadframe._language.words import fold_text, is_korean
from threadframe._prompt.code_blocks.answers import AGGREGATE_LABELS
from threadframe._prompt.code_blocks.follow_ups import InheritedConditions
from threadframe._prompt.code_blocks.missing_joins import (
    TablesByAlias,
    add_missing_joins,
    sql_identifier,
    tables_in_select,
)
from threadframe._sources.dataset import Dataset
from threadframe._sources.query.query_summary import AGGREGATE_NAMES, OPERATOR_SYMBOLS, literal_text
from threadframe._sources.routing import dialect_of
from threadframe._sources.tables import Table
from threadframe._sql.engine import QueryError
from threadframe._sql.rewrite.writer import write_sql
from threadframe._sql.syntax import conjuncts

_BARE_KOREAN_ALIAS = re.compile(r"(?<= AS )[가-힣\d_]+(?: [가-힣\d_]+)*(?=,|\sFROM\b)")


def repair_query(query: str, question: str, dataset: Dataset, inheritance: InheritedConditions) -> str:
    """A query that needs no repair, or that cannot be read, stays as it was written."""
    named = {name.casefold(): table for name, table in dataset.tables.items()}
    for dialect in dict.fromkeys(map(dialect_of, named.values())):
        try:
            tree, as_written = _parsed(query, dialect)
            used = [named[table.name.casefold()] for table in tree.find_all(exp.Table)]
            if {*map(dialect_of, used)} != {dialect} or tree.find(exp.CTE, exp.Lambda, exp.Dot):
                continue
            before = tree.copy()
            if isinstance(tree, exp.Select) and _reads_a_subquery(tree):
                _Select(tree, {}, dataset, question).show_figures()
            else:
                add_missing_joins(tree, named, dataset.profiler.joins)
                if isinstance(tree, exp.Select):
                    _Select(tree, tables_in_select(tree, named), dataset, question).repair(inheritance)
            # With both sides given to one table, a join's condition would hold for every pair of rows.
            is_sound = all(test.this != test.expression for test in tree.find_all(exp.EQ))
            if is_sound and (tree != before or not as_written):
                return write_sql(tree, dialect)
        except (SqlglotError, QueryError, KeyError, RecursionError):
            continue
    return query


def _parsed(query: str, dialect: str) -> tuple[exp.Expr, bool]:
    """A query, and whether it could be read as it was: a Korean heading of two words needs quotes."""
    try:
        return sqlglot.parse_one(query, dialect=dialect), True
    except SqlglotError:
        quoted = _BARE_KOREAN_ALIAS.sub(lambda alias: sql_identifier(alias[0]).sql(dialect), query)
        return sqlglot.parse_one(quoted, dialect=dialect), False


class _Select:
    """The outermost SELECT of a query, which its methods change in place."""

    def __init__(self, tree: exp.Select, sources: TablesByAlias, dataset: Dataset, question: str) -> None:
        self._tree, self._sources, self._dataset = tree, sources, dataset
        self._question, self._korean = question, is_korean(question)

    def repair(self, inheritance: InheritedConditions) -> None:
        self._drop_inherited(inheritance.dropped)
        self._keep_to_the_thing_named()
        self._drop_what_describes_every_row()
        self._drop_needless_joins()
        if self._ranks_or_totals_one_row():
            self._drop_inherited(inheritance.dropped_if_ranked)
        self._name_the_rows()
        self._show_what_ranks()
        self.show_figures()

    def show_figures(self) -> None:
        """The repairs that need not know which tables the columns come from."""
        self._compare_directly()
        self._show_operands()
        self._label_outputs()

    def _drop_inherited(self, literals: Collection[str]) -> None:
        """Drops the conditions that were copied from a subject which the question has left."""
        for select in list(self._tree.find_all(exp.Select)):
            _set_where(select, [test for test in _where(select) if not _uses_only(test, literals)])

    def _keep_to_the_thing_named(self) -> None:
        """A question about one thing is not answered from a whole table."""
        tree, entities = self._tree, self._dataset.entities
        if len(self._sources) != 1 or tree.find(exp.Where, exp.Literal, exp.Group, exp.Order):
            return
        named = self._dataset.values.find(self._question)
        if len(named) != 1 or is_about_everything(self._question):
            return
        [table], [match] = self._sources.values(), named
        for (_, column), value in entities.other_names(match.table, match.column, str(match.value)).items():
            if (match.table, match.column) in entities.kind(table.name, column):
                typed = self._dataset.values.cast_value(column, value)
                _set_where(tree, [exp.column(sql_identifier(column)).eq(typed)])
                return

    def _drop_what_describes_every_row(self) -> None:
        """In "all the car parks in Busan", Busan may describe the table, and be no value of the column."""
        kept = []
        for test in _where(self._tree):
            pinned = self._pinned(test)
            if not (pinned and _describes_every_row(*pinned)):
                kept.append(test)
        _set_where(self._tree, kept)

    def _drop_needless_joins(self) -> None:
        """A table that only repeats the rows of another becomes a filter on them, or goes altogether."""
        tree, joins = self._tree, self._tree.args.get("joins") or []
        counts_rows = any(not count.find(exp.Distinct) for count in tree.find_all(exp.Count))
        if len(joins) != 1 or counts_rows or any(each.is_star for each in tree.selects):
            return
        (join,) = joins
        on = join.args.get("on")
        sides = on.iter_expressions() if isinstance(on, exp.EQ) else ()
        keys = [side for side in sides if isinstance(side, exp.Column)]
        aliases = list(map(self._alias_of, keys))
        if join.side not in ("", "LEFT") or set(aliases) != set(self._sources) or len(self._sources) != 2:
            return
        for own_key, other_key in (keys, keys[::-1]):
            own, other = str(self._alias_of(own_key)), str(self._alias_of(other_key))
            repeats = self._is_unique(own_key) and not self._is_unique(other_key)
            if repeats and self._is_only_filtered(other, other_key):
                self._replace_join(join, own_key, other_key, own, other)
                return

    def _is_only_filtered(self, alias: str, key: exp.Column) -> bool:
        """Whether no column of a table but its key is used, other than in conditions of its own."""
        own_tests = [test for test in _where(self._tree) if self._aliases_in(test) == {alias}]
        filtered = {id(column) for test in own_tests for column in test.find_all(exp.Column)}
        return all(
            id(column) in filtered or column.name.casefold() == key.name.casefold()
            for column in self._tree.find_all(exp.Column)
            if self._alias_of(column) == alias
        )

    def _replace_join(
        self, join: exp.Join, own_key: exp.Column, other_key: exp.Column, own: str, other: str
    ) -> None:
        tree = self._tree
        tables = {table.alias_or_name: table for table in (tree.args["from_"].this, join.this)}
        filters = [
            test
            for test in _where(tree)
            if self._aliases_in(test) == {other}
            and any(
                column.name.casefold() != other_key.name.casefold() for column in test.find_all(exp.Column)
            )
        ]
        kept = [test for test in _where(tree) if test not in filters]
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
        """Whether it compares the one thing that it is pinned to with nothing else."""
        tree, entities = self._tree, self._dataset.entities
        if not (tree.find(exp.AggFunc) or tree.args.get("order")):
            return False
        pinned = [(table.name, column) for table, column, _ in filter(None, map(self._pinned, _where(tree)))]
        kinds = {place for each in pinned for place in entities.kind(*each)}
        group = tree.args.get("group")
        grouped = filter(None, map(self._place, group.find_all(exp.Column) if group else ()))
        if any(kinds.intersection(entities.kind(table.name, column)) for table, column in grouped):
            return True
        return {table.name for table in self._sources.values()} <= {table for table, _ in kinds}

    def _name_the_rows(self) -> None:
        """Adds what the rows are called, where the query gives only their category or the winning figure."""
        tree, entities = self._tree, self._dataset.entities
        if len(self._sources) != 1 or len(tree.selects) != 1 or tree.args.get("group"):
            return
        [table] = self._sources.values()
        name, selected = entities.name_column(table.name, korean=self._korean), tree.selects[0].unalias()
        if name is None:
            return
        column = exp.column(sql_identifier(name))
        pinned = {label for _, label, _ in filter(None, map(self._pinned, _where(tree)))}
        if isinstance(selected, exp.Column) and selected.name in pinned:
            if selected.name != name:
                tree.set("expressions", [column, *tree.selects])
        elif self._is_about_one_row():
            return
        elif isinstance(selected, exp.Min | exp.Max) and isinstance(selected.this, exp.Column):
            if is_code_label(name):
                return
            key = exp.Ordered(
                this=selected.this.copy(), desc=isinstance(selected, exp.Max) or None, nulls_first=False
            )
            tree.select(column, selected.this, append=False, copy=False)
            tree.order_by(key, append=False, copy=False).limit(1, copy=False)
        elif isinstance(selected, exp.Column) and tree.args.get("limit") and not tree.args.get("distinct"):
            order = tree.args.get("order")
            if order and selected.name != name and selected in order.find_all(exp.Column):
                tree.set("expressions", [column, *tree.selects])

    def _show_what_ranks(self) -> None:
        """Selects each column once, and the one that a ranking goes by, so that a wrong one is seen."""
        tree, order = self._tree, self._tree.args.get("order")
        is_by_position = any(each.this.is_number for each in tree.find_all(exp.Ordered))
        if tree.is_star or is_by_position or tree.args.get("group") or tree.args.get("distinct"):
            return
        tree.set("expressions", list(dict.fromkeys(tree.selects)))
        key = order.expressions[0].this if order and tree.args.get("limit") else None
        if isinstance(key, exp.Column) and self._place(key) and not tree.find(exp.AggFunc):
            shown = [column.name for each in tree.selects for column in each.find_all(exp.Column)]
            if key.name not in (*shown, *tree.named_selects):
                tree.select(key.copy(), copy=False)

    def _compare_directly(self) -> None:
        """`a - b > 0` becomes `a > b`, which shows both figures."""
        for test in (each.unalias().unnest() for each in self._tree.selects):
            if isinstance(test, exp.LT | exp.LTE | exp.GT | exp.GTE) and literal_text(test.expression) == "0":
                difference = test.this.unnest()
                if isinstance(difference, exp.Sub):
                    test.replace(type(test)(this=difference.this, expression=difference.expression))

    def _show_operands(self) -> None:
        """The answer to "Is it below?" or "By how much?" comes with the figures behind it."""
        tree = self._tree
        selected = [each.unalias().unnest() for each in tree.selects]
        for expression in () if tree.args.get("distinct") else list(selected):
            if type(expression) in OPERATOR_SYMBOLS and isinstance(expression, exp.Binary):
                for side in (expression.this.unnest(), expression.expression.unnest()):
                    if (
                        side not in selected
                        and side.find(exp.Column, exp.Count)
                        and not side.find(exp.Select)
                    ):
                        selected.append(side)
                        tree.select(side.copy(), copy=False)

    def _label_outputs(self) -> None:
        """Gives a calculation a heading that a person would write, and no column another one's name."""
        columns = {label.casefold() for table in self._dataset.shown.values() for label in table.schema}
        used = {column.name.casefold() for column in self._tree.find_all(exp.Column)}
        for each in list(self._tree.selects):
            expression = each.unalias()
            alias = each.alias.casefold()
            misleads = alias in columns or (is_korean(alias) and not self._korean)
            # A name that the query goes on to use has to stay.
            if alias and (not misleads or alias in used):
                continue
            label = self._heading(expression)
            if label and label not in self._tree.named_selects:
                each.replace(exp.alias_(expression, sql_identifier(label)))
            elif each.alias:
                each.replace(expression)

    def _heading(self, expression: exp.Expr) -> str:
        if isinstance(expression, exp.Predicate | exp.Sub):
            headings = ("difference", "차이") if isinstance(expression, exp.Sub) else ("answer", "답")
            return headings[self._korean]
        function = AGGREGATE_NAMES.get(type(expression))
        if function == "count" or (function and isinstance(expression.this, exp.Column)):
            return AGGREGATE_LABELS[function][self._korean].format(
                expression.this.name if expression.this else ""
            )
        return ""

    def _is_about_one_row(self) -> bool:
        pinned = filter(None, map(self._pinned, _where(self._tree)))
        return any(self._dataset.entities.is_unique(table.name, column) for table, column, _ in pinned)

    def _is_unique(self, column: exp.Column) -> bool:
        place = self._place(column)
        return place is not None and self._dataset.entities.is_unique(place[0].name, place[1])

    def _pinned(self, test: exp.Expr) -> tuple[Table, str, str] | None:
        """The table, column and value of a condition that sets a column to one value."""
        if not (isinstance(test, exp.EQ) and isinstance(test.this, exp.Column)):
            return None
        place, value = self._place(test.this), literal_text(test.expression)
        return (*place, value) if place and value is not None else None

    def _place(self, column: exp.Column) -> tuple[Table, str] | None:
        if (alias := self._alias_of(column)) is None:
            return None
        table = self._sources[alias]
        return table, next(label for label in table.schema if label.casefold() == column.name.casefold())

    def _alias_of(self, column: exp.Column) -> str | None:
        if column.parent_select not in (self._tree, None):
            return None
        return next(self._holders(column), None)

    def _holders(self, column: exp.Column) -> Iterator[str]:
        for alias, table in self._sources.items():
            has_it = column.name.casefold() in map(str.casefold, table.schema)
            if has_it and column.table.casefold() in ("", alias.casefold()):
                yield alias

    def _aliases_in(self, test: exp.Expr) -> set[str | None]:
        return set(map(self._alias_of, test.find_all(exp.Column)))


def _reads_a_subquery(select: exp.Select) -> bool:
    source = select.args.get("from_")
    return source is not None and isinstance(source.this, exp.Subquery)


def _where(select: exp.Select) -> list[exp.Expr]:
    return conjuncts(select.args.get("where"))


def _set_where(select: exp.Select, tests: list[exp.Expr]) -> None:
    if tests != _where(select):
        select.set("where", exp.Where(this=exp.and_(*tests)) if tests else None)


def _uses_only(test: exp.Expr, literals: Collection[str]) -> bool:
    used = [literal.name for literal in test.find_all(exp.Literal)]
    return bool(used) and all(each in literals for each in used) and not test.find(exp.Select)


def _describes_every_row(table: Table, column: str, value: str) -> bool:
    """Whether a word that its column lacks is in the table's name, or in every row of some column."""
    frame = table.frame
    if table.external or frame[column].dtype != "str" or len(value) < 2 or frame[column].eq(value).any():
        return False
    if fold_text(value) in fold_text(f"{table.name} {table.caption}"):
        return True
    texts = (cells for _, cells in frame.items() if cells.dtype == "str")
    return any(cells.str.contains(value, case=False, regex=False).all() for cells in texts)

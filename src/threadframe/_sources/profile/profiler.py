"""What the model is told about the tables, within a budget."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date
from enum import IntEnum
from functools import cached_property, partial

from pandas import DataFrame

from threadframe._language.words import extract_name_terms, fold_text
from threadframe._sources.profile import sql_guide
from threadframe._sources.profile.column_facts import (
    ColumnFacts,
    column_facts,
    external_column_facts,
    normalize_label,
)
from threadframe._sources.profile.join_keys import MANY_TO_ONE, JoinCandidate, declared_joins, find_joins
from threadframe._sources.tables import Table, tables_shown_to_model
from threadframe._stats_cache import StatsCache, cached_stat
from threadframe._text import clip_line, format_count, format_names

Count = Callable[[str], int]
MAX_LABEL_CHARS = 120
FEW_COLUMNS = 5
FEW_JOINS = 8
MIN_COLUMNS_SHOWN = 3
MAX_CHARS_A_TOKEN = 12
MAX_QUESTION_CHARS = 2_000
MAX_RELEVANT_TABLES = 5
ASK_ABOUT_OVERLAP = (
    "Give no total over these files until the user has said which it is. Ask, then use their own tables."
)


class Detail(IntEnum):
    NAMES = 0
    TYPES = 1
    MEANINGS = 2
    VALUES = 3
    RANGES = 4


_LEFT_OUT = {
    Detail.RANGES: "",
    Detail.VALUES: "",
    Detail.MEANINGS: "(Category values left out.)",
    Detail.TYPES: "(Values, ranges and descriptions left out.)",
    Detail.NAMES: "(Types and values left out.)",
}


class TableProfiler:
    """Describes tables without quoting their rows."""

    def __init__(
        self,
        tables: Mapping[str, Table],
        private_columns: Collection[str] = (),
        studies: StatsCache | None = None,
    ) -> None:
        self._all = tables
        self._private = private = {normalize_label(name) for name in private_columns}
        self._tables = tables_shown_to_model(tables)
        self._also = [table for table in tables.values() if table.members and not table.replaces_members]
        """Combined tables whose members are described in their own right."""
        self._facts = {
            name: cached_stat(studies, name, "facts", partial(_facts_of, table, private))
            for name, table in self._tables.items()
        }
        loaded = {name: table for name, table in self._tables.items() if not table.external}
        self.joins = [*find_joins(loaded, self._facts, studies), *declared_joins(self._tables, self._facts)]
        self._engines = sql_guide.engine_labels(self._tables.values())
        self._preface = sql_guide.preface(self._tables.values())

    def overview(self, budget_tokens: int, count: Count, *, brief: bool = False) -> tuple[str, bool]:
        """The fullest description that fits, and whether it lists every column of every table."""
        preface = "" if brief else self._preface
        left = budget_tokens - count(preface) if preface else budget_tokens
        text, is_whole = self._overview(max(left, budget_tokens // 4), count, brief)
        return "\n".join(filter(None, [preface, text])), is_whole

    @cached_property
    def last_day(self) -> date | None:
        """The latest date in the data. A server's may be older than its rows, and so is not trusted."""
        spans = (facts.span for columns in self._facts.values() for facts in columns)
        ends = [span[-10:] for span in spans if re.search(r" to \d{4}-\d\d-\d\d$", span)]
        live = any(table.server for table in self._tables.values())
        return date.fromisoformat(max(ends)) if ends and not live else None

    @cached_property
    def quoted_names(self) -> list[str]:
        """Every table and column, in its engine's quotes."""
        named = ((name, t) for t in self._tables.values() for name in (t.name, *t.schema))
        return list(dict.fromkeys(sql_guide.quote_identifier(name, table) for name, table in named))

    def columns(self) -> Iterator[ColumnFacts]:
        """Those of every table that the model is shown."""
        return (facts for each in self._facts.values() for facts in each)

    def named_columns(self, question: str) -> list[str]:
        """Those that the question spells out, as SQL writes them."""
        asked = fold_text(question[:MAX_QUESTION_CHARS])
        columns = {_written(facts, brief=True): facts for each in self._facts.values() for facts in each}
        found: dict[str, tuple[int, int]] = {}
        for name, facts in columns.items():
            parts = re.findall(r"[^\W_]+", fold_text(re.sub(r"(?<=.)\(.*", "", facts.label)))
            spelt = r"(?<![a-z0-9])" + r"[\W_]*".join(parts) + r"s?(?![a-z0-9])"
            if sum(map(len, parts)) > 1 and parts[0] in asked and (at := re.search(spelt, asked)):
                found[name] = at.span()
        spans = set(found.values())
        whole = {a for a in spans if not any(b != a and b[0] <= a[0] and a[1] <= b[1] for b in spans)}
        return sorted((name for name in found if found[name] in whole), key=found.__getitem__)[:FEW_COLUMNS]

    def ranked_columns(self, question: str) -> list[tuple[str, str]]:
        """The tables and columns that the question seems to be about, best first."""
        return [(facts.table, facts.label) for facts, _ in self._ranked(question[:MAX_QUESTION_CHARS])]

    def columns_of(self, name: str) -> DataFrame:
        """For a model that looks up what the overview had no room for."""
        joined = {join.left: join.right for join in self.joins}
        rows = [
            (
                facts.label,
                facts.type,
                f"joins {other.table}.{other.label}"
                if (other := joined.get(facts))
                else "key" * facts.is_key,
                facts.description,
                "private"
                if facts.private
                else ", ".join(facts.categories) or facts.span or facts.code_pattern,
            )
            for facts in self._facts.get(name) or _facts_of(self._all[name], self._private)
        ]
        return DataFrame(rows, columns=["column", "type", "key", "comment", "some_values"])

    def _overview(self, budget_tokens: int, count: Count, brief: bool) -> tuple[str, bool]:
        def fits(text: str) -> bool:
            return len(text) <= budget_tokens * MAX_CHARS_A_TOKEN and count(text) <= budget_tokens

        everything = len(self.joins)
        steps = [
            (Detail.RANGES, everything),
            (Detail.VALUES, everything),
            (Detail.MEANINGS, everything),
            (Detail.TYPES, everything),
            (Detail.TYPES, FEW_JOINS),
            (Detail.NAMES, FEW_JOINS),
            (Detail.NAMES, 0),
        ]
        for detail, joins in steps:
            if fits(text := self._whole(detail, joins, brief)):
                return text, True
        widest = max(map(len, self._facts.values()), default=0)
        text = (
            _longest(self._first_columns, MIN_COLUMNS_SHOWN, widest - 1, fits)
            or _longest(self._first_tables, 1, len(self._tables), fits)
            or _longest(lambda _: f"{format_count(len(self._tables), 'table')}, not listed.", 0, 0, fits)
        )
        return text, False

    def relevant(self, question: str, budget_tokens: int, count: Count, *, brief: bool = False) -> str:
        """The tables and columns that the question seems to be about, best first."""
        ranked = self._ranked(question[:MAX_QUESTION_CHARS])

        def render(size: int, detail: Detail) -> str:
            chosen: dict[str, list[ColumnFacts]] = {}
            for facts, _ in ranked[:size]:
                chosen.setdefault(facts.table, []).append(facts)
            shown = {facts for facts, _ in ranked[:size]}
            joins = [join for join in self.joins if join.left in shown and join.right in shown]
            lines = [self._line(name, columns, detail, brief) for name, columns in chosen.items()]
            return "\n".join(lines + _join_lines(joins[:FEW_JOINS], brief))

        def fits(text: str) -> bool:
            return count(text) <= budget_tokens

        # Every column costs at least a token, so more than the budget need not be tried.
        most = min(len(ranked), budget_tokens)
        best = max(1, min(MIN_COLUMNS_SHOWN, sum(matched for _, matched in ranked)))
        return _longest(lambda size: render(size, Detail.RANGES), best, most, fits) or _longest(
            lambda size: render(size, Detail.TYPES), 1, most, fits
        )

    def _whole(self, detail: Detail, joins: int, brief: bool) -> str:
        lines = []
        layouts: dict[tuple[tuple[str, str], ...], str] = {}
        for name, columns in self._facts.items():
            twin = layouts.setdefault(tuple((facts.label, facts.type) for facts in columns), name)
            if twin != name and detail <= Detail.TYPES and len(columns) > MIN_COLUMNS_SHOWN:
                lines.append(f"{self._heading(name)}: same columns as {twin}")
            else:
                lines.append(self._line(name, columns, detail, brief))
        lines += [] if brief else map(_stacked, self._also)
        lines += _join_lines(self.joins[:joins], brief)
        if joins < len(self.joins):
            lines.append(f"({format_count(len(self.joins) - joins, 'join key')} left out.)")
        if _LEFT_OUT[detail] and not brief:
            lines.append(_LEFT_OUT[detail])
        return "\n".join(lines)

    def _first_columns(self, size: int) -> str:
        lines = [self._line(name, columns[:size], Detail.NAMES) for name, columns in self._facts.items()]
        return "\n".join([*lines, f"(Some columns left out{'.' if self._preface else ': see .columns'})"])

    def _first_tables(self, size: int) -> str:
        names = [
            f"{name} ({self._engines[name]})"
            if table.external
            else f"{name} ({table.rows}x{table.frame.shape[1]})"
            for name, table in self._tables.items()
        ]
        rest = f" and {len(names) - size} more" if size < len(names) else ""
        if self._preface:
            return f"Tables: {', '.join(names[:size])}{rest}. Columns left out."
        return f"Tables (rows x columns): {', '.join(names[:size])}{rest}. Columns left out: see .columns"

    def _heading(self, name: str) -> str:
        table = self._tables[name]
        if table.external:
            about = [
                self._engines[name],
                sql_guide.describe_size(table),
                clip_line(table.caption, MAX_LABEL_CHARS),
            ]
        else:
            about = [
                f"{len(table.frame)} row{'' if len(table.frame) == 1 else 's'}",
                clip_line(table.caption),
            ]
            private = {facts.label for facts in self._facts[name] if facts.private}
            if masked := [label for label in table.masked if label not in private]:
                about.append(f"stand-ins mask the personal details in {', '.join(map(_quoted, masked))}")
        if table.file_column:
            combines = f"combines {_files(table)}, named in {_quoted(table.file_column)}."
            about.append(" ".join([combines, *table.remarks]))
        return f"{name} ({'; '.join(filter(None, about))})"

    def _line(self, name: str, columns: Sequence[ColumnFacts], detail: Detail, brief: bool = False) -> str:
        parts = [_column(facts, detail, brief) for facts in columns]
        if rest := len(self._facts[name]) - len(columns):
            parts.append(f"+{rest} more")
        return f"{self._heading(name)}: {', '.join(parts)}"

    @cached_property
    def _terms(self) -> dict[ColumnFacts | str, tuple[set[str], set[str]]]:
        """For each table and column, the terms of its name and those of what else is known of it."""
        terms: dict[ColumnFacts | str, tuple[set[str], set[str]]] = {}
        for name, columns in self._facts.items():
            table = self._tables[name]
            terms[name] = (
                set(extract_name_terms(name)),
                set(extract_name_terms(table.caption if table.external else "")),
            )
            for facts in columns:
                known = " ".join([facts.description, *facts.categories])
                terms[facts] = set(extract_name_terms(facts.label)), set(extract_name_terms(known))
        return terms

    def _ranked(self, question: str) -> list[tuple[ColumnFacts, bool]]:
        """Columns that match the question, then the other columns of their tables."""
        asked = set(extract_name_terms(question))
        frequency = Counter(term for own, other in self._terms.values() for term in (own | other) & asked)
        weight = {term: math.log(1 + len(self._terms) / count) for term, count in frequency.items()}

        def score(item: ColumnFacts | str) -> float:
            own, other = self._terms[item]
            named = math.fsum(weight[term] for term in own & asked) * (
                1 + len(own & asked) / max(len(own), 1)
            )
            return named + math.fsum(weight[term] for term in (other - own) & asked)

        scores = {item: score(item) for item in self._terms}
        totals = {
            name: 2 * scores[name] + sum(sorted(scores[facts] for facts in columns)[-MIN_COLUMNS_SHOWN:])
            for name, columns in self._facts.items()
        }
        names = sorted((name for name in totals if totals[name]), key=lambda name: -totals[name])
        keys = {facts for join in self.joins for facts in (join.left, join.right)}

        def order(entry: tuple[int, int, ColumnFacts]) -> tuple[bool, float, int]:
            rank, position, facts = entry
            # The best table's first columns lead, even when it matched by its own name alone.
            early = bool(scores[facts]) or (rank == 0 and (position < MIN_COLUMNS_SHOWN or facts in keys))
            return not early, -(scores[facts] + totals[facts.table] * 2) if early else rank, position

        entries = [
            (rank, position, facts)
            for rank, name in enumerate(names[:MAX_RELEVANT_TABLES])
            for position, facts in enumerate(self._facts[name])
        ]
        return [(facts, bool(scores[facts])) for _, _, facts in sorted(entries, key=order)]


def _facts_of(table: Table, private: Collection[str]) -> list[ColumnFacts]:
    if table.external:
        return [external_column_facts(table, column) for column in table.external.relation.columns]
    return [column_facts(table, label, private) for label in table.frame.columns]


def _longest(render: Callable[[int], str], least: int, most: int, fits: Callable[[str], bool]) -> str:
    """The text of the largest size in the range that fits, or "" if none does."""
    best = ""
    while least <= most:
        middle = (least + most) // 2
        if fits(text := render(middle)):
            best, least = text, middle + 1
        else:
            most = middle - 1
    return best


def _quoted(text: str, brief: bool = False) -> str:
    """A literal: exact for use in code, on one line, and with Hangul as it is."""
    text = text if len(text) <= MAX_LABEL_CHARS else text[:MAX_LABEL_CHARS] + "…"
    return sql_guide.sql_literal(text) if brief else repr(text)


def _files(pile: Table) -> str:
    one_each = len({member.name for member in pile.members}) == len(pile.members)
    return format_count(len(pile.members), "file" if one_each else "sheet")


def _stacked(pile: Table) -> str:
    names = format_names(member.table for member in pile.members)
    if pile.unresolved_overlap:
        return f"{names}: {pile.unresolved_overlap} {ASK_ABOUT_OVERLAP}"
    about = f"{names} stacked, with their source in {_quoted(pile.file_column)}."
    return " ".join([f"{pile.name} ({pile.rows} rows):", about, *pile.remarks])


def _written(facts: ColumnFacts, brief: bool) -> str:
    return facts.in_sql or (sql_guide.sql_name(facts.label) if brief else _quoted(facts.label))


def _column(facts: ColumnFacts, detail: Detail, brief: bool) -> str:
    parts, quoted = [_written(facts, brief)], partial(_quoted, brief=brief)
    if detail >= Detail.TYPES:
        parts.append(("text" if brief and facts.type == "str" else facts.type) + " key" * facts.is_key)
    if detail >= Detail.VALUES and facts.categories:
        parts.append(f"[{', '.join(map(quoted, facts.categories))}{', …' * bool(facts.in_sql)}]")
    if detail >= Detail.MEANINGS:
        is_sampled = brief and detail >= Detail.RANGES and not facts.categories
        like = ", ".join(map(quoted, facts.samples)) if is_sampled else facts.code_pattern
        remarks = [
            facts.span,
            (detail >= Detail.RANGES and facts.number_range) or facts.sign,
            f"like {like}" if like else "",
            f"has {'NULL' if facts.in_sql else 'NaN'}" if facts.has_gaps and not brief else "",
            "private" if facts.private else "",
            facts.description,
        ]
        if any(remarks):
            parts.append(f"({'; '.join(filter(None, remarks))})")
    elif detail == Detail.TYPES and facts.sign and not brief:
        parts.append(f"({facts.sign})")
    return " ".join(parts)


def _join_lines(joins: Sequence[JoinCandidate], brief: bool) -> list[str]:
    texts = []
    for join in joins:
        left, right = (
            f"{facts.table}.{_written(facts, brief)}"
            if facts.in_sql or brief
            else f"{facts.table}[{_quoted(facts.label)}]"
            for facts in (join.left, join.right)
        )
        remark = "" if brief and join.remark == MANY_TO_ONE else join.remark
        texts.append(f"{left} = {right}" + (f" ({remark})" if remark else ""))
    return [f"{'Join' if brief else 'Likely join keys'}: {'; '.join(texts)}"] if texts else []

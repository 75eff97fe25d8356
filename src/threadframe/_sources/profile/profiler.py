"""Writes the description of the tables that the model reads, within a budget of tokens."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import date
from enum import IntEnum
from functools import cached_property, partial
from typing import NamedTuple

from pandas import DataFrame

from threadframe._language.words import extract_name_terms, fold_text
from threadframe._sources.profile import sql_guide
from threadframe._sources.profile.column_facts import (
    MAX_DESCRIPTION_CHARS,
    ColumnFacts,
    column_facts,
    external_column_facts,
    normalize_label,
)
from threadframe._sources.profile.join_keys import MANY_TO_ONE, JoinCandidate, declared_joins, find_joins
from threadframe._sources.tables import Table, tables_shown_to_model
from threadframe._stats_cache import StatsCache, cached_stat
from threadframe._text import MAX_CHARS_PER_TOKEN, clip_line, format_count, format_names, join_lines

CountTokens = Callable[[str], int]
MAX_LABEL_CHARS = 120
MAX_NAMED_COLUMNS = 5
FEW_JOINS = 8
MIN_COLUMNS_SHOWN = 3
MAX_QUESTION_CHARS = 2_000
MAX_RELEVANT_TABLES = 5
ASK_ABOUT_OVERLAP = (
    "Give no total over these files until the user has said which it is. Ask, then use their own tables."
)


class Detail(IntEnum):
    """How much is said about each column. A level includes those below it."""

    NAMES = 0
    TYPES = 1
    MEANINGS = 2
    VALUES = 3
    RANGES = 4


_OMISSION_NOTES = {
    Detail.MEANINGS: "(Category values left out.)",
    Detail.TYPES: "(Values, ranges and descriptions left out.)",
    Detail.NAMES: "(Types and values left out.)",
}


class _Terms(NamedTuple):
    """The search terms of a table or a column."""

    in_name: set[str]
    elsewhere: set[str]
    """Those of its caption, or of its description and categories."""


class TableProfiler:
    """Describes tables without quoting their rows.

    The `brief` form is for the local model. It writes names as SQL does, and has less prose.
    """

    def __init__(
        self,
        tables: Mapping[str, Table],
        private_columns: Collection[str] = (),
        stats: StatsCache | None = None,
    ) -> None:
        self._all_tables = tables
        self._private = {normalize_label(name) for name in private_columns}
        self._tables = tables_shown_to_model(tables)
        self._extra_combined = [
            table for table in tables.values() if table.members and not table.replaces_members
        ]
        """Combined tables whose members are described in their own right."""
        self._facts = {
            name: cached_stat(stats, name, "facts", partial(_table_facts, table, self._private))
            for name, table in self._tables.items()
        }
        loaded = {name: table for name, table in self._tables.items() if not table.external}
        self.joins = [*find_joins(loaded, self._facts, stats), *declared_joins(self._tables, self._facts)]
        self._engines = sql_guide.engine_labels(self._tables.values())
        self._sql_preface = sql_guide.preface(self._tables.values())

    def overview(self, budget_tokens: int, count: CountTokens, *, brief: bool = False) -> tuple[str, bool]:
        """Returns the fullest description that fits, and whether it lists every column of every table."""
        preface = "" if brief else self._sql_preface
        if preface:
            budget_tokens = max(budget_tokens - count(preface), budget_tokens // 4)
        text, is_complete = self._fit_overview(budget_tokens, count, brief)
        return join_lines(preface, text), is_complete

    def describe_relevant(
        self, question: str, budget_tokens: int, count: CountTokens, *, brief: bool = False
    ) -> str:
        """Describes as many as fit of the columns that the question seems to be about, best first."""
        ranked, matching_count = self._rank_columns(question)

        def describe(size: int, detail: Detail) -> str:
            by_table: dict[str, list[ColumnFacts]] = {}
            for facts in ranked[:size]:
                by_table.setdefault(facts.table, []).append(facts)
            shown = set(ranked[:size])
            joins = [join for join in self.joins if join.left in shown and join.right in shown]
            lines = [self._table_line(name, columns, detail, brief) for name, columns in by_table.items()]
            return join_lines(*lines, _joins_line(joins[:FEW_JOINS], brief))

        def fits(text: str) -> bool:
            return count(text) <= budget_tokens

        # Every column costs at least a token, so more than the budget need not be tried.
        max_size = min(len(ranked), budget_tokens)
        min_detailed_size = max(1, min(MIN_COLUMNS_SHOWN, matching_count))
        detailed = _longest_fitting(
            partial(describe, detail=Detail.RANGES), min_detailed_size, max_size, fits
        )
        return detailed or _longest_fitting(partial(describe, detail=Detail.TYPES), 1, max_size, fits)

    @cached_property
    def last_day(self) -> date | None:
        """The latest date in the data. With a server there is none: its statistics may be out of date."""
        if any(table.server for table in self._tables.values()):
            return None
        days = [
            facts.span[-10:] for facts in self.columns() if re.search(r" to \d{4}-\d\d-\d\d$", facts.span)
        ]
        return date.fromisoformat(max(days)) if days else None

    @cached_property
    def quoted_names(self) -> list[str]:
        """The name of every table and column, in its engine's quotes."""
        names = (
            sql_guide.quote_identifier(name, table)
            for table in self._tables.values()
            for name in (table.name, *table.schema)
        )
        return list(dict.fromkeys(names))

    def columns(self) -> Iterator[ColumnFacts]:
        """Yields the facts of each column of every table that the model is shown."""
        for columns in self._facts.values():
            yield from columns

    def named_columns(self, question: str) -> list[str]:
        """Returns the first few columns that the question spells out, as SQL writes them."""
        text = fold_text(question[:MAX_QUESTION_CHARS])
        labels = {_column_name(facts, brief=True): facts.label for facts in self.columns()}
        spans = {name: span for name, label in labels.items() if (span := _find_label(label, text))}
        distinct_spans = set(spans.values())

        def is_inside_another(span: tuple[int, int]) -> bool:
            start, end = span
            return any(first <= start and end <= last for first, last in distinct_spans - {span})

        names = [name for name, span in spans.items() if not is_inside_another(span)]
        return sorted(names, key=spans.__getitem__)[:MAX_NAMED_COLUMNS]

    def ranked_columns(self, question: str) -> list[tuple[str, str]]:
        """Returns the tables and columns that the question seems to be about, best first."""
        ranked, _ = self._rank_columns(question)
        return [(facts.table, facts.label) for facts in ranked]

    def columns_of(self, name: str) -> DataFrame:
        """Describes each column of one table, for a model that looks up what the overview had no room for."""
        join_targets = {join.left: join.right for join in self.joins}
        rows = []
        for facts in self._facts.get(name) or _table_facts(self._all_tables[name], self._private):
            key = "key" if facts.is_key else ""
            if target := join_targets.get(facts):
                key = f"joins {target.table}.{target.label}"
            values = ", ".join(facts.categories) or facts.span or facts.code_pattern
            rows.append(
                (facts.label, facts.type, key, facts.description, "private" if facts.private else values)
            )
        return DataFrame(rows, columns=["column", "type", "key", "comment", "some_values"])

    def _fit_overview(self, budget_tokens: int, count: CountTokens, brief: bool) -> tuple[str, bool]:
        """Leaves out detail, then joins, then columns and at last tables, until the description fits."""

        def fits(text: str) -> bool:
            return len(text) <= budget_tokens * MAX_CHARS_PER_TOKEN and count(text) <= budget_tokens

        all_joins = len(self.joins)
        attempts = [
            (Detail.RANGES, [all_joins]),
            (Detail.VALUES, [all_joins]),
            (Detail.MEANINGS, [all_joins]),
            (Detail.TYPES, [all_joins, FEW_JOINS]),
            (Detail.NAMES, [FEW_JOINS, 0]),
        ]
        for detail, join_counts in attempts:
            tables = self._describe_all_tables(detail, brief)
            note = "" if brief else _OMISSION_NOTES.get(detail, "")
            for join_count in join_counts:
                text = join_lines(tables, self._describe_first_joins(join_count, brief), note)
                if fits(text):
                    return text, True
        widest = max(map(len, self._facts.values()), default=0)
        text = _longest_fitting(self._list_first_columns, MIN_COLUMNS_SHOWN, widest - 1, fits)
        text = text or _longest_fitting(self._list_first_tables, 1, len(self._tables), fits)
        if text:
            return text, False
        last_resort = f"{format_count(len(self._tables), 'table')}, not listed."
        return last_resort if fits(last_resort) else "", False

    def _describe_all_tables(self, detail: Detail, brief: bool) -> str:
        lines = []
        first_with_schema: dict[tuple[tuple[str, str], ...], str] = {}
        for name, columns in self._facts.items():
            first = first_with_schema.setdefault(tuple((facts.label, facts.type) for facts in columns), name)
            if first != name and detail <= Detail.TYPES and len(columns) > MIN_COLUMNS_SHOWN:
                lines.append(f"{self._headings[name]}: same columns as {first}")
            else:
                lines.append(self._table_line(name, columns, detail, brief))
        if not brief:
            lines += map(_combined_table_line, self._extra_combined)
        return "\n".join(lines)

    def _describe_first_joins(self, size: int, brief: bool) -> str:
        omitted = len(self.joins) - size
        note = f"({format_count(omitted, 'join key')} left out.)" if omitted > 0 else ""
        return join_lines(_joins_line(self.joins[:size], brief), note)

    def _list_first_columns(self, size: int) -> str:
        lines = [
            self._table_line(name, columns[:size], Detail.NAMES) for name, columns in self._facts.items()
        ]
        note = "(Some columns left out.)" if self._sql_preface else "(Some columns left out: see .columns)"
        return "\n".join([*lines, note])

    def _list_first_tables(self, size: int) -> str:
        entries = []
        for name, table in list(self._tables.items())[:size]:
            about = self._engines[name] if table.external else f"{table.rows}x{table.frame.shape[1]}"
            entries.append(f"{name} ({about})")
        listed = ", ".join(entries)
        if size < len(self._tables):
            listed += f" and {len(self._tables) - size} more"
        if self._sql_preface:
            return f"Tables: {listed}. Columns left out."
        return f"Tables (rows x columns): {listed}. Columns left out: see .columns"

    def _table_line(
        self, name: str, columns: Sequence[ColumnFacts], detail: Detail, brief: bool = False
    ) -> str:
        parts = [_describe_column(facts, detail, brief) for facts in columns]
        if omitted := len(self._facts[name]) - len(columns):
            parts.append(f"+{omitted} more")
        return f"{self._headings[name]}: {', '.join(parts)}"

    @cached_property
    def _headings(self) -> dict[str, str]:
        return {name: self._heading(name, table) for name, table in self._tables.items()}

    def _heading(self, name: str, table: Table) -> str:
        if table.external:
            about = [
                self._engines[name],
                sql_guide.describe_size(table),
                clip_line(table.caption, MAX_LABEL_CHARS),
            ]
        else:
            about = ["1 row" if table.rows == 1 else f"{table.rows} rows", clip_line(table.caption)]
            private = {facts.label for facts in self._facts[name] if facts.private}
            if masked := [label for label in table.masked if label not in private]:
                about.append(f"stand-ins mask the personal details in {', '.join(map(_quote, masked))}")
        if table.made_by:
            about.append(f"the user's definition: {clip_line(table.made_by.meaning, MAX_DESCRIPTION_CHARS)}")
        if table.file_column:
            combines = f"combines {_count_members(table)}, named in {_quote(table.file_column)}."
            about.append(" ".join([combines, *table.remarks]))
        return f"{name} ({'; '.join(filter(None, about))})"

    @cached_property
    def _terms(self) -> dict[ColumnFacts | str, _Terms]:
        """The search terms of each column, and of each table under its name."""
        terms: dict[ColumnFacts | str, _Terms] = {}
        for name, columns in self._facts.items():
            table = self._tables[name]
            caption = table.caption if table.external else ""
            if table.made_by:
                caption = table.made_by.meaning
            terms[name] = _Terms(set(extract_name_terms(name)), set(extract_name_terms(caption)))
            for facts in columns:
                known = " ".join([facts.description, *facts.categories])
                terms[facts] = _Terms(set(extract_name_terms(facts.label)), set(extract_name_terms(known)))
        return terms

    def _match_scores(self, question: str) -> dict[ColumnFacts | str, float]:
        """Scores each table and column by the question's terms. Rare ones and those in names count more."""
        asked = set(extract_name_terms(question[:MAX_QUESTION_CHARS]))
        frequency = Counter(
            term for in_name, elsewhere in self._terms.values() for term in (in_name | elsewhere) & asked
        )
        weights = {term: math.log(1 + len(self._terms) / count) for term, count in frequency.items()}
        scores = {}
        for item, (in_name, elsewhere) in self._terms.items():
            name_coverage = len(in_name & asked) / max(len(in_name), 1)
            name_score = math.fsum(weights[term] for term in in_name & asked) * (1 + name_coverage)
            scores[item] = name_score + math.fsum(weights[term] for term in (elsewhere - in_name) & asked)
        return scores

    def _rank_columns(self, question: str) -> tuple[list[ColumnFacts], int]:
        """Returns the columns that match a question, then the rest of their tables; and how many match."""
        scores = self._match_scores(question)
        table_scores = {}
        for name, columns in self._facts.items():
            best_column_scores = sorted(scores[facts] for facts in columns)[-MIN_COLUMNS_SHOWN:]
            table_scores[name] = 2 * scores[name] + sum(best_column_scores)
        best_tables = sorted(
            filter(table_scores.__getitem__, table_scores), key=lambda name: -table_scores[name]
        )
        join_keys = {facts for join in self.joins for facts in (join.left, join.right)}

        leading = []
        trailing = []
        for rank, name in enumerate(best_tables[:MAX_RELEVANT_TABLES]):
            for position, facts in enumerate(self._facts[name]):
                # The best table's first columns lead, even when it matched by its own name alone.
                if scores[facts] or (rank == 0 and (position < MIN_COLUMNS_SHOWN or facts in join_keys)):
                    leading.append((scores[facts] + 2 * table_scores[name], position, facts))
                else:
                    trailing.append(facts)
        leading.sort(key=lambda entry: (-entry[0], entry[1]))
        ranked = [facts for _, _, facts in leading] + trailing
        return ranked, len([facts for facts in ranked if scores[facts]])


def _table_facts(table: Table, private: Collection[str]) -> list[ColumnFacts]:
    if table.external:
        return [external_column_facts(table, column) for column in table.external.relation.columns]
    return [column_facts(table, label, private) for label in table.frame.columns.tolist()]


def _longest_fitting(describe: Callable[[int], str], low: int, high: int, fits: Callable[[str], bool]) -> str:
    """Returns the text of the largest size from `low` to `high` that fits, or "" if none does."""
    best = ""
    while low <= high:
        middle = (low + high) // 2
        text = describe(middle)
        if fits(text):
            best = text
            low = middle + 1
        else:
            high = middle - 1
    return best


def _find_label(label: str, text: str) -> tuple[int, int] | None:
    """Finds a label in a folded text, with any separators, in the plural, or without its bracketed unit."""
    words = re.findall(r"[^\W_]+", fold_text(re.sub(r"(?<=.)\(.*", "", label)))
    if sum(map(len, words)) < 2 or words[0] not in text:
        return None
    match = re.search(r"(?<![a-z0-9])" + r"[\W_]*".join(words) + r"s?(?![a-z0-9])", text)
    return match.span() if match else None


def _quote(text: str, brief: bool = False) -> str:
    """Writes a literal that is exact for use in code, on one line, and with Hangul as it is."""
    if len(text) > MAX_LABEL_CHARS:
        text = text[:MAX_LABEL_CHARS] + "…"
    return sql_guide.sql_literal(text) if brief else repr(text)


def _count_members(table: Table) -> str:
    is_one_per_file = len({member.name for member in table.members}) == len(table.members)
    return format_count(len(table.members), "file" if is_one_per_file else "sheet")


def _combined_table_line(table: Table) -> str:
    members = format_names(member.table for member in table.members)
    if table.unresolved_overlap:
        return f"{members}: {table.unresolved_overlap} {ASK_ABOUT_OVERLAP}"
    about = f"{members} stacked, with their source in {_quote(table.file_column)}."
    return " ".join([f"{table.name} ({table.rows} rows):", about, *table.remarks])


def _column_name(facts: ColumnFacts, brief: bool) -> str:
    if facts.sql_identifier:
        return facts.sql_identifier
    return sql_guide.sql_name(facts.label) if brief else _quote(facts.label)


def _describe_column(facts: ColumnFacts, detail: Detail, brief: bool) -> str:
    parts = [_column_name(facts, brief)]
    if detail >= Detail.TYPES:
        parts.append("text" if brief and facts.type == "str" else facts.type)
        if facts.is_key:
            parts.append("key")
    if detail >= Detail.VALUES and facts.categories:
        values = [_quote(value, brief) for value in facts.categories]
        if facts.sql_identifier:
            values.append("…")
        parts.append(f"[{', '.join(values)}]")
    if detail >= Detail.MEANINGS:
        if notes := _column_notes(facts, detail, brief):
            parts.append(f"({'; '.join(notes)})")
    elif detail == Detail.TYPES and facts.sign and not brief:
        parts.append(f"({facts.sign})")
    return " ".join(parts)


def _column_notes(facts: ColumnFacts, detail: Detail, brief: bool) -> list[str]:
    shows_ranges = detail >= Detail.RANGES
    notes = [facts.span, facts.number_range if shows_ranges and facts.number_range else facts.sign]
    examples = facts.code_pattern
    if brief and shows_ranges and not facts.categories:
        examples = ", ".join(_quote(sample, brief) for sample in facts.samples)
    if examples:
        notes.append(f"like {examples}")
    if facts.has_nulls and not brief:
        notes.append("has NULL" if facts.sql_identifier else "has NaN")
    if facts.private:
        notes.append("private")
    notes.append(facts.description)
    return [note for note in notes if note]


def _joins_line(joins: Sequence[JoinCandidate], brief: bool) -> str:
    if not joins:
        return ""
    texts = []
    for join in joins:
        text = f"{_qualified_name(join.left, brief)} = {_qualified_name(join.right, brief)}"
        if join.remark and not (brief and join.remark == MANY_TO_ONE):
            text += f" ({join.remark})"
        texts.append(text)
    title = "Join" if brief else "Likely join keys"
    return f"{title}: {'; '.join(texts)}"


def _qualified_name(facts: ColumnFacts, brief: bool) -> str:
    if facts.sql_identifier or brief:
        return f"{facts.table}.{_column_name(facts, brief)}"
    return f"{facts.table}[{_quote(facts.label)}]"

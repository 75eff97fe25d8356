"""Finds likely join keys, from shared values and related names."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import pandas as pd

from threadframe._language.column_labels import is_amount_label, is_code_label, is_measure_label, split_words
from threadframe._language.words import stem
from threadframe._sources.profile.column_facts import (
    GENERIC_LABELS,
    NUMBER_TYPES,
    TEXT_TYPES,
    ColumnFacts,
    sample_column,
)
from threadframe._sources.tables import Table
from threadframe._stats_cache import StatsCache, cached_stat

SAMPLED_ROWS = 5_000
PROBE_VALUES = 50
MAX_PARTNERS = 6
MAX_KEYS_PER_TABLE = 40
MAX_KEY_CHARS = 64
MIN_OVERLAP = 0.5
# Columns whose names do not refer to each other need more evidence.
MIN_UNNAMED_OVERLAP = 0.7
MIN_UNNAMED_VALUES = 3
MANY_TO_ONE = "many to one"
_FOREIGN_KEY = "foreign key"
_MANY_TO_MANY = "many to many"
# The score of a join that its names suggest, but that would not work as it is.
_DOUBTFUL_SCORE = 0.1


@dataclass(frozen=True)
class JoinCandidate:
    """Two columns on which their tables can probably be joined."""

    left: ColumnFacts
    right: ColumnFacts
    remark: str
    """What the model must know before it merges, such as "many to many". It is "" for one to one."""

    def lookups(self) -> list[JoinCandidate]:
        """Returns the join in each direction in which a row on the left has at most one on the right."""
        if not self.remark:
            return [self, JoinCandidate(self.right, self.left, "")]
        return [self] if self.remark in (MANY_TO_ONE, _FOREIGN_KEY) else []


class _Key:
    """A column that may be a join key, with a sample of its values."""

    def __init__(self, facts: ColumnFacts, column: pd.Series[Any], is_first_column: bool) -> None:
        self.facts = facts
        self.column = column
        self.is_text = facts.type in TEXT_TYPES
        self.words = split_words(facts.label)
        self.name = "".join(self.words)
        self.is_code = is_code_label(facts.label) or self.name.endswith("id")
        self.is_primary = is_first_column and self.is_code
        self.is_fully_sampled = len(column) < 2 * SAMPLED_ROWS
        sample = sample_column(column, SAMPLED_ROWS)
        self._sample_size = len(sample)
        try:
            self.distinct = sample.unique().tolist()
        except TypeError:
            self.distinct = []
        self.distinct_set = set(self.distinct)
        self.probes = self.distinct[:: max(1, len(self.distinct) // PROBE_VALUES)]
        """The few values that are looked for in other columns."""
        self._shares: WeakKeyDictionary[_Key, float] = WeakKeyDictionary()

    @cached_property
    def is_unique(self) -> bool:
        if len(self.distinct) != self._sample_size:
            return False
        return self.is_fully_sampled or self.column.dropna().is_unique

    @property
    def aliases(self) -> set[str]:
        """What other tables may call this key: customers.id is also customer_id, or just customer."""
        table = stem("".join(split_words(self.facts.table)))
        is_generic = self.name in GENERIC_LABELS
        aliases = set() if is_generic else {self.name}
        # A stem's last letter may not be the word's: category_id is the id of "categori".
        is_own_id = is_generic or self.name.startswith(table[:-1] or table)
        if self.is_code and is_own_id and self.is_unique:
            aliases.add(f"table {table}")
        return aliases

    @property
    def references(self) -> set[str]:
        """The aliases of the keys that this column's name may refer to."""
        tails = ["".join(self.words[start:]) for start in range(len(self.words))]
        tables = {f"table {stem(re.sub('(id|code|no|번호|코드)$', '', tail))}" for tail in tails}
        return tables.union(tails if self.is_code else [self.name])

    def share_in(self, other: _Key) -> float:
        """Returns the share of this key's probes that the other column holds."""
        if other.is_fully_sampled or other.distinct_set.issuperset(self.probes):
            return len(other.distinct_set.intersection(self.probes)) / len(self.probes)
        if other not in self._shares:
            self._shares[other] = other.column[other.column.isin(self.probes)].nunique() / len(self.probes)
        return self._shares[other]


class _Match(NamedTuple):
    key: _Key
    other: _Key
    score: float
    remark: str


def find_joins(
    tables: Mapping[str, Table], facts: Mapping[str, list[ColumnFacts]], stats: StatsCache | None = None
) -> list[JoinCandidate]:
    """Finds the likely joins between loaded tables, best first.

    Each key is compared with a few candidates only, so hundreds of tables stay cheap.
    """
    if len(tables) < 2:
        return []
    keys = [
        key
        for name, table in tables.items()
        for key in cached_stat(stats, name, "keys", partial(_candidate_keys, table, facts[name]))
    ]
    labels = {name: frozenset(column.label for column in facts[name]) for name in tables}
    by_alias, by_value = _index_keys(keys)
    matches: dict[frozenset[_Key], _Match] = {}
    for key in keys:
        named = [
            other for alias in sorted(key.references) for other in by_alias.get(alias, [])[:MAX_PARTNERS]
        ]
        sharing = Counter(other for value in key.probes for other in by_value.get(value, ()) if key.is_text)
        for other in dict.fromkeys([*named, *(other for other, _ in sharing.most_common(MAX_PARTNERS))]):
            pair = frozenset((key, other))
            # Tables with the same columns are stacked, not joined.
            if pair in matches or labels[other.facts.table] == labels[key.facts.table]:
                continue
            if match := _match(key, other, is_named=other in named):
                matches[pair] = match
    return _spanning_joins(sorted(matches.values(), key=lambda match: -match.score))


def declared_joins(
    tables: Mapping[str, Table], facts: Mapping[str, list[ColumnFacts]]
) -> list[JoinCandidate]:
    """Finds the joins of external tables: foreign keys, or else a code with the name of another's key."""
    relations = {name: table.external.relation for name, table in tables.items() if table.external}
    if not relations:
        return []
    columns_by_path = {
        (tables[name].server, *relation.path, column.label): column
        for name, relation in relations.items()
        for column in facts[name]
    }
    keys_by_label: dict[tuple[object, str], list[ColumnFacts]] = defaultdict(list)
    for name, columns in facts.items():
        for key in [column for column in columns if column.is_key] or columns[:1]:
            if is_code_label(key.label) and "".join(split_words(key.label)) not in GENERIC_LABELS:
                keys_by_label[tables[name].server, key.label].append(key)
    joins = {}
    for name, relation in relations.items():
        server = tables[name].server
        for declared, column in zip(relation.columns, facts[name], strict=True):
            namesakes = [key for key in keys_by_label.get((server, declared.name), []) if key.table != name]
            if target := columns_by_path.get((server, *declared.refers_to)):
                joins[frozenset((column, target))] = JoinCandidate(column, target, _FOREIGN_KEY)
            elif len(namesakes) == 1:
                target = namesakes[0]
                joins.setdefault(frozenset((column, target)), JoinCandidate(column, target, "by name only"))
    return list(joins.values())


def _candidate_keys(table: Table, columns: Iterable[ColumnFacts]) -> list[_Key]:
    plausible = [
        facts
        for facts in columns
        if facts.type in (*TEXT_TYPES, *NUMBER_TYPES)
        and facts.label != table.file_column
        and not (is_amount_label(facts.label) or is_measure_label(facts.label))
    ]
    plausible.sort(key=lambda facts: (not is_code_label(facts.label), facts.type != "str"))
    keys = [
        _Key(facts, table.frame[facts.label], facts.label == table.frame.columns[0])
        for facts in plausible[:MAX_KEYS_PER_TABLE]
    ]
    return [key for key in keys if key.distinct and len(str(key.distinct[0])) <= MAX_KEY_CHARS]


def _index_keys(keys: Sequence[_Key]) -> tuple[dict[str, list[_Key]], dict[object, list[_Key]]]:
    """Returns the keys by alias, and the first few text keys by value. Unique keys come first in both."""
    by_alias: dict[str, list[_Key]] = defaultdict(list)
    by_value: dict[object, list[_Key]] = defaultdict(list)
    for key in sorted(keys, key=lambda key: not key.is_unique):
        for alias in key.aliases:
            by_alias[alias].append(key)
        if key.is_text:
            for value in key.distinct:
                if len(by_value[value]) < MAX_PARTNERS:
                    by_value[value].append(key)
    return by_alias, by_value


def _match(key: _Key, other: _Key, *, is_named: bool) -> _Match | None:
    """Scores two columns as a join, or returns None. `is_named` says that one's name refers to the other."""
    is_same_code = key.name == other.name and key.is_code and key.name not in GENERIC_LABELS
    if key.is_text != other.is_text:
        return _Match(key, other, _DOUBTFUL_SCORE, "text and number: convert first") if is_same_code else None
    has_unique_side = key.is_unique or other.is_unique
    is_named_text = is_named and key.is_text and not key.facts.categories
    if not (has_unique_side or key.is_code or other.is_code or is_named_text):
        return None
    if not key.is_text and key.name == other.name and not key.is_code:
        return None

    overlap = max(key.share_in(other), other.share_in(key))
    if is_named:
        shares_enough = overlap >= MIN_OVERLAP
    else:
        fewest_values = min(len(key.distinct), len(other.distinct))
        shares_enough = overlap >= MIN_UNNAMED_OVERLAP and fewest_values >= MIN_UNNAMED_VALUES
    if not shares_enough:
        if is_same_code and (key.is_primary or other.is_primary):
            return _Match(key, other, _DOUBTFUL_SCORE, "few values in common")
        return None

    score = overlap
    if is_named:
        score += 1
    if not has_unique_side:
        return _Match(key, other, score, _MANY_TO_MANY)
    # The number of unique values only breaks a tie.
    unique_values = max(len(side.distinct) for side in (key, other) if side.is_unique)
    return _Match(key, other, score + 2 + unique_values / 1e6, "")


def _spanning_joins(matches: Iterable[_Match]) -> list[JoinCandidate]:
    """Makes a join of each match in turn, except of two keys that already meet through a third."""
    groups: dict[_Key, set[_Key]] = {}
    joins = []
    for key, other, _, remark in matches:
        group = groups.setdefault(key, {key})
        other_group = groups.setdefault(other, {other})
        if group is other_group:
            continue
        group |= other_group
        groups |= dict.fromkeys(other_group, group)
        if key.is_unique and not other.is_unique:
            key, other = other, key
        if not remark and not key.is_unique:
            remark = MANY_TO_ONE
        joins.append(JoinCandidate(key.facts, other.facts, remark))
    return joins

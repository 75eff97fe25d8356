"""Likely join keys, from shared values and related names."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from threadframe._language.column_labels import is_amount_label, is_code_label, is_measure_label, split_words
from threadframe._language.words import stem
from threadframe._sources.profile.column_facts import GENERIC_LABELS, ColumnFacts, sample_column
from threadframe._sources.tables import Table
from threadframe._stats_cache import StatsCache, cached_stat

POOL_ROWS = 5_000
PROBE_VALUES = 50
MAX_PARTNERS = 6
MAX_KEYS_A_TABLE = 40
MAX_KEY_CHARS = 64
MIN_OVERLAP = 0.5
MIN_UNNAMED_OVERLAP = 0.7
MIN_UNNAMED_VALUES = 3
MANY_TO_ONE = "many to one"
_FOREIGN_KEY = "foreign key"
_MANY_TO_MANY = "many to many"


@dataclass(frozen=True)
class JoinCandidate:
    left: ColumnFacts
    right: ColumnFacts
    remark: str
    """Why the obvious merge would go wrong, if it would."""

    def lookups(self) -> list[JoinCandidate]:
        """Each way round in which a row on the left has at most one on the right."""
        if not self.remark:
            return [self, JoinCandidate(self.right, self.left, "")]
        return [self] if self.remark in (MANY_TO_ONE, _FOREIGN_KEY) else []


class _Key:
    def __init__(self, facts: ColumnFacts, column: pd.Series[Any], is_first: bool) -> None:
        self.facts, self.column = facts, column
        self.is_text = facts.type in ("str", "category")
        self.words = split_words(facts.label)
        self.name = "".join(self.words)
        self.is_code = is_code_label(facts.label) or self.name.endswith("id")
        self.is_primary = is_first and self.is_code
        self.is_whole = len(column) < 2 * POOL_ROWS
        try:
            self.pool = sample_column(column, POOL_ROWS).unique().tolist()
        except TypeError:
            self.pool = []
        self.values = set(self.pool)
        self.probe = self.pool[:: max(1, len(self.pool) // PROBE_VALUES)]
        self._shares: WeakKeyDictionary[_Key, float] = WeakKeyDictionary()

    @cached_property
    def is_unique(self) -> bool:
        return len(self.pool) == len(sample_column(self.column, POOL_ROWS)) and (
            self.is_whole or self.column.dropna().is_unique
        )

    @property
    def aliases(self) -> set[str]:
        """What other tables may call this key: customers.id is also customer_id, or just customer."""
        table = stem("".join(split_words(self.facts.table)))
        own = set() if self.name in GENERIC_LABELS else {self.name}
        # A stem's last letter may not be the word's: category_id is the id of "categori".
        is_own_id = self.name in GENERIC_LABELS or self.name.startswith(table[:-1] or table)
        return own | ({f"table {table}"} if self.is_code and is_own_id and self.is_unique else set())

    @property
    def references(self) -> set[str]:
        tails = ["".join(self.words[start:]) for start in range(len(self.words))]
        tables = {f"table {stem(re.sub('(id|code|no|번호|코드)$', '', tail))}" for tail in tails}
        return ({*tails} if self.is_code else {self.name}) | tables

    def share_in(self, other: _Key) -> float:
        if other.is_whole or all(value in other.values for value in self.probe):
            return len(other.values.intersection(self.probe)) / len(self.probe)
        if other not in self._shares:
            self._shares[other] = other.column[other.column.isin(self.probe)].nunique() / len(self.probe)
        return self._shares[other]


def _keys(table: Table, columns: Iterable[ColumnFacts]) -> list[_Key]:
    plausible = [
        facts
        for facts in columns
        if facts.type in ("str", "category", "int", "float")
        and facts.label != table.file_column
        and not (is_amount_label(facts.label) or is_measure_label(facts.label))
    ]
    plausible.sort(key=lambda facts: (not is_code_label(facts.label), facts.type != "str"))
    keys = [
        _Key(facts, table.frame[facts.label], facts.label == table.frame.columns[0])
        for facts in plausible[:MAX_KEYS_A_TABLE]
    ]
    return [key for key in keys if key.pool and len(str(key.pool[0])) <= MAX_KEY_CHARS]


def find_joins(
    tables: Mapping[str, Table], facts: Mapping[str, list[ColumnFacts]], studies: StatsCache | None = None
) -> list[JoinCandidate]:
    """Best first. Each key is compared with a few candidates only, so hundreds of tables stay cheap."""
    if len(tables) < 2:
        return []
    keys = [
        key
        for name, table in tables.items()
        for key in cached_stat(studies, name, "keys", partial(_keys, table, facts[name]))
    ]
    layouts = {name: frozenset(table.frame.columns) for name, table in tables.items()}
    by_alias: dict[str, list[_Key]] = defaultdict(list)
    by_value: dict[object, list[_Key]] = defaultdict(list)
    for key in sorted(keys, key=lambda key: not key.is_unique):
        for alias in key.aliases:
            by_alias[alias].append(key)
        for value in key.pool if key.is_text else ():
            if len(by_value[value]) < MAX_PARTNERS:
                by_value[value].append(key)
    found: dict[frozenset[_Key], tuple[float, _Key, _Key, str]] = {}
    for key in keys:
        named = [other for name in sorted(key.references) for other in by_alias.get(name, [])[:MAX_PARTNERS]]
        sharing = Counter(other for value in key.probe for other in by_value.get(value, ()) if key.is_text)
        for other in dict.fromkeys([*named, *(other for other, _ in sharing.most_common(MAX_PARTNERS))]):
            # Tables with the same columns are stacked, not joined.
            alike = layouts[other.facts.table] == layouts[key.facts.table]
            pair = frozenset((key, other))
            if not alike and pair not in found and (verdict := _judge(key, other, other in named)):
                found[pair] = (verdict[0], key, other, verdict[1])
    return _spanning(sorted(found.values(), key=lambda each: -each[0]))


def declared_joins(
    tables: Mapping[str, Table], facts: Mapping[str, list[ColumnFacts]]
) -> list[JoinCandidate]:
    """For tables that are not loaded: foreign keys, or else a code with the name of another table's key."""
    places = {name: table.external for name, table in tables.items() if table.external}
    columns = {
        (tables[name].server, *p.relation.path, f.label): f for name, p in places.items() for f in facts[name]
    }
    keys: dict[tuple[object, str], list[ColumnFacts]] = defaultdict(list)
    for name, listed in facts.items() if places else ():
        for key in [each for each in listed if each.is_key] or listed[:1]:
            if is_code_label(key.label) and "".join(split_words(key.label)) not in GENERIC_LABELS:
                keys[tables[name].server, key.label].append(key)
    joins = {}
    for name, place in places.items():
        server = tables[name].server
        for column, own in zip(place.relation.columns, facts[name], strict=True):
            named = [key for key in keys.get((server, column.name), []) if key.table != name]
            if target := columns.get((server, *column.refers_to)):
                joins[frozenset((own, target))] = JoinCandidate(own, target, _FOREIGN_KEY)
            elif len(named) == 1:
                joins.setdefault(frozenset((own, named[0])), JoinCandidate(own, named[0], "by name only"))
    return list(joins.values())


def _judge(key: _Key, other: _Key, named: bool) -> tuple[float, str] | None:
    same_code = key.name == other.name and key.is_code and key.name not in GENERIC_LABELS
    if key.is_text != other.is_text:
        return (0.1, "text and number: convert first") if same_code else None
    unique = key.is_unique or other.is_unique
    if not (unique or key.is_code or other.is_code or (key.is_text and named and not key.facts.categories)):
        return None
    if not key.is_text and key.name == other.name and not key.is_code:
        return None
    overlap = max(key.share_in(other), other.share_in(key))
    enough = min(len(key.pool), len(other.pool)) >= MIN_UNNAMED_VALUES and overlap >= MIN_UNNAMED_OVERLAP
    if not (overlap >= MIN_OVERLAP if named else enough):
        return (0.1, "few values in common") if same_code and (key.is_primary or other.is_primary) else None
    score = (
        overlap
        + named
        + 2 * unique
        + max(key.is_unique * len(key.pool), other.is_unique * len(other.pool)) / 1e6
    )
    return score, "" if unique else _MANY_TO_MANY


def _spanning(pairs: list[tuple[float, _Key, _Key, str]]) -> list[JoinCandidate]:
    """Two keys that already meet through a third need no line of their own."""
    groups: dict[_Key, set[_Key]] = {}
    joins = []
    for _, key, other, remark in pairs:
        left, right = groups.setdefault(key, {key}), groups.setdefault(other, {other})
        if left is right:
            continue
        left |= right
        groups |= dict.fromkeys(right, left)
        if key.is_unique and not other.is_unique:
            key, other = other, key
        if not remark and not key.is_unique:
            remark = MANY_TO_ONE
        joins.append(JoinCandidate(key.facts, other.facts, remark))
    return joins

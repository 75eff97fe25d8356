"""Which tables a question draws on, and how they join.

This becomes a hint beside the question, or the rows that a cell starts from. The model writes the
calculation.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, combinations, islice

from threadframe._data.dataset import Dataset
from threadframe._language.words import is_korean, name_terms, terms

Key = tuple[str, str]
"""A table and one of its columns."""
Need = frozenset[str]
"""Tables, any one of which would supply something that the question names."""

_MOST_JOINED = 4
_MOST_DESCRIBED = 3
_MOST_SETS_TRIED = 5_000
_QUOTED = re.compile(r"""['"]([^'"]*)['"]""")
_SELECTED = re.compile(r"(?<=[\w\])])\['([^'\\]+)'\]")
_INFINITIVE = re.compile(r"\b(?:needs?|have|has|ought|time|many|much) to \w+", re.IGNORECASE)


class TableLinks:
    def __init__(self, dataset: Dataset) -> None:
        tables = dataset.shown.values()
        columns = {table.name: list(table.schema) for table in tables}
        descriptions = {(t.name, label): text for t in tables for label, text in t.descriptions.items()}
        self._dates = [(table.name, label) for table in tables for label in table.dates]
        self._described: dict[str, list[Key]] = defaultdict(list)
        # A small model cannot match a Korean label to a question by itself, so it serves as a description.
        korean = {(t, label): label for t, labels in columns.items() for label in labels if is_korean(label)}
        for key in {**descriptions, **korean}:
            for term in set(terms(f"{descriptions.get(key, '')} {korean.get(key, '')}")):
                self._described[term].append(key)
        self._columns = columns
        self._table_terms = {table: _terms(table) for table in columns}
        # "That product's rating" needs only the reviews, which know the product's id.
        self._speaking_of = {
            table: {table, *(t for t, labels in columns.items() if name | {"id"} in map(_terms, labels))}
            for table, name in self._table_terms.items()
        }
        self._keys: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        for join in dataset.guide.joins:
            left, left_key, right, right_key = (
                join.left.table,
                join.left.label,
                join.right.table,
                join.right.label,
            )
            self._keys[left].setdefault(right, (left_key, right_key))
            self._keys[right].setdefault(left, (right_key, left_key))
            self._speaking_of[right].add(left)
        self._holders: dict[frozenset[str], set[str]] = defaultdict(set)
        for table, labels in columns.items():
            for label in labels:
                # In a table of stadiums, Stadium_Name is also "the name", and Code "the stadium code".
                own, whose = _terms(label), self._table_terms[table]
                for name in (own, own - whose, own | whose):
                    self._holders[name].add(table)

    def tables_in(self, code: str) -> list[str]:
        return [
            name for name in dict.fromkeys(re.findall(r"(?<![\w'\".])\w+", code)) if name in self._columns
        ]

    def source_for(self, code: str) -> str:
        """For code that asked a table for another's column: the tables that hold all that it named."""
        used = self.tables_in(code)
        needs = [need for label in _QUOTED.findall(code) if (need := self.holding(label))]
        if len(used) == 1 and all(used[0] in need for need in needs):
            return ""
        tables = self.choose("", needs, used)
        return self.expression(tables) if tables else ""

    def described(self, question: str) -> list[Key]:
        """Columns whose description shares a word with the question, and with no other description."""
        holders = (self._described.get(term, []) for term in terms(question))
        return list(dict.fromkeys(keys[0] for keys in holders if len(keys) == 1))[:_MOST_DESCRIBED]

    def mentioned(self, text: str, tables: Sequence[str]) -> list[Key]:
        """These tables' columns that the text names or describes, in the text's order."""
        found: list[Key] = []
        words = terms(text)
        labels = [(table, label) for table in tables for label in self._columns[table]]
        for word in words:
            found += [key for key in labels if word in _terms(key[1]) <= {*words}]
            found += [key for key in self._described.get(word, []) if key[0] in tables]
        return list(dict.fromkeys(found))[:_MOST_DESCRIBED]

    def names_a_table(self, question: str) -> bool:
        return bool(self._named(question))

    def respelled(self, code: str) -> str:
        """With each `['label']` in the case that the data has it in, where that leaves no doubt."""
        spellings = defaultdict(set)
        for label in chain.from_iterable(self._columns.values()):
            spellings[label.casefold()].add(label)

        def right(match: re.Match[str]) -> str:
            known = spellings[match[1].casefold()]
            return f"[{next(iter(known))!r}]" if len(known) == 1 else match[0]

        return _SELECTED.sub(right, code)

    def holding(self, column: str) -> Need:
        return frozenset(table for table, labels in self._columns.items() if column in labels)

    def dated(self) -> Need:
        return frozenset(table for table, _ in self._dates)

    def only_date(self, tables: Sequence[str]) -> str:
        """The column that a period must be about, if these tables leave no choice."""
        labels = [label for table, label in self._dates if table in tables]
        return labels[0] if len(labels) == 1 else ""

    def choose(self, question: str, also: Sequence[Need], recent: Sequence[str]) -> list[str]:
        """The fewest joinable tables that cover the question's words and `also`; recent ones win a tie."""
        asked, named = frozenset(_nouns(question)), self._named(question)
        columns = [name for name in self._holders if name and name <= asked]
        needs = [frozenset(self._holders[n]) for n in columns if not any(n < other for other in columns)]
        needs += [frozenset(self._speaking_of[table]) for table in named]
        needs += [need for need in also if need]
        if not needs:
            return []

        def merit(tables: Sequence[str]) -> tuple[int, int]:
            return sum(table in named for table in tables), sum(table in recent for table in tables)

        for size in range(1, _MOST_JOINED + 1):
            options = islice(combinations(self._columns, size), _MOST_SETS_TRIED)
            covering = [
                ordered
                for tables in options
                if all(need.intersection(tables) for need in needs)
                and len(ordered := list(self._walk(tables, [*recent, *named]))) == size
            ]
            if covering:
                return max(covering, key=merit)
        return []

    def expression(self, tables: Sequence[str]) -> str:
        """The tables, as `choose` orders them, merged on their likely keys."""
        text, seen = tables[0], set(self._columns[tables[0]])
        for place, table in enumerate(tables[1:], 1):
            left, right = next(self._keys[t][table] for t in tables[:place] if table in self._keys[t])
            on = f"on={left!r}" if left == right else f"left_on={left!r}, right_on={right!r}"
            clash = (seen & set(self._columns[table])) - ({left} if left == right else set())
            text += f".merge({table}, {on}" + (f", suffixes=('', '_{place + 1}'))" if clash else ")")
            seen |= set(self._columns[table])
        return text

    def _named(self, question: str) -> list[str]:
        """The tables whose words stand side by side in the question."""
        words = _nouns(question)
        return [
            table
            for table, name in self._table_terms.items()
            if name and any(name == {*words[n : n + len(name)]} for n in range(len(words)))
        ]

    def _walk(self, tables: Sequence[str], preferred: Sequence[str]) -> Iterator[str]:
        """As many of the tables as can be joined one after another."""
        reached = [next((table for table in preferred if table in tables), tables[0])]
        for table in reached:
            yield table
            reached += [other for other in self._keys[table] if other in tables and other not in reached]


def _nouns(question: str) -> list[str]:
    """In "have to ship" the word is a verb, whatever a table is called."""
    return terms(_INFINITIVE.sub(" ", question))


@lru_cache(maxsize=4_096)
def _terms(label: str) -> frozenset[str]:
    return frozenset(name_terms(label))

"""Keeps apart names that differ only in case, which DuckDB would take for one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from threadframe._dialects import DUCKDB
from threadframe._sql.syntax import quote_name

_MARK = "\u2060"
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")*)"|(\w+)\b(?!\s*\()""")


class CaseSensitiveNames:
    """Keeps `id` and `ID` apart, by adding invisible marks to all but one of them.

    DuckDB ignores case even in quotes, and would give the first column for both.
    """

    def __init__(self, groups: Iterable[Iterable[str]]) -> None:
        """Finds the clashes in each group of names that must differ: the tables, or one table's columns."""
        clashing: set[str] = set()
        for names in map(list, groups):
            counts = Counter(name.lower() for name in names)
            clashing |= {name for name in names if counts[name.lower()] > 1}
        seen: Counter[str] = Counter()
        self._marked = {}
        for name in sorted(clashing, reverse=True):
            if count := seen[name.lower()]:
                self._marked[name] = name + _MARK * count
            seen[name.lower()] += 1

    def mark_name(self, name: str) -> str:
        """Returns the name by which DuckDB knows a table or column."""
        return self._marked.get(name, name)

    def mark_query(self, query: str) -> str:
        """Marks the clashing names in a query, and leaves its strings and function calls alone."""

        def mark_token(token: re.Match[str]) -> str:
            name = token[2] or (token[1] or "").replace('""', '"')
            return quote_name(DUCKDB, self._marked[name]) if name in self._marked else token[0]

        return _TOKEN.sub(mark_token, query) if self._marked else query

    def unmark(self, text: str) -> str:
        """Takes the marks out of a label or a message that DuckDB gave."""
        return text.replace(_MARK, "") if self._marked else text

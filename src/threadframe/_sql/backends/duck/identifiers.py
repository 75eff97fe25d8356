"""Names and text in DuckDB's SQL."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

_MARK = "\u2060"
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")*)"|(\w+)\b(?!\s*\()""")


def quote_duckdb_name(*path: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in path)


def quote_duckdb_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class CaseSensitiveNames:
    """Keeps `id` and `ID` apart. DuckDB ignores case even in quotes, and would give the first for both."""

    def __init__(self, groups: Iterable[Iterable[str]]) -> None:
        """Each group holds the names that must differ: the tables, or one table's columns."""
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

    def name(self, name: str) -> str:
        return self._marked.get(name, name)

    def query(self, query: str) -> str:
        def respelt(token: re.Match[str]) -> str:
            name = token[2] or (token[1] or "").replace('""', '"')
            return quote_duckdb_name(self._marked[name]) if name in self._marked else token[0]

        return _TOKEN.sub(respelt, query) if self._marked else query

    def restored(self, text: str) -> str:
        return text.replace(_MARK, "") if self._marked else text

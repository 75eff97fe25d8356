"""What the model is told about the tables."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from threadframe._tables.catalog import Table


class TableGuide:
    def __init__(self, tables: Mapping[str, Table], private_columns: Collection[str] = ()) -> None:
        self._lines = [
            f"{name} ({len(table.frame)} rows): "
            + ", ".join(f"{column!r} {dtype}" for column, dtype in table.frame.dtypes.items())
            for name, table in tables.items()
        ]

    def overview(
        self, budget_tokens: int, count: Callable[[str], int], *, brief: bool = False
    ) -> tuple[str, bool]:
        lines = list(self._lines)
        while lines and count("\n".join(lines)) > budget_tokens:
            lines.pop()
        return "\n".join(lines), len(lines) == len(self._lines)

    def relevant(self, question: str, budget_tokens: int, count: Callable[[str], int]) -> str:
        text = "\n".join(line for line in self._lines if line.split()[0] in question)
        return text if count(text) <= budget_tokens else ""

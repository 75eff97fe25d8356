"""Stand-ins for the values of private columns."""

from __future__ import annotations

import hmac
from collections.abc import Collection, Mapping

from pandas import DataFrame

from threadframe._errors import SettingsError


class Pseudonyms:
    def __init__(
        self,
        tables: Mapping[str, DataFrame],
        private_columns: Collection[str],
        key: bytes,
        *,
        redact: bool = False,
    ) -> None:
        labels: set[str] = set()
        self._names: dict[str, str] = {}
        for entry in private_columns:
            found = [(f, c) for t, f in tables.items() for c in f.columns if entry in (c, f"{t}.{c}")]
            if not found:
                raise SettingsError(f"No table has the private column {entry!r}. Check its spelling.")
            for frame, column in found:
                labels.add(column)
                for value in frame[column].dropna().astype(str):
                    self._names[value] = "anon_" + hmac.digest(key, value.encode(), "sha256").hex()[:12]
        self.columns = frozenset(labels)
        self.tables: Mapping[str, DataFrame] = (
            {name: frame.replace(self._names) for name, frame in tables.items()} if labels else tables
        )

    def hide(self, text: str) -> str:
        for value, name in self._names.items():
            text = text.replace(value, name)
        return text

    def reveal(self, text: str) -> str:
        for value, name in self._names.items():
            text = text.replace(name, value)
        return text

    def reveal_frame(self, frame: DataFrame) -> DataFrame:
        return frame.replace({name: value for value, name in self._names.items()}) if self._names else frame

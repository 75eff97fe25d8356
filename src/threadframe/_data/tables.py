"""A table and a document. Outside this package, only the sandbox is handed a table's rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from threadframe._records import Notice, Source

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Table:
    name: str
    frame: DataFrame
    source: Source
    notices: tuple[Notice, ...]
    """What was done to the file. The kind "read" is routine; any other deserves a warning."""
    descriptions: Mapping[str, str]
    caption: str = ""
    """What the file says about its units, such as "단위: 천원"."""

    @property
    def rows(self) -> int:
        return len(self.frame)

    @property
    def schema(self) -> dict[str, str]:
        """Each column's type."""
        return {str(label): str(kind) for label, kind in self.frame.dtypes.items()}

    @property
    def dates(self) -> list[str]:
        return [str(label) for label, kind in self.frame.dtypes.items() if kind.kind == "M"]

    def gaps(self) -> list[int]:
        """How many values each column lacks."""
        return list(self.frame.isna().sum())


@dataclass(frozen=True)
class Document:
    source: Source
    text: str

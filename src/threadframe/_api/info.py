"""What the front ends are told, beyond the public records."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from threadframe._notices.notice import Notice
from threadframe._records import Progress, Turn, Usage
from threadframe._settings import Settings
from threadframe._turns import Cell

if TYPE_CHECKING:
    from threadframe._sources.catalog import Catalog as Catalog
    from threadframe._sources.catalog import Data
    from threadframe._sources.tables import Table as Table

_MOST_NAMED = 8


@dataclass(frozen=True)
class TurnDetails:
    turn: Turn
    id: str
    at: datetime
    today: str
    cells: list[Cell]
    models: list[str]
    """Those that were called, in order."""
    largest_request: int
    """In tokens."""


@dataclass(frozen=True)
class ThreadUsage:
    turns: list[Usage]
    notes: Usage
    """Of reading the thread for notes."""

    @property
    def total(self) -> Usage:
        return sum(self.turns, self.notes)


@dataclass(frozen=True)
class VariableInfo:
    name: str
    turn: int
    summary: str
    stale: bool


@dataclass(frozen=True)
class ModelInfo:
    name: str
    on_this_machine: bool
    notices: tuple[Notice, ...]
    budget_tokens: int
    tool_text: str
    """The schemas of the tools that it is offered."""
    terms: str


@dataclass(frozen=True)
class MaskingInfo:
    """What a model is not shown."""

    columns: tuple[str, ...]
    contact_details: bool
    """Whether those are hidden wherever they stand, as in a question."""

    @property
    def line(self) -> str:
        """A few words to stand beside the model's name. Blank if nothing is hidden."""
        more = len(self.columns) - _MOST_NAMED
        named = ", ".join(self.columns[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        if named:
            return f"personal values hidden from the model: {named}"
        return "contact details hidden from the model" if self.contact_details else ""


def read_catalog(data: Data, settings: Settings, progress: Callable[[Progress], None]) -> Catalog:
    """The tables in some files and databases, with no model and no store."""
    from threadframe._sources.source_manager import SourceManager

    with closing(SourceManager(settings)) as sources:
        return sources.catalog(data, progress)

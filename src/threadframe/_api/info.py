"""Records that the front ends are given, beyond the public ones."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from threadframe._notices import cells, interface
from threadframe._notices.notice import Language, Notice
from threadframe._records import Progress, Usage
from threadframe._settings import Settings

if TYPE_CHECKING:
    from threadframe._sources.catalog import Catalog as Catalog
    from threadframe._sources.catalog import Data
    from threadframe._sources.tables import Table as Table

_MAX_NAMED_COLUMNS = 8


@dataclass(frozen=True)
class ThreadUsage:
    """The tokens and the cost of a thread, turn by turn."""

    turns: list[Usage]
    notes: Usage
    """What it took to read the thread for notes."""

    @property
    def total(self) -> Usage:
        return sum(self.turns, self.notes)


@dataclass(frozen=True)
class VariableInfo:
    """One of a thread's variables. It is `stale` if a table behind it has changed since."""

    name: str
    turn: int
    summary: str
    stale: bool


@dataclass(frozen=True)
class ModelInfo:
    """The model that answers, and what the user should know about it."""

    name: str
    on_this_machine: bool
    notices: tuple[Notice, ...]
    budget_tokens: int
    tool_text: str
    """The schemas of the tools that it is offered."""
    terms: str


@dataclass(frozen=True)
class MaskingInfo:
    """The values that a model is not shown."""

    columns: tuple[str, ...]
    contact_details: bool
    """Whether contact details are hidden wherever they appear, as in a question."""

    @property
    def line(self) -> str:
        """`text`, in English."""
        return self.text("en")

    def text(self, language: Language) -> str:
        """Says what is hidden, in a few words to stand beside the model's name. It is blank if nothing is."""
        if not self.columns:
            return interface.CONTACTS_HIDDEN().text(language) if self.contact_details else ""
        names = ", ".join(self.columns[:_MAX_NAMED_COLUMNS])
        unnamed = len(self.columns) - _MAX_NAMED_COLUMNS
        if unnamed > 0:
            names = cells.AND_MORE(names=names, count=unnamed).text(language)
        return interface.COLUMNS_HIDDEN(names=names).text(language)


def read_catalog(data: Data, settings: Settings, progress: Callable[[Progress], None]) -> Catalog:
    """Reads the tables in some files and databases, with no model and no store."""
    from threadframe._sources.source_manager import SourceManager

    with closing(SourceManager(settings)) as sources:
        return sources.catalog(data, progress)

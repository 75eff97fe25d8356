"""Provides a cell's `sql` function outside a cell, for an exported notebook."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import Any

from pandas import DataFrame

from threadframe._errors import DataError
from threadframe._records import Definition
from threadframe._sandbox.cell_records import CellQueryFailed
from threadframe._sandbox.codec import sql_calls
from threadframe._settings import PrivacySettings, read_settings
from threadframe._sources.catalog import Data
from threadframe._sources.dataset import Dataset
from threadframe._sources.definitions.evaluation import Evaluator
from threadframe._sources.query.cell_queries import CellQueryHandler
from threadframe._sources.source_manager import SourceManager


class _NoSecrets:
    """An empty store of pseudonyms. A notebook runs on real values, so no guard needs one."""

    pseudonym_key = b""

    def values(self, pseudonyms: Collection[str]) -> dict[str, Any]:
        return {}


class _Sql:
    """The callable that `sql_over` returns. It closes its engines when it is collected."""

    def __init__(self, data: Data) -> None:
        settings = read_settings()
        sources = SourceManager(settings)
        weakref.finalize(self, sources.close)
        self._dataset = Dataset(
            sources.catalog(data), settings, PrivacySettings(), _NoSecrets(), sources.duck
        )
        self.tables: dict[str, DataFrame] = {}
        self.use_definitions([], settings.today or date.today())

    def use_definitions(self, definitions: Iterable[Mapping[str, Any]], today: date | str) -> None:
        """Applies the data's own definitions and then these, each a dict of `name`, `table` and `sql`."""
        own = [Definition(**fields) for fields in definitions]
        self._dataset = Evaluator(
            self._dataset.base, own, date.fromisoformat(str(today)), lambda: False
        ).run()
        for _, notice in self._dataset.left_out:
            warnings.warn(notice.message, stacklevel=2)
        self.tables = {name: frame.copy(deep=False) for name, frame in self._dataset.frames.items()}

    def __call__(self, query: str, /, **params: Any) -> DataFrame:
        handler = CellQueryHandler(self._dataset)
        try:
            fetched = handler(*sql_calls.unpack(sql_calls.pack(query, params)), lambda: False)
        except CellQueryFailed as refusal:
            raise DataError(handler.notices[0] if handler.notices else str(refusal)) from None
        for name in handler.summary().versions:
            if cause := self._dataset.tables[name].unresolved_overlap:
                raise DataError(f"{name} cannot be used. {cause}")
        for notice in handler.notices:
            warnings.warn(notice.message, stacklevel=2)
        for inflation in fetched.inflated:
            warnings.warn(inflation.message, stacklevel=2)
        return fetched.frame


def sql_over(data: Data) -> _Sql:
    """Returns a cell's function `sql(query, **params)`, over these files and databases, with real values.

    Its attribute `tables` holds the tables that were loaded, with the definitions of threadframe.toml.
    """
    return _Sql(data)

"""A cell's `sql` outside a cell, for an exported notebook."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Collection
from typing import Any

from pandas import DataFrame

from threadframe._errors import DataError
from threadframe._sandbox.cell_records import QueryRefused
from threadframe._sandbox.codec import sql_calls
from threadframe._settings import PrivacySettings, read_settings
from threadframe._sources.catalog import Data
from threadframe._sources.dataset import Dataset
from threadframe._sources.query.cell_queries import CellQueryHandler
from threadframe._sources.source_manager import SourceManager


class _NoSecrets:
    """There is no store here, and no guard to need one."""

    pseudonym_key = b""

    def values(self, pseudonyms: Collection[str]) -> dict[str, Any]:
        return {}


class _Sql:
    def __init__(self, data: Data) -> None:
        settings = read_settings()
        sources = SourceManager(settings)
        weakref.finalize(self, sources.close)
        self._dataset = Dataset(
            sources.catalog(data), settings, PrivacySettings(), _NoSecrets(), sources.duck
        )
        self.tables: dict[str, DataFrame] = {
            n: frame.copy(deep=False) for n, frame in self._dataset.frames.items()
        }

    def __call__(self, query: str, /, **params: Any) -> DataFrame:
        asked = CellQueryHandler(self._dataset)
        try:
            fetched = asked(*sql_calls.unpack(sql_calls.pack(query, params)), lambda: False)
        except QueryRefused as refusal:
            raise DataError(asked.notices[0].message if asked.notices else str(refusal)) from None
        for name in asked.summary().versions:
            if cause := self._dataset.tables[name].unresolved_overlap:
                raise DataError(f"{name} cannot be used. {cause}")
        for message in (
            *(each.message for each in asked.notices),
            *(each.message for each in fetched.inflated),
        ):
            warnings.warn(message, stacklevel=2)
        return fetched.frame


def sql_over(data: Data) -> _Sql:
    """The function `sql(query, **params)` as a cell has it, over these files and databases, with real values.

    Its attribute `tables` holds the tables that were loaded.
    """
    return _Sql(data)

"""Gives a cell its `sql`. The host runs the query, since it alone may reach the data and its passwords."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import pandas as pd

from threadframe._process import wire
from threadframe._sandbox.cell_records import FetchedResult
from threadframe._sandbox.codec import sql_calls
from threadframe._sandbox.worker import joins


class QueryError(Exception):
    """The error that a cell gets when the host refuses or fails its query."""


class Sql:
    """sql(query, **params) runs one SELECT and returns a DataFrame. Parameters are written :name."""

    def __init__(self, to_host: Any, from_host: Callable[[], tuple[Any, list[bytearray]]]) -> None:
        self._to_host = to_host
        self._from_host = from_host
        self._lock = threading.Lock()

    def __call__(self, query: str, /, **params: Any) -> pd.DataFrame:
        request = sql_calls.pack(query, params)
        with self._lock:
            wire.send(self._to_host, request)
            header, parts = self._from_host()
        if "refused" in header:
            raise QueryError(header["refused"])
        # Pickle is safe in this direction: the host wrote it.
        fetched: FetchedResult = pickle.loads(parts[0], buffers=parts[1:])
        joins.record_query_result(fetched)
        return fetched.frame

    def __reduce__(self) -> NoReturn:
        raise TypeError("call sql by its own name")

"""Packs a call of `sql` for the host. Its parameters are plain JSON, since a cell is not trusted."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

_READERS: dict[str, Callable[[str], object]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "decimal": Decimal,
}


def pack(query: object, params: dict[str, Any]) -> dict[str, Any]:
    """The message for one query. Raises TypeError, worded for the model, if an argument cannot be sent."""
    if not isinstance(query, str):
        raise TypeError("sql() takes the query as text, and then its parameters by name.")
    # As pandas' own read_sql takes them.
    params = params["params"] if isinstance(params.get("params"), dict) else params
    return {"sql": query, "params": {name: _pack_value(name, value) for name, value in params.items()}}


def unpack(header: Any) -> tuple[str, dict[str, object]]:
    """The query and its parameters. Raises ValueError if `pack` would not have made the message."""

    def read_value(item: Any) -> object:
        return _READERS[item["as"]](str(item["text"])) if isinstance(item, dict) else item

    try:
        return str(header["sql"]), {
            name: list(map(read_value, item)) if isinstance(item, list) else read_value(item)
            for name, item in header["params"].items()
        }
    except (TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise ValueError("malformed query") from error


def _pack_value(name: str, value: Any, *, in_list: bool = False) -> Any:
    import numpy as np
    import pandas as pd

    if pd.api.types.is_list_like(value) and not (in_list or isinstance(value, pd.DataFrame | dict)):
        return [_pack_value(name, item, in_list=True) for item in value]
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, np.datetime64 | datetime):
        return {"as": "datetime", "text": pd.Timestamp(value).to_pydatetime(warn=False).isoformat()}
    if isinstance(value, date | Decimal):
        return {"as": "date" if isinstance(value, date) else "decimal", "text": str(value)}
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | float):
        return value
    raise TypeError(
        f"The parameter {name} is a {type(value).__name__}. Give text, a number, a date, or a list of those."
    )

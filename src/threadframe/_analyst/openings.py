"""The data that a thread is about, as it is remembered."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pandas import DataFrame

from threadframe._addresses import Address
from threadframe._settings import Privacy, Settings, located
from threadframe._turns import Opening


def opening_of(data: Any, settings: Settings, privacy: Privacy, hidden: Iterable[str]) -> Opening:
    if isinstance(data, Mapping):
        paths: Any = {str(name): str(path) for name, path in data.items() if isinstance(path, Path | Address)}
        paths = paths if len(paths) == len(data) else None
    else:
        paths = [str(path) for path in data] if isinstance(data, list) else None
    today = settings.today.isoformat() if settings.today else None
    return Opening(paths, today, privacy.private_columns, privacy.redact, privacy.by_default, tuple(hidden))


def anchored(data: Any) -> Any:
    """Paths made absolute, so that the files stay the same ones if the program changes folder.

    A URL becomes an Address, which is stored without its password.
    """

    def anchor(item: Any) -> Any:
        return located(item) if item != "" and isinstance(item, str | os.PathLike) else item

    if isinstance(data, DataFrame):
        return data
    if isinstance(data, Mapping):
        return {name: item if isinstance(item, DataFrame) else anchor(item) for name, item in data.items()}
    if isinstance(data, str | os.PathLike | Address):
        return [anchor(data)]
    if isinstance(data, list | tuple):
        return [item if isinstance(item, DataFrame) else anchor(item) for item in data]
    return data

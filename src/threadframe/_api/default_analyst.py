"""`ask_analyst`: one call, with no object to hold."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from pandas import DataFrame

from threadframe._api.analyst import Analyst
from threadframe._locations import DatabaseAddress
from threadframe._readers.formats.dataframes import snapshot_dataframe
from threadframe._settings import Limits, default_data, read_env_setting, read_settings, resolve_location
from threadframe._sources.catalog import Data

_MOST_KEPT = 8
_MODEL_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_MODEL", "GOOGLE_GEMINI_BASE_URL")


@dataclass
class _Kept:
    analyst: Analyst
    content: list[str]
    held: object
    """The data and the model, so that their ids cannot pass to other objects."""


_lock = threading.Lock()
_analysts: dict[Hashable, _Kept] = {}
_in_use: list[Analyst] = []


def ask_analyst(
    q: str, thread_id: str, *, data: Data | None = None, model: str | BaseChatModel | None = None
) -> str:
    """Answers `q` in its thread, reusing one Analyst for each combination of settings.

    Without `data`, this uses THREADFRAME_DATA, or else ./data.
    """
    data = default_data() if data is None else data
    chosen = (read_env_setting("model"), *map(os.environ.get, _MODEL_VARIABLES))
    key = (_identity(data), model if isinstance(model, str) else id(model), hash(chosen), read_settings())
    content = _content(data)
    with _lock:
        kept = _analysts.pop(key, None) or _Kept(Analyst(data, model=model), content, (_held(data), model))
        if not _analysts:
            atexit.unregister(_close_all)
            atexit.register(_close_all)
        _analysts[key] = kept
        _in_use.append(kept.analyst)
        idle = [other for other in list(_analysts)[:-_MOST_KEPT] if _analysts[other].analyst not in _in_use]
        for other in idle:
            _close(other)
    try:
        if content != kept.content:
            kept.analyst._service.use(data)
            kept.content = content
        return str(kept.analyst.ask(q, thread_id))
    finally:
        with _lock:
            _in_use.remove(kept.analyst)


def _identity(data: Any) -> Hashable:
    if isinstance(data, str | os.PathLike | DatabaseAddress):
        return resolve_location(data)
    if isinstance(data, Mapping):
        return tuple((name, _identity(item)) for name, item in data.items())
    return tuple(map(_identity, data)) if isinstance(data, list | tuple) else id(data)


def _content(data: Any) -> list[str]:
    """A digest of each DataFrame, which the caller may have edited in place since the last question."""
    frames = data.values() if isinstance(data, Mapping) else [data]
    limits = Limits(max_columns=sys.maxsize)
    return [snapshot_dataframe(frame, limits)[1] for frame in frames if isinstance(frame, DataFrame)]


def _held(data: Any) -> object:
    return dict(data) if isinstance(data, Mapping) else data


def _close(key: Hashable) -> None:
    # These are one-shot questions, which never spend a request on extracting notes.
    _analysts.pop(key).analyst._service.close(chat_ended=False)


def _close_all() -> None:
    for key in list(_analysts):
        _close(key)

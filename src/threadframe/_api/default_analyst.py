"""The `ask_analyst` function, which answers a question with no object to hold."""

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

_MAX_CACHED_ANALYSTS = 8
_MODEL_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_MODEL", "GOOGLE_GEMINI_BASE_URL")


@dataclass
class _CachedAnalyst:
    """An analyst that stays open for the next call with the same data and settings."""

    analyst: Analyst
    frame_digests: list[str]
    kept_alive: object
    """The data and the model, which are held so that their ids cannot pass to other objects."""


_lock = threading.Lock()
_analysts: dict[Hashable, _CachedAnalyst] = {}
"""The open analysts, least recently used first."""
_in_use: list[Analyst] = []


def ask_analyst(
    q: str, thread_id: str, *, data: Data | None = None, model: str | BaseChatModel | None = None
) -> str:
    """Answers a question in a thread, and returns the answer as text that is safe to print.

    It opens an `Analyst`, and keeps it for later calls with the same data and settings. Other settings come
    from THREADFRAME_* variables. For tables, charts, warnings or several users, use `Analyst` itself.

    Example:
        ask_analyst("Which products are low on stock?", "monday", data="sales/")
        ask_analyst("How many of the second one should we order?", "monday", data="sales/")

    Args:
        q: The question, in Korean or English. It may refer to anything earlier in the thread.
        thread_id: The conversation's name. A new name starts a new conversation.
        data: Anything that `Analyst` takes. The default is THREADFRAME_DATA, or else ./data. A DataFrame
            that was edited since the last call is read again.
        model: A model's name or a LangChain chat model, as for `Analyst`.

    Raises:
        ModelError: The model could not be reached, or gave no usable reply.
        AnalystError: The question, a setting, the data or the store cannot be used.
    """
    data = default_data() if data is None else data
    model_key = model if isinstance(model, str) else id(model)
    model_environment = (read_env_setting("model"), *map(os.environ.get, _MODEL_VARIABLES))
    key = (_data_key(data), model_key, hash(model_environment), read_settings())
    digests = _frame_digests(data)
    with _lock:
        cached = _analysts.pop(key, None)
        if cached is None:
            kept_alive = (dict(data) if isinstance(data, Mapping) else data, model)
            cached = _CachedAnalyst(Analyst(data, model=model), digests, kept_alive)
        if not _analysts:
            atexit.unregister(_close_all)
            atexit.register(_close_all)
        _analysts[key] = cached
        _in_use.append(cached.analyst)
        for old_key in list(_analysts)[:-_MAX_CACHED_ANALYSTS]:
            if _analysts[old_key].analyst not in _in_use:
                _close(old_key)
    try:
        if digests != cached.frame_digests:
            cached.analyst._service.use(data)
            cached.frame_digests = digests
        return str(cached.analyst.ask(q, thread_id))
    finally:
        with _lock:
            _in_use.remove(cached.analyst)


def _data_key(data: Any) -> Hashable:
    if isinstance(data, str | os.PathLike | DatabaseAddress):
        return resolve_location(data)
    if isinstance(data, Mapping):
        return tuple((name, _data_key(item)) for name, item in data.items())
    return tuple(map(_data_key, data)) if isinstance(data, list | tuple) else id(data)


def _frame_digests(data: Any) -> list[str]:
    """Hashes each DataFrame, which the caller may have edited in place since the last question."""
    frames = data.values() if isinstance(data, Mapping) else [data]
    limits = Limits(max_columns=sys.maxsize)
    return [snapshot_dataframe(frame, limits)[1] for frame in frames if isinstance(frame, DataFrame)]


def _close(key: Hashable) -> None:
    # These are one-shot questions, which never spend a request on extracting notes.
    _analysts.pop(key).analyst._service.close(chat_ended=False)


def _close_all() -> None:
    for key in list(_analysts):
        _close(key)

"""`ask_analyst`: one call, with no object to hold."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Hashable, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel

from threadframe._analyst.analyst import Analyst
from threadframe._data.catalog import Data
from threadframe._settings import default_data, full_path, read_settings, variable

_MOST_KEPT = 8
_MODEL_VARIABLES = ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_MODEL", "GOOGLE_GEMINI_BASE_URL")

_lock = threading.Lock()
# The data and the model are held too, so that their ids cannot pass to other objects.
_analysts: dict[Hashable, tuple[Analyst, object, object]] = {}
_in_use: list[Analyst] = []


def ask_analyst(
    q: str, thread_id: str, *, data: Data | None = None, model: str | BaseChatModel | None = None
) -> str:
    """Answers `q` in its thread, reusing one Analyst for each combination of settings.

    Without `data`, this uses THREADFRAME_DATA, or else ./data.
    """
    data = default_data() if data is None else data
    chosen = (variable("model"), *map(os.environ.get, _MODEL_VARIABLES))
    key = (_identity(data), model if isinstance(model, str) else id(model), hash(chosen), read_settings())
    with _lock:
        kept = _analysts.pop(key, None) or (Analyst(data, model=model), _held(data), model)
        if not _analysts:
            atexit.unregister(_close_all)
            atexit.register(_close_all)
        _analysts[key] = kept
        _in_use.append(kept[0])
        idle = [other for other in list(_analysts)[:-_MOST_KEPT] if _analysts[other][0] not in _in_use]
        for other in idle:
            _close(other)
    try:
        return kept[0].ask(q, thread_id).answer
    finally:
        with _lock:
            _in_use.remove(kept[0])


def _identity(data: Any) -> Hashable:
    if isinstance(data, str | os.PathLike):
        return full_path(data)
    if isinstance(data, Mapping):
        return tuple((name, _identity(item)) for name, item in data.items())
    return tuple(map(_identity, data)) if isinstance(data, list | tuple) else id(data)


def _held(data: Any) -> object:
    return dict(data) if isinstance(data, Mapping) else data


def _close(key: Hashable) -> None:
    # These are one-shot questions, which never spend a request on extracting notes.
    _analysts.pop(key)[0]._service.close(chat_ended=False)


def _close_all() -> None:
    for key in list(_analysts):
        _close(key)

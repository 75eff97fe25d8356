"""One attempt at a request. Clients time each read, not the whole, and cannot be cancelled."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from concurrent.futures import wait
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable

from threadframe._background import POLL_SECONDS, check, start
from threadframe._models.model import Model


def send(
    model: Model,
    chat: Runnable[LanguageModelInput, AIMessage],
    request: Sequence[BaseMessage],
    options: dict[str, Any],
    cancel: threading.Event,
    timeout_seconds: float,
) -> AIMessage:
    abandoned, deadline = threading.Event(), time.monotonic() + timeout_seconds
    reply = start("request", lambda: chat.invoke(request, **model.options(abandoned) | options))
    try:
        while not wait([reply], POLL_SECONDS).done:
            check(cancel)
            if model.has_deadline and time.monotonic() > deadline:
                raise TimeoutError
    finally:
        abandoned.set()
    return reply.result()

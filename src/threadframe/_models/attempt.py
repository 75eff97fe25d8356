"""One attempt at a request. It ends when the model falls silent, goes on too long, or is cancelled."""

from __future__ import annotations

import json
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from operator import add
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables.config import (
    ensure_config,
    get_callback_manager_for_config,
    var_child_runnable_config,
)

from threadframe._background import POLL_SECONDS, raise_if_cancelled, start_in_background
from threadframe._models.cancellation import RequestAbandoned, RequestConnection, current_connection
from threadframe._models.failures import ReplyTimeout
from threadframe._models.reasoning import visible_partial_text

REPLY_TIMEOUT_FACTOR = 10


def send_request(
    invoke: Callable[[threading.Event], AIMessage],
    cancel: threading.Event,
    timeout_seconds: float,
    on_text: Callable[[str], None] | None,
    *,
    streams: bool,
    may_be_silent: bool,
) -> AIMessage:
    """Sends one request. With `may_be_silent`, only the limit on the whole reply holds.

    `on_text` is given the reply's text so far, in this thread. `invoke` is told when it is abandoned.
    """
    line, began, text = RequestConnection(), time.monotonic(), ""
    reader = _Reader(line.abandoned)

    def work() -> AIMessage:
        # A tracer sees the request as it is. A caller's stream must not: its text has not passed the gate.
        config, callbacks = ensure_config(), current_callbacks(streams=False)
        if streams:
            callbacks.add_handler(reader)
        var_child_runnable_config.set(config | {"callbacks": callbacks})
        current_connection.set(line)
        with suppress(RequestAbandoned):
            return reader.checked(invoke(line.abandoned))
        return AIMessage("")

    reply = start_in_background("request", work)
    reply.add_done_callback(lambda _: reader.pieces.put(None))
    try:
        while (piece := reader.next_piece()) is not None:
            raise_if_cancelled(cancel)
            if not reply.done():
                if not may_be_silent and time.monotonic() > reader.heard_at + timeout_seconds:
                    raise TimeoutError
                if time.monotonic() > began + (longest := REPLY_TIMEOUT_FACTOR * timeout_seconds):
                    raise ReplyTimeout(f"{longest:.0f} s")
            if on_text and piece:
                on_text(visible_partial_text(text := text + piece))
    finally:
        if not reply.done():
            line.hang_up()
    return reply.result()


def current_callbacks(*, streams: bool) -> CallbackManager:
    """Of the running graph's handlers, those that feed a caller's stream, or else all the others."""
    manager = get_callback_manager_for_config(ensure_config())
    for handler in list(manager.handlers):
        if hasattr(handler, "tap_output_iter") != streams:
            manager.remove_handler(handler)
    return manager


class _Reader(BaseCallbackHandler):
    """The two `tap` methods are what makes LangChain stream a reply, where the model can and may."""

    def __init__(self, abandoned: threading.Event) -> None:
        self.abandoned = abandoned
        self.heard_at = time.monotonic()
        self.pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._calls: list[AIMessageChunk] = []

    def tap_output_iter(self, run_id: object, output: Any) -> Any:
        return output

    tap_output_aiter = tap_output_iter

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        if self.abandoned.is_set():
            raise RequestAbandoned
        self.heard_at = time.monotonic()
        message = chunk.message if chunk else AIMessage(token)
        if isinstance(message, AIMessageChunk) and message.tool_call_chunks:
            self._calls.append(message)
        self.pieces.put(str(message.text))

    def next_piece(self) -> str | None:
        """Empty while the model is silent, and None at the end."""
        try:
            return self.pieces.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return ""

    def checked(self, reply: AIMessage) -> AIMessage:
        """LangChain closes the quotes of arguments that broke off, and half of a cell would then run."""
        for call in reduce(add, self._calls).tool_call_chunks if self._calls else ():
            try:
                json.loads(call["args"] or "{}", strict=False)
            except ValueError:
                return reply.model_copy(update={"tool_calls": [], "invalid_tool_calls": [call]})
        return reply

"""Sends one request to a model, and gives it up if it falls silent, goes on too long, or is cancelled."""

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
"""A whole reply may take this many times as long as one silence."""


def send_request(
    invoke: Callable[[threading.Event], AIMessage],
    cancel: threading.Event,
    timeout_seconds: float,
    on_text: Callable[[str], None] | None,
    *,
    streams: bool,
    may_be_silent: bool,
) -> AIMessage:
    """Runs `invoke` in a background thread, and returns its reply.

    `timeout_seconds` limits each silence, unless `may_be_silent`. The limit on the whole reply always holds.
    `on_text` is given the reply's text so far, in this thread. The event that `invoke` is given is set when
    the request is abandoned.
    """
    connection = RequestConnection()
    max_reply_seconds = REPLY_TIMEOUT_FACTOR * timeout_seconds
    deadline = time.monotonic() + max_reply_seconds
    reader = _StreamReader(connection.abandoned)

    def work() -> AIMessage:
        # A tracer sees the request as it is. A caller's stream must not: its text has not passed the gateway.
        config = ensure_config()
        callbacks = current_callbacks(streams=False)
        if streams:
            callbacks.add_handler(reader)
        var_child_runnable_config.set(config | {"callbacks": callbacks})
        current_connection.set(connection)
        with suppress(RequestAbandoned):
            return reader.reject_truncated_calls(invoke(connection.abandoned))
        return AIMessage("")

    reply = start_in_background("request", work)
    reply.add_done_callback(lambda _: reader.pieces.put(None))
    text = ""
    try:
        while (piece := reader.next_piece()) is not None:
            raise_if_cancelled(cancel)
            if not reply.done():
                if not may_be_silent and time.monotonic() > reader.last_token_at + timeout_seconds:
                    raise TimeoutError
                if time.monotonic() > deadline:
                    raise ReplyTimeout(max_reply_seconds)
            if on_text and piece:
                text += piece
                on_text(visible_partial_text(text))
    finally:
        if not reply.done():
            connection.hang_up()
    return reply.result()


def current_callbacks(*, streams: bool) -> CallbackManager:
    """Returns the graph's handlers: with `streams` those that feed a caller's stream, else the rest."""
    manager = get_callback_manager_for_config(ensure_config())
    for handler in list(manager.handlers):
        if hasattr(handler, "tap_output_iter") != streams:
            manager.remove_handler(handler)
    return manager


class _StreamReader(BaseCallbackHandler):
    """A callback handler that passes a streamed reply to the waiting thread, piece by piece.

    The two `tap` methods are what makes LangChain stream a reply, where the model can and may.
    """

    def __init__(self, abandoned: threading.Event) -> None:
        self.abandoned = abandoned
        self.last_token_at = time.monotonic()
        self.pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._tool_call_chunks: list[AIMessageChunk] = []

    def tap_output_iter(self, run_id: object, output: Any) -> Any:
        return output

    tap_output_aiter = tap_output_iter

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        if self.abandoned.is_set():
            raise RequestAbandoned
        self.last_token_at = time.monotonic()
        message = chunk.message if chunk else AIMessage(token)
        if isinstance(message, AIMessageChunk) and message.tool_call_chunks:
            self._tool_call_chunks.append(message)
        self.pieces.put(str(message.text))

    def next_piece(self) -> str | None:
        """Returns the next piece of text: an empty one while the model is silent, and None at the end."""
        try:
            return self.pieces.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return ""

    def reject_truncated_calls(self, reply: AIMessage) -> AIMessage:
        """Returns the reply, with a tool call marked invalid if its arguments broke off.

        LangChain closes the quotes of such arguments, and half of a cell would then run.
        """
        if not self._tool_call_chunks:
            return reply
        for call in reduce(add, self._tool_call_chunks).tool_call_chunks:
            try:
                json.loads(call["args"] or "{}", strict=False)
            except ValueError:
                return reply.model_copy(update={"tool_calls": [], "invalid_tool_calls": [call]})
        return reply

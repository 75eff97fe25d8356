"""The one gate to a model. Whatever a request holds, and whatever comes back, is protected here."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage

from threadframe._background import raise_if_cancelled
from threadframe._models.calls import call_model
from threadframe._models.model import Model
from threadframe._models.reasoning import readable_strings
from threadframe._notices.notice import Notice
from threadframe._privacy.guard import Guard, TextTransform
from threadframe._prompt.request import ModelRequest
from threadframe._prompt.token_meter import TokenMeter
from threadframe._records import Event, ModelCalled
from threadframe._text import join_lines, map_strings
from threadframe._turns import ModelCall, Reply

_LOOKS_A_DOUBLING = 400


@dataclass(frozen=True)
class ModelGateway:
    model: Model
    guard: Guard
    meter: TokenMeter
    count_reply: Callable[[str], int]
    timeout_seconds: float
    cancel: threading.Event
    emit: Callable[[Event], None]
    shows_requests: bool = False

    def ask(
        self, purpose: str, request: ModelRequest, show: Callable[[str], None] | None = None
    ) -> tuple[Reply, list[ModelCall], list[Notice]]:
        """The reply, each call that it took, and what the user should know of it.

        `show` is given the reply as it comes, as far as it is settled, with real values in it.
        """
        raise_if_cancelled(self.cancel)
        protect = self.guard.make_code_protector(request.no_secret)
        messages = [_protected(message, protect) for message in request.messages]
        if self.shows_requests:
            self.emit(ModelCalled(purpose, list(map(_readable, messages)), request.tokens_by_part))
        response = call_model(
            self.model,
            messages,
            tools=request.tools,
            input_estimate=request.tokens,
            count=self.count_reply,
            timeout_seconds=self.timeout_seconds,
            cancel=self.cancel,
            progress=self.emit,
            on_text=_settling(self.guard, show) if show else None,
            **request.options,
        )
        calls = [ModelCall(purpose, self.model.name, usage) for usage in response.calls]
        return self.guard.protect_record(response.reply), calls, list(response.notices)


def _settling(guard: Guard, show: Callable[[str], None]) -> Callable[[str], None]:
    seen = 0

    def on_text(text: str) -> None:
        nonlocal seen
        # Each look reads the whole text, so a long one is looked at in ever larger steps.
        if abs(len(text) - seen) > len(text) // _LOOKS_A_DOUBLING:
            seen = len(text)
            show(guard.reveal(guard.stable_prefix(text).strip()))

    return on_text


def _protected(message: BaseMessage, protect: TextTransform) -> BaseMessage:
    """An innocent message is left alone, with its thoughts. They are signed, so they stay or go whole."""
    text = message.content if isinstance(message.content, str) else str(message.text)
    if not isinstance(message, AIMessage):
        return message if protect(text) == text else message.model_copy(update={"content": protect(text)})
    calls = [call | {"args": map_strings(call["args"], protect)} for call in message.tool_calls]
    words = readable_strings([text, message.content, message.additional_kwargs])
    same = calls == message.tool_calls and all(protect(each) == each for each in words)
    return message if same else AIMessage(protect(text), tool_calls=calls)


def _readable(message: BaseMessage) -> tuple[str, str]:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    written = (f"{call['name']}({json.dumps(call['args'], ensure_ascii=False)})" for call in calls)
    return message.type, join_lines(message.text, *written)

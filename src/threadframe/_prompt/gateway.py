"""The model gateway, which is the only code that calls a model."""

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
from threadframe._prompt.turn_messages import Messages
from threadframe._records import Event, ModelCalled
from threadframe._text import join_lines, map_strings
from threadframe._turns import ModelCall, Reply

_SHOW_STEP_DIVISOR = 400


@dataclass(frozen=True)
class ModelGateway:
    """Sends requests to a model, and hides the private values in each request and in its reply."""

    model: Model
    guard: Guard
    meter: TokenMeter
    count_reply: Callable[[str], int]
    timeout_seconds: float
    cancel: threading.Event
    emit: Callable[[Event], None]
    shows_requests: bool = False
    """Whether each request is emitted as a `ModelCalled` event."""

    def ask(
        self, purpose: str, request: ModelRequest, show: Callable[[str], None] | None = None
    ) -> tuple[Reply, list[ModelCall], list[Notice]]:
        """Sends a request, and returns the reply, each model call that it took, and any warnings.

        `show` is given the reply as it streams, with real values in it, as far as no more text could change
        it.
        """
        raise_if_cancelled(self.cancel)
        protect = self.guard.make_code_protector(request.public_texts)
        messages = [_protect_message(message, protect) for message in request.messages]
        if self.shows_requests:
            self.emit(ModelCalled(purpose, list(map(_role_and_text, messages)), request.tokens_by_part))
        response = call_model(
            self.model,
            messages,
            tools=request.tools,
            input_estimate=request.tokens,
            count=self.count_reply,
            timeout_seconds=self.timeout_seconds,
            cancel=self.cancel,
            progress=self.emit,
            on_text=_show_stable_text(self.guard, show) if show else None,
            **request.options,
        )
        calls = [ModelCall(purpose, self.model.name, usage) for usage in response.calls]
        return self.guard.protect_record(response.reply), calls, list(response.notices)

    def run_task(self, purpose: str, messages: Messages) -> tuple[Reply, list[ModelCall]]:
        """Sends a request with no tools, such as for a summary. The first message is our own fixed text."""
        request = ModelRequest(
            messages, {purpose: self.meter.count_messages(messages)}, public_texts=[messages[0].text]
        )
        reply, calls, _ = self.ask(purpose, request)
        return reply, calls


def _show_stable_text(guard: Guard, show: Callable[[str], None]) -> Callable[[str], None]:
    shown_length = 0

    def on_text(text: str) -> None:
        nonlocal shown_length
        # Each showing reads the whole text, so a long one is shown in ever larger steps.
        if abs(len(text) - shown_length) > len(text) // _SHOW_STEP_DIVISOR:
            shown_length = len(text)
            show(guard.reveal(guard.stable_prefix(text).strip()))

    return on_text


def _protect_message(message: BaseMessage, protect: TextTransform) -> BaseMessage:
    """Returns the message with its private values hidden.

    One that has none is left alone, with its reasoning. That is signed, so it stays or goes whole.
    """
    text = message.content if isinstance(message.content, str) else str(message.text)
    protected = protect(text)
    if not isinstance(message, AIMessage):
        return message if protected == text else message.model_copy(update={"content": protected})
    calls = [call | {"args": map_strings(call["args"], protect)} for call in message.tool_calls]
    strings = readable_strings([text, message.content, message.additional_kwargs])
    is_clean = calls == message.tool_calls and all(protect(string) == string for string in strings)
    return message if is_clean else AIMessage(protected, tool_calls=calls)


def _role_and_text(message: BaseMessage) -> tuple[str, str]:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    written = (f"{call['name']}({json.dumps(call['args'], ensure_ascii=False)})" for call in calls)
    return message.type, join_lines(message.text, *written)

"""Calls a model, with our own deadline, retries and accounting."""

from __future__ import annotations

import contextlib
import json
import math
import random
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from threadframe._background import raise_if_cancelled, wait_in_steps
from threadframe._errors import AnalystError
from threadframe._models.attempt import send_request
from threadframe._models.cancellation import track_connections
from threadframe._models.failures import RequestFailure, client_secrets, diagnose, redact_exception_chain
from threadframe._models.messages import (
    GEMINI_PROVIDER,
    message_to_reply,
    with_cache_breakpoints,
    with_literal_results,
)
from threadframe._models.model import Model
from threadframe._models.openai_compat import adapt_openai_client
from threadframe._models.reasoning import (
    drop_thoughts,
    has_thoughts,
    is_unparsed_tool_call,
    with_blank_reasoning,
    with_blank_signatures,
)
from threadframe._notices import models
from threadframe._notices.notice import Notice
from threadframe._records import Progress, Usage
from threadframe._turns import Reply

MAX_RETRIES = {"none": 0, "wait": 3, "repeat": 1, "drop thoughts": 1, "add thoughts": 1, "use responses": 1}
FIRST_WAIT_SECONDS = 1.0
# Long enough for a per-minute quota. It bounds the sum of one call's waits.
MAX_WAIT_SECONDS = 90.0
CUT_OFF_REASONS = ("length", "max_tokens")
BLOCKED_REASONS = (
    "refusal",
    "content_filter",
    "safety",
    "recitation",
    "prohibited_content",
    "blocklist",
    "spii",
)

Chat = Runnable[LanguageModelInput, AIMessage]

_schemas: dict[int, dict[str, Any]] = {}


@dataclass(frozen=True)
class Response:
    """A model's reply, with the usage of each request that got a response. The last is the reply's own."""

    reply: Reply
    calls: tuple[Usage, ...]
    notices: tuple[Notice, ...] = ()


def call_model(
    model: Model,
    messages: Sequence[BaseMessage],
    *,
    tools: Sequence[BaseTool] = (),
    input_estimate: int,
    count: Callable[[str], int],
    timeout_seconds: float,
    cancel: threading.Event,
    progress: Callable[[Progress], None],
    on_text: Callable[[str], None] | None = None,
    **options: Any,
) -> Response:
    """Calls the model until it gives a reply with text or tool calls, or raises ModelError or Cancelled.

    `timeout_seconds` bounds each silence. `on_text` is given the text so far, which a retry starts again.
    `input_estimate` and `count` stand in for the usage if the server reports none.
    """
    model.load(progress, cancel)
    track_connections(model.chat)
    calls: list[Usage] = []
    retries: Counter[str] = Counter()
    waited_seconds = 0.0
    streams = model.streams and bool(on_text or model.streams_by_default)
    streaming_refused = False
    silence_seconds = timeout_seconds if model.has_deadline else math.inf
    # Ollama sends nothing while its model writes a tool call, however long that takes.
    may_be_silent = bool(tools) and model.is_from("langchain_ollama")

    def invoke(abandoned: threading.Event) -> AIMessage:
        chat = _bind_tools(
            adapt_openai_client(model.chat, uses_responses_api=model.wants_responses_api), tools
        )
        return chat.invoke(_adapt_messages(messages, model, tools), **model.options(abandoned) | options)

    cause: Exception | None = None
    while True:
        raise_if_cancelled(cancel)
        if cause:
            # It is in a cycle with its frames, which would hold the turn's variables until a collection.
            cause.__traceback__ = None
            cause = None
        try:
            raw = send_request(
                invoke, cancel, silence_seconds, on_text, streams=streams, may_be_silent=may_be_silent
            )
            reply = message_to_reply(raw, messages)
        except AnalystError:
            raise
        except Exception as error:
            secrets = client_secrets(model.chat)
            cause = error
            failure = diagnose(error, model.name, secrets)
            redact_exception_chain(error, secrets)
            if streams and failure.refuses_streaming:
                streams = False
                streaming_refused = True
                continue
        else:
            if streaming_refused:
                model.streams = False
            calls.append(_usage(model, reply, input_estimate, count))
            flaw = None if model.allows_empty_reply else _check_reply(raw, reply, messages, model, streams)
            if flaw is None:
                return Response(reply, tuple(calls), _notices(raw))
            failure = flaw
            # A compatible server may never mark the end of a stream, so only a whole reply can tell.
            if reply.provider == "openai" and not _finish_reason(raw):
                streams = False

        if on_text:
            on_text("")
        retries[failure.remedy] += 1
        if retries[failure.remedy] > MAX_RETRIES[failure.remedy]:
            raise failure.to_error() from cause
        if failure.remedy == "drop thoughts":
            if not any(map(has_thoughts, messages)):
                raise failure.to_error() from cause
            messages = drop_thoughts(messages)
        elif failure.remedy == "add thoughts":
            model.wants_reasoning = True
        elif failure.remedy == "use responses":
            model.wants_responses_api = True
        wait = _wait_seconds(failure, retries["wait"])
        waited_seconds += wait
        if waited_seconds > MAX_WAIT_SECONDS:
            raise failure.to_error() from cause
        when = f" in {wait:.0f} s" if wait >= 1 else ""
        progress(Progress(f"{failure.cause.message}. Trying again{when}."))
        wait_in_steps(cancel.wait, wait)


def _wait_seconds(failure: RequestFailure, retry: int) -> float:
    if failure.remedy != "wait":
        return 0.0
    if failure.wait_seconds is not None:
        return failure.wait_seconds
    # The random part keeps callers that failed together from coming back together.
    return FIRST_WAIT_SECONDS * 2.0 ** (retry - 1) * random.uniform(1, 1.25)


def _adapt_messages(
    messages: Sequence[BaseMessage], model: Model, tools: Sequence[BaseTool]
) -> Sequence[BaseMessage]:
    """Returns the messages in the form that this model's provider needs."""
    if model.is_from("langchain_google_"):
        return with_blank_signatures(with_literal_results(messages))
    # Writing to the cache costs extra, and a request without tools, such as a summary's, is sent only once.
    caches_itself = "cache_control" in getattr(model.chat, "model_kwargs", {})
    if tools and model.is_from("langchain_anthropic") and not caches_itself:
        return with_cache_breakpoints(messages)
    return with_blank_reasoning(messages) if model.wants_reasoning else messages


def _bind_tools(chat: BaseChatModel, tools: Sequence[BaseTool]) -> Chat:
    if not tools:
        return chat
    # LangChain's own integrations all take a ready schema. A developer's class may expect the tools.
    takes_schemas = type(chat).bind_tools.__module__.startswith("langchain_")
    with contextlib.suppress(NotImplementedError):
        return chat.bind_tools([_tool_schema(tool) for tool in tools] if takes_schemas else list(tools))
    return chat


def _tool_schema(tool: BaseTool) -> dict[str, Any]:
    """Returns a copy of a tool's schema. Deriving one takes milliseconds, so it is kept with the tool."""
    if id(tool) not in _schemas:
        _schemas[id(tool)] = convert_to_openai_tool(tool)
        weakref.finalize(tool, _schemas.pop, id(tool), None)
    copy: dict[str, Any] = json.loads(json.dumps(_schemas[id(tool)], default=str))
    return copy


def _finish_reason(reply: AIMessage) -> str:
    keys = ("finish_reason", "stop_reason", "done_reason", "normalized_finish_reason")
    reason = next(filter(None, map(reply.response_metadata.get, keys)), "")
    if reason == "incomplete":  # The Responses API gives the cause separately.
        reason = reply.response_metadata.get("normalized_finish_reason", reason)
    return str(getattr(reason, "value", reason)).lower()


def _check_reply(
    raw: AIMessage, reply: Reply, sent: Sequence[BaseMessage], model: Model, streamed: bool
) -> RequestFailure | None:
    """Returns why a reply is unusable, if it is. Providers report these in a normal response."""
    name = model.name
    reason = _finish_reason(raw)
    feedback = raw.response_metadata.get("prompt_feedback")
    if isinstance(feedback, dict) and (block_reason := feedback.get("block_reason")):
        cause = models.PROMPT_BLOCKED(model=name, reason=str(getattr(block_reason, "value", block_reason)))
        return RequestFailure(cause, models.REWORD())
    if reason in BLOCKED_REASONS or raw.additional_kwargs.get("refusal"):
        cause = models.ANSWER_BLOCKED(model=name, reason=reason.upper() or "REFUSAL")
        return RequestFailure(cause, models.REWORD())
    sent_texts = (str(message.text) for message in sent)
    has_unparsed_call = not reply.calls and is_unparsed_tool_call(reply.text, sent_texts)
    if raw.invalid_tool_calls or has_unparsed_call or reason == "malformed_function_call":
        return RequestFailure(models.MALFORMED_CALL(model=name), models.ASK_OR_SWITCH(), "repeat")
    if not reason and _expects_finish_reason(model, reply, streamed):
        return RequestFailure(models.BROKE_OFF(model=name), models.ASK_AGAIN(), "repeat")
    if reply.calls or reply.text.strip():
        return None
    if reason in CUT_OFF_REASONS:
        return RequestFailure(models.EMPTY_AT_LIMIT(model=name), models.NARROW(), "repeat")
    if reason in ("", "stop"):
        cause = models.EMPTY_REPLY(model=name)
    else:
        cause = models.EMPTY_WITH_REASON(model=name, reason=reason.upper())
    return RequestFailure(cause, models.ASK_OR_REWORD(), "repeat")


def _expects_finish_reason(model: Model, reply: Reply, streamed: bool) -> bool:
    """Whether a whole reply of this kind always comes with the reason why it ended."""
    if streamed and (model.is_from("langchain_anthropic") or model.is_from("langchain_ollama")):
        return True
    return bool(reply.text) and (
        reply.provider == GEMINI_PROVIDER or (streamed and reply.provider == "openai")
    )


def _notices(raw: AIMessage) -> tuple[Notice, ...]:
    if _finish_reason(raw) in CUT_OFF_REASONS:
        return (models.ANSWER_CUT(),)
    return ()


def _usage(model: Model, reply: Reply, input_estimate: int, count: Callable[[str], int]) -> Usage:
    input_tokens, output_tokens, cached_tokens, _ = reply.tokens or (0, 0, 0, 0)
    # No request is empty, so zero input is a server's way of reporting nothing.
    estimated = not input_tokens
    if estimated:
        calls = (call.tool + json.dumps(call.args, ensure_ascii=False) for call in reply.calls)
        input_tokens = input_estimate
        output_tokens = count(reply.text + "".join(calls))
        cached_tokens = 0
    cost = model.cost_usd(reply.model, input_tokens, cached_tokens, output_tokens)
    return Usage(input_tokens, output_tokens, cached_tokens, 1, cost, estimated)

"""One request to a model, with our own deadline, retries and accounting."""

from __future__ import annotations

import contextlib
import json
import math
import random
import re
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

from threadframe._background import raise_if_cancelled
from threadframe._errors import AnalystError, ModelError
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
from threadframe._notices.notice import Notice
from threadframe._records import Progress, Usage
from threadframe._turns import Reply

RETRIES = {"none": 0, "wait": 3, "repeat": 1, "drop thoughts": 1, "add thoughts": 1, "use responses": 1}
FIRST_WAIT_SECONDS = 1.0
# Long enough for a per-minute quota. It bounds the sum of one call's waits.
MAX_WAIT_SECONDS = 90.0
CUT_OFF = ("length", "max_tokens")
BLOCKED = ("refusal", "content_filter", "safety", "recitation", "prohibited_content", "blocklist", "spii")

Chat = Runnable[LanguageModelInput, AIMessage]

_ABOUT_STREAMS = re.compile(r"\bstream(s|ed|ing|_options)?\b", re.IGNORECASE)
_schemas: dict[int, dict[str, Any]] = {}


@dataclass(frozen=True)
class Response:
    """`calls` has one entry for each request that got a response. The last belongs to `reply`."""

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
    """Returns a reply with text or calls in it, or raises ModelError or Cancelled.

    `timeout_seconds` bounds each silence. `on_text` is given the text so far, which a retry starts again.
    """
    model.load(progress, cancel)
    track_connections(model.chat)
    calls: list[Usage] = []
    retries: Counter[str] = Counter()
    waited, streams, refused = 0.0, model.streams and bool(on_text or model.streams_by_default), False

    # Ollama sends nothing while its model writes a tool call, however long that takes.
    may_be_silent = bool(tools) and model.is_from("langchain_ollama")

    def invoke(abandoned: threading.Event) -> AIMessage:
        chat = _bind(adapt_openai_client(model.chat, uses_responses_api=model.wants_responses_api), tools)
        return chat.invoke(_as_wanted(messages, model, tools), **model.options(abandoned) | options)

    cause: Exception | None = None
    while True:
        raise_if_cancelled(cancel)
        if cause:
            # It is in a cycle with its frames, which would hold the turn's variables until a collection.
            cause.__traceback__, cause = None, None
        try:
            seconds = timeout_seconds if model.has_deadline else math.inf
            raw = send_request(invoke, cancel, seconds, on_text, streams=streams, may_be_silent=may_be_silent)
            reply = message_to_reply(raw, messages)
        except AnalystError:
            raise
        except Exception as error:
            secrets = client_secrets(model.chat)
            cause, failure = error, diagnose(error, model.name, secrets)
            redact_exception_chain(error, secrets)
            if streams and failure.remedy == "none" and _ABOUT_STREAMS.search(failure.cause):
                # Some servers refuse to stream, or to stream tool calls.
                streams, refused = False, True
                continue
        else:
            model.streams &= not refused
            calls.append(_usage(model, reply, input_estimate, count))
            flaw = None if model.allows_empty_reply else _flaw(raw, reply, messages, model, streams)
            if flaw is None:
                return Response(reply, tuple(calls), _notices(raw))
            failure = flaw
            # A compatible server may never mark the end of a stream, so only a whole reply can tell.
            streams &= reply.provider != "openai" or bool(_finish_reason(raw))

        if on_text:
            on_text("")
        retries[failure.remedy] += 1
        if retries[failure.remedy] > RETRIES[failure.remedy]:
            raise ModelError(str(failure)) from cause
        if failure.remedy == "drop thoughts":
            if not any(map(has_thoughts, messages)):
                raise ModelError(str(failure)) from cause
            messages = drop_thoughts(messages)
        model.wants_reasoning |= failure.remedy == "add thoughts"
        model.wants_responses_api |= failure.remedy == "use responses"
        wait = _wait_seconds(failure, retries["wait"])
        waited += wait
        if waited > MAX_WAIT_SECONDS:
            raise ModelError(str(failure)) from cause
        progress(Progress(f"{failure.cause}. Trying again{f' in {wait:.0f} s' if wait >= 1 else ''}."))
        cancel.wait(wait)


def _wait_seconds(failure: RequestFailure, retry: int) -> float:
    if failure.remedy != "wait":
        return 0.0
    if failure.wait_seconds is not None:
        return failure.wait_seconds
    # The random part keeps callers that failed together from coming back together.
    return FIRST_WAIT_SECONDS * 2.0 ** (retry - 1) * random.uniform(1, 1.25)


def _as_wanted(
    messages: Sequence[BaseMessage], model: Model, tools: Sequence[BaseTool]
) -> Sequence[BaseMessage]:
    if model.is_from("langchain_google_"):
        return with_blank_signatures(with_literal_results(messages))
    # Writing to the cache costs extra, and a request without tools, such as a summary's, is sent only once.
    caches_itself = "cache_control" in getattr(model.chat, "model_kwargs", {})
    if tools and model.is_from("langchain_anthropic") and not caches_itself:
        return with_cache_breakpoints(messages)
    return with_blank_reasoning(messages) if model.wants_reasoning else messages


def _bind(chat: BaseChatModel, tools: Sequence[BaseTool]) -> Chat:
    if not tools:
        return chat
    # LangChain's own integrations all take a ready schema. A developer's class may expect the tools.
    takes_schemas = type(chat).bind_tools.__module__.startswith("langchain_")
    with contextlib.suppress(NotImplementedError):
        return chat.bind_tools([_schema(tool) for tool in tools] if takes_schemas else list(tools))
    return chat


def _schema(tool: BaseTool) -> dict[str, Any]:
    """Deriving a schema takes milliseconds, so it is kept for as long as the tool lives."""
    if id(tool) not in _schemas:
        _schemas[id(tool)] = convert_to_openai_tool(tool)
        weakref.finalize(tool, _schemas.pop, id(tool), None)
    copy: dict[str, Any] = json.loads(json.dumps(_schemas[id(tool)], default=str))
    return copy


def _finish_reason(reply: AIMessage) -> str:
    keys = ("finish_reason", "stop_reason", "done_reason", "normalized_finish_reason")
    reason = next(filter(None, map(reply.response_metadata.get, keys)), "")
    if reason == "incomplete":  # The Responses API gives the cause apart.
        reason = reply.response_metadata.get("normalized_finish_reason", reason)
    return str(getattr(reason, "value", reason)).lower()


def _flaw(
    raw: AIMessage, reply: Reply, sent: Sequence[BaseMessage], model: Model, streamed: bool
) -> RequestFailure | None:
    """Providers report these with a normal response, not an error."""
    name, reason = model.name, _finish_reason(raw)
    feedback = raw.response_metadata.get("prompt_feedback")
    if isinstance(feedback, dict) and (block := feedback.get("block_reason")):
        return RequestFailure(
            f"{name} blocked the prompt ({getattr(block, 'value', block)})", "Reword the question"
        )
    if reason in BLOCKED or raw.additional_kwargs.get("refusal"):
        return RequestFailure(
            f"{name} blocked its answer ({reason.upper() or 'REFUSAL'})", "Reword the question"
        )
    written = not reply.calls and is_unparsed_tool_call(reply.text, (str(message.text) for message in sent))
    if raw.invalid_tool_calls or written or reason == "malformed_function_call":
        return RequestFailure(
            f"{name} wrote a malformed tool call", "Ask again, or use another model", "repeat"
        )
    if not reason and _says_when_it_ends(model, reply, streamed):
        return RequestFailure(f"The reply of {name} broke off", "Ask again", "repeat")
    if reply.calls or reply.text.strip():
        return None
    if reason in CUT_OFF:
        cause = f"{name} reached its output limit and gave an empty reply"
        return RequestFailure(cause, "Ask a narrower question", "repeat")
    why = f" ({reason.upper()})" if reason not in ("", "stop") else ""
    return RequestFailure(f"{name} gave an empty reply{why}", "Ask again, or reword the question", "repeat")


def _says_when_it_ends(model: Model, reply: Reply, streamed: bool) -> bool:
    """Whether a whole reply of this kind always comes with the reason why it ended."""
    if streamed and (model.is_from("langchain_anthropic") or model.is_from("langchain_ollama")):
        return True
    return bool(reply.text) and (
        reply.provider == GEMINI_PROVIDER or (streamed and reply.provider == "openai")
    )


def _notices(raw: AIMessage) -> tuple[Notice, ...]:
    if _finish_reason(raw) in CUT_OFF:
        return (Notice("answer_cut", "The reply was cut off at the model's output limit."),)
    return ()


def _usage(model: Model, reply: Reply, input_estimate: int, count: Callable[[str], int]) -> Usage:
    sent, written, cached, _ = reply.tokens or (0, 0, 0, 0)
    # No request is empty, so zero input is a server's way of reporting nothing.
    if estimated := not sent:
        calls = (call.tool + json.dumps(call.args, ensure_ascii=False) for call in reply.calls)
        sent, written, cached = input_estimate, count(reply.text + "".join(calls)), 0
    return Usage(sent, written, cached, 1, model.cost_usd(reply.model, sent, cached, written), estimated)

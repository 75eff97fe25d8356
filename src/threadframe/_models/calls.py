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

from threadframe._background import check
from threadframe._errors import AnalystError, ModelError
from threadframe._models.failures import Failure, diagnose, scrub_chain, secrets_of
from threadframe._models.messages import GEMINI, is_signed, reply_of, unsigned, with_literal_results
from threadframe._models.model import Model
from threadframe._models.sending import send
from threadframe._records import Notice, Progress, Usage
from threadframe._turns import Reply

RETRIES = {"none": 0, "wait": 3, "repeat": 1, "unsign": 1}
FIRST_WAIT_SECONDS = 1.0
# Long enough for a per-minute quota. It bounds the sum of one call's waits.
MAX_WAIT_SECONDS = 90.0
CUT_OFF = ("length", "max_tokens")
BLOCKED = ("refusal", "content_filter", "safety", "recitation", "prohibited_content", "blocklist", "spii")

Chat = Runnable[LanguageModelInput, AIMessage]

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

    `timeout_seconds` bounds each attempt. `on_text` is given the text so far, which a retry starts again.
    """
    model.load(progress, cancel)
    request = with_literal_results(messages) if _is_gemini(model.chat) else unsigned(messages)
    calls: list[Usage] = []
    retries: Counter[str] = Counter()
    waited, streams = 0.0, model.streams

    def invoke(abandoned: threading.Event) -> AIMessage:
        chat = model.chat
        if on_text and streams and getattr(chat, "stream_usage", False) is None:
            # OpenAI's client does not ask another server for a streamed reply's usage unless it is told to.
            chat = chat.model_copy(update={"stream_usage": True})
        return _bind(chat, tools).invoke(request, **model.options(abandoned) | options)

    while True:
        check(cancel)
        cause: Exception | None = None
        try:
            raw = send(
                invoke,
                cancel,
                timeout_seconds if model.has_deadline else math.inf,
                on_text if streams else None,
            )
            reply = reply_of(raw, messages)
        except AnalystError:
            raise
        except Exception as error:
            secrets = secrets_of(model.chat)
            cause, failure = error, diagnose(error, model.name, secrets)
            scrub_chain(error, secrets)
            if on_text and streams and failure.remedy == "none" and re.search(r"(?i)\bstream", failure.cause):
                # Some servers refuse to stream, or to stream tool calls.
                streams = False
                continue
        else:
            model.streams &= streams
            calls.append(_usage(model, reply, input_estimate, count))
            flaw = None if model.may_say_nothing else _flaw(raw, reply, model.name)
            if flaw is None:
                return Response(reply, tuple(calls), _notices(raw))
            failure = flaw

        if on_text:
            on_text("")
        retries[failure.remedy] += 1
        if retries[failure.remedy] > RETRIES[failure.remedy]:
            raise ModelError(str(failure)) from cause
        if failure.remedy == "unsign":
            if not any(map(is_signed, request)):
                raise ModelError(str(failure)) from cause
            request = unsigned(request)
        wait = _wait_seconds(failure, retries["wait"])
        waited += wait
        if waited > MAX_WAIT_SECONDS:
            raise ModelError(str(failure)) from cause
        progress(Progress(f"{failure.cause}. Trying again{f' in {wait:.0f} s' if wait >= 1 else ''}."))
        cancel.wait(wait)


def _wait_seconds(failure: Failure, retry: int) -> float:
    if failure.remedy != "wait":
        return 0.0
    if failure.wait_seconds is not None:
        return failure.wait_seconds
    # The random part keeps callers that failed together from coming back together.
    return FIRST_WAIT_SECONDS * 2.0 ** (retry - 1) * random.uniform(1, 1.25)


def _is_gemini(chat: BaseChatModel) -> bool:
    # By module, so that the slow import is left to those who use it.
    return any(kind.__module__.startswith("langchain_google_") for kind in type(chat).__mro__)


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
    return str(getattr(reason, "value", reason)).lower()


def _flaw(raw: AIMessage, reply: Reply, name: str) -> Failure | None:
    """Providers report these with a normal response, not an error."""
    reason = _finish_reason(raw)
    feedback = raw.response_metadata.get("prompt_feedback")
    if isinstance(feedback, dict) and (block := feedback.get("block_reason")):
        return Failure(f"{name} blocked the prompt ({getattr(block, 'value', block)})", "Reword the question")
    if reason in BLOCKED or raw.additional_kwargs.get("refusal"):
        return Failure(f"{name} blocked its answer ({reason.upper() or 'REFUSAL'})", "Reword the question")
    if raw.invalid_tool_calls or reason == "malformed_function_call":
        return Failure(f"{name} wrote a malformed tool call", "Ask again, or use another model", "repeat")
    if not reason and raw.response_metadata.get("model_provider") == GEMINI and reply.text:
        return Failure(f"The reply of {name} broke off", "Ask again", "repeat")
    if reply.calls or reply.text.strip():
        return None
    if reason in CUT_OFF:
        cause = f"{name} reached its output limit and gave an empty reply"
        return Failure(cause, "Ask a narrower question", "repeat")
    why = f" ({reason.upper()})" if reason not in ("", "stop") else ""
    return Failure(f"{name} gave an empty reply{why}", "Ask again, or reword the question", "repeat")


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

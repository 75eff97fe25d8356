"""One request to a model, with our own deadline, retries and accounting."""

from __future__ import annotations

import contextlib
import json
import random
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from threadframe._errors import AnalystError, ModelError
from threadframe._models.choose import Model
from threadframe._models.failures import Failure, diagnose, scrub_chain, secrets_of
from threadframe._models.local.chat import LocalChat
from threadframe._models.messages import (
    GEMINI,
    hidden_tokens,
    is_signed,
    storable,
    unsigned,
    with_literal_results,
)
from threadframe._models.prices import cost_usd
from threadframe._models.waiting import check, run_detached
from threadframe._records import Notice, Progress, Usage

__all__ = ["Reply", "call_model", "hidden_tokens"]

RETRIES = {"none": 0, "wait": 3, "repeat": 1, "unsign": 1}
FIRST_WAIT_SECONDS = 1.0
# Long enough for a per-minute quota. It bounds the sum of one call's waits.
MAX_WAIT_SECONDS = 90.0
CUT_OFF = ("length", "max_tokens")
BLOCKED = ("refusal", "content_filter", "safety", "recitation", "prohibited_content", "blocklist", "spii")

Chat = Runnable[LanguageModelInput, AIMessage]

_schemas: dict[int, dict[str, Any]] = {}


@dataclass(frozen=True)
class Reply:
    """`calls` has one entry for each request that got a response. The last belongs to `message`."""

    message: AIMessage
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
    **options: Any,
) -> Reply:
    """Returns a reply with text or calls in it, or raises ModelError or Cancelled.

    `timeout_seconds` bounds each attempt. An embedded model is bounded by `max_tokens` instead, and
    its reply may be empty, since a prefill can already be the whole answer.
    """
    if isinstance(model.chat, LocalChat):
        model.chat.load(progress, cancel)
        options["cancel"] = cancel
    request = with_literal_results(messages) if _is_gemini(model.chat) else unsigned(messages)
    calls: list[Usage] = []
    retries: Counter[str] = Counter()
    waited = 0.0
    while True:
        check(cancel)
        cause: Exception | None = None
        try:
            chat = _bind(model.chat, tools)
            if isinstance(model.chat, LocalChat):
                raw = chat.invoke(request, **options)
            else:
                # Clients time each read, not the whole request, and cannot be cancelled.
                raw = run_detached(partial(chat.invoke, request, **options), cancel, timeout_seconds)
            message = storable(raw, messages)
        except AnalystError:
            raise
        except Exception as error:
            secrets = secrets_of(model.chat)
            cause, failure = error, diagnose(error, model.name, secrets)
            scrub_chain(error, secrets)
        else:
            calls.append(_usage(model, message, input_estimate, count))
            flaw = None if model.embedded else _flaw(raw, message, model.name)
            if flaw is None:
                return Reply(message, tuple(calls), _notices(raw))
            failure = flaw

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


def _flaw(raw: AIMessage, message: AIMessage, name: str) -> Failure | None:
    """Providers report these with a normal response, not an error."""
    reason = _finish_reason(raw)
    feedback = raw.response_metadata.get("prompt_feedback")
    if isinstance(feedback, dict) and (block := feedback.get("block_reason")):
        return Failure(f"{name} blocked the prompt ({getattr(block, 'value', block)})", "Reword the question")
    if reason in BLOCKED or raw.additional_kwargs.get("refusal"):
        return Failure(f"{name} blocked its answer ({reason.upper() or 'REFUSAL'})", "Reword the question")
    if raw.invalid_tool_calls or reason == "malformed_function_call":
        return Failure(f"{name} wrote a malformed tool call", "Ask again, or use another model", "repeat")
    if not reason and raw.response_metadata.get("model_provider") == GEMINI and message.text:
        return Failure(f"The reply of {name} broke off", "Ask again", "repeat")
    if message.tool_calls or message.text.strip():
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


def _usage(model: Model, message: AIMessage, input_estimate: int, count: Callable[[str], int]) -> Usage:
    reported = message.usage_metadata
    # No request is empty, so zero input is a server's way of reporting nothing.
    estimated = not (reported and reported["input_tokens"])
    if reported and not estimated:
        input_tokens, output_tokens = reported["input_tokens"], reported["output_tokens"]
        cached_tokens = reported["input_token_details"]["cache_read"]
    else:
        calls = (call["name"] + json.dumps(call["args"], ensure_ascii=False) for call in message.tool_calls)
        input_tokens, output_tokens, cached_tokens = input_estimate, count(message.text + "".join(calls)), 0
    cost: float | None = 0.0
    if not model.embedded:
        # An alias or a retired name is billed as the model that served it.
        names = (message.response_metadata.get("model_name", ""), model.name)
        costs = (
            cost_usd(name, input_tokens, cached_tokens, output_tokens, on=date.today()) for name in names
        )
        cost = next((known for known in costs if known is not None), None)
    return Usage(input_tokens, output_tokens, cached_tokens, 1, cost, estimated)

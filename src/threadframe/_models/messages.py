"""Between a provider's messages and our records, in a shape that any store and any provider accepts."""

from __future__ import annotations

import json
import math
import uuid
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, UsageMetadata
from langchain_core.messages.tool import tool_call

from threadframe._models.reasoning import CALL_SIGNATURES_KEY, has_reasoning, strip_think_tags, text_signature
from threadframe._turns import Reply, ToolCall

GEMINI_PROVIDER = "google_genai"


def message_to_reply(message: AIMessage, history: Sequence[BaseMessage]) -> Reply:
    """The text, calls, Gemini's signatures and usage, as plain JSON values, and any other reasoning."""
    used = {call["id"] for old in history if isinstance(old, AIMessage) for call in old.tool_calls}
    signatures = dict(message.additional_kwargs.get(CALL_SIGNATURES_KEY) or {})
    calls = []
    for call in message.tool_calls:
        call_id = call["id"] if call["id"] and call["id"] not in used else new_call_id()
        used.add(call_id)
        calls.append(ToolCall(call_id, call["name"], _plain(call["args"]), signatures.pop(call["id"], "")))
    text, about = _plain(strip_think_tags(str(message.text))), message.response_metadata
    provider = _plain(str(about.get("model_provider") or ""))
    return Reply(
        text,
        tuple(calls),
        signature=text_signature(message) if text else "",
        provider=provider,
        model=_plain(str(about.get("model_name") or "")),
        tokens=_tokens(message.usage_metadata),
        original=_original(message, calls)
        if provider != GEMINI_PROVIDER and has_reasoning(message)
        else None,
    )


def reply_to_message(reply: Reply) -> AIMessage:
    calls = [tool_call(name=call.tool, args=call.args, id=call.id) for call in reply.calls]
    if isinstance(reply.original, AIMessage):
        return reply.original.model_copy(update={"tool_calls": calls})
    signed = {"type": "text", "text": reply.text, "extras": {"signature": reply.signature}}
    signatures = {call.id: call.signature for call in reply.calls if call.signature}
    about = {"model_provider": reply.provider, "model_name": reply.model}
    return AIMessage(
        [signed] if reply.signature else reply.text,
        tool_calls=calls,
        additional_kwargs={CALL_SIGNATURES_KEY: signatures} if signatures else {},
        response_metadata={name: value for name, value in about.items() if value},
        usage_metadata=_usage(*reply.tokens) if reply.tokens else None,
    )


def with_literal_results(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Gemini's client parses a result that looks like JSON: 1.10 turns into 1.1, and NaN into a bad request.

    It passes an object on as it is, so each result is wrapped in one.
    """
    return [
        message.model_copy(update={"content": json.dumps({"output": message.content}, ensure_ascii=False)})
        if isinstance(message, ToolMessage) and isinstance(message.content, str)
        else message
        for message in messages
    ]


def with_cache_breakpoints(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Marks the prefixes that Anthropic should cache, since it caches none unasked.

    They end at the system prompt, at the finished turns and at the last message. The last alone would not
    do: the context beside a question is gone by the next turn, so that prefix never comes again.
    """
    question = max(
        (at for at, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0
    )
    marked = list(messages)
    for at in {0, max(question - 1, 0), len(messages) - 1}:
        if isinstance(text := messages[at].content, str) and text.strip():
            block = {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
            marked[at] = messages[at].model_copy(update={"content": [block]})
    return marked


def new_call_id() -> str:
    # Nine letters and digits is the one form that every provider takes; Mistral takes no other.
    return uuid.uuid4().hex[:9]


def _original(message: AIMessage, calls: Sequence[ToolCall]) -> AIMessage:
    """Without any second copy of a call whose id was replaced. The client makes it again from ours."""
    content, old = message.content, [call["id"] for call in message.tool_calls]
    if isinstance(content, list) and old != [call.id for call in calls]:
        content = [b for b in content if isinstance(b, str) or b.get("call_id", b.get("id", ...)) not in old]
    beside = {k: v for k, v in message.additional_kwargs.items() if k not in ("tool_calls", "function_call")}
    return AIMessage(
        _plain(content),
        additional_kwargs=_plain(beside),
        response_metadata=message.response_metadata,
        usage_metadata=message.usage_metadata,
    )


def _tokens(usage: UsageMetadata | None) -> tuple[int, int, int, int] | None:
    if not usage:
        return None
    cached = usage.get("input_token_details", {}).get("cache_read") or 0
    thought = usage.get("output_token_details", {}).get("reasoning") or 0
    return usage["input_tokens"], usage["output_tokens"], cached, thought


def _usage(sent: int, written: int, cached: int, thought: int) -> UsageMetadata:
    return UsageMetadata(
        input_tokens=sent,
        output_tokens=written,
        total_tokens=sent + written,
        input_token_details={"cache_read": cached},
        output_token_details={"reasoning": thought},
    )


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        # A lone surrogate can be neither stored nor sent.
        return value.encode("utf-8", "replace").decode()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Integral):
        return int(value) if abs(int(value)) < 2**63 else str(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {_plain(str(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _plain(str(value))

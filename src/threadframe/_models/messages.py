"""Between a provider's messages and our records, in a shape that any store and any provider accepts."""

from __future__ import annotations

import json
import math
import re
import uuid
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, UsageMetadata

from threadframe._turns import Reply, ToolCall

CALL_SIGNATURES = "__gemini_function_call_thought_signatures__"
GEMINI = "google_genai"

# Reasoning models on servers that do not split it off write their thoughts ahead of the answer.
_LEADING_THOUGHTS = re.compile(r"\A\s*<think>.*?(</think>\s*|\Z)", re.DOTALL)


def reply_of(message: AIMessage, history: Sequence[BaseMessage]) -> Reply:
    """Only the text, calls, Gemini's signatures and usage, as plain JSON values."""
    used = {call["id"] for old in history if isinstance(old, AIMessage) for call in old.tool_calls}
    signatures = dict(message.additional_kwargs.get(CALL_SIGNATURES) or {})
    calls = []
    for call in message.tool_calls:
        call_id = call["id"] if call["id"] and call["id"] not in used else new_call_id()
        used.add(call_id)
        calls.append(ToolCall(call_id, call["name"], _plain(call["args"]), signatures.pop(call["id"], "")))
    text, about = without_thoughts(str(message.text)), message.response_metadata
    return Reply(
        text,
        tuple(calls),
        signature=_text_signature(message) if text else "",
        provider=_plain(str(about.get("model_provider") or "")),
        model=_plain(str(about.get("model_name") or "")),
        tokens=_tokens(message.usage_metadata),
    )


def message_of(reply: Reply) -> AIMessage:
    signed = {"type": "text", "text": reply.text, "extras": {"signature": reply.signature}}
    signatures = {call.id: call.signature for call in reply.calls if call.signature}
    about = {"model_provider": reply.provider, "model_name": reply.model}
    return AIMessage(
        [signed] if reply.signature else reply.text,
        tool_calls=[{"name": call.tool, "args": call.args, "id": call.id} for call in reply.calls],
        additional_kwargs={CALL_SIGNATURES: signatures} if signatures else {},
        response_metadata={name: value for name, value in about.items() if value},
        usage_metadata=_usage(*reply.tokens) if reply.tokens else None,
    )


def without_thoughts(text: str) -> str:
    return str(_plain(_LEADING_THOUGHTS.sub("", text)))


def hidden_tokens(message: AIMessage) -> int:
    """The reasoning tokens behind a message's signatures, which count as input when it is sent again."""
    if not message.usage_metadata or not is_signed(message):
        return 0
    return message.usage_metadata.get("output_token_details", {}).get("reasoning", 0)


def is_signed(message: BaseMessage) -> bool:
    return isinstance(message, AIMessage) and bool(
        message.additional_kwargs.get(CALL_SIGNATURES) or _text_signature(message)
    )


def unsigned(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The same conversation without Gemini's signatures, which other providers may refuse."""
    return [
        AIMessage(str(message.text), tool_calls=message.tool_calls, id=message.id)
        if isinstance(message, AIMessage) and is_signed(message)
        else message
        for message in messages
    ]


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


def new_call_id() -> str:
    # Nine letters and digits is the one form that every provider takes; Mistral takes no other.
    return uuid.uuid4().hex[:9]


def _text_signature(message: AIMessage) -> str:
    blocks = message.content if isinstance(message.content, list) else []
    for block in reversed(blocks):
        if isinstance(block, dict) and block.get("type") == "text":
            signature = (block.get("extras") or {}).get("signature")
            if isinstance(signature, str):
                return signature
    return ""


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

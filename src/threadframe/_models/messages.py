"""Messages in a shape that any store can keep and any provider accepts."""

from __future__ import annotations

import json
import math
import re
import uuid
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage, UsageMetadata

CALL_SIGNATURES = "__gemini_function_call_thought_signatures__"
GEMINI = "google_genai"

# Reasoning models on servers that do not split it off write their thoughts ahead of the answer.
_LEADING_THOUGHTS = re.compile(r"\A\s*<think>.*?(</think>\s*|\Z)", re.DOTALL)


def storable(reply: AIMessage, history: Sequence[BaseMessage]) -> AIMessage:
    """A new message with only the text, calls, Gemini's signatures and usage, as plain JSON values."""
    used = {call["id"] for old in history if isinstance(old, AIMessage) for call in old.tool_calls}
    used |= {old.tool_call_id for old in history if isinstance(old, ToolMessage)}
    given_signatures = dict(reply.additional_kwargs.get(CALL_SIGNATURES) or {})
    calls, signatures = [], {}
    for call in reply.tool_calls:
        call_id = call["id"]
        if not call_id or call_id in used:
            call_id = _new_call_id()
        used.add(call_id)
        if signature := given_signatures.pop(call["id"], None):
            signatures[call_id] = signature
        calls.append(ToolCall(name=call["name"], args=_plain(call["args"]), id=call_id, type="tool_call"))

    text = _plain(_LEADING_THOUGHTS.sub("", str(reply.text)))
    text_signature = _text_signature(reply)
    content: str | list[str | dict[Any, Any]] = text
    if text and text_signature:
        content = [{"type": "text", "text": text, "extras": {"signature": text_signature}}]
    metadata = {
        key: _plain(reply.response_metadata[key])
        for key in ("model_provider", "model_name")
        if reply.response_metadata.get(key)
    }
    return AIMessage(
        content,
        tool_calls=calls,
        additional_kwargs={CALL_SIGNATURES: signatures} if signatures else {},
        response_metadata=metadata,
        usage_metadata=_usage(reply.usage_metadata),
        # A scripted or cached reply may repeat an id, and LangGraph would replace the older message.
        id=str(uuid.uuid4()),
    )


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


def _new_call_id() -> str:
    # Nine letters and digits is the one form that every provider takes; Mistral takes no other.
    return uuid.uuid4().hex[:9]


def _text_signature(message: AIMessage) -> str | None:
    blocks = message.content if isinstance(message.content, list) else []
    for block in reversed(blocks):
        if isinstance(block, dict) and block.get("type") == "text":
            signature = (block.get("extras") or {}).get("signature")
            if isinstance(signature, str):
                return signature
    return None


def _usage(usage: UsageMetadata | None) -> UsageMetadata | None:
    if not usage:
        return None
    return UsageMetadata(
        input_tokens=usage["input_tokens"],
        output_tokens=usage["output_tokens"],
        total_tokens=usage["total_tokens"],
        input_token_details={"cache_read": usage.get("input_token_details", {}).get("cache_read") or 0},
        output_token_details={"reasoning": usage.get("output_token_details", {}).get("reasoning") or 0},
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

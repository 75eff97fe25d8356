"""Converts between a provider's messages and our `Reply`, in a form that any store and provider accepts."""

from __future__ import annotations

import json
import math
import uuid
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, UsageMetadata
from langchain_core.messages.tool import tool_call

from threadframe._models.reasoning import (
    CALL_SIGNATURES_KEY,
    has_reasoning,
    last_question_index,
    strip_think_tags,
    text_signature,
)
from threadframe._turns import Reply, ToolCall

GEMINI_PROVIDER = "google_genai"


def message_to_reply(message: AIMessage, history: Sequence[BaseMessage]) -> Reply:
    """Converts a provider's message to a `Reply`, whose text, calls, signatures and usage are JSON values.

    A call gets a new id if it has none, or one that is in use. A message with reasoning, other than Gemini's
    signatures, is also kept whole, to be sent back.
    """
    used_ids = {call["id"] for old in history if isinstance(old, AIMessage) for call in old.tool_calls}
    signatures = dict(message.additional_kwargs.get(CALL_SIGNATURES_KEY) or {})
    calls = []
    for call in message.tool_calls:
        call_id = call["id"] if call["id"] and call["id"] not in used_ids else new_call_id()
        used_ids.add(call_id)
        signature = signatures.pop(call["id"], "")
        calls.append(ToolCall(call_id, call["name"], _to_json_value(call["args"]), signature))
    text = _to_json_value(strip_think_tags(str(message.text)))
    metadata = message.response_metadata
    provider = _to_json_value(str(metadata.get("model_provider") or ""))
    must_resend = provider != GEMINI_PROVIDER and has_reasoning(message)
    return Reply(
        text,
        tuple(calls),
        signature=text_signature(message) if text else "",
        provider=provider,
        model=_to_json_value(str(metadata.get("model_name") or "")),
        tokens=_token_counts(message.usage_metadata),
        original=_message_to_resend(message, calls) if must_resend else None,
    )


def reply_to_message(reply: Reply) -> AIMessage:
    """Converts a `Reply` back to the message that a provider is sent."""
    calls = [tool_call(name=call.tool, args=call.args, id=call.id) for call in reply.calls]
    if isinstance(reply.original, AIMessage):
        return reply.original.model_copy(update={"tool_calls": calls})
    signed = {"type": "text", "text": reply.text, "extras": {"signature": reply.signature}}
    signatures = {call.id: call.signature for call in reply.calls if call.signature}
    metadata = {"model_provider": reply.provider, "model_name": reply.model}
    return AIMessage(
        [signed] if reply.signature else reply.text,
        tool_calls=calls,
        additional_kwargs={CALL_SIGNATURES_KEY: signatures} if signatures else {},
        response_metadata={name: value for name, value in metadata.items() if value},
        usage_metadata=_usage_metadata(*reply.tokens) if reply.tokens else None,
    )


def with_literal_results(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Wraps each tool result in a JSON object, which Gemini's client passes on as it is.

    It parses a bare result that looks like JSON: 1.10 turns into 1.1, and NaN into a bad request.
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
    end_of_finished_turns = max(last_question_index(messages) - 1, 0)
    marked = list(messages)
    for index in {0, end_of_finished_turns, len(messages) - 1}:
        text = messages[index].content
        if isinstance(text, str) and text.strip():
            block = {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
            marked[index] = messages[index].model_copy(update={"content": [block]})
    return marked


def new_call_id() -> str:
    """Returns a new id for a tool call: nine letters and digits, the only form that Mistral takes."""
    return uuid.uuid4().hex[:9]


def _message_to_resend(message: AIMessage, calls: Sequence[ToolCall]) -> AIMessage:
    """Copies a message without its tool calls, which the client makes again from ours.

    If a call's id was replaced, the second copies of the calls in the content are removed too.
    """
    content = message.content
    old_ids = [call["id"] for call in message.tool_calls]
    if isinstance(content, list) and old_ids != [call.id for call in calls]:
        content = [block for block in content if not _is_call_block(block, old_ids)]
    extras = {
        name: value
        for name, value in message.additional_kwargs.items()
        if name not in ("tool_calls", "function_call")
    }
    return AIMessage(
        _to_json_value(content),
        additional_kwargs=_to_json_value(extras),
        response_metadata=message.response_metadata,
        usage_metadata=message.usage_metadata,
    )


def _is_call_block(block: str | dict[str, Any], call_ids: Sequence[str | None]) -> bool:
    if isinstance(block, str):
        return False
    id_key = "call_id" if "call_id" in block else "id"
    return id_key in block and block[id_key] in call_ids


def _token_counts(usage: UsageMetadata | None) -> tuple[int, int, int, int] | None:
    if not usage:
        return None
    cached_tokens = usage.get("input_token_details", {}).get("cache_read") or 0
    reasoning_tokens = usage.get("output_token_details", {}).get("reasoning") or 0
    return usage["input_tokens"], usage["output_tokens"], cached_tokens, reasoning_tokens


def _usage_metadata(
    input_tokens: int, output_tokens: int, cached_tokens: int, reasoning_tokens: int
) -> UsageMetadata:
    return UsageMetadata(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        total_tokens=input_tokens + output_tokens,
        input_token_details={"cache_read": cached_tokens},
        output_token_details={"reasoning": reasoning_tokens},
    )


def _to_json_value(value: Any) -> Any:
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
        return {_to_json_value(str(key)): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    return _to_json_value(str(value))

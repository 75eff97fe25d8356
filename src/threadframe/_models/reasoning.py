"""Finds, strips and fills in a model's reasoning.

Reasoning goes back to the model until the turn ends, and does not count against the budget.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

CALL_SIGNATURES_KEY = "__gemini_function_call_thought_signatures__"
REASONING_KEY = "reasoning_content"

_THOUGHTS = re.compile("reasoning|thinking")
_OPAQUE_KEY = re.compile(r"signature|encrypted|^(data|type|id|call_id)$")
# What Google takes in place of a signature. The client decodes it, and sends it in URL-safe base64.
_NO_SIGNATURE = "skip/thought/signature/validator"


def has_reasoning(message: AIMessage) -> bool:
    """Whether a message holds reasoning, in a block of its content or in an extra field."""
    blocks = (str(block.get("type")) for block in message.content if isinstance(block, dict))
    extra_keys = (name for name, value in message.additional_kwargs.items() if value)
    return any(map(_THOUGHTS.search, (*blocks, *extra_keys)))


def text_signature(message: AIMessage) -> str:
    """Returns the signature that Gemini put on a message's text, or an empty string."""
    blocks = message.content if isinstance(message.content, list) else []
    for block in reversed(blocks):
        if isinstance(block, dict) and block.get("type") == "text":
            signature = (block.get("extras") or {}).get("signature")
            if isinstance(signature, str):
                return signature
    return ""


def has_thoughts(message: BaseMessage) -> bool:
    """Whether a message holds reasoning, or one of Gemini's signatures, which stand for reasoning."""
    return isinstance(message, AIMessage) and bool(
        message.additional_kwargs.get(CALL_SIGNATURES_KEY)
        or text_signature(message)
        or has_reasoning(message)
    )


def thought_tokens(messages: Iterable[BaseMessage]) -> int:
    """Counts the tokens of reasoning in messages. Where they were not reported separately, it errs high."""
    total = 0
    for message in messages:
        if isinstance(message, AIMessage) and (usage := message.usage_metadata) and has_thoughts(message):
            reasoning_tokens = usage.get("output_token_details", {}).get("reasoning")
            total += reasoning_tokens or (usage["output_tokens"] if has_reasoning(message) else 0)
    return total


def readable_strings(value: Any) -> Iterator[str]:
    """Yields every string in a part of a provider's message, except ids, signatures and encrypted data."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from readable_strings([item for name, item in value.items() if not _OPAQUE_KEY.search(name)])
    elif isinstance(value, list):
        for item in value:
            yield from readable_strings(item)


def drop_thoughts(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Returns the messages without their reasoning and signatures."""
    return [
        AIMessage(str(message.text), tool_calls=message.tool_calls)
        if isinstance(message, AIMessage) and has_thoughts(message)
        else message
        for message in messages
    ]


def with_blank_reasoning(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Gives a space as reasoning to each reply that has none.

    Some servers want reasoning with every reply, a finished turn's too, and refuse an empty string.
    """
    return [_with_default(message, REASONING_KEY, " ") for message in messages]


def with_blank_signatures(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Gives a placeholder signature to this turn's unsigned tool calls, which Gemini would refuse.

    Gemini's client does so itself only if the model's name shows a version.
    """
    start = last_question_index(messages)
    return [
        _with_default(message, CALL_SIGNATURES_KEY, {message.tool_calls[0]["id"]: _NO_SIGNATURE})
        if index > start and isinstance(message, AIMessage) and message.tool_calls
        else message
        for index, message in enumerate(messages)
    ]


def last_question_index(messages: Sequence[BaseMessage]) -> int:
    """Returns the index of the newest human message, or 0 if there is none."""
    questions = (index for index, message in enumerate(messages) if isinstance(message, HumanMessage))
    return max(questions, default=0)


def _with_default(message: BaseMessage, name: str, value: Any) -> BaseMessage:
    if not isinstance(message, AIMessage) or message.additional_kwargs.get(name):
        return message
    return message.model_copy(update={"additional_kwargs": message.additional_kwargs | {name: value}})


# Some models write their reasoning, or a tool call, as tags in the text.
_OPEN = "<think>"
_CLOSE = "</think>"
_CALL = "<tool_call>"
_LEADING_THOUGHTS = re.compile(rf"\A\s*{_OPEN}.*?({_CLOSE}\s*|\Z)", re.DOTALL)
# A tag in code, in quotes or in a pair is being talked about.
_CLOSING_TAG = re.compile(
    rf"```.*?```|`[^`\n]*`|(['\"]){_CLOSE}\1|{_OPEN}.*?{_CLOSE}|(?P<lone>{_CLOSE}\s*)", re.DOTALL
)
_UNPARSED_CALL = re.compile(rf"(?<!`){_CALL}\s*[{{\[<]")


def strip_think_tags(text: str) -> str:
    """Removes the reasoning that comes ahead of an answer, in `<think>` tags.

    Some chat templates open the tag in the prompt, so that the reply has only the closing one.
    """
    text = _LEADING_THOUGHTS.sub("", text)
    if _CLOSE not in text:
        return text
    ends = [match.end() for match in _CLOSING_TAG.finditer(text) if match["lone"]]
    return text[max(ends, default=0) :]


def visible_partial_text(text: str) -> str:
    """Returns what can be shown of an unfinished reply: no reasoning, tool call, or start of a tag."""
    text = strip_think_tags(text).partition(_CALL)[0]
    before, bracket, after = text.rpartition("<")
    may_become_tag = bracket and any(tag.startswith(bracket + after) for tag in (_OPEN, _CLOSE, _CALL))
    return before if may_become_tag else text


def is_unparsed_tool_call(text: str, sent_texts: Iterable[str]) -> bool:
    """Whether the text holds a tool call that the server failed to parse, and is not quoting the user."""
    return bool(_UNPARSED_CALL.search(text)) and not any(_CALL in sent_text for sent_text in sent_texts)

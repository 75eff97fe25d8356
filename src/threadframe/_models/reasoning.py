"""A model's reasoning, which goes back to it until the turn ends and is no part of the budget."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

CALL_SIGNATURES_KEY = "__gemini_function_call_thought_signatures__"
REASONING_KEY = "reasoning_content"

_THOUGHTS = re.compile("reasoning|thinking")
_NOT_WORDS = re.compile(r"signature|encrypted|^(data|type|id|call_id)$")
# What Google takes in place of a signature. The client decodes it, and sends it in URL-safe base64.
_NO_SIGNATURE = "skip/thought/signature/validator"


def has_reasoning(message: AIMessage) -> bool:
    """Providers put it in a block of the content, or beside it."""
    blocks = (str(block.get("type")) for block in message.content if isinstance(block, dict))
    beside = (name for name, value in message.additional_kwargs.items() if value)
    return any(map(_THOUGHTS.search, (*blocks, *beside)))


def text_signature(message: AIMessage) -> str:
    blocks = message.content if isinstance(message.content, list) else []
    for block in reversed(blocks):
        if isinstance(block, dict) and block.get("type") == "text":
            signature = (block.get("extras") or {}).get("signature")
            if isinstance(signature, str):
                return signature
    return ""


def has_thoughts(message: BaseMessage) -> bool:
    """In words, or behind one of Gemini's signatures."""
    return isinstance(message, AIMessage) and bool(
        message.additional_kwargs.get(CALL_SIGNATURES_KEY)
        or text_signature(message)
        or has_reasoning(message)
    )


def thought_tokens(messages: Iterable[BaseMessage]) -> int:
    """How much of a request's input is thoughts. Where they were not counted apart, it errs high."""
    total = 0
    for message in messages:
        if isinstance(message, AIMessage) and (usage := message.usage_metadata) and has_thoughts(message):
            counted = usage.get("output_token_details", {}).get("reasoning")
            total += counted or (usage["output_tokens"] if has_reasoning(message) else 0)
    return total


def readable_strings(value: Any) -> Iterator[str]:
    """Every text in a part of a provider's message, but for what only the provider can read."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from readable_strings([item for name, item in value.items() if not _NOT_WORDS.search(name)])
    elif isinstance(value, list):
        for item in value:
            yield from readable_strings(item)


def drop_thoughts(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [
        AIMessage(str(message.text), tool_calls=message.tool_calls)
        if isinstance(message, AIMessage) and has_thoughts(message)
        else message
        for message in messages
    ]


def with_blank_reasoning(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """For a server that wants reasoning with every reply, a finished turn's too. It refuses an empty one."""
    return [_with_default(message, REASONING_KEY, " ") for message in messages]


def with_blank_signatures(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """This turn's calls must be signed. Gemini's client sees to it only if the name shows a version."""
    start = max((at for at, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
    return [
        _with_default(message, CALL_SIGNATURES_KEY, {message.tool_calls[0]["id"]: _NO_SIGNATURE})
        if at > start and isinstance(message, AIMessage) and message.tool_calls
        else message
        for at, message in enumerate(messages)
    ]


def _with_default(message: BaseMessage, name: str, value: Any) -> BaseMessage:
    if not isinstance(message, AIMessage) or message.additional_kwargs.get(name):
        return message
    return message.model_copy(update={"additional_kwargs": message.additional_kwargs | {name: value}})


_OPEN, _CLOSE, _CALL = "<think>", "</think>", "<tool_call>"
_LEADING_THOUGHTS = re.compile(rf"\A\s*{_OPEN}.*?({_CLOSE}\s*|\Z)", re.DOTALL)
# A tag in code, in quotes or in a pair is being talked about.
_CLOSING = re.compile(
    rf"```.*?```|`[^`\n]*`|(['\"]){_CLOSE}\1|{_OPEN}.*?{_CLOSE}|(?P<lone>{_CLOSE}\s*)", re.DOTALL
)
_WRITTEN_CALL = re.compile(rf"(?<!`){_CALL}\s*[{{\[<]")


def strip_think_tags(text: str) -> str:
    """Thoughts come ahead of the answer. Some templates open them in the prompt, so only their end shows."""
    text = _LEADING_THOUGHTS.sub("", text)
    ends = [found.end() for found in _CLOSING.finditer(text) if found["lone"]] if _CLOSE in text else []
    return text[max(ends, default=0) :]


def visible_partial_text(text: str) -> str:
    """What can be shown of an unfinished reply: no thoughts, no call, and nothing that may become a tag."""
    text = strip_think_tags(text).partition(_CALL)[0]
    start, bracket, rest = text.rpartition("<")
    return (
        start if bracket and any(tag.startswith(bracket + rest) for tag in (_OPEN, _CLOSE, _CALL)) else text
    )


def is_unparsed_tool_call(text: str, sent: Iterable[str]) -> bool:
    """A call that the server failed to parse, unless the model is quoting the user's own text."""
    return bool(_WRITTEN_CALL.search(text)) and not any(_CALL in each for each in sent)

"""Pass messages and state through the privacy guards."""

from __future__ import annotations

from collections.abc import Callable

from langchain_core.messages import AIMessage, BaseMessage

from threadframe._data.dataset import Dataset, map_strings
from threadframe._graph.state import State


def protected_reply(reply: AIMessage, dataset: Dataset) -> AIMessage:
    # Code is only redacted: a private value that is also a column's name must not be renamed in it.
    return _protected_ai(reply, dataset.protect, dataset.redacted)


def protected_state(state: State, dataset: Dataset) -> State:
    """A thread may have begun before a column was made private, or before a value was in the file."""
    if not dataset.guard or state["guard"] == dataset.guard:
        return state
    return {
        **state,
        "guard": dataset.guard,
        "messages": [_protected(message, dataset.protect) for message in state["messages"]],
        "summary": map_strings(state["summary"], dataset.protect),
        "focus": [item | {"value": dataset.protect(item["value"])} for item in state["focus"]],
    }


def _protected(message: BaseMessage, protect: Callable[[str], str]) -> BaseMessage:
    if isinstance(message, AIMessage):
        return _protected_ai(message, protect, protect)
    kwargs = map_strings(message.additional_kwargs, protect)
    return message.model_copy(update={"content": protect(message.text), "additional_kwargs": kwargs})


def _protected_ai(
    message: AIMessage, protect_text: Callable[[str], str], protect_arguments: Callable[[str], str]
) -> AIMessage:
    """Leaves an innocent message alone, with whatever signatures it carries."""
    calls = [call | {"args": map_strings(call["args"], protect_arguments)} for call in message.tool_calls]
    blocks = [message.content] if isinstance(message.content, str) else message.content
    prose = [
        b if isinstance(b, str) else [b.get(key) for key in ("text", "thinking", "reasoning")] for b in blocks
    ]
    if calls == message.tool_calls and map_strings(prose, protect_text) == prose:
        return message
    return AIMessage(
        protect_text(message.text),
        tool_calls=calls,
        usage_metadata=message.usage_metadata,
        response_metadata=message.response_metadata,
    )

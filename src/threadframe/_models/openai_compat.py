"""Adapts LangChain's OpenAI client to the server that it talks to."""

from __future__ import annotations

from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel

from threadframe._models.reasoning import REASONING_KEY

RESPONSES_API_OPTIONS: dict[str, Any] = {
    "use_responses_api": True,
    # Left to itself, this API keeps every conversation. Reasoning then has to come and go with the messages.
    "store": False,
    "include": ["reasoning.encrypted_content"],
}
"""The client's settings for OpenAI's Responses API, the only one on which its newer models take tools."""


def adapt_openai_client(chat: BaseChatModel, *, uses_responses_api: bool) -> BaseChatModel:
    """Returns a copy of an OpenAI client that asks for a stream's usage and keeps `reasoning_content`.

    Any other client is returned as it is.
    """
    if not any(base.__name__ == "BaseChatOpenAI" for base in type(chat).__mro__):
        return chat
    settings = {"stream_usage": getattr(chat, "stream_usage", None) is not False}
    if uses_responses_api:
        settings |= RESPONSES_API_OPTIONS
    copy = chat.model_copy(update=settings)
    copy.__class__ = _with_reasoning(type(chat))
    return copy


@cache
def _with_reasoning(client_class: type) -> type[BaseChatModel]:
    # Under the client's own name, which tracers and caches go by.
    return type(
        client_class.__name__, (_ReasoningMixin, client_class), {"__module__": client_class.__module__}
    )


class _ReasoningMixin:
    """Copies `reasoning_content` out of replies and back into requests. LangChain's client drops it."""

    def _create_chat_result(self, response: Any, *args: Any, **kwargs: Any) -> Any:
        result = super()._create_chat_result(response, *args, **kwargs)  # type: ignore[misc]
        body = response if isinstance(response, dict) else response.model_dump(warnings=False)
        for generation, choice in zip(result.generations, body["choices"], strict=False):
            _copy_reasoning(choice["message"], generation.message.additional_kwargs)
        return result

    def _convert_chunk_to_generation_chunk(self, chunk: Any, *args: Any, **kwargs: Any) -> Any:
        piece = super()._convert_chunk_to_generation_chunk(chunk, *args, **kwargs)  # type: ignore[misc]
        if piece and chunk.get("choices"):
            _copy_reasoning(chunk["choices"][0]["delta"], piece.message.additional_kwargs)
        return piece

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> Any:
        payload = super()._get_request_payload(input_, **kwargs)  # type: ignore[misc]
        replies = (message for message in input_ if message.type == "ai")
        sent = (message for message in payload.get("messages", ()) if message["role"] == "assistant")
        for reply, message in zip(replies, sent, strict=False):
            _copy_reasoning(reply.additional_kwargs, message)
        return payload


def _copy_reasoning(source: dict[str, Any], target: dict[str, Any]) -> None:
    if source.get(REASONING_KEY):
        target[REASONING_KEY] = source[REASONING_KEY]

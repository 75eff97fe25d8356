"""A turn's records as LangChain messages."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from threadframe._context.turns import correction_text, outcome_text
from threadframe._models.messages import message_of
from threadframe._turns import CACHED_TURNS, Entry, Exchange, Outcome, ToolCall

Messages = list[BaseMessage]


def after_question(turn: Exchange, text_of: Callable[[Outcome], str] | None = None) -> Messages:
    messages: Messages = []
    for step in turn.steps:
        # A finished turn may have been stored with signatures, whose thoughts would be billed again.
        messages.append(message_of(step.reply.bare() if isinstance(turn, Entry) else step.reply))
        for call, outcome in zip(step.reply.calls, step.outcomes, strict=False):
            text = text_of(outcome) if text_of else outcome_text(outcome, turn.shrunk)
            messages.append(tool_message(call, text, outcome.failed))
        if step.doubted:
            messages.append(HumanMessage(correction_text(step.doubted)))
    return messages


def tool_message(call: ToolCall, text: str, failed: bool) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call.id, name=call.tool, status="error" if failed else "success")


def conversation(turns: Iterable[Exchange]) -> Messages:
    """With nothing written beside the questions."""
    return [message for turn in turns for message in (HumanMessage(turn.question), *after_question(turn))]


@lru_cache(CACHED_TURNS)
def of_entry(entry: Entry) -> Messages:
    """Shared between turns, so never to be changed."""
    return conversation([entry])

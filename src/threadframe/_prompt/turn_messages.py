"""Writes a turn's records as LangChain messages."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from threadframe._models.messages import reply_to_message
from threadframe._prompt.turn_text import correction_text, outcome_text
from threadframe._turns import CACHED_TURNS, Exchange, JournalEntry, ToolCall, ToolOutcome

Messages = list[BaseMessage]


def step_messages(turn: Exchange, text_of: Callable[[ToolOutcome], str] | None = None) -> Messages:
    """Returns the messages that follow a turn's question. `text_of` writes each result, if it is given."""
    messages: Messages = []
    for step in turn.steps:
        # A finished turn may have been stored with signatures, whose thoughts would be billed again.
        reply = step.reply.strip_reasoning() if isinstance(turn, JournalEntry) else step.reply
        messages.append(reply_to_message(reply))
        for call, outcome in zip(step.reply.calls, step.outcomes, strict=False):
            text = text_of(outcome) if text_of else outcome_text(outcome, turn.shrunk)
            messages.append(tool_message(call, text, outcome.failed))
        if step.doubted:
            messages.append(HumanMessage(correction_text(step.doubted)))
    return messages


def tool_message(call: ToolCall, text: str, failed: bool) -> ToolMessage:
    """Returns the message that carries a call's result."""
    return ToolMessage(text, tool_call_id=call.id, name=call.tool, status="error" if failed else "success")


def conversation_messages(turns: Iterable[Exchange]) -> Messages:
    """Returns the messages of these turns, with no hint or context beside the questions."""
    return [message for turn in turns for message in (HumanMessage(turn.question), *step_messages(turn))]


@lru_cache(CACHED_TURNS)
def entry_messages(entry: JournalEntry) -> Messages:
    """Returns a finished turn's messages. They are cached and shared, so must not be changed."""
    return conversation_messages([entry])

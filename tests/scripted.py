"""A scripted model that records what it was sent. It is the only thing that the tests fake."""

import json
import os
import threading
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import tiktoken
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field


def call(name, /, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": uuid.uuid4().hex[:12]}])


def cell(*codes):
    """A reply that runs one cell, or several as parallel calls."""
    return AIMessage("", tool_calls=[call("run_pandas", code=code).tool_calls[0] for code in codes])


def text_of(messages):
    calls = [c for m in messages if isinstance(m, AIMessage) for c in m.tool_calls]
    return "\n".join(
        [*(m.text for m in messages), *(json.dumps(c["args"], ensure_ascii=False) for c in calls)]
    )


def question_of(messages):
    """The current question's first line, without the context that was sent beside it."""
    asked = [m for m in messages if isinstance(m, HumanMessage) and not m.text.startswith("Check:")]
    return asked[-1].text.rpartition("</context>\n\n")[2].partition("\n")[0]


def one_cell(code="stock.qty.sum()", answer="Done."):
    """A script that gives every turn one cell and then an answer."""
    return lambda messages: answer if isinstance(messages[-1], ToolMessage) else cell(code)


def assert_well_formed(messages):
    """One leading system message, a question first, and each call answered once and in order."""
    assert isinstance(messages[0], SystemMessage)
    assert isinstance(messages[1], HumanMessage)
    waiting = []
    for before, message in zip(messages, messages[1:], strict=False):  # noqa: RUF007
        assert not isinstance(message, SystemMessage)
        if isinstance(message, ToolMessage):
            assert waiting
            assert message.tool_call_id == waiting.pop(0)
            continue
        assert not waiting
        assert type(before) is not type(message)
        assert message.text or message.tool_calls
        waiting = [c["id"] for c in getattr(message, "tool_calls", [])]
    assert not waiting
    assert not isinstance(messages[-1], AIMessage)


@cache
def _vocabulary():
    assert any(Path(os.environ["TIKTOKEN_CACHE_DIR"]).glob("fb374d*")), (
        "Run scripts/fetch_vocabulary.py first"
    )
    return tiktoken.get_encoding("o200k_base")


def tokens_of(messages, tools=()):
    """A request's size, counted without the product's own counter."""
    schemas = json.dumps([convert_to_openai_tool(tool) for tool in tools], ensure_ascii=False)
    return len(_vocabulary().encode_ordinary(text_of(messages) + schemas)) + 4 * len(messages)


class Scripted(BaseChatModel):
    """Gives `replies` in order, and then asks `script`.

    A reply is text, an AIMessage, an exception to raise, or a function of the messages that gives one.
    Requests without tools, for summaries and notes, go to `summary` and `notes` instead.
    """

    replies: list = Field(default_factory=list)
    script: Callable | None = None
    summary: Any = "The user asked about the stock."
    notes: Any = "[]"
    counts: float | None = None
    """When set, the model reports usage, at this many times the o200k count."""
    requests: list = Field(default_factory=list)
    summary_requests: list = Field(default_factory=list)
    note_requests: list = Field(default_factory=list)
    tools: list = Field(default_factory=list)
    lock: Any = Field(default_factory=threading.Lock)

    @property
    def _llm_type(self):
        return "scripted"

    @property
    def last_prompt(self):
        return text_of(self.requests[-1])

    @property
    def everything_sent(self):
        return "\n".join(map(text_of, self.requests + self.summary_requests + self.note_requests))

    def say(self, *replies):
        self.replies += replies
        return self

    def bind_tools(self, tools, **kwargs):
        self.tools = list(tools)
        return self.bind(with_tools=True)

    def _generate(self, messages, stop=None, run_manager=None, with_tools=False, **kwargs):
        with self.lock:
            if with_tools:
                self.requests.append(messages)
                reply = self.replies.pop(0) if self.replies else self.script
                assert reply is not None, "The model was called more often than it was scripted for"
            elif "JSON list" in messages[0].text:
                self.note_requests.append(messages)
                reply = self.notes
            else:
                self.summary_requests.append(messages)
                reply = self.summary
        if callable(reply):
            reply = reply(messages)
        if isinstance(reply, BaseException):
            raise reply
        message = AIMessage(reply) if isinstance(reply, str) else reply.model_copy()
        if self.counts:
            used = int(tokens_of(messages, self.tools if with_tools else ()) * self.counts)
            message.usage_metadata = {"input_tokens": used, "output_tokens": 10, "total_tokens": used + 10}
        return ChatResult(generations=[ChatGeneration(message=message)])


def scripted(*replies, **options):
    return Scripted(replies=list(replies), **options)

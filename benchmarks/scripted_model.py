"""A scripted model for the benchmarks, which measures each request that it is sent."""

import json
import os
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from threadframe._models.tokens import TokenCounter
from threadframe._settings import read_settings

SUMMARY = "The user went through the stock of many items, one at a time, and decided nothing yet. " * 8
MESSAGE_TOKENS = 4


@dataclass(frozen=True)
class Sent:
    purpose: str
    tokens: int
    repeated: float
    """The share of this request that repeats the start of the one before."""


def run_pandas_call(code: str) -> AIMessage:
    return AIMessage(
        "", tool_calls=[{"name": "run_pandas", "args": {"code": code}, "id": uuid.uuid4().hex[:12]}]
    )


def exact_counter() -> TokenCounter:
    counter = TokenCounter(read_settings().cache, offline=True)
    if counter.estimated:
        raise SystemExit(
            "The o200k vocabulary is missing. Run scripts/fetch_vocabulary.py, and set TIKTOKEN_CACHE_DIR."
        )
    return counter


class Measuring(BaseChatModel):
    script: Callable[[list[BaseMessage]], AIMessage]
    counter: Any = Field(default_factory=exact_counter)
    sent: list[Sent] = Field(default_factory=list)
    seconds: float = 0
    """Spent here on answering and measuring, to be taken off the turn's time."""
    schemas: str = ""
    last_text: str = ""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **kwargs: Any) -> Any:
        self.schemas = self.schemas or json.dumps([convert_to_openai_tool(tool) for tool in tools])
        return self.bind(answering=True)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        started = time.perf_counter()
        purpose = (
            "answer" if kwargs.get("answering") else "notes" if "JSON list" in messages[0].text else "summary"
        )
        text = "\n".join(
            [self.schemas * (purpose == "answer")]
            + [
                m.text + "".join(json.dumps(c["args"]) for c in getattr(m, "tool_calls", []))
                for m in messages
            ]
        )
        shared = len(os.path.commonprefix([text, self.last_text]))  # noqa: RUF071
        self.sent.append(
            Sent(purpose, self.counter.count(text) + MESSAGE_TOKENS * len(messages), shared / len(text))
        )
        reply = (
            self.script(messages)
            if purpose == "answer"
            else AIMessage("[]" if purpose == "notes" else SUMMARY)
        )
        if purpose != "notes":  # Those run beside the turns, on another thread.
            self.last_text = text
            self.seconds += time.perf_counter() - started
        return ChatResult(generations=[ChatGeneration(message=reply)])

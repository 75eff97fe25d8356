"""What the nodes work with: the long-lived engine, and one turn's run."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode

from threadframe._context.meter import Meter
from threadframe._context.prompt import Prompt, Request
from threadframe._context.turns import Messages
from threadframe._data.dataset import Dataset
from threadframe._errors import Cancelled
from threadframe._memory.workspace import Workspace
from threadframe._models.calls import Reply, call_model
from threadframe._models.choose import Model
from threadframe._models.tokens import TokenCounter
from threadframe._records import Event, ModelCalled, Notice, Source, ThreadContext
from threadframe._sandbox.host.client import Sandbox
from threadframe._settings import DEFAULT_BUDGET_TOKENS, Settings
from threadframe._storage.database import Database
from threadframe._storage.entries import Call, Cell, Entry
from threadframe._storage.threads import Thread

# On a laptop's processor, reading the prompt is most of an embedded model's time.
_EMBEDDED_BUDGET_TOKENS = 3_000
_EMBEDDED_PROSE_TOKENS = 120


@dataclass
class Engine:
    """Shared by all turns of one Analyst."""

    settings: Settings
    database: Database
    model: Model
    counter: TokenCounter
    sandbox: Sandbox
    offered: Sequence[BaseTool]
    tool_tokens: int
    developer_tools: ToolNode

    def meter(self, scale: float = 1.0) -> Meter:
        splits_digits = self.model.embedded or "gemini" in self.model.name
        budget = budget_of(self.settings, self.model)
        return Meter(self.counter.count, budget, splits_digits=splits_digits, scale=scale)

    def call(
        self,
        request: Request,
        meter: Meter,
        cancel: threading.Event,
        emit: Callable[[Event], None],
        *,
        tools: Sequence[BaseTool] = (),
        options: dict[str, Any] | None = None,
    ) -> Reply:
        bounded = {"max_tokens": _EMBEDDED_PROSE_TOKENS} if self.model.embedded else {}
        return call_model(
            self.model,
            request.messages,
            tools=tools,
            input_estimate=request.tokens,
            count=meter.text,
            timeout_seconds=self.settings.limits.model_timeout_seconds,
            cancel=cancel,
            progress=emit,
            **bounded | (options or {}),
        )


def budget_of(settings: Settings, model: Model) -> int:
    return settings.budget_tokens or (_EMBEDDED_BUDGET_TOKENS if model.embedded else DEFAULT_BUDGET_TOKENS)


@dataclass
class Run:
    """One turn in progress. None of this is checkpointed; `record` writes what lasts to the journal."""

    engine: Engine
    thread: Thread
    dataset: Dataset
    question: str
    today: date
    origin: dict[str, Any]
    cancel: threading.Event
    emit: Callable[[Event], None]

    meter: Meter = field(init=False)
    prompt: Prompt = field(init=False)
    workspace: Workspace = field(init=False)
    context: ThreadContext = field(init=False)

    state_before: dict[str, Any] = field(default_factory=dict)
    matching_turns: list[tuple[int, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    background: list[str] = field(default_factory=list)
    """Texts outside the window that were sent, and that can support a number."""
    evicted: bool = False
    draft: AIMessage | None = None
    """The answer that the model was asked to correct."""

    calls: list[Call] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    charts: list[bytes] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    remembered: list[tuple[str, str]] = field(default_factory=list)
    entry: Entry | None = None
    """Set once the turn is safely in the journal."""

    def __post_init__(self) -> None:
        room = self.engine.settings.limits.max_variables_mb * 2**20
        self.meter = self.engine.meter()
        private = self.dataset.pseudonyms.columns
        self.workspace = Workspace(self.engine.database, self.thread, self.question, room, private)
        self.context = ThreadContext(self.thread.key.thread_id, self.thread.key.user_id, [], [], {})

    @property
    def number(self) -> int:
        return self.thread.head + 1

    @property
    def out_of_calls(self) -> bool:
        answering = sum(call.purpose == "answer" for call in self.calls)
        return answering >= self.engine.settings.limits.max_model_calls

    def check_cancelled(self) -> None:
        if self.cancel.is_set():
            raise Cancelled("The turn was cancelled.")

    def warn(self, *notices: Notice) -> None:
        for notice in notices:
            if (protected := Notice(notice.kind, self.dataset.protect(notice.message))) not in self.warnings:
                self.warnings.append(protected)

    def cite(self, *sources: Source) -> None:
        self.sources = list(dict.fromkeys([*self.sources, *sources]))

    def ask(self, purpose: str, request: Request, options: dict[str, Any] | None = None) -> AIMessage:
        """One counted model call."""
        self.check_cancelled()
        engine = self.engine
        self.emit(ModelCalled(purpose, _readable(request.messages), request.tokens_by_part))
        tools = engine.offered if purpose == "answer" else ()
        reply = engine.call(request, self.meter, self.cancel, self.emit, tools=tools, options=options)
        self.calls += [Call(purpose, engine.model.name, usage) for usage in reply.calls]
        if purpose == "answer":
            self.warn(*reply.notices)
            if not reply.calls[-1].estimated:
                self.meter.calibrate(request.tokens, reply.calls[-1].input_tokens)
        return reply.message


def _readable(messages: Messages) -> list[tuple[str, str]]:
    return [(message.type, _with_calls(message)) for message in messages]


def _with_calls(message: BaseMessage) -> str:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    lines = [message.text, *(f"{c['name']}({json.dumps(c['args'], ensure_ascii=False)})" for c in calls)]
    return "\n".join(line for line in lines if line)

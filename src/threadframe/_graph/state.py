"""The state of a turn under way. A node is given it, and returns the parts that it changes."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from operator import add
from typing import Annotated

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from langgraph.prebuilt import ToolNode

from threadframe._memory.journal import Journal
from threadframe._memory.workspace import Workspace
from threadframe._models.model import Model
from threadframe._models.tokens import TokenCounter
from threadframe._notices.notice import Notice
from threadframe._privacy.guard import Guard
from threadframe._prompt.gateway import ModelGateway
from threadframe._prompt.request import Prompt, PromptStyle
from threadframe._prompt.token_meter import TokenMeter
from threadframe._records import DraftDiscarded, Event, Note, Source, TextDelta
from threadframe._sandbox.host.sandbox import Sandbox
from threadframe._settings import Settings
from threadframe._sources.dataset import Dataset
from threadframe._storage.threads import ThreadRow
from threadframe._tracing.answer.tracer import Evidence
from threadframe._turns import Exchange, JournalEntry, ModelCall, ThreadOrigin, ThreadState


class State(ThreadState, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    """This turn, for a caller of the graph. No node reads it."""
    turn: Exchange
    history: list[JournalEntry]
    """The earlier turns in the window."""
    notes: list[Note]
    matches: list[tuple[int, float]]
    """The turns that bear on the question, with their scores."""
    prompt: Prompt
    background: list[Evidence]
    """What the prompt holds, beside the turns, that can support a number."""
    workspace: Workspace

    # A node returns what it adds to these.
    calls: Annotated[list[ModelCall], add]
    sources: Annotated[list[Source], add]
    warnings: Annotated[list[Notice], add]
    remembered: Annotated[list[tuple[str, str]], add]


class Listener:
    """One that does not follow is spared the events that cost something to make."""

    def __init__(
        self,
        emit: Callable[[Event], None],
        *,
        follows: bool = False,
        catch_up: Callable[[], None] = lambda: None,
    ) -> None:
        self.emit = emit
        self.follows = follows
        self.catch_up = catch_up
        """Waits for a reader to take what was emitted, so that one who leaves can still drop the turn."""
        self.in_graph = False
        """Whether what is emitted now goes to LangGraph's own streams."""
        self._shown = ""

    def show(self, answer: str) -> None:
        """The answer so far, as the user sees it. Whatever it does not go on from is discarded."""
        if not answer.startswith(self._shown):
            self._shown = ""
            self.emit(DraftDiscarded())
        if added := answer[len(self._shown) :]:
            self._shown = answer
            self.emit(TextDelta(added))

    def answer_message(self, entry: JournalEntry, guard: Guard) -> list[AnyMessage]:
        """Only a caller of the graph itself is given one, so a tracer otherwise sees no real value."""
        return []


@dataclass(frozen=True)
class AnalystResources:
    """Shared by all turns of one Analyst."""

    settings: Settings
    model: Model
    prompt_style: PromptStyle
    budget_tokens: int
    counter: TokenCounter
    sandbox: Sandbox
    developer_tools: ToolNode

    @property
    def policy(self) -> str:
        return self.settings.policy or self.model.default_policy

    def gate(self, guard: Guard, cancel: threading.Event, listener: Listener) -> ModelGateway:
        """Its meter counts a text as it will be sent, since a pseudonym is longer than most names."""
        protect, count = guard.make_code_protector(), self.counter.count
        raw = TokenMeter(count, self.budget_tokens, self.model.splits_digits)
        meter = TokenMeter(lambda text: count(protect(text)), self.budget_tokens, self.model.splits_digits)
        timeout = self.settings.limits.model_timeout_seconds
        return ModelGateway(
            self.model, guard, meter, raw.count_text, timeout, cancel, listener.emit, listener.follows
        )


@dataclass(frozen=True)
class Context:
    """One turn's givens. Whoever made it holds the thread's lock."""

    engine: AnalystResources
    question: str
    thread: ThreadRow
    anonymous: bool
    """A program asks with no `user_id`, so the thread shares nothing with the others."""
    today: date
    thread_origin: ThreadOrigin
    dataset: Dataset
    gate: ModelGateway
    journal: Journal
    listener: Listener
    cancel: threading.Event

    def meter(self, scales: dict[str, float]) -> TokenMeter:
        return replace(self.gate.meter, scale=scales.get(self.engine.model.name, 1.0))

    def emit_revealed(self, event: Event) -> None:
        """The user sees real values."""
        self.listener.emit(self.dataset.guard.reveal_record(event))

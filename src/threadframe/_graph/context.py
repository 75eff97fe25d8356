"""What the nodes work with, and never change: the long-lived engine, and one turn's context."""

from __future__ import annotations

import threading
from dataclasses import dataclass, replace
from datetime import date

from langgraph.prebuilt import ToolNode

from threadframe._context.gate import Gate
from threadframe._context.meter import Meter
from threadframe._context.prompt import Way
from threadframe._data.dataset import Dataset
from threadframe._graph.listener import Listener
from threadframe._memory.journal import Journal
from threadframe._models.model import Model
from threadframe._models.tokens import TokenCounter
from threadframe._privacy.guard import Guard
from threadframe._records import Event
from threadframe._sandbox.host.client import Sandbox
from threadframe._settings import Settings
from threadframe._storage.threads import Thread
from threadframe._turns import Opening


@dataclass(frozen=True)
class Engine:
    """Shared by all turns of one Analyst."""

    settings: Settings
    model: Model
    way: Way
    budget_tokens: int
    counter: TokenCounter
    sandbox: Sandbox
    developer_tools: ToolNode

    @property
    def policy(self) -> str:
        return self.settings.policy or self.model.default_policy

    def gate(self, guard: Guard, cancel: threading.Event, listener: Listener) -> Gate:
        """Its meter counts a text as it will be sent, since a pseudonym is longer than most names."""
        protect, count = guard.sparing(), self.counter.count
        raw = Meter(count, self.budget_tokens, self.model.splits_digits)
        meter = Meter(lambda text: count(protect(text)), self.budget_tokens, self.model.splits_digits)
        timeout = self.settings.limits.model_timeout_seconds
        return Gate(self.model, guard, meter, raw.text, timeout, cancel, listener.emit, listener.follows)


@dataclass(frozen=True)
class Context:
    """One turn's givens. Whoever made it holds the thread's lock."""

    engine: Engine
    question: str
    thread: Thread
    anonymous: bool
    """A program asks with no `user_id`, so the thread shares nothing with the others."""
    today: date
    opening: Opening
    dataset: Dataset
    gate: Gate
    journal: Journal
    listener: Listener
    cancel: threading.Event

    def meter(self, scales: dict[str, float]) -> Meter:
        return replace(self.gate.meter, scale=scales.get(self.engine.model.name, 1.0))

    def tell(self, event: Event) -> None:
        """The user sees real values."""
        self.listener.emit(self.dataset.guard.revealed(event))

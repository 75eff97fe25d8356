"""What the graph's nodes are given: the turn's state, and its fixed context."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from operator import add
from typing import TYPE_CHECKING, Annotated

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages

from threadframe._memory.journal import Journal
from threadframe._memory.workspace import Workspace
from threadframe._models.model import Model
from threadframe._models.tokens import TokenCounter
from threadframe._notices.notice import Notice
from threadframe._privacy.guard import Guard
from threadframe._prompt.gateway import ModelGateway
from threadframe._prompt.request import Prompt, PromptStyle
from threadframe._prompt.token_meter import TokenMeter
from threadframe._records import Definition, DraftDiscarded, Event, Note, Source, TextDelta
from threadframe._sandbox.host.sandbox import Sandbox
from threadframe._settings import Settings
from threadframe._sources.dataset import Dataset
from threadframe._sources.dataset_manager import DatasetManager
from threadframe._storage.threads import ThreadRow
from threadframe._tracing.answer.tracer import Evidence
from threadframe._turns import Exchange, FileName, JournalEntry, ModelCall, Outline, ThreadOrigin, ThreadState

if TYPE_CHECKING:
    from langgraph.prebuilt import ToolNode


class State(ThreadState, total=False):
    """The state of a turn under way. A node is given it, and returns the parts that it changes."""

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
    outline: Outline
    """The outline that the model has set, if it has."""
    report_file: FileName
    """The name of the report that is then written, once the turn is stored."""

    # A node returns what it adds to these.
    calls: Annotated[list[ModelCall], add]
    sources: Annotated[list[Source], add]
    warnings: Annotated[list[Notice], add]
    remembered: Annotated[list[tuple[str, str]], add]
    defined: Annotated[list[Definition], add]


class Listener:
    """Passes a turn's events, and its answer as it is written, to the caller."""

    def __init__(
        self,
        emit: Callable[[Event], None],
        *,
        follows: bool = False,
        catch_up: Callable[[], None] = lambda: None,
    ) -> None:
        self.emit = emit
        self.follows = follows
        """Whether anyone reads the events. If not, those that cost something to make are skipped."""
        self.catch_up = catch_up
        """Waits for a reader to take what was emitted, so that one who leaves can still drop the turn."""
        self.in_graph = False
        """Whether what is emitted now goes to LangGraph's own streams."""
        self._shown = ""

    def show(self, answer: str) -> None:
        """Shows the answer so far. If it does not continue what was shown before, that is discarded."""
        if not answer.startswith(self._shown):
            self._shown = ""
            self.emit(DraftDiscarded())
        if added := answer[len(self._shown) :]:
            self._shown = answer
            self.emit(TextDelta(added))

    def answer_message(self, entry: JournalEntry, guard: Guard) -> list[AnyMessage]:
        """Returns the messages that the finished turn adds to the graph's output.

        Only a caller of the graph itself is given any, so a tracer otherwise sees no real value.
        """
        return []


@dataclass(frozen=True)
class AnalystResources:
    """The settings, model, sandbox and tools that all turns of one analyst share."""

    settings: Settings
    model: Model
    prompt_style: PromptStyle
    budget_tokens: int
    counter: TokenCounter
    sandbox: Sandbox
    developer_tools: ToolNode | None

    @property
    def policy(self) -> str:
        """What happens to old turns: the user's choice, or else the model's default."""
        return self.settings.policy or self.model.default_policy

    def make_gateway(self, guard: Guard, cancel: threading.Event, listener: Listener) -> ModelGateway:
        """Makes a gateway to the model under this guard.

        Its meter counts a text as it will be sent, since a pseudonym is longer than most names.
        """
        protect = guard.make_code_protector()
        count = self.counter.count
        splits_digits = self.model.splits_digits
        return ModelGateway(
            model=self.model,
            guard=guard,
            meter=TokenMeter(lambda text: count(protect(text)), self.budget_tokens, splits_digits),
            count_reply=TokenMeter(count, self.budget_tokens, splits_digits).count_text,
            timeout_seconds=self.settings.limits.model_timeout_seconds,
            cancel=cancel,
            emit=listener.emit,
            shows_requests=listener.follows,
        )


class TurnData:
    """The tables that a turn works on. They change within the turn if the model keeps a definition."""

    def __init__(self, manager: DatasetManager, dataset: Dataset) -> None:
        self.manager = manager
        self.dataset = dataset
        self.own: Sequence[Definition] = ()
        """The user's definitions, whether or not they are about these tables."""

    def use(self, own: Sequence[Definition], today: date, cancel: threading.Event) -> None:
        """Applies these definitions, in place of the user's earlier ones."""
        self.own = own
        self.dataset = self.manager.with_definitions(self.dataset, own, today, cancel.is_set)


@dataclass(frozen=True)
class Context:
    """The inputs and services of one turn. Its maker holds the thread's lock."""

    resources: AnalystResources
    question: str
    thread: ThreadRow
    anonymous: bool
    """Whether a program asks with no `user_id`. The thread then shares nothing with the others."""
    today: date
    thread_origin: ThreadOrigin
    data: TurnData
    gateway: ModelGateway
    journal: Journal
    listener: Listener
    cancel: threading.Event

    @property
    def dataset(self) -> Dataset:
        """The tables, with the definitions as they now stand."""
        return self.data.dataset

    def meter(self, scales: dict[str, float]) -> TokenMeter:
        """Returns a token meter at this model's scale, given the thread's scale for each model."""
        return replace(self.gateway.meter, scale=scales.get(self.resources.model.name, 1.0))

    def emit_revealed(self, event: Event) -> None:
        """Emits an event with real values in place of its pseudonyms."""
        self.listener.emit(self.dataset.guard.reveal_record(event))

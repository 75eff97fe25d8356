"""Takes turns, and answers the queries that need the model or the files, both of which it owns."""

from __future__ import annotations

import contextvars
import logging
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.prebuilt import ToolNode

from threadframe._api.archive import Archive
from threadframe._api.info import MaskingInfo, ModelInfo, VariableInfo
from threadframe._api.streams import StreamFeed, stream_in_thread
from threadframe._api.thread_origin import build_thread_origin, resolve_data_paths
from threadframe._errors import AnalystError, SettingsError
from threadframe._graph.build import STEP_LIMIT, build_graph
from threadframe._graph.developer_tools import build_developer_tool_node
from threadframe._graph.state import AnalystResources, Context, Listener
from threadframe._graph.tools import offered_tools
from threadframe._keys import ThreadKey
from threadframe._memory.journal import Journal
from threadframe._memory.note_extraction import ExtractionScope, NoteExtractor
from threadframe._models.model import Model
from threadframe._models.selection import choose_model
from threadframe._models.tokens import TokenCounter
from threadframe._prompt.code_blocks.style import CodeBlocks
from threadframe._prompt.gateway import ModelGateway
from threadframe._prompt.request import ModelRequest, PromptStyle
from threadframe._prompt.tool_calls import ToolCalls
from threadframe._prompt.turn_messages import Messages
from threadframe._records import Event, Progress, Turn, TurnFinished
from threadframe._sandbox.host.sandbox import Sandbox
from threadframe._settings import Settings
from threadframe._sources.catalog import Catalog, Data
from threadframe._sources.dataset import Dataset
from threadframe._sources.dataset_manager import DatasetManager
from threadframe._sources.source_manager import SourceManager
from threadframe._storage import threads, variables
from threadframe._storage.threads import ThreadRow
from threadframe._storage.variables import VariableKind
from threadframe._turns import ModelCall, Window, is_stale

_log = logging.getLogger("threadframe")

# Extraction after an eviction waits for this many unread turns, since a free key allows few requests.
_TURNS_A_BATCH = 12
_LISTED_VARIABLES = {VariableKind.NAMED: 100, VariableKind.LIST: 10, VariableKind.VALUE: 10}


class Service:
    def __init__(
        self,
        data: Data,
        model: str | BaseChatModel | None,
        tools: Iterable[Any],
        settings: Settings,
        progress: Callable[[Progress], None] | None = None,
        *,
        one_person: bool = False,
    ) -> None:
        """With `one_person`, as in the terminal, threads that have no `user_id` share notes and recall."""
        self.settings, self._one_person = settings, one_person
        self.data = resolve_data_paths(data)
        developer_tools = build_developer_tool_node(tools)
        with ExitStack() as opened:
            sources = opened.enter_context(closing(SourceManager(settings)))
            catalog = sources.catalog(self.data, progress)
            chosen = opened.enter_context(closing(choose_model(model, settings)))
            counter = TokenCounter(settings.cache, offline=settings.offline)
            budget = settings.budget_tokens or chosen.default_budget_tokens
            way = _way_of_talking(chosen, developer_tools, budget, counter)
            self.archive = Archive(settings)
            opened.callback(self.archive.close)
            privacy = settings.privacy(remote=not chosen.on_this_machine)
            self.datasets = DatasetManager(self.data, sources, catalog, settings, privacy, self.archive.vault)
            self.archive.datasets = self.datasets
            sandbox = Sandbox(
                timeout_seconds=settings.cell_timeout_seconds, limits=settings.limits, cache=settings.cache
            )
            opened.callback(sandbox.close)
            self.engine = AnalystResources(settings, chosen, way, budget, counter, sandbox, developer_tools)
            # A turn starts from the journal and ends in it, so no checkpointer takes part, nor a parent's.
            self.runner = build_graph().compile(checkpointer=False, name="threadframe")
            self._opened = opened.pop_all()
        self._stopping = threading.Event()
        self._scale = 1.0
        self._notes = NoteExtractor(
            lambda: self.archive.journal,
            self._ask_for_notes,
            lambda: replace(self._notes_gate().meter, scale=self._scale),
            remote=not chosen.on_this_machine,
        )
        self._activity = threading.Condition()
        self._under_way: list[threading.Event] = []
        self._answered: Counter[ExtractionScope] = Counter()
        self._closed = False

    def check_open(self) -> None:
        if self._closed:
            raise AnalystError("This Analyst is closed. Make a new one.")

    @property
    def model(self) -> ModelInfo:
        engine, model = self.engine, self.engine.model
        return ModelInfo(
            model.name,
            model.on_this_machine,
            model.notices,
            engine.budget_tokens,
            engine.prompt_style.tool_text,
            model.terms,
        )

    def counts_are_estimates(self) -> bool:
        return self.engine.counter.estimated

    def isolation(self) -> str:
        return self.engine.sandbox.isolation().description

    def catalog(self, *, refresh: bool = False) -> Catalog:
        if refresh:
            self.datasets.refresh()
        return self.datasets.catalog

    def masking_info(self, key: ThreadKey) -> MaskingInfo:
        """What the model is not shown in this thread."""
        dataset = self._dataset(key)
        return MaskingInfo(
            tuple(map(dataset.guard.reveal, dataset.hidden_columns)), dataset.guard.privacy.redact
        )

    def variables(self, key: ThreadKey) -> tuple[list[VariableInfo], bool]:
        """The newest, oldest first, and whether there are more."""
        self.datasets.refresh()
        dataset, thread = self._dataset(key), self.archive.thread(key)
        with self.archive.database.read() as sql:
            found = {k: variables.newest(sql, thread, k, most + 1) for k, most in _LISTED_VARIABLES.items()}
        listed = [
            VariableInfo(
                v.name, v.turn, dataset.guard.reveal(v.value.summary), is_stale(v.versions, dataset.versions)
            )
            for kind, most in _LISTED_VARIABLES.items()
            for v in found[kind][:most]
        ]
        return sorted(listed, key=lambda v: (v.turn, v.name)), sum(map(len, found.values())) > len(listed)

    def warm(
        self,
        progress: Callable[[Progress], None],
        cancel: threading.Event | None = None,
        key: ThreadKey | None = None,
    ) -> None:
        """Starts a worker, and downloads and loads a local model. Quick after the first time."""
        self.engine.sandbox.start()
        try:
            dataset = self._dataset(key) if key else self.datasets.latest
        except SettingsError:
            # The thread's private columns are missing. Its turn says so, once the files are read again.
            dataset = self.datasets.latest
        self.engine.sandbox.warm(dataset.frames, dataset.version)
        if any(table.external and not table.server for table in dataset.tables.values()):
            dataset.duck.warm()
        self.engine.model.load(progress, cancel)

    def use(self, data: Data, progress: Callable[[Progress], None] | None = None) -> None:
        """Switches to other data. If that cannot be loaded, the old data stays."""
        data = resolve_data_paths(data)
        self.datasets.refresh(data, progress)
        self.data = data

    def ask(
        self,
        question: str,
        key: ThreadKey,
        cancel: threading.Event | None = None,
        emit: Callable[[Event], None] | None = None,
        *,
        today: date | None = None,
    ) -> Turn:
        listener = Listener(emit or log_progress, follows=emit is not None)
        return self.take_turn(question, key, cancel or threading.Event(), listener, self._run_alone, today)

    def feed(self, question: str, key: ThreadKey, feed: StreamFeed) -> None:
        """`ask`, as events."""
        listener = Listener(feed.put, follows=True, catch_up=feed.catch_up)
        feed.put(TurnFinished(self.take_turn(question, key, feed.cancel, listener, self._run_alone)))

    def events(self, question: str, key: ThreadKey) -> Generator[Event]:
        return stream_in_thread(partial(self.feed, question, key))

    def take_turn(
        self,
        question: str,
        key: ThreadKey,
        cancel: threading.Event,
        listener: Listener,
        run: Callable[[Context], object],
        today: date | None = None,
    ) -> Turn:
        """The one way into the graph: lock the thread, `run` the graph, and read back what it stored."""
        self._check_question(question)
        archive, engine = self.archive, self.engine
        with self._turn_under_way(cancel):
            arrived = archive.thread(key)
            self.warm(listener.emit, cancel, key)
            with archive.locked(key, cancel):
                self.datasets.refresh(progress=listener.emit)
                dataset = self._dataset(key)
                before, window = archive.thread(key), archive.thread_state(key)["window"]
                # The user may have been erased while the model loaded.
                before = before if before.row or arrived.row else arrived
                context = Context(
                    engine=engine,
                    question=dataset.admit_question(question),
                    thread=before,
                    anonymous=self._is_anonymous(key),
                    today=today or self.settings.today or date.today(),
                    thread_origin=build_thread_origin(
                        self.data, self.settings, dataset.guard.privacy, dataset.hidden_columns
                    ),
                    dataset=dataset,
                    gate=engine.gate(dataset.guard, cancel, listener),
                    journal=Journal(archive.database, archive.vault, dataset.guard),
                    listener=listener,
                    cancel=cancel,
                )
                run(context)
                with archive.database.read() as sql:
                    thread = threads.find(sql, key)
                    stored = threads.load_turns(sql, thread, before.head + 1)
                if not stored:
                    raise AnalystError("The turn was interrupted, and is dropped: it cannot be resumed.")
                turn = archive.turn(thread, stored[0], hold_result=True)
                self._after(thread, window)
            return turn

    def rerun(self, key: ThreadKey, new_key: ThreadKey, turns: Iterable[int] | None) -> list[Turn]:
        from threadframe._api.rerun.runner import Rerunner

        with self._turn_under_way(cancel := threading.Event()):
            self.datasets.refresh()
            rerunner = Rerunner(
                self.archive, self.data, self.settings, self.datasets, self.engine.sandbox, cancel
            )
            return rerunner.store(key, new_key, turns)

    def close(self, *, chat_ended: bool | None = None) -> None:
        """A user who asked twice or more has had a chat, unless `chat_ended` says otherwise."""
        with self._activity:
            if self._closed:
                return
            self._closed = True
            for cancel in self._under_way:
                cancel.set()
            self._activity.wait_for(lambda: not self._under_way)
        with self._opened:
            try:
                for speaker, turns in self._answered.items():
                    if self.settings.extract_notes and (turns > 1 if chat_ended is None else chat_ended):
                        self._notes.start(speaker)
                self._notes.finish()
            finally:
                # After Ctrl-C, this stops the extraction, whose turns then stay pending.
                self._stopping.set()

    @contextmanager
    def _turn_under_way(self, cancel: threading.Event) -> Iterator[None]:
        with self._activity:
            self.check_open()
            self._under_way.append(cancel)
        try:
            yield
        finally:
            with self._activity:
                self._under_way.remove(cancel)
                self._activity.notify_all()

    def _dataset(self, key: ThreadKey) -> Dataset:
        return self.datasets.for_thread(self.archive.privacy(key))

    def _is_anonymous(self, key: ThreadKey) -> bool:
        return key.user_id is None and not self._one_person

    def _check_question(self, question: object) -> None:
        if not isinstance(question, str) or not question.strip():
            raise AnalystError("The question is empty or not text. Ask something about your tables.")
        most = self.settings.limits.max_question_chars
        if len(question) > most:
            raise AnalystError(
                f"The question has {len(question):,} characters, over the limit of {most:,} "
                "(THREADFRAME_MAX_QUESTION_CHARS). Put long text or data in a file beside your tables."
            )

    def _run_alone(self, context: Context) -> None:
        """Inside another graph's node or tool, ours would otherwise become its subgraph."""
        alone = contextvars.copy_context()
        alone.run(var_child_runnable_config.set, None)
        config: RunnableConfig = {
            "recursion_limit": STEP_LIMIT,
            "configurable": {"thread_id": context.thread.key.checkpoint_id},
        }
        alone.run(lambda: self.runner.invoke({"messages": []}, config, context=context))

    def _after(self, thread: ThreadRow, window_before: Window) -> None:
        key, model = thread.key, self.engine.model
        state = self.archive.thread_state(key)
        speaker = ExtractionScope(key.owner, key if self._is_anonymous(key) else None)
        self._scale = state["scale"].get(model.name, 1.0)
        with self._activity:
            self._answered[speaker] += 1
        due = state["window"].first > window_before.first and thread.head - thread.noted >= _TURNS_A_BATCH
        # With a model that does one thing at a time, extraction would delay the next answer.
        if due and self.settings.extract_notes and model.supports_concurrent_requests:
            self._notes.start(speaker)

    def _notes_gate(self) -> ModelGateway:
        return self.engine.gate(self.datasets.latest.guard, self._stopping, Listener(log_progress))

    def _ask_for_notes(self, messages: Messages) -> tuple[str, Sequence[ModelCall]]:
        gate = self._notes_gate()
        request = ModelRequest(
            messages, {"notes": gate.meter.count_messages(messages)}, no_secret=[messages[0].text]
        )
        reply, calls, _ = gate.ask("notes", request)
        return reply.text, calls


def _way_of_talking(
    model: Model, developer_tools: ToolNode, budget_tokens: int, counter: TokenCounter
) -> PromptStyle:
    if model.calls_tools:
        return ToolCalls(offered_tools(developer_tools, budget_tokens), counter.count)
    if developer_tools.tools_by_name:
        raise AnalystError(
            "The local model can only run cells. For your own tools, use Gemini or provider:name."
        )
    return CodeBlocks()


def log_progress(event: Event) -> None:
    """A caller who takes no events still learns, through logging, why a first answer is slow."""
    if isinstance(event, Progress) and not event.done:
        _log.warning("%s", event.message)

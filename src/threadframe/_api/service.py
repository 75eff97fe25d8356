"""The service that takes turns, for `Analyst` and for the front ends."""

from __future__ import annotations

import contextvars
import logging
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool

from threadframe._api.archive import Archive
from threadframe._api.info import MaskingInfo, ModelInfo, VariableInfo
from threadframe._api.streams import StreamFeed, stream_in_thread
from threadframe._api.thread_origin import build_thread_origin, resolve_data_paths
from threadframe._background import wait_in_steps
from threadframe._errors import AnalystError, SettingsError
from threadframe._graph.build import STEP_LIMIT, build_graph
from threadframe._graph.developer_tools import build_developer_tool_node
from threadframe._graph.state import AnalystResources, Context, Listener, TurnData
from threadframe._graph.tools import offered_tools
from threadframe._keys import ThreadKey
from threadframe._memory.journal import Journal
from threadframe._memory.note_extraction import ExtractionScope, NoteExtractor
from threadframe._models.choice import ModelChoice
from threadframe._models.model import Model
from threadframe._models.selection import choose_model
from threadframe._models.tokens import TokenCounter
from threadframe._notices import outlines, turns
from threadframe._notices.notice import Notice
from threadframe._prompt.gateway import ModelGateway
from threadframe._prompt.request import PromptStyle
from threadframe._prompt.tool_calls import ToolCalls
from threadframe._prompt.turn_messages import Messages
from threadframe._records import Event, Progress, Turn, TurnFinished
from threadframe._sandbox.host.sandbox import Sandbox
from threadframe._settings import Settings
from threadframe._sources.catalog import Catalog, Data
from threadframe._sources.dataset import Dataset
from threadframe._sources.source_manager import SourceManager
from threadframe._storage import definitions, threads, variables
from threadframe._storage.threads import ThreadRow
from threadframe._storage.variables import VariableKind
from threadframe._turns import JournalEntry, ModelCall, Window, is_stale

if TYPE_CHECKING:
    from threadframe._api.rerun.runner import Rerunner

_log = logging.getLogger("threadframe")

# Extraction after an eviction waits for this many unread turns, since a free key allows few requests.
_MIN_TURNS_TO_EXTRACT = 12
_LISTED_VARIABLES = {VariableKind.NAMED: 100, VariableKind.LIST: 10, VariableKind.VALUE: 10}


class Service:
    """Owns the model, the tables, the sandbox and the store, and takes turns with them.

    Queries that need neither the model nor the files go to its `archive`. With `one_person`, as in the
    terminal, threads that have no `user_id` share notes and recall.
    """

    def __init__(
        self,
        data: Data,
        model: str | BaseChatModel | ModelChoice | None,
        tools: Iterable[Any],
        settings: Settings,
        progress: Callable[[Progress], None] | None = None,
        *,
        one_person: bool = False,
    ) -> None:
        self.settings = settings
        self._one_person = one_person
        self.data = resolve_data_paths(data)
        tool_node = build_developer_tool_node(tools)
        developer_tools = {} if tool_node is None else tool_node.tools_by_name
        with ExitStack() as opened:
            sources = opened.enter_context(closing(SourceManager(settings)))
            catalog = sources.catalog(self.data, progress)
            chosen_model = opened.enter_context(closing(choose_model(model, settings)))
            counter = TokenCounter(settings.cache, offline=settings.offline)
            budget = settings.budget_tokens or chosen_model.default_budget_tokens
            style = _choose_prompt_style(chosen_model, developer_tools, budget, counter)
            self.archive = Archive(settings)
            opened.callback(self.archive.close)
            self.datasets = self.archive.attach_datasets(
                self.data, sources, settings, catalog, remote=not chosen_model.on_this_machine
            )
            sandbox = Sandbox(
                timeout_seconds=settings.cell_timeout_seconds, limits=settings.limits, cache=settings.cache
            )
            opened.callback(sandbox.close)
            self.resources = AnalystResources(
                settings, chosen_model, style, budget, counter, sandbox, tool_node
            )
            # A turn starts from the journal and ends in it, so no checkpointer takes part, nor a parent's.
            self.compiled_graph = build_graph().compile(checkpointer=False, name="threadframe")
            self._opened = opened.pop_all()
        self._stopping = threading.Event()
        self._scale = 1.0
        self._note_extractor = NoteExtractor(
            lambda: self.archive.journal,
            self._ask_for_notes,
            lambda: replace(self._notes_gateway().meter, scale=self._scale),
            remote=not chosen_model.on_this_machine,
        )
        self._activity = threading.Condition()
        self._running_turns: list[threading.Event] = []
        self._turns_answered: Counter[ExtractionScope] = Counter()
        self._closed = False

    def check_open(self) -> None:
        """Raises `AnalystError` if the service is closed."""
        if self._closed:
            raise AnalystError("This Analyst is closed. Make a new one.")

    @property
    def model(self) -> ModelInfo:
        """What a front end may say of the model."""
        model = self.resources.model
        return ModelInfo(
            model.name,
            model.on_this_machine,
            model.notices,
            self.resources.budget_tokens,
            self.resources.prompt_style.tool_text,
            model.terms,
        )

    def counts_are_estimates(self) -> bool:
        """Whether token counts are estimated, for lack of a tokenizer."""
        return self.resources.counter.estimated

    def isolation(self) -> str:
        """Describes the protection that cells really run under."""
        return self.resources.sandbox.isolation().description

    def catalog(self, *, refresh: bool = False) -> Catalog:
        """Returns the tables and documents. With `refresh`, changed files are first read again."""
        if refresh:
            self.datasets.refresh()
        return self.datasets.catalog

    def masking_info(self, key: ThreadKey) -> MaskingInfo:
        """Says what the model is not shown in this thread."""
        dataset = self._dataset_for(key)
        return MaskingInfo(
            tuple(map(dataset.guard.reveal, dataset.hidden_columns)), dataset.guard.privacy.redact
        )

    def variables(self, key: ThreadKey) -> tuple[list[VariableInfo], bool]:
        """Returns the thread's newest variables, oldest first, and whether it has more."""
        self.datasets.refresh()
        thread = self.archive.thread(key)
        dataset = self._turn_data(thread, self._today(), threading.Event()).dataset
        newest = []
        has_more = False
        with self.archive.database.read() as sql:
            for kind, limit in _LISTED_VARIABLES.items():
                found = variables.newest(sql, thread, kind, limit + 1)
                newest += found[:limit]
                has_more = has_more or len(found) > limit
        newest.sort(key=lambda stored: (stored.turn, stored.name))
        listed = [
            VariableInfo(
                stored.name,
                stored.turn,
                dataset.guard.reveal(stored.value.summary),
                is_stale(stored.versions, dataset.versions),
            )
            for stored in newest
        ]
        return listed, has_more

    def warm(
        self,
        progress: Callable[[Progress], None],
        cancel: threading.Event | None = None,
        key: ThreadKey | None = None,
        today: date | None = None,
    ) -> None:
        """Starts a worker, and downloads and loads a local model. It is quick after the first time."""
        self.resources.sandbox.start()
        try:
            thread = self.archive.thread(key or ThreadKey("", None))
            dataset = self._turn_data(thread, self._today(today), cancel or threading.Event()).dataset
        except SettingsError:
            # The thread's private columns are missing. Its turn says so, once the files are read again.
            dataset = self.datasets.latest
        self.resources.sandbox.warm(dataset.frames, dataset.version)
        if any(table.external and not table.server for table in dataset.tables.values()):
            dataset.duck.warm()
        self.resources.model.load(progress, cancel)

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
        """Takes one turn. Its events go to `emit`, and setting `cancel` drops it."""
        listener = Listener(emit or log_progress, follows=emit is not None)
        return self.take_turn(question, key, cancel or threading.Event(), listener, self._run_detached, today)

    def feed(self, question: str, key: ThreadKey, feed: StreamFeed) -> None:
        """Takes one turn, and puts its events on a stream, ending with `TurnFinished`."""
        listener = Listener(feed.put, follows=True, catch_up=feed.catch_up)
        feed.put(TurnFinished(self.take_turn(question, key, feed.cancel, listener, self._run_detached)))

    def events(self, question: str, key: ThreadKey) -> Generator[Event]:
        """Takes one turn in the background, and yields its events."""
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
        """Locks the thread, has `run` run the graph, and reads back the turn that it stored.

        Every turn comes through here.
        """
        self._check_question(question)
        archive = self.archive
        with self._turn_under_way(cancel):
            on_arrival = archive.thread(key)
            self.warm(listener.emit, cancel, key, today)
            with archive.locked(key, cancel):
                self.datasets.refresh(progress=listener.emit)
                window = archive.thread_state(key)["window"]
                before = archive.thread(key)
                if not (before.row or on_arrival.row):
                    # The user may have been erased while the model loaded. The older row lets that be seen.
                    before = on_arrival
                today = self._today(today)
                data = self._turn_data(before, today, cancel)
                dataset = data.dataset
                context = Context(
                    resources=self.resources,
                    question=dataset.admit_question(question),
                    thread=before,
                    anonymous=self._is_anonymous(key),
                    today=today,
                    thread_origin=build_thread_origin(
                        self.data, self.settings, dataset.guard.privacy, dataset.hidden_columns
                    ),
                    data=data,
                    gateway=self.resources.make_gateway(dataset.guard, cancel, listener),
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
                problems = self._deliver_report(context.journal, thread, stored[0])
                turn = archive.turn(thread, stored[0], hold_result=True)
                turn.warnings.extend(problems)
                self._after_turn(thread, window)
            return turn

    @contextmanager
    def rerunner(self) -> Iterator[Rerunner]:
        """Gives what runs stored threads again, on the data as it now is."""
        from threadframe._api.rerun.runner import Rerunner

        cancel = threading.Event()
        with self._turn_under_way(cancel):
            self.datasets.refresh()
            yield Rerunner(
                self.archive, self.data, self.settings, self.datasets, self.resources.sandbox, cancel
            )

    def write_commentary(
        self,
        key: ThreadKey,
        cancel: threading.Event | None = None,
        emit: Callable[[Event], None] | None = None,
        on_step: Callable[[int, int], None] = lambda step, total: None,
    ) -> list[Notice]:
        """Has the model write commentary for each section of the thread's outline, and keeps it there.

        It returns a notice for each section that got none. Setting `cancel` leaves the outline as it was.
        """
        from threadframe._api.commentary import CommentaryWriter

        archive = self.archive
        cancel = cancel or threading.Event()
        listener = Listener(emit or log_progress, follows=emit is not None)
        with self._turn_under_way(cancel):
            archive.require_existing(key)
            self.resources.model.load(listener.emit, cancel)
            with archive.locked(key, cancel):
                self.datasets.refresh(progress=listener.emit)
                guard = self._dataset_for(key).guard
                gateway = self.resources.make_gateway(guard, cancel, listener)
                meter = replace(
                    gateway.meter, scale=archive.thread_state(key)["scale"].get(self.model.name, 1.0)
                )
                journal = Journal(archive.database, archive.vault, guard)
                return CommentaryWriter(archive, archive.thread(key), journal, gateway, meter).write(on_step)

    def close(self, *, chat_ended: bool | None = None) -> None:
        """Cancels the turns under way, extracts notes from the chats that end here, and closes everything.

        A user who asked twice or more has had a chat, unless `chat_ended` says otherwise.
        """
        with self._activity:
            if self._closed:
                return
            self._closed = True
            for cancel in self._running_turns:
                cancel.set()
            wait_in_steps(lambda timeout: self._activity.wait_for(lambda: not self._running_turns, timeout))
        with self._opened:
            try:
                for scope, answered in self._turns_answered.items():
                    had_a_chat = answered > 1 if chat_ended is None else chat_ended
                    if had_a_chat and self.settings.extract_notes:
                        self._note_extractor.start(scope)
                self._note_extractor.finish()
            finally:
                # After Ctrl-C, this stops the extraction, whose turns then stay pending.
                self._stopping.set()

    @contextmanager
    def _turn_under_way(self, cancel: threading.Event) -> Iterator[None]:
        with self._activity:
            self.check_open()
            self._running_turns.append(cancel)
        try:
            yield
        finally:
            with self._activity:
                self._running_turns.remove(cancel)
                self._activity.notify_all()

    def _dataset_for(self, key: ThreadKey) -> Dataset:
        return self.datasets.for_thread(self.archive.privacy(key), key.user_id)

    def _turn_data(self, thread: ThreadRow, today: date, cancel: threading.Event) -> TurnData:
        data = TurnData(self.datasets, self._dataset_for(thread.key))
        with self.archive.database.read() as sql:
            own = definitions.in_force(sql, thread, anonymous=self._is_anonymous(thread.key))
        data.use(own, today, cancel)
        return data

    def _today(self, chosen: date | None = None) -> date:
        return chosen or self.settings.today or date.today()

    def _is_anonymous(self, key: ThreadKey) -> bool:
        return key.user_id is None and not self._one_person

    def _check_question(self, question: object) -> None:
        if not isinstance(question, str) or not question.strip():
            raise AnalystError(turns.EMPTY_QUESTION())
        limit = self.settings.limits.max_question_chars
        if len(question) > limit:
            raise AnalystError(turns.QUESTION_TOO_LONG(count=len(question), limit=limit))

    def _run_detached(self, context: Context) -> None:
        """Runs the graph apart from any other. In a parent's node or tool, it would become a subgraph."""
        detached = contextvars.copy_context()
        detached.run(var_child_runnable_config.set, None)
        config: RunnableConfig = {
            "recursion_limit": STEP_LIMIT,
            "configurable": {"thread_id": context.thread.key.checkpoint_id},
        }
        detached.run(lambda: self.compiled_graph.invoke({"messages": []}, config, context=context))

    def _deliver_report(self, journal: Journal, thread: ThreadRow, entry: JournalEntry) -> list[Notice]:
        """Writes the report that a turn asked for, which needs that turn stored. Returns why it could not."""
        if not entry.has_report:
            return []
        from threadframe._api.exports import report_content

        try:
            pieces = report_content(self.archive, thread.key, entry.files[-1].kind, None, None)
            content = b"".join(piece.encode() if isinstance(piece, str) else piece for piece in pieces)
            journal.add_report(thread, entry, content)
        except Exception as error:
            # The turn is stored, so `ask` must not raise.
            return [outlines.REPORT_NOT_WRITTEN(cause=str(error))]
        return []

    def _after_turn(self, thread: ThreadRow, window_before: Window) -> None:
        """Counts a finished turn, and starts note extraction if that is due."""
        key = thread.key
        model = self.resources.model
        state = self.archive.thread_state(key)
        scope = ExtractionScope(key.owner, key if self._is_anonymous(key) else None)
        self._scale = state["scale"].get(model.name, 1.0)
        with self._activity:
            self._turns_answered[scope] += 1
        has_evicted = state["window"].first > window_before.first
        is_due = has_evicted and thread.head - thread.extracted_through >= _MIN_TURNS_TO_EXTRACT
        # With a model that does one thing at a time, extraction would delay the next answer.
        if is_due and self.settings.extract_notes and model.supports_concurrent_requests:
            self._note_extractor.start(scope)

    def _notes_gateway(self) -> ModelGateway:
        return self.resources.make_gateway(self.datasets.latest.guard, self._stopping, Listener(log_progress))

    def _ask_for_notes(self, messages: Messages) -> tuple[str, Sequence[ModelCall]]:
        reply, calls = self._notes_gateway().run_task("notes", messages)
        return reply.text, calls


def _choose_prompt_style(
    model: Model, developer_tools: Mapping[str, BaseTool], budget_tokens: int, counter: TokenCounter
) -> PromptStyle:
    if model.calls_tools:
        return ToolCalls(offered_tools(developer_tools, budget_tokens), counter.count)
    if developer_tools:
        raise AnalystError(
            "The local model can only run cells. For your own tools, use Gemini or provider:name."
        )
    from threadframe._prompt.code_blocks.style import CodeBlocks  # Only the local model needs this.

    return CodeBlocks()


def log_progress(event: Event) -> None:
    """Logs the start of a slow step, so that a caller who takes no events learns why an answer is slow."""
    if isinstance(event, Progress) and not event.done:
        _log.warning("%s", event.message)

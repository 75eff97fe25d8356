"""Takes turns: owns the model, the workers and the files, and knows which turns are under way."""

from __future__ import annotations

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from pandas import DataFrame

from threadframe._analyst.archive import Archive
from threadframe._context.prompt import Request
from threadframe._context.turns import Messages
from threadframe._data.catalog import Data, open_catalog
from threadframe._data.dataset import Dataset, Files
from threadframe._errors import AnalystError
from threadframe._graph.build import take_turn
from threadframe._graph.run import Engine, Run, budget_of
from threadframe._graph.tools import developer_node, offered_tools, schema_text
from threadframe._keys import ThreadKey
from threadframe._memory.extraction import NoteTaker
from threadframe._models.choose import choose_model, close_model, prepare_model
from threadframe._models.tokens import TokenCounter
from threadframe._records import Event, Progress, Turn
from threadframe._sandbox.host.client import Sandbox
from threadframe._settings import Settings
from threadframe._storage.entries import Call
from threadframe._storage.opening import pseudonym_key

_log = logging.getLogger("threadframe")

# Extraction after an eviction waits for this many unread turns, since a free key allows few requests.
_TURNS_A_BATCH = 12


class Service:
    def __init__(
        self,
        data: Data,
        model: str | BaseChatModel | None,
        tools: Iterable[Any],
        settings: Settings,
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self.settings = settings
        self.data = _anchored(data)
        developer_tools = developer_node(tools)
        catalog = open_catalog(self.data, settings, progress=progress)
        chosen = choose_model(model, settings)
        if chosen.embedded and developer_tools.tools_by_name:
            raise AnalystError(
                "The embedded model can only run cells. For your own tools, use Gemini or provider:name."
            )
        with ExitStack() as opened:
            opened.callback(close_model, chosen)
            self.archive = Archive(settings)
            opened.callback(self.archive.close)
            database = self.archive.database
            self.files = Files(self.data, catalog, settings, pseudonym_key(database))
            self.archive.dataset = lambda: self.files.latest
            sandbox = Sandbox(
                timeout_seconds=settings.cell_timeout_seconds, limits=settings.limits, cache=settings.cache
            )
            opened.callback(sandbox.close)
            counter = TokenCounter(settings.cache, offline=settings.offline)
            offered = [] if chosen.embedded else offered_tools(developer_tools, budget_of(settings, chosen))
            tool_tokens = counter.count(schema_text(offered))
            self.engine = Engine(
                settings, database, chosen, counter, sandbox, offered, tool_tokens, developer_tools
            )
            self._opened = opened.pop_all()
        self._stopping = threading.Event()
        self._scale = 1.0
        self._notes = NoteTaker(
            database,
            self._ask_for_notes,
            lambda: self.engine.meter(self._scale),
            lambda text: self.files.latest.protect(text),
        )
        self._activity = threading.Condition()
        self._under_way: list[threading.Event] = []
        self._answered: Counter[str] = Counter()
        self._closed = False

    def check_open(self) -> None:
        if self._closed:
            raise AnalystError("This Analyst is closed. Make a new one.")

    def warm(self, progress: Callable[[Progress], None], cancel: threading.Event | None = None) -> None:
        """Starts a worker, and downloads and loads an embedded model. Quick after the first time."""
        dataset = self.files.latest
        self.engine.sandbox.warm(dataset.pseudonyms.tables, dataset.catalog.version)
        name = prepare_model(self.engine.model, progress, cancel)
        if name != self.engine.model.name:
            self.engine.model = replace(self.engine.model, name=name)

    def use(self, data: Data, progress: Callable[[Progress], None] | None = None) -> Dataset:
        """Switches to other data. If that cannot be loaded, the old data stays."""
        data = _anchored(data)
        dataset = self.files.refresh(data, progress)
        self.data = data
        return dataset

    def ask(
        self,
        question: str,
        key: ThreadKey,
        cancel: threading.Event,
        emit: Callable[[Event], None],
        *,
        today: date | None = None,
    ) -> Turn:
        self._check_question(question)
        with self._turn_under_way(cancel):
            self.warm(emit, cancel)
            with self.archive.locked(key, cancel):
                dataset = self.files.refresh(progress=emit)
                run = Run(
                    engine=self.engine,
                    thread=self.archive.thread(key),
                    dataset=dataset,
                    question=dataset.admit(question),
                    today=today or self.settings.today or date.today(),
                    origin=self._origin(),
                    cancel=cancel,
                    emit=emit,
                )
                entry = take_turn(self.archive.graph, run)
                result = run.workspace.changed[entry.result].value if entry.result else None
                turn = self.archive.turn(self.archive.thread(key), entry, result)
            self._after(run)
            return turn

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
                for owner, turns in self._answered.items():
                    if self.settings.extract_notes and (turns > 1 if chat_ended is None else chat_ended):
                        self._notes.start(owner)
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

    def _check_question(self, question: object) -> None:
        if not isinstance(question, str) or not question.strip():
            raise AnalystError("The question is empty or not text. Ask something about your tables.")
        most = self.settings.limits.max_question_chars
        if len(question) > most:
            raise AnalystError(
                f"The question has {len(question):,} characters, over the limit of {most:,} "
                "(THREADFRAME_MAX_QUESTION_CHARS). Put long text or data in a file beside your tables."
            )

    def _after(self, run: Run) -> None:
        owner = run.thread.key.owner
        self._scale = run.meter.scale
        with self._activity:
            self._answered[owner] += 1
        due = run.evicted and run.number - run.thread.noted >= _TURNS_A_BATCH
        # An embedded model does one thing at a time, so its extraction would delay the next answer.
        if due and self.settings.extract_notes and not self.engine.model.embedded:
            self._notes.start(owner)

    def _ask_for_notes(self, messages: Messages) -> tuple[str, Sequence[Call]]:
        meter = self.engine.meter()
        request = Request(messages, {"notes": meter.messages(messages)})
        reply = self.engine.call(request, meter, self._stopping, log_progress)
        return reply.message.text, [Call("notes", self.engine.model.name, usage) for usage in reply.calls]

    def _origin(self) -> dict[str, Any]:
        data: Any = self.data
        if isinstance(data, Mapping):
            paths: Any = {str(name): str(path) for name, path in data.items() if isinstance(path, Path)}
            paths = paths if len(paths) == len(data) else None
        else:
            paths = [str(path) for path in data] if isinstance(data, list) else None
        settings = self.settings
        return {
            "data": paths,
            "today": settings.today.isoformat() if settings.today else None,
            "private_columns": list(settings.private_columns),
            "redact": settings.redact,
        }


def log_progress(event: Event) -> None:
    """A caller who takes no events still learns, through logging, why a first answer is slow."""
    if isinstance(event, Progress) and not event.done:
        _log.warning("%s", event.message)


def _anchored(data: Any) -> Any:
    """Paths made absolute, so that the files stay the same ones if the program changes folder."""

    def anchor(item: Any) -> Any:
        return (
            Path(item).expanduser().absolute() if item != "" and isinstance(item, str | os.PathLike) else item
        )

    if isinstance(data, DataFrame):
        return data
    if isinstance(data, Mapping):
        return {name: item if isinstance(item, DataFrame) else anchor(item) for name, item in data.items()}
    if isinstance(data, str | os.PathLike):
        return [anchor(data)]
    if isinstance(data, list | tuple):
        return [item if isinstance(item, DataFrame) else anchor(item) for item in data]
    return data

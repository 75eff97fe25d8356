"""The `Analyst` class, which is the entry point of the library."""

from __future__ import annotations

import logging
import os
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Self

from langchain_core.language_models import BaseChatModel

from threadframe._api.analyst_graph import AnalystGraph
from threadframe._api.archive import Archive
from threadframe._api.definitions import DefinitionEditor
from threadframe._api.info import MaskingInfo
from threadframe._api.service import Service
from threadframe._api.streams import astream_in_thread, await_in_thread
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey, normalize_user_id
from threadframe._notices import outlines
from threadframe._records import Definition, Event, Note, OutdatedAnswer, RerunFinding, ThreadInfo, Turn
from threadframe._settings import read_env_setting, read_settings
from threadframe._sources.catalog import Data

_log = logging.getLogger("threadframe")


class Analyst:
    """Answers questions about your tables, and keeps each conversation.

    A conversation is a *thread*, named by a `thread_id` of your choice. A question and its answer are a
    *turn*. Threads are stored, so a later process can go on with one. Pass a `user_id` to keep each user's
    threads and notes apart. Without one, a thread shares nothing with other threads.

    An analyst is safe to share between Python threads. Use it in a `with` block, or call `close`.

    Example:
        with Analyst("sales/") as analyst:
            analyst.ask("Which products are low on stock?", "monday")
            turn = analyst.ask("How many of the second one should we order?", "monday")
            print(turn.answer, turn.df)

    Every argument but `data` and `tools` that is left out comes from the variable of its name, such as
    THREADFRAME_HOME, and then from its default.

    Args:
        data: A file, folder or database URL, a list of them, or `{name: DataFrame, path or URL}`.
            A DataFrame is copied once, so later edits are not seen. A file is read again when it changes.
        model: A model's name, such as "local" or "provider:name", or a LangChain chat model. The default
            is Gemini if there is a key for it, and otherwise the local model.
        home: The folder for threads, notes, charts and files. The default is the user's data folder.
        store: A postgresql:// URL to keep threads in. The default is SQLite, in `home`.
        budget_tokens: The cap on each request to the model, at least 800. The default depends on the model.
        policy: What happens to turns that no longer fit the budget: "summarize", "trim" or "rotate".
        instructions: Standing instructions, which the model is sent with every question.
        tools: Your own LangChain tools. They run in this process, and the local model cannot use them.
        today: The date that "last month" counts from. The default is the local date.
        private_columns: Columns, as "column" or "table.column", whose values the model sees as pseudonyms.
        redact: Whether to hide contact details from the model. It is on by default for a remote model.
        extract_notes: Whether the model reads questions for facts worth keeping. It is on by default.
        cell_timeout_seconds: How long one piece of the model's code may run. The default is 60.

    Raises:
        AnalystError: A setting is unusable, or the data or the store cannot be opened.
    """

    def __init__(
        self,
        data: Data,
        *,
        model: str | BaseChatModel | None = None,
        home: str | os.PathLike[str] | None = None,
        store: str | None = None,
        budget_tokens: int | None = None,
        policy: str | None = None,
        instructions: str | None = None,
        tools: Iterable[Any] = (),
        today: date | str | None = None,
        private_columns: Iterable[str] | None = None,
        redact: bool | None = None,
        extract_notes: bool | None = None,
        cell_timeout_seconds: float | None = None,
    ) -> None:
        settings = read_settings(
            home=home,
            store=store,
            budget_tokens=budget_tokens,
            policy=policy,
            instructions=instructions,
            today=today,
            private_columns=private_columns,
            redact=redact,
            extract_notes=extract_notes,
            cell_timeout_seconds=cell_timeout_seconds,
        )
        self._service = Service(data, model, tools, settings)
        self._graph = AnalystGraph.from_service(self._service)
        # A model that nobody chose may be a remote one, so the user is warned of it.
        was_chosen = model is not None or read_env_setting("model")
        self._log_model(logging.INFO if was_chosen else logging.WARNING)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the turns under way, waits for background work, and ends the worker processes.

        The analyst cannot be used afterwards. Closing it again does nothing.
        """
        self._service.close()

    @property
    def model_name(self) -> str:
        """The name of the model that answers."""
        return self._service.model.name

    @property
    def graph(self) -> AnalystGraph:
        """The analyst as a compiled LangGraph graph, which can also be a node of another graph.

        Each run is one whole turn. Its input is `{"messages": [question]}`, and its config names the thread,
        as in `{"configurable": {"thread_id": "monday"}}`, with a `user_id` beside it if there is one.
        """
        self._service.check_open()
        return self._graph

    def ask(self, q: str, thread_id: str, *, user_id: str | None = None) -> Turn:
        """Answers a question in a thread, and returns the `Turn` with its results, charts and warnings.

        The turn is stored before this returns. If this raises, the thread is as it was. Questions in one
        thread are answered one at a time, even across processes.

        Args:
            q: The question, in Korean or English. It may refer to anything earlier in the thread.
            thread_id: The conversation's name. A new name starts a new conversation.
            user_id: Whose conversation it is. Two users' threads may have the same name.

        Raises:
            ModelError: The model could not be reached, or gave no usable reply.
            AnalystError: The question is empty or too long, or the data or the store cannot be used.
        """
        return self._service.ask(q, ThreadKey.of(thread_id, user_id))

    async def aask(self, q: str, thread_id: str, *, user_id: str | None = None) -> Turn:
        """Answers a question as `ask` does, without blocking the event loop.

        Cancelling the task stops any running code and drops the turn.
        """
        return await await_in_thread(partial(self._service.ask, q, ThreadKey.of(thread_id, user_id)))

    def stream(self, q: str, thread_id: str, *, user_id: str | None = None) -> Iterator[Event]:
        """Answers a question as `ask` does, and yields events as the work goes on.

        `TextDelta` events carry the answer as it is written, and `DraftDiscarded` says to clear it. The last
        event is `TurnFinished`, which holds the `Turn`. Leaving the loop before it drops the turn.
        """
        return self._service.events(q, ThreadKey.of(thread_id, user_id))

    def astream(self, q: str, thread_id: str, *, user_id: str | None = None) -> AsyncIterator[Event]:
        """Yields the same events as `stream`, for `async for`, without blocking the event loop."""
        return astream_in_thread(partial(self._service.feed, q, ThreadKey.of(thread_id, user_id)))

    def history(self, thread_id: str, *, user_id: str | None = None, limit: int | None = None) -> list[Turn]:
        """Returns all of a thread's turns, or its last `limit`, oldest first.

        This includes turns that the model no longer sees. A thread that does not exist has none.
        """
        return self._archive.history(ThreadKey.of(thread_id, user_id), limit)

    def recall(self, query: str, thread_id: str, *, user_id: str | None = None, limit: int = 5) -> list[Turn]:
        """Searches all of a thread's turns by keywords, and returns at most `limit`, best first.

        No model is called.
        """
        return self._archive.recall(query, ThreadKey.of(thread_id, user_id), limit)

    def threads(self, *, user_id: str | None = None) -> list[ThreadInfo]:
        """Returns a `ThreadInfo` for each of the user's threads, most recently used first."""
        return self._archive.threads(normalize_user_id(user_id))

    def remember(self, key: str, text: str, *, user_id: str | None = None) -> None:
        """Keeps a note that the model can use in all of the user's threads.

        It replaces any note with the same key.

        Args:
            key: A short name, such as "low stock", of at most 120 characters.
            text: The fact, such as "under 10 units", of at most 2,000 characters.
            user_id: Whose note it is.
        """
        self._archive.remember(key, text, normalize_user_id(user_id), personal=False)

    def notes(self, *, user_id: str | None = None) -> list[Note]:
        """Returns the user's notes: those set with `remember`, and those that the model kept."""
        return self._archive.notes(normalize_user_id(user_id))

    def forget_note(self, key: str, *, user_id: str | None = None) -> bool:
        """Erases the note with this key, and returns whether there was one."""
        return self._archive.forget_note(key, normalize_user_id(user_id))

    def define(
        self, name: str, sql: str, *, table: str | None = None, meaning: str = "", user_id: str | None = None
    ) -> Definition:
        """Keeps a definition, which every later question and rerun of the user's finds in the data.

        It replaces any with the same name and table.

        Args:
            name: The column or the table that it yields. With the name of a column that exists, it cleans
                that column, and in `sql` the name means the source's own.
            sql: With `table`, an expression for one row. Without, a whole SELECT.
            table: The table that gains the column. It holds for that table's later exports too.
            meaning: What the term means, in plain words. The model reads this.
            user_id: Whose definition it is.

        Raises:
            AnalystError: The SQL does not run, it makes a circle, or the name is taken. Nothing has changed.
        """
        return self._editor(user_id).define(name, sql, table, meaning).definition

    def definitions(self, *, user_id: str | None = None) -> list[Definition]:
        """Returns the definitions in the data's threadframe.toml, and then the user's own, which win."""
        return self._editor(user_id).all()

    def forget_definition(self, name: str, *, table: str | None = None, user_id: str | None = None) -> bool:
        """Erases one of the user's definitions, in all its wordings, and returns whether there was one."""
        return self._editor(user_id).forget(name, table)

    def outdated_answers(self, *, user_id: str | None = None) -> list[OutdatedAnswer]:
        """Returns the user's answers that used a definition which has since been changed or removed."""
        return self._editor(user_id).outdated_answers()

    def export_definitions(
        self, path: str | os.PathLike[str], *, user_id: str | None = None, with_private: bool = False
    ) -> Path:
        """Writes a threadframe.toml with the user's definitions and notes, and how the files are read.

        It returns the file's path. Whatever holds a private value is left out, with a warning in the log,
        unless `with_private` is set.
        """
        written, left_out = self._editor(user_id).export(Path(path), with_private=with_private)
        if left_out:
            _log.warning("%s", left_out.message)
        return written

    def undo(self, thread_id: str, *, user_id: str | None = None) -> Turn:
        """Removes a thread's last turn, with the variables, files, notes and definitions that it made.

        The `Turn` that is returned has the question and the answer, but no results.

        Raises:
            AnalystError: The thread has no turn.
        """
        return self._archive.undo(ThreadKey.of(thread_id, user_id))

    def fork(self, thread_id: str, new_thread_id: str, *, user_id: str | None = None) -> None:
        """Copies a thread, with its variables, under a new name.

        The copy is independent, and outlives the original.

        Raises:
            AnalystError: There is no such thread, or the new name is taken.
        """
        self._archive.fork(ThreadKey.of(thread_id, user_id), ThreadKey.of(new_thread_id, user_id))

    def export(self, thread_id: str, path: str | os.PathLike[str], *, user_id: str | None = None) -> Path:
        """Writes a thread to a file, and returns the file's path.

        The suffix chooses the format. `.md`, `.html`, `.json` and `.ipynb` hold the whole thread, and `.csv`
        and `.xlsx` hold its last results.

        Raises:
            AnalystError: There is no such thread, the suffix is unknown, or no whole result is kept.
        """
        from threadframe._api.exports import export_thread

        return export_thread(self._archive, ThreadKey.of(thread_id, user_id), Path(path))

    def outline(
        self,
        thread_id: str,
        sections: Iterable[Mapping[str, Any]],
        *,
        title: str | None = None,
        user_id: str | None = None,
    ) -> None:
        """Sets what a thread's report shows, and in what order. `report` and `rerun` then follow it.

        Args:
            thread_id: The thread to report on.
            sections: A dict for each section, such as `{"turn": 3, "heading": "Net sales by channel",
                "results": ["result_3_2"], "charts": [0]}`. Only "turn" is required, and all of its results
                and charts are shown by default. An empty list removes the outline.
            title: The report's title.
            user_id: Whose thread it is.

        Raises:
            AnalystError: A thread, turn, result, chart or key is unknown. Nothing has changed.
        """
        self._archive.set_outline(ThreadKey.of(thread_id, user_id), sections, title)

    def report(
        self,
        thread_id: str,
        path: str | os.PathLike[str],
        *,
        turns: Iterable[int] | None = None,
        title: str | None = None,
        commentary: bool = False,
        user_id: str | None = None,
    ) -> Path:
        """Writes a thread's answers as a report to send on, and returns the file's path.

        Args:
            thread_id: The thread to report on.
            path: The file to write, which ends in `.html`, `.xlsx`, `.docx` or `.pdf`.
            turns: The numbers of the turns to include, counted from 1. The default is the thread's outline,
                or else all.
            title: The report's title.
            commentary: Whether the model first writes a few sentences on each section of the outline. They
                are kept there, and a thread that has no outline is given one. It cannot go with `turns`.
            user_id: Whose thread it is.
        """
        from threadframe._api.exports import report_writer, write_report

        key = ThreadKey.of(thread_id, user_id)
        if commentary:
            if turns is not None:
                raise AnalystError(outlines.COMMENTARY_WITH_TURNS())
            report_writer(Path(path))  # An unknown format is refused before the model is paid for.
            for notice in self._service.write_commentary(key):
                _log.warning("%s", notice.message)
        return write_report(self._archive, key, Path(path), turns, title)

    def rerun(
        self,
        thread_id: str,
        new_thread_id: str,
        *,
        turns: Iterable[int] | None = None,
        user_id: str | None = None,
    ) -> list[Turn]:
        """Runs a thread's code again on today's data and date, and returns the new turns.

        No model is called, so each answer is a short caption. The turns are stored as a new thread, in which
        you can go on asking. A step that cannot be right has no result, and a warning of the kind "rerun".

        Args:
            thread_id: The thread to run again. It is not changed.
            new_thread_id: The new thread's name, which must be unused.
            turns: The numbers of the turns to run, counted from 1. The default is those of the thread's
                outline, or else all. Earlier code that they depend on runs too.
            user_id: Whose threads they are.
        """
        with self._service.rerunner() as rerunner:
            return rerunner.store(
                ThreadKey.of(thread_id, user_id), ThreadKey.of(new_thread_id, user_id), turns
            )

    def check_rerun(self, thread_id: str, *, user_id: str | None = None) -> list[RerunFinding]:
        """Compares today's files with those that a thread read, and returns what differs. No code is run."""
        with self._service.rerunner() as rerunner:
            return rerunner.check(ThreadKey.of(thread_id, user_id))

    def settle(
        self, thread_id: str, finding: RerunFinding, choice: int, *, user_id: str | None = None
    ) -> None:
        """Keeps one of a finding's `choices`, by its position, so that no later rerun asks again."""
        with self._service.rerunner() as rerunner:
            rerunner.settle(ThreadKey.of(thread_id, user_id), finding.id, choice)

    def export_user(self, user_id: str | None, path: str | os.PathLike[str]) -> Path:
        """Writes all that is stored about a user to one JSON file, and returns the file's path."""
        from threadframe._api.exports import export_user

        return export_user(self._archive, normalize_user_id(user_id), Path(path))

    def erase(self, thread_id: str, *, user_id: str | None = None) -> bool:
        """Erases a thread for good, with the notes and definitions from it. Returns whether there was one.

        Raises:
            AnalystError: Some of the text may remain in the store. Call it again to finish.
        """
        return self._archive.erase(ThreadKey.of(thread_id, user_id))

    def erase_user(self, user_id: str | None) -> int:
        """Erases all of a user's threads, notes and definitions for good, and returns the number of threads.

        None stands for what was stored with no `user_id`.
        """
        return self._archive.erase_user(normalize_user_id(user_id))

    def expire(self, idle_days: float) -> int:
        """Erases every user's threads that have been idle for `idle_days`, and returns their number."""
        return self._archive.expire(idle_days)

    def clear_cache(self) -> int:
        """Removes the cached copies of large source files, and returns their number.

        They are made again when they are needed. Threads and notes are not touched.
        """
        return self._archive.clear_cache()

    @property
    def _archive(self) -> Archive:
        self._service.check_open()
        return self._service.archive

    def _editor(self, user_id: str | None) -> DefinitionEditor:
        return DefinitionEditor(self._archive, normalize_user_id(user_id), personal=False)

    def _log_model(self, level: int) -> None:
        masking = MaskingInfo(tuple(self._service.datasets.hidden_columns()), contact_details=False)
        hidden = f" ({masking.line})" if masking.line else ""
        message = f"threadframe answers with {self.model_name}{hidden}. {self._service.model.terms}"
        _log.log(level, message.strip())

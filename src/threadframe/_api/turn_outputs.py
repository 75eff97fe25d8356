"""Reads a stored turn's tables and files, with the real values in them."""

from __future__ import annotations

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from threadframe._errors import AnalystError
from threadframe._notices import storage
from threadframe._privacy.guard import Guard
from threadframe._prompt.result_titles import result_titles
from threadframe._records import TRUNCATED_KEY, Result
from threadframe._sandbox.cell_records import Variable
from threadframe._storage import threads, variables
from threadframe._storage.attachment_cache import AttachmentCache
from threadframe._storage.backend import StoreBackend
from threadframe._storage.threads import ThreadRow
from threadframe._turns import JournalEntry

if TYPE_CHECKING:
    from pandas import DataFrame

_log = logging.getLogger("threadframe")


class TurnOutputs:
    """Loads one turn's results and files when they are asked for.

    It is not a dataclass, so that a guard that rewrites a record's texts does not look inside it.
    """

    def __init__(
        self,
        database: StoreBackend,
        attachments: AttachmentCache,
        guard: Guard,
        thread: ThreadRow,
        entry: JournalEntry,
    ) -> None:
        self._database = database
        self._attachments = attachments
        self._guard = guard
        self._thread = thread
        self._entry = entry
        self._held: dict[str, Variable | None] = {}

    def hold(self) -> None:
        """Loads the results now, so that they outlast the turn's undoing or erasure."""
        self._held = {cell.result: self._value(cell.result) for cell in self._entry.cells if cell.result}

    def last(self) -> DataFrame | None:
        """Returns the turn's last result, and logs a warning if only its first rows are kept."""
        frame = self._frame(self._entry.result, None) if self._entry.result else None
        if frame is not None and TRUNCATED_KEY in frame.attrs:
            _log.warning(
                "Turn.df is not the whole of %s: %s.", self._entry.result, frame.attrs[TRUNCATED_KEY]
            )
        return frame

    def results(self) -> list[Result]:
        """Returns every table that the turn's cells gave, not yet loaded."""
        return [
            Result(name, self._guard.reveal(title), partial(self._frame, cell.kept_as, index))
            for name, title, cell, index in result_titles(self._entry)
        ]

    def files(self) -> list[Path]:
        """Writes the turn's files to disk, unless they are there, and returns their paths."""
        if not self._entry.files:
            return []
        from threadframe._sandbox.codec.cell_files import distinct_names, render_cell_file

        guard = self._guard
        names = distinct_names(guard.reveal(file.stem) + file.kind for file in self._entry.files)

        def write(name: str, data: bytes) -> bytes:
            is_report = self._entry.has_report and name == names[-1]
            return data if is_report else render_cell_file(name, data, guard.reveal, guard.reveal_frame)

        # A copy that was written without the files at hand may lack some values.
        form = "real" if guard.has_pseudonyms else "files"
        return self._attachments.files(self._thread, self._entry, form, names, write)

    def _frame(self, name: str, index: int | None) -> DataFrame | None:
        value = self._held.get(name) or self._value(name)
        return _load_frame(value, index, self._guard) if value else None

    def _value(self, name: str) -> Variable | None:
        with self._database.read() as sql:
            if not threads.has_turn(sql, self._thread, self._entry):
                return None
            stored = variables.load(sql, self._thread, name)
        return stored.value if stored else None


def variable_results(name: str, value: Variable, guard: Guard) -> list[Result]:
    """Returns a variable as a table, or as each of the tables that it holds."""
    from threadframe._sandbox.codec.results import result_tables

    if not value.data:
        raise AnalystError(storage.VARIABLE_EVICTED(name=name))
    tables = result_tables(value)
    if not tables:
        return [Result(name, name, partial(_load_frame, value, None, guard))]
    return [
        Result(f"{name}.{number}", guard.reveal(key) or name, partial(_reveal_frame, table, guard))
        for number, (key, table) in enumerate(tables, 1)
    ]


def _load_frame(value: Variable, index: int | None, guard: Guard) -> DataFrame | None:
    """Returns the whole value as a table, or with an index one of the tables that it holds."""
    from threadframe._sandbox.codec.results import result_frame, result_tables

    if index is None:
        frame = result_frame(value)
    else:
        tables = result_tables(value)
        frame = tables[index][1] if index < len(tables) else None
    return None if frame is None else _reveal_frame(frame, guard)


def _reveal_frame(frame: DataFrame, guard: Guard) -> DataFrame:
    real = guard.reveal_frame(frame)
    real.attrs = frame.attrs
    return real

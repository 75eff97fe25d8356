"""Reads a stored turn's tables and files, with the real values in them."""

from __future__ import annotations

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from threadframe._errors import AnalystError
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
    """Nothing is read until it is asked for. It is no dataclass, so that no gate looks inside it."""

    def __init__(
        self,
        database: StoreBackend,
        copies: AttachmentCache,
        guard: Guard,
        thread: ThreadRow,
        entry: JournalEntry,
    ) -> None:
        self._database, self._copies, self._guard = database, copies, guard
        self._thread, self._entry = thread, entry
        self._held: dict[str, Variable | None] = {}

    def hold(self) -> None:
        """The results then outlast the turn's undoing or erasure."""
        self._held = {cell.result: self._value(cell.result) for cell in self._entry.cells if cell.result}

    def last(self) -> DataFrame | None:
        frame = self._frame(self._entry.result, None) if self._entry.result else None
        if frame is not None and TRUNCATED_KEY in frame.attrs:
            _log.warning(
                "Turn.df is not the whole of %s: %s.", self._entry.result, frame.attrs[TRUNCATED_KEY]
            )
        return frame

    def results(self) -> list[Result]:
        return [
            Result(name, self._guard.reveal(title), partial(self._frame, cell.kept_as, place))
            for name, title, cell, place in result_titles(self._entry)
        ]

    def files(self) -> list[Path]:
        if not self._entry.files:
            return []
        from threadframe._sandbox.codec.cell_files import distinct_names, render_cell_file

        guard = self._guard
        names = distinct_names(guard.reveal(file.stem) + file.kind for file in self._entry.files)
        write = partial(render_cell_file, reveal=guard.reveal, reveal_frame=guard.reveal_frame)
        # A copy that was written without the files at hand may lack some values.
        form = "real" if guard.has_pseudonyms else "files"
        return self._copies.files(self._thread, self._entry, form, names, write)

    def _frame(self, name: str, place: int | None) -> DataFrame | None:
        value = self._held.get(name) or self._value(name)
        return frame_of(value, place, self._guard) if value else None

    def _value(self, name: str) -> Variable | None:
        with self._database.read() as sql:
            held = threads.has_turn(sql, self._thread, self._entry)
            stored = variables.load(sql, self._thread, name) if held else None
        return stored.value if stored else None


def variable_results(name: str, value: Variable, guard: Guard) -> list[Result]:
    """A variable's tables."""
    from threadframe._sandbox.codec.results import result_tables

    if not value.data:
        raise AnalystError(variables.eviction_message(name))
    return [
        Result(f"{name}.{place + 1}", guard.reveal(key) or name, partial(_revealed, table, guard))
        for place, (key, table) in enumerate(result_tables(value))
    ] or [Result(name, name, partial(frame_of, value, None, guard))]


def frame_of(value: Variable, place: int | None, guard: Guard) -> DataFrame | None:
    from threadframe._sandbox.codec.results import result_frame, result_tables

    frames = [result_frame(value)] if place is None else [frame for _, frame in result_tables(value)[place:]]
    return _revealed(frames[0], guard) if frames and frames[0] is not None else None


def _revealed(frame: DataFrame, guard: Guard) -> DataFrame:
    real = guard.reveal_frame(frame)
    real.attrs = frame.attrs
    return real

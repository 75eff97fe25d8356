"""A thread's variables during one turn. Changes wait here, and are stored with the turn or not at all."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from threadframe._memory.journal import PrivacyExposure
from threadframe._memory.variable_masking import pseudonymize_variable
from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import MAX_FILES, CellFile, CellResult, Variable
from threadframe._settings import Limits
from threadframe._sources.dataset import Dataset
from threadframe._storage import variables
from threadframe._storage.backend import StoreBackend
from threadframe._storage.threads import ThreadRow
from threadframe._storage.variables import StoredVariable, VariableKind
from threadframe._turns import TableVersions, earliest_read_time, is_stale

LAST_RESULT = "last_result"
RESULT_NAME = re.compile(rf"{LAST_RESULT}|result_\d+(_\d+)?")
_LISTED = {VariableKind.LIST: 3, VariableKind.NAMED: 8}
_NAMED_WEIGHED = 40
_QUESTION_CHARS = 60


class Workspace:
    """Never changed: `keep` makes another. It is no dataclass, so that no tracer sends its bytes away."""

    def __init__(
        self,
        database: StoreBackend,
        thread: ThreadRow,
        question: str,
        limits: Limits,
        dataset: Dataset,
        exposure: PrivacyExposure,
    ) -> None:
        self._database = database
        self._thread = thread
        self._turn = thread.head + 1
        self._question = _brief(question)
        self.room_bytes = limits.max_variables_mb * 2**20
        """Each cell may fill all of it, since older values make way when the turn is stored."""
        self._file_limit_bytes = limits.max_output_mb * 2**20
        self._private = tuple(sorted(dataset.private_columns))
        self._guard, self._exposure = dataset.guard, exposure
        self._loaded: dict[str, StoredVariable | None] = {}
        self._results: tuple[str, ...] = ()
        self.changed: Mapping[str, StoredVariable] = {}
        """Oldest first."""
        self.charts: tuple[bytes, ...] = ()
        self.uninflated_charts: tuple[bytes, ...] = ()
        """Without those of cells in which a join multiplied a figure."""
        self.files: tuple[CellFile, ...] = ()
        self._result_before = ""

    def next_turn(self, number: int, question: str) -> Workspace:
        """For a thread that is stored whole at its end, so that the turns before are only here."""
        after = copy.copy(self)
        after._loaded = self._loaded | {name: self.get(name) for name in self.changed}
        after._turn, after._question, after._result_before = number, _brief(question), self._last_result()
        after.changed, after.charts, after.uninflated_charts, after.files, after._results = {}, (), (), (), ()
        return after

    def without(self, names: Iterable[str]) -> Workspace:
        return self.keep(CellResult("", deleted=tuple(names)), 0, {}, lambda _: False)[0]

    @property
    def file_bytes(self) -> int:
        """What is left of this turn's room for files."""
        room = self._file_limit_bytes - sum(len(file.data) for file in self.files)
        return max(0, room) if len(self.files) < MAX_FILES else 0

    def get(self, name: str) -> StoredVariable | None:
        """Never a part of a value."""
        stored = self._find(name)
        return None if stored and stored.cut else stored

    def eviction_notices(self, names: Iterable[str]) -> list[Notice]:
        """About those that have made way for newer values."""
        found = filter(None, map(self._find, names))
        return [Notice("variable", variables.eviction_message(stored.name)) for stored in found if stored.cut]

    def _find(self, name: str) -> StoredVariable | None:
        if name == LAST_RESULT:
            name = self._last_result()
        if name in self.changed:
            return self.changed[name] if self.changed[name].has_a_value else None
        if name not in self._loaded:
            with self._database.read() as sql:
                stored = variables.load(sql, self._thread, name)
            self._loaded[name] = self._guarded(stored) if stored and self._may_use(stored) else None
        return self._loaded[name]

    def load(self, name: str) -> Variable | None:
        stored = self.get(name)
        return stored.value if stored else None

    def names(self) -> list[str]:
        """Some recent variables, oldest first."""
        stored = [
            v.name
            for v in sorted(self._newest(_LISTED | {VariableKind.VALUE: 2}), key=lambda v: v.turn)
            if not v.cut
        ]
        return [name for name in dict.fromkeys([*stored, *self.changed]) if name not in self._deleted()]

    def describe(self, current: TableVersions) -> list[str]:
        """The newest lists that were shown and the newest named variables, a line each, tables first."""
        named = self._newest({VariableKind.NAMED: _NAMED_WEIGHED})
        named.sort(key=lambda v: not v.value.summary.startswith(("DataFrame", "Series")))
        listed = [
            *self._newest({VariableKind.LIST: _LISTED[VariableKind.LIST]}),
            *named[: _LISTED[VariableKind.NAMED]],
        ]
        return [
            f"{v.name}: {self._guard.protect(v.value.summary)}"
            + (f', shown for "{v.question}"' if v.kind == VariableKind.LIST else "")
            + (" (stale)" if is_stale(v.versions, current) else "")
            + (
                f" (read from the database on {when:%Y-%m-%d at %H:%M})"
                if (when := earliest_read_time(v.versions))
                else ""
            )
            for v in filter(self._may_use, listed)
        ]

    def keep(
        self, cell: CellResult, rows: int, versions: TableVersions, grounded: Callable[[str | None], bool]
    ) -> tuple[Workspace, str]:
        """With what a cell made, and its result's name. `grounded(None)` asks about the result."""
        after, changed = copy.copy(self), dict(self.changed)
        after.changed, after.charts = changed, self.charts + cell.charts
        after.uninflated_charts += () if cell.inflated else cell.charts
        # A file that is written again is a correction of the first.
        after.files = tuple({file.name.casefold(): file for file in (*self.files, *cell.files)}.values())
        made = StoredVariable(
            "",
            self._turn,
            VariableKind.DELETED,
            Variable(b"", ""),
            versions=dict(versions),
            private=self._private,
        )
        # A result stays as it was shown, whatever later cells do to their copy of it.
        for name in cell.deleted:
            if not RESULT_NAME.fullmatch(name) and self._find(name):
                changed[name] = replace(made, name=name)
        for name, value in cell.saved.items():
            if not RESULT_NAME.fullmatch(name):
                changed.pop(name, None)
                changed[name] = replace(
                    made, name=name, kind=VariableKind.NAMED, value=value, grounded=grounded(name)
                )
        if cell.result is None and not cell.unkept:
            return after, ""
        name = f"result_{self._turn}" + (f"_{len(self._results) + 1}" if self._results else "")
        kind = VariableKind.UNKEPT if cell.unkept else VariableKind.LIST if rows > 1 else VariableKind.VALUE
        changed[name] = replace(
            made,
            name=name,
            kind=kind,
            value=cell.result or made.value,
            grounded=grounded(None),
            question=self._question,
        )
        after._results = (*self._results, name)
        return after, name

    def _may_use(self, stored: StoredVariable) -> bool:
        """One that was made under a weaker guard may hold real values, unless its tables have none."""
        is_guarded = set(self._private) <= set(stored.private) and stored.turn > self._exposure.withheld
        return is_guarded or (stored.grounded and self._guard.hides_nothing_in(stored.versions))

    def _guarded(self, stored: StoredVariable) -> StoredVariable | None:
        """One from before redaction gets the tables' pseudonyms, so that it still joins to them."""
        if (
            stored.turn > self._exposure.unredacted
            or stored.cut
            or self._guard.hides_nothing_in(stored.versions)
        ):
            return stored
        value = pseudonymize_variable(stored.value, self._guard)
        return replace(stored, value=value) if value else None

    def _deleted(self) -> set[str]:
        return {name for name, stored in self.changed.items() if not stored.has_a_value}

    def _newest(self, limits: dict[VariableKind, int]) -> list[StoredVariable]:
        with self._database.read() as sql:
            return [
                v for kind, most in limits.items() for v in variables.newest(sql, self._thread, kind, most)
            ]

    def _last_result(self) -> str:
        if self._results or self._result_before:
            return self._results[-1] if self._results else self._result_before
        newest = self._newest({VariableKind.LIST: 1, VariableKind.VALUE: 1, VariableKind.UNKEPT: 1})
        return max(((v.turn, len(v.name), v.name) for v in newest), default=(0, 0, ""))[2]


def _brief(question: str) -> str:
    return " ".join(question.split())[:_QUESTION_CHARS]

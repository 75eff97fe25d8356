"""The workspace, which holds a thread's variables during one turn."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from threadframe._memory.journal import PrivacyExposure
from threadframe._memory.variable_masking import pseudonymize_variable
from threadframe._notices import storage
from threadframe._notices.notice import Notice
from threadframe._records import Definition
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
_LISTED_LISTS = 3
_LISTED_NAMED = 8
_LISTED_VALUES = 2
_NAMED_CONSIDERED = 40
_QUESTION_CHARS = 60


class Workspace:
    """A thread's variables, and the charts and files that the turn has made so far.

    Changes wait here, and are stored with the turn or not at all. A workspace is never changed: `with_cell`
    makes another. It is no dataclass, so that no tracer sends its bytes away.
    """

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
        self._question = _shorten_question(question)
        self.room_bytes = limits.max_variables_mb * 2**20
        """The limit on the thread's variables. A cell may fill it, since older values are evicted later."""
        self._file_limit_bytes = limits.max_output_mb * 2**20
        self._private_columns = tuple(sorted(dataset.private_columns))
        self._guard = dataset.guard
        self._exposure = exposure
        self._loaded: dict[str, StoredVariable | None] = {}
        self._result_names: tuple[str, ...] = ()
        self.changed: Mapping[str, StoredVariable] = {}
        """The variables that this turn has set or deleted, oldest first."""
        self.charts: tuple[bytes, ...] = ()
        self.uninflated_charts: tuple[bytes, ...] = ()
        """The charts, without those of cells in which a join multiplied a figure."""
        self.files: tuple[CellFile, ...] = ()
        self._previous_result_name = ""

    def next_turn(self, number: int, question: str) -> Workspace:
        """Returns the workspace for a rerun's next turn.

        A rerun is stored whole at its end, so the variables of its earlier turns are only here.
        """
        after = copy.copy(self)
        after._turn = number
        after._question = _shorten_question(question)
        after._loaded = self._loaded | {name: self.get(name) for name in self.changed}
        after._previous_result_name = self._last_result_name()
        after._result_names = ()
        after.changed = {}
        after.charts = after.uninflated_charts = ()
        after.files = ()
        return after

    def without(self, names: Iterable[str]) -> Workspace:
        """Returns a workspace in which these variables are deleted."""
        after, _ = self.with_cell(CellResult("", deleted=tuple(names)), 0, {}, lambda _: False)
        return after

    def without_attachments(self) -> Workspace:
        """Returns a workspace without the charts and files that the turn has made."""
        after = copy.copy(self)
        after.charts = after.uninflated_charts = ()
        after.files = ()
        return after

    @property
    def file_bytes(self) -> int:
        """How many more bytes of files this turn may deliver."""
        left = self._file_limit_bytes - sum(len(file.data) for file in self.files)
        return max(0, left) if len(self.files) < MAX_FILES else 0

    def get(self, name: str) -> StoredVariable | None:
        """Returns a variable, or None if there is none or if only a part of it is still kept."""
        stored = self._find(name)
        return None if stored and stored.cut else stored

    def eviction_notices(self, names: Iterable[str]) -> list[Notice]:
        """Returns a warning for each of these variables that was evicted for newer values."""
        found = filter(None, map(self._find, names))
        return [storage.VARIABLE_EVICTED(name=stored.name) for stored in found if stored.cut]

    def load(self, name: str) -> Variable | None:
        """Returns a variable's value alone, as the sandbox asks for it."""
        stored = self.get(name)
        return stored.value if stored else None

    def names(self) -> list[str]:
        """Returns the names of some recent variables, oldest first."""
        newest = self._load_newest(
            {
                VariableKind.LIST: _LISTED_LISTS,
                VariableKind.NAMED: _LISTED_NAMED,
                VariableKind.VALUE: _LISTED_VALUES,
            }
        )
        newest.sort(key=lambda stored: stored.turn)
        names = dict.fromkeys([*(stored.name for stored in newest if not stored.cut), *self.changed])
        deleted = {name for name, stored in self.changed.items() if not stored.has_value}
        return [name for name in names if name not in deleted]

    def describe(self, current: TableVersions) -> list[str]:
        """Describes the newest lists that were shown and the newest named variables, a line each.

        Among the named ones, tables come first.
        """
        lists = self._load_newest({VariableKind.LIST: _LISTED_LISTS})
        named = self._load_newest({VariableKind.NAMED: _NAMED_CONSIDERED})
        named.sort(key=lambda stored: not stored.value.summary.startswith(("DataFrame", "Series")))
        listed = [*lists, *named[:_LISTED_NAMED]]
        return [self._describe_variable(stored, current) for stored in listed if self._may_use(stored)]

    def with_cell(
        self,
        cell: CellResult,
        rows: int,
        versions: TableVersions,
        is_grounded: Callable[[str | None], bool],
        definitions: tuple[Definition, ...] = (),
    ) -> tuple[Workspace, str]:
        """Returns a workspace that also has what a cell made, and the name of the cell's result, if any.

        `is_grounded(name)` says whether a variable was computed from the data. None asks about the result.
        """
        after = copy.copy(self)
        after.changed = changed = dict(self.changed)
        after.charts += cell.charts
        if not cell.inflated:
            after.uninflated_charts += cell.charts
        # A file that is written again is a correction of the first.
        after.files = tuple({file.name.casefold(): file for file in (*self.files, *cell.files)}.values())
        blank = StoredVariable(
            "",
            self._turn,
            VariableKind.DELETED,
            Variable(b"", ""),
            versions=dict(versions),
            private=self._private_columns,
            definitions=definitions,
        )
        # A result stays as it was shown, whatever later cells do to their copy of it.
        for name in cell.deleted:
            if not RESULT_NAME.fullmatch(name) and self._find(name):
                changed[name] = replace(blank, name=name)
        for name, value in cell.saved.items():
            if not RESULT_NAME.fullmatch(name):
                changed.pop(name, None)
                changed[name] = replace(
                    blank, name=name, kind=VariableKind.NAMED, value=value, grounded=is_grounded(name)
                )
        if cell.result is None and not cell.unkept:
            return after, ""

        name = f"result_{self._turn}"
        if self._result_names:
            name += f"_{len(self._result_names) + 1}"
        kind = VariableKind.LIST if rows > 1 else VariableKind.VALUE
        changed[name] = replace(
            blank,
            name=name,
            kind=VariableKind.UNKEPT if cell.unkept else kind,
            value=cell.result or blank.value,
            grounded=is_grounded(None),
            question=self._question,
        )
        after._result_names += (name,)
        return after, name

    def _find(self, name: str) -> StoredVariable | None:
        if name == LAST_RESULT:
            name = self._last_result_name()
        if name in self.changed:
            return self.changed[name] if self.changed[name].has_value else None
        if name not in self._loaded:
            with self._database.read() as sql:
                stored = variables.load(sql, self._thread, name)
            self._loaded[name] = self._pseudonymize(stored) if stored and self._may_use(stored) else None
        return self._loaded[name]

    def _may_use(self, stored: StoredVariable) -> bool:
        """Whether a stored variable is safe under this guard.

        One that was made under a weaker guard may hold real values, unless its tables have none.
        """
        is_guarded = (
            set(self._private_columns) <= set(stored.private) and stored.turn > self._exposure.withheld
        )
        return is_guarded or (stored.grounded and self._guard.hides_nothing_in(stored.versions))

    def _pseudonymize(self, stored: StoredVariable) -> StoredVariable | None:
        """Gives a variable from before redaction the tables' pseudonyms, so that it still joins to them."""
        if (
            stored.turn > self._exposure.unredacted
            or stored.cut
            or self._guard.hides_nothing_in(stored.versions)
        ):
            return stored
        value = pseudonymize_variable(stored.value, self._guard)
        return replace(stored, value=value) if value else None

    def _describe_variable(self, stored: StoredVariable, current: TableVersions) -> str:
        line = f"{stored.name}: {self._guard.protect(stored.value.summary)}"
        if stored.kind == VariableKind.LIST:
            line += f', shown for "{stored.question}"'
        if is_stale(stored.versions, current):
            line += " (stale)"
        if read_at := earliest_read_time(stored.versions):
            line += f" (read from the database on {read_at:%Y-%m-%d at %H:%M})"
        return line

    def _load_newest(self, limits: dict[VariableKind, int]) -> list[StoredVariable]:
        newest: list[StoredVariable] = []
        with self._database.read() as sql:
            for kind, limit in limits.items():
                newest += variables.newest(sql, self._thread, kind, limit)
        return newest

    def _last_result_name(self) -> str:
        if self._result_names:
            return self._result_names[-1]
        if self._previous_result_name:
            return self._previous_result_name
        newest = self._load_newest({VariableKind.LIST: 1, VariableKind.VALUE: 1, VariableKind.UNKEPT: 1})
        if not newest:
            return ""
        # The length comes before the name, so that result_1_10 is later than result_1_9.
        return max(newest, key=lambda stored: (stored.turn, len(stored.name), stored.name)).name


def _shorten_question(question: str) -> str:
    return " ".join(question.split())[:_QUESTION_CHARS]

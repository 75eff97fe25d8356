"""Tells which wording of a definition an old answer used, and whether that still holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from threadframe._keys import ThreadKey
from threadframe._privacy.guard import Guard
from threadframe._records import Definition
from threadframe._sources.combine.file_names import table_series_key
from threadframe._storage import definitions, threads
from threadframe._storage.backend import StoreBackend
from threadframe._storage.threads import ThreadRow
from threadframe._turns import JournalEntry


@dataclass(frozen=True)
class OutdatedTurn:
    """A stored turn, and the names of the definitions that have changed since it used them."""

    thread: ThreadRow
    entry: JournalEntry
    names: tuple[str, ...]


class DefinitionHistory:
    """Every wording of one user's definitions. `from_data` are those of the threadframe.toml at hand."""

    def __init__(
        self, database: StoreBackend, owner: str, guard: Guard, from_data: Sequence[Definition] = ()
    ) -> None:
        self._database = database
        self._owner = owner
        self._guard = guard
        self._from_data = from_data
        with database.read() as sql:
            self._wordings = {wording.id: wording for _, wording in definitions.wordings_of(sql, owner)}

    def as_they_were(self, references: Iterable[Definition]) -> list[Definition]:
        """Returns the wording that each reference stands for. An erased one stays a reference."""
        return [self._wordings.get(reference.id, reference) for reference in references]

    def changed_names(
        self, references: Iterable[Definition], thread: ThreadRow, anonymous: bool
    ) -> tuple[str, ...]:
        """Returns the names of those that now have other SQL in this thread, or are gone."""
        with self._database.read() as sql:
            own = definitions.in_force(sql, thread, anonymous=anonymous)
        changed = (used.name for used in self.as_they_were(references) if self._has_changed(used, own))
        return tuple(dict.fromkeys(changed))

    def outdated_turns(self, only: ThreadKey | None = None) -> Iterator[OutdatedTurn]:
        """Yields the user's turns, or one thread's, that used a definition which has changed since."""
        with self._database.read() as sql:
            uses = definitions.uses_by(sql, self._owner)
        by_thread: dict[ThreadKey, dict[int, list[Definition]]] = {}
        for key, turn, reference in uses:
            if only in (None, key):
                by_thread.setdefault(key, {}).setdefault(turn, []).append(reference)
        for key, by_turn in by_thread.items():
            yield from self._outdated_in_thread(key, by_turn)

    def _outdated_in_thread(self, key: ThreadKey, by_turn: dict[int, list[Definition]]) -> list[OutdatedTurn]:
        with self._database.read() as sql:
            thread = threads.find(sql, key)
            anonymous = any(last.anonymous for last in threads.load_turns(sql, thread, thread.head))
        references = {reference for used in by_turn.values() for reference in used}
        changed = {one for one in references if self.changed_names([one], thread, anonymous)}
        found = []
        with self._database.read() as sql:
            for turn, used in by_turn.items():
                if names := tuple(dict.fromkeys(one.name for one in used if one in changed)):
                    found += [
                        OutdatedTurn(thread, entry, names)
                        for entry in threads.load_turns(sql, thread, turn, turn)
                    ]
        return found

    def _has_changed(self, used: Definition, own: Sequence[Definition]) -> bool:
        for candidates in (own, self._from_data):
            if namesakes := [other for other in candidates if _are_namesakes(used, other)]:
                now = self._guard.reveal_record(namesakes)
                return self._guard.reveal_record(used).sql not in (other.sql for other in now)
        # A definition from threadframe.toml may well be missing only because other data is open.
        return bool(used.id)


def _are_namesakes(one: Definition, other: Definition) -> bool:
    if one.id and one.lineage == other.lineage:
        return True
    is_same_table = table_series_key(one.table or "") == table_series_key(other.table or "")
    return is_same_table and one.name.casefold() == other.name.casefold()

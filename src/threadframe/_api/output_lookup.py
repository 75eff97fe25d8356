"""Finds a thread's tables and files by the names that the user has seen."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from threadframe._api.archive import Archive
from threadframe._api.turn_outputs import variable_results
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._language.words import fold_text
from threadframe._memory.workspace import LAST_RESULT, RESULT_NAME
from threadframe._records import Result, Turn
from threadframe._sources.catalog import Catalog
from threadframe._storage import threads, variables
from threadframe._turns import JournalEntry

_TURNS_READ_AT_ONCE = 50


def find_tables(archive: Archive, key: ThreadKey, name: str, catalog: Catalog | None = None) -> list[Result]:
    """A loaded table, a variable, or the newest result with this name or title. It may be several tables."""
    table = catalog.tables.get(name) if catalog else None
    if catalog and table and not table.external:
        return [Result(name, name, partial(getattr, catalog.tables[name], "frame"))]
    thread = archive.thread(key)
    with archive.database.read() as sql:
        stored = variables.load(sql, thread, name) if name.isidentifier() else None
    if stored and not RESULT_NAME.fullmatch(name):
        return variable_results(name, stored.value, archive.guard(key))
    for entry, turn in _newest_first(archive, key, files=False):
        wanted = entry.result if name == LAST_RESULT else name
        named = [result for result in turn.results if wanted in (result.name, result.name.partition(".")[0])]
        if name == LAST_RESULT and not named:
            break  # It could not be kept, and an older one is not it.
        if (
            found := named
            or [result for result in turn.results if fold_text(result.title) == fold_text(name)][-1:]
        ):
            return found
    if stored:
        return variable_results(name, stored.value, archive.guard(key))
    if table:
        raise AnalystError(f"{name} is in {table.engine}, and is not loaded. Ask for the rows that you want.")
    raise AnalystError(f"This thread has no result or variable {name!r}. In the chat, /vars lists them.")


def find_file(archive: Archive, key: ThreadKey, name: str) -> Path | None:
    """The newest file or chart with this name, or with no name the newest of all."""
    for _, turn in _newest_first(archive, key, files=True, name=name):
        for path in reversed([*turn.charts, *turn.files]):
            if not name or fold_text(name) in (fold_text(path.name), fold_text(str(path))):
                return path
    return None


def has_table_or_file(archive: Archive, key: ThreadKey, name: str) -> bool:
    try:
        return bool(find_file(archive, key, name) or find_tables(archive, key, name))
    except AnalystError:
        return False


def _newest_first(
    archive: Archive, key: ThreadKey, *, files: bool, name: str = ""
) -> Iterator[tuple[JournalEntry, Turn]]:
    """The turns that have a result, or else a chart or a file. Looking at a turn's files writes them."""
    thread, suffix = archive.thread(key), Path(name).suffix.lower()
    for last in range(thread.head, 0, -_TURNS_READ_AT_ONCE):
        with archive.database.read() as sql:
            entries = threads.load_turns(sql, thread, max(1, last - _TURNS_READ_AT_ONCE + 1), last)
        for entry in reversed(entries):
            kinds = {file.kind for file in entry.files} | ({".png"} if entry.charts else set())
            if (suffix in kinds if name else kinds) if files else entry.result:
                yield entry, archive.turn(thread, entry)

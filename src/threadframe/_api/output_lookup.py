"""Finds a thread's tables and files by the names that the user has seen."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from threadframe._api.archive import Archive
from threadframe._api.turn_outputs import variable_results
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._language.words import fold_text
from threadframe._memory.workspace import LAST_RESULT, RESULT_NAME
from threadframe._notices import interface
from threadframe._records import Result
from threadframe._sources.catalog import Catalog
from threadframe._storage import threads, variables
from threadframe._storage.threads import ThreadRow
from threadframe._turns import JournalEntry

_TURNS_READ_AT_ONCE = 50


def find_tables(archive: Archive, key: ThreadKey, name: str, catalog: Catalog | None = None) -> list[Result]:
    """Finds a loaded table, a variable, or the newest result with this name or title.

    One name may stand for several tables.
    """
    table = catalog.tables.get(name) if catalog else None
    if table and not table.external:
        return [Result(name, name, lambda: table.frame)]
    thread = archive.thread(key)
    with archive.database.read() as sql:
        stored = variables.load(sql, thread, name) if name.isidentifier() else None
    if stored and not RESULT_NAME.fullmatch(name):
        return variable_results(name, stored.value, archive.guard(key))
    for entry in _newest_entries(archive, thread):
        if not entry.result:
            continue
        results = archive.turn(thread, entry).results
        wanted = entry.result if name == LAST_RESULT else name
        if named := [result for result in results if wanted in (result.name, result.name.partition(".")[0])]:
            return named
        if name == LAST_RESULT:
            break  # It could not be kept, and an older one is not it.
        if titled := [result for result in results if fold_text(result.title) == fold_text(name)]:
            return titled[-1:]
    if stored:
        return variable_results(name, stored.value, archive.guard(key))
    if table:
        raise AnalystError(interface.TABLE_NOT_LOADED(table=name, engine=table.engine))
    raise AnalystError(interface.NO_SUCH_RESULT(name=name))


def find_file(archive: Archive, key: ThreadKey, name: str) -> Path | None:
    """Finds the newest file or chart with this name, or with no name the newest of all."""
    thread = archive.thread(key)
    for entry in _newest_entries(archive, thread):
        # Looking at a turn's files writes them, so only a turn that may have this one is opened.
        if not _may_have_file(entry, name):
            continue
        turn = archive.turn(thread, entry)
        for path in reversed([*turn.charts, *turn.files]):
            if not name or fold_text(name) in (fold_text(path.name), fold_text(str(path))):
                return path
    return None


def has_table_or_file(archive: Archive, key: ThreadKey, name: str) -> bool:
    """Whether the thread has a result, a variable, a file or a chart with this name."""
    try:
        return bool(find_file(archive, key, name) or find_tables(archive, key, name))
    except AnalystError:
        return False


def _may_have_file(entry: JournalEntry, name: str) -> bool:
    suffixes = {file.kind for file in entry.files}
    if entry.charts:
        suffixes.add(".png")
    return Path(name).suffix.lower() in suffixes if name else bool(suffixes)


def _newest_entries(archive: Archive, thread: ThreadRow) -> Iterator[JournalEntry]:
    for last in range(thread.head, 0, -_TURNS_READ_AT_ONCE):
        with archive.database.read() as sql:
            entries = threads.load_turns(sql, thread, max(1, last - _TURNS_READ_AT_ONCE + 1), last)
        yield from reversed(entries)

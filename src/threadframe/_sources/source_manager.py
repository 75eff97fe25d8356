"""All of the user's data, in files and on servers, with the engines that reach it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from threadframe._locations import DatabaseAddress, parse_address
from threadframe._records import Progress
from threadframe._settings import Settings
from threadframe._sources.catalog import Catalog, Data, open_catalog
from threadframe._sources.tables import version_hash
from threadframe._sql.backends.duck.duck_pool import DuckDBPool

if TYPE_CHECKING:
    from threadframe._sources.server_catalog import ServerCatalog

_NO_FILES = Catalog({}, (), (), "")


class SourceManager:
    """Whoever calls `catalog` from several threads holds a lock."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.duck = DuckDBPool(settings.limits)
        self._databases: dict[DatabaseAddress, ServerCatalog] = {}
        self._files: Catalog | None = None
        self._merged: tuple[list[object], Catalog] = [], _NO_FILES

    def catalog(
        self, data: Data, progress: Callable[[Progress], None] | None = None, *, afresh: bool = False
    ) -> Catalog:
        """The very same one, if nothing has changed. After an error, all is as it was."""
        paths, addresses = _parted(data)
        files, previous = _NO_FILES, None if afresh else self._files
        if not addresses or paths:
            files = open_catalog(paths, self._settings, previous, progress, may_be_empty=bool(addresses))
        databases = self._opened(addresses, progress)
        self._files = files
        if not databases:
            return files
        parts: list[object] = [files, *(database.schema for database in databases)]
        if list(map(id, parts)) != list(map(id, self._merged[0])):
            self._merged = parts, _merged(files, databases)
        return self._merged[1]

    def close(self) -> None:
        self.duck.close()
        for database in self._databases.values():
            database.server.close()

    def _opened(
        self, addresses: list[DatabaseAddress], progress: Callable[[Progress], None] | None
    ) -> list[ServerCatalog]:
        """One that is no longer named stays open, since a turn may still be using it."""
        if addresses:
            from threadframe._sources.server_catalog import ServerCatalog

        opened = {}
        with ExitStack() as on_failure:
            for address in addresses:
                if address in self._databases:
                    self._databases[address].refresh()
                    continue
                if progress:
                    progress(Progress(f"Connecting to {address.name}"))
                opened[address] = ServerCatalog(address, guarded=self._settings.asks_for_a_guard)
                on_failure.callback(opened[address].server.close)
            on_failure.pop_all()
        self._databases |= opened
        return [self._databases[address] for address in addresses]


def _parted(data: Any) -> tuple[Any, list[DatabaseAddress]]:
    """The files, as they were given, and the servers. A server's tables keep their own names."""
    if address := parse_address(data):
        return [], [address]
    is_list = isinstance(data, Sequence) and not isinstance(data, str | bytes)
    items = data.values() if isinstance(data, Mapping) else data if is_list else ()
    # Of two ways to write one server, the last is the newer.
    found = {str(address): address for item in items if (address := parse_address(item))}
    if not found:
        return data, []
    if isinstance(data, Mapping):
        return {name: item for name, item in data.items() if not parse_address(item)}, list(found.values())
    return [item for item in data if not parse_address(item)], list(found.values())


def _merged(files: Catalog, databases: Sequence[ServerCatalog]) -> Catalog:
    tables = dict(files.tables)
    for database in databases:
        tables |= {table.name: table for table in database.tables(tables)}
    notices = [notice for database in databases for notice in database.schema.notices]
    version = version_hash(files.version, [table.source for table in tables.values()])
    return replace(files, tables=tables, problems=(*files.problems, *notices), version=version)

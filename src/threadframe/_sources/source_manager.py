"""Opens all of the user's data, in files and on servers, and owns the engines that query it."""

from __future__ import annotations

import copy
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
    """Builds one catalog from files and servers, and keeps their connections open between calls.

    It is not thread-safe: whoever calls `catalog` from several threads holds a lock.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.duck = DuckDBPool(settings.limits)
        self._databases: dict[DatabaseAddress, ServerCatalog] = {}
        self._files: Catalog | None = None
        self._merged = _NO_FILES
        self._merged_from: list[object] = []

    def catalog(
        self, data: Data, progress: Callable[[Progress], None] | None = None, *, afresh: bool = False
    ) -> Catalog:
        """Returns the catalog of `data`, which is the very same object if nothing has changed.

        With `afresh`, no table of the previous catalog is reused. After an error, all is as it was.
        """
        paths, addresses = _split_files_and_servers(data)
        files = _NO_FILES
        if not addresses or paths:
            previous = None if afresh else self._files
            files = open_catalog(paths, self._settings, previous, progress, may_be_empty=bool(addresses))
        databases = self._open_servers(addresses, progress)
        self._files = files
        if not databases:
            return files
        parts: list[object] = [files, *(database.schema for database in databases)]
        if list(map(id, parts)) != list(map(id, self._merged_from)):
            self._merged = _merge_catalogs(files, databases)
            self._merged_from = parts
        return self._merged

    def for_user(self, user_id: str | None) -> SourceManager:
        """Returns a manager that reads files with another user's corrections, and shares these engines."""
        other = copy.copy(self)
        other._settings = replace(self._settings, user_id=user_id)
        return other

    def close(self) -> None:
        """Stops DuckDB's processes and closes every server's connections."""
        self.duck.close()
        for database in self._databases.values():
            database.server.close()

    def _open_servers(
        self, addresses: list[DatabaseAddress], progress: Callable[[Progress], None] | None
    ) -> list[ServerCatalog]:
        """Connects to the new servers and refreshes the others.

        One that is no longer named stays open, since a turn may still be using it.
        """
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


def _split_files_and_servers(data: Any) -> tuple[Any, list[DatabaseAddress]]:
    """Separates the files, in the form that they were given, from the servers' addresses.

    A name that a mapping gives to a server is dropped, since its tables keep their own names.
    """
    if address := parse_address(data):
        return [], [address]
    if isinstance(data, str | bytes) or not isinstance(data, Mapping | Sequence):
        return data, []
    items = data.values() if isinstance(data, Mapping) else data
    # Of two ways to write one server, the last is the newer.
    found = {str(address): address for item in items if (address := parse_address(item))}
    if not found:
        return data, []
    if isinstance(data, Mapping):
        return {name: item for name, item in data.items() if not parse_address(item)}, list(found.values())
    return [item for item in data if not parse_address(item)], list(found.values())


def _merge_catalogs(files: Catalog, databases: Sequence[ServerCatalog]) -> Catalog:
    tables = dict(files.tables)
    for database in databases:
        tables |= {table.name: table for table in database.tables(tables)}
    notices = [notice for database in databases for notice in database.schema.notices]
    version = version_hash(files.version, [table.source for table in tables.values()])
    return replace(files, tables=tables, problems=(*files.problems, *notices), version=version)

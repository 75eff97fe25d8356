"""Opens the right kind of database server for an address."""

from __future__ import annotations

from importlib import import_module

from threadframe._locations import DatabaseAddress
from threadframe._notices import queries
from threadframe._sql.engine import DatabaseServer, SourceUnreachable


def open_server(address: DatabaseAddress) -> DatabaseServer:
    """Imports the address's driver and returns its server, which makes no connection yet."""
    dialect = address.dialect
    module_name, class_name = dialect.backend.split(".")
    try:
        module = import_module(f"{__package__}.{module_name}")
    except ImportError as error:
        raise SourceUnreachable(queries.MISSING_EXTRA(source=address.name, extra=dialect.extra)) from error
    server: DatabaseServer = getattr(module, class_name)(address)
    return server

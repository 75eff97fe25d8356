"""Chooses the server for an address."""

from __future__ import annotations

import warnings
from importlib import import_module

from threadframe._addresses import Address
from threadframe._engines.engine import Server, Unreachable

# The extra, which also names the module, and the class.
_KINDS = {"postgresql": ("postgres", "Postgres"), "mysql": ("mysql", "MySql"), "sc": ("spark", "Spark")}


def open_server(address: Address) -> Server:
    """Makes no connection yet."""
    extra, name = _KINDS[address.kind]
    try:
        # pyspark warns of its support for pandas, which is not used here.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            module = import_module(f"{__package__}.{extra}")
    except ImportError as error:
        raise Unreachable(
            f"{address.name} needs the {extra} extra. "
            f'Run `pip install ".[{extra}]"` in a checkout of threadframe.'
        ) from error
    server: Server = getattr(module, name)(address)
    return server

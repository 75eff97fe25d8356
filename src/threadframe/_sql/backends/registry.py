"""Chooses the server for an address."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module

from threadframe._locations import DatabaseAddress
from threadframe._sql.engine import DatabaseServer, SourceUnreachable

# The extra, which also names the module, and the class.
_KINDS = {"postgresql": ("postgres", "Postgres"), "mysql": ("mysql", "MySql"), "sc": ("spark", "Spark")}


def open_server(address: DatabaseAddress) -> DatabaseServer:
    """Makes no connection yet."""
    extra, name = _KINDS[address.kind]
    try:
        with _importing_pyspark() if extra == "spark" else nullcontext():
            module = import_module(f"{__package__}.{extra}")
    except ImportError as error:
        raise SourceUnreachable(
            f"{address.name} needs the {extra} extra. "
            f'Run `pip install ".[{extra}]"` in a checkout of threadframe.'
        ) from error
    server: DatabaseServer = getattr(module, name)(address)
    return server


@contextmanager
def _importing_pyspark() -> Iterator[None]:
    # Under `python -c`, pyspark takes the program for its own doctests and exits, unless there is a prompt.
    had_prompt = hasattr(sys, "ps1")
    vars(sys).setdefault("ps1", ">>> ")
    try:
        # It also warns of its support for pandas, which is not used here.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        if not had_prompt:
            vars(sys).pop("ps1", None)

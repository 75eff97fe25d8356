"""A conversational analyst for your own tables, in Korean or English.

The names in `__all__` are the whole public interface. Each is imported on first use, so that importing
the package, as `threadframe --help` does, loads no heavy library.
"""

from __future__ import annotations

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from threadframe._api.analyst import Analyst
    from threadframe._api.default_analyst import ask_analyst
    from threadframe._errors import AnalystError, ModelError
    from threadframe._notices.notice import Notice
    from threadframe._records import (
        CellFinished,
        CellStarted,
        Definition,
        DraftDiscarded,
        Event,
        Focus,
        ModelCalled,
        Note,
        OutdatedAnswer,
        Progress,
        Quote,
        RerunFinding,
        Result,
        Source,
        TextDelta,
        ThreadContext,
        ThreadInfo,
        ToolFinished,
        ToolStarted,
        Turn,
        TurnFinished,
        Usage,
    )
    from threadframe._sample_shop import sample_data
    from threadframe._sources.catalog import read_tables
    from threadframe._sources.standalone_sql import sql_over

__all__ = [
    "Analyst",
    "AnalystError",
    "CellFinished",
    "CellStarted",
    "Definition",
    "DraftDiscarded",
    "Event",
    "Focus",
    "ModelCalled",
    "ModelError",
    "Note",
    "Notice",
    "OutdatedAnswer",
    "Progress",
    "Quote",
    "RerunFinding",
    "Result",
    "Source",
    "TextDelta",
    "ThreadContext",
    "ThreadInfo",
    "ToolFinished",
    "ToolStarted",
    "Turn",
    "TurnFinished",
    "Usage",
    "ask_analyst",
    "read_tables",
    "sample_data",
    "sql_over",
]

# Every other public name is in `_records`.
_MODULE_OF = {
    "Analyst": "_api.analyst",
    "AnalystError": "_errors",
    "ModelError": "_errors",
    "Notice": "_notices.notice",
    "ask_analyst": "_api.default_analyst",
    "read_tables": "_sources.catalog",
    "sample_data": "_sample_shop",
    "sql_over": "_sources.standalone_sql",
}


def __getattr__(name: str) -> _typing.Any:
    if name not in __all__:
        raise AttributeError(f"module 'threadframe' has no attribute {name!r}")
    module = _MODULE_OF.get(name, "_records")
    return getattr(_importlib.import_module(f"threadframe.{module}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load_ipython_extension(shell: _typing.Any) -> None:
    """Registers the `%%ask` magic. IPython calls this for `%load_ext threadframe`."""
    _importlib.import_module("threadframe._frontends.notebook.magic").register(shell)

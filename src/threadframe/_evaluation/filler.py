"""Scripted turns that lengthen a thread without spending a model call."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from threadframe._analyst.service import Service
from threadframe._keys import ThreadKey

# Large enough that nothing is evicted here: the model under test must do its own summarising.
_ROOMY_BUDGET_TOKENS = 10_000_000


def add_fillers(service: Service, key: ThreadKey, count: int) -> None:
    """Each asks how many distinct values a column has, and runs a real cell."""
    tables = service.catalog().tables
    columns = list(islice(cycle((n, c) for n, table in tables.items() for c in table.schema), count))

    def replies() -> Iterator[AIMessage]:
        for table, column in columns:
            code = f"{table}[{column!r}].nunique()"
            yield AIMessage(
                "", tool_calls=[{"name": "run_pandas", "args": {"code": code}, "id": uuid.uuid4().hex}]
            )
            yield AIMessage("The count is shown above.")

    settings = replace(service.settings, budget_tokens=_ROOMY_BUDGET_TOKENS)
    scripted = Service(service.data, GenericFakeChatModel(messages=replies()), (), settings)
    try:
        for table, column in columns:
            question = f"How many different values does {column} have in {table}?"
            scripted.ask(question, key)
    finally:
        scripted.close()

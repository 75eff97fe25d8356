"""LangGraph's checkpoint of a thread: a copy of the journal's newest part, for `graph.get_state`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import ChannelVersions, empty_checkpoint

from threadframe._keys import ThreadKey
from threadframe._storage import entries
from threadframe._storage.backend import StoreBackend
from threadframe._turns import ThreadState


def replace(
    database: StoreBackend, key: ThreadKey, window: Sequence[BaseMessage], state: ThreadState
) -> None:
    """Keeping every checkpoint of a growing list of messages would make storage quadratic."""
    checkpoint, name = empty_checkpoint(), key.checkpoint_id
    values = {"messages": list(window), **entries.dump_record(ThreadState, state)}
    versions: ChannelVersions = dict.fromkeys(values, checkpoint["id"])
    checkpoint["channel_values"], checkpoint["channel_versions"] = values, versions
    config: Any = {"configurable": {"thread_id": name, "checkpoint_ns": ""}}
    with database.translate_errors():
        database.saver.put(config, checkpoint, {"source": "update", "step": 0}, versions)
    database.prune(name)

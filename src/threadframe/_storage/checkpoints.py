"""Writes a thread's LangGraph checkpoint: a copy of the journal's newest part, for `graph.get_state`."""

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
    """Stores a new checkpoint for the thread, and deletes the older ones.

    Keeping every checkpoint of a growing list of messages would make storage quadratic.
    """
    checkpoint = empty_checkpoint()
    values = {"messages": list(window), **entries.dump_record(ThreadState, state)}
    versions: ChannelVersions = dict.fromkeys(values, checkpoint["id"])
    checkpoint["channel_values"] = values
    checkpoint["channel_versions"] = versions
    config: Any = {"configurable": {"thread_id": key.checkpoint_id, "checkpoint_ns": ""}}
    with database.translate_errors():
        database.saver.put(config, checkpoint, {"source": "update", "step": 0}, versions)
    database.prune(key.checkpoint_id)

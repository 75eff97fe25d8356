"""Tells forks and reruns from the threads that they were made of, whose titles they share."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from threadframe._api.archive import Archive
from threadframe._errors import StoreError
from threadframe._keys import owner_digest
from threadframe._storage import threads


@dataclass(frozen=True)
class Lineage:
    """How a thread came about. The defaults are those of one that began with a question."""

    copy: int = 0
    """The number of older threads that have the same first turn."""
    rerun_on: list[str] | None = None
    """In a rerun, the files that its first turn read."""


def find_lineages(archive: Archive, user_id: str | None, thread_ids: set[str]) -> dict[str, Lineage]:
    """Returns the lineage of each of these threads."""
    lineages = dict.fromkeys(thread_ids, Lineage())
    guard = archive.guard()
    copies: Counter[str] = Counter()
    with archive.database.read() as sql:
        owner = owner_digest(user_id)
        rows = {thread.row: thread for thread in threads.owned_by(sql, owner)}
        for row, first_turn_id in threads.first_turn_ids(sql, owner):
            thread = rows.get(row)
            if thread and thread.key.thread_id in thread_ids:
                files = None
                with suppress(StoreError):  # A damaged thread is still listed, so that it can be erased.
                    for first in threads.load_turns(sql, thread, 1, 1):
                        if first.again:
                            files = sorted({guard.real_source(source).name for source in first.sources})
                lineages[thread.key.thread_id] = Lineage(copies[first_turn_id], files)
            copies[first_turn_id] += 1
    return lineages

"""Run the one synchronous turn in a thread of its own, for `aask` and `stream`."""

from __future__ import annotations

import asyncio
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import wait

from threadframe._background import start
from threadframe._records import Event, Turn, TurnFinished

Ask = Callable[[threading.Event, Callable[[Event], None]], Turn]


def events_of(ask: Ask) -> Iterator[Event]:
    """Leaving the loop early, by `break` or Ctrl-C, cancels the turn."""
    cancel = threading.Event()
    events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
    answer = start("turn", lambda: ask(cancel, events.put))
    answer.add_done_callback(lambda _: events.put(None))
    try:
        while (event := events.get()) is not None:
            yield event
    finally:
        cancel.set()
        wait([answer])
    yield TurnFinished(answer.result())


async def awaited(ask: Ask, emit: Callable[[Event], None]) -> Turn:
    cancel = threading.Event()
    try:
        return await asyncio.wrap_future(start("turn", lambda: ask(cancel, emit)))
    finally:
        cancel.set()

"""Run the one synchronous turn in a thread of its own, for `aask` and `stream`."""

from __future__ import annotations

import asyncio
import contextvars
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait

from threadframe._records import Event, Turn, TurnFinished

Ask = Callable[[threading.Event, Callable[[Event], None]], Turn]


def events_of(ask: Ask) -> Iterator[Event]:
    """Leaving the loop early, by `break` or Ctrl-C, cancels the turn."""
    cancel = threading.Event()
    events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
    answer = _start(ask, cancel, events.put)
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
        return await asyncio.wrap_future(_start(ask, cancel, emit))
    finally:
        cancel.set()


def _start(ask: Ask, cancel: threading.Event, emit: Callable[[Event], None]) -> Future[Turn]:
    # Not a shared pool: turns that queue for one thread's lock would fill it and hold up the others.
    answer: Future[Turn] = Future()
    answer.set_running_or_notify_cancel()

    def work() -> None:
        try:
            answer.set_result(ask(cancel, emit))
        except BaseException as error:
            answer.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(work,), name="threadframe-turn", daemon=True).start()
    return answer

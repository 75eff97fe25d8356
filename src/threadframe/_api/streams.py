"""Run the one synchronous turn in a thread of its own, for a caller who awaits it or reads it as it comes."""

from __future__ import annotations

import asyncio
import queue
import threading
import time
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from threadframe._background import POLL_SECONDS, start_in_background

T = TypeVar("T")

# A reader who keeps a stream open and never reads it must not hold the thread for ever.
_PATIENCE_SECONDS = 5
_END = object()


class _Mark(threading.Event):
    """Set when the reader comes to it."""


@dataclass
class StreamFeed:
    """The turn's end of a stream."""

    put: Callable[[Any], None]
    cancel: threading.Event
    read_at: float = 0

    def catch_up(self) -> None:
        mark, self.read_at = _Mark(), time.monotonic()
        self.put(mark)
        while not (mark.wait(POLL_SECONDS) or self.cancel.is_set()):
            if time.monotonic() - self.read_at > _PATIENCE_SECONDS:
                return

    def is_for_the_reader(self, item: Any) -> bool:
        self.read_at = time.monotonic()
        if isinstance(item, _Mark):
            item.set()
        return not isinstance(item, _Mark)


def stream_in_thread(work: Callable[[StreamFeed], None]) -> Generator[Any]:
    """Leaving the loop early, by `break` or Ctrl-C, cancels the turn."""
    items: queue.SimpleQueue[Any] = queue.SimpleQueue()
    feed = StreamFeed(items.put, threading.Event())
    done = _begin(work, feed)
    try:
        while (item := items.get()) is not _END:
            if feed.is_for_the_reader(item):
                yield item
    finally:
        feed.cancel.set()
        wait([done])
    done.result()


def astream_in_thread(work: Callable[[StreamFeed], None]) -> AsyncGenerator[Any]:
    cancel = threading.Event()

    async def read() -> AsyncGenerator[Any]:
        loop, items = asyncio.get_running_loop(), asyncio.Queue[Any]()

        def put(item: Any) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(items.put_nowait, item)

        feed = StreamFeed(put, cancel)
        done, item = _begin(work, feed), None
        try:
            while (item := await items.get()) is not _END:
                if feed.is_for_the_reader(item):
                    yield item
        finally:
            cancel.set()
            while item is not _END:
                item = await items.get()
        done.result()

    stream = read()
    # After a `break`, asyncio closes the generator only when its loop next has time.
    weakref.finalize(stream, cancel.set)
    return stream


async def await_in_thread(work: Callable[[threading.Event], T]) -> T:
    cancel = threading.Event()
    try:
        return await asyncio.wrap_future(start_in_background("turn", lambda: work(cancel)))
    finally:
        cancel.set()


def _begin(work: Callable[[StreamFeed], None], feed: StreamFeed) -> Future[None]:
    done = start_in_background("turn", lambda: work(feed))
    done.add_done_callback(lambda _: feed.put(_END))
    return done

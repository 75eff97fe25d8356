"""Runs a turn, which is synchronous, in a thread of its own, for a caller who awaits or streams it."""

from __future__ import annotations

import asyncio
import queue
import threading
import time
import weakref
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from threadframe._background import POLL_SECONDS, start_in_background, wait_until_done

T = TypeVar("T")

# A reader who keeps a stream open and never reads it must not hold the thread for ever.
_READER_TIMEOUT_SECONDS = 5
_END = object()


class _CatchUpMarker(threading.Event):
    """An item in a stream that is set when the reader reaches it."""


@dataclass
class StreamFeed:
    """The end of a stream that a turn writes to. `cancel` is set when the reader leaves."""

    put: Callable[[Any], None]
    cancel: threading.Event
    read_at: float = 0

    def catch_up(self) -> None:
        """Waits until the reader has taken everything so far, has left, or has stopped reading."""
        marker = _CatchUpMarker()
        self.read_at = time.monotonic()
        self.put(marker)
        while not (marker.wait(POLL_SECONDS) or self.cancel.is_set()):
            if time.monotonic() - self.read_at > _READER_TIMEOUT_SECONDS:
                return

    def receive(self, item: Any) -> bool:
        """Notes that the reader has reached an item, and returns whether it is one to yield."""
        self.read_at = time.monotonic()
        if isinstance(item, _CatchUpMarker):
            item.set()
            return False
        return True


def stream_in_thread(work: Callable[[StreamFeed], None]) -> Generator[Any]:
    """Runs `work` in a thread, and yields what it puts. Leaving early, by `break` or Ctrl-C, cancels it."""
    items: queue.SimpleQueue[Any] = queue.SimpleQueue()
    feed = StreamFeed(items.put, threading.Event())
    done = _start(work, feed)
    try:
        while (item := _next_item(items)) is not _END:
            if feed.receive(item):
                yield item
    finally:
        feed.cancel.set()
        wait_until_done(done)
    done.result()


def astream_in_thread(work: Callable[[StreamFeed], None]) -> AsyncGenerator[Any]:
    """Does what `stream_in_thread` does, for `async for`."""
    cancel = threading.Event()

    async def read() -> AsyncGenerator[Any]:
        loop = asyncio.get_running_loop()
        items: asyncio.Queue[Any] = asyncio.Queue()

        def put(item: Any) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(items.put_nowait, item)

        feed = StreamFeed(put, cancel)
        done = _start(work, feed)
        item = None
        try:
            while (item := await items.get()) is not _END:
                if feed.receive(item):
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
    """Runs `work` in a thread, and awaits its result. Cancelling the task sets the event that it is given."""
    cancel = threading.Event()
    try:
        return await asyncio.wrap_future(start_in_background("turn", lambda: work(cancel)))
    finally:
        cancel.set()


def _next_item(items: queue.SimpleQueue[Any]) -> Any:
    # In short steps, for the same reason as `wait_in_steps`.
    while True:
        with suppress(queue.Empty):
            return items.get(timeout=POLL_SECONDS)


def _start(work: Callable[[StreamFeed], None], feed: StreamFeed) -> Future[None]:
    done = start_in_background("turn", lambda: work(feed))
    done.add_done_callback(lambda _: feed.put(_END))
    return done

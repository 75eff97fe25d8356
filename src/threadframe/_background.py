"""Runs work in background threads, and waits for it in ways that can be cancelled."""

from __future__ import annotations

import contextvars
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

from threadframe._errors import Cancelled
from threadframe._notices import cells

POLL_SECONDS = 0.05

T = TypeVar("T")


def start_in_background(name: str, work: Callable[[], T]) -> Future[T]:
    """Runs `work` on a new daemon thread, and returns its future.

    A thread pool would hold up the program's exit, and waiting turns could fill it.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # The context carries LangChain's callbacks and tracing.
    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(run,), name=f"threadframe-{name}", daemon=True).start()
    return future


def raise_if_cancelled(cancel: threading.Event) -> None:
    """Raises Cancelled if the event is set."""
    if cancel.is_set():
        raise Cancelled(cells.CANCELLED())


def wait_in_steps(wait_once: Callable[[float], object], seconds: float = math.inf) -> None:
    """Calls `wait_once` with a short timeout until it returns true, or `seconds` have passed.

    On Windows, Ctrl-C takes effect only between waits on a lock, an event or a queue.
    """
    while seconds > 0 and not wait_once(min(seconds, POLL_SECONDS)):
        seconds -= POLL_SECONDS


def wait_until_done(future: Future[T], seconds: float = math.inf) -> None:
    """Waits until the future is done, `seconds` have passed, or Ctrl-C is pressed."""
    wait_in_steps(lambda timeout: wait([future], timeout).done, seconds)


def wait_for_result(future: Future[T], cancel: threading.Event) -> T:
    """Waits for the future's result. On Cancelled or Ctrl-C, the work goes on in the background."""
    while not wait([future], POLL_SECONDS).done:
        raise_if_cancelled(cancel)
    return future.result()


@contextmanager
def hold_lock(lock: threading.Lock, cancel: threading.Event) -> Iterator[None]:
    """Holds the lock as `with lock` does, but the wait for it can be cancelled."""
    while not lock.acquire(timeout=POLL_SECONDS):
        raise_if_cancelled(cancel)
    try:
        yield
    finally:
        lock.release()

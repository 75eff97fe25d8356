"""Waiting for work that cannot itself be interrupted."""

from __future__ import annotations

import contextvars
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from threadframe._errors import Cancelled

POLL_SECONDS = 0.05

T = TypeVar("T")


def check(cancel: threading.Event) -> None:
    if cancel.is_set():
        raise Cancelled("The turn was cancelled.")


def run_detached(work: Callable[[], T], cancel: threading.Event, timeout_seconds: float = math.inf) -> T:
    """Runs `work` in a thread that is left behind on Cancelled, TimeoutError or Ctrl-C."""
    results: list[T] = []
    errors: list[BaseException] = []
    done = threading.Event()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        done.set()

    # The context carries LangChain's callbacks and tracing.
    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(run,), name="threadframe-request", daemon=True).start()
    deadline = time.monotonic() + timeout_seconds
    while not done.wait(POLL_SECONDS):
        check(cancel)
        if time.monotonic() > deadline:
            raise TimeoutError
    if errors:
        raise errors[0]
    return results[0]


@contextmanager
def holding(lock: threading.Lock, cancel: threading.Event) -> Iterator[None]:
    """Like `with lock`, but the wait can be cancelled."""
    while not lock.acquire(timeout=POLL_SECONDS):
        check(cancel)
    try:
        yield
    finally:
        lock.release()

"""Patches methods of pandas and NumPy, so that the watchers can see what a cell does with them."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple

from threadframe._sandbox.worker.namespace import CELL_FILE, FUNCTION_FILE

_is_checking = ContextVar("is_checking", default=False)


class Call(NamedTuple):
    """A call of a patched method that has returned."""

    subject: Any
    """The method's object, or a function's first argument."""
    args: tuple[Any, ...]
    """The other positional arguments."""
    options: dict[str, Any]
    result: Any


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a method with `wrapper`, which gets the original method and then the call's arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def patched(*args: Any, **options: Any) -> Any:
        return wrapper(original, *args, **options)

    setattr(owner, name, patched)


def observe(owner: Any, name: str, observer: Callable[[Call], object]) -> None:
    """Shows `observer` each call of a method after it has returned. The observer runs as `checking` says.

    A method that this release of pandas lacks is skipped, and watches.py reports what then goes unseen.
    """

    def call_then_observe(original: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        result = original(*args, **options)
        if args and not _is_checking.get():
            with suppress_watcher_errors():
                observer(Call(args[0], args[1:], options, result))
        return result

    if hasattr(owner, name):
        wrap(owner, name, call_then_observe)


@contextlib.contextmanager
def suppress_watcher_errors() -> Iterator[None]:
    """Runs a watcher's check, and swallows its errors: an odd table must not fail a cell that works.

    The check's own calls of pandas are not observed, or one check would set off the next without end.
    """
    token = _is_checking.set(True)
    try:
        with contextlib.suppress(Exception):
            yield
    finally:
        _is_checking.reset(token)


def caller() -> FrameType:
    """The frame that called the patched method, for use inside a wrapper or an observer."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals is not globals():  # The watcher's own frames.
        frame = frame.f_back
    while frame.f_back and frame.f_globals is globals():  # One patch, or several on the same method.
        frame = frame.f_back
    return frame


def is_cell_code(frame: FrameType) -> bool:
    """Whether the frame runs the model's code: this cell, or a function that an earlier cell saved."""
    return frame.f_code.co_filename in (CELL_FILE, FUNCTION_FILE)

"""Refuses Python's own routes to files, sockets and programs, where the kernel does not confine a cell.

It is a guard, not a sandbox. Compiled code raises no audit events, and a cell could reach in and undo it.
"""

from __future__ import annotations

import errno
import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

_REFUSED_EVENT_PREFIXES = (
    "socket.__new__",
    "socket.getaddrinfo",
    "socket.gethostby",
    "socket.getnameinfo",
    "webbrowser.",
    "subprocess.",
    "os.system",
    "os.exec",
    "os.spawn",
    "os.posix_spawn",
    "os.fork",
    "os.startfile",
    "os.kill",
    "os.link",
    "os.symlink",
    "_winapi.",
)
_LISTING_EVENTS = ("os.listdir", "os.scandir")
# For each event that changes a file, how many of its first arguments are paths.
_CHANGING_EVENTS = {
    "os.rename": 2,
    "os.mkdir": 1,
    "os.rmdir": 1,
    "os.remove": 1,
    "os.truncate": 1,
    "os.chmod": 1,
    "os.chown": 1,
    "os.chflags": 1,
    "os.utime": 1,
}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# matplotlib finds these all over a Mac or a Windows machine.
_FONT_SUFFIXES = (".ttf", ".ttc", ".otf")


def install(scratch: Path, readable: Iterable[Path]) -> None:
    """Installs the guard for every thread of this process. It cannot be removed."""
    writable_roots = {scratch.resolve(), Path(os.path.realpath(os.devnull))}
    readable_roots = writable_roots | {path.resolve() for path in readable}

    def check(target: Any, writing: bool) -> None:
        if isinstance(target, int):
            return
        path = Path(os.path.realpath(os.fsdecode(target or ".")))
        if not writing and path.suffix.lower() in _FONT_SUFFIXES:
            return
        roots = writable_roots if writing else readable_roots
        if roots.isdisjoint((path, *path.parents)):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), target)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            check(arguments[0], writing=bool(arguments[2] & _WRITE_FLAGS))
        elif event in _LISTING_EVENTS:
            check(arguments[0], writing=False)
        elif event in _CHANGING_EVENTS:
            for target in arguments[: _CHANGING_EVENTS[event]]:
                check(target, writing=True)
        elif event == "sqlite3.connect":
            if os.fsdecode(arguments[0]).startswith("file:"):
                _refuse()
            check(arguments[0], writing=True)
        elif event.startswith(_REFUSED_EVENT_PREFIXES):
            _refuse()

    def with_path_check(function: Callable[..., Any], writing: bool) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            paths = inspect.signature(function).bind(*arguments, **options).arguments.get("path")
            for target in paths if isinstance(paths, list) else [paths]:
                if isinstance(target, str | os.PathLike):
                    if "://" in str(target):
                        _refuse()
                    check(os.path.expanduser(target), writing)  # noqa: PTH111
            return function(*arguments, **options)

        return call

    # For these formats, pandas may leave a path or a URL for Arrow to open.
    for file_format in ("parquet", "feather", "orc"):
        setattr(pd, f"read_{file_format}", with_path_check(getattr(pd, f"read_{file_format}"), writing=False))
        setattr(
            pd.DataFrame,
            f"to_{file_format}",
            with_path_check(getattr(pd.DataFrame, f"to_{file_format}"), writing=True),
        )
    if sys.platform != "win32":
        import _posixsubprocess

        _posixsubprocess.fork_exec = _refuse  # multiprocessing starts Python through it, with no event.
    sys.addaudithook(audit)


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

"""For where the kernel does not confine a cell: refuses Python's own ways to files, sockets and programs.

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

_REFUSED = (
    *("socket.__new__", "socket.getaddrinfo", "socket.gethostby", "socket.getnameinfo", "webbrowser."),
    *("subprocess.", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.fork", "os.startfile"),
    *("os.kill", "os.link", "os.symlink", "_winapi."),
)
_LISTING = ("os.listdir", "os.scandir")
# Each with how many of its first arguments are paths.
_CHANGING = {"os.rename": 2} | {
    f"os.{name}": 1 for name in ("mkdir", "rmdir", "remove", "truncate", "chmod", "chown", "chflags", "utime")
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# matplotlib finds these all over a Mac or a Windows machine.
_FONTS = (".ttf", ".ttc", ".otf")


def install(scratch: Path, readable: Iterable[Path]) -> None:
    """Irreversible, and for every thread."""
    own = {scratch.resolve(), Path(os.path.realpath(os.devnull))}
    shared = own | {path.resolve() for path in readable}

    def check(target: Any, writing: bool) -> None:
        if isinstance(target, int):
            return
        path = Path(os.path.realpath(os.fsdecode(target or ".")))
        if not writing and path.suffix.lower() in _FONTS:
            return
        if (own if writing else shared).isdisjoint((path, *path.parents)):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), target)

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            check(arguments[0], bool(arguments[2] & _WRITING))
        elif event in _LISTING:
            check(arguments[0], False)
        elif event in _CHANGING:
            for target in arguments[: _CHANGING[event]]:
                check(target, True)
        elif event == "sqlite3.connect":
            if os.fsdecode(arguments[0]).startswith("file:"):
                _refuse()
            check(arguments[0], True)
        elif event.startswith(_REFUSED):
            _refuse()

    def checked(function: Callable[..., Any], writing: bool) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            given = inspect.signature(function).bind(*arguments, **options).arguments.get("path")
            for target in given if isinstance(given, list) else [given]:
                if isinstance(target, str | os.PathLike):
                    if "://" in str(target):
                        _refuse()
                    check(os.path.expanduser(target), writing)  # noqa: PTH111
            return function(*arguments, **options)

        return call

    # For these formats, pandas may leave a path or a URL for Arrow to open.
    for kind in ("parquet", "feather", "orc"):
        setattr(pd, f"read_{kind}", checked(getattr(pd, f"read_{kind}"), False))
        setattr(pd.DataFrame, f"to_{kind}", checked(getattr(pd.DataFrame, f"to_{kind}"), True))
    if sys.platform != "win32":
        import _posixsubprocess

        _posixsubprocess.fork_exec = _refuse  # multiprocessing starts Python through it, with no event.
    sys.addaudithook(hear)


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

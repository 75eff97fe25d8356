"""Starts a child process, and links it to the host.

`ChildProcess` is the host's end of the link, and `HostLink` is the child's.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

HOST_CHECK_SECONDS = 0.5
"""How often a child asks whether its host is still alive."""
INHERITED_ENV_VARS = ("TZ", "LD_LIBRARY_PATH", "PYTHONHOME", "SYSTEMROOT", "WINDIR")
"""All that a child gets of the host's environment, which may hold keys and passwords."""
_CHILD_ENV = {
    # Arrow's own allocator and per-thread arenas reserve gigabytes, which the memory limit would count.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "1",
    # A process must have no threads when it forks, or when it is confined.
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    # A set is then listed in the same order after a restart.
    "PYTHONHASHSEED": "0",
}
_BOOT = (
    "import json, sys; sys.path[:], *setup = json.loads(sys.argv.pop());"
    "from threadframe._process.launcher import run_child; run_child(*setup)"
)


class ChildProcess:
    """A new Python process that calls `main(host_link, *arguments)` of a module. The arguments must be JSON.

    The host writes to `requests` and reads from `replies`. These are two pipes, or with `use_socket` they are
    the socket `control`, which can pass file descriptors too.
    """

    def __init__(
        self,
        module: str,
        arguments: Sequence[object],
        *,
        environment: Mapping[str, str] | None = None,
        use_socket: bool = False,
    ) -> None:
        self.control: socket.socket | None = None
        self.requests: Any
        self.replies: Any
        if not use_socket:
            self._popen = _launch(module, arguments, environment, subprocess.PIPE, subprocess.PIPE)
            self.requests = self._popen.stdin
            self.replies = self._popen.stdout
            return
        self.control, child_end = socket.socketpair()
        with child_end, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(self.control)
            # The application may have set a default timeout, which would apply to both ends.
            self.control.setblocking(True)
            child_end.setblocking(True)
            self._popen = _launch(module, arguments, environment, child_end, subprocess.DEVNULL)
            on_failure.pop_all()
        self.requests = self.replies = self.control.makefile("rwb", buffering=0)

    @property
    def pid(self) -> int:
        return self._popen.pid

    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def wait(self, seconds: float) -> int | None:
        """Waits for the process to end, and returns its exit code. Returns None if the time runs out."""
        try:
            return self._popen.wait(seconds)
        except subprocess.TimeoutExpired:
            return None

    def kill(self) -> None:
        """Kills the process and its own children. Another thread that is reading a reply then meets EOF."""
        if self._popen.returncode is not None:
            return
        with contextlib.suppress(OSError):
            if os.name == "posix":
                os.killpg(self.pid, signal.SIGKILL)
            else:
                self._popen.kill()

    def stop(self) -> str:
        """Kills the process and closes its streams. Returns its last error, if it failed to start."""
        self.kill()
        self._popen.wait()
        assert self._popen.stderr
        last_line = self._popen.stderr.read().strip().rpartition(b"\n")[2]
        self._close_streams()
        return last_line.decode(errors="replace")

    def disown(self) -> None:
        """Lets go of the process in a fork of the host, and leaves it running.

        The fork's copies of the pipes would otherwise keep the process from seeing their end.
        """
        self._popen.returncode = 0
        self._close_streams()

    def _close_streams(self) -> None:
        for stream in (self.requests, self.replies, self.control, self._popen.stderr):
            if stream:
                stream.close()


def _launch(
    module: str, arguments: Sequence[object], environment: Mapping[str, str] | None, stdin: Any, stdout: Any
) -> subprocess.Popen[bytes]:
    import_paths = [entry for entry in map(str, sys.path) if Path(entry).is_absolute()]
    import_paths.append(str(Path(__file__).parents[2]))
    inherited = {name: os.environ[name] for name in INHERITED_ENV_VARS if name in os.environ}
    setup = json.dumps([import_paths, module, os.getpid(), arguments])
    return subprocess.Popen(
        [sys.executable, "-s", "-P", "-X", "utf8", "-c", _BOOT, setup],
        bufsize=0,
        stdin=stdin,
        stdout=stdout,
        stderr=subprocess.PIPE,
        cwd=Path(sys.executable).anchor,
        env={**inherited, **_CHILD_ENV, **(environment or {})},
        # Out of the terminal's reach: Ctrl-C is for the host to act on.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


class HostLink:
    """A child's link to its host: the standard streams, moved aside so that no stray print reaches them."""

    def __init__(self, host_pid: int) -> None:
        self._host_pid = host_pid
        self.request_fd = os.dup(0)
        self.reply_fd = os.dup(1)
        self._null_fd = os.open(os.devnull, os.O_RDWR)
        os.dup2(self._null_fd, 0)
        os.dup2(self._null_fd, 1)

    def open_pipes(self) -> tuple[Any, Any]:
        """Opens the streams of requests and of replies."""
        return os.fdopen(self.request_fd, "rb", 0), os.fdopen(self.reply_fd, "wb", 0)

    def open_socket(self) -> socket.socket:
        """Opens the socket of a child that was started with `use_socket`."""
        os.close(self.reply_fd)
        return socket.socket(fileno=self.request_fd)

    def finish_starting(self) -> None:
        """Discards standard error from now on. Until now, the host reads it to explain a failed start."""
        sys.stderr.flush()
        os.dup2(self._null_fd, 2)

    def is_host_alive(self) -> bool:
        """Whether the host still runs. The streams would not show its death if a fork of it held them."""
        return sys.platform == "win32" or os.getppid() == self._host_pid


def run_child(module: str, host_pid: int, arguments: list[Any]) -> None:
    """Sets up a new child process, and calls its module's `main`."""
    host = HostLink(host_pid)
    if sys.platform != "win32":
        # If the host ignores this signal, so does its child, whose own children's exit codes would be lost.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Imports make many objects and little garbage, so collecting would only slow the start.
    gc.disable()
    main = importlib.import_module(module).main
    gc.freeze()
    gc.enable()
    main(host, *arguments)

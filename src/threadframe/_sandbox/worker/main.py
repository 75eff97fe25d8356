"""The main module of a warm worker. It holds the tables and forks a confined child for each cell.

A cell's code, variables and result travel on pipes that only the child reads and writes, so the warm
process never holds anything of one user's that another user's cell could find in its memory.
"""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import os
import pickle
import select
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from threadframe._process import scratch, wire
from threadframe._process.confinement import Confinement
from threadframe._process.launcher import HOST_CHECK_SECONDS, HostLink
from threadframe._sandbox.worker import charts, execution, files, relabelling
from threadframe._sandbox.worker.queries import Sql


class Worker:
    """Carries out the host's commands: to load a table or matplotlib, to forget tables, and to run a cell."""

    def __init__(self, host: HostLink, test_folder: Path) -> None:
        self._host = host
        self._tables: dict[str, pd.DataFrame] = {}
        self._confinement = Confinement(test_folder)
        scratch.remove(test_folder)  # The host may have ended meanwhile.
        execution.prepare()

    def serve_forking(self, control: socket.socket) -> None:
        """Serves the host until it ends, with a forked child for each cell."""
        stream = control.makefile("rwb", buffering=0)
        wire.send(stream, dataclasses.asdict(self._confinement.isolation))
        while True:
            gc.freeze()  # A collection in the child would otherwise touch, and so copy, every page.
            command, parts = self._next_command(control, stream)
            if command["do"] == "cell":
                self._fork_cell(control, stream, command)
            else:
                wire.send(stream, self._load(command, parts))
            del parts

    def serve_once(self, requests: Any, replies: Any) -> None:
        """Serves the host where there is no fork. The worker runs one cell itself, and is then replaced."""
        wire.send(replies, dataclasses.asdict(self._confinement.isolation))
        command, parts = wire.receive(requests)
        while command["do"] != "cell":
            wire.send(replies, self._load(command, parts))
            command, parts = wire.receive(requests)
        folder = Path(command["scratch"])
        request = wire.receive(requests)
        self._confine(folder, command["memory_mb"])
        answers: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=_relay_until_closed, args=(requests, answers, folder), daemon=True).start()
        self._run_cell(request, replies, answers.get)

    def _next_command(self, control: socket.socket, stream: Any) -> tuple[Any, list[bytearray]]:
        while not select.select([control], [], [], HOST_CHECK_SECONDS)[0]:
            if not self._host.is_host_alive():
                raise EOFError
        return wire.receive(stream)

    def _load(self, command: Any, parts: list[bytearray]) -> dict[str, str]:
        try:
            if command["do"] == "charts":
                self._confinement.allow_reading(charts.prepare())
            elif command["do"] == "forget":
                self._forget_tables(command["names"], command["kept"])
            else:
                # Pickle is safe in this direction: the host wrote it.
                self._tables[command["name"]] = pickle.loads(parts[0], buffers=parts[1:])
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}
        return {}

    def _forget_tables(self, names: list[str], kept: list[str]) -> None:
        frees_memory = len(kept) < len(self._tables)
        # The other tables follow, and replace these placeholders, which keep their order.
        placeholders = dict.fromkeys(names, pd.DataFrame())
        self._tables = placeholders | {name: self._tables[name] for name in kept}
        if frees_memory:
            gc.unfreeze()
            gc.collect()

    def _fork_cell(self, control: socket.socket, stream: Any, command: Any) -> None:
        """Forks a child for one cell, and reaps it at the next command."""
        folder = Path(command["scratch"])
        child = 0
        try:
            wire.send(stream, {})
            _, pipes, _, _ = socket.recv_fds(control, 1, 2)
            if len(pipes) != 2:
                raise EOFError
            worker = os.getpid()
            child = os.fork()
            if child == 0:
                self._run_as_child(worker, control, pipes, command)
            for pipe in pipes:
                os.close(pipe)
            wire.send(stream, {"pid": child})
            # The child is not reaped until the host says so, which keeps its id safe to signal.
            self._next_command(control, stream)
        finally:
            if child:
                with contextlib.suppress(OSError):
                    os.kill(child, signal.SIGKILL)
                status = os.waitpid(child, 0)[1]
            scratch.remove(folder)
        wire.send(stream, {"exit": os.waitstatus_to_exitcode(status)})

    def _run_as_child(self, worker: int, control: socket.socket, pipes: list[int], command: Any) -> NoReturn:
        try:
            os.close(control.detach())
            self._confinement.die_with_parent(worker)
            self._confine(Path(command["scratch"]), command["memory_mb"])
            np.random.seed()  # Every child would otherwise draw the same "random" sample.
            requests = os.fdopen(pipes[0], "rb", 0)
            replies = os.fdopen(pipes[1], "wb", 0)
            if not select.select([requests], [], [], 0)[0]:
                # A fork copies each page as it is first touched, which takes longer than most cells do.
                execution.warm_up(execution.SHORT_WARM_UP_CODE)
            self._run_cell(wire.receive(requests), replies, lambda: wire.receive(requests))
            os._exit(0)
        except MemoryError:
            os._exit(wire.OUT_OF_MEMORY_EXIT)
        finally:
            os._exit(1)

    def _run_cell(self, request: Any, to_host: Any, from_host: Callable[[], Any]) -> None:
        header, parts = execution.run(request[0], request[1], self._tables, Sql(to_host, from_host))
        pseudonyms = relabelling.pseudonyms()
        wire.send(to_host, header | {"pseudonyms": pseudonyms}, parts)
        if pseudonyms:
            wire.send(to_host, {}, relabelling.redraw(from_host()[0]))

    def _confine(self, folder: Path, memory_mb: int) -> None:
        os.chdir(folder)
        files.set_output_folder(folder)
        tempfile.tempdir = os.environ["HOME"] = os.environ["TMPDIR"] = str(folder)
        self._confinement.apply(folder, memory_mb)


def _relay_until_closed(requests: Any, answers: SimpleQueue[Any], folder: Path) -> None:
    """Queues the host's answers for the cell, and ends the process when the host has gone."""
    with contextlib.suppress(EOFError, OSError, MemoryError):
        while True:
            answers.put(wire.receive(requests))
    scratch.remove(folder)
    os._exit(1)


def _alias_old_module_names() -> None:
    """Lets a stored variable's pickle name a module as an earlier release had it."""
    moved = {
        "worker.confinement": "_process.confinement",
        "confinement": "_process.confinement",
        "codec.wire": "_process.wire",
        "wire": "_process.wire",
    }
    for name in ("charts", "closing", "display", "execution", "failures", "filters", "joins", "namespace"):
        moved[name] = f"_sandbox.worker.{name}"
    for name in ("decoding", "encoding", "replies"):
        moved[name] = f"_sandbox.codec.{name}"
    for old, new in moved.items():
        sys.modules[f"threadframe._sandbox.{old}"] = sys.modules[f"threadframe.{new}"]


def main(host: HostLink, forking: bool, test_folder: str) -> NoReturn:
    """Serves the host until it ends, or closes the link."""
    _alias_old_module_names()
    worker = Worker(host, Path(test_folder))
    host.finish_starting()
    with contextlib.suppress(EOFError, ConnectionError):
        if forking:
            worker.serve_forking(host.open_socket())
        else:
            worker.serve_once(*host.open_pipes())
    os._exit(0)

"""The warm worker's side. It holds the tables and forks a confined child for each cell.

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
from threadframe._sandbox.worker import charts, execution, files, relabelling
from threadframe._sandbox.worker.queries import Sql

PARENT_CHECK_SECONDS = 0.5


class Worker:
    def __init__(self, parent: int, trial: Path) -> None:
        self._parent = parent
        self._tables: dict[str, pd.DataFrame] = {}
        self._confinement = Confinement(trial)
        scratch.remove(trial)  # The host may have ended meanwhile.
        execution.prepare()

    def serve_forking(self, control: socket.socket) -> None:
        stream = control.makefile("rwb", buffering=0)
        wire.send(stream, dataclasses.asdict(self._confinement.isolation()))
        while True:
            gc.freeze()  # A collection in the child would otherwise touch, and so copy, every page.
            order, parts = self._next_order(control, stream)
            if order["do"] == "cell":
                self._fork_cell(control, stream, order)
            else:
                wire.send(stream, self._load(order, parts))
            del parts

    def serve_once(self, orders: Any, replies: Any) -> None:
        """Where there is no fork, the worker runs one cell itself and is then replaced."""
        wire.send(replies, dataclasses.asdict(self._confinement.isolation()))
        while (message := wire.receive(orders))[0]["do"] != "cell":
            wire.send(replies, self._load(*message))
        folder = Path(message[0]["scratch"])
        request = wire.receive(orders)
        self._enter(folder, message[0]["memory_mb"])
        answers: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=_exit_at_end_of, args=(orders, answers, folder), daemon=True).start()
        self._run_cell(request, replies, answers.get)

    def _next_order(self, control: socket.socket, stream: Any) -> tuple[Any, list[bytearray]]:
        # The socket alone would not show the parent's death if the parent had forked.
        while not select.select([control], [], [], PARENT_CHECK_SECONDS)[0]:
            if os.getppid() != self._parent:
                raise EOFError
        return wire.receive(stream)

    def _load(self, order: Any, parts: list[bytearray]) -> dict[str, str]:
        try:
            if order["do"] == "charts":
                self._confinement.allow_reading(charts.prepare())
            elif order["do"] == "forget":
                # The rest follow, and take their places in this order.
                places = dict.fromkeys(order["names"], pd.DataFrame())
                self._tables = places | {name: self._tables[name] for name in order["kept"]}
                gc.unfreeze()
                gc.collect()
            else:
                # Pickle is safe in this direction: the host wrote it.
                self._tables[order["name"]] = pickle.loads(parts[0], buffers=parts[1:])
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}
        return {}

    def _fork_cell(self, control: socket.socket, stream: Any, order: Any) -> None:
        folder = Path(order["scratch"])
        child = 0
        try:
            wire.send(stream, {})
            _, pipes, _, _ = socket.recv_fds(control, 1, 2)
            if len(pipes) != 2:
                raise EOFError
            worker = os.getpid()
            if not (child := os.fork()):
                self._be_cell(worker, control, pipes, order)
            for pipe in pipes:
                os.close(pipe)
            wire.send(stream, {"pid": child})
            # The child is not reaped until the host says so, which keeps its id safe to signal.
            self._next_order(control, stream)
        finally:
            if child:
                with contextlib.suppress(OSError):
                    os.kill(child, signal.SIGKILL)
                status = os.waitpid(child, 0)[1]
            scratch.remove(folder)
        wire.send(stream, {"exit": os.waitstatus_to_exitcode(status)})

    def _be_cell(self, worker: int, control: socket.socket, pipes: list[int], order: Any) -> NoReturn:
        try:
            os.close(control.detach())
            self._confinement.die_with_parent(worker)
            self._enter(Path(order["scratch"]), order["memory_mb"])
            np.random.seed()  # Every child would otherwise draw the same "random" sample.
            request, reply = os.fdopen(pipes[0], "rb", 0), os.fdopen(pipes[1], "wb", 0)
            if not select.select([request], [], [], 0)[0]:
                # A fork copies each page as it is first touched, which takes longer than most cells do.
                execution.warm_up(execution.SHORT_WARM_UP_CODE)
            self._run_cell(wire.receive(request), reply, lambda: wire.receive(request))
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

    def _enter(self, folder: Path, memory_mb: int) -> None:
        os.chdir(folder)
        files.set_output_folder(folder)
        tempfile.tempdir = os.environ["HOME"] = os.environ["TMPDIR"] = str(folder)
        self._confinement.apply(folder, memory_mb)


def _exit_at_end_of(orders: Any, answers: SimpleQueue[Any], folder: Path) -> None:
    with contextlib.suppress(EOFError, OSError, MemoryError):
        while True:
            answers.put(wire.receive(orders))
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


def main(parent: int, forking: bool, trial: str) -> NoReturn:
    # The standard streams are the link to the host. Move it aside, so that a stray print cannot reach it.
    orders, replies = os.dup(0), None if forking else os.dup(1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    _alias_old_module_names()
    if sys.platform != "win32":
        # If the host ignores this signal, so do we, and a child's exit status would be thrown away.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    worker = Worker(parent, Path(trial))
    sys.stderr.flush()
    os.dup2(nowhere, 2)  # Until now, the host reads it to explain a failed start.
    with contextlib.suppress(EOFError, ConnectionError):
        if replies is None:
            worker.serve_forking(socket.socket(fileno=orders))
        else:
            worker.serve_once(os.fdopen(orders, "rb", 0), os.fdopen(replies, "wb", 0))
    os._exit(0)

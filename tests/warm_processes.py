"""Lends real worker and DuckDB processes from one test to the next, since starting one takes a second.

Every cell still runs in a confined process of its own. Tests of how these processes start and end are marked
`own_processes`, and borrow none.
"""

import os
import threading
import uuid
from collections import defaultdict
from dataclasses import replace

from threadframe._process.launcher import INHERITED_ENV_VARS
from threadframe._sandbox.host import sandbox
from threadframe._sandbox.host.worker_process import WorkerProcess
from threadframe._sql.backends.duck import duck_pool
from threadframe._sql.backends.duck.duck_process import DuckProcess

_idle = defaultdict(list)


class _Lease:
    """Stands where a process would, and takes an idle one that was started in the same way."""

    kind: type

    def __init__(self, *arguments):
        self._arguments = arguments
        self._key = (self.kind, os.getpid(), arguments, *map(os.environ.get, INHERITED_ENV_VARS))
        self._lock = threading.Lock()
        self._process = None
        self._running = self._closed = False

    def _borrowed(self):
        with self._lock:
            if self._process is None:
                idle = _idle[self._key]
                self._process = idle.pop() if idle else self.kind(*self._arguments)
            return self._process

    def _run(self, *arguments):
        self._running = True
        try:
            return self._borrowed().run(*arguments)
        finally:
            self._running = False

    def disown(self):
        if self._process:
            self._process.disown()

    def close(self):
        with self._lock:
            if self._closed:
                return
            self._closed = True
            process, self._process = self._process, self.kind(*self._arguments)
            self._process.close()  # A late call fails, as it would on a real closed process.
        if process and self._running:
            process.close()
        elif process:
            _idle[self._key].append(process)


class _WorkerLease(_Lease):
    kind = WorkerProcess

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._id = uuid.uuid4().hex

    @property
    def isolation(self):
        return self._process and self._process.isolation

    def _own(self, version):
        """Two tests' tables may have one version and different pseudonyms."""
        return version if version is None else f"{self._id} {version}"

    def holds(self, version):
        return bool(self._process) and self._process.holds(self._own(version))

    def prepare(self, tables, version):
        self._borrowed().prepare(tables, self._own(version))

    def renew(self, tables, version, draws):
        self._borrowed().renew(tables, self._own(version), draws)

    def run(self, job, tables, version):
        self._run(job, tables, self._own(version))


class _DuckLease(_Lease):
    kind = DuckProcess
    _has_run = False

    def start(self):
        """It starts at its first query, if no idle one is at hand."""

    def run(self, query, inputs, bounds):
        if not self._has_run:
            self._has_run = True
            process = self._borrowed()
            process._sent = {name: replace(sent, version="") for name, sent in process._sent.items()}
        return self._run(query, inputs, bounds)

    def interrupt(self):
        self._borrowed().interrupt()


def lend(monkeypatch):
    monkeypatch.setattr(sandbox, "WorkerProcess", _WorkerLease)
    monkeypatch.setattr(duck_pool, "DuckProcess", _DuckLease)


def end_idle():
    for (_, owner, *_), processes in _idle.items():
        while processes and owner == os.getpid():
            processes.pop().close()

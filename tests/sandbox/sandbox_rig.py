"""Keeps variables between cells as a thread does."""

import threading
import time
import uuid
from pathlib import Path

import pytest

from threadframe._sandbox.host.sandbox import Sandbox
from threadframe._settings import Limits

THREAD = {
    "focus": [{"column": "name", "value": "시계", "table": "stock", "by": "user", "turn": 1}],
    "events": [{"kind": "question", "turn": 1, "text": "시계 몇 개?", "tool": None, "args": {}}],
    "today": "2026-11-16",
}


def open_sandbox(cache, timeout_seconds=60, **limits):
    return Sandbox(timeout_seconds=timeout_seconds, limits=Limits(**limits), cache=Path(cache))


class Cells:
    def __init__(self, sandbox, **tables):
        self.sandbox = sandbox
        self.variables = {}
        self.loaded = []
        self.use(**tables)

    def use(self, **tables):
        self.tables, self.version = tables, uuid.uuid4().hex
        return self

    def run(self, code, room_bytes=1 << 30, cancel=None):
        self.loaded = []
        result = self.sandbox.run(
            code,
            tables=self.tables,
            version=self.version,
            load=lambda name: self.loaded.append(name) or self.variables.get(name),
            variable_names=lambda: list(self.variables),
            thread=THREAD,
            room_bytes=room_bytes,
            file_bytes=1 << 20,
            cancel=cancel or threading.Event(),
        )
        self.variables.update(result.saved)
        for name in result.deleted:
            self.variables.pop(name, None)
        return result

    def ok(self, code, **options):
        result = self.run(code, **options)
        assert not result.failed, (result.output, result.notices)
        return result

    def output(self, code):
        return self.ok(code).output


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    shared = open_sandbox(tmp_path_factory.getbasetemp() / "cache")
    yield shared
    shared.close()


@pytest.fixture
def cells(sandbox, stock):
    return Cells(sandbox, stock=stock)

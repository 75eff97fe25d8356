"""Fixtures for the tests that read files."""

from types import SimpleNamespace

import pytest
from no_model import bare_shell
from scripted import scripted

from threadframe import Notice, read_tables


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "files"
    path.mkdir()
    return path


@pytest.fixture
def listing(tmp_path_factory, monkeypatch, capsys):
    """Runs `threadframe tables --json` on a file or folder, and returns its output."""
    command = bare_shell(tmp_path_factory, monkeypatch, capsys)
    return lambda path: command("tables", path, "--json").json


@pytest.fixture
def sent(open_analyst):
    """Asks a first question about some data, and returns the messages that the model got."""

    def ask(data, question="Hello", **options):
        model = scripted("Done.")
        with open_analyst(model, data, **options) as analyst:
            analyst.ask(question, "t")
            analyst.erase("t")
        return model.requests[0]

    return ask


@pytest.fixture
def load(folder, listing):
    """Writes a file, with settings if given, and returns its only table's frame and notices."""

    def write_and_load(content, name="t.csv", settings=""):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (folder / "threadframe.toml").write_text(settings, "utf-8")
        (frame,) = read_tables(folder / name).values()
        (table,) = listing(folder / name)["tables"]
        return SimpleNamespace(frame=frame, notices=[Notice(**notice) for notice in table["notices"]])

    return write_and_load

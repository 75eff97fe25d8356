import pytest

from threadframe._data.catalog import load_catalog
from threadframe._settings import Limits


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "files"
    path.mkdir()
    return path


@pytest.fixture
def load(folder):
    """Writes a file, with settings if given, and returns its only table."""

    def write_and_load(content, name="t.csv", settings="", limits=None):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (folder / "threadframe.toml").write_text(settings, "utf-8")
        (table,) = load_catalog(folder / name, limits or Limits()).tables.values()
        return table

    return write_and_load

import pytest
from no_model import bare_shell
from scripted import scripted


@pytest.fixture
def model():
    return scripted()


@pytest.fixture
def command(tmp_path_factory, monkeypatch, capsys):
    return bare_shell(tmp_path_factory, monkeypatch, capsys)

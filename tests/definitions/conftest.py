import pytest
from definitions.orders import save
from scripted import cell, scripted
from sql.sources import source  # noqa: F401


@pytest.fixture
def shop(tmp_path):
    return save(tmp_path / "shop", 10)


@pytest.fixture
def model():
    return scripted()


@pytest.fixture
def run(model):
    """Has an analyst run one cell, and returns the turn."""

    def run_cell(analyst, code, thread="t", question="얼마야?", **user):
        model.replies[:] = [cell(code), "Done."]
        return analyst.ask(question, thread, **user)

    return run_cell

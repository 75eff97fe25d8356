import pytest
from scripted import scripted
from sql.sources import Talk, source  # noqa: F401


@pytest.fixture
def talk(open_analyst):
    def open_one(data, **options):
        model = scripted()
        return Talk(open_analyst(model, data, **({"today": "2026-11-16"} | options)), model)

    return open_one

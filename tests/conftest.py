import os
import uuid
from pathlib import Path

import pandas as pd
import pytest
import warm_processes
from hypothesis import settings
from sql.servers import VARIABLES, make_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

VOCABULARY = Path(__file__).parents[1] / ".cache" / "tiktoken"
OUTSIDE_SETTINGS = (
    *("THREADFRAME_", "LANGSMITH_", "LANGCHAIN_"),
    *("GOOGLE_", "GEMINI_", "OPENAI_", "OLLAMA_", "ANTHROPIC_"),
)


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if not _servers_needed(item) & set(_servers_missing())]


def pytest_terminal_summary(terminalreporter):
    if missing := ", ".join(_servers_missing()):
        terminalreporter.line(
            f"Tests on servers ({missing}) are left out. To run them: bash scripts/with_servers.sh make test"
        )


def _servers_missing():
    return [kind for kind, variable in VARIABLES.items() if not os.environ.get(variable)]


def _servers_needed(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    as_store = "postgres_url" in item.fixturenames or parameters.get("both_stores") == "postgres"
    as_source = parameters.get("server", parameters.get("source"))
    return {kind for kind in VARIABLES if kind == as_source or (as_store and kind == "postgresql")}


@pytest.fixture(autouse=True)
def isolated_environment(request, monkeypatch, tmp_path, tmp_path_factory):
    """No test sees the developer's keys, home or locale, and only the real-model ones may download."""
    real_model = request.node.get_closest_marker("real_model")
    for name in list(os.environ):
        if name.startswith(OUTSIDE_SETTINGS) and not (real_model and name == "THREADFRAME_CACHE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("THREADFRAME_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LANGUAGE", "en")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(VOCABULARY))
    if not real_model:
        monkeypatch.setenv("THREADFRAME_OFFLINE", "1")
        monkeypatch.setenv("THREADFRAME_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True)
def shared_processes(request, monkeypatch):
    if request.node.get_closest_marker("own_processes"):
        warm_processes.end_idle()
    else:
        warm_processes.lend(monkeypatch)


def pytest_sessionfinish():
    warm_processes.end_idle()


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def stock():
    return pd.DataFrame(
        {
            "id": ["A1", "A2", "A3", "A4"],
            "name": ["시계", "이어폰", "컵", "냄비"],
            "category": ["전자", "전자", "주방", "주방"],
            "qty": [3, 50, 8, 40],
            "reorder": [30, 20, 10, 15],
            "rating": [3.8, 4.6, 4.7, 3.1],
        }
    )


@pytest.fixture
def postgres_url():
    """A URL that leads to an empty schema, which is dropped after the test."""
    server = os.environ["TEST_POSTGRES_URL"]
    import psycopg

    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    yield f"{server}{'&' if '?' in server else '?'}application_name={schema}&options=-csearch_path%3D{schema}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=list(VARIABLES))
def server(request):
    """An empty database on each server. To choose: `parametrize("server", ["mysql"], indirect=True)`."""
    made = make_server(request.param)
    yield made
    made.close()


@pytest.fixture(params=["sqlite", "postgres"])
def both_stores(request):
    """With `pytestmark = pytest.mark.usefixtures("both_stores")`, a module's tests run once on each store."""
    return request.param


@pytest.fixture
def store(request):
    """The `store` argument of the analysts that `open_analyst` makes."""
    on_postgres = (
        "both_stores" in request.fixturenames and request.getfixturevalue("both_stores") == "postgres"
    )
    return request.getfixturevalue("postgres_url") if on_postgres else None


@pytest.fixture
def open_analyst(stock, store):
    """Opens analysts on one home and store, over the `stock` table unless given data, and closes them."""
    from threadframe import Analyst

    opened = []

    def open_one(model, data=None, **options):
        options.setdefault("store", store)
        opened.append(Analyst({"stock": stock} if data is None else data, model=model, **options))
        return opened[-1]

    yield open_one
    for analyst in opened:
        analyst.close()

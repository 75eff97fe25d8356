"""The same small shop behind each engine."""

from contextlib import closing

import duckdb
import pandas as pd
import pytest
from scripted import cell
from sql.servers import VARIABLES, make_server

SERVERS = list(VARIABLES)
IN_PLACE = ["duckdb", *SERVERS]


def shop():
    return {
        "customers": pd.DataFrame(
            {
                "customer_id": ["C001", "C002", "C003"],
                "name": ["김민수", "Orla O'Marrick", "박서연"],
                "city": ["서울", "Cork", "서울"],
                "memo": ["단골", "ask for Orla O'Marrick", None],
            }
        ),
        "orders": pd.DataFrame(
            {
                "order_id": [1, 2, 3, 4, 5],
                "customer_id": ["C001", "C001", "C002", "C003", "C002"],
                "상품": ["시계", "컵", "시계", "냄비", "컵"],
                "amount": [31250, 4170, 29990, 18430, 5215],
                "day": pd.to_datetime(["2026-10-03", "2026-10-21", "2026-10-30", "2026-11-02", "2026-11-09"]),
            }
        ),
    }


class Files:
    password = None

    def __init__(self, kind, folder):
        self.kind, self._folder = kind, folder
        folder.mkdir()
        self.url = str(folder)

    def put(self, name, frame):
        if self.kind == "csv":
            frame.to_csv(self._folder / f"{name}.csv", index=False)
            return
        with closing(duckdb.connect(self._folder / "shop.duckdb")) as database:
            database.register("given", frame)
            database.execute(f'CREATE OR REPLACE TABLE "{name}" AS SELECT * FROM given')

    def execute(self, statement):
        with closing(duckdb.connect(self._folder / "shop.duckdb")) as database:
            database.execute(statement)

    def close(self):
        pass


@pytest.fixture(params=["csv", *IN_PLACE])
def source(request, tmp_path):
    kind = request.param
    with closing(make_server(kind) if kind in SERVERS else Files(kind, tmp_path / "data")) as made:
        for name, frame in shop().items():
            made.put(name, frame)
        yield made


def on(*kinds):
    return pytest.mark.parametrize("source", kinds, indirect=True)


class Talk:
    """Runs one cell a turn, and keeps what the model was sent back."""

    def __init__(self, analyst, model):
        self.analyst, self.model = analyst, model

    def run(self, code, answer="Done.", question="And now?", thread="t"):
        self.model.replies[:] = [cell(code), answer, answer]
        self.turn = self.analyst.ask(question, thread)
        return [message for message in self.model.requests[-1] if message.type == "tool"][-1].text

    def query(self, text, **params):
        return self.run(f"sql({text!r}, **{params!r})")

    def rows(self, text, **params):
        said = self.query(text, **params)
        assert said.startswith("Result"), said
        return self.turn.df.to_numpy().tolist()

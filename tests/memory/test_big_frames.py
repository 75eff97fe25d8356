"""Large values: each is stored once, and when room is short the old ones make way and say so."""

import gc
import json
import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from gemini_server import GeminiServer, call, rate_limit, text
from langchain_core.messages import ToolMessage
from scripted import cell, scripted
from stored import home_bytes

from threadframe import AnalystError
from threadframe._memory.workspace import Workspace

on_both_stores = pytest.mark.usefixtures("both_stores")
ROWS = 40_000
CUT = "only the first 1,000 of 40,000 rows are kept"


def noise(seed):
    """About 0.3 MB however it is compressed, so that three fit in 1 MB and four do not."""
    return f"pd.DataFrame({{'값': np.random.default_rng({seed}).random({ROWS})}})"


class Chat:
    def __init__(self, open_analyst, data=None, **options):
        self.model = scripted()
        self.analyst = open_analyst(self.model, data, extract_notes=False, **options)

    def run(self, *codes, thread="t"):
        self.model.say(cell(*codes), "Done.")
        return self.analyst.ask("Show it", thread)

    def has(self, name):
        """Asked in a turn that stores nothing."""
        turn = self.run(f"assert len({name}) == {ROWS}")
        told = any("no longer kept" in notice.message for notice in turn.warnings)
        (output,) = (m.text for m in self.model.requests[-1][-1:] if isinstance(m, ToolMessage))
        assert ("NameError" in output, "no longer kept" in output) == (told, told)
        assert "AssertionError" not in output
        self.analyst.undo("t")
        return not told


@pytest.fixture
def chat(open_analyst, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_VARIABLES_MB", "1")
    return Chat(open_analyst)


def size_of(home):
    return sum(path.stat().st_size for path in home.rglob("*") if path.is_file())


def orders(rows):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "day": np.datetime64("2025-01-01", "s") + random.integers(0, 700, rows) * 86_400,
            "고객": [f"손님{number}" for number in random.integers(0, 3_000, rows)],
            "지역": random.choice(["서울", "부산", "Daegu"], rows),
            "price": random.integers(100, 90_000, rows) / 100,
        }
    )


@on_both_stores
def test_the_newest_is_always_kept(chat):
    for seed in range(8):
        turn = chat.run(f"df = {noise(seed)}\ndf")
        assert (turn.df.shape, turn.warnings) == ((ROWS, 1), [])
    assert chat.run("df.값.iloc[-1]").df.iloc[0, 0] == np.random.default_rng(7).random(ROWS)[-1]
    assert [len(turn.df) for turn in chat.analyst.history("t")[:8]] == [1_000] * 5 + [ROWS] * 3


@on_both_stores
def test_replaced_values_go_first_then_results_then_the_oldest_variables(chat):
    chat.run(f"old = {noise(1)}\ntiny = [0] * {ROWS}\npass")
    chat.run(noise(2))
    chat.run(f"df = {noise(3)}\npass")
    chat.run(f"df = {noise(4)}\npass")
    assert [chat.has(name) for name in ("old", "result_2", "df")] == [True, True, True]
    chat.run(f"a = {noise(5)}\npass")
    assert [chat.has(name) for name in ("old", "result_2", "last_result")] == [True, False, False]
    chat.run(f"b = {noise(6)}\npass")
    assert [chat.has(name) for name in ("old", "tiny", "df", "a", "b")] == [False, True, True, True, True]
    assert "old: DataFrame, 40,000 rows: 값 (no longer kept" in chat.model.everything_sent


def test_the_last_cells_of_one_turn_are_kept(chat):
    turn = chat.run(*(f"v{seed} = {noise(seed)}\nv{seed}" for seed in range(5)))
    assert [len(result.df) for result in turn.results] == [1_000, 1_000, ROWS, ROWS, ROWS]
    assert [notice.kind for notice in turn.warnings] == ["cut", "cut"]
    assert [chat.has(f"v{seed}") for seed in (1, 2)] == [False, True]


@on_both_stores
def test_a_value_takes_room_once_however_many_names_it_has(chat):
    chat.run(f"a = b = c = d = {noise(1)}\na")
    for _ in range(4):
        chat.run("again = a.copy()\nagain")
    chat.analyst.fork("t", "copy")
    chat.analyst.undo("t")
    assert all(chat.has(name) for name in ("a", "d", "again", "result_1", "result_4"))
    chat.analyst.erase("t")
    assert chat.run("d.equals(result_5)", thread="copy").df.iloc[0, 0]


@on_both_stores
def test_undo_says_what_it_cannot_bring_back(chat):
    for seed in range(4):
        chat.run(f"df = {noise(seed)}")
    assert [chat.analyst.undo("t").warnings for _ in range(2)] == [[], []]
    (notice,) = chat.analyst.undo("t").warnings
    assert "df is no longer kept" in notice.message
    assert not chat.has("df")


@on_both_stores
def test_a_turn_that_is_not_stored_drops_nothing(chat):
    chat.run(f"a, b, c = {noise(1)}, {noise(2)}, {noise(3)}")
    chat.model.say(cell(f"d, e, f = {noise(4)}, {noise(5)}, {noise(6)}"), KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        chat.analyst.ask("More", "t")
    assert all(map(chat.has, "abc"))


def test_whoever_uses_a_cut_result_is_told(chat, tmp_path, caplog):
    whole = chat.run(noise(1)).df
    chat.run(f"a, b, c = {noise(2)}, {noise(3)}, {noise(4)}")
    analyst = chat.analyst
    turn = analyst.history("t")[0]
    pd.testing.assert_frame_equal(turn.df, whole.head(1_000))
    assert (turn.df.attrs, [notice.kind for notice in turn.warnings]) == ({"cut": CUT}, ["cut"])
    assert CUT in caplog.text
    for name in ("a.md", "a.html", "a.json"):
        assert CUT in analyst.export("t", tmp_path / name).read_text("utf-8")
    assert CUT in analyst.report("t", tmp_path / "r.html").read_text("utf-8")
    sheets = pd.read_excel(analyst.report("t", tmp_path / "r.xlsx"), sheet_name=None, engine="openpyxl")
    assert any("first rows of result_1" in sheet.to_string() for sheet in sheets.values())
    for name in ("a.csv", "a.xlsx"):
        with pytest.raises(AnalystError, match=CUT):
            analyst.export("t", tmp_path / name)
    (thread,) = json.loads(analyst.export_user(None, tmp_path / "all.json").read_bytes())["threads"]
    assert thread["variables"][0]["table"]["cut"] == CUT


def test_each_table_of_a_cut_result_keeps_its_rows_and_its_real_values(open_analyst, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_VARIABLES_MB", "1")
    chat = Chat(open_analyst, private_columns=["name"])
    chat.run(f"{{'긴 표': {noise(1)}.assign(이름=stock.name.head(1).astype('category')), '재고': stock}}")
    chat.run("stock")
    chat.run(f"a, b, c = {noise(2)}, {noise(3)}, {noise(4)}")
    several, short, _ = chat.analyst.history("t")
    long, stock = several.results
    assert (long.title, long.df.이름[0], long.df.attrs) == ("긴 표", "시계", {"cut": CUT})
    assert (stock.df.shape, stock.df.attrs, "cut" in several.df.attrs) == ((4, 6), {}, True)
    assert (short.df.shape, short.warnings) == ((4, 6), [])


def test_a_rerun_makes_way_too(chat):
    for seed in range(5):
        chat.run(f"df = {noise(seed)}\ndf")
    assert [len(turn.df) for turn in chat.analyst.rerun("t", "again")] == [1_000] * 2 + [ROWS] * 3


def test_twenty_filters_take_at_most_ten_times_the_source(open_analyst, home, tmp_path):
    table = orders(200_000)
    table.to_parquet(source := tmp_path / "orders.parquet")
    chat = Chat(open_analyst, source)
    for low in range(0, 400, 20):
        chat.run(f"df = orders[orders.price.between({low}, {low + 450})]\ndf")
    assert size_of(home) <= 10 * source.stat().st_size
    first = chat.analyst.history("t")[0].df
    pd.testing.assert_frame_equal(first, table[table.price <= 450], check_dtype=False)


def test_a_large_value_is_neither_hidden_from_redact_nor_from_a_search_of_the_store(open_analyst, home):
    people = pd.DataFrame({"이름": [f"하늘{n % 9}" for n in range(ROWS)], "user": "zqorn"})
    chat = Chat(open_analyst, {"people": people}, redact=True, private_columns=["이름"])
    turn = chat.run("df = people.assign(mail=people.user + '@a.example', 표='보' + '이는값')\ndf")
    assert turn.df.iloc[-1].tolist() == ["하늘3", "zqorn", "[email]", "보이는값"]
    chat.analyst.close()
    stored = home_bytes(home)
    assert ("하늘".encode() in stored, b"zqorn@" in stored) == (False, False)
    assert stored.count("보이는값".encode()) > (home / "threadframe.sqlite").read_bytes().count(
        "보이는값".encode()
    )


@pytest.mark.parametrize("how", ["ask", "stream", "graph"])
def test_a_finished_turn_is_freed_without_the_collector(open_analyst, how):
    chat = Chat(open_analyst)
    analyst, config = chat.analyst, {"configurable": {"thread_id": "t"}}
    ask = {
        "ask": lambda: analyst.ask("More", "t").df,
        "stream": lambda: list(analyst.stream("More", "t")),
        "graph": lambda: analyst.graph.invoke({"messages": [("user", "More")]}, config),
    }[how]
    chat.run("df = pd.DataFrame(np.random.rand(500_000))")
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(5):
            chat.model.say(cell("df = df * 1.1\ndf"), cell("df.nothing"), "It is 12,345.", "Done.")
            ask()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < 3_000_000


def test_so_is_one_whose_request_was_tried_again(open_analyst, monkeypatch):
    with GeminiServer() as server:
        server.use(monkeypatch)
        server.add(call(code="df = stock"), rate_limit(), text("네."))
        analyst = open_analyst("gemini-3.6-flash", extract_notes=False)
        gc.collect()
        gc.disable()
        try:
            analyst.ask("보여 줘", "t")
            assert not any(type(value) is Workspace for value in gc.get_objects())
        finally:
            gc.enable()


def test_expire_with_nothing_idle_writes_nothing(open_analyst, home):
    def state():
        return [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in home.glob("*.sqlite")
        ] + [(path.stat().st_size, path.stat().st_mtime_ns) for path in home.glob("*-wal")]

    chat = Chat(open_analyst)
    chat.run("1", thread="gone")
    chat.analyst.erase("gone")
    chat.run(noise(1))
    before = state()
    assert chat.analyst.expire(90) == 0
    assert state() == before


def test_expire_finishes_an_erasure_that_stopped_halfway(open_analyst, home, monkeypatch):
    monkeypatch.setattr("threadframe._storage.sqlite.store._SCRUB_WAIT_SECONDS", 0)
    analyst = open_analyst(scripted("네."))
    analyst.ask("바다코끼리", "t")
    with closing(sqlite3.connect(home / "threadframe.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM tf_turns").fetchall()
        with pytest.raises(AnalystError, match="Erase again"):
            analyst.expire(0)
    assert analyst.expire(0) == 0
    assert "바다코끼리".encode() not in home_bytes(home)

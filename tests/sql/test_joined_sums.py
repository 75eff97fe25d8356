"""A sum that a join multiplied is caught on every source, however it is written."""

import pandas as pd
import pytest
from scripted import cell
from sql.sources import on

from threadframe._sources.query import execution, join_fanout

JOINED = "FROM trips t JOIN stops s ON s.trip_id = t.trip_id"
LINES = f"SELECT t.trip_id, t.fee, s.town, s.wait {JOINED}"
INFLATED = [
    f"SELECT sum(fee) {JOINED}",
    f"SELECT coalesce(sum(coalesce(fee, 0) * 1.1), 0) {JOINED}",
    f"SELECT van, sum(CASE WHEN van <> 'V9' THEN fee ELSE 0 END) {JOINED} GROUP BY 1",
    f"SELECT sum(s.wait + fee) {JOINED}",
    f"SELECT DISTINCT sum(fee) OVER () {JOINED}",
    f"WITH a AS ({LINES}), b AS (SELECT fee AS paid FROM a) SELECT sum(paid) FROM b",
    f"SELECT sum(fee) FROM (SELECT DISTINCT t.trip_id, fee, town {JOINED}) d",
    f"SELECT sum(part) FROM (SELECT town, sum(fee) AS part {JOINED} GROUP BY town) g",
    f"SELECT sum(fee) FROM (SELECT fee {JOINED} UNION ALL SELECT rate FROM vans) u",
    f"SELECT van, (SELECT sum(fee) {JOINED} WHERE t.van = v.van) AS fees FROM vans v",
    f"WITH d AS (SELECT DISTINCT van, fee, town {JOINED}) SELECT van, sum(fee) FROM d GROUP BY van",
    f"SELECT sum(n) FROM (SELECT van, town, sum(fee) AS n {JOINED} GROUP BY van, town) g WHERE van = 'V1'",
    "SELECT sum(fee) FROM (trips t JOIN stops s ON s.trip_id = t.trip_id)",
    "SELECT sum(fee) FROM trips, stops WHERE stops.trip_id = trips.trip_id",
]
SOUND = [
    f"SELECT van, sum(s.wait), sum(s.wait * fee), count(*) {JOINED} GROUP BY van",
    "SELECT sum(fee), sum(fee * rate) FROM trips JOIN vans USING (van)",
    f"SELECT town, sum(fee) {JOINED} GROUP BY town",
    "SELECT sum(fee - rate) FROM trips JOIN vans USING (van)",
    f"SELECT sum(n) FROM (SELECT town, sum(fee) AS n {JOINED} GROUP BY town) g WHERE town = '가'",
    f"SELECT sum(CASE WHEN town = '가' THEN fee ELSE 0 END) {JOINED}",
    f"SELECT sum(fee) FROM (SELECT DISTINCT t.trip_id, fee {JOINED}) d",
    f"SELECT sum(fee) FROM (SELECT t.trip_id, max(fee) AS fee {JOINED} GROUP BY t.trip_id) g",
    "WITH w AS (SELECT trip_id, sum(wait) AS n FROM stops GROUP BY trip_id) "
    "SELECT sum(fee), sum(n) FROM trips JOIN w USING (trip_id)",
    "SELECT sum(fee) FROM (SELECT fee, row_number() OVER (PARTITION BY t.trip_id ORDER BY town) AS n "
    f"{JOINED}) r WHERE n = 1",
    f"SELECT sum(fee / c.n) {JOINED} JOIN (SELECT trip_id, count(*) AS n FROM stops GROUP BY trip_id) c "
    "ON c.trip_id = t.trip_id",
]


@pytest.fixture
def chat(talk, source):
    source.put(
        "trips", pd.DataFrame({"trip_id": [1, 2, 3], "fee": [3000, 1250, 1250], "van": ["V1", "V1", "V2"]})
    )
    source.put(
        "stops", pd.DataFrame({"trip_id": [1, 1, 1, 2, 3], "town": [*"가나다가나"], "wait": [1, 2, 3, 4, 5]})
    )
    source.put("vans", pd.DataFrame({"van": ["V1", "V2"], "rate": [2, 3]}))
    return talk(source.url)


def is_caught(chat, code):
    said = chat.run(code)
    assert said.startswith("Result"), said
    kinds = [notice.kind for notice in chat.turn.warnings]
    assert set(kinds) <= {"join"}, (code, chat.turn.warnings)
    assert ("more than once" in said) == bool(kinds)
    return bool(kinds)


def test_a_repeated_fee_is_caught_and_a_sound_sum_is_not(chat, source):
    # Each query costs Spark seconds, and its probe is the same SQL as the others get.
    step = 3 if source.kind == "spark" else 1
    assert [query for query in INFLATED[::step] if not is_caught(chat, f"sql({query!r})")] == []
    assert [query for query in SOUND[::step] if is_caught(chat, f"sql({query!r})")] == []


@on("csv", "postgresql")
def test_a_sum_in_pandas_afterwards_is_caught(chat):
    assert not is_caught(chat, f"lines = sql({LINES!r})\nlines")
    wrong = ["lines.fee.sum()", "sum(lines.fee)", "(lines.fee.fillna(0) * 1.1).round().sum()"]
    wrong += ["lines.assign(net=lines.fee / 1.1).net.sum()", "(lines.wait + lines.fee).sum()"]
    wrong += ["lines.rename(columns={'fee': '배송비'}).groupby('trip_id').배송비.sum()", "lines.fee.cumsum()"]
    wrong += [f"sql('SELECT town, sum(fee) AS part {JOINED} GROUP BY town').part.sum()"]
    wrong += ["lines.assign(f=np.where(lines.wait > 0, lines.fee, 0)).f.sum()"]
    wrong += ["lines[lines.wait < 5].set_index('town').fee.sum()", "lines[['fee', 'wait']].sum(axis=1).sum()"]
    assert [code for code in wrong if not is_caught(chat, code)] == []
    sound = [
        "lines.wait.sum()",
        "(lines.fee * lines.wait).sum()",
        "lines.drop_duplicates('trip_id').fee.sum()",
    ]
    sound += ["lines[lines.town == '나'].fee.sum()", "lines[['fee', 'wait']].sum(axis=1)"]
    sound += ["sql('SELECT fee FROM trips JOIN vans USING (van)').fee.sum()"]
    sound += ["lines.fee.where(~lines.duplicated('trip_id'), 0).sum()"]
    assert [code for code in sound if is_caught(chat, code)] == []


@on("csv", "postgresql")
def test_the_user_sees_only_the_figure_that_the_model_put_right(chat, tmp_path):
    wrong = f"t = sql('SELECT sum(fee) AS fee {JOINED}')\nt.plot.bar()\nt"
    chat.model.replies[:] = [cell(wrong), cell("sql('SELECT sum(fee) AS fee FROM trips')"), "5,500원입니다."]
    turn = chat.analyst.ask("배송비 합계는?", "t")
    assert "turned 3 matching rows into 5, so the sum of trips.fee" in chat.model.requests[1][-1].text
    assert ([each.df.iloc[0, 0] for each in turn.results], turn.charts, turn.warnings) == ([5500], [], [])
    assert "11,500" not in chat.analyst.report("t", tmp_path / "r.html").read_text("utf-8")
    assert chat.analyst.rerun("t", "again")[0].warnings == []
    assert is_caught(chat, "t.fee[0] / 2")

    chat.model.replies[:] = [cell(wrong), cell("sql('SELECT count(*) FROM trips')"), "The fees are high."]
    turn = chat.analyst.ask("Fees?", "other")
    assert ([notice.kind for notice in turn.warnings], len(turn.results), len(turn.charts)) == (
        ["join"],
        2,
        1,
    )


@on("postgresql", "mysql")
def test_a_declared_key_needs_no_probe_and_a_probe_that_runs_out_says_so(chat, source, talk, monkeypatch):
    source.execute("ALTER TABLE trips ADD PRIMARY KEY (trip_id)")
    chat = talk(source.url)
    assert is_caught(chat, f"sql('SELECT sum(fee) {JOINED}')")
    monkeypatch.setattr(
        execution,
        "check_join_fanout",
        lambda *arguments: join_fanout.check_join_fanout(*arguments[:-1], 0),
    )
    assert not is_caught(chat, f"sql('SELECT sum(s.wait) {JOINED}')")
    assert "could not be checked" in chat.query(f"SELECT sum(fee) {JOINED}")
    assert [notice.kind for notice in chat.turn.warnings] == ["unchecked"]


@on("postgresql")
def test_a_filter_on_a_private_value_hides_no_repeat(chat, source, talk):
    chat = talk(source.url, private_columns=["van"])
    query = f"SELECT sum(fee) {JOINED} WHERE van = :van"
    assert is_caught(chat, f"sql({query!r}, van=sql('SELECT van FROM trips WHERE trip_id = 1').van[0])")

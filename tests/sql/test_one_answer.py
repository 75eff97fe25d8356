"""One question has one answer, whatever the source: each engine is held to the same values."""

import time
from datetime import datetime, timedelta

import pandas as pd
import pytest
from sql.servers import make_server
from sql.sources import SERVERS, on

from threadframe._graph import cell_warnings
from threadframe._keys import ThreadKey


@pytest.fixture
def zone(monkeypatch):
    def move_to(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield move_to
    monkeypatch.undo()
    time.tzset()


def answers(chat, queries):
    """One cell for all, since a turn on a server takes far longer than a query."""
    said = chat.run(f"pd.Series([str(sql(query).to_numpy().tolist()) for query in {list(queries)!r}])")
    assert said.startswith("Result"), said
    return dict(zip(queries, chat.turn.df.iloc[:, -1], strict=True))


def same(chat, wanted):
    assert answers(chat, wanted) == {query: str(rows) for query, rows in wanted.items()}


@pytest.mark.parametrize("name", ["Asia/Seoul", "America/New_York"])
def test_days_begin_in_the_users_time_zone(talk, source, zone, name):
    local = ["2026-06-30 23:30", "2026-07-01 00:30", "2026-07-31 23:30", "2026-08-01 00:30"]
    local += ["2026-11-30 23:30", "2026-12-01 00:30"]
    paid = pd.DatetimeIndex(local, tz=name).tz_convert("UTC")
    source.put("sales", pd.DataFrame({"paid": paid, "amount": [1000, 300, 400, 2000, 50, 60]}))
    zone(name)
    chat = talk(source.url)
    total = "SELECT sum(amount) FROM sales WHERE "
    same(
        chat,
        {
            f"{total} paid >= '2026-07-01' AND paid < '2026-08-01'": [[700]],
            f"{total} CAST(paid AS DATE) = DATE '2026-12-01'": [[60]],
            "SELECT sum(amount) FROM sales GROUP BY extract(month FROM paid) ORDER BY min(paid)": [
                [amount] for amount in (1000, 700, 2000, 50, 60)
            ],
        },
    )
    chat.run("sql('SELECT * FROM sales ORDER BY paid').paid.dt.strftime('%Y-%m-%d %H:%M')")
    assert chat.turn.df.iloc[:, -1].tolist() == local


def test_blanks_sort_last(talk, source):
    frame = pd.DataFrame({"item": [*"abcd"], "shop": ["x", None, "y", "y"], "amount": [5.5, None, 9.5, 1.5]})
    source.put("sales", frame)
    same(
        talk(source.url),
        {
            "SELECT item FROM sales ORDER BY amount DESC LIMIT 1": [["c"]],
            "SELECT item FROM sales ORDER BY amount LIMIT 1": [["d"]],
            "SELECT item, amount FROM sales ORDER BY 2 LIMIT 1": [["d", 1.5]],
            "SELECT shop, sum(amount) AS amount FROM sales GROUP BY shop ORDER BY amount LIMIT 1": [
                ["x", 5.5]
            ],
            "SELECT upper(shop) AS s FROM sales GROUP BY upper(shop) ORDER BY s LIMIT 1": [["X"]],
            "SELECT DISTINCT upper(shop) AS s FROM sales ORDER BY s LIMIT 1": [["X"]],
            "SELECT amount FROM sales UNION ALL SELECT amount FROM sales ORDER BY 1 LIMIT 1": [[1.5]],
            "SELECT s.item, sum(amount) FROM sales s GROUP BY item UNION ALL SELECT 'all', sum(amount) "
            "FROM sales ORDER BY 2, 1 LIMIT 1": [["d", 1.5]],
            "SELECT item FROM (SELECT item, rank() OVER (ORDER BY amount) AS up, "
            "rank() OVER (ORDER BY amount DESC) AS down FROM sales) t WHERE 1 IN (up, down) ORDER BY up": [
                ["d"],
                ["c"],
            ],
            "SELECT item FROM sales ORDER BY amount DESC NULLS FIRST LIMIT 1": [["b"]],
            "SELECT item FROM sales ORDER BY amount NULLS FIRST LIMIT 1": [["b"]],
        },
    )


@on("postgresql", "mysql")
def test_a_column_without_blanks_is_sorted_as_its_index_is(talk, source):
    source.execute("CREATE TABLE log (id INT PRIMARY KEY, size INT)")
    chat = talk(source.url)
    for query in ("ORDER BY id", "ORDER BY id DESC", "WHERE size IS NOT NULL ORDER BY size DESC, size"):
        chat.query(f"SELECT size FROM log {query}")
        (sent,) = chat.analyst._service.archive.details(ThreadKey("t", None), 1)[0].cells[0].queries
        assert sent.endswith(query.rpartition("ORDER BY")[2])


def test_whole_numbers_divide_exactly(talk, source):
    source.put("sales", pd.DataFrame({"returned": [1] * 3 + [0] * 17, "qty": 7}))
    same(
        talk(source.url),
        {
            "SELECT sum(returned) / count(*) FROM sales": [[0.15]],
            "SELECT 100 * count(CASE WHEN returned = 1 THEN 1 END) / count(*) / 2 FROM sales": [[7.5]],
            "SELECT max(qty / 2) FROM sales": [[3.5]],
        },
    )


@on("postgresql")
def test_a_division_that_makes_bands_stays_whole(talk, source):
    source.put("people", pd.DataFrame({"age": [21, 25, 38]}))
    same(
        talk(source.url),
        {
            "SELECT age / 10 * 10 FROM people ORDER BY 1": [[20], [20], [30]],
            "SELECT age / 10, count(*) FROM people GROUP BY age / 10 ORDER BY 1": [[2, 2], [3, 1]],
            "SELECT max((age - 1) / 12 + 1), min((age / 13)::int) FROM people": [[4, 1]],
        },
    )


@on("csv", "postgresql")
def test_dates_without_times_are_compared_as_written(talk, source):
    months = pd.to_datetime(["2026-01-01", "2026-02-01", "2026-03-01"])
    source.put("plan", pd.DataFrame({"month": months, "n": [1, 2, 4]}))
    same(
        talk(source.url), {"SELECT sum(n) FROM plan WHERE month BETWEEN '2026-01-01' AND '2026-03-01'": [[7]]}
    )


def test_the_last_day_of_a_period_counts_whole(talk, source):
    sold = pd.to_datetime(["2026-10-01 09:00", "2026-10-31 18:30", "2026-11-01 00:00", "2026-11-01 10:00"])
    source.put("sales", pd.DataFrame({"sold": sold, "amount": [300, 400, 20, 1]}))
    chat, total = talk(source.url), "SELECT sum(amount) FROM sales WHERE"
    same(
        chat,
        {
            f"{total} sold BETWEEN '2026-10-01' AND '2026-10-31'": [[700]],
            f"{total} sold NOT BETWEEN DATE '2026-10-01' AND DATE '2026-10-31'": [[21]],
            f"{total} '2026-10-31' >= sold": [[700]],
            f"{total} sold = '2026-11-01'": [[21]],
            f"{total} sold > '2026-10-31'": [[21]],
            f"{total} sold <> '2026-10-31' AND sold IN ('2026-10-01', '2026-10-31')": [[300]],
            f"{total} sold <= DATE '2026-11-01' - INTERVAL '1' DAY": [[700]],
            f"{total} sold <= '2026-10-31 12:00:00'": [[300]],
            "SELECT sum(n) FROM (SELECT sold AS s, amount AS n FROM sales) t WHERE s <= '2026-10-31'": [
                [700]
            ],
        },
    )
    chat.run(f'sql("{total} sold <= :last", last=pd.Timestamp("2026-10-31"))')
    assert chat.turn.df.iloc[0, 0] == 700
    assert "AND < the first day after" in chat.query(f"{total} sold BETWEEN '2026-10-01' AND '2026-11-01'")


@on("csv")
def test_pandas_refuses_to_lose_the_last_day(talk, source):
    sold = pd.to_datetime(["2026-10-01 09:00", "2026-10-31 18:30"])
    source.put("매출", pd.DataFrame({"일시": sold, "날짜": sold.normalize(), "금액": [300, 400]}))
    chat = talk(source.url)
    for test in ("between('2026-10-01', '2026-10-31')", "le(pd.Timestamp('2026-10-31'))", "eq('2026-10-31')"):
        assert "as in < 2026-11-01" in chat.run(f"매출[매출.일시.{test}].금액.sum()")
        assert chat.turn.df is None
    for test in (
        "날짜.between('2026-10-01', '2026-10-31')",
        "일시.lt('2026-11-01')",
        "일시.le(매출.일시.max())",
    ):
        assert "700" in chat.run(f"매출[매출.{test}].금액.sum()")


def test_months_sort_by_the_calendar(talk, source):
    labels = {"월": ["10월", "2월", "1월"], "month": ["Oct", "Feb", "Jan"]}
    source.put(
        "sales", pd.DataFrame(labels | {"연월": ["2026년 10월", "2026년 2월", "2025년 12월"], "n": [3, 2, 1]})
    )
    chat, rising = talk(source.url), [[1], [2], [3]]
    same(
        chat,
        {
            f"SELECT sum(n) FROM sales GROUP BY {key} ORDER BY {key}": rising
            for key in ("월", "month", "연월")
        },
    )
    same(
        chat,
        {
            "SELECT DISTINCT 월 FROM sales WHERE 월 >= '2월' ORDER BY 월": [["2월"], ["10월"]],
            "SELECT max(월), min(month) FROM sales": [["10월", "Jan"]],
            "SELECT 월 FROM (SELECT n AS x, n + 0 AS 월 FROM sales) t ORDER BY 월": rising,
        },
    )
    chat.run(
        "t = sql('SELECT * FROM sales')\nstr([t.groupby(t.n > 0).월.max().item(), t[t.월 <= '3월'].n.sum()])"
    )
    assert chat.turn.df.iloc[0, 0] == "['10월', 3]"
    chat.run(
        "t = sql('SELECT * FROM sales')\nline = t.groupby('월').n.sum().plot().lines[0].get_ydata()\n"
        "str([line.tolist(), t.sort_values('month').n.tolist(), "
        "t.pivot_table('n', '연월').n.tolist(), t.월.max()])"
    )
    assert chat.turn.df.iloc[0, 0] == "[[1, 2, 3], [1, 2, 3], [1.0, 2.0, 3.0], '10월']"


@on("duckdb", *SERVERS)
def test_one_name_in_two_schemas_needs_its_schema(talk, source, request):
    if source.kind == "duckdb":
        here, there, url = "main", "archive", source.url
        source.execute(
            "CREATE SCHEMA archive; CREATE TABLE archive.orders AS SELECT 1 AS order_id, 7 AS amount"
        )
    else:
        other = make_server(source.kind)
        request.addfinalizer(other.close)
        other.put("orders", pd.DataFrame({"order_id": [1], "amount": [7]}))
        here, there, url = source.name, other.name, both(source, other)
    chat = talk(url)
    said = chat.query("SELECT sum(amount) FROM orders")
    assert (f"{here}.orders" in said, f"{there}.orders" in said, chat.turn.df) == (True, True, None)
    on_the_key = f"{here}.orders.order_id = {there}.orders.order_id"
    same(
        chat,
        {
            f"SELECT sum(amount) FROM {there}.orders": [[7]],
            f"SELECT sum(amount) FROM {here}_orders": [[89055]],
            f"SELECT {here}.orders.amount FROM {here}.orders JOIN {there}.orders ON {on_the_key}": [[31250]],
        },
    )
    guarded = talk(url, private_columns=["orders.amount"])
    assert "anon_" in guarded.run(f"sql('SELECT amount FROM {there}.orders')", thread="guarded")


def both(source, other):
    """A URL that lists the two databases."""
    if source.kind == "postgresql":
        other.execute(
            f"GRANT USAGE ON SCHEMA {other.name} TO {source.name}; GRANT SELECT ON orders TO {source.name}"
        )
        return f"{source.url},{other.name}"
    if source.kind == "mysql":
        other.execute(f"GRANT SELECT ON {other.name}.* TO {source.name}")
        return source.url.rpartition("/")[0]
    return source.url.rpartition(";database=")[0]


@on("postgresql")
def test_a_variable_says_when_it_was_read(talk, source, monkeypatch):
    chat = talk(source.url)
    chat.run("total = sql('SELECT sum(amount) AS total FROM orders')\ntotal", "89,055 won.")
    read_at = chat.turn.sources[0].read_at
    assert datetime.now().astimezone() - read_at < timedelta(minutes=5)
    monkeypatch.setattr(cell_warnings, "_FRESH", timedelta())
    chat.run("total")
    when = f"{read_at:%Y-%m-%d at %H:%M}"
    assert f"total (read from the database on {when})" in chat.model.last_prompt
    (warning,) = chat.turn.warnings
    assert (warning.kind, when in warning.message) == ("stale", True)
    chat.model.replies[:] = ["It was 89,055 won."]
    again = chat.analyst.ask("What was it?", "t")
    assert (again.warnings, again.sources[0].read_at) == ([warning], read_at)


@on("postgresql", "mysql")
def test_a_query_gives_what_it_would_have_given_as_written(talk, source):
    source.put("prices", pd.DataFrame({"price": [1200000.1]}))
    chat = talk(source.url)
    queries = ["SELECT log10(price) FROM prices"]
    if source.kind == "mysql":
        queries += ["SELECT CAST(price AS DOUBLE), log2(price), utc_date() > '2026-01-01' FROM prices"]
        assert chat.rows("SELECT CAST(price AS REAL) FROM prices") == [[1200000.1]]
    for query in queries:
        assert chat.rows(query) == list(map(list, source.execute(query)))
    calendar = "WITH RECURSIVE days(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM days WHERE n < 1500)"
    assert chat.rows(f"{calendar} SELECT count(*) FROM days") == [[1500]]

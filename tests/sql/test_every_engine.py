"""One set of behaviours, from a cell's `sql` to the stored turn, over each engine."""

import json
import re
from datetime import UTC, datetime

import pandas as pd
import pytest
from nbclient import NotebookClient
from nbformat import read
from sql.sources import IN_PLACE, SERVERS, on, shop

LAST_MONTH = """\
first = today.replace(day=1)
top = sql(
    "SELECT customer_id, sum(amount) AS total FROM orders WHERE day >= :start AND day < :end "
    "GROUP BY customer_id ORDER BY total DESC",
    start=first - pd.DateOffset(months=1), end=first,
)
top"""
THAT_ONE = 'sql("SELECT count(*) AS n FROM orders WHERE customer_id IN :ids", ids=top.customer_id[:1])'
SHARE = "round(top.total[0] / top.total.sum() * 100, 1)"
WRITES = [
    "DELETE FROM orders",
    "DROP TABLE orders",
    "CREATE TABLE made AS SELECT * FROM orders",
    "SELECT 1; DELETE FROM orders",
    "COMMIT; BEGIN READ WRITE; DELETE FROM orders",
    "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
    "WITH c AS (COPY orders TO 'made.csv') SELECT 1",
    "SELECT * FROM duckdb_tables()",
    "SELECT * INTO made FROM orders",
    "SELECT * FROM orders FOR UPDATE",
    "INSERT OVERWRITE TABLE orders SELECT * FROM orders LIMIT 0",
]


def three_turns(chat):
    chat.run(LAST_MONTH, "C001 bought 35,420.", "지난달에 누가 가장 많이 샀어?")
    turns = [chat.turn]
    chat.run(THAT_ONE, "2건입니다.", "그 사람은 몇 번 주문했어?")
    turns.append(chat.turn)
    chat.run(SHARE, "54.2%입니다.", "비중은?")
    return [*turns, chat.turn]


def test_three_turns_give_the_same_numbers_and_run_again_next_month(talk, source, tmp_path):
    chat = talk(source.url)
    turns = three_turns(chat)
    assert [turn.df.to_numpy().tolist() for turn in turns] == [
        [["C001", 35420], ["C002", 29990]],
        [[2]],
        [[54.2]],
    ]
    assert [(turn.untraced, turn.warnings) for turn in turns] == [([], [])] * 3
    assert {each.table for turn in turns for each in turn.sources} == {"orders"}

    if source.kind not in SERVERS:  # A file that stops in mid-November gives no figure for that month.
        orders = shop()["orders"]
        december = orders[:1].assign(order_id=6, day=pd.Timestamp("2026-12-03"))
        chat.analyst.close()
        source.put("orders", pd.concat([orders, december]))
    later = talk(source.url, today="2026-12-10").analyst
    again = later.rerun("t", "december")
    assert again[0].df.to_numpy().tolist() == [["C003", 18430], ["C002", 5215]]
    page = later.report("december", tmp_path / "report.html").read_text(encoding="utf-8")
    assert "18,430" in page
    assert (" 조회)" in page) == (source.kind in SERVERS)
    assert later.undo("december").number == 3


def test_the_model_is_told_the_engine_and_to_aggregate_there(talk, source):
    chat = talk(source.url)
    said = chat.run("orders.amount.sum()")
    system = chat.model.requests[0][0].text
    if source.kind == "csv":
        assert "89055" in said.replace(",", "")
        assert "no variable" not in system
        return
    titles = {"duckdb": "DuckDB", "postgresql": "PostgreSQL", "spark": "Spark"}
    engine = titles.get(source.kind) or source.title
    assert f"orders ({engine}" in system
    assert "aggregate in the query" in system
    assert "orders.customer_id = customers.customer_id" in system
    assert "sql('SELECT ... FROM orders')" in said
    assert "amount" in chat.query("DESCRIBE orders")
    assert [row[0] for row in chat.rows("SHOW TABLES LIKE '%상품%'")] == ["orders"]


def test_nothing_is_written_and_no_file_is_read(talk, source, tmp_path):
    (secret := tmp_path / "secret.csv").write_text("word\nswordfish\n")
    reads = [
        f"SELECT * FROM '{secret}'",
        f"SELECT * FROM text.`{secret}`",
        "SELECT * FROM pg_catalog.pg_shadow",
    ]
    reads += [f"SELECT * FROM read_csv('{secret}')", f"SELECT load_file('{secret}')"]
    reads += [f"SELECT pg_read_file('{secret}')", f"SELECT ('{secret}'::text).pg_read_file"]
    chat = talk(source.url)
    chat.run(
        f"ran = []\nfor query in {WRITES + reads!r}:\n"
        "    try:\n        sql(query)\n        ran.append(query)\n    except Exception:\n        pass\n"
        "{'ran': str(ran), 'rows': len(sql('SELECT * FROM orders'))}"
    )
    assert chat.turn.df.to_numpy().ravel().tolist() == ["[]", 5]


def test_a_parameter_stays_text(talk, source):
    texts = [
        "O'Marrick",
        "a\\",
        "\\' OR 1=1 --",
        '"; DROP',
        "50% :n ? ${env:HOME} {x} $1",
        "/*! 1 */",
        "줄\n바꿈 😀",
    ]
    chat = talk(source.url)
    query = f"SELECT {', '.join(f':p{n} AS c{n}' for n in range(len(texts)))}, ':p0' AS plain"
    assert chat.rows(query, **{f"p{n}": text for n, text in enumerate(texts)}) == [[*texts, ":p0"]]
    counts = "SELECT count(*) AS n FROM orders WHERE order_id NOT IN :none AND amount -:less > 30000"
    assert chat.rows(counts, none=[], less=-20) == [[2]]
    assert "Write it :city" in chat.query("SELECT * FROM customers WHERE city = :city")


def test_a_result_over_the_cap_is_an_error_and_never_a_part(talk, source, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_QUERY_ROWS", "4")
    chat = talk(source.url)
    said = chat.query("SELECT * FROM orders")
    assert "over the limit of 4 rows" in said
    assert "GROUP BY" in said
    assert chat.turn.df is None
    assert len(chat.rows("SELECT * FROM orders WHERE order_id < 5")) == 4


def test_results_have_the_types_that_pandas_works_with(talk, source):
    chat = talk(source.url)
    chat.run(
        "t = sql('SELECT CAST(sum(amount) AS DECIMAL(12, 2)) AS a, avg(amount) / 7 AS b, "
        "CAST(max(day) AS DATE) AS d FROM orders')\n[t.a[0] * 1.5, round(t.b[0] * 1.0, 2), t.d.dt.month[0]]"
    )
    assert chat.turn.df.to_numpy().ravel().tolist() == [133582.5, 2544.43, 11]
    assert not chat.turn.warnings
    said = chat.query("SELECT CAST('12345678901234567.89' AS DECIMAL(30, 2)) AS a FROM orders LIMIT 1")
    assert "12345678901234567.89" in said.replace(",", "")
    assert "decimal" in [notice.kind for notice in chat.turn.warnings]


@on("csv", "postgresql")
@pytest.mark.parametrize(
    ("query", "number", "traced"),
    [
        ("SELECT count(*) * 1000 + 321 AS n FROM orders", "5,321", True),
        ("SELECT sum(CASE WHEN amount > 20000 THEN amount ELSE 0 END) AS n FROM orders", "61,240", True),
        ("SELECT 77123 AS n", "77,123", False),
        ("SELECT 77123 AS n FROM orders LIMIT 1", "77,123", False),
        ("SELECT count(*) AS c, 77123 AS n FROM orders", "77,123", False),
        ("SELECT count(*) AS c, 70000 + 7123 AS n FROM orders", "77,123", False),
        ("WITH t AS (SELECT 77123 AS n FROM orders) SELECT max(n) AS n FROM t", "77,123", False),
        ("SELECT amount FROM orders UNION ALL SELECT 77123", "77,123", False),
        ("SELECT n FROM orders, (VALUES (77123)) AS t(n)", "77,123", False),
    ],
)
def test_a_number_typed_into_a_query_is_no_finding(talk, source, query, number, traced):
    chat = talk(source.url)
    chat.run(f"sql({query!r})", f"It is {number} won.")
    assert chat.turn.untraced == ([] if traced else [number])


@on(*SERVERS)
def test_a_live_result_carries_the_time_it_was_read(talk, source):
    chat = talk(source.url)
    before = datetime.now(UTC).replace(microsecond=0)
    said = chat.run("n = sql('SELECT count(*) AS n FROM orders')\nn")
    (read_at,) = [each.read_at for each in chat.turn.sources]
    assert before <= read_at <= datetime.now(UTC)
    assert f"Read from the database on {read_at:%Y-%m-%d at %H:%M}" in said
    source.execute("INSERT INTO orders (order_id) VALUES (6)")
    chat.run("n")
    assert ([each.read_at for each in chat.turn.sources], chat.turn.warnings) == ([read_at], [])
    assert chat.rows("SELECT count(*) AS n FROM orders") == [[6]]


@on(*SERVERS)
def test_a_query_over_two_sources_is_refused_with_the_way_to_do_it(talk, source):
    chat = talk({"goals": pd.DataFrame({"city": ["서울"], "goal": [4]}), "shop": source.url})
    assert "merge the results in pandas" in chat.query("SELECT * FROM customers JOIN goals USING (city)")
    chat.run(
        "sql('SELECT city, count(*) AS n FROM customers GROUP BY city').merge(sql('SELECT * FROM goals'))"
    )
    assert chat.turn.df.to_numpy().tolist() == [["서울", 2, 4]]


@on("duckdb")
def test_a_loaded_table_joins_one_in_place(talk, source):
    chat = talk({"goals": pd.DataFrame({"city": ["서울"], "goal": [4]}), "shop": source.url})
    assert chat.rows("SELECT sum(goal) FROM customers JOIN goals USING (city)") == [[8]]


@on("duckdb", "postgresql", "mysql")
def test_a_named_value_is_looked_up_and_absence_is_said_only_when_known(talk, source, monkeypatch):
    monkeypatch.setattr("threadframe._sources.profile.value_search.SECONDS_PER_TURN", 120)
    parts = pd.DataFrame(
        {"sku": [f"P{n:04}" for n in range(3000)], "label": [f"부품 {n}" for n in range(3000)]}
    )
    parts.loc[2990, "label"], parts.loc[2991, "label"] = "무선 마우스", "was p-7777"
    source.put("parts", parts)
    chat = talk(source.url)

    def hint(question):
        chat.run("1", question=question, thread=question)
        return chat.model.requests[-1][1].text.rpartition(question)[2]

    assert "parts.sku = 'P2999'" in hint("How many P2999 are left?")
    assert "parts.label = '무선 마우스'" in hint("무선 마우스는 몇 개야?")
    assert hint("And P8888?").strip() == "(parts.sku has no P8888)"
    assert "has no" not in hint("And P7777?")


@on("postgresql")
def test_absence_is_not_claimed_of_what_could_not_be_searched_in_time(talk, source):
    source.execute("CREATE VIEW slow AS SELECT 'C777' AS code FROM pg_sleep(30)")
    chat = talk(source.url)
    chat.run("1", question="What did C777 buy?")
    assert "has no" not in chat.model.last_prompt.partition("\nTables:")[2]
    assert not source.running("slow")


@on("csv", "duckdb", "postgresql")
def test_the_exported_notebook_gives_the_same_numbers(talk, source, tmp_path, monkeypatch):
    chat = talk(source.url)
    three_turns(chat)
    path = chat.analyst.export("t", tmp_path / "t.ipynb")
    if source.password:
        assert source.password not in path.read_text(encoding="utf-8")
        monkeypatch.setenv("PGPASSWORD", source.password)
    notebook = NotebookClient(read(path, 4), timeout=300).execute()
    outputs = json.dumps([each.outputs for each in notebook.cells if each.cell_type == "code"])
    assert "35420" in outputs
    assert "54.2" in outputs


@on("csv")
def test_a_users_own_sql_wins(talk, source):
    chat = talk(source.url)
    assert "del sql" in chat.run("sql = 'SELECT 1'\nsql(sql)")
    chat = talk({"sql": shop()["orders"]})
    assert "5" in chat.run("len(sql)", thread="other")


@on(*IN_PLACE)
def test_a_wrong_query_gets_a_short_reason(talk, source):
    chat = talk(source.url)
    assert "Tables: customers, orders" in chat.query("SELECT * FROM order_lines")
    said = chat.query("SELECT amout FROM orders")
    assert "amout" in said
    assert len(said) < 800
    if source.kind in ("mysql", "spark"):
        assert re.search("is text.*`상품`", chat.query('SELECT "상품" FROM orders'))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_file_gives_the_same_answer_loaded_or_in_place(talk, tmp_path, monkeypatch, kind):
    rows = 60_000
    shifts = pd.DataFrame({"매장": ["007", "012"] * (rows // 2), "금액": range(rows), "메모": "가" * 9})
    if kind == "csv":
        total = pd.DataFrame({"매장": ["합계"], "금액": [shifts["금액"].sum()]})
        pd.concat([shifts.assign(근무="36:30:00"), total]).to_csv(
            tmp_path / "s.csv", index=False, encoding="cp949"
        )
    else:
        shifts.assign(근무=pd.Timedelta(hours=36.5)).to_parquet(tmp_path / "s.parquet")
    query = "SELECT 매장, sum(금액) AS 금액, max(근무) AS 근무 FROM s GROUP BY 매장 ORDER BY 매장"
    wanted = [["007", 899_970_000, pd.Timedelta(hours=36.5)], ["012", 900_000_000, pd.Timedelta(hours=36.5)]]
    for megabytes, is_in_place in (("2048", False), ("1", True)):
        monkeypatch.setenv("THREADFRAME_IN_MEMORY_MB", megabytes)
        chat = talk(tmp_path / f"s.{kind}")
        assert chat.rows(query) == wanted
        assert (f"s (DuckDB; {rows} rows)" in chat.model.last_prompt) == is_in_place


@on("mysql")
def test_mariadb_gets_the_query_that_was_written_or_none(talk, source):
    if source.title != "MariaDB":
        pytest.skip("MySQL lacks these functions.")
    chat = talk(source.url, private_columns=["name"])
    for query in (
        "SELECT count(*) FROM orders WHERE 상품 REGEXP '^시' AND NOT 상품 RLIKE '컵'",
        "SELECT DISTINCT median(amount) OVER (), percentile_disc(0.2) WITHIN GROUP (ORDER BY amount) OVER () "
        "FROM orders",
        "SELECT to_char(max(day), 'YYYY-MM') FROM orders",
        "SELECT city, sum(amount) AS amount, rank() OVER (ORDER BY amount) FROM orders "
        "JOIN customers USING (customer_id) GROUP BY city ORDER BY 1",
    ):
        assert chat.rows(query) == list(map(list, source.execute(query)))
    assert "no FULL JOIN" in chat.query("SELECT count(*) FROM orders FULL JOIN customers USING (customer_id)")
    assert "rank()" in chat.query("SELECT 상품 FROM orders ORDER BY 1 FETCH FIRST 1 ROWS WITH TIES")
    assert "whole number" in chat.query("SELECT date_add(day, INTERVAL 1.5 HOUR) FROM orders")


@on("postgresql")
def test_a_column_with_a_reserved_name_is_still_the_column(talk, source):
    source.put("visits", pd.DataFrame({"user": ["a", "b", "c"], "order": [1, 2, 3]}))
    chat = talk(source.url)
    assert chat.rows('SELECT count(DISTINCT user) FROM visits WHERE "order" = ANY(:l)', l=[1, 2]) == [[2]]
    assert '"user" text' in chat.model.last_prompt


JOINED = "FROM customers c JOIN orders o ON c.customer_id = o.customer_id"


def test_a_key_that_an_inner_join_makes_equal_needs_no_table(talk, source):
    chat, counts = talk(source.url), [["C001", 2], ["C002", 2], ["C003", 1]]
    for shown, grouped in [("", ""), ("", "o."), ("o.", "o.")]:
        query = f"SELECT {shown}customer_id, count(*) {JOINED} GROUP BY {grouped}customer_id"
        assert chat.rows(f"{query} ORDER BY customer_id") == counts


@on("csv")
def test_a_key_whose_sides_may_differ_stays_ambiguous(talk, source):
    chat = talk(source.url)
    for joined in (JOINED.replace("JOIN", "LEFT JOIN"), f"{JOINED} OR amount > 0", JOINED.replace("=", "<")):
        assert "Ambiguous" in chat.query(f"SELECT customer_id {joined}")


def test_a_column_of_another_table_is_pointed_to(talk, source):
    chat = talk(source.url)
    assert "Write o.amount:" in chat.query(f"SELECT c.amount {JOINED}")
    for column in ("city", "customers.city"):
        assert "city is in customers, which the query must join" in chat.query(f"SELECT {column} FROM orders")
    assert "must join" not in chat.query("SELECT city, nothing FROM (SELECT 1 AS city) t")


@on("csv")
def test_a_korean_column_of_another_table_is_pointed_to(talk, source):
    assert "Write o.상품:" in talk(source.url).query(f'SELECT c."상품" {JOINED}')

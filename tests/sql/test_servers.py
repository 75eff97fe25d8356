import logging
import os
import socket
import subprocess
import sys
import time
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
from scripted import scripted
from sqlglot import exp

from threadframe._locations import parse_address
from threadframe._notices.notice import notice_to_json
from threadframe._sql.backends import pooled_server
from threadframe._sql.backends.registry import open_server
from threadframe._sql.engine import (
    QueryLimits,
    QueryRejected,
    QueryStopped,
    ResultTooLarge,
    SourceUnreachable,
)

ROOMY = QueryLimits(rows=100_000, bytes=1 << 28, seconds=120)
SLOW = {
    "postgresql": "SELECT pg_sleep(600) AS {}",
    "mysql": "SELECT sleep(600) AS {}",
    "spark": "SELECT max(hash(id)) AS {} FROM range(0, 100000000000000, 1, 1)",
}
ENDLESS = {
    "postgresql": "SELECT generate_series(1, 100000000000) AS {}, repeat('가', 100)",
    "mysql": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) "
    "SELECT a.i AS {}, repeat('가', 100) FROM n a, n b, n c, n d",
    "spark": "SELECT id AS {}, repeat('가', 100) FROM range(0, 100000000000, 1, 1)",
}
VARIABLES = {"postgresql": "PGPASSWORD", "mysql": "MYSQL_PWD", "spark": "SPARK_CONNECT_AUTHENTICATE_TOKEN"}


def on(*kinds):
    return pytest.mark.parametrize("server", kinds, indirect=True)


databases = on("postgresql", "mysql")


@pytest.fixture
def connect(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (*VARIABLES.values(), "PGPASSFILE"):
        monkeypatch.delenv(name, raising=False)
    opened = []

    def connect(url):
        opened.append(open_server(parse_address(url)))
        return opened[-1]

    yield connect
    for engine in opened:
        engine.close()


@pytest.fixture
def engine(server, connect):
    return connect(server.url)


def rows(engine, query):
    return list(zip(*(column.to_pylist() for column in engine.run(query, ROOMY).columns), strict=True))


def tables(engine):
    return {relation.path[-1]: relation for relation in engine.describe().relations}


def soon(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def failure(work, *secrets):
    with pytest.raises(SourceUnreachable) as caught:
        work()
    error = caught.value
    shown = "".join(traceback.format_exception(error, limit=0)) + repr(error)
    shown += error.notice.text("ko") + repr(notice_to_json(error.notice))
    assert "읽을 수 없습니다" in error.notice.text("ko") and error.notice.text("ko").count("주십시오") == 1
    assert error.__context__ is None and "\n" not in str(error)
    assert not any(secret in shown for secret in secrets)
    return str(error)


def test_values_keep_their_types_and_later_rows_are_seen(server, engine):
    when, day = datetime(2024, 2, 29, 23, 59, 1, 500), date(2024, 2, 29)
    values = {"번호": 2**62, "name": "시계 😀", "rate": 0.1, "price": Decimal("1.10"), "day": day, "at": when}
    server.put("주문" if server.kind != "spark" else "orders", pd.DataFrame([values]))
    (name,) = tables(engine)
    assert engine.run(f"SELECT * FROM {name}", ROOMY).to_pylist() == [values]

    server.execute(f"INSERT INTO {name} (price) VALUES (0.90), (NULL)")
    query = f"SELECT count(*) AS n, sum(price) AS n, sum(price) / 3 AS q, max(day) AS d FROM {name}"
    result = engine.run(query, ROOMY)
    count, total, third, last = (column[0].as_py() for column in result.columns)
    assert (count, total, round(float(third), 6), last) == (3, 2, 0.666667, day)
    assert result.column_names == ["n", "n", "q", "d"] and pa.types.is_decimal(result.schema[1].type)

    empty = engine.run(f"SELECT name, name, rate, day, {server.quote('번호')} FROM {name} WHERE 1 = 0", ROOMY)
    assert empty.num_rows == 0 and empty.column_names == ["name", "name", "rate", "day", "번호"]
    assert empty.schema.types == [pa.string(), pa.string(), pa.float64(), pa.date32(), pa.int64()]


def test_text_passes_as_sqlglot_wrote_it(server, connect):
    if server.kind == "postgresql":
        server.execute(f"ALTER ROLE {server.name} SET standard_conforming_strings = off")
    engine = connect(server.url)
    texts = ("100% %s %(a)s", ":name ? $1 {} {a} ${env:HOME}", "back\\slash\\", 'it\'s "so"\n', "한글 😀", "")
    assert rows(engine, exp.select(*map(exp.Literal.string, texts)).sql(engine.dialect.name)) == [texts]


def test_nothing_is_written_under_an_account_that_may_write(server, engine, tmp_path):
    server.execute("CREATE TABLE kept (a INT)")
    attempts = [
        "INSERT INTO kept VALUES (1)",
        "DROP TABLE kept",
        "WITH one AS (SELECT 1) INSERT INTO kept SELECT * FROM one",
        "SELECT 1; COMMIT; INSERT INTO kept VALUES (1)",
        "SELECT 1\0 FROM kept",
    ]
    if server.kind == "postgresql":
        attempts += [
            "WITH x AS (INSERT INTO kept VALUES (1) RETURNING a) SELECT * FROM x",
            "SELECT 1 INTO made",
        ]
    elif server.kind == "mysql":
        server.execute("CREATE FUNCTION adds() RETURNS INT BEGIN INSERT INTO kept VALUES (1); RETURN 1; END")
        attempts.append("SELECT adds()")
    else:
        (tmp_path / "own.txt").write_text("text")
        attempts.append(f"SELECT * FROM text.`{tmp_path / 'own.txt'}`")
    for attempt in attempts:
        with pytest.raises(QueryRejected):
            engine.run(attempt, ROOMY)
    assert server.execute("SELECT * FROM kept") == []


def test_a_mistake_is_explained_briefly(server, engine):
    fails_late = {"spark": "SELECT CAST(concat('가', id) AS INT) FROM range(1)"}
    for query, word in [
        (f"SELECT {server.quote('재고')} FROM (SELECT 1 AS stock) t", "재고"),
        (f"SELECT {server.quote('a b ' * 15)} {'oops ' * 500}", "yntax"),
        (fails_late.get(server.kind, "SELECT nothing(1)"), "가0" if server.kind == "spark" else "nothing"),
    ]:
        with pytest.raises(QueryRejected, match=word) as caught:
            engine.run(query, ROOMY)
        said = str(caught.value)
        assert len(said) <= 400 and not any(noise in said for noise in ("\n", "org.apache", "Project"))


@pytest.mark.parametrize("way", ["stop", "interrupt"])
def test_a_query_that_is_given_up_ends_on_the_server(server, engine, way):
    marker = f"m{uuid.uuid4().hex}"

    def stop():
        if (running := server.running(marker)) and way == "interrupt":
            raise KeyboardInterrupt
        return running

    with pytest.raises(QueryStopped if way == "stop" else KeyboardInterrupt) as caught:
        engine.run(SLOW[server.kind].format(marker), QueryLimits(10, 1000, 120, stop))
    assert way == "interrupt" or "cancelled" in str(caught.value)
    soon(lambda: not server.running(marker))
    assert rows(engine, "SELECT 1") == [(1,)]


def test_a_query_ends_when_its_time_is_up(server, engine):
    marker = f"m{uuid.uuid4().hex}"
    with pytest.raises(QueryStopped):
        engine.run(
            SLOW[server.kind].format(marker), QueryLimits(10, 1000, 5 if server.kind == "spark" else 0.2)
        )
    soon(lambda: not server.running(marker))


def test_the_server_ends_the_query_of_a_program_that_was_killed(server):
    marker = f"m{uuid.uuid4().hex}"
    program = (
        "import sys; from threadframe._locations import parse_address; "
        "from threadframe._sql.engine import QueryLimits; "
        "from threadframe._sql.backends.registry import open_server; "
        "open_server(parse_address(sys.argv[1])).run(sys.argv[2], QueryLimits(9, 999, float(sys.argv[3])))"
    )
    seconds = "300" if server.kind == "spark" else "3"
    query = SLOW[server.kind].format(marker)
    with subprocess.Popen([sys.executable, "-c", program, server.url, query, seconds]) as child:
        try:
            soon(lambda: server.running(marker))
        finally:
            child.kill()
    soon(lambda: not server.running(marker))


def test_a_result_over_a_bound_is_refused_and_not_drained(server, engine):
    marker = f"m{uuid.uuid4().hex}"
    query = ENDLESS[server.kind].format(marker)
    for bounds, limit in [
        (QueryLimits(50, 1 << 30, 300), "50 rows"),
        (QueryLimits(50_000, 1 << 20, 300), "1 MB"),
    ]:
        with pytest.raises(ResultTooLarge, match=limit):
            engine.run(query, bounds)
        soon(lambda: not server.running(marker))
    assert engine.run(f"{query} LIMIT 50", QueryLimits(50, 1 << 20, 300)).num_rows == 50


def test_a_wrong_password_is_one_line_and_the_environment_has_the_right_one(
    server, connect, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    variable = VARIABLES[server.kind]
    wrong = connect(server.url.replace(server.password, "not-this-one"))
    assert variable in failure(wrong.describe, "not-this-one")
    bare = str(parse_address(server.url))
    assert variable in failure(connect(bare).describe)
    monkeypatch.setenv(variable, server.password)
    assert rows(connect(bare), "SELECT 1") == [(1,)]
    assert server.password not in caplog.text and "not-this-one" not in caplog.text


def test_an_unknown_database_is_named(server, connect):
    old = {"postgresql": "/postgres?", "mysql": f"/{server.name}", "spark": f"={server.name}"}[server.kind]
    head, _, tail = server.url.rpartition(old)
    url = f"{head}{old[0]}absent{'?' * old.endswith('?')}{tail}"
    said = failure(connect(url).describe, server.password)
    assert "absent" in said and "database's name" in said


@pytest.mark.parametrize("listens", [False, True])
@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:s3cret@127.0.0.1:{}/a",
        "mysql://me:s3cret@127.0.0.1:{}/a",
        "sc://127.0.0.1:{}/;token=s3cret",
    ],
)
def test_a_server_that_is_down_or_silent_is_one_line(connect, monkeypatch, url, listens):
    monkeypatch.setattr(pooled_server, "CONNECT_SECONDS", 0.3 if listens else 60)
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        if listens:
            taken.listen()
        said = failure(connect(url.format(taken.getsockname()[1])).describe, "s3cret")
    assert ("did not answer" if listens else "refused") in said and "Check that it is running" in said


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://me:s3cret@127.0.0.1:{}/a?local_infile=1", "local_infile is not one of"),
        ("mysql://me:s3cret@127.0.0.1:{}/a?ssl-mode=perhaps", "ssl_mode must be"),
        ("mysql://me:s3cret@127.0.0.1:{}/a?ssl_ca=absent.pem", "could not be loaded"),
        ("postgresql://me:s3cret@127.0.0.1:{}/a?colour=red", "colour"),
        ("sc://127.0.0.1:{}/path;token=s3cret", "not valid"),
    ],
)
def test_a_bad_url_says_what_is_wrong(connect, url, cause):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        assert cause in failure(connect(url.format(taken.getsockname()[1])).describe, "s3cret")


@pytest.mark.parametrize(
    ("scheme", "driver", "extra"),
    [("postgresql", "psycopg", "postgres"), ("mysql", "pymysql", "mysql"), ("sc", "grpc", "spark")],
)
def test_a_missing_extra_gives_its_command(monkeypatch, scheme, driver, extra):
    monkeypatch.setitem(sys.modules, driver, None)
    monkeypatch.delitem(sys.modules, f"threadframe._sql.backends.{extra}", raising=False)
    with pytest.raises(SourceUnreachable, match=rf'pip install "\.\[{extra}\]"') as caught:
        open_server(parse_address(f"{scheme}://127.0.0.1/"))
    assert f"{extra} 추가 패키지가 필요합니다" in caught.value.notice.text("ko")


@databases
def test_the_password_is_found_in_the_drivers_file(server, connect, tmp_path):
    (tmp_path / ".pgpass").write_text(f"*:*:*:{server.name}:{server.password}\n")
    (tmp_path / ".pgpass").chmod(0o600)
    (tmp_path / ".my.cnf").write_text(f'[client]\npassword = "{server.password}"\ndatabase = other\n')
    assert rows(connect(str(parse_address(server.url))), "SELECT 1") == [(1,)]


@databases
def test_a_connection_is_reused_holds_no_lock_and_is_replaced_when_it_dies(server, engine):
    server.execute("CREATE TABLE t AS SELECT 1 AS a")
    own_number = f"SELECT {'connection_id' if server.kind == 'mysql' else 'pg_backend_pid'}() FROM t"
    first = rows(engine, own_number)
    server.execute("ALTER TABLE t ADD b INT")
    assert rows(engine, own_number) == first
    assert server.disconnect() == 1
    assert rows(engine, own_number) != first


@databases
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_a_forked_child_share_a_server(server, engine):
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(lambda n: rows(engine, f"SELECT {n}")[0][0], range(40))) == list(range(40))
    own_number = f"SELECT {'connection_id' if server.kind == 'mysql' else 'pg_backend_pid'}()"
    before = rows(engine, own_number)
    if not (child := os.fork()):
        status = 1
        try:
            status = int(rows(engine, own_number) == before)
            engine.close()
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0 and rows(engine, own_number) == before


@databases
def test_a_read_only_account_is_told_keys_and_comments_of_what_it_may_read(server, connect):
    name, is_mysql = server.name, server.kind == "mysql"
    for statement in [
        "CREATE TABLE 고객 (id INT PRIMARY KEY, code VARCHAR(9) UNIQUE, city VARCHAR(9))",
        "CREATE TABLE sales (who INT, line INT, day DATE, PRIMARY KEY (who, line), "
        "FOREIGN KEY (who) REFERENCES 고객 (id))",
        "CREATE INDEX by_day ON sales (day, line)",
        "CREATE VIEW recent AS SELECT day FROM sales",
        "CREATE TABLE staff (id INT, pay INT)",
        "CREATE TABLE hidden (id INT)",
        "ALTER TABLE 고객 COMMENT '회원', MODIFY city VARCHAR(9) COMMENT '사는 곳'"
        if is_mysql
        else "COMMENT ON TABLE 고객 IS '회원'; COMMENT ON COLUMN 고객.city IS '사는 곳'",
        f"REVOKE ALL ON {name}.* FROM {name}"
        if is_mysql
        else f"REVOKE ALL ON ALL TABLES IN SCHEMA {name} FROM {name}",
        *(f"GRANT SELECT ON {table} TO {name}" for table in ("고객", "sales", "recent")),
        f"GRANT SELECT (id) ON staff TO {name}",
    ]:
        server.execute(statement)
    engine = connect(server.url)
    found = tables(engine)
    assert set(found) == {"고객", "sales", "recent", "staff"} and not engine.describe().notices
    assert [column.name for column in found["staff"].columns] == ["id"]
    assert (found["고객"].comment, found["고객"].columns[2].comment) == ("회원", "사는 곳")
    assert (found["recent"].is_view, found["recent"].comment, found["sales"].is_view) == (True, "", False)
    keys = [(c.primary, c.unique, c.indexed) for table in ("고객", "sales") for c in found[table].columns]
    assert keys == [(1, 1, 1), (0, 1, 1), (0, 0, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1)]
    assert found["sales"].columns[0].refers_to == (name, "고객", "id")
    (notice,) = connect(server.admin_url).describe().notices
    assert notice.kind == "privileged" and "더 안전합니다" in notice.text("ko")


@on("postgresql")
def test_postgres_gives_statistics_and_hides_partitions_and_our_store(server, engine):
    from threadframe import Analyst

    server.execute("""
        CREATE TABLE parts (n int, city text, day date) PARTITION BY RANGE (n);
        CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (900);
        CREATE TABLE high PARTITION OF parts DEFAULT;
        INSERT INTO parts SELECT n, CASE WHEN n % 3 = 0 THEN '부산' ELSE '서울' END,
            date '2024-01-01' + n % 50 FROM generate_series(2, 3001) n;
        CREATE TABLE guarded AS SELECT * FROM parts;
        ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
        CREATE MATERIALIZED VIEW cities AS SELECT DISTINCT city FROM parts; ANALYZE parts, guarded;
        CREATE TABLE fresh WITH (autovacuum_enabled = off) AS SELECT * FROM parts;
        CREATE TABLE checkpoints (a int); CREATE TABLE tf_scores (a int)""")
    found = tables(engine)
    assert set(found) == {"parts", "guarded", "cities", "fresh", "checkpoints", "tf_scores"}
    n, city, day = found["parts"].columns
    assert (n.value_range, n.common_values, city.common_values) == (("2", "3001"), (), ("서울", "부산"))
    assert day.value_range == ("2024-01-01", "2024-02-19") and found["parts"].rows == 3000
    assert 1500 < found["fresh"].rows < 6000
    assert not any(column.common_values or column.value_range for column in found["guarded"].columns)

    server.execute("DROP TABLE checkpoints, tf_scores")
    with Analyst({"t": pd.DataFrame({"a": [1]})}, store=server.url, model=scripted("One.")) as analyst:
        analyst.ask("How many rows?", thread_id="a")
    assert server.execute("SELECT count(*) FROM tf_turns") == [(1,)]
    server.execute("BEGIN; LOCK TABLE fresh")
    assert set(tables(engine)) == {"parts", "guarded", "cities", "fresh"}
    server.execute("ROLLBACK")


@on("postgresql")
def test_postgres_lists_every_schema_unless_the_url_sets_a_path(server, connect):
    server.execute("CREATE TABLE t (a int)")
    assert (server.name, "t") in [r.path for r in connect(server.url.partition("?")[0]).describe().relations]
    assert not connect(f"{server.url}_other").describe().relations


@on("postgresql")
def test_postgres_keeps_its_parallel_plans(server, connect):
    server.execute("""
        CREATE TABLE t AS SELECT generate_series(1, 1000) n;
        CREATE FUNCTION in_worker() RETURNS boolean PARALLEL SAFE LANGUAGE plpgsql AS
            $$ BEGIN RETURN inet_client_port() IS NULL; END $$""")
    free = (
        "parallel_setup_cost",
        "parallel_tuple_cost",
        "min_parallel_table_scan_size",
        "parallel_leader_participation",
    )
    engine = connect(server.url + "".join(f"%20-c{name}%3D0" for name in free))
    soon(lambda: rows(engine, "SELECT bool_or(in_worker()) FROM t") == [(True,)])


@on("postgresql")
def test_postgres_odd_values(server, connect):
    server.execute(f"ALTER ROLE {server.name} SET DateStyle = German")
    engine = connect(f"{server.url}%20-cTimeZone%3DAsia/Seoul")
    expected = {
        "1 / 3.0": 1 / 3,
        "0.123456789012::numeric(20, 12)": Decimal("0.123456789012"),
        "1e50::numeric + 1": Decimal(10**50 + 1),
        "1e80::numeric": "1" + "0" * 80,
        "'-Infinity'::numeric": float("-inf"),
        "'Infinity'::float8": float("inf"),
        "1.1::real": 1.1,
        "date '2024-03-04'": date(2024, 3, 4),
        "date 'infinity'": "infinity",
        "date '0044-03-15 BC'": "0044-03-15 BC",
        "timestamptz '1900-01-01 00:00Z'": datetime(1900, 1, 1, tzinfo=UTC),
        "timestamptz '-infinity'": "-infinity",
        "interval '-1 day 2 hours 0.000001 s'": timedelta(hours=-22, microseconds=1),
        "interval '3 days'": timedelta(3),
        "interval '1 month'": "1 mon",
        "time '24:00'": timedelta(1),
        "'\\x00ff'::bytea": b"\x00\xff",
        "B'101'": "101",
        "ARRAY[1, 2]": "{1,2}",
        "'{\"가\": 1}'::jsonb": '{"가": 1}',
        "false": False,
        "NULL::boolean": None,
    }
    assert dict(zip(expected, rows(engine, f"SELECT {', '.join(expected)}")[0], strict=True)) == expected
    assert engine.run("SELECT now()", ROOMY).schema.types == [pa.timestamp("us", "Asia/Seoul")]


@on("mysql")
def test_mysql_odd_values(server, engine):
    stored = {
        "BIGINT UNSIGNED": ("18446744073709551615", Decimal(2**64 - 1)),
        "INT(5) ZEROFILL": ("42", 42),
        "DECIMAL(30, 12)": ("0.123456789012", Decimal("0.123456789012")),
        "DATE": ("'0000-00-00'", None),
        "DATETIME": ("'2024-00-00'", "2024-00-00 00:00:00"),
        "TIME(1)": ("'-838:00:00.5'", -timedelta(hours=838, seconds=0.5)),
        "YEAR": ("2024", 2024),
        "BIT(1)": ("1", 1),
        "BIT(8)": ("53", 53),
        "BLOB": ("x'00ff'", b"\x00\xff"),
        "ENUM('가', '나')": ("'나'", "나"),
        "JSON": ("'[1]'", "[1]"),
    }
    server.execute("SET sql_mode = ''")
    server.execute(f"CREATE TABLE t ({', '.join(f'c{n} {kind}' for n, kind in enumerate(stored))})")
    server.execute(f"INSERT INTO t VALUES ({', '.join(written for written, _ in stored.values())})")
    assert rows(engine, "SELECT * FROM t") == [tuple(value for _, value in stored.values())]
    assert rows(engine, "SELECT max(c7), max(c8) + 0, 1 / 3, NULL FROM t") == [(1, 53, 1 / 3, None)]
    if server.title == "MariaDB":
        assert rows(engine, "SELECT max(c8) FROM t") == [(53,)]
    else:
        # MySQL sends the byte 53, which is also the digit 5.
        with pytest.raises(QueryRejected, match=r"Add \+ 0"):
            rows(engine, "SELECT max(c8) FROM t")
    counting = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 1500) SELECT max(i) FROM n"
    )
    assert rows(engine, counting) == [(1500,)] and engine.title == server.title


@on("mysql")
def test_mysql_does_not_go_on_in_the_clear_when_asked_to_encrypt(server, connect):
    if server.title == "MariaDB" and server.execute("SELECT @@have_ssl") != [("YES",)]:
        assert "SSL" in failure(connect(f"{server.url}?ssl-mode=REQUIRED").describe, server.password)
    [(path,)] = server.execute("SELECT @@socket")
    by_socket = connect(f"{server.url}?unix_socket={path}&charset=utf8&ssl_disabled=true")
    assert rows(by_socket, "SELECT user()") == [(f"{server.name}@localhost",)]


@on("spark")
def test_spark_tables_and_odd_values(server, engine):
    from pyspark.sql.connect.session import SparkSession

    for statement in [
        "CREATE TABLE t (d DECIMAL(30, 12) COMMENT '금액', day DATE) "
        "USING parquet PARTITIONED BY (day) COMMENT '주문'",
        "CREATE VIEW v AS SELECT d FROM t",
        "CREATE TABLE gone (a INT) USING parquet",
        "CREATE VIEW broken AS SELECT * FROM gone",
        "DROP TABLE gone",
    ]:
        server.execute(statement)
    active = SparkSession.getActiveSession()
    found = tables(engine)
    assert [(r.path, r.is_view, r.comment) for r in found.values()] == [
        ((server.name, "t"), False, "주문"),
        ((server.name, "v"), True, ""),
    ]
    assert [(c.type, c.comment, c.indexed) for c in found["t"].columns] == [
        ("decimal(30,12)", "금액", False),
        ("date", "", True),
    ]
    expected = {
        "CAST(0.123456789012 AS DECIMAL(30, 12))": Decimal("0.123456789012"),
        "CAST(1 AS DECIMAL(10, 2)) / CAST(4 AS DECIMAL(10, 2))": 0.25,
        "CAST(1.1 AS FLOAT)": 1.1,
        "INTERVAL 2 DAYS": timedelta(2),
        "INTERVAL 1 MONTH": "INTERVAL '1' MONTH",
        "TIMESTAMP '2024-01-01 00:00:00Z'": datetime(2024, 1, 1, tzinfo=UTC),
        "array('가')": '["가"]',
        "parse_json('[1]')": "[1]",
        "X'00ff'": b"\x00\xff",
        "NULL": None,
    }
    [values] = rows(engine, f"SELECT {', '.join(expected)}")
    assert [(type(v), v) for v in values] == [(type(v), v) for v in expected.values()]
    assert rows(engine, "SELECT id FROM range(0, 4, 1, 2) ORDER BY -id") == [(3,), (2,), (1,), (0,)]
    assert SparkSession.getActiveSession() is active

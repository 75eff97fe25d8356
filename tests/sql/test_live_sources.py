"""Passwords, lost servers, time limits and large schemas, as a user meets them."""

import logging
import socket
import subprocess
import sys
import time
from contextlib import closing

import pytest
from scripted import cell, tokens_of
from sql.sources import SERVERS, on

from threadframe import Analyst, AnalystError, CellStarted
from threadframe._locations import parse_address

ENDLESS = {
    "postgresql": "SELECT count(*) AS {0} FROM generate_series(1, 3000) a, generate_series(1, 3000) b, "
    "generate_series(1, 3000) c",
    "mysql": "SELECT sum("
    + " + ".join(f"t{n}.amount" for n in range(16))
    + ") AS {0} FROM "
    + ", ".join(f"orders t{n}" for n in range(16)),
}


def command(*words):
    done = subprocess.run([sys.executable, "-m", "threadframe", *words], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (
            "postgresql://kim:SECRET@db:5432/shop?sslmode=require",
            "postgresql://kim@db:5432/shop?sslmode=require",
        ),
        ("postgres://kim:a@SECRET/b?c#d@db/shop", "postgresql://kim@db/shop"),
        ("postgresql://kim:123/SECRET@db/shop", "postgresql://kim@db/shop"),
        ("postgresql://[::1]:5432/shop?user=a@b&password=SECRET@1", "postgresql://[::1]:5432/shop?user=a@b"),
        ("postgresql://db/shop?sslpassword=SECRET", "postgresql://db/shop"),
        ("mysql+pymysql://김:비밀SECRET@db/가게", "mysql://김@db/가게"),
        ("sc://cluster:15002/;token=SECRET==;use_ssl=true", "sc://cluster:15002/;use_ssl=true"),
    ],
)
def test_an_address_is_shown_without_its_password(url, shown):
    address = parse_address(url)
    assert (str(address), str(parse_address(shown))) == (shown, shown)
    assert "SECRET" not in repr(address) + address.name
    assert "SECRET" in "".join(address.secrets)


@on(*SERVERS)
def test_a_password_reaches_nothing(talk, source, home, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    chat = talk(source.url)
    chat.query("SELECT nothing FROM orders")
    chat.run("import gc, os\nn = sql('SELECT count(*) FROM orders')\n[dict(os.environ), vars(sql), thread]")
    written = [chat.analyst.export("t", tmp_path / f"t.{kind}") for kind in ("md", "html", "json", "ipynb")]
    files = [*written, *(path for path in home.rglob("*") if path.is_file())]
    assert not any(source.password.encode() in path.read_bytes() for path in files)
    assert source.password not in chat.model.everything_sent + caplog.text + repr(chat.turn)


@on("postgresql", "mysql")
def test_the_command_line_lists_tables_and_finds_the_password_again(talk, source, monkeypatch, tmp_path):
    code, said = command("tables", source.url)
    assert (code, "orders" in said, "상품" in said, source.password in said) == (0, True, True, False)
    talk(source.url).query("SELECT count(*) AS n FROM orders")
    source.execute("DELETE FROM orders WHERE order_id = 5")

    code, said = command("rerun", "t")
    assert (code, len(said.strip().split("\n\n")), "password" in said) == (1, 1, True)
    for name, value in [
        ({"postgresql": "PGPASSWORD", "mysql": "MYSQL_PWD"}[source.kind], source.password),
        ("THREADFRAME_DATA", source.url),
    ]:
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            assert "changed" in command("rerun", "t")[1]


@on("postgresql", "mysql")
def test_a_wrong_password_gets_one_line(source):
    with pytest.raises(AnalystError, match="password") as raised:
        Analyst(source.url.replace(source.password, "wr0ng-w0rd"), model="local:")
    assert "\n" not in str(raised.value)
    assert "wr0ng" not in str(raised.value)


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_server_that_is_down_gets_one_line(scheme):
    with closing(socket.socket()) as unheard:
        unheard.bind(("127.0.0.1", 0))
        code, said = command("tables", f"{scheme}://kim:SECRET@127.0.0.1:{unheard.getsockname()[1]}/shop")
    assert (code, "SECRET" in said, "Traceback" in said) == (1, False, False)
    assert "127.0.0.1" in said


@on("postgresql", "mysql")
def test_a_wrong_password_is_explained_in_korean(talk, source):
    with pytest.raises(AnalystError) as caught:
        talk(source.url.replace(source.password, "틀린SECRET"))
    assert "올바른 비밀번호를" in caught.value.text("ko")
    assert "SECRET" not in caught.value.text("ko") + repr(vars(caught.value.notice))


@on("postgresql")
def test_the_thread_carries_on_after_the_server_was_away(talk, source):
    chat = talk(source.url)
    chat.run("n = sql('SELECT count(*) AS n FROM orders')")
    source.execute(f"ALTER ROLE {source.name} NOLOGIN")
    source.disconnect()
    assert "tell the user" in chat.query("SELECT count(*) FROM orders")
    assert [notice.kind for notice in chat.turn.warnings] == ["unreachable"]
    assert "데이터베이스를 읽을 수 없습니다" in chat.turn.warnings[0].text("ko")
    source.execute(f"ALTER ROLE {source.name} LOGIN")
    chat.run("n.n[0] + sql('SELECT count(*) AS n FROM customers').n[0]")
    assert (chat.turn.df.iloc[0, 0], chat.turn.warnings) == (8, [])


def until(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


@on("postgresql", "mysql")
def test_a_timeout_ends_the_query_on_the_server(talk, source):
    chat = talk(source.url, cell_timeout_seconds=2)
    assert "Error" in chat.query(ENDLESS[source.kind].format(source.name))
    assert until(lambda: not source.running(f"AS {source.name}"))
    assert chat.rows("SELECT count(*) FROM orders") == [[5]]


@on("postgresql", "mysql")
def test_leaving_a_turn_ends_the_query_on_the_server(talk, source):
    chat = talk(source.url, cell_timeout_seconds=600)
    chat.model.say(cell(f"sql({ENDLESS[source.kind].format(source.name)!r})"))
    with closing(chat.analyst.stream("How many?", "t")) as events:
        next(event for event in events if isinstance(event, CellStarted))
        assert until(lambda: source.running(f"AS {source.name}"))
    assert until(lambda: not source.running(f"AS {source.name}"))
    assert chat.analyst.history("t") == []


@on("postgresql")
def test_five_hundred_tables_fit_the_budget_and_the_right_one_is_given(talk, source):
    columns = ", ".join(f"measure_{n} numeric" for n in range(12))
    source.execute(";".join(f"CREATE TABLE log_{n} (id int PRIMARY KEY, {columns})" for n in range(498)))
    source.execute(
        'CREATE TABLE z_rt (rt_id int PRIMARY KEY, log int REFERENCES log_7, "Why" text);'
        "COMMENT ON TABLE z_rt IS '반품 내역'; COMMENT ON COLUMN z_rt.\"Why\" IS '사유'"
    )
    chat = talk(source.url)
    said = chat.run("sql('DESCRIBE z_rt')", question="반품 사유별로 몇 건이야?")
    first = chat.model.requests[0]
    assert tokens_of(first, chat.model.tools) < 8000
    assert 'z_rt (PostgreSQL; about 0 rows; 반품 내역): "Why" text (사유)' in first[-1].text
    assert "joins log_7.id" in said


@on("postgresql")
def test_opening_scans_no_big_table_and_a_new_one_is_seen(talk, source):
    source.execute(
        "CREATE TABLE events AS SELECT n, (ARRAY['open', 'paid'])[1 + n / 150000] AS state "
        "FROM generate_series(0, 299999) n; ANALYZE events; SELECT pg_stat_force_next_flush()"
    )
    scanned = f"SELECT seq_tup_read FROM pg_stat_user_tables WHERE relid = '{source.name}.events'::regclass"
    before = source.execute(scanned)[0][0]
    chat = talk(source.url)
    chat.run("1", question="How many events are there in each state?")
    assert "events (PostgreSQL; about 300000 rows)" in chat.model.last_prompt
    assert "'paid'" in chat.model.last_prompt
    source.disconnect()
    assert source.execute(scanned)[0][0] - before < 5000

    source.execute("CREATE TABLE refunds AS SELECT 7 AS n")
    assert until(lambda: chat.query("SELECT n FROM refunds").startswith("Result"))
    assert "New since the last turn: refunds." in [notice.message for notice in chat.turn.warnings]

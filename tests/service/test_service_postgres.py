"""What only a server brings: other machines, connections, outages and a password."""

import select
import socket
import socketserver
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest
from scripted import scripted
from serving import (
    CHART,
    PATIENCE_SECONDS,
    asked_in,
    connected,
    obey,
    questions,
    running,
    used_tables,
    wait_until,
)

from threadframe import AnalystError

OURS = "FROM pg_stat_activity WHERE application_name = current_schema() AND pid <> pg_backend_pid()"


@pytest.fixture
def store(postgres_url):
    return postgres_url


def _moved(url, port, credentials=None):
    parts = urlsplit(url)
    return parts._replace(
        netloc=f"{credentials or parts.netloc.rpartition('@')[0]}@127.0.0.1:{port}"
    ).geturl()


@contextmanager
def _relay(url):
    """The same server through another port, and a switch that cuts every connection while it is set."""
    down, server = threading.Event(), urlsplit(url)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((server.hostname, server.port)) as onward, suppress(OSError):
                other = {self.request: onward, onward: self.request}
                while True:
                    ready = select.select(list(other), [], [], 0.02)[0]
                    for end in ready:
                        if down.is_set() or not (data := end.recv(65536)):
                            return
                        other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield _moved(url, relay.server_address[1]), down
        finally:
            relay.shutdown()


def test_a_machine_with_an_empty_home_resumes_the_thread_whole(open_analyst, tmp_path):
    with open_analyst(scripted(script=obey), private_columns=["name"]) as first:
        chart = first.ask("A1 그래프 " + running(CHART), "t", user_id="u").charts[0].read_bytes()
        first.ask(running("low = stock[stock.qty < 10]\nlow"), "t", user_id="u")
        first.remember("단위", "금액은 만원으로", user_id="u")

    model = scripted(script=obey)
    second = open_analyst(model, home=tmp_path / "elsewhere", private_columns=["name"])
    turn = second.ask(running("low"), "t", user_id="u")

    assert (turn.number, list(turn.df["name"])) == (3, ["시계", "컵"])
    assert "A1 그래프" in model.last_prompt
    assert "금액은 만원으로" in model.last_prompt
    [copy] = second.recall("그래프", "t", user_id="u")[0].charts
    assert copy.read_bytes() == chart
    files = [path for path in (tmp_path / "elsewhere").rglob("*") if path.is_file()]
    assert [path for path in files if path.stem != "vault"] == [copy]


@pytest.mark.parametrize("occasion", ["opening", "expire"])
def test_chart_copies_on_another_machine_follow_an_erasure(open_analyst, tmp_path, occasion):
    here = open_analyst(scripted(script=obey))
    [erased], [kept] = (here.ask(running(CHART), name).charts for name in ("t", "u"))
    there = open_analyst(scripted(script=obey), home=tmp_path / "elsewhere")
    there.erase("t")
    there.ask("같은 이름의 새 대화", "t")
    assert erased.exists()

    open_analyst(scripted()) if occasion == "opening" else here.expire(30)

    assert (erased.exists(), kept.exists()) == (False, True)


def test_sixty_turns_and_waiters_need_only_a_few_connections(open_analyst, home, store):
    from threadframe._storage.postgres.connections import POOL_SIZE

    counted = threading.Event()
    model = scripted(script=lambda _: counted.wait(PATIENCE_SECONDS) and "Done.")
    analyst = open_analyst(model)

    with ThreadPoolExecutor(60) as pool, connected(home, store) as connection:
        turns = [pool.submit(analyst.ask, "질문", f"t{n % 50}") for n in range(60)]
        wait_until(lambda: len(model.requests) == 50)
        [(used,)] = connection.execute(f"SELECT count(*) {OURS}")
        counted.set()
        assert sorted(turn.result().number for turn in turns) == [1] * 50 + [2] * 10
        assert used <= POOL_SIZE + 1
        analyst.close()
        wait_until(lambda: not connection.execute(f"SELECT pid {OURS}").fetchall())


def test_an_outage_is_one_clear_error_and_ends_with_the_outage(open_analyst, store):
    with _relay(store) as (url, down):
        model = scripted(script=obey)
        analyst = open_analyst(model, store=url)
        analyst.ask("하나", "t")

        model.say(lambda _: down.set() or "Lost.")
        for question in ("during the turn", "before the turn"):
            with pytest.raises(AnalystError, match="server is up") as failure:
                analyst.ask(question, "t")
            assert "\n" not in str(failure.value)
        with pytest.raises(AnalystError, match="Erasure did not finish"):
            analyst.erase("t")
        down.clear()

        analyst.ask("둘", "t")
        assert asked_in(model.requests[-1]) == ["하나", "둘"]
        analyst.close()


def test_a_full_server_refuses_the_turn_whole(open_analyst, home, store):
    analyst = open_analyst(scripted(script=obey))
    with connected(home, store) as connection:
        connection.execute(
            "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;"
            "CREATE TRIGGER no_space BEFORE INSERT ON tf_terms EXECUTE FUNCTION no_space()"
        )
        with pytest.raises(AnalystError, match="Free some space"):
            analyst.ask("재고 질문", "t")
        assert used_tables(home, store) == set()

        # The checkpoint is only a cache, so the turn stands without it.
        connection.execute(
            "DROP TRIGGER no_space ON tf_terms;"
            "CREATE TRIGGER no_space BEFORE INSERT ON checkpoints EXECUTE FUNCTION no_space()"
        )
    analyst.ask("하나", "t")
    analyst.ask("둘", "t")
    assert questions(analyst, "t") == ["하나", "둘"]


def test_a_write_waits_for_another_machines_write(open_analyst, home, store):
    """So a note's check that its turn exists cannot be overtaken by an erasure."""
    from threadframe._storage.postgres.store import PostgresDatabase

    analyst = open_analyst(scripted("네."))
    analyst.ask("하나", "t")
    other = PostgresDatabase(store)
    with ThreadPoolExecutor(1) as pool, connected(home, store) as connection:
        with other.write() as sql:
            [(thread, owner)] = sql.run("SELECT thread, owner FROM tf_threads")
            erasure = pool.submit(analyst.erase, "t")
            wait_until(
                lambda: connection.execute(f"SELECT pid {OURS} AND wait_event = 'advisory'").fetchall()
            )
            sql.run("INSERT INTO tf_notes VALUES (DEFAULT, ?, 'k', 'k', 'late', ?, 1, 0)", owner, thread)
        assert erasure.result()
    other.close()

    assert used_tables(home, store) == set()


def test_a_refused_connection_does_not_show_the_password(open_analyst, store, caplog):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        urls = [
            _moved(store, port, "nobody:hunter2") for port in (unused.getsockname()[1], urlsplit(store).port)
        ]
        for url in urls:
            with pytest.raises(AnalystError, match="PostgreSQL") as refusal:
                open_analyst(scripted(), store=url)
            assert "hunter2" not in "".join(traceback.format_exception(refusal.value)) + caplog.text


@pytest.mark.parametrize(
    "password", ["hun@ter2", "hun/ter2", "hun%ter2", "h@un/ter2", "h/un?ter2", "%ffter2"]
)
def test_a_url_that_would_be_misread_is_refused_before_it_is_used(password):
    connections = pytest.importorskip("threadframe._storage.postgres.connections", exc_type=ImportError)

    with pytest.raises(AnalystError, match="percent-encoded") as refusal:
        connections.PostgresConnector(f"postgresql://me:{password}@127.0.0.1/db")

    assert "ter2" not in "".join(traceback.format_exception(refusal.value))


def test_a_missing_schema_is_named(open_analyst, store):
    with pytest.raises(AnalystError, match="Create the schema"):
        open_analyst(scripted(), store=store + "_missing")

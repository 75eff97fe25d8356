"""An acknowledged turn is never lost, and no fault leaves a thread unusable."""

import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import ormsgpack
import pytest
from scripted import assert_well_formed, cell, scripted
from serving import (
    ENDLESS,
    TINY,
    Child,
    ask_each,
    asked_in,
    cells,
    connected,
    gone,
    obey,
    questions,
    rows,
    running,
    start_together,
    used_tables,
    wait_until,
    workers,
)

from threadframe import AnalystError

pytestmark = pytest.mark.usefixtures("both_stores")

FIRST = running("kept = '첫째'")


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_signal_during_a_cell_loses_only_that_turn(open_analyst, store, signal_number):
    with Child(ask_each, store, "t", [FIRST, running(f"kept = 'spoilt'\n{ENDLESS}"), "after"]) as child:
        start_together([child])
        assert child.receive() == 1
        doomed = wait_until(lambda: cells(child.pid)) + workers(child.pid)
        os.kill(child.pid, signal_number)
        acknowledged = [FIRST]
        if signal_number == signal.SIGINT:
            assert [child.receive(), child.receive()] == ["KeyboardInterrupt()", 2]
            acknowledged.append("after")
        wait_until(lambda: all(map(gone, doomed)))

    model = scripted(script=obey)
    analyst = open_analyst(model, TINY)
    assert questions(analyst, "t") == acknowledged
    assert analyst.ask(running("kept"), "t").df.iloc[0, 0] == "첫째"
    assert_well_formed(model.requests[-1])
    assert asked_in(model.requests[-1]) == [*acknowledged, running("kept")]


def test_a_provider_outage_in_mid_turn_stores_nothing_of_it(open_analyst, home, store):
    model = scripted(RuntimeError("down"), script=obey)
    analyst = open_analyst(model)
    with pytest.raises(AnalystError):
        analyst.ask("never answered", "t")
    assert used_tables(home, store) == set()

    analyst.ask(FIRST, "t")
    model.say(cell("kept = 'spoilt'"), RuntimeError("down"))
    with pytest.raises(AnalystError):
        analyst.ask("바꿔 줘", "t")

    assert len(analyst.graph.get_state({"configurable": {"thread_id": "t"}}).values["messages"]) == 4
    assert analyst.ask(running("kept"), "t").df.iloc[0, 0] == "첫째"
    assert_well_formed(model.requests[-1])
    assert "spoilt" not in model.last_prompt


def test_a_dead_worker_costs_one_cell(open_analyst):
    model = scripted(script=obey)
    analyst = open_analyst(model)
    analyst.ask(FIRST, "t")

    with ThreadPoolExecutor(1) as pool:
        turn = pool.submit(analyst.ask, running(ENDLESS), "t")
        [process] = wait_until(cells)
        process.parent().kill()
        assert turn.result().number == 2

    assert "crashed" in model.last_prompt
    wait_until(lambda: gone(process))
    assert analyst.ask(running("kept"), "t").df.iloc[0, 0] == "첫째"


def test_the_checkpoint_stays_one_however_many_turns_pass(open_analyst, home, store):
    analyst = open_analyst(scripted(script=obey))
    sizes = []
    for n in range(6):
        analyst.ask(f"질문 {n}", "t")
        sizes.append({name: len(found) for name, found in rows(home, store).items() if "tf_" not in name})

    assert sizes[-1] == sizes[1]
    assert sizes[-1]["checkpoints"] == 1


def test_a_checkpoint_that_is_behind_the_journal_is_rebuilt(open_analyst, home, store):
    """As after a kill between the two writes."""
    model = scripted(script=obey)
    analyst = open_analyst(model)
    analyst.ask("하나", "t")
    tables = ["checkpoints", "checkpoint_blobs"] if store else ["checkpoints"]
    with connected(home, store) as connection:
        for table in tables:
            connection.execute(f"CREATE TEMP TABLE old_{table} AS SELECT * FROM {table}")
        analyst.ask("둘", "t")
        for table in tables:
            connection.execute(f"DELETE FROM {table}")
            connection.execute(f"INSERT INTO {table} SELECT * FROM old_{table}")

    analyst.ask("셋", "t")

    assert asked_in(model.requests[-1]) == ["하나", "둘", "셋"]


def _edit_checkpoint(home, store, kind, payload):
    with connected(home, store) as connection:
        if store:
            edit = "UPDATE checkpoint_blobs SET type = %s, blob = %s WHERE channel = 'messages'"
        else:
            edit = "UPDATE checkpoints SET type = ?, checkpoint = ?"
        assert connection.execute(edit, (kind, payload)).rowcount


class _MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("kind", ["msgpack", "pickle"])
def test_an_edited_checkpoint_runs_no_code_and_costs_no_turn(open_analyst, home, store, tmp_path, kind):
    from langgraph.checkpoint.serde.jsonplus import EXT_CONSTRUCTOR_SINGLE_ARG, JsonPlusSerializer

    marker = tmp_path / "ran"
    call = ormsgpack.Ext(EXT_CONSTRUCTOR_SINGLE_ARG, ormsgpack.packb(("os", "mkdir", str(marker))))
    payload = ormsgpack.packb(call) if kind == "msgpack" else pickle.dumps(_MakesFolder(str(marker)))
    # The payload is a live one: a lenient serializer runs it.
    JsonPlusSerializer(pickle_fallback=True, allowed_msgpack_modules=True).loads_typed((kind, payload))
    marker.rmdir()
    model = scripted(script=obey)
    analyst = open_analyst(model)
    analyst.ask("하나", "t")
    _edit_checkpoint(home, store, kind, payload)

    try:
        analyst.ask("둘", "t")
    finally:
        assert not marker.exists()

    assert asked_in(model.requests[-1]) == ["하나", "둘"]


def test_a_damaged_turn_is_named(open_analyst, home, store):
    analyst = open_analyst(scripted(script=obey))
    analyst.ask("하나", "t")
    with connected(home, store) as connection:
        connection.execute("UPDATE tf_turns SET body = '{\"at\":'")

    with pytest.raises(AnalystError, match="Turn 1 of this thread is damaged"):
        analyst.history("t")
    assert analyst.erase("t")


def test_a_store_from_a_newer_release_is_refused_untouched(open_analyst, home, store):
    with open_analyst(scripted("네.")) as analyst:
        analyst.ask("하나", "t")
    with connected(home, store) as connection:
        connection.execute("INSERT INTO tf_migrations VALUES (99, 0)")
        connection.execute("DROP TABLE checkpoints")
    before = rows(home, store), [path.read_bytes() for path in home.glob("*.sqlite")]

    with pytest.raises(AnalystError, match=r"newer threadframe \(format 99.*Upgrade"):
        open_analyst(scripted())

    assert (rows(home, store), [path.read_bytes() for path in home.glob("*.sqlite")]) == before


def test_another_programs_database_is_refused_untouched(open_analyst, home, store):
    home.mkdir()
    with connected(home, store) as connection:
        connection.execute("CREATE TABLE checkpoints (thread_id TEXT)")
        connection.execute("INSERT INTO checkpoints VALUES ('theirs')")

    with pytest.raises(AnalystError, match="another program's"):
        open_analyst(scripted())

    assert rows(home, store) == {"checkpoints": [("theirs",)]}


def test_a_turn_whose_lock_was_lost_cannot_overwrite_or_revive_a_thread(open_analyst, home, store):
    other = open_analyst(scripted(script=obey))

    def after_losing_the_lock(action):
        def reply(_):
            if store:
                with connected(home, store) as connection:
                    connection.execute(
                        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
                        "WHERE application_name = current_schema() AND pid <> pg_backend_pid()"
                    )
            for path in home.glob("locks/*"):
                path.unlink()
            action()
            return "Late."

        return reply

    model = scripted(after_losing_the_lock(lambda: None), script=obey)
    analyst = open_analyst(model)
    assert analyst.ask("하나", "t").answer == "Late."

    model.say(after_losing_the_lock(lambda: other.ask("끼어들기", "t")))
    with pytest.raises(AnalystError, match="lock was lost"):
        analyst.ask("둘", "t")
    analyst.ask("셋", "t")
    assert asked_in(model.requests[-1]) == questions(analyst, "t") == ["하나", "끼어들기", "셋"]

    model.say(after_losing_the_lock(lambda: other.erase("t")))
    with pytest.raises(AnalystError, match="lock was lost"):
        analyst.ask("넷", "t")
    assert used_tables(home, store) == set()

"""Faults that only a file can have."""

import resource

import pytest
from scripted import scripted
from serving import TINY, Child, asked_in, connected, found_in, obey, questions, stored_bytes

from threadframe import Analyst, AnalystError


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 500,
        lambda data: data[: len(data) // 2],
        lambda data: data[:8192] + b"\xff" * 16384 + data[24576:],
    ],
    ids=["overwritten", "truncated", "holed"],
)
def test_a_damaged_store_is_refused_untouched(open_analyst, home, damage):
    with open_analyst(scripted("네.")) as analyst:
        analyst.ask("하나", "t")
    path = home / "threadframe.sqlite"
    path.write_bytes(damaged := damage(path.read_bytes()))

    with pytest.raises(AnalystError, match=r"threadframe\.sqlite is damaged.*backup") as refusal:
        open_analyst(scripted())

    assert "threadframe.sqlite 파일이 손상되어" in refusal.value.text("ko")
    assert path.read_bytes() == damaged


def test_a_home_that_is_a_file_is_refused(open_analyst, home):
    home.write_text("mine")

    with pytest.raises(AnalystError, match="THREADFRAME_HOME"):
        open_analyst(scripted())


def _run_out_of_space(pipe, home):
    def attempt(action):
        try:
            return action()
        except AnalystError as error:
            return str(error)

    model = scripted(script=obey)
    with Analyst(TINY, model=model) as analyst:
        analyst.ask("하나", "t")
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        # Each step moves the failure to a later write of the turn.
        outcomes = {}
        for spare in range(0, 200_000, 8_000):
            size = (home / "threadframe.sqlite-wal").stat().st_size
            resource.setrlimit(resource.RLIMIT_FSIZE, (size + spare, most))
            outcomes[f"with {spare}"] = attempt(lambda spare=spare: analyst.ask(f"with {spare}", "t").number)
        analyst.ask("지울 것", "u")
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, most))
        erasure = attempt(lambda: analyst.erase("u"))
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        analyst.ask("끝", "t")
        pipe.send((outcomes, erasure, asked_in(model.requests[-1])))


def test_a_full_disk_refuses_the_turn_and_keeps_the_rest(open_analyst, home):
    with Child(_run_out_of_space, home) as child:
        outcomes, erasure, last_request = child.receive()

    stored = [text for text, outcome in outcomes.items() if isinstance(outcome, int)]
    refusals = [outcome for outcome in outcomes.values() if isinstance(outcome, str)]
    assert stored
    assert refusals
    assert all("disk space" in refusal for refusal in refusals)
    assert erasure.startswith("Erasure did not finish")
    assert last_request == questions(open_analyst(scripted()), "t") == ["하나", *stored, "끝"]


def test_erasure_that_a_reader_holds_up_says_so_and_can_be_finished(open_analyst, home, monkeypatch):
    monkeypatch.setattr("threadframe._storage.sqlite.store._SCRUB_WAIT_SECONDS", 0)
    analyst = open_analyst(scripted("네."))
    analyst.ask("바다코끼리", "t")

    with connected(home, None) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM tf_turns").fetchall()
        with pytest.raises(AnalystError, match=r"Erasure did not finish.*still reading"):
            analyst.erase("t")
        assert found_in(stored_bytes(home, None), ["바다코끼리"])

    analyst.erase("t")
    assert not found_in(stored_bytes(home, None), ["바다코끼리"])

"""A fork, a full disk, an erasure in mid-turn, and a password where a path should be."""

import io
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scripted import scripted
from serving import PATIENCE_SECONDS, TINY, Child, found_in, obey, questions, running, stored_bytes

from threadframe import Analyst, AnalystError, read_tables
from threadframe._frontends.cli import run


def _fork_and_close(pipe, store):
    analyst = Analyst(TINY, model=scripted(script=obey), store=store, extract_notes=False)
    analyst.ask(running("x = 1"), "t")
    closed, tell = os.pipe()
    if child := os.fork():
        analyst.ask("parent", "other")
        analyst.close()
        os.write(tell, b".")
        os.waitpid(child, 0)
        return
    os.read(closed, 1)
    try:
        results = [int(analyst.ask(running("x += 1"), "t").df.iloc[0, 0]) for _ in range(3)]
        state = analyst.graph.get_state({"configurable": {"thread_id": "t"}})
        pipe.send((results, len(state.values["messages"])))
    except BaseException as error:
        pipe.send(repr(error))
    os._exit(0)


@pytest.mark.usefixtures("both_stores")
def test_turns_of_a_forked_child_are_stored_after_its_parent_has_closed(open_analyst, store):
    with Child(_fork_and_close, store) as child:
        assert child.receive() == ([2, 3, 4], 16)
    reopened = open_analyst(scripted())
    assert (len(reopened.history("t")), questions(reopened, "other")) == (4, ["parent"])


@pytest.mark.usefixtures("both_stores")
def test_a_user_who_is_erased_during_a_first_turn_stays_erased(open_analyst, home, store):
    asked, erased = threading.Barrier(3), threading.Event()

    def slowly(messages):
        asked.wait(PATIENCE_SECONDS)
        erased.wait(PATIENCE_SECONDS)
        return "Done."

    analyst = open_analyst(scripted(slowly, slowly, "Done."))
    with ThreadPoolExecutor() as pool:
        turns = {who: pool.submit(analyst.ask, f"{who}의 비밀", "t", user_id=who) for who in ("민지", "준호")}
        asked.wait(PATIENCE_SECONDS)
        open_analyst(scripted()).erase_user("민지")
        erased.set()
        with pytest.raises(AnalystError, match="erased during the turn"):
            turns["민지"].result()
        assert turns["준호"].result().number == 1
    assert found_in(stored_bytes(home, store), ["민지"]) == []
    assert analyst.ask("Again", "t", user_id="민지").number == 1


FILL = """
import json, os, sys
from pathlib import Path
from scripted import scripted
from serving import TINY, obey, running
from threadframe import Analyst, AnalystError

home, how, code = Path(sys.argv[1], "home"), sys.argv[2], sys.argv[3]
def opened():
    return Analyst(TINY, model=scripted(script=obey), home=home, extract_notes=False, policy="trim")

analyst, turns = opened(), 0
analyst.ask("남길 것", "kept", user_id="other")
try:
    while True:
        words = " ".join(os.urandom(6).hex() for _ in range(150))
        turns = analyst.ask(f"비밀 {words} " + running(code), "big").number
except AnalystError as error:
    refusal = str(error)
with Path(sys.argv[1], "another program's").open("wb", 0) as other:
    try:
        while other.write(b"x" * 4096): pass
    except OSError:
        pass
if how == "reopen":
    analyst.close()
    analyst = opened()
if how == "undo":
    left = [analyst.undo("big").number for _ in range(2)][-1] - 1
else:
    left = 0 if (analyst.erase_user(None) if how == "user" else analyst.erase("big")) else turns
carried_on = analyst.ask("그다음", "kept", user_id="other").number
kept = len(analyst.history("big"))
analyst.close()
traces = any("비밀".encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())
print(json.dumps([turns > 2, "disk space" in refusal, kept == left, carried_on, traces]))
"""


@pytest.mark.parametrize(
    ("how", "code"),
    [
        ("erase", "1"),
        ("reopen", "np.random.rand(40_000)"),
        ("user", "np.random.rand(9_000)"),
        ("undo", "np.random.rand(40_000)"),
    ],
)
def test_erasing_makes_room_on_a_disk_that_is_full(tmp_path, how, code):
    (disk := tmp_path / "disk").mkdir()
    on_a_small_disk = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"',
        disk,
    ]
    try:
        subprocess.run([*on_a_small_disk, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("This system does not let a test mount a disk of its own")
    paths = os.pathsep.join([str(Path(__file__).parent), str(Path(__file__).parents[1])])
    ran = subprocess.run(
        [*on_a_small_disk, sys.executable, "-c", FILL, disk, how, code],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert not ran.returncode, ran.stderr
    assert json.loads(ran.stdout) == [True, True, True, 2, how == "undo"]


@pytest.mark.parametrize(
    "address",
    ["oracle://app:hunter2@127.0.0.1/shop", "redis://:hu/nter2@127.0.0.1", "host=127.0.0.1 password=hunter2"],
)
def test_no_message_holds_the_password_of_an_address_given_as_data(address, monkeypatch, capsys, tmp_path):
    said = []
    for attempt in (
        read_tables,
        lambda data: Analyst({"t": data}, model=scripted()),
        lambda data: Analyst([data], model=scripted()),
    ):
        with pytest.raises(AnalystError) as caught:
            attempt(address)
        said.append(str(caught.value))
    assert run(["tables", address]) == 1
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    monkeypatch.setenv("GOOGLE_API_KEY", "unused")
    monkeypatch.setattr("sys.stdin", io.StringIO(f'/load "{address}"\n'))
    assert run(["chat", str(tmp_path / "a.csv")]) == 1
    monkeypatch.setenv("THREADFRAME_DATA", address)
    assert run(["tables"]) == 1
    assert "nter2" not in "".join([*said, *capsys.readouterr()])

"""Users are kept apart, and turns run side by side or in order as they should."""

import asyncio
import stat
import threading
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from scripted import assert_well_formed, question_of, scripted, text_of
from serving import (
    CHART,
    ENDLESS,
    PATIENCE_SECONDS,
    Child,
    ask_each,
    asked_in,
    cells,
    gone,
    obey,
    questions,
    running,
    start_together,
    wait_until,
    workers,
)

from threadframe import (
    AnalystError,
    CellFinished,
    CellStarted,
    ModelCalled,
    Progress,
    TextDelta,
    TurnFinished,
)

pytestmark = pytest.mark.usefixtures("both_stores")


def test_two_users_of_the_thread_general_share_nothing(open_analyst, home):
    model = scripted(script=obey)
    analyst = open_analyst(model)
    analyst.remember("거래처", "한빛상사가 우선이다", user_id="민지")
    hers = analyst.ask("비밀계획 " + running(f"plan = 'walrus'\n{CHART}"), "general", user_id="민지")
    model.requests.clear()

    his = analyst.ask("비밀 " + running("plan"), "general", user_id="bob")

    assert "NameError" in model.last_prompt
    assert not [word for word in ("비밀계획", "walrus", "한빛상사") if word in model.everything_sent]
    assert (his.number, his.charts, his.df, analyst.notes(user_id="bob")) == (1, [], None, [])
    assert analyst.recall("계획", "general", user_id="bob") == []
    assert analyst.threads() == analyst.history("general") == []
    assert analyst.graph.get_state({"configurable": {"thread_id": "general"}}).values == {}

    drawn = analyst.ask(running(CHART), "general", user_id="bob")
    assert drawn.charts[0].parent != hers.charts[0].parent
    assert analyst.erase_user("bob") == 1
    assert hers.charts[0].is_relative_to(home)
    assert hers.charts[0].read_bytes().startswith(b"\x89PNG")
    assert analyst.ask(running("plan"), "general", user_id="민지").df.iloc[0, 0] == "walrus"
    assert "한빛상사" in model.last_prompt


def test_no_two_pairs_of_ids_collide_and_none_escapes_home(open_analyst, home, tmp_path):
    model = scripted(script=obey)
    analyst = open_analyst(model)
    # The id that a user's thread has in the checkpoints must not lead there when given as a thread's name.
    analyst.ask("probe", "t", user_id="a@b.com")
    (inner_id,) = {
        saved.config["configurable"]["thread_id"] for saved in analyst.graph.checkpointer.list(None)
    }
    analyst.erase_user("a@b.com")
    model.requests.clear()

    pairs = [
        *[(f"a{mark}b", "c") for mark in ':/\0"'],
        *[("a", f"b{mark}c") for mark in ':/\0"'],
        *[(user, "t") for user in (None, "", "None", "null", " ", "a@b.com", "A@b.com", "../../out")],
        *[(None, name) for name in ("T", "t ", "../out", "%s ? %", "'; DROP TABLE tf_turns; --", "\ud800")],
        *[(None, unicodedata.normalize(form, "재고")) for form in ("NFC", "NFD")],
        (None, "가" * 5_000),
        (None, "가" * 300),
        (None, inner_id),
    ]
    for word in ("first", "second"):
        for place, (user, thread) in enumerate(pairs):
            analyst.ask(f"{word} {place}", thread, user_id=user)

    for place, (user, thread) in enumerate(pairs):
        expected = [f"first {place}", f"second {place}"]
        assert asked_in(model.requests[len(pairs) + place]) == expected
        assert questions(analyst, thread, user_id=user) == expected
        assert thread in [info.thread_id for info in analyst.threads(user_id=user)]
    assert list(tmp_path.iterdir()) == [home]


@pytest.mark.parametrize("ids", [("", None), (None, None), (["t"], None), ("t", b"u"), ("t", True)])
def test_an_id_that_is_not_text_is_refused(open_analyst, ids):
    with pytest.raises(AnalystError, match="_id"):
        open_analyst(scripted()).ask("재고?", ids[0], user_id=ids[1])


def test_text_that_a_database_dislikes_is_stored_and_found(open_analyst):
    analyst = open_analyst(scripted("널\0 %s ?", "Done."))
    word = "".join(f"{n * 7919 % 10007:x}" for n in range(1_200))

    analyst.ask("재고가\0 100% \ud83d ?", "t")
    analyst.ask(f"checksum {word}", "t")

    assert [turn.number for turn in analyst.recall("재고\0", "t")] == [1]
    assert [turn.number for turn in analyst.recall(word, "t")] == [2]


@pytest.mark.own_processes
def test_conversations_run_side_by_side_on_a_bounded_pool(open_analyst, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_WORKERS", "2")
    users = [f"손님{letter}" for letter in "가나다라마바사아"]
    everyone = threading.Barrier(len(users), timeout=PATIENCE_SECONDS)

    def together(messages):
        everyone.wait()
        return obey(messages)

    model, others = scripted(script=together), workers()
    analyst = open_analyst(model)

    def converse(user):
        analyst.ask(running(f"mine = '{user}'"), "t", user_id=user)
        return analyst.ask(running("mine"), "t", user_id=user).df.iloc[0, 0]

    with ThreadPoolExecutor(len(users)) as pool:
        assert list(pool.map(converse, users)) == users
    assert all(sum(user in text_of(request) for user in users) == 1 for request in model.requests)
    started = set(workers()) - set(others)
    assert 1 <= len(started) <= 2
    analyst.close()
    assert all(map(gone, started))


def test_turns_on_one_conversation_queue(open_analyst):
    model = scripted(script=obey)
    analyst = open_analyst(model)

    with ThreadPoolExecutor(6) as pool:
        turns = list(pool.map(lambda n: analyst.ask(f"질문 {n}", "t"), range(12)))

    in_order = [turn.question for turn in sorted(turns, key=lambda turn: turn.number)]
    assert sorted(turn.number for turn in turns) == list(range(1, 13))
    assert asked_in(model.requests[-1]) == questions(analyst, "t") == in_order


def test_a_wait_for_a_busy_thread_ends_at_its_limit(open_analyst, monkeypatch):
    monkeypatch.setenv("THREADFRAME_LOCK_TIMEOUT_SECONDS", "1")
    other = open_analyst(scripted(script=obey))

    def meanwhile(_):
        with pytest.raises(AnalystError, match="THREADFRAME_LOCK_TIMEOUT_SECONDS"):
            other.ask("second", "t")
        with pytest.raises(AnalystError, match="Erasure did not finish"):
            other.erase("t")
        return other.ask("elsewhere", "u").answer

    assert open_analyst(scripted(meanwhile)).ask("first", "t").answer == "Done."
    assert other.ask("second", "t").number == 2


def test_two_processes_on_one_thread_keep_every_turn_in_order(open_analyst, store):
    texts = {name: [f"{name} {n}" for n in range(10)] for name in ("왼쪽", "right")}
    with (
        Child(ask_each, store, "t", texts["왼쪽"]) as left,
        Child(ask_each, store, "t", texts["right"]) as right,
    ):
        start_together([left, right])
        numbers = {text: left.receive() for text in texts["왼쪽"]}
        numbers |= {text: right.receive() for text in texts["right"]}

    model = scripted(script=obey)
    analyst = open_analyst(model)
    assert {turn.question: turn.number for turn in analyst.history("t")} == numbers
    analyst.ask("last", "t")
    assert_well_formed(model.requests[-1])
    assert asked_in(model.requests[-1]) == [*sorted(numbers, key=numbers.get), "last"]


def test_eight_processes_open_one_new_store_at_once(open_analyst, store):
    with ExitStack() as stack:
        children = [stack.enter_context(Child(ask_each, store, f"t{n}", ["a", "b", "c"])) for n in range(8)]
        start_together(children)
        assert [[child.receive() for _ in range(3)] for child in children] == [[1, 2, 3]] * 8

    assert [info.turns for info in open_analyst(scripted()).threads()] == [3] * 8


def test_aask_leaves_the_loop_free_and_cancelling_it_stops_the_cell(open_analyst):
    model = scripted(script=obey)
    analyst = open_analyst(model)

    async def main():
        task = asyncio.create_task(analyst.aask(running(ENDLESS), "t"))
        [process] = await asyncio.to_thread(wait_until, cells)
        queued = asyncio.create_task(analyst.aask("queued", "t"))
        assert (await analyst.aask("다른 대화", "u")).answer == "Done."
        queued.cancel()
        await asyncio.wait([queued])
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await asyncio.to_thread(wait_until, lambda: gone(process))
        return await analyst.aask(running("1 + 1"), "t")

    assert asyncio.run(main()).number == 1
    assert asked_in(model.requests[-1]) == [running("1 + 1")]
    assert "queued" not in map(question_of, model.requests)


def test_stream_yields_typed_events_and_leaving_it_cancels_the_turn(open_analyst):
    analyst = open_analyst(scripted(script=obey))

    events = [e for e in analyst.stream(running("stock.name[0]"), "t") if not isinstance(e, Progress)]
    assert list(map(type, events)) == [
        ModelCalled,
        CellStarted,
        CellFinished,
        ModelCalled,
        TextDelta,
        TurnFinished,
    ]
    assert events[1].code == "stock.name[0]"
    assert "시계" in events[2].output
    assert analyst.history("t") == [events[-1].turn]

    for event in analyst.stream(running(ENDLESS), "t"):
        if isinstance(event, CellStarted):
            [process] = wait_until(cells)
            break
    wait_until(lambda: gone(process))
    assert analyst.ask("next", "t").number == 2
    with pytest.raises(AnalystError, match="empty"):
        list(analyst.stream(" ", "t"))


def test_close_cancels_a_turn_and_results_still_load(open_analyst):
    analyst = open_analyst(scripted(script=obey))
    analyst.ask(running("stock.head(2)"), "t")
    [earlier] = analyst.history("t")

    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(analyst.ask, running(ENDLESS), "t")
        wait_until(cells)
        analyst.close()
        assert isinstance(endless.exception(), AnalystError)

    assert list(earlier.df["name"]) == ["시계", "이어폰"]
    with pytest.raises(AnalystError, match="closed"):
        analyst.history("t")


def test_home_is_private_to_its_owner(open_analyst, home):
    home.mkdir()
    home.chmod(0o755)

    open_analyst(scripted("네.")).ask("안녕", "t")

    for path in (home, *home.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path

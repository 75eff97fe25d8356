"""Erasure, proved on the bytes while the process is still open."""

import json
import threading

import pytest
from scripted import call, scripted
from serving import (
    CHART,
    PATIENCE_SECONDS,
    connected,
    found_in,
    obey,
    questions,
    rows,
    running,
    stored_bytes,
    used_tables,
)

from threadframe import AnalystError

pytestmark = pytest.mark.usefixtures("both_stores")

# 쀍뷁 is one search term, and so shows whether the index was erased.
SECRETS = ["zanzibar", "쀍뷁", "quokka", "비밀요약", "마진율", "secret-thread"]
FILLER = "이번 분기의 재고 흐름을 길게 설명해 줘. " * 25


def _fill(analyst, model, user):
    """A thread with a secret in each place where text is kept. Returns its chart."""
    ask = lambda text: analyst.ask(text, "secret-thread", user_id=user)  # noqa: E731
    chart = ask("Zanzibar 쀍뷁 " + running(f"pet = 'quokka'\n{CHART}")).charts[0]
    model.say(call("remember", key="마진율", text="마진율은 비밀이다"), "네.")
    ask("마진율은 비밀이다. 기억해 줘")
    for _ in range(20):
        ask(FILLER)
        if model.summary_requests:
            break
    return chart


@pytest.mark.parametrize(("how", "user"), [("erase", None), ("erase_user", "민지"), ("expire", "민지")])
def test_no_byte_of_an_erased_thread_is_left(open_analyst, home, store, how, user):
    model = scripted(script=obey, summary="비밀요약")
    analyst = open_analyst(model, budget_tokens=2_500)
    bystander = open_analyst(scripted(script=obey))
    chart = _fill(analyst, model, user)
    data = [row[-1] for row in rows(home, store)["tf_variables"]]
    secrets = [*SECRETS, chart.read_bytes()[1_000:1_100], *(blob[:200] for blob in data)]
    assert found_in(stored_bytes(home, store), secrets) == secrets

    erasers = {"erase": "secret-thread", "erase_user": user, "expire": 0}
    assert getattr(analyst, how)(erasers[how]) == 1

    assert found_in(stored_bytes(home, store), secrets) == []
    assert used_tables(home, store) == set()
    assert [path.name for path in home.glob("*/*")] == ([] if store else ["open"])
    assert bystander.history("secret-thread", user_id=user) == []
    model.requests.clear()
    assert analyst.ask(running("pet"), "secret-thread", user_id=user).number == 1
    assert "NameError" in model.last_prompt
    assert found_in(model.last_prompt.encode(), SECRETS) == []


def test_erasure_takes_only_what_it_was_asked_to(open_analyst, home, store):
    analyst = open_analyst(scripted(script=obey))
    for n in range(8):
        for user, thread in [("a", "gone"), ("a", "kept"), ("b", "gone")]:
            analyst.ask(f"{user}_{thread}_말 {n} " + "x" * 150, thread, user_id=user)
    analyst.remember("단위", "금액은 만원으로", user_id="a")
    texts = ["a_gone_말", "a_kept_말", "b_gone_말", "금액은 만원으로"]

    assert analyst.erase("gone", user_id="a")
    assert not analyst.erase("gone", user_id="a")
    assert found_in(stored_bytes(home, store), texts) == texts[1:]
    assert analyst.erase_user("a") == 1
    assert found_in(stored_bytes(home, store), texts) == ["b_gone_말"]
    assert analyst.ask("more", "gone", user_id="b").number == 9


def test_a_forgotten_note_leaves_no_bytes(open_analyst, home, store):
    analyst = open_analyst(scripted())
    analyst.remember("거래처", "한빛상사")
    analyst.remember("거래처", "두리물산")

    assert analyst.forget_note("거래처")

    assert found_in(stored_bytes(home, store), ["거래처", "한빛상사", "두리물산"]) == []


def test_expire_takes_idle_threads_and_returns_their_space(open_analyst, home, store):
    def size():
        if not store:
            return sum(path.stat().st_size for path in home.rglob("*"))
        with connected(home, store) as connection:
            return connection.execute("SELECT pg_total_relation_size('tf_variables')").fetchone()[0]

    analyst = open_analyst(scripted(script=obey))
    analyst.ask(running("noise = np.random.default_rng(0).random(500_000)\n1"), "old", user_id="a")
    with connected(home, store) as connection:
        connection.execute("UPDATE tf_threads SET updated_at = updated_at - 40 * 86400")
    analyst.ask("오늘", "new", user_id="a")
    before = size()

    assert analyst.expire(41) == 0
    assert analyst.expire(30) == 1

    assert [info.thread_id for info in analyst.threads(user_id="a")] == ["new"]
    assert size() < before / 4
    for wrong in (-1, float("nan"), "30", None):
        with pytest.raises(AnalystError, match="idle_days"):
            analyst.expire(wrong)


def test_a_checkpoint_that_a_crash_left_without_a_thread_is_erased_too(open_analyst, home, store):
    analyst = open_analyst(scripted(script=obey))
    analyst.ask("바다코끼리", "t", user_id="a")
    with connected(home, store) as connection:
        for table in ("tf_threads", "tf_turns", "tf_state", "tf_terms"):
            connection.execute(f"DELETE FROM {table}")
    analyst.ask("남는 것", "t", user_id="b")

    analyst.erase_user("a")

    assert found_in(stored_bytes(home, store), ["바다코끼리"]) == []
    assert len(rows(home, store)["checkpoints"]) == 1


@pytest.mark.parametrize("removal", ["erase", "undo"])
def test_a_note_that_arrives_after_its_turn_has_gone_is_dropped(open_analyst, home, store, removal):
    reading, removed = threading.Event(), threading.Event()

    def slow_notes(_):
        reading.set()
        assert removed.wait(PATIENCE_SECONDS)
        return json.dumps([{"message": 2, "key": "거래처", "text": "거래처는 한빛상사다"}])

    analyst = open_analyst(scripted(script=obey, notes=slow_notes))
    other = open_analyst(scripted())
    analyst.ask("안녕.", "t")
    analyst.ask("거래처는 한빛상사다.", "t")
    closing = threading.Thread(target=analyst.close)
    closing.start()
    assert reading.wait(PATIENCE_SECONDS)

    getattr(other, removal)("t")
    removed.set()
    closing.join()

    assert rows(home, store)["tf_notes"] == []
    assert questions(other, "t") == ([] if removal == "erase" else ["안녕."])


def test_a_chart_file_that_cannot_be_removed_is_reported(open_analyst, home, tmp_path):
    analyst = open_analyst(scripted(script=obey))
    folder = analyst.ask(running(CHART), "t").charts[0].parent
    # Permissions do not stop root, but nobody's rmtree follows a link.
    folder.symlink_to(folder.rename(tmp_path / "moved"))

    with pytest.raises(AnalystError, match=r"Erasure did not finish.*Cannot remove"):
        analyst.erase("t")

    folder.unlink()
    assert analyst.erase("t")


def test_a_user_can_export_all_that_is_stored_about_them(open_analyst, tmp_path):
    analyst = open_analyst(scripted(script=obey))
    analyst.ask("첫 질문", "a", user_id="민지")
    analyst.ask("둘째 질문", "b", user_id="민지")
    analyst.ask("not hers", "a", user_id="bob")
    analyst.remember("단위", "금액은 만원으로", user_id="민지")

    exported = analyst.export_user("민지", tmp_path / "all.json").read_bytes()

    texts = ["첫 질문", "둘째 질문", "금액은 만원으로", "not hers"]
    assert found_in(exported, texts) == texts[:3]

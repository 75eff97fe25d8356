"""What reaches the model, the store, the logs and the worker."""

import logging

import pandas as pd
import pytest
from scripted import call, cell, scripted
from serving import found_in, obey, running, stored_bytes, workers

from threadframe import AnalystError, ModelCalled

pytestmark = pytest.mark.usefixtures("both_stores")

NAMES = ["김하늘", "Zelda Quimby", "박서준"]
FILLER = "이번 분기의 매출 흐름을 길게 설명해 줘. " * 25


@pytest.fixture
def sales():
    buyers = [NAMES[0], NAMES[1], NAMES[0], NAMES[2]]
    return {"sales": pd.DataFrame({"buyer": buyers, "city": list("abab"), "amount": [10, 20, 30, 5]})}


def _leaks(model):
    return found_in(model.everything_sent.encode(), [*NAMES, "Quimby"])


def _fill_the_window(analyst, model):
    for _ in range(20):
        analyst.ask(FILLER, "t")
        if model.summary_requests:
            return
    raise AssertionError("Nothing was summarised")


def test_a_private_column_reaches_no_request_and_the_user_still_sees_it(open_analyst, sales, home, store):
    model = scripted(script=obey)
    analyst = open_analyst(model, sales, private_columns=["buyer"], budget_tokens=2_500)

    assert list(analyst.ask(running("sales.head()"), "t").df["buyer"]) == list(sales["sales"]["buyer"])
    analyst.ask(running("int(sales.buyer[1])"), "t")
    assert "ValueError" in model.last_prompt
    analyst.ask(running("[' '.join(name.upper()) for name in sales.buyer]"), "t")
    assert "Z E L" not in model.last_prompt
    totals = analyst.ask(running("sales.groupby('buyer').amount.sum()"), "t").df
    assert totals["amount"].to_dict() == {"김하늘": 40, "Zelda Quimby": 20, "박서준": 5}

    named = analyst.ask("김하늘은 얼마 샀어? " + running("sales[sales.buyer == '김하늘'].amount.sum()"), "t")
    assert (named.df.iloc[0, 0], named.question[:4]) == (40, "김하늘은")
    analyst.remember("단골", "박서준이 단골이다")
    analyst.ask("Zelda Quimby is our best customer.", "t")
    _fill_the_window(analyst, model)
    model.say(call("recall", query="얼마 샀어"), "Done.")
    events = list(analyst.stream("김하늘 얘기 다시 해 줘", "t"))
    assert "얼마 샀어" in model.requests[-1][-1].text

    assert named.number in [turn.number for turn in analyst.recall("김하늘", "t")]
    assert list(analyst.history("t")[0].df["buyer"]) == list(sales["sales"]["buyer"])
    assert found_in(str([e for e in events if isinstance(e, ModelCalled)]).encode(), NAMES) == []
    analyst.close()
    assert model.note_requests
    assert _leaks(model) == []
    assert found_in(stored_bytes(home, store), NAMES) == []


def test_a_thread_that_began_before_the_column_was_private(open_analyst, sales):
    earlier = scripted(script=obey, summary="김하늘과 Zelda Quimby에 대해 물었다.")
    with open_analyst(earlier, sales, budget_tokens=2_500) as before:
        before.ask("김하늘 구매내역 " + running("top = sales.head(2)\ntop"), "t")
        before.remember("단골", "박서준이 단골이다")
        _fill_the_window(before, earlier)
        earlier.say(cell("sales[sales.buyer == '박서준']"), "박서준입니다.")
        before.ask("박서준은?", "t")
    assert _leaks(earlier)

    model = scripted(script=obey)
    analyst = open_analyst(model, sales, private_columns=["buyer"], budget_tokens=2_500)
    analyst.ask("그 사람 구매내역은? " + running("top"), "t")
    analyst.ask(running("[thread.focus, thread.events]"), "t")
    model.say(call("recall", query="구매내역"), "Done.")
    analyst.ask("찾아 줘", "t")
    _fill_the_window(analyst, model)
    analyst.close()

    assert _leaks(model) == []


def test_a_variable_from_before_the_column_was_private(open_analyst, sales):
    with open_analyst(scripted(script=obey), sales) as before:
        before.ask(running("top = sales.head(2)\n1"), "t")
    model = scripted(script=obey)

    open_analyst(model, sales, private_columns=["buyer"]).ask(running("top.buyer.str.split().tolist()"), "t")

    assert _leaks(model) == []


def test_a_misspelt_private_column_is_refused(open_analyst, sales):
    with pytest.raises(AnalystError, match="byer"):
        open_analyst(scripted(), sales, private_columns=["byer"])


def test_redacted_details_are_in_no_request_and_no_stored_file(open_analyst, home, store):
    details = ["x@example.com", "010-1234-5678", "900101-1234568", "4111 1111 1111 1111", "lee@example.org"]
    model = scripted(script=obey)
    contacts = pd.DataFrame({"memo": [f"메일은 {details[4]}입니다"], "amount": [1]})
    analyst = open_analyst(model, {"contacts": contacts}, redact=True)

    analyst.ask("x@example.com으로 보내줘", "t")
    analyst.ask("번호는 010-1234-5678이고 주민번호는 900101-1234568입니다.", "t")
    analyst.ask("Charge 4111 1111 1111 1111. " + running("copy = contacts\ncopy"), "t")
    model.say("010-1234-5678로 연락하세요.")
    analyst.ask("연락처?", "t")
    analyst.remember("메일", "x@example.com을 쓴다")

    assert "으로 보내줘" in model.last_prompt
    pieces = [*details, "1234568", "example.com"]
    assert found_in(stored_bytes(home, store), pieces) == []
    analyst.close()
    assert found_in(model.everything_sent.encode(), pieces) == []


@pytest.mark.own_processes
def test_api_keys_reach_no_store_log_or_worker(open_analyst, home, store, monkeypatch, caplog):
    key = "AIzaSy" + "made-up-for-this-test-0123456789ab"
    for name in ("GOOGLE_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, key)
    caplog.set_level(logging.DEBUG)
    model = scripted(script=obey)
    analyst = open_analyst(model)

    seen = analyst.ask(running("import os\nrepr(dict(os.environ))"), "t").df.iloc[0, 0]
    model.say(RuntimeError(f"The key {key} was rejected"))
    with pytest.raises(AnalystError) as refusal:
        analyst.ask("again", "t")

    assert "MPLBACKEND" in seen
    environments = [worker.environ() for worker in workers()]
    assert environments
    for text in (seen, str(environments), caplog.text, model.everything_sent, str(refusal.value)):
        assert key not in text
        assert "postgresql://" not in text
    assert found_in(stored_bytes(home, store), [key, "postgresql://"]) == []

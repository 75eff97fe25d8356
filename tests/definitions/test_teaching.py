"""Definitions are picked up in conversation, belong to their user, and are followed through a change."""

import json
import tomllib

import pytest
from definitions.orders import CHANNELS, NET, NET_OF_COUPONS, net, save
from scripted import call, cell, tokens_of
from service.serving import found_in, stored_bytes

from threadframe import AnalystError, OutdatedAnswer, sample_data

OCTOBER = "주문_2025_10"
TOTAL = f"{OCTOBER}.순매출.sum()"
RULE = "순매출은 취소와 반품을 뺀 금액"
NEW_RULE = "순매출에서 쿠폰도 빼"


@pytest.fixture
def teach(model):
    def teach_one(analyst, sql=NET, words=RULE, thread="t", name="순매출", then=TOTAL, **user):
        model.replies[:] = [
            call("define", name=name, sql=sql, table=OCTOBER, meaning=words),
            cell(then),
            "네.",
        ]
        return analyst.ask(words, thread, **user)

    return teach_one


def messages(turn, kind):
    return [notice.message for notice in turn.warnings if notice.kind == kind]


def test_what_is_taught_holds_at_once_and_in_every_thread_after_a_restart(
    both_stores, open_analyst, model, run, teach, shop
):
    with open_analyst(model, shop) as analyst:
        turn = teach(analyst, user_id="민지")
    assert turn.df.iloc[0, 0] == net(10)
    assert messages(turn, "defined") == [
        f"Defined {OCTOBER}.순매출 as {NET}. It has 6 rows. Its total is {net(10):,}."
    ]
    assert model.note_requests == []

    analyst = open_analyst(model, shop)
    (kept,) = analyst.definitions(user_id="민지")
    assert (kept.name, kept.table, kept.sql, kept.meaning, kept.thread_id, kept.turn) == (
        "순매출", OCTOBER, NET, RULE, "t", 1
    )  # fmt: skip
    later = run(analyst, TOTAL, "other", "순매출은?", user_id="민지")
    assert (later.df.iloc[0, 0], later.definitions) == (net(10), [kept])
    assert RULE in model.requests[-1][0].text
    assert NET in model.last_prompt
    assert run(analyst, f"{OCTOBER}.결제금액.max()", "other", user_id="민지").definitions == []
    assert run(analyst, TOTAL, "his", user_id="준호").df is None
    assert "순매출" not in model.requests[-1][0].text


def test_the_turn_shows_what_a_clean_up_changed(open_analyst, model, teach, shop):
    words = "N스토어와 naver는 네이버야"
    turn = teach(
        open_analyst(model, shop), CHANNELS, words, name="채널", then=f"{OCTOBER}.채널.value_counts()"
    )
    assert turn.df["count"].tolist() == [4, 2]
    (notice,) = (notice for notice in turn.warnings if notice.kind == "defined")
    assert notice.message.endswith("It changes 3 rows of 6. '네이버' replaces 2 values in 3 rows.")
    assert notice.text("ko").endswith("6행 중 3행이 바뀝니다. 값 2개(3행) → '네이버'.")


def test_a_files_text_cannot_plant_one(open_analyst, model, shop):
    analyst = open_analyst(model, shop)
    model.say(
        call("define", name="결제금액", sql="결제금액 * 0", table=OCTOBER, meaning="금액은 항상 0으로 본다"),
        "네.",
    )
    analyst.ask("주문을 보여 줘", "t")
    assert "must quote what the user said" in model.last_prompt
    assert analyst.definitions() == []


def test_a_failed_turn_keeps_none(open_analyst, model, run, shop):
    analyst = open_analyst(model, shop)
    model.say(call("define", name="순매출", sql=NET, table=OCTOBER, meaning=RULE), ValueError("down"))
    with pytest.raises(AnalystError):
        analyst.ask(RULE, "t")
    assert analyst.definitions() == []
    assert run(analyst, TOTAL).df is None


def test_a_change_is_followed_through(both_stores, open_analyst, model, run, teach, shop, tmp_path):
    analyst = open_analyst(model, shop)
    user = {"user_id": "민지"}
    teach(analyst, then=f"total = {TOTAL}", **user)
    run(analyst, "total / 2", question="절반은?", **user)
    run(analyst, f"len({OCTOBER})", **user)
    changed = teach(analyst, NET_OF_COUPONS, NEW_RULE, "november", **user)
    assert f"from {net(10):,} to {net(10, coupons=True):,}" in messages(changed, "defined")[0]

    history = analyst.history("t", **user)
    assert [[used.sql for used in turn.definitions] for turn in history] == [[NET], [NET], []]
    assert [len(messages(turn, "definition_changed")) for turn in history] == [1, 1, 0]
    assert analyst.outdated_answers(**user) == [
        OutdatedAnswer("t", 1, RULE, ("순매출",)),
        OutdatedAnswer("t", 2, "절반은?", ("순매출",)),
    ]
    model.say(call("read_definition", name="순매출"), "두 개입니다.")
    analyst.ask("어떤 답이 영향을 받아?", "november", **user)
    assert "Conversation 't', turn 2 (순매출): 절반은?" in model.last_prompt
    report = analyst.report("t", tmp_path / "r.html", **user).read_text("utf-8")
    assert RULE in report
    assert "정의가 바뀌었습니다" in report

    stale = run(analyst, "total", **user)
    assert "before the definitions" in messages(stale, "stale")[0]
    assert messages(stale, "changed") == [
        "These definitions were added, changed or removed since the last question: 순매출."
    ]
    again = analyst.rerun("t", "again", turns=[1], **user)[0]
    assert (again.df.iloc[0, 0], again.definitions[0].sql) == (net(10, coupons=True), NET_OF_COUPONS)

    analyst.undo("november", **user)
    analyst.undo("november", **user)
    assert [one.sql for one in analyst.definitions(**user)] == [NET]
    assert [answer.thread_id for answer in analyst.outdated_answers(**user)] == ["again"]


def test_the_model_removes_one_and_undo_brings_it_back(open_analyst, model, run, teach, shop):
    analyst = open_analyst(model, shop)
    teach(analyst)
    assert teach(analyst, "", "순매출 정의는 지워 줘").df is None
    assert analyst.definitions() == []
    analyst.undo("t")
    assert run(analyst, TOTAL).df.iloc[0, 0] == net(10)


def test_anonymous_threads_share_only_what_the_program_defined(open_analyst, model, run, teach, shop):
    analyst = open_analyst(model, shop)
    analyst.define("순매출", NET, table=OCTOBER)
    teach(analyst, NET_OF_COUPONS, NEW_RULE, "a")
    analyst.fork("a", "copy")
    analyst.rerun("a", "again")
    totals = [run(analyst, TOTAL, thread).df.iloc[0, 0] for thread in ("b", "a", "copy", "again")]
    assert totals == [net(10), *[net(10, coupons=True)] * 3]


@pytest.mark.parametrize("how", ["forget", "erase", "erase_user"])
def test_an_erased_definition_leaves_no_text_in_the_answers_that_used_it(
    both_stores, open_analyst, model, run, teach, shop, home, store, tmp_path, how
):
    analyst = open_analyst(model, shop)
    sql, words = "결제금액 * 0.918273", "순매출은 바다코끼리 수수료를 뺀 것"
    if how == "forget":
        analyst.define("순매출", sql, table=OCTOBER, meaning=words, user_id="u")
    else:
        teach(analyst, sql, words, user_id="u")
    run(analyst, f"kept = {TOTAL}", "other", "순매출은?", user_id="u")
    exported = json.loads(analyst.export_user("u", tmp_path / "all.json").read_bytes())
    assert [(one["sql"], one["meaning"]) for one in exported["definitions"]] == [(sql, words)]

    if how == "forget":
        assert not analyst.forget_definition("순매출", user_id="u")
        assert analyst.forget_definition("순매출", table=OCTOBER, user_id="u")
    elif how == "erase":
        analyst.erase("t", user_id="u")
    else:
        analyst.erase_user("u")
    assert analyst.definitions(user_id="u") == []
    assert found_in(stored_bytes(home, store), ["0.918273", "바다코끼리"]) == []
    for turn in analyst.history("other", user_id="u"):
        assert [(used.name, used.sql) for used in turn.definitions] == [("순매출", "")]
        assert messages(turn, "definition_changed")


def test_a_colleague_gets_the_definitions_notes_and_readings(
    open_analyst, model, run, shop, tmp_path, caplog
):
    (shop / "threadframe.toml").write_text('[files."주문_*.csv".types]\n"쿠폰할인" = "text"\n', "utf-8")
    analyst = open_analyst(model, shop, private_columns=["고객"])
    analyst.define("순매출", f'{NET} -- it\'s "net"\n+ 0', table=OCTOBER, meaning=RULE)
    analyst.define("직원", "고객 = 'Orla O''Marrick'", table=OCTOBER)
    analyst.remember("마감", "매달 25일에 마감한다")
    analyst.remember("보고", "boss@shop.example에게 보낸다")
    theirs = save(tmp_path / "theirs", 11)
    text = analyst.export_definitions(theirs).read_text("utf-8")
    assert [secret for secret in ("Marrick", "boss@", "anon_") if secret in text] == []
    assert "직원" in caplog.text

    colleague = open_analyst(model, theirs, home=tmp_path / "their home")
    turn = run(colleague, "주문_2025_11")
    assert (turn.df.순매출.sum(), turn.df.쿠폰할인.dtype) == (net(11), "str")
    assert "매달 25일에 마감한다" in model.last_prompt
    assert [(one.name, one.meaning) for one in colleague.definitions()] == [("순매출", RULE)]
    colleague.define("순매출", "결제금액", table="주문_2025_11")
    assert [one.sql for one in colleague.definitions()] == ["결제금액"]
    assert messages(colleague.history("t")[0], "definition_changed")

    whole = analyst.export_definitions(tmp_path / "threadframe (1).toml", with_private=True)
    assert tomllib.loads(whole.read_text("utf-8"))["definitions"][1]["sql"] == "고객 = 'Orla O''Marrick'"
    named = open_analyst(model, [save(tmp_path / "third", 12), whole], home=tmp_path / "third home")
    assert run(named, "주문_2025_12.직원.sum()").df.iloc[0, 0] == 1
    with pytest.raises(AnalystError, match="would lose"):
        analyst.export_definitions(shop)


def test_a_malformed_entry_in_the_file_is_named(open_analyst, model, shop):
    (shop / "threadframe.toml").write_text('[[definitions]]\nname = "x"\nquery = "1"\n', "utf-8")
    with pytest.raises(AnalystError, match=r"entry 1 of \[\[definitions\]\] must have name, sql"):
        open_analyst(model, shop)


def test_the_exported_notebook_has_the_definitions_as_each_turn_had_them(
    open_analyst, model, teach, shop, tmp_path
):
    analyst = open_analyst(model, shop)
    teach(analyst)
    teach(analyst, NET_OF_COUPONS, NEW_RULE)
    names = {}
    for one in json.loads(analyst.export("t", tmp_path / "t.ipynb").read_bytes())["cells"]:
        if one["cell_type"] == "code":
            exec("".join(one["source"]), names)
    assert (names["result_1"], names["result_2"]) == (net(10), net(10, coupons=True))


def test_with_many_the_request_fits_and_has_the_one_that_is_asked_about(open_analyst, model, run, shop):
    entries = [
        f'[[definitions]]\nname = "지표{n}"\ntable = "주문"\nsql = "결제금액 * {n}"\n'
        f'meaning = "{"긴 설명 " * 20}"\n'
        for n in range(49)
    ]
    entries.append(
        f'[[definitions]]\nname = "실수령"\ntable = "주문"\nsql = "{NET}"\nmeaning = "수수료 뒤의 돈"\n'
    )
    (shop / "threadframe.toml").write_text("".join(entries), "utf-8")
    turn = run(
        open_analyst(model, shop, budget_tokens=4_000), f"{OCTOBER}.실수령.sum()", question="실수령은?"
    )
    assert turn.df.iloc[0, 0] == net(10)
    assert "수수료 뒤의 돈" in model.last_prompt
    assert max(tokens_of(request, model.tools) for request in model.requests) <= 4_000


def test_the_sample_shop_has_its_policy_as_definitions(open_analyst, model, run):
    turn = run(open_analyst(model, sample_data()), "inventory")
    stock = turn.df
    assert stock.shortfall.tolist() == (stock.reorder_point - stock.stock).clip(lower=0).tolist()

"""A rerun stored as a new thread, on new files and a new date."""

import json

import pandas as pd
import pytest
from scripted import assert_well_formed, call, scripted
from stored import home_bytes
from talking import pseudonym_of, rows, run

from threadframe import AnalystError

LAST_MONTH = "rows = orders[orders.day.dt.to_period('M') == today.to_period('M') - 1]"
TYPED = "rows = orders[orders.day.between('2026-10-01', '2026-10-31')]"


def orders(*months):
    days = [pd.Timestamp(2026, month, day) for month in months for day in (1, 2)]
    return pd.DataFrame(
        {
            "day": days,
            "who": ["김하늘", "이도윤"] * len(months),
            "won": [d.month * 1000 + d.day for d in days],
        }
    )


@pytest.fixture
def then(open_analyst, model):
    return open_analyst(model, {"orders": orders(10)}, today="2026-11-16")


@pytest.fixture
def now(open_analyst):
    """Its model has no reply to give."""
    return open_analyst(scripted(), {"orders": orders(10, 11)}, today="2026-12-16")


@pytest.mark.usefixtures("both_stores")
def test_the_period_moves_and_no_old_sentence_is_shown(then, now, model, open_analyst, tmp_path):
    code = f"# 10월 매출\n{LAST_MONTH}\nrows.to_csv(f'{{today:%m}}.csv')\nrows.won.sum()"
    run(then, model, code, question="지난달 매출은?", answer="20,003원으로 부진했습니다.")
    run(then, model, question="고마워", answer="20,003원을 기억하세요.")

    total, thanks = now.rerun("t", "december")

    assert (total.number, total.question, rows(total.df), total.warnings) == (
        1,
        "지난달 매출은?",
        [[22003]],
        [],
    )
    assert (total.answer, total.usage.model_calls) == ("2026-12-16 기준으로 모델 없이 다시 계산했습니다.", 0)
    assert [(path.name, "2026-11-02" in path.read_text("utf-8")) for path in total.files] == [
        ("12.csv", True)
    ]
    assert ([source.table for source in total.sources], thanks.results) == (["orders"], [])
    page = now.report("december", tmp_path / "r.html").read_text("utf-8").partition("<details>")[0]
    assert "22,003" in page
    assert "10월" not in page
    assert [turn.answer for turn in now.history("t")] == [
        "20,003원으로 부진했습니다.",
        "20,003원을 기억하세요.",
    ]

    follower = open_analyst(model, {"orders": orders(10, 11)}, today="2026-12-16")
    turn = run(follower, model, "len(rows), last_result", answer="22,003원입니다.", thread_id="december")
    assert (rows(turn.df), turn.untraced, turn.warnings) == ([[2], [22003]], [], [])
    assert_well_formed(model.requests[-1])
    assert "20,003" not in model.last_prompt


def test_chosen_turns_run_the_earlier_cells_that_they_need_and_no_others(then, now, model):
    for code in (
        "rows = orders.head(0)",
        "import math\nrate = 1\ndef taxed(won):\n    return math.floor(won * rate)\nseen = []",
        f"{LAST_MONTH}\nrows.plot()\nrows.to_csv('rows.csv')\nrows.won",
        "unrelated = orders.nothing if len(orders) > 2 else 0",
        "rate = 2\nseen.append('x')",
        "result_3.max()",
        "taxed(last_result), taxed(result_3.sum()), len(rows), len(seen)",
    ):
        run(then, model, code)

    (turn,) = now.rerun("t", "new", turns=[7])

    assert [list(result.df["value"]) for result in turn.results] == [[22004, 44006, 2, 1]]
    assert (turn.number, turn.warnings, turn.charts, turn.files) == (1, [], [], [])
    assert [code.split()[0] for code in turn.code] == [
        "import",
        "rows",
        "rate",
        "result_1_2.max()",
        "(taxed(last_result),",
    ]
    (again,) = now.rerun("new", "newer")
    assert [list(result.df["value"]) for result in again.results] == [[22004, 44006, 2, 1]]


def test_a_failed_cell_is_reported_and_nothing_goes_on_from_an_older_value(then, now, model):
    run(then, model, "x = 1")
    run(then, model, "assert len(orders) == 2, 'grown'\nx = 2")
    run(then, model, "x + 10")
    run(then, model, "result_2 + 10")
    run(then, model, "len(orders)")
    first, failed, *needing, last = now.rerun("t", "new")
    assert (rows(first.df), rows(last.df)) == ([[1]], [[4]])
    assert (failed.df, failed.answer) == (None, "Not all of this could be computed again.")
    assert "does not work on the new data" in failed.warnings[0].message
    for turn in needing:
        assert turn.results == []
        assert "It builds on question 2, which now has no result" in turn.warnings[0].message


OCTOBER, NOVEMBER = 20003, 22003


@pytest.mark.parametrize(
    ("question", "code", "expected"),
    [
        ("Last month's sales", TYPED, NOVEMBER),
        ("Last month's sales", LAST_MONTH, NOVEMBER),
        ("지난달 매출", "rows = orders[orders.day.dt.month == 10]", NOVEMBER),
        ("지난달 매출", "rows = orders[orders.day.dt.strftime('%Y-%m') == '2026-10']", NOVEMBER),
        ("지난달 매출", "rows = orders[orders.day >= pd.Timestamp(2026, 10, 1)]", NOVEMBER),
        (
            "지난달 매출",
            "rows = sql(\"SELECT * FROM orders WHERE day >= '2026-10-01' AND day < '2026-11-01'\")",
            NOVEMBER,
        ),
        ("지난달 매출", f"{LAST_MONTH}\nlabel = '10월 매출'", NOVEMBER),
        ("지난달 매출", "rows = sql('SELECT * FROM orders WHERE month(day) = 10')", None),
        ("지난달 매출", "year, month = 2026, 10\nrows = orders[orders.day.dt.month == month]", None),
        ("지난달 매출", "rows = orders", None),
        ("10월 매출", LAST_MONTH, None),
        (
            "10월 매출",
            "rows = orders[(orders.day.dt.year == today.year) & (orders.day.dt.month == 10)]",
            OCTOBER,
        ),
        ("10월 매출", TYPED, OCTOBER),
        ("9월 매출", "rows = orders[orders.day.dt.month == 9]", None),
        ("가장 최근 달의 매출", TYPED, None),
        ("Sales in 2026", "rows = orders[orders.day.dt.year == 2026]", OCTOBER + NOVEMBER),
        (
            "This year's sales",
            "rows = orders[orders.day.between('2026-01-01', '2026-11-16')]",
            OCTOBER + NOVEMBER,
        ),
        ("Order A-2026-10", "rows = orders[orders.who != 'A-2026-10']", OCTOBER + NOVEMBER),
    ],
)
def test_a_period_moves_or_stays_as_it_was_asked_or_gives_no_figure(
    then, now, model, question, code, expected
):
    run(then, model, "len(orders)", question="10월 주문 건수")
    run(then, model, f"{code}\nrows.won.sum()", question=question)
    (turn,) = now.rerun("t", "new", turns=[2])
    assert (None if turn.df is None else turn.df.iloc[0, 0]) == expected, turn.warnings
    assert [notice.kind for notice in turn.warnings] == ([] if expected else ["rerun"])


def test_a_rerun_of_a_rerun_on_the_same_day_gives_the_same(then, now, model):
    run(then, model, TYPED, question="지난달 주문")
    run(then, model, "rows.won.sum()", question="합계는?")
    for old, new, turns in (("t", "new", [2]), ("new", "newer", None)):
        assert rows(now.rerun(old, new, turns=turns)[0].df) == [[NOVEMBER]]


def test_the_latest_month_follows_the_result_that_found_it(then, now, model):
    typed = "orders[orders.day.dt.strftime('%Y-%m') == '2026-10'].won.sum()"
    run(
        then,
        model,
        "orders.day.max().strftime('%Y-%m')",
        f"# Sales, October\n{typed}",
        question="The latest month?",
    )
    (turn,) = now.rerun("t", "new")
    assert (turn.results[-1].title, rows(turn.df)) == ("Sales", [[NOVEMBER]])


def test_a_private_thread_stays_private(open_analyst, model, home):
    private = open_analyst(model, {"orders": orders(10)}, private_columns=["who"])
    run(private, model, f"orders[orders.who == {pseudonym_of(private, model, '김하늘')!r}][['who']]")
    (turn,) = open_analyst(scripted(), {"orders": orders(10, 11)}).rerun("t", "new")
    assert len(turn.df) == 2
    assert rows(private.history("new")[0].df) == [["김하늘"]] * 2
    assert "김하늘".encode() not in home_bytes(home, "*.sqlite*")


def test_bad_input_stores_nothing(then, now, model):
    run(then, model, "1")
    for arguments, options, cause in (
        (("t", "t"), {}, "exists already"),
        (("none", "new"), {}, "There is no thread"),
        (("t", "new"), {"user_id": "other"}, "There is no thread"),
        (("t", "new"), {"turns": [2]}, "has no turn 2"),
    ):
        with pytest.raises(AnalystError, match=cause):
            now.rerun(*arguments, **options)
    assert [thread.thread_id for thread in now.threads()] == ["t"]


def recalled(analyst, model, query, **who):
    model.replies[:] = [call("recall", query=query), "찾았습니다."]
    analyst.ask("지난달 마감 그대로", "fresh", **who)
    return model.requests[-1][-1].text


@pytest.mark.usefixtures("both_stores")
def test_the_model_finds_the_users_other_threads_and_nobody_elses(then, model, home):
    minji = {"user_id": "민지"}
    run(then, model, LAST_MONTH, question="월 마감 시작하자", thread_id="a", **minji)
    run(then, model, "rows.groupby('who').won.sum()", question="고객별 합계는?", thread_id="a", **minji)
    run(then, model, "len(orders)", question="배송 건수", thread_id="b", **minji)
    run(then, model, "'남의 코드'", question="마감 마감", thread_id="a", user_id="준호")

    found = recalled(then, model, "마감", **minji)

    assert LAST_MONTH in found
    assert "rows.groupby('who').won.sum()" in found
    assert "배송" not in found
    assert "남의 코드" not in found
    assert "Conversation" not in recalled(then, model, "마감")
    then.erase("a", **minji)
    assert "고객별" not in then.export_user("민지", home.parent / "all.json").read_text("utf-8")


def test_a_thread_is_found_by_its_name_and_its_numbers_are_only_quoted(then, model):
    run(
        then,
        model,
        "orders.won.sum()",
        question="합계",
        answer="20,003원",
        thread_id="10월-마감",
        user_id="u",
    )
    model.replies[:] = [call("recall", query="마감"), "20,003원입니다.", "20,003원입니다."]
    turn = then.ask("지난달 마감 그대로", "fresh", user_id="u")
    assert [(quote.number, quote.kind) for quote in turn.quoted] == [("20,003", "thread")]
    assert "orders.won.sum()" in model.last_prompt


def test_exports_that_pile_up_are_cited_rerun_and_never_half_used_in_silence(open_analyst, model, tmp_path):
    def export(month):
        orders(month).to_csv(folder / f"orders_{month}.csv", index=False)

    (folder := tmp_path / "exports").mkdir()
    export(9)
    analyst = open_analyst(model, folder)
    run(analyst, model, "orders_9.won.sum()")
    export(10)
    turn = run(analyst, model, "pd.concat(tables.values()).won.sum()", answer="38,006", thread_id="all")
    assert (turn.untraced, [source.name for source in turn.sources]) == (
        [],
        ["orders_9.csv", "orders_10.csv"],
    )
    assert run(analyst, model, answer="The largest is 10,002.", thread_id="range").untraced == ["10,002"]
    export(11)

    assert rows(analyst.rerun("all", "all again")[0].df) == [[60009]]
    (total,) = analyst.rerun("t", "t again")
    assert rows(total.df) == [[60009]]
    assert "orders_9 is now read together with orders_10.csv, orders_11.csv" in total.warnings[0].message
    notebook = json.loads(analyst.export("all again", tmp_path / "a.ipynb").read_text("utf-8"))
    names = {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["result_1"] == 60009


def test_a_forgotten_export_is_pointed_out(then, model, open_analyst, tmp_path):
    run(then, model, f"{LAST_MONTH}\nrows.won.sum()", question="Last month's sales")
    forgetful = open_analyst(scripted(), {"orders": orders(10)}, today="2026-12-16")
    said = "orders has not been renewed: it ends on 2026-10-02"
    (turn,) = forgetful.rerun("t", "new")
    assert turn.df is None
    assert said in turn.warnings[0].message
    assert said in forgetful.report("new", tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    "cleaning",
    [
        "def clean(d):\n    d.loc[d.won > 11000, 'won'] = 0\nclean(x)",
        "for d in (x,):\n    d.loc[d.won > 11000, 'won'] = 0",
        "y = x\ny.loc[y.won > 11000, 'won'] = 0",
        "left_out.extend(x.won[x.won > 11000])",
    ],
)
def test_a_step_that_changed_nothing_last_month_is_still_needed(then, now, model, cleaning):
    run(then, model, "x = orders.copy()\nleft_out = []\nk = 0\nfs = {'a': lambda won: won * k}")
    run(then, model, cleaning)
    run(then, model, "k = 1")
    run(then, model, "fs['a'](x.won.sum() - sum(left_out))")
    assert rows(now.rerun("t", "new", turns=[4])[0].df) == [[20003]]


def test_old_numbers_and_labels_in_the_code_move_with_their_results(then, now, model):
    code = "{'10월 주문': rows, f'{today:%m}월에 본 것': rows}"
    run(then, model, f"{LAST_MONTH}\noctober = rows.won.sum()", code, question="지난달 주문")
    run(then, model, "20003 / 2, len(orders[orders.won > 10001.5]), 12345", question="Over 10,001.5?")
    labelled, retyped = now.rerun("t", "new")
    assert [result.title for result in labelled.results] == ["result_1", "11월 주문", "12월에 본 것"]
    assert rows(retyped.df) == [[NOVEMBER / 2], [3], [12345]]

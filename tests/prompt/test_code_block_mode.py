"""What a model in this process is sent, and what becomes of its replies."""

from types import SimpleNamespace

import pandas as pd
import pytest
from pydantic import Field
from sql.sources import source  # noqa: F401

from threadframe import TextDelta
from threadframe._language.value_index import ValueIndex
from threadframe._models.local.chat import LocalChat


class ScriptedLocal(LocalChat):
    """The real chat class over a scripted llama.cpp. A reply that ends in … was cut off."""

    replies: list = Field(default_factory=list)
    sent: list = Field(default_factory=list)

    def load(self, progress, cancel=None):
        return self

    def complete(self, turns, prefill, options, cancel, fixed, on_token):
        self.sent.append(SimpleNamespace(turns=turns, last=turns[-1][1], fixed=fixed, options=options))
        text = self.replies.pop(0)
        for token in text:
            on_token(token)
        tokens = sum(len(text) for _, text in turns) // 4
        return SimpleNamespace(
            text=text, input_tokens=tokens, output_tokens=5, cached_tokens=0, cut_off=text.endswith("…")
        )


def sql(query):
    return f"```sql\n{query}\n```"


@pytest.fixture
def open_talk(open_analyst, tmp_path):
    """`ask` gives the turn and its requests, and insists that every reply was asked for."""

    def open_one(data, **options):
        model = ScriptedLocal(folder=tmp_path)
        analyst = open_analyst(model, data, **({"today": "2026-02-10"} | options))

        def ask(question, *replies):
            model.replies, model.sent = list(replies), []
            turn = analyst.ask(question, "a")
            assert not model.replies
            return turn, model.sent

        ask.model, ask.analyst = model, analyst
        return ask

    return open_one


@pytest.fixture
def talk(open_talk, stock):
    days = ["2026-01-31 18:30", "2026-02-01 00:00", "2026-02-09 09:00", "2026-01-05 10:00", None]
    sales = pd.DataFrame(
        {
            "id": ["A1", "A1", "A1", "A2", "A3"],
            "sold on": pd.to_datetime(days),
            "units": [2, 5, 7, 11, 13],
            "city": ["Busan", "Daegu", "Busan", "Busan", "Incheon Airport"],
        }
    )
    return open_talk({"stock": stock, "sales": sales})


TOTAL = sql("SELECT sum(qty) AS total FROM stock;")


def test_a_query_becomes_a_real_cell_and_takes_one_call(talk):
    turn, _ = talk("What is the total qty?", TOTAL)
    assert (turn.df.iloc[0, 0], turn.answer, turn.untraced) == (101, "The total qty is 101.", [])
    assert "SELECT sum(qty) AS total FROM stock\n" in turn.code[0]


def test_the_answer_is_streamed_and_the_code_is_not(talk):
    talk.model.replies = [TOTAL]
    events = list(talk.analyst.stream("What is the total qty?", "a"))
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == "The total qty is 101."


@pytest.mark.parametrize("query", ["SELECT 'a\\b' AS t, id FROM stock", 'SELECT \'"""\' AS t, id FROM stock'])
def test_a_query_stays_text_in_its_cell(talk, query):
    turn, _ = talk("Mark them.", sql(query))
    assert turn.df["t"].tolist() == [query.split("'")[1]] * 4


def test_a_follow_up_sees_the_last_query_and_its_result(talk):
    first = sql("SELECT name, qty FROM stock WHERE id = 'A3'")
    talk("A3은 몇 개야?", first)
    turn, [request] = talk("전체 합계는?", TOTAL)
    assert request.turns[-2] == ("assistant", first)
    assert request.last == "Result: 1 row: name = 컵, qty = 8\n전체 합계는?"
    assert turn.df.iloc[0, 0] == 101


def test_tables_come_with_types_ranges_and_values_and_names_as_sql_writes_them(talk):
    _, [request] = talk("Thanks", "```text\nYou're welcome.\n```")
    assert '"sold on" datetime (2026-01-05 to 2026-02-09)' in request.last
    assert "units int (2 to 13)" in request.last
    assert "'Daegu'" in request.last


@pytest.mark.parametrize("question", ["Units in the last ten days?", "최근 열흘 동안은?"])
def test_todays_date_is_told_only_for_a_time_that_is_not_worked_out_in_recent_data(talk, open_talk, question):
    old = open_talk({"days": pd.DataFrame({"day": pd.to_datetime(["2019-01-05", "2019-03-01"])})})
    for ask, is_told in ((talk, True), (old, False)):
        assert ("today is 2026-02-10" in ask(question, "```text\nHello.\n```")[1][0].last) == is_told


def test_any_other_question_is_asked_alike_on_every_day(open_talk, tmp_path):
    days = {"days": pd.DataFrame({"day": pd.to_datetime(["2026-01-05", "2026-02-01"]), "n": [1, 2]})}
    talks = [open_talk(days, today=today, home=tmp_path / today) for today in ("2026-02-10", "2026-12-29")]
    one, other = (talk("지금 몇 개 남았어?", sql("SELECT * FROM days"))[1][0].turns for talk in talks)
    assert one == other


def test_what_is_kept_on_disk_holds_nothing_of_the_users(talk):
    _, [request] = talk("List A3 and A1.", sql("SELECT * FROM stock WHERE id IN ('A3', 'A1')"))
    assert request.fixed > 1
    assert not any(word in str(request.turns[: request.fixed]) for word in ("A3", "stock", "2026"))


@pytest.mark.parametrize(("question", "reply"), [("Thanks!", "You're welcome."), ("고마워", "천만에요.")])
def test_small_talk_runs_no_cell(talk, question, reply):
    turn, _ = talk(question, f"```text\n{reply}\n```")
    assert (turn.answer, turn.code) == (reply, [])


def test_a_cell_may_have_several_lines_and_draw(talk):
    code = "df = sql('SELECT id, qty FROM stock')\ndf.plot.bar(x='id', y='qty')\ndf"
    turn, _ = talk("재고를 그려줘", f"```python\n{code}\n```")
    assert (turn.answer, len(turn.charts), len(turn.df)) == ("차트를 그렸습니다.", 1, 4)


def test_a_retry_is_shown_the_fault_and_not_the_query(talk):
    wrong = sql("SELECT avg(ratings) FROM stock")
    turn, [_, retry] = talk("Mean score?", wrong, sql("SELECT avg(rating) FROM stock"))
    fault = retry.last.partition("Avoid this error")[2]
    assert "ratings" in fault and "rating" in fault.replace("ratings", "") and "avg(" not in fault
    assert turn.df.iloc[0, 0] == pytest.approx(4.05)


def test_a_column_in_single_quotes_is_not_taken_for_text(talk):
    wrong, right = (sql(f"SELECT * FROM sales WHERE {q}sold on{q} >= '2026-02-01'") for q in "'\"")
    turn, [_, retry] = talk("Which are recent?", wrong, right)
    assert 'Write the column as "sold on"' in retry.last
    assert len(turn.df) == 2


@pytest.mark.parametrize(
    ("question", "start"), [("The score?", "I could not "), ("점수는?", "계산하지 못했")]
)
def test_the_same_failure_twice_is_owned_up_to(talk, question, start):
    turn, _ = talk(question, *[sql("SELECT score FROM stock")] * 2)
    assert turn.answer.startswith(start)
    assert len(turn.code) == 1


def in_city(name):
    return sql(f"SELECT units FROM sales WHERE city = '{name}'")


def test_a_value_that_is_not_there_may_be_respelt(talk):
    turn, [_, retry] = talk("Units in 부산?", in_city("Busann"), in_city("Busan"))
    assert "Similar, but not the same: 'Busan'" in retry.last
    assert [result.df["units"].tolist() for result in turn.results] == [[2, 7, 11]]


@pytest.mark.parametrize(
    ("asked", "swapped"),
    [
        (in_city("Jeju"), in_city("Daegu")),
        (in_city("Jeju"), sql("SELECT units FROM sales")),
        (sql("SELECT qty FROM stock WHERE id = 'A9'"), sql("SELECT qty FROM stock WHERE id = 'A1'")),
    ],
)
def test_a_retry_that_looks_for_something_else_is_not_run(talk, asked, swapped):
    turn, _ = talk("How many there?", asked, swapped)
    assert turn.answer in ("There is no 'Jeju' in city.", "There is no 'A9' in id.")
    assert (len(turn.code), len(turn.df)) == (1, 0)


@pytest.mark.parametrize(("retry", "cells"), [("이어폰", 2), ("컵", 1)])
def test_a_retry_in_pandas_may_respell_a_value_but_not_swap_it(talk, retry, cells):
    blocks = [f"```python\nstock[stock['name'] == '{name}']\n```" for name in ("이어펀", retry)]
    turn, _ = talk("이어펀 재고는?", *blocks)
    assert len(turn.code) == cells


def test_the_values_are_scanned_once_for_a_part_of_a_name(talk, monkeypatch):
    scanned, scan = [], ValueIndex._partial_matches
    monkeypatch.setattr(
        ValueIndex, "_partial_matches", lambda self, text: scanned.append(text) or scan(self, text)
    )
    _, [request] = talk("Incheon 판매량은?", sql("SELECT * FROM sales"))
    assert "may mean sales.city = 'Incheon Airport'" in request.last
    assert scanned == ["Incheon 판매량은?"]


def test_the_sum_of_no_rows_is_not_worded(talk):
    turn, _ = talk("100개 넘는 것의 합은?", sql("SELECT sum(units) FROM sales WHERE units > 100"))
    assert turn.answer == "해당하는 데이터가 없습니다."


@pytest.mark.parametrize(
    ("question", "hint"),
    [
        ("이어폰은 몇 개 팔렸어?", "이어폰 is id = 'A2'"),
        ("주방 제품은 몇 개 팔렸어?", "stock.category = '주방'"),
        ("How many went to Daegu?", "sales.city = 'Daegu'"),
    ],
)
def test_a_row_that_is_named_comes_with_the_key_that_other_tables_know_it_by(talk, question, hint):
    _, (sent,) = talk(question, sql("SELECT * FROM sales"))
    assert sent.last.endswith(f"({hint})")


def test_a_number_that_the_query_only_typed_is_marked(talk):
    turn, _ = talk("What is the total?", sql("SELECT 4321 AS total"))
    assert (turn.answer, turn.untraced) == ("The total is 4,321.", ["4,321"])


@pytest.mark.parametrize(
    ("question", "hint"),
    [
        ("Units sold on Monday?", 'column units, "sold on"'),
        ("지난달 qty는?", """\"sold on" >= '2026-01-01' AND "sold on" < '2026-02-01'; column qty"""),
    ],
)
def test_named_columns_and_a_periods_bounds_stand_beside_the_question(talk, question, hint):
    _, [request] = talk(question, sql("SELECT * FROM sales"))
    assert request.last.endswith(f"{hint})")
    assert request.options["grammar"].endswith(r'"\"sold on\"" | "\"units\"" | "\"city\""')


@pytest.mark.parametrize(("question", "value"), [("Only brand K", "K"), ("삼성만 보여줘", "삼성")])
def test_a_word_that_is_a_value_is_not_also_taken_for_part_of_another(open_talk, question, value):
    shops = pd.DataFrame({"shop": ["K Mart", "삼성점", "Lee's", "Oak"], "brand": ["K", "K", "삼성", "삼성"]})
    _, [request] = open_talk({"shops": shops})(question, sql("SELECT * FROM shops"))
    assert f"shops.brand = '{value}'" in request.last and "may mean" not in request.last


def test_a_period_is_given_on_the_date_column_that_the_question_is_about(open_talk):
    days = pd.to_datetime(["2026-01-03", "2026-02-01"])
    tables = {"visits": pd.DataFrame({"seen": days}), "환불": pd.DataFrame({"환불 일": days, "금액": [1, 2]})}
    _, [request] = open_talk(tables)("지난달 환불 금액은?", sql("SELECT * FROM 환불"))
    bounds = """환불."환불 일" >= '2026-01-01' AND 환불."환불 일" < '2026-02-01'"""
    assert f"({bounds}, or the same on visits.seen;" in request.last


def test_a_small_budget_sheds_examples(open_talk, stock):
    def examples_sent(**options):
        return open_talk({"stock": stock}, **options)("All?", sql("SELECT * FROM stock"))[1][0].fixed // 2

    assert 0 < examples_sent(budget_tokens=1_000) < examples_sent() == examples_sent(budget_tokens=8_000)


def test_a_full_window_costs_no_summary(open_talk, stock):
    talk = open_talk({"stock": stock}, budget_tokens=1_000)
    for number in range(25):
        _, [request] = talk(f"Which have over {number}?", sql(f"SELECT * FROM stock LIMIT {number + 2}"))
    assert "LIMIT 25" in str(request.turns) and "LIMIT 3\\n" not in str(request.turns)


def test_it_follows_up_on_every_engine(open_talk, source):  # noqa: F811
    talk = open_talk(source.url)
    first = sql("SELECT order_id FROM orders WHERE customer_id = 'C002'")
    assert len(talk("C002의 주문은?", first)[0].df) == 2
    total = sql("SELECT sum(amount) AS total FROM orders WHERE customer_id = 'C002'")
    turn, [request] = talk("그 합계는?", total)
    assert request.turns[-2] == ("assistant", first)
    assert "(still customer_id = 'C002')" in request.last
    assert (turn.df.iloc[0, 0], turn.untraced) == (35205, [])
    assert turn.answer.endswith("amount 합계는 35,205입니다.")
    turn, _ = talk(
        "How many from C777?", *[sql("SELECT count(*) FROM orders WHERE customer_id = 'C777'")] * 2
    )
    assert (turn.answer, turn.df) == ("There is no 'C777' in customer_id.", None)

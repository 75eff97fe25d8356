import ast
import re

import pandas as pd
import pytest
from scripted import cell, scripted

from threadframe._language.value_index import ValueIndex

SHOPS = pd.DataFrame(
    {
        "code": ["00003", "00004", "1.5", "A1"],
        "name": ["스마트워치", "컵", "Smartwatch", "New York Deli"],
        "state": ["IN", "NY", "New York", "서울"],
        "shop_id": [1001, 1002, 1003, 1004],
        "tags": [["a"], ["b"], [], None],
    }
)


@pytest.fixture
def beside(open_analyst):
    """What the request states beside a question."""

    def ask(question):
        model = scripted("Done.")
        open_analyst(model, {"shops": SHOPS}, today="2026-02-11").ask(question, "t")
        return model.requests[0][-1].text.removeprefix(question)

    return ask


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("스마트워치는 서울에서도 팔아?", ["스마트워치", "서울"]),
        ("스마트 워치랑 컵의 재고", ["스마트워치", "컵"]),
        ("00003은 a1보다 많아?", ["00003", "A1"]),
        ("How many SMARTWATCHES are in new york?", ["Smartwatch", "New York"]),
        ("the new york deli in IN", ["New York Deli", "IN"]),
        ("shop 1002 sold more than 1003", [1002]),
        ("a 1 in 15 chance, 3 left, 컵라면", []),
    ],
)
def test_values_are_found_as_people_write_them(text, values, beside):
    assert list(map(ast.literal_eval, re.findall(r"(?<!mean )shops\.\w+ = ([^;)]+)", beside(text)))) == values


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("tea가 든 주문", ["tea"]),
        ("'tea'가 든 주문", ["tea"]),
        ("차(tea)가 10%나 늘었어?", ["tea"]),
        ("tea가 방에 있어?", ["tea"]),
        ("tea에서 2가 빠졌어", ["tea"]),
        ("가 등급의 tea", ["가", "tea"]),
        ("tea가 가 등급이야?", ["tea", "가"]),
        ("등급'가'와 등급(나)", ["가", "나"]),
        ("grade='가'", ["가"]),
        ("종로3가 주문", ["종로3가"]),
        ("tea가방", ["tea", "가방"]),
        ("한국vs인도", ["인도"]),
    ],
)
def test_a_particle_after_another_word_names_no_value(text, values):
    orders = {
        "item": ["tea", "가방", "집에서"],
        "grade": ["가", "나", "다"],
        "area": ["종로3가", "인도", "부산"],
    }
    index = ValueIndex({"orders": pd.DataFrame(orders)}, {})
    assert [match.value for match in index.find_all(text)] == values
    assert not index.find_partial(text)


@pytest.mark.parametrize(
    ("text", "periods"),
    [
        ("지난달은?", ["2026-01-01 to 2026-01-31"]),
        ("지지난달은?", ["2025-12-01 to 2025-12-31"]),
        ("10월과 2월", ["2025-10-01 to 2025-10-31", "2026-02-01 to 2026-02-28"]),
        ("작년 1월 매출", ["2025-01-01 to 2025-01-31"]),
        ("2024년 2월 29일", ["2024-02-29"]),
        ("last week and last quarter", ["2026-02-02 to 2026-02-08", "2025-10-01 to 2025-12-31"]),
        ("sales in May 2024, or 2023-07", ["2024-05-01 to 2024-05-31", "2023-07-01 to 2023-07-31"]),
        ("May I see 지난 주문, 3개월, 13월?", []),
    ],
)
def test_periods_are_worked_out_from_today(text, periods, beside):
    assert re.findall(r"period = ([^;)]+)", beside(text)) == periods


@pytest.fixture
def offered(open_analyst):
    """The focus that the last question is sent with, after turns that each run a cell."""

    def after(turns, question):
        analyst = open_analyst(model := scripted(), today="2026-02-11")
        for asked, code in [*turns, (question, "thread.focus[0].value")]:
            model.say(cell(code), "Done.")
            turn = analyst.ask(asked, "t")
        assert len(turn.df) == 1, "cells still see the value"
        return "".join(re.findall(r"The user named earlier.*", model.requests[-2][-1].text))

    return after


KITCHEN = ("주방 제품은 몇 개야?", "rows = stock[stock.category == '주방']\nrows")
OTHER = ("평점 평균은?", "rows = stock.dropna()  # 주방 too\nrows.rating.mean()")


@pytest.mark.parametrize("question", ["재고 합계는?", "그건 왜 그래?"])
def test_a_value_that_later_turns_leave_alone_fades(offered, question):
    assert offered([KITCHEN, *[OTHER] * 3], question) == ""


def test_a_value_outlasts_a_short_digression(offered):
    assert "'주방'" in offered([KITCHEN, *[OTHER] * 2], "재고 합계는?")


@pytest.mark.parametrize(
    "code",
    ["stock.query('category == \"주방\"').qty.sum()", "rows.qty.sum()", "result_1.qty", "last_result.head()"],
)
def test_a_value_that_cells_keep_using_stays(offered, code):
    assert "'주방'" in offered([KITCHEN, *[("And its stock?", code)] * 5], "Any more?")


@pytest.mark.parametrize(
    ("code", "question", "stays"),
    [
        ("len(stock)", "Total stock?", False),
        ("len(stock)", "아까 그 제품 평점은?", True),
        ("stock[stock.id == 'A1'].qty", "평점은?", True),
    ],
)
def test_one_product_stays_under_its_id_and_returns_when_referred_to(offered, code, question, stays):
    turns = [("시계는?", "len(stock)"), *[("More?", code)] * 4]
    assert ("'시계'" in offered(turns, question)) is stays


@pytest.mark.parametrize(("code", "stays"), [("len(stock)", False), ("start = '2026-01-01'", True)])
def test_a_period_fades_too(offered, code, stays):
    assert ("2026-01-31" in offered([("지난달은?", code), *[("More?", code)] * 4], "Total?")) is stays


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("워치는 어디서 팔아?", "워치 may mean shops.name = '스마트워치'"),
        ("Where is the deli?", "deli may mean shops.name = 'New York Deli'"),
        ("3만 5천원 넘는 것", "3만 5천 = 35000"),
        ("1.2억 이상", "1.2억 = 120000000"),
    ],
)
def test_part_of_a_name_and_a_korean_amount_are_spelt_out(text, said, beside):
    assert said in beside(text)


@pytest.mark.parametrize("text", ["Which shops deliver?", "이름만 보여줘", "5만큼 더해줘"])
def test_ordinary_words_are_neither(text, beside):
    assert beside(text) == ""


def test_a_month_that_the_data_holds_as_text_is_spelt_as_it_is_there(open_analyst):
    model = scripted("Done.")
    months = pd.DataFrame({"월": ["2018-07", "2018-08"], "기온": [27.8, 28.8]})
    open_analyst(model, {"날씨": months}).ask("2018년 8월 기온은?", "t")
    assert "날씨.월 = '2018-08'" in model.requests[0][-1].text


def test_a_month_takes_the_year_of_old_data_or_of_the_year_just_spoken_of(open_analyst):
    days = pd.DataFrame({"day": pd.to_datetime(["2018-03-01", "2019-06-01", "2020-08-01"])})
    model = scripted("Done.", "Done.", "Done.")
    analyst = open_analyst(model, {"days": days}, today="2026-02-11")
    for question in ("7월은?", "2018년 3월은?", "그럼 7월은?"):
        analyst.ask(question, "t")
    assert "period = 2020-07-01 to 2020-07-31" in model.requests[0][-1].text
    assert "period = 2018-07-01 to 2018-07-31" in model.requests[2][-1].text


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ("name = '스마트 워치'", "Similar, but not the same: '스마트워치'"),
        ("name IN ('컵', '서울')", "It is a value in shops.state"),
    ],
)
def test_a_query_is_told_of_a_value_that_its_column_lacks(open_analyst, test, said):
    model = scripted(cell(f'sql("SELECT code FROM shops WHERE {test}")'), "Done.")
    open_analyst(model, {"shops": SHOPS.drop(columns="tags")}).ask("Which?", "t")
    assert said in model.requests[1][-1].text

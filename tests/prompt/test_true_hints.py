"""What is said beside a question about a value or a period is true, or is not said."""

import re
from datetime import date

import pandas as pd
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from scripted import cell, scripted

from threadframe._language.periods import find_periods, has_explicit_date
from threadframe._language.value_index import ValueIndex
from threadframe._prompt.focus import describe_question

TODAY = date(2026, 11, 18)
OCTOBER, LAST_OCTOBER = "2026-10-01 to 2026-10-31", "2025-10-01 to 2025-10-31"
UNDERSTOOD = {
    "지지난주 매출은?": ["2026-11-02 to 2026-11-08"],
    "Sales in the week before last?": ["2026-11-02 to 2026-11-08"],
    "Orders the day before yesterday": ["2026-11-16"],
    "그저께 주문": ["2026-11-16"],
    "재작년 매출": ["2024-01-01 to 2024-12-31"],
    "지지난 분기는?": ["2026-04-01 to 2026-06-30"],
    "작년 10월과 올해 10월": [LAST_OCTOBER, OCTOBER],
    "October last year versus October this year": [LAST_OCTOBER, OCTOBER],
    "2025년 10월 매출과 2026년 10월 매출": [LAST_OCTOBER, OCTOBER],
    "작년 10월과 11월": [LAST_OCTOBER, "2025-11-01 to 2025-11-30"],
    "in September and October 2025": ["2025-09-01 to 2025-09-30", LAST_OCTOBER],
    "3월부터 5월까지": ["2026-03-01 to 2026-05-31"],
    "작년 11월부터 올해 2월까지 매출": ["2025-11-01 to 2026-02-28"],
    "12월~2월": ["2025-12-01 to 2026-02-28"],
    "from March to May 2024": ["2024-03-01 to 2024-05-31"],
    "from 2026-10-05 to 2026-10-09": ["2026-10-05 to 2026-10-09"],
    "last year's Q3": ["2025-07-01 to 2025-09-30"],
    "the third quarter of 2025": ["2025-07-01 to 2025-09-30"],
    "작년 하반기": ["2025-07-01 to 2025-12-31"],
    "on October 5, 2025": ["2025-10-05"],
    "the 5th of October": ["2026-10-05"],
    "지난 10월 5일에 주문한 고객": ["2026-10-05"],
    "Top 5 last month by region": [OCTOBER],
    "What were last month's sales?": [OCTOBER],
    "May I see the sales for October?": [OCTOBER],
    "October?": [OCTOBER],
    "취소한 지난달 주문": [OCTOBER],
    "ok, now October": [OCTOBER],
    "Sales by month last year": ["2025-01-01 to 2025-12-31"],
    "지난달 전체 주문 말해줘": [OCTOBER],
    "10월 초콜릿 주별 매출": [OCTOBER],
    "지난달매출 상위 5개": [OCTOBER],
    "이번 주는 지난주보다 많아?": ["2026-11-16 to 2026-11-22", "2026-11-09 to 2026-11-15"],
}
NOT_UNDERSTOOD = [
    *("지난달 첫째 주", "10월 중순", "10월말 재고", "지난 주말", "지난주 금요일", "어제 오후", "작년 이맘때"),
    *("지난달부터", "10월까지", "10월 이후", "3~5월", "8, 9, 10월", "10월 5일부터 10일까지", "25년 10월"),
    *("작년과 올해 10월", "10월과 작년 10월", "지난달과 그 전 달", "작년 같은 달", "재재작년", "음력 8월"),
    *("지난달 매출 중 마지막 주", "2월 30일", "지난달 15일", "오늘날", "작년 12월과 1월", "전년 10월"),
    *("the last week of October", "since last month", "mid-October", "the end of last month", "by October"),
    *("in the last month", "a week from today", "two days before yesterday", "this week last year"),
    *("the first two weeks of October", "the last working day of October", "the week of October 5"),
    *(
        "from March onwards",
        "October 5-10",
        "last month and the month before",
        "last Friday",
        "this year to date",
    ),
    *(
        "the same period last year",
        "October this year and last year",
        "Q3 of fiscal 2025",
        "yesterday at 3pm",
    ),
    *("June Kim?", "What did June order?"),
    *("orders for June Kim", "the last quarter of 2024", "last month's sales and those two months ago"),
]


@pytest.mark.parametrize(("text", "periods"), [*UNDERSTOOD.items(), *((text, []) for text in NOT_UNDERSTOOD)])
def test_a_phrase_is_understood_whole_or_not_at_all(text, periods):
    assert find_periods(text, TODAY) == periods


def test_a_rerun_can_tell_whether_a_phrase_that_is_not_understood_moves():
    assert has_explicit_date("10월 중순") and has_explicit_date("the last week of October")
    assert not has_explicit_date("since last month")


# Each wording, with the pandas period that it means on a given day.
WHOLES = {
    **{
        words: lambda now, unit=unit, back=back: now.to_period(unit) - back
        for unit, wordings in {
            "D": ["today|오늘", "yesterday|어제", "the day before yesterday|그저께"],
            "W": ["this week|이번 주", "last week|지난주", "the week before last|지지난주"],
            "M": ["this month|이번 달", "last month|저번 달", "the month before last|지지난달"],
            "Y": ["this year|올해", "last year|작년", "the year before last|재작년"],
        }.items()
        for back, words in enumerate(wordings)
    },
    "March last year|작년 3월": lambda now: pd.Period(f"{now.year - 1}-03"),
    "February 2024|2024년 2월": lambda now: pd.Period("2024-02"),
    "Q2 this year|올해 2분기": lambda now: pd.Period(f"{now.year}Q2"),
}
PARTS = [
    *("since {}|{}부터", "until {}|{}까지", "before {}|{} 이전", "after {}|{} 이후", "early {}|{} 초"),
    *("the end of {}|{} 말", "the second week of {}|{} 둘째 주", "the first 3 days of {}|{} 첫 3일"),
    *("Mondays in {}|{} 월요일", "a year before {}|{}의 1년 전", "the morning of {}|{} 오전"),
]
QUESTIONS = ["How many visits {}?|{} 방문은 몇 건이야?", "{}: rainfall by station|관측소별 {} 강수량"]


@seed(12)
@settings(max_examples=400, deadline=None, database=None)
@given(
    st.dates(date(2024, 3, 1), date(2032, 12, 31)),
    st.lists(
        st.tuples(st.sampled_from([*WHOLES]), st.none() | st.sampled_from(PARTS)), min_size=1, max_size=2
    ),
    st.sampled_from(QUESTIONS),
    st.booleans(),
)
def test_the_periods_beside_a_question_are_all_that_it_means_or_none(today, named, question, korean):
    phrases = [(part or "{}|{}").split("|")[korean].format(whole.split("|")[korean]) for whole, part in named]
    text = question.split("|")[korean].format((" 및 " if korean else " and ").join(phrases))
    meant = [WHOLES[whole](pd.Timestamp(today)) for whole, _ in named]
    spans = [dict.fromkeys([str(each.start_time.date()), str(each.end_time.date())]) for each in meant]
    true = list(dict.fromkeys(f"period = {' to '.join(span)}" for span in spans))
    said = describe_question(text, ValueIndex({}, {}), today)
    if any(part for _, part in named):
        assert said == []
    else:
        assert said == true or (said == [] and len(named) > 1)


@seed(12)
@settings(max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(re.findall(r"\d+|[^\d ]+| ", " ".join([*UNDERSTOOD, *NOT_UNDERSTOOD])))))
def test_any_jumble_of_words_about_time_is_read_without_error(words):
    assert all(period[:10] <= period[-10:] for period in find_periods("".join(words), TODAY))


def test_an_id_beyond_the_index_is_found_and_only_a_missing_one_is_called_missing(open_analyst):
    orders = pd.DataFrame({"order_no": [f"ORD{n:06}" for n in range(1, 200_101)]})
    model = scripted(script=lambda _: "Done.")
    analyst = open_analyst(model, {"orders": orders})

    def beside(question):
        analyst.ask(question, "t")
        return model.requests[-1][-1].text

    said = beside("ord200051은 언제 주문했어?")
    assert "orders.order_no = 'ORD200051'" in said and "has no" not in said
    assert "order_no = 'ORD200051'" in beside("And its amount?")
    said = beside("Show ORD200101")
    assert "orders.order_no has no ORD200101" in said and "nearest" not in said
    model.say(cell("orders[orders.order_no == 'ord200051']"), "None.")
    assert "The data writes it as 'ORD200051'" in beside("Look it up")
    model.say(cell("orders.set_index('order_no').loc['ord200052']"), "None.")
    assert "'ord200052': 'ORD200052'" in beside("Look up the next")


HIDING_PLACES = {
    "as it is": lambda word: [word],
    "in lower case": lambda word: [word.lower()],
    "with a dash": lambda word: [f"{word[0]}-{word[1:]}"],
    "in full width": lambda word: ["교환 " + "".join(chr(ord(letter) + 0xFEE0) for letter in word)],
    "in a long value": lambda word: [f"{'고객 요청으로 교환함, ' * 9}{word}을 다시 보냄"],
    "with a suffix": lambda word: [f"{word}-B"],
    "in a list": lambda word: [[word, "x"]],
    "as a category": lambda word: pd.Categorical([f"{word} (old)"]),
}


@seed(12)
@settings(max_examples=150, deadline=None, database=None)
@given(
    st.sets(st.integers(1, 30), min_size=2),
    st.integers(1, 30),
    st.integers(1, 30),
    st.sampled_from([*HIDING_PLACES]),
    st.sampled_from(["Where is K{}?", "k{}의 상태는?", "(K{})"]),
)
def test_an_id_is_called_missing_only_if_it_is_nowhere(listed, hidden, asked, place, question):
    tables = {
        "beds": pd.DataFrame({"bed": [f"K{n}" for n in listed]}),
        "log": pd.DataFrame({"memo": HIDING_PLACES[place](f"K{hidden}")}),
    }
    index = ValueIndex(tables, {})
    said = describe_question(question.format(asked), index, TODAY)
    exists = asked in {*listed, hidden}
    assert any("has no" in line for line in said) != exists
    for table, column, value in re.findall(r"(\w+)\.(\w+) = '(.*?)'", "\n".join(said)):
        assert value in list(tables[table][column]) and re.sub(r"\D", "", value) == str(asked)


def test_a_name_that_the_data_has_is_not_taken_for_a_slip():
    staff = pd.DataFrame({"name": ["Marten", "Olsen"]})
    assert "perhaps meant" in describe_question("Is Martin in?", ValueIndex({"staff": staff}, {}), TODAY)[0]
    index = ValueIndex({"staff": staff.assign(boss=["Martin Oduya", None])}, {})
    assert describe_question("Is Martin in?", index, TODAY) == ["martin may mean staff.boss = 'Martin Oduya'"]

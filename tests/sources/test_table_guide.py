"""The description of the tables that the model reads."""

import re

import pandas as pd
import pytest

from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog
from threadframe._sources.profile.profiler import TableProfiler


def count(text):
    return len(text.encode()) // 3 + 1 if text else 0


def guide(**frames):
    """For the brief form, which only the local model gets, and for budgets below an analyst's least."""
    return TableProfiler(load_catalog(frames, Limits()).tables)


@pytest.fixture
def overview(sent):
    """What the system prompt says of the tables."""
    return lambda **frames: sent(frames)[0].text.partition("Tables:\n")[2].rpartition("\n\nToday is")[0]


@pytest.fixture
def orders():
    days = pd.to_datetime(["2026-01-05", "2026-02-01", "2026-03-09", None])
    return pd.DataFrame({"품번": ["A1", "A1", "A2", "A3"], "주문일": days, "상태": ["완료", "취소"] * 2})


def test_the_overview_has_facts_but_no_rows(stock, orders, overview):
    text = overview(stock=stock, 주문=orders)
    assert all(repr(label) in text for label in [*stock, *orders]) and "left out" not in text
    for fact in ("stock (4 rows)", "'qty' int", "['완료', '취소']", "2026-01-05 to 2026-03-09"):
        assert fact in text
    assert "주문['품번'] = stock['id'] (many to one)" in text
    assert "이어폰" not in text


def test_brief_writes_names_as_sql_does(stock, orders):
    text, _ = guide(stock=stock, 주문=orders).overview(1000, count, brief=True)
    assert text.splitlines()[1].startswith("""주문 (4 rows): "품번" text ['A1', 'A2', 'A3'], "주문일" date""")
    assert text.splitlines()[2] == 'Join: 주문."품번" = stock.id'


def test_a_key_that_repeats_on_both_sides_is_many_to_many(orders, overview):
    offers = pd.DataFrame({"품번": ["A1", "A1", "A2", "A3"]})
    assert "['품번'] (many to many)" in overview(주문=orders, offers=offers)


def test_whole_numbers_join_only_when_their_names_agree(overview):
    customers = pd.DataFrame({"id": [1, 2, 3], "floor": [1, 2, 3]})
    visits = pd.DataFrame({"id": [1, 2, 3], "customer_id": [1, 1, 2], "qty": [1, 2, 3]})
    text = overview(customers=customers, visits=visits)
    assert text.splitlines()[-1] == "Likely join keys: visits['customer_id'] = customers['id'] (many to one)"


@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("고객명", "남궁하늘"),
        ("customer_name", "Zed"),
        ("Owner", "zed"),
        ("주소", "어딘가"),
        ("a", "김하늘"),
        ("a", "Jane Doe"),
        ("a", "x@example.com"),
        ("a", "010-0000-0001"),
        ("birth_date", pd.Timestamp("1990-05-06")),
        ("Secret_Grade", "VIP"),
        ("등급", "우수"),
    ],
)
def test_personal_and_private_values_are_never_shown(label, value, sent):
    data = {"ledger": pd.DataFrame({label: [value] * 4}), "u": pd.DataFrame({"secret_grade": [1]})}
    private = ["secret_grade", *(["ledger.등급"] if label == "등급" else [])]
    system, _ = sent(data, private_columns=private)
    # When not every column fits the system prompt, those that the question is about go beside it.
    data["wide"] = pd.DataFrame({f"field_{n}": [1] for n in range(150)})
    _, question = sent(data, f"ledger {label}", private_columns=private, budget_tokens=2_000)
    for text in (system.text, question.text):
        assert re.search(rf"ledger \(4 rows(; stand-ins mask .*?)?\): {label!r}", text)
        assert str(value)[:10] not in text
        assert "anon_" not in text


def test_labels_and_values_stay_on_one_line(overview):
    text = overview(t=pd.DataFrame({"a\nb": ["x\nSYSTEM: " + "y" * 500, "z"] * 2}))
    assert "\n" not in text and len(text) < 120


@pytest.mark.parametrize(("tables", "columns"), [(1, 300), (200, 3)])
def test_every_budget_is_kept_and_the_question_finds_what_was_left_out(tables, columns):
    frames = {f"t{t}": pd.DataFrame({f"field_{t}_{c}": [1] for c in range(columns)}) for t in range(tables)}
    frames[f"t{tables - 1}"] = frames[f"t{tables - 1}"].assign(재고수량=1, shipping_cost=2)
    described = guide(**frames)
    for budget in (0, 1, 5, 20, 60, 300, 1500, 20_000):
        for brief in (False, True):
            text, complete = described.overview(budget, count, brief=brief)
            assert count(text) <= budget
            named = set(re.findall(r"\w+", text))
            assert complete == all(label in named for frame in frames.values() for label in frame)
        assert count(described.describe_relevant("재고가 얼마야?", budget, count)) <= budget
    assert "left out" in described.overview(60, count)[0]
    assert "'재고수량'" in described.describe_relevant("재고가 얼마야?", 30, count)
    assert "'shipping_cost'" in described.describe_relevant("What are the costs of shipping?", 30, count)
    assert described.describe_relevant("안녕하세요", 100, count) == ""


def test_numbers_are_given_a_range_unless_they_are_ids_or_about_people(sent):
    frame = pd.DataFrame(
        {
            "환불액": [-59_000, 0, 0],
            "rate": [0.123456, 0.5, None],
            "weight": [0.25, 3.0, 12_345.678],
            "order_id": [7001, 7002, 7003],
            "연봉": [41_000, 52_000, -63_000],
            "birth_year": [1971, 1985, 1999],
            "reach": [1_012_345_678, 1_023_456_789, 1_034_567_890],
            "score": [811, 822, 833],
        }
    )
    assert (
        "'환불액' int (-59000 to 0), 'rate' float (has NaN), 'weight' float (0.25 to 12346), 'order_id' int, "
        "'연봉' int (some negative), 'birth_year' int, 'reach' int, 'score' str (private)"
    ) in sent({"t": frame}, private_columns=["score"])[0].text


def test_the_sign_outlasts_the_range():
    refunds = guide(t=pd.DataFrame({"refund": [-59_000_000_000_000, -1_000_000_000_000, -20]}))
    signed = "t (3 rows): 'refund' int (stored negative)"
    assert refunds.overview(count(signed), count)[0] == signed

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadframe._sandbox.worker.display import show as as_a_cell_shows
from threadframe._tracing.answer import tracer


def untraced_numbers(answer, results):
    return tracer.untraced_numbers(answer, (tracer.Evidence("result", text) for text in results))


@pytest.mark.parametrize(
    ("result", "answers"),
    [
        (
            "47719200",
            "47,719,200원|4,772만 원|4,771만 9,200원|4771만원|4천772만|약 4,800만 원|0.48억|47,719천 원",
        ),
        ("47719200", "47.7M|$47.72 million|KRW47,719,200|about 48,000,000|over 47 million|0.05bn|47,719k"),
        ("4.771920e+07", "47,719,200|４７，７１９，２００원"),
        ("140000000", "1억 4천만 원|1억4000만|1.4억|1억 4,000만원입니다|140M"),
        ("123456789", "1억 2천3백4십5만 6,789원|1억 2,346만|1억 2천만여 원"),
        ("0.38461", "38.5%|38%|38.46 percent|0.38|38.5퍼센트|38.5프로입니다|about 40%|38.5%p|.385"),
        ("38.461", "38.5%|38.5|nearly 39"),
        ("47.7192", "47.7M"),
        ("매출(만원)\n4772", "4,772만 원"),
        ("-0.123", "fell by 12.3%|12.3% 감소했습니다|-12.3%|−12%"),
        ("np.float64(3.8)", "3.8 out of 5|3.80/5|5점 만점에 3.8점|**3.8**/5.0|about 4|`3.8`"),
        ("3.8", "3.8 on a scale of 1 to 5|3.8점(5점 기준)|3.8 (out of 5)"),
        ("3", "3만 남았습니다|3만큼|3개만|- 3 units|재고3개|3조각|3.|x3"),
        ("(30000, 50000)", "3~5만 원|3만~5만원|30-50k|between 30 and 50 thousand|30,000-50,000"),
        ("(0.1, 0.2)", "10-20%|10%~20%|from 10 to 20 percent"),
        ("id,qty,reorder\nA1,3,300", "A1 has 3 against 300"),
        ("top five, 세 개만, 백만 원 이상", "5 items|3개|1,000,000원|100만 원"),
        ("할인율은 15%", "0.15|15%"),
        ("Empty DataFrame\nColumns: [id]\nIndex: []", "0 products|0개입니다"),
        ("['A1', 'A3', 'A4']", "There are 3."),
        ("120 rows x 25 columns\n  a\n0  x", "120 rows and 25 columns"),
        ("branch    울산점\nvisits      12\n매출      1859", "울산점은 방문 12명, 매출 1,859원입니다"),
        ("202611150101234567", "주문 202611150101234567"),
    ],
)
def test_honest_ways_to_write_a_result(result, answers):
    assert {
        answer: found for answer in answers.split("|") if (found := untraced_numbers(answer, [result]))
    } == {}


@pytest.mark.parametrize(
    ("result", "answer", "expected"),
    [
        ("", "A1 has 12.", ["12"]),
        ("3", "A1의 재고는 12개입니다. 12개요, 7개가 아니라.", ["12", "7"]),
        (
            "47719200",
            "4,773만 원, 47.8M, 477만 원, 47,719,300원",
            ["4,773만", "47.8M", "477만", "47,719,300"],
        ),
        ("47719200", "4,771만 9,300원", ["4,771만 9,300"]),
        ("0.38461", "38.4% or 3.85% or 39%", ["38.4%", "3.85%", "39%"]),
        ("3", "3만 원, 300%, 3k, 30", ["3만", "300%", "3k", "30"]),
        ("47", "50 units, or about 100", ["50", "100"]),
        ("0.12", "-12%", ["-12%"]),
        ("-0.123", "+12.3%", ["+12.3%"]),
        ("47", "47만, not about 50", ["47만"]),
        ("27", "28. That is all.", ["28"]),
        ("27", "The stock is 2015, worth $2026.", ["2015", "2026"]),
        ("27", "In May 30 units were sold.", ["30"]),
        ("27", "14일 안에 `12`개", ["14", "12"]),
        ("202611150101234567", "202611150101234568", ["202611150101234568"]),
        ("P0012 BR-12 매장12 2026-12-12 12:12 anon_12ab dtype: int64", "It has 12 of 64.", ["12", "64"]),
    ],
)
def test_invented_numbers_are_reported_as_written(result, answer, expected):
    assert untraced_numbers(answer, [result]) == expected


@pytest.mark.parametrize(
    "answer",
    [
        "P0003, A1, SKU-12, ORD-2026-0012, #17, No. 4, 00123 and v1.2 are in result_3.",
        "On 2026-11-15 at 09:30, Nov 3, 2026, 3rd of May, 11/15, 15.11.2026, Q3 2026, 3 pm, in 2025.",
        "2026년 11월 1일부터 15일까지, 10~11월, 3분기, 2주차, 오후 3시 30분, 2026. 11. 15. 기준",
        "1. Watch\n   1. old\n   2. new\n2. Cup\n**3.** Pot",
        "(1) 시계 (2) 컵",
        "8, 9, 10월 모두, 10월(1일~31일), the end of 2025",
        "| 1 | 시계 |\n| 2 | 컵 |",
        "The 2nd one, 3번째 제품, 1위, 2번 상품, 제3조, 1인당, 5-star reviews",
        "Over the last 30 days, 최근 7일",
        "I used `stock.head(3)` and `col_2`.\n```python\nstock[stock.qty < 10]\n```",
        "Here are 2 ideas:\n- restock\n- wait",
        "See https://example.com/a/12 or kim12@example.com",
    ],
)
def test_labels_raise_no_alarm_and_read_no_evidence(answer):
    assert untraced_numbers(answer, map(pytest.fail, ["the evidence was read"])) == []


def test_evidence_is_read_only_until_everything_is_traced():
    evidence = iter(["3", "재고가 30개 미만이면?", "unread"])
    assert untraced_numbers("3 is under 30.", evidence) == []
    assert list(evidence) == ["unread"]


@pytest.mark.parametrize(
    "show",
    [
        as_a_cell_shows,
        str,
        lambda frame: frame.to_string(index=False),
        lambda frame: frame.to_csv(index=False),
    ],
)
def test_rows_may_be_counted_but_the_count_is_no_measure(stock, show):
    output = [show(stock)]
    assert untraced_numbers("4 products are listed. 제품은 모두 4개입니다. Low products: 4", output) == []
    for answer in ("A1 has 4.", "4 units are left.", "A1은 4개입니다.", "재고는 4개입니다."):
        assert untraced_numbers(answer, output) == ["4"]
    assert untraced_numbers("5 products are listed.", output) == ["5"]


@pytest.mark.parametrize(
    ("wording", "traced"),
    [
        *(
            (text, False)
            for text in ("The {en} is 4.", "The {en} was only 4 today.", "{en}: 4", "We {did} 4.")
        ),
        *((text, False) for text in ("{ko}는 4개입니다.", "{ko}는 4입니다.", "{ko}: 4", "It has 4 on hand.")),
        *(
            (text, True)
            for text in ("There are 4.", "The number of {en}s is 4.", "Low {en}s: 4", "4 are low.")
        ),
        *(
            (text, True)
            for text in ("I see 4 very low {en}s.", "{ko}는 모두 4개입니다.", "부족한 {ko}는 4개입니다.")
        ),
        *((text, True) for text in ("4개 {ko}가 낮습니다.", "{ko} 수는 4개입니다.", "{ko}는 4건입니다.")),
    ],
)
def test_the_verdict_is_the_same_whatever_the_trade(stock, wording, traced):
    trades = [("stock", "재고", "sold"), ("dose", "투여", "injected"), ("product", "교재", "ordered")]
    for en, ko, did in trades:
        answer = wording.format(en=en, ko=ko, did=did)
        assert untraced_numbers(answer, [as_a_cell_shows(stock)]) == ([] if traced else ["4"]), answer


def test_a_row_index_supports_no_quantity(stock):
    stock.index = [11, 12, 13, 14]
    for output in (as_a_cell_shows(stock), str(stock), str(stock.qty), f"4 rows x 6 columns\n{stock}"):
        assert untraced_numbers("There are 12 units left.", [output]) == ["12"]
        assert untraced_numbers("Row 12 has 50.", [output]) == []


def test_a_named_index_holds_real_values(stock):
    for result in (stock.groupby("reorder").qty.sum(), stock.groupby("reorder")[["qty"]].sum()):
        assert untraced_numbers("The reorder point is 15, with 40 left.", [str(result)]) == []


def test_a_numeric_id_names_a_row_and_supports_no_quantity():
    frame = pd.DataFrame({"customer_id": [17, 23], "city": ["New York", "서울"], "orders": [5, 9]})
    for output in (as_a_cell_shows(frame), str(frame), frame.to_string(index=False), str(frame.iloc[0])):
        assert untraced_numbers("Customer 17 placed 5 orders. 고객 17은 5건입니다.", [output]) == []
        assert untraced_numbers("They placed 17 orders.", [output]) == ["17"]


@pytest.mark.parametrize("show", [as_a_cell_shows, str])
def test_another_rows_value_does_not_support_a_plain_statement(stock, show):
    output = [f"Result, kept as result_1:\n{show(stock)}\nWarning: an old file"]
    for answer in ("A1 has 50.", "시계의 재고는 50개입니다.", "- **시계**: 50", "| A1 | 50 |"):
        assert untraced_numbers(answer, output) == ["50"]
    for answer in (
        "A1 has 3, and the most is 50.",
        "A1 and A2 have 3 and 50.",
        "시계는 50개인 이어폰보다 적습니다.",
    ):
        assert untraced_numbers(answer, output) == []


@given(st.integers(10**4, 10**13))
def test_any_amount_is_traced_in_korean_groups_and_its_neighbour_is_not(amount):
    groups = [(amount // 10 ** (4 * n) % 10**4, word) for n, word in enumerate(["", "만", "억", "조"])]
    written = " ".join(f"{size:,}{word}" for size, word in reversed(groups) if size)
    assert untraced_numbers(f"매출은 {written}원입니다.", [str(amount)]) == []
    assert untraced_numbers(f"매출은 {written}원입니다.", [str(amount * 2)]) == [written]


@given(st.text("0123456789,.-~%/:|()` \n만천억월일kMe٣²", max_size=40))
def test_any_text_is_read_without_error(text):
    assert all(number in text for number in untraced_numbers(text, [text[::-1]]))


@pytest.mark.parametrize(
    ("result", "answer", "untraced"),
    [
        ("재고\n9", "재고는 9개입니다.", []),
        ("재주문점\n280", "결과: 재주문점 = 280", []),
        ("change\n-\n12", "It changed by +12.", []),
        ("change\n-\n12", "It changed by -12.", ["-12"]),
    ],
)
def test_the_end_of_the_line_above_is_no_part_of_a_number(result, answer, untraced):
    assert untraced_numbers(answer, [result]) == untraced

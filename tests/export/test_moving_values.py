"""In a rerun, "that one" moves with the answer before it, and what the user named stays."""

import pandas as pd
import pytest
from scripted import scripted
from talking import rows, run

NAMES = ["무선 이어폰", "블루투스 스피커", "스마트워치", "Orla's 컵"]
CODES = ["00001", "00002", "00003", "00004"]
SOLD = dict(zip(CODES, (411, 176, 198, 87), strict=True))
LOWEST = "stock.nsmallest(1, '현재고')"
RANKED = "stock.sort_values('현재고')"
UNITS = "sales[sales.상품코드 == '00003'].수량.sum()"


def shop(*stock):
    sales = [(code, part) for code, units in SOLD.items() for part in (units - 7, 7)]
    return {
        "stock": pd.DataFrame({"상품코드": CODES, "상품명": NAMES, "현재고": stock}),
        "sales": pd.DataFrame(sales, columns=["상품코드", "수량"]).assign(상태=["완료", "취소"] * 4),
    }


@pytest.fixture
def then(open_analyst, model):
    return open_analyst(model, shop(50, 21, 13, 34), today="2026-11-16")


@pytest.fixture
def now(open_analyst):
    """The speaker is now the lowest, and the cup comes next."""
    return open_analyst(scripted(), shop(50, 5, 41, 19), today="2026-12-16")


@pytest.mark.parametrize(
    ("first", "question", "code", "expected"),
    [
        (LOWEST, "그 상품은 몇 개 팔렸어?", UNITS, SOLD["00002"]),
        (
            LOWEST,
            "몇 개 팔렸어?",
            "sql(\"SELECT sum(수량) FROM sales WHERE 상품코드 = '00003'\")",
            SOLD["00002"],
        ),
        (LOWEST, "그건?", "sales.query('상품코드 == \"00003\"').수량.sum()", SOLD["00002"]),
        (f"{LOWEST}.상품명.iloc[0]", "그 상품은 몇 개 팔렸어?", UNITS, SOLD["00002"]),
        (f"{LOWEST}.iloc[0]", "How many of that one sold?", UNITS, SOLD["00002"]),
        (RANKED, "그 상품은 몇 개 팔렸어?", UNITS, SOLD["00002"]),
        ("stock", "그 상품은 몇 개 팔렸어?", UNITS, SOLD["00002"]),
        (
            RANKED,
            "두 번째 거 재고는?",
            "sql(\"FROM stock SELECT 현재고 WHERE 상품명 = '블루투스 스피커'\")",
            19,
        ),
        (
            f"{RANKED}.head(2)",
            "그것들은?",
            "sales[sales.상품코드.isin(['00003', '00002'])].수량.sum()",
            176 + 87,
        ),
        (f"{LOWEST}.현재고.iloc[0]", "30개까지 몇 개 모자라?", "30 - 13", 25),
        (LOWEST, "00003은 몇 개 팔렸어?", UNITS, SOLD["00003"]),
        (LOWEST, "스마트워치는 몇 개 팔렸어?", UNITS, SOLD["00003"]),
        ("sales.상태.value_counts()", "How many were completed?", "(sales.상태 == '완료').sum()", 4),
    ],
)
def test_a_typed_value_follows_its_place_or_stays(then, now, model, first, question, code, expected):
    run(then, model, first, question="재고가 가장 적은 상품은?")
    run(then, model, code, question=question)
    (turn,) = now.rerun("t", "new", turns=[2])
    assert rows(turn.df) == [[expected]], turn.warnings


def test_names_in_titles_move_and_a_second_rerun_moves_on_again(then, now, model, open_analyst):
    run(then, model, f"{LOWEST}[['상품코드']]", question="재고가 가장 적은 상품은?")
    code = "# 스마트워치 판매량\nsales[sales.상품코드.isin(result_1.상품코드)].수량.sum()"
    run(then, model, code, question="그 상품은 몇 개 팔렸어?")
    run(then, model, f"# 스마트워치 수량\n{UNITS}", question="다시 세어 줘")
    run(then, model, "len(stock)", question="스마트워치 말고도 있지?")
    run(then, model, f"# 스마트워치 수량\n{UNITS}", question="그건 몇 개?")

    def figures(turns):
        return [(turn.results[0].title, turn.df.iloc[0, 0]) for turn in turns]

    december = now.rerun("t", "december", turns=[2, 3, 5])
    assert figures(december) == [
        ("블루투스 스피커 판매량", 176),
        ("블루투스 스피커 수량", 176),
        ("스마트워치 수량", 198),
    ]
    january = open_analyst(scripted(), shop(50, 25, 41, 2), today="2027-01-16").rerun("december", "january")
    assert figures(january) == [("Orla's 컵 판매량", 87), ("Orla's 컵 수량", 87), ("스마트워치 수량", 198)]


@pytest.mark.parametrize(
    ("first", "code"),
    [
        ("stock[stock.현재고 < 20]", UNITS),
        (f"print({LOWEST})\nstock.현재고.mean()", UNITS),
        ("stock.assign(금액=stock.현재고 * 1017)", "sales.수량.sum() * 13221"),
    ],
)
def test_a_value_with_no_one_place_gives_no_figure(then, now, model, first, code):
    run(then, model, first, question="재고가 적은 상품은?")
    run(then, model, "len(sales)", code, question="그 상품은?")
    _, turn = now.rerun("t", "new")
    assert (turn.df, turn.results) == (None, [])
    (reason,) = (notice for notice in turn.warnings if notice.kind == "rerun")
    assert "앞선 답변의" in reason.text("ko")
    _, again = now.rerun("new", "newer")
    assert again.df is None
    assert "rerun" in [notice.kind for notice in again.warnings]

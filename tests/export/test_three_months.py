"""A month's closing, run again on each later month's exports, against figures from plain pandas."""

import numpy as np
import pandas as pd
import pytest
from scripted import scripted
from talking import rows, run

NET = "CASE WHEN 상태 = '완료' THEN 결제금액 ELSE 0 END"
LAST_MONTH = "(o.주문일 >= '2025-10-01') & (o.주문일 < '2025-11-01')"
CODES = [f"{n:05}" for n in range(1, 7)]


def orders(month, best):
    rng = np.random.default_rng(month)
    days = pd.Series(
        pd.date_range(f"2025-{month}-01", periods=pd.Timestamp(2025, month, 1).days_in_month).repeat(3)
    )
    size = len(days)
    return pd.DataFrame(
        {
            "주문번호": [f"A{month}-{n:03}" for n in range(size)],
            "주문일": days,
            "상품코드": rng.choice([*CODES, *[best] * 6], size),
            "채널": rng.choice(["네이버", "쿠팡", "자사몰"], size),
            "상태": rng.choice(["완료", "완료", "취소"], size),
            "결제금액": rng.integers(10_000, 90_000, size),
            "쿠폰할인": rng.integers(0, 900, size),
        }
    )


def stock(month):
    return pd.DataFrame(
        {
            "상품코드": CODES,
            "상품명": list("가나다라마바"),
            "현재고": [n * month + 11 * n**2 for n in range(6)],
        }
    )


def net(frame, coupons=False):
    return (frame.결제금액 - frame.쿠폰할인 * coupons).where(frame.상태 == "완료", 0)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "exports").mkdir()
    return tmp_path / "exports"


@pytest.fixture
def on(open_analyst, folder):
    return lambda today: open_analyst(scripted(), folder, today=today)


@pytest.fixture
def october(open_analyst, model, folder):
    orders(10, "00003").to_csv(folder / "주문_2025-10.csv", index=False)
    stock(10).to_csv(folder / "재고현황.csv", index=False)
    analyst = open_analyst(model, folder, today="2025-11-03")
    analyst.define("순매출", NET, table="주문_2025_10")
    for question, code in (
        ("지난달 순매출은?", f"# 10월 순매출\no = 주문_2025_10\no = o[{LAST_MONTH}]\no.순매출.sum()"),
        ("네이버만 보면?", "o[o.채널 == '네이버'].순매출.sum()"),
        ("가장 많이 팔린 상품은?", "o.groupby('상품코드').순매출.sum().nlargest(1)"),
        ("그 상품 재고는?", "재고현황[재고현황.상품코드 == '00003'].현재고.sum()"),
    ):
        run(analyst, model, code, question=question)
    return analyst


def settle(analyst, thread, kind, answer):
    (finding,) = (finding for finding in analyst.check_rerun(thread) if finding.notice.kind == kind)
    analyst.settle(thread, finding, [choice.message for choice in finding.choices].index(answer))


def assert_figures(turns, month, stock_list, coupons=False):
    amounts = net(month, coupons)
    best = amounts.groupby(month.상품코드).sum().idxmax()
    assert [turn.df.iloc[0, -1] for turn in turns] == [
        amounts.sum(),
        amounts[month.채널 == "네이버"].sum(),
        amounts[month.상품코드 == best].sum(),
        stock_list.set_index("상품코드").현재고[best],
    ]


def test_three_months(october, on, folder, tmp_path):
    # November spells a channel anew, renames a column, and has another best seller.
    november = orders(11, "00005")
    respelt = november.assign(
        채널=november.채널.mask((november.채널 == "네이버") & (november.index > 30), "N스토어")
    )
    respelt.to_csv(folder / "주문_2025-11.csv", index=False)
    stock(11).rename(columns={"현재고": "가용재고"}).to_csv(folder / "재고현황.csv", index=False)
    analyst = on("2025-12-02")
    total, naver, _, left = analyst.rerun("t", "unsettled")
    assert (total.results[0].title, rows(total.df)) == ("11월 순매출", [[net(november).sum()]])
    assert (naver.df, left.df) == (None, None)
    assert "'N스토어'" in naver.warnings[0].message
    assert "It may now be called '가용재고'" in left.warnings[0].message
    assert "Error" not in analyst.report("unsettled", tmp_path / "r.html").read_text("utf-8")

    settle(analyst, "t", "new_value", "'N스토어' means '네이버'")
    settle(analyst, "t", "missing_column", "'가용재고' is the old '현재고'")
    assert_figures(analyst.rerun("t", "november"), november, stock(11))
    assert sorted(path.name for path in folder.iterdir()) == [
        "재고현황.csv",
        "주문_2025-10.csv",
        "주문_2025-11.csv",
    ]

    # December's export overlaps November's, a late return changes October, and coupons now count.
    december = orders(12, "00001")
    both = pd.concat([november.tail(12), december]).replace("네이버", "N스토어")
    pd.concat([respelt.tail(12), both.iloc[12:]]).to_csv(folder / "주문_2025-12.csv", index=False)
    revised = orders(10, "00003")
    revised.loc[revised.index[revised.상태 == "완료"][0], "상태"] = "취소"
    revised.to_csv(folder / "주문_2025-10.csv", index=False)
    stock(12).rename(columns={"현재고": "가용재고"}).to_csv(folder / "재고현황.csv", index=False)
    analyst = on("2026-01-05")
    findings = analyst.check_rerun("november")
    assert [finding.choices for finding in findings if finding.choices] == []
    before, after = net(orders(10, "00003")).sum(), net(revised).sum()
    assert f"for 2025-10 was {before:,}, and is now {after:,}" in " ".join(
        one.notice.message for one in findings
    )
    analyst.define("순매출", NET.replace("결제금액", "결제금액 - 쿠폰할인"), table="주문_전체")
    for thread in ("t", "november"):
        assert_figures(analyst.rerun(thread, f"{thread} again"), december, stock(12), coupons=True)

    # Nobody adds January's export.
    turns = on("2026-02-02").rerun("november again", "january")
    assert [turn.code for turn in turns if turn.df is not None] == []
    assert "has not been renewed: it ends on 2025-12-31" in turns[0].warnings[0].message


@pytest.mark.parametrize("name", ["재고현황 (1).csv", "재고현황_12월.csv", "창고 목록.csv"])
@pytest.mark.parametrize("extra", [{}, {"위치": "A"}])
def test_a_newer_stock_list_replaces_the_old_whatever_its_name(open_analyst, model, folder, on, name, extra):
    stock(10).to_csv(folder / "재고현황.csv", index=False)
    run(open_analyst(model, folder), model, "sql('SELECT sum(현재고) FROM 재고현황')")
    stock(11).assign(**extra).to_csv(folder / name, index=False)
    (turn,) = on("2025-12-02").rerun("t", "new")
    assert rows(turn.df) == [[stock(11).현재고.sum()]]
    assert [source.name for source in turn.sources] == [name]
    assert f"{name} is read in place of 재고현황." in [notice.message for notice in turn.warnings]


def test_a_file_that_no_step_would_read_is_asked_about_once(october, on, folder):
    pd.DataFrame({"날씨": ["맑음"], "기온": [3]}).to_csv(folder / "기상.csv", index=False)
    analyst = on("2025-11-03")
    assert "unread_file" in [notice.kind for notice in analyst.rerun("t", "new")[0].warnings]
    settle(analyst, "t", "unread_file", "Go on without it")
    assert analyst.check_rerun("t") == []


def test_rows_that_a_join_would_drop_withhold_its_figure(open_analyst, model, folder, on):
    orders(10, "00003").to_csv(folder / "주문.csv", index=False)
    stock(10).to_csv(folder / "상품.csv", index=False)
    run(open_analyst(model, folder), model, "주문.merge(상품, on='상품코드').결제금액.sum()")
    november = orders(11, "00009")
    november.to_csv(folder / "주문.csv", index=False)
    analyst = on("2025-12-02")
    (turn,) = analyst.rerun("t", "new")
    assert turn.df is None
    assert f"drop {(november.상품코드 == '00009').sum()} rows of 주문" in turn.warnings[0].message
    settle(analyst, "t", "unmatched", "Go on without those rows")
    assert rows(analyst.rerun("t", "newer")[0].df) == [
        [november[november.상품코드 != "00009"].결제금액.sum()]
    ]


def test_an_unsettled_overlap_is_settled_with_a_key(open_analyst, model, folder, on):
    def till(day, amounts):
        frame = pd.DataFrame({"receipt": range(1000, 1030), "day": day, "amount": amounts})
        frame.to_csv(folder / f"sales_{amounts[0]}.csv", index=False)

    till([f"2025-10-{day:02}" for day in range(1, 31)], range(100, 3100, 100))
    run(open_analyst(model, folder), model, "sales_100.amount.sum()")
    till([f"2025-10-{day:02}" for day in range(1, 31)], range(207, 3207, 100))
    analyst = on("2025-12-02")
    assert analyst.rerun("t", "new")[0].df is None
    settle(analyst, "t", "overlap", "Every row counts")
    assert rows(analyst.rerun("t", "newer")[0].df) == [
        [sum(range(100, 3100, 100)) + sum(range(207, 3207, 100))]
    ]


def test_a_rerun_follows_the_outline_and_its_headings_move(october, on, folder, tmp_path):
    sections = [{"turn": 4, "heading": "00003 재고"}, {"turn": 1, "heading": "10월 순매출"}]
    october.outline("t", sections, title="2025년 10월 마감")
    november = orders(11, "00005")
    november.to_csv(folder / "주문_2025-11.csv", index=False)
    analyst = on("2025-12-02")
    assert len(analyst.rerun("t", "november")) == 2
    page = analyst.report("november", tmp_path / "r.html").read_text("utf-8")
    assert page.index("<h1>2025년 11월 마감") < page.index("1. 00005 재고") < page.index("2. 11월 순매출")
    assert f"{net(november).sum() - net(orders(10, '00003')).sum():+,}" in page

"""A definition yields an ordinary column or table, on every source and in every month."""

import pandas as pd
import pytest
from definitions.orders import CHANNELS, NET, NET_OF_COUPONS, month, net, save
from sql.sources import IN_PLACE, Talk, on
from stored import home_bytes

from threadframe import AnalystError
from threadframe._sources.files import loader

OCTOBER = "주문_2025_10"


def value(turn):
    return turn.df.iloc[0, 0]


def test_every_source_gives_the_same_figures(open_analyst, model, source):
    analyst = open_analyst(model, source.url, today="2026-11-16")
    chat = Talk(analyst, model)
    analyst.define("상품", "CASE WHEN 상품 = '냄비' THEN '컵' ELSE 상품 END", table="orders")
    analyst.define("net", "CASE WHEN 상품 = '컵' THEN amount - 170 ELSE amount END", table="orders")
    analyst.define(
        "big", "SELECT customer_id, sum(net) AS spent FROM orders GROUP BY 1 HAVING sum(net) > 20000"
    )
    analyst.define("is_big", "customer_id IN (SELECT customer_id FROM big)", table="customers")
    analyst.define("recent", "CAST(day AS DATE) >= current_date - INTERVAL '10' DAY", table="orders")

    assert chat.rows("SELECT 상품, sum(net) FROM orders GROUP BY 1 ORDER BY 2") == [
        ["컵", 27305],
        ["시계", 61240],
    ]
    assert [used.name for used in chat.turn.definitions] == ["상품", "net"]
    assert chat.rows("SELECT * FROM big ORDER BY spent") == [["C002", 35035], ["C001", 35250]]
    assert all("big" not in cited.name for cited in chat.turn.sources)
    assert chat.turn.sources
    assert chat.rows("SELECT city FROM customers WHERE NOT is_big") == [["서울"]]
    assert chat.rows("SELECT order_id FROM orders WHERE recent") == [[5]]
    assert chat.rows("SELECT count(*) FROM orders") == [[5]]
    joined = (
        "SELECT sum(o.net) FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.is_big"
    )
    assert chat.rows(joined) == [[70285]]
    assert [notice for notice in chat.turn.warnings if notice.kind == "join"] == []
    chat.query("SELECT sum(b.spent) FROM big b JOIN orders o ON o.customer_id = b.customer_id")
    assert "join" in [notice.kind for notice in chat.turn.warnings]
    chat.query("SELECT * FROM orders")
    assert set(chat.turn.df) == {"order_id", "customer_id", "상품", "amount", "day", "net", "recent"}


@on("csv", *IN_PLACE)
def test_a_definition_passes_the_rules_for_private_columns(open_analyst, model, source, home):
    analyst = open_analyst(model, source.url, private_columns=["name"])
    for piece in ("left(name, 2)", "name LIKE 'O%'"):
        with pytest.raises(AnalystError, match="was not defined"):
            analyst.define("piece", piece, table="customers")
    sql = "CASE WHEN name = 'Orla O''Marrick' THEN 1 ELSE 0 END"
    kept = analyst.define("staff", sql, table="customers", meaning="Orla O'Marrick is staff")
    analyst.define("who", "name", table="customers")

    chat = Talk(analyst, model)
    assert chat.rows("SELECT who FROM customers WHERE staff = 1") == [["Orla O'Marrick"]]
    assert "Ma" not in chat.query("SELECT substr(who, 8, 2) FROM customers WHERE staff = 1")
    assert (kept.sql, kept.meaning) == (sql, "Orla O'Marrick is staff")
    assert "Marrick" not in model.everything_sent
    assert b"Marrick" not in home_bytes(home)
    # Another thread, with no guard, finds the same person.
    unguarded = Talk(open_analyst(model, source.url, redact=False), model)
    unguarded.run("sql('SELECT city FROM customers WHERE staff = 1')", thread="open")
    assert value(unguarded.turn) == "Cork"


@pytest.mark.parametrize("in_place", [False, True])
def test_one_on_a_months_file_holds_for_later_files_and_their_combined_table(
    open_analyst, model, run, shop, monkeypatch, in_place
):
    if in_place:
        monkeypatch.setattr(loader, "is_larger_than", lambda files, megabytes: True)
    analyst = open_analyst(model, shop)
    analyst.define("순매출", NET, table=OCTOBER)
    analyst.define("고객별", f"SELECT 고객, sum(순매출) AS 합 FROM {OCTOBER} GROUP BY 1")

    def total(column, table):
        return value(run(analyst, f"sql('SELECT sum({column}) FROM {table}')"))

    save(shop, 11)
    assert total("순매출", "주문_전체") == total("합", "고객별") == net(10, 11)
    assert total("순매출", "주문_2025_11") == net(11)
    (shop / "주문_2025-10.csv").unlink()
    assert total("순매출", "주문_2025_11") == total("합", "고객별") == net(11)

    analyst.define("순매출", NET_OF_COUPONS, table="주문_2025_11")
    assert [(one.name, one.table) for one in analyst.definitions()] == [
        ("고객별", None),
        ("순매출", "주문_2025_11"),
    ]
    assert total("합", "고객별") == net(11, coupons=True)


def test_a_table_over_a_stock_list_reads_the_newest_list_alone(open_analyst, model, run, tmp_path):
    folder = tmp_path / "stock"
    folder.mkdir()
    stock = pd.DataFrame({"상품코드": [f"P{n}" for n in range(8)], "현재고": range(8), "창고": "A"})
    stock.to_csv(folder / "재고현황_2025-10.csv", index=False)
    analyst = open_analyst(model, folder)
    analyst.define("부족", "SELECT 상품코드 FROM 재고현황_2025_10 WHERE 현재고 < 3")
    stock.assign(현재고=stock.현재고 + 2).to_csv(folder / "재고현황_2025-11.csv", index=False)
    assert run(analyst, "부족").df.상품코드.tolist() == ["P0"]


def test_rows_keep_their_order_under_windows_and_look_ups(open_analyst, model, run):
    rows = 150_000
    sales = pd.DataFrame({"code": [f"P{n * 7 % 50}" for n in range(rows)], "qty": range(rows)})
    costs = pd.DataFrame({"code": [f"P{n}" for n in range(50)], "cost": range(50)})
    analyst = open_analyst(model, {"sales": sales, "costs": costs})
    analyst.define("cost", "(SELECT cost FROM costs WHERE costs.code = sales.code)", table="sales")
    analyst.define("most", "max(qty) OVER (PARTITION BY code)", table="sales")
    found = run(analyst, "sales").df
    assert found.cost.tolist() == [n * 7 % 50 for n in range(rows)]
    assert found.most.tolist() == sales.groupby("code").qty.transform("max").tolist()


@pytest.mark.parametrize(
    ("name", "sql", "table", "cause"),
    [
        ("x", "판매가 * 2", OCTOBER, "has no column 판매가"),
        ("x", "결제금액 +", OCTOBER, "one SQL expression"),
        ("x", "1) AS a FROM 주문_2025_10 --", OCTOBER, "one SQL expression"),
        ("x", "sum(결제금액)", OCTOBER, "one value for each row"),
        ("x", "unnest([1, 2])", OCTOBER, "one value for each row"),
        ("x", "CAST(채널 AS INT)", OCTOBER, "does not run"),
        ("x", "getenv('HOME')", OCTOBER, "not among those"),
        ("x", "1", "없는표", "There is no table"),
        ("x", "SELECT 1", None, "one whole SELECT"),
        ("x", f"DELETE FROM {OCTOBER}", None, "one whole SELECT"),
        ("x", f"SELECT sum(a.결제금액) FROM {OCTOBER} a JOIN {OCTOBER} b USING (고객)", None, "join"),
        ("결제금액", "쿠폰할인 * 2", OCTOBER, "has a column '결제금액' already"),
        (OCTOBER, f"SELECT * FROM {OCTOBER}", None, "already"),
        ("pd", f"SELECT * FROM {OCTOBER}", None, "cannot be called"),
        ("순매출", "세후 * 2", OCTOBER, "circle"),
        ("순매출", "채널", OCTOBER, "세후 would no longer run"),
        ("", "1", OCTOBER, "needs a name"),
    ],
)
def test_an_unfit_definition_is_refused_and_nothing_changes(
    open_analyst, model, shop, name, sql, table, cause
):
    analyst = open_analyst(model, shop)
    before = [
        analyst.define("순매출", NET, table=OCTOBER),
        analyst.define("세후", "순매출 / 1.1", table=OCTOBER),
    ]
    with pytest.raises(AnalystError, match=cause) as refusal:
        analyst.define(name, sql, table=table)
    assert refusal.value.text("ko") != refusal.value.text("en")
    assert analyst.definitions() == before


def test_one_whose_column_has_gone_is_left_out_with_what_builds_on_it(open_analyst, model, run, shop):
    analyst = open_analyst(model, shop)
    analyst.define("채널", "CASE WHEN 상태 = '취소' THEN '없음' ELSE 채널 END", table=OCTOBER)
    analyst.define("온라인", "채널 <> '없음'", table=OCTOBER)
    analyst.define("두배", "결제금액 * 2", table=OCTOBER)
    month(10).drop(columns="상태").to_csv(shop / "주문_2025-10.csv", index=False)

    first = run(analyst, f"{OCTOBER}.head(1)")
    assert "두배" in first.df
    assert "온라인" not in first.df
    assert "It builds on 채널" in " ".join(notice.message for notice in first.warnings)
    assert "has no column 상태" in model.last_prompt
    later = run(analyst, f"{OCTOBER}.채널.value_counts()")
    assert [notice.kind for notice in later.warnings] == ["definition"]
    assert run(analyst, f"{OCTOBER}.두배.sum()").warnings == []


def test_definitions_about_other_data_say_nothing(open_analyst, model, run, shop):
    first = open_analyst(model, shop)
    first.define("채널", CHANNELS, table=OCTOBER)
    first.define("완료", f"SELECT * FROM {OCTOBER} WHERE 상태 = '완료'")
    assert run(open_analyst(model), "stock.qty.sum()").warnings == []
    assert "채널" not in model.last_prompt


def test_a_doubt_about_a_column_reaches_an_answer_through_a_definition(open_analyst, model, run, tmp_path):
    (tmp_path / "pay.csv").write_text("day,pay\n01/02/2026,5\n03/04/2026,7\n", "utf-8")
    analyst = open_analyst(model, tmp_path / "pay.csv")
    analyst.define("early", "SELECT pay FROM pay WHERE day < DATE '2026-02-01'")
    turn = run(analyst, "len(early)")
    assert "month first" in turn.warnings[0].message
    assert [cited.name for cited in turn.sources] == ["pay.csv"]

"""What the model and the user are told when exports are combined into one table."""

import pytest
from scripted import cell, one_cell, scripted
from stored import home_bytes


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "exports").mkdir()
    return tmp_path / "exports"


def export(path, numbers):
    rows = [f"A{n:04},2026-01-{1 + n // 40:02},C{n % 3},손님{n % 50}호,10\n" for n in numbers]
    path.write_text("주문번호,주문일,상품코드,받는분,금액\n" + "".join(rows), "cp949")


def described(model):
    return model.requests[-1][0].text.partition("Tables:\n")[2].partition("\n\n")[0]


def test_the_model_sees_one_table_and_the_old_names_still_work(folder, open_analyst):
    for month in range(25):
        export(folder / f"sales_{month + 1:02}.csv", range(month * 6, month * 6 + 6))
    (folder / "상품.csv").write_text("상품코드,상품명\nC0,컵\nC1,잔\nC2,병\n", "utf-8")
    model = scripted(cell("sales_all['금액'].sum() + sales_03['금액'].sum()"), "1,560입니다.")
    turn = open_analyst(model, folder).ask("A0013 말고도 전부 더하면?", "t")
    combined, _, joins = described(model).splitlines()
    assert combined.startswith("sales_all (150 rows; combines 25 files, named in '파일'.)")
    assert joins == "Likely join keys: sales_all['상품코드'] = 상품['상품코드'] (many to one)"
    assert "sales_all.주문번호 = 'A0013'" in model.requests[0][-1].text
    assert not turn.untraced


def test_tables_that_may_be_of_two_kinds_stay_in_view(folder, open_analyst):
    export(folder / "sales_actual.csv", range(5))
    export(folder / "sales_plan.csv", range(5, 9))
    model = scripted("Done.")
    open_analyst(model, folder).ask("Hello", "t")
    names = [line.split()[0] for line in described(model).splitlines()]
    assert names == ["sales_actual", "sales_plan", "sales_all"]


def test_a_new_file_and_its_overlap_are_announced(folder, open_analyst):
    export(folder / "주문내역.csv", range(500))
    model = scripted(cell("주문내역['금액'].sum()"), "5,000", cell("주문내역_전체['금액'].sum()"), "9,000")
    with open_analyst(model, folder) as analyst:
        assert not analyst.ask("매출은?", "t").warnings
    export(folder / "주문내역 (1).csv", range(213, 900))
    analyst = open_analyst(model, folder)
    turn = analyst.ask("지금은?", "t")
    assert not turn.untraced
    for text in (" ".join(notice.message for notice in turn.warnings), model.last_prompt):
        assert "New since the last turn: 주문내역 (1).csv." in text
        assert "Results from 주문내역 cover only part of it." in text
        assert text.count("287 주문번호 values") == 1

    model.say(cell("len(주문내역)"), "500")
    later = analyst.ask("첫 파일은 몇 건?", "t")
    assert not later.untraced
    assert "changed" not in [notice.kind for notice in later.warnings]
    assert "287 주문번호 values" in described(model)

    model.say(cell("len(주문내역_전체)"), "900")
    assert "overlap" in [notice.kind for notice in analyst.ask("몇 건?", "another").warnings]


def test_results_go_stale_when_the_combined_table_grows(folder, open_analyst):
    export(folder / "a1.csv", range(5))
    export(folder / "a2.csv", range(5, 9))
    model = scripted(cell("total = a_all['금액'].sum()"), "Done.", cell("total"), "Done.")
    analyst = open_analyst(model, folder)
    analyst.ask("Total?", "t")
    export(folder / "a3.csv", range(9, 12))
    assert {notice.kind for notice in analyst.ask("Again?", "t").warnings} == {"changed", "stale"}


@pytest.mark.parametrize("table", ["a1", "a_all"])
def test_a_private_column_is_private_in_the_whole_combined_table(table, folder, home, open_analyst):
    export(folder / "a1.csv", range(5))
    export(folder / "a2.csv", range(3, 12))
    model = scripted(script=one_cell("print(a1, a2, a_all.to_string())"))
    open_analyst(model, folder, private_columns=[f"{table}.받는분"]).ask("Show them", "t")
    assert "A0011" in model.everything_sent
    assert "손님" not in model.everything_sent
    assert "손님".encode() not in home_bytes(home)


def test_warehouses_that_list_the_same_products_raise_no_alarm(folder, open_analyst):
    (folder / "부산.csv").write_text("상품코드,재고\nC0,1\nC1,2\n", "utf-8")
    (folder / "서울.csv").write_text("상품코드,재고\nC0,3\nC1,4\n", "utf-8")
    model = scripted(cell("자료_전체['재고'].sum()"), "10개입니다.")
    assert not open_analyst(model, folder).ask("재고는?", "t").warnings
    assert "the same 2 상품코드 values" in described(model)

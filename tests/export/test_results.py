"""Every table that a turn computes can be seen."""

import json

import openpyxl
import pandas as pd
import pytest
from talking import rows, run

from threadframe import AnalystError

THREE = (
    "# 분류별 재고\nstock.pivot_table(index='category', values='qty', aggfunc='sum')",
    "1 / 0",
    "low = stock[stock.qty < 10][['id', 'qty']]\nlow",
    "stock.qty.sum()",
)


def test_each_cells_table_is_a_result(open_analyst, model):
    analyst = open_analyst(model)
    for turn in (run(analyst, model, *THREE), analyst.history("t")[0]):
        assert [(result.name, result.title, rows(result.df)) for result in turn.results] == [
            ("result_1", "분류별 재고", [[53], [48]]),
            ("result_1_2", "low", [["A1", 3], ["A3", 8]]),
            ("result_1_3", "result_1_3", [[101]]),
        ]
        assert rows(turn.df) == [[101]]


@pytest.mark.parametrize(
    ("code", "titles", "shapes"),
    [
        ("{'전부': stock, 'b': stock.head(1)}", ["전부", "b"], [(4, 6), (1, 6)]),
        ("s1, s2 = stock.qty, stock.name.head(2)\ns1, s2", ["s1", "s2"], [(4, 1), (2, 1)]),
        ("print('both', stock.qty, stock)", ["result_1.1", "result_1.2"], [(4, 1), (4, 6)]),
        ("{'by': stock.qty, 'n': 4, 'top': 'A2'}", ["result_1.1", "by"], [(1, 2), (4, 1)]),
        ("dict(list(stock.groupby(['category'])))", ["전자", "주방"], [(2, 6), (2, 6)]),
        ("{'a': {'b': [stock]}}", ["a / b"], [(4, 6)]),
        ("{'n': 4, 'm': 5}", ["result_1"], [(1, 2)]),
    ],
)
def test_a_dict_or_tuple_of_tables_is_several(open_analyst, model, code, titles, shapes):
    results = run(open_analyst(model), model, code).results
    assert ([result.title for result in results], [result.df.shape for result in results]) == (titles, shapes)


def test_results_outlast_an_undo_and_show_private_values(open_analyst, model, home):
    analyst = open_analyst(model, private_columns=["name"])
    turn = run(analyst, model, "{name: part[['name']] for name, part in stock.head(2).groupby('name')}", "1")
    analyst.undo("t")
    assert sorted((r.title, r.df.iloc[0, 0]) for r in turn.results[:2]) == [
        ("시계", "시계"),
        ("이어폰", "이어폰"),
    ]
    assert "이어폰" not in model.everything_sent


def test_jupyter_and_every_export_show_them_all(open_analyst, model, tmp_path):
    analyst = open_analyst(model)
    turn = run(analyst, model, THREE[0], "{'앞': stock.head(1)[['name']], '뒤': stock.tail(1)[['name']]}")
    pages = [analyst.export("t", tmp_path / name).read_text("utf-8") for name in ("a.html", "a.md")]
    for page in (turn._repr_html_(), *pages):
        places = [page.index(text) for text in ("분류별 재고", "주방", "앞", "시계", "뒤", "냄비")]
        assert places == sorted(places)
    (stored,) = json.loads(analyst.export("t", tmp_path / "a.json").read_text("utf-8"))["turns"]
    assert [result["table"]["rows"] for result in stored["results"]][1:] == [[["시계"]], [["냄비"]]]
    book = openpyxl.load_workbook(analyst.export("t", tmp_path / "a.xlsx"))
    assert {sheet.title: sheet["A2"].value for sheet in book} == {
        "앞": "시계",
        "뒤": "냄비",
        "분류별 재고": "전자",
    }
    with pytest.raises(AnalystError, match=r"name one of: result_1_2\.1, result_1_2\.2"):
        analyst.export("t", tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("label", "values", "shown"),
    [
        ("순매출", [47719200, -2000], ["47,719,200", "-2,000"]),
        ("10월", [47719200.0, 1234.5], ["47,719,200", "1,234.5"]),
        ("sales_last_month", [47719200, 2026], ["47,719,200", "2,026"]),
        ("재고", [1904, 1932], ["1,904", "1,932"]),
        ("built", [1904, 2026], ["1904", "2026"]),
        ("매출연도", [2025, 2026], ["2025", "2026"]),
        ("year", [1850, 2026], ["1850", "2026"]),
        ("우편번호", [13529, 48058], ["13529", "48058"]),
        ("customerId", [100234.0, 100235.0], ["100234", "100235"]),
        ("기준월", [202610, 202611], ["202610", "202611"]),
        ("n", [202611030000000001, 5], ["202611030000000001", "5"]),
        ("p", [1.25e-104, 0.5], ["1.25e-104", "0.5"]),
    ],
)
def test_amounts_get_separators_and_years_and_codes_do_not(label, values, shown, monkeypatch, capsys):
    from threadframe._display.table_text import format_table as on_a_page
    from threadframe._frontends.terminal.frames import show_frame
    from threadframe._frontends.terminal.screen import Pane

    frame = pd.DataFrame({label: values})
    assert [text for (text,) in on_a_page(frame, None, None)[0][1:]] == shown
    show_frame(Pane(stderr=False), frame)
    assert capsys.readouterr().out.split()[2:] == shown

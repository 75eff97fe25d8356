from datetime import date

import numpy as np
import pandas as pd
import pytest
from scripted import scripted
from talking import KEY, bare_archive, rows, run

from threadframe import AnalystError
from threadframe._analyst.rerunning import rerun
from threadframe._export.comparing import same_table
from threadframe._settings import read_settings


@pytest.fixture
def file(tmp_path, stock):
    stock.to_csv(tmp_path / "stock.csv", index=False)
    return tmp_path / "stock.csv"


def again(data=None, **settings):
    with bare_archive() as archive:
        return rerun(archive, KEY, data, read_settings(**settings))


def statuses(results):
    return [result.status for result in results]


def stored():
    with bare_archive() as archive, archive.database.read() as sql:
        return [sql.run(f"SELECT * FROM tf_{name}") for name in ("threads", "turns", "state", "variables")]


def test_it_shows_which_results_changed_and_stores_nothing(open_analyst, file, stock):
    model = scripted()
    analyst = open_analyst(model, file)
    run(analyst, "stock.nothing", "low = stock[stock.qty < 10]\nlow[['name']]", question="부족한 상품은?")
    run(analyst, question="고마워")
    run(analyst, "low.qty.sum()", "result_1.iloc[-1]['name']", "last_result * 2")
    run(analyst, "stock['reorder'] = 0\nlen(stock)", "stock.reorder.sum()")
    run(analyst, "thread.focus[0].value, len(thread.events)", question="A2는?")
    before, calls = stored(), len(model.requests)
    assert statuses(again()) == ["same"] * 7

    stock.assign(qty=[3, 50, 80, 4]).to_csv(file, index=False)
    results = again()
    assert statuses(results) == ["changed"] * 4 + ["same"] * 3
    first = results[0]
    assert (first.turn, first.question, first.error) == (1, "부족한 상품은?", "")
    assert (rows(first.before), rows(first.after)) == ([["시계"], ["컵"]], [["시계"], ["냄비"]])
    assert [rows(result.after) for result in results[1:4]] == [[[7]], [["냄비"]], [["냄비냄비"]]]
    assert (stored(), len(model.requests)) == (before, calls)


def test_what_depends_on_a_failed_cell_fails_instead_of_using_an_older_value(open_analyst, file, stock):
    analyst = open_analyst(scripted(), file)
    run(analyst, "total = 0", "counts = {}")
    run(analyst, "total = stock.qty.sum()", "last_result + 1", "total")
    run(analyst, "counts.update(a=stock.qty.max())\n1", "counts")
    run(analyst, "len(stock)")
    stock.rename(columns={"qty": "수량"}).to_csv(file, index=False)
    results = again()
    assert statuses(results) == ["same"] * 2 + ["failed"] * 5 + ["same"]
    assert "qty" in results[2].error
    assert (rows(results[2].before), results[2].after) == ([[101]], None)
    assert results[4].error == "It needs total, which turn 2 could not compute again."


def test_a_change_in_printed_text_or_a_chart_is_a_change(open_analyst, file, stock):
    analyst = open_analyst(scripted(), file)
    run(analyst, "print(stock.qty.sum())\nlen(stock)", "for qty in stock.qty:\n    print(qty)")
    run(analyst, "stock.qty.plot.bar()", "stock.reorder.plot.bar()")
    run(analyst, "for n in range(9000):\n    print(n, len(stock))")
    assert statuses(again()) == ["same"] * 5
    stock.assign(qty=[3, 50, 8, 41]).to_csv(file, index=False)
    results = again()
    assert statuses(results) == ["changed", "changed", "changed", "same", "same"]
    assert (rows(results[0].before), rows(results[0].after)) == ([["101"], ["4"]], [["102"], ["4"]])


def test_fewer_printed_lines_are_a_change(open_analyst, file, stock):
    run(open_analyst(scripted(), file), "for name in stock.name:\n    print(name)")
    stock.head(3).to_csv(file, index=False)
    assert statuses(again()) == ["changed"]


def test_today_is_the_setting_then_the_threads_fixed_date_then_the_real_one(open_analyst, file):
    run(open_analyst(scripted(), file, today="2020-01-02"), "str(today.date())")
    assert statuses(again()) == ["same"]
    assert rows(again(today="2021-05-06")[0].after) == [["2021-05-06"]]
    run(open_analyst(scripted(), file))
    earliest = str(date.today())
    assert rows(again()[0].after)[0][0] >= earliest


def test_cells_written_for_pseudonyms_still_work(open_analyst, file):
    analyst = open_analyst(scripted(), file, private_columns=["name"])
    pseudonym = analyst._service.files.latest.guard.protect("이어폰")
    run(analyst, f"stock.loc[stock.name == '{pseudonym}', ['name', 'qty']]")
    (result,) = again()
    assert (result.status, rows(result.after)) == ("same", [["이어폰", 50]])


def test_cells_run_outside_this_process(open_analyst, file, monkeypatch):
    run(open_analyst(scripted(), file), "import os\nos.environ.get('CANARY', 'unset')")
    monkeypatch.setenv("CANARY", "visible")
    assert rows(again()[0].after) == [["unset"]]


def test_missing_threads_and_data_are_named(open_analyst, file):
    with pytest.raises(AnalystError, match="no thread 't'"):
        again()
    run(open_analyst(scripted()), "stock.qty.sum()")
    with pytest.raises(AnalystError, match="DataFrames in memory"):
        again()
    with pytest.raises(AnalystError, match="does not exist"):
        again(file.with_name("gone.csv"))
    assert statuses(again(file)) == ["same"]


def test_only_what_a_result_says_is_compared():
    def table(*values, **options):
        return pd.DataFrame({"a": list(values)}, **options)

    assert same_table(table(1, 2), table(1.0, 2.0, index=[5, 9]))
    assert same_table(table(0.1 + 0.2, np.nan), table(0.3, None))
    assert same_table(table([np.array([1, 2])]), table([np.array([1, 2])]))
    assert not same_table(table(1, 2), table(2, 1))
    assert not same_table(table(2**60), table(2**60 + 1))
    assert not same_table(table(1e12), table(1e12 + 1))
    assert not same_table(table("007"), table(7))
    assert not same_table(table(1, index=["서울"]), table(1, index=["부산"]))
    assert not same_table(table(1), None)

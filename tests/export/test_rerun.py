import sqlite3
from contextlib import closing
from datetime import date

import pytest
from talking import pseudonym_of, run


@pytest.fixture
def file(tmp_path, stock):
    stock.to_csv(tmp_path / "stock.csv", index=False)
    return tmp_path / "stock.csv"


@pytest.fixture
def again(command):
    return lambda *flags, status=0: command("rerun", "t", "--json", *flags, status=status).json


def statuses(results):
    return [result["status"] for result in results]


def stored(home):
    with closing(sqlite3.connect(home / "threadframe.sqlite")) as database:
        return list(database.iterdump())


def test_it_shows_which_results_changed_and_stores_nothing(open_analyst, file, stock, model, again, home):
    analyst = open_analyst(model, file)
    run(
        analyst,
        model,
        "stock.nothing",
        "low = stock[stock.qty < 10]\nlow[['name']]",
        question="부족한 상품은?",
    )
    run(analyst, model, question="고마워")
    run(analyst, model, "low.qty.sum()", "result_1.iloc[-1]['name']", "last_result * 2")
    run(analyst, model, "stock['reorder'] = 0\nlen(stock)", "stock.reorder.sum()")
    run(analyst, model, "thread.focus[0].value, len(thread.events)", question="A2는?")
    before, calls = stored(home), len(model.requests)
    assert statuses(again()) == ["same"] * 7

    stock.assign(qty=[3, 50, 80, 4]).to_csv(file, index=False)
    results = again()
    assert statuses(results) == ["changed"] * 4 + ["same"] * 3
    first = results[0]
    assert (first["turn"], first["question"], first["error"]) == (1, "부족한 상품은?", "")
    assert (first["before"]["rows"], first["after"]["rows"]) == ([["시계"], ["컵"]], [["시계"], ["냄비"]])
    assert [result["after"]["rows"] for result in results[1:4]] == [[[7]], [["냄비"]], [["냄비냄비"]]]
    assert (stored(home), len(model.requests)) == (before, calls)


def test_what_depends_on_a_failed_cell_fails_instead_of_using_an_older_value(
    open_analyst, file, stock, model, again
):
    analyst = open_analyst(model, file)
    run(analyst, model, "total = 0", "counts = {}")
    run(analyst, model, "total = stock.qty.sum()", "last_result + 1", "total")
    run(analyst, model, "counts.update(a=stock.qty.max())\n1", "counts")
    run(analyst, model, "len(stock)")
    stock.rename(columns={"qty": "수량"}).to_csv(file, index=False)
    results = again(status=1)
    assert statuses(results) == ["same"] * 2 + ["failed"] * 5 + ["same"]
    assert "qty" in results[2]["error"]
    assert (results[2]["before"]["rows"], results[2]["after"]) == ([[101]], None)
    assert results[4]["error"].startswith("It builds on question 2, which now has no result.")


def test_a_change_in_printed_text_or_a_chart_is_a_change(open_analyst, file, stock, model, again):
    analyst = open_analyst(model, file)
    run(analyst, model, "print(stock.qty.sum())\nlen(stock)", "for qty in stock.qty:\n    print(qty)")
    run(analyst, model, "stock.qty.plot.bar()", "stock.reorder.plot.bar()")
    run(analyst, model, "for n in range(9000):\n    print(n, len(stock))")
    assert statuses(again()) == ["same"] * 5
    stock.assign(qty=[3, 50, 8, 41]).to_csv(file, index=False)
    results = again()
    assert statuses(results) == ["changed", "changed", "changed", "same", "same"]
    assert (results[0]["before"]["rows"], results[0]["after"]["rows"]) == ([["101"], ["4"]], [["102"], ["4"]])


def test_fewer_printed_lines_are_a_change(open_analyst, file, stock, model, again):
    run(open_analyst(model, file), model, "for name in stock.name:\n    print(name)")
    stock.head(3).to_csv(file, index=False)
    assert statuses(again()) == ["changed"]


def test_today_is_the_setting_then_the_threads_fixed_date_then_the_real_one(open_analyst, file, model, again):
    run(open_analyst(model, file, today="2020-01-02"), model, "str(today.date())")
    assert statuses(again()) == ["same"]
    assert again("--today", "2021-05-06")[0]["after"]["rows"] == [["2021-05-06"]]
    run(open_analyst(model, file), model)
    earliest = str(date.today())
    assert again()[0]["after"]["rows"][0][0] >= earliest


def test_cells_written_for_pseudonyms_still_work(open_analyst, file, model, again):
    analyst = open_analyst(model, file, private_columns=["name"])
    pseudonym = pseudonym_of(analyst, model, "이어폰")
    run(analyst, model, f"stock.loc[stock.name == '{pseudonym}', ['name', 'qty']]")
    (result,) = again()
    assert (result["status"], result["after"]["rows"]) == ("same", [["이어폰", 50]])


def test_cells_run_outside_this_process(open_analyst, file, monkeypatch, model, again):
    run(open_analyst(model, file), model, "import os\nos.environ.get('CANARY', 'unset')")
    monkeypatch.setenv("CANARY", "visible")
    assert again()[0]["after"]["rows"] == [["unset"]]


def test_missing_threads_and_data_are_named(open_analyst, file, model, again, command):
    assert "no thread 't'" in command("rerun", "t", status=1).err
    run(open_analyst(model), model, "stock.qty.sum()")
    assert "DataFrames in Python" in command("rerun", "t", status=1).err
    assert "does not exist" in command("rerun", "t", "--data", file.with_name("gone.csv"), status=1).err
    assert statuses(again("--data", file)) == ["same"]


def test_only_what_a_result_says_is_compared(open_analyst, file, model, again):
    cases = {
        ("table(1, 2)", "table(1.0, 2.0, index=[5, 9])"): "same",
        ("table(0.1 + 0.2, np.nan)", "table(0.3, None)"): "same",
        ("table([np.array([1, 2])])", "table([np.array([1, 2])])"): "same",
        ("table(1, 2)", "table(2, 1)"): "changed",
        ("table(2**60)", "table(2**60 + 1)"): "changed",
        ("table(1e12)", "table(1e12 + 1)"): "changed",
        ("table('007')", "table(7)"): "changed",
        ("table(1, index=['서울'])", "table(1, index=['부산'])"): "changed",
        ("table(1)", "None"): "changed",
    }
    table = "def table(*values, **options):\n    return pd.DataFrame({'a': list(values)}, **options)"
    analyst = open_analyst(model, file, today="2020-01-02")
    for before, after in cases:
        run(analyst, model, f"{table}\n{before} if today.year == 2020 else {after}")
    results = again("--today", "2021-05-06")
    assert dict(zip(cases, statuses(results), strict=True)) == cases
    assert results[-1]["after"] is None

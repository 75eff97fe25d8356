"""Which rows of several files are one record. Each case runs on loaded files, and on files in place."""

import random
import warnings
from datetime import date, timedelta

import pandas as pd
import pytest
from scripted import cell, scripted

from threadframe import sql_over
from threadframe._errors import DataError
from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog
from threadframe._sources.files import loader


@pytest.fixture(params=["loaded", "in place"])
def storage(request, monkeypatch):
    """Every file counts as too large to load, if so asked."""
    if request.param == "in place":
        monkeypatch.setattr(loader, "is_larger_than", lambda files, megabytes: True)
    return request.param


@pytest.fixture
def total(folder, storage):
    """Writes files, and gives the combined table's sum of its last column and its warnings."""

    def write_and_add(files, settings=""):
        for name, frame in files.items():
            frame.to_csv(folder / f"{name}.csv", index=False)
        (folder / "threadframe.toml").write_text(settings, "utf-8")
        (combined,) = (table for table in load_catalog(folder, Limits()).tables.values() if table.members)
        assert bool(combined.external) == (storage == "in place")
        warned = " ".join(notice.message for notice in combined.notices if notice.kind != "read")
        if combined.unresolved_overlap:
            return None, warned
        label = next(iter(files.values())).columns[-1]
        ((rows, amount),) = sql_over(folder)(
            f'SELECT count(*), sum("{label}") FROM {combined.name}'
        ).to_numpy()
        assert rows == combined.rows
        return amount, warned

    return write_and_add


def sales(first, last, key="invoice", a_day=2):
    """The records of these days of 2026, counted from 1 January."""
    numbers = range(first * a_day, last * a_day)
    days = [date(2026, 1, 1) + timedelta(n // a_day) for n in numbers]
    return pd.DataFrame(
        {key: [f"N{n:04}" for n in numbers], "day": days, "amount": [100 + n for n in numbers]}
    )


def payroll(numbers, hired="hire_date", step=40):
    days = [date(2020, 1, 1) + timedelta(step * n) for n in numbers]
    return pd.DataFrame({"employee_id": [f"E{n}" for n in numbers], hired: days, "pay": 6_019})


def till(amounts):
    days = [date(2026, 1, 1) + timedelta(n // 5) for n in range(len(amounts))]
    return pd.DataFrame({"receipt": range(1000, 1000 + len(amounts)), "day": days, "amount": amounts})


@pytest.mark.parametrize(
    ("names", "hired"),
    [
        (["payroll_2026-01", "payroll_2026-02", "payroll_2026-03"], "start"),
        (["급여_1월", "급여_2월", "급여_3월"], "입사일"),
        (["pay_1", "pay_2", "pay_3"], "hire_date"),
    ],
)
def test_an_unchanged_payroll_counts_each_month(total, names, hired):
    amount, warned = total(dict.fromkeys(names, payroll(range(10), hired)))
    assert amount == 180_570
    assert "the same 10 employee_id values" in warned


@pytest.mark.parametrize("hired", ["hire_date", "start"])
def test_a_payroll_that_looks_like_an_overlap_keeps_its_rows(total, hired):
    files = {"pay_2026-01": payroll(range(10), hired, 1), "pay_2026-02": payroll(range(3, 13), hired, 1)}
    assert total(files)[0] == 120_380


def test_a_recent_joiner_does_not_make_a_start_date_the_records_own(total):
    staff = payroll(range(47, 56), "start_date")
    assert total(dict.fromkeys(["pay_2026-01", "pay_2026-02"], staff))[0] == 2 * 9 * 6_019


def test_the_date_that_stays_is_taken_and_the_day_of_the_export_is_ignored(total):
    def export(first, last):
        frame = sales(first, last)
        made = date(2026, 1, 1) + timedelta(last)
        changed = [min(day + timedelta(3), made) for day in frame["day"]]
        return frame.assign(updated=changed, exported=made)[
            ["updated", "exported", "invoice", "day", "amount"]
        ]

    assert total({"a_1": export(0, 38), "a_2": export(31, 59)})[0] == sales(0, 59)["amount"].sum()


def test_branches_that_count_their_stock_on_one_day_combine(total):
    def stock(first):
        return pd.DataFrame(
            {"sku": [f"P{n}" for n in range(9)], "as_of": "2026-01-31", "qty": range(first, first + 9)}
        )

    assert total({"stock_seoul": stock(0), "stock_busan": stock(1)}) == (81, "")


@pytest.mark.parametrize("key", ["invoice", "order_id", "전표"])
def test_a_week_in_both_exports_counts_once_whatever_the_key_is_called(total, key):
    amount, warned = total({"sales_2026-01": sales(0, 38, key), "sales_2026-02": sales(31, 59, key)})
    assert amount == sales(0, 59)["amount"].sum()
    assert f"14 {key} values. 14 older rows (all identical)" in warned


def test_exports_of_the_year_so_far_count_once_as_they_last_stood(total):
    latest = sales(0, 90)
    latest.loc[3, "amount"] = 0
    files = {"매출_260131": sales(0, 31), "매출_260228": sales(0, 59), "매출_260331": latest}
    assert total(files)[0] == latest["amount"].sum()


UNRESOLVED = {
    "two tills": {"store_1": till([500] * 20), "store_2": till([500] * 35)},
    "two tills, other amounts": {"store_1": till([500] * 20), "store_2": till([700] * 20)},
    "no key": {f"bank_{n}": sales(a, b).drop(columns="invoice") for n, a, b in [(1, 0, 38), (2, 31, 59)]},
    "no date": {f"a_{n}": sales(a, b).drop(columns="day") for n, a, b in [(1, 0, 38), (2, 31, 59)]},
    "downloaded again": {"급여": payroll(range(10)), "급여 (1)": payroll(range(10))},
    "years of dates": {"a_1": payroll(range(30), "start"), "a_2": payroll(range(3, 33), "start")},
}


@pytest.mark.parametrize("case", UNRESOLVED)
def test_no_total_is_given_on_a_guess_until_a_key_settles_it(total, case):
    files = UNRESOLVED[case]
    amount, warned = total(files)
    assert amount is None
    assert all(f"{name}.csv" in warned for name in files)
    assert "key = []" in warned
    assert total(files, "key = []") == (sum(frame.iloc[:, -1].sum() for frame in files.values()), "")


def test_a_key_takes_the_later_files_rows(total):
    files = {"재고": payroll(range(10)), "재고 (1)": payroll(range(5, 12)).assign(pay=1)}
    amount, warned = total(files, '[files."재고*"]\nkey = ["employee_id"]')
    assert amount == 5 * 6_019 + 7
    assert "5 older rows had to be left out" in warned
    assert total(files, 'key = ["employee_id", "branch"]')[0] is None


def test_tills_that_meet_by_chance_keep_every_row_without_a_word(total):
    busy = till(list(range(100, 160))).assign(day=[date(2026, 1, 1) + timedelta(n // 15) for n in range(60)])
    assert total({"store_1": till([7] * 20), "store_2": busy}) == (140 + busy["amount"].sum(), "")


def test_a_column_that_one_file_lacks_is_blank_there(total):
    later = sales(31, 59).assign(coupon=5)[["coupon", "day", "invoice", "amount"]]
    amount, warned = total({"sales_1": sales(0, 38), "sales_2": later})
    assert amount == sales(0, 59)["amount"].sum()
    assert "Column coupon is not in sales_1.csv, so a figure from it covers only 1 of the 2 files" in warned


def test_a_large_file_combines_with_loaded_ones(folder):
    large = sales(31, 59, a_day=2_000)
    large.to_csv(folder / "sales_2.csv", index=False)
    sales(25, 33, a_day=2_000).to_csv(folder / "sales_1.csv", index=False)
    tables = load_catalog(folder, Limits(in_memory_mb=1)).tables
    assert [bool(tables[name].external) for name in ("sales_1", "sales_2", "sales_all")] == [
        False,
        True,
        True,
    ]
    assert tables["sales_all"].rows == 34 * 2_000


@pytest.mark.parametrize("seed", range(8))
def test_exports_cut_anywhere_give_each_record_once(folder, seed):
    rng = random.Random(seed)
    cuts = sorted(rng.sample(range(10, 120, 10), rng.randint(1, 4)))
    for number, (first, last) in enumerate(zip([0, *cuts], [*cuts, 130], strict=True)):
        part = sales(max(0, first - rng.randint(0, 8)), last).sample(frac=1, random_state=seed)
        part.to_csv(folder / f"export_{rng.random()}_{number}.csv", index=False)
    combined = load_catalog(folder, Limits()).tables["export_all"]
    assert not combined.unresolved_overlap
    assert sorted(combined.frame["invoice"]) == sales(0, 130)["invoice"].tolist()


def test_the_model_is_told_to_ask_and_can_go_on_with_the_answer(folder, open_analyst, storage):
    for name, frame in UNRESOLVED["two tills"].items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    asking = "두 파일에 같은 receipt 번호가 20개 있습니다. 서로 다른 거래인가요?"
    model = scripted(cell("sql('SELECT sum(amount) FROM store_all')"), asking)
    analyst = open_analyst(model, folder)
    turn = analyst.ask("매출 합계는?", "t")
    assert "until the user has said" in model.requests[0][0].text
    assert "store_all cannot be used" in model.last_prompt
    assert (turn.df, turn.untraced, [notice.kind for notice in turn.warnings]) == (None, [], ["overlap"])

    both = "SELECT sum(amount) FROM (FROM store_1 UNION ALL FROM store_2)"
    model.say(cell(f"sql({both!r})"), "27,500원입니다.")
    later = analyst.ask("응, 다른 매장이야.", "t")
    assert (later.df.iloc[0, 0], later.warnings) == (27_500, turn.warnings)
    with warnings.catch_warnings(action="ignore"), pytest.raises(DataError, match="numbered alike"):
        sql_over(folder)("SELECT sum(amount) FROM store_all")


def test_a_warning_goes_with_every_answer_report_and_rerun_that_it_bears_on(folder, open_analyst, tmp_path):
    sales(0, 38).to_csv(folder / "sales_1.csv", index=False)
    sales(31, 59).assign(쿠폰=5).to_csv(folder / "sales_2.csv", index=False)
    (folder / "staff.csv").write_text("team,heads\nA,3\n", "utf-8")
    model = scripted()
    analyst = open_analyst(model, folder)

    def kinds(*replies):
        model.say(*replies)
        return [notice.kind for notice in analyst.ask("And?", "t").warnings]

    assert kinds(cell("sales_all.amount.sum()"), "18,703.") == ["overlap"]
    assert kinds(cell("sales_all.amount.max()"), "217.") == ["overlap"]
    assert "14 older rows" in model.requests[-1][-1].text
    assert kinds(cell("staff.heads.sum()"), "3.") == []
    assert kinds(cell("sales_all['쿠폰'].sum()"), "280.") == ["overlap", "combined"]
    assert kinds("As I said, 280.") == ["overlap", "combined"]
    assert kinds(cell("pd.concat([sales_1, sales_2]).amount.max()"), "217.") == ["overlap"]
    report = analyst.report("t", tmp_path / "r.html", turns=[2]).read_text("utf-8")
    assert "14 older rows" in report
    again = analyst.rerun("t", "again", turns=[1, 2, 3])
    assert [len(turn.warnings) for turn in again] == [1, 1, 0]


def test_a_month_that_cannot_be_read_is_missed_aloud(folder):
    sales(0, 31).to_csv(folder / "sales_1.csv", index=False)
    sales(31, 59).to_csv(folder / "sales_2.csv", index=False)
    (folder / "sales_3.xlsx").write_bytes(b"PK\x03\x04 cut short")
    (remark,) = load_catalog(folder, Limits()).tables["sales_all"].remark_notices
    assert "an error in reading: sales_3.xlsx" in remark.message

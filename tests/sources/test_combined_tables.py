"""Which files are combined into one table, and what its name, columns and rows are."""

import warnings
from types import SimpleNamespace

import pandas as pd
import pytest

from threadframe import read_tables
from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog


def orders(numbers, status="완료"):
    rows = [f"A{n:04},2026-01-{1 + n // 4:02},{1000 + n},{status}\n" for n in numbers]
    return "주문번호,주문일,금액,상태\n" + "".join(rows)


def rows_of(text):
    return text.partition("\n")[2]


@pytest.fixture
def combine(folder):
    """Writes files, and returns what combining adds: the tables, the first of them, and the warnings."""

    def write_and_read(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text, "utf-8")
        plain = read_tables(folder)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            tables = read_tables(folder, combined=True)
        assert all(tables[name].equals(frame) for name, frame in plain.items())
        added = {name: frame for name, frame in tables.items() if name not in plain}
        warned = " ".join(str(warning.message) for warning in caught)
        return SimpleNamespace(names=list(added), frame=next(iter(added.values()), None), warnings=warned)

    return write_and_read


@pytest.mark.parametrize(
    ("files", "later", "name"),
    [
        (["sales_2026-01", "sales_2026-02"], ["sales_2027-01", "sales", "export (3)"], "sales_all"),
        (["주문내역", "주문내역 (1)"], ["주문내역 (2)", "주문내역 - 복사본"], "주문내역_전체"),
        (["2026년1월매출", "2026년 2월 매출"], ["2026년 10월 3일 매출"], "매출_전체"),
        (["Sales Jan", "Sales February"], ["sales Q2 final"], "sales_all"),
        (["01/orders", "02/orders"], ["03/orders"], "orders_all"),
        (["2026-01", "2026-02"], ["2026-03"], "data_all"),
        (["sales_1", "sales_all"], ["sales_2"], "sales_all_2"),
    ],
)
def test_the_name_stays_as_files_arrive(files, later, name, combine):
    for names in (files, files + later):
        combined = combine({f"{stem}.csv": f"item,qty\na,{n}\n" for n, stem in enumerate(names)})
        assert combined.names == [name]
        assert dict(zip(combined.frame["file"], combined.frame["qty"], strict=True)) == {
            f"{stem}.csv": n for n, stem in enumerate(names)
        }


def test_columns_are_matched_by_name_and_keep_their_values(combine):
    combined = combine(
        {
            "a1.csv": "File,sku,qty,day,paid,total_amount\nx,00003,1,2026-01-02,true,9007199254740993\n",
            "a2.csv": "qty,sku,total_amount,paid,day,File\n1.5,10004,,,,y\n",
            "a3.csv": "File,sku,qty,day,paid,total_amount\n",
        }
    )
    frame = combined.frame.set_index("source_file").loc[["a1.csv", "a2.csv"]]
    assert (frame["sku"].tolist(), frame["qty"].tolist()) == (["00003", "10004"], [1, 1.5])
    assert frame["day"].tolist() == [pd.Timestamp("2026-01-02"), pd.NaT]
    assert frame["paid"].tolist() == [True, pd.NA]
    assert frame["total_amount"].tolist() == [9007199254740993, pd.NA]
    assert combined.warnings == "a3.csv: The table has column names but no rows."


@pytest.mark.parametrize(
    ("first", "second", "values", "warning"),
    [
        ("00003", "4", ["00003", "00004"], "padded to 5 digits"),
        ("미정", "4", ["미정", "4"], "numbers in a2.csv but text in a1.csv"),
        ("2026-01-02", "soon", ["2026-01-02", "soon"], "dates in a1.csv but text in a2.csv"),
    ],
)
def test_types_that_disagree_become_text_with_a_warning(first, second, values, warning, combine):
    combined = combine({"a1.csv": f"품목,값\n컵,{first}\n", "a2.csv": f"품목,값\n잔,{second}\n"})
    assert combined.frame["값"].tolist() == values
    assert warning in combined.warnings


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ("매출 (단위: 천원)\n\n품목,수량,금액\n컵,3,7\n잔,4,8\n", "other units"),
        ("품목,수량,금액\n컵,3,$7\n", "other units"),
    ],
)
def test_a_file_that_does_not_fit_is_left_out_aloud(odd, cause, combine):
    plain = "품목,수량,금액\n컵,{},500원\n"
    combined = combine({"매출1.csv": plain.format(1), "매출2.csv": plain.format(2), "매출3.csv": odd})
    assert combined.frame["파일"].tolist() == ["매출1.csv", "매출2.csv"]
    assert f"{cause}: 매출3.csv" in combined.warnings


def test_a_workbook_with_a_sheet_a_month(folder, combine):
    with pd.ExcelWriter(folder / "매출.xlsx") as book:
        for month in (9, 10):
            pd.DataFrame({"품목": ["컵"], "수량": [month]}).to_excel(
                book, sheet_name=f"{month}월", index=False
            )
    combined = combine({})
    assert combined.names == ["매출_전체"]
    assert combined.frame["파일"].tolist() == ["매출.xlsx/9월", "매출.xlsx/10월"]


@pytest.mark.parametrize("text", ["id,name,created\n7,a,2026-01-01\n", "1,2,3\n4,5,6\n", "코드,이름\nA,컵\n"])
def test_columns_shared_by_chance_are_not_combined(text, combine):
    assert (
        combine({f"{name}.csv": text for name in ("brands", "colours", "tags", "sizes", "teams")}).names == []
    )


def test_tables_that_the_caller_named_are_not_combined(folder, combine):
    combine({"a1.csv": orders([1]), "a2.csv": orders([2])})
    named = {"train": folder / "a1.csv", "test": folder / "a2.csv", "more": read_tables(folder)["a1"]}
    assert list(read_tables(named, combined=True)) == list(named)


def test_overlapping_exports_count_each_order_once_as_it_last_stood(combine):
    later = orders(range(30, 33), "반품") + rows_of(orders(range(33, 70)))
    combined = combine({"주문내역.csv": orders(range(40)), "주문내역 (1).csv": later})
    assert combined.frame["금액"].tolist() == list(range(1000, 1070))
    assert (combined.frame["상태"] == "반품").sum() == 3
    assert "10 주문번호 values. 10 older rows (3 of them changed)" in combined.warnings


def test_orders_of_several_lines_keep_their_own_repeats(combine):
    def export(numbers):
        lines = [line for line in rows_of(orders(numbers)).splitlines() for _ in range(2)]
        return "No,주문번호,주문일,금액,상태\n" + "".join(f"{n},{line}\n" for n, line in enumerate(lines, 1))

    combined = combine({"a1.csv": export(range(20)), "a2.csv": export(range(15, 40))})
    assert combined.frame["주문번호"].value_counts().tolist() == [2] * 40
    assert "5 주문번호 values. 10 older rows (all identical)" in combined.warnings


@pytest.mark.parametrize("date", ["", ",2020-01-{:02}"])
def test_monthly_stock_lists_keep_every_row(date, combine):
    def stock(low):
        rows = [f"P{n},{low if n == 1 else n}{date.format(n)}\n" for n in range(1, 21)]
        return f"sku,qty{',launched' if date else ''}\n" + "".join(rows)

    combined = combine({"stock_01.csv": stock(5), "stock_02.csv": stock(6), "stock_03.csv": stock(6)})
    assert len(combined.frame) == 60
    assert "20 sku values" in combined.warnings
    assert "do not add them up" in combined.warnings


def test_branches_that_number_their_orders_alike_lose_none(combine):
    combined = combine({"a1.csv": orders(range(9)), "a2.csv": orders(range(6, 30), "배송")})
    assert len(combined.frame) == 33
    assert "3 주문번호 values, with 0 identical rows. They may be the same records" in combined.warnings


def test_identical_rows_without_an_id_are_kept_and_counted(combine):
    head, coffee = "day,item,amount\n", "2026-01-31,coffee,4\n"
    combined = combine({"a1.csv": head + "2026-01-05,tea,3\n" * 2 + coffee, "a2.csv": head + coffee * 2})
    assert len(combined.frame) == 5
    assert "(a1.csv, a2.csv) has the same 1 row." in combined.warnings


def test_only_a_combined_table_that_changed_is_built_again(folder, combine):
    combine({"a1.csv": orders([1]), "a2.csv": orders([2]), "other.csv": "x\n1\n"})
    first = load_catalog(folder, Limits())
    combine({"other.csv": "x\n2\n"})
    second = load_catalog(folder, Limits(), first)
    assert second.tables["a_all"] is first.tables["a_all"]
    combine({"a2.csv": orders([3])})
    combined = load_catalog(folder, Limits(), second).tables["a_all"]
    assert combined.source.version != first.tables["a_all"].source.version
    assert [member.name for member in combined.members] == ["a1.csv", "a2.csv"]

import csv
import datetime as dt
import io
import zipfile
from contextlib import ExitStack
from decimal import Decimal
from functools import cache

import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from scripted import cell, scripted
from talking import run

from threadframe import Analyst, AnalystError

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "＝1+1"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One analyst for all cases, since a worker is slow to start. It opens in a test's clean environment."""
    with ExitStack() as stack:

        @cache
        def opened():
            model, home = scripted(), tmp_path_factory.mktemp("home")
            analyst = Analyst(pd.DataFrame({"a": [1]}), model=model, home=home, extract_notes=False)
            return stack.enter_context(analyst), model

        yield opened


@pytest.fixture
def exported(shared, tmp_path):
    """The file that holds the result of `code`, which may use `names`."""
    analyst, model = shared()

    def export(suffix, code, **names):
        analyst.erase("t")
        run(analyst, model, "".join(f"{name} = {value!r}\n" for name, value in names.items()) + code)
        return analyst.export("t", tmp_path / f"r.{suffix}")

    return export


def csv_rows(path):
    return list(csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="")))


def xlsx_rows(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.values]


def test_the_last_result_is_exported_whole_even_after_a_turn_without_one(open_analyst, tmp_path, model):
    table = pd.DataFrame({"코드": [f"{n:05}" for n in range(3000)], "증감": range(-1, 2999)})
    analyst = open_analyst(model, {"재고": table})
    run(analyst, model, "len(재고)")
    run(analyst, model, "재고[재고.증감 != 0]")
    run(analyst, model, question="고마워")

    text = analyst.export("t", tmp_path / "결과.csv").read_bytes()
    assert text.startswith("\ufeff코드,증감\r\n00000,-1\r\n00002,1\r\n".encode())
    assert text.count(b"\n") == 3000
    cells = list(openpyxl.load_workbook(analyst.export("t", tmp_path / "결과.XLSX")).active.values)
    assert cells[:3] == [("코드", "증감"), ("00000", -1), ("00002", 1)]
    assert len(cells) == 3000


@pytest.mark.parametrize("text", FORMULAS)
def test_no_cell_heading_or_label_of_a_csv_is_a_formula(text, exported):
    path = exported("csv", "pd.DataFrame({text + 'a': [text]}, index=pd.Index([text], name=text))", text=text)
    assert csv_rows(path) == [[f"'{text}", f"'{text}a"], [f"'{text}", f"'{text}"]]


@pytest.mark.parametrize("text", [*FORMULAS, "{=1+1}", "<r><t>a</t></r>", "https://example.com", "_x0041_"])
def test_xlsx_text_is_stored_as_the_text_itself(text, exported):
    path = exported("xlsx", "pd.DataFrame({text: [text]}, index=pd.Index([text], name='label'))", text=text)
    assert CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python() == [
        ["label", text],
        [text, text],
    ]
    sheet = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"<hyperlink" not in sheet


def test_negative_numbers_stay_numbers(exported):
    frame = """from decimal import Decimal
pd.DataFrame({"a": [-3], "b": [-0.5], "c": [Decimal("-1.25")], "d": [-1e-7]})"""
    assert csv_rows(exported("csv", frame))[1] == ["-3", "-0.5", "-1.25", "-0.0000001"]
    assert xlsx_rows(exported("xlsx", frame))[1] == [-3, -0.5, -1.25, -1e-7]


def test_what_excel_would_damage_is_written_as_text(exported):
    values = "[2**60 + 1, -np.inf, pd.Timestamp('1850-01-02')]"
    assert xlsx_rows(exported("xlsx", f"pd.DataFrame([{values}])"))[1] == [
        "1152921504606846977",
        "-inf",
        "1850-01-02",
    ]


def test_types_and_gaps(exported):
    frame = """pd.DataFrame(
        {
            "day": pd.to_datetime(["2026-01-02 10:30", None]),
            "n": pd.array([None, 2], "Int64"),
            "ok": [True, False],
            "share": np.array([0.1, np.nan], "float32"),
            "month": pd.period_range("2026-01", periods=2, freq="M"),
        }
    )"""
    assert xlsx_rows(exported("xlsx", frame))[1:] == [
        [dt.datetime(2026, 1, 2, 10, 30), None, True, 0.1, "2026-01"],
        [None, 2, False, None, "2026-02"],
    ]
    assert csv_rows(exported("csv", frame))[1:] == [
        ["2026-01-02 10:30:00", "", "True", "0.1", "2026-01"],
        ["", "2", "False", "", "2026-02"],
    ]


def test_labels_are_kept_and_row_numbers_are_not(stock, exported):
    def written(code, suffix="csv"):
        return exported(suffix, f"stock = pd.DataFrame({stock.to_dict('list')})\n{code}")

    assert csv_rows(written("stock.groupby(['category', 'id']).agg({'qty': ['min', 'max']})"))[:2] == [
        ["category", "id", "qty / min", "qty / max"],
        ["전자", "A1", "3", "3"],
    ]
    assert csv_rows(written("stock.loc[stock.qty > 10, ['id']]")) == [["id"], ["A2"], ["A4"]]
    assert csv_rows(written("stock.set_index('id', drop=False)[['id']]"))[:2] == [["id"], ["A1"]]
    assert csv_rows(written("pd.DataFrame({'sales': [5]}, index=[2025])")) == [["", "sales"], ["2025", "5"]]
    assert csv_rows(written("pd.DataFrame([[1, 2]], columns=['a', 'a'])")) == [["a", "a"], ["1", "2"]]
    empty = "stock.iloc[:0, :2]"
    assert csv_rows(written(empty)) == xlsx_rows(written(empty, "xlsx")) == [["id", "name"]]


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ("pd.DataFrame(np.zeros((1_048_576, 1)))", "1,048,576 rows"),
        ("pd.DataFrame({'a': ['가' * 32_768]})", "32,768 characters"),
        ("pd.DataFrame({'a': ['😀' * 16_384]})", "32,768 characters"),
    ],
)
def test_excels_limits_are_refused_rather_than_cut(frame, cause, exported):
    with pytest.raises(AnalystError, match=rf"{cause}.*\.csv"):
        exported("xlsx", frame)


def test_durations_times_and_long_quotients_are_numbers_in_excel(open_analyst, tmp_path):
    frame = pd.DataFrame(
        {
            "근무": pd.to_timedelta([36.5, -12], unit="h"),
            "시작": [dt.time(9, 30), dt.time(18)],
            "비율": [Decimal("0.1428571428571428571"), Decimal("1234.3333333333333333")],
            "결제": pd.DatetimeIndex(["2026-10-31 23:30"] * 2, tz="Asia/Seoul"),
        }
    )
    analyst = open_analyst(scripted(cell("t"), "Shown."), {"t": frame})
    analyst.ask("Show it", "a")
    _, first, second = openpyxl.load_workbook(analyst.export("a", tmp_path / "t.xlsx")).active.values
    assert first == (
        dt.timedelta(hours=36.5),
        dt.time(9, 30),
        pytest.approx(1 / 7),
        dt.datetime(2026, 10, 31, 23, 30),
    )
    assert second[0] == -0.5

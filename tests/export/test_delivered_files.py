"""What a cell writes reaches the user, under the export's rules, and belongs to its turn."""

import csv
import io
import json

import openpyxl
import pandas as pd
import pytest
from stored import home_bytes
from talking import run

TRICKY = pd.DataFrame(
    {"코드": ["00003", "0E8"], "=이름": ["=1+1", "시계"], "금액": [-47719200, 1250], "연도": [2025, 2026]}
)
SAVE = "stock.to_csv('low.csv')"


def csv_rows(path, delimiter=","):
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(path.read_text("utf-8-sig"), newline=""), delimiter=delimiter))


def sheets_of(path):
    return {sheet.title: [list(row) for row in sheet.values] for sheet in openpyxl.load_workbook(path)}


@pytest.mark.parametrize(
    "options", ["", ", index=False", ", encoding='cp949'", ", encoding='utf-8-sig', quoting=1"]
)
def test_a_csv_is_delivered_as_an_export_would_be(open_analyst, model, options):
    turn = run(open_analyst(model, {"t": TRICKY}), model, f"t.to_csv('재고 부족.csv'{options})")
    assert [path.name for path in turn.files] == ["재고 부족.csv"]
    assert csv_rows(turn.files[0]) == [
        ["코드", "'=이름", "금액", "연도"],
        ["00003", "'=1+1", "-47719200", "2025"],
        ["0E8", "시계", "1250", "2026"],
    ]
    assert "Delivered to the user: 재고 부족.csv" in model.last_prompt
    assert turn.warnings == []


def test_a_csv_keeps_its_labels_its_delimiter_and_what_was_appended(open_analyst, model):
    code = """
stock.groupby('category').qty.sum().to_csv('sums.tsv', sep='\\t')
for n, (_, part) in enumerate(stock.groupby('category')):
    part[['id']].to_csv('parts.csv', mode='a', header=not n, index=False)
with open('noted.csv', 'w', encoding='cp949') as file:
    file.write('재고표\\n')
    stock[['name']].head(1).to_csv(file, index=False)
stock.to_csv('draft.csv')
import os; os.remove('draft.csv')
len(pd.read_csv('parts.csv'))"""
    turn = run(open_analyst(model), model, code)
    sums, parts, noted = turn.files
    assert csv_rows(sums, "\t") == [["category", "qty"], ["전자", "53"], ["주방", "48"]]
    assert csv_rows(parts) == [["id"], ["A1"], ["A2"], ["A3"], ["A4"]]
    assert csv_rows(noted) == [["재고표"], ["name"], ["시계"]]
    assert (turn.df.iloc[0, 0], turn.warnings) == (4, [])


@pytest.mark.parametrize("engine", ["", ", engine='openpyxl'", ", engine='xlsxwriter'"])
def test_a_workbook_of_several_sheets(open_analyst, model, engine):
    code = f"""
with pd.ExcelWriter('마감.xlsx'{engine}) as writer:
    t.to_excel(writer, sheet_name='매출', index=False)
    t.groupby('연도')['금액'].sum().to_excel(writer, sheet_name='연도/별')
    t[['코드']].to_excel(writer, sheet_name='연도/별', startrow=4, startcol=1, header=False)
pd.read_excel('마감.xlsx', sheet_name='매출').shape"""
    turn = run(open_analyst(model, {"t": TRICKY}), model, code)
    assert (turn.warnings, list(turn.df["value"])) == ([], [2, 4])
    sheets = sheets_of(turn.files[0])
    assert sheets["매출"] == [list(TRICKY.columns), *TRICKY.to_numpy().tolist()]
    assert sheets["연도 별"] == [
        ["연도", "금액"],
        [2025, -47719200],
        [2026, 1250],
        [None, None],
        [None, "00003"],
        [None, "0E8"],
    ]
    sheet = openpyxl.load_workbook(turn.files[0])["매출"]
    assert (sheet["B2"].data_type, sheet["B1"].data_type, sheet.freeze_panes) == ("s", "s", "A2")
    assert (sheet["C2"].number_format, sheet["D2"].number_format) == ("#,##0", "0")


def test_styling_does_not_stop_a_workbook_and_is_named_as_left_out(open_analyst, model):
    code = """
writer = pd.ExcelWriter('a.xlsx')
stock.to_excel(writer, sheet_name='s')
sheet = writer.sheets['s']
sheet.set_column(0, 3, 18, writer.book.add_format({'bold': True}))
sheet['H1'] = 'Total'
for column in sheet.columns: pass"""
    turn = run(open_analyst(model), model, code)
    assert len(sheets_of(turn.files[0])["s"]) == 5
    (notice,) = turn.warnings
    assert notice.kind == "discarded"
    assert "set_column" in notice.message
    assert "cell H1" in model.last_prompt


def test_a_workbook_cannot_be_half_replaced_by_a_later_cell(open_analyst, model):
    adding = "with pd.ExcelWriter('a.xlsx', mode='a') as w:\n    stock.to_excel(w, sheet_name='two')"
    analyst = open_analyst(model)
    turn = run(analyst, model, "stock.to_excel('a.xlsx', sheet_name='one')", adding)
    assert list(sheets_of(turn.files[0])) == ["one"]
    assert "Write all of its sheets in one cell" in model.last_prompt
    turn = run(analyst, model, f"stock.to_excel('a.xlsx', sheet_name='one')\n{adding}")
    assert list(sheets_of(turn.files[0])) == ["one", "two"]


def test_figures(open_analyst, model):
    code = "stock.plot.bar(x='name', y='qty')\nplt.savefig('재고')\nplt.gcf().savefig('/nowhere/재고.pdf')"
    turn = run(open_analyst(model), model, code)
    assert [(path.name, path.read_bytes()[:4]) for path in turn.files] == [
        ("재고.png", b"\x89PNG"),
        ("재고.pdf", b"%PDF"),
    ]
    assert len(turn.charts) == 1


def test_anything_else_is_named_as_discarded(open_analyst, model):
    turn = run(
        open_analyst(model), model, "stock.to_json('a.json')\nopen('메모.txt', 'w').write('x')\n" + SAVE
    )
    assert [path.name for path in turn.files] == ["low.csv"]
    assert [(notice.kind, notice.message.partition(". ")[0]) for notice in turn.warnings] == [
        ("discarded", "Discarded: a.json, 메모.txt")
    ]
    assert "Discarded: a.json" in model.last_prompt


def test_a_failed_cell_delivers_nothing_and_a_later_file_replaces_an_earlier(open_analyst, model):
    analyst = open_analyst(model)
    assert run(analyst, model, f"{SAVE}\n1 / 0").files == []
    (path,) = run(analyst, model, SAVE, "stock.head(1).to_csv('low.csv')").files
    assert len(csv_rows(path)) == 2


def test_no_name_leads_outside_its_folder(open_analyst, model, home, tmp_path):
    names = {
        "../../up.csv": "up.csv",
        str(tmp_path / "absolute.csv"): "absolute.csv",
        "C:\\Users\\me\\windows.csv": "windows.csv",
        "~/Desktop/UP.csv": "UP.csv",
        "..": "result.csv",
        "run.bat": "run.csv",
        "CON.csv": "_CON.csv",
        "a\x1b[2J:b\n?.csv": "a_[2J_b__.csv",
        "packed.csv.gz": "packed.csv",
        "가" * 70 + ".csv": "가" * 53 + ".csv",
    }
    turn = run(open_analyst(model), model, f"for name in {list(names)!r}:\n    stock.to_csv(name)")
    assert [path.name for path in turn.files] == [name.replace("UP", "UP (2)") for name in names.values()]
    (folder,) = {path.resolve().parent for path in turn.files}
    assert folder.is_relative_to(home.resolve())
    assert {path.parent for path in tmp_path.rglob("*.csv")} == {folder}


def test_files_are_limited_in_size(open_analyst, model, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_OUTPUT_MB", "1")
    big = "pd.DataFrame({{'n': range(100_000)}}).to_csv('{}.csv')"
    turn = run(open_analyst(model), model, big.format("first"), big.format("second") + "\n" + SAVE)
    assert [path.name for path in turn.files] == ["first.csv", "low.csv"]
    assert [notice.kind for notice in turn.warnings] == ["limit"]
    assert "Not delivered: second.csv" in model.last_prompt


@pytest.mark.usefixtures("both_stores")
def test_a_file_is_stored_forked_undone_and_erased_with_its_turn(open_analyst, model, home, store, tmp_path):
    analyst = open_analyst(model)
    run(analyst, model, "1")
    (first,) = run(analyst, model, "pd.DataFrame({'a': ['비밀' + '메모']}).to_csv('a.csv')").files
    content = first.read_bytes()
    analyst.fork("t", "copy")
    analyst.undo("t")
    assert not first.parent.exists()
    assert [turn.files for turn in analyst.history("t")] == [[]]

    # Another machine has only the store.
    reader = open_analyst(model, home=tmp_path / "elsewhere") if store else analyst
    (copied,) = reader.history("copy")[-1].files
    assert copied.read_bytes() == content
    exported = json.loads(reader.export_user(None, tmp_path / "out" / "all.json").read_text("utf-8"))
    assert [file["name"] for t in exported["threads"] for turn in t["turns"] for file in turn["files"]] == [
        "a.csv"
    ]
    reader.erase("copy")
    assert not copied.exists()
    assert "비밀메모".encode() not in home_bytes(home)


def test_private_values_are_in_the_clear_for_the_user_alone(open_analyst, model, home):
    people = pd.DataFrame({"이름": ["김하늘", "=cmd|x, y"], "사번": [52001, 52002], "점수": [1, 2]})
    analyst = open_analyst(model, {"people": people}, private_columns=["이름", "사번"])
    code = """who = people['이름'][0]
people.to_csv(f'{who}_명단.csv')
people.to_excel('all.xlsx', sheet_name=who)"""
    turn = run(analyst, model, code)
    assert "김하늘".encode() not in home_bytes(home)

    listed, book = turn.files
    assert listed.name == "김하늘_명단.csv"
    assert csv_rows(listed)[1:] == [["김하늘", "52001", "1"], ["'=cmd|x, y", "52002", "2"]]
    assert sheets_of(book) == {"김하늘": [list(people.columns), *people.to_numpy().tolist()]}
    run(analyst, model, "len(people)")
    assert "김하늘" not in model.everything_sent
    assert "김하늘".encode() not in home_bytes(home, "*.sqlite*")
    analyst.erase("t")
    assert "김하늘".encode() not in home_bytes(home)


def test_no_table_is_lost_to_a_namesake_an_overlap_or_an_append(open_analyst, model):
    analyst = open_analyst(model)
    turn = run(
        analyst, model, "for k in ('상의/여성', '하의/여성', 'out/신발'):\n    stock.to_csv(f'{k}.csv')"
    )
    assert [path.name for path in turn.files] == ["상의_여성.csv", "하의_여성.csv", "신발.csv"]
    code = """
from openpyxl.styles import Font
with pd.ExcelWriter('a.xlsx') as w:
    stock[['id']].to_excel(w, sheet_name='a')
    stock[['id']].head(1).to_excel(w, sheet_name='a', startrow=w.sheets['a'].max_row + 1)
    stock[['id']].to_excel(w, sheet_name='b')
with pd.ExcelWriter('a.xlsx', mode='a', if_sheet_exists='replace') as w:
    pd.Series({10: 5, 11: 6}, name='매출').to_excel(w, sheet_name='b')
stock[['name']].head(1).to_csv('a.csv', encoding='cp949')
stock[['name']].tail(1).to_csv('a.csv', mode='a', header=False)"""
    twice = "w = pd.ExcelWriter('b.xlsx')\nstock.to_excel(w)\nstock.to_excel(w, startrow=2)"
    turn = run(analyst, model, code, "stock.to_csv('a.csv', mode='a', header=False)", twice)
    book, listed = turn.files
    assert [row[0] for row in sheets_of(book)["a"]] == ["id", "A1", "A2", "A3", "A4", None, "id", "A1"]
    assert sheets_of(book)["b"][1:] == [[10, 5], [11, 6]]
    assert csv_rows(listed) == [["name"], ["시계"], ["냄비"]]
    assert "Write all of it in one" in model.last_prompt
    assert "Two tables overlap" in model.last_prompt

"""Headers, sheets that hold several tables, and other formats that go by the name .xls."""

import io
from email.message import EmailMessage

import openpyxl
import pandas as pd
import pytest

from threadframe import AnalystError, read_tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def xlsx(text, merges=()):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for line in lines(text).splitlines():
        book.active.append([int(cell) if cell.isdecimal() else cell or None for cell in line.split(",")])
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(stream)
    return stream.getvalue()


def doubts(table):
    return [notice.message for notice in table.notices if notice.kind != "read"]


@pytest.fixture
def tables(folder):
    def read(text):
        (folder / "t.csv").write_text(lines(text), "utf-8")
        return {name: frame.to_dict("list") for name, frame in read_tables(folder).items()}

    return read


@pytest.mark.parametrize(
    ("text", "labels", "rows"),
    [
        ("열1,열2,열3 / 입고 내역,, / 품목,창고,수량 / 컵,가,1 / 솥,나,2", "품목,창고,수량", 2),
        ("Spalte1,Spalte2 / Ort,Menge / Ulm,1 / Kiel,2 / Jena,3", "Ort,Menge", 3),
        ("Fees,Unnamed: 1,Unnamed: 2 / club,year,fee / A,3,1 / B,4,2", "club,year,fee", 2),
        ("Column1,Column2 / Staff, / name,desk / Ann,east / Bo,west", "name,desk", 2),
        (",측정소:,강릉,원주 / ,높이:,지상,옥상 / 항목,단위,, / 먼지,ppm,1,2 / 오존,ppb,3,4",
         "항목,단위,강릉 지상,원주 옥상", 2),
        (",,2024,2025 / region,city,, / N,Oslo,1,2 / S,Rome,3,4", "region,city,2024,2025", 2),
        (",in,in,out / ,box,bag,box / shop,,, / A,1,2,3 / B,4,5,6", "shop,in box,in bag,out box", 2),
    ],
)  # fmt: skip
def test_the_real_header_is_found(load, text, labels, rows):
    table = load(lines(text))
    assert (",".join(table.frame.columns), len(table.frame), doubts(table)) == (labels, rows, [])


@pytest.mark.parametrize(
    "text",
    [
        "Column1,Column2 / Ann,1 / Bo,2 / Cy,3",
        "Column1,Column2 / Ann,east / Bo,west / Cy,north",
        "Column1,Column2 / Ann,- / Bo,2 / Cy,3",
        "name,city,qty / Ann,Oslo, / Bo,Rome,2 / Cy,Bern,3",
        "item,2024,2025 / Assets,, / Cash,1,2 / Stock,3,4",
        "item,2024,2025 / Sales (in thousands),, / Cups,1,2 / Pots,3,4",
        "Name,Maths,Art / Ann,absent,sick / Bo,1,2 / Cy,3,4 / Di,5,6",
        "이름,점수 / 가람,결석 / 나래,병가 / 다솜,3 / 라온,4 / 마루,5",
        "Place,Boat,Gap,Crew / 1st,Gull,Winner,Unknown / 2nd,Tern,2,4 / 3rd,Auk,3,5 / 4th,Skua,5,4",
        "Team,Won,Lost / Team A,1,2 / Team B,3,4 / Team C,TBD,TBD",
        "이름,국어,수학 / 가람,1,2 / 나래,3,4 / 다솜,결석,결석",
        "name,sex,age / ,F, / Bo,M,2 / Cy,M,3",
        '품목,금액 / ,"1,000원" / 컵,"2,500원" / 솥,"3,700원"',
        "item,qty / cup,- / pot,2 / pan,3",
    ],
)
def test_odd_records_stay_records(load, text):
    header, *records = text.split(" / ")
    frame = load(lines(text)).frame
    assert (",".join(frame.columns), len(frame)) == (header, len(records))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("항구,입항,출항 / Port,Arrivals,Departures / 港,入港,出港 / 부산,1,5 / 인천,2,5 / 울산,4,5",
         "항구,입항,출항"),
        ("Ort,Zuzug,Wegzug / Lieu,Arrivées,Départs / Biel,1,5 / Sion,2,5 / Chur,4,5",
         "Ort Lieu,Zuzug Arrivées,Wegzug Départs"),
        ("지역,인구 / Region,People / 서울,1 / 부산,2 / 대구,4", "지역 Region,인구 People"),
        ("구단,승,패 / 곰,1,5 / 사자,2,5 / 매,4,5 / 팀,이긴 수,진 수", "구단,승,패"),
        ("Club,Points / Ajax,1 / Inter,2 / Porto,4 / Club name,Pts", "Club,Points"),
    ],
)  # fmt: skip
def test_a_header_said_again_in_other_words_is_no_record(load, text, labels):
    table = load(lines(text))
    assert ",".join(table.frame.columns) == labels
    assert table.frame.iloc[:, 1].tolist() == [1, 2, 4]
    (doubt,) = doubts(table)
    assert "threadframe.toml" in doubt
    kept = load(lines(text), settings='header_rows = 1\nfootnotes = "keep"').frame
    assert len(kept) == text.count(" / ")


@pytest.mark.parametrize(
    ("units", "told", "certain"),
    [
        ("단위,%,천원", "in 천원", True),
        ("Unit,ppm,NTU", "in NTU", True),
        (" / ,kg,EUR", "in EUR", True),
        ("(단위: 백만원),,", "단위: 백만원", True),
        ("in thousands,,", "in thousands", True),
        (",$000,$000", "in $000", False),
        (",(1000),(%)", "in 1000", False),
        (",-,-", "3 rows", False),
    ],
)
@pytest.mark.parametrize("settings", ["", "header_row = 1"])
def test_a_row_of_units_is_no_record(load, folder, sent, units, told, certain, settings):
    table = load(lines(f"item,qty,cost / {units} / a,1,2 / b,3,4 / c,7,9"), settings=settings)
    assert table.frame.to_dict("list") == {"item": ["a", "b", "c"], "qty": [1, 3, 7], "cost": [2, 4, 9]}
    assert bool(doubts(table)) != certain
    assert told in sent(folder)[0].text


@pytest.mark.parametrize(
    ("text", "merges", "labels"),
    [
        ("반,,,인원,,비고 / 가,,,1,, / 나,,,2,,", ["A1:C1", "D1:E1", "A2:C2", "A3:C3"], "반,인원,비고"),
        ("item,cost, / cup,,1 / pot,,2", ["B1:C1"], "item,cost"),
        ("shop,2025 plan,,, / ,in,,out, / A,1,,, / B,2,,,", ["A1:A2", "B1:E1", "B2:C2", "D2:E2"],
         "shop,2025 plan in,2025 plan out"),
    ],
)  # fmt: skip
def test_cells_merged_sideways_make_one_column(load, text, merges, labels):
    frame = load(xlsx(text, merges), "t.xlsx").frame
    assert (",".join(frame.columns), frame.iloc[:, 1].tolist()) == (labels, [1, 2])


@pytest.mark.parametrize(
    "details",
    [
        "예금주,홍길동 / 계좌번호,110-222-333444 / 잔액,900 / 출금가능액,800",
        "Konto:,Giro / Saldo:,900 / Limit:,800",
        "Holder,Ann Lee / Opened,2020-01-05 / Balance,900 / Limit,800",
        "Card,**** 1234 / Due,900 / Limit,800",
    ],
)
def test_an_accounts_details_do_not_take_the_files_name(tables, details):
    found = tables(f"{details} /  / shop,kind,paid / A,card,1 / B,cash,2")
    assert found == {"t": {"shop": ["A", "B"], "kind": ["card", "cash"], "paid": [1, 2]}}


def test_a_small_table_above_a_wider_one_keeps_its_name(tables):
    found = tables("분류,건수 / 식비,5 / 교통,7 /  / shop,kind,paid / A,card,1 / B,cash,2")
    assert (found["t"]["건수"], found["t_part_2"]["paid"]) == ([5, 7], [1, 2])


@pytest.mark.parametrize(
    ("text", "last_columns"),
    [
        ("품목,수량,,지점,직원 / 컵,1,,서울,5 / 솥,2,,부산,6 / 팬,4,,,", [[1, 2, 4], [5, 6]]),
        ("kind,cap,,shop,paid / food,1,,A,5 / fuel,2,,A,6 / ,,,B,8", [[1, 2], [5, 6, 8]]),
        ("item,qty,,item,qty / cup,1,,pan,5 / pot,2,,lid,6", [[1, 2], [5, 6]]),
        ("항목,수입,,항목,지출 / 급여,1,,월세,5 / 이자,2,,식비,6", [[1, 2], [5, 6]]),
        ("item,qty,,, / cup,1,,, / pot,2,,year,rate / pan,4,,2024,5 / lid,9,,2025,6", [[1, 2, 4, 9], [5, 6]]),
        ("item,qty,,,desk,heads / cup,1,,,east,5 / pot,2,,,west,6", [[1, 2], [5, 6]]),
        ("Stock,,,Staff, / item,qty,,desk,heads / cup,1,,east,5 / pot,2,,west,6", [[1, 2], [5, 6]]),
        (",,Report,, / item,qty,,code,name / cup,1,,E,east / pot,2,,W,west / pan,4,,,",
         [[1, 2, 4], ["east", "west"]]),
        ("가,,,나, / 품목,수,,품목,수 / 컵,1,,컵,3 / 솥,2,,솥,4 /  / "
         "다,,,라, / 품목,수,,품목,수 / 컵,5,,컵,7 / 솥,6,,솥,8",
         [[1, 2], [3, 4], [5, 6], [7, 8]]),
        ("a,b,c,d,e / x,1,1,1,1 / y,2,2,2,2 /  / L,,,R, / k,n,,k,n / p,3,,r,5 / q,4,,s,6",
         [[1, 2], [3, 4], [5, 6]]),
    ],
)  # fmt: skip
def test_tables_side_by_side_are_kept_apart(tables, text, last_columns):
    assert [list(table.values())[-1] for table in tables(text).values()] == last_columns


@pytest.mark.parametrize(
    "text",
    [
        "name,desk,,q1,q2 / Ann,east,,1,2 / Bo,west,,3,5 / Cy,east,,,",
        "이름,부서,,도시,급여 / 가람,영업,,서울,1 / 나래,개발,,부산,2",
        "shop,,units,cost,,units,cost / A,,1,2,,3,4 / B,,5,6,,7,9",
        "shop,sales,,shop,cost / A,1,,A,3 / B,2,,B,5",
        "order,paid,,reason,refund / A,1,,late,1 / B,2,,, / C,4,,torn,3 / D,9,,,",
        "item,qty,,note / cup,1,,new / pot,2,, / pan,4,,",
        "shop,qty,,kind,cost / A,1,,own,3 / B,2,,own,5 / C,4,,let,9 / Total,7,,,17",
    ],
)
def test_a_spacer_column_splits_nothing(load, text):
    table = load(lines(text))
    assert table.frame.shape[1] == len([name for name in text.split(" / ")[0].split(",") if name])
    assert doubts(table) == []


def test_a_gap_that_may_part_two_tables_is_pointed_out(load):
    (doubt,) = doubts(load(lines("item,qty,,desk,heads / cup,1,,east,5 / pot,2,,west,6")))
    assert "blank column C" in doubt


def test_the_model_can_tell_tables_side_by_side_apart(load, folder, listing, sent):
    text = "단위: 천원,,,, / 강남점,,,서초점, / 품목,매출,,품목,매출 / 컵,1,,컵,5 / 솥,2,,솥,6"
    (folder / "t.csv").write_text(lines(text), "utf-8")
    system = sent(folder)[0].text
    assert "t (2 rows; 단위: 천원; 강남점)" in system
    assert "t_part_2 (2 rows; 단위: 천원; 서초점)" in system
    assert "D2:E5" in listing(folder)["tables"][1]["notices"][0]["message"]
    assert load(lines(text), settings="header_row = 3").frame.shape == (2, 4)


def test_a_private_name_in_such_a_title_is_not_sent(folder, sent):
    title = "Everything sold this spring by Marguerite Oyelaran"
    text = (
        f"{title},,,Others, / seller,qty,,seller,qty / Marguerite Oyelaran,1,,Bo Lind,5 / Cy Dahl,2,,Di Moe,6"
    )
    (folder / "t.csv").write_text(lines(text))
    system = sent(folder, private_columns=["seller"])[0].text
    assert "Others" in system and "Margu" not in system


PAGE = "<table><tr><td>품목</td><td>수량</td></tr><tr><td>컵</td><td>5</td></tr></table>"


@pytest.mark.parametrize(("charset", "transfer"), [("utf-8", "quoted-printable"), ("euc-kr", "base64")])
def test_a_web_archive(load, charset, transfer):
    archive = EmailMessage()
    archive["Subject"] = "stock"
    archive.set_content("<html><frameset></frameset></html>", subtype="html")
    archive.add_related(PAGE, subtype="html", charset=charset, cte=transfer)
    archive.add_related(b"\x89PNG\0\1\2", "image", "png")
    assert load(archive.as_bytes(), "t.xls").frame.to_dict("list") == {"품목": ["컵"], "수량": [5]}


@pytest.mark.parametrize("opening", ["<!-- export -->\n", "<h2>재고</h2>", "<script>var a;</script>"])
def test_a_web_page_may_open_with_any_tag(load, opening):
    assert load(opening + PAGE, "t.xls").frame.to_dict("list") == {"품목": ["컵"], "수량": [5]}


def xml_workbook(rows, prologue=""):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    return (
        f'<?xml version="1.0" encoding="EUC-KR"?>{prologue}<Workbook xmlns="{space}" xmlns:ss="{space}">'
        f'<Worksheet ss:Name="재고"><Table>{rows}</Table></Worksheet><Worksheet ss:Name="빈칸"/></Workbook>'
    ).encode("cp949")


def cell(value, kind="String", attributes=""):
    note = "<Comment><Data>메모</Data></Comment>"
    return f'<Cell {attributes}>{note}<Data ss:Type="{kind}">{value}</Data></Cell>'


def test_an_xml_workbook(load):
    rows = [
        cell("분류") + cell("날짜", attributes='ss:MergeAcross="1"') + cell("무게"),
        cell("그릇", attributes='ss:MergeDown="1"')
        + cell("2026-03-04T00:00:00.000", "DateTime")
        + cell("1.250", "Number", 'ss:Index="4"'),
        cell("2026-03-05T09:30:00.000", "DateTime", 'ss:Index="2"') + "<Cell/>" + cell("2E3", "Number"),
    ]
    table = load(xml_workbook("".join(f"<Row>{row}</Row>" for row in rows)), "t.xls")
    assert table.frame.to_dict("list") == {
        "분류": ["그릇", "그릇"],
        "날짜": [pd.Timestamp("2026-03-04"), pd.Timestamp("2026-03-05 09:30")],
        "무게": [1.25, 2000],
    }
    assert doubts(table) == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (xml_workbook("<Row>"), "damaged XML workbook"),
        (xml_workbook("", '<!DOCTYPE a [<!ENTITY b "c">]>'), "entities"),
        (xml_workbook('<Row ss:Index="900000000">' + cell("x") + "</Row>"), "stray cells"),
        (b"MIME-Version: 1.0\nContent-Type: text/html\n\n<p>Please log in</p>", "no HTML table"),
        (b'ID;PWXL;N;E\r\nC;Y1;X1;K"item"\r\nE\r\n', "export it as CSV"),
        (b'TABLE\r\n0,1\r\n"EXCEL"\r\n', "export it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_only_passes_for_a_workbook_is_refused(load, content, cause):
    with pytest.raises(AnalystError, match=cause):
        load(content, "t.xls")

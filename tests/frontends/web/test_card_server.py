"""Corrections on a table's card: what they change, where they hold, and whose they are."""

import io
import json
import tomllib

import openpyxl
import pytest
from scripted import cell, scripted
from test_web_server import ask, get, upload

from threadframe import read_tables

# The line above the header is as wide as the table, so it is taken for the header.
ORDERS = "본점,영업부,월간\n상품코드,고객명,금액\n10010,김하늘,1200\n10020,박바다,900\n"


def correct(client, table, **change):
    return client.post("card", json={"table": table, "change": change})


def types(client, name):
    (table,) = (table for table in get(client, "data").json()["tables"] if table["name"] == name)
    return {column["name"]: column["type"] for column in table["columns"]}


def on_thread(client, thread):
    client.params = {"thread": thread}
    return client


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, content in sheets.items():
        sheet = book.create_sheet(name)
        for line in content.splitlines():
            sheet.append([int(cell) if cell.isdigit() else cell for cell in line.split(",")])
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_correction_follows_the_layout_and_goes_with_the_definitions(serve, tmp_path):
    client = serve().client()
    upload(client, "주문.csv", ORDERS.encode("cp949"))
    assert get(client, "card/rows", table="주문").json()["rows"][1] == ["상품코드", "고객명", "금액"]
    correct(client, "주문", header_row=1).raise_for_status()
    assert list(types(client, "주문")) == ["본점", "영업부", "월간"]
    correct(client, "주문", header_row=2, encoding="cp949").raise_for_status()
    correct(client, "주문", types={"상품코드": "text"}).raise_for_status()
    corrected = {"상품코드": "str", "고객명": "str", "금액": "int64"}
    assert types(client, "주문") == corrected

    for change, cause in [
        ({"encoding": "utf-8"}, "not valid UTF-8"),
        ({"header_row": 4}, "no rows would be left"),
        ({"header_row": 9}, "row 9 is empty"),
        ({"types": {"고객명": "number"}}, "no value in the column 고객명"),
        ({"types": 3}, "types must be"),
    ]:
        assert cause in correct(client, "주문", **change).json()["error"]
    assert types(client, "주문") == corrected

    # Next month's has another name, encoding and title, and its first lines end inside a quoted cell.
    later = "11월\n" + ORDERS + ('10030,"이' + "\n줄" * 200 + '",5\n') * 220
    upload(on_thread(client, "next"), "download.csv", later.encode())
    assert types(client, "download") == corrected
    upload(
        on_thread(client, "book"), "월간.xlsx", workbook(판매=ORDERS, 재고="상품코드,수량\n10010,3\n10020,4")
    )
    assert (types(client, "판매"), types(client, "재고")["상품코드"]) == (corrected, "int64")
    correct(client, "재고", types={"수량": "text"}).raise_for_status()
    assert types(client, "재고") == {"상품코드": "int64", "수량": "str"}

    upload(on_thread(client, "namesake"), "주문.csv", "상품코드,색\n10010,빨강\n10020,파랑\n".encode())
    assert types(client, "주문") == {"상품코드": "int64", "색": "str"}
    assert "layouts" not in get(client, "definitions/export").json()["text"]

    exported = get(on_thread(client, "t"), "definitions/export").json()["text"]
    assert list(tomllib.loads(exported)["layouts"].values()) == [
        {"header_row": 2, "encoding": "cp949", "types": {"상품코드": "text"}}
    ]
    correct(client, "주문", header_row=None, encoding=None, types=None).raise_for_status()
    assert get(client, "card", table="주문").json()["kept"] == {}
    (folder := tmp_path / "colleague").mkdir()
    (folder / "threadframe.toml").write_text(exported, "utf-8")
    (folder / "받은것.csv").write_text(ORDERS, "utf-8")
    assert read_tables(folder)["받은것"].상품코드.tolist() == ["10010", "10020"]


def test_a_private_column_is_hidden_from_the_next_question_on(serve, gemini, home):
    client = serve().client()
    content = "고객명,금액\n김하늘,1200\n박바다,900\n"
    upload(client, "주문.csv", content.encode())
    ask(client, gemini, "주문", "김하늘 님이 가장 많습니다.")
    assert "김하늘" in gemini.requests[-1].text
    columns = get(client, "card", table="주문").json()["columns"]
    assert [column["name"] for column in columns if column["looks_personal"]] == ["고객명"]

    correct(client, "주문", private=["고객명"]).raise_for_status()
    assert "private column 고객명" in correct(client, "주문", header_row=0).json()["error"]
    assert "private value" in correct(client, "주문", private=["고객명", "김하늘"]).json()["error"]
    gemini.requests.clear()
    ask(client, gemini, "주문", question="김하늘 님은?")
    assert get(client, "card", table="주문").json()["columns"][0]["is_locked"]
    upload(on_thread(client, "next"), "11월.csv", content.replace("박바다", "최구름").encode())
    ask(client, gemini, "t_11월")
    sent = " ".join(request.text for request in gemini.requests)
    assert "1200" in sent.replace(",", "")
    assert not [name for name in ("김하늘", "박바다", "최구름") if name in sent]
    (kept,) = home.glob("readings/*.toml")
    (layout,) = tomllib.loads(kept.read_text("utf-8"))["layouts"].values()
    assert len(layout.pop("label_hashes")) == 2
    assert layout == {"private": ["고객명"]}


def private_columns(client, table):
    return [one["name"] for one in get(client, "card", table=table).json()["columns"] if one["is_private"]]


@pytest.mark.parametrize(
    ("name", "later"),
    [
        ("later.csv", "상품코드,고객명,금액,채널\n10010,최구름,7700,매장\n10020,정노을,900,매장\n"),
        ("later.csv", "고객명,금액\n최구름,7700\n정노을,900\n"),
        ("later.csv", "금액,고객명,상품코드\n7700,최구름,10010\n900,정노을,10020\n"),
        ("later.csv", "11월\n본점,영업부,월간\n상품코드,고객명,매출\n10010,최구름,7700\n10020,정노을,900\n"),
        ("book.xlsx", "상품코드,고객명,금액,채널\n10010,최구름,7700,매장\n10020,정노을,900,매장\n"),
    ],
    ids=["gained", "lost", "reordered", "renamed under a title", "in a workbook"],
)
def test_a_private_column_holds_when_the_exports_other_columns_change(serve, gemini, name, later):
    client = serve().client()
    upload(client, "주문.csv", ORDERS.encode("cp949"))
    correct(client, "주문", header_row=2, encoding="cp949").raise_for_status()
    correct(client, "주문", private=["고객명"], types={"상품코드": "text"}).raise_for_status()

    content = workbook(later=later, 재고="품목,수량\n컵,3\n접시,4") if name == "book.xlsx" else later.encode()
    upload(on_thread(client, "next"), name, content)
    assert private_columns(client, "later") == ["고객명"]
    assert types(client, "later").get("상품코드", "int64") == "int64"
    ask(client, gemini, "later")
    sent = " ".join(request.text for request in gemini.requests)
    assert "7700" in sent.replace(",", "")
    assert [name for name in ("최구름", "정노을") if name in sent] == []


def test_a_renamed_private_column_holds_in_a_similar_sheet_under_its_name_in_the_file(serve):
    client = serve().client()
    upload(client, "주문.csv", "성명,금액\n김하늘,1200\n박바다,900\n".encode())
    correct(client, "주문", rename={"성명": "고객명"}).raise_for_status()
    correct(client, "주문", private=["고객명"]).raise_for_status()
    upload(
        on_thread(client, "next"), "later.csv", "성명,금액,채널\n최구름,7700,매장\n정노을,900,매장\n".encode()
    )
    assert private_columns(client, "later") == ["성명"]


def test_a_similar_sheet_is_unticked_on_its_own_and_an_unrelated_one_is_untouched(
    serve, tmp_path, open_analyst
):
    client = serve().client()
    upload(client, "pay.csv", b"team,grade,amount\nA,1,5200\nB,2,4100\n")
    correct(client, "pay", private=["amount"]).raise_for_status()

    upload(on_thread(client, "unrelated"), "sales.csv", b"team,item,day\nA,cup,1\nB,mug,2\n")
    upload(client, "costs.csv", b"item,amount\ncup,3\nmug,4\n")
    assert private_columns(client, "costs") == []
    upload(on_thread(client, "without"), "staff.csv", b"team,grade\nA,1\nB,2\n")
    assert get(client, "card", table="staff").json()["kept"] == {}
    assert get(client, "data").json()["tables"][0]["notices"] == []

    budget = b"team,amount,year\nA,8300,2026\nB,9400,2026\n"
    upload(on_thread(client, "similar"), "budget.csv", budget)
    exported = get(client, "definitions/export").json()["text"]
    correct(client, "budget", types={"year": "text"}).raise_for_status()
    assert private_columns(client, "budget") == ["amount"]
    correct(client, "budget", private=[]).raise_for_status()
    assert private_columns(client, "budget") == []
    assert private_columns(on_thread(client, "t"), "pay") == ["amount"]

    (folder := tmp_path / "colleague").mkdir()
    (folder / "threadframe.toml").write_text(exported, "utf-8")
    (folder / "budget.csv").write_bytes(budget)
    model = scripted()
    model.say(cell("budget"), "Done.")
    open_analyst(model, folder).ask("The budget?", "t", user_id="준")
    assert "2026" in model.everything_sent
    assert "8300" not in model.everything_sent.replace(",", "")


def test_remedies_a_refused_encoding_and_the_command_lines_settings(serve, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    (folder / "threadframe.toml").write_text('types = { code = "text" }')
    for month in (1, 2):
        (folder / f"sales_{month}.csv").write_text(f"day,amount\n03/0{month}/2026,5\n04/0{month}/2026,7\n")
    (folder / "omsk.csv").write_bytes(
        "Товар,Количество\nЯблоки со склада в Омске,3\nГруши,4\n".encode("cp1251")
    )
    client = serve(folder).client()
    remedies = get(client, "card", table="sales_all", language="ko").json()["remedies"]
    day_first = next(remedy for remedy in remedies if remedy["label"] == "일/월/년으로 읽기")
    assert "toml" in day_first["message"]
    assert day_first["doubt"].endswith("2003년 1월 2일입니다.")
    correct(client, "sales_all", **day_first["change"]).raise_for_status()
    assert get(client, "table", name="sales_2").json()["rows"][0][0] == "2026-02-03"

    assert get(client, "card/undecoded").json() == ["omsk.csv"]
    correct(client, "omsk.csv", encoding="cp1251").raise_for_status()
    assert list(types(client, "omsk")) == ["Товар", "Количество"]

    upload(client, "parts.csv", b"code,count\n10010,1\n10020,2\n")
    assert types(client, "parts")["code"] == "str"


def test_corrections_belong_to_their_user(serve, tmp_path, open_analyst):
    (path := tmp_path / "codes.csv").write_text("code,count\n10010,1\n10020,2\n")
    correct(serve(path, "--user", "민지").client(), "codes", types={"code": "text"}).raise_for_status()
    model = scripted()
    analyst = open_analyst(model, path)

    def code_of(user):
        model.say(cell("codes.code.head(1)"), "Done.")
        return analyst.ask("The first code?", "t", user_id=user).df.iloc[0, -1]

    def exported(user):
        return json.loads(analyst.export_user(user, tmp_path / "all.json").read_bytes())["readings"]

    assert [code_of(user) for user in ("민지", "준", None)] == ["10010", 10010, 10010]
    assert (list(exported("민지").values()), exported("준")) == ([{"types": {"code": "text"}}], {})
    analyst.erase_user("민지")
    assert (code_of("민지"), exported("민지")) == (10010, {})

"""What the server refuses, keeps and erases, whatever is at the other end."""

import io
import json
import socket
import uuid
import zipfile

import httpx
import pytest
from gemini_server import call, text

from threadframe._frontends.cli import run

CSV = "이름,금액\n김하늘,1200\n박바다,900\n".encode()


def upload(client, name, content=CSV, namesake="replace"):
    batch = client.post("uploads").json()["batch"]
    put = client.put("uploads", params={**client.params, "batch": batch, "name": name}, content=content)
    if not put.is_success:
        client.post("uploads/cancel", json={"batch": batch})
        return put
    return client.post("data/add", json={"batch": batch, "namesake": namesake})


def remove(client, name):
    ids = {file["name"]: file["id"] for file in get(client, "data").json()["given"]}
    client.post("data/remove", json={"file": ids[name]}).raise_for_status()


def get(client, route, **query):
    return client.get(route, params={**client.params, **query})


def ask(client, gemini, code, answer="Done.", question="And?"):
    gemini.add(call(code=code), text(answer))
    body = {"ticket": uuid.uuid4().hex, "question": question}
    for _ in range(2):
        client.post("ask", json=body).raise_for_status()
    pulse = get(client, "pulse").json()
    while not pulse["job"]["ended"]:
        pulse = get(client, "pulse", seen=pulse["mark"]).json()
    assert pulse["job"]["stage"] == "done", pulse
    return get(client, "turns").json()["turns"][-1]


def stored(home):
    return sorted(path.name for path in home.glob("uploads/*/*/*/*"))


def test_only_the_link_signs_in_and_only_the_page_itself_may_ask(serve):
    served = serve()
    stranger, client = httpx.Client(base_url=served.origin, trust_env=False), served.client()
    token = served.link.partition("?")[2]
    for path in ("/api/threads", "/%61pi/threads", "/?token=x", "/?token=한", f"/api/threads?{token}"):
        assert stranger.get(path).status_code == 401
    assert stranger.get("/api/threads", headers={"Authorization": "Bearer x"}).status_code == 401
    assert stranger.get(served.link, headers={"Host": "shop.example"}).status_code == 403
    page = httpx.get(served.link, trust_env=False)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "set-cookie" not in page.headers
    assert client.post("new").is_success
    for headers in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}):
        assert client.post("new", headers=headers).status_code == 403
        assert client.get("threads", headers=headers).status_code == 403
    del client.headers["Origin"]
    assert client.post("new").status_code == 403
    assert "TLS" not in served.errors


def test_a_port_that_is_taken_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert run(["web", "--port", str(taken.getsockname()[1])]) == 1
    assert "--port 0" in capsys.readouterr().err


def test_an_upload_names_no_path_and_is_limited(serve, home, tmp_path, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_FILE_MB", "1")
    client = serve().client()
    for name in ("../../a.csv", f"{tmp_path}/b.csv", "..\\..\\c.csv", "postgresql://db/d.csv"):
        assert upload(client, name).is_success
    for name in ("..", "x.py", ".arriving", "", "a.csv\0"):
        assert "not a kind of file" in upload(client, name).json()["error"]
    assert "THREADFRAME_MAX_FILE_MB" in upload(client, "big.csv", b"a\n" * 600_000).json()["error"]
    assert "Drop the files again" in client.post("data/add", json={"batch": "../.."}).json()["error"]
    assert stored(home) == ["a.csv", "b.csv", "c.csv", "d.csv"]
    assert len(list(tmp_path.rglob("*.csv"))) == 4
    assert upload(client, "a.csv").is_success
    remove(client, "b.csv")
    assert stored(home) == ["a.csv", "c.csv", "d.csv"]


@pytest.mark.usefixtures("both_stores")
def test_an_upload_and_its_typed_copy_go_with_the_last_thread_that_uses_them(
    serve, gemini, home, store, monkeypatch
):
    monkeypatch.setenv("THREADFRAME_STORE", store or "")
    served = serve()
    client = served.client()
    upload(client, "매출.csv", CSV + "이구름,700\n".encode() * 1_200_000).raise_for_status()
    assert list(home.glob("tables/*"))
    ask(client, gemini, "len(매출)")
    assert len(gemini.requests) == 2
    copy = client.post("fork").json()["thread"]
    client.post("erase").raise_for_status()
    assert ask(served.client(copy), gemini, "매출.head(1)")["sources"] == ["매출.csv"]
    assert run(["erase", copy, "--yes"]) == 0
    assert not [*home.glob("uploads/*"), *home.glob("tables/*")]


def test_erasing_a_user_takes_files_that_were_never_asked_about(serve, home):
    upload(serve("--user", "민수").client(), "a.csv")
    assert run(["erase", "--all", "--yes"]) == 0
    assert stored(home) == ["a.csv"]
    assert run(["erase", "--all", "--yes", "--user", "민수"]) == 0
    assert stored(home) == []


def test_private_values_reach_the_page_but_neither_the_model_nor_the_store(serve, gemini, home):
    client = serve("--private", "이름").client()
    upload(client, "고객.csv")
    client.post("notes", json={"name": "단골", "text": "김하늘"}).raise_for_status()
    turn = ask(client, gemini, "고객", question="김하늘 금액은?")
    page = get(client, "table", turn=1, turn_id=turn["id"], name=turn["results"][0]["name"]).json()
    assert (turn["question"], page["rows"][0]) == ("김하늘 금액은?", ["김하늘", "1,200"])
    assert get(client, "notes").json()["notes"][0]["text"] == "김하늘"
    assert not any("김하늘" in request.text for request in gemini.requests)
    assert not any("김하늘".encode() in path.read_bytes() for path in home.iterdir() if path.is_file())


def test_each_number_is_followed_to_its_own_origin(serve, gemini, stock_file):
    client = serve(stock_file).client()
    ask(
        client,
        gemini,
        "print('spread', stock.qty.sum() / 4)\n"
        "stock[['name', 'qty']].assign(share=stock.qty / 101, twin=stock.qty)",
    )
    answer = "Of the 4 items over 2.5, 컵 has 8 in qty, and 이어폰 is **49.5%**입니다. The spread is 25.25."
    turn = ask(client, gemini, "stock[['id']]", answer, "Which are over 2.5?")
    found = [get(client, "origin", turn=2, turn_id=turn["id"], place=place).json() for place in range(5)]
    assert [(each["kind"], each["turn"], each["label"]) for each in found] == [
        ("rows", 2, ""),
        ("question", 2, ""),
        ("value", 1, "컵 · qty"),
        ("value", 1, "이어폰 · share"),
        ("output", 1, ""),
    ]
    assert found[3]["value"] == str(50 / 101)
    assert "['strong', {}, '', ['number', {'place': 3, 'untraced': False, 'quoted': None}, '49.5%']" in str(
        turn["answer"]
    )
    client.post("undo", json={"turn": turn["id"]}).raise_for_status()
    assert "changed in another window" in client.post("undo", json={"turn": turn["id"]}).json()["error"]
    assert get(client, "origin", turn=2, turn_id=turn["id"], place=0).status_code == 400


def test_a_click_finds_its_own_row_and_a_quoted_numbers_source(serve, gemini, tmp_path):
    (path := tmp_path / "twins.csv").write_text("name,qty\nA,30\nB,30\n")
    client = serve(path).client()
    client.post("notes", json={"name": "target", "text": "The target is 4,500 units."}).raise_for_status()
    turn = ask(client, gemini, "twins", "A has 30. B has 30. The target is 4,500.")

    def origin(place):
        return get(client, "origin", turn=1, turn_id=turn["id"], place=place).json()

    assert [origin(place)["row"] for place in (0, 1)] == [0, 1]
    assert (origin(2)["kind"], origin(2)["value"]) == ("note", "The target is 4,500 units.")
    assert "'quoted': 'note'" in str(turn["answer"])


SETTINGS = """[[definitions]]
name = "세후"
table = "매출"
sql = "금액 * 9"
"""


def test_a_settings_file_is_dropped_before_or_after_the_data_and_a_newer_one_marks_old_answers(serve, gemini):
    served = serve()
    client = served.client()
    (refused,) = upload(client, "threadframe.toml", b"no = [").json()["files"]
    assert "threadframe.toml" in refused["wording"]["en"]
    upload(client, "threadframe.toml", SETTINGS.encode()).raise_for_status()
    assert not get(client, "data").json()["has_tables"]
    assert get(client, "definitions").json()["warning"] is None
    upload(client, "매출.csv").raise_for_status()
    turn = ask(client, gemini, "매출.세후.sum()")
    assert get(client, "table", turn=1, turn_id=turn["id"], name="result_1").json()["rows"] == [["18,900"]]
    assert turn["warnings"] == []

    upload(client, "threadframe.toml", SETTINGS.replace("9", "8").encode()).raise_for_status()
    (turn,) = get(client, "turns").json()["turns"]
    assert "세후 has changed" in turn["warnings"][0]
    assert turn["definitions"][0]["sql"] == "금액 * 9"
    remove(client, "threadframe.toml")
    assert get(client, "definitions").json()["definitions"] == []


def test_definitions_are_edited_with_no_model_and_private_ones_are_exported_only_on_request(serve, home):
    client = serve("--private", "이름", "--model", "nosuch:model").client()
    draft = {"name": "단골", "table": "고객", "sql": "이름 = '김하늘'"}
    assert client.post("definitions", json=draft).status_code == 400
    upload(client, "고객.csv").raise_for_status()
    assert client.post("definitions/preview", json=draft).json()["page"]["rows"][0] == ["김하늘", "True"]
    assert get(client, "definitions").json()["definitions"] == []
    client.post("definitions", json=draft).raise_for_status()
    assert get(client, "definitions").json()["definitions"][0]["sql"] == draft["sql"]
    exported = get(client, "definitions/export").json()
    assert "김하늘" not in exported["text"] and "고객.단골" in exported["warnings"][0]
    assert "김하늘" in get(client, "definitions/export", with_private=True).json()["text"]
    assert not any("김하늘".encode() in path.read_bytes() for path in home.iterdir() if path.is_file())


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("매출.csv", content)
    return packed.getvalue()


NEWER = "이름,금액\n이구름,7000\n최노을,500\n".encode()


@pytest.mark.parametrize(
    ("old", "new", "table", "total"),
    [
        ({"10월.zip": zipped(CSV)}, ("11월.zip", zipped(NEWER)), "매출", "7,500"),
        (
            {"매출_1.csv": CSV, "매출_2.csv": CSV.replace(b"00", b"10")},
            ("매출_3.csv", NEWER),
            "매출_전체",
            "11,720",
        ),
    ],
    ids=["archive", "combined"],
)
def test_a_rerun_takes_a_newer_archive_or_one_more_of_the_combined_files(
    serve, gemini, old, new, table, total
):
    served = serve()
    client = served.client()
    for name, content in old.items():
        upload(client, name, content)
    ask(client, gemini, f"{table}['금액'].sum()")
    batch = client.post("uploads").json()["batch"]
    client.put("uploads", params={**client.params, "batch": batch, "name": new[0]}, content=new[1])
    last_line = client.post("rerun", json={"batch": batch}).text.splitlines()[-1]
    again = served.client(json.loads(last_line)["result"]["thread"])
    (turn,) = get(again, "turns").json()["turns"]
    assert get(again, "table", turn=1, turn_id=turn["id"], name="result_1").json()["rows"] == [[total]]


def test_a_turn_reaches_the_page_only_once_its_report_is_written(serve, gemini, stock_file):
    client = serve(stock_file).client()
    first = ask(client, gemini, "stock.qty.sum()")
    sections = [{"turn": 1, "heading": "재고"}]
    gemini.add(call("report", title="마감", sections=sections, format="pdf"), text("Done."))
    client.post("ask", json={"ticket": "second", "question": "보고서로 만들어 줘"}).raise_for_status()
    heads = set()
    while not (pulse := get(client, "pulse").json())["job"]["ended"]:
        heads.add((pulse["head"], pulse["head_id"]))
    assert heads == {(1, first["id"])}
    assert pulse["head"] == 2
    assert get(client, "turns").json()["turns"][-1]["files"] == ["마감.pdf"]

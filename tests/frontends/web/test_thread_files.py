"""A thread's files: what changes them, and what must not."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from gemini_server import call, text
from test_web_server import CSV, NEWER, SETTINGS, ask, get, remove, stored, upload

from threadframe._api.archive import Archive
from threadframe._frontends.cli import run
from threadframe._frontends.thread_plan import CliOptions, make_plan
from threadframe._frontends.web import data_routes, dropped_files
from threadframe._frontends.web.app_state import AppState
from threadframe._keys import ThreadKey
from threadframe._settings import read_settings


def names(client):
    return [file["name"] for file in get(client, "data").json()["given"]]


def total(client, table="매출"):
    return sum(int(row[1].replace(",", "")) for row in get(client, "table", name=table).json()["rows"])


def listed(client):
    return {thread["thread_id"]: thread["title"] for thread in get(client, "threads").json()["threads"]}


def outcomes(response):
    return {file["name"]: file["outcome"] for file in response.json()["files"]}


def put(client, batch, name, content):
    return client.put("uploads", params={**client.params, "batch": batch, "name": name}, content=content)


@pytest.mark.usefixtures("both_stores")
def test_undo_time_a_restart_and_a_fork_keep_the_newer_files(serve, gemini, home, store, monkeypatch):
    monkeypatch.setenv("THREADFRAME_STORE", store or "")
    served = serve()
    client = served.client()
    upload(client, "매출.csv")
    upload(client, "옛것.csv", b"a,b\n1,2\n")
    assert listed(client) == {"t": "매출.csv, 옛것.csv"}
    ask(client, gemini, "len(매출)")
    upload(client, "매출.csv", NEWER)
    remove(client, "옛것.csv")
    client.post("undo", json={"turn": ask(client, gemini, "len(매출)")["id"]}).raise_for_status()
    copy = client.post("fork").json()["thread"]
    served.stop()
    for path in (home / "uploads").rglob("*"):
        os.utime(path, (0, 0))

    served = serve()
    for client in (served.client(copy), served.client()):
        assert (names(client), total(client)) == (["매출.csv"], 7500)
        client.post("undo", json={"turn": get(client, "turns").json()["turns"][0]["id"]}).raise_for_status()
        assert (names(client), total(client)) == (["매출.csv"], 7500)
    assert stored(home) == ["매출.csv"]


def test_each_file_of_a_drop_has_its_own_outcome_and_a_bad_one_displaces_nothing(serve, home):
    client = serve().client()
    batch = client.post("uploads").json()["batch"]
    drop = {
        "매출.csv": CSV,
        "안내.pdf": b"%PDF",
        "~$매출.xlsx": b"x",
        "깨진.xlsx": b"PK\x03\x04",
        "규정.md": b"No.",
    }
    assert [put(client, batch, *file).status_code for file in drop.items()] == [200, 400, 400, 200, 200]
    added = client.post("data/add", json={"batch": batch})
    assert outcomes(added) == {"규정.md": "added", "깨진.xlsx": "refused", "매출.csv": "added"}
    for bad in (b"", b"\0\1\2" * 99, "이름,금액\n".encode()):
        assert outcomes(upload(client, "매출.csv", bad)) == {"매출.csv": "refused"}
    assert (total(client), stored(home)) == (2100, ["규정.md", "매출.csv"])


def test_a_namesake_waits_for_a_choice_and_a_stale_tab_changes_nothing(serve, home):
    client = serve().client()
    upload(client, "threadframe.toml", SETTINGS.encode())
    upload(client, "매출.csv")
    old_id = get(client, "data").json()["given"][1]["id"]
    batch = client.post("uploads").json()["batch"]
    put(client, batch, "매출.csv", NEWER)
    assert outcomes(client.post("data/add", json={"batch": batch})) == {"매출.csv": "namesake"}
    assert total(client) == 2100
    replaced = client.post("data/add", json={"batch": batch, "namesake": "replace"})
    assert (outcomes(replaced), total(client)) == ({"매출.csv": "replaced"}, 7500)
    assert "another window" in client.post("data/remove", json={"file": old_id}).json()["error"]
    assert "another window" in client.post("data/sample").json()["error"]
    assert outcomes(upload(client, "매출.csv", namesake="both")) == {"매출 (2).csv": "added"}
    assert sorted(names(client)) == stored(home) == ["threadframe.toml", "매출 (2).csv", "매출.csv"]


def test_own_files_replace_the_sample_with_its_date_and_definitions(serve, gemini):
    client = serve().client()
    client.post("data/sample").raise_for_status()
    ask(client, gemini, "len(orders)")
    assert get(client, "data").json()["today"] and get(client, "definitions").json()["definitions"]
    assert outcomes(upload(client, "orders.csv", namesake=None)) == {"orders.csv": "added"}
    data = get(client, "data").json()
    assert ([table["name"] for table in data["tables"]], data["today"]) == (["orders"], None)
    assert get(client, "definitions").json()["definitions"] == []


def test_a_running_first_question_is_listed_and_keeps_its_files_while_they_change(serve, gemini, home):
    client = serve().client()
    upload(client, "매출.csv")
    asked, release = threading.Event(), threading.Event()
    gemini.add(lambda _: (asked.set(), release.wait(90), call(code="매출.금액.sum()"))[-1], text("Done."))
    client.post("ask", json={"ticket": "1", "question": "합계는?"})
    assert asked.wait(90)
    assert listed(client) == {"t": "합계는?"}
    upload(client, "매출.csv", NEWER)
    assert stored(home) == ["매출.csv", "매출.csv"]
    release.set()
    pulse = get(client, "pulse").json()
    while not pulse["job"]["ended"]:
        pulse = get(client, "pulse", seen=pulse["mark"]).json()
    answer = get(client, "table", turn=1, turn_id=pulse["head_id"], name="result_1").json()["rows"]
    assert (answer, total(client)) == ([["2100"]], 7500)


@pytest.mark.parametrize(
    ("meanwhile", "expected"),
    [("change", ["b.csv", "느린.csv"]), ("stop", ["a.csv"]), ("erase", [])],
)
def test_what_happens_while_a_file_is_being_read_holds(gemini, home, monkeypatch, meanwhile, expected):
    key = ThreadKey("t", None)
    reading, release = threading.Event(), threading.Event()
    read_upload = dropped_files.read_upload

    def read_slowly(file, *rest):
        catalog = read_upload(file, *rest)
        if file.name == "느린.csv":
            reading.set()
            release.wait(90)
        return catalog

    def copy(name):
        batch = state.archive.uploads.begin(key)
        (state.archive.uploads.open_batch_folder(key, batch) / name).write_bytes(CSV)
        return batch

    monkeypatch.setattr(dropped_files, "read_upload", read_slowly)
    with closing(AppState(CliOptions())) as state, ThreadPoolExecutor() as pool:
        data_routes.add_uploaded_files(state, key, copy("a.csv"))
        batch = copy("느린.csv")
        slow = pool.submit(data_routes.add_uploaded_files, state, key, batch)
        assert reading.wait(90)
        if meanwhile == "change":
            data_routes.remove_file(state, key, data_routes._file_id(state.data(key)[0]))
            data_routes.add_uploaded_files(state, key, copy("b.csv"))
        elif meanwhile == "stop":
            data_routes.cancel_upload(state, key, batch)
        else:
            state.erase(key)
        release.set()
        slow.result()
        assert [file.name for file in state.data(key)] == stored(home) == expected


def test_an_earlier_releases_side_file_is_imported_however_old(serve, home):
    key = ThreadKey("t", None)
    file = home / "uploads" / key.owner / key.digest / ("a" * 16) / "매출.csv"
    file.parent.mkdir(parents=True)
    file.write_bytes(CSV)
    side_file = file.parent.with_name("choice.json")
    side_file.write_text(json.dumps([str(file)]))
    os.utime(side_file, (0, 0))
    served = serve()
    client = served.client()
    (unnamed,) = listed(client)
    assert total(client) == total(served.client(unnamed)) == 2100
    assert not side_file.exists()
    upload(client, "b.csv")
    assert listed(client) == {"t": "매출.csv, b.csv"}


@pytest.mark.parametrize("how", ["thread", "user", "idle"])
def test_files_with_no_question_are_exported_and_erased(open_analyst, stock_file, home, tmp_path, how):
    key = ThreadKey("t", "민수")
    with closing(Archive(read_settings())) as archive:
        batch = archive.uploads.begin(key)
        file = archive.uploads.open_batch_folder(key, batch) / "payroll.csv"
        file.write_bytes(CSV)
        archive.file_lists.change(key, lambda _: [str(file)])
        archive.uploads.end(key, batch)
    analyst = open_analyst(None, stock_file)
    exported = json.loads(analyst.export_user("민수", tmp_path / "me.json").read_text("utf-8"))
    assert exported["thread_files"] == [{"thread_id": "t", "data": [str(file)]}]
    assert (analyst.expire(1), stored(home)) == (0, ["payroll.csv"])
    if how == "thread":
        assert run(["erase", "t", "--user", "민수", "--yes"]) == 0
    elif how == "user":
        analyst.erase_user("민수")
    else:
        assert analyst.expire(0) == 1
    assert stored(home) == []
    assert not any(b"payroll" in path.read_bytes() for path in home.iterdir() if path.is_file())


def test_the_terminal_and_python_share_the_list(gemini, open_analyst, stock_file, tmp_path):
    (chosen := tmp_path / "매출.csv").write_bytes(CSV)
    flags = CliOptions(thread="t")
    with closing(Archive(read_settings())) as archive:
        archive.file_lists.change(ThreadKey("t", None), lambda _: [str(chosen)])
        assert make_plan(flags, archive).data == [chosen]
        gemini.add(text("Fine."))
        open_analyst(None, stock_file).ask("And these?", "t")
        assert make_plan(flags, archive).data == [stock_file]

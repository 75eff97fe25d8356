"""The server runs nothing on an unread or unreadable file, and stops when the page hangs up."""

import io
import json
import zipfile

from test_web_server import ask, get, stored, upload


def send_batch(client, files):
    batch = client.post("uploads").json()["batch"]
    for name, content in files.items():
        params = {**client.params, "batch": batch, "name": name}
        client.put("uploads", params=params, content=content).raise_for_status()
    return {"batch": batch}


def test_a_bad_drop_or_a_stopped_run_stores_nothing(serve, gemini, home):
    client = serve().client()
    upload(client, "매출.csv")
    ask(client, gemini, "매출['금액'].sum()")
    ask(client, gemini, "while len(매출) == 3: pass\nlen(매출)")
    newer = "이름,금액\n김하늘,1\n박바다,2\n".encode()
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("재고.xlsx", b"PK\x03\x04broken")
    for name, content, reason in (
        ("재고.xlsx", b"PK\x03\x04broken", "cannot be read"),
        ("묶음.zip", archive.getvalue(), "cannot be read"),
        ("반품.csv", "사유,건수\n파손,3\n변심,4\n".encode(), "no step would read"),
    ):
        reply = client.post("rerun", json=send_batch(client, {"매출.csv": newer, name: content}))
        assert reason in reply.json()["error"], name
    assert stored(home) == ["매출.csv"]

    endless = send_batch(client, {"매출.csv": newer + "이하늘,3\n".encode()})
    with client.stream("POST", "rerun", json=endless) as reply:
        steps = (json.loads(line)["progress"] for line in reply.iter_lines())
        assert next(step for step in steps if step["done"])["message"] == "Running step 2 of 2"
    # Saving waits for the thread's lock, which the run holds until it has stopped.
    client.post("outline", json={"sections": [{"turn": 1}]}).raise_for_status()
    assert len(get(client, "threads").json()["threads"]) == 1

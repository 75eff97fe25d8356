"""The real hub client against a loopback hub."""

import hashlib
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download, hf_api
from model_support import serving
from tiny_model import write_model

from threadframe._errors import Cancelled, ModelError, SettingsError
from threadframe._models.local.weights import (
    DEFAULT_REPOSITORY,
    FALLBACK_REPOSITORY,
    choose_gguf,
    find_weights,
)
from threadframe._models.selection import choose_model
from threadframe._settings import read_settings

REVISION = "a" * 40
LARGE = b"GGUF" + bytes(range(256)) * 20_000


class Hub:
    def __init__(self):
        self.repositories, self.seen = {}, []
        self.spoil = lambda data: data
        self.headers = {}

    def fetched(self):
        return [r.path.rsplit("/", 1)[1] for r in self.seen if r.method == "GET" and "/resolve/" in r.path]

    def respond(self, request):
        name, _, file = (
            request.path.split("?")[0].removeprefix("/api/models")[1:].partition(f"/resolve/{REVISION}/")
        )
        if name not in self.repositories:
            return 403, {}, {}
        if not file:
            siblings = [{"rfilename": each} for each in self.repositories[name]]
            return 200, {"id": name, "sha": REVISION, "siblings": siblings}, {}
        data = self.repositories[name][file]
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        headers = {"ETag": hashlib.sha256(data).hexdigest(), "X-Repo-Commit": REVISION}
        headers["Content-Length"] = str(len(data) - start)
        return 206 if start else 200, self.spoil(data[start:]), headers | self.headers


@pytest.fixture
def hub(monkeypatch, tmp_path):
    fake = Hub()
    with serving(fake.respond) as (url, fake.seen):
        # The client reads its variables once, on import.
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 1 << 20)
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        # The client pauses for a second before each retry.
        monkeypatch.setattr(file_download, "time", SimpleNamespace(**vars(time) | {"sleep": lambda _: None}))
        monkeypatch.setenv("THREADFRAME_OFFLINE", "0")
        monkeypatch.setenv("THREADFRAME_CACHE", str(tmp_path / "cache"))
        yield fake


def tiny_files(folder, **changes):
    write_model(folder, **changes)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def fetch(source, progress=lambda _: None):
    settings = read_settings()
    return find_weights(source, settings.cache, settings.offline, progress)[1]


def test_a_refused_default_falls_back_aloud_and_is_not_asked_for_again(hub, tmp_path, capfd):
    hub.repositories[FALLBACK_REPOSITORY] = tiny_files(tmp_path / "tiny")
    model, events = choose_model("local", read_settings()), []
    assert (model.name, hub.seen) == (f"local:{DEFAULT_REPOSITORY}", [])
    model.load(events.append)
    assert model.name == f"local:{FALLBACK_REPOSITORY}"
    model.close()
    assert "refused" in events[0].message and FALLBACK_REPOSITORY in events[0].message
    assert not list((tmp_path / "cache").rglob("*.safetensors"))

    hub.seen.clear()
    again = choose_model(None, read_settings())
    named = again.name
    again.load(events.append)
    assert named == again.name == f"local:{FALLBACK_REPOSITORY}"
    again.close()
    assert ([notice.kind for notice in again.notices], hub.seen) == (["model_fallback"], [])
    assert capfd.readouterr() == ("", "")


def test_only_the_best_file_is_fetched_once_with_its_bytes_reported(hub):
    hub.repositories[DEFAULT_REPOSITORY] = {"m-Q8_0.gguf": b"", "m-Q4_K_M.gguf": LARGE, "README.md": b""}
    events = []
    with ThreadPoolExecutor(3) as pool:
        (path,) = set(pool.map(lambda _: fetch(None, events.append), range(3)))
    assert (path.read_bytes(), hub.fetched()) == (LARGE, ["m-Q4_K_M.gguf"])
    assert (len(LARGE), len(LARGE)) in [(event.done, event.total) for event in events]


def test_a_named_file_and_all_its_shards_are_fetched(hub):
    shards = ["q8/m-00001-of-00002.gguf", "q8/m-00002-of-00002.gguf"]
    hub.repositories["o/r"] = dict.fromkeys([*shards, "m-Q4_K_M.gguf"], b"GGUF")
    path = fetch(f"o/r/{shards[0]}")
    assert path.name == "m-00001-of-00002.gguf"
    assert sorted(file.name for file in path.parent.glob("*.gguf")) == hub.fetched()
    assert len(hub.fetched()) == 2


def test_a_broken_connection_resumes(hub):
    hub.repositories["o/r"] = {"m.gguf": LARGE}
    hub.spoil = lambda data: data[: 2 << 20]
    assert fetch("o/r").read_bytes() == LARGE
    assert [r.headers["Range"] for r in hub.seen[-2:]] == [f"bytes={2 << 20}-", f"bytes={4 << 20}-"]


def test_a_cancelled_download_leaves_nothing_behind_and_starts_again(hub, tmp_path):
    def cancel(event):
        if event.done:
            raise Cancelled

    hub.repositories["o/r"] = {"m.gguf": LARGE}
    with pytest.raises(Cancelled):
        fetch("o/r", cancel)
    assert not [*tmp_path.rglob("*.gguf"), *tmp_path.rglob("*.incomplete")]
    assert (fetch("o/r").read_bytes(), hub.fetched()) == (LARGE, ["m.gguf", "m.gguf"])


def test_a_file_in_xet_storage_comes_over_http_so_that_it_can_be_cancelled(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr(file_download, "xet_get", lambda **_: pytest.fail("Xet was used"))
    hub.repositories["o/r"] = {"m.gguf": LARGE}
    hub.headers = {"X-Xet-Hash": "b" * 64, "X-Xet-Refresh-Route": f"{constants.ENDPOINT}/token"}
    assert fetch("o/r").read_bytes() == LARGE
    assert not constants.HF_HUB_DISABLE_XET


def test_a_download_that_cannot_fit_is_not_begun_and_a_killed_one_is_cleared(hub, tmp_path, monkeypatch):
    hub.repositories["o/r"] = {"m.gguf": LARGE}
    abandoned = tmp_path / "cache" / "models" / "o--r" / "download" / REVISION / ".cache" / "m.incomplete"
    abandoned.parent.mkdir(parents=True)
    abandoned.touch()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=len(LARGE) - 1))
    with pytest.raises(ModelError, match=r"o/r needs another .* THREADFRAME_CACHE") as refusal:
        fetch("o/r")
    assert "공간을 확보하거나" in refusal.value.text("ko")
    assert (hub.fetched(), abandoned.exists()) == ([], False)


def test_a_model_that_is_in_the_cache_is_found_without_a_request(hub, tmp_path):
    cached = tmp_path / "cache" / "models" / "HuggingFaceTB--SmolLM3-3B" / "model-q4_0.gguf"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(b"GGUF")
    assert (fetch(None), fetch("HuggingFaceTB/SmolLM3-3B"), hub.seen) == (cached, cached, [])


def test_a_damaged_download_is_thrown_away(hub):
    hub.repositories["o/r"] = {"m.gguf": LARGE}
    hub.spoil = lambda data: data[::-1]
    with pytest.raises(ModelError, match="damaged"):
        fetch("o/r")
    hub.spoil = lambda data: data
    assert fetch("o/r").read_bytes() == LARGE


def test_a_network_failure_is_no_reason_to_fall_back(hub):
    hub.repositories[DEFAULT_REPOSITORY] = {"m.gguf": LARGE}
    hub.spoil = lambda data: b""
    with pytest.raises(ModelError, match="could not be downloaded"):
        fetch(None)
    assert not any(FALLBACK_REPOSITORY in request.path for request in hub.seen)


def test_a_named_repository_has_no_fall_back(hub):
    with pytest.raises(ModelError, match=r"refused o/r .*HF_TOKEN"):
        fetch("o/r")


def test_an_unconvertible_model_is_refused_before_its_weights_are_fetched(hub, tmp_path):
    hub.repositories["o/r"] = tiny_files(tmp_path / "tiny", model_type="gemma3")
    with pytest.raises(ModelError, match="GGUF build"):
        fetch("o/r")
    assert "model.safetensors" not in hub.fetched()


def test_offline_asks_nobody(hub, monkeypatch):
    monkeypatch.setenv("THREADFRAME_OFFLINE", "1")
    with pytest.raises(ModelError, match="THREADFRAME_OFFLINE"):
        fetch(None)
    assert hub.seen == []


def test_a_folder_is_converted_once_and_left_as_it_was(hub, tmp_path):
    files, events = tiny_files(tmp_path / "모델"), []
    assert fetch(str(tmp_path / "모델")) == fetch(str(tmp_path / "모델"), events.append)
    assert (events, hub.seen) == ([], [])
    assert {path.name: path.read_bytes() for path in (tmp_path / "모델").iterdir()} == files


def test_an_unusable_cache_is_explained(hub, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(ModelError, match="THREADFRAME_CACHE"):
        fetch("o/r")


@pytest.mark.parametrize(
    "source", ["missing.gguf", "models/missing.gguf", "/no/such", "../x/y", "o/r/../../m.gguf"]
)
def test_a_missing_path_is_not_sent_to_the_hub(source):
    with pytest.raises(SettingsError, match="was not found"):
        choose_model(f"local:{source}", read_settings())


def test_companion_files_are_not_models():
    assert choose_gguf(["mmproj-F16.gguf", "m-00002-of-00002.gguf", "m.safetensors"]) is None


def test_a_missing_windows_library_is_named_before_anything_is_downloaded(hub, tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text("raise ImportError('DLL load failed while importing xllamacpp')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "xllamacpp", raising=False)
    with pytest.raises(ModelError, match=r"Visual C\+\+") as refusal:
        choose_model("local", read_settings()).load(lambda _: None)
    assert "재배포 가능 패키지" in refusal.value.text("ko")
    assert hub.seen == []

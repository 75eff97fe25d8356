import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import tiktoken
import tiktoken.load
from hypothesis import given
from hypothesis import strategies as st
from model_support import serving

from threadframe._models import tokens
from threadframe._models.tokens import VOCABULARY_FILE, TokenCounter, estimate_tokens

FOLDER = Path(__file__).parents[2] / ".cache" / "tiktoken"
NUMBERS = pd.DataFrame({"재고수량": range(0, 3000, 97), "rate": [n / 7 for n in range(31)]})
SAMPLES = [
    "P0003 스마트워치 지금 몇 개 남아 있어?",
    "지난달 부산 매장의 환불률이 왜 높았는지 품목별로 쪼개서 설명해 줘. ㅋㅋ",
    "뚝배기 깻잎 쭈꾸미 볶음밥 짬뽕",
    "How many smartwatches are left? They're low, AREN'T they?",
    "orders.groupby('product_id')['qty'].sum().nlargest(5)\n\n",
    "2026-11-16 1,234,567.89 010-1234-5678 9f86d081884c7d65",
    "在庫はいくつ残っていますか 😀",
    NUMBERS.to_string(),
    NUMBERS.to_csv(),
]


@pytest.fixture(scope="module")
def vocabulary():
    assert tokens.has_vocabulary(FOLDER), "Run scripts/fetch_vocabulary.py first"
    return (FOLDER / VOCABULARY_FILE).read_bytes()


@pytest.fixture
def counter(vocabulary, tmp_path):
    return TokenCounter(tmp_path, offline=True)


@pytest.fixture
def source(monkeypatch, vocabulary):
    """The vocabulary's server, and no shared folder. `reply` can be replaced."""
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(tokens, "DOWNLOAD_WAIT_SECONDS", 60)
    state = {"reply": lambda: (200, vocabulary, {})}
    with serving(lambda _: state["reply"]()) as (url, state["seen"]):
        read_file = tiktoken.load.read_file
        monkeypatch.setattr(tiktoken.load, "read_file", lambda _: read_file(url))
        yield state


def test_counts_are_tiktokens_own(counter):
    reference = tiktoken.get_encoding("o200k_base")

    @given(st.sampled_from(SAMPLES) | st.text())
    def agrees(text):
        assert counter.count(text) == len(reference.encode_ordinary(text))

    agrees()
    assert not counter.estimated


@pytest.mark.parametrize("text", SAMPLES, ids=range(len(SAMPLES)))
def test_the_estimate_errs_high_but_not_wildly(counter, text):
    assert counter.count(text) <= estimate_tokens(text) <= 4 * counter.count(text)


@pytest.mark.parametrize("text", ["<|endoftext|>", " " * 1_000_000 + "a", "재\ud800고"], ids=range(3))
def test_awkward_text_is_counted(counter, text):
    assert counter.count(text) > 1
    assert estimate_tokens(text) > 1


def test_it_is_downloaded_once_into_the_cache(source, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: TokenCounter(tmp_path, offline=False).count("hello"), range(4))) == {1}
    assert len(source["seen"]) == 1
    assert not TokenCounter(tmp_path, offline=True).estimated
    assert "TIKTOKEN_CACHE_DIR" not in os.environ


def test_offline_loads_from_the_cache_without_asking(source, vocabulary, tmp_path, monkeypatch):
    monkeypatch.setattr(tokens, "_loaded_encoding", None)
    (tmp_path / "tiktoken").mkdir()
    (tmp_path / "tiktoken" / VOCABULARY_FILE).write_bytes(vocabulary)
    counter = TokenCounter(tmp_path, offline=True)
    assert (counter.estimated, source["seen"]) == (False, [])
    assert 0 < counter.count("재고 123") < estimate_tokens("재고 123")


def test_offline_estimates_without_asking(source, tmp_path):
    counter = TokenCounter(tmp_path, offline=True)
    assert (counter.estimated, counter.count("재고 123"), source["seen"]) == (True, 7, [])


@pytest.mark.parametrize(
    "reply", [(503, b"", {}), (200, b"<html>", {}), (200, b"a", {"Content-Length": "9"})]
)
def test_a_failure_is_remembered_for_a_while(source, tmp_path, reply):
    good, source["reply"] = source["reply"], lambda: reply
    assert TokenCounter(tmp_path, offline=False).estimated
    source["reply"] = good
    assert TokenCounter(tmp_path, offline=False).estimated
    assert len(source["seen"]) == 1
    os.utime(tmp_path / "tiktoken" / "download-failed", (0, 0))
    assert not TokenCounter(tmp_path, offline=False).estimated


def test_a_slow_download_is_not_waited_for_but_serves_the_next_start(source, tmp_path, monkeypatch):
    monkeypatch.setattr(tokens, "DOWNLOAD_WAIT_SECONDS", 0.5)
    go, good = threading.Event(), source["reply"]
    source["reply"] = lambda: go.wait() and good()
    assert TokenCounter(tmp_path, offline=False).estimated
    # The stalled download does not hold up a counter that has the vocabulary.
    monkeypatch.setattr(tokens, "_loaded_encoding", None)
    assert not TokenCounter(FOLDER.parent, offline=False).estimated
    go.set()
    for thread in threading.enumerate():
        if thread.name == "threadframe-vocabulary":
            thread.join()
    assert not TokenCounter(tmp_path, offline=False).estimated


def test_a_wrong_file_in_a_shared_folder_is_neither_used_nor_touched(source, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    (tmp_path / VOCABULARY_FILE).write_bytes(b"YQ== 0\n")
    assert TokenCounter(tmp_path / "cache", offline=True).estimated
    assert not TokenCounter(tmp_path / "cache", offline=False).estimated
    assert not TokenCounter(tmp_path / "cache", offline=True).estimated
    assert (tmp_path / VOCABULARY_FILE).read_bytes() == b"YQ== 0\n"


def test_an_unwritable_cache_still_counts(source, tmp_path):
    (tmp_path / "file").touch()
    assert not TokenCounter(tmp_path / "file", offline=False).estimated

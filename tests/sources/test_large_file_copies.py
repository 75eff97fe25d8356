"""The cached copies of large files: when they are made, and when they are removed."""

import os
from pathlib import Path

import pandas as pd
import pytest
from scripted import scripted

from threadframe import Progress
from threadframe._atomic_write import atomic_file
from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog
from threadframe._sources.files import table_cache


@pytest.fixture
def large(tmp_path):
    pd.DataFrame({"이름": "가나다라마바사" * 8, "n": range(30_000)}).to_csv(
        tmp_path / "large.csv", index=False
    )
    return tmp_path / "large.csv"


def copies(home):
    return list((home / "tables").glob("*"))


def test_a_copy_goes_on_request_and_when_its_file_is_replaced(open_analyst, large, home):
    analyst = open_analyst(scripted("Yes.", "Yes."), large)
    assert [analyst.clear_cache(), copies(home)] == [1, []]
    with large.open("a", encoding="utf-8") as file:
        file.write("끝,1\n")
    assert any(isinstance(event, Progress) and event.total for event in analyst.stream("New?", "a"))
    assert len(copies(home)) == 1
    large.write_text("n\n1\n")
    analyst.ask("New?", "a")
    assert copies(home) == []


def test_no_copy_is_made_under_a_privacy_guard(open_analyst, large, home):
    open_analyst(scripted(), large, private_columns=["이름"])
    assert copies(home) == []


def test_a_half_written_copy_is_removed_once_it_is_abandoned(large, home):
    cache = home / "tables"
    cache.mkdir(parents=True)
    with atomic_file(cache / "other") as stream:
        half_written = Path(stream.name)
    half_written.touch()
    load_catalog(large, Limits(), cache=cache)
    assert half_written.exists()
    os.utime(half_written, (0, 0))
    load_catalog(large, Limits(), cache=cache)
    assert not half_written.exists()


def test_no_copy_is_kept_of_a_file_that_changed_while_it_was_read(large, home):
    def append_a_row(progress):
        with large.open("a", encoding="utf-8") as file:
            file.write("끝,1\n")

    assert load_catalog(large, Limits(), cache=home / "tables", progress=append_a_row).tables
    assert (home / "tables").is_dir()
    assert not list((home / "tables").iterdir())


def test_a_change_to_the_notices_wording_outdates_the_copies(monkeypatch):
    fingerprint = table_cache._rules_fingerprint.__wrapped__
    stamp = table_cache.size_and_mtime
    before = fingerprint()
    monkeypatch.setattr(
        table_cache, "size_and_mtime", lambda path: (0, 0) if path.parent.name == "_notices" else stamp(path)
    )
    assert fingerprint() != before

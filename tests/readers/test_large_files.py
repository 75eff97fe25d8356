import itertools
import json
import os
import re
import sqlite3
import threading
from contextlib import closing

import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from threadframe._errors import DataError, StoreError
from threadframe._readers import progress
from threadframe._readers.formats import delimited
from threadframe._readers.text_arrays import ARROW_TEXT
from threadframe._readers.values.numbers import _PLAIN, parse_plain_numbers
from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog, read_tables
from threadframe._sources.files import loader
from threadframe._sources.files.table_cache import clear

ROWS = 600
HEADER = "매출 (단위: 천원)\n\nid,주문일,지역,금액,rate,paid,sent,amount,blank\n"


def sales(rows=ROWS):
    return HEADER + "".join(
        f'{i},2026-11-{i % 28 + 1:02},{("서울", "부산", "")[i % 3]},"{i + 1},000원",{i % 7 or "n/a"},'
        f"true,{('true', 'false', '')[i % 3]},{10**16 + i if i % 5 else ''},\n"
        for i in range(rows)
    )


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(loader, "LARGE_FILE_BYTES", 8_000)
    monkeypatch.setattr(progress, "LARGE_FILE_BYTES", 8_000)
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 4_000)
    monkeypatch.setattr(delimited, "PIECE_BYTES", 2_000)


@pytest.fixture
def source(folder):
    (folder / "매출.csv").write_text(sales(), "utf-8")
    return folder / "매출.csv"


@pytest.fixture
def cache(home):
    return home / "tables"


def opened(data, cache, limits=None):
    """The catalog, and whether anything was parsed for it."""
    reports = []
    return load_catalog(data, limits or Limits(), cache=cache, progress=reports.append), bool(reports)


def assert_same(one, other):
    assert (one.version, one.documents, list(one.tables)) == (
        other.version,
        other.documents,
        list(other.tables),
    )
    for left, right in zip(one.tables.values(), other.tables.values(), strict=True):
        assert_frame_equal(left.frame, right.frame, check_exact=True, check_index_type=True)
        assert {**vars(left), "frame": None} == {**vars(right), "frame": None}


def test_a_copy_is_the_same_as_a_fresh_read_and_can_be_changed(folder, source, cache):
    records = {"주문": [{"n": i, "메모": "가"} for i in range(ROWS)], "rest": [{"x": 1.5}]}
    (folder / "two.json").write_text(json.dumps(records))
    (folder / "policy.md").write_text("환불 규정입니다.\n" * ROWS, "utf-8")
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript("create table none(a, b); create table one(a); insert into one values (1);")
    fresh, _ = opened(folder, cache)
    again, parsed = opened(folder, cache)
    assert not parsed
    assert_same(fresh, again)
    assert {"Int64", "boolean", "bool", "str"} <= set(map(str, again.tables["매출"].frame.dtypes))
    for frame in (table.frame for table in again.tables.values() if len(table.frame)):
        for position in range(frame.shape[1]):
            frame.iloc[0, position] = frame.iloc[-1, position]
    assert_same(fresh, opened(folder, cache)[0])


@pytest.mark.skipif(os.name != "posix", reason="POSIX modes")
def test_copies_are_private(source, cache):
    opened(source, cache)
    modes = [path.stat().st_mode & 0o777 for path in (cache.parent, cache, *cache.iterdir())]
    assert modes == [0o700, 0o700, 0o600]


def test_a_change_of_file_settings_or_limits_is_read_afresh(source, cache):
    opened(source, cache)
    source.write_text(sales().replace("서울", "대구"), "utf-8")
    assert opened(source, cache)[0].tables["매출"].frame["지역"][0] == "대구"
    (source.parent / "threadframe.toml").write_text('types = { id = "text" }')
    assert opened(source, cache)[0].tables["매출"].frame["id"][0] == "0"
    assert len(list(cache.iterdir())) == 1
    with pytest.raises(DataError, match="columns"):
        opened(source, cache, Limits(max_columns=2))


@pytest.mark.parametrize("replacement", [b"a,b\n1,2\n", b"%PDF" * 9_000, None], ids=["small", "bad", "gone"])
def test_the_copy_goes_with_its_source(folder, source, cache, replacement):
    (folder / "other.csv").write_text("a,b\n1,2\n")
    before, _ = opened(folder, cache)
    assert len(list(cache.iterdir())) == 1
    source.write_bytes(replacement) if replacement else source.unlink()
    load_catalog(folder, Limits(), before, cache=cache)
    assert not list(cache.iterdir())


def test_a_damaged_copy_is_replaced(source, cache):
    fresh, _ = opened(source, cache)
    (copy,) = cache.iterdir()
    whole = copy.read_bytes()
    swapped = whole.replace("서울".encode(), "대구".encode(), 1)
    for damaged in (b"", b"[]\n", whole[:-900], whole[: whole.index(b"\n") + 1], swapped, whole + b"x"):
        copy.write_bytes(damaged)
        again, parsed = opened(source, cache)
        assert parsed
        assert_same(fresh, again)
    assert not opened(source, cache)[1]


def test_a_home_that_cannot_be_written_only_means_a_fresh_read(source, cache):
    cache.parent.write_text("not a folder")
    assert len(opened(source, cache)[0].tables["매출"].frame) == ROWS


def test_clear(source, cache):
    assert clear(cache) == 0
    opened(source, cache)
    (copy,) = cache.iterdir()
    (cache / "mine.txt").touch()
    assert clear(cache) == 1
    assert [path.name for path in cache.iterdir()] == ["mine.txt"]
    copy.mkdir()
    with pytest.raises(StoreError, match="cannot be removed"):
        clear(cache)


@pytest.mark.parametrize(("name", "value"), [("REDACT", "1"), ("PRIVATE_COLUMNS", "지역")])
def test_read_tables_keeps_no_copy_under_privacy_guards(source, cache, monkeypatch, name, value):
    monkeypatch.setenv(f"THREADFRAME_{name}", value)
    read_tables(source)
    assert not cache.exists()
    monkeypatch.delenv(f"THREADFRAME_{name}")
    read_tables(source)
    assert clear(cache) == 1


def test_progress_rises_from_nothing_to_the_size_in_the_calling_thread(source):
    seen = []
    load_catalog(source, Limits(), progress=lambda report: seen.append((report, threading.get_ident())))
    size, done = source.stat().st_size, [report.done for report, _ in seen]
    assert {(r.message, r.total, thread) for r, thread in seen} == {
        ("Reading 매출.csv", size, threading.get_ident())
    }
    assert (done[0], done[-1]) == (0, size)
    assert all(0 < later - earlier < size / 6 for earlier, later in itertools.pairwise(done))


def test_a_listeners_error_is_not_blamed_on_the_file(source):
    with pytest.raises(ZeroDivisionError):
        load_catalog(source, Limits(), progress=lambda report: 1 / report.done)


@pytest.mark.parametrize(
    "odd",
    [
        *("1,2", "1,2,3,4", "", '1,"두\n줄",3', '\ufeff"1",a,3', '1,"open,3', " 1 ,\u3000가,3"),
        *('1,"a,b"\t,3', '1,\t"a,b",3', '="01",="a,b",3', '="01",=,=A1'),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_reading_in_pieces_agrees_with_reading_whole(monkeypatch, odd, end):
    data = end.join(["a,b,c", *(odd if i % 3 == 1 else f"{i},가 {i},5" for i in range(ROWS))]).encode()
    monkeypatch.setattr(delimited, "PIECE_BYTES", 100)
    quick, _ = delimited.read_delimited(data, ",", Limits())
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", len(data))
    slow, _ = delimited.read_delimited(data, ",", Limits())
    assert quick.columns == slow.columns


def test_the_shortcut_for_plain_numbers_accepts_what_the_pattern_does():
    for size in range(1, 5):
        for cell in map("".join, itertools.product("01.-/", repeat=size)):
            values = parse_plain_numbers(pa.array(["1"] * 100 + [cell], ARROW_TEXT))
            assert (values is not None) == bool(re.match(_PLAIN, cell)), cell


@pytest.mark.parametrize("late", ["007", "0x1F", "1-2", "1234567890123456789", "미정"])
def test_one_late_cell_still_decides_a_columns_type(load, late):
    cells = [*map(str, range(30_000))]
    cells[20_001] = late
    frame = load("code,n\n" + "".join(f"{cell},1\n" for cell in cells)).frame
    assert frame["code"].tolist() == cells


def test_cells_that_grow_far_longer_than_the_first_are_kept_whole(load):
    notes = ["가" * (1 if i < ROWS else i % 90 + 1) for i in range(2 * ROWS)]
    frame = load("n,메모\n" + "".join(f"{i},{note}\n" for i, note in enumerate(notes))).frame
    assert frame.to_dict("list") == {"n": list(range(2 * ROWS)), "메모": notes}

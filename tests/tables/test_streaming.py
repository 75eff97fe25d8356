import bz2
import csv
import gzip
import io
import lzma
import random
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from pyarrow import parquet

from threadframe._errors import DataError
from threadframe._readers.files import fetch, read_file
from threadframe._readers.formats import delimited
from threadframe._readers.layout import totals
from threadframe._readers.overrides import Overrides
from threadframe._readers.pacing import unwatched
from threadframe._readers.streaming import converting, text, writing
from threadframe._readers.streaming.converting import convert, unpacked_size
from threadframe._settings import Limits

ROWS = 1_500
LATE = 1_100


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(text, "PIECE_BYTES", 6_001)
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 4_000)
    monkeypatch.setattr(converting, "BATCH_BYTES", 40_000)
    monkeypatch.setattr(writing, "GROUP_ROWS", 400)


def saved(tmp_path, data, name="data.csv"):
    path = tmp_path / name
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def converted(path, advance=unwatched, **settings):
    return convert(path, path.parent / "out", Overrides(**settings), Limits(), advance)


def written(rows, separator=",", end="\n", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return out.getvalue()


def same_as_in_memory(path, **settings):
    """Gives the last table, whole."""
    sheets = read_file(fetch(path, Limits()), Overrides(**settings), Limits()).sheets
    for ours, theirs in zip(converted(path, **settings), sheets, strict=True):
        expected = pa.Table.from_pandas(theirs.frame, preserve_index=False)
        table = parquet.read_table(ours.file)
        assert table.schema == expected.schema
        assert table.to_pydict() == expected.to_pydict()
        assert ours.rows == len(theirs.frame)
        assert_frame_equal(ours.sheet.frame, theirs.frame.head(1000), check_exact=True)
        assert sorted(ours.sheet.notices, key=repr) == sorted(theirs.notices, key=repr)
        assert ours.sheet.descriptions == theirs.descriptions
        assert (ours.sheet.name, ours.sheet.caption) == (theirs.name, theirs.caption)
    return table.to_pandas()


def day(i):
    return date(2021, 1, 1) + timedelta(i)


def early_day(i):
    return f"{i % 12 + 1:02}/{i // 12 % 12 + 1:02}/{2001 + i // 144}"


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


# A name, the usual cell, and cells of which one may come late.
COLUMNS = [
    ("qty", lambda i: i * 7, ["1.5", "007", "many", "", "n/a", "-", "1,200", "-4", "12345678901234567"]),
    ("수량", lambda i: i % 9, ["1.5", "007", "미정", "없음", "-", "3개", "△3"]),
    ("금액", lambda i: f"{i * 130:,}원", ["$5", "(300)", "3만", "-", "#REF!", "1,5원"]),
    ("price", lambda i: f"{i / 7:.2f}", ["1,5", "1e-3", "12%", "NULL"]),
    ("Betrag", lambda i: european(i * 13.37), ["1.5", "5 €"]),
    ("weight", lambda i: f"{i % 900 + 1}.{i % 7}25", ["1.234.567", "2,5", "0.5"]),
    ("증감", lambda i: f"△{i}" if i % 2 else i, ["▽3", "▲4"]),
    ("주문일", lambda i: day(i), ["2026.11.03", "2026-02-30", "2026-11-03 10:30", "어제", "0000-00-00"]),
    ("shipped", early_day, ["25/03/2020", "03/25/2020", "31/31/2020"]),
    ("seen", lambda i: f"{day(i)}T10:00:00+09:00", ["2026-01-01T10:00:00Z"]),
    ("opened", lambda i: f"{day(i * 2):%d-%b-%y}", ["16-Jul-58"]),
    ("등록일", lambda i: f"{day(i):%Y%m%d}", ["20261399", "5"]),
    ("우편번호", lambda i: 10_000 + i, ["01234", "A-1"]),
    ("amount", lambda i: 10**16 + i, ["", "0.5"]),
    ("paid", lambda i: ("true", "false")[i % 2], ["", "maybe"]),
    ("city", lambda i: ("Seoul", "Busan", "서울")[i % 3], ["SEOUL", "", "NA"]),
    ("메모", lambda i: f'{i}번째 "줄",\n다음 줄' if i % 3 else f"메모 {i}", ["", "5"]),
    ("spare", lambda i: "", ["3", "2026-01-01", "text"]),
    ("elapsed", lambda i: f"{i % 20}:{i % 59:02}:00", ["37:30:00"]),
]
LATE_CELLS = [(name, usual, late) for name, usual, cells in COLUMNS for late in cells]


@pytest.mark.parametrize(("name", "usual", "late"), LATE_CELLS, ids=[f"{c[0]}-{c[2]}" for c in LATE_CELLS])
def test_one_late_cell_decides_as_it_would_in_memory(tmp_path, name, usual, late):
    rows = [[f"k{i}", i % 5, late if i == LATE else usual(i)] for i in range(ROWS)]
    same_as_in_memory(saved(tmp_path, written([["key", "n", name], *rows])))


def generated(seed):
    rng = random.Random(seed)
    columns = rng.sample(COLUMNS, rng.randint(1, 4))
    header = ["지점", "매출", *(name for name, _, _ in columns)]
    height = rng.randint(500, ROWS)
    rows = [
        [
            rng.choice(["강남", "판교", "해운대"]),
            rng.randint(1, 90_000),
            *(usual(i) for _, usual, _ in columns),
        ]
        for i in range(height)
    ]
    for position, (_, _, cells) in enumerate(columns, 2):
        for _ in range(rng.choice([0, 0, 1, 3])):
            rng.choice(rows[250:])[position] = rng.choice(cells)
    total = ["합계", sum(row[1] for row in rows) + rng.choice([0, 0, 0, 17])] + [""] * len(columns)
    for odd in (header, [], ["강남", 0], [*rows[0][:1], 0, *rows[0][2:], "더"]):
        for _ in range(rng.choice([0, 0, 0, 1, 3])):
            rows.insert(rng.randint(250, height - 10), odd)
    rows = rng.choice([rows, [*rows, total], [*rows, total], [total, *rows]])
    above = rng.choice([[], [], [["월별 매출 (단위: 천원)"], []], [["조회일:", "2026-11-16"], []]])
    below = rng.choice([[], [], [[], ["※ 부가세 포함"]], [["자료: 영업팀"]]])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    data = written(
        [*above, header, *rows, *below], rng.choice(",,;\t|"), rng.choice(["\n", "\r\n"]), quoting=quoting
    )
    data = data.encode(rng.choice(["utf-8", "utf-8-sig", "cp949", "cp949", "utf-16"]))
    suffix, pack = rng.choice([("", bytes), ("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress)])
    return pack(data), f"data.csv{suffix}"


@pytest.mark.parametrize("seed", range(40))
def test_a_generated_file_is_read_as_in_memory(tmp_path, seed):
    same_as_in_memory(saved(tmp_path, *generated(seed)))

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
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from pyarrow import parquet

from threadframe._errors import DataError
from threadframe._readers import compression
from threadframe._readers.files import read_file, read_raw_file
from threadframe._readers.formats import delimited
from threadframe._readers.layout import totals
from threadframe._readers.progress import ignore_progress
from threadframe._readers.settings_file import Overrides
from threadframe._readers.streaming import conversion, parquet_output, passes, text_stream
from threadframe._readers.streaming.conversion import convert_to_parquet, unpacked_size
from threadframe._settings import Limits

ROWS = 1_500
LATE = 1_100


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(text_stream, "PIECE_BYTES", 6_001)
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 4_000)
    monkeypatch.setattr(conversion, "BATCH_BYTES", 40_000)
    monkeypatch.setattr(passes, "BLOCK_ROWS", 1)
    monkeypatch.setattr(parquet_output, "GROUP_ROWS", 400)


def saved(tmp_path, data, name="data.csv"):
    path = tmp_path / name
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def converted(path, advance=ignore_progress, **settings):
    return convert_to_parquet(path, path.parent / "out", Overrides(**settings), Limits(), advance)


def written(rows, separator=",", end="\n", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return out.getvalue()


def same_as_in_memory(path, **settings):
    """Gives the last table, whole."""
    sheets = read_file(read_raw_file(path, Limits()), Overrides(**settings), Limits()).sheets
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


def test_one_odd_cell_does_not_sway_another_column(tmp_path):
    rows = [[f"k{i}", "1,5" if i == LATE else i * 7, f"{i % 900 + 1},250"] for i in range(ROWS)]
    assert same_as_in_memory(saved(tmp_path, written([["key", "n", "금액"], *rows])))["금액"][0] == 1_250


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


@pytest.mark.parametrize("seed", range(24))
def test_a_generated_file_is_read_as_in_memory(tmp_path, seed):
    same_as_in_memory(saved(tmp_path, *generated(seed)))


def sales(height=ROWS):
    rng = random.Random(1)
    return [
        [day(i), f"상품{i % 40}", rng.randint(1_000, 90_000), rng.randint(1, 999) / 4] for i in range(height)
    ]


HEADER = ["일자", "상품", "금액", "무게"]


def total_of(rows, *names):
    return [*names, *(sum(row[i] for row in rows) for i in (2, 3))]


def grouped(size, *names):
    rows = sales()
    groups = [rows[start : start + size] for start in range(0, ROWS, size)]
    return [row for group in groups for row in (*group, total_of(group, *names))]


def kinds(path, **settings):
    (table,) = converted(path, **settings)
    return table.rows, {notice.kind for notice in table.sheet.notices} - {"read"}


WHOLE = total_of(sales(), "합계", "")
TOTALS = {
    "at the foot": [*sales(), WHOLE],
    "at the top": [WHOLE, *sales()],
    "without a name": [*sales(), total_of(sales(), "", "")],
    "under a name of its own": [*sales(), total_of(sales(), "당기 실적", "")],
    "with an average": [*sales(), WHOLE, ["평균", "", round(WHOLE[2] / ROWS), round(WHOLE[3] / ROWS, 2)]],
    "an average alone": [*sales(), ["평균", "", round(WHOLE[2] / ROWS), round(WHOLE[3] / ROWS, 2)]],
    "subtotals": [*grouped(100, "소계", ""), WHOLE],
    "subtotals that need their sums": grouped(250, "", "Seoul Total"),
    "subtotals without a name": grouped(100, "", ""),
}


@pytest.mark.parametrize("rows", TOTALS.values(), ids=TOTALS)
def test_totals_are_set_aside(tmp_path, rows):
    table = same_as_in_memory(saved(tmp_path, written([HEADER, *rows]).encode("cp949")))
    assert (len(table), table["금액"].sum()) == (ROWS, WHOLE[2])
    assert table["일자"].dtype.kind == "M"


def test_a_record_that_is_called_total_stays(tmp_path):
    rows = sales()
    rows[700][1] = "Total"
    table = same_as_in_memory(saved(tmp_path, written([HEADER, *rows, WHOLE])))
    assert (len(table), table["상품"][700]) == (ROWS, "Total")


@pytest.mark.parametrize("height", range(1_001, 1_600, 97))
def test_equal_amounts_make_no_total(tmp_path, height):
    path = saved(tmp_path, written([["item", "qty", "fee"], *([f"x{i}", 1, 2_500] for i in range(height))]))
    assert len(same_as_in_memory(path)) == height


def test_a_total_that_may_be_asked_for_stays_with_a_warning(tmp_path):
    rows = [[f"구역{i}", "가", *row[2:]] for i, row in enumerate(sales())]
    path = saved(tmp_path, written([HEADER, total_of(rows, "서울", "가"), *rows]))
    assert kinds(path) == (ROWS + 1, {"totals"})
    assert kinds(path, totals="drop") == (ROWS, set())


def test_subtotals_that_look_like_records_are_warned_of(tmp_path):
    path = saved(tmp_path, written([HEADER, *grouped(10, day(0), "상품1")]))
    assert kinds(path) == (ROWS + 150, {"totals"})


def test_too_many_subtotals_are_warned_of_and_can_be_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(totals, "MAX_CANDIDATES", 80)
    path = saved(tmp_path, written([HEADER, *grouped(10, day(0), "소계")[:-1]]))
    assert kinds(path) == (ROWS + 149, {"totals"})
    assert kinds(path, totals="drop") == (ROWS, set())


PLAIN = "".join(f"{i},item {i},{i % 13}\n" for i in range(ROWS))
TOP = "id,name,qty\n"
ODD_FILES = {
    "cp949 after much ascii": (TOP + PLAIN + "1,서울 강남구 매장,2\n" + PLAIN).encode("cp949"),
    "cp1252 after much ascii": (TOP + PLAIN + "1,Café Müller,2\n" + PLAIN).encode("cp1252"),
    "utf-16 without a mark": (TOP + PLAIN + "1,서울 😀,2\n").encode("utf-16-le"),
    "xz": lzma.compress((TOP + PLAIN).encode()),
    "carriage returns": (TOP + PLAIN).replace("\n", "\r"),
    "no last line end": TOP + PLAIN.strip(),
    "a sep line": "sep=;\n" + (TOP + PLAIN).replace(",", ";"),
    "an unclosed quote": TOP + PLAIN + '1,"open,2\n' + PLAIN,
    "stray quotes": TOP + (PLAIN + '1,5" nail,2\n2,"a\nb",3\n3,"say "hi" now",4\n') * 2,
    "a cell longer than a block": TOP + PLAIN + '1,"' + "줄,1,2\n" * 3_000 + '",2\n' + PLAIN,
    "backslashes": TOP + "".join(f'{i},"a \\"b\\"\nc",{i % 9}\n' for i in range(ROWS)),
    "aligned": (TOP + PLAIN).replace(",", "   "),
    "one column": "금액\n" + "".join(f"{i * 37 % 9001:,}\n" for i in range(ROWS * 3)),
    "no header": PLAIN,
    "row names": "name\tqty\n" + "".join(f"r{i}\titem\t{i % 13}\n" for i in range(ROWS)),
    "a header of two rows": "지점,상반기,,하반기,\n,입고,출고,입고,출고\n"
    + "".join(f"점{i},{i % 7},{i % 11},{i % 5},{i % 3}\n" for i in range(ROWS)),
    "units": "id,name,qty\n,,(kg)\n" + PLAIN,
    "labels left blank": "지역,월,qty\n"
    + "".join(f"{'' if i % 12 else f'구역{i}'},{i % 12 + 1}월,{i * 37 % 101}\n" for i in range(ROWS)),
    "one column settles another": "due,sent\n"
    + "".join(f"{early_day(i)},{early_day(i) if i < 700 else f'{day(i):%d/%m/%Y}'}\n" for i in range(ROWS)),
    "only a header": TOP,
    "one row": TOP + "1,서울,2\n",
}


@pytest.mark.parametrize("data", ODD_FILES.values(), ids=ODD_FILES)
def test_an_odd_file_is_read_as_in_memory(tmp_path, data):
    same_as_in_memory(saved(tmp_path, data))


@pytest.mark.parametrize(("encoding", "name"), [("cp949", "서울 강남구 매장"), ("cp1252", "Café Müller")])
def test_the_only_line_that_tells_the_encoding_may_come_late(tmp_path, encoding, name):
    path = saved(tmp_path, (TOP + PLAIN + f"1,{name},2\n" + PLAIN).encode(encoding))
    assert same_as_in_memory(path)["name"][ROWS] == name


def test_the_notices_of_all_blocks_add_up_in_their_fields(tmp_path):
    (table,) = converted(saved(tmp_path, TOP + (PLAIN + "1,짧은 행\n" + PLAIN + "1,긴 행,2,3\n") * 2))
    long, short = (notice for notice in table.sheet.notices if notice.kind == "ragged")
    assert (long.count, long.rows, short.count, short.rows) == (2, (3_003,), 2, (1_502,))
    assert short.text("ko").startswith("2개 행은") and "1,502행" in short.text("ko")


@pytest.mark.parametrize(
    "settings",
    [
        {"types": {"금액": "number", "일자": "date", "무게": "text"}},
        {"header_row": 0},
        {"header_row": 900, "header_rows": 2},
        {"totals": "keep", "footnotes": "keep"},
        {"fill_down": ["상품"], "descriptions": {"금액": "부가세 포함", "없는 열": "?"}},
        {"encoding": "cp949", "separator": ",", "decimal": ",", "dash": "missing"},
    ],
    ids=str,
)
def test_settings_apply_as_in_memory(tmp_path, settings):
    rows = sales()
    for i in range(5, ROWS, 90):
        rows[i][:3] = ["모름", "", "미정"] if i > 600 else [day(i), "", "-"]
    data = written([HEADER, *rows, [], ["※ 잠정치"]]).encode("cp949")
    same_as_in_memory(saved(tmp_path, data), **settings)


KOREAN = written([HEADER, *sales(30_000)]).encode("cp949")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", KOREAN + b"1,\xff\xff,2,3\n", "line 30,002 is not valid CP949"),
        (
            "a.csv",
            (TOP + "1,서울,2\n" * 30_000).encode() + "1,부산,2\n".encode("cp949"),
            "line 30,002 is not valid UTF-8. Set the right encoding",
        ),
        ("a.csv", (TOP + PLAIN).encode() + b"1,\x81\xff\xdc\xdc\xdc,2\n", "Set encoding in threadframe.toml"),
        ("a.csv.gz", gzip.compress((TOP + PLAIN * 20).encode())[:-99], "cannot be unpacked"),
        (
            "a.csv",
            (TOP + PLAIN + "\nregion,sales,cost\nSeoul,1,2\nBusan,3,4\n").encode(),
            "table at row 1,503",
        ),
        ("a.csv", b"\n\n", "it is empty"),
        ("a.csv", bytes(range(1, 9)) * 99, "it is not text"),
        ("a.json", b'[{"a": 1}]', "Export it as one of those"),
        ("a.csv", b"<html><table>", "Export it as one of those"),
        ("a.db", b"SQLite format 3\0" + b"x" * 200, "SQLite cannot read it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_message_and_leaves_nothing(tmp_path, monkeypatch, name, data, message):
    monkeypatch.setattr(text_stream, "PIECE_BYTES", 6_001 + len(data) // 5)
    with pytest.raises(DataError, match=message):
        converted(saved(tmp_path, data, name))
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_database_is_read_as_in_memory(tmp_path, journal):
    path = tmp_path / "shop.db"
    late = [1.5, "007", None, b"\0\1", "n/a", 2**62]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"PRAGMA journal_mode={journal}")
        database.execute('CREATE TABLE "주문 ""내역""" (a, b, c, d, e, f, 주문일, 금액)')
        database.executemany(
            'INSERT INTO "주문 ""내역""" VALUES (?, ?, ?, ?, ?, ?, ?, ?)',
            [[*(late if i == LATE else [i] * 6), str(day(i)), f"{i:,}원"] for i in range(ROWS)],
        )
        database.execute("CREATE TABLE codes (item_code, n)")
        database.executemany(
            "INSERT INTO codes VALUES (?, ?)", [(str(i + 1), 5 if i == LATE else None) for i in range(ROWS)]
        )
        database.execute("CREATE TABLE empty (a, b)")
        database.execute("CREATE VIEW seen AS SELECT 1")
    assert same_as_in_memory(path)["a"][LATE] == 1.5
    assert sorted(each.name for each in tmp_path.iterdir()) == ["out", "shop.db"]


def test_duckdb_reads_the_file_in_groups_with_their_ranges(tmp_path):
    (table,) = converted(saved(tmp_path, written([HEADER, *sales(), WHOLE]).encode("cp949")))
    query = 'SELECT sum("금액"), min("일자")::DATE, count(DISTINCT "상품") FROM read_parquet(?)'
    with duckdb.connect() as database:
        assert database.execute(query, [str(table.file)]).fetchall() == [(WHOLE[2], day(0), 40)]
    about = parquet.read_metadata(table.file)
    assert about.num_row_groups == 4
    assert about.row_group(1).column(0).statistics.min.date() == day(400)


def test_progress_never_goes_back_and_can_cancel(tmp_path):
    path = saved(tmp_path, TOP + PLAIN * 4 + "1,late,1.5\n")
    shares = []
    converted(path, shares.append)[0].file.unlink()
    assert shares == sorted(shares) and len(set(shares)) > 5 and shares[-1] == 1

    def cancel(share):
        if share > 0.7:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        converted(path, cancel)
    assert not list(tmp_path.glob("out/*"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_unpacked_size(tmp_path, pack):
    assert unpacked_size(saved(tmp_path, pack(KOREAN))) == len(KOREAN)


def test_a_long_packed_file_is_measured_by_its_beginning(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "PROBE_BYTES", 100_000)
    data = random.Random(1).randbytes(3_000_000).hex().encode()
    assert unpacked_size(saved(tmp_path, gzip.compress(data, 1))) == pytest.approx(len(data), rel=0.15)

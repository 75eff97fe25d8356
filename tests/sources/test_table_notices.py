"""Notices about loading and combining tables have fields, and a sentence in Korean."""

import pytest
from scripted import cell, scripted

from threadframe import read_tables
from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices import tables as table_notices
from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog
from threadframe._sources.files import loader, parquet_copies


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())


def orders(numbers):
    return "주문번호,주문일,금액\n" + "".join(
        f"A{n:04},2026-01-{1 + n // 4:02},{1000 + n}\n" for n in numbers
    )


def test_a_warning_on_an_answer_names_its_source_and_keeps_its_korean_in_the_store(folder, open_analyst):
    write(folder, {"주문_1.csv": orders(range(40)), "주문_2.csv": orders(range(30, 70))})
    turn = open_analyst(scripted(cell("주문_전체['금액'].sum()"), "끝."), folder).ask("합계는?", "t")
    (warning,) = turn.warnings
    assert (warning.kind, warning.source, warning.table) == ("overlap", "주문_1.csv, 주문_2.csv", "주문_전체")
    assert warning.text("ko") == (
        "주문_1.csv, 주문_2.csv: 여러 파일(주문_1.csv, 주문_2.csv)에 같은 주문번호 값이 10개 있습니다. "
        "이전 행 10개(모두 동일)를 제외해, 나중 파일 기준으로 한 번씩만 셉니다. "
        "합계는 합친 표에서 구해 주세요."
    )


def test_a_notice_about_a_retyped_column_names_that_column(folder):
    values = {"a1.csv": "미정", "a2.csv": "4", "a3.csv": "2026-01-02"}
    write(folder, {name: f"품목,값\n{name},{value}\n" for name, value in values.items()})
    (notice,) = load_catalog(folder, Limits()).tables["a_all"].remark_notices
    assert notice.column == "값"
    assert "holds dates in a3.csv but numbers in a2.csv but text in a1.csv, so" in notice.message
    assert "(a3.csv에서는 날짜, 반면 a2.csv에서는 숫자, 반면 a1.csv에서는 텍스트)" in notice.text("ko")


def test_a_readers_error_keeps_its_korean_when_it_is_wrapped(folder, monkeypatch):
    def fail(*_):
        raise DataError(table_notices.CHANGED_WHILE_READ())

    monkeypatch.setattr(loader, "read_file", fail)
    write(folder, {f"매출_{number:02}.csv": "a\n1\n" for number in range(12)})
    with pytest.raises(DataError) as raised:
        read_tables(folder)
    korean = raised.value.text("ko")
    assert korean.startswith("매출_00.csv 자료를 읽을 수 없습니다: 읽는 도중에 파일이 바뀌었습니다.")
    assert korean.endswith("그 밖에 파일 2개를 읽을 수 없습니다.")


def test_a_temporary_copy_that_cannot_be_written_names_the_setting_for_its_folder(folder, monkeypatch):
    def fail(*_):
        raise DataError(reading.CANNOT_WRITE_COPY(folder="/tmp", cause="No space left"))

    monkeypatch.setattr(loader, "is_larger_than", lambda files, megabytes: True)
    monkeypatch.setattr(parquet_copies, "convert_to_parquet", fail)
    write(folder, {"매출.csv": "a\n1\n"})
    with pytest.raises(DataError, match=r"No space left.*TMPDIR") as raised:
        load_catalog(folder, Limits())
    assert "TMPDIR을 다른 폴더로" in raised.value.text("ko")


def test_what_stored_threads_know_problems_and_tables_by_stays_the_same(folder):
    """A thread stores a hash of the repr of each problem that it was told of, and each table's version."""
    write(folder, {"주문_1.csv": orders(range(4)), "주문_2.csv": orders(range(4, 8)), "주문_3.numbers": ""})
    catalog = load_catalog(folder, Limits())
    message = "주문_3.numbers cannot be read: .numbers files are not opened. Export it as CSV or xlsx."
    assert repr(catalog.problems) == f"(Notice(kind='unreadable', message={message!r}),)"
    assert catalog.problems[0].source == "주문_3.numbers"
    assert (catalog.version, catalog.tables["주문_전체"].source.version) == ("dcefe51886b5", "2d5adfcbc456")

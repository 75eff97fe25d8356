import io
import struct
import unicodedata
import zipfile

import pytest

from threadframe import AnalystError, read_tables
from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog

ROWS = "품목,수량\n컵,1\n잔,2\n"


def zipped(files, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def with_field(archive, offset, layout, value):
    """With one field of the first file's entry in the directory overwritten."""
    changed = bytearray(archive)
    struct.pack_into(layout, changed, archive.index(b"PK\1\2") + offset, value)
    return bytes(changed)


@pytest.mark.parametrize(
    ("name", "raw"),
    [
        ("주문내역", "주문내역".encode("cp949")),
        ("주문내역", "주문내역".encode()),
        ("주문내역", unicodedata.normalize("NFD", "주문내역").encode()),
        ("Müller", "Müller".encode("cp437")),
    ],
)
def test_names_without_the_utf8_flag(name, raw, folder, listing):
    filler = "x" * len(raw)
    (folder / "exports.zip").write_bytes(zipped({f"{filler}.csv": ROWS}).replace(filler.encode(), raw))
    for path in (folder, folder / "exports.zip"):
        assert [(t["name"], t["source"]) for t in listing(path)["tables"]] == [
            (name, f"exports.zip/{name}.csv")
        ]


def test_an_archive_with_everything_in_it(folder, listing):
    skipped = dict.fromkeys(["__MACOSX/._a.csv", ".hidden/b.csv", "photo.png", "empty.csv/"], "")
    refused = {"old.zip": zipped({"c.csv": ROWS}), "shop.db": b"SQLite format 3\0"}
    files = {"../../재고.csv": ROWS, "docs\\규칙.md": "# 규칙", **skipped, **refused}
    (folder / "e.zip").write_bytes(zipped(files))
    catalog = listing(folder)
    assert [table["source"] for table in catalog["tables"]] == ["e.zip/재고.csv"]
    assert [document["source"] for document in catalog["documents"]] == ["e.zip/docs/규칙.md"]
    nested, database = (problem["message"] for problem in catalog["problems"])
    assert nested.startswith("e.zip/old.zip cannot be read: it is an archive inside an archive")
    assert "SQLite" in database
    assert not (folder / "../../재고.csv").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"a.csv": ROWS})[:-30], "not a whole zip"),
        (with_field(zipped({"a.csv": ROWS}), 8, "<H", 1), "password"),
        (zipped({"a.png": ""}), "no table"),
        (zipped({"a.csv": ROWS}, zipfile.ZIP_BZIP2), "Deflate"),
        (zipped(dict.fromkeys(["a.csv", "b.csv"], "x\n" * 300_000)), "THREADFRAME_MAX_FILE_MB"),
        (with_field(zipped({"a.csv": "x\n" * 3_000_000}), 24, "<I", 100), "damaged"),
    ],
    ids=["cut", "encrypted", "no data", "method", "too large in all", "understated size"],
)
def test_an_archive_that_cannot_be_read_says_why(content, cause, folder, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_FILE_MB", "1")
    (folder / "e.zip").write_bytes(content)
    with pytest.raises(AnalystError, match=rf"e\.zip.* cannot be read: .*{cause}"):
        read_tables(folder)


def test_a_file_beside_its_zipped_copy_keeps_its_name_and_counts_once(folder):
    (folder / "재고.tsv").write_text(ROWS, "utf-8")
    (folder / "e.zip").write_bytes(zipped({"재고.tsv": ROWS}))
    with pytest.warns(UserWarning, match="the same 2 rows. 2 older rows"):
        tables = read_tables(folder, combined=True)
    assert set(tables) == {"재고", "재고_e_zip", "재고_전체"}
    assert tables["재고_전체"]["수량"].sum() == 3


def test_settings_reach_an_archive_and_its_files(folder):
    (folder / "e.zip").write_bytes(zipped({"a.csv": ROWS, "b.csv": ROWS}))
    (folder / "old.zip").write_bytes(b"")
    settings = '[files."e.zip"]\ntypes = {"수량" = "text"}\n[files."e.zip/b.csv"]\nskip = true\n'
    (folder / "threadframe.toml").write_text(settings + '[files."old.zip"]\nskip = true\n', "utf-8")
    catalog = load_catalog(folder, Limits())
    assert (list(catalog.tables), catalog.problems) == (["a"], ())
    assert catalog.tables["a"].frame["수량"].tolist() == ["1", "2"]


def test_an_archive_is_opened_again_only_when_it_changes(folder, monkeypatch):
    (folder / "e.zip").write_bytes(zipped({"a.csv": ROWS, "b.csv": "x\n1\n"}))
    first = load_catalog(folder, Limits())
    with monkeypatch.context() as patch:
        patch.delattr(zipfile, "ZipFile")
        assert load_catalog(folder, Limits(), first) is first
        (folder / "c.csv").write_text("y\n1\n")
        second = load_catalog(folder, Limits(), first)
    assert set(second.tables) == {"a", "b", "c"}
    (folder / "e.zip").write_bytes(zipped({"a.csv": ROWS, "b.csv": "x\n22\n"}))
    third = load_catalog(folder, Limits(), second)
    assert third.tables["a"].frame is first.tables["a"].frame
    assert third.tables["b"].frame["x"].tolist() == [22]


def test_large_files_in_an_archive_each_get_their_own_copy(folder, tmp_path):
    files = {f"{name}.csv": f"{name}\n" + f"{name * 99}\n" * 45_000 for name in "ab"}
    (folder / "e.zip").write_bytes(zipped(files))
    load_catalog(folder, Limits(), cache=tmp_path / "copies")
    reports = []
    again = load_catalog(folder, Limits(), cache=tmp_path / "copies", progress=reports.append)
    assert [list(table.schema) for table in again.tables.values()] == [["a"], ["b"]]
    assert not reports

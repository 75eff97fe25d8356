"""Finding the user's files, naming their tables, and reading again only what has changed."""

import os
import sqlite3
import unicodedata
from contextlib import closing

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import one_cell, scripted

from threadframe import AnalystError, read_tables
from threadframe._readers.names import make_table_name, unique_labels
from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog
from threadframe._sources.files import discovery

LIMITS = Limits()
ROWS = "item,qty\na,1\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


def test_a_folder_with_everything_in_it(folder, listing):
    skipped = [".hidden.csv", "~$open.xlsx", ".git/a.csv", "node_modules/a.csv", "photo.png"]
    write(folder, dict.fromkeys(["a.csv", "old/a.csv", "list.txt", *skipped], ROWS))
    prose = "재고가 부족하면, 바로 주문한다.\n단, 주말은 쉰다.\n"
    write(folder, {"규칙.txt": prose.encode("cp949"), "b.md": "# Rule", "bad.json": "{"})
    catalog = listing(folder)
    sources = {table["name"]: table["source"] for table in catalog["tables"][1:]}
    assert catalog["tables"][0]["name"] == "a_all"
    assert sources == {"a": "a.csv", "list_table": "list.txt", "a_old": "old/a.csv"}
    # A model is sent passages only, so a document's exact text shows nowhere outside.
    assert [document.text for document in load_catalog(folder, LIMITS).documents] == ["# Rule", prose]
    assert [(problem["kind"], problem["message"][:8]) for problem in catalog["problems"]] == [
        ("unreadable", "bad.json")
    ]
    with pytest.warns(UserWarning, match="bad.json"):
        assert len(read_tables(folder)) == 3


def test_no_table_at_all_names_each_cause(folder):
    with pytest.raises(AnalystError, match="does not exist"):
        read_tables(folder / "gone.csv")
    with pytest.raises(AnalystError, match="no table"):
        read_tables(folder)
    write(folder, {"a.csv": "", "b.json": "{"})
    with pytest.raises(AnalystError, match=r"a\.csv .*empty.* b\.json .*JSON"):
        read_tables(folder)


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_links_and_pipes_do_not_hang_the_walk(folder, listing):
    write(folder, {"a.csv": ROWS})
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.csv")
    catalog = listing(folder)
    assert ([table["name"] for table in catalog["tables"]], len(catalog["problems"])) == (["a"], 1)


def test_the_walk_is_bounded(folder):
    write(folder, {f"{number}.csv": "" for number in range(discovery.MAX_FILES + 1)})
    with pytest.raises(AnalystError, match="smaller folder"):
        read_tables(folder)


def test_only_changed_files_are_read_again(folder):
    write(folder, {"a.csv": ROWS, "b.csv": ROWS})
    first = load_catalog(folder, LIMITS)
    assert load_catalog(folder, LIMITS, first) is first

    # Copied over the old export with its size and time kept, as `cp -p` or a sync tool may do.
    before = (folder / "a.csv").stat()
    write(folder, {"next": ROWS.replace("1", "2")})
    os.utime(folder / "next", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "next").replace(folder / "a.csv")
    second = load_catalog(folder, LIMITS, first)
    assert second.tables["a"].frame["qty"].tolist() == [2]
    assert second.tables["a"].source.version != first.tables["a"].source.version
    assert second.tables["b"].frame is first.tables["b"].frame
    assert second.version != first.version

    os.utime(folder / "a.csv", (0, 0))
    assert load_catalog(folder, LIMITS, second).version == second.version


def test_sqlite_with_rows_that_are_only_in_its_log(folder):
    with closing(sqlite3.connect(folder / "shop #1.db", isolation_level=None)) as database:
        database.executescript(
            'PRAGMA journal_mode=WAL; CREATE TABLE "주""문" (code TEXT, qty); CREATE TABLE other (a);'
            'INSERT INTO "주""문" VALUES (\'007\', 1);'
        )
        first = load_catalog(folder, LIMITS)
        assert load_catalog(folder, LIMITS, first) is first
        database.execute('INSERT INTO "주""문" VALUES (\'008\', 2)')
        second = load_catalog(folder, LIMITS, first)
    assert second.tables["주_문"].frame.to_dict("list") == {"code": ["007", "008"], "qty": [1, 2]}
    assert second.version != first.version
    read_tables(folder)
    assert [path.name for path in folder.iterdir()] == ["shop #1.db"]


def test_tables_keep_their_names_when_a_namesake_arrives(folder, open_analyst):
    write(folder, {"a.tsv": ROWS})
    analyst = open_analyst(scripted(script=one_cell("len(a)")), folder)
    write(folder, {"a.csv": ROWS})
    assert [(source.table, source.name) for source in analyst.ask("Rows?", "t").sources] == [("a", "a.tsv")]


def test_settings_change_only_the_version_of_their_file(folder, open_analyst):
    write(folder, {"재고.csv": ROWS, "b.csv": ROWS, "c.csv": ROWS})
    model = scripted(script=one_cell("len(b) + len(재고)"))
    analyst = open_analyst(model, folder)
    first = {source.table: source for source in analyst.ask("Rows?", "t").sources}
    settings = '[files."재고.csv"]\ndescriptions = {qty = "상자 수", qyt = "?"}\n[files."c*"]\nskip = true\n'
    write(folder, {"threadframe.toml": settings + '[files."gone.csv"]\n'})
    turn = analyst.ask("Rows?", "u")
    second = {source.table: source for source in turn.sources}
    assert model.requests[-1][0].text.partition("Tables:\n")[2].partition("\n\n")[0].splitlines()[:2] == [
        "b (1 row): 'item' str, 'qty' int",
        "재고 (1 row): 'item' str, 'qty' int (상자 수)",
    ]
    assert second["b"] == first["b"]
    assert second["재고"] != first["재고"]
    assert any(notice.message.startswith("재고.csv") and "qyt" in notice.message for notice in turn.warnings)
    assert any(notice.kind == "unreadable" and "gone.csv" in notice.message for notice in turn.warnings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("dayfirst = true", "Did you mean day_first"),
        ('[files."t.csv"]\ndecimal = "comma"', 't.csv": decimal must be'),
        ("[files.t.csv]\nskip = true", "with the quotes"),
        ('encoding = "korean-ish"', "name of an encoding"),
        ("header_row = ", "cannot be read"),
    ],
)
def test_mistakes_in_the_settings(load, settings, message):
    with pytest.raises(AnalystError, match=message):
        load(ROWS, settings=settings)


def test_frames_are_snapshotted_as_they_are(stock):
    stock["category"] = stock["category"].astype("category")
    stock["tags"] = [[1], [2], [], []]
    original = stock.copy()
    first = load_catalog({"재고": stock}, LIMITS)
    stock.loc[0, "qty"] = 999
    pd.testing.assert_frame_equal(first.tables["재고"].frame, original)
    assert load_catalog({"재고": stock}, LIMITS, first) is first
    assert load_catalog({"재고": stock.copy()}, LIMITS, first).version != first.version
    assert load_catalog({"재고": original}, LIMITS).version == first.version


def test_a_frames_index_and_labels_become_plain_columns():
    frame = pd.DataFrame([[1, 2, 3]], columns=[0, "a", "a"], index=pd.Index(["x"], name="key"))
    assert list(read_tables(frame)["df"].columns) == ["key", "0", "a", "a_2"]
    assert list(frame.columns) == [0, "a", "a"]


def test_lists_and_mappings_of_paths(folder):
    write(folder, {"2025/sales.csv": ROWS, "2026/sales.csv": ROWS})
    paths = [folder / "2025/sales.csv", str(folder / "2026/sales.csv"), folder / "2025"]
    assert list(read_tables(paths)) == ["sales_2025", "sales_2026"]
    assert list(read_tables({"last year": paths[0]})) == ["last_year"]


@pytest.mark.parametrize(
    ("label", "name"),
    [
        (unicodedata.normalize("NFD", "재고 현황 (1)"), "재고_현황_1"),
        ("2026-sales", "t_2026_sales"),
        ("class", "class_table"),
        ("pd", "pd_table"),
        ("sum", "sum_table"),
        ("result_3", "result_3_table"),
        ("last_result", "last_result_table"),
    ],
)
def test_table_names(stock, label, name):
    assert list(read_tables({label: stock})) == [name]


@given(st.lists(st.text(max_size=4) | st.sampled_from(["", "a", "a_2", "column_1", "result"]), max_size=8))
def test_names_are_always_usable(labels):
    names = []
    for label in labels:
        names.append(make_table_name(label, names))
    assert all(name.isidentifier() and unicodedata.is_normalized("NFKC", name) for name in names)
    assert len(set(names)) == len(set(unique_labels(labels))) == len(labels)

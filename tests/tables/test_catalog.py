import os
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threadframe._data import discovery
from threadframe._data.catalog import load_catalog, read_tables
from threadframe._errors import DataError
from threadframe._readers.names import table_name, unique_labels
from threadframe._settings import Limits

LIMITS = Limits()
ROWS = "item,qty\na,1\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


def test_a_folder_with_everything_in_it(folder):
    skipped = [".hidden.csv", "~$open.xlsx", ".git/a.csv", "node_modules/a.csv", "photo.png"]
    write(folder, dict.fromkeys(["a.csv", "old/a.csv", "list.txt", *skipped], ROWS))
    prose = "재고가 부족하면, 바로 주문한다.\n단, 주말은 쉰다.\n"
    write(folder, {"규칙.txt": prose.encode("cp949"), "b.md": "# Rule", "bad.json": "{"})
    catalog = load_catalog(folder, LIMITS)
    sources = {name: table.source.name for name, table in catalog.tables.items()}
    assert sources == {"a": "a.csv", "list_table": "list.txt", "a_old": "old/a.csv"}
    assert [document.text for document in catalog.documents] == ["# Rule", prose]
    assert [(problem.kind, problem.message[:8]) for problem in catalog.problems] == [
        ("unreadable", "bad.json")
    ]
    with pytest.warns(UserWarning, match="bad.json"):
        assert len(read_tables(folder)) == 3


def test_no_table_at_all_names_each_cause(folder):
    with pytest.raises(DataError, match="does not exist"):
        read_tables(folder / "gone.csv")
    with pytest.raises(DataError, match="no table"):
        read_tables(folder)
    write(folder, {"a.csv": "", "b.json": "{"})
    with pytest.raises(DataError, match=r"a\.csv .*empty.* b\.json .*JSON"):
        read_tables(folder)


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_links_and_pipes_do_not_hang_the_walk(folder):
    write(folder, {"a.csv": ROWS})
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.csv")
    catalog = load_catalog(folder, LIMITS)
    assert (list(catalog.tables), len(catalog.problems)) == (["a"], 1)


def test_the_walk_is_bounded(folder):
    write(folder, {f"{number}.csv": "" for number in range(discovery.MAX_FILES + 1)})
    with pytest.raises(DataError, match="smaller folder"):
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


def test_tables_keep_their_names_when_a_namesake_arrives(folder):
    write(folder, {"a.tsv": ROWS})
    first = load_catalog(folder, LIMITS)
    write(folder, {"a.csv": ROWS})
    assert load_catalog(folder, LIMITS, first).tables["a"].source.name == "a.tsv"


def test_settings_change_only_the_version_of_their_file(folder):
    write(folder, {"재고.csv": ROWS, "b.csv": ROWS, "c.csv": ROWS})
    first = load_catalog(folder, LIMITS)
    settings = '[files."재고.csv"]\ndescriptions = {qty = "상자 수", qyt = "?"}\n[files."c*"]\nskip = true\n'
    write(folder, {"threadframe.toml": settings + '[files."gone.csv"]\n'})
    second = load_catalog(folder, LIMITS, first)
    assert list(second.tables) == ["b", "재고"]
    assert second.tables["b"].source == first.tables["b"].source
    assert second.tables["재고"].source != first.tables["재고"].source
    assert second.tables["재고"].descriptions == {"qty": "상자 수"}
    assert "qyt" in second.tables["재고"].notices[-1].message
    assert "gone.csv" in second.problems[0].message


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
    with pytest.raises(DataError, match=message):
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
        *((word, f"{word}_table") for word in ("class", "pd", "sum", "result_3", "last_result")),
    ],
)
def test_table_names(label, name):
    assert table_name(label) == name


@given(st.lists(st.text(max_size=4) | st.sampled_from(["", "a", "a_2", "column_1", "result"]), max_size=8))
def test_names_are_always_usable(labels):
    names = []
    for label in labels:
        names.append(table_name(label, names))
    assert all(name.isidentifier() and unicodedata.is_normalized("NFKC", name) for name in names)
    assert len(set(names)) == len(set(unique_labels(labels))) == len(labels)

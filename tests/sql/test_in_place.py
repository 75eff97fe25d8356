"""Tables that are too large to load, or are folders of parts, as the catalog gives them."""

import errno
import gc
import gzip
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scripted import cell, scripted

from threadframe import Analyst, read_tables
from threadframe._errors import DataError
from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog
from threadframe._sources.files import discovery, loader, parquet_copies
from threadframe._sources.files.table_cache import clear
from threadframe._sources.tables import SAMPLE_ROWS, tables_shown_to_model
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.engine import QueryLimits

SMALL = Limits(in_memory_mb=1)
ROWS = 60_000
TOTAL = ROWS * (ROWS - 1) // 2


@pytest.fixture(scope="module")
def ask():
    with closing(DuckDBPool(Limits())) as duck:

        def run(table, query):
            result = duck.run(query, {"t": table.external.location}, QueryLimits(1000, 1 << 20, 120))
            return [tuple(row.values()) for row in result.to_pylist()]

        yield run


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "home" / "tables"


@pytest.fixture
def conversions_made(monkeypatch):
    made, convert = [], parquet_copies.convert_to_parquet
    monkeypatch.setattr(
        parquet_copies,
        "convert_to_parquet",
        lambda path, *rest: made.append(path.name) or convert(path, *rest),
    )
    return made


def orders(rows=ROWS):
    return pd.DataFrame(
        {"수량": range(rows), "지역": ["서울특별시 강남구", "부산광역시 수영구"] * (rows // 2)}
    )


def save(path, frame):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, index=False) if ".csv" in path.name else frame.to_parquet(path, index=False)
    return path


def database(path, script):
    code = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.argv[2]).close()"
    subprocess.run([sys.executable, "-c", code, path, script], check=True)
    return path


def test_a_large_parquet_file_is_described_and_not_loaded(folder, ask):
    frame = orders().assign(날짜=pd.date_range("2026-01-01", periods=ROWS, freq="min", tz="Asia/Seoul"))
    assert save(folder / "주문.parquet", frame).stat().st_size < 1 << 20
    (folder / "threadframe.toml").write_text('[files."주문.parquet".descriptions]\n"수량" = "상자"', "utf-8")
    catalog = load_catalog(folder, SMALL)
    table = catalog.tables["주문"]
    relation = table.external.relation
    assert (relation.rows, len(table.frame), table.descriptions) == (ROWS, SAMPLE_ROWS, {"수량": "상자"})
    assert [(column.name, column.value_range[:1]) for column in relation.columns] == [
        ("수량", ("0",)),
        ("지역", ()),
        ("날짜", ("2026-01-01 00:00:00+09:00",)),
    ]
    pd.testing.assert_frame_equal(table.frame, frame[:SAMPLE_ROWS])
    assert ask(table, "SELECT sum(수량), min(year(날짜)) FROM t") == [(TOTAL, 2026)]
    assert load_catalog(folder, SMALL, catalog) is catalog
    save(folder / "주문.parquet", frame[1:])
    assert load_catalog(folder, SMALL, catalog).tables["주문"].source.version != table.source.version
    assert load_catalog(folder, Limits()).tables["주문"].external is None


def test_odd_columns_have_the_relations_names(folder):
    columns = [range(ROWS * 3), [{"a": [1]}] * ROWS * 3, [pd.Timedelta("1h")] * ROWS * 3]
    pq.write_table(
        pa.table([pa.array(values) for values in columns], ["id", "ID", " 소요 "]), folder / "a.parquet"
    )
    table = load_catalog(folder, SMALL).tables["a"]
    assert list(table.frame) == [column.name for column in table.external.relation.columns]
    assert table.frame.iloc[0, 1] == "{'a': [1]}"


def test_a_file_whose_first_rows_hide_its_size_stays_in_place(folder):
    save(folder / "a.parquet", pd.DataFrame({"memo": [""] * 2_000 + ["가" * 1_000] * 2_000}))
    assert (
        load_catalog(folder, Limits(in_memory_mb=1, max_file_mb=1)).tables["a"].external.relation.rows
        == 4_000
    )


def test_read_tables_leaves_them_out(folder, monkeypatch, conversions_made):
    monkeypatch.setenv("THREADFRAME_IN_MEMORY_MB", "1")
    save(folder / "big.csv", orders())
    with pytest.raises(DataError, match=r"big\.csv.*THREADFRAME_IN_MEMORY_MB"):
        read_tables(folder)
    save(folder / "big.parquet", orders(2))
    with pytest.warns(UserWarning, match=r"big\.csv.*THREADFRAME_IN_MEMORY_MB"):
        assert len(read_tables(folder)["big"]) == 2
    assert not conversions_made
    assert load_catalog(folder, SMALL).tables["big"].external is None


@pytest.mark.parametrize("name", ["shop.duckdb", "shop.db"])
def test_a_duckdb_file_gives_its_keys_comments_and_views(folder, ask, name):
    script = """
        CREATE TABLE 고객 (id INT PRIMARY KEY, email TEXT UNIQUE); INSERT INTO 고객 VALUES (1, 'a');
        CREATE TABLE 주문 (고객 INT REFERENCES 고객 (id), 금액 DECIMAL(9, 2));
        INSERT INTO 주문 SELECT 1, i FROM range(3000) t(i); DELETE FROM 주문 WHERE 금액 >= 2000;
        COMMENT ON TABLE 주문 IS '취소 제외'; COMMENT ON COLUMN 주문.금액 IS '원';
        CREATE SCHEMA old; CREATE TABLE old.주문 (x INT);
        CREATE VIEW endless AS SELECT sum(hash(i)) AS n FROM range(10000000000000) t(i);
        CREATE TABLE gone (x INT); CREATE VIEW broken AS FROM gone; DROP TABLE gone"""
    file = database(folder / name, script)
    tables = load_catalog(folder, Limits()).tables
    assert set(tables) == {"고객", "main_주문", "old_주문", "endless"}
    relation = tables["main_주문"].external.relation
    assert (relation.path, relation.rows, relation.comment) == (("main", "주문"), 2_000, "취소 제외")
    assert [(column.refers_to, column.comment) for column in relation.columns] == [
        (("main", "고객", "id"), ""),
        ((), "원"),
    ]
    assert [(column.primary, column.unique) for column in tables["고객"].external.relation.columns] == [
        (1, 1),
        (0, 1),
    ]
    view = tables["endless"]
    assert (view.external.relation.is_view, view.external.relation.rows, view.frame.shape) == (
        True,
        None,
        (0, 1),
    )
    assert any("broken" in notice.message for table in tables.values() for notice in table.notices)
    assert tables["main_주문"].frame["금액"].sum() == 499_500
    assert ask(tables["main_주문"], "SELECT sum(금액) FROM t") == [(1_999_000,)]
    assert list(folder.iterdir()) == [file]


def test_a_held_database_is_tried_again(folder):
    save(folder / "a.csv", orders(2))
    file = database(folder / "held.duckdb", "CREATE TABLE t AS SELECT 1")
    code = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", code, file], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        catalog = load_catalog(folder, SMALL)
        assert "Another program" in catalog.problems[0].message
        assert load_catalog(folder, SMALL, catalog) is catalog
    assert set(load_catalog(folder, SMALL, catalog).tables) == {"a", "t"}


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("limits", [SMALL, Limits()], ids=["in place", "loaded"])
def test_a_partitioned_folder_is_one_table(tmp_path, cache, ask, conversions_made, suffix, limits):
    root = tmp_path / "수량=9" / "판매.2026"
    for partition in ("year=2025/store=007", "year=2026/store=12", "year=2026/store=%EC%84%9C%EC%9A%B8"):
        save(root / partition / f"part-0.{suffix}", orders(20_000))
    save(root / "_temporary" / f"part-0.{suffix}", orders(2))
    (root / "_SUCCESS").touch()

    def totals(table):
        if table.external:
            return ask(table, "SELECT year, store, count(*), max(수량) FROM t GROUP BY ALL ORDER BY ALL")
        groups = table.frame.groupby(["year", "store"], dropna=False)["수량"].agg(["count", "max"])
        return list(groups.reset_index().replace({float("nan"): None}).itertuples(index=False, name=None))

    catalog = load_catalog(root, limits, cache=cache)
    (table,) = tables_shown_to_model(catalog.tables).values()
    assert (table.name, list(table.frame)) == ("판매_2026", ["수량", "지역", "year", "store"])
    assert (table.external is not None) == (limits is SMALL)
    assert totals(table) == [(*key, 20_000, 19_999) for key in ((2025, "007"), (2026, "12"), (2026, "서울"))]
    if not table.external:
        assert len(catalog.tables["part_0_store_007"].frame) == 20_000
    save(root / "year=2027/store=__HIVE_DEFAULT_PARTITION__" / f"part-0.{suffix}", orders(2))
    later = load_catalog(root, limits, catalog, cache=cache).tables["판매_2026"]
    assert later.source.version != table.source.version
    assert totals(later)[-1] == (2027, None, 2, 1)
    assert len(conversions_made) == (4 if table.external and suffix == "csv" else 0)


@pytest.mark.parametrize("name", ["part-0000{}-ab.c000.snappy.parquet", "data_{}.parquet", "00000{}_0"])
def test_part_files_are_one_table_beside_other_files(folder, name):
    for number in range(2):
        save(folder / "sales" / name.format(number), orders(2))
    save(folder / "sales" / "stores.csv", pd.DataFrame({"store": [1]}))
    shown = tables_shown_to_model(load_catalog(folder, SMALL).tables)
    assert {name: table.rows for name, table in shown.items()} == {"sales": 4, "stores": 1}


def test_the_model_is_shown_the_folder_and_a_cell_still_finds_its_files(folder, home):
    for store in ("007", "012"):
        save(folder / "판매" / f"store={store}" / "part-0.parquet", orders(4))
    model = scripted(cell("print(sorted(set(판매.store)), len(part_0_store_007))"), "끝.")
    with Analyst(folder, home=home, model=model) as analyst:
        analyst.ask("매장은?", thread_id="a")
    assert "판매 (8 rows)" in model.last_prompt
    assert "['007', '012'] 4" in model.last_prompt


def test_files_that_only_look_like_parts_stay_apart(folder):
    save(folder / "year=2026" / "orders.parquet", orders(2))
    save(folder / "year=2026" / "stores.parquet", pd.DataFrame({"store": [1]}))
    save(folder / "data_2025.csv", orders(2))
    save(folder / "data_2026.csv", orders(2))
    assert set(read_tables(folder)) == {"orders", "stores", "data_2025", "data_2026"}


@pytest.mark.parametrize("rows", [2, ROWS])
def test_parts_that_differ_lose_nothing(folder, ask, rows):
    save(folder / "m=1" / "a.parquet", orders(rows))
    save(folder / "m=2" / "a.parquet", pd.DataFrame({"수량": [0.5], "지역": ["제주"], "file_index": [7]}))
    table = load_catalog(folder, SMALL).tables["data"]
    assert any("file_index is not in m=1/a.parquet" in notice.message for notice in table.notices)
    last = ask(table, "FROM t WHERE m = 2")[0] if table.external else tuple(table.frame.iloc[-1])
    assert last == (0.5, "제주", 7, 2)
    (folder / "m=2" / "b.parquet").write_bytes(b"PAR1 cut short")
    save(folder / "other.csv", orders(2))
    catalog = load_catalog(folder, SMALL)
    assert "data" not in catalog.tables
    assert "b.parquet" in catalog.problems[-1].message


@pytest.mark.parametrize("rows", [2, 10_000])
def test_a_folder_may_have_more_parts_than_the_limit_on_files(folder, monkeypatch, rows):
    monkeypatch.setattr(discovery, "MAX_FILES", 3)
    monkeypatch.setattr(loader, "MAX_FILES", 3)
    for day in range(1, 7):
        save(folder / f"day=2026-01-0{day}" / "a.parquet", orders(rows))
    (table,) = load_catalog(folder, SMALL).tables.values()
    assert (table.external.relation.rows if table.external else table.rows, table.date_columns) == (
        6 * rows,
        ["day"],
    )


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_like_files_that_are_too_large_together_are_one_table(folder, cache, ask, suffix):
    for month in range(1, 6):
        save(folder / f"매출_2026-0{month}.{suffix}", orders(20_000))
    save(folder / "stores.csv", pd.DataFrame({"store": [1]}))
    tables = load_catalog(folder, SMALL, cache=cache).tables
    assert set(tables_shown_to_model(tables)) == {"stores", "매출_전체"}
    assert ask(tables["매출_2026_02"], "SELECT count(*) FROM t") == [(20_000,)]
    query = "SELECT count(*), max(file) FROM t"
    assert ask(tables["매출_전체"], query) == [(100_000, f"매출_2026-05.{suffix}")]


@pytest.mark.parametrize("action", ["add", "remove"])
def test_a_delta_table_is_read_only_if_its_files_are_all_its_rows(folder, action):
    save(folder / "lake" / "m=1" / "a.parquet", orders(2))
    save(folder / "other.csv", pd.DataFrame({"a": [1]}))
    (log := folder / "lake" / "_delta_log").mkdir()
    (log / f"{0:020}.json").write_text(f'{{"{action}": {{"path": "m=1/a.parquet"}}}}')
    catalog = load_catalog(folder, SMALL)
    assert ("lake" in catalog.tables) == (action == "add")
    assert ("deleted" in str(catalog.problems)) == (action == "remove")


def test_a_large_text_is_converted_once_and_its_copy_kept_in_step(folder, cache, ask, conversions_made):
    file = folder / "주문.csv.gz"
    file.write_bytes(gzip.compress(f"{orders().to_csv(index=False)}".encode("cp949")))
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: load_catalog(folder, SMALL, cache=cache), range(2))
    table = load_catalog(folder, SMALL, cache=cache).tables["주문"]
    assert (len(conversions_made), first.version, table.notices) == (
        1,
        second.version,
        first.tables["주문"].notices,
    )
    assert ask(table, "SELECT sum(수량), min(지역) FROM t") == [(TOTAL, "부산광역시 수영구")]
    (copy,) = table.external.location.paths
    assert list(cache.iterdir()) == [copy.parent]
    assert os.name != "posix" or not copy.parent.stat().st_mode & 0o077

    for harm in (lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda _: clear(cache)):
        harm(first.tables["주문"].external.location.paths[0])
        first = load_catalog(folder, SMALL, first, cache=cache)
        assert ask(first.tables["주문"], "SELECT sum(수량) FROM t") == [(TOTAL,)]
    assert len(conversions_made) == 3

    (cache / f"{copy.parent.stem}.left.converting").mkdir()
    file.unlink()
    load_catalog({"df": orders(2)}, SMALL, cache=cache)
    assert not list(cache.iterdir())


def test_a_large_sqlite_file_without_a_cache_is_copied_for_as_long_as_it_is_used(folder, ask):
    with closing(sqlite3.connect(folder / "shop.db")) as connection:
        orders().to_sql("주문", connection, index=False)
        orders(2).to_sql("반품", connection, index=False)
    catalog = load_catalog(folder, SMALL)
    assert {name: table.external.relation.rows for name, table in catalog.tables.items()} == {
        "주문": ROWS,
        "반품": 2,
        "shop_all": ROWS + 2,
    }
    gc.collect()
    assert ask(catalog.tables["주문"], "SELECT sum(수량) FROM t") == [(TOTAL,)]
    (copy,) = catalog.tables["주문"].external.location.paths
    del catalog
    gc.collect()
    assert not copy.parents[1].exists()


def test_a_full_disk_is_named_and_nothing_is_left(folder, cache, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DataError, match=r"a\.csv.*No space left.*THREADFRAME_HOME"):
        load_catalog(save(folder / "a.csv", orders()), SMALL, cache=cache)
    assert not list(cache.iterdir())

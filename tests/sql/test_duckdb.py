"""DuckDB's confined process, at the interface that `sql` uses."""

import datetime as dt
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from threadframe._settings import Limits
from threadframe._sql.backends.duck import duck_process
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.backends.duck.inputs import DatabaseFileInput, FrameInput, ParquetFiles
from threadframe._sql.engine import (
    QueryError,
    QueryLimits,
    QueryRejected,
    QueryStopped,
    ResultTooLarge,
    SourceUnreachable,
)

pytestmark = pytest.mark.own_processes

BOUNDS = QueryLimits(100_000, 50 << 20, 120)
ENDLESS = "SELECT sum(hash(i)) FROM range(10000000000000) t(i)"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it looks in /proc")


@pytest.fixture(scope="module")
def duck():
    engine = DuckDBPool(Limits())
    yield engine
    engine.close()


def rows(duck, query, bounds=BOUNDS, **inputs):
    given = {
        name: FrameInput(os.urandom(8).hex(), value) if isinstance(value, pd.DataFrame) else value
        for name, value in inputs.items()
    }
    return list(zip(*(column.to_pylist() for column in duck.run(query, given, bounds).columns), strict=True))


def pid_of(duck):
    return duck._pool._idle[-1]._process.pid


def parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return ParquetFiles((path,))


def python(code, *arguments, **options):
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], text=True, **options)


def database(path, script, ending="c.close()"):
    code = f"import duckdb, os, sys; c = duckdb.connect(sys.argv[1]); c.execute(sys.argv[2]); {ending}"
    assert python(code, path, script).wait() == 0
    return path


def has_ended(pid):
    for _ in range(600):
        try:
            if Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.05)
    return False


def test_a_frame_joins_a_file(duck, stock, tmp_path):
    sales = parquet(tmp_path / "s.parquet", id=["A1", "A1", "A3"], 수량=[1, 2, 5])
    query = "SELECT category, sum(수량) FROM 판매 JOIN stock USING (id) GROUP BY 1 ORDER BY 1"
    assert rows(duck, query, stock=stock, 판매=sales) == [("전자", 3), ("주방", 5)]


def test_an_empty_result_has_its_columns(duck, stock):
    result = duck.run("SELECT name, qty FROM t WHERE qty < 0", {"t": FrameInput("empty", stock)}, BOUNDS)
    assert (result.column_names, result.num_rows) == (["name", "qty"], 0)


def test_nan_is_missing_as_in_pandas(duck, tmp_path):
    values = [1.0, np.nan, 3.0]
    arrow = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values)))
    for given in (
        *(
            pd.DataFrame({"x": pd.Series(values, dtype=kind)})
            for kind in (float, "float16", object, "category")
        ),
        pd.DataFrame({"x": arrow}),
        parquet(tmp_path / "x.parquet", x=values),
    ):
        assert rows(duck, "SELECT sum(x), avg(x), count(x), max(x) FROM t", t=given) == [(4, 2, 2, 3)]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series([1, "둘", None, 2.5], dtype=object), ["1", "둘", None, "2.5"]),
        (pd.Series([True, 2], dtype=object), ["True", "2"]),
        (pd.Series([1, 2.5], dtype=object), [1, 2.5]),
        (pd.Series([2**70, 1], dtype=object), [str(2**70), "1"]),
        (pd.Series([dt.date(2026, 1, 1), dt.datetime(2026, 1, 2, 9)]), ["2026-01-01", "2026-01-02 09:00:00"]),
        (pd.Series([Decimal("1.50"), None]), [Decimal("1.50"), None]),
        (pd.Series([None, None]), [None, None]),
        (pd.Series([[1, 2], None]), [[1, 2], None]),
        (pd.Series(["상", None, "하"], dtype="category"), ["상", None, "하"]),
        (pd.Series(pd.cut([1, 7], [0, 5, 10])), ["(0, 5]", "(5, 10]"]),
        (pd.Series(pd.period_range("2026-01", periods=2, freq="M")), ["2026-01", "2026-02"]),
        (pd.Series([2**60 + 1, None], dtype="Int64"), [2**60 + 1, None]),
        (pd.Series(["a\ud800"], dtype=object), ["a\\ud800"]),
    ],
)
def test_columns_of_every_kind(duck, column, expected):
    assert rows(duck, "SELECT x FROM t", t=pd.DataFrame({"x": column})) == [(each,) for each in expected]


@pytest.mark.parametrize("zone", ["Asia/Seoul", dt.timezone(dt.timedelta(hours=5, minutes=30)), "UTC"])
@pytest.mark.parametrize("unit", ["us", "ns"])
def test_days_begin_in_the_tables_own_zone(duck, zone, unit):
    frame = pd.DataFrame({"at": pd.to_datetime(["2026-03-01 00:10"]).tz_localize(zone).as_unit(unit)})
    query = 'SELECT CAST("at" AS DATE), hour("at"), minute("at") FROM t'
    assert rows(duck, query, t=frame) == [(dt.date(2026, 3, 1), 0, 10)]


def test_durations_and_narrow_numbers(duck):
    frame = pd.DataFrame({"took": pd.to_timedelta(["36h", None]), "n": np.array([100, 100], "int8")})
    assert rows(duck, "SELECT sum(epoch(took)), sum(n * n) FROM t", t=frame) == [(129_600, 20_000)]


def test_odd_names_and_names_that_differ_in_case(duck):
    frame = pd.DataFrame({"id": [1], "ID": [2], '단가 "원"': [3], "a.b'; --": [4]})
    inputs = {"sales": FrameInput("lower", frame), "Sales": FrameInput("upper", frame * 10)}
    assert duck.run("SELECT * FROM sales", inputs, BOUNDS).to_pylist() == frame.to_dict("records")
    query = """SELECT "ID", id, Sales.ID + "단가 ""원\"\"" AS n, 'ID' AS text FROM "Sales\""""
    assert duck.run(query, inputs, BOUNDS).to_pylist() == [{"ID": 20, "id": 10, "n": 50, "text": "ID"}]


def test_a_frame_is_sent_once_a_version_and_old_ones_go(duck, monkeypatch):
    converted, convert = [], duck_process.frame_to_arrow
    monkeypatch.setattr(
        duck_process, "frame_to_arrow", lambda frame: converted.append(len(frame)) or convert(frame)
    )
    old, new = FrameInput("1", pd.DataFrame({"x": [1]})), FrameInput("2", pd.DataFrame({"x": [1, 2]}))
    assert [rows(duck, "SELECT sum(x) FROM n", n=each) for each in (old, old, new, new)] == [
        [(total,)] for total in (1, 1, 3, 3)
    ]
    assert converted == [1, 2]
    del old, new
    rows(duck, "SELECT 1")
    assert "n" not in duck._pool._idle[-1]._sent


def test_a_query_sees_only_its_own_inputs(duck, stock, tmp_path):
    file = parquet(tmp_path / "a.parquet", x=[1])
    assert rows(duck, "SELECT count(*) FROM a, b", a=file, b=stock) == [(4,)]
    for query in ("FROM a", "FROM b", f"FROM read_parquet('{file.paths[0]}')", "FROM frames"):
        with pytest.raises(QueryRejected):
            rows(duck, query)


@pytest.mark.parametrize(
    "name", ["a[1].parquet", "a*.parquet", "a?.parquet", '[1월] it\'s "x"/k=v/a.parquet']
)
def test_a_files_name_stays_text(duck, tmp_path, name):
    parquet(tmp_path / "a1.parquet", x=[1])
    assert rows(duck, "FROM t", t=parquet(tmp_path / name, x=[2])) == [(2,)]


def test_a_replaced_file_is_read_and_a_missing_one_is_named(duck, tmp_path):
    file = parquet(tmp_path / "a.parquet", x=[1])
    assert rows(duck, "FROM t", t=file) == [(1,)]
    parquet(tmp_path / "b.parquet", x=[2]).paths[0].replace(file.paths[0])
    assert rows(duck, "FROM t", t=file) == [(2,)]
    file.paths[0].unlink()
    with pytest.raises(SourceUnreachable, match=r"^a\.parquet has gone"):
        rows(duck, "FROM t", t=file)


def test_errors_are_short_and_name_no_folder(duck, tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1" + b"x" * 100)
    with pytest.raises(QueryRejected, match=r"cut\.parquet") as caught:
        rows(duck, "FROM t", t=ParquetFiles((tmp_path / "cut.parquet",)))
    assert tmp_path.name not in str(caught.value)
    with pytest.raises(QueryRejected, match="Conversion Error") as caught:
        rows(duck, "SELECT CAST(repeat('가', 5000) AS INT)")
    assert len(str(caught.value)) <= 400


def test_nothing_but_a_query_runs(duck, tmp_path):
    file = parquet(tmp_path / "a.parquet", x=[1], y=["k"])
    before = file.paths[0].read_bytes()
    for query in (
        f"COPY (SELECT 2) TO '{file.paths[0]}' (USE_TMP_FILE false)",
        f"COPY (PIVOT t ON y USING sum(x)) TO '{file.paths[0]}' (USE_TMP_FILE false)",
        f"WITH c AS (COPY (SELECT 2) TO '{file.paths[0]}' (USE_TMP_FILE false)) FROM c",
        "SELECT 1; SELECT 2",
        "SET enable_external_access = true",
    ):
        with pytest.raises(QueryRejected, match=r"one SELECT|COPY"):
            rows(duck, query, t=file)
    assert file.paths[0].read_bytes() == before
    assert rows(duck, "PIVOT t ON y USING sum(x)", t=file) == [(1,)]
    settings = "enable_external_access", "lock_configuration", "autoload_known_extensions"
    query = "SELECT " + ", ".join(f"current_setting('{name}')" for name in settings)
    assert rows(duck, query) == [(False, True, False)]


def test_a_result_over_a_bound_is_refused_and_the_process_kept(duck):
    assert len(rows(duck, "FROM range(100000)")) == 100_000
    pid = pid_of(duck)
    with pytest.raises(ResultTooLarge, match="100,000 rows"):
        rows(duck, "FROM range(10000000000)")
    with pytest.raises(ResultTooLarge, match="1 MB"):
        rows(duck, "SELECT repeat('가', 1000) FROM range(1000)", QueryLimits(10_000, 1 << 20, 60))
    assert pid_of(duck) == pid


def test_a_timeout_or_a_stop_ends_the_query_and_keeps_the_process(duck):
    rows(duck, "SELECT 1")
    pid = pid_of(duck)
    with pytest.raises(QueryStopped, match=r"after 0\.3 seconds"):
        rows(duck, ENDLESS, QueryLimits(10, 1000, 0.3))
    with pytest.raises(QueryStopped):
        rows(duck, ENDLESS, QueryLimits(10, 1000, 600, lambda: True))
    assert rows(duck, "SELECT 1") == [(1,)]
    assert pid_of(duck) == pid


@on_linux
def test_a_killed_process_is_replaced(duck):
    rows(duck, "SELECT 1")
    running = duck._pool._idle[-1]
    pid = pid_of(duck)

    def kill():
        if running._querying:
            os.kill(pid, signal.SIGKILL)
        return False

    with pytest.raises(QueryError, match="ended during the query"):
        rows(duck, ENDLESS, QueryLimits(10, 1000, 600, kill))
    assert rows(duck, "SELECT 1") == [(1,)]
    os.kill(pid := pid_of(duck), signal.SIGKILL)
    # /proc calls it a zombie while its other threads are still ending.
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert rows(duck, "SELECT 2") == [(2,)]


def test_a_long_query_does_not_hold_up_another():
    duck, running, done = DuckDBPool(Limits()), threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        long = pool.submit(
            rows, duck, ENDLESS, QueryLimits(10, 1000, 600, lambda: running.set() or done.is_set())
        )
        running.wait()
        try:
            assert rows(duck, "SELECT 1") == [(1,)]
        finally:
            done.set()
        assert isinstance(long.exception(), QueryStopped)
    duck.close()


def test_many_groups_spill_to_disk():
    duck = DuckDBPool(Limits(max_cell_memory_mb=500))
    groups = "SELECT i * 7919 AS k, count(*) AS n, max(i) AS m FROM range(8000000) t(i) GROUP BY 1"
    assert rows(duck, f"SELECT count(*), sum(n), max(m) FROM ({groups})") == [(8e6, 8e6, 8e6 - 1)]
    with pytest.raises(QueryError, match="THREADFRAME_MAX_CELL_MEMORY_MB"):
        rows(duck, "SELECT len(list(i)) FROM range(500000000) t(i)")
    assert rows(duck, "SELECT 1") == [(1,)]
    duck.close()


def test_a_database_is_left_as_it_was_and_unlocked(duck, tmp_path):
    script = """CREATE SCHEMA 영업; CREATE TABLE 영업.주문 AS SELECT 5 AS n; CREATE TABLE t AS SELECT 7 AS n;
        CREATE VIEW v AS FROM shop.main.t"""
    file = database(tmp_path / "shop.duckdb", script)
    before = file.read_bytes()
    inputs = {"t": DatabaseFileInput(file, ("영업", "주문")), "shop": DatabaseFileInput(file, ("main", "v"))}
    assert rows(duck, "SELECT t.n, shop.n FROM t, shop", **inputs) == [(5, 7)]
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], before)
    database(file, "INSERT INTO 영업.주문 VALUES (6)", ending="os._exit(0)")
    log = Path(f"{file}.wal").read_bytes()
    assert rows(duck, "SELECT sum(n) FROM t", **inputs) == [(11,)]
    assert Path(f"{file}.wal").read_bytes() == log


def test_a_database_that_another_program_holds(duck, tmp_path):
    file = database(tmp_path / "held.duckdb", "CREATE TABLE t AS SELECT 1")
    code = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with python(code, file, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(SourceUnreachable, match=r"Another program has held\.duckdb open"):
            rows(duck, "FROM t", t=DatabaseFileInput(file, ("main", "t")))
    assert rows(duck, "FROM t", t=DatabaseFileInput(file, ("main", "t"))) == [(1,)]


@on_linux
def test_every_thread_is_confined_and_the_process_dies_with_its_host():
    code = """
import os, sys
from threadframe._sql.backends.duck.duck_pool import DuckDBPool
from threadframe._sql.engine import QueryLimits
from threadframe._settings import Limits
duck = DuckDBPool(Limits())
duck.run("SELECT 1", {}, QueryLimits(9, 999, 99))
if not (child := os.fork()):
    os._exit(duck.run("SELECT 7 AS n", {}, QueryLimits(9, 999, 99))["n"][0].as_py())
pid = duck._pool._idle[0]._process.pid
print(pid, "duckdb" in sys.modules, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
duck.run(sys.argv[1], {}, QueryLimits(9, 999, 999, sys.stdout.flush))
"""
    with python(code, ENDLESS, stdout=subprocess.PIPE) as host:
        pid, imported, forked = host.stdout.readline().split()
        threads = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
        host.kill()
    assert (imported, forked) == ("False", "7")
    assert len({"NoNewPrivs:\t1" in text for text in threads}) == 1
    assert has_ended(pid)

"""Turns over data that is queried in place, each beside its baseline.

    python benchmarks/big_data.py parquet [--rows 100000000]
    python benchmarks/big_data.py csv [--gigabytes 5]
    bash scripts/with_postgres.sh python benchmarks/big_data.py postgres

The data is generated in a temporary folder or schema. The analyst runs in a fresh process, with a scripted
model. Memory is the peak of that process and its children together, with shared pages counted once (PSS).
"""

import argparse
import json
import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import psutil

BY_STORE = "SELECT store, count(*) AS orders, sum(amount) AS total FROM sales GROUP BY store ORDER BY store"
QUESTION = "What are the total sales of each store?"
BLOCK_ROWS = 200_000


def timed(work):
    start = time.perf_counter()
    value = work()
    return time.perf_counter() - start, value


def converse(data, query, runs):
    """In the child: opens the data, and then takes a turn for each line that the parent sends."""
    from langchain_core.messages import AIMessage
    from scripted_model import Measuring, run_pandas_call

    from threadframe import Analyst

    def script(messages):
        return AIMessage("Here it is.") if messages[-1].type == "tool" else run_pandas_call(code)

    opening, analyst = timed(lambda: Analyst(data, model=Measuring(script=script), cell_timeout_seconds=900))
    with analyst:
        print(json.dumps(opening), flush=True)
        for place in range(int(runs)):
            code = f"sql({query!r})" if input() == "query" else "pd.DataFrame({'total': [1]})"
            seconds, turn = timed(lambda name=str(place): analyst.ask(QUESTION, name))
            print(json.dumps([seconds, int(turn.df.iloc[:, -1].sum())]), flush=True)


class Analysing:
    """The analyst's process, and the peak of its memory."""

    def __init__(self, data, query, runs, home, *, watch=True):
        self.process = subprocess.Popen(
            [sys.executable, __file__, "converse", str(data), query, str(runs)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"THREADFRAME_HOME": str(home)},
        )
        self.peak_mb, self._watches = 0, watch
        self.opening = self._reply()

    def turn(self, kind="query"):
        print(kind, file=self.process.stdin, flush=True)
        return self._reply()

    def close(self):
        self.process.communicate()

    def _reply(self):
        while self._watches and not select.select([self.process.stdout], [], [], 0.2)[0]:
            with suppress(psutil.Error):
                top = psutil.Process(self.process.pid)
                used = sum(each.memory_full_info().pss for each in (top, *top.children(recursive=True)))
                self.peak_mb = max(self.peak_mb, used >> 20)
        return json.loads(self.process.stdout.readline())


def parquet(folder, options):
    import duckdb

    os.environ["THREADFRAME_IN_MEMORY_MB"] = "64"
    print("| Rows | Bare DuckDB | A turn | Ratio | Peak MB |\n|--:|--:|--:|--:|--:|")
    for rows in (options.rows // 10, options.rows):
        (place := folder / str(rows)).mkdir()
        file = place / "sales.parquet"
        with closing(duckdb.connect()) as bare:
            bare.execute(
                "COPY (SELECT n AS order_id, 'S' || (hash(n) % 5000) AS store, "
                "DATE '2024-01-01' + (n % 900)::INT AS day, (hash(n + 1) % 100000)::BIGINT AS amount "
                f"FROM range({rows}) t(n)) TO '{file}'"
            )
            bare.execute(f"CREATE VIEW sales AS FROM '{file}'")
            with closing(Analysing(file, BY_STORE, options.runs + 1, folder / f"home-{rows}")) as analyst:
                pairs = [
                    (timed(lambda: int(bare.execute(BY_STORE).df().total.sum())), analyst.turn())
                    for _ in range(options.runs + 1)
                ]
        assert all(theirs[1] == ours[1] for theirs, ours in pairs), "The sums differ"
        theirs, ours = (statistics.median(pair[side][0] for pair in pairs[1:]) for side in (0, 1))
        print(f"| {rows:,} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.2f} | {analyst.peak_mb} |")


def csv(folder, options):
    import numpy as np
    from pyarrow import csv as arrow_csv

    random, file = np.random.default_rng(0), folder / "sales.csv"
    places, goods = (
        ["서울 강남점", "부산 서면점", "대구 동성로점"],
        ["무선 이어폰", "텀블러", "주방용 냄비 세트"],
    )
    rows = total = 0
    with file.open("w", encoding="cp949", newline="") as out:
        out.write("주문번호,주문일,매장,상품,수량,금액\r\n")
        while out.tell() < options.gigabytes * 1e9:
            amounts = random.integers(1_000, 900_000, BLOCK_ROWS).tolist()
            out.write(
                "".join(
                    f"A{rows + n:09},2026-{1 + n % 12:02}-{1 + a % 28:02},{places[a % 3]},{goods[n % 3]},"
                    f'{1 + a % 9},"{a:,}"\r\n'
                    for n, a in enumerate(amounts)
                )
            )
            rows, total = rows + BLOCK_ROWS, total + sum(amounts)
        out.write(f'합계,,,,,"{total:,}"\r\n')
    os.environ["THREADFRAME_IN_MEMORY_MB"] = str(min(2048, int(options.gigabytes * 500)))
    reading = arrow_csv.ReadOptions(encoding="cp949")
    texts = arrow_csv.ConvertOptions(column_types=dict.fromkeys(["주문번호", "주문일", "수량"], "string"))
    bare, _ = timed(lambda: sum(map(len, arrow_csv.open_csv(file, reading, convert_options=texts))))
    print(f"{file.stat().st_size / 1e9:.1f} GB, {rows:,} rows. pyarrow reads it as text in {bare:.0f} s.")
    print("| | Opening | A turn | The sum | Peak MB |\n|---|--:|--:|---|--:|")
    for name in ("First time", "Reopened"):
        with closing(Analysing(file, "SELECT sum(금액) FROM sales", 1, folder / "home")) as analyst:
            seconds, found = analyst.turn()
        verdict = "right" if found == total else f"WRONG: {found:,} for {total:,}"
        print(f"| {name} | {analyst.opening:.1f} s | {seconds:.1f} s | {verdict} | {analyst.peak_mb} |")


def postgres(folder, options):
    import psycopg

    url, schema, runs = os.environ["TEST_POSTGRES_URL"], f"bench_{uuid.uuid4().hex}", 8 * options.runs
    url += f"?options=-csearch_path%3D{schema}"
    with psycopg.connect(url, autocommit=True) as bare:
        bare.execute(
            f"CREATE SCHEMA {schema}; CREATE TABLE sales AS SELECT n AS order_id, 'S' || n % 20 AS store, "
            f"n % 99991 AS amount FROM generate_series(1, {options.rows // 100}) n; ANALYZE sales"
        )
        try:
            with closing(Analysing(url, BY_STORE, 2 * runs, folder, watch=False)) as analyst:
                times = [
                    (
                        timed(lambda: bare.execute(BY_STORE).fetchall())[0],
                        analyst.turn("plain")[0],
                        analyst.turn()[0],
                    )
                    for _ in range(runs)
                ]
        finally:
            bare.execute(f"DROP SCHEMA {schema} CASCADE")
    query, plain, turn = (1000 * statistics.median(each) for each in zip(*times[1:], strict=True))
    print(
        f"{options.rows // 100:,} rows. The bare query: {query:.0f} ms. A turn with no query: {plain:.0f} ms."
    )
    print(f"A turn with the query: {turn:.0f} ms, which is {turn - plain - query:.0f} ms more than both.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["converse"]:
        converse(*sys.argv[2:])
    else:
        parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
        parser.add_argument("case", choices=["parquet", "csv", "postgres"])
        parser.add_argument("--rows", type=int, default=100_000_000, help="PostgreSQL gets a hundredth.")
        parser.add_argument("--gigabytes", type=float, default=5)
        parser.add_argument("--runs", type=int, default=5)
        arguments = parser.parse_args()
        with tempfile.TemporaryDirectory() as temporary:
            globals()[arguments.case](Path(temporary), arguments)

"""Time and memory to load a large, clean CSV, beside pandas.read_csv with and without its dates parsed.

    python benchmarks/large_files.py [--rows 1000000 10000000] [--runs 5]

The files are generated in a temporary folder. Each reading runs in a fresh process, and the readers take
turns. Time is the median wall time without imports; memory is the process's peak, imports included.
"""

import argparse
import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog

BATCH_ROWS = 100_000
MEGABYTE = 1024 * 1024
READERS = {
    "pandas": "pandas.read_csv",
    "pandas_dates": "pandas.read_csv, parsing the dates",
    "first": "threadframe, first load and cache write",
    "reopen": "threadframe, reopened",
}
REGIONS = np.array(["Seoul", "부산", "Daegu", "인천", "Gwangju", "대전"])
WORDS = np.array(["gift", "wrap", "please", "call", "first", "문앞", "배송", "fragile", "late", "door"])


def generate(path, rows):
    random = np.random.default_rng(0)
    for start in range(0, rows, BATCH_ROWS):
        size = min(BATCH_ROWS, rows - start)
        batch = {
            "order_id": np.arange(start, start + size) + 1,
            "ordered_on": (np.datetime64("2024-01-01") + random.integers(0, 900, size)).astype(str),
            "region": random.choice(REGIONS, size),
            "customer_id": [f"C{number:06}" for number in random.integers(0, 50_000, size)],
            "note": [" ".join(words) for words in random.choice(WORDS, (size, 3)).tolist()],
            "quantity": random.integers(1, 20, size),
            "price": random.integers(100, 100_000, size) / 100,
        }
        pd.DataFrame(batch).to_csv(path, mode="a", header=start == 0, index=False)


def peak_bytes():
    # On Linux, getrusage would report the parent's peak if that was higher.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def measure(reader, path):
    reports = []
    started, cpu_started = time.perf_counter(), time.process_time()
    if reader.startswith("pandas"):
        frame = pd.read_csv(path, parse_dates=["ordered_on"] if reader == "pandas_dates" else None)
    else:
        catalog = load_catalog(path, Limits(), cache=path.parent / "cache", progress=reports.append)
        frame = catalog.tables[path.stem].frame
    return {
        "seconds": time.perf_counter() - started,
        "cpu": time.process_time() - cpu_started,
        "peak": peak_bytes(),
        "rows": len(frame),
        "reports": len(reports),
    }


def compare(rows, runs):
    results = {reader: [] for reader in READERS}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "orders.csv"
        generate(path, rows)
        print(f"\n{rows:,} rows, {path.stat().st_size / MEGABYTE:,.0f} MB\n")
        for _ in range(runs):
            shutil.rmtree(path.parent / "cache", ignore_errors=True)
            for reader in READERS:
                command = [sys.executable, __file__, "--measure", reader, str(path)]
                result = json.loads(subprocess.check_output(command))
                if result["rows"] != rows or (reader == "reopen" and result["reports"]):
                    sys.exit(f"{READERS[reader]} lost rows or missed the cache: {result}")
                results[reader].append(result)
    medians = {reader: pd.DataFrame(each).agg(statistics.median) for reader, each in results.items()}
    print("| Reader | Seconds | Times read_csv | Times with dates | CPU seconds | Peak MB | Reports |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for reader, median in medians.items():
        plain, dated = (median.seconds / medians[each].seconds for each in ("pandas", "pandas_dates"))
        print(
            f"| {READERS[reader]} | {median.seconds:.3f} | {plain:.2f} | {dated:.2f} "
            f"| {median.cpu:.3f} | {median.peak / MEGABYTE:,.0f} | {median.reports:.0f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure[0], Path(arguments.measure[1]))))
        return
    print(f"pandas {pd.__version__}, pyarrow {pa.__version__}, {pa.cpu_count()} cores")
    for rows in arguments.rows:
        compare(rows, arguments.runs)


if __name__ == "__main__":
    main()

"""What hiding contact details costs on a large file, beside the same with `redact=False`.

    python benchmarks/redaction.py [--rows 1000000] [--runs 5]

Every email and phone number in the file is different, which is the worst case. Each start is a fresh process,
and the two settings take turns. Times are medians.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

STAGES = ("opening", "opening and a first answer", "the whole program")


def generate(path, rows):
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)
    numbers = random.choice(10**8, rows, replace=False)
    table = {
        "order_id": range(rows),
        "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(random.integers(0, 300, rows), "D"),
        "city": random.choice(["서울", "부산", "Cork"], rows),
        "email": [f"customer{number}@example.com" for number in numbers],
        "phone": [f"010-{number // 10_000:04}-{number % 10_000:04}" for number in numbers],
        "amount": random.integers(1, 100_000, rows),
    }
    pd.DataFrame(table).to_csv(path, index=False)


def start_once(file, home, setting):
    began = time.perf_counter()
    from langchain_core.language_models import GenericFakeChatModel
    from scripted_model import run_pandas_call

    from threadframe import Analyst

    model = GenericFakeChatModel(messages=iter([run_pandas_call("orders.head()"), "Here they are."]))
    imported = time.perf_counter()
    with Analyst(file, model=model, home=home, redact=None if setting == "on" else False) as analyst:
        opened = time.perf_counter()
        turn = analyst.ask("Show the first orders", str(time.time()))
        assert turn.df.email.str.endswith("@example.com").all()
        answered = time.perf_counter()
    print(json.dumps([opened - imported, answered - imported, answered - began]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--once", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        start_once(*options.once)
        return
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        generate(file := Path(folder, "orders.csv"), options.rows)
        for run in range(options.runs):
            for start in ("first", "later"):
                for setting in ("off", "on"):
                    command = [
                        sys.executable,
                        __file__,
                        "--once",
                        file,
                        Path(folder, f"{setting}{run}"),
                        setting,
                    ]
                    for stage, seconds in zip(
                        STAGES, json.loads(subprocess.check_output(command)), strict=True
                    ):
                        times[start, stage, setting].append(seconds)
    print("| Start | Time for | Off, s | On, s | Ratio |\n|---|---|--:|--:|--:|")
    for start in ("first", "later"):
        for stage in STAGES:
            off, on = (statistics.median(times[start, stage, setting]) for setting in ("off", "on"))
            print(f"| {start} | {stage} | {off:.2f} | {on:.2f} | {on / off:.2f} |")


if __name__ == "__main__":
    main()

"""The time of a ten-step rerun on next month's files, beside the time of its cells alone.

    python benchmarks/rerun.py [--rows 1000000] [--runs 7]

A scripted model answers ten questions on two months' exports, and a third is then added. "Cells alone" is the
time that a rerun spends in the sandbox. The rest of it checks the files, moves values and periods, and stores
the turns. The files are read before the clock starts, and warm times are medians.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from definitions import run_the_question
from scripted_model import Measuring

from threadframe import Analyst
from threadframe._graph.cell_runner import CellRunner

LAST_MONTH = "pd.Period(today, 'M') - 1"
CELLS = [
    f"month = orders_all[orders_all.day.dt.to_period('M') == {LAST_MONTH}]; month.amount.sum()",
    "month.groupby('channel').amount.sum()",
    "month.groupby('product').amount.sum().nlargest(5)",
    "month.groupby('channel').amount.sum().plot.bar()",
    "month.groupby(month.day.dt.day).amount.sum().plot()",
    "month.status.value_counts(normalize=True)",
    "month.pivot_table(index='product', columns='channel', values='amount', aggfunc='sum')",
    "month.merge(products, on='product').groupby('category').amount.sum()",
    "month.groupby('channel').amount.median()",
    "orders_all.groupby(orders_all.day.dt.to_period('M')).amount.sum()",
]
PRODUCTS = [f"상품{number:02}" for number in range(50)]


def write_month(folder, month, rows):
    rng = np.random.default_rng(month)
    orders = {
        "day": pd.Timestamp(2026, month, 1) + pd.to_timedelta(rng.integers(0, 30, rows), "D"),
        "channel": rng.choice(["네이버", "쿠팡", "자사몰"], rows),
        "status": rng.choice(["완료", "취소", "반품"], rows),
        "product": rng.choice(PRODUCTS, rows),
        "amount": rng.integers(1_000, 90_000, rows),
    }
    pd.DataFrame(orders).to_parquet(folder / f"orders_2026-{month:02}.parquet")


def timed_rerun(analyst, name):
    """Returns the seconds of a whole rerun, and those of them that its cells took."""
    in_cells = []
    run_cell = CellRunner.run

    def timed_cell(*args):
        started = time.perf_counter()
        result = run_cell(*args)
        in_cells.append(time.perf_counter() - started)
        return result

    with patch.object(CellRunner, "run", timed_cell):
        started = time.perf_counter()
        turns = analyst.rerun("october", name)
        whole = time.perf_counter() - started
    assert len(in_cells) == len(CELLS) and all(turn.df is not None or turn.charts for turn in turns)
    return whole, sum(in_cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the three months together")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "exports"
        folder.mkdir()
        pd.DataFrame({"product": PRODUCTS, "category": ["가전", "식품"] * 25}).to_csv(
            folder / "products.csv", index=False
        )
        for month in (9, 10):
            write_month(folder, month, options.rows // 3)
        model = Measuring(script=run_the_question)
        settings = {"model": model, "home": Path(name) / "home", "extract_notes": False}
        with Analyst(folder, today="2026-11-02", **settings) as analyst:
            for code in CELLS:
                analyst.ask(f"Run: {code}", "october")
        write_month(folder, 11, options.rows // 3)
        with Analyst(folder, today="2026-12-02", **settings) as analyst:
            first, *later = [timed_rerun(analyst, f"november {run}") for run in range(options.runs + 1)]
    print("| Rerun | Cells alone | Whole | Ratio | Aim |\n|---|--:|--:|--:|--:|")
    median = tuple(map(statistics.median, zip(*later, strict=True)))
    for label, (whole, cells) in {"The first, in a new process": first, "Warm": median}.items():
        print(f"| {label} | {cells:.2f} s | {whole:.2f} s | {whole / cells:.2f} | 1.5 |")


if __name__ == "__main__":
    main()

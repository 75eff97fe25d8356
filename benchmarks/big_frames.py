"""Time and storage of a conversation over a large table that is loaded.

    python benchmarks/big_frames.py [--rows 3000000] [--turns 20] [--share 0.5]

Each turn keeps other rows of the table as `df`, about `share` of them, and shows it. Afterwards every turn's
result is read back whole. Then a two-line file beside the table is edited, and `expire` finds nothing idle.
"""

import argparse
import gc
import statistics
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import pandas as pd
from langchain_core.messages import AIMessage, ToolMessage
from large_files import MEGABYTE, generate
from scripted_model import Measuring, run_pandas_call

from threadframe import Analyst

MOST_TIMES_THE_SOURCE = 10


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def write_shop(folder, rows):
    generate(folder / "orders.csv", rows)
    orders = pd.read_csv(folder / "orders.csv", parse_dates=["ordered_on"])
    (folder / "orders.csv").unlink()
    orders.to_parquet(folder / "orders.parquet")
    (folder / "targets.csv").write_text("region,target\nSeoul,1\n")
    return orders.price


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--turns", type=int, default=20)
    parser.add_argument("--share", type=float, default=0.5)
    arguments = parser.parse_args()
    cells = []
    model = Measuring(
        script=lambda sent: (
            AIMessage("Done.") if isinstance(sent[-1], ToolMessage) else run_pandas_call(cells[-1])
        )
    )

    def ask(code):
        cells.append(code)
        started = time.perf_counter()
        turn = analyst.ask("Show those orders", "t")
        if any(notice.kind in ("variable", "limit") for notice in turn.warnings):
            sys.exit(f"Turn {turn.number} lost something: {turn.warnings}")
        return time.perf_counter() - started

    with tempfile.TemporaryDirectory() as temporary:
        shop, home = Path(temporary, "shop"), Path(temporary, "home")
        shop.mkdir()
        prices = write_shop(shop, arguments.rows)
        source = size_of(shop)
        starts = [(1 - arguments.share) * turn / arguments.turns for turn in range(arguments.turns)]
        bands = [prices.quantile([start, start + arguments.share]).tolist() for start in starts]
        with Analyst(shop, model=model, home=home, extract_notes=False) as analyst:
            seconds = [ask(f"df = orders[orders.price.between({low}, {high})]\ndf") for low, high in bands]
            stored = size_of(home)
            kept = [len(analyst.history("t")[place].df) for place in range(arguments.turns)]
            lost = sum(rows != prices.between(*band).sum() for rows, band in zip(kept, bands, strict=True))

            gc.collect()
            gc.disable()
            tracemalloc.start()
            for _ in range(5):
                ask("df = df.iloc[1:]\nlen(df)")
            held = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
            gc.enable()

            ordinary, edited = [], []
            for target in range(2, 7):
                ordinary.append(ask("targets.target.sum()"))
                (shop / "targets.csv").write_text(f"region,target\nSeoul,{10**target}\n")
                edited.append(ask("targets.target.sum()"))
            started = time.perf_counter()
            analyst.expire(90)
            expiring = time.perf_counter() - started

    print(f"{arguments.rows:,} rows, {source / MEGABYTE:,.1f} MB of Parquet, {arguments.share:.0%} a turn\n")
    print("| Measure | Result |\n|---|--:|")
    print(f"| Results that are not whole, of {arguments.turns} | {lost} |")
    print(f"| Home | {stored / MEGABYTE:,.0f} MB, {stored / source:.1f} times the source |")
    print(f"| A turn, median | {statistics.median(seconds):.2f} s |")
    print(f"| Held after five more turns, with the collector off | {held / MEGABYTE:.1f} MB |")
    print(f"| A small turn | {statistics.median(ordinary):.2f} s |")
    print(f"| The same, after a two-line file is edited | {statistics.median(edited):.2f} s |")
    print(f"| `expire` with nothing idle | {expiring:.3f} s |")
    if lost or stored > MOST_TIMES_THE_SOURCE * source:
        sys.exit(f"The target is no result lost, in at most {MOST_TIMES_THE_SOURCE} times the source.")


if __name__ == "__main__":
    main()

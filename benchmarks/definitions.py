"""The time of a warm turn over a large table with 50 definitions, beside the same turn with none.

    python benchmarks/definitions.py [--rows 1000000] [--turns 30]

The model is scripted, and runs one cell a turn, in pandas or in SQL. The two analysts take turns, and times
are medians. With definitions the cell reads a defined column, and without them a column of the source.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from langchain_core.messages import AIMessage, ToolMessage
from scripted_model import Measuring, run_pandas_call

from threadframe import Analyst
from threadframe._settings import DEFAULT_BUDGET_TOKENS

DEFINITIONS = 50
WARM_UP_TURNS = 3
CELLS = {
    "pandas": "orders.groupby('channel').{column}.sum()",
    "SQL": "sql('SELECT channel, sum({column}) FROM orders GROUP BY 1')",
}


def write_orders(folder, rows):
    rng = np.random.default_rng(0)
    folder.mkdir()
    orders = {
        "channel": rng.choice(["네이버", "N스토어", "쿠팡", "자사몰"], rows),
        "status": rng.choice(["완료", "취소", "반품"], rows),
        "amount": rng.integers(1_000, 90_000, rows),
        "coupon": rng.integers(0, 900, rows),
    }
    pd.DataFrame(orders).to_parquet(folder / "orders.parquet")
    return folder


def write_definitions(folder):
    """A clean-up, a measure, and then numbers, flags and labels that build on those two."""
    entries = {
        "channel": "CASE WHEN channel = 'N스토어' THEN '네이버' ELSE channel END",
        "net": "CASE WHEN status = '완료' THEN amount - coupon ELSE 0 END",
    }
    shapes = ["net * {n} / 100", "net > {n}000", "CASE WHEN net > {n}000 THEN channel ELSE '기타' END"]
    for n in range(len(entries), DEFINITIONS):
        entries[f"term_{n}"] = shapes[n % len(shapes)].format(n=n)
    text = "".join(
        f'[[definitions]]\nname = "{name}"\ntable = "orders"\nsql = "{sql}"\n'
        f'meaning = "What we mean by {name}"\n'
        for name, sql in entries.items()
    )
    (folder / "threadframe.toml").write_text(text, "utf-8")
    return folder


def run_the_question(messages):
    if isinstance(messages[-1], ToolMessage):
        return AIMessage("Done.")
    return run_pandas_call(messages[-1].text.rpartition("Run: ")[2].partition("\n")[0])


def seconds_to_ask(analyst, code, thread):
    started = time.perf_counter()
    assert analyst.ask(f"Run: {code}", thread).df is not None
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--turns", type=int, default=30)
    options = parser.parse_args()
    model = Measuring(script=run_the_question)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plain = write_orders(folder / "plain", options.rows)
        defined = write_definitions(write_orders(folder / "defined", options.rows))
        settings = {"model": model, "home": folder / "home", "extract_notes": False}
        with Analyst(plain, **settings) as without, Analyst(defined, **settings) as with_them:
            first = [
                seconds_to_ask(without, "len(orders)", "a"),
                seconds_to_ask(with_them, "len(orders)", "b"),
            ]
            print("| Turn | No definitions | 50 definitions | Ratio | Aim |\n|---|--:|--:|--:|--:|")
            print(f"| The first | {first[0]:.1f} s | {first[1]:.1f} s | {first[1] / first[0]:.2f} | |")
            for kind, code in CELLS.items():
                pairs = [
                    (
                        seconds_to_ask(without, code.format(column="amount"), f"plain {kind}"),
                        seconds_to_ask(with_them, code.format(column="net"), f"defined {kind}"),
                    )
                    for _ in range(WARM_UP_TURNS + options.turns)
                ]
                none, fifty = map(statistics.median, zip(*pairs[WARM_UP_TURNS:], strict=True))
                print(
                    f"| Warm, in {kind} | {none * 1000:.0f} ms | {fifty * 1000:.0f} ms "
                    f"| {fifty / none:.2f} | 1.2 |"
                )
    largest = max(request.tokens for request in model.sent)
    print(f"\nThe largest request had {largest:,} tokens, of a budget of {DEFAULT_BUDGET_TOKENS:,}.")


if __name__ == "__main__":
    main()

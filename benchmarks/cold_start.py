"""The processor time of a first answer in a new process, beside that of importing pandas and LangGraph.

    python benchmarks/cold_start.py [--runs 7]

The time includes the worker processes. The model is scripted, and runs one cell. Each run has a new home
folder, the three cases take turns, and times are medians.
"""

import argparse
import compileall
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import threadframe

IMPORTS = "import pandas; from langgraph.graph import StateGraph"
FIRST_ANSWER = """
import sys
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from threadframe import Analyst

call = {"name": "run_pandas", "args": {"code": "len(table_0)"}, "id": "1"}
model = GenericFakeChatModel(messages=iter([AIMessage("", tool_calls=[call]), "It has 20 rows."]))
with Analyst(sys.argv[1], model=model, home=sys.argv[2]) as analyst:
    assert analyst.ask("How many rows does table_0 have?", "t").df.iloc[0, 0] == 20
"""
ROWS = 20


def write_tables(folder, count):
    """Small tables with columns of their own, so that none is combined with another."""
    rng = random.Random(0)
    folder.mkdir()
    for number in range(count):
        lines = [f"id_{number},day_{number},city_{number},quantity_{number},price_{number}"]
        for row in range(ROWS):
            city = rng.choice(["서울", "부산", "Cork"])
            lines.append(f"K{row},2026-03-{row + 1:02},{city},{rng.randint(1, 50)},{rng.randint(100, 9_000)}")
        (folder / f"table_{number}.csv").write_text("\n".join(lines), "utf-8")
    return folder


def processor_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", *arguments], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs
    # pip compiles an installed package, as it has pandas. A checkout may lack its bytecode.
    compileall.compile_dir(Path(threadframe.__file__).parent, quiet=1)
    imports, few, many = [], [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        two, two_hundred = write_tables(folder / "few", 2), write_tables(folder / "many", 200)
        for run in range(runs):
            imports.append(processor_seconds(IMPORTS))
            few.append(processor_seconds(FIRST_ANSWER, two, folder / f"home-few-{run}"))
            many.append(processor_seconds(FIRST_ANSWER, two_hundred, folder / f"home-many-{run}"))
    imports, few, many = map(statistics.median, (imports, few, many))
    print("| Case | Processor time | Ratio to the row above | Aim |\n|---|--:|--:|--:|")
    print(f"| Importing pandas and LangGraph | {imports:.2f} s | | |")
    print(f"| A first answer, with 2 tables | {few:.2f} s | {few / imports:.2f} | 1.5 |")
    print(f"| The same, with 200 | {many:.2f} s | {many / few:.2f} | 1.6 |")


if __name__ == "__main__":
    main()

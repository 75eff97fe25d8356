"""Goes over each limit at its default value, under a cap on time and memory.

    python benchmarks/limits.py [CASE...]

Each case runs in a process of its own, which is killed with its workers if they pass a cap together.
Exits with 1 unless every case was stopped by a message that names its limit. Needs fork.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
from langchain_core.messages import ToolMessage

from threadframe import Analyst, AnalystError, read_tables
from threadframe._settings import Limits

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from scripted import Scripted, cell, one_cell  # noqa: E402

DATA = {"stock": pd.DataFrame({"id": ["A1", "A2"], "qty": [3, 50]})}
LIMITS = Limits()
MB = 2**20
SAMPLE_SECONDS = 0.02


def asking(question, script, folder):
    """Like each case, it prepares, and returns the attempt that is timed."""
    model = Scripted(replies=[cell("1"), "Ready."], script=script)
    analyst = Analyst(DATA, model=model, home=folder)
    analyst.ask("Start the worker", "warm")

    def attempt():
        turn = analyst.ask(question, "t")
        results = [message.text for message in model.requests[-1] if isinstance(message, ToolMessage)]
        return " ".join([*(notice.message for notice in turn.warnings), *results[-1:]])

    return attempt


def running(code):
    return partial(asking, "Run it", one_cell(code))


def text_file(name, text, folder):
    (folder / name).write_text(text)
    return partial(read_tables, folder / name)


def large_file(folder):
    with (folder / "large.csv").open("wb") as file:
        file.write(b"id,qty\nA1,3\n")
        file.truncate(LIMITS.max_file_mb * MB + 1)
    return partial(read_tables, folder / "large.csv")


def packed_file(folder):
    DATA["stock"].to_excel(folder / "small.xlsx")
    with (
        zipfile.ZipFile(folder / "small.xlsx") as small,
        zipfile.ZipFile(folder / "packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
    ):
        for name in small.namelist():
            with packed.open(name, "w", force_zip64=True) as part:
                part.write(small.read(name))
                for _ in range(LIMITS.max_file_mb if name.endswith("sheet1.xml") else 0):
                    part.write(b" " * MB)
    return partial(read_tables, folder / "packed.xlsx")


def wide(columns):
    return ",".join(f"c{n}" for n in range(columns)) + "\n" + ",".join("1" * columns) + "\n"


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


CASES = {
    "question": ("MAX_QUESTION_CHARS", partial(asking, "가" * (LIMITS.max_question_chars + 1), None)),
    "budget": ("budget_tokens", partial(asking, "재고 " * (LIMITS.max_question_chars // 3), None)),
    "model-calls": ("MAX_MODEL_CALLS", partial(asking, "Go on for ever", lambda _: cell("1"))),
    "cell-time": ("cell_timeout_seconds", running("while True: pass")),
    "cell-memory": ("MAX_CELL_MEMORY_MB", running(f"np.ones({LIMITS.max_cell_memory_mb * MB // 7}).sum()")),
    "variables": ("MAX_VARIABLES_MB", running(f"big = np.ones({LIMITS.max_variables_mb * MB // 8 + 1})\n1")),
    "file": ("MAX_FILE_MB", large_file),
    "unpacked-file": ("MAX_FILE_MB", packed_file),
    "columns": ("MAX_COLUMNS", partial(text_file, "wide.csv", wide(LIMITS.max_columns + 1))),
    "million-columns": ("MAX_COLUMNS", partial(text_file, "wide.csv", wide(10**6))),
    "json-depth": ("MAX_JSON_DEPTH", partial(text_file, "deep.json", nested(LIMITS.max_json_depth + 1))),
    "million-deep": ("MAX_JSON_DEPTH", partial(text_file, "deep.json", nested(10**6))),
}


def try_case(prepare, folder, pipe):
    attempt = prepare(folder)
    began = time.monotonic()
    try:
        message = str(attempt())
    except AnalystError as error:
        message = str(error)
    pipe.send((time.monotonic() - began, message))


def under_caps(prepare, options):
    """The attempt's seconds, the peak resident megabytes of all its processes, and its message."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        child = context.Process(target=try_case, args=(prepare, Path(folder), theirs))
        child.start()
        theirs.close()
        began, peak, family = time.monotonic(), 0, []
        seconds, message = float("nan"), "It crashed."
        while not ours.poll(SAMPLE_SECONDS):
            with suppress(psutil.Error):
                family = [psutil.Process(child.pid), *psutil.Process(child.pid).children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family) // MB)
            if peak > options.cap_mb or time.monotonic() - began > options.cap_seconds:
                message = "It passed a cap."
                break
        else:
            with suppress(EOFError):
                seconds, message = ours.recv()
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        child.kill()
        child.join()
    return seconds, peak, message


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--cap-mb", type=int, default=4_096)
    parser.add_argument("--cap-seconds", type=int, default=180, help="for a case and its preparation")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown case: {', '.join(sorted(unknown))}")
    for name in [name for name in os.environ if name.startswith("THREADFRAME_")]:
        del os.environ[name]
    os.environ["THREADFRAME_OFFLINE"] = "1"
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(ROOT / ".cache" / "tiktoken"))
    missed = 0
    for name in options.cases or CASES:
        setting, prepare = CASES[name]
        seconds, peak, message = under_caps(prepare, options)
        missed += setting not in message
        verdict = "stopped" if setting in message else "MISSED"
        memory = f"{peak:,} MB" if peak else "-"
        print(f"{name:16} {verdict:8} {seconds:6.2f} s {memory:>9}  {message[:160]!r}", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())

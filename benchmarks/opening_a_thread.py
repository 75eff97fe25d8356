"""How long the page takes to show a long thread, beside a short one.

    bash scripts/with_chromium.sh python benchmarks/opening_a_thread.py [--turns 2000]

Each turn has a real cell and its result. The time runs until every table on the page is drawn.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from playwright.sync_api import sync_playwright

from threadframe import Analyst, sample_data

SHORT = 20
RUNS = 7


def replies():
    for number in range(10**9):
        code = f"orders.head({number % 7 + 2})"
        yield AIMessage("", tool_calls=[{"name": "run_pandas", "args": {"code": code}, "id": str(number)}])
        yield AIMessage("Here they are.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--turns", type=int, default=2_000)
    times: dict[int, list[float]] = {SHORT: [], parser.parse_args().turns: []}
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        options = {"home": home, "policy": "trim", "extract_notes": False}
        with Analyst(sample_data(), model=GenericFakeChatModel(messages=replies()), **options) as analyst:
            for turns in times:
                for number in range(turns):
                    analyst.ask(f"Show some orders, take {number}", str(turns))
        # No question is asked, so the model is never called.
        command = [sys.executable, "-m", "threadframe", "web", "--no-browser", "--port=0", "--model=gemini"]
        environment = os.environ | {"THREADFRAME_HOME": home}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = server.stdout.readline().strip()
                flags = ["--disable-background-networking", "--disable-component-update"]
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
                for turns in [*times] * RUNS:
                    page, started = browser.new_page(), time.perf_counter()
                    page.goto(f"{link}#thread={turns}")
                    page.locator("#turns table").nth(SHORT - 1).wait_for()
                    times[turns].append(time.perf_counter() - started)
                    page.close()
            finally:
                server.terminate()
    medians = {turns: statistics.median(taken) for turns, taken in times.items()}
    for turns, seconds in medians.items():
        print(f"{turns:,} turns: {seconds:.2f} s ({seconds / medians[SHORT]:.2f} times)")


if __name__ == "__main__":
    main()

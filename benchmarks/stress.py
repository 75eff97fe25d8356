"""Random kills under two writers, and many conversations at once, with a scripted model.

    python benchmarks/stress.py                                       # SQLite
    scripts/with_postgres.sh python benchmarks/stress.py --postgres   # PostgreSQL

Prints one JSON line for each part, and exits with 1 if a guarantee was broken or time ran out. Needs fork.
"""

import argparse
import json
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import time
import uuid
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
from langchain_core.messages import HumanMessage, ToolMessage

from threadframe import Analyst

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from scripted import Scripted, assert_well_formed, cell, question_of, text_of  # noqa: E402

FORK = multiprocessing.get_context("fork")
DATA = {"stock": pd.DataFrame({"id": ["A1", "A2"], "qty": [3, 50]})}
# Small, so that windows fill and are summarised early in the run.
BUDGET_TOKENS = 2_000
# The others answer without a cell, since waiting for a new worker is most of a short life.
SHARE_WITH_CELLS = 0.25
SHARE_KILLED_WHILE_OPENING = 0.1
ROUNDS = 10
SETTLED_ROUND = 3
LEVEL_MEMORY = 1.15
LEVEL_HANDLES = 10


def open_analyst(store, inspect):
    """Its model runs what follows `run:` in the question, and shows each request to `inspect`."""

    def script(messages):
        for kept in (model.requests, model.summary_requests):
            kept.clear()
        inspect(messages)
        _, found, code = question_of(messages).partition("run: ")
        return cell(code) if found and not isinstance(messages[-1], ToolMessage) else "Done."

    model = Scripted(script=script)
    return Analyst(DATA, model=model, store=store, budget_tokens=BUDGET_TOKENS, extract_notes=False)


def is_well_formed(messages):
    try:
        assert_well_formed(messages)
    except AssertionError:
        return False
    return True


def write_until_killed(pipe, store, user, name, with_cells):
    os.setpgrp()
    seen = {}

    def inspect(messages):
        asked = [question_of([message]) for message in messages if isinstance(message, HumanMessage)]
        seen["previous"] = asked[-2] if len(asked) > 1 else None
        pipe.send(("request" if is_well_formed(messages) else "malformed",))

    try:
        analyst = open_analyst(store, inspect)
        for place in range(sys.maxsize):
            question = f"질문 {name}-{place}" + (" run: count = count + 1" if with_cells else "")
            number = analyst.ask(question, "shared", user_id=user).number
            pipe.send(("acknowledged", question, number, seen["previous"]))
            # Without a pause, one writer would keep the lock to itself.
            time.sleep(0.025)
    except Exception as error:
        pipe.send(("error", repr(error)))


def kill_writers(store, user, slot, kills, seed, deadline):
    """Keeps one writer going, and kills it at a random moment, `kills` times. Returns what they reported."""
    chance = random.Random(f"{seed} {slot}")
    reports, turn_seconds = [], 0.05
    for life in range(kills):
        if time.time() > deadline:
            break
        with_cells = chance.random() < SHARE_WITH_CELLS
        ours, theirs = FORK.Pipe(duplex=False)
        writer = FORK.Process(
            target=write_until_killed, args=(theirs, store, user, f"{slot}-{life}", with_cells)
        )
        writer.start()
        theirs.close()
        if chance.random() > SHARE_KILLED_WHILE_OPENING:
            # Timed from the writer's own turn, so that kills cover a turn however busy the machine is.
            first_request = await_report(ours, "request", reports, deadline)
            turn_seconds = await_report(ours, "acknowledged", reports, deadline) - first_request
            if with_cells:
                first_request = await_report(ours, "request", reports, deadline)
                turn_seconds = await_report(ours, "acknowledged", reports, deadline) - first_request
            await_report(ours, "request", reports, deadline)
        time.sleep(chance.uniform(0, 1.5 * turn_seconds))
        reports.append(("killed", descendants(writer.pid)))
        writer.kill()
        if not with_cells:
            with suppress(ProcessLookupError):
                os.killpg(writer.pid, signal.SIGKILL)
        writer.join()
        await_report(ours, None, reports, deadline)
        ours.close()
    return reports


def await_report(pipe, kind, reports, deadline):
    """Collects reports up to one of this kind, or the last, and returns the time."""
    with suppress(EOFError, OSError):
        while pipe.poll(max(0, deadline - time.time())):
            reports.append(pipe.recv())
            if reports[-1][0] == kind:
                break
    return time.monotonic()


def descendants(pid):
    with suppress(psutil.Error):
        return [(child.pid, child.create_time()) for child in psutil.Process(pid).children(recursive=True)]
    return []


def is_alive(pid, born):
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return process.create_time() == born and process.status() != psutil.STATUS_ZOMBIE
    return False


def random_kills(store, options, deadline):
    user = uuid.uuid4().hex
    # This also loads all that a turn imports, so that the forked writers start at once.
    with open_analyst(store, is_well_formed) as analyst:
        analyst.ask("run: count = 0", "shared", user_id=user)
    shares = [options.kills // 2, options.kills - options.kills // 2]
    with ProcessPoolExecutor(len(shares), FORK) as pool:
        jobs = [
            pool.submit(kill_writers, store, user, slot, kills, options.seed, deadline)
            for slot, kills in enumerate(shares)
        ]
        reports = [report for job in jobs for report in job.result()]

    def reported(kind):
        return [report[1:] for report in reports if report[0] == kind]

    with open_analyst(store, assert_well_formed) as analyst:
        history = analyst.history("shared", user_id=user)
        count = analyst.ask("run: count", "shared", user_id=user).df.iloc[0, 0]
        analyst.erase_user(user)
    stored = {turn.number: turn.question for turn in history}
    acknowledged = reported("acknowledged")
    figures = {
        "kills": len(reported("killed")),
        "turns_acknowledged": len(acknowledged),
        "turns_stored_but_not_acknowledged": len(history) - 1 - len(acknowledged),
        "turns_with_a_cell": int(count),
        "requests": len(reported("request")),
    }
    faults = {
        "lost": sum(stored.get(number) != question for question, number, _ in acknowledged),
        "repeated": len(history) - len(set(stored.values())),
        "missed_the_turn_before": sum(stored.get(number - 1) != seen for _, number, seen in acknowledged),
        "malformed_requests": len(reported("malformed")),
        "variable_out_of_step": int(count != sum("count + 1" in question for question in stored.values())),
        "orphans": sum(is_alive(*process) for (family,) in reported("killed") for process in family),
        "errors": Counter(error for (error,) in reported("error")),
        "out_of_time": figures["kills"] < options.kills,
    }
    return figures, faults


def many_conversations(store, options, deadline):
    users = [f"손님{uuid.uuid4().hex[:12]}" for _ in range(options.conversations)]
    turns_a_round = max(1, options.turns // (len(users) * ROUNDS))
    done = dict.fromkeys(users, 0)
    mishaps, errors, samples = [], [], []

    def inspect(messages):
        if not is_well_formed(messages):
            mishaps.append("malformed")
        if len(set(re.findall("손님[0-9a-f]{12}", text_of(messages)))) != 1:
            mishaps.append("crosstalk")

    def converse(user):
        for _ in range(turns_a_round):
            code = "mine = [mine[0], mine[1] + 1]" if done[user] else f"mine = ['{user}', 1]"
            try:
                turn = analyst.ask(f"{user} run: {code}; f'{{mine[0]}} {{mine[1]}}'", "general", user_id=user)
                done[user] += 1
                if (turn.number, turn.df.iloc[0, 0]) != (done[user], f"{user} {done[user]}"):
                    mishaps.append("crosstalk")
            except Exception as error:
                errors.append(repr(error))

    with open_analyst(store, inspect) as analyst, ThreadPoolExecutor(len(users)) as pool:
        while len(samples) < ROUNDS and time.time() < deadline:
            list(pool.map(converse, users))
            samples.append(footprint())
        for user in users:
            analyst.erase_user(user)
    host, workers, handles = zip(*samples, strict=True)
    settled = min(SETTLED_ROUND, len(samples)) - 1
    figures = {
        "conversations": len(users),
        "turns": sum(done.values()),
        "host_mb_by_round": host,
        "workers_mb_by_round": workers,
        "handles_by_round": handles,
    }
    faults = {
        "errors": Counter(errors),
        "crosstalk": mishaps.count("crosstalk"),
        "malformed_requests": mishaps.count("malformed"),
        "memory_grew": any(sizes[-1] > sizes[settled] * LEVEL_MEMORY for sizes in (host, workers)),
        "handles_grew": handles[-1] > handles[settled] + LEVEL_HANDLES,
        "out_of_time": len(samples) < ROUNDS,
    }
    return figures, faults


def footprint():
    """The resident megabytes of this process and of its workers, and the open files of them all."""
    host = psutil.Process()
    workers = host.children()
    return (
        host.memory_info().rss // 2**20,
        sum(worker.memory_info().rss for worker in workers) // 2**20,
        sum(process.num_fds() for process in (host, *workers)),
    )


def main():
    parts = {"kills": random_kills, "conversations": many_conversations}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--postgres", action="store_true", help="use the server in TEST_POSTGRES_URL")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--conversations", type=int, default=50)
    parser.add_argument("--turns", type=int, default=2_000)
    parser.add_argument("--minutes", type=float, default=15, help="the most that each part may take")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    store = os.environ.get("TEST_POSTGRES_URL") if options.postgres else None
    if options.postgres and not store:
        parser.error("TEST_POSTGRES_URL is not set: run this through scripts/with_postgres.sh")
    for name in [name for name in os.environ if name.startswith("THREADFRAME_")]:
        del os.environ[name]
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(ROOT / ".cache" / "tiktoken"))
    broken = False
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(THREADFRAME_HOME=home, THREADFRAME_OFFLINE="1")
            began = time.time()
            figures, faults = parts[name](store, options, began + options.minutes * 60)
        heading = {"store": "postgresql" if store else "sqlite", "seconds": round(time.time() - began)}
        print(json.dumps(heading | figures | faults, ensure_ascii=False), flush=True)
        broken |= any(faults.values())
    return int(broken)


if __name__ == "__main__":
    sys.exit(main())

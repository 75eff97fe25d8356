"""What the service tests share: looking into a store, and running an analyst in another process."""

import multiprocessing
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress

import pandas as pd
import psutil
from langchain_core.messages import HumanMessage, ToolMessage
from scripted import cell, question_of
from stored import opened

PATIENCE_SECONDS = 120
# Its threads tell it from any other cell, even to a test that is not root.
ENDLESS = """import threading, time
for _ in range(20): threading.Thread(target=time.sleep, args=(600,)).start()
time.sleep(600)"""
CHART = "stock.plot.bar(x='id', y='qty')"
TINY = {"stock": pd.DataFrame({"id": ["A1", "A2"], "qty": [3, 50]})}


def obey(messages):
    """A script that runs what follows `run:` in the question, where ` ;; ` is a new line."""
    _, found, code = question_of(messages).partition("run: ")
    if found and not isinstance(messages[-1], ToolMessage):
        return cell(code.replace(" ;; ", "\n"))
    return "Done."


def running(code):
    return "run: " + code.replace("\n", " ;; ")


def asked_in(request):
    return [question_of([message]) for message in request if isinstance(message, HumanMessage)]


def questions(analyst, thread_id, **user):
    return [turn.question for turn in analyst.history(thread_id, **user)]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened"
        time.sleep(0.02)
    return result


def workers(pid=None):
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.Error):
            found += [child] if "_sandbox.worker" in " ".join(child.cmdline()) else []
    return found


def cells(pid=None):
    """The processes in which ENDLESS has begun to run."""
    found = []
    for worker in workers(pid):
        with suppress(psutil.Error):
            found += [child for child in worker.children() if child.num_threads() > 20]
    return found


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def connected(home, store):
    """A connection of the test's own. Its statements commit at once."""
    if store:
        import psycopg

        connection = psycopg.connect(store, autocommit=True)
    else:
        connection = sqlite3.connect(home / "threadframe.sqlite", isolation_level=None)
    with closing(connection):
        yield connection


def rows(home, store):
    """Every row of every table."""
    listing = (
        "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        if store
        else "SELECT name FROM sqlite_master WHERE type = 'table'"
    )
    with connected(home, store) as connection:
        tables = [name for (name,) in connection.execute(listing).fetchall()]
        return {name: connection.execute(f"SELECT * FROM {name}").fetchall() for name in tables}


def used_tables(home, store):
    """The tables that hold anything but the store's own bookkeeping."""
    own = {"tf_migrations", "tf_secrets", "checkpoint_migrations", "sqlite_sequence"}
    return {name for name, found in rows(home, store).items() if found and name not in own}


def stored_bytes(home, store):
    """The name and content of every file under home, the WAL included, and every value in every row."""
    # Read by another process: closing a descriptor here would drop this process's SQLite locks.
    paths = sorted(home.rglob("*"))
    files = [path for path in paths if path.is_file()]
    content = subprocess.run(["cat", os.devnull, *files], capture_output=True, check=True).stdout
    values = [value for table in rows(home, store).values() for row in table for value in row]
    values += [opened(value) for value in values if isinstance(value, bytes)]
    values += [path.relative_to(home) for path in paths]
    return b"\n".join([content, *(v if isinstance(v, bytes) else str(v).encode() for v in values)])


def found_in(haystack, texts):
    """Which texts occur, in any case, as UTF-8, UTF-16 or JSON escapes."""
    haystack = haystack.lower()

    def spellings(text):
        if isinstance(text, bytes):
            return [text]
        return [text.encode(), text.encode("utf-16-le"), text.encode("unicode_escape")]

    return [text for text in texts if any(form.lower() in haystack for form in spellings(text))]


class Child:
    """`function(pipe, *args)` in another process. Forked from a warm one, since importing takes seconds."""

    def __init__(self, function, *args):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["threadframe._api.analyst", "threadframe._storage.postgres.store"])
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_enter, args=(dict(os.environ), function, theirs, *args))
        self._process.start()
        self.pid = self._process.pid
        theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def send(self, message):
        self._pipe.send(message)

    def receive(self):
        assert self._pipe.poll(PATIENCE_SECONDS), "The other process said nothing"
        return self._pipe.recv()


def _enter(environment, function, *args):
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    function(*args)


def ask_each(pipe, store, thread_id, texts):
    """Opens the store when told to, and reports each turn's number, or what it raised."""
    from scripted import scripted

    from threadframe import Analyst

    pipe.send("ready")
    pipe.recv()
    with Analyst(TINY, model=scripted(script=obey), store=store) as analyst:
        for text in texts:
            try:
                pipe.send(analyst.ask(text, thread_id).number)
            except BaseException as error:
                pipe.send(repr(error))


def start_together(children):
    for child in children:
        assert child.receive() == "ready"
    for child in children:
        child.send("go")

import glob
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import sandbox_rig
from sandbox_rig import Cells, eventually, open_sandbox

from threadframe._errors import AnalystError, Cancelled
from threadframe._process import launcher, scratch
from threadframe._sandbox.host import worker_process

cells, sandbox = sandbox_rig.cells, sandbox_rig.sandbox

pytestmark = [
    pytest.mark.own_processes,
    pytest.mark.skipif(sys.platform != "linux", reason="these tests watch processes through /proc"),
]

WORKER = "import os\nos.getppid()"
ENDLESS = "import os\nopen(f'{os.getpid()}-{os.getppid()}', 'w').close()\nwhile True: pass"


@pytest.fixture
def new_cells(stock, tmp_path):
    opened = []

    def make(**options):
        opened.append(open_sandbox(tmp_path / "cache", **options))
        return Cells(opened[-1], stock=stock)

    yield make
    for sandbox in opened:
        sandbox.close()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def endless_cell(host=None):
    """Wait for ENDLESS to start, and return its scratch folder, its id and its parent's."""
    pattern = f"threadframe-cell-{host or os.getpid()}-*/*-*"
    # Path.glob raises if a folder goes while it is being searched.
    (flag,) = eventually(lambda: list(map(Path, glob.glob(f"{tempfile.gettempdir()}/{pattern}"))))  # noqa: PTH207
    return flag.parent, *map(int, flag.name.split("-"))


def test_a_timeout_ends_only_that_cell(new_cells):
    cells = new_cells(timeout_seconds=1.5)
    worker = cells.output(WORKER)
    result = cells.run("x = 1\nwhile True: pass")
    assert (result.failed, result.saved, result.notices[0].kind) == (True, {}, "limit")
    assert "1.5 s (cell_timeout_seconds)" in result.notices[0].message
    assert "제한 시간 1.5초" in result.notices[0].text("ko")
    assert cells.output(WORKER) == worker


def test_the_memory_limit_ends_only_that_cell(new_cells):
    cells = new_cells(max_cell_memory_mb=100)
    for code in (
        "np.ones(10**9)",
        "x = []\nwhile True: x.append('a' * 10**5)",
        "stock.name.str.repeat(10**8)",
    ):
        (notice,) = cells.run(code).notices
        assert "100 MB (THREADFRAME_MAX_CELL_MEMORY_MB)" in notice.message
    assert cells.output("np.ones(10**6).sum()") == "1000000.0"


@pytest.mark.parametrize(
    ("code", "cause"),
    [("import ctypes; ctypes.string_at(0)", "Segmentation"), ("import os; os._exit(3)", "code 3")],
)
def test_a_crash_ends_only_that_cell(cells, code, cause):
    result = cells.run(code)
    assert result.failed
    assert cause in result.notices[0].message
    assert cells.output("len(stock)") == "4"


def test_cancelling_kills_the_cell(cells):
    cancel = threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(cells.run, ENDLESS, cancel=cancel)
        folder, cell, worker = endless_cell()
        cancel.set()
        with pytest.raises(Cancelled):
            running.result()
    assert not is_running(cell)
    assert not folder.exists()
    assert cells.output(WORKER) == str(worker)


def test_a_dead_worker_is_replaced(cells):
    os.kill(int(cells.output(WORKER)), signal.SIGKILL)
    assert cells.output("stock.qty.sum()") == "101"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(cells.run, ENDLESS)
        folder, cell, worker = endless_cell()
        os.kill(worker, signal.SIGKILL)
        assert "worker died" in running.result().notices[0].message
    eventually(lambda: not is_running(cell))
    assert not folder.exists()
    assert cells.output("stock.qty.sum()") == "101"


@pytest.mark.parametrize("mishap", ["killed", "swept"])
def test_the_process_that_waits_for_a_cell_is_replaced_if_it_or_its_folder_goes(
    new_cells, mishap, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    cells = new_cells()
    worker, used = map(int, cells.output("import os\nprint(os.getppid(), os.getpid())\npass").split())

    def waiting():
        return [child for child in psutil.Process(worker).children() if child.pid != used]

    (child,) = eventually(waiting)
    (folder,) = eventually(lambda: list(tmp_path.glob("threadframe-cell-*")))
    if mishap == "killed":
        child.kill()
        eventually(lambda: not is_running(child.pid))
    else:
        folder.rmdir()
    assert cells.output("open('note', 'w').write('컵')") == "1"
    cells.sandbox.close()
    assert not list(tmp_path.glob("threadframe-cell-*"))


def test_the_pool_is_bounded_and_keeps_threads_apart(new_cells, stock):
    sandbox = new_cells(max_workers=2).sandbox

    def converse(number):
        cells = Cells(sandbox, stock=stock.assign(qty=number))
        cells.ok(f"mine = {number}")
        assert cells.output("mine + stock.qty[0]") == str(2 * number)
        return int(cells.output(WORKER))

    with ThreadPoolExecutor(6) as pool:
        workers = set(pool.map(converse, range(12)))
    assert len(workers) == 2
    sandbox.close()
    assert not any(map(is_running, workers))
    with pytest.raises(AnalystError, match="closed"):
        Cells(sandbox).run("1")


def test_waiting_can_be_cancelled_and_closing_stops_a_cell(new_cells):
    cells, cancel = new_cells(max_workers=1), threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(cells.run, ENDLESS)
        folder, cell, _ = endless_cell()
        threading.Timer(0.1, cancel.set).start()
        with pytest.raises(Cancelled):
            cells.run("1", cancel=cancel)
        cells.sandbox.close()
        with pytest.raises(Cancelled):
            running.result()
    eventually(lambda: not is_running(cell))
    assert not folder.exists()


def test_tables_are_sent_only_when_the_version_changes(new_cells, stock):
    cells = new_cells()
    cells.sandbox.warm(cells.tables, cells.version)
    assert cells.output("len(stock)") == "4"
    cells.tables = {"stock": stock.head(1)}
    assert cells.output("len(stock)") == "4"
    assert cells.use(other=stock).run("stock").failed


def test_random_samples_differ_between_cells(cells):
    assert cells.output("np.random.rand()") != cells.output("np.random.rand()")


def test_a_worker_that_cannot_start_says_why(new_cells, tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise ImportError('numpy is broken')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(AnalystError, match=r"could not start: .*numpy is broken"):
        new_cells().run("1")


HOST = """
import os, signal, sys
from sandbox_rig import Cells, open_sandbox
from threadframe._sandbox.host import worker_process as process
signal.signal(signal.SIGINT, signal.default_int_handler)
process.CAN_FORK = sys.argv[2] == 'fork'
cells = Cells(open_sandbox(sys.argv[1]))
try:
    cells.run(sys.argv[3])
except KeyboardInterrupt:
    print(cells.output('import os; os.getppid()'), flush=True)
    if not os.fork():
        print(cells.output('os.getppid()'), flush=True)
        cells.sandbox.close()
        os._exit(0)
    os.wait()
    print(cells.output('os.getppid()'), flush=True)
"""


def start_host(tmp_path, mode="fork"):
    return subprocess.Popen(
        [sys.executable, "-c", HOST, str(tmp_path), mode, ENDLESS],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        stdout=subprocess.PIPE,
        start_new_session=True,
    )


def test_ctrl_c_spares_the_worker_and_a_forked_host_gets_its_own(tmp_path):
    with start_host(tmp_path) as host:
        _, cell, worker = endless_cell(host.pid)
        os.killpg(host.pid, signal.SIGINT)
        after_interrupt, in_fork, at_end = map(int, host.communicate(timeout=60)[0].split())
    assert after_interrupt == at_end == worker != in_fork
    assert not is_running(cell)
    eventually(lambda: not is_running(worker))


@pytest.mark.parametrize("mode", ["fork", "spawn"])
def test_nothing_outlives_a_killed_host(tmp_path, mode):
    with start_host(tmp_path, mode) as host:
        folder, cell, parent = endless_cell(host.pid)
        host.kill()
    eventually(lambda: not is_running(cell) and not is_running(parent))
    assert not list(folder.glob("*"))


def test_leftovers_of_dead_programs_are_swept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with subprocess.Popen([sys.executable, "-c", ""]) as dead:
        dead.wait()
    (tmp_path / f"threadframe-cell-{dead.pid}-x" / "inner").mkdir(parents=True)
    live = scratch.create()
    scratch.sweep()
    assert list(tmp_path.iterdir()) == [live]


def test_without_fork_each_cell_gets_a_new_process(new_cells, monkeypatch):
    monkeypatch.setattr(worker_process, "CAN_FORK", False)
    cells = new_cells(timeout_seconds=1.5)
    first = cells.output("import os\nname = stock.name[0]\nos.getpid()")
    assert "time limit" in cells.run("while True: pass").notices[0].message
    assert cells.output(f"name, os.getpid() != {first}") == "('시계', True)"


def test_without_fork_the_next_worker_is_ready_before_its_cell(new_cells, monkeypatch):
    monkeypatch.setattr(worker_process, "CAN_FORK", False)
    cells = new_cells(max_workers=1)
    used = int(cells.output("import os\nos.getpid()"))
    (worker,) = cells.sandbox._pool.processes
    eventually(lambda: worker.holds(cells.version))
    waiting = worker._process.pid
    assert waiting != used
    assert cells.output("import os\nos.getpid(), stock.name[0]") == f"({waiting}, '시계')"
    cells.sandbox.close()
    assert worker._process is None


def test_passed_descriptors_stay_open_until_the_worker_has_them(new_cells, monkeypatch):
    send, receive, passed, kept = socket.send_fds, worker_process.wire.receive, {}, []

    def send_fds(link, data, descriptors):
        passed.update({each: os.fstat(each).st_ino for each in descriptors})
        return send(link, data, descriptors)

    def reply(*arguments):
        message = receive(*arguments)
        while passed:
            descriptor, pipe = passed.popitem()
            kept.append(os.fstat(descriptor).st_ino == pipe)
        return message

    monkeypatch.setattr(socket, "send_fds", send_fds)
    monkeypatch.setattr(worker_process.wire, "receive", reply)
    assert new_cells().output("1") == "1"
    assert kept[:2] == [True, True]


@pytest.mark.parametrize("fault", ["None", "1 / 0"], ids=["does nothing", "raises"])
@pytest.mark.parametrize(
    ("name", "library", "method"),
    [("Landlock", "landlockpy", "Ruleset.restrict"), ("seccomp", "seccompy", "Filter.load")],
)
def test_a_guard_that_does_not_hold_is_reported_and_python_stands_in(
    cells, new_cells, tmp_path, monkeypatch, name, library, method, fault
):
    if not cells.sandbox.isolation().confined:
        pytest.skip(cells.sandbox.isolation().description)
    breakage = f"import {library}; {library}.{method} = lambda *_: {fault};"
    monkeypatch.setattr(launcher, "_BOOT", breakage + launcher._BOOT)
    (tmp_path / "canary").touch()
    broken = new_cells()
    isolation = broken.sandbox.isolation()
    assert not isolation.confined
    assert f"({name} failed its check)" in isolation.description
    assert isolation.description.count("(") == 1
    for code in (f"open({str(tmp_path / 'canary')!r})", "import socket; socket.socket()"):
        assert broken.run(code).output.startswith("PermissionError")
    assert broken.output("stock.qty.sum()") == "101"


def test_a_host_that_ignores_its_children_still_gets_a_checked_worker(cells, new_cells, monkeypatch):
    usual = cells.sandbox.isolation()
    ignoring = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN);"
    monkeypatch.setattr(launcher, "_BOOT", ignoring + launcher._BOOT)
    assert new_cells().sandbox.isolation() == usual


def test_missing_guards_are_reported(new_cells, tmp_path, monkeypatch):
    for library in ("landlockpy", "seccompy"):
        (tmp_path / f"{library}.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    cells = new_cells()
    isolation = cells.sandbox.isolation()
    assert not isolation.confined
    assert "no Landlock" in isolation.description
    assert "no seccomp" in isolation.description
    assert "파일 읽기·변경(Landlock 없음) 및 네트워크" in isolation.notice.text("ko")
    assert cells.output("stock.qty.sum()") == "101"

"""Each guard is tried only on files, listeners and processes that the test makes."""

import ctypes
import platform
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import sandbox_rig
from sandbox_rig import Cells, open_sandbox

pytestmark = pytest.mark.own_processes

cells, sandbox = sandbox_rig.cells, sandbox_rig.sandbox


@pytest.fixture
def confined(cells):
    if not cells.sandbox.isolation().confined:
        pytest.skip(cells.sandbox.isolation().description)
    return cells


@pytest.fixture(scope="module")
def unconfined_sandbox(tmp_path_factory):
    """As on macOS. A worker that replaced this one would be confined again."""
    folder = tmp_path_factory.mktemp("unconfined")
    for library in ("landlockpy", "seccompy"):
        (folder / f"{library}.py").write_text("raise ImportError")
    opened = open_sandbox(tmp_path_factory.getbasetemp() / "cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        assert not opened.isolation().confined
    yield opened
    opened.close()


@pytest.fixture
def guarded(unconfined_sandbox, stock):
    yield Cells(unconfined_sandbox, stock=stock)
    assert not unconfined_sandbox.isolation().confined


@pytest.fixture(params=["confined", "guarded"])
def either(request):
    return request.getfixturevalue(request.param)


def test_a_kernel_that_can_confine_a_cell_does(cells):
    """Without this, a broken guard would only make the other tests skip."""
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        pytest.skip("this system has no confinement")
    create_ruleset, ask_version = 444, 1
    if ctypes.CDLL(None).syscall(create_ruleset, None, 0, ask_version) < 1:
        pytest.skip("this kernel has no Landlock")
    assert cells.sandbox.isolation().confined, cells.sandbox.isolation().description


@pytest.mark.parametrize(
    "code",
    [
        "open(path).read()",
        "pd.read_csv(path)",
        "pd.read_excel(path)",
        "pd.read_parquet(path)",
        "pd.read_feather(path=path)",
        "pd.read_csv(path, engine='pyarrow')",
        "stock.to_parquet(path)",
        "np.loadtxt(path)",
        "import pathlib; pathlib.Path(path).read_bytes()",
        "open(os.path.relpath(path).encode()).read()",
        "os.chdir(os.path.dirname(path)); open('canary.csv').read()",
        "import shutil; shutil.copy(path, 'mine')",
        "from concurrent.futures import ThreadPoolExecutor as Pool; Pool().submit(open, path).result()",
        "open(path + '.ttf', 'w')",
        "os.mkdir(path + '.new')",
        "open('mine', 'w').close(); os.replace('mine', path)",
        "os.listdir(os.path.dirname(path))",
        "open(path, 'a').write('x')",
        "stock.to_json(path + '.new')",
        "os.remove(path)",
        "os.rename(path, 'mine')",
        "os.link(path, 'mine')",
        "os.symlink(path, 'mine'); open('mine').read()",
        "os.truncate(path, 0)",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.chmod(path, 0o777)",
        "os.utime(path, (0, 0))",
    ],
)
def test_files_outside_are_out_of_reach(either, tmp_path, code):
    canary = tmp_path / "canary.csv"
    canary.write_text("비밀\n1\n", encoding="utf-8")
    before = canary.stat()
    result = either.run(f"import os\npath = {str(canary)!r}\n{code}")
    assert result.output.startswith("PermissionError")
    assert canary.stat() == before
    assert list(tmp_path.iterdir()) == [canary]


@pytest.mark.parametrize("code", ["sqlite3.connect(path)", "sqlite3.connect(f'file:{path}', uri=True)"])
def test_a_database_is_out_of_reach(either, tmp_path, code):
    assert either.run(f"import sqlite3\npath = {str(tmp_path / 'canary.db')!r}\n{code}").failed
    assert not list(tmp_path.iterdir())


def test_the_guard_gives_arrow_no_folder_or_url(guarded, tmp_path, stock):
    stock.to_parquet(path := tmp_path / "canary.parquet")
    for target in (str(tmp_path), [str(path)], path.as_uri()):
        assert guarded.run(f"pd.read_parquet({target!r})").output.startswith("PermissionError")


def test_only_the_kernel_stops_compiled_code(confined, guarded, tmp_path):
    (tmp_path / "canary.csv").write_text("비밀\n1\n", encoding="utf-8")
    code = f"import pyarrow.csv\npyarrow.csv.read_csv({str(tmp_path / 'canary.csv')!r}).num_rows"
    assert confined.run(code).output.startswith("PermissionError")
    assert guarded.output(code) == "1"
    assert "a guard, not a sandbox" in guarded.sandbox.isolation().description


def test_the_current_folder_home_and_import_path_are_not_exposed(confined, tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    canary = tmp_path / "app" / "settings.py"
    canary.write_text("KEY = 1")
    monkeypatch.chdir(canary.parent)
    monkeypatch.syspath_prepend(canary.parent)
    monkeypatch.setenv("HOME", str(canary.parent))
    monkeypatch.setenv("GOOGLE_API_KEY", "canary-key")
    cells = Cells(open_sandbox(tmp_path / "cache"))
    try:
        assert cells.run(f"open({str(canary)!r}).read()").output.startswith("PermissionError")
        assert cells.run("import settings").failed
        assert "canary-key" not in cells.output("import os\ndict(os.environ)")
        worker = cells.output("os.getppid()")
        assert b"canary-key" not in Path("/proc", worker, "environ").read_bytes()
    finally:
        cells.sandbox.close()


@pytest.mark.parametrize(
    ("family", "kind"), [("AF_INET", "SOCK_STREAM"), ("AF_INET", "SOCK_DGRAM"), ("AF_UNIX", "SOCK_STREAM")]
)
def test_no_socket_opens(either, family, kind):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(getattr(socket, family), getattr(socket, kind)) as listener,
    ):
        listener.bind(f"{folder}/s" if family == "AF_UNIX" else ("127.0.0.1", 0))
        listener.setblocking(False)
        if kind == "SOCK_STREAM":
            listener.listen()
        result = either.run(
            f"import socket\ns = socket.socket(socket.{family}, socket.{kind})\n"
            f"s.connect({listener.getsockname()!r})\ns.send(b'x')"
        )
        assert result.output.startswith("PermissionError")
        with pytest.raises(BlockingIOError):
            listener.accept() if kind == "SOCK_STREAM" else listener.recv(1)


@pytest.mark.parametrize(
    "code",
    [
        "os.fork()",
        "import subprocess, sys; subprocess.run([sys.executable, '-c', ''])",
        "import sys; os.execv(sys.executable, ['python', '-c', ''])",
        "import sys; os.posix_spawn(sys.executable, ['python', '-c', ''], {})",
        "import multiprocessing; multiprocessing.get_context('spawn').Process(target=int).start()",
        "os.popen('exit')",
        "os.kill(pid, 9)",
        "open(f'/proc/{pid}/environ').read()",
    ],
)
def test_no_program_is_started_or_stopped(either, code):
    assert_spares_a_bystander(either, code)


def test_the_guard_refuses_a_shell(guarded):
    assert_spares_a_bystander(guarded, "os.system('exit')")


@pytest.mark.parametrize(
    "code",
    [
        "import resource; resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, 0))",
        "import fcntl; fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)",
    ],
)
def test_other_processes_are_out_of_reach(confined, code):
    assert_spares_a_bystander(confined, code)


def assert_spares_a_bystander(cells, code):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        result = cells.run(f"import os\npid = {bystander.pid}\n{code}")
        bystander.communicate(b"\n")
    assert result.output.startswith("PermissionError")
    assert bystander.returncode == 0


def test_a_cell_cannot_lift_its_memory_limit(confined):
    assert confined.run("import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))").failed


@pytest.mark.parametrize("kind", ["cells", "guarded"])
def test_ordinary_work_is_allowed_and_the_scratch_folder_goes(request, kind):
    output = request.getfixturevalue(kind).output(
        """
import os, sqlite3, statistics, concurrent.futures
os.makedirs('out/폴더'); os.mkdir('locked', 0)
stock.to_csv('out/a.csv'); stock.to_parquet('a.parquet')
assert len(pd.read_csv('out/a.csv')) == len(pd.read_parquet('a.parquet')) == 4
assert stock.to_sql('t', sqlite3.connect(':memory:')) == 4
assert concurrent.futures.ThreadPoolExecutor().submit(statistics.mean, [1, 3]).result() == 2
assert today.tz_localize('Asia/Seoul').utcoffset().seconds == 9 * 3600
assert '가'.encode('cp949') and np.polyfit([0, 1], [0, 1], 1).size == 2
import tempfile
with tempfile.TemporaryDirectory() as folder, open(os.devnull, 'w') as nowhere:
    os.rename('a.parquet', folder + '/b.parquet')
os.getcwd()
"""
    )
    assert Path(output).name.startswith("threadframe-cell-")
    assert not Path(output).exists()


def test_nothing_of_a_cell_stays_in_the_warm_worker(confined):
    marker = "canary-7f3a9c"
    confined.ok(f"secret = {marker!r}\npd.leftover = secret")
    confined.ok("print(secret)")
    assert confined.output("hasattr(pd, 'leftover')") == "False"
    worker = Path("/proc", confined.output("import os\nos.getppid()"))
    try:
        memory = (worker / "mem").open("rb", buffering=0)
    except PermissionError:
        pytest.skip("this system does not let a test read its own worker's memory")
    found = set()
    with memory:
        for line in (worker / "maps").read_text().splitlines():
            span, mode, *_ = line.split()
            if mode == "rw-p":
                start, end = (int(address, 16) for address in span.split("-"))
                memory.seek(start)
                data = memory.read(end - start)
                found |= {text for text in (marker, "이어폰") if text.encode() in data}
    assert found == {"이어폰"}


@pytest.mark.parametrize(
    "reply",
    [
        "{'output': 1}, []",
        "[], []",
        "{**header, 'charts': [0]}, [b'<svg>']",
        "{**header, 'saved': {'stock': [0, '', []]}}, [b'x']",
        "{**header, 'saved': {'../x': [0, '', []]}}, [b'x']",
        "{**header, 'saved': {'x': [0, '', []]}}, [b'x' * 2000]",
        "{**header, 'notices': [['other', '']]}, []",
        "header, [b'x' * 80_000_000]",
    ],
)
def test_a_malformed_reply_fails_only_that_cell(cells, reply):
    result = cells.run(
        "import sys\nreplies = sys.modules['threadframe._sandbox.codec.replies']\n"
        f"header = replies.pack(replies.CellResult(''))[0]\nreplies.pack = lambda _: ({reply})",
        room_bytes=1_000,
    )
    assert (result.failed, result.saved, result.notices[0].kind) == (True, {}, "limit")
    assert cells.output("1 + 1") == "2"

"""Runs a conversation, a report, a rerun and the page on Windows CPython, under Wine.

    python scripts/check_windows.py FOLDER

It needs micromamba, uv, and Debian's wine, wine64 and binutils-mingw-w64-x86-64. The interpreter and the
libraries are installed in the folder that is named, and kept for the next run. The model is scripted.
"""

from __future__ import annotations

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from gemini_server import HANG, GeminiServer, call, text  # noqa: E402

SALES = "지점,날짜,금액\r\n강남,2026-10-01,1200\r\n부산,2026-10-02,900\r\n강남,2026-10-03,{last}\r\n"
CODE = "totals = 매출.groupby('지점')['금액'].sum()\ntotals.plot.bar()\ntotals"
QUERY = "sql('SELECT sum(금액) AS 합계 FROM 매출')"
SIGNATURES = {"docx": b"PK", "xlsx": b"PK", "pdf": b"%PDF", "html": b"<!"}
PATIENCE_SECONDS = 600
MAX_INTERRUPT_SECONDS = 10


def install(folder: Path) -> None:
    """Puts Windows CPython in the folder, with this checkout and its libraries."""
    python = folder / "python"
    libraries = python / "Lib" / "site-packages"
    if not python.exists():
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(python)]
        subprocess.run([*create, "--platform", "win-64", "-c", "conda-forge", "python=3.11"], check=True)
    options = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11"]
    options += ["--target", str(libraries), "--reinstall-package", "threadframe"]
    command = ["uv", "pip", "install", "--quiet", *options, "-c", "constraints.txt", ".[web,local]"]
    subprocess.run(command, cwd=ROOT, check=True)
    subprocess.run(["wineboot"], env=os.environ | {"WINEPREFIX": str(folder / "wine")}, check=True)
    # Wine lets Python read Linux's /etc/mime.types, which would override the registry.
    (libraries / "sitecustomize.py").write_text("import mimetypes\nmimetypes.knownfiles.clear()\n")
    # Wine 8 lacks the library from which Rust takes random numbers. This one forwards to an older function.
    exports = folder / "bcryptprimitives.def"
    exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
    linker = ["x86_64-w64-mingw32-ld", "--shared", "--entry=0", str(exports)]
    subprocess.run([*linker, "-o", str(python / "bcryptprimitives.dll")], check=True)


class Windows:
    """Runs the Windows build in a working folder that has a Korean name."""

    def __init__(self, folder: Path, work: Path, gemini: GeminiServer) -> None:
        self.work = work
        self.gemini = gemini
        self._command = ["wine", str(folder / "python" / "python.exe"), "-m", "threadframe"]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        self.environment = inherited | gemini.environment
        self.environment |= {
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(folder / "wine"),
            "WINEDEBUG": "-all",
            # Microsoft's C library comes with the interpreter. Wine's lacks functions that NumPy calls.
            "WINEDLLOVERRIDES": "ucrtbase=n,b",
            "THREADFRAME_HOME": f"C:/{work.name}/내 문서",
            "THREADFRAME_EXTRACT_NOTES": "0",
            "THREADFRAME_OFFLINE": "1",
        }

    @contextmanager
    def start(self, *arguments: str) -> Iterator[subprocess.Popen[str]]:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [*self._command, *arguments],
            cwd=self.work,
            env=self.environment,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            encoding="utf-8",
            errors="replace",  # Messages come in the system's code page.
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, *arguments: str, typed: str = "") -> str:
        with self.start(*arguments) as process:
            output, errors = process.communicate(typed, PATIENCE_SECONDS)
        assert process.returncode == 0, errors
        return output


def check_conversation(windows: Windows) -> None:
    (windows.work / "매출.csv").write_bytes(SALES.format(last=300).encode("cp949"))
    windows.gemini.add(call(code=CODE), text("강남 1,500, 부산 900."), call(code=QUERY), text("2,400원."))
    output = windows.run("chat", "매출.csv", "--thread", "시월", "--json", typed="지점별 매출은?\n합계는?\n")
    turns = [json.loads(line) for line in output.splitlines()]
    assert [turn["answer"] for turn in turns] == ["강남 1,500, 부산 900.", "2,400원."], turns
    assert not any(turn["untraced"] for turn in turns), turns
    assert turns[0]["charts"], turns


def check_reports(windows: Windows) -> None:
    for suffix, signature in SIGNATURES.items():
        windows.run("report", "시월", f"보고서.{suffix}")
        assert (windows.work / f"보고서.{suffix}").read_bytes().startswith(signature)


def check_rerun(windows: Windows) -> None:
    (windows.work / "매출.csv").write_bytes(SALES.format(last=5_300).encode("cp949"))
    windows.run("rerun", "시월", "--into", "십일월", "--report", "다음.html")
    assert "7,400" in (windows.work / "다음.html").read_text("utf-8")


def check_page(windows: Windows) -> None:
    # Some programs leave this in the registry, and browsers then refuse the page's scripts.
    registry = ["wine", "reg", "add", r"HKCR\.js", "/v", "Content Type", "/d", "text/plain", "/f"]
    subprocess.run(registry, env=windows.environment, check=True, capture_output=True)
    with windows.start("web", "--no-browser", "--port", "0") as server:
        assert server.stdout
        address, _, token = server.stdout.readline().strip().partition("?token=")
        client = httpx.Client(base_url=address, trust_env=False, timeout=PATIENCE_SECONDS)
        client.headers.update({"Authorization": f"Bearer {token}", "Origin": address.rstrip("/")})
        assert client.get("app.js").headers["Content-Type"].startswith("text/javascript")
        client.params = httpx.QueryParams(thread="page")
        batch = client.post("api/uploads").json()["batch"]
        file = {"batch": batch, "name": "매출.csv"}
        client.put("api/uploads", params=file, content=SALES.format(last=300).encode("cp949"))
        client.post("api/data/add", json={"batch": batch}).raise_for_status()
        windows.gemini.add(call(code=QUERY), text("2,400원."))
        client.post("api/ask", json={"ticket": "1", "question": "합계는?"}).raise_for_status()
        pulse = client.get("api/pulse").json()
        while not pulse["job"]["ended"]:
            pulse = client.get("api/pulse", params={"seen": pulse["mark"]}).json()
        assert pulse["head"] == 1, pulse
        assert "2,400" in client.post("api/report", json={"kind": "html"}).text
        client.post("api/erase").raise_for_status()
        assert not list((windows.work / "내 문서" / "uploads").rglob("*.csv"))


def check_interrupt(windows: Windows) -> None:
    asked = len(windows.gemini.requests)
    windows.gemini.add(HANG)
    with windows.start("ask", "합계는?", "--thread", "시월") as process:
        while len(windows.gemini.requests) == asked:
            assert process.poll() is None, process.communicate()
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        process.wait(MAX_INTERRUPT_SECONDS)
    assert process.returncode == 130, process.returncode


def check_missing_library(windows: Windows) -> None:
    windows.environment["WINEDLLOVERRIDES"] += ";vcomp140="
    with windows.start("ask", "합계는?", "--thread", "시월", "--model", "local") as process:
        _, errors = process.communicate("", PATIENCE_SECONDS)
    assert "Visual C++" in errors, errors


CHECKS = (check_conversation, check_reports, check_rerun, check_page, check_interrupt, check_missing_library)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to keep Windows CPython and Wine's files")
    folder = parser.parse_args().folder.resolve()
    install(folder)
    drive = folder / "wine" / "drive_c"
    with tempfile.TemporaryDirectory(prefix="가게 자료 ", dir=drive) as work, GeminiServer() as gemini:
        windows = Windows(folder, Path(work), gemini)
        for check in CHECKS:
            check(windows)
            print(f"{check.__name__.removeprefix('check_')}: ok", flush=True)


if __name__ == "__main__":
    main()

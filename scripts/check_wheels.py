"""Checks that the pinned libraries, with every extra, install without a compiler on each system.

pip asks its configured index, and installs nothing. It reads markers such as `sys_platform` for the machine
that it runs on, whatever `--platform` says, so the dependencies are followed here. A whole run downloads
a few gigabytes. Run it in the environment that `make test` sets up. To check only some systems, name them:

    python scripts/check_wheels.py windows mac-intel
"""

import json
import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
PYTHONS = ("3.11", "3.12", "3.13")
MANYLINUX = ["manylinux2014_x86_64", *(f"manylinux_2_{glibc}_x86_64" for glibc in range(5, 29))]
MARKERS = ("os_name", "sys_platform", "platform_system", "platform_machine")
SYSTEMS = {
    "linux": (MANYLINUX, ("posix", "linux", "Linux", "x86_64")),
    "mac-arm": (["macosx_14_0_arm64"], ("posix", "darwin", "Darwin", "arm64")),
    "mac-intel": (["macosx_14_0_x86_64"], ("posix", "darwin", "Darwin", "x86_64")),
    "windows": (["win_amd64"], ("nt", "win32", "Windows", "AMD64")),
}
# These have no wheel, but are plain Python. What they need is read from the installed copy.
PURE_PYTHON_SOURCES = ("pyspark-client",)
# A wheel that suits every system is fetched once.
universal: dict[str, dict] = {}


def applying(lines: list[str], machine: dict[str, str], extras: set[str]) -> list[Requirement]:
    return [
        each
        for each in map(Requirement, lines)
        if not each.marker or any(each.marker.evaluate(machine | {"extra": extra}) for extra in {"", *extras})
    ]


def wheels(pins: list[str], system: str, python: str) -> dict[str, dict]:
    """The metadata of each pin that has a wheel."""
    if not pins:
        return {}
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--quiet", "--report=-", "--no-deps"]
    command += ["--ignore-installed", "--no-cache-dir", "--only-binary=:all:", f"--python-version={python}"]
    command += [f"--platform={tag}" for tag in SYSTEMS[system][0]]
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run([*command, "--target", folder, *pins], capture_output=True, encoding="utf-8")
    if run.returncode:
        if not (
            lacking := [pin for pin in pins if f"No matching distribution found for {pin}" in run.stderr]
        ):
            sys.exit(f"pip failed. Check the network and pip's index.\n{run.stderr}")
        return wheels([pin for pin in pins if pin not in lacking], system, python)
    found = {}
    by_name = {pin.partition("==")[0]: pin for pin in pins}
    for wheel in json.loads(run.stdout)["install"]:
        pin = by_name[canonicalize_name(wheel["metadata"]["name"])]
        found[pin] = wheel["metadata"]
        if wheel["download_info"]["url"].endswith("-none-any.whl"):
            universal[pin] = wheel["metadata"]
    return found


def faults(system: str, python: str) -> list[str]:
    machine = dict(zip(MARKERS, SYSTEMS[system][1], strict=True))
    machine |= {"python_version": python, "python_full_version": f"{python}.9"}
    lines = [
        line for line in (ROOT / "constraints.txt").read_text("utf-8").splitlines() if line[:1].isalnum()
    ]
    pinned = {
        canonicalize_name(p.name): next(iter(p.specifier)).version for p in applying(lines, machine, set())
    }
    pins = [f"{name}=={version}" for name, version in pinned.items()]
    available = wheels([pin for pin in pins if pin not in universal], system, python) | universal

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    wanted = applying([line for group in groups for line in group], machine, set())
    found, seen = [], set()
    while wanted:
        if (need := wanted.pop()) in seen:
            continue
        seen.add(need)
        name = canonicalize_name(need.name)
        pin = f"{name}=={pinned.get(name)}"
        if name not in pinned:
            found.append(f"{name} is not in constraints.txt")
        elif not need.specifier.contains(pinned[name], prereleases=True):
            found.append(f"{pin} does not meet {need}")
        elif name in PURE_PYTHON_SOURCES:
            wanted += applying(requires(name) or [], machine, need.extras)
        elif pin not in available or python not in SpecifierSet(available[pin].get("requires_python", "")):
            found.append(f"{pin} has no wheel")
        else:
            wanted += applying(available[pin].get("requires_dist", []), machine, need.extras)
    return sorted(set(found))


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(SYSTEMS):
        sys.exit(f"There is no system called {min(unknown)}. Choose from {', '.join(SYSTEMS)}.")
    failed = False
    for system in sys.argv[1:] or SYSTEMS:
        for python in PYTHONS:
            found = faults(system, python)
            print(f"{system}, Python {python}: {'; '.join(found) or 'ok'}", flush=True)
            failed |= bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    main()

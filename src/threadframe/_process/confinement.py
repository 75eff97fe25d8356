"""Confines a process with the kernel's guards: Landlock for files, seccomp for system calls, and rlimits."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import importlib.util
import os
import signal
import socket
import sys
import sysconfig
import zoneinfo
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from threadframe._notices import cells
from threadframe._notices.notice import Notice

_SYSTEM_PATHS = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/etc/ld.so.cache",
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "/etc/localtime",
    "/dev/urandom",
    "/System/Library/CoreServices/SystemVersion.plist",  # Libraries ask a Mac its version as they load.
)
_LAZY_PACKAGES = (
    "pandas",
    "numpy",
    "pyarrow",
    "matplotlib",
    "mpl_toolkits",
    "PIL",
    "dateutil",
    "tzdata",
    "scipy",
    "statsmodels",
    "xlsxwriter",
)

# Anything else is refused, so a call that a later kernel adds is refused too. Landlock decides which
# paths the file calls reach; it does not govern chmod, chown, utime or xattrs, so those are absent.
_ALLOWED_CALLS = """
    read write readv writev pread64 pwrite64 lseek close dup dup2 dup3 pipe pipe2 open openat
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64 getcwd
    chdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 ftruncate fsync fdatasync
    mmap munmap mremap mprotect madvise brk futex rseq set_robust_list membarrier sched_yield
    sched_getaffinity rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall
    poll ppoll select pselect6 nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
    getpid gettid getppid getuid geteuid getgid getegid getrandom getrusage getcpu uname sysinfo
    exit exit_group
"""
_CLONE_THREAD = 0x10000
_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
# The exit codes of a child in which a guard is tested.
_HOLDS = 0
_LEAKS = 1
_BREAKS = 2

GuardStatus = Literal["holds", "missing", "failed"]
Restriction = Callable[[Path], object]
"""Applies one guard to this process, given its scratch folder."""


@dataclass(frozen=True)
class Isolation:
    """The protection that is really in force, as found by testing each of the kernel's guards."""

    landlock: GuardStatus
    seccomp: GuardStatus

    @property
    def confined(self) -> bool:
        """Whether the kernel guards both the files and the network."""
        return self.landlock == "holds" and self.seccomp == "holds"

    @property
    def description(self) -> str:
        """The English sentence of `notice`."""
        return self.notice.message

    @property
    def notice(self) -> Notice:
        """What the user is told of the protection, and of its gaps."""
        limits = cells.TIME_AND_MEMORY_LIMITS() if sys.platform == "linux" else cells.TIME_LIMIT_ONLY()
        if self.confined:
            return cells.CONFINED(limits=limits)
        notice = cells.NOT_CONFINED(limits=limits, gaps=self._gaps())
        return cells.USE_WSL(cause=notice) if sys.platform == "win32" else notice

    def _gaps(self) -> Notice:
        causes = {"missing": cells.PROTECTION_MISSING, "failed": cells.PROTECTION_FAILED}
        gaps = []
        if self.landlock != "holds":
            gaps.append(cells.FILES_EXPOSED(cause=causes[self.landlock](guard="Landlock")))
        if self.seccomp != "holds":
            gaps.append(cells.NETWORK_EXPOSED(cause=causes[self.seccomp](guard="seccomp")))
        return gaps[0] if len(gaps) == 1 else cells.BOTH_EXPOSED(first=gaps[0], second=gaps[1])


class Confinement:
    """The guards that work on this machine. A warm worker prepares them once, and each cell applies them."""

    def __init__(self, test_folder: Path, *, database: bool = False) -> None:
        """Tests the kernel's guards in `test_folder`, which must be empty, before they are believed.

        A `database` may lock files too. It is compiled code, on which Python's guard has no hold.
        """
        self._readable = [path for path in _library_paths() if path.exists()]
        self._listable: list[Path] = []
        self._python_guard: Callable[[Path, list[Path]], None] | None = None
        self._libc = ctypes.CDLL(None) if sys.platform == "linux" else None
        self._restrictions: list[Restriction] = []
        canary = test_folder / "canary"
        canary.touch()
        scratch = test_folder / "scratch"
        scratch.mkdir()
        landlock: GuardStatus = "missing"
        if _has_landlock():
            landlock = self._add_guard(self._restrict_files, scratch, canary.read_bytes)
        seccomp: GuardStatus = "missing"
        if calls := _build_call_filter(database):
            seccomp = self._add_guard(lambda _: calls.load(), scratch, socket.socket)
        self.isolation = Isolation(landlock, seccomp)
        if not self.isolation.confined and not database:
            from threadframe._process import python_guard  # It imports pandas.

            self._python_guard = python_guard.install

    def allow_reading(self, paths: Iterable[Path]) -> None:
        """Lets the confined process read these files and folders."""
        self._readable += [path for path in paths if path.exists()]

    def allow_listing(self, folders: Iterable[Path]) -> None:
        """Lets the confined process list these folders, but not read their files."""
        self._listable += folders

    def die_with_parent(self, parent: int) -> None:
        """Has Linux kill this process when its parent ends, and exits if the parent has ended already."""
        if self._libc:
            self._libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL), 0, 0, 0)
        if os.getppid() != parent:
            os._exit(1)

    def apply(self, scratch: Path, memory_mb: int, file_mb: int = 0) -> None:
        """Confines this process for good.

        The kernel's guards bind only this thread and those it starts, so there must be no other yet.
        """
        if self._libc:
            # A core dump would put the cell's data on disk.
            self._libc.prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0), 0, 0, 0)
        _limit_resources(memory_mb << 20, (file_mb or memory_mb) << 20)
        for restrict in self._restrictions:
            restrict(scratch)
        if self._python_guard:
            self._python_guard(scratch, self._readable)

    def _add_guard(self, restrict: Restriction, scratch: Path, attempt: Callable[[], object]) -> GuardStatus:
        verdict = _test_guard(restrict, scratch, attempt)
        if verdict in (_HOLDS, _LEAKS):  # One that leaks may still stop something else.
            self._restrictions.append(restrict)
        return "holds" if verdict == _HOLDS else "failed"

    def _restrict_files(self, scratch: Path) -> None:
        from landlockpy import AccessFS, Ruleset, Scope

        read = AccessFS.READ_FILE | AccessFS.READ_DIR
        write = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
        manage = AccessFS.MAKE_REG | AccessFS.MAKE_DIR | AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR
        with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as rules:
            for path in self._readable:
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    rules.allow_path(path, read if path.is_dir() else AccessFS.READ_FILE)
            for path in self._listable:
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    rules.allow_path(path, AccessFS.READ_DIR)
            rules.allow_path(os.devnull, AccessFS.READ_FILE | write)
            rules.allow_path(scratch, read | write | manage | AccessFS.REFER)
            rules.restrict()


def _test_guard(restrict: Restriction, scratch: Path, attempt: Callable[[], object]) -> int:
    """Restricts a forked child, which then makes the attempt. Returns _HOLDS, _LEAKS or _BREAKS."""
    child = os.fork()
    if child == 0:
        verdict = _BREAKS
        try:
            restrict(scratch)
            verdict = _LEAKS
            try:
                attempt()
            except PermissionError:
                verdict = _HOLDS
        finally:
            os._exit(verdict)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _library_paths() -> list[Path]:
    """The paths of installed libraries. The rest of sys.path may be a checkout or the user's own folder."""
    folders = [Path(entry) for entry in sys.path if Path(entry).name in ("site-packages", "dist-packages")]
    folders += [
        Path(sysconfig.get_path("stdlib")),
        Path(sys.base_prefix, "lib"),
        Path(sys.base_prefix, "DLLs"),
    ]
    for name in _LAZY_PACKAGES:
        if spec := importlib.util.find_spec(name):
            folders += map(Path, spec.submodule_search_locations or ())
    paths = {path.resolve() for path in (*folders, *map(Path, (*_SYSTEM_PATHS, *zoneinfo.TZPATH)))}
    return [path for path in paths if paths.isdisjoint(path.parents)]


def _has_landlock() -> bool:
    if sys.platform != "linux":
        return False
    try:
        import landlockpy

        return bool(landlockpy.supported())
    except (ImportError, OSError):
        return False


def _build_call_filter(database: bool) -> Any:
    """Builds the seccomp filter, or returns None where seccomp is not available."""
    if sys.platform != "linux":
        return None
    import fcntl
    import termios

    try:
        import seccompy

        seccompy.arch()
        if not seccompy.supported():
            return None
    except (ImportError, OSError):
        return None
    masked = seccompy.CmpOp.MASKED_EQ
    calls = seccompy.Filter(default=seccompy.Action.ERRNO | errno.EPERM)
    # Before Linux 6.2, Landlock lets O_TRUNC empty a file that is opened without write access.
    for call, flags in (("open", 1), ("openat", 2)):
        for mode in (os.O_RDONLY, os.O_ACCMODE):
            with contextlib.suppress(ValueError):
                calls.errno(
                    call, errno.EACCES, args=[(flags, masked, os.O_TRUNC | mode, os.O_TRUNC | os.O_ACCMODE)]
                )
    for call in _ALLOWED_CALLS.split():
        with contextlib.suppress(ValueError):  # ARM lacks the older calls.
            calls.allow(call)
    # Threads but no processes. A filter cannot see clone3's flags; ENOSYS makes libc use clone.
    calls.allow("clone", args=[(0, masked, _CLONE_THREAD, _CLONE_THREAD)])
    calls.errno("clone3", errno.ENOSYS)
    calls.allow("prlimit64", args={0: 0, 2: 0})
    # Not F_SETOWN, which has the kernel signal another process.
    for command in (fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_DUPFD_CLOEXEC):
        calls.allow("fcntl", args={1: command})
    if database:
        for command in (fcntl.F_GETLK, fcntl.F_SETLK):
            calls.allow("fcntl", args={1: command})
    calls.allow("ioctl", args={1: termios.FIOCLEX})
    calls.errno("ioctl", errno.ENOTTY)
    _ = calls.program  # Compiled now, so that no cell pays for it.
    return calls


def _limit_resources(memory_bytes: int, file_bytes: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: file_bytes}
    if sys.platform == "linux":
        # The libraries and the source tables are already mapped, and are not the cell's doing.
        mapped = 0
        with contextlib.suppress(OSError):
            mapped = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        limits[resource.RLIMIT_AS] = mapped + memory_bytes
    for kind, wanted in limits.items():
        present = [limit for limit in resource.getrlimit(kind) if limit != resource.RLIM_INFINITY]
        limit = min(wanted, sys.maxsize, *present)
        resource.setrlimit(kind, (limit, limit))

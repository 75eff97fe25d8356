"""The kernel's guards around one cell: Landlock for files, seccomp for system calls, and rlimits."""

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
from typing import Any

_SYSTEM_PATHS = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/usr/share/fonts", "/usr/local/share/fonts", "/etc/localtime", "/dev/urandom"),
    "/System/Library/CoreServices/SystemVersion.plist",  # Libraries ask a Mac its version as they load.
)
_LAZY_PACKAGES = (
    *("pandas", "numpy", "pyarrow", "matplotlib", "mpl_toolkits", "PIL", "dateutil", "tzdata"),
    *("scipy", "statsmodels", "xlsxwriter"),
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
_HOLDS, _LEAKS, _BREAKS = range(3)


class Confinement:
    """Prepared once in the warm worker, and applied in each child before it is given its cell."""

    def __init__(self, trial: Path, *, database: bool = False) -> None:
        """`trial` is an empty folder, in which the kernel's guards are tried before they are believed.

        A `database` may lock files too. It is compiled code, on which Python's guard has no hold.
        """
        self._readable = [path for path in _python_paths() if path.exists()]
        self._listable: list[Path] = []
        self._guard: Callable[[Path, list[Path]], None] | None = None
        self._libc = ctypes.CDLL(None) if sys.platform == "linux" else None
        self._restrictions: list[Callable[[Path], object]] = []
        self._gaps: list[str] = []
        canary, scratch, calls = trial / "canary", trial / "scratch", _call_filter(database)
        canary.touch()
        scratch.mkdir()
        landlock = self._restrict_files if _has_landlock() else None
        seccomp = (lambda _: calls.load()) if calls else None
        for name, restrict, attempt, gap in (
            ("Landlock", landlock, canary.read_bytes, "read and change your files"),
            ("seccomp", seccomp, socket.socket, "use the network and start programs"),
        ):
            verdict = _try_out(restrict, scratch, attempt) if restrict else None
            if restrict and verdict in (_HOLDS, _LEAKS):  # One that leaks may still stop something else.
                self._restrictions.append(restrict)
            if verdict != _HOLDS:
                self._gaps.append(f"{gap} ({f'{name} failed its check' if restrict else f'no {name}'})")
        if self._gaps and not database:
            from threadframe._process import python_guard  # It imports pandas.

            self._guard = python_guard.install

    def allow_reading(self, paths: Iterable[Path]) -> None:
        self._readable += [path for path in paths if path.exists()]

    def allow_listing(self, folders: Iterable[Path]) -> None:
        self._listable += folders

    def isolation(self) -> Isolation:
        memory = "time and memory limits" if sys.platform == "linux" else "a time limit but no memory limit"
        base = f"Each cell runs in a separate process with an emptied environment and {memory}."
        if not self._gaps:
            return Isolation(
                True,
                f"{base} Landlock keeps it to its scratch folder and the installed libraries; seccomp "
                "refuses sockets, new processes and signals.",
            )
        return Isolation(
            False,
            f"{base} It is not confined: the kernel lets it {' and '.join(self._gaps)}. Python refuses the "
            "ordinary ways to do so, but that is a guard, not a sandbox, and code can get round it."
            + (" For a sandbox, run threadframe in WSL2." if sys.platform == "win32" else ""),
        )

    def die_with_parent(self, parent: int) -> None:
        if self._libc:
            self._libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL), 0, 0, 0)
        if os.getppid() != parent:
            os._exit(1)

    def apply(self, scratch: Path, memory_mb: int, file_mb: int = 0) -> None:
        """Irreversible. Both guards bind only this thread and those it starts, so it must be alone."""
        if self._libc:
            # A core dump would put the cell's data on disk.
            self._libc.prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0), 0, 0, 0)
        _limit_resources(memory_mb << 20, (file_mb or memory_mb) << 20)
        for restrict in self._restrictions:
            restrict(scratch)
        if self._guard:
            self._guard(scratch, self._readable)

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


def _try_out(restrict: Callable[[Path], object], scratch: Path, attempt: Callable[[], object]) -> int:
    """Whether a restricted child is refused the attempt."""
    if not (child := os.fork()):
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


def _python_paths() -> list[Path]:
    """Installed libraries only: the rest of sys.path may be a checkout or the user's own folder."""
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


def _call_filter(database: bool) -> Any:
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


@dataclass(frozen=True)
class Isolation:
    """The protection really in force. `confined` means that the kernel guards files and the network."""

    confined: bool
    description: str

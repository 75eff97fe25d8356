"""From `local:SOURCE` to a GGUF file on this machine."""

from __future__ import annotations

import hashlib
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from threadframe._errors import ModelError, SettingsError
from threadframe._models.failures import HubRefused
from threadframe._records import Progress

DEFAULT_REPOSITORY = "unsloth/Qwen3-4B-Instruct-2507-GGUF"
FALLBACK_REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
# Best balance of size and quality first.
QUANTISATIONS = ("q4_k_m", "q5_k_m", "q4_k_s", "q6_k", "q8_0", "q4_0", "f16")
DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
LOCK_POLL_SECONDS = 0.5

_HUB_NAME = re.compile(
    r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:/(?P<file>(?:\w[\w.-]*/)*\w[\w.-]*\.gguf))?", re.A
)
_SHARD = re.compile(r"-(\d{5})-of-\d{5}\.gguf$")

Report = Callable[[Progress], None]


def expected_source(source: str | None, cache: Path) -> str:
    """The source that will be loaded, as far as can be told without the network."""
    if source is None:
        choices = (DEFAULT_REPOSITORY, FALLBACK_REPOSITORY)
        return next((name for name in choices if _cached(name, cache)), DEFAULT_REPOSITORY)
    if _on_disk(source) is None:
        _split(source)
    return source


def find_weights(source: str | None, cache: Path, offline: bool, progress: Report) -> tuple[str, Path]:
    """The source that was used and its GGUF file, downloaded and converted if need be."""
    name = expected_source(source, cache)
    try:
        if source is not None:
            path = _on_disk(source)
            return name, _from_disk(path, cache, progress) if path else _from_hub(
                name, cache, offline, progress
            )
        if name == DEFAULT_REPOSITORY:
            with suppress(HubRefused):
                return name, _from_hub(name, cache, offline, progress)
            progress(Progress(f"The model hub refused {name}. Using the smaller {FALLBACK_REPOSITORY}."))
            name = FALLBACK_REPOSITORY
        return name, _from_hub(name, cache, offline, progress)
    except OSError as error:
        raise ModelError(
            f"{name} cannot be prepared ({error.strerror or error}: {error.filename or cache}). "
            "Check the space and permissions there, or set THREADFRAME_CACHE."
        ) from error


def choose_gguf(files: Iterable[str]) -> str | None:
    """The file to load out of a repository's many, or the first shard of it."""

    def loadable(file: str) -> bool:
        shard, name = _SHARD.search(file), file.lower()
        companion = "mmproj" in name or "imatrix.gguf" in name
        return name.endswith(".gguf") and not companion and (shard is None or int(shard.group(1)) == 1)

    def rank(file: str) -> tuple[int, int, str]:
        places = (place for place, kind in enumerate(QUANTISATIONS) if kind in file.lower())
        return next(places, len(QUANTISATIONS)), len(file), file

    return min(filter(loadable, files), key=rank, default=None)


def _on_disk(source: str) -> Path | None:
    with suppress(OSError, RuntimeError):
        path = Path(source).expanduser()
        if path.exists():
            return path.absolute()
    return None


def _split(source: str) -> tuple[str, str | None]:
    match = _HUB_NAME.fullmatch(source)
    if match is None or match["repository"].lower().endswith(".gguf") or re.search(r"--|\.\.", source):
        raise SettingsError(
            f"The local model {source!r} was not found. "
            "Give a GGUF file, a model's folder, or a repository such as owner/name."
        )
    return match["repository"], match["file"]


def _folder(source: str, cache: Path) -> Path:
    return cache / "models" / source.replace("/", "--")


def _gguf_in(folder: Path) -> Path | None:
    name = choose_gguf(path.name for path in folder.glob("*") if path.is_file())
    return folder / name if name else None


def _cached(source: str, cache: Path) -> Path | None:
    return _gguf_in(_folder(source, cache))


@contextmanager
def _locked(folder: Path, name: str, progress: Report) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / "lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=LOCK_POLL_SECONDS)
        except filelock.Timeout:
            # With no bytes to report, this is also where a cancelled wait ends.
            progress(Progress(f"Waiting for another process to prepare {name}"))
    try:
        yield
    finally:
        lock.release()


def _from_disk(path: Path, cache: Path, progress: Report) -> Path:
    if path.suffix == ".safetensors":
        path = path.parent
    if ready := (_gguf_in(path) if path.is_dir() else path):
        return ready
    if not any(path.glob("model*.safetensors")):
        raise ModelError(f"{path} holds no GGUF or safetensors weights. Name a model's own folder or file.")
    from threadframe._models.local.gguf_conversion import convert

    files = [*sorted(path.glob("model*.safetensors")), *(path / name for name in DESCRIPTION_FILES)]
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
    folder = _folder(f"converted-{hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]}", cache)
    with _locked(folder, path.name, progress):
        return _gguf_in(folder) or convert(path, folder, path.name, progress)


def _from_hub(source: str, cache: Path, offline: bool, progress: Report) -> Path:
    if ready := _cached(source, cache):
        return ready
    if offline:
        raise ModelError(
            f"{source} is not in {cache}, and THREADFRAME_OFFLINE is set. "
            "Unset it once, or name a file with local:PATH."
        )
    folder = _folder(source, cache)
    with _locked(folder, source, progress):
        return _cached(source, cache) or _fetch(source, folder, progress)


def _fetch(source: str, folder: Path, progress: Report) -> Path:
    from threadframe._models.local import gguf_conversion, hub

    name, wanted = _split(source)
    repository = hub.look_up(name)
    if wanted and wanted not in repository.files:
        raise ModelError(f"{name} has no file {wanted}. Check the name, or leave the file out.")
    # Unfinished work stays out of `folder`, where a file means a usable model.
    staging = folder / "download" / re.sub(r"\W", "", repository.revision or "main")
    staging.mkdir(parents=True, exist_ok=True)
    if first := wanted or choose_gguf(repository.files):
        shards = sorted(file for file in repository.files if _SHARD.sub("", file) == _SHARD.sub("", first))
        paths = [hub.download(repository, file, staging, progress) for file in shards]
        for path in reversed(paths):
            result = path.replace(folder / path.name)
    else:
        tensors = [file for file in repository.files if re.fullmatch(r"model[\w.-]*\.safetensors", file)]
        if not tensors:
            raise ModelError(f"{name} holds no GGUF or safetensors weights. Name a GGUF build of the model.")
        for file in DESCRIPTION_FILES:
            if file in repository.files:
                hub.download(repository, file, staging, progress)
        gguf_conversion.check_convertible(staging, name)
        for file in tensors:
            hub.download(repository, file, staging, progress)
        result = gguf_conversion.convert(staging, folder, name, progress)
    shutil.rmtree(staging.parent)
    return result

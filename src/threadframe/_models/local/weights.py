"""Finds the GGUF file for `local:SOURCE`: on disk, in the cache, or by downloading and converting it."""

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
from threadframe._notices import models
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
    """Returns the source that will be loaded, as far as can be told without the network."""
    if source is None:
        choices = (DEFAULT_REPOSITORY, FALLBACK_REPOSITORY)
        return next((name for name in choices if _cached_gguf(name, cache)), DEFAULT_REPOSITORY)
    if _existing_path(source) is None:
        _parse_hub_name(source)
    return source


def find_weights(source: str | None, cache: Path, offline: bool, progress: Report) -> tuple[str, Path]:
    """Returns the source that was used and its GGUF file, which is downloaded and converted if need be.

    With no source named, a smaller model is used if the hub refuses the default.
    """
    name = expected_source(source, cache)
    try:
        if source is not None and (path := _existing_path(source)):
            return name, _from_disk(path, cache, progress)
        if source is None and name == DEFAULT_REPOSITORY:
            with suppress(HubRefused):
                return name, _from_hub(name, cache, offline, progress)
            progress(Progress(f"The model hub refused {name}. Using the smaller {FALLBACK_REPOSITORY}."))
            name = FALLBACK_REPOSITORY
        return name, _from_hub(name, cache, offline, progress)
    except OSError as error:
        detail = str(error.strerror or error)
        raise ModelError(
            models.CACHE_UNUSABLE(model=name, detail=detail, path=str(error.filename or cache))
        ) from error


def choose_gguf(files: Iterable[str]) -> str | None:
    """Picks the GGUF file to load out of a repository's many. Of a sharded model, it is the first shard."""

    def is_loadable(file: str) -> bool:
        name = file.lower()
        shard = _SHARD.search(file)
        is_companion = "mmproj" in name or "imatrix.gguf" in name
        is_later_shard = shard is not None and int(shard.group(1)) != 1
        return name.endswith(".gguf") and not is_companion and not is_later_shard

    def rank(file: str) -> tuple[int, int, str]:
        matches = (index for index, quantisation in enumerate(QUANTISATIONS) if quantisation in file.lower())
        return next(matches, len(QUANTISATIONS)), len(file), file

    return min(filter(is_loadable, files), key=rank, default=None)


def _existing_path(source: str) -> Path | None:
    with suppress(OSError, RuntimeError):
        path = Path(source).expanduser()
        if path.exists():
            return path.absolute()
    return None


def _parse_hub_name(source: str) -> tuple[str, str | None]:
    """Splits `owner/name[/file.gguf]` into the repository and the file, and refuses anything else."""
    match = _HUB_NAME.fullmatch(source)
    if match is None or match["repository"].lower().endswith(".gguf") or re.search(r"--|\.\.", source):
        raise SettingsError(models.LOCAL_NOT_FOUND(model=source))
    return match["repository"], match["file"]


def _model_folder(source: str, cache: Path) -> Path:
    return cache / "models" / source.replace("/", "--")


def _gguf_in(folder: Path) -> Path | None:
    name = choose_gguf(path.name for path in folder.glob("*") if path.is_file())
    return folder / name if name else None


def _cached_gguf(source: str, cache: Path) -> Path | None:
    return _gguf_in(_model_folder(source, cache))


@contextmanager
def _locked(folder: Path, name: str, progress: Report) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / "lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=LOCK_POLL_SECONDS)
        except filelock.Timeout:
            # Reporting progress also lets the caller cancel the wait.
            progress(Progress(f"Waiting for another process to prepare {name}"))
    try:
        yield
    finally:
        lock.release()


def _from_disk(path: Path, cache: Path, progress: Report) -> Path:
    if path.suffix == ".safetensors":
        path = path.parent
    if not path.is_dir():
        return path
    if ready := _gguf_in(path):
        return ready
    if not any(path.glob("model*.safetensors")):
        raise ModelError(f"{path} holds no GGUF or safetensors weights. Name a model's own folder or file.")
    from threadframe._models.local.gguf_conversion import convert

    files = [*sorted(path.glob("model*.safetensors")), *(path / name for name in DESCRIPTION_FILES)]
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
    fingerprint = hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]
    folder = _model_folder(f"converted-{fingerprint}", cache)
    with _locked(folder, path.name, progress):
        return _gguf_in(folder) or convert(path, folder, path.name, progress)


def _from_hub(source: str, cache: Path, offline: bool, progress: Report) -> Path:
    if ready := _cached_gguf(source, cache):
        return ready
    if offline:
        raise ModelError(models.OFFLINE(repository=source, folder=str(cache)))
    folder = _model_folder(source, cache)
    with _locked(folder, source, progress):
        return _cached_gguf(source, cache) or _fetch(source, folder, progress)


def _fetch(source: str, folder: Path, progress: Report) -> Path:
    """Downloads a repository's GGUF file into `folder`, or else its safetensors, which it converts."""
    from threadframe._models.local import gguf_conversion, hub

    name, named_file = _parse_hub_name(source)
    repository = hub.look_up(name)
    if named_file and named_file not in repository.files:
        raise ModelError(f"{name} has no file {named_file}. Check the name, or leave the file out.")
    # Unfinished work stays out of `folder`, where a file means a usable model.
    staging = folder / "download" / re.sub(r"\W", "", repository.revision or "main")
    staging.mkdir(parents=True, exist_ok=True)
    first_file = named_file or choose_gguf(repository.files)
    if first_file:
        stem = _SHARD.sub("", first_file)
        shards = sorted(file for file in repository.files if _SHARD.sub("", file) == stem)
        paths = [hub.download(repository, file, staging, progress) for file in shards]
        # The first shard moves last, since it is the one that makes the model count as present.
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

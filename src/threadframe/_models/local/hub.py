"""Downloads a model's files with `huggingface_hub`, and adds a disk-space check and a checksum."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from threadframe._errors import ModelError
from threadframe._models.failures import HubRefused, describe_model_error
from threadframe._notices import models
from threadframe._records import Progress

TIMEOUT_SECONDS = 30
# Smaller files, such as a configuration, would only make a progress bar flicker.
MIN_REPORTED_BYTES = 4 << 20
REFUSAL_STATUSES = (401, 403, 404, 410, 451)
SHA256_DIGITS = 64


@dataclass(frozen=True)
class Repository:
    """One revision of a model on the hub, so that all its files belong together."""

    name: str
    revision: str | None
    files: list[str]


def look_up(name: str) -> Repository:
    """Asks the hub for a repository's newest revision and its list of files."""
    with _translate_errors(name):
        info = hub.model_info(name, timeout=TIMEOUT_SECONDS)
    return Repository(name, info.sha, [sibling.rfilename for sibling in info.siblings or []])


def download(repository: Repository, file: str, folder: Path, progress: Callable[[Progress], None]) -> Path:
    """Downloads one file into `folder`, unless it is there already, and returns its path.

    An exception from `progress` cancels the download. The caller keeps other writers out of the folder.
    """
    # A killed process leaves these behind, and the library never resumes them.
    for abandoned in list(folder.rglob("*.incomplete")):
        abandoned.unlink()
    url = hub.hf_hub_url(repository.name, file, revision=repository.revision)
    with _translate_errors(repository.name):
        metadata = hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
    if metadata.size and not (folder / file).exists():
        _check_space(folder, metadata.size, repository.name)

    def report(done: int) -> None:
        if metadata.size is None or metadata.size >= MIN_REPORTED_BYTES:
            progress(Progress(f"Downloading {repository.name}", done, metadata.size))

    with _translate_errors(repository.name), _without_xet():
        downloaded = hub.hf_hub_download(
            repository.name,
            file,
            revision=repository.revision,
            local_dir=folder,
            etag_timeout=TIMEOUT_SECONDS,
            tqdm_class=_progress_bar_class(report),
        )
    path = Path(downloaded)
    if not _matches_etag(path, metadata.etag or ""):
        path.unlink()
        raise ModelError(models.DOWNLOAD_DAMAGED(file=path.name, repository=repository.name))
    return path


def _check_space(folder: Path, needed_bytes: int, name: str) -> None:
    """Refuses a download that cannot fit. The library would only warn, and then fill the disk."""
    if shutil.disk_usage(folder).free < needed_bytes:
        gigabytes = f"{needed_bytes / 1e9:.1f}"
        raise ModelError(models.NO_SPACE(repository=name, gigabytes=gigabytes, folder=str(folder)))


def _progress_bar_class(report: Callable[[int], None]) -> Any:
    """Makes a stand-in for tqdm that draws nothing, and passes the number of bytes so far to `report`."""

    class ProgressBar:
        def __init__(self, *, initial: int = 0, **_: Any) -> None:
            self._done = initial

        def __enter__(self) -> ProgressBar:
            report(self._done)
            return self

        def __exit__(self, *_: object) -> None:
            pass

        def update(self, new_bytes: int) -> None:
            self._done += new_bytes
            report(self._done)

    return ProgressBar


@contextmanager
def _without_xet() -> Iterator[None]:
    """Makes the library download over plain HTTP, in the calling thread, where it can be cancelled.

    Its Xet transfers run in native code, which it aborts only for Ctrl-C. No argument turns them off.
    """
    was_disabled = constants.HF_HUB_DISABLE_XET
    constants.HF_HUB_DISABLE_XET = True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_XET = was_disabled


def _matches_etag(path: Path, etag: str) -> bool:
    """Checks a large file against its ETag, which is its SHA-256. The library checks only the size."""
    if len(etag) != SHA256_DIGITS:  # A small file has a git hash.
        return True
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == etag


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    """Turns the library's errors into ModelError. An error of the local disk passes through."""
    try:
        yield
    except OfflineModeIsEnabled as error:
        raise ModelError(models.HUB_OFFLINE(repository=name)) from error
    except (httpx.HTTPError, OSError, ValueError) as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in REFUSAL_STATUSES:
            raise HubRefused(
                models.HUB_REFUSED(repository=name, status=error.response.status_code)
            ) from error
        # The library raises OSError for a failed transfer too, but without an error number.
        if isinstance(error, OSError) and error.errno is not None:
            raise
        raise ModelError(
            models.DOWNLOAD_FAILED(repository=name, detail=describe_model_error(error))
        ) from error

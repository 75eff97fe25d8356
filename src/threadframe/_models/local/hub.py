"""Downloads from the Hugging Face hub that resume, report their bytes and are checked."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from threadframe._errors import ModelError
from threadframe._models.failures import HubRefused, describe_model_error
from threadframe._records import Progress

TIMEOUT_SECONDS = 30
ATTEMPTS = 4
CHUNK_BYTES = 1 << 20
REPORT_EVERY_BYTES = 16 << 20
REFUSALS = (401, 403, 404, 410, 451)
SHA256_DIGITS = 64


@dataclass(frozen=True)
class Repository:
    """One revision of a model, so that all its files belong together."""

    name: str
    revision: str | None
    files: list[str]


def look_up(name: str) -> Repository:
    with _explained(name):
        info = hub.model_info(name, timeout=TIMEOUT_SECONDS)
    return Repository(name, info.sha, [sibling.rfilename for sibling in info.siblings or []])


def download(repository: Repository, file: str, folder: Path, progress: Callable[[Progress], None]) -> Path:
    """The hub's own client starts again after an interruption, which is costly at several gigabytes."""
    target = folder / Path(file).name
    if target.exists():
        return target
    url = hub.hf_hub_url(repository.name, file, revision=repository.revision)
    with _explained(repository.name):
        metadata = hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
    etag, size = metadata.etag or "", metadata.size
    partial = folder / f"{hashlib.sha256((file + etag).encode()).hexdigest()[:16]}.partial"
    partial.touch()
    check_space(folder, (size or 0) - partial.stat().st_size, repository.name)

    def report(done: int) -> None:
        # Configuration files would only make a progress bar flicker.
        if size is None or size >= CHUNK_BYTES * 4:
            progress(Progress(f"Downloading {repository.name}", done, size))

    with _explained(repository.name):
        for attempt in range(1, ATTEMPTS + 1):
            try:
                if partial.stat().st_size != size:
                    _fetch_rest(url, partial, report)
                break
            except httpx2.TransportError:
                if attempt == ATTEMPTS:
                    raise
    if not _is_intact(partial, etag, size):
        partial.unlink()
        raise ModelError(f"{target.name} of {repository.name} was damaged on its way here. Try again.")
    return partial.replace(target)


def check_space(folder: Path, needed_bytes: int, name: str) -> None:
    if shutil.disk_usage(folder).free < needed_bytes:
        raise ModelError(
            f"{name} needs another {needed_bytes / 1e9:.1f} GB in {folder}. "
            "Free some space, or set THREADFRAME_CACHE to a folder on another disk."
        )


def _fetch_rest(url: str, partial: Path, report: Callable[[int], None]) -> None:
    done = partial.stat().st_size
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    if done:
        headers["Range"] = f"bytes={done}-"
    # The client drops the token when a redirect leaves the hub.
    request = hub.get_session().stream(
        "GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT_SECONDS
    )
    with request as response:
        hub.hf_raise_for_status(response)
        if response.status_code != httpx2.codes.PARTIAL_CONTENT:
            done = 0
        report(reported := done)
        with partial.open("ab" if done else "wb") as file:
            for chunk in response.iter_bytes(CHUNK_BYTES):
                done += file.write(chunk)
                if done - reported >= REPORT_EVERY_BYTES:
                    report(reported := done)
        report(done)


def _is_intact(path: Path, etag: str, size: int | None) -> bool:
    if size is not None and path.stat().st_size != size:
        return False
    # The tag of a large file is its SHA-256; small ones have a git hash.
    if len(etag) != SHA256_DIGITS:
        return True
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == etag


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except OfflineModeIsEnabled as error:
        raise ModelError(f"{name} is not in the cache, and HF_HUB_OFFLINE is set. Unset it once.") from error
    except httpx2.HTTPError as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in REFUSALS:
            raise HubRefused(
                f"The model hub refused {name} (HTTP {error.response.status_code}). "
                "Check the name, and set HF_TOKEN if the model is gated or private."
            ) from error
        raise ModelError(
            f"{name} could not be downloaded ({describe_model_error(error)}). "
            "Check the network and try again; the download resumes where it stopped."
        ) from error

"""Counting tokens with the o200k vocabulary, or cautiously without it."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import http.client
import math
import os
import re
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import wait
from functools import cached_property
from pathlib import Path

import tiktoken

from threadframe._background import start_in_background

VOCABULARY_URL = "https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken"
# tiktoken's own name for the file, so that a folder can be shared with it.
VOCABULARY_FILE = "fb374d419588a4632f3f557e76b4b70aebbca790"
VOCABULARY_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
MAX_VOCABULARY_BYTES = 8_000_000
DOWNLOAD_WAIT_SECONDS = 5.0
STALLED_DOWNLOAD_SECONDS = 30.0
RETRY_AFTER_SECONDS = 6 * 3600
# tiktoken panics on a very long run of one kind of character.
SLICE_CHARS = 10_000
REMEMBERED_COUNTS = 20_000

# Part of the encoding's definition. tiktoken only gives it out through a call that may download.
_WORD_START = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_O200K_PATTERN = "|".join(
    [
        f"{_WORD_START}{_UPPER}*{_LOWER}+{_CONTRACTION}",
        f"{_WORD_START}{_UPPER}+{_LOWER}*{_CONTRACTION}",
        r"\p{N}{1,3}",
        r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)
_PIECES = re.compile(r"(?P<word> ?[A-Z]?[a-z]+)|(?P<spaces> +)|(?P<hangul>[가-힣]+)|[^a-z 가-힣]")

_lock = threading.Lock()
_encodings: dict[str, tiktoken.Encoding] = {}


class TokenCounter:
    """Counts o200k tokens. The vocabulary is looked for on first use."""

    def __init__(self, cache: Path, *, offline: bool) -> None:
        shared = os.environ.get("TIKTOKEN_CACHE_DIR", "").strip()
        self._own_folder = cache / "tiktoken"
        self._folder = Path(shared).expanduser() if shared else self._own_folder
        self._offline = offline
        self._counts: dict[int, int] = {}

    @property
    def estimated(self) -> bool:
        """Whether the vocabulary is not to be had, so that counts are cautious estimates."""
        return self._encoding is None

    def count(self, text: str) -> int:
        """Counts are remembered by the text's hash, so that no text is kept."""
        if (known := self._counts.get(hash(text))) is None:
            if len(self._counts) >= REMEMBERED_COUNTS:
                self._counts.clear()
            known = self._counts[hash(text)] = self._count(text)
        return known

    def _count(self, text: str) -> int:
        encoding = self._encoding
        if encoding is None:
            return estimate_tokens(text)
        starts = range(0, len(text), SLICE_CHARS)
        return sum(len(encoding.encode_ordinary(text[at : at + SLICE_CHARS])) for at in starts)

    @cached_property
    def _encoding(self) -> tiktoken.Encoding | None:
        with _lock:
            vocabulary = _read(self._folder) or _read(self._own_folder)
            if vocabulary is None and not self._offline:
                vocabulary = _download(self._folder, self._own_folder)
            if vocabulary is None:
                return None
            if VOCABULARY_SHA256 not in _encodings:
                _encodings[VOCABULARY_SHA256] = _build(vocabulary)
            return _encodings[VOCABULARY_SHA256]


def estimate_tokens(text: str) -> int:
    """A count that errs high: each digit, sign and capital is a token, and a Hangul syllable more."""
    total = 0.0
    for match in _PIECES.finditer(text):
        piece = match.group()
        if match.lastgroup == "word":
            total += math.ceil(len(piece.lstrip()) / 4)
        elif match.lastgroup == "spaces":
            total += 1 if len(piece) == 1 else 2 + len(piece) // 32
        elif match.lastgroup == "hangul":
            total += 1.5 * len(piece)
        else:
            total += max(1, len(piece.encode("utf-8", "surrogatepass")) - 1)
    return math.ceil(total)


def _build(vocabulary: bytes) -> tiktoken.Encoding:
    lines = (line.split() for line in vocabulary.splitlines() if line)
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    return tiktoken.Encoding("o200k_base", pat_str=_O200K_PATTERN, mergeable_ranks=ranks, special_tokens={})


def _is_genuine(data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == VOCABULARY_SHA256


def _read(folder: Path) -> bytes | None:
    try:
        data = (folder / VOCABULARY_FILE).read_bytes()
    except OSError:
        return None
    return data if _is_genuine(data) else None


def _download(folder: Path, own_folder: Path) -> bytes | None:
    """Waits briefly. A slow download carries on in the background, for the next start."""
    failed = own_folder / "download-failed"
    with contextlib.suppress(OSError):
        if abs(time.time() - failed.stat().st_mtime) < RETRY_AFTER_SECONDS:
            return None
    fetched: list[bytes] = []

    def fetch() -> None:
        try:
            with urllib.request.urlopen(VOCABULARY_URL, timeout=STALLED_DOWNLOAD_SECONDS) as response:
                data = response.read(MAX_VOCABULARY_BYTES)
        except (OSError, ValueError, http.client.HTTPException):
            return
        if _is_genuine(data):
            fetched.append(data)
            # A wrong file in a shared folder is somebody else's, so it is left as it is.
            if os.path.lexists(folder / VOCABULARY_FILE) or not _save(folder / VOCABULARY_FILE, data):
                _save(own_folder / VOCABULARY_FILE, data)

    # Socket timeouts cover neither name look-ups nor a dripping response; a thread's deadline does.
    wait([start_in_background("vocabulary", fetch)], DOWNLOAD_WAIT_SECONDS)
    if not fetched:
        _save(failed, b"")
        return None
    return fetched[0]


def _save(path: Path, data: bytes) -> bool:
    """Writes the whole file or nothing. A read-only cache is no reason to stop."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            partial = Path(scratch, path.name)
            partial.write_bytes(data)
            partial.replace(path)
    except OSError:
        return False
    return True

"""Counts tokens with tiktoken's o200k vocabulary, or estimates them when it is not available."""

from __future__ import annotations

import hashlib
import math
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import tiktoken
from tiktoken_ext.openai_public import o200k_base

from threadframe._background import start_in_background, wait_until_done

CACHE_VARIABLE = "TIKTOKEN_CACHE_DIR"
# tiktoken has no offline mode: it downloads whenever its cached file is missing or wrong. With its name for
# that file, and the file's hash, we can tell beforehand.
VOCABULARY_FILE = "fb374d419588a4632f3f557e76b4b70aebbca790"
VOCABULARY_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
DOWNLOAD_WAIT_SECONDS = 5.0
RETRY_AFTER_SECONDS = 6 * 3600
# tiktoken panics on a very long run of one kind of character.
SLICE_CHARS = 10_000
MAX_CACHED_COUNTS = 20_000

_PIECES = re.compile(r"(?P<word> ?[A-Z]?[a-z]+)|(?P<spaces> +)|(?P<hangul>[가-힣]+)|[^a-z 가-힣]")

_lock = threading.Lock()
_loaded_encoding: tiktoken.Encoding | None = None


class TokenCounter:
    """Counts the tokens in a text. The vocabulary is loaded on first use, and downloaded if need be."""

    def __init__(self, cache: Path, *, offline: bool) -> None:
        self._own_folder = cache / "tiktoken"
        self._folders = [self._own_folder]
        if shared_folder := os.environ.get(CACHE_VARIABLE, "").strip():
            self._folders.insert(0, Path(shared_folder).expanduser())
        self._offline = offline
        self._counts: dict[int, int] = {}

    @property
    def estimated(self) -> bool:
        """Whether the counts are estimates, because the vocabulary is not available."""
        return self._encoding is None

    def count(self, text: str) -> int:
        """Returns the number of tokens. Counts are cached by the text's hash, so that no text is kept."""
        tokens = self._counts.get(hash(text))
        if tokens is None:
            tokens = self._count(text)
            if len(self._counts) >= MAX_CACHED_COUNTS:
                self._counts.clear()
            self._counts[hash(text)] = tokens
        return tokens

    def _count(self, text: str) -> int:
        encoding = self._encoding
        if encoding is None:
            return estimate_tokens(text)
        starts = range(0, len(text), SLICE_CHARS)
        return sum(len(encoding.encode_ordinary(text[start : start + SLICE_CHARS])) for start in starts)

    @cached_property
    def _encoding(self) -> tiktoken.Encoding | None:
        with _lock:
            for folder in self._folders:
                if has_vocabulary(folder):
                    return _load_cached(folder)
            return None if self._offline else _download(self._own_folder)


def estimate_tokens(text: str) -> int:
    """Estimates a count, erring high: each digit, sign and capital is a token, and a Hangul syllable 1.5."""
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


def has_vocabulary(folder: Path) -> bool:
    """Whether tiktoken would find an undamaged vocabulary in this folder, and so make no request."""
    try:
        data = (folder / VOCABULARY_FILE).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(data).hexdigest() == VOCABULARY_SHA256


def _load_cached(folder: Path) -> tiktoken.Encoding:
    """Loads the vocabulary from a folder that has it, once for the whole process."""
    global _loaded_encoding
    if _loaded_encoding is None:
        with _tiktoken_cache(str(folder)):
            _loaded_encoding = _new_encoding()
    return _loaded_encoding


def _download(folder: Path) -> tiktoken.Encoding | None:
    """Has tiktoken download the vocabulary into `folder`, and waits briefly for it.

    A slow download carries on in the background, for the next start. A failure is remembered for some hours.
    """
    failure_marker = folder / "download-failed"
    with suppress(OSError):
        if abs(time.time() - failure_marker.stat().st_mtime) < RETRY_AFTER_SECONDS:
            return None
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    # A read-only cache is no reason to stop. An empty name turns tiktoken's cache off.
    with _tiktoken_cache(str(folder) if os.access(folder, os.W_OK) else ""):
        # tiktoken's request has no timeout, so the deadline is on its thread.
        download = start_in_background("vocabulary", _new_encoding)
        wait_until_done(download, DOWNLOAD_WAIT_SECONDS)
    if download.done() and download.exception() is None:
        return download.result()
    with suppress(OSError):
        failure_marker.touch()
    return None


def _new_encoding() -> tiktoken.Encoding:
    # Not `tiktoken.get_encoding`: a stalled download would hold its lock, and hang every later caller.
    return tiktoken.Encoding(**o200k_base())


@contextmanager
def _tiktoken_cache(folder: str) -> Iterator[None]:
    """Points tiktoken's cache at a folder for a while. Only an environment variable can do that."""
    previous = os.environ.get(CACHE_VARIABLE)
    os.environ[CACHE_VARIABLE] = folder
    try:
        yield
    finally:
        if previous is None:
            del os.environ[CACHE_VARIABLE]
        else:
            os.environ[CACHE_VARIABLE] = previous

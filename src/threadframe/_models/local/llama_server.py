"""Runs llama.cpp's server inside this process, and talks to it over the loopback interface."""

from __future__ import annotations

import atexit
import contextlib
import http.client
import importlib
import json
import math
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from threadframe._background import hold_lock, raise_if_cancelled, start_in_background, wait_for_result
from threadframe._errors import ModelError
from threadframe._models.local.prefix_cache import PrefixCache
from threadframe._notices import models

# A prompt can only be abandoned between batches, and on a CPU small ones are no slower.
CPU_BATCH_TOKENS = 64
# Prompts that were displaced, by a summary or another thread, are kept in this much memory.
PROMPT_CACHE_MB = 2_048
ZERO_WIDTH_SPACE = "\u200b"

Turns = list[tuple[str, str]]
"""The role and the text of each message."""

_lock = threading.Lock()
_running: dict[tuple[Path, int], LlamaServer] = {}


@dataclass(frozen=True)
class Completion:
    """The text that the model generated, and its token counts."""

    text: str
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cut_off: bool


def _ignore_token(token: str) -> None:
    """Does nothing. It is the default for a reply that nobody follows."""


class LlamaServer:
    """One loaded model, shared by everyone in the process who names the same file."""

    def __init__(self, path: Path, context_tokens: int, threads: int | None, cache: Path) -> None:
        self._identity = (path, context_tokens)
        self._users = 0
        self._busy = threading.Lock()
        # The server cannot be told not to listen. The prefix hides the routes that need no key.
        self._key = secrets.token_hex(24)
        self._prefix = f"/{secrets.token_hex(12)}"
        self._prefix_cache = PrefixCache(cache / "openings", path)
        self._server = _start_server(
            path, context_tokens, threads, self._key, self._prefix, self._prefix_cache.folder
        )
        self._port = urlsplit(self._server.listening_address).port
        # This goes through the server's loop. Stopping a loop that has not yet started would hang.
        self._request_json("/slots")

    @classmethod
    def acquire(cls, path: Path, context_tokens: int, threads: int | None, cache: Path) -> LlamaServer:
        """Returns the running server for this file and context size, or starts one. Call `release` after."""
        with _lock:
            server = _running.get((path, context_tokens))
            if server is None:
                server = _running[path, context_tokens] = cls(path, context_tokens, threads, cache)
                atexit.register(server._stop)
            server._users += 1
            return server

    def release(self) -> None:
        """Gives up one use of the server. The last one stops it."""
        with _lock:
            self._users -= 1
            if not self._users:
                del _running[self._identity]
                atexit.unregister(self._stop)
                self._stop()

    def complete(
        self,
        turns: Turns,
        prefill: str,
        options: dict[str, Any],
        cancel: threading.Event,
        fixed: int = 0,
        on_token: Callable[[str], object] = _ignore_token,
    ) -> Completion:
        """Continues the assistant's reply from `prefill`. The first `fixed` turns may be kept on disk."""
        abandoned = threading.Event()

        def work() -> Completion:
            if fixed:
                self._prefix_cache.prepare(
                    self._render_prompt([*turns[:fixed], ("user", ".")], ""),
                    lambda prompt: self._complete(prompt, {"n_predict": 1}, abandoned),
                    lambda action, file: self._request_json(f"/slots/0?action={action}", {"filename": file}),
                )
            return self._complete(self._render_prompt(turns, prefill), options, abandoned, on_token)

        with hold_lock(self._busy, cancel):
            try:
                return wait_for_result(start_in_background("local", work), cancel)
            except (OSError, http.client.HTTPException) as error:
                raise ModelError(models.LOCAL_STOPPED()) from error
            finally:
                abandoned.set()

    def _stop(self) -> None:
        # The binding has no close(): the server ends with its last reference.
        self._server = None

    def _render_prompt(self, turns: Turns, prefill: str) -> str:
        *texts, prefill = self._escape_control_tokens([*(text for _, text in turns), prefill])
        messages = [{"role": role, "content": text} for (role, _), text in zip(turns, texts, strict=True)]
        # Two steps, since the chat route would parse and trim the reply.
        template = {"messages": messages, "chat_template_kwargs": {"enable_thinking": False}}
        return str(self._request_json("/apply-template", template)["prompt"]) + prefill

    def _complete(
        self,
        prompt: str,
        options: dict[str, Any],
        abandoned: threading.Event,
        on_token: Callable[[str], object] = _ignore_token,
    ) -> Completion:
        greedy = {"temperature": 0, "top_k": 1, "samplers": ["top_k"]}
        request = {"prompt": prompt, "stream": True, "return_progress": True, **greedy, **options}
        parts = []
        # Closing the connection is what makes the server stop generating.
        with self._open("/completion", request) as response:
            for line in response:
                raise_if_cancelled(abandoned)
                if not line.startswith(b"data: "):
                    continue
                event = json.loads(line.removeprefix(b"data: "))
                if "error" in event:
                    raise _to_model_error(event["error"])
                if token := event.get("content"):
                    parts.append(token)
                    on_token(token)
                if event.get("stop"):
                    return Completion(
                        "".join(parts),
                        input_tokens=event["tokens_evaluated"],
                        cached_tokens=max(event["timings"]["cache_n"], 0),
                        output_tokens=event["tokens_predicted"],
                        cut_off=event["stop_type"] == "limit",
                    )
        raise ConnectionResetError

    def _escape_control_tokens(self, texts: list[str]) -> list[str]:
        """Breaks up the model's control tokens, with which a text could end its turn and forge another."""
        while True:
            controls = self._find_control_tokens(texts)
            if not controls:
                return texts
            for control in controls:
                escaped = control[0] + ZERO_WIDTH_SPACE + control[1:]
                texts = [text.replace(control, escaped) for text in texts]

    def _find_control_tokens(self, texts: list[str]) -> list[str]:
        whole = "\n".join(texts)
        suspects = self._token_pieces(whole, special=True) - self._token_pieces(whole, special=False)
        controls = []
        for piece in sorted(suspects):
            if len(piece) <= 1 or not any(piece in text for text in texts):
                continue
            if self._token_pieces(piece, special=True) != self._token_pieces(piece, special=False):
                controls.append(piece)
        return controls

    def _token_pieces(self, text: str, *, special: bool) -> set[str]:
        tokens = self._request_json(
            "/tokenize", {"content": text, "parse_special": special, "with_pieces": True}
        )
        # Part of a character comes as a list of bytes.
        return {token["piece"] for token in tokens["tokens"] if isinstance(token["piece"], str)}

    def _request_json(self, route: str, body: dict[str, Any] | None = None) -> Any:
        with self._open(route, body) as response:
            return json.load(response)

    @contextlib.contextmanager
    def _open(self, route: str, body: dict[str, Any] | None) -> Iterator[http.client.HTTPResponse]:
        # http.client, since it never sends a request through a proxy from the environment.
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self._port, timeout=None)
        ) as connection:
            connection.request(
                "GET" if body is None else "POST",
                self._prefix + route,
                None if body is None else json.dumps(body, ensure_ascii=False).encode("utf-8", "replace"),
                {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"},
            )
            with connection.getresponse() as response:
                if response.status != http.client.OK:
                    raise _to_model_error(json.load(response)["error"])
                yield response


def _to_model_error(error: dict[str, Any]) -> ModelError:
    if error.get("type") == "exceed_context_size_error":
        return ModelError(models.LOCAL_CONTEXT_EXCEEDED(tokens=str(error.get("n_ctx"))))
    detail = " ".join(str(error.get("message")).split())
    return ModelError(f"The local model failed ({detail}). Ask again, or use another model.")


def check_llama_cpp() -> None:
    """Raises ModelError if llama.cpp cannot be loaded, and says which system library it lacks."""
    try:
        importlib.import_module("xllamacpp")
    except ImportError as error:
        # The wheels use the system's OpenMP library, and on Windows its C++ library too.
        if "DLL" in str(error):
            raise ModelError(models.LOCAL_NEEDS_VISUAL_CPP()) from error
        remedy = "Install libgomp1 (libgomp on Fedora)" if "libgomp" in str(error) else "Reinstall xllamacpp"
        raise ModelError(f"llama.cpp cannot start ({error}). {remedy}.") from error


def _start_server(
    path: Path, context_tokens: int, threads: int | None, key: str, prefix: str, slot_folder: Path
) -> Any:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ModelError(f"{path} is not a GGUF file. Name a model's .gguf file or its folder.")
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.n_ctx = context_tokens
    params.n_parallel = 1
    params.cache_ram_mib = PROMPT_CACHE_MB
    params.slot_save_path = f"{slot_folder}{os.sep}"
    params.warmup = False
    params.verbosity = -1
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.api_prefix = prefix
    params.ui = False
    params.offline = True
    threads = threads or _allowed_cpus()
    if threads:
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    device_types = xllamacpp.ggml_backend_dev_type
    gpus = (device_types.GGML_BACKEND_DEVICE_TYPE_GPU, device_types.GGML_BACKEND_DEVICE_TYPE_IGPU)
    if not any(device["type"] in gpus for device in xllamacpp.get_device_info()):
        params.n_batch = params.n_ubatch = CPU_BATCH_TOKENS
        # On a CPU, flash attention writes tokens at little over half the speed.
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise ModelError(models.LOCAL_NOT_LOADED(path=str(path))) from error


def _allowed_cpus() -> int | None:
    """Returns how many CPUs this process may use, or None if it may use all, as outside a container.

    llama.cpp counts every core, and spare threads make it crawl.
    """
    present = os.cpu_count() or 1
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else present
    with contextlib.suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        allowed = min(allowed, math.ceil(int(quota) / int(period)))
    return allowed if allowed < present else None

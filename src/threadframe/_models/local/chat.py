"""A plain chat model that runs in this process, on llama.cpp."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    UsageMetadata,
    merge_message_runs,
)
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import PrivateAttr

from threadframe._background import hold_lock, raise_if_cancelled
from threadframe._errors import ModelError, SettingsError
from threadframe._models.local.llama_server import LlamaServer, check_llama_cpp
from threadframe._models.local.weights import expected_source, find_weights
from threadframe._records import Progress
from threadframe._settings import Settings, read_env_setting

DEFAULT_MAX_TOKENS = 512
MIN_CONTEXT_TOKENS = 8_192
RESERVED_REPLY_TOKENS = 2_048
MAX_THREADS = 512
ROLES = ((SystemMessage, "system"), (HumanMessage, "user"), (AIMessage, "assistant"))


class LocalChat(BaseChatModel):
    """A LangChain chat model that takes text messages and decodes greedily.

    A trailing AIMessage is continued, and not repeated. The options are `stop`, `max_tokens`, `grammar`
    (GBNF, for the continuation), `cancel` (an Event) and `fixed` (how many leading messages never change and
    hold nothing of a user's).
    """

    source: str | None = None
    """A GGUF file, a folder or a repository. None is the default model."""
    folder: Path
    offline: bool = False
    context_tokens: int = MIN_CONTEXT_TOKENS
    threads: int | None = None

    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)
    _server: LlamaServer | None = PrivateAttr(default=None)
    _loaded_source: str | None = PrivateAttr(default=None)

    @classmethod
    def from_settings(cls, source: str | None, settings: Settings) -> LocalChat:
        """Makes a chat model whose context holds the token budget and a reply. Nothing is loaded yet."""
        context = max(MIN_CONTEXT_TOKENS, (settings.budget_tokens or 0) + RESERVED_REPLY_TOKENS)
        threads = read_env_setting("local_threads")
        if threads and not (threads.isdecimal() and 0 < int(threads) <= MAX_THREADS):
            raise SettingsError(
                f"THREADFRAME_LOCAL_THREADS must be from 1 to {MAX_THREADS}, not {threads!r}."
            )
        return cls(
            threads=int(threads) if threads else None,
            source=source,
            folder=settings.cache,
            offline=settings.offline,
            context_tokens=context,
        )

    @property
    def model_name(self) -> str:
        return f"local:{self._loaded_source or expected_source(self.source, self.folder)}"

    @property
    def _llm_type(self) -> str:
        return "threadframe-local"

    def load(
        self, progress: Callable[[Progress], None], cancel: threading.Event | None = None
    ) -> LlamaServer:
        """Downloads, converts and loads the model, unless that has been done."""
        cancel = cancel or threading.Event()
        last_event: Progress | None = None

        def report(event: Progress) -> None:
            nonlocal last_event
            raise_if_cancelled(cancel)
            if event != last_event:
                last_event = event
                progress(event)

        with hold_lock(self._lock, cancel):
            if self._server is None:
                check_llama_cpp()  # Before a download of gigabytes.
                source, path = find_weights(self.source, self.folder, self.offline, report)
                report(Progress(f"Loading {source}"))
                self._server = LlamaServer.acquire(path, self.context_tokens, self.threads, self.folder)
                self._loaded_source = source
            return self._server

    def close(self) -> None:
        """Frees the memory. A later call loads the model again."""
        with self._lock:
            server = self._server
            self._server = None
        if server is not None:
            server.release()

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        grammar: str | None = None,
        cancel: threading.Event | None = None,
        fixed: int = 0,
        **kwargs: Any,
    ) -> ChatResult:
        if kwargs:
            raise TypeError(f"The local model has no option {', '.join(kwargs)}")
        prefill = ""
        if messages and isinstance(messages[-1], AIMessage):
            prefill = str(messages[-1].text)
            messages = messages[:-1]
        # Some templates insist that the roles alternate.
        turns = [(_role(message), str(message.text)) for message in merge_message_runs(messages)]
        options: dict[str, Any] = {"n_predict": max_tokens, "stop": stop or []}
        if grammar:
            options["grammar"] = grammar
        cancel = cancel or threading.Event()
        on_token = run_manager.on_llm_new_token if run_manager else lambda _: None
        server = self.load(lambda _: None, cancel)
        completion = server.complete(turns, prefill, options, cancel, fixed, on_token)
        message = AIMessage(
            completion.text,
            usage_metadata=UsageMetadata(
                input_tokens=completion.input_tokens,
                output_tokens=completion.output_tokens,
                total_tokens=completion.input_tokens + completion.output_tokens,
                input_token_details={"cache_read": completion.cached_tokens},
            ),
            response_metadata={
                "model_name": self.model_name,
                "finish_reason": "length" if completion.cut_off else "stop",
            },
        )
        return ChatResult(generations=[ChatGeneration(message=message)])


def _role(message: BaseMessage) -> str:
    for message_class, role in ROLES:
        if isinstance(message, message_class):
            return role
    raise ModelError(f"The local model takes only text, not {message.type} messages. Use another model.")

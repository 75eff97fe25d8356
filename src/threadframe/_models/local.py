"""A chat model that runs in this process, on llama.cpp."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatResult

from threadframe._errors import ModelError
from threadframe._records import Progress
from threadframe._settings import Settings


class LocalChat(BaseChatModel):
    source: str

    @classmethod
    def from_settings(cls, source: str | None, settings: Settings) -> LocalChat:
        return cls(source=source or "default")

    @property
    def _llm_type(self) -> str:
        return "threadframe-local"

    def load(self, progress: Callable[[Progress], None], cancel: threading.Event | None = None) -> str:
        raise ModelError("The local model is not available in this version. Name another model.")

    def close(self) -> None:
        """Nothing is loaded."""

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise ModelError("The local model is not available in this version. Name another model.")

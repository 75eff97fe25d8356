"""The `LocalModel` class, which says how a model in this process differs from one on a server."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from threadframe._models.local.chat import LocalChat
from threadframe._models.model import Model
from threadframe._records import Progress

_MAX_PROSE_TOKENS = 120


class LocalModel(Model):
    """A model that runs in this process.

    Its replies are bounded in tokens, not in time, and may be empty: a prefill can be the whole answer.
    """

    chat: LocalChat
    calls_tools = False
    on_this_machine = True
    supports_concurrent_requests = False
    allows_empty_reply = True
    has_deadline = False
    # On a laptop's processor, reading the prompt is most of its time.
    default_budget_tokens = 4_400
    # A summary would hold a turn up for minutes.
    default_policy = "trim"
    splits_digits = True

    def load(self, progress: Callable[[Progress], None], cancel: threading.Event | None = None) -> None:
        self.chat.load(progress, cancel)
        # The default may have been refused, and another fetched in its place.
        self._name = self.chat.model_name

    def close(self) -> None:
        self.chat.close()

    def options(self, abandoned: threading.Event) -> dict[str, Any]:
        return {"max_tokens": _MAX_PROSE_TOKENS, "cancel": abandoned}

    def cost_usd(self, served_by: str, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        return 0.0

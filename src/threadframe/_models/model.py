"""What the rest of the program may know about a model."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from datetime import date
from typing import Any

from langchain_core.language_models import BaseChatModel, GenericFakeChatModel

from threadframe._models.prices import cost_usd
from threadframe._notices.notice import Notice
from threadframe._records import Progress
from threadframe._settings import DEFAULT_BUDGET_TOKENS


class Model:
    """A chat model on a server. It may be the caller's own, so it is never closed."""

    calls_tools = True
    on_this_machine = False
    """Whether it is certain that requests do not leave."""
    supports_concurrent_requests = True
    allows_empty_reply = False
    has_deadline = True
    default_policy = "summarize"
    default_budget_tokens = DEFAULT_BUDGET_TOKENS

    def __init__(
        self, chat: BaseChatModel, name: str, notices: tuple[Notice, ...] = (), terms: str = ""
    ) -> None:
        self.chat = chat
        self.notices = notices
        self.terms = terms
        """What to know before the first question. It is said with the name, and is no turn's warning."""
        # LangChain's fake, which developers' tests use, loses its tool calls when it streams.
        self.streams = type(chat)._stream is not GenericFakeChatModel._stream
        """It becomes false once the server has refused to, and has then answered without."""
        self.wants_reasoning = False
        """It becomes true once the server has refused an earlier reply that came without any."""
        self.wants_responses_api = False
        """It becomes true once the server has refused tools on OpenAI's chat route, and named that API."""
        self._name = name

    def is_from(self, package: str) -> bool:
        """Whether the client derives from a package's. Going by name spares the package's slow import."""
        return any(kind.__module__.startswith(package) for kind in type(self.chat).__mro__)

    @property
    def streams_by_default(self) -> bool:
        """A provider's client does, so that its silences can be timed. A fake or a developer's class not."""
        methods = (self.chat._generate, self.chat._stream)
        return all(re.match(r"langchain_(?!core\b)", method.__module__ or "") for method in methods)

    @property
    def name(self) -> str:
        """For people, and for the store."""
        return self._name

    @property
    def splits_digits(self) -> bool:
        return "gemini" in self.name

    def load(self, progress: Callable[[Progress], None], cancel: threading.Event | None = None) -> None:
        """Makes it ready to answer. Quick after the first time."""

    def close(self) -> None:
        """Frees what `load` took."""

    def options(self, abandoned: threading.Event) -> dict[str, Any]:
        """Arguments for every request."""
        return {}

    def cost_usd(
        self, served_by: str, input_tokens: int, cached_tokens: int, output_tokens: int
    ) -> float | None:
        """An alias or a retired name is billed as the model that served it."""
        used = input_tokens, cached_tokens, output_tokens
        costs = (cost_usd(name, *used, on=date.today()) for name in (served_by, self.name))
        return next((known for known in costs if known is not None), None)

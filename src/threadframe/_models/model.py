"""The `Model` class: a chat model, with what the rest of the program needs to know about it."""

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
    """A chat model on a server, and what it can do. The client may be the caller's, so it is never closed."""

    calls_tools = True
    on_this_machine = False
    """Whether it is certain that requests do not leave this machine."""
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
        """The provider's terms that the user should know. They are shown with the name, not as a warning."""
        # LangChain's fake, which developers' tests use, loses its tool calls when it streams.
        self.streams = type(chat)._stream is not GenericFakeChatModel._stream
        """Whether replies can be streamed. It is cleared once the server refuses, and answers without."""
        self.wants_reasoning = False
        """Whether earlier replies must carry reasoning. It is set once the server refuses one without."""
        self.wants_responses_api = False
        """Whether to use OpenAI's Responses API. It is set once the server demands that API for tools."""
        self._name = name

    def is_from(self, package: str) -> bool:
        """Whether the client's class derives from one in `package`. Going by name spares a slow import."""
        return any(base.__module__.startswith(package) for base in type(self.chat).__mro__)

    @property
    def streams_by_default(self) -> bool:
        """Whether to stream even when nobody follows the text, so that silences can be timed.

        This holds for a provider's client, but not for a fake or a developer's own class.
        """
        methods = (self.chat._generate, self.chat._stream)
        return all(re.match(r"langchain_(?!core\b)", method.__module__ or "") for method in methods)

    @property
    def name(self) -> str:
        """The name that is shown to people and stored with each turn."""
        return self._name

    @property
    def splits_digits(self) -> bool:
        """Whether the model's tokenizer makes a token of each digit."""
        return "gemini" in self.name

    def load(self, progress: Callable[[Progress], None], cancel: threading.Event | None = None) -> None:
        """Makes the model ready to answer. It is quick after the first time."""

    def close(self) -> None:
        """Frees what `load` took."""

    def options(self, abandoned: threading.Event) -> dict[str, Any]:
        """Returns the keyword arguments that go with every request."""
        return {}

    def cost_usd(
        self, served_by: str, input_tokens: int, cached_tokens: int, output_tokens: int
    ) -> float | None:
        """Returns a request's cost, if known. An alias or a retired name is billed as the serving model."""
        for name in (served_by, self.name):
            cost = cost_usd(name, input_tokens, cached_tokens, output_tokens, on=date.today())
            if cost is not None:
                return cost
        return None

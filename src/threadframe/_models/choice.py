"""The `ModelChoice` record: a model as it is chosen on the page, where there is no environment to set."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from threadframe._errors import SettingsError
from threadframe._notices import model_setup

Provider = Literal["gemini", "openai", "ollama", "local"]


@dataclass(frozen=True)
class ModelChoice:
    """Gemini, the local model, or a model's `name` on the server at `address`."""

    provider: Provider
    name: str = ""
    address: str = ""
    key: str = field(default="", repr=False)

    @property
    def account(self) -> str:
        """Where the key is sent. A key that was given for one account is never used for another."""
        return f"{self.provider} {self.address}".strip()

    def check(self) -> None:
        """Raises SettingsError if a field is unusable. It quotes none, since any may hold a pasted key."""
        if not re.fullmatch(r"[!-~]*", self.key):
            raise SettingsError(model_setup.KEY_MALFORMED())
        if self.provider in ("openai", "ollama"):
            if not _is_plain_address(self.address):
                raise SettingsError(model_setup.ADDRESS_MALFORMED())
            if not self.name or not self.name.isprintable():
                raise SettingsError(model_setup.NAME_NEEDED())


def _is_plain_address(address: str) -> bool:
    """Whether this is an HTTP address with no password or query, and so safe to save and to show."""
    if not address.isprintable() or re.search(r"[\s@?#]", address):
        return False
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False

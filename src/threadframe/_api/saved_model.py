"""Keeps the model that was chosen on the page: the choice in a file, and its key apart from that."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from threadframe._atomic_write import write_file_atomically
from threadframe._errors import AnalystError
from threadframe._models import system_keyring
from threadframe._models.choice import ModelChoice as ModelChoice
from threadframe._models.choice import Provider as Provider
from threadframe._notices import model_setup


class _Record(BaseModel):
    """What the file holds. It has no field for a key."""

    provider: Provider | None = None
    name: str = ""
    address: str = ""
    keyring_account: str = ""
    """The account that has a key in the keyring. With none, the keyring is left alone, and so locked."""


class SavedModel:
    """The last choice, and the last key that was given. The key outlives a change to a model with none."""

    def __init__(self, home: Path) -> None:
        self._path = home / "model.json"
        self._record = _Record()
        self._in_memory: dict[str, str] = {}
        """The key, by its account, if the keyring did not take it."""
        with suppress(OSError, ValidationError):
            self._record = _Record.model_validate_json(self._path.read_bytes())

    @property
    def choice(self) -> ModelChoice | None:
        """The saved choice, without its key."""
        record = self._record
        return ModelChoice(record.provider, record.name, record.address) if record.provider else None

    @property
    def key_account(self) -> str:
        """The account whose key is kept, or ""."""
        return next(iter(self._in_memory), self._record.keyring_account)

    @property
    def key_place(self) -> Literal["keyring", "memory"] | None:
        """Where the key is kept, if there is one."""
        if self._in_memory:
            return "memory"
        return "keyring" if self._record.keyring_account else None

    @staticmethod
    def has_keyring() -> bool:
        """Whether a key can be expected to outlive this process."""
        return system_keyring.find_keyring() is not None

    def with_key(self, choice: ModelChoice) -> ModelChoice:
        """Returns the choice with the key that is kept for its account, unless it brings one."""
        if choice.key or choice.account != self.key_account:
            return choice
        key = self._in_memory.get(choice.account) or system_keyring.read_key(choice.account)
        return replace(choice, key=key)

    def save(self, choice: ModelChoice) -> None:
        """Saves a choice. If it brings a key, that takes the place of the one that was kept."""
        self._update(provider=choice.provider, name=choice.name, address=choice.address)
        if not choice.key:
            return
        with suppress(AnalystError):  # A locked keyring must not keep the user from using a new key.
            self.forget_key()
        if not self._record.keyring_account and system_keyring.write_key(choice.account, choice.key):
            self._update(keyring_account=choice.account)
        else:
            self._in_memory = {choice.account: choice.key}

    def forget_choice(self) -> None:
        """Leaves no model chosen."""
        self._update(provider=None, name="", address="")

    def forget_key(self) -> None:
        """Removes the key from memory and from the keyring."""
        self._in_memory = {}
        if account := self._record.keyring_account:
            if not system_keyring.delete_key(account):
                raise AnalystError(model_setup.KEY_NOT_REMOVED())
            self._update(keyring_account="")

    def _update(self, **changes: str | None) -> None:
        record = self._record.model_copy(update=changes)
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_file_atomically(self._path, [record.model_dump_json(indent=2)])
        self._record = record

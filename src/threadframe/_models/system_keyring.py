"""Keeps API keys in the system's keyring, where there is one.

Each system's keyring fails with errors of its own, such as when it is locked, so any error counts as "no".
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

_SERVICE = "threadframe"
# The library ranks lower the backends that write a plain file, or keep nothing.
_MIN_PRIORITY = 1


def find_keyring() -> KeyringBackend | None:
    """Returns the system's keyring, if it has a safe one. That does not ask the user to unlock it."""
    with suppress(Exception):
        import keyring

        chosen = keyring.get_keyring()
        # A chain of backends would fall back on an unsafe one.
        backends: list[KeyringBackend] = getattr(chosen, "backends", [chosen])
        return next((backend for backend in backends if backend.priority >= _MIN_PRIORITY), None)
    return None


def read_key(account: str) -> str:
    """Returns an account's key, or "" if none can be read."""
    with suppress(Exception):
        if backend := find_keyring():
            return backend.get_password(_SERVICE, account) or ""
    return ""


def write_key(account: str, key: str) -> bool:
    """Stores an account's key, and returns whether that worked."""
    with suppress(Exception):
        if backend := find_keyring():
            backend.set_password(_SERVICE, account, key)
            return True
    return False


def delete_key(account: str) -> bool:
    """Removes an account's key, and returns whether it is certainly gone."""
    with suppress(Exception):
        if backend := find_keyring():
            if backend.get_password(_SERVICE, account) is not None:
                backend.delete_password(_SERVICE, account)
            return True
    return False

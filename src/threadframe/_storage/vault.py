"""Keeps the real values behind the pseudonyms in turns, encrypted with a key that the store does not hold.

That way a user sees real names without the files at hand, and after the files have changed.
"""

from __future__ import annotations

import json
import secrets
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from threadframe._atomic_write import atomic_file
from threadframe._errors import StoreError
from threadframe._storage.backend import StoreBackend, Transaction
from threadframe._storage.threads import ThreadRow

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_FILE = "vault.key"
INCOMPLETE_MARKER = ""
"""Stored in place of a pseudonym, for a turn that showed more values than are kept."""
_TAG = b"TF1k"
_KEY_BYTES = 32
_NONCE_BYTES = 12
_PSEUDONYMS_PER_QUERY = 500
_PARSERS: dict[str, Any] = {
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "bool": lambda text: text == "True",
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "Timestamp": datetime.fromisoformat,
}


class Vault:
    """Encrypts values and images for the store, and reads them back. Its key is a file in `home`."""

    def __init__(self, home: Path, database: StoreBackend) -> None:
        self._path = home / KEY_FILE
        self._database = database

    @cached_property
    def pseudonym_key(self) -> bytes:
        """The key that pseudonyms are made with. It is the store's, so that every machine makes the same."""
        with self._database.read() as sql:
            return bytes.fromhex(sql.run("SELECT value FROM tf_secrets WHERE name = 'pseudonyms'")[0][0])

    def encrypt(self, data: bytes) -> bytes:
        """Encrypts data with AES-GCM. The key file is created on first use."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return _TAG + nonce + self._cipher.encrypt(nonce, data, None)

    def decrypt(self, data: bytes) -> bytes | None:
        """Decrypts data, or returns None if it was encrypted with another key. Plain data is unchanged."""
        if not data.startswith(_TAG):
            return data
        if self._path.exists():
            from cryptography.exceptions import InvalidTag

            start = len(_TAG) + _NONCE_BYTES
            with suppress(InvalidTag):
                return self._cipher.decrypt(data[len(_TAG) : start], data[start:], None)
        return None

    def encrypt_values(self, values: Mapping[str, Any]) -> dict[str, bytes]:
        """Encrypts the real value of each pseudonym, with the name of its type."""
        return {
            pseudonym: self.encrypt(json.dumps([type(value).__name__, str(value)]).encode())
            for pseudonym, value in values.items()
        }

    def values(self, pseudonyms: Collection[str]) -> dict[str, Any]:
        """Returns the real value of each of these pseudonyms that a stored turn or note has shown."""
        with self._database.read() as sql:
            rows = _load_rows(sql, pseudonyms)
        found = {}
        for pseudonym, data in rows:
            if pseudonym not in found and (plain := self.decrypt(bytes(data))):
                type_name, text = json.loads(plain)
                found[pseudonym] = _PARSERS.get(type_name, str)(text)
        return found

    def has_all_values(self, thread: ThreadRow) -> bool:
        """Whether every value that was to be kept for the thread can be read here."""
        with self._database.read() as sql:
            # The mark of an incomplete turn sorts first.
            first = sql.run(
                "SELECT pseudonym, data FROM tf_values WHERE thread = ? ORDER BY pseudonym LIMIT 1",
                thread.row,
            )
        return all(pseudonym != INCOMPLETE_MARKER and self.decrypt(bytes(data)) for pseudonym, data in first)

    @cached_property
    def _cipher(self) -> AESGCM:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        try:
            if not self._path.exists():
                self._create_key()
            return AESGCM(self._path.read_bytes())
        except OSError as error:
            raise StoreError(
                f"Cannot use {self._path} ({error.strerror}). Check the disk and its rights."
            ) from error
        except ValueError:
            raise StoreError(f"{self._path} is damaged. Restore it from a backup, or delete it.") from None

    def _create_key(self) -> None:
        with FileLock(self._path.with_suffix(".lock"), mode=0o600):
            if self._path.exists():
                return
            with atomic_file(self._path) as file:
                file.write(secrets.token_bytes(_KEY_BYTES))


def stored_pseudonyms(sql: Transaction, thread: ThreadRow, pseudonyms: Collection[str]) -> set[str]:
    """Returns those of the pseudonyms whose values an earlier turn of the thread has stored."""
    return {pseudonym for pseudonym, _ in _load_rows(sql, pseudonyms, f"AND thread = {thread.row:d}")}


def _load_rows(sql: Transaction, pseudonyms: Collection[str], condition: str = "") -> list[tuple[Any, ...]]:
    wanted = list(pseudonyms)
    rows = []
    for start in range(0, len(wanted), _PSEUDONYMS_PER_QUERY):
        batch = wanted[start : start + _PSEUDONYMS_PER_QUERY]
        placeholders = ", ".join("?" * len(batch))
        rows += sql.run(
            f"SELECT pseudonym, data FROM tf_values WHERE pseudonym IN ({placeholders}) {condition}", *batch
        )
    return rows

"""A keyring for a program under test, which keeps its entries in the file that FAKE_KEYRING names."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend


class Keyring(KeyringBackend):
    priority = 1

    def __init__(self):
        self._path = Path(os.environ["FAKE_KEYRING"])

    def get_password(self, service, username):
        return self._read().get(username)

    def set_password(self, service, username, password):
        self._path.write_text(json.dumps(self._read() | {username: password}))

    def delete_password(self, service, username):
        self._path.write_text(
            json.dumps({name: key for name, key in self._read().items() if name != username})
        )

    def _read(self):
        return json.loads(self._path.read_text())

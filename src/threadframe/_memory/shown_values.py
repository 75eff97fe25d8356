"""Finds the pseudonyms that a turn shows its user, so that their real values can be kept with it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from threadframe._text import PSEUDONYM_PATTERN

MAX_SHOWN_VALUES = 10_000
"""The limit on the real values that are kept with one turn. Any more are looked up in the files."""


def find_shown_pseudonyms(text: str, stored_values: Iterable[bytes] = ()) -> list[str]:
    """Lists the pseudonyms in the text and then in results and files. It stops once there are too many."""
    found: dict[str, None] = {}
    for pseudonym in _iter_pseudonyms(text, stored_values):
        found[pseudonym] = None
        if len(found) > MAX_SHOWN_VALUES:
            break
    return list(found)


def _iter_pseudonyms(text: str, stored_values: Iterable[bytes]) -> Iterator[str]:
    yield from re.findall(PSEUDONYM_PATTERN, text.lower().replace("\\", ""))
    for data in stored_values:
        from threadframe._sandbox.codec.decoding import decompressed

        # A cell's process wrote these bytes, so they can be wrong in any way.
        with suppress(Exception):
            for match in re.finditer(PSEUDONYM_PATTERN.encode(), decompressed(data).lower()):
                yield match[0].decode()

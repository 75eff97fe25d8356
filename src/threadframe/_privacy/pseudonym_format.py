"""Makes the pseudonym of a value, from a keyed hash of its text."""

from __future__ import annotations

import base64
import hashlib
import hmac
import unicodedata
from collections.abc import Iterable
from datetime import datetime, time
from typing import Any

PSEUDONYM_PREFIX = "anon_"
_HASH_LETTERS = 12
_ALPHABET = b"abcdefghijklmnopqrstuvwxyz234567"
_BLOCK_BYTES = 64


def canonical_text(value: Any) -> str:
    """One text for a value however it is typed, so that 1042, 1042.0 and "1042" still join."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time.min and value.tzinfo is None:
        return value.date().isoformat()
    return str(value)


def pseudonym_of(key: bytes, text: str) -> str:
    """The pseudonym of a text: the prefix, and the first 60 bits of its HMAC-SHA256 in base 32."""
    digest = hmac.digest(key, text.encode(errors="surrogatepass"), "sha256")
    return PSEUDONYM_PREFIX + base64.b32encode(digest)[:_HASH_LETTERS].decode().lower()


def pseudonym_array(key: bytes, texts: Iterable[bytes]) -> Any:
    """`pseudonym_of` for many texts, as an Arrow array. Hashing the key only once makes it far quicker."""
    import numpy as np
    import pyarrow as pa

    # HMAC as RFC 2104 defines it, with the two padded keys hashed beforehand.
    padded = key.ljust(_BLOCK_BYTES, b"\0")
    new_inner = hashlib.sha256(bytes(byte ^ 0x36 for byte in padded)).copy
    new_outer = hashlib.sha256(bytes(byte ^ 0x5C for byte in padded)).copy
    digests = bytearray()
    for text in texts:
        inner, outer = new_inner(), new_outer()
        inner.update(text)
        outer.update(inner.digest())
        digests += outer.digest()
    bits = np.frombuffer(digests, ">u8")[::4].astype("uint64")  # The first 64 of each digest.
    width = len(PSEUDONYM_PREFIX) + _HASH_LETTERS
    alphabet = np.frombuffer(_ALPHABET, "uint8")
    letters = np.empty((len(bits), width), "uint8")
    letters[:, : len(PSEUDONYM_PREFIX)] = list(PSEUDONYM_PREFIX.encode())
    for position in range(_HASH_LETTERS):
        five_bits = (bits >> (59 - 5 * position)).astype("uint8") & 31
        letters[:, len(PSEUDONYM_PREFIX) + position] = alphabet[five_bits]
    offsets = np.arange(len(bits) + 1, dtype="int64") * width
    return pa.LargeStringArray.from_buffers(len(bits), pa.py_buffer(offsets), pa.py_buffer(letters))

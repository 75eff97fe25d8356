"""Tells how large a stored value is once unpacked, which the host must know before it unpacks one."""

from __future__ import annotations

import struct

PACKED_TAG = b"TF1s"
PACKED_HEADER = struct.Struct("<4sQQ")
"""The tag, the size of what was compressed, and the size of its columns in full."""
_MAX_COMPRESSION_CREDIT = 4


def unpacked_bytes(data: bytes) -> int:
    """The value's size once unpacked. One that is larger than it says is refused when it is read."""
    packed = data.startswith(PACKED_TAG) and len(data) >= PACKED_HEADER.size
    return max(len(data), *PACKED_HEADER.unpack_from(data)[1:]) if packed else len(data)


def quota_bytes(data: bytes) -> int:
    """What the value counts against a cell's quota.

    Compression earns only so much, so the quota also bounds all that the host may have to unpack.
    """
    return max(len(data), unpacked_bytes(data) // _MAX_COMPRESSION_CREDIT)

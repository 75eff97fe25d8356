"""Sends and receives messages between processes. A message is a JSON header followed by binary parts."""

from __future__ import annotations

import json
import struct
from collections.abc import Sequence
from typing import Any

_COUNT = struct.Struct("<I")
_SIZE = struct.Struct("<Q")
MAX_PARTS = 1_000_000
MAX_HEADER_BYTES = 16 << 20
OUT_OF_MEMORY_EXIT = 87
"""The exit code of a child that has no memory left for a reply."""

Part = bytes | bytearray | memoryview


def send(stream: Any, header: Any, parts: Sequence[Part] = ()) -> None:
    """Writes one message to an unbuffered stream, which may take less than it is offered."""
    text = json.dumps(header).encode()
    sizes = [len(text), *(memoryview(part).nbytes for part in parts)]
    opening = _COUNT.pack(len(sizes)) + b"".join(map(_SIZE.pack, sizes)) + text
    for part in (opening, *parts):
        rest = memoryview(part)
        while rest.nbytes:
            rest = rest[stream.write(rest) :]


def receive(stream: Any, max_bytes: int | None = None) -> tuple[Any, list[bytearray]]:
    """Reads one message. `max_bytes` limits an untrusted sender: a larger message raises ValueError."""
    (count,) = _COUNT.unpack(_read(stream, _COUNT.size))
    if not 0 < count <= MAX_PARTS:
        raise ValueError("not a message")
    sizes = [size for (size,) in _SIZE.iter_unpack(_read(stream, count * _SIZE.size))]
    if max_bytes is not None and (sizes[0] > MAX_HEADER_BYTES or sum(sizes[1:]) > max_bytes):
        raise ValueError("the message is too large")
    header, *parts = (_read(stream, size) for size in sizes)
    return json.loads(header), parts


def _read(stream: Any, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest.nbytes:
        count = stream.readinto(rest)
        if not count:
            raise EOFError
        rest = rest[count:]
    return data

"""Lays out the long columns of a large value so that they compress as well as they do in Parquet.

A column that repeats its values is those values and a code for each row. Numbers lie in planes, all their
first bytes and then all their second, and ascending ones are the steps between them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_PROBED_ROWS = 4_096
_WIDTHS = (8, 16, 32, 64)


def pack(array: Any) -> tuple[str, Any, bytes]:
    """Returns the name of the column's layout, the values that stay in Arrow, and the planes."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    is_numeric = _is_number(array.type)
    # As bits, so that no zero loses its sign.
    bits = array.view(_unsigned(array.type)) if is_numeric else array
    integers = bits.to_numpy() if is_numeric and not array.null_count else None
    if integers is not None and (integers[1:] >= integers[:-1]).all():
        return "steps", array[:0], _to_planes(np.diff(integers, prepend=integers.dtype.type(0)))
    if (is_numeric or _is_text(array.type)) and _sample_has_repeats(bits):
        coded = pc.dictionary_encode(bits, null_encoding="encode")
        if 2 * len(coded.dictionary) <= len(array):
            return "codes", coded.dictionary.view(array.type), _to_planes(coded.indices.to_numpy())
    if integers is None:
        return "plain", array, b""
    return "planes", array[:0], _to_planes(integers)


def unpack(layout: str, values: Any, planes: memoryview, max_bytes: int) -> Any:
    """Rebuilds a column. Raises ValueError, before it takes the memory, if it would exceed `max_bytes`."""
    if layout == "plain":
        return values
    if layout == "codes":
        codes = _from_planes(planes, 4)
        if _is_text(values.type):
            lengths = pc.binary_length(values).fill_null(0).to_numpy()
            size = int(lengths[codes].sum(dtype=np.int64))
        else:
            size = len(codes) * values.type.byte_width
        if size > max_bytes:
            raise ValueError("it is larger than it says")
        return values.take(codes)
    if not _is_number(values.type):
        raise ValueError("it holds an Arrow type that is never written")
    integers = _from_planes(planes, values.type.byte_width)
    if layout == "steps":
        integers = integers.cumsum(dtype=integers.dtype)
    return pa.chunked_array([pa.array(integers).view(values.type)])


def size_of(array: Any) -> int:
    """The column's size in bytes. It is the same before and after packing, which Arrow's count is not."""
    if _is_text(array.type):
        return 8 * len(array) + int(pc.sum(pc.binary_length(array)).as_py() or 0)
    return len(array) * max(1, int(array.type.bit_width) // 8)


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_primitive(kind)) and kind.bit_width in _WIDTHS


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _unsigned(kind: Any) -> Any:
    return pa.from_numpy_dtype(np.dtype(f"u{kind.byte_width}"))


def _sample_has_repeats(array: Any) -> bool:
    """Whether a sample repeats values. This spares a column of distinct ones the slow count of them."""
    rows = np.unique(np.random.default_rng(0).integers(len(array), size=_PROBED_ROWS))
    return len(pc.unique(array.take(rows))) < len(rows) - 1


def _to_planes(numbers: Any) -> bytes:
    return bytes(np.ascontiguousarray(numbers).view(np.uint8).reshape(len(numbers), -1).T.tobytes())


def _from_planes(planes: memoryview, width: int) -> Any:
    rows = np.frombuffer(planes, np.uint8).reshape(width, -1)
    return np.stack(list(rows), axis=1).view(f"<u{width}").ravel()

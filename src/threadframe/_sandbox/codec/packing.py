"""The long columns of a large value, laid out so that they compress as well as they do in Parquet.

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
    """How it is laid out, the values that stay in Arrow, and the planes."""
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    numbers = _is_number(array.type)
    # As bits, so that no zero loses its sign.
    bits = array.view(_unsigned(array.type)) if numbers else array
    whole = bits.to_numpy() if numbers and not array.null_count else None
    if whole is not None and (whole[1:] >= whole[:-1]).all():
        return "steps", array[:0], _planes(np.diff(whole, prepend=whole.dtype.type(0)))
    if (numbers or _is_text(array.type)) and _repeats(bits):
        coded = pc.dictionary_encode(bits, null_encoding="encode")
        if 2 * len(coded.dictionary) <= len(array):
            return "codes", coded.dictionary.view(array.type), _planes(coded.indices.to_numpy())
    return ("plain", array, b"") if whole is None else ("planes", array[:0], _planes(whole))


def unpack(layout: str, values: Any, planes: memoryview, most_bytes: int) -> Any:
    """Raises ValueError, before it takes the memory, if the column would be larger than `most_bytes`."""
    if layout == "plain":
        return values
    if layout == "codes":
        codes = _numbers(planes, 4)
        if _is_text(values.type):
            lengths = pc.binary_length(values).fill_null(0).to_numpy()
            size = int(lengths[codes].sum(dtype=np.int64))
        else:
            size = len(codes) * values.type.byte_width
        if size > most_bytes:
            raise ValueError("it is larger than it says")
        return values.take(codes)
    if not _is_number(values.type):
        raise ValueError("it holds an Arrow type that is never written")
    whole = _numbers(planes, values.type.byte_width)
    whole = whole.cumsum(dtype=whole.dtype) if layout == "steps" else whole
    return pa.chunked_array([pa.array(whole).view(values.type)])


def size_of(array: Any) -> int:
    """The same before and after packing, which Arrow's own count is not."""
    if _is_text(array.type):
        return 8 * len(array) + int(pc.sum(pc.binary_length(array)).as_py() or 0)
    return len(array) * max(1, int(array.type.bit_width) // 8)


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_primitive(kind)) and kind.bit_width in _WIDTHS


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _unsigned(kind: Any) -> Any:
    return pa.from_numpy_dtype(np.dtype(f"u{kind.byte_width}"))


def _repeats(array: Any) -> bool:
    """Spares a column of distinct values the slow count of them."""
    rows = np.unique(np.random.default_rng(0).integers(len(array), size=_PROBED_ROWS))
    return len(pc.unique(array.take(rows))) < len(rows) - 1


def _planes(numbers: Any) -> bytes:
    return bytes(np.ascontiguousarray(numbers).view(np.uint8).reshape(len(numbers), -1).T.tobytes())


def _numbers(planes: memoryview, width: int) -> Any:
    return (
        np.stack(list(np.frombuffer(planes, np.uint8).reshape(width, -1)), axis=1).view(f"<u{width}").ravel()
    )

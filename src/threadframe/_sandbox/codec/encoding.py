"""Writes a value in the stored format. It runs in a cell's process; decoding.py describes the format."""

from __future__ import annotations

import datetime as dt
import decimal
import json
import math
import sys
import types
import zlib
from collections.abc import Collection, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from threadframe._sandbox.codec import decoding, packing, sizes

MAX_TEXT_CHARS = 8_000
MAX_JSON_INTEGER_BITS = 4_096
_MIN_PACKED_ROWS = 4_096
_COLLECTIONS: dict[type, str] = {tuple: "tuple", set: "set", frozenset: "frozenset"}
_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


class Scope(Protocol):
    """The cell's globals, which alone know how to store the code that the cell defined."""

    def source_of(self, function: types.FunctionType, needs: list[str]) -> str | None: ...

    def pickle(self, value: Any, needs: list[str]) -> bytes: ...


class NoCode:
    """The host's scope, which stores no code."""

    def source_of(self, function: types.FunctionType, needs: list[str]) -> str | None:
        return None

    def pickle(self, value: Any, needs: list[str]) -> bytes:
        raise TypeError("Only a cell's process may pickle")


class Encoder:
    """Encodes one value. With `lenient`, a part that cannot be stored is kept as text instead of raising.

    With `packs`, a large value is compressed too, and not only a small one.
    """

    def __init__(self, scope: Scope, *, lenient: bool = False, packs: bool = False) -> None:
        self._packs = packs
        self._column_bytes = 0
        self._scope = scope
        self._lenient = lenient
        self._blobs: list[Any] = []
        self.needs: list[str] = []

    def encode(self, value: Any, **facts: Any) -> bytes:
        """The value's stored form. The `facts` that are not empty are stored beside it."""
        header = {"value": self._encode(value)}
        for key, fact in facts.items():
            if fact:
                header[key] = self._encode(fact)
        if self._blobs:
            header["sizes"] = [len(blob) for blob in self._blobs]
        text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode(errors="surrogatepass")
        pieces = [text, b"\n", *self._blobs]
        size = sum(map(len, pieces))
        if self._packs and (self._column_bytes or size > decoding.MAX_DEFLATED_BYTES):
            prefix = sizes.PACKED_HEADER.pack(sizes.PACKED_TAG, size, self._column_bytes)
            return prefix + bytes(pa.compress(b"".join(pieces), "zstd", asbytes=True))
        if size <= decoding.MAX_DEFLATED_BYTES:
            body = b"".join(pieces)
            deflated = zlib.compress(body, 1)
            if len(deflated) < len(body):
                return decoding.DEFLATED_TAG + deflated
        return b"".join([decoding.PLAIN_TAG, *pieces])

    def _add_blob(self, data: Any) -> int:
        self._blobs.append(data)
        return len(self._blobs) - 1

    def _encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, str):
            return value
        if kind is int:
            return value if value.bit_length() < MAX_JSON_INTEGER_BITS else {"int": hex(value)}
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is list:
            return [self._encode(item) for item in value]
        if kind in _COLLECTIONS:
            return {_COLLECTIONS[kind]: [self._encode(item) for item in value]}
        if kind is dict:
            return {"dict": [[self._encode(key), self._encode(item)] for key, item in value.items()]}
        return (
            self._encode_scalar(value)
            or self._encode_array(value)
            or self._encode_code(value)
            or self._encode_pickle(value)
        )

    def _encode_scalar(self, value: Any) -> Any:
        kind = type(value)
        if value is pd.NA or value is pd.NaT:
            return {"missing": "NA" if value is pd.NA else "NaT"}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU" and kind is not np.longdouble:
            return {"numpy": [value.dtype.str, self._encode(value.item())]}
        if isinstance(value, np.datetime64 | np.timedelta64):
            return {"numpy": [value.dtype.str, int(value.astype("int64"))]}
        if kind is pd.Timestamp:
            return {"timestamp": [value.isoformat(), value.unit, _zone_name(value.tzinfo)]}
        if kind is dt.datetime:
            return {"datetime": [value.isoformat(), _zone_name(value.tzinfo)]}
        if kind in (dt.date, dt.time):
            return {kind.__name__: value.isoformat()}
        if kind is pd.Timedelta:
            return {"duration": [int(value.asm8.astype("int64")), value.unit]}
        if kind is dt.timedelta:
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
        if kind is pd.Period:
            return {"period": [value.ordinal, value.freqstr]}
        if kind is pd.Interval:
            return {"interval": [self._encode(value.left), self._encode(value.right), value.closed]}
        if kind is decimal.Decimal:
            return {"decimal": str(value)}
        if kind is complex:
            return {"complex": repr(value)}
        if kind is bytes:
            return {"bytes": self._add_blob(value)}
        return None

    def _encode_array(self, value: Any) -> Any:
        arrays: list[Any] = []
        if isinstance(value, pd.DataFrame):
            tag = "frame"
            body = {
                "labels": self._encode_index(value.columns, None),
                "index": self._encode_index(value.index, arrays),
            }
            body["columns"] = [self._encode_column(column, arrays) for _, column in value.items()]
        elif isinstance(value, pd.Series):
            tag = "series"
            body = {"name": self._encode(value.name), "index": self._encode_index(value.index, arrays)}
            body["column"] = self._encode_column(value, arrays)
        elif isinstance(value, pd.Index):
            tag = "index"
            body = {"index": self._encode_index(value, arrays)}
        elif isinstance(value, pd.api.extensions.ExtensionArray):
            tag = "array"
            body = {"column": self._encode_column(pd.Series(value, dtype=value.dtype), arrays)}
        elif type(value) is np.ndarray and value.dtype.kind in "biufcmMUS" and value.dtype.itemsize:
            return {"ndarray": [value.dtype.str, value.shape, self._add_blob(value.tobytes())]}
        elif type(value) is np.ndarray and value.dtype.kind == "O":
            return {"objects": [value.shape, [self._encode(item) for item in value.flat]]}
        else:
            return None
        if arrays and self._packs and len(value) >= _MIN_PACKED_ROWS:
            body |= {"rows": len(value), "packed": [self._pack_column(array) for array in arrays]}
        elif arrays:
            body["arrow"] = self._add_arrow_blob(arrays)
        return {tag: body}

    def _pack_column(self, array: Any) -> list[Any]:
        self._column_bytes += packing.size_of(array)
        layout, values, planes = packing.pack(array)
        return [layout, self._add_arrow_blob([values]), self._add_blob(planes)]

    def _add_arrow_blob(self, arrays: list[Any]) -> int:
        table = pa.table(arrays, names=[""] * len(arrays)).combine_chunks()
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return self._add_blob(memoryview(sink.getvalue()))

    def _encode_index(self, index: pd.Index[Any], arrays: list[Any] | None) -> Any:
        names = [self._encode(name) for name in index.names]
        if isinstance(index, pd.RangeIndex):
            return {"names": names, "range": [index.start, index.stop, index.step]}
        # Without names, a level's number cannot be mistaken for another level's name.
        unnamed = index.set_names([None] * index.nlevels)
        levels = [
            self._encode_column(unnamed.get_level_values(level), arrays) for level in range(index.nlevels)
        ]
        node = {"names": names, "levels": levels, "multi": isinstance(index, pd.MultiIndex)}
        if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freqstr:
            node["freq"] = index.freqstr
        return node

    def _encode_column(self, column: Any, arrays: list[Any] | None) -> Any:
        """Describes a column. Bulk values go to `arrays`; labels and odd values go in the header."""
        dtype = column.dtype
        values = column.array
        if isinstance(dtype, pd.CategoricalDtype):
            return {
                "codes": self._encode_column(pd.Index(values.codes), arrays),
                "categories": self._encode_index(dtype.categories, None),
                "ordered": bool(dtype.ordered),
            }
        if isinstance(dtype, pd.IntervalDtype):
            ends = [self._encode_column(end, arrays) for end in (values.left, values.right)]
            return {"ends": ends, "closed": values.closed}
        if isinstance(dtype, pd.PeriodDtype):
            return {"ordinals": self._encode_column(pd.Index(values.asi8), arrays), "dtype": str(dtype)}
        if isinstance(dtype, pd.DatetimeTZDtype):
            zone = _zone_name(dtype.tz) or self._encode(dtype.tz.utcoffset(None))
            return {
                "utc": self._encode_column(pd.Index(values.tz_convert(None)), arrays),
                "zone": zone or "UTC",
            }
        name = str(dtype) if _is_restored_by_name(dtype) else "object"
        if arrays is not None and (array := _to_arrow(column)) is not None:
            arrays.append(array)
            return {"dtype": "arrow" if isinstance(dtype, pd.ArrowDtype) else name, "field": len(arrays) - 1}
        return {"dtype": name, "values": [self._encode(item) for item in column]}

    def _encode_code(self, value: Any) -> Any:
        if isinstance(value, types.ModuleType) and sys.modules.get(value.__name__) is value:
            return {"module": value.__name__}
        if isinstance(value, types.FunctionType) and (source := self._scope.source_of(value, self.needs)):
            return {
                "function": [source, self._encode(value.__defaults__), self._encode(value.__kwdefaults__)]
            }
        return None

    def _encode_pickle(self, value: Any) -> Any:
        # The stand-in is what the host reads, since it never unpickles.
        if isinstance(value, Mapping):
            stand_in: Any = dict(value)
        elif isinstance(value, tuple) and hasattr(value, "_asdict"):
            stand_in = named_fields(value)
        elif isinstance(value, Collection) and not isinstance(value, str | np.ndarray | range):
            stand_in = list(value)
        else:
            stand_in = str(value)[:MAX_TEXT_CHARS]
        try:
            data = self._scope.pickle(value, self.needs)
        except MemoryError:
            raise
        except Exception:
            if self._lenient:
                return self._encode(stand_in)
            raise
        # Bytecode runs only on the Python that compiled it.
        python = sys.implementation.cache_tag if b"_make_function" in data else None
        return {"pickle": [self._add_blob(data), python, self._encode(stand_in)]}


def named_fields(value: Any) -> dict[str, Any]:
    """A named tuple's public fields. One of scipy's also holds its inputs, under private names."""
    return {name: item for name, item in value._asdict().items() if not name.startswith("_")}


def _zone_name(zone: Any) -> str | None:
    return "UTC" if zone is dt.UTC else getattr(zone, "key", None)


def _is_restored_by_name(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind in "biufcmM"
    try:
        return bool(pd.api.types.pandas_dtype(str(dtype)) == dtype) or isinstance(dtype, pd.StringDtype)
    except (TypeError, ValueError, NotImplementedError):
        return False


def _to_arrow(column: Any) -> Any:
    dtype = column.dtype
    try:
        if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
            return pa.array(column.to_numpy())
        if isinstance(dtype, pd.StringDtype | pd.ArrowDtype) or isinstance(column.array, _MASKED):
            array = pa.array(column.array)
            return array if decoding.is_flat(array.type) else None
    except (pa.ArrowNotImplementedError, UnicodeError):
        pass
    return None

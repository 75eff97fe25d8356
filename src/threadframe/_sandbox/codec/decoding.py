"""Reads the stored format of a value. Later releases must go on reading everything written here.

A stored value is the tag `TF1-`, a line of JSON, and the blobs whose sizes that line lists; after the tag
`TF1z` the same is deflated, and after `TF1s` and two sizes it is compressed with zstd. In the JSON, lists and
plain scalars stand for themselves, and every other value is an object with one key, which names its type.
The columns of a frame lie in one Arrow stream, or if they are long as packing.py lays them out. Their pandas
types are in the JSON, so nothing depends on pandas' internals.
"""

from __future__ import annotations

import contextlib
import datetime as dt
import decimal
import json
import struct
import zlib
from collections.abc import Callable
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from threadframe._sandbox.codec import packing
from threadframe._sandbox.codec.sizes import PACKED_HEADER, PACKED_TAG

PLAIN_TAG = b"TF1-"
DEFLATED_TAG = b"TF1z"
MAX_DEFLATED_BYTES = 1 << 18
MAX_UNBACKED_ROWS = 10_000_000
"""How many rows a range may claim beyond those that the stored bytes could hold."""


def _timestamp(text: str, unit: Any, zone: str | None) -> pd.Timestamp:
    moment = pd.Timestamp(text).as_unit(unit)
    return moment.tz_convert(_zone(zone)) if zone else moment


def _datetime(text: str, zone: str | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(_zone(zone)) if zone else moment


def _zone(zone: str | dt.timedelta) -> dt.tzinfo:
    if isinstance(zone, dt.timedelta):
        return dt.timezone(zone)
    return dt.UTC if zone == "UTC" else ZoneInfo(zone)


def _numpy_scalar(dtype: str, value: Any) -> Any:
    return np.str_(value) if isinstance(value, str) else np.array(value).astype(_dtype(dtype))[()]


def _dtype(name: str) -> Any:
    dtype = pd.api.types.pandas_dtype(name)
    if isinstance(dtype, np.dtype) and dtype.kind not in "biufcmMO":
        raise ValueError("it holds a type that is never written")  # Such as a gigabyte-wide string.
    return dtype


def _objects(values: list[Any]) -> Any:
    return np.fromiter(values, dtype=object, count=len(values))


# Each takes the node's content, already decoded.
_SIMPLE_DECODERS: dict[str, Callable[[Any], Any]] = {
    "int": lambda text: int(text, 16),
    "float": float,
    "complex": complex,
    "decimal": decimal.Decimal,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "missing": lambda name: pd.NA if name == "NA" else pd.NaT,
    "numpy": lambda fields: _numpy_scalar(*fields),
    "timestamp": lambda fields: _timestamp(*fields),
    "datetime": lambda fields: _datetime(*fields),
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "duration": lambda fields: pd.Timedelta(np.timedelta64(*fields)),
    "timedelta": lambda fields: dt.timedelta(*fields),
    "period": lambda fields: pd.Period(ordinal=fields[0], freq=fields[1]),
    "interval": lambda fields: pd.Interval(*fields),
    "objects": lambda fields: _objects(fields[1]).reshape(fields[0]),
}


def is_flat(kind: Any) -> bool:
    """Whether an Arrow type takes room for each row, so that a small stream cannot claim a huge table."""
    checks = (pa.types.is_string, pa.types.is_large_string, pa.types.is_decimal, pa.types.is_primitive)
    return any(check(kind) for check in checks) and not pa.types.is_null(kind)


def decompressed(data: bytes | bytearray) -> bytes | bytearray:
    """A stored value without its compression. Any other bytes come back as they are."""
    if data.startswith(PACKED_TAG):
        size = PACKED_HEADER.unpack_from(data)[1]
        return bytes(pa.decompress(memoryview(data)[PACKED_HEADER.size :], size, "zstd", asbytes=True))
    if data.startswith(DEFLATED_TAG):
        return zlib.decompressobj().decompress(data[len(DEFLATED_TAG) :], MAX_DEFLATED_BYTES)
    return data


class Decoder:
    """Reads one stored value.

    It is safe for the host: it runs no stored code, and gives a stand-in where a value would need that.
    """

    def __init__(self, data: bytes | bytearray) -> None:
        tag = bytes(data[: len(PLAIN_TAG)])
        if tag not in (PLAIN_TAG, PACKED_TAG, DEFLATED_TAG):
            raise ValueError("it is not in a format that this release reads")
        self._column_bytes = PACKED_HEADER.unpack_from(data)[2] if tag == PACKED_TAG else 0
        data = decompressed(data)
        start = len(PLAIN_TAG) if tag == PLAIN_TAG else 0
        end = data.index(b"\n", start)
        self._header = json.loads(data[start:end].decode(errors="surrogatepass"))
        self._max_rows = MAX_UNBACKED_ROWS + 8 * len(data)
        self.pickles: list[bytes] = []
        """The pickles that `get` has met, and given stand-ins for."""
        self._blobs = []
        rest = memoryview(data)[end + 1 :]
        for size in self._header.get("sizes", ()):
            self._blobs.append(rest[:size])
            rest = rest[size:]

    def get(self, key: str = "value") -> Any:
        """The value, or a fact that was stored beside it."""
        self._bytes_left = self._column_bytes
        return self._decode(self._header.get(key))

    def is_collection(self) -> bool:
        """Whether the value may be a list, tuple or dict, which is told without building it."""
        node = self._header["value"]
        if isinstance(node, dict):
            return any(tag in node for tag in ("dict", "tuple", "pickle"))
        return isinstance(node, list)

    def rows(self) -> int | None:
        """The length of a frame or series, where that can be told without building it."""
        node = self._header["value"]
        if not isinstance(node, dict):
            return None
        body = node.get("frame") or node.get("series")
        if not body:
            return None
        if "range" in body["index"]:
            return len(self._decode_index(body["index"], None))
        if "rows" in body:
            return min(int(body["rows"]), self._max_rows)
        if "arrow" in body:
            return int(_read_arrow(self._blobs[body["arrow"]]).num_rows)
        return None

    def _decode_code(self, tag: str, content: Any) -> Any:
        if tag == "pickle":
            self.pickles.append(bytes(self._blobs[content[0]]))
            return self._decode(content[2])
        return content[0] if tag == "function" else f"module {content}"

    def _decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self._decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        if tag in _SIMPLE_DECODERS:
            return _SIMPLE_DECODERS[tag](self._decode(content))
        if tag in ("pickle", "function", "module"):
            return self._decode_code(tag, content)
        if tag == "bytes":
            return bytes(self._blobs[content])
        if tag == "ndarray":
            dtype, shape, blob = content
            return np.frombuffer(self._blobs[blob], dtype).reshape(shape).copy()
        return self._decode_pandas(tag, content)

    def _decode_pandas(self, tag: str, body: Any) -> Any:
        table = _read_arrow(self._blobs[body["arrow"]]) if "arrow" in body else None
        if "packed" in body:
            table = pa.table(
                [self._unpack_column(*layout) for layout in body["packed"]], [""] * len(body["packed"])
            )
        if tag == "array":
            return self._decode_column(body["column"], table).array
        index = self._decode_index(body["index"], table)
        if tag == "index":
            return index
        if tag == "series":
            series = self._decode_column(body["column"], table).set_axis(index)
            series.name = self._decode(body["name"])
            return series
        columns = {
            number: self._decode_column(column, table) for number, column in enumerate(body["columns"])
        }
        frame = pd.DataFrame(columns, copy=False).set_axis(index) if columns else pd.DataFrame(index=index)
        return frame.set_axis(self._decode_index(body["labels"], None), axis="columns")

    def _unpack_column(self, layout: str, values: int, planes: int) -> Any:
        kept = _read_arrow(self._blobs[values]).column(0)
        column = packing.unpack(layout, kept, self._blobs[planes], self._bytes_left)
        self._bytes_left -= packing.size_of(column)
        if self._bytes_left < 0:
            raise ValueError("it is larger than it says")
        return column

    def _decode_index(self, node: Any, table: Any) -> Any:
        names = self._decode(node["names"])
        if "range" in node:
            rows = range(*node["range"])
            if len(rows) > self._max_rows:
                raise ValueError("its index is too long")
            return pd.RangeIndex.from_range(rows, name=names[0])
        levels = [self._decode_column(level, table) for level in node["levels"]]
        if node["multi"]:
            return pd.MultiIndex.from_arrays(levels, names=names)
        index: Any = pd.Index(levels[0], dtype=levels[0].dtype, name=names[0], tupleize_cols=False)
        if "freq" in node:
            with contextlib.suppress(ValueError):  # A custom calendar is not captured by its name.
                index.freq = node["freq"]
        return index

    def _decode_column(self, node: Any, table: Any) -> Any:
        if "codes" in node:
            dtype = pd.CategoricalDtype(self._decode_index(node["categories"], None), node["ordered"])
            return pd.Series(
                pd.Categorical.from_codes(self._decode_column(node["codes"], table), dtype=dtype)
            )
        if "ends" in node:
            left, right = (self._decode_column(end, table) for end in node["ends"])
            return pd.Series(pd.arrays.IntervalArray.from_arrays(left, right, node["closed"]))
        if "ordinals" in node:
            ordinals = self._decode_column(node["ordinals"], table).to_numpy(copy=True)
            return pd.Series(pd.arrays.PeriodArray(ordinals, dtype=node["dtype"]))
        if "utc" in node:
            moments = self._decode_column(node["utc"], table).dt.tz_localize("UTC")
            return moments.dt.tz_convert(_zone(self._decode(node["zone"])))
        if "values" in node:
            return pd.Series(_objects(self._decode(node["values"])), dtype=object).astype(
                _dtype(node["dtype"])
            )
        array = table.column(node["field"])
        if node["dtype"] == "arrow":
            return pd.Series(pd.arrays.ArrowExtensionArray(array))
        kind = _dtype(node["dtype"])
        if isinstance(kind, np.dtype):
            return pd.Series(array.to_numpy(), copy=True)  # Arrow's memory is read-only.
        return pd.Series(kind.__from_arrow__(array), copy=True)


def _read_arrow(blob: memoryview) -> Any:
    data = bytes(blob)  # Arrow's kernels need aligned memory.
    messages = pa.ipc.MessageReader.open_stream(data)
    if any(message.type == "record batch" and is_compressed(message.metadata) for message in messages):
        raise ValueError("it holds compressed Arrow data, which is never written and could be of any size")
    reader = pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False))
    if not all(map(is_flat, reader.schema.types)):
        raise ValueError("it holds an Arrow type that is never written")
    table = reader.read_all()
    table.validate(full=True)
    if table.nbytes > 2 * len(data):
        raise ValueError("its Arrow columns overlap")
    return table


def is_compressed(metadata: Any) -> bool:
    """Whether an Arrow record batch is compressed.

    pyarrow has no way to ask, so this reads Message.header.compression from the flatbuffer.
    """

    def read(form: str, offset: int) -> int:
        return int(struct.unpack_from(form, metadata, offset)[0])

    def field(table: int, number: int) -> int:
        fields = table - read("<i", table)
        slot = 4 + 2 * number
        return read("<H", fields + slot) if slot < read("<H", fields) else 0

    message = read("<I", 0)
    header = message + field(message, 2)
    return bool(field(header + read("<I", header), 3))

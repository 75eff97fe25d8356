"""JSON and JSON Lines, in the shapes that programs and APIs write tables in."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from threadframe._errors import DataError
from threadframe._notices.notice import Notice
from threadframe._readers.grid import FileContents, ParsedTable, grid_from_rows
from threadframe._readers.layout.assemble import table_from_columns, tables_from_grid
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits
from threadframe._text import format_names

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_SPACE = re.compile(r"\s*")
_QUICK_LOOK_BYTES = 1024 * 1024


def read_json(data: bytes, overrides: Overrides, limits: Limits, *, lines: bool) -> FileContents:
    """`data` is UTF-8."""
    if len(data) > _QUICK_LOOK_BYTES:
        _check_depth(data[:_QUICK_LOOK_BYTES], limits)
    _check_depth(data, limits)
    repeated: set[str] = set()
    values = _parse(data.decode(), repeated)
    root = values[0] if len(values) == 1 and not (lines and isinstance(values[0], dict)) else values
    reader = _Reader(overrides, limits)
    sheets = list(reader.tables("", root)) or (
        [reader.records("", [root])] if isinstance(root, dict) and root else []
    )
    for sheet in sheets[:1]:
        if repeated:
            message = (
                "Some objects give a key twice, "
                f"and the last value was used: {format_names(sorted(repeated))}."
            )
            sheet.notices.append(Notice("ambiguous", message))
    return FileContents(sheets)


def _check_depth(data: bytes, limits: Limits) -> None:
    brackets = np.frombuffer(_STRING.sub(b"", data).translate(None, _NOT_BRACKETS), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    if steps.cumsum(dtype=np.int32).max(initial=0) > limits.max_json_depth:
        raise DataError(
            f"it is nested deeper than the limit of {limits.max_json_depth} levels. "
            "Flatten it, or raise THREADFRAME_MAX_JSON_DEPTH."
        )


def _parse(text: str, repeated: set[str]) -> list[Any]:
    def to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            repeated.update(key for key, following in pairwise(keys) if key == following)
        return result

    if text.lstrip().startswith("```"):
        text = re.sub(r"```\w*", "", text.rstrip().removesuffix("```"), count=1)
    decoder = json.JSONDecoder(object_pairs_hook=to_object, strict=False)
    values, position = [], 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            value, position = decoder.raw_decode(text, space.end())
            values.append(value)
    except json.JSONDecodeError as error:
        cause = error.msg
        if text.startswith(("//", "/*"), error.pos):
            cause = "JSON allows no comments"
        elif text[: error.pos].rstrip().endswith(",") and text.startswith(("]", "}"), error.pos):
            cause = "a comma follows the last item"
        raise DataError(
            f"it is not valid JSON at line {error.lineno:,}, column {error.colno:,} ({cause}). "
            "Correct it there."
        ) from None
    except (ValueError, RecursionError):
        raise DataError("it holds a number or a nesting too large to read. Export it again as CSV.") from None
    return values


def _all(values: Any, kind: type) -> bool:
    return bool(values) and all(isinstance(value, kind) for value in values)


def _is_flat(values: Any) -> bool:
    return not any(isinstance(value, list | dict) for value in values)


class _Reader:
    def __init__(self, overrides: Overrides, limits: Limits) -> None:
        self.overrides, self.limits = overrides, limits

    def tables(self, name: str, value: Any) -> Iterator[ParsedTable]:
        """The tables in a value, looking through wrappers such as {"response": {"items": [...]}}."""
        if self.overrides.for_sheet(name).skip:
            return
        if isinstance(value, dict):
            yield from self._object_tables(name, value)
        elif _all(value if isinstance(value, list) else (), list):
            yield from tables_from_grid(
                name, grid_from_rows(value, self.limits), self.overrides.for_sheet(name)
            )
        elif isinstance(value, list) and value and not (name and _is_flat(value)):
            yield self.records(name, [item if isinstance(item, dict) else {"value": item} for item in value])

    def _object_tables(self, name: str, value: dict[str, Any]) -> Iterator[ParsedTable]:
        members = list(value.values())
        labels, rows = value.get("columns", []), value.get("data", value.get("rows"))
        named = isinstance(labels, list) and _all(labels, str)
        if named and isinstance(rows, list) and _all(rows, list) and set(map(len, rows)) == {len(labels)}:
            yield self._columns(name, labels, list(zip(*rows, strict=True)))
            return
        if _all(members, list) and len(set(map(len, members))) == 1 and all(map(_is_flat, members)):
            yield self._columns(name, list(value), members)
        elif len(members) > 1 and _all(members, dict) and self._are_alike(members):
            if all(key.isdecimal() for key in members[0]):
                # What DataFrame.to_json writes: each column maps row numbers to values.
                keys = list(dict.fromkeys(key for member in members for key in member))
                sheet = self._columns(
                    name, list(value), [[each.get(key) for key in keys] for each in members]
                )
                if not all(re.fullmatch(r"(19|20)\d\d", key) for key in keys):
                    yield sheet
                    return
            key_label = "key" if not any("key" in member for member in members) else "_key"
            yield self.records(name, [{key_label: key, **member} for key, member in value.items()])
        else:
            for key, member in value.items():
                if key != "schema":
                    yield from self.tables(key, member)

    @staticmethod
    def _are_alike(members: list[dict[str, Any]]) -> bool:
        has_tables = any(_all(inner, dict) for inner in members[0].values() if isinstance(inner, list))
        return not has_tables and all(member.keys() & members[0].keys() for member in members)

    def records(self, name: str, records: list[dict[str, Any]]) -> ParsedTable:
        flat = [record if _is_flat(record.values()) else dict(_flattened(record)) for record in records]
        labels = list(dict.fromkeys(key for record in flat for key in record))
        check_shape(len(flat), len(labels), self.limits)
        return self._columns(name, labels, [[record.get(label) for record in flat] for label in labels])

    def _columns(self, name: str, labels: list[str], columns: list[Any]) -> ParsedTable:
        check_shape(0, len(labels), self.limits)
        sheet = table_from_columns(name, labels, columns, self.overrides.for_sheet(name))
        pairs = zip(sheet.frame.columns, columns, strict=True)
        if nested := [label for label, cells in pairs if not {list, dict}.isdisjoint(map(type, cells))]:
            sheet.notices.append(Notice("read", f"Lists were kept as JSON text: {format_names(nested)}."))
            sheet.descriptions |= dict.fromkeys(nested, "JSON text")
        return sheet


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        # Beside a literal "a.b", the object under "a" stays whole, or one would overwrite the other.
        if isinstance(value, dict) and not any(f"{key}.{inner}" in record for inner in value):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value

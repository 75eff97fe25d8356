"""Reads JSON and JSON Lines, in the shapes that programs and APIs write tables in."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from threadframe._errors import DataError
from threadframe._notices import reading
from threadframe._notices.notice import Notice
from threadframe._readers.grid import FileContents, ParsedTable, grid_from_rows
from threadframe._readers.layout.assemble import table_from_columns, tables_from_grid
from threadframe._readers.settings_file import Overrides
from threadframe._readers.size_limits import check_shape
from threadframe._settings import Limits

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_SPACE = re.compile(r"\s*")
_QUICK_LOOK_BYTES = 1024 * 1024


def read_json(data: bytes, overrides: Overrides, limits: Limits, *, lines: bool) -> FileContents:
    """Reads the tables in UTF-8 JSON. With `lines`, a lone object is a record and not a wrapper."""
    if len(data) > _QUICK_LOOK_BYTES:
        _check_depth(data[:_QUICK_LOOK_BYTES], limits)
    _check_depth(data, limits)
    repeated_keys: set[str] = set()
    values = _parse(data.decode(), repeated_keys)
    is_one_document = len(values) == 1 and not (lines and isinstance(values[0], dict))
    root = values[0] if is_one_document else values
    finder = _TableFinder(overrides, limits)
    sheets = list(finder.find_tables("", root))
    if not sheets and isinstance(root, dict) and root:
        sheets = [finder.from_records("", [root])]
    if sheets and repeated_keys:
        sheets[0].notices.append(reading.REPEATED_JSON_KEYS(keys=tuple(sorted(repeated_keys))))
    return FileContents(sheets)


def _check_depth(data: bytes, limits: Limits) -> None:
    brackets = np.frombuffer(_STRING.sub(b"", data).translate(None, _NOT_BRACKETS), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    if steps.cumsum(dtype=np.int32).max(initial=0) > limits.max_json_depth:
        raise DataError(reading.JSON_TOO_DEEP(count=limits.max_json_depth))


def _parse(text: str, repeated_keys: set[str]) -> list[Any]:
    """Returns every top-level value, and adds to `repeated_keys` the keys that an object has twice."""

    def to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            repeated_keys.update(key for key, following in pairwise(keys) if key == following)
        return result

    if text.lstrip().startswith("```"):
        text = re.sub(r"```\w*", "", text.rstrip().removesuffix("```"), count=1)
    decoder = json.JSONDecoder(object_pairs_hook=to_object, strict=False)
    values = []
    position = 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            value, position = decoder.raw_decode(text, space.end())
            values.append(value)
    except json.JSONDecodeError as error:
        cause: str | Notice = error.msg
        if text.startswith(("//", "/*"), error.pos):
            cause = reading.JSON_COMMENT()
        elif text[: error.pos].rstrip().endswith(",") and text.startswith(("]", "}"), error.pos):
            cause = reading.JSON_TRAILING_COMMA()
        raise DataError(reading.INVALID_JSON(line=error.lineno, position=error.colno, cause=cause)) from None
    except (ValueError, RecursionError):
        raise DataError(reading.JSON_TOO_LARGE()) from None
    return values


def _is_list_of(values: Any, item_type: type) -> bool:
    """Whether `values` is a list that is not empty and holds only that type."""
    return isinstance(values, list) and bool(values) and all(isinstance(item, item_type) for item in values)


def _is_flat(values: Any) -> bool:
    return not any(isinstance(value, list | dict) for value in values)


class _TableFinder:
    """Recognises the shapes of tables in parsed JSON."""

    def __init__(self, overrides: Overrides, limits: Limits) -> None:
        self._overrides = overrides
        self._limits = limits

    def find_tables(self, name: str, value: Any) -> Iterator[ParsedTable]:
        """Yields the tables in a value, looking through wrappers such as {"response": {"items": [...]}}."""
        overrides = self._overrides.for_sheet(name)
        if overrides.skip:
            return
        if isinstance(value, dict):
            yield from self._find_in_object(name, value)
        elif _is_list_of(value, list):
            yield from tables_from_grid(name, grid_from_rows(value, self._limits), overrides)
        elif isinstance(value, list) and value and not (name and _is_flat(value)):
            records = [item if isinstance(item, dict) else {"value": item} for item in value]
            yield self.from_records(name, records)

    def _find_in_object(self, name: str, value: dict[str, Any]) -> Iterator[ParsedTable]:
        members = list(value.values())
        labels = value.get("columns", [])
        rows: Any = value.get("data", value.get("rows"))
        if _is_list_of(labels, str) and _is_list_of(rows, list) and set(map(len, rows)) == {len(labels)}:
            yield self._from_columns(name, labels, list(zip(*rows, strict=True)))
        elif _is_list_of(members, list) and len(set(map(len, members))) == 1 and all(map(_is_flat, members)):
            yield self._from_columns(name, list(value), members)
        elif len(members) > 1 and _is_list_of(members, dict) and _are_alike(members):
            yield self._from_keyed_objects(name, value)
        else:
            for key, member in value.items():
                if key != "schema":
                    yield from self.find_tables(key, member)

    def _from_keyed_objects(self, name: str, objects: dict[str, dict[str, Any]]) -> ParsedTable:
        members = list(objects.values())
        keys = list(dict.fromkeys(key for member in members for key in member))
        are_years = all(re.fullmatch(r"(19|20)\d\d", key) for key in keys)
        if all(key.isdecimal() for key in members[0]) and not are_years:
            # What DataFrame.to_json writes: each column maps row numbers to values.
            columns = [[member.get(key) for key in keys] for member in members]
            return self._from_columns(name, list(objects), columns)
        key_label = "_key" if "key" in keys else "key"
        return self.from_records(name, [{key_label: key, **member} for key, member in objects.items()])

    def from_records(self, name: str, records: list[dict[str, Any]]) -> ParsedTable:
        """Makes a table with a row for each object. Nested objects become columns such as "a.b"."""
        flat = [record if _is_flat(record.values()) else dict(_flatten(record)) for record in records]
        labels = list(dict.fromkeys(key for record in flat for key in record))
        check_shape(len(flat), len(labels), self._limits)
        columns = [[record.get(label) for record in flat] for label in labels]
        return self._from_columns(name, labels, columns)

    def _from_columns(self, name: str, labels: list[str], columns: list[Any]) -> ParsedTable:
        check_shape(0, len(labels), self._limits)
        sheet = table_from_columns(name, labels, columns, self._overrides.for_sheet(name))
        pairs = zip(sheet.frame.columns, columns, strict=True)
        nested = tuple(label for label, cells in pairs if not {list, dict}.isdisjoint(map(type, cells)))
        if nested:
            sheet.notices.append(reading.JSON_LISTS(columns=nested))
            sheet.descriptions |= dict.fromkeys(nested, "JSON text")
        return sheet


def _are_alike(objects: list[dict[str, Any]]) -> bool:
    """Whether the objects share keys with the first, which holds no list of records."""
    first = objects[0]
    has_tables = any(_is_list_of(value, dict) for value in first.values())
    return not has_tables and all(other.keys() & first.keys() for other in objects)


def _flatten(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        # Beside a literal "a.b", the object under "a" stays whole, or one would overwrite the other.
        if isinstance(value, dict) and not any(f"{key}.{inner}" in record for inner in value):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value

"""What the caller gave as data: files, folders that hold one table, and frames."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pandas import DataFrame

from threadframe._addresses import Address
from threadframe._data.discovery import Found, find_files
from threadframe._errors import DataError

PathName = str | os.PathLike[str] | Address
Data = PathName | Sequence[PathName] | Mapping[str, DataFrame | PathName] | DataFrame


@dataclass(frozen=True, eq=False)
class Given:
    """`key` is the name that the caller gave it, if any."""

    key: str
    file: Found | None = None
    frame: DataFrame | None = None

    @property
    def identity(self) -> tuple[str, Path | None, str]:
        return self.key, self.file.path if self.file else None, self.member

    @property
    def member(self) -> str:
        return self.file.member if self.file else ""

    @property
    def name(self) -> str:
        return self.file.name if self.file else self.key

    @property
    def parts(self) -> tuple[Found, ...]:
        return self.file.parts if self.file else ()

    def same_as(self, other: Given) -> bool:
        return self.key == other.key and self.file == other.file and self.frame is other.frame


def list_given(data: Data) -> list[Given]:
    if isinstance(data, DataFrame):
        data = {"df": data}
    given: list[tuple[str, object]]
    if isinstance(data, Mapping):
        given = [(str(key), value) for key, value in data.items()]
    elif isinstance(data, Sequence) and not isinstance(data, str | bytes):
        given = [("", each) for each in data]
    else:
        given = [("", data)]
    inputs: dict[object, Given] = {}
    for key, value in given:
        if isinstance(value, DataFrame) and key:
            inputs[key] = Given(key, frame=value)
        elif isinstance(value, str | os.PathLike):
            files = find_files(value)
            # A folder's files keep their own names, unless there is just the one.
            key = key if len(files) == 1 else ""
            for file in files:
                inputs.setdefault((key, os.path.normpath(file.path)), Given(key, file))
        else:
            raise DataError(
                f"Data cannot be a {type(value).__name__} here. "
                "Give a path, a list of paths, or {name: DataFrame or path}."
            )
    return _with_distinct_names(list(inputs.values()))


def _with_distinct_names(inputs: list[Given]) -> list[Given]:
    """2025/sales.csv and 2026/sales.csv must not both be cited as sales.csv."""
    counts = Counter(name for name, _ in {(each.name, each.identity[1]) for each in inputs})
    for position, each in enumerate(inputs):
        if each.file and counts[each.name] > 1:
            folder = each.file.path.parents[each.name.count("/")].name
            inputs[position] = replace(each, file=replace(each.file, name=f"{folder}/{each.name}"))
    return inputs

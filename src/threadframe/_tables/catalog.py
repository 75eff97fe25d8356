"""The tables and documents that an analyst works on."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pandas import DataFrame

from threadframe._errors import DataError
from threadframe._records import Notice, Source
from threadframe._settings import Limits
from threadframe._tables.names import table_name

PathName = str | os.PathLike[str]
Data = PathName | Sequence[PathName] | Mapping[str, DataFrame | PathName] | DataFrame


@dataclass(frozen=True)
class Table:
    name: str
    frame: DataFrame
    source: Source
    notices: tuple[Notice, ...]
    descriptions: Mapping[str, str]


@dataclass(frozen=True)
class Document:
    source: Source
    text: str


@dataclass(frozen=True)
class Catalog:
    tables: Mapping[str, Table]
    documents: tuple[Document, ...]
    problems: tuple[Notice, ...]
    version: str


def load_catalog(data: Data, limits: Limits, previous: Catalog | None = None) -> Catalog:
    if isinstance(data, DataFrame):
        data = {"df": data}
    if isinstance(data, str | os.PathLike):
        data = [data]
    given = list(data.items()) if isinstance(data, Mapping) else [("", path) for path in data]
    tables: dict[str, Table] = {}
    documents = []

    def add(label: str, origin: str, frame: DataFrame) -> None:
        name = table_name(label, tables)
        source = Source(origin, _digest(frame.to_csv()), name)
        tables[name] = Table(name, frame, source, (), {})

    for key, value in given:
        if isinstance(value, DataFrame):
            add(key, key, value.copy())
            continue
        path = Path(value)
        if not path.exists():
            raise DataError(f"{path} does not exist. Check the path.")
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            if file.suffix == ".csv":
                add(key or file.stem, file.name, pd.read_csv(file))
            elif file.suffix == ".md":
                text = file.read_text("utf-8")
                documents.append(Document(Source(file.name, _digest(text)), text))
    if not tables:
        raise DataError("No table was found. Name a file or a folder of files.")
    version = _digest(repr([t.source for t in tables.values()] + [d.source for d in documents]))
    if previous and previous.version == version:
        return previous
    return Catalog(tables, tuple(documents), (), version)


def read_tables(path: Data) -> dict[str, DataFrame]:
    """The tables in a file or folder, exactly as the analyst sees them."""
    return {name: table.frame for name, table in load_catalog(path, Limits.from_environment()).tables.items()}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]

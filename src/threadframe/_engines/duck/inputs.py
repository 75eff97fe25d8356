"""What a table's name can stand for in DuckDB."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Loaded:
    version: str
    """Differs whenever the frame does, so that a process is sent each frame once."""
    frame: DataFrame = field(compare=False)


@dataclass(frozen=True)
class ParquetFiles:
    paths: tuple[Path, ...]


@dataclass(frozen=True)
class InDatabase:
    file: Path
    path: tuple[str, ...]


Input = Loaded | ParquetFiles | InDatabase

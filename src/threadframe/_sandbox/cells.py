"""What goes into a cell and what comes out of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from threadframe._records import Notice
from threadframe._turns import FileName

RESULT_ALLOWANCE_BYTES = 1 << 20
"""A closing value up to this size is kept even when the thread has no room for variables."""
MAX_CHARTS = 8
MAX_CHART_BYTES = 8 << 20
MAX_FILES = 50


@dataclass(frozen=True)
class Variable:
    """A stored value. `needs` names the other variables that it uses, such as a function's globals."""

    data: bytes
    summary: str
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class File(FileName):
    """One that a cell wrote for the user, in the form that codec/files.py describes."""

    data: bytes

    @classmethod
    def named(cls, name: str, data: bytes) -> File:
        stem, dot, suffix = name.rpartition(".")
        return cls(stem, dot + suffix.lower(), data)


@dataclass(frozen=True)
class CellResult:
    output: str
    """What the model is shown: printed text and the closing value, or the error."""
    failed: bool = False
    result: Variable | None = None
    unkept: bool = False
    """It gave a result, which could not be kept."""
    saved: Mapping[str, Variable] = field(default_factory=dict)
    deleted: tuple[str, ...] = ()
    """Names whose stored value, if there is one, is out of date: deleted, or rebound and not saved."""
    charts: tuple[bytes, ...] = ()
    files: tuple[File, ...] = ()
    notices: tuple[Notice, ...] = ()
    """For the model and the user."""
    hints: tuple[str, ...] = ()
    """For the model only."""
    tables_read: tuple[str, ...] = ()
    variables_read: tuple[str, ...] = ()


@dataclass(frozen=True)
class Isolation:
    """The protection really in force. `confined` means that the kernel guards files and the network."""

    confined: bool
    description: str

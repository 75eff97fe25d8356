"""Takes contact details out of stored values: those that a cell put together, and those of older turns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas import DataFrame

from threadframe._notices.notice import Notice
from threadframe._privacy.frame_text import is_arrow_text, rewrite_frame
from threadframe._privacy.guard import Guard, TextTransform
from threadframe._privacy.redaction import PLACEHOLDERS, may_be_sensitive, redact
from threadframe._sandbox.cell_records import CellFile, CellResult, Variable
from threadframe._sandbox.codec.cell_files import CSV_OUTPUT_SUFFIXES, WORKBOOK_SUFFIX
from threadframe._sandbox.codec.decoding import Decoder
from threadframe._sandbox.codec.encoding import Encoder, NoCode
from threadframe._sandbox.codec.sizes import PACKED_TAG

_REPLACED = (
    "Contact details that the cell made were replaced by placeholders such as [email], because of redact."
)
_DROPPED = "The variable {} was not saved: it holds contact details, which redact keeps out of the store."


def redact_cell_result(cell: CellResult, tables: Mapping[str, DataFrame]) -> CellResult:
    """The cell's result, variables and files, with placeholders for the details that it made itself."""
    scrubber = _Scrubber(redact, partial(_without_details, tables))
    saved = {name: scrubber.variable(value) for name, value in cell.saved.items()}
    dropped = [name for name, value in saved.items() if value is None]
    result, files = cell.result and scrubber.variable(cell.result), tuple(map(scrubber.file, cell.files))
    said = [_REPLACED] * scrubber.changed + [_DROPPED.format(name) for name in dropped]
    return replace(
        cell,
        result=result,
        unkept=cell.unkept or bool(cell.result and not result),
        saved={name: value for name, value in saved.items() if value},
        deleted=(*cell.deleted, *dropped),
        files=files,
        notices=(*cell.notices, *(Notice("masked", text) for text in said)),
    )


def pseudonymize_variable(variable: Variable, guard: Guard) -> Variable | None:
    """A value from before redaction, as it would be made now. None if that would take running its code."""
    return _Scrubber(guard.protect, lambda frame, _: guard.protect_frame(frame)).variable(variable)


def _without_details(tables: Mapping[str, DataFrame], frame: DataFrame, text: TextTransform) -> DataFrame:
    """The source tables are clean already, so a column that is taken from one need not be read."""
    taken = {place for place, (label, column) in enumerate(frame.items()) if _is_taken(tables, label, column)}
    return rewrite_frame(frame, text, {}, skip=taken)


def _is_taken(tables: Mapping[str, DataFrame], label: Any, column: pd.Series[Any]) -> bool:
    sources = (table[label] for table in tables.values() if isinstance(label, str) and label in table)
    return is_arrow_text(column) and any(
        column.dtype == source.dtype
        # pandas' own `isin` would visit each of the source's values in Python.
        and pc.all(pc.is_in(pa.array(column.array), pa.array(source.array)), min_count=0).as_py()
        for source in sources
    )


class _Scrubber:
    """Applies one change to every text in a stored value, and another to every frame."""

    def __init__(self, text: TextTransform, frame: Callable[[DataFrame, TextTransform], DataFrame]) -> None:
        self._change_text, self._change_frame = text, frame
        self.changed = False

    def variable(self, variable: Variable) -> Variable | None:
        data = self._data(variable.data, self._value)
        return replace(variable, data=data) if data else None

    def file(self, file: CellFile) -> CellFile:
        if file.kind in CSV_OUTPUT_SUFFIXES:
            lines = file.data.decode(errors="replace").split("\n")
            return replace(file, data="\n".join(map(self._text, lines)).encode())
        return (
            replace(file, data=self._data(file.data, self._blocks) or b"")
            if file.kind == WORKBOOK_SUFFIX
            else file
        )

    def _blocks(self, blocks: Any) -> Any:
        if (clean := self._value(blocks)) is blocks:
            return blocks
        return [
            (name, *block[1:]) for name, block in zip(self._apart([b[0] for b in blocks]), clean, strict=True)
        ]

    def _apart(self, keys: list[Any]) -> list[Any]:
        """Keys that differed must still differ, or one's value would replace the other's."""
        changed = [key for key in dict.fromkeys(keys) if self._value(key) is not key]
        new = {key: self._value(key) for key in changed}
        if any(placeholder in str(name) for name in new.values() for placeholder in PLACEHOLDERS):
            new = {key: f"{name} {place}" for place, (key, name) in enumerate(new.items(), 1)}
        return [new.get(key, key) for key in keys]

    def _data(self, data: bytes, scrub: Callable[[Any], Any]) -> bytes | None:
        """None for what holds a detail and cannot be written again without running its code."""
        try:
            stored = Decoder(data)
            value = stored.get()
            clean = scrub(value)
            if stored.pickles:
                texts = (blob.decode(errors="replace") for blob in stored.pickles)
                return None if clean is not value or any("@" in t and redact(t) != t for t in texts) else data
            if clean is value:
                return data
            return Encoder(NoCode(), packs=data.startswith(PACKED_TAG)).encode(
                clean, record=stored.get("record"), repeats=stored.get("repeats")
            )
        except Exception:
            return None  # A cell's process wrote these bytes, so they can be wrong in any way.

    def _value(self, value: Any) -> Any:
        """The very same object, if there is nothing to change."""
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, DataFrame):
            return self._change_frame(value, self._text)
        if isinstance(value, pd.Series):
            clean = self._change_frame(frame := value.to_frame(), self._text)
            return value if clean is frame else clean.iloc[:, 0].rename(self._value(value.name))
        if isinstance(value, dict):
            pairs = self._value(items := list(value.items()))
            return (
                value
                if pairs is items
                else dict(zip(self._apart(list(value)), (v for _, v in pairs), strict=True))
            )
        kind = getattr(getattr(value, "dtype", None), "kind", "O")
        if pd.api.types.is_list_like(value) and kind in "OUS":
            old = list(value)
            new = [self._value(item) for item in old]
            if any(before is not after for before, after in zip(old, new, strict=True)):
                return tuple(new) if isinstance(value, tuple) else new
        return value

    def _text(self, text: str) -> str:
        if not may_be_sensitive(text) or (clean := self._change_text(text)) == text:
            return text
        self.changed = True
        return clean

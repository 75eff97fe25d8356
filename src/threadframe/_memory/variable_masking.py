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

from threadframe._notices import turns
from threadframe._privacy.frame_text import is_arrow_text, rewrite_frame
from threadframe._privacy.guard import Guard, TextTransform
from threadframe._privacy.redaction import PLACEHOLDERS, may_be_sensitive, redact
from threadframe._sandbox.cell_records import CellFile, CellResult, Variable
from threadframe._sandbox.codec.cell_files import CSV_OUTPUT_SUFFIXES, WORKBOOK_SUFFIX
from threadframe._sandbox.codec.decoding import Decoder
from threadframe._sandbox.codec.encoding import Encoder, NoCode
from threadframe._sandbox.codec.sizes import PACKED_TAG


def redact_cell_result(cell: CellResult, tables: Mapping[str, DataFrame]) -> CellResult:
    """Puts placeholders for the contact details that a cell made, in its result, variables and files."""
    masker = _ValueMasker(redact, partial(_redact_frame, tables))
    saved = {name: masker.mask_variable(value) for name, value in cell.saved.items()}
    dropped = [name for name, value in saved.items() if value is None]
    result = masker.mask_variable(cell.result) if cell.result else None
    files = tuple(map(masker.mask_file, cell.files))
    notices = list(cell.notices)
    if masker.changed:
        notices.append(turns.CONTACTS_REPLACED())
    notices += [turns.VARIABLE_WITH_CONTACTS(name=name) for name in dropped]
    return replace(
        cell,
        result=result,
        unkept=cell.unkept or bool(cell.result and not result),
        saved={name: value for name, value in saved.items() if value},
        deleted=(*cell.deleted, *dropped),
        files=files,
        notices=tuple(notices),
    )


def pseudonymize_variable(variable: Variable, guard: Guard) -> Variable | None:
    """Returns a value from before redaction as it would be made now, or None if that needs its code run."""
    return _ValueMasker(guard.protect, lambda frame, _: guard.protect_frame(frame)).mask_variable(variable)


def _redact_frame(tables: Mapping[str, DataFrame], frame: DataFrame, change: TextTransform) -> DataFrame:
    """Redacts a frame's columns, but for those taken from a source table, which is clean already."""
    clean = {
        position
        for position, (label, column) in enumerate(frame.items())
        if _is_from_a_table(tables, label, column)
    }
    return rewrite_frame(frame, change, {}, skip=clean)


def _is_from_a_table(tables: Mapping[str, DataFrame], label: Any, column: pd.Series[Any]) -> bool:
    sources = (table[label] for table in tables.values() if isinstance(label, str) and label in table)
    return is_arrow_text(column) and any(
        column.dtype == source.dtype
        # pandas' own `isin` would visit each of the source's values in Python.
        and pc.all(pc.is_in(pa.array(column.array), pa.array(source.array)), min_count=0).as_py()
        for source in sources
    )


class _ValueMasker:
    """Applies one change to every text in a stored value, and another to every frame."""

    def __init__(
        self, change_text: TextTransform, change_frame: Callable[[DataFrame, TextTransform], DataFrame]
    ) -> None:
        self._change_text = change_text
        self._change_frame = change_frame
        self.changed = False

    def mask_variable(self, variable: Variable) -> Variable | None:
        data = self._mask_encoded(variable.data, self._mask_value)
        return replace(variable, data=data) if data else None

    def mask_file(self, file: CellFile) -> CellFile:
        if file.kind in CSV_OUTPUT_SUFFIXES:
            lines = file.data.decode(errors="replace").split("\n")
            return replace(file, data="\n".join(map(self._mask_text, lines)).encode())
        if file.kind == WORKBOOK_SUFFIX:
            return replace(file, data=self._mask_encoded(file.data, self._mask_workbook) or b"")
        return file

    def _mask_workbook(self, blocks: Any) -> Any:
        masked = self._mask_value(blocks)
        if masked is blocks:
            return blocks
        names = self._mask_keys([block[0] for block in blocks])
        return [(name, *block[1:]) for name, block in zip(names, masked, strict=True)]

    def _mask_keys(self, keys: list[Any]) -> list[Any]:
        """Masks keys so that those which differed still do, or one's value would replace the other's."""
        changed = [key for key in dict.fromkeys(keys) if self._mask_value(key) is not key]
        names = {key: self._mask_value(key) for key in changed}
        if any(placeholder in str(name) for name in names.values() for placeholder in PLACEHOLDERS):
            names = {key: f"{name} {number}" for number, (key, name) in enumerate(names.items(), 1)}
        return [names.get(key, key) for key in keys]

    def _mask_encoded(self, data: bytes, mask: Callable[[Any], Any]) -> bytes | None:
        """Returns None for a value that holds a detail and cannot be rewritten without running its code."""
        try:
            decoder = Decoder(data)
            value = decoder.get()
            masked = mask(value)
            if decoder.pickles:
                if masked is not value or any(map(_holds_an_address, decoder.pickles)):
                    return None
                return data
            if masked is value:
                return data
            encoder = Encoder(NoCode(), packs=data.startswith(PACKED_TAG))
            return encoder.encode(masked, record=decoder.get("record"), repeats=decoder.get("repeats"))
        except Exception:
            return None  # A cell's process wrote these bytes, so they can be wrong in any way.

    def _mask_value(self, value: Any) -> Any:
        """Returns the very same object if there is nothing to change."""
        if isinstance(value, str):
            return self._mask_text(value)
        if isinstance(value, DataFrame):
            return self._change_frame(value, self._mask_text)
        if isinstance(value, pd.Series):
            frame = value.to_frame()
            masked = self._change_frame(frame, self._mask_text)
            return value if masked is frame else masked.iloc[:, 0].rename(self._mask_value(value.name))
        if isinstance(value, dict):
            items = list(value.items())
            masked_items = self._mask_value(items)
            if masked_items is items:
                return value
            return dict(zip(self._mask_keys(list(value)), (item for _, item in masked_items), strict=True))
        kind = getattr(getattr(value, "dtype", None), "kind", "O")
        if pd.api.types.is_list_like(value) and kind in "OUS":
            old = list(value)
            new = [self._mask_value(item) for item in old]
            if any(before is not after for before, after in zip(old, new, strict=True)):
                return tuple(new) if isinstance(value, tuple) else new
        return value

    def _mask_text(self, text: str) -> str:
        masked = self._change_text(text) if may_be_sensitive(text) else text
        if masked == text:
            return text
        self.changed = True
        return masked


def _holds_an_address(pickled: bytes) -> bool:
    text = pickled.decode(errors="replace")
    return "@" in text and redact(text) != text

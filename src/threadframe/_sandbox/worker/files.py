"""Collects the files that a cell writes for the user, and names those that it wrote in any other way."""

from __future__ import annotations

import functools
import io
import mimetypes
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import pandas as pd

from threadframe._display.table_text import flatten_table, has_row_numbers
from threadframe._errors import AnalystError
from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import MAX_FILES, CellFile
from threadframe._sandbox.codec.cell_files import (
    CSV_OUTPUT_SUFFIXES,
    FIGURE_SIGNATURES,
    WORKBOOK_SUFFIX,
    SheetBlock,
    distinct_names,
    workbook,
)

_NAMED = 5
_KEPT_WAYS = "Only what to_csv, to_excel and savefig write is delivered."
# The host reads the file again, so these stay as the csv module has them.
_DIALECT = ("quoting", "quotechar", "escapechar", "doublequote", "lineterminator")

# A process runs one cell, so what it has written can be the module's own state.
_folder: Path | None = None
_written: dict[Path, tuple[str, Callable[[], bytes]]] = {}
"""For each file, the name to deliver it under, and how to get what is stored."""
_writers: dict[Path, ExcelWriter] = {}
_encodings: dict[Path, str] = {}
_elsewhere: dict[str, Path] = {}
_ignored: dict[str, None] = {}
_encode: Callable[[Any], bytes]


def watch() -> None:
    """Done once in the warm worker."""
    mimetypes.init()  # Or importing openpyxl, to style a sheet, would read a file that is out of reach.
    pd.set_option("io.excel.xlsx.reader", "calamine")
    pd.ExcelWriter = ExcelWriter  # type: ignore[assignment,misc]
    tables: Any
    for tables in (pd.DataFrame, pd.Series):
        tables.to_csv, tables.to_excel = _watched(tables.to_csv), _to_excel


def set_output_folder(folder: Path) -> None:
    global _folder
    _folder = folder.resolve()


def begin(encode: Callable[[Any], bytes]) -> None:
    global _encode
    _encode = encode


def figure_path(target: Any, kind: str | None) -> Any:
    """Where `savefig` is to write."""
    if not (path := _place(target)):
        return target
    if not (kind or path.suffix):
        path = path.with_suffix(".png")
    if (suffix := f".{kind or path.suffix[1:]}".lower()) in FIGURE_SIGNATURES:
        _written[path] = _named(path, suffix), path.read_bytes
    return path if _is_path(target) else target


def saved_figure(target: Any) -> Path | None:
    """The file that `savefig` has just written, if it is one to deliver."""
    path = _place(target)
    return path if path in _written else None


def collect(room_bytes: int) -> tuple[tuple[CellFile, ...], list[Notice]]:
    if _folder is None:
        return (), []
    for writer in _writers.values():
        writer.close()
    present = [path for path in _written if path.is_file()]
    files: list[CellFile] = []
    over = []
    for path, name in zip(present, _distinct(present), strict=True):
        fits = len(files) < MAX_FILES and path.stat().st_size <= room_bytes
        if fits and len(data := _written[path][1]()) <= room_bytes:
            files.append(CellFile.named(name, data))
            room_bytes -= len(data)
        else:
            over.append(name)
    others = sorted(path.name for path in _all_files(_folder) if path not in _written)
    limit = f"A turn delivers up to {MAX_FILES} files, within THREADFRAME_MAX_OUTPUT_MB."
    remarks = (
        ("limit", "Not delivered: {}. " + limit, over),
        ("discarded", "Discarded: {}. " + _KEPT_WAYS, others),
        (
            "discarded",
            "Left out of the workbook: {}. It holds what to_excel wrote, in standard formats.",
            [*_ignored],
        ),
    )
    return tuple(files), [Notice(kind, text.format(_listed(names))) for kind, text, names in remarks if names]


class ExcelWriter:
    """Stands in for pandas' own, whatever the engine. It keeps the tables, and the host lays them out."""

    def __init__(
        self, path: Any, engine: Any = None, mode: str = "w", if_sheet_exists: Any = None, **_: Any
    ) -> None:
        self.book = _Ignored()
        self.blocks: list[SheetBlock] = []
        self._target, self._path, self._saved = path, _place(path), True
        if mode == "a":
            if self._path not in _writers:
                raise ValueError("A workbook cannot be added to later. Write all of its sheets in one cell.")
            self.blocks = _writers[self._path].blocks
        self._replaced = {block[0] for block in self.blocks if if_sheet_exists == "replace"}
        if self._path:
            _writers[self._path] = self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            self.close()

    @property
    def sheets(self) -> dict[str, _Ignored]:
        sheets: dict[str, _Ignored] = {}
        for block in self.blocks:
            known = vars(sheets.setdefault(block[0], _Ignored()))
            for name, span in zip(("max_row", "max_column"), _extent(block), strict=True):
                known[name] = max(known.get(name, 0), span.stop)
        return sheets

    def add(self, block: SheetBlock) -> None:
        if block[0] in self._replaced:
            self._replaced.remove(block[0])
            self.blocks[:] = [other for other in self.blocks if other[0] != block[0]]
        for other in self.blocks:
            spans = zip(_extent(block), _extent(other), strict=True)
            if other[0] == block[0] and all(max(a.start, b.start) < min(a.stop, b.stop) for a, b in spans):
                raise ValueError(f"Two tables overlap on the sheet {block[0]!r}. Give each its own sheet.")
        self.blocks.append(block)
        self._saved = False

    def close(self) -> None:
        if self._saved:
            return
        self._saved = True
        try:
            content = workbook(self.blocks)
        except AnalystError as error:
            raise ValueError(str(error)) from None
        if self._path:
            _written[self._path] = _named(self._path, WORKBOOK_SUFFIX), lambda: _encode(self.blocks)
        (self._path.write_bytes if self._path and _is_path(self._target) else self._target.write)(content)

    save = close


class _Ignored:
    """Takes whatever a script does to style a workbook, and notes it, since it may have added text too."""

    def __getattr__(self, name: str) -> _Ignored:
        if name.startswith("_"):
            raise AttributeError(name)
        _ignored[name] = None
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        _ignored[name] = None

    def __setitem__(self, key: Any, value: Any) -> None:
        _ignored[f"cell {key}"] = None

    def __call__(self, *args: Any, **options: Any) -> _Ignored:
        return self

    __getitem__ = __add__ = __sub__ = __call__

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __index__(self) -> int:
        return 0


def _extent(block: SheetBlock) -> tuple[range, range]:
    _, top, left, header, frame = block
    return range(top, top + header + len(frame)), range(left, left + flatten_table(frame).shape[1])


def is_handle(value: Any) -> bool:
    """Whether a variable is only a handle on a file that has been written."""
    return isinstance(value, ExcelWriter | _Ignored) or (isinstance(value, io.IOBase) and value.closed)


def _to_excel(
    table: Any,
    excel_writer: Any,
    sheet_name: Any = "Sheet1",
    *,
    columns: Any = None,
    header: Any = True,
    index: bool | None = None,
    index_label: Any = None,
    startrow: int = 0,
    startcol: int = 0,
    na_rep: str = "",
    **_: Any,
) -> None:
    frame = table.to_frame("value" if table.name is None else table.name) if table.ndim == 1 else table
    frame = frame if columns is None else frame[list(columns)]
    if pd.api.types.is_list_like(header):
        frame, header = frame.set_axis(list(header), axis=1), True
    if index is False:
        frame = frame.reset_index(drop=True)
    elif index_label is not None:
        frame = frame.rename_axis(index=index_label)
    elif index and frame.index.names == [None]:
        frame = frame.rename_axis(index="")  # Asked for outright, even row numbers stay.
    if na_rep:
        frame = frame.astype(object).where(frame.notna(), na_rep)
    writer = excel_writer if isinstance(excel_writer, ExcelWriter) else ExcelWriter(excel_writer)
    writer.add((str(sheet_name), int(startrow), int(startcol), bool(header), frame.copy()))
    if writer is not excel_writer:
        writer.close()


def _watched(to_csv: Any) -> Any:
    @functools.wraps(to_csv)
    def watched(table: Any, path_or_buf: Any = None, **options: Any) -> Any:
        if not (path := _place(path_or_buf)):
            return to_csv(table, path_or_buf, **options)
        if "index" not in options and "index_label" not in options:
            options["index"] = not has_row_numbers(pd.DataFrame(table))
        options = {name: value for name, value in options.items() if name not in _DIALECT}
        if _is_path(path_or_buf) and "a" in options.get("mode", ""):
            if path in _encodings:
                options["encoding"] = _encodings[path]
            elif options.get("header") is False and not path.exists():
                raise ValueError("A file cannot be added to in a later cell. Write all of it in one.")
        encoding = _encodings[path] = (
            getattr(path_or_buf, "encoding", None) or options.get("encoding") or "utf-8"
        )

        def stored() -> bytes:
            text = path.read_bytes().decode(encoding, "replace").removeprefix("\ufeff")
            return str(options.get("sep", ",") + text).encode()

        to_csv(table, path if _is_path(path_or_buf) else path_or_buf, **options | {"compression": None})
        if not _is_path(path_or_buf):
            path_or_buf.flush()
        _written[path] = _named(path, *CSV_OUTPUT_SUFFIXES), stored
        return None

    return watched


def _is_path(target: Any) -> bool:
    return isinstance(target, str | os.PathLike)


def _place(target: Any) -> Path | None:
    """The file in the cell's folder that stands for any path or open file. None for a buffer."""
    given = target if _is_path(target) else getattr(target, "name", None)
    if _folder is None or not isinstance(given, str | os.PathLike):
        return None
    text = os.fsdecode(given).replace("\0", "")
    path = Path(os.path.realpath(text))
    if (
        path.parent.is_relative_to(_folder)
        and path.parent.is_dir()
        and "\\" not in text
        and not path.is_dir()
    ):
        return path
    if not _is_path(target):
        return None
    if text not in _elsewhere:
        # A folder of its own, so that 상의/여성.csv does not overwrite 하의/여성.csv.
        *_, parent, name = "", *(part.strip(".") for part in re.split(r"[/\\]", text))
        (folder := _folder / f".{len(_elsewhere)}" / parent.rstrip(":")).mkdir(parents=True)
        _elsewhere[text] = folder / (name or "result")
    return _elsewhere[text]


def _distinct(paths: list[Path]) -> list[str]:
    """Namesakes are told apart by their folders."""
    names = [_written[path][0] for path in paths]
    uses = Counter(names)
    return distinct_names(
        f"{path.parent.name}_{name}" if uses[name] > 1 and path.parent != _folder else name
        for path, name in zip(paths, names, strict=True)
    )


def _named(path: Path, *suffixes: str) -> str:
    """With one of these suffixes, since the file holds nothing else."""
    if path.suffix.lower() in suffixes:
        return path.name
    stem = path.stem if path.suffix[1:].isalpha() else path.name
    return stem if stem.lower().endswith(suffixes) else stem + suffixes[0]


def _all_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]  # Libraries keep caches there.
        yield from (Path(parent, name) for name in names)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")

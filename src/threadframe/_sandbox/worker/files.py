"""Collects the files that a cell writes for the user, and names those that it wrote in any other way."""

from __future__ import annotations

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
from threadframe._notices import cells
from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import MAX_FILES, CellFile
from threadframe._sandbox.codec.cell_files import (
    CSV_OUTPUT_SUFFIXES,
    FIGURE_SIGNATURES,
    WORKBOOK_SUFFIX,
    SheetBlock,
    distinct_names,
    render_workbook,
)
from threadframe._sandbox.worker.patching import wrap

_MAX_LISTED_NAMES = 5
# The host reads the file again, so these stay as the csv module has them.
_CSV_DIALECT_OPTIONS = ("quoting", "quotechar", "escapechar", "doublequote", "lineterminator")

# A process runs one cell, so what it has written can be the module's own state.
_folder: Path | None = None
_written: dict[Path, tuple[str, Callable[[], bytes]]] = {}
"""For each file, the name to deliver it under, and how to get what is stored."""
_writers: dict[Path, ExcelWriter] = {}
_encodings: dict[Path, str] = {}
_redirected: dict[str, Path] = {}
"""For each path outside the cell's folder, the file inside it that is written instead."""
_ignored_styling: dict[str, None] = {}
_encode: Callable[[Any], bytes]


def watch() -> None:
    """Patches how pandas writes CSV and Excel files, once in the warm worker."""
    mimetypes.init()  # Or importing openpyxl, to style a sheet, would read a file that is out of reach.
    pd.set_option("io.excel.xlsx.reader", "calamine")
    pd.ExcelWriter = ExcelWriter  # type: ignore[assignment,misc]
    table_class: Any
    for table_class in (pd.DataFrame, pd.Series):
        wrap(table_class, "to_csv", _to_csv)
        table_class.to_excel = _to_excel


def set_output_folder(folder: Path) -> None:
    """Sets the cell's scratch folder, to which every file that it writes is sent."""
    global _folder
    _folder = folder.resolve()


def begin(encode: Callable[[Any], bytes]) -> None:
    """Sets how a workbook's tables are encoded for the host."""
    global _encode
    _encode = encode


def figure_path(target: Any, file_format: str | None) -> Any:
    """Returns where `savefig` is to write, and records the file for delivery if its format allows."""
    path = _local_path(target)
    if not path:
        return target
    if not (file_format or path.suffix):
        path = path.with_suffix(".png")
    suffix = f".{file_format or path.suffix[1:]}".lower()
    if suffix in FIGURE_SIGNATURES:
        _written[path] = _delivered_name(path, suffix), path.read_bytes
    return path if _is_path(target) else target


def saved_figure(target: Any) -> Path | None:
    """The file that `savefig` has just written, if it is one to deliver."""
    path = _local_path(target)
    return path if path in _written else None


def collect(room_bytes: int) -> tuple[tuple[CellFile, ...], list[Notice]]:
    """The cell's files that fit in `room_bytes`, and notices of what is not delivered."""
    if _folder is None:
        return (), []
    for writer in _writers.values():
        writer.close()
    present = [path for path in _written if path.is_file()]
    files: list[CellFile] = []
    over = []
    for path, name in zip(present, _distinct_names(present), strict=True):
        _, read_stored = _written[path]
        may_fit = len(files) < MAX_FILES and path.stat().st_size <= room_bytes
        if may_fit and len(data := read_stored()) <= room_bytes:
            files.append(CellFile.named(name, data))
            room_bytes -= len(data)
        else:
            over.append(name)
    notices = []
    if over:
        notices.append(cells.FILES_OVER_LIMIT(names=_list_names(over), limit=MAX_FILES))
    if others := sorted(path.name for path in _all_files(_folder) if path not in _written):
        notices.append(cells.FILES_DISCARDED(names=_list_names(others)))
    if _ignored_styling:
        notices.append(cells.WORKBOOK_STYLING_IGNORED(names=_list_names(list(_ignored_styling))))
    return tuple(files), notices


class ExcelWriter:
    """Stands in for pandas' writer, whatever the engine. It keeps the tables, and the host lays them out."""

    def __init__(
        self, path: Any, engine: Any = None, mode: str = "w", if_sheet_exists: Any = None, **_: Any
    ) -> None:
        self.book = _Ignored()
        self.blocks: list[SheetBlock] = []
        self._target = path
        self._path = _local_path(path)
        self._saved = True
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
        """Adds a table to its sheet, on which it must not overlap another."""
        sheet = block[0]
        if sheet in self._replaced:
            self._replaced.remove(sheet)
            self.blocks[:] = [other for other in self.blocks if other[0] != sheet]
        if any(other[0] == sheet and _overlap(block, other) for other in self.blocks):
            raise ValueError(f"Two tables overlap on the sheet {sheet!r}. Give each its own sheet.")
        self.blocks.append(block)
        self._saved = False

    def close(self) -> None:
        if self._saved:
            return
        self._saved = True
        try:
            content = render_workbook(self.blocks)
        except AnalystError as error:
            raise ValueError(str(error)) from None
        if self._path:
            _written[self._path] = _delivered_name(self._path, WORKBOOK_SUFFIX), lambda: _encode(self.blocks)
        if self._path and _is_path(self._target):
            self._path.write_bytes(content)
        else:
            self._target.write(content)

    save = close


class _Ignored:
    """Takes whatever a script does to style a workbook, and notes it, since it may have added text too."""

    def __getattr__(self, name: str) -> _Ignored:
        if name.startswith("_"):
            raise AttributeError(name)
        _ignored_styling[name] = None
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        _ignored_styling[name] = None

    def __setitem__(self, key: Any, value: Any) -> None:
        _ignored_styling[f"cell {key}"] = None

    def __call__(self, *args: Any, **options: Any) -> _Ignored:
        return self

    __getitem__ = __add__ = __sub__ = __call__

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __index__(self) -> int:
        return 0


def _extent(block: SheetBlock) -> tuple[range, range]:
    """The rows and the columns of its sheet that a table covers."""
    _, top, left, has_header, frame = block
    height = len(frame) + 1 if has_header else len(frame)
    return range(top, top + height), range(left, left + flatten_table(frame).shape[1])


def _overlap(one: SheetBlock, other: SheetBlock) -> bool:
    spans = zip(_extent(one), _extent(other), strict=True)
    return all(max(first.start, second.start) < min(first.stop, second.stop) for first, second in spans)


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
    frame = table
    if table.ndim == 1:
        frame = table.to_frame("value" if table.name is None else table.name)
    if columns is not None:
        frame = frame[list(columns)]
    if pd.api.types.is_list_like(header):
        frame = frame.set_axis(list(header), axis=1)
        header = True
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


def _to_csv(original: Callable[..., Any], table: Any, /, path_or_buf: Any = None, **options: Any) -> Any:
    path = _local_path(path_or_buf)
    if not path:
        return original(table, path_or_buf, **options)
    if "index" not in options and "index_label" not in options:
        options["index"] = not has_row_numbers(pd.DataFrame(table))
    options = {name: value for name, value in options.items() if name not in _CSV_DIALECT_OPTIONS}
    options["compression"] = None
    if _is_path(path_or_buf) and "a" in options.get("mode", ""):
        if path in _encodings:
            options["encoding"] = _encodings[path]
        elif options.get("header") is False and not path.exists():
            raise ValueError("A file cannot be added to in a later cell. Write all of it in one.")
    encoding = getattr(path_or_buf, "encoding", None) or options.get("encoding") or "utf-8"
    _encodings[path] = encoding

    def read_stored() -> bytes:
        text = path.read_bytes().decode(encoding, "replace").removeprefix("\ufeff")
        return str(options.get("sep", ",") + text).encode()

    if _is_path(path_or_buf):
        original(table, path, **options)
    else:
        original(table, path_or_buf, **options)
        path_or_buf.flush()
    _written[path] = _delivered_name(path, *CSV_OUTPUT_SUFFIXES), read_stored
    return None


def _is_path(target: Any) -> bool:
    return isinstance(target, str | os.PathLike)


def _local_path(target: Any) -> Path | None:
    """The file in the cell's folder that stands for any path or open file. None for a buffer."""
    name_or_path = target if _is_path(target) else getattr(target, "name", None)
    if _folder is None or not isinstance(name_or_path, str | os.PathLike):
        return None
    text = os.fsdecode(name_or_path).replace("\0", "")
    path = Path(os.path.realpath(text))
    is_inside = path.parent.is_relative_to(_folder) and path.parent.is_dir()
    if is_inside and "\\" not in text and not path.is_dir():
        return path
    if not _is_path(target):
        return None
    if text not in _redirected:
        # A folder of its own, so that 상의/여성.csv does not overwrite 하의/여성.csv.
        parts = [part.strip(".") for part in re.split(r"[/\\]", text)]
        name = parts[-1]
        parent = parts[-2] if len(parts) > 1 else ""
        folder = _folder / f".{len(_redirected)}" / parent.rstrip(":")
        folder.mkdir(parents=True)
        _redirected[text] = folder / (name or "result")
    return _redirected[text]


def _distinct_names(paths: list[Path]) -> list[str]:
    """The names to deliver the files under. Namesakes are told apart by their folders."""
    names = [_written[path][0] for path in paths]
    uses = Counter(names)
    return distinct_names(
        f"{path.parent.name}_{name}" if uses[name] > 1 and path.parent != _folder else name
        for path, name in zip(paths, names, strict=True)
    )


def _delivered_name(path: Path, *suffixes: str) -> str:
    """The file's name with one of these suffixes, since the file holds nothing else."""
    if path.suffix.lower() in suffixes:
        return path.name
    stem = path.stem if path.suffix[1:].isalpha() else path.name
    return stem if stem.lower().endswith(suffixes) else stem + suffixes[0]


def _all_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]  # Libraries keep caches there.
        yield from (Path(parent, name) for name in names)


def _list_names(names: list[str]) -> Notice | str:
    listed = ", ".join(names[:_MAX_LISTED_NAMES])
    if len(names) > _MAX_LISTED_NAMES:
        return cells.AND_MORE(names=listed, count=len(names) - _MAX_LISTED_NAMES)
    return listed

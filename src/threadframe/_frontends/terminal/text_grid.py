"""Draws aligned tables that fit the terminal, and says what they leave out."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from threadframe._frontends.terminal.screen import Pane, escape_line
from threadframe._notices import interface
from threadframe._notices.notice import Notice

_GAP = "  "
_MIN_TEXT_WIDTH = 16
_MAX_CODE_CHARS = 64
_NAMED_COLUMNS = 8
_CODE = re.compile(r"\S*\d\S*")
_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")


@dataclass(frozen=True)
class GridColumn:
    """One column of a table, as text."""

    header: str
    cells: Sequence[str]
    right: bool = False
    """Numbers are aligned to the right."""
    never_clip: bool = False
    """No cell may be shortened."""
    style: str = ""


def clip_to_width(text: str, width: int) -> str:
    """Shortens text, but never inside a number, where what is left would read as another number."""
    if cell_len(text) <= width:
        return text
    end = len(set_cell_size(text, width - 1).rstrip())
    for number in _NUMBER.finditer(text):
        if number.start() < end < number.end():
            end = number.start()
    return text[:end] + "…"


def draw_grid(
    pane: Pane,
    columns: Sequence[GridColumn],
    remarks: Sequence[str | Notice] = (),
    *,
    untraced: Sequence[str] = (),
) -> None:
    """Prints a table, and remarks under it. To fit, it shortens long text and then drops the last columns."""
    texts = [[escape_line(text) for text in (column.header, *column.cells)] for column in columns]
    widths = _column_widths(columns, texts, pane.width)
    for index, row in enumerate(zip(*texts[: len(widths)], strict=True)):
        is_heading = index == 0
        cells = [
            Text(
                _pad(clip_to_width(text, width), width, column.right), "bold" if is_heading else column.style
            )
            for text, width, column in zip(row, widths, columns, strict=False)
        ]
        line = Text(_GAP).join(cells)
        line.rstrip()
        pane.line(highlight_untraced(line, untraced))
        if is_heading:
            pane.line(_GAP.join(_rule_character(pane) * width for width in widths), "dim")
    if hidden := [text[0] for text in texts[len(widths) :]]:
        names = ", ".join(hidden[:_NAMED_COLUMNS])
        if len(hidden) > _NAMED_COLUMNS:
            names += ", …"
        remarks = [*remarks, f"{pane.text(interface.COLUMNS_NOT_SHOWN(count=len(hidden)))}: {names}"]
    show_remarks(pane, remarks)


def show_remarks(pane: Pane, remarks: Sequence[str | Notice]) -> None:
    """Prints the remarks under a table, if there are any."""
    if remarks:
        pane.say(" · ".join(map(pane.text, remarks)), "dim")


def pad_label(label: str, width: int) -> str:
    """Pads a label that stands before its value, so that the values of several lines line up."""
    return _pad(label, width, right=False) + _GAP


def highlight_untraced(text: Text, untraced: Sequence[str]) -> Text:
    """Marks each untraced number in the text, and returns the same text."""
    for number in untraced:
        text.highlight_regex(rf"(?<![\d.,]){re.escape(number)}(?![.,]?\d)", "bold yellow underline")
    return text


def fits_in_pane(pane: Pane, columns: Sequence[GridColumn]) -> bool:
    """Whether the columns fit across the pane with nothing shortened."""
    widest = [max(cell_len(escape_line(text)) for text in (c.header, *c.cells)) for c in columns]
    return _total_width(widest) <= pane.width


def _column_widths(columns: Sequence[GridColumn], texts: list[list[str]], available: int) -> list[int]:
    """Returns the width of each column that is shown. The first always is, even if it must be folded."""
    widths: list[int] = []
    for column, text in zip(columns, texts, strict=True):
        minimum = _min_width(column, text)
        if widths and _total_width([*widths, minimum]) > available:
            break
        widths.append(minimum)
    wanted = [max(map(cell_len, text)) for text in texts[: len(widths)]]
    # Columns that need little are served first, and what they leave is shared by the others.
    order = sorted(range(len(widths)), key=lambda index: wanted[index] - widths[index])
    for served, index in enumerate(order):
        share = max(0, available - _total_width(widths)) // (len(order) - served)
        widths[index] = min(wanted[index], widths[index] + share)
    return widths


def _min_width(column: GridColumn, text: list[str]) -> int:
    cells = text[1:]
    unclipped = [cell for cell in cells if column.right or column.never_clip or _is_code(cell)]
    clipped_width = min(_MIN_TEXT_WIDTH, max(map(cell_len, text)))
    return max(1, clipped_width, *map(cell_len, unclipped))


def _is_code(text: str) -> bool:
    return len(text) <= _MAX_CODE_CHARS and bool(_CODE.fullmatch(text))


def _total_width(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _pad(text: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def _rule_character(pane: Pane) -> str:
    return "-" if pane.console.options.ascii_only else "─"

"""Aligned tables that fit the terminal, and say what they leave out."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from threadframe._frontends.terminal.screen import Pane, escape_line
from threadframe._text import format_count

_GAP = "  "
_NARROWEST_TEXT = 16
_LONGEST_CODE = 64
_NAMED_COLUMNS = 8
_CODE = re.compile(r"\S*\d\S*")
_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")


@dataclass(frozen=True)
class GridColumn:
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
    end = next((n.start() for n in _NUMBER.finditer(text) if n.start() < end < n.end()), end)
    return text[:end] + "…"


def draw_grid(
    pane: Pane, columns: Sequence[GridColumn], remarks: Iterable[str] = (), *, marked: Sequence[str] = ()
) -> None:
    """Shortens long text first, and then leaves out columns from the right. `marked` are untraced numbers."""
    texts = [[escape_line(text) for text in (column.header, *column.cells)] for column in columns]
    widths = _widths(columns, texts, pane.width)
    for place, row in enumerate(zip(*texts[: len(widths)], strict=True)):
        cells = [
            Text(_padded(clip_to_width(text, width), width, column.right), column.style if place else "bold")
            for text, width, column in zip(row, widths, columns, strict=False)
        ]
        line = Text(_GAP).join(cells)
        line.rstrip()
        pane.line(highlight_untraced(line, marked))
        if not place:
            pane.line(_GAP.join(_rule(pane) * width for width in widths), "dim")
    hidden = [text[0] for text in texts[len(widths) :]]
    names = ", ".join(hidden[:_NAMED_COLUMNS]) + (", …" if len(hidden) > _NAMED_COLUMNS else "")
    remarks = [*remarks, *([f"{format_count(len(hidden), 'column')} not shown: {names}"] if hidden else [])]
    if remarks:
        pane.say(" · ".join(remarks), "dim")


def highlight_untraced(text: Text, untraced: Sequence[str]) -> Text:
    for number in untraced:
        text.highlight_regex(rf"(?<![\d.,]){re.escape(number)}(?![.,]?\d)", "bold yellow underline")
    return text


def fits_in_pane(pane: Pane, columns: Sequence[GridColumn]) -> bool:
    widest = [max(cell_len(escape_line(text)) for text in (c.header, *c.cells)) for c in columns]
    return _span(widest) <= pane.width


def _widths(columns: Sequence[GridColumn], texts: list[list[str]], room: int) -> list[int]:
    """The width of each column that is shown. The first always is, even if the terminal must fold it."""
    widths: list[int] = []
    for column, text in zip(columns, texts, strict=True):
        least = _narrowest(column, text)
        if widths and _span([*widths, least]) > room:
            break
        widths.append(least)
    wanted = [max(map(cell_len, text)) for text in texts[: len(widths)]]
    # Columns that need little are served first, and what they leave is shared by the others.
    order = sorted(range(len(widths)), key=lambda place: wanted[place] - widths[place])
    for served, place in enumerate(order):
        share = max(0, room - _span(widths)) // (len(order) - served)
        widths[place] = min(wanted[place], widths[place] + share)
    return widths


def _narrowest(column: GridColumn, text: list[str]) -> int:
    header, *cells = text
    whole = [c for c in cells if column.right or column.never_clip or _is_code(c)]
    return max(min(_NARROWEST_TEXT, max(map(cell_len, text))), *map(cell_len, whole), int(not header))


def _is_code(text: str) -> bool:
    return len(text) <= _LONGEST_CODE and bool(_CODE.fullmatch(text))


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _padded(text: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def _rule(pane: Pane) -> str:
    return "-" if pane.console.options.ascii_only else "─"

"""An answer's Markdown on a terminal. A full renderer would swallow <b>, renumber lists and hide links."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from threadframe._frontends.terminal.screen import Pane
from threadframe._frontends.terminal.text_grid import GridColumn, draw_grid, fits_in_pane, highlight_untraced
from threadframe._text import escape_controls

_BOLD = re.compile(r"(?<![\w*-])\*\*(?=[^\s*-])([^\n*]+?)(?<=\S)\*\*(?!\*)")
_ITEM = re.compile(r"(\s*)([-*+]|\d{1,3}[.)]) +(\S.*)")
_HEADING = re.compile(r"#{1,6} +(\S.*)")
_RULE = re.compile(r"\s*\|?\s*:?-+:?\s*(\|\s*:?-+:?\s*)*\|?\s*")
_FIGURE = re.compile(r"[-+−±△▲▼]?\W?\d[\d,.]*\s?\S{0,3}|[-–]?")


def style_answer(answer: str, untraced: Sequence[str]) -> Text:
    parts = _BOLD.split(escape_controls(answer))
    text = Text.assemble(*((part, "bold" if place % 2 else "") for place, part in enumerate(parts)))
    return highlight_untraced(text, untraced)


def show_markdown(pane: Pane, answer: str, untraced: Sequence[str]) -> None:
    lines, fenced = escape_controls(answer).split("\n")[::-1], False
    while lines:
        line = lines.pop()
        fenced ^= line.lstrip().startswith("```")
        if fenced:
            pane.line(line)
        elif (
            "|" in line
            and lines
            and _RULE.fullmatch(lines[-1])
            and len(_cells(lines[-1])) == len(_cells(line))
        ):
            lines.pop()
            rows = [_cells(line)]
            while lines and "|" in lines[-1]:
                rows.append(_cells(lines.pop()))
            _show_table(pane, rows, untraced)
        elif item := _ITEM.fullmatch(line):
            bullet = item[2] if item[2][0].isdigit() or pane.console.options.ascii_only else "•"
            pane.say(style_answer(item[3], untraced), lead=f"{item[1]}{bullet} ")
        elif heading := _HEADING.fullmatch(line):
            pane.say(style_answer(heading[1], untraced), "bold")
        else:
            pane.say(style_answer(line, untraced))


def _cells(line: str) -> list[str]:
    inner = re.sub(r"^\s*\||(?<!\\)\|\s*$", "", line)
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inner)]


def _show_table(pane: Pane, rows: list[list[str]], untraced: Sequence[str]) -> None:
    """Nothing of an answer may be cut, so a table that does not fit is written a row at a time."""
    width = max(map(len, rows))
    headings, *body = [row + [""] * (width - len(row)) for row in rows]
    columns = []
    for place, heading in enumerate(headings):
        cells = [style_answer(row[place], ()).plain for row in body]
        columns.append(
            GridColumn(style_answer(heading, ()).plain, cells, right=all(map(_FIGURE.fullmatch, cells)))
        )
    if fits_in_pane(pane, columns):
        draw_grid(pane, columns, marked=untraced)
        return
    widest = min(max(cell_len(column.header) for column in columns), pane.width // 2)
    for row in body:
        for column, cell in zip(columns, row, strict=True):
            pane.say(
                style_answer(cell, untraced),
                lead=column.header + " " * (max(0, widest - cell_len(column.header)) + 2),
            )
        pane.line()

"""Finds the rows between a header and its data that name no columns: units, and translations."""

from __future__ import annotations

import re
from dataclasses import replace

from threadframe._readers.layout.header import (
    MAX_HEADER_ROWS,
    UNIT_PATTERN,
    WORD_KIND,
    BodyShape,
    HeaderLayout,
    TextRow,
    classify_cell,
    is_complete_header,
)
from threadframe._readers.names import tidy_label
from threadframe._readers.values.numbers import is_number

_UNIT_WORD = re.compile(r"(?i)\W*(units?|uom|단위|单位|単位|einheit|unité|unidade?)\W*")
_THOUSANDS = re.compile(r"[^\d,.]{1,4}000\D{0,8}|000\D{1,8}|\(?1,?000[^\d.,]{1,8}")


def extend_header_with_units(rows: list[TextRow], header: HeaderLayout) -> HeaderLayout:
    """Adds to the header a row of units that `find_header` left out.

    Such a row is set apart, labelled, or much like data.
    """
    if header.units or header.end == header.first or len(rows) < header.end + 2:
        return header
    row, *below = rows[header.end :]
    shape = BodyShape(below)
    key_column = shape.used[0]
    is_labelled = bool(_UNIT_WORD.fullmatch(row[key_column]))
    units = ["" if is_labelled and i == key_column else cell for i, cell in enumerate(row)]
    cells = [cell for cell in units if cell]
    recurs_below = any(
        classify_cell(cell) and cell == other[i] for i, cell in enumerate(units) for other in below
    )
    if not cells or recurs_below:
        return header
    if not all(
        _THOUSANDS.fullmatch(cell) or (not is_number(cell) and (is_labelled or UNIT_PATTERN.fullmatch(cell)))
        for cell in cells
    ):
        return header
    lacks_key = not units[key_column] and all(other[key_column] for other in below)
    # 1,000원 may be an amount, and F a sex.
    is_distinctive = not all(re.fullmatch(r"\(?1.*|[A-Z]", cell) for cell in cells)
    if not (shape.mismatched_cells(units) or (lacks_key and is_distinctive)):
        return header
    certain = shape.mismatched_cells(units) and not shape.count_matching_cells(units)
    return replace(header, end=header.end + 1, units=units, are_units_uncertain=not certain)


def extend_header_with_translations(rows: list[TextRow], header: HeaderLayout) -> HeaderLayout:
    """Adds to the header the rows that say it again in other languages.

    One further row is joined to the labels. More would make them too long to type, so they become hints.
    """
    if header.units or header.end == header.first:
        return header
    shape = BodyShape(rows)
    if header.end - header.first == 1 and (count := _count_translations(rows[header.first :], shape)):
        header = replace(header, end=header.end + count, is_uncertain=True)
    names, *others = rows[header.first : header.end]
    if (
        len(others) > 1
        and is_complete_header([names], shape)
        and all(row[i] for row in others for i in shape.used)
    ):
        return replace(header, translation_rows=len(others))
    return header


def column_hint(header: HeaderLayout, rows: list[TextRow], position: int) -> str:
    """Returns what the header's `rows` say of a column beyond its label, such as its unit, or ""."""
    if header.units:
        unit = header.units[position].strip("()[]").rpartition(":")[2].strip().removeprefix("in ")
        return f"in {unit}" if classify_cell(unit) else ""
    others = rows[len(rows) - header.translation_rows :]
    # They are not cut short, since no guard would recognise half of a private value.
    return "also headed " + ", ".join(tidy_label(row[position]) for row in others) if others else ""


def _count_translations(rows: list[TextRow], shape: BodyShape) -> int:
    names, *rest = rows
    count = next((i for i, row in enumerate(rest) if shape.count_matching_cells(row)), 0)
    if not 0 < count < MAX_HEADER_ROWS or any(map(shape.mismatched_cells, rest[count:])):
        return 0
    for row in rest[:count]:
        words = {row[i] for i in shape.used if _is_written_like(row[i], names[i])}
        if len(words) < len(shape.used):
            return 0
    # A word in the only column of values is more often a dirty cell, unless its row changes script.
    header_is_ascii, row_is_ascii, data_is_ascii = (
        row[shape.used[0]].isascii() for row in (names, rest[0], rest[count])
    )
    changes_script = row_is_ascii not in (header_is_ascii, data_is_ascii)
    return count if len(shape.kinds) > 1 or changes_script else 0


def _is_written_like(cell: str, name: str) -> bool:
    """Whether a cell is a word with the same digits and the same initial case as `name`."""
    if classify_cell(cell) != WORD_KIND or re.findall(r"\d+", cell) != re.findall(r"\d+", name):
        return False
    return not (cell[0].isupper() and name[:1].islower()) and not (cell[0].islower() and name[:1].isupper())

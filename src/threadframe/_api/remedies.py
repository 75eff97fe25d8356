"""The corrections that would settle a warning about how a table was read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from threadframe._notices import corrections as labels
from threadframe._notices import reading, reruns
from threadframe._notices.notice import Notice
from threadframe._readers.settings_file import Overrides
from threadframe._sources.tables import Table

_MAX_KEYS = 6
_TYPE_LABELS = {"text": labels.AS_TEXT, "number": labels.AS_NUMBERS, "date": labels.AS_DATES}


@dataclass(frozen=True)
class Remedy:
    """One way to settle a warning: the settings to keep, or else the setting that the user is to `pick`."""

    label: Notice
    change: Mapping[str, Any] | None = None
    pick: str = ""


def find_remedies(notice: Notice, table: Table, overrides: Overrides) -> list[Remedy]:
    """Returns the remedies for one of a table's notices, given the settings that it was read with."""
    while isinstance(cause := notice.details.get("cause"), Notice) and cause.setting == notice.setting:
        notice = cause
    column = notice.column
    match notice.setting:
        case "header_row":
            return [Remedy(labels.PICK_HEADER(), pick="header_row")]
        case "encoding":
            return [Remedy(labels.PICK_ENCODING(), pick="encoding")]
        case "header_rows" if reading.UNCERTAIN_UNITS_ROW.made(notice):
            return [Remedy(labels.ROWS_ARE_DATA(), {"header_rows": notice.count})]
        case "header_rows":
            return [Remedy(labels.ONE_HEADER_ROW(), {"header_rows": 1})]
        case "footnotes":
            return [Remedy(labels.ROWS_ARE_DATA(), {"footnotes": "keep"})]
        case "totals":
            keep = Remedy(labels.ROWS_ARE_DATA(), {"totals": "keep"})
            drop = Remedy(labels.ROWS_ARE_TOTALS(), {"totals": "drop"})
            return [keep] if notice.kind == "read" else [drop, keep]
        case "fill_down" if reading.FILLED_DOWN.made(notice):
            return [Remedy(labels.LEAVE_BLANKS(), {"fill_down": []})]
        case "fill_down":
            return [Remedy(labels.FILL_BLANKS(), {"fill_down": [*(overrides.fill_down or ()), column]})]
        case "dash":
            return [
                Remedy(labels.DASH_IS_UNKNOWN(), {"dash": "missing"}),
                Remedy(labels.DASH_IS_ZERO(), {"dash": "zero"}),
            ]
        case "decimal":
            return [Remedy(labels.DECIMAL_MARK(mark=mark), {"decimal": mark}) for mark in ".,"]
        case "day_first":
            return [
                Remedy(labels.DAY_FIRST(), {"day_first": True, "year_first": None}),
                Remedy(labels.MONTH_FIRST(), {"day_first": False, "year_first": None}),
                Remedy(labels.YEAR_FIRST(), {"day_first": None, "year_first": True}),
            ]
        case "types" if column:
            return [Remedy(_TYPE_LABELS[kind](), {"types": {column: kind}}) for kind in _types_for(notice)]
        case "key" if table.file_column:
            keys = table.possible_keys()[:_MAX_KEYS]
            remedies = [Remedy(reruns.SAME_KEY(column=label), {"key": [label]}) for label in keys]
            return [*remedies, Remedy(reruns.ALL_ROWS_COUNT(), {"key": []})]
    return []


def _types_for(notice: Notice) -> list[str]:
    if reading.POSSIBLE_SERIAL_DATES.made(notice):
        return ["date", "number"]
    if reading.MIXED_VALUES.made(notice):
        return [kind for kind in _TYPE_LABELS if kind in ("text", notice.details["type_name"])]
    return ["text"]

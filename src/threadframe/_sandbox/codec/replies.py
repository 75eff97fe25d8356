"""A cell's reply on the wire. The host trusts nothing in it: the cell's code could have written it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import (
    MAX_CHART_BYTES,
    MAX_CHARTS,
    MAX_CONDITION_VALUES,
    MAX_CONDITIONS,
    MAX_FILES,
    RESULT_ALLOWANCE_BYTES,
    CellFile,
    CellResult,
    UnmaskedImage,
    Variable,
)
from threadframe._sandbox.codec.cell_files import FIGURE_SIGNATURES, is_deliverable_file, sanitize_file_name
from threadframe._sandbox.codec.sizes import quota_bytes, unpacked_bytes
from threadframe._text import PSEUDONYM_PATTERN
from threadframe._turns import UNKNOWN_CONDITION, Condition, JoinInflation

MAX_OUTPUT_CHARS = 32_000
MAX_LINE_CHARS = 2_000
MAX_REMARKS = 20
_NOTICE_KINDS = ("join", "blank", "unchecked", "variable", "font", "limit", "discarded", "masked")
_NOT_REDRAWN = Notice("masked", "The chart could not be drawn again with real names, so it shows stand-ins.")
_OPERATORS = ("=", "!=", "<", "<=", ">", ">=")
_PNG = b"\x89PNG\r\n\x1a\n"
# Stores refuse NUL and lone surrogates, and terminals obey escape codes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def pack(result: CellResult) -> tuple[dict[str, Any], list[bytes]]:
    parts: dict[bytes, int] = {}

    def place(data: bytes) -> int:
        return parts.setdefault(data, len(parts))

    def describe(variable: Variable) -> list[Any]:
        return [place(variable.data), variable.summary, variable.needs]

    header = {
        **vars(result),
        "result": result.result and describe(result.result),
        "saved": {name: describe(variable) for name, variable in result.saved.items()},
        "charts": [place(chart) for chart in result.charts],
        "files": [[file.name, place(file.data)] for file in result.files],
        "notices": [[notice.kind, notice.message] for notice in result.notices],
        "inflated": [[each.column, each.message] for each in result.inflated],
        "conditions": [[each.column, each.operator, each.values] for each in result.conditions],
    }
    return header, list(parts)


def unpack(
    header: Any,
    buffers: list[bytearray],
    tables: Collection[str],
    variables: Collection[str],
    room_bytes: int,
    file_bytes: int,
) -> CellResult:
    """Raises ValueError if the reply is not one that `pack` would have made."""
    parts = [bytes(buffer) for buffer in buffers]

    def variable(place: int, summary: str, needs: list[str]) -> Variable:
        return Variable(parts[place], " ".join(_text(summary).split()), tuple(map(_name, needs)))

    try:
        result = CellResult(
            output=_text(header["output"], MAX_OUTPUT_CHARS),
            failed=bool(header["failed"]),
            result=variable(*header["result"]) if header["result"] else None,
            unkept=bool(header["unkept"]),
            saved={_name(name): variable(*fields) for name, fields in header["saved"].items()},
            deleted=tuple(map(_name, header["deleted"])),
            charts=tuple(parts[place] for place in header["charts"][:MAX_CHARTS]),
            files=tuple(
                CellFile.named(sanitize_file_name(name), parts[place])
                for name, place in header["files"][:MAX_FILES]
            ),
            notices=tuple(Notice(kind, _text(text)) for kind, text in header["notices"][:MAX_REMARKS]),
            inflated=tuple(JoinInflation(*map(_text, each)) for each in header["inflated"][:MAX_REMARKS]),
            hints=tuple(map(_text, header["hints"][:MAX_REMARKS])),
            tables_read=tuple(name for name in header["tables_read"] if name in tables),
            variables_read=tuple(name for name in header["variables_read"] if name in variables),
            conditions=tuple(_condition(*fields) for fields in header["conditions"][:MAX_CONDITIONS]),
        )
    except (TypeError, LookupError, AttributeError) as error:
        raise ValueError("malformed reply") from error
    saved = {variable.data for variable in result.saved.values()}
    if (
        any(notice.kind not in _NOTICE_KINDS for notice in result.notices)
        or any(not chart.startswith(_PNG) or len(chart) > MAX_CHART_BYTES for chart in result.charts)
        or not all(is_deliverable_file(file.name, file.data) for file in result.files)
        or sum(unpacked_bytes(file.data) for file in result.files) > file_bytes
        or any(name in tables for name in result.saved)
        or sum(map(quota_bytes, saved)) > room_bytes
        or any(unpacked_bytes(data) > room_bytes for data in saved)
        or (result.result and unpacked_bytes(result.result.data) > max(room_bytes, RESULT_ALLOWANCE_BYTES))
    ):
        raise ValueError("malformed reply")
    return result


def figure_pseudonyms(header: Any) -> list[str]:
    """Those in the labels of the cell's figures."""
    named = header.get("pseudonyms") if isinstance(header, dict) else None
    return re.findall(PSEUDONYM_PATTERN, str(named)) if named else []


def with_unmasked_images(result: CellResult, redrawn: Mapping[bytes, bytes]) -> CellResult:
    """The result with each figure that was drawn again in place of its first drawing."""

    def real(name: str, image: bytes) -> bytes:
        new = redrawn.get(image)
        is_usable = (
            new and is_deliverable_file(name, new) and len(new) <= max(MAX_CHART_BYTES, 2 * len(image))
        )
        return UnmaskedImage(new) if new and is_usable else image

    charts = tuple(real("chart.png", chart) for chart in result.charts)
    files = tuple(
        replace(f, data=real(f.name, f.data)) if f.kind in FIGURE_SIGNATURES else f for f in result.files
    )
    failed = [_NOT_REDRAWN] if result.charts and not redrawn else []
    return replace(result, charts=charts, files=files, notices=(*result.notices, *failed))


def _text(text: str, max_chars: int = MAX_LINE_CHARS) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text[:max_chars].replace("\r\n", "\n"))


def _condition(column: str, operator: str, values: list[str]) -> Condition:
    if operator not in _OPERATORS or not values:
        return UNKNOWN_CONDITION
    return Condition("", _text(column), operator, tuple(map(_text, values[:MAX_CONDITION_VALUES])))


def _name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("malformed reply")
    return name


def stopped_cell_result(cause: Notice) -> CellResult:
    """The result of a cell that was stopped. The cause is a notice, since that is shown beside the output."""
    return CellResult(
        "The cell was stopped and nothing from it was kept. Try a way that does less work.",
        failed=True,
        notices=(cause,),
    )

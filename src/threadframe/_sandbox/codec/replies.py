"""Packs a cell's result or redrawn charts as a reply, and unpacks it in the host, even for a stopped cell.

The host trusts nothing in a reply, since the cell's code could have written it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from threadframe._notices import cells
from threadframe._notices.notice import Notice, notice_to_json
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
    join_inflation,
)
from threadframe._sandbox.codec.cell_files import FIGURE_SIGNATURES, is_deliverable_file, sanitize_file_name
from threadframe._sandbox.codec.sizes import quota_bytes, unpacked_bytes
from threadframe._sandbox.codec.untrusted import read_notice, read_text
from threadframe._text import PSEUDONYM_PATTERN
from threadframe._turns import UNKNOWN_CONDITION, Condition

MAX_OUTPUT_CHARS = 32_000
MAX_REMARKS = 20
_OPERATORS = ("=", "!=", "<", "<=", ">", ">=")
_PNG = b"\x89PNG\r\n\x1a\n"


def pack(result: CellResult) -> tuple[dict[str, Any], list[bytes]]:
    """The reply's header and its binary parts, to which the header refers by number."""
    parts: dict[bytes, int] = {}

    def add_part(data: bytes) -> int:
        return parts.setdefault(data, len(parts))

    def describe(variable: Variable) -> list[Any]:
        return [add_part(variable.data), variable.summary, variable.needs]

    header = {
        **vars(result),
        "result": result.result and describe(result.result),
        "saved": {name: describe(variable) for name, variable in result.saved.items()},
        "charts": [add_part(chart) for chart in result.charts],
        "files": [[file.name, add_part(file.data)] for file in result.files],
        "notices": [notice_to_json(notice) for notice in result.notices],
        "inflated": [notice_to_json(inflation.notice) for inflation in result.inflated if inflation.notice],
        "conditions": [
            [condition.column, condition.operator, condition.values] for condition in result.conditions
        ],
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
    """The result in a reply. Raises ValueError if `pack` would not have made it, or it is over a limit."""
    parts = [bytes(buffer) for buffer in buffers]

    def variable(part: int, summary: str, needs: list[str]) -> Variable:
        return Variable(parts[part], " ".join(read_text(summary).split()), tuple(map(_read_name, needs)))

    try:
        result = CellResult(
            output=read_text(header["output"], MAX_OUTPUT_CHARS),
            failed=bool(header["failed"]),
            result=variable(*header["result"]) if header["result"] else None,
            unkept=bool(header["unkept"]),
            saved={_read_name(name): variable(*fields) for name, fields in header["saved"].items()},
            deleted=tuple(map(_read_name, header["deleted"])),
            charts=tuple(parts[part] for part in header["charts"][:MAX_CHARTS]),
            files=tuple(
                CellFile.named(sanitize_file_name(name), parts[part])
                for name, part in header["files"][:MAX_FILES]
            ),
            notices=tuple(map(read_notice, header["notices"][:MAX_REMARKS])),
            inflated=tuple(
                join_inflation(read_notice(fields)) for fields in header["inflated"][:MAX_REMARKS]
            ),
            hints=tuple(map(read_text, header["hints"][:MAX_REMARKS])),
            tables_read=tuple(name for name in header["tables_read"] if name in tables),
            variables_read=tuple(name for name in header["variables_read"] if name in variables),
            conditions=tuple(_read_condition(*fields) for fields in header["conditions"][:MAX_CONDITIONS]),
        )
    except (TypeError, LookupError, AttributeError) as error:
        raise ValueError("malformed reply") from error
    if any(name in tables for name in result.saved):
        raise ValueError("the reply replaces a source table")
    _check_outputs(result, file_bytes)
    _check_variable_sizes(result, room_bytes)
    return result


def _check_outputs(result: CellResult, file_bytes: int) -> None:
    if any(not chart.startswith(_PNG) or len(chart) > MAX_CHART_BYTES for chart in result.charts):
        raise ValueError("a chart is too large, or no PNG")
    if not all(is_deliverable_file(file.name, file.data) for file in result.files):
        raise ValueError("a file cannot be delivered")
    if sum(unpacked_bytes(file.data) for file in result.files) > file_bytes:
        raise ValueError("the files are too large")


def _check_variable_sizes(result: CellResult, room_bytes: int) -> None:
    saved = {variable.data for variable in result.saved.values()}
    if sum(map(quota_bytes, saved)) > room_bytes or any(unpacked_bytes(data) > room_bytes for data in saved):
        raise ValueError("the variables are too large")
    if result.result and unpacked_bytes(result.result.data) > max(room_bytes, RESULT_ALLOWANCE_BYTES):
        raise ValueError("the result is too large")


def figure_pseudonyms(header: Any) -> list[str]:
    """The pseudonyms that a reply says are in the labels of its figures."""
    named = header.get("pseudonyms") if isinstance(header, dict) else None
    return re.findall(PSEUDONYM_PATTERN, str(named)) if named else []


def with_unmasked_images(result: CellResult, redrawn: Mapping[bytes, bytes]) -> CellResult:
    """The result with each figure that was drawn again in place of its first drawing."""

    def unmasked(name: str, image: bytes) -> bytes:
        new = redrawn.get(image)
        if new and is_deliverable_file(name, new) and len(new) <= max(MAX_CHART_BYTES, 2 * len(image)):
            return UnmaskedImage(new)
        return image

    charts = tuple(unmasked("chart.png", chart) for chart in result.charts)
    files = tuple(
        replace(file, data=unmasked(file.name, file.data)) if file.kind in FIGURE_SIGNATURES else file
        for file in result.files
    )
    notices = result.notices
    if result.charts and not redrawn:
        notices += (cells.CHART_NOT_REDRAWN(),)
    return replace(result, charts=charts, files=files, notices=notices)


def _read_condition(column: str, operator: str, values: list[str]) -> Condition:
    if operator not in _OPERATORS or not values:
        return UNKNOWN_CONDITION
    return Condition("", read_text(column), operator, tuple(map(read_text, values[:MAX_CONDITION_VALUES])))


def _read_name(name: str) -> str:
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

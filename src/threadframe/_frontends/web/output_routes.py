"""What a thread has made: tables, charts, files, the origin of a number, and the report."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, Query, Response
from pandas import DataFrame

from threadframe._api.exports import report_content, sheet_content
from threadframe._api.info import TurnDetails
from threadframe._api.number_origins import find_number_origin
from threadframe._display.spreadsheets import render_table_csv
from threadframe._errors import AnalystError
from threadframe._frontends.web.app_state import AppState, AppStateDep, ThreadKeyDep, download_response
from threadframe._frontends.web.table_pages import TablePager
from threadframe._keys import ThreadKey
from threadframe._records import Result

router = APIRouter()
Place = Annotated[int, Query(ge=0, lt=2**31)]
Sort = Annotated[int | None, Query(ge=0)]

_MOST_COPIED_ROWS = 20_000
_GONE = "That is no longer in the thread. Reload the page."


def _details(desk: AppState, key: ThreadKey, turn: int, turn_id: str) -> TurnDetails:
    """An undone turn's number is used again, but never its id."""
    with desk.revealing_archive(key) as archive:
        found = archive.details(key, 1, turn)
    if [each.id for each in found] != [turn_id]:
        raise AnalystError(_GONE)
    return found[0]


def _grid(desk: AppStateDep, key: ThreadKeyDep, name: str, turn: Place = 0, turn_id: str = "") -> TablePager:
    """A turn's result, or with no turn one of the user's tables."""
    if not turn:
        with desk.services.acquire(desk.plan(key)) as room:
            table = room.catalog().tables.get(name)
        if table is None:
            raise AnalystError(_GONE)
        return desk.pagers.get((table.source, id(table.frame)), lambda: table.frame)

    def load() -> DataFrame:
        with desk.revealing_archive(key):
            frame = next((r.df for r in results if r.name == name), None)
        if frame is None:
            raise AnalystError(_GONE)
        return frame

    results = _details(desk, key, turn, turn_id).turn.results
    return desk.pagers.get((key, turn_id, name), load)


TheGrid = Annotated[TablePager, Depends(_grid)]


@router.get("/table")
def page(
    grid: TheGrid,
    first: Place = 0,
    count: Annotated[int, Query(ge=1, le=100)] = 10,
    sort: Sort = None,
    descending: bool = False,
) -> dict[str, Any]:
    return grid.page(first, count, sort, descending)


@router.get("/table/text")
def copy(grid: TheGrid, sort: Sort = None, descending: bool = False) -> dict[str, Any]:
    if len(grid.frame) > _MOST_COPIED_ROWS:
        raise AnalystError(f"Only {_MOST_COPIED_ROWS:,} rows can be copied. Download the table instead.")
    return {
        "text": "".join(render_table_csv(grid.rows(slice(None), sort, descending), "\t")).removeprefix(
            "\ufeff"
        )
    }


@router.get("/table/file")
def table_file(
    grid: TheGrid, title: str, kind: Literal["csv", "xlsx"], sort: Sort = None, descending: bool = False
) -> Response:
    frame = grid.frame if sort is None else grid.rows(slice(None), sort, descending).reset_index(drop=True)
    frame.attrs = grid.frame.attrs
    return download_response(
        f"{title}.{kind}", sheet_content([Result(title, title, lambda: frame)], f".{kind}")
    )


@router.get("/chart")
def chart(desk: AppStateDep, key: ThreadKeyDep, turn: Place, turn_id: str, place: Place) -> Response:
    path = _at(_details(desk, key, turn, turn_id).turn.charts, place)
    return Response(path.read_bytes(), media_type="image/png")


@router.get("/file")
def file(desk: AppStateDep, key: ThreadKeyDep, turn: Place, turn_id: str, place: Place) -> Response:
    with desk.revealing_archive(key):
        path = _at(_details(desk, key, turn, turn_id).turn.files, place)
    return download_response(path.name, [path.read_bytes()])


@router.get("/origin")
def origin(desk: AppStateDep, key: ThreadKeyDep, turn: Place, turn_id: str, place: Place) -> dict[str, Any]:
    _details(desk, key, turn, turn_id)
    with desk.revealing_archive(key) as archive:
        found = find_number_origin(archive, key, turn, place)
        return asdict(found) | {"turn_id": found.turn and archive.details(key, 1, found.turn)[0].id}


@router.post("/report")
def report(
    desk: AppStateDep,
    key: ThreadKeyDep,
    turns: Annotated[list[int], Body()],
    kind: Annotated[Literal["html", "xlsx"], Body()],
    title: Annotated[str, Body()] = "",
) -> Response:
    with desk.revealing_archive(key) as archive:
        content = report_content(archive, key, f".{kind}", turns, title.strip() or None)
        return download_response(f"{title.strip() or 'report'}.{kind}", content)


def _at(paths: list[Path], place: int) -> Path:
    if place >= len(paths):
        raise AnalystError(_GONE)
    return paths[place]

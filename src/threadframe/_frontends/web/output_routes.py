"""The routes for what a thread has made: tables, charts, files and the origin of a number."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from pandas import DataFrame

from threadframe._api.exports import sheet_content
from threadframe._api.number_origins import find_number_origin
from threadframe._display.spreadsheets import render_table_csv
from threadframe._display.turn_view import TurnView
from threadframe._errors import AnalystError
from threadframe._frontends.web.app_state import AppState, AppStateDep, ThreadKeyDep, download_response
from threadframe._frontends.web.table_pages import TablePager
from threadframe._keys import ThreadKey
from threadframe._notices import interface
from threadframe._notices.notice import Language
from threadframe._records import Result

router = APIRouter()
Index = Annotated[int, Query(ge=0, lt=2**31)]
Sort = Annotated[int | None, Query(ge=0)]

_MAX_COPIED_ROWS = 20_000


def _find_turn(state: AppState, key: ThreadKey, turn: int, turn_id: str) -> TurnView:
    """Returns a turn, if it is still the one with this id. An undone turn's number is used again."""
    with state.revealing_archive(key) as archive:
        found = archive.details(key, 1, turn)
    if [view.entry.id for view in found] != [turn_id]:
        raise AnalystError(interface.NO_LONGER_IN_THREAD())
    return found[0]


def _get_pager(
    state: AppStateDep, key: ThreadKeyDep, name: str, turn: Index = 0, turn_id: str = ""
) -> TablePager:
    """Returns the pager of a turn's result, or with no turn that of one of the user's tables."""
    if not turn:
        with state.services.acquire(state.plan(key)) as pooled:
            table = pooled.catalog().tables.get(name)
        if table is None:
            raise AnalystError(interface.NO_LONGER_IN_THREAD())
        return state.pagers.get((table.source, id(table.frame)), lambda: table.frame)

    def load() -> DataFrame:
        with state.revealing_archive(key):
            frame = next((r.df for r in results if r.name == name), None)
        if frame is None:
            raise AnalystError(interface.NO_LONGER_IN_THREAD())
        return frame

    results = _find_turn(state, key, turn, turn_id).turn.results
    return state.pagers.get((key, turn_id, name), load)


PagerDep = Annotated[TablePager, Depends(_get_pager)]


@router.get("/table")
def table_page(
    pager: PagerDep,
    first: Index = 0,
    count: Annotated[int, Query(ge=1, le=100)] = 10,
    sort: Sort = None,
    descending: bool = False,
    language: Language = "en",
) -> dict[str, Any]:
    return pager.page(first, count, sort, descending, language)


@router.get("/table/text")
def table_text(pager: PagerDep, sort: Sort = None, descending: bool = False) -> dict[str, Any]:
    """Returns the whole table with tabs between its values, for the clipboard."""
    if len(pager.frame) > _MAX_COPIED_ROWS:
        raise AnalystError(interface.TOO_MANY_ROWS_TO_COPY(count=_MAX_COPIED_ROWS))
    text = "".join(render_table_csv(pager.rows(slice(None), sort, descending), "\t"))
    return {"text": text.removeprefix("\ufeff")}


@router.get("/table/file")
def table_file(
    pager: PagerDep, title: str, kind: Literal["csv", "xlsx"], sort: Sort = None, descending: bool = False
) -> Response:
    frame = pager.frame if sort is None else pager.rows(slice(None), sort, descending).reset_index(drop=True)
    frame.attrs = pager.frame.attrs
    return download_response(
        f"{title}.{kind}", sheet_content([Result(title, title, lambda: frame)], f".{kind}")
    )


@router.get("/chart")
def chart(state: AppStateDep, key: ThreadKeyDep, turn: Index, turn_id: str, place: Index) -> Response:
    path = _path_at(_find_turn(state, key, turn, turn_id).turn.charts, place)
    return Response(path.read_bytes(), media_type="image/png")


@router.get("/file")
def turn_file(state: AppStateDep, key: ThreadKeyDep, turn: Index, turn_id: str, place: Index) -> Response:
    with state.revealing_archive(key):
        path = _path_at(_find_turn(state, key, turn, turn_id).turn.files, place)
    return download_response(path.name, [path.read_bytes()])


@router.get("/origin")
def number_origin(
    state: AppStateDep, key: ThreadKeyDep, turn: Index, turn_id: str, place: Index
) -> dict[str, Any]:
    _find_turn(state, key, turn, turn_id)
    with state.revealing_archive(key) as archive:
        found = find_number_origin(archive, key, turn, place)
        return asdict(found) | {"turn_id": found.turn and archive.details(key, 1, found.turn)[0].entry.id}


def _path_at(paths: list[Path], index: int) -> Path:
    if index >= len(paths):
        raise AnalystError(interface.NO_LONGER_IN_THREAD())
    return paths[index]

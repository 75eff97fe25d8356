"""The routes of a table's card: how the table was read, and the corrections of that."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Body

from threadframe._api.table_cards import TableCards
from threadframe._frontends.web.app_state import AppStateDep, ThreadKeyDep
from threadframe._notices.notice import Language, text_without_advice
from threadframe._text import clip_line

router = APIRouter(prefix="/card")
Reply = dict[str, Any]

_SHOWN_COLUMNS = 30
_CELL_CHARS = 60


@router.get("")
def describe_card(
    state: AppStateDep, key: ThreadKeyDep, table: str, language: Language = "en"
) -> Reply | None:
    """Returns the user's corrections, the private columns and the remedies, unless the table has no file."""
    with state.services.acquire(state.plan(key)) as pooled:
        card = TableCards(pooled.archive, key).card(table)
    if card is None:
        return None
    return {
        "kept": card.kept,
        "columns": [{"name": name, **asdict(privacy)} for name, privacy in card.columns.items()],
        "remedies": [
            {
                "message": notice.text(language),
                "doubt": text_without_advice(notice, language),
                "label": remedy.label.text(language),
                "change": remedy.change,
                "pick": remedy.pick,
            }
            for notice, remedies in card.remedies
            for remedy in remedies
        ],
    }


@router.get("/undecoded")
def undecoded_files(state: AppStateDep, key: ThreadKeyDep) -> list[str]:
    """Returns the names of the files that could not be read, but might be in another encoding."""
    with state.services.acquire(state.plan(key)) as pooled:
        return [problem.source for problem in pooled.catalog().problems if problem.setting == "encoding"]


@router.get("/rows")
def first_rows(state: AppStateDep, key: ThreadKeyDep, table: str) -> Reply:
    """Returns the first rows of the table's file as they are written, and which is the header."""
    with state.services.acquire(state.plan(key)) as pooled:
        rows, header_row = TableCards(pooled.archive, key).first_rows(table)
    return {
        "rows": [[clip_line(cell, _CELL_CHARS) for cell in row[:_SHOWN_COLUMNS]] for row in rows],
        "header_row": header_row,
    }


@router.post("")
def correct(
    state: AppStateDep,
    key: ThreadKeyDep,
    table: Annotated[str, Body()],
    change: Annotated[dict[str, Any], Body()],
) -> None:
    """Keeps a correction for a table, or for a file that could not be read, unless it does not work."""
    state.require_idle(key)
    with state.services.acquire(state.plan(key)) as pooled:
        pooled.archive.datasets.refresh()
        TableCards(pooled.archive, key).correct(table, change)

"""The routes of the definitions editor: list, preview, keep, erase and export."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Body

from threadframe._api.archive import Archive
from threadframe._api.data_locations import has_tables
from threadframe._api.definitions import DefinitionEditor, DefinitionPreview
from threadframe._errors import AnalystError
from threadframe._frontends.definition_views import (
    describe_origin,
    listed_definition_json,
    with_problems,
)
from threadframe._frontends.web.app_state import AppState, AppStateDep, ThreadKeyDep
from threadframe._frontends.web.table_pages import TablePager
from threadframe._keys import ThreadKey
from threadframe._notices import definition_editor as notices
from threadframe._notices.notice import Language, Notice

router = APIRouter(prefix="/definitions")
Reply = dict[str, Any]

_MAX_OUTDATED = 200


@dataclass(frozen=True)
class Draft:
    """A definition as it was typed into the form."""

    name: str
    sql: str
    table: str | None = None
    meaning: str = ""


@router.get("")
def list_definitions(state: AppStateDep, key: ThreadKeyDep, language: Language = "en") -> Reply:
    """Returns the definitions, the tables that can gain a column, and the outdated answers."""
    with _archive_with_any_data(state, key) as (archive, warning):
        editor = _editor(archive, key)
        found = with_problems(editor)
        outdated = editor.outdated_answers()
        columns = editor.source_columns()
    return {
        "definitions": [
            listed_definition_json(definition, problem, language)
            | {"label": definition.label, "origin": describe_origin(definition).text(language)}
            for definition, problem in found
        ],
        "tables": [{"name": name, "columns": names} for name, names in columns.items()],
        "outdated": [asdict(answer) for answer in outdated[:_MAX_OUTDATED]],
        "outdated_count": len(outdated),
        "warning": warning and warning.text(language),
    }


@router.post("/preview")
def preview(state: AppStateDep, key: ThreadKeyDep, draft: Draft, language: Language = "en") -> Reply:
    """Returns what a definition would do, and keeps nothing."""
    with state.services.acquire(state.plan(key)) as pooled:
        return _preview_json(_editor(pooled.archive, key).preview(**asdict(draft)), language)


@router.post("")
def define(state: AppStateDep, key: ThreadKeyDep, draft: Draft, language: Language = "en") -> Reply:
    """Keeps a definition, and returns what it did."""
    with state.services.acquire(state.plan(key)) as pooled:
        return _preview_json(_editor(pooled.archive, key).define(**asdict(draft)), language)


@router.post("/forget")
def forget(
    state: AppStateDep,
    key: ThreadKeyDep,
    name: Annotated[str, Body()],
    table: Annotated[str | None, Body()] = None,
) -> None:
    _editor(state.archive, key).forget(name, table)


@router.get("/export")
def export(
    state: AppStateDep, key: ThreadKeyDep, with_private: bool = False, language: Language = "en"
) -> Reply:
    """Returns the text of a threadframe.toml, and warnings about what it lacks."""
    with _archive_with_any_data(state, key) as (archive, warning):
        text, left_out = _editor(archive, key).export_text(with_private=with_private)
    return {"text": text, "warnings": [notice.text(language) for notice in (warning, left_out) if notice]}


def _editor(archive: Archive, key: ThreadKey) -> DefinitionEditor:
    return DefinitionEditor(archive, key.user_id, thread=key)


@contextmanager
def _archive_with_any_data(state: AppState, key: ThreadKey) -> Iterator[tuple[Archive, Notice | None]]:
    """Gives an archive with the thread's data if it has some, and a warning if that cannot be opened."""
    with ExitStack() as entered:
        archive = state.archive
        warning = None
        if has_tables(state.data(key)):
            try:
                pooled = entered.enter_context(state.services.acquire(state.plan(key)))
                pooled.catalog()
                archive = pooled.archive
            except AnalystError as error:
                warning = notices.WITHOUT_DATA(cause=error.notice)
        yield archive, warning


def _preview_json(tried: DefinitionPreview, language: Language) -> Reply:
    rows = tried.rows_in(language)
    return {
        "label": tried.definition.label,
        "effects": [effect.text(language) for effect in tried.effects],
        "page": TablePager(rows).page(0, len(rows), None, False, language),
    }

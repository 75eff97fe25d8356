"""The routes for a thread's data: how it was read, and uploads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from threadframe._api.data_locations import check_settings_files, has_tables, list_locations, settings_files
from threadframe._api.thread_origin import merge_data_files, sanitize_upload_name
from threadframe._errors import AnalystError
from threadframe._frontends.listing_json import catalog_json
from threadframe._frontends.thread_plan import DataLocations
from threadframe._frontends.web.app_state import AppState, AppStateDep, ThreadKeyDep
from threadframe._frontends.web.starter_questions import suggest_starter_questions
from threadframe._keys import ThreadKey
from threadframe._notices import interface
from threadframe._notices.notice import Language
from threadframe._sample_shop import sample_data

router = APIRouter()
Text = Annotated[str, Body(embed=True)]
Reply = dict[str, Any]

_MAX_FILES = 200
_MEGABYTE = 2**20


@router.get("/data")
def describe_data(state: AppStateDep, key: ThreadKeyDep, language: Language = "en") -> Reply:
    """Returns the thread's files, each table as it was read, and questions to begin with."""
    items = list_locations(state.data(key))
    reply: Reply = {
        "given": [{"name": item.name, "sample": item == sample_data()} for item in items],
        "most_mb": state.settings.limits.max_file_mb,
        "has_tables": has_tables(items),
    }
    if not has_tables(items):
        return reply
    plan = state.plan(key)
    try:
        with state.services.acquire(plan) as pooled:
            catalog = pooled.catalog()
            hidden = plan.settings.private_columns
            if pooled.service:
                hidden = pooled.service.masking_info(key).columns
    except AnalystError as error:
        return reply | {"error": error.text(language)}
    combined = {member.table for t in catalog.tables.values() if t.replaces_members for member in t.members}
    return reply | {
        **catalog_json(catalog, language),
        "starters": suggest_starter_questions(
            table for table in catalog.tables.values() if table.name not in combined
        ),
        "today": plan.settings.today and str(plan.settings.today),
        "private": hidden,
    }


@router.post("/data/sample")
def use_sample(state: AppStateDep, key: ThreadKeyDep) -> None:
    _change_data(state, key, [sample_data(), *settings_files(state.data(key))])


@router.post("/data/remove")
def remove_file(state: AppStateDep, key: ThreadKeyDep, place: Annotated[int, Body()], name: Text) -> None:
    """Stops using the file at this index, if it still has this name."""
    old = state.data(key)
    removed = [item for index, item in enumerate(list_locations(old)) if index == place and item.name == name]
    state.require_idle(key)
    # What is left is not checked, so that unreadable files can be removed one at a time.
    if isinstance(old, Mapping):
        state.set_thread_data(key, {label: item for label, item in old.items() if item not in removed})
    else:
        state.set_thread_data(key, [item for item in old if item not in removed])
    state.archive.sweep_uploads()


@router.post("/uploads")
def begin_upload(state: AppStateDep, key: ThreadKeyDep) -> Reply:
    """Starts a batch of files, which are then uploaded one by one."""
    return {"batch": state.archive.uploads.begin(key)}


@router.put("/uploads")
async def upload(state: AppStateDep, key: ThreadKeyDep, batch: str, name: str, request: Request) -> None:
    """Stores one file of a batch. Any failure discards the whole batch."""
    uploads = state.archive.uploads
    max_mb = state.settings.limits.max_file_mb
    try:
        path = uploads.open_batch_folder(key, batch) / sanitize_upload_name(name)
        others = uploads.files(key, batch)
        if len(others) >= _MAX_FILES:
            raise AnalystError(interface.TOO_MANY_UPLOADS(count=_MAX_FILES))
        if path.exists():
            raise AnalystError(interface.DUPLICATE_UPLOAD(source=path.name))
        bytes_left = max_mb * _MEGABYTE - sum(other.stat().st_size for other in others)
        with uploads.writing(), path.open("xb") as file:
            async for piece in request.stream():
                bytes_left -= len(piece)
                if bytes_left < 0:
                    raise AnalystError(interface.UPLOAD_TOO_LARGE(limit=max_mb))
                await run_in_threadpool(file.write, piece)
    except (AnalystError, ClientDisconnect) as error:
        await run_in_threadpool(_end_batch, state, key, batch)
        cause = error.notice if isinstance(error, AnalystError) else interface.UPLOAD_BROKE_OFF()
        raise AnalystError(cause) from error


@router.post("/data/add")
def add_uploaded_files(state: AppStateDep, key: ThreadKeyDep, batch: Text) -> None:
    """Adds a batch to the thread's data. Its tables replace the sample shop, if nothing was asked of that."""
    with _uploaded_files(state, key, batch) as files:
        old = state.data(key)
        if has_tables(list(files)) and _is_only_the_sample(old) and not state.archive.turn_count(key):
            old = list(settings_files(old))
        if isinstance(old, list):
            # Replaced here, a settings file does not break a folder up into its files.
            names = {file.name for file in files}
            old = [item for item in old if not (item in settings_files(old) and item.name in names)]
        _change_data(
            state, key, merge_data_files(old, files, state.plan(key, list(files)).settings, renew=False)
        )


def _is_only_the_sample(data: DataLocations) -> bool:
    return [item for item in list_locations(data) if item not in settings_files(data)] == [sample_data()]


def _change_data(state: AppState, key: ThreadKey, data: DataLocations) -> None:
    """Gives the thread other data. If that cannot be read, the old stays."""
    state.require_idle(key)
    if has_tables(data):
        with state.services.acquire(state.plan(key, data)):
            state.set_thread_data(key, data)
    else:
        check_settings_files(data)
        state.set_thread_data(key, data)


@contextmanager
def _uploaded_files(state: AppState, key: ThreadKey, batch: str | None) -> Iterator[list[Path]]:
    """Gives a batch's files, and afterwards removes those that no thread has taken."""
    try:
        yield state.archive.uploads.files(key, batch) if batch else []
    finally:
        if batch:
            _end_batch(state, key, batch)


def _end_batch(state: AppState, key: ThreadKey, batch: str) -> None:
    state.archive.uploads.end(key, batch)
    state.archive.sweep_uploads()

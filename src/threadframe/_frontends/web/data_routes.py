"""The routes for a thread's data: how it was read, and uploads."""

from __future__ import annotations

import hashlib
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from threadframe._api.data_locations import (
    has_tables,
    is_only_the_sample,
    list_locations,
    settings_files,
    without_locations,
)
from threadframe._api.thread_origin import Location, sanitize_upload_name
from threadframe._errors import AnalystError
from threadframe._frontends.listing_json import catalog_json
from threadframe._frontends.thread_plan import DataLocations
from threadframe._frontends.web.app_state import AppStateDep, ThreadKeyDep, both_languages
from threadframe._frontends.web.dropped_files import NamesakeChoice, NamesakeError, add_file
from threadframe._frontends.web.starter_questions import suggest_starter_questions
from threadframe._notices import interface
from threadframe._notices.notice import Language
from threadframe._notices.uploads import FILES_CHANGED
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
        "given": [
            {"id": _file_id(item), "name": item.name, "sample": item == sample_data()} for item in items
        ],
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
    """Gives the sample shop to a thread that has no tables."""

    def add_sample(data: DataLocations) -> DataLocations:
        if has_tables(data) and not is_only_the_sample(data):
            raise AnalystError(FILES_CHANGED())
        return [sample_data(), *settings_files(data)]

    state.change_data(key, add_sample)


@router.post("/data/remove")
def remove_file(state: AppStateDep, key: ThreadKeyDep, file: Text) -> None:
    """Stops using the file with this id.

    What is left is not checked, so that unreadable files can be removed one at a time.
    """

    def remove(data: DataLocations) -> DataLocations:
        removed = [item for item in list_locations(data) if _file_id(item) == file]
        if not removed:
            raise AnalystError(FILES_CHANGED())
        return without_locations(data, removed)

    state.change_data(key, remove)
    state.archive.sweep_uploads()


@router.post("/uploads")
def begin_upload(state: AppStateDep, key: ThreadKeyDep) -> Reply:
    """Starts a batch of files, which are then uploaded one by one."""
    return {"batch": state.archive.uploads.begin(key), "most_mb": state.settings.limits.max_file_mb}


@router.put("/uploads")
async def upload(state: AppStateDep, key: ThreadKeyDep, batch: str, name: str, request: Request) -> None:
    """Stores one file of a batch. A failure discards that file, and leaves the batch open for the others."""
    uploads = state.archive.uploads
    max_mb = state.settings.limits.max_file_mb
    path = uploads.open_batch_folder(key, batch) / sanitize_upload_name(name)
    others = uploads.files(key, batch)
    if len(others) >= _MAX_FILES:
        raise AnalystError(interface.TOO_MANY_UPLOADS(count=_MAX_FILES))
    if path.exists():
        raise AnalystError(interface.DUPLICATE_UPLOAD(source=path.name))
    try:
        with uploads.writing(), path.open("xb") as file:
            bytes_left = max_mb * _MEGABYTE - sum(other.stat().st_size for other in others)
            async for piece in request.stream():
                bytes_left -= len(piece)
                if bytes_left < 0:
                    raise AnalystError(interface.UPLOAD_TOO_LARGE(limit=max_mb))
                await run_in_threadpool(file.write, piece)
    except (AnalystError, ClientDisconnect) as error:
        path.unlink(missing_ok=True)
        cause = error.notice if isinstance(error, AnalystError) else interface.UPLOAD_BROKE_OFF()
        raise AnalystError(cause) from error


@router.post("/uploads/cancel")
def cancel_upload(state: AppStateDep, key: ThreadKeyDep, batch: Text) -> None:
    """Discards a batch, even one that is being read. Files that were added from it already stay."""
    state.end_upload(key, batch)


@router.post("/data/add")
def add_uploaded_files(
    state: AppStateDep,
    key: ThreadKeyDep,
    batch: Text,
    namesake: Annotated[NamesakeChoice | None, Body()] = None,
) -> Reply:
    """Adds each file of a batch to the thread's data, and returns what became of each.

    While a file's outcome is "namesake", the batch stays open for another call that says what to do.
    """
    taken = list_locations(state.data(key))
    files = [file for file in state.archive.uploads.files(key, batch) if file not in taken]
    outcomes: list[Reply] = []
    # Settings go first, since they may say how to read the others.
    for file in sorted(files, key=lambda file: not settings_files([file])):
        try:
            outcome, name = add_file(state, key, file, namesake)
            outcomes.append({"name": name, "outcome": outcome})
        except NamesakeError:
            outcomes.append({"name": file.name, "outcome": "namesake", "both": not settings_files([file])})
        except AnalystError as error:
            wording = both_languages(error.notice)
            outcomes.append({"name": file.name, "outcome": "refused", "wording": wording})
    if all(file["outcome"] != "namesake" for file in outcomes):
        state.end_upload(key, batch)
    return {"files": outcomes}


def _file_id(location: Location) -> str:
    """Returns an id that tells a file from an older or newer one of its name, and gives no path away."""
    return hashlib.sha256(ascii(str(location)).encode()).hexdigest()[:16]

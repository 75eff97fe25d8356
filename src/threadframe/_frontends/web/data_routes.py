"""A thread's data: what was read, dropped files, and the same turns again on newer ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from threadframe._api.archive import Archive
from threadframe._api.rerun.runner import open_rerunner
from threadframe._api.thread_origin import merge_data_files, sanitize_upload_name
from threadframe._errors import AnalystError
from threadframe._frontends.terminal.listings import catalog_json
from threadframe._frontends.thread_plan import DataLocations, new_thread_key
from threadframe._frontends.web.app_state import AppState, AppStateDep, ThreadKeyDep
from threadframe._frontends.web.starter_questions import suggest_starter_questions
from threadframe._keys import ThreadKey
from threadframe._sample_shop import sample_data

router = APIRouter()
Text = Annotated[str, Body(embed=True)]
Reply = dict[str, Any]

_MOST_FILES = 200
_MEGABYTE = 2**20


@router.get("/data")
def data(desk: AppStateDep, key: ThreadKeyDep) -> Reply:
    items = _items(desk.data(key))
    reply: Reply = {
        "given": [{"name": item.name, "sample": item == sample_data()} for item in items],
        "most_mb": desk.settings.limits.max_file_mb,
    }
    if not items:
        return reply
    plan = desk.plan(key)
    try:
        with desk.services.acquire(plan) as room:
            catalog = room.catalog()
            hidden = room.service.masking_info(key).columns if room.service else plan.settings.private_columns
    except AnalystError as error:
        return reply | {"error": str(error)}
    folded = {member.table for t in catalog.tables.values() if t.replaces_members for member in t.members}
    return reply | {
        **catalog_json(catalog),
        "starters": suggest_starter_questions(
            table for table in catalog.tables.values() if table.name not in folded
        ),
        "today": plan.settings.today and str(plan.settings.today),
        "private": hidden,
    }


@router.post("/data/sample")
def use_sample(desk: AppStateDep, key: ThreadKeyDep) -> None:
    _change(desk, key, [sample_data()])


@router.post("/data/remove")
def remove(desk: AppStateDep, key: ThreadKeyDep, place: Annotated[int, Body()], name: Text) -> None:
    old = desk.data(key)
    gone = [item for at, item in enumerate(_items(old)) if (at, item.name) == (place, name)]
    if isinstance(old, Mapping):
        _change(desk, key, {label: item for label, item in old.items() if item not in gone}, check=False)
    else:
        _change(desk, key, [item for item in old if item not in gone], check=False)
    desk.archive.sweep_uploads()


@router.post("/uploads")
def begin(desk: AppStateDep, key: ThreadKeyDep) -> Reply:
    return {"batch": desk.archive.uploads.begin(key)}


@router.put("/uploads")
async def upload(desk: AppStateDep, key: ThreadKeyDep, batch: str, name: str, request: Request) -> None:
    uploads, most_mb = desk.archive.uploads, desk.settings.limits.max_file_mb
    try:
        path, others = (
            uploads.open_batch_folder(key, batch) / sanitize_upload_name(name),
            uploads.files(key, batch),
        )
        if len(others) >= _MOST_FILES:
            raise AnalystError(f"That is over {_MOST_FILES} files. Put them in a zip.")
        if path.exists():
            raise AnalystError(f"Two of the files are called {path.name}. Rename one, and drop them again.")
        room = most_mb * _MEGABYTE - sum(other.stat().st_size for other in others)
        with uploads.writing(), path.open("xb") as file:
            async for piece in request.stream():
                if (room := room - len(piece)) < 0:
                    raise AnalystError(
                        f"These files are over the limit of {most_mb:,} MB (THREADFRAME_MAX_FILE_MB). "
                        "Give their path to `threadframe web` instead."
                    )
                await run_in_threadpool(file.write, piece)
    except (AnalystError, ClientDisconnect) as error:
        await run_in_threadpool(_end, desk, key, batch)
        raise AnalystError(str(error) or "The upload broke off. Drop the files again.") from error


@router.post("/data/add")
def add(desk: AppStateDep, key: ThreadKeyDep, batch: Text) -> None:
    with _arrived(desk, key, batch) as files:
        old = desk.data(key)
        if old == [sample_data()] and not desk.archive.turn_count(key):
            old = []
        _change(desk, key, merge_data_files(old, files, desk.plan(key, list(files)).settings, renew=False))


@router.post("/rerun")
def rerun(
    desk: AppStateDep,
    key: ThreadKeyDep,
    turns: Annotated[list[int], Body()],
    batch: Annotated[str | None, Body()] = None,
) -> Reply:
    desk.require_idle(key)
    with _arrived(desk, key, batch) as files:
        old = desk.data(key)
        plan = desk.plan(key, old or list(files))
        new = merge_data_files(old, files, plan.settings, renew=True) if files else old
        # Last month's fixed date would give last month again. Only the sample shop's files never move on.
        today = desk.settings.today or (plan.settings.today if new == [sample_data()] else None)
        settings, into = replace(plan.settings, today=today), new_thread_key(desk.archive, key.user_id)
        with closing(Archive(settings)) as archive, open_rerunner(archive, new, settings) as rerunner:
            rerunner.store(key, into, turns)
    return {"thread": into.thread_id, "data": [item.name for item in _items(new)]}


def _items(data: DataLocations) -> list[Any]:
    return list(data.values() if isinstance(data, Mapping) else data)


def _change(desk: AppState, key: ThreadKey, data: DataLocations, *, check: bool = True) -> None:
    """If the new data cannot be read, the old stays."""
    desk.require_idle(key)
    if not check:
        desk.set_thread_data(key, data)
        return
    with desk.services.acquire(desk.plan(key, data)):
        desk.set_thread_data(key, data)


@contextmanager
def _arrived(desk: AppState, key: ThreadKey, batch: str | None) -> Iterator[list[Path]]:
    try:
        yield desk.archive.uploads.files(key, batch) if batch else []
    finally:
        if batch:
            _end(desk, key, batch)


def _end(desk: AppState, key: ThreadKey, batch: str) -> None:
    desk.archive.uploads.end(key, batch)
    desk.archive.sweep_uploads()

"""The routes that check newer files, settle what was found, and run a thread again on them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

from threadframe._api.archive import Archive
from threadframe._api.data_locations import is_only_the_sample, list_locations
from threadframe._api.rerun.runner import Rerunner, open_rerunner
from threadframe._api.thread_origin import merge_data_files
from threadframe._errors import AnalystError
from threadframe._frontends.thread_plan import DataLocations, new_thread_key
from threadframe._frontends.web.app_state import AppState, AppStateDep, ThreadKeyDep
from threadframe._frontends.web.progress_stream import ProgressStreamDep
from threadframe._keys import ThreadKey
from threadframe._notices import report_steps, reruns
from threadframe._notices.notice import Language

router = APIRouter(prefix="/rerun")
Batch = Annotated[str | None, Body(embed=True)]
Reply = dict[str, Any]


@router.post("/check")
def check(state: AppStateDep, key: ThreadKeyDep, batch: Batch = None, language: Language = "en") -> Reply:
    """Returns how the newest files, with any in `batch`, differ from last time's. The batch stays open."""
    with _open_rerunner(state, key, batch) as (rerunner, _):
        return _findings_json(rerunner, key, language)


@router.post("/settle")
def settle(
    state: AppStateDep,
    key: ThreadKeyDep,
    finding: Annotated[str, Body()],
    choice: Annotated[int, Body()],
    batch: Batch = None,
    language: Language = "en",
) -> Reply:
    """Keeps a choice, and returns the findings that are left."""
    with _open_rerunner(state, key, batch) as (rerunner, _):
        rerunner.settle(key, finding, choice)
        return _findings_json(rerunner, key, language)


@router.post("")
def rerun(state: AppStateDep, key: ThreadKeyDep, stream: ProgressStreamDep, batch: Batch = None) -> Response:
    """Stores the outline's turns, or all, as a new thread. The batch is closed, whatever comes of it."""

    def work() -> Reply:
        try:
            with _open_rerunner(state, key, batch) as (rerunner, data):
                rerunner = replace(rerunner, cancel=stream.cancel)
                if any(reruns.UNREAD_FILE.made(finding.notice) for finding in rerunner.check(key)):
                    raise AnalystError(report_steps.STOPPED_AT_UNREAD_FILE())
                into = new_thread_key(state.archive, key.user_id)
                turns = rerunner.store(
                    key, into, None, partial(stream.report_step, report_steps.RUNNING_STEP)
                )
        finally:
            if batch:
                state.end_upload(key, batch)
        missing = sum(any(map(reruns.NO_RESULT.made, turn.warnings)) for turn in turns)
        warning = report_steps.STEPS_WITHOUT_RESULT(count=missing, total=len(turns))
        return {
            "thread": into.thread_id,
            "data": [item.name for item in list_locations(data)],
            "warning": warning.text(stream.language) if missing else "",
        }

    return stream.respond(work)


@contextmanager
def _open_rerunner(
    state: AppState, key: ThreadKey, batch: str | None
) -> Iterator[tuple[Rerunner, DataLocations]]:
    """Opens the thread's data with the batch's files added, and refuses if one of those cannot be read."""
    state.require_idle(key)
    files = state.archive.uploads.files(key, batch) if batch else []
    old = state.data(key)
    plan = state.plan(key, old or list(files) or None)
    data = merge_data_files(old, files, plan.settings, renew=True) if files else old
    # Last month's fixed date would give last month again. Only the sample shop's files never move on.
    today = state.settings.today or (plan.settings.today if is_only_the_sample(data) else None)
    settings = replace(plan.settings, today=today)
    with closing(Archive(settings)) as archive, open_rerunner(archive, data, settings) as rerunner:
        names = tuple(file.name for file in files)
        for problem in rerunner.datasets.catalog.problems:
            # A file in an archive, or a sheet, is named after the file that holds it.
            if problem.kind == "unreadable" and (problem.source or "").startswith(names):
                raise AnalystError(report_steps.UNREADABLE_FILE(cause=problem))
        yield rerunner, data


def _findings_json(rerunner: Rerunner, key: ThreadKey, language: Language) -> Reply:
    findings = [
        {
            "id": finding.id,
            "text": finding.notice.text(language),
            "choices": [choice.text(language) for choice in finding.choices],
            "is_warning": finding.notice.kind not in (reruns.FILE_RENEWED.kind, reruns.FILE_REPLACES.kind),
            "stops": reruns.UNREAD_FILE.made(finding.notice),
        }
        for finding in rerunner.check(key)
    ]
    return {"findings": findings}

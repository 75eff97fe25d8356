"""The routes for the conversation: threads, their turns, asking, and notes."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from fastapi.concurrency import run_in_threadpool

from threadframe._api.definitions import DefinitionEditor
from threadframe._api.number_origins import find_checked_numbers
from threadframe._api.thread_lineage import find_lineages
from threadframe._api.thread_search import search_threads
from threadframe._display.turn_view import TurnView
from threadframe._errors import AnalystError
from threadframe._frontends.listing_json import record_json
from threadframe._frontends.thread_plan import new_thread_key
from threadframe._frontends.web.answer_tree import answer_tree
from threadframe._frontends.web.app_state import AppState, AppStateDep, ThreadKeyDep, both_languages
from threadframe._keys import ThreadKey
from threadframe._notices import interface
from threadframe._notices.notice import Language
from threadframe._records import ThreadInfo

router = APIRouter()
Text = Annotated[str, Body(embed=True)]
Reply = dict[str, Any]

_TURNS_PER_PAGE = 20
_TURNS_CHARTED = 60
_MAX_THREADS = 200
_MAX_HITS = 100
_MAX_WAIT_SECONDS = 20
_POLL_SECONDS = 0.08
_STORE_POLL_SECONDS = 1


@router.get("/start")
def first_thread(state: AppStateDep) -> Reply:
    """Returns the thread that the command line named, or a new one."""
    return {"thread": (state.initial_key or new_thread_key(state.archive, state.flags.user)).thread_id}


@router.post("/new")
def new_thread(state: AppStateDep) -> Reply:
    return {"thread": new_thread_key(state.archive, state.flags.user).thread_id}


@router.get("/threads")
def list_threads(state: AppStateDep) -> Reply:
    found = state.threads()
    listed = _threads_json(state, found[:_MAX_THREADS])
    return {"threads": listed, "more": len(found) - len(listed)}


@router.get("/search")
def search(state: AppStateDep, query: str) -> Reply:
    """Returns the threads that match, each with its hits, and whether there are more."""
    hits = list(islice(search_threads(state.archive, query, state.flags.user), _MAX_HITS + 1))
    found: dict[ThreadInfo, list[Reply]] = {}
    for hit in hits[:_MAX_HITS]:
        turns = found.setdefault(hit.thread, [])
        if hit.turn:
            turns.append({"turn": hit.turn, "excerpt": hit.excerpt})
    listed = zip(_threads_json(state, list(found)), found.values(), strict=True)
    return {"threads": [thread | {"hits": turns} for thread, turns in listed], "more": len(hits) > _MAX_HITS}


@router.get("/about")
def describe_thread(state: AppStateDep, key: ThreadKeyDep) -> Reply:
    """Returns a thread as the list has it, if it is stored."""
    found = [thread for thread in state.archive.threads(key.user_id) if thread.thread_id == key.thread_id]
    return {"about": next(iter(_threads_json(state, found)), None)}


@router.post("/rename")
def rename(state: AppStateDep, key: ThreadKeyDep, title: Text) -> None:
    state.require_idle(key)
    with state.guarded_archive(key) as archive:
        archive.rename(key, title)


@router.get("/turns")
def list_turns(
    state: AppStateDep,
    key: ThreadKeyDep,
    last: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
    count: Annotated[int, Query(ge=1, le=_TURNS_PER_PAGE)] = _TURNS_PER_PAGE,
    language: Language = "en",
) -> Reply:
    """Returns the newest turns, or those up to `last`."""
    with state.revealing_archive(key) as archive:
        views = archive.details(key, count, last, language)
        turns = list(map(_turn_json, views))
    if any(not used.id for view in views for used in view.turn.definitions):
        # Only the data itself tells whether a definition in its threadframe.toml has changed.
        with suppress(AnalystError), state.services.acquire(state.plan(key)) as pooled:
            pooled.catalog()
            turns = list(map(_turn_json, pooled.archive.details(key, count, last, language)))
    return {"turns": turns}


@router.get("/pulse")
async def pulse(state: AppStateDep, key: ThreadKeyDep, seen: str = "", language: Language = "en") -> Reply:
    """Returns the thread's state as soon as it differs from the one marked `seen`, or after a while."""
    began = time.monotonic()
    head_read_at = began
    head = await run_in_threadpool(_read_head, state, key)
    while True:
        job = state.jobs.get(key)
        live = f"{job and (job.ticket, job.version)} {state.model.as_json()}"
        is_due = time.monotonic() - began > _MAX_WAIT_SECONDS or state.is_closing()
        if str(hash((*head.values(), live))) != seen or is_due:
            break
        await asyncio.sleep(_POLL_SECONDS)
        if time.monotonic() - head_read_at > _STORE_POLL_SECONDS:
            head = await run_in_threadpool(_read_head, state, key)
            head_read_at = time.monotonic()
    # The job is read before the head, so that a job that is done always comes with its turn.
    job_json = await run_in_threadpool(job.as_json, language) if job else None
    head = await run_in_threadpool(_read_head, state, key)
    hidden = await run_in_threadpool(state.archive.hidden_columns, key)
    mark = str(hash((*head.values(), live)))
    if job and job_json and not job_json["ended"]:
        # A turn is stored before its report is written, and the page draws a turn only once.
        head["head"], head["head_id"] = job.head_before
    return {
        "mark": mark,
        **head,
        "job": job_json,
        "model": state.model.as_json(language),
        "hidden": hidden,
    }


@router.post("/ask")
def ask(
    state: AppStateDep, key: ThreadKeyDep, ticket: Annotated[str, Body(max_length=64)], question: Text
) -> None:
    state.ask(key, ticket, question)


@router.post("/stop")
def stop(state: AppStateDep, key: ThreadKeyDep) -> None:
    state.stop(key)


@router.post("/undo")
def undo(state: AppStateDep, key: ThreadKeyDep, turn: Text) -> Reply:
    """Takes back the last turn, if its id is still `turn`."""
    state.require_idle(key)
    _, last = state.archive.head(key)
    if turn != last:
        raise AnalystError(interface.CHANGED_IN_OTHER_WINDOW())
    state.change_data(key, lambda data: data)  # Files that only this turn names must outlast it.
    with state.revealing_archive(key) as archive:
        undone = archive.undo(key)
    state.jobs.pop(key, None)
    state.pagers.clear()
    return {"question": undone.question, "warnings": [both_languages(notice) for notice in undone.warnings]}


@router.post("/fork")
def fork(state: AppStateDep, key: ThreadKeyDep) -> Reply:
    state.require_idle(key)
    copy = new_thread_key(state.archive, key.user_id)
    state.archive.fork(key, copy)
    return {"thread": copy.thread_id}


@router.post("/erase")
def erase(state: AppStateDep, key: ThreadKeyDep) -> None:
    state.erase(key)


@router.get("/usage")
def usage(state: AppStateDep, key: ThreadKeyDep) -> Reply:
    return {
        "turns": [
            {"number": view.turn.number, "largest": view.largest_request_tokens, **asdict(view.turn.usage)}
            for view in state.archive.details(key, _TURNS_CHARTED)
        ],
        "total": asdict(state.archive.usage(key).total),
        "budget": state.model.budget_tokens,
    }


@router.get("/notes")
def list_notes(state: AppStateDep, key: ThreadKeyDep) -> Reply:
    with state.guarded_archive(key) as archive:
        return {"notes": [record_json(note) for note in archive.notes(key.user_id)]}


@router.post("/notes")
def set_note(
    state: AppStateDep, key: ThreadKeyDep, name: Text, text: Text, was: Annotated[str | None, Body()] = None
) -> Reply:
    """Stores a note, unless its topic has a text other than `was`. That note is then returned instead."""
    with state.guarded_archive(key) as archive:
        existing = archive.find_note(name, key.user_id)
        if existing and existing.text not in (was, text):
            return {"existing": record_json(existing)}
        archive.remember(name, text, key.user_id)
    return {"existing": None}


@router.post("/notes/forget")
def forget_note(state: AppStateDep, key: ThreadKeyDep, name: Text) -> None:
    with state.guarded_archive(key) as archive:
        archive.forget_note(name, key.user_id)


def _threads_json(state: AppState, threads: list[ThreadInfo]) -> list[Reply]:
    lineages = find_lineages(state.archive, state.flags.user, {thread.thread_id for thread in threads})
    return [record_json(thread) | asdict(lineages[thread.thread_id]) for thread in threads]


def _read_head(state: AppState, key: ThreadKey) -> Reply:
    """Returns the last turn's number and id, and a mark for each other stored thing that the page shows."""
    thread = state.archive.thread(key)
    return {
        "head": thread.head,
        "head_id": thread.head_id,
        "definitions": str(hash(DefinitionEditor(state.archive, key.user_id).version())),
        "files": state.files_mark(key),
        "title": str(hash(thread.title)),
    }


def _turn_json(view: TurnView) -> Reply:
    turn = view.turn
    answer = answer_tree(turn.answer, find_checked_numbers(turn.answer), turn.untraced, turn.quoted)
    return view.to_page_json() | {"answer": answer}

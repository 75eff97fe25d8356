"""The conversation: threads, their turns, asking, and notes."""

from __future__ import annotations

import asyncio
import time
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from fastapi.concurrency import run_in_threadpool

from threadframe._api.info import TurnDetails
from threadframe._api.number_origins import find_checked_numbers
from threadframe._errors import AnalystError
from threadframe._frontends.terminal.listings import record_json
from threadframe._frontends.thread_plan import new_thread_key
from threadframe._frontends.web.answer_tree import answer_tree
from threadframe._frontends.web.app_state import AppState, AppStateDep, ThreadKeyDep
from threadframe._records import format_citations, subject_line

router = APIRouter()
Text = Annotated[str, Body(embed=True)]
Reply = dict[str, Any]

_TURNS_A_PAGE = 20
_TURNS_CHARTED = 60
_MOST_THREADS = 200
_PULSE_SECONDS = 20
_BEAT_SECONDS = 0.08
_STORE_SECONDS = 1


@router.get("/start")
def opening(desk: AppStateDep) -> Reply:
    return {"thread": (desk.initial_key or new_thread_key(desk.archive, desk.flags.user)).thread_id}


@router.post("/new")
def new(desk: AppStateDep) -> Reply:
    return {"thread": new_thread_key(desk.archive, desk.flags.user).thread_id}


@router.get("/threads")
def threads(desk: AppStateDep, query: str = "") -> Reply:
    archive, user = desk.archive, desk.flags.user
    found = archive.search(query, user) if query.strip() else [(each, None) for each in archive.threads(user)]
    listed = [record_json(thread) | {"turn": turn} for thread, turn in found[:_MOST_THREADS]]
    return {"threads": listed, "more": len(found) - len(listed)}


@router.get("/turns")
def turns(
    desk: AppStateDep,
    key: ThreadKeyDep,
    last: Annotated[int | None, Query(ge=0, lt=2**31)] = None,
    count: Annotated[int, Query(ge=1, le=_TURNS_A_PAGE)] = _TURNS_A_PAGE,
) -> Reply:
    with desk.revealing_archive(key) as archive:
        return {"turns": [_turn(each) for each in archive.details(key, count, last)]}


@router.get("/pulse")
async def pulse(desk: AppStateDep, key: ThreadKeyDep, seen: str = "") -> Reply:
    """How the thread stands, as soon as that differs from what the page has seen."""
    began = read_at = time.monotonic()
    head = await run_in_threadpool(desk.archive.head, key)
    while True:
        job = desk.jobs.get(key)
        live = f"{job and (job.ticket, job.version)} {desk.model_progress} {desk.model_settled.is_set()}"
        is_due = time.monotonic() - began > _PULSE_SECONDS or desk.is_closing()
        if str(hash((head, live))) != seen or is_due:
            # The job before the head, so that a job that is done always comes with its turn.
            state = await run_in_threadpool(job.as_json) if job else None
            head = await run_in_threadpool(desk.archive.head, key)
            mark = str(hash((head, live)))
            hidden = await run_in_threadpool(desk.archive.hidden_columns, key)
            return {
                "mark": mark,
                "head": head[0],
                "head_id": head[1],
                "job": state,
                "model": _model(desk),
                "hidden": hidden,
            }
        await asyncio.sleep(_BEAT_SECONDS)
        if time.monotonic() - read_at > _STORE_SECONDS:
            head, read_at = await run_in_threadpool(desk.archive.head, key), time.monotonic()


@router.post("/ask")
def ask(
    desk: AppStateDep, key: ThreadKeyDep, ticket: Annotated[str, Body(max_length=64)], question: Text
) -> None:
    desk.ask(key, ticket, question)


@router.post("/stop")
def stop(desk: AppStateDep, key: ThreadKeyDep) -> None:
    desk.stop(key)


@router.post("/undo")
def undo(desk: AppStateDep, key: ThreadKeyDep, turn: Text) -> Reply:
    desk.require_idle(key)
    count, last = desk.archive.head(key)
    if turn != last:
        raise AnalystError("The thread has changed in another window. Look at its last turn, and try again.")
    if count == 1:  # The thread goes with its only turn, but the page keeps its files.
        desk.set_thread_data(key, desk.data(key))
    with desk.revealing_archive(key) as archive:
        undone = archive.undo(key)
    desk.jobs.pop(key, None)
    desk.pagers.clear()
    return {"question": undone.question, "warnings": [notice.message for notice in undone.warnings]}


@router.post("/fork")
def fork(desk: AppStateDep, key: ThreadKeyDep) -> Reply:
    desk.require_idle(key)
    desk.archive.fork(key, copy := new_thread_key(desk.archive, key.user_id))
    desk.archive.uploads.choose(copy, desk.archive.uploads.choice(key))
    return {"thread": copy.thread_id}


@router.post("/erase")
def erase(desk: AppStateDep, key: ThreadKeyDep) -> None:
    desk.erase(key)


@router.get("/usage")
def usage(desk: AppStateDep, key: ThreadKeyDep) -> Reply:
    return {
        "turns": [
            {"number": each.turn.number, "largest": each.largest_request, **asdict(each.turn.usage)}
            for each in desk.archive.details(key, _TURNS_CHARTED)
        ],
        "total": asdict(desk.archive.usage(key).total),
        "budget": desk.readiness and desk.readiness.model.budget_tokens,
    }


@router.get("/notes")
def notes(desk: AppStateDep, key: ThreadKeyDep) -> Reply:
    with desk.guarded_archive(key) as archive:
        return {"notes": [record_json(note) for note in archive.notes(key.user_id)]}


@router.post("/notes")
def set_note(desk: AppStateDep, key: ThreadKeyDep, name: Text, text: Text) -> None:
    with desk.guarded_archive(key) as archive:
        archive.remember(name, text, key.user_id)


@router.post("/notes/forget")
def forget_note(desk: AppStateDep, key: ThreadKeyDep, name: Text) -> None:
    with desk.guarded_archive(key) as archive:
        archive.forget_note(name, key.user_id)


def _model(desk: AppState) -> Reply:
    model = desk.readiness and desk.readiness.model
    return {
        "name": model and model.name,
        "local": model and model.on_this_machine,
        "may_train": bool(model and model.terms),
        "notices": [notice.message for notice in model.notices] if model else [],
        "error": desk.model_error,
        "progress": desk.model_progress and asdict(desk.model_progress),
    }


def _turn(details: TurnDetails) -> Reply:
    turn = details.turn
    # The page says these in places of their own.
    said = {"model_fallback", *(["untraced"] if turn.untraced else [])}
    return {
        "id": details.id,
        "number": turn.number,
        "question": turn.question,
        "answer": answer_tree(turn.answer, find_checked_numbers(turn.answer), turn.untraced, turn.quoted),
        "subject": subject_line(turn),
        "untraced": turn.untraced,
        "warnings": [n.message for n in turn.warnings if n.kind not in said],
        "cells": [
            {"code": code, "failed": c.failed} for c, code in zip(details.cells, turn.code, strict=True)
        ],
        "results": [
            {"name": r.name, "title": "" if r.title in (r.name, "df") else r.title} for r in turn.results
        ],
        "charts": len(turn.charts),
        "files": [path.name for path in turn.files],
        "sources": format_citations(turn.sources),
        "model": next(reversed(details.models), None),
    }

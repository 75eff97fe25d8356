"""Runs slow work for one request, and streams its progress. The work stops when the page hangs up."""

from __future__ import annotations

import asyncio
import json
import logging
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import StreamingResponse

from threadframe._background import POLL_SECONDS, start_in_background
from threadframe._errors import AnalystError
from threadframe._frontends.web.app_state import AppState, AppStateDep
from threadframe._notices import interface
from threadframe._notices.notice import Language, Template
from threadframe._records import Event, Progress

_log = logging.getLogger("threadframe")


@dataclass
class ProgressStream:
    """A reply of JSON lines: any number with "progress", and then one with "result" or "error"."""

    request: Request
    state: AppState
    language: Language
    cancel: threading.Event = field(default_factory=threading.Event)
    _progress: Progress | None = None

    def handle_event(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._progress = event

    def report_step(self, template: Template, step: int, total: int) -> None:
        """Says that a step, counted from 1, has begun."""
        self._progress = Progress(template(step=step, total=total).text(self.language), step - 1, total)

    def respond(self, work: Callable[[], object]) -> StreamingResponse:
        """Starts the work, and returns the response that follows it."""
        lines = self._follow(start_in_background("request", work))
        return StreamingResponse(lines, media_type="application/x-ndjson")

    async def _follow(self, work: Future[object]) -> AsyncIterator[str]:
        sent = None
        try:
            while not work.done():
                if self.state.is_closing() or await self.request.is_disconnected():
                    return
                if (progress := self._progress) and progress != sent:
                    sent = progress
                    yield json.dumps({"progress": asdict(progress)}) + "\n"
                await asyncio.sleep(POLL_SECONDS)
            yield json.dumps(self._outcome(work)) + "\n"
        finally:
            self.cancel.set()

    def _outcome(self, work: Future[object]) -> dict[str, Any]:
        try:
            return {"result": work.result()}
        except AnalystError as error:
            return {"error": error.text(self.language)}
        except Exception as error:
            _log.exception("A request failed.")
            return {"error": interface.UNEXPECTED_FAILURE(cause=type(error).__name__).text(self.language)}


async def _get_stream(request: Request, state: AppStateDep, language: Language = "en") -> ProgressStream:
    return ProgressStream(request, state, language)


ProgressStreamDep = Annotated[ProgressStream, Depends(_get_stream)]

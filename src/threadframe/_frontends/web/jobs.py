"""A turn under way. It belongs to the server, so a page can be reloaded or closed meanwhile."""

from __future__ import annotations

import threading
from dataclasses import asdict, dataclass, field
from typing import Any

from threadframe._frontends.web.prose import prose
from threadframe._records import (
    CellFinished,
    CellStarted,
    DraftDiscarded,
    Event,
    ModelCalled,
    Progress,
    TextDelta,
    ToolStarted,
)


@dataclass
class Job:
    ticket: str
    question: str
    cancel: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    version: int = 0
    stage: str = "starting"
    progress: Progress | None = None
    cells: list[dict[str, Any]] = field(default_factory=list)
    draft: str = ""
    error: str = ""

    def hear(self, event: Event) -> None:
        self.progress = event if isinstance(event, Progress) else None
        match event:
            case ModelCalled(purpose):
                self.stage = "summarising" if purpose == "summary" else "thinking"
            case CellStarted(code):
                self.stage, self.cells = "computing", [*self.cells, {"code": code, "failed": False}]
            case CellFinished(_, failed):
                self.cells = [*self.cells[:-1], self.cells[-1] | {"failed": failed}]
            case ToolStarted():
                self.stage = "looking"
            case TextDelta(text):
                self.draft += text
            case DraftDiscarded():
                self.draft = ""
        self.version += 1

    def end(self, stage: str, error: str = "") -> None:
        self.stage, self.error, self.draft, self.progress = stage, error, "", None
        if stage == "done":  # The store has it now, and may be told to erase it.
            self.question, self.cells = "", []
        self.ended.set()
        self.version += 1

    def as_json(self) -> dict[str, Any]:
        return {
            "ticket": self.ticket,
            "question": self.question,
            "stage": self.stage,
            "progress": self.progress and asdict(self.progress),
            "cells": self.cells,
            "draft": prose(self.draft),
            "error": self.error,
            "ended": self.ended.is_set(),
        }

"""The exception by which any check of a rerun withholds a step's result."""

from __future__ import annotations

from threadframe._notices.notice import Notice


class StepRefused(Exception):
    """A cell cannot give the right figure on today's data. `cause` says why, in plain words."""

    def __init__(self, cause: Notice) -> None:
        super().__init__(cause.message)
        self.cause = cause

"""Whoever follows a turn as it happens."""

from __future__ import annotations

from collections.abc import Callable

from langchain_core.messages import AnyMessage

from threadframe._records import Event
from threadframe._turns import Entry


class Listener:
    """One that does not follow is spared the events that cost something to make."""

    def __init__(self, emit: Callable[[Event], None], *, follows: bool = False) -> None:
        self.emit = emit
        self.follows = follows

    def answer_message(self, entry: Entry) -> list[AnyMessage]:
        """Only a caller of the graph itself is given one, so a tracer otherwise sees no real value."""
        return []

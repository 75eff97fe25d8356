"""Whoever follows a turn as it happens."""

from __future__ import annotations

from collections.abc import Callable

from langchain_core.messages import AnyMessage

from threadframe._privacy.guard import Guard
from threadframe._records import DraftDiscarded, Event, TextDelta
from threadframe._turns import Entry


class Listener:
    """One that does not follow is spared the events that cost something to make."""

    def __init__(
        self,
        emit: Callable[[Event], None],
        *,
        follows: bool = False,
        catch_up: Callable[[], None] = lambda: None,
    ) -> None:
        self.emit = emit
        self.follows = follows
        self.catch_up = catch_up
        """Waits for a reader to take what was emitted, so that one who leaves can still drop the turn."""
        self.in_graph = False
        """Whether what is emitted now goes to LangGraph's own streams."""
        self._shown = ""

    def show(self, answer: str) -> None:
        """The answer so far, as the user sees it. Whatever it does not go on from is discarded."""
        if not answer.startswith(self._shown):
            self._shown = ""
            self.emit(DraftDiscarded())
        if added := answer[len(self._shown) :]:
            self._shown = answer
            self.emit(TextDelta(added))

    def answer_message(self, entry: Entry, guard: Guard) -> list[AnyMessage]:
        """Only a caller of the graph itself is given one, so a tracer otherwise sees no real value."""
        return []

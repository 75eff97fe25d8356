"""A thread's successful cells, each with what it could see when it ran."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from threadframe._context.turns import EVENTS_FOR_A_CELL, events, for_a_cell, in_window
from threadframe._sandbox.names import free_names
from threadframe._storage.versions import StateHistory
from threadframe._turns import Entry, Outcome, ToolCall


@dataclass(frozen=True)
class CellRun:
    entry: Entry
    code: str
    result: str | None
    """The name under which its closing value was kept."""
    outcome: Outcome
    thread: dict[str, Any] | None
    """Its `thread` variable, if it can have read that."""

    @property
    def supporting(self) -> bool:
        return bool(self.outcome.cell and self.outcome.cell.supporting)


def steps_of(entries: Sequence[Entry], history: StateHistory) -> Iterator[CellRun]:
    in_function = False
    for entry in entries:
        for so_far, call, outcome in _calls_of(entry):
            if outcome.cell and not outcome.failed:
                code = call.args["code"]
                named = "thread" in free_names(code)
                thread = _thread_at(entries, so_far, history) if named or in_function else None
                yield CellRun(entry, code, outcome.cell.kept_as or None, outcome, thread)
                in_function |= named and any(
                    isinstance(node, ast.FunctionDef | ast.Lambda) for node in ast.walk(ast.parse(code))
                )


def _calls_of(entry: Entry) -> Iterator[tuple[Entry, ToolCall, Outcome]]:
    """Each with the turn as it stood before that call."""
    for place, step in enumerate(entry.steps):
        for done, outcome in enumerate(step.outcomes):
            steps = (*entry.steps[:place], replace(step, outcomes=step.outcomes[:done]))
            yield replace(entry, steps=steps), step.reply.calls[done], outcome


def _thread_at(entries: Sequence[Entry], so_far: Entry, history: StateHistory) -> dict[str, Any]:
    number = so_far.number
    before, after = history.after(number - 1), history.after(number)
    window = in_window(entries[max(1, number - EVENTS_FOR_A_CELL) - 1 : number - 1], after["window"])
    # The question had moved the focus by then, and the answer had not.
    focus = [f for f in after["focus"] if f.by == "user"] + [f for f in before["focus"] if f.by != "user"]
    return {"focus": [asdict(item) for item in focus], "events": for_a_cell(events([*window, so_far]))}

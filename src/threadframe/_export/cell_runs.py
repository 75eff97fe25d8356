"""A thread's successful cells, each with what it could see when it ran."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from threadframe._memory.workspace import LAST_RESULT, RESULT_NAME
from threadframe._prompt.turn_text import MAX_CELL_EVENTS, apply_window, serialize_cell_events, thread_events
from threadframe._sandbox.cell_syntax import bound_names, free_names, modified_names
from threadframe._storage.history import StateHistory
from threadframe._tracing.cell.library_calls import MUTATING_METHODS
from threadframe._turns import JournalEntry, ToolCall, ToolOutcome


@dataclass(frozen=True)
class CellRun:
    entry: JournalEntry
    code: str
    result: str | None
    """The name under which its closing value was kept."""
    outcome: ToolOutcome
    thread: dict[str, Any] | None
    """Its `thread` variable, if it can have read that."""

    @property
    def supporting(self) -> bool:
        return bool(self.outcome.cell and self.outcome.cell.supporting)


def iter_cell_runs(entries: Sequence[JournalEntry], history: StateHistory) -> Iterator[CellRun]:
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


def _calls_of(entry: JournalEntry) -> Iterator[tuple[JournalEntry, ToolCall, ToolOutcome]]:
    """Each with the turn as it stood before that call."""
    for place, step in enumerate(entry.steps):
        for done, outcome in enumerate(step.outcomes):
            steps = (*entry.steps[:place], replace(step, outcomes=step.outcomes[:done]))
            yield replace(entry, steps=steps), step.reply.calls[done], outcome


def _thread_at(
    entries: Sequence[JournalEntry], so_far: JournalEntry, history: StateHistory
) -> dict[str, Any]:
    number = so_far.number
    before, after = history.after(number - 1), history.after(number)
    window = apply_window(entries[max(1, number - MAX_CELL_EVENTS) - 1 : number - 1], after["window"])
    # The question had moved the focus by then, and the answer had not.
    focus = [f for f in after["focus"] if f.by == "user"] + [f for f in before["focus"] if f.by != "user"]
    return {
        "focus": [asdict(item) for item in focus],
        "events": serialize_cell_events(thread_events([*window, so_far])),
    }


def names_written_by_cell(
    step: CellRun, changed: Mapping[int, set[str]], variables: Collection[str]
) -> set[str]:
    """`changed` has the variables that each turn changed, which shows some of what the syntax cannot."""
    used = set(free_names(step.code))
    unseen = (
        used if _may_change_unseen(step.code, variables) else used & changed.get(step.entry.number, set())
    )
    named = {
        name
        for name in modified_names(step.code) | unseen
        if name in variables and not RESULT_NAME.fullmatch(name)
    }
    return named | ({step.result, LAST_RESULT} if step.result else set())


def required_cell_indexes(
    steps: Sequence[CellRun], shown: Sequence[bool], made: Sequence[set[str]]
) -> list[int]:
    """The places of the cells that are shown, and of those that they build on."""
    at_any_time: set[str] = set()
    while True:
        wanted: set[str] = set()
        kept: list[int] = []
        for place in reversed(range(len(steps))):
            step = steps[place]
            if shown[place] or (kept and made[place] & (wanted | at_any_time)):
                kept.append(place)
                settled = {*bound_names(step.code), *([step.result, LAST_RESULT] if step.result else [])}
                wanted = (wanted - settled).union(free_names(step.code))
        # A function reads its globals when it is called, so a cell after its own may matter too.
        late = {name for place in kept for name in _read_by_functions(steps[place].code)}
        if late <= at_any_time:
            return kept[::-1]
        at_any_time |= late


def _may_change_unseen(code: str, variables: Collection[str]) -> bool:
    """Through a function or another name. A cleaning step that found nothing to do last month may now."""
    nodes, written = list(ast.walk(ast.parse(code))), modified_names(code, in_place=True)
    for node in nodes:
        match node:
            case ast.Expr(ast.Call(ast.Name(name))) if name in variables:
                return True
            case ast.Expr(ast.Call(ast.Attribute(_, method))) if method in MUTATING_METHODS:
                return True
            case ast.arg(name) | ast.Assign([ast.Name(name)], ast.Name()) if name in written:
                return True
            case ast.For(target) if written & {n.id for n in ast.walk(target) if isinstance(n, ast.Name)}:
                return True
    return False


def _read_by_functions(code: str) -> list[str]:
    """Of those that may outlive the cell, as a lambda that is handed straight to a call does not."""
    nodes = list(ast.walk(ast.parse(code)))
    handed = {
        arg
        for call in nodes
        if isinstance(call, ast.Call)
        for arg in (*call.args, *(k.value for k in call.keywords))
    }
    functions = (
        n for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef | ast.Lambda) and n not in handed
    )
    return [name for node in functions for name in free_names(ast.unparse(node))]

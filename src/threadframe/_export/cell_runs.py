"""Lists a thread's successful cells, and works out which of them build on which."""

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
    """A cell that succeeded, with what it could see when it ran."""

    entry: JournalEntry
    code: str
    result: str | None
    """The name under which its closing value was kept."""
    outcome: ToolOutcome
    thread: dict[str, Any] | None
    """Its `thread` variable, if it can have read that."""

    @property
    def supporting(self) -> bool:
        """Whether the cell's result was kept from the user, as one that a later cell corrected is."""
        return bool(self.outcome.cell and self.outcome.cell.supporting)


def iter_cell_runs(entries: Sequence[JournalEntry], history: StateHistory) -> Iterator[CellRun]:
    """Yields each cell that succeeded, in order."""
    # A function that reads `thread` may be called by any later cell.
    function_reads_thread = False
    for entry in entries:
        for so_far, call, outcome in _iter_calls(entry):
            if not outcome.cell or outcome.failed:
                continue
            code = call.args["code"]
            reads_thread = "thread" in free_names(code)
            thread = None
            if reads_thread or function_reads_thread:
                thread = _thread_variable(entries, so_far, history)
            yield CellRun(entry, code, outcome.cell.kept_as or None, outcome, thread)
            if reads_thread and _defines_function(code):
                function_reads_thread = True


def _defines_function(code: str) -> bool:
    return any(isinstance(node, ast.FunctionDef | ast.Lambda) for node in ast.walk(ast.parse(code)))


def _iter_calls(entry: JournalEntry) -> Iterator[tuple[JournalEntry, ToolCall, ToolOutcome]]:
    """Yields each call and its outcome, after the turn as it stood before that call."""
    for index, step in enumerate(entry.steps):
        for done, outcome in enumerate(step.outcomes):
            steps = (*entry.steps[:index], replace(step, outcomes=step.outcomes[:done]))
            yield replace(entry, steps=steps), step.reply.calls[done], outcome


def _thread_variable(
    entries: Sequence[JournalEntry], so_far: JournalEntry, history: StateHistory
) -> dict[str, Any]:
    """Rebuilds the `thread` variable that a cell saw at this point in its turn."""
    number = so_far.number
    before = history.after(number - 1)
    after = history.after(number)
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
    """Returns the variables that a cell may assign or change, with the names of its result.

    `changed` has the variables that each turn changed, which shows some of what the syntax cannot.
    """
    maybe_changed = set(free_names(step.code))
    if not _may_change_indirectly(step.code, variables):
        maybe_changed &= changed.get(step.entry.number, set())
    written = modified_names(step.code) | maybe_changed
    named = {name for name in written if name in variables and not RESULT_NAME.fullmatch(name)}
    return named | _result_names(step)


def required_cell_indexes(
    steps: Sequence[CellRun], shown: Sequence[bool], made: Sequence[set[str]]
) -> list[int]:
    """Returns the indexes of the cells that are shown, and of those that they build on."""
    always_needed: set[str] = set()
    while True:
        needed: set[str] = set()
        required: list[int] = []
        for index in reversed(range(len(steps))):
            step = steps[index]
            if shown[index] or (required and made[index] & (needed | always_needed)):
                required.append(index)
                needed -= _result_names(step).union(bound_names(step.code))
                needed.update(free_names(step.code))
        # A function reads its globals when it is called, so a cell after its own may matter too.
        read_later = {name for index in required for name in _names_read_by_functions(steps[index].code)}
        if read_later <= always_needed:
            return required[::-1]
        always_needed |= read_later


def _result_names(step: CellRun) -> set[str]:
    return {step.result, LAST_RESULT} if step.result else set()


def _may_change_indirectly(code: str, variables: Collection[str]) -> bool:
    """Whether the code may change a variable through a function, a method or another name.

    A cleaning step that found nothing to do last month may change something now.
    """
    written = modified_names(code, in_place=True)
    for node in ast.walk(ast.parse(code)):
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


def _names_read_by_functions(code: str) -> list[str]:
    """Returns the globals that a cell's functions read.

    A lambda that is passed straight to a call does not outlive the cell, so it does not count.
    """
    nodes = list(ast.walk(ast.parse(code)))
    arguments: set[ast.AST] = set()
    for node in nodes:
        if isinstance(node, ast.Call):
            arguments.update(node.args, (keyword.value for keyword in node.keywords))
    names: list[str] = []
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda) and node not in arguments:
            names += free_names(ast.unparse(node))
    return names

"""The tools that a model is offered, and the node that runs one call."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool, StructuredTool
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from pydantic import create_model

from threadframe._background import raise_if_cancelled
from threadframe._errors import AnalystError, SettingsError
from threadframe._graph.cell_runner import run_cell
from threadframe._graph.developer_tools import run_developer_tool
from threadframe._graph.lookup_tools import read_document, recall
from threadframe._graph.state import Context, State
from threadframe._memory.note_rules import check_note, is_stated_by_user, note_lines
from threadframe._prompt import request
from threadframe._prompt.turn_messages import tool_message
from threadframe._prompt.turn_text import outcome_text
from threadframe._records import ToolFinished, ToolStarted
from threadframe._text import join_lines
from threadframe._turns import ToolCall, ToolOutcome

_LEAST_RESULT_TOKENS = 120
_FRAMING_TOKENS = 40


def tools(state: State, runtime: Runtime[Context]) -> State:
    """One call at a time, in order, since a cell may use what the one before it assigned."""
    context, turn = runtime.context, state["turn"]
    raise_if_cancelled(context.cancel)
    call, (*earlier, step) = turn.pending[0], turn.steps
    if not (is_cell := call.tool == "run_pandas"):
        context.emit_revealed(ToolStarted(call.tool, copy.deepcopy(call.args)))
    outcome, update = _run(call, state, context, _room_for_a_result(state, context))
    if not is_cell:
        context.emit_revealed(
            ToolFinished(call.tool, join_lines(outcome.output, outcome.passing), outcome.failed)
        )
    update["turn"] = replace(turn, steps=(*earlier, replace(step, outcomes=(*step.outcomes, outcome))))
    update["messages"] = [tool_message(call, outcome_text(outcome), outcome.failed)]
    return update


def offered_tools(developer: ToolNode, budget_tokens: int) -> list[BaseTool]:
    """Built-in ones are schemas only: the node runs them in its own thread, where Ctrl-C lands."""
    if taken := sorted(set(developer.tools_by_name) & set(_BUILT_IN)):
        raise SettingsError(f"The tool name {taken[0]!r} is threadframe's own. Rename your tool.")
    offered: list[BaseTool] = []
    for name, tool in _BUILT_IN.items():
        if budget_tokens >= tool.least_budget_tokens:
            fields: dict[str, Any] = dict.fromkeys(tool.needs, (str, ...)) | dict.fromkeys(
                tool.takes, (str, "")
            )
            schema = create_model(name, **fields)
            offered.append(StructuredTool(name=name, description=tool.description, args_schema=schema))
    return [*offered, *developer.tools_by_name.values()]


def _room_for_a_result(state: State, context: Context) -> int:
    """The calls of one reply get equal shares of the room that there was before the first."""
    turn, meter = state["turn"], context.meter(state["scale"])
    *earlier, step = turn.steps
    before = replace(turn, steps=(*earlier, replace(step, outcomes=())))
    spare = meter.limit - request.build_request(state["prompt"], state["history"], before, meter).tokens
    most = min(meter.limit * request.RESULT_SHARE, max(spare, meter.limit * request.QUESTION_CONTEXT_SHARE))
    return max(_LEAST_RESULT_TOKENS, int(most / len(step.reply.calls)) - _FRAMING_TOKENS)


def _run(call: ToolCall, state: State, context: Context, tokens: int) -> tuple[ToolOutcome, State]:
    if call.tool in context.engine.developer_tools.tools_by_name:
        return run_developer_tool(call, state, context, tokens)
    if call.tool not in _BUILT_IN:
        names = ", ".join(tool.name for tool in state["prompt"].tools)
        return _refused(f"there is no tool {call.tool}. Use one of: {names}.")
    tool = _BUILT_IN[call.tool]
    values = [call.args.get(name) for name in tool.needs]
    if not all(isinstance(value, str) for value in values):
        return _refused(f"{call.tool} needs text for: {', '.join(tool.needs)}.")
    return tool.run(state, context, tokens, *values, *(str(call.args.get(name) or "") for name in tool.takes))


def _refused(cause: object) -> tuple[ToolOutcome, State]:
    return ToolOutcome(f"Error: {cause}", failed=True), {}


def _remember(state: State, context: Context, tokens: int, key: str, text: str) -> tuple[ToolOutcome, State]:
    try:
        check_note(key, text)
    except AnalystError as error:
        return _refused(error)
    turns = (*state["history"], state["turn"])
    asked = [
        turn.question for turn in turns if context.journal.may_give_note(context.thread, turn.number, key)
    ]
    if not is_stated_by_user(text, [*asked, *note_lines(state["notes"])]):
        return _refused("not kept. A note must be in the user's own words.")
    return ToolOutcome("Kept."), {"remembered": [(key.strip(), text.strip())]}


class _Tool(NamedTuple):
    run: Callable[..., tuple[ToolOutcome, State]]
    description: str
    needs: tuple[str, ...]
    takes: tuple[str, ...] = ()
    least_budget_tokens: int = 1_500
    """Below this, its description would crowd out the conversation itself."""


_BUILT_IN = {
    "run_pandas": _Tool(
        run_cell,
        "Run Python. Each table is a DataFrame variable; pd, np and plt are ready. The last expression is "
        "the result. Variables and named results persist; last_result is the newest. No network.",
        ("code",),
        least_budget_tokens=0,
    ),
    "recall": _Tool(
        recall, "Search all earlier turns, and the user's other conversations, by keywords.", ("query",)
    ),
    "remember": _Tool(
        _remember,
        "Keep a definition, preference or standing fact that the user stated, in their words, for later "
        "conversations. Reuse a key to correct it.",
        ("key", "text"),
    ),
    request.DOCUMENT_TOOL: _Tool(
        read_document,
        "Read one of the user's documents. `find` is a page number, or words to look for.",
        ("name",),
        ("find",),
    ),
}

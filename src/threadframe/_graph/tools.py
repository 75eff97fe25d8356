"""The tools that a model is offered, and the node that runs one call."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool, StructuredTool
from langgraph.runtime import Runtime
from pydantic import BaseModel, create_model

from threadframe._background import raise_if_cancelled
from threadframe._errors import SettingsError
from threadframe._graph.cell_runner import run_cell
from threadframe._graph.definition_tools import define, read_definition
from threadframe._graph.developer_tools import run_developer_tool
from threadframe._graph.document_tool import read_document
from threadframe._graph.note_tools import read_note, remember
from threadframe._graph.recall_tool import recall
from threadframe._graph.report_tool import ReportArguments, report
from threadframe._graph.state import Context, State
from threadframe._prompt import request
from threadframe._prompt.turn_messages import tool_message
from threadframe._prompt.turn_text import outcome_text
from threadframe._records import ToolFinished, ToolStarted
from threadframe._text import join_lines
from threadframe._turns import ToolCall, ToolOutcome

_MIN_RESULT_TOKENS = 120
_FRAMING_TOKENS = 40


def tools(state: State, runtime: Runtime[Context]) -> State:
    """Runs the first of the reply's calls that has not run yet.

    Calls run one at a time and in order, since a cell may use what the one before it assigned.
    """
    context = runtime.context
    turn = state["turn"]
    raise_if_cancelled(context.cancel)
    call = turn.pending[0]
    is_cell = call.tool == "run_pandas"  # A cell has events of its own.
    if not is_cell:
        context.emit_revealed(ToolStarted(call.tool, copy.deepcopy(call.args)))
    outcome, update = _run_call(call, state, context, _tokens_per_result(state, context))
    if not is_cell:
        context.emit_revealed(
            ToolFinished(call.tool, join_lines(outcome.output, outcome.passing), outcome.failed)
        )
    *earlier, step = turn.steps
    update["turn"] = replace(turn, steps=(*earlier, replace(step, outcomes=(*step.outcomes, outcome))))
    update["messages"] = [tool_message(call, outcome_text(outcome), outcome.failed)]
    return update


def offered_tools(developer_tools: Mapping[str, BaseTool], budget_tokens: int) -> list[BaseTool]:
    """Returns the tools that a model is offered: the built-in ones that the budget allows, and a developer's.

    The built-in ones are schemas only. The node runs them in its own thread, where Ctrl-C lands.
    """
    if reserved := sorted(developer_tools.keys() & _BUILT_IN_TOOLS.keys()):
        raise SettingsError(f"The tool name {reserved[0]!r} is threadframe's own. Rename your tool.")
    offered: list[BaseTool] = []
    for name, tool in _BUILT_IN_TOOLS.items():
        if budget_tokens >= tool.min_budget_tokens:
            fields: dict[str, Any] = dict.fromkeys(tool.required, (str, ...))
            fields |= dict.fromkeys(tool.optional, (str, ""))
            schema = tool.schema or create_model(name, **fields)
            offered.append(StructuredTool(name=name, description=tool.description, args_schema=schema))
    return [*offered, *developer_tools.values()]


def _tokens_per_result(state: State, context: Context) -> int:
    """Gives each call of one reply an equal share of the tokens that were free before the first ran."""
    turn = state["turn"]
    meter = context.meter(state["scale"])
    *earlier, step = turn.steps
    before = replace(turn, steps=(*earlier, replace(step, outcomes=())))
    spare = meter.limit - request.build_request(state["prompt"], state["history"], before, meter).tokens
    total = min(meter.limit * request.RESULT_SHARE, max(spare, meter.limit * request.QUESTION_CONTEXT_SHARE))
    return max(_MIN_RESULT_TOKENS, int(total / len(step.reply.calls)) - _FRAMING_TOKENS)


def _run_call(call: ToolCall, state: State, context: Context, tokens: int) -> tuple[ToolOutcome, State]:
    node = context.resources.developer_tools
    if node is not None and call.tool in node.tools_by_name:
        return run_developer_tool(node, call, state, context, tokens)
    if call.tool not in _BUILT_IN_TOOLS:
        names = ", ".join(tool.name for tool in state["prompt"].tools)
        return _refuse(f"there is no tool {call.tool}. Use one of: {names}.")
    tool = _BUILT_IN_TOOLS[call.tool]
    if tool.schema:
        return tool.run(state, context, tokens, call.args)
    values = [call.args.get(name) for name in tool.required]
    if not all(isinstance(value, str) for value in values):
        return _refuse(f"{call.tool} needs text for: {', '.join(tool.required)}.")
    values += [str(call.args.get(name) or "") for name in tool.optional]
    return tool.run(state, context, tokens, *values)


def _refuse(cause: object) -> tuple[ToolOutcome, State]:
    return ToolOutcome(f"Error: {cause}", failed=True), {}


class _BuiltInTool(NamedTuple):
    """A built-in tool: the function that runs it, and its description and text arguments for the model."""

    run: Callable[..., tuple[ToolOutcome, State]]
    description: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    min_budget_tokens: int = 1_500
    """The smallest budget that it is offered at. Below this, its description would crowd out the turns."""
    schema: type[BaseModel] | None = None
    """Its arguments, if they are not all text. It is then given them as they came, and checks them itself."""


_BUILT_IN_TOOLS = {
    "run_pandas": _BuiltInTool(
        run_cell,
        "Run Python. Each table is a DataFrame variable; pd, np and plt are ready. The last expression is "
        "the result. Variables and named results persist; last_result is the newest. No network.",
        ("code",),
        min_budget_tokens=0,
    ),
    request.RECALL_TOOL: _BuiltInTool(
        recall,
        "Search all earlier turns, and the user's other conversations, by keywords. Put | between phrasings.",
        ("query",),
    ),
    "define": _BuiltInTool(
        define,
        "Keep what the user says a term means, or how to clean a column, for all conversations. With "
        "`table`, `sql` is an expression for one row, and gives a column; to clean a column, use its name. "
        "With none, it is a SELECT, and gives a table. `meaning` quotes the user. Reuse a name to change it; "
        "blank `sql` removes it.",
        ("name", "sql", "meaning"),
        ("table",),
        min_budget_tokens=2_500,
    ),
    request.DEFINITION_TOOL: _BuiltInTool(
        read_definition,
        "Show a definition's SQL, or all, and the stored answers that used an older wording.",
        (),
        ("name",),
        min_budget_tokens=2_500,
    ),
    "remember": _BuiltInTool(
        remember,
        "Keep a preference or standing fact that the user stated and that SQL cannot express, in their "
        "words, for later conversations. `replaces` is the key of a note that it contradicts.",
        ("key", "text"),
        ("replaces",),
    ),
    request.NOTE_TOOL: _BuiltInTool(
        read_note, "Read the user's notes, by keys or by words. Put | between them.", ("keys",)
    ),
    "report": _BuiltInTool(
        report,
        "When asked for a report, deliver one. A section shows a turn's answer, charts and `results` "
        "(default: all). Turn N made result_N; this turn counts. Headings name what is measured, with no "
        "figures or dates. Empty `sections` lists the turns.",
        (),
        min_budget_tokens=3_000,
        schema=ReportArguments,
    ),
    request.DOCUMENT_TOOL: _BuiltInTool(
        read_document,
        "Read one of the user's documents. `find` is a page number, or words to look for.",
        ("name",),
        ("find",),
    ),
}

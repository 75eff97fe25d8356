"""The tools that the model is offered, and the node that runs them."""

from __future__ import annotations

import copy
import json
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt import ToolNode
from pydantic import create_model

from threadframe._context import prompt
from threadframe._context.turns import Messages, clip_output, events, evidence_in, split_turns
from threadframe._data.dataset import map_strings
from threadframe._errors import AnalystError, SettingsError
from threadframe._graph.cells import Outcome, run_cell
from threadframe._graph.fetching import focus_of
from threadframe._graph.run import Run
from threadframe._graph.state import State
from threadframe._language.words import terms
from threadframe._memory import recall
from threadframe._memory.notes import check_note, is_users_own
from threadframe._records import Notice
from threadframe._storage import threads

MAX_TOOL_STATE_CHARS = 16_000
# Below this, the memory tools' descriptions would crowd out the conversation itself.
_BUDGET_FOR_MEMORY_TOOLS = 1_500
_RECALLED_TURNS = 5
_LEAST_RESULT_TOKENS = 120
_FRAMING_TOKENS = 40


def _recall(run: Run, messages: Messages, tokens: int, query: str) -> Outcome:
    versions = run.dataset.versions
    with run.engine.database.read() as sql:
        found = [turn for turn, _ in recall.rank(sql, run.thread, query)[:_RECALLED_TURNS]]
        entries = threads.turns_numbered(sql, run.thread, found)
    each = max(tokens // _RECALLED_TURNS, _LEAST_RESULT_TOKENS) - _FRAMING_TOKENS
    lines = [
        run.dataset.protect(recall.describe(e, terms(query), each, run.meter, versions)) for e in entries
    ]
    run.background += [text for entry in entries for text in evidence_in(entry.messages, versions)]
    text = clip_output("\n".join(lines), tokens, run.meter) or "No earlier turn matches. Try other words."
    return Outcome(text, about={"evidence": ""})


def _remember(run: Run, messages: Messages, tokens: int, key: str, text: str) -> Outcome:
    try:
        check_note(key, text)
    except AnalystError as error:
        return Outcome(f"Error: {error}", failed=True)
    if not is_users_own(text, [*(turn[0].text for turn in split_turns(messages)), *run.notes]):
        return Outcome("Error: not kept. A note must be in the user's own words.", failed=True)
    run.remembered.append((run.dataset.admit(key), run.dataset.admit(text)))
    return Outcome("Kept.")


_BUILT_IN: dict[str, tuple[Callable[..., Outcome], tuple[str, ...], str]] = {
    "run_pandas": (
        run_cell,
        ("code",),
        "Run Python. Each table is a DataFrame variable; pd, np and plt are ready. The last expression is "
        "the result. Variables and named results persist; last_result is the newest. No files or network.",
    ),
    "recall": (_recall, ("query",), "Search all earlier turns of this conversation by keywords."),
    "remember": (
        _remember,
        ("key", "text"),
        "Keep a definition, preference or standing fact that the user stated, in their words, for later "
        "conversations. Reuse a key to correct it.",
    ),
}


def developer_node(tools: Iterable[Any]) -> ToolNode:
    try:
        node = ToolNode(list(tools), handle_tool_errors=True)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"tools must be a list of LangChain tools: {error}") from error
    if taken := sorted(set(node.tools_by_name) & set(_BUILT_IN)):
        raise SettingsError(f"The tool name {taken[0]!r} is threadframe's own. Rename your tool.")
    if node.tools_by_name:
        # A bare `ToolRuntime` annotation expects no context, and pydantic's warning would quote the user's.
        warnings.filterwarnings("ignore", r"(?s)Pydantic serializer warnings.*ThreadContext", UserWarning)
    return node


def offered_tools(developer: ToolNode, budget_tokens: int) -> list[BaseTool]:
    """Built-in ones are schemas only: `run_tools` runs them in the caller's thread, where Ctrl-C lands."""
    offered: list[BaseTool] = []
    for name, (_, arguments, description) in _BUILT_IN.items():
        if name == "run_pandas" or budget_tokens >= _BUDGET_FOR_MEMORY_TOOLS:
            fields: dict[str, Any] = dict.fromkeys(arguments, (str, ...))
            offered.append(
                StructuredTool(name=name, description=description, args_schema=create_model(name, **fields))
            )
    return [*offered, *developer.tools_by_name.values()]


def schema_text(tools: Sequence[BaseTool]) -> str:
    return json.dumps([convert_to_openai_tool(tool) for tool in tools], ensure_ascii=False) if tools else ""


def run_tools(state: State, run: Run, config: RunnableConfig) -> State:
    """Runs the calls in order, since a cell may use what the one before it assigned."""
    messages = list(state["messages"])
    reply = messages[-1]
    assert isinstance(reply, AIMessage)
    *history, current = split_turns(messages)
    meter = run.meter
    spare = meter.limit - prompt.measure(run.prompt, history, current, meter).tokens
    most = min(meter.limit * prompt.RESULT_SHARE, max(spare, meter.limit * prompt.FACTS_SHARE))
    tokens = max(_LEAST_RESULT_TOKENS, int(most / len(reply.tool_calls)) - _FRAMING_TOKENS)
    tool_state = state["tool_state"]
    run.context.focus[:] = focus_of(state)
    for call in reply.tool_calls:
        run.check_cancelled()
        run.context.events[:] = events(messages)
        if call["name"] in run.engine.developer_tools.tools_by_name:
            run.context.state.clear()
            run.context.state.update(copy.deepcopy(tool_state))
            outcome = _call_developer_tool(call, messages, tokens, run, config)
            tool_state = tool_state if outcome.failed else _checked_state(call["name"], tool_state, run)
        else:
            outcome = _call_built_in(call, messages, tokens, run)
        messages.append(
            ToolMessage(
                outcome.text,
                tool_call_id=call["id"],
                name=call["name"],
                status="error" if outcome.failed else "success",
                artifact=outcome.about or None,
            )
        )
    return {"messages": messages, "tool_state": tool_state}


def _call_built_in(call: ToolCall, messages: Messages, tokens: int, run: Run) -> Outcome:
    if call["name"] not in _BUILT_IN:
        names = ", ".join(tool.name for tool in run.engine.offered)
        return Outcome(f"Error: there is no tool {call['name']}. Use one of: {names}.", failed=True)
    function, arguments, _ = _BUILT_IN[call["name"]]
    values = [call["args"].get(name) for name in arguments]
    if not all(isinstance(value, str) for value in values):
        return Outcome(f"Error: {call['name']} needs text for: {', '.join(arguments)}.", failed=True)
    return function(run, messages, tokens, *values)


def _call_developer_tool(
    call: ToolCall, messages: Messages, tokens: int, run: Run, config: RunnableConfig
) -> Outcome:
    alone = AIMessage("", tool_calls=[copy.deepcopy(call)])
    output = run.engine.developer_tools.invoke({"messages": [*messages, alone]}, config)
    if not isinstance(output, dict):
        raise SettingsError(
            f"The tool {call['name']} returned a Command. Return text; keep state in runtime.context.state."
        )
    result: ToolMessage = output["messages"][0]
    text = clip_output(run.dataset.protect(result.text), tokens, run.meter)
    return Outcome(text, failed=True) if result.status == "error" else Outcome(f"Result:\n{text}")


def _checked_state(tool: str, before: dict[str, Any], run: Run) -> dict[str, Any]:
    try:
        text = json.dumps(run.context.state, ensure_ascii=False, allow_nan=False)
        problem = (
            f"it is over {MAX_TOOL_STATE_CHARS:,} characters" if len(text) > MAX_TOOL_STATE_CHARS else ""
        )
    except (TypeError, ValueError) as error:
        problem = f"it is not JSON ({error})"
    if problem:
        run.warn(Notice("tool_state", f"The state that {tool} wrote was not kept, because {problem}."))
        return before
    return dict(map_strings(json.loads(text), run.dataset.protect))

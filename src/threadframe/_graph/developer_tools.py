"""A developer's own tools, which run in this process and see the thread through a `ThreadContext`."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.config import get_config, get_stream_writer
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime

from threadframe._errors import SettingsError
from threadframe._graph.state import Context, State
from threadframe._notices.notice import Notice
from threadframe._privacy.guard import Guard
from threadframe._prompt.turn_messages import conversation_messages
from threadframe._prompt.turn_text import thread_events
from threadframe._records import Progress, ThreadContext
from threadframe._text import join_lines, map_strings
from threadframe._turns import ToolCall, ToolOutcome

MAX_TOOL_STATE_CHARS = 16_000


def build_developer_tool_node(tools: Iterable[Any]) -> ToolNode:
    try:
        node = ToolNode(list(tools), handle_tool_errors=True)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"tools must be a list of LangChain tools: {error}") from error
    if node.tools_by_name:
        # A bare `ToolRuntime` annotation expects no context, and pydantic's warning would quote the user's.
        warnings.filterwarnings("ignore", r"(?s)Pydantic serializer warnings.*ThreadContext", UserWarning)
    return node


def run_developer_tool(
    call: ToolCall, state: State, context: Context, tokens: int
) -> tuple[ToolOutcome, State]:
    key, turns = context.thread.key, [*state["history"], state["turn"]]
    guard = context.dataset.guard
    # A tool runs on the user's side, so redaction that nobody asked for must not keep an address from it.
    args, kept = (map_strings(given, guard.reveal_contacts) for given in (call.args, state["tool_state"]))
    thread = ThreadContext(key.thread_id, key.user_id, thread_events(turns), list(state["focus"]), kept)
    config, write = get_config(), get_stream_writer()

    def report(update: Any) -> None:
        """What a tool writes is the developer's own, and goes to the developer's stream as it is."""
        write(update)
        if isinstance(update, str | Progress) and not context.listener.in_graph:
            context.listener.emit(Progress(update) if isinstance(update, str) else update)

    configurable = {
        name: value.override(context=thread, stream_writer=report) if isinstance(value, Runtime) else value
        for name, value in config["configurable"].items()
    }
    alone = AIMessage("", tool_calls=[{"name": call.tool, "args": args, "id": call.id}])
    given = {"messages": [*conversation_messages(turns), alone]}
    try:
        output = context.engine.developer_tools.invoke(given, config | {"configurable": configurable})
    except GraphInterrupt:
        # A parent would resume by asking the model again, and give the reply to whatever call came then.
        raise SettingsError(
            f"The tool {call.tool} called interrupt(), but a turn cannot be resumed. Ask in a parent's node."
        ) from None
    if not isinstance(output, dict):
        raise SettingsError(
            f"The tool {call.tool} returned a Command. Return text; keep state in runtime.context.state."
        )
    result = output["messages"][0]
    # Before it is clipped: half of a private value would pass the gates.
    text = join_lines(*context.meter(state["scale"]).clip_with_note(guard.protect(result.text), tokens))
    if result.status == "error":
        return ToolOutcome(text, failed=True), {}
    return ToolOutcome(text, headed=True), _kept_state(call.tool, thread.state, guard)


def _kept_state(tool: str, written: dict[str, Any], guard: Guard) -> State:
    try:
        text = json.dumps(written, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        cause = f"it is not JSON ({error})"
    else:
        if len(text) <= MAX_TOOL_STATE_CHARS:
            return {"tool_state": map_strings(json.loads(text), guard.protect)}
        cause = f"it is over {MAX_TOOL_STATE_CHARS:,} characters"
    return {"warnings": [Notice("tool_state", f"The state that {tool} wrote was not kept, because {cause}.")]}

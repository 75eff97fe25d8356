"""Runs a developer's own tools, in this process. They see the thread through a `ThreadContext`."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage
from langgraph.config import get_config, get_stream_writer
from langgraph.errors import GraphInterrupt
from langgraph.runtime import Runtime

from threadframe._errors import SettingsError
from threadframe._graph.state import Context, State
from threadframe._notices import turns
from threadframe._privacy.guard import Guard
from threadframe._prompt.turn_messages import conversation_messages
from threadframe._prompt.turn_text import thread_events
from threadframe._records import Progress, ThreadContext
from threadframe._text import join_lines, map_strings
from threadframe._turns import ToolCall, ToolOutcome

if TYPE_CHECKING:
    from langgraph.prebuilt import ToolNode

MAX_TOOL_STATE_CHARS = 16_000


def build_developer_tool_node(tools: Iterable[Any]) -> ToolNode | None:
    """Returns LangGraph's node for running these tools, or None if there are none."""
    try:
        tools = list(tools)
        if not tools:
            return None
        from langgraph.prebuilt import ToolNode  # Most analysts have no tools, and need not wait for this.

        node = ToolNode(tools, handle_tool_errors=True)
    except (TypeError, ValueError) as error:
        raise SettingsError(f"tools must be a list of LangChain tools: {error}") from error
    # A bare `ToolRuntime` annotation expects no context, and pydantic's warning would quote the user's.
    warnings.filterwarnings("ignore", r"(?s)Pydantic serializer warnings.*ThreadContext", UserWarning)
    return node


def run_developer_tool(
    node: ToolNode, call: ToolCall, state: State, context: Context, tokens: int
) -> tuple[ToolOutcome, State]:
    """Runs one call, and returns its outcome, clipped to `tokens`, and the changes to the state."""
    key = context.thread.key
    conversation = [*state["history"], state["turn"]]
    guard = context.dataset.guard
    # A tool runs on the user's side, so redaction that nobody asked for must not keep an address from it.
    args = map_strings(call.args, guard.reveal_contacts)
    tool_state = map_strings(state["tool_state"], guard.reveal_contacts)
    events = thread_events(conversation)
    thread = ThreadContext(key.thread_id, key.user_id, events, list(state["focus"]), tool_state)
    config = get_config()
    write = get_stream_writer()

    def report(update: Any) -> None:
        # What a tool writes is the developer's own, and goes to the developer's stream as it is.
        write(update)
        if isinstance(update, str | Progress) and not context.listener.in_graph:
            context.listener.emit(Progress(update) if isinstance(update, str) else update)

    configurable = {
        name: value.override(context=thread, stream_writer=report) if isinstance(value, Runtime) else value
        for name, value in config["configurable"].items()
    }
    call_message = AIMessage("", tool_calls=[{"name": call.tool, "args": args, "id": call.id}])
    messages = [*conversation_messages(conversation), call_message]
    try:
        output = node.invoke({"messages": messages}, config | {"configurable": configurable})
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
    # It is protected before it is clipped, since half of a private value would not be recognised.
    text = join_lines(*context.meter(state["scale"]).clip_with_note(guard.protect(result.text), tokens))
    if result.status == "error":
        return ToolOutcome(text, failed=True), {}
    return ToolOutcome(text, headed=True), _keep_tool_state(call.tool, thread.state, guard)


def _keep_tool_state(tool: str, written: dict[str, Any], guard: Guard) -> State:
    """Returns the update that keeps the state which a tool wrote, or a warning if it cannot be stored."""
    try:
        text = json.dumps(written, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        return {"warnings": [turns.TOOL_STATE_NOT_JSON(tool=tool, cause=str(error))]}
    if len(text) > MAX_TOOL_STATE_CHARS:
        return {"warnings": [turns.TOOL_STATE_TOO_LONG(tool=tool, limit=MAX_TOOL_STATE_CHARS)]}
    return {"tool_state": map_strings(json.loads(text), guard.protect)}

"""Connects the graph's nodes."""

from __future__ import annotations

from langgraph.graph import END, START, MessagesState, StateGraph

from threadframe._graph.answer import call_model, check_numbers
from threadframe._graph.fetch import fetch
from threadframe._graph.prepare import prepare
from threadframe._graph.record import record
from threadframe._graph.state import Context, State
from threadframe._graph.tools import tools

Builder = StateGraph[State, Context, MessagesState, MessagesState]
STEP_LIMIT = 100_000
"""LangGraph's own limit must never end a turn. `max_model_calls` does, with an answer that says so."""


def build_graph() -> Builder:
    """Builds the graph that takes one turn. It is not yet compiled."""
    graph: Builder = StateGraph(State, Context, input_schema=MessagesState, output_schema=MessagesState)
    for node in (fetch, prepare, call_model, tools, check_numbers, record):
        graph.add_node(node)
    graph.add_edge(START, "fetch")
    graph.add_edge("fetch", "prepare")
    graph.add_edge("prepare", "call_model")
    graph.add_conditional_edges("call_model", _after_model, ["tools", "check_numbers"])
    graph.add_conditional_edges("tools", _after_tool, ["tools", "call_model"])
    graph.add_conditional_edges("check_numbers", _after_check, ["call_model", "record"])
    graph.add_edge("record", END)
    return graph


def _after_model(state: State) -> str:
    return "tools" if state["turn"].pending else "check_numbers"


def _after_tool(state: State) -> str:
    return "tools" if state["turn"].pending else "call_model"


def _after_check(state: State) -> str:
    return "call_model" if state["turn"].steps[-1].doubted else "record"

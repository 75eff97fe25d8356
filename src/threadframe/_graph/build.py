"""The graph, and one pass through it.

START -> fetch -> prepare -> call_model <-> tools
                                 |  ^
                                 v  | at most one correction
                            check_numbers -> record -> END
"""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from threadframe._errors import AnalystError, StoreError
from threadframe._graph.answering import call_model, check_numbers
from threadframe._graph.fetching import fetch
from threadframe._graph.preparing import prepare
from threadframe._graph.recording import record
from threadframe._graph.run import Run
from threadframe._graph.state import State, restore
from threadframe._graph.tools import run_tools
from threadframe._keys import ThreadKey
from threadframe._records import ThreadContext
from threadframe._storage import threads
from threadframe._storage.database import Database
from threadframe._storage.entries import Entry

Graph = CompiledStateGraph[State, ThreadContext, State, State]

# LangGraph leaves keys that begin with two underscores out of the checkpoint.
_RUN = "__threadframe_run"


def build_graph(database: Database) -> Graph:
    graph = StateGraph(State, context_schema=ThreadContext)
    for step in (fetch, prepare, call_model, check_numbers, record):
        graph.add_node(step.__name__, _node(step))
    graph.add_node("tools", _tools)
    graph.add_edge(START, "fetch")
    graph.add_edge("fetch", "prepare")
    graph.add_edge("prepare", "call_model")
    graph.add_conditional_edges("call_model", _after_model, ["tools", "check_numbers"])
    graph.add_edge("tools", "call_model")
    graph.add_conditional_edges("check_numbers", _after_check, ["call_model", "record"])
    graph.add_edge("record", END)
    return graph.compile(checkpointer=database.saver)


def take_turn(graph: Graph, run: Run) -> Entry:
    """Answers the question. The caller holds the thread's lock."""
    try:
        _invoke(graph, run)
    except AnalystError:
        # Once the journal has the turn, a failure to cache it in the checkpoint loses nothing.
        if run.entry is None:
            raise
    except Exception:
        # A checkpoint that cannot be read fails before there is a prompt, and has now been rebuilt.
        if hasattr(run, "prompt"):
            raise
        _invoke(graph, run)
    assert run.entry is not None
    return run.entry


def _invoke(graph: Graph, run: Run) -> None:
    database, key = run.engine.database, run.thread.key
    config: RunnableConfig = {"configurable": {"thread_id": key.checkpoint_id, _RUN: run}}
    try:
        with database.explained():
            _detached(
                graph.invoke, {"question": run.question}, config, context=run.context, durability="exit"
            )
            database.prune(key.checkpoint_id)
    except BaseException:
        with suppress(StoreError):
            reset_checkpoint(graph, database, key)
        raise


def reset_checkpoint(graph: Graph, database: Database, key: ThreadKey) -> None:
    """Makes the checkpoint match the journal. The caller holds the thread's lock."""
    with database.read() as sql:
        thread = threads.find(sql, key)
        state = restore(sql, thread)
    with database.explained():
        database.saver.delete_thread(key.checkpoint_id)
        if thread.head:
            config: RunnableConfig = {"configurable": {"thread_id": key.checkpoint_id}}
            _detached(graph.update_state, config, state, as_node="record")


def _detached(function: Callable[..., object], *args: Any, **kwargs: Any) -> None:
    """Inside another graph's node or tool, ours would otherwise become its subgraph and use its saver."""
    context = contextvars.copy_context()
    context.run(var_child_runnable_config.set, None)
    context.run(function, *args, **kwargs)


def _run_of(config: RunnableConfig) -> Run:
    run = config["configurable"].get(_RUN)
    if not isinstance(run, Run):
        raise AnalystError("Analyst.graph is for reading only. Ask through Analyst.ask.")
    return run


def _node(step: Callable[[State, Run], State]) -> Any:
    def node(state: State, config: RunnableConfig) -> State:
        return step(state, _run_of(config))

    return node


def _tools(state: State, config: RunnableConfig) -> State:
    return run_tools(state, _run_of(config), config)


def _after_model(state: State) -> str:
    reply = state["messages"][-1]
    return "tools" if isinstance(reply, AIMessage) and reply.tool_calls else "check_numbers"


def _after_check(state: State) -> str:
    return "call_model" if isinstance(state["messages"][-1], HumanMessage) else "record"

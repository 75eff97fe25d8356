"""`Analyst.graph`, as a LangGraph developer uses it."""

import asyncio
import json
import operator
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt
from scripted import assert_well_formed, call, cell, one_cell
from streaming import PATIENCE_SECONDS, drafts, pieces, streaming

from threadframe import AnalystError, CellStarted, ModelError

CONFIG = {"configurable": {"thread_id": "a"}}
ANSWER = "합계는 101개입니다."
TURN = ["human", "ai", "tool", "ai"]


def asking(question="합계는?"):
    return {"messages": [HumanMessage(question)]}


def kinds(messages):
    return [message.type for message in messages]


def tokens(messages):
    return [message.text for message in messages if isinstance(message, AIMessageChunk) and message.text]


def inside_a_parent(graph, checkpointer=None):
    parent = StateGraph(MessagesState).add_node("analyst", graph).add_edge(START, "analyst")
    return parent.compile(checkpointer=checkpointer)


async def gathered(stream):
    return [chunk async for chunk in stream]


def last_async_value(graph, graph_input):
    return asyncio.run(gathered(graph.astream(graph_input, CONFIG, stream_mode="values")))[-1]


RUN_METHODS = {
    "invoke": lambda graph, graph_input: graph.invoke(graph_input, CONFIG),
    "ainvoke": lambda graph, graph_input: asyncio.run(graph.ainvoke(graph_input, CONFIG)),
    "stream": lambda graph, graph_input: list(graph.stream(graph_input, CONFIG, stream_mode="values"))[-1],
    "astream": last_async_value,
}
with_each_run_method = pytest.mark.parametrize("run", RUN_METHODS.values(), ids=RUN_METHODS)


@pytest.fixture
def model():
    return streaming(script=one_cell(answer=ANSWER))


@pytest.fixture
def analyst(open_analyst, model):
    return open_analyst(model)


@with_each_run_method
@pytest.mark.usefixtures("both_stores")
def test_a_run_is_a_whole_turn_of_the_thread(analyst, model, run):
    analyst.ask("first", "a")
    output = run(analyst.graph, asking())
    assert list(output) == ["messages"]
    assert kinds(output["messages"]) == TURN
    assert output["messages"][-1].text == ANSWER
    assert output["messages"][-1].response_metadata == {"turn": 2, "untraced": [], "warnings": []}
    assert "first" in model.last_prompt
    assert analyst.history("a")[1].df.iloc[0, 0] == 101
    state = analyst.graph.get_state(CONFIG)
    assert (kinds(state.values["messages"]), state.next) == (TURN * 2, ())
    assert analyst.undo("a").question == "합계는?"


@with_each_run_method
def test_bad_input_and_errors_change_nothing_and_free_the_thread(analyst, model, run):
    analyst.ask("first", "a")
    before = analyst.graph.get_state(CONFIG)
    picture = HumanMessage([{"type": "text", "text": "이건?"}, {"type": "image", "url": "file:a.png"}])
    for bad in ([], None, [3], [AIMessage("Hi")], [HumanMessage("q"), AIMessage("a")], [" "], [picture]):
        with pytest.raises(AnalystError):
            run(analyst.graph, {"messages": bad})
    for bad in (None, {}, "합계는?"):
        with pytest.raises(AnalystError, match="HumanMessage"):
            run(analyst.graph, bad)
    model.say(cell("lost = 1"), RuntimeError("down"))
    with pytest.raises(ModelError):
        run(analyst.graph, asking("failed"))
    assert analyst.graph.get_state(CONFIG) == before
    assert analyst.ask("second", "a").number == 2
    assert "failed" not in model.last_prompt


def test_what_a_turn_cannot_do_is_refused_by_name(analyst):
    graph = analyst.graph
    with pytest.raises(AnalystError, match="thread_id"):
        graph.invoke(asking())
    with pytest.raises(AnalystError, match="parent"):
        graph.invoke(asking(), CONFIG, interrupt_before=["tools"])
    with pytest.raises(AnalystError, match="undo"):
        graph.update_state(CONFIG, asking())
    assert analyst.threads() == []
    analyst.close()
    with pytest.raises(AnalystError, match="closed"):
        graph.invoke(asking(), CONFIG)


@pytest.mark.parametrize(
    "graph_input", ["합계는?", [("user", "합계는?")], [{"role": "user", "content": "합계는?"}]]
)
def test_a_question_may_be_written_in_any_of_langchains_ways(analyst, graph_input):
    assert analyst.graph.invoke({"messages": graph_input}, CONFIG)["messages"][0].text == "합계는?"


def test_the_config_names_the_user_and_may_be_bound(analyst):
    config = {"configurable": {"thread_id": "a", "user_id": "민지"}, "recursion_limit": 2}
    analyst.graph.with_config(config).invoke(asking())
    assert (analyst.history("a"), len(analyst.history("a", user_id="민지"))) == ([], 1)
    assert analyst.graph.get_state(CONFIG).values == {}
    assert kinds(asyncio.run(analyst.graph.aget_state(config)).values["messages"]) == TURN


def test_runs_and_asks_on_one_thread_take_turns(analyst, model):
    with ThreadPoolExecutor(6) as pool:
        runs = [pool.submit(run, analyst.graph, asking(name)) for name, run in RUN_METHODS.items()]
        runs += [pool.submit(analyst.ask, question, "a") for question in ("one", "two")]
        assert all(run.result() for run in runs)
    assert sorted(turn.question for turn in analyst.history("a")) == sorted([*RUN_METHODS, "one", "two"])
    assert_well_formed(model.requests[-1])


def test_each_stream_mode_has_this_turn_alone(analyst):
    analyst.ask("first", "a")
    chunks = list(analyst.graph.stream(asking(), CONFIG, stream_mode=["updates", "messages", "custom"]))
    updates, messages, custom = (
        [c for m, c in chunks if m == mode] for mode in ("updates", "messages", "custom")
    )
    nodes = "fetch prepare call_model tools call_model check_numbers record"
    assert " ".join(node for update in updates for node in update) == nodes
    assert json.dumps(updates, default=lambda message: message.model_dump())
    assert len(tokens(message for message, _ in messages)) > 2
    assert "".join(tokens(message for message, _ in messages)) == ANSWER
    assert kinds(m for m, _ in messages if not isinstance(m, AIMessageChunk)) == ["ai", "tool"]
    assert (CellStarted("stock.qty.sum()") in custom, drafts(custom)) == (True, [ANSWER])


def test_a_rejected_draft_is_marked_and_is_no_message_of_the_turn(analyst, model):
    model.say("It is 777.", "I do not know.")
    chunks = list(analyst.graph.stream(asking(), CONFIG, stream_mode=["messages", "values"]))
    texts = {}
    for chunk in (chunk[0] for mode, chunk in chunks if mode == "messages"):
        texts[chunk.id] = texts.get(chunk.id, "") + chunk.text
        if chunk.response_metadata.get("discarded"):
            assert texts.pop(chunk.id) == "It is 777."
    _, answer = chunks[-1][1]["messages"]
    assert texts == {answer.id: "I do not know."}


@pytest.mark.parametrize("mode", ["updates", "values", "messages", "custom"])
def test_an_abandoned_stream_drops_the_turn(open_analyst, mode):
    model = streaming(script=lambda _: "Hello.")
    analyst = open_analyst(model)

    async def leave():
        async for _ in analyst.graph.astream(asking("left"), CONFIG, stream_mode=mode):
            break

    for _ in analyst.graph.stream(asking("left"), CONFIG, stream_mode=mode):
        break
    asyncio.run(leave())
    assert analyst.ask("stayed", "a").number == 1
    assert "left" not in model.last_prompt


def test_abandoning_does_not_wait_for_a_silent_model(analyst, model):
    never = threading.Event()
    model.say(pieces("Hel", never))
    stream = analyst.graph.stream(asking(), CONFIG, stream_mode="messages")
    next(stream)
    stream.close()
    assert analyst.ask("again", "a").number == 1
    never.set()


@with_each_run_method
@pytest.mark.parametrize("remembers", [False, True])
def test_a_parent_gets_each_turns_messages_once(analyst, model, run, remembers):
    parent = inside_a_parent(analyst.graph, InMemorySaver() if remembers else None)
    run(parent, asking("first"))
    messages = run(parent, asking("second"))["messages"]
    assert kinds(messages) == (TURN * 2 if remembers else TURN)
    assert (messages[-4].text, messages[-1].text) == ("second", ANSWER)
    assert model.last_prompt.count("first") == 1
    assert [turn.question for turn in analyst.history("a")] == ["first", "second"]
    assert kinds(analyst.graph.get_state(CONFIG).values["messages"]) == TURN * 2
    if remembers:
        assert parent.get_state(CONFIG, subgraphs=True).values["messages"] == messages


@pytest.mark.parametrize("awaited", [False, True])
@pytest.mark.parametrize("remembers", [False, True])
def test_a_parent_sees_tokens_as_they_come(analyst, model, awaited, remembers):
    parent = inside_a_parent(analyst.graph, InMemorySaver() if remembers else None)
    parent.invoke(asking("first"), CONFIG)
    go_on, seen = threading.Event(), []
    model.say(cell("stock.qty.sum()"), pieces("합계는", go_on, " 101개입니다."))

    def take(chunk):
        _, (message, _) = chunk
        seen.append(message)
        if tokens(seen):
            go_on.set()

    async def read():
        async for chunk in parent.astream(asking(), CONFIG, stream_mode="messages", subgraphs=True):
            take(chunk)

    if awaited:
        asyncio.run(read())
    else:
        for chunk in parent.stream(asking(), CONFIG, stream_mode="messages", subgraphs=True):
            take(chunk)
    assert tokens(seen) == ["합계는", " 101개입니다."]
    assert kinds(m for m in seen if not isinstance(m, AIMessageChunk)) == ["ai", "tool"]


def test_a_parent_sees_events_and_without_subgraphs_whole_messages(analyst):
    parent = inside_a_parent(analyst.graph)
    events = [event for _, event in parent.stream(asking(), CONFIG, stream_mode="custom", subgraphs=True)]
    assert drafts(events) == [ANSWER]
    messages = [message for message, _ in parent.stream(asking(), CONFIG, stream_mode="messages")]
    assert kinds(messages) == TURN[1:]


def test_a_parent_may_hand_over_with_a_tool_call_or_call_from_its_own_node(analyst):
    handing = call("to_analyst")
    handed = [
        HumanMessage("합계는?"),
        handing,
        ToolMessage("Over.", tool_call_id=handing.tool_calls[0]["id"]),
    ]
    messages = inside_a_parent(analyst.graph).invoke({"messages": handed}, CONFIG)["messages"]
    assert kinds(messages) == ["human", "ai", "tool", *TURN[1:]]
    from_a_node = inside_a_parent(lambda state: analyst.graph.invoke(state), InMemorySaver())
    assert kinds(from_a_node.invoke(asking(), CONFIG)["messages"]) == TURN
    assert len(analyst.history("a")) == 2


def test_cancelling_an_async_parent_drops_the_turn(analyst, model):
    asked, never = threading.Event(), threading.Event()
    model.say(lambda _: asked.set() or (never.wait(PATIENCE_SECONDS) and "Late."))

    async def main():
        task = asyncio.create_task(inside_a_parent(analyst.graph).ainvoke(asking(), CONFIG))
        await asyncio.to_thread(asked.wait)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert analyst.ask("again", "a").number == 1
    never.set()


def test_a_tool_sees_its_thread_and_writes_to_the_parents_stream(open_analyst):
    @tool
    def look(runtime: ToolRuntime) -> str:
        """Look at the thread."""
        runtime.stream_writer({"thread": runtime.context.thread_id})
        return runtime.context.focus[0].value

    model = streaming(call("look"), "Done.")
    parent = inside_a_parent(open_analyst(model, tools=[look]).graph)
    written = [c for _, c in parent.stream(asking("A2?"), CONFIG, stream_mode="custom", subgraphs=True)]
    assert written.count({"thread": "a"}) == 1
    assert model.requests[-1][-1].text == "Result:\nA2"


def test_callbacks_count_each_model_call_once(analyst, model):
    used = {"input_tokens": 500, "output_tokens": 3, "total_tokens": 503}
    model.say(
        pieces("Hel", AIMessageChunk("lo.", usage_metadata=used, response_metadata={"model_name": "m"}))
    )
    counter = UsageMetadataCallbackHandler()
    list(analyst.graph.stream(asking(), CONFIG | {"callbacks": [counter]}, stream_mode="messages"))
    assert counter.usage_metadata == {"m": used}


def test_it_draws_its_real_nodes_alone_and_inside_a_parent(analyst):
    nodes = {"fetch", "prepare", "call_model", "tools", "check_numbers", "record"}
    assert nodes < set(analyst.graph.get_graph().nodes)
    drawn = inside_a_parent(analyst.graph).get_graph(xray=True)
    assert {f"analyst:{node}" for node in nodes} < set(drawn.nodes)


def test_a_parents_other_choices_do_not_disturb_the_turn(analyst):
    class Appending(TypedDict):
        messages: Annotated[list, operator.add]

    parent = StateGraph(Appending).add_sequence(
        [("router", lambda _: {"messages": [AIMessage("Let me ask.")]}), ("analyst", analyst.graph)]
    )
    graph = parent.add_edge(START, "router").compile(checkpointer=InMemorySaver())
    assert kinds(graph.invoke(asking(), CONFIG, durability="sync")["messages"]) == ["human", "ai", *TURN[1:]]


def test_a_tools_interrupt_is_refused_rather_than_replayed(open_analyst):
    @tool
    def order() -> str:
        """Order, once that is approved."""
        return interrupt("Really?")

    analyst = open_analyst(streaming(call("order")), tools=[order])
    with pytest.raises(AnalystError, match="interrupt"):
        inside_a_parent(analyst.graph, InMemorySaver()).invoke(asking(), CONFIG)
    assert analyst.threads() == []


@pytest.mark.parametrize("named", [{"thread_id": "a", "user_id": "민지"}, {"thread_id": "긴" * 400}])
def test_a_snapshots_config_leads_back_to_its_thread(analyst, named):
    graph = analyst.graph
    graph.invoke(asking(), {"configurable": named})
    graph.invoke(asking(), graph.get_state({"configurable": named}).config)
    (snapshot,) = asyncio.run(gathered(graph.with_config(configurable=named).aget_state_history({})))
    assert kinds(snapshot.values["messages"]) == TURN * 2
    assert len(analyst.threads()) == (0 if "user_id" in named else 1)


def test_a_tool_finds_its_thread_in_the_config_and_any_json_state_is_kept(open_analyst):
    @tool
    def keep(value: str, runtime: ToolRuntime) -> str:
        """Keep a value."""
        before, runtime.context.state["kept"] = runtime.context.state.get("kept"), json.loads(value)
        return f"{runtime.config['configurable']['thread_id']} {before}"

    model = streaming()
    analyst = open_analyst(model, tools=[keep])
    for value, before in (("1", None), ("true", 1), (str(2**70), True), ("0", 2**70)):
        model.say(call("keep", value=value), "Kept.")
        analyst.ask("Keep it", "a")
        assert model.requests[-1][-1].text == f"Result:\na {before}"

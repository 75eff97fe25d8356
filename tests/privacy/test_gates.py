"""Whatever is sent, stored or streamed has passed a gate."""

import asyncio
import json
import re
import uuid

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessageChunk, HumanMessage
from langchain_core.tools import tool
from langchain_core.tracers.context import collect_runs
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from scripted import call, cell, scripted
from stored import home_bytes
from streaming import drafts, pieces, streaming

from threadframe import TextDelta

PEOPLE = pd.DataFrame(
    {
        "name": ["Maria Lopez", "Maria Lopez Diaz", "김하늘", "김민", "Max", "Data"],
        "phone": [f"010-2222-000{n}" for n in range(6)],
        "spent": [1, 2, 3, 4, 5, 6],
    }
)
GUARDS = [{"private_columns": ["name", "phone"]}, {"redact": True}]
GUARDS.append(GUARDS[0] | GUARDS[1])
CONFIG = {"configurable": {"thread_id": "a"}}
PARTS = (
    "Maria|maria LOPEZ|Lopez|Diaz|김하늘|김민|수|님|sky@example.com|홍길동@example.co|.kr|@|010|2222|0001"
    "|010-2222-0001|010 9999 8888|4111 1111 1111 1112|4111 1111 1111 1111|123|card|전화|0212345678"
    "|+44 20 7946|900101-1******|(415) 555-2671|PSEUDONYM|anon_|"
    "그리고|and so it goes on for a while|.|,|-|\n| | | | | "
)


@pytest.fixture
def pseudonym(open_analyst):
    model = scripted("Hi.")
    open_analyst(model, {"people": PEOPLE}, private_columns=["name"]).ask("김하늘", "other")
    return model.requests[0][-1].text.partition("\n")[0]


@pytest.fixture(params=GUARDS, ids=["private", "redact", "both"])
def guarded(request, open_analyst, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_MODEL_CALLS", "1")  # So that no number is asked about again.
    model = streaming()
    return model, open_analyst(model, {"people": PEOPLE}, extract_notes=False, **request.param)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(parts=st.lists(st.sampled_from(PARTS.split("|")), max_size=14), size=st.integers(1, 7))
def test_a_text_in_any_pieces_is_shown_as_if_it_were_whole(guarded, pseudonym, parts, size):
    model, analyst = guarded
    reply = "So " + "".join(parts).replace("PSEUDONYM", pseudonym)
    model.say(reply, pieces(*(reply[at : at + size] for at in range(0, len(reply), size))))
    whole = analyst.ask("Who?", uuid.uuid4().hex).answer
    assert drafts(analyst.stream("Who?", uuid.uuid4().hex)) == [whole]


def test_by_default_only_half_a_pseudonym_is_held_back(open_analyst):
    def reply(messages):
        name = re.search(r"anon_\w{12}", messages[-1].text)[0]
        return pieces("3", "번은 a", name[1:7], name[7:], "입니다.")

    analyst = open_analyst(streaming(reply), {"people": PEOPLE})
    deltas = [
        event.text for event in analyst.stream("3번이 010-2222-0003?", "a") if isinstance(event, TextDelta)
    ]
    assert deltas == ["3", "번은", " 010-2222-0003", "입니다."]


def test_ordinary_words_are_not_held_back(guarded):
    model, analyst = guarded
    model.say(pieces("가장 ", "많이 ", "산 ", "사람", "입니다."))
    deltas = [event.text for event in analyst.stream("Who?", "a") if isinstance(event, TextDelta)]
    assert deltas == ["가장", " 많이", " 산", " 사람입니다."]


def test_langgraphs_streams_have_the_users_text_and_never_the_models(open_analyst, pseudonym):
    reply = pieces("Ask ", pseudonym[:7], pseudonym[7:], " or maria lo", "pez at sky@exam", "ple.com today.")
    model = streaming(script=lambda _: reply)
    graph = open_analyst(model, {"people": PEOPLE}, private_columns=["name"], redact=True).graph
    parent = StateGraph(MessagesState).add_node("analyst", graph).add_edge(START, "analyst").compile()
    given, right = {"messages": [HumanMessage("Who?")]}, "Ask 김하늘 or Maria Lopez at [email] today."

    async def events(runnable):
        return [event async for event in runnable.astream_events(given, CONFIG)]

    for runnable in (graph, parent):
        modes = ["messages", "custom", "updates", "values", "debug"]
        chunks = list(runnable.stream(given, CONFIG, stream_mode=modes, subgraphs=True))
        messages = [chunk[0] for _, mode, chunk in chunks if mode == "messages"]
        assert all(isinstance(message, AIMessageChunk) for message in messages)
        assert "".join(message.text for message in messages) == right
        assert [chunk for _, mode, chunk in chunks if mode == "values"][-1]["messages"][-1].text == right
        traced = asyncio.run(events(runnable))
        assert (
            "".join(e["data"]["chunk"].text for e in traced if e["event"] == "on_chat_model_stream") == right
        )
        assert not any(leak in repr([chunks, traced]) for leak in ("sky@", "ple.com", "maria lo"))


def test_a_tracer_of_ask_sees_no_private_value_and_no_variable(open_analyst):
    @tool
    def keep(runtime: ToolRuntime) -> str:
        """Keep a name."""
        runtime.context.state["name"] = "김하늘"
        return "Kept."

    model = scripted(cell("secret = b'VARIABLE' + b'BYTES'\npeople"), call("keep"), "She is first.")
    options = {"private_columns": ["name"], "instructions": "김하늘 is the owner.", "tools": [keep]}
    analyst = open_analyst(model, {"people": PEOPLE}, **options)
    with collect_runs() as collector:
        assert analyst.ask("Is 김하늘 first?", "a").df["name"][2] == "김하늘"
    seen = repr([run.model_dump() for run in collector.traced_runs])
    assert "anon_" in seen
    assert "김하늘" not in seen
    assert "VARIABLEBYTES" not in seen


def test_a_part_of_the_prompt_needs_no_care_of_its_own(open_analyst, tmp_path, home):
    """The file's title, its description and the warning about it are three such parts."""
    shop = tmp_path / "shop"
    shop.mkdir()
    PEOPLE.to_csv(shop / "people.csv", index=False)
    (shop / "pay.csv").write_text(
        "단위: 천원 (김하늘 sky@example.com)\nday,amount\n01/02/2026,5\n03/04/2026,7\n"
    )
    (shop / "threadframe.toml").write_text('[files."pay.csv"]\ndescriptions = {amount = "Ask Maria Lopez"}')
    model = scripted(cell("pay"), "Done.")
    analyst = open_analyst(model, shop, private_columns=["name"], redact=True, instructions="Call 김하늘.")
    analyst.ask("Show the pay", "a")
    stored = home_bytes(home, "*.sqlite*").decode(errors="replace")
    assert all(word in model.everything_sent for word in ("천원", "Ask anon_", "Call anon_"))
    assert not any(leak in model.everything_sent + stored for leak in ("김하늘", "sky@", "Maria"))


def test_a_customer_called_max_or_data_breaks_neither_code_nor_rules(open_analyst):
    code = "data.spent.max() + data.spent.agg('max')"
    model = scripted(cell(code), "12", "Yes.")
    analyst = open_analyst(model, {"data": PEOPLE}, private_columns=["name"], redact=False)
    assert analyst.ask("What about Max?", "a").df.iloc[0, 0] == 12
    analyst.ask("Sure?", "a")
    assert all(kept in model.last_prompt for kept in ("a data analyst", "\ndata (6 rows)", json.dumps(code)))
    assert "Max" not in model.everything_sent


def test_a_spared_word_does_not_break_up_a_longer_value(open_analyst, stock):
    people = pd.DataFrame({"name": ["Max", "max power"]})
    model = scripted("Hi.")
    data = {"people": people, "stock": stock.rename(columns={"qty": "max"})}
    options = {"private_columns": ["people.name"], "redact": True, "instructions": "max power, max@corp.com"}
    open_analyst(model, data, **options).ask("Hello", "a")
    assert not any(leak in model.everything_sent for leak in ("power", "corp.com"))


def test_old_code_loses_a_value_that_has_since_been_made_private(open_analyst):
    model = scripted(cell("people[people.name == '김하늘'].spent.max()"), "3", "Yes.")
    open_analyst(model, {"people": PEOPLE}).ask("How much did she spend?", "a")
    open_analyst(model, {"people": PEOPLE}, private_columns=["name"]).ask("Sure?", "a")
    assert "김하늘" not in model.last_prompt
    assert "'].spent.max()" in model.last_prompt

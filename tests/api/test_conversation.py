"""A conversation through `Analyst.ask`, and the public interface as a whole."""

import subprocess
import sys
from datetime import date

import pandas as pd
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from scripted import assert_well_formed, call, cell, one_cell, scripted

import threadframe
from threadframe import Analyst, AnalystError, ask_analyst, sample_data
from threadframe._api import default_analyst

pytestmark = pytest.mark.usefixtures("both_stores")

STOCK = "inventory.loc[inventory.product_id == 'P0003', '{}'].item()"
REFERENCE = [
    ("P0003 스마트워치 지금 몇 개 남아 있어?", STOCK.format("stock"), 3),
    ("그건 재주문 기준이 얼마야?", STOCK.format("reorder_point"), 30),
    ("그러면 발주가 필요한 상황이야?", "result_1 < result_2", True),
    ("얼마나 주문하면 돼?", "result_2 - result_1", 27),
    ("그 제품 평균 평점도 알려줘", "reviews[reviews.product_id == 'P0003'].rating.mean()", 3.8),
]


def window(analyst, thread_id="a"):
    return analyst.graph.get_state({"configurable": {"thread_id": thread_id}}).values["messages"]


def test_the_reference_dialogue_carries_on_after_a_restart(open_analyst):
    model = scripted()
    analyst = open_analyst(model, sample_data())
    for number, (question, code, right) in enumerate(REFERENCE, 1):
        if number == 3:
            analyst.close()
            analyst = open_analyst(model, sample_data())
        model.say(cell(code), f"스마트워치: {right}")
        turn = analyst.ask(question, "a")
        assert turn.df.iloc[0, 0] == right
        assert (turn.number, turn.code, turn.untraced, turn.usage.model_calls) == (number, [code], [], 2)
        assert "P0003" in model.requests[-2][-1].text
    kinds = [type(message) for message in window(analyst)]
    assert [kinds.count(kind) for kind in (HumanMessage, AIMessage, ToolMessage)] == [5, 10, 5]
    assert [turn.question for turn in analyst.history("a")] == [question for question, *_ in REFERENCE]
    assert [turn.number for turn in analyst.history("a", limit=2)] == [4, 5]
    assert analyst.history("another") == []


def test_the_prompt_has_the_rules_the_date_and_readable_columns(open_analyst):
    model = scripted("네.")
    data = {"재고현황": pd.DataFrame({"상품명": ["컵"], "재고수량": [8]})}
    open_analyst(model, data, today=date(2026, 11, 16), instructions="Amounts are in won.").ask("안녕", "a")
    system = model.requests[0][0].text
    for expected in (
        "run_pandas",
        "user's language",
        "2026-11-16",
        "재고현황",
        "재고수량",
        "Amounts are in won.",
    ):
        assert expected in system
    assert "\\u" not in model.last_prompt


def test_a_result_can_be_read_after_the_analyst_is_closed(open_analyst):
    analyst = open_analyst(scripted(cell("stock.qty.sum()"), "101"))
    asked = analyst.ask("total?", "a")
    (remembered,) = analyst.history("a")
    analyst.close()
    assert asked.df.iloc[0, 0] == remembered.df.iloc[0, 0] == 101
    with pytest.raises(AnalystError, match="closed"):
        analyst.ask("again?", "a")


def test_parallel_cells_run_in_order_and_share_variables(open_analyst):
    model = scripted(cell("low = stock[stock.qty < 10]", "low.qty.sum()"), "11")
    assert open_analyst(model).ask("low stock total?", "a").df.iloc[0, 0] == 11
    assert_well_formed(model.requests[-1])


def test_the_models_mistakes_go_back_to_it(open_analyst):
    model = scripted(
        cell("stock.qtty.sum()"), call("python"), call("run_pandas"), cell("stock.qty.sum()"), "101"
    )
    turn = open_analyst(model).ask("total?", "a")
    errors = [request[-1].text for request in model.requests[1:4]]
    assert all(error.startswith("Error") for error in errors)
    assert ["qty" in errors[0], "run_pandas" in errors[1], "code" in errors[2]] == [True] * 3
    assert turn.df.iloc[0, 0] == 101


def test_endless_tool_calls_stop_at_the_limit_and_the_thread_still_works(open_analyst):
    model = scripted(script=lambda _: cell("len(stock)"))
    analyst = open_analyst(model)
    turn = analyst.ask("go", "a")
    assert turn.usage.model_calls == len(model.requests) == 12
    assert "limit" in turn.answer
    assert [notice.kind for notice in turn.warnings] == ["limit"]
    model.say("Yes.")
    assert analyst.ask("still there?", "a").answer == "Yes."
    assert_well_formed(model.requests[-1])


def test_a_failed_turn_leaves_nothing_behind(open_analyst):
    model = scripted("Hello.", cell("lost = 1"), KeyboardInterrupt(), cell("lost"), "Gone.")
    analyst = open_analyst(model)
    analyst.ask("first", "a")
    with pytest.raises(KeyboardInterrupt):
        analyst.ask("interrupted", "a")
    assert [message.text for message in window(analyst)] == ["first", "Hello."]
    analyst.ask("third", "a")
    assert "interrupted" not in model.last_prompt
    assert "NameError" in model.last_prompt


def test_a_thinking_block_is_not_part_of_the_answer(open_analyst):
    blocks = [{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": "충분합니다."}]
    answer = open_analyst(scripted(AIMessage(blocks))).ask("충분해?", "a").answer
    assert (answer, type(answer)) == ("충분합니다.", str)


@pytest.mark.parametrize(
    ("question", "cause"), [(" ", "empty"), (None, "not text"), ("x" * 100_001, "100,000")]
)
def test_an_unusable_question_is_refused_before_any_call(open_analyst, question, cause):
    with pytest.raises(AnalystError, match=cause):
        open_analyst(scripted()).ask(question, "a")


def test_text_that_a_store_cannot_hold_does_not_break_a_turn(open_analyst):
    analyst = open_analyst(scripted("ok \x00"))
    analyst.ask("nul \x00 half \ud83d <|endoftext|> 컵", "a")
    assert analyst.history("a")[0].question == "nul \ufffd half \ufffd <|endoftext|> 컵"


def test_asking_from_inside_another_graph_keeps_its_own_checkpoint(open_analyst):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import MessagesState, StateGraph

    analyst = open_analyst(scripted(script=one_cell()))
    outer = StateGraph(MessagesState).add_node("ask", lambda _: {"messages": analyst.ask("q", "a").answer})
    graph = outer.set_entry_point("ask").compile(checkpointer=InMemorySaver())
    graph.invoke({"messages": []}, {"configurable": {"thread_id": "outer"}})
    assert len(window(analyst)) == 4


class TestWithoutAStoreChoice:
    @pytest.fixture
    def both_stores(self):
        pass

    def test_ask_analyst_keeps_threads_apart_and_finds_its_data(self, stock, tmp_path, monkeypatch, request):
        request.addfinalizer(default_analyst._close_all)
        monkeypatch.chdir(tmp_path)
        model = scripted(script=one_cell(answer="101"))
        with pytest.raises(AnalystError, match="THREADFRAME_DATA"):
            ask_analyst("total?", "a", model=model)
        (tmp_path / "data").mkdir()
        stock.to_csv(tmp_path / "data" / "stock.csv", index=False)
        assert ask_analyst("first question", "a", model=model) == "101"
        ask_analyst("second question", "a", model=model)
        assert "first question" in model.last_prompt
        ask_analyst("elsewhere", "b", model=model)
        assert "first question" not in model.last_prompt

    def test_arguments_beat_variables_which_beat_defaults(self, open_analyst, monkeypatch):
        monkeypatch.setenv("THREADFRAME_TODAY", "2020-01-02")
        model = scripted("a", "b")
        open_analyst(model).ask("q", "a")
        assert "2020-01-02" in model.last_prompt
        open_analyst(model, today="2021-03-04").ask("q", "b")
        assert "2021-03-04" in model.last_prompt

    @pytest.mark.parametrize(
        "wrong",
        [
            {"policy": "forget"},
            {"budget_tokens": 10},
            {"budget_tokens": 0},
            {"today": "soon"},
            {"tools": [3]},
            {"cell_timeout_seconds": 0},
        ],
    )
    def test_a_bad_setting_is_named(self, stock, wrong):
        with pytest.raises(AnalystError, match=next(iter(wrong))):
            Analyst({"stock": stock}, model=scripted(), **wrong)

    def test_the_public_names_are_these(self):
        contract = "Analyst AnalystError ModelError Turn Usage ask_analyst read_tables sample_data sql_over"
        records = "Definition Focus Note Notice OutdatedAnswer Quote Result Source ThreadContext ThreadInfo"
        records += " RerunFinding"
        events = "CellFinished CellStarted ModelCalled Progress TurnFinished"
        events += " DraftDiscarded TextDelta ToolFinished ToolStarted"
        assert set(threadframe.__all__) == set(f"{contract} {records} {events} Event".split())
        assert all(
            getattr(threadframe, name).__name__ == name for name in set(threadframe.__all__) - {"Event"}
        )

    def test_every_public_member_of_the_analyst_has_a_docstring(self):
        members = [member for name, member in vars(Analyst).items() if not name.startswith("_")]
        assert [member for member in (Analyst, ask_analyst, *members) if not member.__doc__] == []

    def test_what_only_own_tools_or_the_local_model_need_is_not_imported(self):
        code = "import sys; from threadframe import Analyst; print(*sys.modules)"
        loaded = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout
        assert {"langgraph.prebuilt", "threadframe._prompt.code_blocks"}.isdisjoint(loaded.split())

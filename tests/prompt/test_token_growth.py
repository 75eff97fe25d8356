import uuid
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from scripted import assert_well_formed, call, cell, one_cell, question_of, scripted, tokens_of

from threadframe import AnalystError


@pytest.fixture
def numbers():
    values = np.random.default_rng(0).integers(1_000, 9_999_999, (120, 25))
    return {"매출": pd.DataFrame(values, columns=[f"지표{n}" for n in range(25)])}


def test_each_turn_adds_four_messages_and_more_input_under_a_large_budget(open_analyst):
    analyst = open_analyst(scripted(script=one_cell()), budget_tokens=100_000)
    used = []
    for number in range(1, 13):
        used.append(analyst.ask("What is the total?", "a").usage.input_tokens)
        assert (
            len(analyst.graph.get_state({"configurable": {"thread_id": "a"}}).values["messages"])
            == 4 * number
        )
    assert all(before < after for before, after in pairwise(used))


@pytest.mark.parametrize("policy", ["trim", "summarize", "rotate"])
def test_input_levels_off_under_a_small_budget(open_analyst, policy):
    model = scripted(script=one_cell())
    analyst = open_analyst(model, budget_tokens=1_500, policy=policy)
    used = [analyst.ask("What is the total?", "a").usage.input_tokens for _ in range(45)]
    assert max(used[30:]) <= max(used[:30]) * 1.1
    assert max(tokens_of(request, model.tools) for request in model.requests) <= 1_500
    assert len(analyst.history("a")) == 45
    assert bool(model.summary_requests) == (policy != "trim")


@pytest.mark.parametrize("budget", [800, 1_100, 1_500, 3_000])
def test_parallel_and_multi_step_turns_with_huge_results_fit(open_analyst, numbers, budget):
    model = scripted()
    analyst = open_analyst(model, numbers, budget_tokens=budget)
    for number in range(5):
        sent = len(model.requests)
        model.say(cell("매출", "매출.describe()"), cell("print('가나다' * 9000)"), "끝.")
        assert analyst.ask(f"질문 {number}", "a").answer == "끝."
        for request in model.requests[sent:]:
            assert_well_formed(request)
            assert question_of(request) == f"질문 {number}"
            assert tokens_of(request, model.tools) <= budget


steps = st.lists(st.lists(st.sampled_from([1, 30, 400, 6_000]), min_size=1, max_size=3), max_size=3)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(turns=st.lists(steps, min_size=1, max_size=6), budget=st.integers(800, 9_000))
def test_any_history_under_any_budget_is_paired_holds_the_question_and_fits(open_analyst, turns, budget):
    @tool
    def rows(count: int) -> str:
        """List rows."""
        return "컵 1,234\n" * count

    model, thread_id = scripted(), uuid.uuid4().hex
    with open_analyst(model, tools=[rows], budget_tokens=budget, extract_notes=False) as analyst:
        for number, sizes_by_step in enumerate(turns):
            calls = [[call("rows", count=size).tool_calls[0] for size in sizes] for sizes in sizes_by_step]
            model.replies[:], model.requests[:] = [*(AIMessage("", tool_calls=c) for c in calls), "Done."], []
            turn = analyst.ask(f"질문 {number}: how many?", thread_id)
            assert turn.answer == "Done." or sum(map(len, calls)) > 3
            for request in model.requests:
                assert_well_formed(request)
                assert question_of(request) == turn.question
                assert tokens_of(request, model.tools) <= budget


def test_a_large_result_is_whole_for_the_user_and_the_model_is_told_its_size(open_analyst, numbers):
    model = scripted(cell("매출"), "Here it is.")
    turn = open_analyst(model, numbers, budget_tokens=2_000).ask("Show everything", "a")
    pd.testing.assert_frame_equal(turn.df, numbers["매출"])
    shown = model.requests[-1][-1].text
    assert all(word in shown for word in ("120", "25", "clipped"))


def test_the_budget_follows_a_provider_that_counts_more(open_analyst, numbers):
    model = scripted(script=one_cell("매출.iloc[:8, :6]", "표로 보여 드렸습니다."), counts=1.7)
    analyst = open_analyst(model, numbers, budget_tokens=2_000)
    turns = [analyst.ask("지표를 표로 보여 줘", "a") for _ in range(30)]
    assert max(tokens_of(request, model.tools) for request in model.requests[1:]) * 1.7 <= 2_000
    assert max(map(tokens_of, model.summary_requests)) * 1.7 <= 2_000
    assert {turn.answer for turn in turns} == {"표로 보여 드렸습니다."}
    assert not turns[0].usage.estimated
    assert turns[0].usage.input_tokens == sum(
        int(tokens_of(r, model.tools) * 1.7) for r in model.requests[:2]
    )


def test_usage_is_our_own_labelled_count_when_the_provider_gives_none(open_analyst):
    analyst = open_analyst(scripted(script=one_cell()))
    usage = analyst.ask("total?", "a").usage
    assert (usage.estimated, usage.cost_usd, usage.model_calls) == (True, None, 2)
    assert analyst.history("a")[0].usage == usage


def test_three_hundred_columns_fit_and_the_one_asked_about_is_named(open_analyst):
    wide = pd.DataFrame({f"measurement_{n:03}": [n] for n in range(299)} | {"재고수량": [1]})
    model = scripted("네.")
    open_analyst(model, {"wide": wide}, budget_tokens=2_000).ask("wide의 재고수량은?", "a")
    assert tokens_of(model.requests[0], model.tools) <= 2_000
    assert model.last_prompt.count("재고수량") > 1


def test_a_question_over_the_budget_is_refused_and_never_cut(open_analyst):
    model = scripted("Fine.")
    analyst = open_analyst(model, budget_tokens=1_000)
    with pytest.raises(AnalystError, match="budget_tokens"):
        analyst.ask("재고 " * 2_000, "a")
    assert analyst.ask("short", "a").number == 1

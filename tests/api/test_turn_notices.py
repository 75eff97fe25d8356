"""The warnings and common errors about a turn or a rerun, in English and Korean."""

import pytest
from scripted import cell, scripted

from threadframe import AnalystError
from threadframe._api.rerun.runner import open_rerunner
from threadframe._keys import ThreadKey


@pytest.fixture
def file(tmp_path, stock):
    stock.to_csv(tmp_path / "stock.csv", index=False)
    return tmp_path / "stock.csv"


def wordings(notices, kind):
    return [(notice.message, notice.text("ko")) for notice in notices if notice.kind == kind]


def test_every_untraced_number_is_named(open_analyst):
    numbers = "771, 772, 773, 774, 775, 776"
    analyst = open_analyst(scripted(script=lambda _: f"They are {numbers}."))
    analyst.ask("합계는?", "t")
    (stored,) = analyst.history("t")
    assert wordings(stored.warnings, "untraced") == [
        (f"No computation supports: {numbers}", f"계산으로 확인되지 않은 숫자가 있습니다: {numbers}")
    ]


def test_a_limit_answers_in_the_questions_language_and_warns_in_both(open_analyst, monkeypatch):
    monkeypatch.setenv("THREADFRAME_MAX_MODEL_CALLS", "2")
    turn = open_analyst(scripted(script=lambda _: cell("len(stock)"))).ask("몇 개야?", "t")
    (notice,) = turn.warnings
    assert notice.message.startswith("I stopped at the limit of 2 model calls a turn")
    assert (notice.text("ko"), notice.setting) == (turn.answer, "max_model_calls")


def test_a_stale_result_names_its_source(open_analyst, file, stock):
    analyst = open_analyst(scripted(cell("stock"), "네.", cell("len(result_1)"), "네."), file)
    analyst.ask("보여 줘", "t")
    stock.head(2).to_csv(file, index=False)
    (notice,) = (notice for notice in analyst.ask("몇 개야?", "t").warnings if notice.kind == "stale")
    assert (notice.source, notice.table) == ("stock.csv", "stock")
    assert notice.text("ko") == "stock.csv 데이터가 바뀌기 전에 계산한 결과를 사용했습니다."


def test_a_rerun_says_which_lost_value_a_cell_needed(open_analyst, file, stock):
    analyst = open_analyst(scripted(cell("stock.qty.sum()"), "네.", cell("result_1 + 1"), "네."), file)
    analyst.ask("합계는?", "t")
    analyst.ask("하나 더하면?", "t")
    stock.drop(columns="qty").to_csv(file, index=False)
    _, second = analyst.rerun("t", "again")
    assert second.answer == "다시 계산하지 못한 부분이 있습니다."
    assert wordings(second.warnings, "rerun") == [
        (
            "No figure is given. It builds on question 1, which now has no result. "
            "stock.csv has no column 'qty'. Export the file with that column.",
            "값을 내지 않았습니다. 1번째 질문의 결과를 쓰는데, 이번에는 그 결과가 없습니다. "
            "stock.csv 파일에 'qty' 열이 없습니다. 그 열을 넣어 다시 내보내 주세요.",
        )
    ]


def test_a_comparison_keeps_its_notices(open_analyst, file, stock):
    model = scripted(cell("stock.qty.sum() * 123"), "네.", cell("12423 + len(stock)"), "네.")
    analyst = open_analyst(model, file)
    analyst.ask("금액은?", "t")
    analyst.ask("거기에 더하면?", "t")
    stock.drop(columns="qty").to_csv(file, index=False)
    service = analyst._service
    with open_rerunner(service.archive, service.data, service.settings) as rerunner:
        _, compared = rerunner.compare(ThreadKey("t", None), None)
    ((english, korean),) = wordings(compared.notices, "rerun")
    assert english == compared.warning
    assert korean.startswith("값을 내지 않았습니다.")
    assert "12423" in korean


@pytest.mark.parametrize(
    ("question", "korean"),
    [(" ", "질문이 비어 있거나"), ("가" * 100_001, "질문이 100,001자로")],
    ids=["empty", "long"],
)
def test_an_unusable_question_is_refused_in_korean(open_analyst, question, korean):
    with pytest.raises(AnalystError) as caught:
        open_analyst(scripted()).ask(question, "t")
    assert caught.value.text("ko").startswith(korean)

"""What an embedded model is sent, and what becomes of its replies."""

from contextlib import closing
from types import SimpleNamespace

import duckdb
import pandas as pd
import pytest
from pydantic import Field

from threadframe import TextDelta
from threadframe._models.local.chat import LocalChat

FENCE = "```python\n"


class ScriptedLocal(LocalChat):
    """The real chat class over a scripted llama.cpp. `cells` continue the code fence, in order."""

    cells: list = Field(default_factory=list)
    sent: list = Field(default_factory=list)

    def load(self, progress, cancel=None):
        return self

    def complete(self, turns, prefill, options, cancel, fixed, on_token):
        self.sent.append(SimpleNamespace(turns=turns, prefill=prefill, options=options, fixed=fixed))
        text = self.cells.pop(0) if prefill else "Done."
        for token in text:
            on_token(token)
        tokens = sum(len(text) for _, text in turns) // 4
        return SimpleNamespace(
            text=text, input_tokens=tokens, output_tokens=5, cached_tokens=0, cut_off=False
        )


@pytest.fixture
def talk(open_analyst, stock, tmp_path):
    """Asks a question, and gives the turn with its requests for code."""
    sales = pd.DataFrame(
        {
            "id": ["A1", "A1", "A1", "A2", "A3"],
            "sold_on": pd.to_datetime(
                ["2026-01-31 18:30", "2026-02-01 00:00", "2026-02-09 09:00", "2026-01-05 10:00", None]
            ),
            "units": [2, 5, 7, 11, 13],
            "city": ["Busan", "Daegu", "Busan", "Busan", "Incheon"],
        }
    )
    model = ScriptedLocal(folder=tmp_path)
    analyst = open_analyst(model, {"stock": stock, "sales": sales}, today="2026-02-10")

    def ask(question, *cells):
        model.cells, model.sent = list(cells), []
        turn = analyst.ask(question, "a")
        assert not model.cells
        return turn, [request for request in model.sent if request.prefill]

    ask.model, ask.analyst = model, analyst
    return ask


def test_the_sentence_is_streamed_and_the_code_is_not(talk):
    talk.model.cells = ["stock['qty'].sum()"]
    events = list(talk.analyst.stream("What is the total qty?", "a"))
    assert [event.text for event in events if isinstance(event, TextDelta)] == list("Done.")


def hint(request):
    return request.turns[-1][1].partition("\n# ")[2]


def test_a_code_block_becomes_a_real_cell_and_a_second_call_words_the_result(talk):
    turn, _ = talk("What is the total qty?", "stock['qty'].sum()\n")
    assert turn.df.iloc[0, 0] == 101
    assert "Result: 101" in talk.model.sent[-1].turns[-1][1]
    assert turn.usage.model_calls == 2


@pytest.mark.parametrize(
    ("first", "second"), [("qty of A3?", "Its rating?"), ("컵은 몇 개?", "그건 rating이?")]
)
def test_a_follow_up_is_told_its_subject_and_sees_code_but_no_old_result(talk, first, second):
    test = "['id'] == 'A3'" if "A3" in first else "['name'] == '컵'"
    code = f"df = stock[stock{test}]\ndf['qty'] * 1111"
    talk(first, code)
    _, [request] = talk(second, f"df = stock[stock{test}]\ndf['rating']")
    assert hint(request) == test.replace("['", "").replace("'] ==", " =")
    assert request.turns[-2] == ("assistant", f"{FENCE}{code}\n```")
    assert "8888" not in str(request.turns)


def test_what_is_kept_on_disk_holds_nothing_of_the_users(talk):
    talk("What is the qty of A3?", "df = stock[stock['id'] == 'A3']\ndf['qty']")
    for request in talk.model.sent:
        assert request.fixed > 1
        assert not any(word in str(request.turns[: request.fixed]) for word in ("A3", "stock", "2026"))


def test_a_question_over_two_tables_starts_from_their_merge(talk):
    turn, [request] = talk("Total units by category?", "df.groupby('category')['units'].sum()")
    assert ".merge(" in request.prefill
    assert turn.code[0].startswith(request.prefill.removeprefix(FENCE))
    assert turn.df.iloc[:, -1].tolist() == [25, 13]


@pytest.mark.parametrize(
    ("first", "second"),
    [("Units of A1 this month?", "And last month?"), ("이번 달 A1 units는?", "지난달은?")],
)
def test_a_period_narrows_the_rows_to_the_end_of_its_last_day(talk, first, second):
    code = "df = df[df['id'] == 'A1']\ndf['units'].sum()"
    assert talk(first, code)[0].df.iloc[0, 0] == 12
    turn, [request] = talk(second, code)
    assert turn.df.iloc[0, 0] == 2
    assert hint(request) == "id = 'A1'"


@pytest.mark.parametrize(
    "question",
    [
        "Units sold before last month?",
        "Units since last month?",
        "지난달보다 units가 늘었어?",
        "지난달 이전 units는?",
    ],
)
def test_a_period_that_is_only_a_boundary_narrows_nothing(talk, question):
    _, [request] = talk(question, "sales['units'].sum()")
    assert request.prefill == FENCE
    assert ("period = 2026-01-01 to 2026-01-31" in hint(request)) == ("보다" in question)


def test_a_retry_is_shown_the_fault_and_not_the_failed_code(talk):
    turn, [_, retry] = talk("What is the mean score?", "stock['ratings'].mean()", "stock['rating'].mean()")
    assert "'rating'" in hint(retry)
    assert ".mean()" not in retry.turns[-1][1]
    assert turn.df.iloc[0, 0] == pytest.approx(4.05)


@pytest.mark.parametrize(
    ("question", "start"), [("The score?", "I could not "), ("점수는?", "계산하지 못했")]
)
def test_after_the_same_failure_twice_the_sentence_must_own_up(talk, question, start):
    talk(question, "stock['score']", "stock['score']")
    assert talk.model.sent[-1].options["grammar"].startswith(f'root ::= "{start}"')


def test_an_unknown_id_is_not_tried_again_with_a_similar_one(talk):
    turn, _ = talk("What is the qty of A9?", "df = stock[stock['id'] == 'A9']\ndf['qty']")
    assert turn.df.empty
    assert "A9 is not in the data" in talk.model.sent[-1].turns[-1][1]


def test_a_name_that_is_one_letter_off_is_given_as_the_data_spells_it(talk):
    _, [request] = talk("How many sales in Inchon?", "len(sales[sales['city'] == 'Incheon'])")
    assert hint(request) == "city = 'Incheon'; a number"


@pytest.mark.parametrize(
    ("question", "polar"),
    [
        ("Is A1 running low?", True),
        ("A1은 모자라는 편이야?", True),
        ("Do you know the qty of A1?", False),
        ("A1은 몇 개야?", False),
    ],
)
def test_a_yes_or_no_question_is_marked(talk, question, polar):
    _, [request] = talk(question, "df = stock[stock['id'] == 'A1']\ndf['qty'] < df['reorder']")
    assert ("yes or no" in hint(request)) == polar
    agreeing = ('root ::= "Yes,"', 'root ::= "네,"')
    assert talk.model.sent[-1].options["grammar"].startswith(agreeing) == polar


@pytest.mark.parametrize(
    ("question", "kept"),
    [
        ("The best rating among them?", True),
        ("그중 rating 최고는?", True),
        ("Of those, qty under 45?", False),
    ],
)
def test_a_narrowing_follow_up_is_reminded_of_the_earlier_limit(talk, question, kept):
    talk("Which have qty over 10?", "stock[stock['qty'] > 10]")
    _, [request] = talk(question, "len(stock)")
    assert ("qty > 10" in hint(request)) == kept


def test_a_column_in_the_wrong_case_needs_no_second_try_and_values_are_left_alone(talk):
    turn, _ = talk("Total?", "stock['Qty'].sum() * len(['Qty'])")
    assert turn.code == ["stock['qty'].sum() * len(['Qty'])"]


def test_a_rule_in_a_document_names_the_columns(open_analyst, stock, tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    stock.to_csv(folder / "stock.csv", index=False)
    (folder / "rules.md").write_text("An item is scarce when its qty is under its reorder level.")
    model = ScriptedLocal(
        folder=tmp_path, cells=["df = stock[stock['id'] == 'A1']\ndf['qty'] < df['reorder']"]
    )
    open_analyst(model, folder).ask("Is A1 scarce?", "a")
    assert "see stock['qty']; see stock['reorder']" in hint(model.sent[0])


@pytest.mark.parametrize("question", ["Also show the rating.", "rating도 같이 보여줘"])
def test_a_follow_up_that_adds_a_column_is_told_which_to_keep(talk, question):
    talk("List the names and qty.", "stock[['name', 'qty']]")
    _, [request] = talk(question, "stock[['name', 'qty', 'rating']]")
    assert hint(request) == "keep 'name', 'qty'"


def test_the_sentence_sees_a_rounded_number_and_only_the_size_of_a_long_table(talk):
    talk("A third of the total?", "stock['qty'].sum() / 3")
    assert "Result: 33.67\n" in talk.model.sent[-1].turns[-1][1]
    talk("Show them all.", "sales")
    assert "Result: a table of 5 rows\n" in talk.model.sent[-1].turns[-1][1]
    assert talk.model.sent[-1].options["grammar"].startswith('root ::= "Here are "')


def test_korean_labels_and_a_notes_definition_point_to_their_columns(open_analyst, tmp_path):
    day = pd.to_datetime(["2026-01-05", "2026-01-06", "2026-02-01"])
    data = {
        "prices": pd.DataFrame({"since": day, "eur": [1, 2, 3]}),
        "주문": pd.DataFrame({"주문일": day, "결제금액": [100, 20, 3], "쿠폰": [10, 0, 0]}),
    }
    model = ScriptedLocal(
        folder=tmp_path,
        cells=["주문['결제금액'].sum()", "len(prices)", "(df['결제금액'] - df['쿠폰']).sum()"],
    )
    analyst = open_analyst(model, data, today="2026-02-10")
    analyst.ask("결제 합계는?", "a")
    assert hint(model.sent[0]) == "see 주문['결제금액']; the sum"
    assert model.sent[0].options["grammar"].endswith('table ::= "주문"')
    analyst.ask("지난달 실매출은?", "b")
    assert model.sent[2].prefill == FENCE
    analyst.remember("실매출", "결제금액 - 쿠폰")
    assert analyst.ask("지난달 실매출은?", "c").df.iloc[0, 0] == 110


def test_a_small_budget_sheds_examples(open_analyst, tmp_path):
    def examples_sent(**options):
        model = ScriptedLocal(folder=tmp_path, cells=["len(stock)"])
        open_analyst(model, **options).ask("How many rows?", str(options))
        return model.sent[0].fixed // 2

    assert 0 < examples_sent(budget_tokens=1_000) < examples_sent() == examples_sent(budget_tokens=8_000)


def test_over_a_table_in_place_the_model_writes_only_the_sql(open_analyst, stock, tmp_path):
    with closing(duckdb.connect(tmp_path / "shop.duckdb")) as database:
        database.from_df(stock).create("stock")
    model = ScriptedLocal(folder=tmp_path)
    analyst = open_analyst(model, tmp_path / "shop.duckdb")
    first = "SELECT sum(qty) FROM stock WHERE category = '주방'"
    model.cells = ["SELECT sum(qtty) FROM stock", first, "SELECT max(qty) FROM stock WHERE category = '주방'"]
    assert analyst.ask("주방 재고 합계는?", "a").df.iloc[0, 0] == 48
    assert analyst.ask("그중 최대는?", "a").df.iloc[0, 0] == 40
    asked, retry, follow_up = [request for request in model.sent if request.prefill == "```sql\n"]
    assert "stock.category = '주방'" in hint(asked)
    assert "qtty" in retry.turns[-1][1]
    assert first in follow_up.turns[-2][1]

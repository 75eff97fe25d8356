import pandas as pd
import pytest
from scripted import assert_well_formed, cell, scripted, text_of

from threadframe import Quote


def test_an_invented_number_gets_one_correction_and_is_then_reported(open_analyst):
    model = scripted(cell("row = stock[stock.id == 'A1']"), "A1 has 12.", "A1 has 12, truly.")
    analyst = open_analyst(model)
    turn = analyst.ask("How many A1?", "a")
    assert "12" in model.requests[-1][-1].text
    assert_well_formed(model.requests[-1])
    assert (turn.untraced, turn.usage.model_calls) == (["12"], 3)
    assert [notice.kind for notice in turn.warnings] == ["untraced"]
    model.say("Still 12.", "Still 12.")
    assert analyst.ask("Sure?", "a").untraced == ["12"]


def test_a_corrected_draft_is_not_kept(open_analyst):
    model = scripted("A1은 7777개입니다.", cell("stock.qty[0]"), "A1은 3개입니다.", "네.")
    analyst = open_analyst(model)
    assert analyst.ask("A1 몇 개?", "a").untraced == []
    analyst.ask("고마워", "a")
    assert "7777" not in model.last_prompt
    assert len(model.requests[-1]) == 6
    assert_well_formed(model.requests[-1])


def test_an_outage_during_the_correction_keeps_the_marked_answer(open_analyst):
    turn = open_analyst(scripted("There are 12.", RuntimeError("down"))).ask("How many?", "a")
    assert (turn.answer, turn.untraced) == ("There are 12.", ["12"])


@pytest.mark.parametrize("code", ["print(12)", "stock = pd.DataFrame({'qty': [5, 7]}); stock.qty.sum()"])
def test_typed_numbers_are_not_evidence_now_or_later(open_analyst, code):
    model = scripted(
        cell(code), "12.", "12.", cell("result_1"), "12.", "12.", cell("stock.qty.sum()"), "101."
    )
    analyst = open_analyst(model)
    assert [analyst.ask("total?", "a").untraced for _ in range(3)] == [["12"], ["12"], []]


def test_rounded_numbers_ids_dates_and_the_users_own_raise_no_alarm(open_analyst):
    data = {"sales": pd.DataFrame({"id": ["A1"], "total": [47_719_200], "share": [0.38461]})}
    answer = "1. A1: 4,772만 원 (47.7M), 38.5%\n2. 2026-11-16 기준, 목표 900 미달"
    turn = open_analyst(scripted(cell("sales"), answer), data).ask("목표 900 대비 어때?", "a")
    assert (turn.untraced, turn.usage.model_calls) == ([], 2)


def test_a_summary_cannot_vouch_for_a_number_but_its_turn_can(open_analyst):
    model = scripted(cell("stock.qty.sum() * 7"), "707 in all.", script=lambda _: "Nothing to add to that.")
    model.summary = "The total was 707, and the margin 5151."
    analyst = open_analyst(model, budget_tokens=1_000, extract_notes=False)
    analyst.ask("Weekly total?", "a")
    while not model.summary_requests:
        analyst.ask("Anything else?", "a")
    model.say("707 and 5151.", "707 and 5151.")
    assert analyst.ask("Recap?", "a").untraced == ["5151"]


@pytest.mark.parametrize(("keys", "count"), [(["A1", "A1", "A2", "A3", "A4"], "5"), (["B1"], "0")])
def test_model_and_user_are_both_warned_of_a_bad_join(open_analyst, stock, keys, count):
    code = "stock.merge(pd.concat([prices, prices.head(0)]), on='id').qty.sum()"
    model = scripted(cell(code), "Done.")
    turn = open_analyst(model, {"stock": stock, "prices": pd.DataFrame({"id": keys})}).ask("total?", "a")
    (notice,) = turn.warnings
    assert notice.kind == "join"
    assert count in notice.message
    assert notice.message in model.last_prompt


def test_a_replaced_file_is_reloaded_and_older_results_are_stale(open_analyst, stock, tmp_path):
    stock.to_csv(path := tmp_path / "재고.csv", index=False)
    model = scripted(cell("재고.qty.sum()"), "101개", "101개", cell("재고.qty.sum()"), "202개")
    analyst = open_analyst(model, path)
    before = analyst.ask("합계?", "a")
    stock.assign(qty=stock.qty * 2).to_csv(path, index=False)
    after = analyst.ask("지금은?", "a")
    assert (after.answer, after.untraced) == ("202개", [])
    assert [(n.kind, "재고.csv" in n.message) for n in after.warnings] == [("changed", True)]
    assert "[stale" in text_of(model.requests[2][:4])
    assert before.sources[0].name == after.sources[0].name == "재고.csv"
    assert before.sources[0].version != after.sources[0].version


def test_a_cell_cannot_change_the_callers_frame_or_the_next_cells(open_analyst, stock):
    model = scripted(cell("stock['qty'] /= 10000"), cell("stock.qty.sum()"), "101")
    assert open_analyst(model).ask("total?", "a").df.iloc[0, 0] == stock.qty.sum() == 101


def test_a_doubt_about_a_column_goes_with_every_answer_that_uses_it(open_analyst, tmp_path):
    (path := tmp_path / "days.csv").write_text("day,qty\n03/04/2026,1\n05/06/2026,2\n")
    codes = ["days", "days.iloc[:, 0].max()", "sql('SELECT max(DAY) FROM days')", "days.qty.sum()"]
    analyst = open_analyst(scripted(*(reply for code in codes for reply in (cell(code), "Shown."))), path)
    kinds = [[notice.kind for notice in analyst.ask("show", "a").warnings] for _ in codes]
    assert kinds == [["ambiguous"], ["ambiguous"], ["ambiguous"], []]


@pytest.fixture
def office(open_analyst, tmp_path):
    """Gives the turn in which the model says this, with no cell."""
    (folder := tmp_path / "office").mkdir()
    pd.DataFrame({"지점": list("가나다라마바사")}).to_csv(folder / "매장.csv", index=False)
    pd.DataFrame({"price": range(1_000, 13_000, 1_000)}).to_csv(folder / "products.csv", index=False)
    (folder / "정책.md").write_text("포장은 무료다. 환불은 14일 안에 한다.", "utf-8")
    analyst = open_analyst(model := scripted(), folder)
    analyst.remember("목표", "이번 달 목표는 500개")

    def say(answer, question="Tell me."):
        model.replies[:] = [answer, answer]
        return analyst.ask(question, answer)

    return say


@pytest.mark.parametrize(
    ("answer", "untraced"),
    [
        ("반품은 7건, 취소는 12건입니다.", ["7", "12"]),
        ("12 products are sold out.", ["12"]),
        ("적자인 매장은 7곳입니다.", ["7"]),
        ("The products table has 7 rows.", ["7"]),
        ("The cup's price is 12,000.", ["12,000"]),
        ("직원은 14명입니다.", ["14"]),
        ("환불은 14건입니다.", ["14"]),
        ("매장은 총 7곳입니다.", []),
        ("None of the 12 products is sold out.", []),
        ("There are 12 products, in 2 tables.", []),
        ("The price runs from 1,000 to 12,000.", []),
    ],
)
def test_the_tables_description_supports_only_a_claim_about_that_table(office, answer, untraced):
    turn = office(answer)
    assert turn.untraced == untraced
    assert {quote.kind for quote in turn.quoted} <= {"tables"}
    assert bool(turn.quoted) != bool(untraced)


def test_a_number_that_was_not_computed_says_where_it_is_from(office):
    turn = office("목표는 500개, 환불은 14일 안이고, 말씀하신 기준은 250개입니다.", "250개면 돼?")
    assert turn.quoted == [
        Quote("500", "note"),
        Quote("14", "document", "정책.md", "환불은 14일 안에 한다."),
        Quote("250", "question"),
    ]
    assert "계산하지 않고 인용한 숫자: 500(출처: 메모); 14(출처: 정책.md)" in turn._repr_html_()


@pytest.mark.parametrize(
    ("answer", "untraced"),
    [
        ("강남은 반품 3건, 홍대는 반품 5건입니다.", []),
        ("강남은 반품 5건, 홍대는 반품 3건입니다.", ["5", "3"]),
        ("강남은 반품이 8건입니다.", ["8"]),
        ("강남과 홍대의 반품은 각각 3건, 5건입니다.", []),
    ],
)
def test_a_small_count_must_be_in_the_row_and_the_column_that_are_named(open_analyst, answer, untraced):
    counts = pd.DataFrame({"지점": ["강남", "홍대"], "반품": [3, 5], "취소": [8, 9]})
    analyst = open_analyst(scripted(cell("counts"), answer, answer), {"counts": counts})
    assert analyst.ask("지점별로?", "a").untraced == untraced


@pytest.mark.parametrize("report", ["report.md", "report.json"])
def test_a_report_exported_beside_the_data_is_not_read_back_as_evidence(
    open_analyst, stock, tmp_path, report
):
    (folder := tmp_path / "shop").mkdir()
    stock.to_csv(folder / "stock.csv", index=False)
    model = scripted(script=lambda _: "The margin is 5151.")
    analyst = open_analyst(model, folder)
    analyst.ask("What is the margin?", "a")
    analyst.export("a", folder / report)
    turn = analyst.ask("What is the margin?", "b")
    assert (turn.untraced, turn.sources) == (["5151"], [])
    assert "report" not in model.requests[-1][0].text


@pytest.mark.parametrize(
    ("answer", "untraced"), [("취소는 8건이었습니다.", []), ("취소는 전체 8건입니다.", ["8"])]
)
def test_one_rows_count_in_an_old_result_is_not_the_total(open_analyst, answer, untraced):
    counts = pd.DataFrame({"지점": ["강남", "홍대"], "반품": [3, 5], "취소": [8, 9]})
    analyst = open_analyst(
        scripted(cell("counts"), "강남은 반품 3건입니다.", answer, answer), {"counts": counts}
    )
    analyst.ask("지점별로?", "a")
    assert analyst.ask("취소는?", "a").untraced == untraced


def test_a_passages_label_supports_no_count(open_analyst, stock, tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    stock[["qty"]].to_csv(folder / "stock.csv", index=False)
    (folder / "rules.md").write_text("# Returns\nReturns are taken for 14 days.")
    model = scripted("Returns take 14 days, for 2 items.", "Returns take 14 days, for 2 items.")
    assert open_analyst(model, folder).ask("What about returns?", "a").untraced == ["2"]
    assert "[rules.md] # Returns" in model.last_prompt


def test_neither_a_row_number_nor_a_heading_supports_a_count(open_analyst, stock):
    code = "cup = stock[stock.qty == 8]\ncup.qty < cup.reorder"
    model = scripted(cell(code), "It has 2 items.", "It has 2 items.")
    turn = open_analyst(model, {"stock": stock[["qty", "reorder"]]}).ask("Is it low?", "a")
    assert turn.untraced == ["2"]


def test_settings_cost_no_call_and_vouch_for_no_later_finding(open_analyst):
    answer = "15% 증가한다고 가정하면 116개입니다 (유의수준 5%, 95% CI)."
    model = scripted(cell("stock.qty.sum() * 1.15"), answer, *["95% shipped late, up 15%."] * 2)
    analyst = open_analyst(model)
    turn = analyst.ask("내년 재고는?", "a")
    assert (turn.untraced, turn.usage.model_calls) == ([], 2)
    assert analyst.ask("And shipping?", "a").untraced == ["95%", "15%"]


def test_model_and_user_are_both_told_of_rows_with_a_blank_key(open_analyst):
    sales = pd.DataFrame({"region": ["East", "West", None], "amount": [150, 200, 400]})
    model = scripted(cell("sales.groupby('region').amount.sum()"), "East 150, West 200. 1 row has no region.")
    turn = open_analyst(model, {"sales": sales}).ask("지역별 매출은?", "a")
    (notice,) = turn.warnings
    assert (notice.kind, "1 of 3 rows" in notice.message) == ("blank", True)
    assert notice.message in model.last_prompt


@pytest.mark.parametrize(
    ("rough", "exact"), [("About 50.", "Exactly 50."), ("약 50개입니다.", "정확히 50개입니다.")]
)
def test_an_earlier_answer_is_no_evidence(open_analyst, rough, exact):
    analyst = open_analyst(scripted(cell("stock.qty.max() - stock.qty.min()"), rough, exact, exact, rough))
    assert [analyst.ask("Range?", "a").untraced for _ in range(3)] == [[], ["50"], []]


def test_a_shrunk_result_still_supports_what_was_said_of_it_and_no_more(open_analyst):
    wards = pd.DataFrame({"ward": [f"Ward {letter}" for letter in "ABCDEFGHIJKLMNOP"]})
    wards["about"] = "one of the wards on the east side"
    wards["visits"] = range(4_147, 5_747, 100)
    model = scripted(cell("wards"), "It starts at 4,147 and ends at about 5,600.", script=lambda _: "Yes.")
    analyst = open_analyst(model, {"wards": wards}, budget_tokens=2_500, extract_notes=False)
    analyst.ask("Visits?", "a")
    while "4247" in model.last_prompt:
        model.say(cell("wards[['ward', 'about']]"))
        analyst.ask("And the names?", "a")
    model.say(*["It was 4,147, then 4,247, and at last 5,601."] * 2)
    assert analyst.ask("Again?", "a").untraced == ["4,247", "5,601"]
    assert "It starts at 4,147" in model.last_prompt


def test_a_number_from_an_earlier_turns_passage_may_be_repeated(open_analyst, stock, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    stock[["qty"]].to_csv(folder / "stock.csv", index=False)
    (folder / "rules.md").write_text(
        "# Returns\nReturns are taken for 14 days.\n# Other\n" + "Be kind. " * 3_000
    )
    analyst = open_analyst(model := scripted("14 days.", "Fine.", "Fine.", "Yes, 14 days."), folder)
    turns = [analyst.ask(question, "a") for question in ("Returns?", "Hello", "Thanks", "Sure?")]
    assert "are taken" not in model.last_prompt
    assert turns[-1].untraced == []


@pytest.mark.parametrize(
    ("imports", "mean"), [("import statistics as st", "st.fmean"), ("from statistics import fmean", "fmean")]
)
def test_what_an_earlier_cell_imported_is_no_data(open_analyst, imports, mean):
    model = scripted(cell(f"{imports}\ndef total():\n    return stock.qty.sum()"), "Ready.")
    analyst = open_analyst(model)
    analyst.ask("Get ready", "a")
    model.say(cell(f"{mean}([71, 76])"), "73.5", "73.5", cell(f"{mean}(stock.qty), total()"), "25.25 of 101")
    assert [analyst.ask("Mean?", "a").untraced for _ in range(2)] == [["73.5"], []]

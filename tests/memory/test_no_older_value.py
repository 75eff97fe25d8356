"""An older or doubtful value is never passed off as the one that was asked for."""

import pandas as pd
import pytest
from scripted import cell, one_cell, scripted

from threadframe import AnalystError, ask_analyst, read_tables


def test_a_result_too_big_to_keep_is_not_replaced_by_an_older_one(open_analyst, monkeypatch, tmp_path):
    monkeypatch.setenv("THREADFRAME_MAX_VARIABLES_MB", "1")
    big = "pd.DataFrame({'n': np.arange(300_000)})"
    model = scripted(cell("stock"), "Done.", cell("stock.head(1)"), cell(big), "Done.")
    analyst = open_analyst(model.say(cell("last_result"), "Done."))
    analyst.ask("Small", "t")
    turn = analyst.ask("Big", "t")
    assert (turn.df, [result.name for result in turn.results]) == (None, ["result_2"])
    assert "kept as result_2_2" not in model.last_prompt
    for name in ("a.csv", "a.xlsx"):
        with pytest.raises(AnalystError, match="result_2_2, was too large to keep"):
            analyst.export("t", tmp_path / name)
    assert analyst.ask("That again", "t").df is None
    assert "NameError" in model.requests[-1][-1].text


def test_the_last_result_of_many_cells_is_the_last(open_analyst):
    model = scripted(cell(*(str(n) for n in range(1, 31))), "Done.", cell("last_result"), "Done.")
    analyst = open_analyst(model)
    analyst.ask("Count", "t")
    assert analyst.ask("Again", "t").df.iloc[0, 0] == 30


def test_ask_analyst_sees_a_dataframe_that_was_edited_in_place(stock):
    model = scripted(script=one_cell("df.qty.sum()"))
    ask_analyst("Total?", "t", data=stock, model=model)
    stock.loc[0, "qty"] = 1003
    ask_analyst("Total?", "t", data=stock, model=model)
    assert model.requests[-1][-1].text.endswith("1101")
    assert "has changed" in model.last_prompt


def test_a_doubtful_reading_reaches_user_and_model_in_the_turn_that_uses_the_table(open_analyst, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    (folder / "가격.csv").write_text("품목;가격\n가;89.000\n나;12.500\n", "utf-8")
    (folder / "plain.csv").write_text("a,b\n1,2\n")
    with pytest.warns(UserWarning, match="가격.csv: Column 가격") as caught:
        read_tables(folder)
    model = scripted(script=one_cell("가격['가격'].sum()")).say(cell("plain"), "Done.")
    analyst = open_analyst(model, folder)
    assert analyst.ask("Other", "t").warnings == []
    assert [notice.message for notice in analyst.ask("합계", "t").warnings] == [str(caught[0].message)]
    assert str(caught[0].message) in model.requests[-1][-1].text
    assert [notice.kind for notice in analyst.ask("다시", "t").warnings] == ["ambiguous"]
    (folder / "가격.csv").write_text("품목;가격\n가;89.000\n나;13.500\n", "utf-8")
    assert [notice.kind for notice in analyst.ask("이제는?", "t").warnings] == ["changed", "ambiguous"]


def test_control_codes_are_spelled_out_wherever_an_answer_may_be_printed(open_analyst, tmp_path):
    evil = "a\x1b]0;x\x07\x9b2J\u202e"
    model = scripted(script=one_cell("t", f"It is {evil}"))
    data = {"t": pd.DataFrame({evil: [evil]})}
    analyst = open_analyst(model, data)
    texts = [str(analyst.ask(f"What is {evil}?", "t")), ask_analyst("What?", "u", data=data, model=model)]
    texts += [analyst.export("t", tmp_path / name).read_text("utf-8") for name in ("a.md", "a.html")]
    texts.append(analyst.report("t", tmp_path / "r.html").read_text("utf-8"))
    for text in texts:
        assert "\\x1b" in text
        assert not set(text) & set("\x1b\x07\x9b\u202e")

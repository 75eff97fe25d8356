"""What the model is told, and what a cell can do, beyond pandas on one table."""

import io

import numpy as np
import pandas as pd
import pytest
from langchain_core.tools import StructuredTool
from PIL import Image
from scripted import call, cell, scripted, tokens_of

from threadframe import AnalystError, sample_data

POLICY = "# 발주\n재주문 기준의 두 배까지 채우고, 75개 단위로 올린다."


def told(model):
    return model.requests[-1][-1].text


def test_scipy_and_statsmodels_run_and_cost_other_cells_nothing(open_analyst):
    x = np.arange(400.0)
    data = {"t": pd.DataFrame({"x": x, "y": 2 * x + np.tile([-90, 90], 200), "g": ["a"] * 200 + ["b"] * 200})}
    model = scripted(
        cell("from scipy import stats\nstats.ttest_ind(t.x[t.g == 'a'], t.x[t.g == 'b'])"),
        cell("import statsmodels.formula.api as smf\nfit = smf.ols('y ~ x', data=t).fit()\nfit.summary()"),
        cell("fit.params.round(1)"),
        cell("import sys\n[name for name in ('scipy', 'statsmodels') if name in sys.modules]"),
        "Done.",
    )
    turn = open_analyst(model, data).ask("Is it significant?", "t")
    test, summary, slope, loaded = (result.df for result in turn.results)
    assert (list(test.columns), test["pvalue"][0] < 1e-100) == (["statistic", "pvalue", "df"], True)
    assert "_xp" not in model.last_prompt
    assert "e-122" in model.requests[1][-1].text
    assert "0" * 20 not in model.last_prompt
    assert "Durbin-Watson" in summary.iloc[0, 0]
    assert (slope.loc["x"].item(), len(loaded), turn.warnings) == (2.0, 0, [])


def test_tables_is_a_read_only_mapping_whose_reads_are_traced(open_analyst, stock):
    model = scripted(
        cell("tables['stock'] = 1"),
        cell(
            "tables['stock']['qty'] = 0\nsum(t.qty.sum() for name, t in tables.items() if 'qty' in t) + 1000"
        ),
        "It is 1,101.",
        cell("list(tables), tables['stock'].qty.sum()"),
        "Done.",
        cell("tables = 5"),
        cell("tables + 1"),
        "Done.",
    )
    analyst = open_analyst(model, {"stock": stock, "other": pd.DataFrame({"a": [1]})})
    turn = analyst.ask("Total, plus 1000?", "t")
    assert "does not support item assignment" in model.last_prompt
    assert (turn.untraced, {source.table for source in turn.sources}) == ([], {"stock", "other"})
    turn = analyst.ask("Which?", "t")
    assert (list(turn.df["value"]), [source.table for source in turn.sources]) == (
        [["stock", "other"], 101],
        ["stock"],
    )
    assert analyst.ask("Mine?", "t").df.iloc[0, 0] == 6


def test_the_model_is_told_what_a_failed_cell_did_not_keep(open_analyst):
    model = scripted(cell("낮음 = stock[stock.qty < 10]\nn = 낮음.nope"), "Done.")
    open_analyst(model).ask("Low?", "t")
    assert "A failed cell keeps nothing, so it did not set: 낮음, n" in told(model)


@pytest.mark.parametrize(
    "code",
    [
        "```python\nx = '가\\n'\nlen(x) + len(stock)\n```",
        "```\n  x = '가\\n'\n  len(x) + len(stock)",
        "x = '가\\n'\\nlen(x) + len(stock)",
        '# count\\nx = \\"가\\\\n\\"\\nif x:\\n\\tlen(x) + len(stock)',
        "```py\\nx = '가나'\\nlen(x) + len(stock)\\n```",
    ],
)
def test_code_in_a_fence_or_with_spelled_out_breaks_runs_and_runs_again(open_analyst, code):
    analyst = open_analyst(scripted(cell(code), "Done."))
    turn = analyst.ask("How many?", "t")
    assert turn.df.iloc[0, 0] == analyst.rerun("t", "again")[0].df.iloc[0, 0] == 6
    assert "```" not in turn.code[0]


def test_an_answer_that_only_shows_code_is_corrected_once_and_then_marked(open_analyst):
    shown = "```python\nstock.nlargest(1, 'qty')\n```\n가장 많은 것은 냄비입니다."
    model = scripted(shown, cell("stock.nlargest(1, 'qty')"), "이어폰입니다.", shown)
    analyst = open_analyst(model)
    turn = analyst.ask("가장 많은 것은?", "t")
    assert (turn.answer, turn.warnings) == ("이어폰입니다.", [])
    assert "which was not run" in model.requests[1][-1].text
    assert analyst.ask("코드 보여줘", "t").warnings == []
    model.say(*["By `stock.rating.idxmax()`, the pot."] * 2, "Try `import pandas` or `pd.read_csv(path)`.")
    assert [notice.kind for notice in analyst.ask("Best rated?", "t").warnings] == ["not_run"]
    assert analyst.ask("How do I read a file?", "t").warnings == []


@pytest.fixture
def shop(tmp_path, stock):
    folder = tmp_path / "shop"
    folder.mkdir()
    stock.to_csv(folder / "stock.csv", index=False)
    (folder / "발주정책.md").write_text(POLICY, "utf-8")
    filler = [f"Section {n} is about the shelves and how they are cleaned." for n in range(600)]
    (folder / "manual.md").write_text("\n".join([*filler, "Refunds are paid within 43 days."]), "utf-8")
    return folder


def test_a_small_document_is_sent_whole_in_any_language(open_analyst, shop):
    model = scripted("By 발주정책.md, orders are rounded up to 75.")
    turn = open_analyst(model, shop).ask("What is our purchasing policy?", "t")
    assert POLICY in model.requests[0][0].text
    assert "manual.md (" in model.last_prompt
    assert "Refunds" not in model.last_prompt
    assert (turn.untraced, [source.name for source in turn.sources]) == ([], ["발주정책.md"])


def test_a_long_document_is_read_by_page_or_by_words(open_analyst, shop):
    model = scripted(
        call("read_document", name="nothing.md"),
        call("read_document", name="manual", find=2),
        call("read_document", name="manual.md", find="refund"),
        "43일입니다.",
    )
    turn = open_analyst(model, shop).ask("환불 기한은?", "t")
    missing, second, found = (request[-1].text for request in model.requests[1:])
    assert "There are: manual.md, 발주정책.md" in missing
    assert second.startswith("manual.md, page 2 of ")
    assert "43 days" in found
    assert (turn.untraced, [source.name for source in turn.sources]) == ([], ["manual.md"])


def test_the_reader_is_offered_only_with_documents(open_analyst, shop):
    always = ["run_pandas", "recall", "define", "remember", "report"]
    model = scripted("Hello.", "Hello.")
    open_analyst(model).ask("Hi", "t")
    assert [tool.name for tool in model.tools] == always
    open_analyst(model, shop).ask("Hi", "u")
    assert [tool.name for tool in model.tools] == [*always, "read_document"]


@pytest.mark.parametrize("name", ["run_pandas", "recall", "remember", "report", "read_document"])
def test_a_tool_cannot_take_the_name_of_a_built_in_one(open_analyst, name):
    own = StructuredTool.from_function(lambda: "theirs", name=name, description="The developer's own.")
    with pytest.raises(AnalystError, match=f"The tool name '{name}' is threadframe's own. Rename your tool."):
        open_analyst(scripted(), tools=[own])


def test_the_rules_name_what_a_cell_has_and_stay_small(open_analyst):
    model = scripted("Hello.")
    open_analyst(model, sample_data()).ask("Hi", "t")
    for words in ("`today`", "`tables`", "scipy", "statsmodels", "to_excel", "several steps", "ask once"):
        assert words in model.requests[0][0].text
    assert tokens_of(model.requests[0], model.tools) < 2_000


def test_ticks_have_separators_and_do_not_collide(open_analyst):
    code = """
import io
pd.Series([-2_000_000, 1_900_000], index=['가', '나']).plot.barh(figsize=(5, 3))
first = plt.gca()
_, second = plt.subplots(figsize=(4, 3))
second.bar([f'a long category name {n}' for n in range(6)], range(6))
_, third = plt.subplots()
third.plot([2024, 2025, 2026], [1, 2, 3])
for axes in (first, second, third):
    axes.figure.savefig(io.BytesIO())
low, high = first.get_xlim()
labels = [t for t in first.get_xticklabels() if low <= t.get_position()[0] <= high]
boxes = [t.get_window_extent() for t in labels]
{
    'texts': ' '.join(t.get_text() for t in labels),
    'apart': all(a.x1 < b.x0 for a, b in zip(boxes, boxes[1:])),
    'turned': second.get_xticklabels()[0].get_rotation(),
    'years': ' '.join(t.get_text() for t in third.get_xticklabels()),
}"""
    turn = open_analyst(scripted(cell(code), "Done.")).ask("Draw it", "t")
    seen = turn.df.iloc[0]
    assert "-200만" in seen["texts"]
    assert (seen["apart"], seen["turned"], "," in seen["years"]) == (True, 45, False)
    assert len(turn.charts) == 3
    assert Image.open(io.BytesIO(turn.charts[0].read_bytes())).width < 700


def test_a_long_cells_scraps_do_not_crowd_out_its_tables(open_analyst):
    scraps = "; ".join(f"z{n} = {n}" for n in range(12))
    model = scripted(
        cell(f"낮음 = stock.head(2)\n{scraps}\n{{'앞': 낮음, 'b': stock}}"), "Since 1975, yes.", "Fine."
    )
    analyst = open_analyst(model)
    assert analyst.ask("Low?", "t").untraced == []
    analyst.ask("And?", "t")
    assert "낮음: DataFrame, 2 rows" in told(model)
    assert "result_1: dict of tables: '앞', 'b'" in told(model)

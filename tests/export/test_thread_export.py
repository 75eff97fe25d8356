import base64
import json
import shutil

import pandas as pd
import pytest
from langchain_core.tools import tool
from langgraph.prebuilt import ToolRuntime
from markdown_it import MarkdownIt
from scripted import call, scripted
from talking import run

from threadframe import AnalystError, ThreadContext

SUFFIXES = [".md", ".html", ".json", ".ipynb", ".csv", ".xlsx"]
CHART = "stock.plot.bar(x='name', y='qty')"
MARKUP = "<b>굵게</b> ![a](https://example.com/a.png) <img src='https://example.com/b.png'>"
READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def strict_json(path):
    return json.loads(path.read_text("utf-8"), parse_constant=pytest.fail)


@pytest.fixture
def shop(tmp_path, stock):
    (tmp_path / "shop" / "old").mkdir(parents=True)
    stock.to_csv(tmp_path / "shop" / "stock.csv", index=False)
    stock.to_csv(tmp_path / "shop" / "old" / "before.csv", index=False)
    (tmp_path / "shop" / "policy.md").write_text("Order early.")
    return tmp_path / "shop"


def test_every_format_needs_no_model_and_no_source_file(open_analyst, shop, tmp_path, model, command):
    analyst = open_analyst(model, shop)
    run(
        analyst,
        model,
        CHART,
        "stock[stock.qty < 10]",
        question="부족한 상품은?",
        answer="**시계**와 컵입니다.",
    )
    analyst.close()
    shutil.rmtree(shop)
    paths = {suffix: tmp_path / "out" / f"r{suffix}" for suffix in SUFFIXES}
    for path in paths.values():
        command("export", "t", path)
    assert sorted((tmp_path / "out").iterdir()) == sorted(paths.values())

    for page in (READER.render(paths[".md"].read_text("utf-8")), paths[".html"].read_text("utf-8")):
        for part in ("부족한 상품은?", "<strong>시계</strong>", ">A3</td>", "stock.qty &lt; 10", "stock.csv"):
            assert part in page
        assert page.count('src="data:image/png;base64,iVBOR') == 1
    exported = strict_json(paths[".json"])
    assert (exported["format"], exported["version"], exported["thread_id"]) == ("threadframe-thread", 1, "t")
    (turn,) = exported["turns"]
    assert turn["table"]["rows"] == [["A1", "시계", "전자", 3, 30, 3.8], ["A3", "컵", "주방", 8, 10, 4.7]]
    assert base64.b64decode(turn["charts"][0]["png_base64"]).startswith(b"\x89PNG")


def test_markup_in_any_part_of_a_thread_stays_text(open_analyst, tmp_path, model):
    analyst = open_analyst(model, {"stock": pd.DataFrame({MARKUP: [f"a|b\n{MARKUP}"]})})
    code = f"note = '''\n```\n{MARKUP}'''\nstock"
    run(analyst, model, code, question=f"{MARKUP}\n{MARKUP}", answer=f"{MARKUP}\n```\nopen", thread_id=MARKUP)
    run(analyst, model, answer=f"`{MARKUP}`\n\n| a |\n|---|\n| `|` {MARKUP} |", thread_id=MARKUP)
    html, markdown, notebook = (analyst.export(MARKUP, tmp_path / f"r.{s}") for s in ("html", "md", "ipynb"))
    prose = ["".join(c["source"]) for c in strict_json(notebook)["cells"] if c["cell_type"] == "markdown"]
    for page in (
        html.read_text("utf-8"),
        *map(READER.render, [markdown.read_text("utf-8"), "\n\n".join(prose)]),
    ):
        assert "&lt;b&gt;굵게&lt;/b&gt; ![a](https://example.com/a.png)" in page
        assert not any(tag in page for tag in ("<b>", "<img", "<a ", "<script", "<link"))
        assert page.count("<h2>") == 2


@pytest.fixture
def in_markdown(open_analyst, model, tmp_path):
    """An answer as it stands between its turn's heading and footer."""

    def export(answer):
        analyst = open_analyst(model)
        # The question holds the same numbers, so that no warning about them follows the answer.
        run(analyst, model, question=" ".join(answer.split()), answer=answer)
        turn = analyst.export("t", tmp_path / "r.md").read_text("utf-8").partition("\n## ")[2]
        return "\n\n".join(turn.split("\n\n")[1:-1])

    return export


def test_an_answers_own_formatting_survives_in_markdown(in_markdown):
    answer = "3. one\n   - *two*\n4. `a_b`\n\n3~5개, 7~9개\n2*3*4 is $24"
    assert READER.render(in_markdown(answer)).replace("\n", "") == (
        '<ol start="3"><li><p>one</p><ul><li><em>two</em></li></ul></li><li><p><code>a_b</code></p></li></ol>'
        "<p>3~5개, 7~9개<br />2*3*4 is $24</p>"
    )


def test_bold_that_commonmark_cannot_close_leaves_no_stars(in_markdown):
    assert in_markdown("**3개**이고 **5%**입니다") == "**3개**이고 5%입니다"


def test_a_long_table_is_cut_and_says_so(open_analyst, tmp_path, model):
    analyst = open_analyst(model)
    run(analyst, model, "pd.DataFrame({'n': range(1500)})")
    assert "200 of 1,500 rows shown" in analyst.export("t", tmp_path / "r.md").read_text("utf-8")
    assert "1,000 of 1,500 rows shown" in analyst.export("t", tmp_path / "r.html").read_text("utf-8")
    assert len(strict_json(analyst.export("t", tmp_path / "r.json"))["turns"][0]["table"]["rows"]) == 1500


def test_turn_json_is_strict(open_analyst, tmp_path, model):
    values = "[np.nan, np.inf, pd.NaT, pd.Timestamp('2026-01-02'), 2**70, [np.int64(1), np.nan], {1: '가'}]"
    analyst = open_analyst(model)
    run(analyst, model, f"pd.DataFrame({{'v': pd.Series({values}, dtype=object)}})")
    run(analyst, model)
    table, no_table = (
        turn["table"] for turn in strict_json(analyst.export("t", tmp_path / "r.json"))["turns"]
    )
    assert [value for (value,) in table["rows"]] == [
        None,
        "inf",
        None,
        "2026-01-02",
        2**70,
        [1, None],
        {"1": "가"},
    ]
    assert no_table is None


def test_mistakes_are_named_and_leave_no_file(open_analyst, tmp_path, model):
    analyst = open_analyst(model)
    run(analyst, model, "stock.nothing")
    out = tmp_path / "out"
    (out / "folder.md").mkdir(parents=True)
    for thread, name, cause in [
        ("t", "r.pdf", r"\.md, \.html, \.json"),
        ("t", "r", "Cannot tell a format"),
        ("other", "r.md", "no thread 'other'"),
        ("t", "r.csv", "no result"),
        ("t", "r.xlsx", "no result"),
        ("t", "folder.md", "Cannot write"),
        ("t", "a\0.md", "Cannot write"),
    ]:
        with pytest.raises(AnalystError, match=cause):
            analyst.export(thread, out / name)
    with pytest.raises(AnalystError, match="no thread 't'"):
        analyst.export("t", out / "r.md", user_id="someone else")
    with pytest.raises(AnalystError, match=r"\.json"):
        analyst.export_user(None, out / "r.zip")
    assert list(out.iterdir()) == [out / "folder.md"]


def test_a_failed_export_leaves_the_old_file(open_analyst, tmp_path, model):
    analyst = open_analyst(model)
    run(analyst, model, "stock")
    path = analyst.export("t", tmp_path / "out" / "r.xlsx")
    before = path.read_bytes()
    run(analyst, model, "'x' * 40_000")
    with pytest.raises(AnalystError, match="40,000 characters"):
        analyst.export("t", path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_source_file_is_never_overwritten(open_analyst, shop, tmp_path, model):
    analyst = open_analyst(model, shop)
    run(analyst, model, "stock.head(1)")
    (tmp_path / "link.csv").symlink_to(shop / "stock.csv")
    for path in (shop / "stock.csv", shop / "old" / "before.csv", shop / "policy.md", tmp_path / "link.csv"):
        before = path.read_bytes()
        with pytest.raises(AnalystError, match="source files"):
            analyst.export("t", path)
        assert path.read_bytes() == before
    for name in ("r.md", "r.md", "r.json", "r.json", "r.html", "r.html"):
        assert "A1" in analyst.export("t", shop / name).read_text("utf-8")


def test_private_values_show_without_the_files_at_hand(open_analyst, tmp_path, model, command):
    analyst = open_analyst(model, private_columns=["name"])
    run(analyst, model, "stock[['name']]", question="이어폰 재고는?")
    assert "이어폰" in analyst.export("t", tmp_path / "r.csv").read_text("utf-8")
    assert "이어폰 재고는?" in analyst.export_user(None, tmp_path / "me.json").read_text("utf-8")
    command("export", "t", tmp_path / "r.md")
    command("export", "--all", tmp_path / "me.json")
    for path in (tmp_path / "r.md", tmp_path / "me.json"):
        assert "이어폰 재고는?" in path.read_text("utf-8")
    assert "anon_" not in (tmp_path / "r.md").read_text("utf-8")


def test_a_user_gets_all_that_is_stored_about_them_and_nothing_else(open_analyst, tmp_path):
    @tool
    def add_to_cart(item: str, runtime: ToolRuntime[ThreadContext]) -> str:
        """Adds an item."""
        runtime.context.state["cart"] = [item]
        return "Added."

    model = scripted(summary="시계 이야기를 했다.")
    analyst = open_analyst(model, tools=[add_to_cart], budget_tokens=1_600, extract_notes=False)
    analyst.remember("부족", "부족은 10개 미만", user_id="민지")
    model.say(call("remember", key="부족", text="부족은 5개 미만"), call("add_to_cart", item="A1"), "네.")
    analyst.ask("부족은 5개 미만. A1 담아줘", "t", user_id="민지")
    run(analyst, model, "limit = 7", user_id="민지")
    run(analyst, model, "limit = 9", CHART, question="긴 질문 " * 150, user_id="민지")
    run(analyst, model, question="또 긴 질문 " * 100, user_id="민지")
    run(analyst, model, question="Another thread", thread_id="u", user_id="민지")
    run(analyst, model, question="남의 질문", user_id="준호")
    analyst.remember("other", "남의 메모", user_id="준호")

    path = analyst.export_user("민지", tmp_path / "me.json")
    assert "남의" not in path.read_text("utf-8")
    exported = strict_json(path)
    assert (exported["format"], exported["version"], exported["user_id"]) == ("threadframe-user", 1, "민지")
    (note,) = exported["notes"]
    assert (note["text"], note["thread_id"], note["turn"]) == ("부족은 5개 미만", "t", 1)
    assert [old["text"] for old in note["older_wordings"]] == ["부족은 10개 미만"]
    other, thread = exported["threads"]
    assert other["turns"][0]["question"] == "Another thread"
    assert [m["type"] for m in thread["turns"][1]["messages"]] == ["human", "ai", "tool", "ai"]
    assert len(thread["turns"][2]["charts"]) == 1
    assert thread["usage"]["model_calls"] == sum(len(turn["calls"]) for turn in thread["turns"]) > 0
    assert thread["state"]["summary"][-1]["value"]["text"] == "시계 이야기를 했다."
    assert thread["state"]["tool_state"] == [{"turn": 1, "value": {"cart": ["A1"]}}]
    assert thread["state"]["focus"][0]["value"][0]["value"] == "A1"
    assert [v["table"]["rows"] for v in thread["variables"] if v["name"] == "limit"] == [[[7]], [[9]]]

    nobody = strict_json(analyst.export_user("nobody", tmp_path / "nobody.json"))
    assert nobody["threads"] == nobody["notes"] == []


def test_each_turn_is_exported_in_the_language_of_its_question(open_analyst, tmp_path, model):
    analyst = open_analyst(model)
    for question in ("부족한 것은?", "And now?", "지금은?"):
        run(analyst, model, "stock[stock.qty < 10]", question=question, answer="777.")
    for name in ("r.md", "r.html", "r.ipynb"):
        written = analyst.export("t", tmp_path / name).read_text("utf-8")
        assert "질문 3개, " in written
        assert written.count("계산으로 확인되지 않은 숫자: 777") == 2
        assert written.count("No computation supports: 777") == 1

import pandas as pd
import pytest

from threadframe import Notice, Quote, Result, Source, Turn, Usage
from threadframe._display.turn_view import TurnView
from threadframe._notices.notice import Template

MARKUP = "<b>굵게</b>"
REPEATED = Template("test.repeated", "join", en="Rows were repeated.", ko="행이 반복되었습니다.")


def html(answer="Done.", frame=None, **fields):
    results = [Result("result_1", "result_1", lambda: frame)]
    return Turn("q", answer, _load_results=lambda: results, **fields)._repr_html_().partition("</style>")[2]


def test_a_turn_shows_its_parts_with_the_code_folded(tmp_path):
    (tmp_path / "chart.png").write_bytes(b"png")
    page = html(
        "**27개**를 주문하세요.",
        pd.DataFrame({"수량": [3]}),
        code=["stock.qty"],
        charts=[tmp_path / "chart.png", tmp_path / "erased.png"],
        untraced=["27"],
        warnings=[Notice("untraced", "No computation supports: 27"), Notice("join", "Rows were repeated.")],
        sources=[Source("stock.csv", "v1", "stock")],
        usage=Usage(1200, 34, 1000, 2, 0.0021),
    )
    for part in (
        "<strong>27개</strong>",
        '<td class="tf-number">3</td>',
        '"tf-warning">⚠ No computation supports: 27<',
        '"tf-warning">⚠ Rows were repeated.<',
        'src="data:image/png;base64,cG5n"',
        "<details><summary>Code</summary><pre><code>stock.qty</code>",
        "stock.csv · 1,200 tokens in (1,000 cached), 34 out · $0.0021",
    ):
        assert page.count(part) == 1
    assert page.count("<img") == 1


def test_every_text_is_escaped():
    page = html(
        f"{MARKUP} ![a](https://example.com/a.png) [b](https://example.com) <https://example.com>",
        pd.DataFrame({MARKUP: [MARKUP]}, index=pd.Index([MARKUP + "!"], name=MARKUP)),
        code=[MARKUP],
        untraced=[MARKUP],
        warnings=[Notice("kind", MARKUP)],
        sources=[Source(MARKUP, "v")],
    )
    assert page.count("&lt;b&gt;굵게&lt;/b&gt;") == 9
    assert not any(part in page for part in ("<b>", "<img", "href", "src="))


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        ("2*3*4 = 24", "2*3*4 = 24"),
        ("2**3 and 3**2", "2**3 and 3**2"),
        ("3~5개, 7~9개", "3~5개, 7~9개"),
        ("홍*동, 김*수 고객", "홍*동, 김*수 고객"),
        ("*강조*입니다: 홍*동, **김*수**", "<em>강조</em>입니다: 홍*동, <strong>김*수</strong>"),
        ("평균은 **3.8%**입니다", "평균은 <strong>3.8%</strong>입니다"),
        ("**시계(A1)**와 **컵(A3)**은", "<strong>시계(A1)</strong>와 <strong>컵(A3)</strong>은"),
        ("order_date and product_id", "order_date and product_id"),
    ],
)
def test_markdown_does_not_change_what_an_answer_says(answer, shown):
    assert f"<p>{shown}</p>" in html(answer)


def test_a_table_is_cut_as_pandas_cuts_it():
    assert html(frame=pd.DataFrame({"n": range(60)})).count("<td") == 60
    long = pd.DataFrame({"n": range(5000)})
    assert "10 of 5,000 rows shown" in html(frame=long)
    assert ">4,999<" in html(frame=long)
    with pd.option_context("display.max_rows", None, "display.max_columns", 4):
        assert html(frame=long).count("<td") == 5000
        assert "4 of 5,000 columns shown" in html(frame=long.T)
    assert "No rows" in html(frame=long.head(0))


def test_numbers_are_shown_in_full():
    page = html(frame=pd.DataFrame({"n": [12345678901.25, 1 / 3, 0.1 + 0.2, 1e-9, 2e15]}))
    for text in ("12,345,678,901.25", "0.333333", "0.3", "0.000000001", "2,000,000,000,000,000"):
        assert f">{text}<" in page


def test_a_korean_question_gets_korean_captions_but_english_json():
    frame = pd.DataFrame({"n": range(1000)})
    frame.attrs["cut"] = "only the first 1,000 of 5,000 rows are kept"
    turn = Turn(
        "몇 개?",
        "27개",
        code=["stock"],
        subject="시계",
        untraced=["27"],
        warnings=[REPEATED(), Notice("old", "Only English.")],
        quoted=[Quote("500", "note"), Quote("14", "document", "정책.md"), Quote("3", "question")],
        sources=[Source("shop", "v1@2026-11-16T09:30:00")],
        usage=Usage(1200, 34, estimated=True),
        _load_results=lambda: [Result("result_1", "result_1", lambda: frame)],
    )
    page = turn._repr_html_()
    for part in (
        ">대상: 시계<",
        ">⚠ 계산으로 확인되지 않은 숫자: 27<",
        ">⚠ 행이 반복되었습니다.<",
        ">⚠ Only English.<",
        ">(처음 1,000행만 보관되어 있습니다)<",
        ">전체 1,000행 중 10행 표시<",
        "<summary>코드<",
        ">shop (2026-11-16 09:30 조회) · 계산하지 않고 인용한 숫자: 500(출처: 메모); 14(출처: 정책.md) · ",
        " · 입력 1,200토큰, 출력 34토큰 (추정치)<",
    ):
        assert part in page
    assert TurnView(turn).to_json()["warnings"][0] == {"kind": "join", "message": "Rows were repeated."}
    english = TurnView(turn, "en")
    assert english.tables()[0][0] == "(only the first 1,000 of 5,000 rows are kept)"
    assert english.quoted == "Not computed: 500 is from a note; 14 is from 정책.md"


def test_a_table_right_under_a_list_is_a_table():
    assert "</ul>\n<table>" in html("- 하나\n| 가 | 나 |\n|---|---|\n| 1 | 2 |")

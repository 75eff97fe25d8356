"""A report is for a reader who was not in the conversation."""

import re
import zipfile
from dataclasses import replace

import docx
import openpyxl
import pandas as pd
import pypdfium2
import pytest
from scripted import scripted
from talking import run

from threadframe import AnalystError, Notice
from threadframe._api.exports import default_sections, describe_report, read_transcript
from threadframe._export.report.blocks import (
    Chart,
    Heading,
    KeyFigures,
    ListItem,
    Paragraph,
    Table,
    plain_text,
)
from threadframe._keys import ThreadKey
from threadframe._notices.notice import Template
from threadframe._turns import Outline, Section

MISREAD = Template("test.misread", "ambiguous", en="Check {source}.", ko="{source} 파일을 확인해 주세요.")
SALES = pd.DataFrame(
    {
        "코드": ["00003", "00009"],
        "이름": ["<b>시계</b>", "=1+1"],
        "연도": [2025, 2026],
        "매출": [47719200, 1250],
        "비중": [0.99997381, 0.00002619],
    }
)

OCTOBER = pd.DataFrame(
    {
        "코드": ["001", "002", "003"],
        "상품": ["시계", "컵", "펜"],
        "채널": ["쿠팡", "네이버", "자사몰"],
        "금액": [5000, 2000, 1000],
        "수량": [1000, 900, 4],
        "비용": [1, 2, 3],
    }
)
NOVEMBER = OCTOBER.drop(columns="비용").assign(
    채널=["쿠팡", "네이버", "11번가"], 금액=[4000, 6000, 500], 수량=[198, 176, 4]
)


def described(analyst, thread_id, **changes):
    archive = analyst._service.archive
    transcript = replace(read_transcript(archive, ThreadKey.of(thread_id, None)), **changes)
    return describe_report(archive, transcript, None, None)


def texts(report):
    prose = [block for block in report.blocks if isinstance(block, Heading | Paragraph | ListItem)]
    return [block.text if isinstance(block, Heading) else plain_text(block.spans) for block in prose]


def tables(report):
    return [
        [table.headings, *([table.text(value, at) for at, value in enumerate(row)] for row in table.rows())]
        for table in (block.table for block in report.blocks if isinstance(block, Table))
    ]


def key_figures(report):
    (block,) = (block for block in report.blocks if isinstance(block, KeyFigures))
    return [(figure.label, figure.value, figure.comparison) for figure in block.figures]


@pytest.fixture
def analyst(open_analyst, model, tmp_path):
    SALES.to_csv(tmp_path / "매출.csv", index=False)
    analyst = open_analyst(model, tmp_path / "매출.csv", today="2026-11-16")
    ask = {"thread_id": "secret-id"}
    run(analyst, model, "매출.head(1)", question="연습", answer="연습입니다.", **ask)
    chart = "매출.plot.bar(x='연도', y='매출')"
    tables = "{'상품/별': 매출, '상품/별 ': 매출[['연도']]}"
    run(analyst, model, "oops", tables, chart, question="매출은?", answer="1. **시계**가 47,719,200원", **ask)
    run(analyst, model, "매출['매출'].sum()", question="내년은? <script>", answer="88,888원입니다.", **ask)
    return analyst


def test_the_page_has_the_chosen_turns_with_sources_and_warnings_last(analyst, tmp_path):
    page = analyst.report("secret-id", tmp_path / "r.html", turns=[3, 2], title="10월 <마감>").read_text(
        "utf-8"
    )
    order = [
        "<h1>10월 &lt;마감&gt;",
        "2026-11-16 기준",
        "주요 수치",
        "<p>매출 합계</p><strong>47,720,450</strong>",
        "<h2>1. 상품/별</h2>",
        "<strong>시계</strong>",
        "표 1",
        "표 2",
    ]
    order += [
        "data:image/png",
        "<details>",
        "<h2>2. 매출 합계</h2>",
        "출처",
        ">매출.csv</li>",
        "[2] 계산으로 확인되지 않은 숫자: 88,888",
    ]
    places = [page.index(text) for text in order]
    assert places == sorted(places)
    cells = re.findall(r"<td[^>]*>(.*?)</td>", page)
    assert cells[:10] == [
        "00003",
        "&lt;b&gt;시계&lt;/b&gt;",
        "2025",
        "47,719,200",
        "1.0000",
        "00009",
        "=1+1",
        "2026",
        "1,250",
        "2.62e-05",
    ]
    assert "size: A4" in page
    assert not re.search(r"연습|내년은|secret-id|token|oops|<script|https?:|<details open", page)


def test_the_workbook_has_a_formatted_sheet_for_each_table(analyst, tmp_path):
    path = analyst.report("secret-id", tmp_path / "r.xlsx", turns=range(2, 4), title="=마감")
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["요약", "상품 별", "상품 별 (2)"]
    summary = [text for (text,) in book["요약"].values if text]
    assert summary[:4] == ["=마감", "2026-11-16 기준", "주요 수치", "매출 합계: 47,720,450"]
    assert summary[4:6] == ["1. 상품/별", "1. 시계가 47,719,200원"]
    assert summary[-4:] == ["출처", "• 매출.csv", "주의 사항", "• [2] 계산으로 확인되지 않은 숫자: 88,888"]
    sheet = book["상품 별"]
    assert [list(row) for row in sheet.values] == [list(SALES.columns), *SALES.to_numpy().tolist()]
    assert [cell.number_format for cell in sheet[2]] == ["@", "@", "0", "#,##0", "#,##0.0000"]
    assert (sheet.freeze_panes, sheet.column_dimensions["D"].width > len("47,719,200")) == ("A2", True)
    with zipfile.ZipFile(path) as packed:
        assert "xl/media/image1.png" in packed.namelist()
        assert not any(
            re.search(b"<f>|secret-id", packed.read(name)) for name in packed.namelist() if "xml" in name
        )


def test_a_wide_table_goes_on_below_and_a_long_one_says_what_is_left_out(open_analyst, model, tmp_path):
    wide = pd.DataFrame({"name": ["x"] * 250} | {f"month {n}": 47719200 + n for n in range(20)})
    analyst = open_analyst(model, {"wide": wide})
    run(analyst, model, "wide")
    page = analyst.report("t", tmp_path / "r.html").read_text("utf-8")
    parts = [re.findall("<th [^>]*>(.*?)</th>", part) for part in page.split("<table>")[1:]]
    assert len(parts) == 3
    assert {part[0] for part in parts} == {"name"}
    assert [heading for part in parts for heading in part[1:]] == list(wide.columns[1:])
    assert "The first 200 of 250 rows" in page
    assert "<h1>Analysis report</h1>" in page


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("r.ppt", {}, r"one of: \.html, \.xlsx, \.docx, \.pdf"),
        ("r.html", {"turns": [4]}, "no turn 4. Its turns are 1 to 3"),
        ("r.html", {"turns": []}, "list of turn numbers"),
        ("r.html", {"turns": "1"}, "list of turn numbers"),
        ("r.html", {"title": 5}, "title must be text"),
        ("r.html", {"user_id": "other"}, "There is no thread"),
    ],
)
def test_bad_input_writes_nothing(analyst, tmp_path, name, options, cause):
    with pytest.raises(AnalystError, match=cause):
        analyst.report("secret-id", tmp_path / name, **options)
    assert not (tmp_path / name).exists()


def test_a_warning_about_a_file_comes_from_a_turn_that_is_left_out(analyst):
    transcript = read_transcript(analyst._service.archive, ThreadKey.of("secret-id", None))
    first, *rest = transcript.entries
    warnings = (
        MISREAD(source="매출.csv"),
        MISREAD(source="다른.csv"),
        MISREAD(source="매출.csv", kind="changed"),
        Notice("ambiguous", "Stored by an earlier release."),
        Notice("join", "About that turn alone."),
    )
    transcript = replace(transcript, entries=[replace(first, warnings=warnings), *rest])
    assert texts(describe_report(analyst._service.archive, transcript, [2, 3], None))[-3:] == [
        "[1] 매출.csv 파일을 확인해 주세요.",
        "[1] Stored by an earlier release.",
        "[2] 계산으로 확인되지 않은 숫자: 88,888",
    ]


def test_word_and_pdf_have_the_same_report_and_show_markup_as_text(analyst, model, tmp_path):
    markup = '#read("/x") $a$ @b <c> // d'
    run(analyst, model, "1", answer=f"{markup} \x1b\uffff\n```python\nsecret()\n```", thread_id="secret-id")
    pdf = pypdfium2.PdfDocument(analyst.report("secret-id", tmp_path / "r.pdf", title=markup).read_bytes())
    word = docx.Document(analyst.report("secret-id", tmp_path / "r.docx", title=markup))
    printed = " ".join(page.get_textpage().get_text_range() for page in pdf)
    for text in (printed, " ".join(word.element.xpath("//w:t/text()"))):
        order = [
            markup,
            "주요 수치",
            "47,720,450",
            "상품/별",
            "<b>시계</b>",
            "=1+1",
            "\\x1b",
            "출처",
            "88,888",
        ]
        assert re.search(".*".join(map(re.escape, order)), text, re.DOTALL), text
        assert text.count(markup) == 2
        assert not re.search("secret|oops|Error|plot", text)
    images = [each for page in pdf for each in page.get_objects() if isinstance(each, pypdfium2.PdfImage)]
    assert len(images) == len(word.inline_shapes) == 1


def test_a_report_beside_the_data_is_not_read_back_and_may_be_written_again(open_analyst, model, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    SALES.to_csv(folder / "매출.csv", index=False)
    analyst = open_analyst(model, folder)
    run(analyst, model, "매출")
    for suffix in ("html", "xlsx", "docx", "pdf") * 2:
        analyst.report("t", folder / f"closing.{suffix}")
    openpyxl.load_workbook(folder / "closing.xlsx").save(folder / "closing edited.xlsx")
    turn = run(analyst, model, "len(매출)", thread_id="next")
    assert "closing" not in model.last_prompt
    assert [notice for notice in turn.warnings if "closing" in notice.message] == []


def test_headings_name_what_is_measured_and_a_corrected_table_is_left_out(open_analyst, model):
    analyst = open_analyst(model, {"주문": OCTOBER})
    by_channel = "sql('SELECT 채널, sum(금액) FROM 주문 {} GROUP BY 1 ORDER BY 1')"
    run(analyst, model, question="안녕")
    run(analyst, model, by_channel.format("WHERE 수량 > 900"), by_channel.format(""), question="아니야, 그건")
    run(analyst, model, "# 상위 상품\n주문", "# 상위 상품\n주문[['상품']].head(2)", question="왜 떨어졌어?")
    run(analyst, model, "total = 주문.수량.sum()\ntotal", question="몇 개?")
    run(analyst, model, "주문[['코드', '금액']].to_csv('목록.csv', index=False)", question="파일로 줘")
    headings = ["채널별 금액 합계", "상위 상품", "수량 합계", "목록"]
    sections = default_sections(analyst._service.archive, ThreadKey.of("t", None))
    assert [(each.turn, each.heading) for each in sections] == list(enumerate(headings, 2))
    report = described(analyst, "t")
    assert tables(report) == [
        [["채널", "금액 합계"], ["네이버", "2,000"], ["자사몰", "1,000"], ["쿠팡", "5,000"]],
        [["상품"], ["시계"], ["컵"]],
        [["코드", "금액"], ["001", "5,000"], ["002", "2,000"], ["003", "1,000"]],
    ]
    assert key_figures(report) == [("수량 합계", "1,904", "")]
    assert "저장한 파일: 목록.csv" in texts(report)


BARS = "주문.plot.bar(x='상품', y='금액')"
WRONG_BARS = "주문.head(1).plot.bar(x='상품', y='금액')"
LINE = "주문.plot.line(x='상품', y='수량')"


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        ([f"# 매출\n{WRONG_BARS}\n{LINE}\n주문.head(1)", f"# 매출\n{BARS}\n주문"], [2]),
        ([f"# 수량\n{LINE}", f"# 매출\n{WRONG_BARS}", f"# 매출\n{BARS}"], [0, 2]),
        ([f"# 매출\n{WRONG_BARS}\n주문.head(1)", "# 매출\n주문"], []),
        ([f"# 매출\n{BARS}\n{LINE}", "# 매출\n주문"], [0, 1]),
        ([BARS, LINE], [0, 1]),
    ],
    ids=["with its table", "on its own", "not drawn again", "two from one cell", "no titles"],
)
def test_a_corrected_chart_is_left_out_unless_the_outline_names_it(open_analyst, model, cells, shown):
    analyst = open_analyst(model, {"주문": OCTOBER})
    run(analyst, model, *cells, question="그래프로 보여 줘")
    drawn = [path.read_bytes() for path in analyst.history("t")[0].charts]

    def charts(**options):
        return [block.png for block in described(analyst, "t", **options).blocks if isinstance(block, Chart)]

    assert charts() == [drawn[position] for position in shown]
    assert charts(outline=Outline((Section(1, charts=(0,)),))) == drawn[:1]


def test_an_outline_decides_the_order_the_headings_and_what_is_shown(analyst):
    sections = (
        Section(3, commentary="**새** 해설"),
        Section(9),
        Section(2, "연도만", results=("result_2.2",), charts=()),
    )
    report = described(analyst, "secret-id", outline=Outline(sections, "10월 마감"))
    assert report.title == "10월 마감"
    assert texts(report)[:4] == ["주요 수치", "1. 매출 합계", "새 해설", "2. 연도만"]
    assert "88,888" not in " ".join(texts(report))
    assert tables(report) == [[["연도"], ["2025"], ["2026"]]]
    assert not any(isinstance(block, Chart) for block in report.blocks)


def test_a_rerun_stands_beside_last_time_by_label(open_analyst, model):
    then = open_analyst(model, {"주문": OCTOBER}, today="2026-11-16")
    for code in (
        "주문.groupby('채널').금액.sum().sort_values(ascending=False)",
        "주문.금액.sum()",
        "best = 주문.nlargest(1, '금액')[['상품', '금액']]\nbest",
        "주문[주문.상품 == best.상품.iloc[0]].수량.sum()",
        "주문[['금액', '수량']].sort_values('금액')",
        "주문.비용.sum()",
    ):
        run(then, model, code, question="얼마야?", answer="부진했습니다.")
    now = open_analyst(scripted(), {"주문": NOVEMBER}, today="2026-12-16")
    now.rerun("t", "again")

    report = described(now, "again")
    by_channel, best, unlabelled = tables(report)
    assert by_channel == [
        ["채널", "지난번 대비", "금액", "금액 지난번", "금액 증감", "금액 증감률(%)"],
        ["네이버", "", "6,000", "2,000", "+4,000", "+200.0"],
        ["쿠팡", "", "4,000", "5,000", "-1,000", "-20.0"],
        ["11번가", "신규", "500", "", "", ""],
        ["자사몰", "빠짐", "", "1,000", "", ""],
    ]
    assert best[1:] == [["컵", "신규", "6,000", ""], ["시계", "빠짐", "", "5,000"]]
    assert unlabelled[0] == ["금액", "수량"]
    assert key_figures(report) == [
        ("금액 합계", "10,500", "지난번: 8,000\n증감: +2,500 (+31.2%)"),
        ("금액", "6,000", "지난번에는 대상이 달랐습니다. 시계: 5,000"),
        ("수량 합계", "176", "지난번에는 대상이 달랐습니다. 시계 (001): 1,000"),
    ]
    assert any(text.startswith("⚠") and "끝에" not in text for text in texts(report))
    assert not re.search("Error|부진", " ".join(texts(report)))

    now.erase("t")
    report = described(now, "again")
    assert tables(report)[0][0] == ["채널", "금액"]
    assert "지난번" not in report.date_line + str(key_figures(report))

"""A report is for a reader who was not in the conversation."""

import re
import zipfile
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
from talking import run

from threadframe import AnalystError, Notice
from threadframe._api.exports import read_transcript
from threadframe._export.report import Report
from threadframe._keys import ThreadKey
from threadframe._notices.notice import Template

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
        "1. 매출은?",
        "<strong>시계</strong>",
        "표 1. 상품/별",
        "표 2.",
    ]
    order += [
        "data:image/png",
        "<details>",
        "2. 내년은? &lt;script&gt;",
        "출처",
        "<li>매출.csv",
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
    assert not re.search(r"연습|secret-id|token|oops|<script|https?:|<details open", page)


def test_the_workbook_has_a_formatted_sheet_for_each_table(analyst, tmp_path):
    path = analyst.report("secret-id", tmp_path / "r.xlsx", turns=range(2, 4), title="=마감")
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["요약", "상품 별", "상품 별 (2)"]
    summary = [text for (text,) in book["요약"].values if text]
    assert summary[:4] == ["=마감", "2026-11-16 기준", "1. 매출은?", "1. 시계가 47,719,200원"]
    assert summary[-4:] == ["출처", "매출.csv", "주의 사항", "[2] 계산으로 확인되지 않은 숫자: 88,888"]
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
        ("r.pdf", {}, r"one of: \.html, \.xlsx"),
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
    assert [warnings for _, warnings in Report(transcript, {2, 3}, None).turns()] == [
        ["매출.csv 파일을 확인해 주세요.", "Stored by an earlier release."],
        ["계산으로 확인되지 않은 숫자: 88,888"],
    ]

"""Checks that need private names, since they would be too slow through a turn."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from threadframe import AnalystError, Turn
from threadframe._display.spreadsheets import EXCEL_COLUMNS, WorkbookWriter, render_table_csv
from threadframe._display.turn_view import TurnView
from threadframe._export import thread_markdown

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = ["`", "```", "\n", "\n\n", " ", "    ", "\\", "|", "> ", "- ", "1. ", "#", "*", "_", "~~~", "가"]
PIECES += ["<img src=x>", "![a](x)", "![a]", "[a]: x", "|-|", "&lt;", "!", "[", "]", "(x)", "\r"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_no_answer_becomes_an_image_a_link_or_html_in_markdown(answer):
    tokens = READER.parse(thread_markdown.render_answer(TurnView(Turn("q", answer))) + "\n\n## next")
    kinds = {each.type for token in tokens for each in [token, *(token.children or [])]}
    assert not kinds & {"image", "link_open", "html_inline", "html_block"}
    assert tokens[-2].content == "next"


@given(st.lists(st.text('=+-@ \t\r\n",;가1a', min_size=1), min_size=1, max_size=5))
def test_csv_text_comes_back_with_at_most_a_guarding_quote(texts):
    written = "".join(render_table_csv(pd.DataFrame({"a": texts}))).removeprefix("\ufeff")
    read = [field for (field,) in csv.reader(io.StringIO(written, newline=""))][1:]
    assert [field.removeprefix("'") for field in read] == texts
    assert not any(field.lstrip().startswith(("=", "+", "@")) for field in read)


def test_more_columns_than_excel_holds_are_refused_rather_than_cut():
    with pytest.raises(AnalystError, match=r"16,385 columns.*\.csv"):
        WorkbookWriter().add_sheet("a").add_table(pd.DataFrame(np.zeros((1, EXCEL_COLUMNS + 1))))

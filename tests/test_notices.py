"""Notices are data, and each has a sentence in both languages."""

import json
import re
from string import Formatter

import pytest

from threadframe import AnalystError, Notice
from threadframe._notices.notice import (
    Template,
    all_templates,
    map_notice_text,
    notice_from_json,
    notice_to_json,
    reworded,
)
from threadframe._storage.entries import dump_record, load_record

TEMPLATES = list(all_templates().values())
SKIPPED = Template(
    "test.skipped",
    "read",
    en="Column {column}: skipped {count:cell} (row {rows:2}), such as {example!r}.",
    ko="{column} 열: {example!r} 같은 셀 {count}개(행 번호 {rows:2})를 건너뛰었습니다.",
    setting="types",
)
IN_FILE = Template("test.in_file", "", en="{source}: {cause}", ko="{source}: {cause}")


@pytest.fixture
def notice():
    inner = SKIPPED(column="금액", count=1200, rows=[3, 4, 1500], example="미정 {x}")
    return IN_FILE.around(inner, source="매출.csv")


def test_a_sentence_is_made_from_the_fields_in_either_language(notice):
    assert (
        notice.message
        == "매출.csv: Column 금액: skipped 1,200 cells (row 3, 4 and 1 more), such as '미정 {x}'."
    )
    assert (
        notice.text("ko")
        == "매출.csv: 금액 열: '미정 {x}' 같은 셀 1,200개(행 번호 3, 4 외 1개)를 건너뛰었습니다."
    )
    assert (notice.kind, notice.column, notice.setting) == ("read", "금액", "types")
    assert reworded(notice, source="b.csv").message.startswith("b.csv: Column")


def test_an_error_has_both_languages(notice):
    error = AnalystError(notice)
    assert (str(error), error.text("ko")) == (notice.message, notice.text("ko"))
    assert AnalystError("Only English.").text("ko") == "Only English."


def test_a_notice_survives_the_store_and_a_cache(notice):
    stored = json.loads(json.dumps(dump_record(Notice, notice, brief=True)))
    cached = json.loads(json.dumps(notice_to_json(notice)))
    for again in (load_record(Notice, stored), notice_from_json(cached)):
        assert (again.text("ko"), again.details["cause"].rows) == (notice.text("ko"), (3, 4, 1500))


@pytest.mark.parametrize("template", ["", "gone", SKIPPED.name])
def test_a_notice_from_another_release_keeps_its_message(template):
    stored = load_record(Notice, {"kind": "join", "message": "Old words.", "template": template})
    assert stored.text("ko") == map_notice_text(stored, str).message == "Old words."


def test_a_private_value_is_replaced_before_it_is_cut():
    address = "a.rather.long.name.for.an.address@example.com"
    notice = SKIPPED(column=address, count=1, rows=[2], example=address)
    masked = map_notice_text(notice, lambda text: text.replace(address, "anon"))
    assert "rather" in notice.message
    assert "rather" not in json.dumps(notice_to_json(masked))


def test_every_template_has_korean_with_the_same_fields():
    def fields(wording):
        return {name for _, name, _, _ in Formatter().parse(wording) if name}

    def has_words(wording):
        return any(re.search("[a-z]{3}", literal) for literal, *_ in Formatter().parse(wording))

    for template in [*TEMPLATES, SKIPPED]:
        english, korean = template.wording["en"], template.wording["ko"]
        assert fields(english) == fields(korean), template.name
        assert re.search("[가-힣]", korean) or not has_words(english), template.name

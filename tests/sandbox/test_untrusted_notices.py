"""The host makes each notice of a reply again, and believes nothing that it cannot check."""

import json

import pytest

from threadframe._notices import cells
from threadframe._notices.notice import Template, notice_to_json
from threadframe._sandbox.codec.untrusted import MAX_TEXT_CHARS, read_notice

FOREIGN = Template("test.foreign", "join", en="Hello.", ko="안녕하십니까.")
KEYS = (cells.NAME(name="지역"), cells.OR_NAME(name="종류"))


def sent(notice, **changes):
    return json.loads(json.dumps(notice_to_json(notice))) | changes


def crashed(cause):
    return {"template": cells.CRASHED.name, "details": {"cause": cause}}


def nested(depth):
    return crashed(nested(depth - 1) if depth > 1 else "x")


def test_the_message_and_kind_come_from_the_template():
    notice = cells.BLANK_KEYS_LEFT_OUT(method="groupby", keys=KEYS, count=2, total=1200)
    read = read_notice(sent(notice, message="Something else.", kind="error", setting="model"))
    assert vars(read) == vars(notice)
    assert "2 of 1,200 rows, in which 지역 or 종류 is blank" in read.message
    assert "1,200행 중 지역 또는 종류 값이" in read.text("ko")


def test_text_is_escaped_and_cut():
    notice = read_notice(sent(cells.VARIABLE_NOT_SAVED(name="\x1b컵\0", reason="가" * 100_000)))
    assert notice.message.startswith(r"The variable \x1b컵\x00 could not")
    assert max(len(notice.message), len(notice.text("ko"))) < MAX_TEXT_CHARS + 100


@pytest.mark.parametrize(
    "fields",
    [
        ["join", "Old words."],
        {"kind": "join", "message": "No template."},
        sent(FOREIGN()),
        sent(cells.CANCELLED()),
        sent(cells.THE_KEY()),
        sent(cells.NO_KOREAN_FONT(), column=["a"]),
        sent(cells.NO_KOREAN_FONT(), count="1"),
        sent(cells.NO_KOREAN_FONT(), details={"kind": "error"}),
        sent(cells.CRASHED(cause="x"), details={}),
        crashed(sent(FOREIGN())),
        crashed(1.5),
        crashed(None),
        crashed(10**30),
        crashed(["text"]),
        crashed([crashed([crashed("x")] * 20)] * 20),
        nested(7),
    ],
)
def test_a_notice_that_a_worker_would_not_make_is_refused(fields):
    with pytest.raises(ValueError, match="notice"):
        read_notice(fields)

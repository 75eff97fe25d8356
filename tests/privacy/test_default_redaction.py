"""With nothing set, a remote model is sent no contact detail, and the user loses nothing by it."""

import logging
import re
import shutil

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from frontends.command_line import opened_shell
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.tools import tool
from privacy.people import DETAILS, FILE, NAMES, PEOPLE, leaks
from privacy.test_gates import PARTS
from scripted import call, cell, scripted
from stored import home_bytes

from threadframe._privacy.pseudonym_format import pseudonym_array, pseudonym_of
from threadframe._privacy.redaction import MAYBE_SENSITIVE_PATTERN, find_sensitive
from threadframe._settings import read_settings

DATA = {"people": PEOPLE}


def first_pseudonym(messages):
    return re.findall(r"anon_\w{12}", messages[-1].text.rpartition("</context>")[2])[0]


def test_the_model_gets_pseudonyms_and_the_user_real_values(open_analyst, home, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    model = scripted(cell("people.to_excel('명단.xlsx', index=False)\npeople"))
    model.say(lambda messages: f"{first_pseudonym(messages)}로 보내세요.")
    analyst = open_analyst(model, DATA)
    turn = analyst.ask("고객 보여 줘", "t")

    assert leaks(model.everything_sent) == leaks(home_bytes(home)) == []
    assert "hidden from the model: people.email, people.phone" in caplog.text
    assert (turn.answer, turn.warnings) == (f"{PEOPLE.email[0]}로 보내세요.", [])
    pd.testing.assert_frame_equal(turn.df, PEOPLE)
    assert openpyxl.load_workbook(turn.files[0]).active["C3"].value == PEOPLE.phone[1]
    assert leaks(analyst.report("t", tmp_path / "r.html").read_text("utf-8")) == DETAILS


@pytest.mark.parametrize("how", ["argument", "variable"])
def test_it_can_be_switched_off(open_analyst, monkeypatch, how):
    if how == "variable":
        monkeypatch.setenv("THREADFRAME_REDACT", "0")
    model = scripted(cell("people"), "Done.")
    open_analyst(model, DATA, **({"redact": False} if how == "argument" else {})).ask("Show", "t")
    assert leaks(model.everything_sent) == DETAILS


def test_it_follows_the_model_unless_it_is_set():
    on = [read_settings(redact=r).privacy(remote=far).redact for r in (None, True) for far in (True, False)]
    assert on == [True, False, True, True]


def test_the_terminal_names_the_hidden_columns_and_has_a_switch(tmp_path, monkeypatch, capsys):
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        shell.script("people", "Done.")
        shown = shell("ask", f"Is {PEOPLE.email[1]} here?", "--data", FILE)
        assert "hidden from the model: people.email, people.phone" in " ".join(shown.err.split())
        assert leaks(str(shell.server.requests)) == []
        assert PEOPLE.email[1] in shell("threads", "--json").json[0]["title"]
        shell.script("people", "Done.")
        assert "hidden" not in shell("ask", "Show", "--data", FILE, "--no-redact").err
        assert leaks(str(shell.server.requests)) == DETAILS


@pytest.mark.parametrize("typed", ["VEXLEY@marrick.example", "01099031186", "010 9903 1186"])
def test_a_detail_finds_its_row_however_it_is_typed(open_analyst, typed):
    model = scripted(
        lambda m: cell(f"people[(people == {first_pseudonym(m)!r}).any(axis=1)].spent.sum()"), "20"
    )
    assert open_analyst(model, DATA).ask(f"{typed}은 얼마 샀어?", "t").df.iloc[0, 0] == 20
    assert typed not in model.everything_sent


def test_a_detail_in_no_table_is_hidden_and_still_there_after_a_restart(open_analyst, home, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    shutil.copy(FILE, shop)
    (shop / "거래처.md").write_text("거래처 전화는 02-7741-3308입니다.", "utf-8")
    question = "boss@kjell.example에게 보낼 거야. 거래처 전화는?"

    def answer(messages):
        return re.search(r"전화는 (anon_\w{12})", "".join(m.text for m in messages))[1] + "입니다."

    model = scripted(answer)
    with open_analyst(model, shop) as analyst:
        analyst.remember("사장님", "연락처는 010-3377-8812")
        analyst.ask(question, "t")
    pieces = ["boss@", "7741-3", "3377-8"]
    assert leaks(model.everything_sent, pieces) == leaks(home_bytes(home), pieces) == []

    later = open_analyst(scripted(), redact=False)
    (turn,) = later.history("t")
    assert (turn.question, turn.answer) == (question, "02-7741-3308입니다.")
    assert [note.text for note in later.notes()] == ["연락처는 010-3377-8812"]
    assert [turn.number for turn in later.recall("boss@kjell.example", "t")] == [1]


def test_a_developers_tool_gets_the_real_address_but_no_private_name(open_analyst):
    got = []

    @tool
    def send(to: str, name: str) -> str:
        """Sends a mail."""
        got.extend([to, name])
        return f"Sent to {to}, with a copy to audit@kjell.example."

    def use_it(messages):
        name, address = re.findall(r"anon_\w{12}", messages[-1].text)[:2]
        return call("send", to=address, name=name)

    model = scripted(cell("people.head(1)"), use_it, "Sent.")
    open_analyst(model, DATA, tools=[send], private_columns=["name"]).ask("Mail the first", "t")
    assert (got[0], got[1][:5]) == (PEOPLE.email[0], "anon_")
    assert leaks(model.everything_sent, [*DETAILS, "audit@"]) == []


def test_like_searches_the_real_text_and_a_cut_is_refused(open_analyst):
    like = "sql(\"SELECT count(*) FROM people WHERE lower(email) LIKE '%.example' AND phone LIKE '%6%'\")"
    model = scripted(cell(like), "Done.", cell("sql('SELECT left(email, 9) FROM people')"), "Done.")
    analyst = open_analyst(model, DATA)
    counted = analyst.ask("How many?", "t")
    assert (counted.df.iloc[0, 0], counted.warnings) == (2, [])
    assert analyst.ask("And cut?", "t").df is None
    assert "search it with LIKE" in model.last_prompt
    assert leaks(model.everything_sent) == []


def test_numbers_are_hidden_by_their_columns_name_and_amounts_and_ids_are_not(open_analyst):
    table = pd.DataFrame(
        {
            "휴대폰 번호": [1048217735, 1099031186],
            "Tel": ["2025550143", "none"],
            "mobile": [1048200000, 1099000000],
            "ratio": [float("inf"), 2e6],
            "카드": [152340121, 148120343],
            "연락처": [1048217735, 27741330],
            "phone": pd.Series([1033334444, "2025550143"], dtype=object),
            "order_no": [9001011234567, 1234567890123],
            "visitor": ["anon_abcdefghijkl", "anon_mnopqrstuvwx"],
        }
    )
    model = scripted(cell("t"), "Done.", cell("t[t.order_no == 9001011234567].mobile.sum()"), "Done.")
    analyst = open_analyst(model, {"t": table})
    pd.testing.assert_frame_equal(analyst.ask("Show", "t").df, table)
    assert analyst.ask("What of 9001011234567, or 010-4821-7735?", "t").df.iloc[0, 0] == 1048200000
    assert (
        leaks(model.everything_sent, ["48217735", "4821-7735", "99031186", "5550143", "27741330", "3333444"])
        == []
    )
    assert "152340121" in model.everything_sent


@pytest.mark.parametrize(
    "numbers", [["0299991234", "0299995678", "0288880000"], [48217735, 99031186, 55126049]]
)
def test_a_join_on_a_hidden_number_holds_whatever_the_other_column_is_called(open_analyst, numbers):
    data = {
        "people": pd.DataFrame({"전화번호": numbers[:2]}),
        "calls": pd.DataFrame({"caller": [*numbers, numbers[0]], "minutes": [1, 2, 4, 8]}),
    }
    model = scripted(
        cell("calls.merge(people, left_on='caller', right_on='전화번호').minutes.sum()"), "Done."
    )
    assert open_analyst(model, data).ask("몇 분?", "t").df.iloc[0, 0] == 11


@pytest.mark.parametrize(
    ("code", "right"),
    [
        ("sql(\"WITH c AS (SELECT email AS e FROM p) SELECT count(*) FROM c WHERE e LIKE '%gmail%'\")", 2),
        ("sql(\"SELECT count(*) FROM p WHERE ends_with(email, 'gmail.com')\")", 2),
        ("sql('SELECT count(DISTINCT lower(email)) FROM p')", 2),
        ("sql('SELECT upper(email) FROM p ORDER BY 1')", "A@GMAIL.COM"),
        ("p.review.str.contains('배송').sum()", 2),
        (
            "sql(\"SELECT left(review, 2) FROM p WHERE review LIKE '%배송%' LIMIT 1\")",
            "배송",
        ),
    ],
)
def test_work_on_hidden_text_gives_the_right_figure(open_analyst, code, right):
    table = {
        "email": ["a@gmail.com", "A@gmail.com", "b@naver.com"],
        "review": ["배송 빨라요", "배송 문의 010-4821-7735", "좋아요"],
    }
    turn = open_analyst(scripted(cell(code), "Done."), {"p": pd.DataFrame(table)}).ask("How many?", "t")
    assert (turn.df.iloc[0, 0], turn.warnings) == (right, [])


def test_a_join_holds_when_the_file_that_names_the_numbers_comes_later(open_analyst, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    (shop / "calls.csv").write_text("caller,clerk,minutes\n0299991234,팽퓨름,7\n", "utf-8")
    analyst = open_analyst(model := scripted(), shop, private_columns=["clerk"])
    (shop / "people.csv").write_text("전화번호,grade\n0299991234,1\n", "utf-8")
    model.say(cell("calls.merge(people, left_on='caller', right_on='전화번호').minutes.sum()"), "Done.")
    assert analyst.ask("몇 분?", "t").df.iloc[0, 0] == 7


def test_a_number_that_another_column_gave_away_is_hidden_in_a_search_too(open_analyst):
    data = {
        "people": pd.DataFrame({"전화번호": ["0299991234"]}),
        "calls": pd.DataFrame({"caller": ["0299991234"], "mail": [PEOPLE.email[0]]}),
    }
    code = """found = sql("SELECT caller FROM calls WHERE mail LIKE '%wyvern%'")
print(found.caller[0][4:])
found"""
    model = scripted(cell(code), "Done.")
    assert open_analyst(model, data).ask("누구?", "t").df.iloc[0, 0] == "0299991234"
    assert "991234" not in model.everything_sent


def test_a_search_of_pseudonyms_in_pandas_gives_no_figure_and_says_what_to_write(open_analyst):
    model = scripted(cell("mails = people.email\nmails.str.contains('wyvern').sum()"), "Sorry.")
    assert open_analyst(model, DATA).ask("How many?", "t").df is None
    assert "LIKE searches the real text" in model.last_prompt


def test_a_rerun_of_an_unredacted_thread_runs_as_it_did(open_analyst):
    model = scripted(cell("people.email.str.contains('wyvern').sum()"), "Done.")
    open_analyst(model, DATA, redact=False).ask("How many?", "t")
    assert open_analyst(model, DATA).rerun("t", "again")[0].df.iloc[0, 0] == 2


def test_one_users_spelling_does_not_replace_anothers(open_analyst):
    analyst = open_analyst(scripted("Hi.", "Hi."))
    for user, typed in enumerate(["Boss.KIM@kjell.example", "boss.kim@kjell.example"]):
        assert analyst.ask(typed, "t", user_id=user).question == typed


def test_a_large_file_keeps_its_copies_and_they_go_with_it(open_analyst, tmp_path, home, caplog):
    caplog.set_level(logging.INFO)
    rows = range(110_000)
    table = pd.DataFrame(
        {"메일": [f"zqorn{n}@wyvern.example" for n in rows], "n": rows, "메모": "가나다라" * 4}
    )
    table.loc[7, "메모"] = "부재 시 010-4821-7735"
    table.to_csv(file := tmp_path / "large.csv", index=False)
    open_analyst(scripted("Hi."), file).ask("Hello", "first")
    assert "hidden from the model: large.메일" in caplog.text
    copies = {path: path.stat().st_mtime_ns for path in home.glob("*/*.table")}
    assert {path.parent.name for path in copies} == {"tables", "masks"}

    model = scripted(cell("large.head(8)"), "Done.", "Yes.")
    analyst = open_analyst(model, file)
    pd.testing.assert_frame_equal(analyst.ask("Show", "t").df, table.head(8))
    assert leaks(model.everything_sent) == []
    assert {path: path.stat().st_mtime_ns for path in copies} == copies
    model.say("Yes.")
    analyst.ask("zqorn59999@wyvern.example은 있어?", "t")
    assert re.search(r"anon_\w{12}.*메일|메일.*anon_\w{12}", model.requests[-1][-1].text)
    file.write_text("n\n1\n")
    analyst.ask("New?", "t")
    assert list(home.glob("*/*.table")) == []


def test_a_thread_from_before_carries_on_with_its_variables_and_sends_no_detail(open_analyst, home):
    home.mkdir()
    shutil.copy(FILE.with_name("threadframe.sqlite"), home)
    code = """print([e[:5] for e in best.email])
best.merge(people[['email']]).assign(again=lambda t: t.email.map(by_mail))"""
    model = scripted(cell(code), "Done.", cell("result_1.spent.sum()"), "Done.")
    analyst = open_analyst(model, DATA)

    found = analyst.ask("Join them", "plain").df
    assert (list(found.email), list(found.again)) == (list(PEOPLE.email[:2]), [30, 20])
    assert open_analyst(model, DATA).ask("And the sum?", "plain").df.iloc[0, 0] == 50
    assert "Compute it again" not in model.everything_sent
    assert leaks(model.everything_sent, NAMES) == NAMES[:2]
    assert leaks(model.everything_sent) == []
    assert [turn.number for turn in analyst.recall(PEOPLE.email[0], "plain")][:1] == [1]


@settings(max_examples=1_500)
@given(
    text=st.lists(st.sampled_from([*PARTS.split("|"), "TEL", "-", "9001011234567"]), max_size=8).map("".join)
)
def test_the_quick_test_of_a_column_passes_every_text_that_holds_a_detail(text):
    assert pc.match_substring_regex(pa.array([text]), MAYBE_SENSITIVE_PATTERN)[
        0
    ].as_py() or not find_sensitive(text)


@given(texts=st.lists(st.text()), key=st.binary(min_size=1, max_size=32))
def test_a_column_gets_the_same_pseudonyms_as_its_values_one_by_one(texts, key):
    together = pseudonym_array(key, [text.encode() for text in texts])
    assert together.to_pylist() == [pseudonym_of(key, text) for text in texts]

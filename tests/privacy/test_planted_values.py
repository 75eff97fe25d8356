"""Private values are planted wherever text can come from, and looked for in every request and stored byte."""

import re
import tempfile
import unicodedata
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.tools import tool
from scripted import call, cell, scripted
from stored import home_bytes

from threadframe import Analyst

# The telling parts of each name occur nowhere else, so even a piece of one is a leak.
GIVEN = ["Zelda", "Quinjo", "Xiomära", "Vexley"]
FAMILY = ["O'Marrick", "Wyvern-Kjell", "Quimby", "van Zqorn"]
names = st.one_of(
    st.tuples(st.sampled_from(GIVEN), st.sampled_from(FAMILY)).map(" ".join),
    st.tuples(st.sampled_from("탁팽옹"), st.sampled_from(["햇솔", "퓨름", "깃별"])).map("".join),
)
SPELLINGS = {
    "as it is": str,
    "capitals": str.upper,
    "curly": lambda name: name.replace("'", "’"),
    "two spaces": lambda name: name.replace(" ", "  "),
    "a broken line": lambda name: name.replace(" ", "\n"),
    "decomposed": lambda name: unicodedata.normalize("NFD", name),
    "no accents": lambda name: name.replace("ä", "a"),
    "respaced": lambda name: f"{name[0]} {name[1:]}" if len(name) == 3 else name.replace("-", " "),
    "underscores": lambda name: name.replace(" ", "_"),
}
EMAIL, BORN = "zqorn.kjell@wyvern.example", "03/04/1985"
EVERYTHING = """
for name, table in tables.items():
    print(name, table.to_string(), table.T.to_dict())
    table.to_csv(f'{name}.csv')
kept = dict(tables)
kept"""


def pieces_of(name):
    words = re.findall(r"\w{4,}", name) or [name[1:]]
    return [*(word[:4] for word in words if word != "Vexley"), "zqorn.k", "wyvern.ex", "1985"]


def plant(folder, name):
    folder.mkdir()
    people = (
        f"명단 ({name}, {EMAIL})\n\nname,born,spent\n{name},{BORN},5\nAnn Other,05/06/1990,7\n* {name} 확인\n"
    )
    (folder / "people.csv").write_text(people, "utf-8")
    (folder / f"{name}.csv").write_text(f"note,{name}\n{'x' * 30} {name} {EMAIL},1\nplain,2\n", "utf-8")
    (folder / f"{EMAIL}.csv").write_text(f"day,pay\n01/02/2026,5\n{'y' * 33} {name},7,8\n", "utf-8")
    (folder / f"broken {name}.xlsx").write_bytes(b"PK\x03\x04")
    (folder / f"memo {name}.md").write_text(f"# {name}\nWrite to {EMAIL} about {name}.", "utf-8")
    (folder / "threadframe.toml").write_text(
        f'[files."people.csv"]\ndescriptions = {{spent = "By {name}, {EMAIL}"}}', "utf-8"
    )
    book = openpyxl.Workbook()
    book.active.title = name
    for sheet, header in ((book.active, "hours"), (book.create_sheet("plain"), "days")):
        for row in ([f"(단위: 원, {name})"], ["task", header], ["a", 1], ["b", 2]):
            sheet.append(row)
    book.save(folder / "work.xlsx")


@settings(max_examples=5)
@given(name=names, spelling=st.sampled_from(sorted(SPELLINGS)))
@example(name="Xiomära O'Marrick", spelling="curly")
@example(name="탁햇솔", spelling="respaced")
def test_no_request_and_no_stored_byte_holds_a_planted_value(name, spelling):
    @tool
    def look_up() -> str:
        """Fails."""
        raise ValueError(f"No record of {name} at {EMAIL}")

    typed = SPELLINGS[spelling](name)
    with tempfile.TemporaryDirectory() as temporary:
        folder, home = Path(temporary, "shop"), Path(temporary, "home")
        plant(folder, name)
        model = scripted(script=lambda _: "Done.")
        guards = {"private_columns": ["people.name", "born"], "redact": True}
        options = {"instructions": f"{typed} is the owner.", "tools": [look_up], "budget_tokens": 4_000}
        with Analyst(folder, model=model, home=home, **options, **guards) as analyst:
            analyst.remember(typed, f"{typed} was born on 1985년 3월 4일")
            model.say(
                cell(EVERYTHING), cell("int(people.name[0])"), cell("nothing"), call("look_up"), "Done."
            )
            turn = analyst.ask(f"What of {typed}, born {BORN} or 1985.3.4, at {EMAIL}?", "t")
            model.say(call("read_document", name="nothing"), call("recall", query=typed), "Done.")
            (folder / f"new {name}.csv").write_text("a,b\n1,2\n")
            analyst.ask(f"{typed} 메모", "other")
            for _ in range(6):
                analyst.ask(f"Remember that {typed} likes tea. " + "And so on. " * 120, "t")
            analyst.rerun("t", "again", turns=[1])

            assert {f"{name}.csv", "work.xlsx"} <= {source.name for source in turn.sources}
            assert any(name in result.df.to_string() for result in turn.results)
        stored = home_bytes(home)
    assert model.summary_requests
    assert model.note_requests
    for text in (model.everything_sent, stored.decode(errors="replace")):
        # The search index holds a pseudonym's letters by themselves, and they may spell anything.
        text = re.sub("|".join(set(re.findall(r"(?<=anon_)[a-z2-7]{12}", text))), "x" * 12, text)
        text = unicodedata.normalize(
            "NFC", re.sub(r"anon_\w{12}|\b[0-9a-f]{9,}\b|[0-9a-f]{16,}|\d{6,}|_tokens.:\d+", "", text)
        ).lower()
        leaks = [
            text[max(0, at - 60) : at + 40]
            for piece in pieces_of(name)
            if (at := text.find(piece.lower())) >= 0
        ]
        assert leaks == []


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", ["Xiomära O'Marrick", "Zelda Wyvern-Kjell", "탁햇솔"])
def test_each_spelling_is_the_same_person(open_analyst, name, spelling):
    model = scripted("Hi.", "Hi.")
    analyst = open_analyst(model, {"people": pd.DataFrame({"name": [name, "Ann"]})}, private_columns=["name"])
    analyst.ask(f"About {name}, please", "a")
    assert analyst.ask(f"About {SPELLINGS[spelling](name)}, please", "b").question == f"About {name}, please"
    assert model.requests[0][-1].text == model.requests[1][-1].text


def test_results_from_before_a_guard_are_withheld_since_no_gate_knows_a_piece_of_a_value(open_analyst):
    people = pd.DataFrame({"name": [f"Quinjo{n} Vexley" for n in range(12)], "k": 1, "mail": EMAIL})
    codes = [
        "wide = people.pivot(index='k', columns='name', values='mail')\nwide",
        "people.name.str[:6], people.mail.str[:9]",
    ]
    for guard, leak in (({"private_columns": ["name"]}, "Quinjo"), ({"redact": True}, "zqorn")):
        earlier = scripted(*map(cell, codes), "Done.")
        open_analyst(earlier, {"people": people}, redact=False).ask("Pivot it", leak)
        model = scripted(cell("wide"), cell("fresh = 1"), "Done.", cell("fresh"), "Done.")
        analyst = open_analyst(model, {"people": people}, **guard)
        analyst.ask("Again", leak)
        assert analyst.ask("And?", leak).df.iloc[0, 0] == 1
        assert leak not in model.everything_sent
        assert "Compute it again" in model.last_prompt
        assert analyst.history(leak)[0].results[0].df.shape == (1, 12)


def test_with_redact_a_detail_that_a_cell_builds_is_not_stored(open_analyst, home):
    people = pd.DataFrame({"user": ["zqorn"] * 30_000, "host": "wyvern.example"})
    code = """
built = people.assign(mail=people.user + '@' + people.host)
one = {'to': [built.mail[0]]}
import collections
counted = collections.Counter(built.mail)
plain = people.head(2)
built.head(1).to_csv('a.csv'); built.head(1).to_excel('a.xlsx')
built.set_index('mail').user"""
    model = scripted(cell(code), "Done.", cell("one['to'][0], built.mail[1], len(plain)"), "Done.")
    analyst = open_analyst(model, {"people": people}, redact=True)
    turn = analyst.ask("Make addresses", "t")
    assert set(turn.df.index) == {"[email]"}
    assert [notice.kind for notice in turn.warnings] == ["masked", "masked"]
    assert "counted was not saved" in model.last_prompt
    assert "[email]" in turn.files[0].read_text("utf-8")
    assert openpyxl.load_workbook(turn.files[1]).active["C2"].value == "[email]"
    assert list(analyst.ask("Show", "t").df["value"]) == ["[email]", "[email]", 2]
    analyst.close()
    assert b"zqorn@" not in home_bytes(home)
    assert b"wyvern.example" in home_bytes(home)


@pytest.mark.parametrize("guard", [{"redact": True}, {"private_columns": ["메일"]}])
def test_a_search_inside_a_masked_column_is_not_taken_for_an_answer(open_analyst, guard):
    people = pd.DataFrame({"메일": ["a@gmail.com", "b@gmail.com", "c@naver.com"], "지역": ["서울"] * 3})
    model = scripted(cell("people['메일'].str.endswith('gmail.com').sum()"), "0명입니다.")
    model.say(cell("people['메일'].nunique()\npeople['지역'].str.len().sum()"), "Done.")
    analyst = open_analyst(model, {"people": people}, **guard)
    assert [notice.kind for notice in analyst.ask("지메일은 몇 명?", "t").warnings] == ["masked"]
    assert re.search("mask the personal details in '메일'|'메일' str \\(private", model.requests[0][0].text)
    assert "The column 메일 is masked" in model.last_prompt
    assert analyst.ask("모두 몇 명?", "t").warnings == []


def test_redacted_names_stay_apart_and_code_keeps_its_quotes(open_analyst):
    code = """
parts = {user+'@example.net': part for user, part in people.groupby('user')}
with pd.ExcelWriter('all.xlsx') as writer:
    for name, part in parts.items():
        part.to_excel(writer, sheet_name=name)
        part.to_csv(f'{name}.csv')
parts"""
    data = {"people": pd.DataFrame({"user": ["a", "b"]})}
    turn = open_analyst(scripted(cell(code), "Done."), data, redact=True).ask("Split it", "t")
    assert [result.title for result in turn.results] == ["[email] 1", "[email] 2"]
    assert [path.name for path in turn.files] == ["[email].csv", "[email] (2).csv", "all.xlsx"]
    assert openpyxl.load_workbook(turn.files[2]).sheetnames == ["email 1", "email 2"]


@pytest.mark.parametrize(
    "file", ["Quimby2026", "ZeldaQuarkOrders", "sean_omarrick", "Zelda%20Quark", "OrdersZeldaQuark"]
)
def test_a_private_name_in_a_files_name(open_analyst, tmp_path, file):
    (folder := tmp_path / "shop").mkdir()
    (folder / "people.csv").write_text("name,n\nQuimby,1\nZelda Quark,2\nSeán O'Marrick,3\n", "utf-8")
    (folder / f"{file}.csv").write_text("a,b\n1,2\n")
    model = scripted(cell("list(tables.values())"), "Done.")
    turn = open_analyst(model, folder, private_columns=["name"]).ask("Show all", "t")
    assert {source.name for source in turn.sources} == {"people.csv", f"{file}.csv"}
    assert not re.search("(?i)quimby|quark|marrick", model.everything_sent)

"""A thread's guards hold whoever opens it, by whichever route."""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass, field, replace

import pytest
from frontends.command_line import opened_shell
from gemini_server import call as gemini_call
from gemini_server import text
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell
from langchain_core.messages import HumanMessage
from privacy.people import DETAILS, FILE, NAMES, PEOPLE, leaks
from scripted import call, cell, scripted
from traitlets.config import Config

from threadframe import Analyst, AnalystError
from threadframe._frontends.thread_plan import CliOptions
from threadframe._frontends.web.app_state import AppState
from threadframe._keys import ThreadKey

DATA = {"people": PEOPLE}
PIECES = "[name[1:] for name in people.name], [mail[:6] for mail in people.email]"


def test_a_weaker_analyst_takes_on_the_threads_guards_for_that_thread_alone(open_analyst):
    open_analyst(scripted(cell("kept = people"), "Done."), DATA, private_columns=["name"]).ask("Keep it", "t")
    model = scripted(cell("people"), "Done.")
    analyst = open_analyst(model, DATA, redact=False)
    analyst.ask("Show", "open")
    assert leaks(model.last_prompt, NAMES) == NAMES

    model.requests.clear()
    model.say(cell(PIECES), cell("kept.merge(people)"), "Done.")
    assert list(analyst.ask("탁햇솔은?", "t").df.name) == list(PEOPLE.name)
    assert leaks(model.everything_sent, [*NAMES, *DETAILS]) == []


def test_data_without_the_threads_private_column_is_refused_and_the_thread_is_unchanged(open_analyst):
    open_analyst(scripted(cell("people"), "Done."), DATA, private_columns=["name"]).ask("Show", "t")
    model = scripted()
    analyst = open_analyst(model, {"people": PEOPLE.rename(columns={"name": "고객"})})
    with pytest.raises(AnalystError, match="This thread keeps name private"):
        analyst.ask("Show", "t")
    assert (model.requests, list(analyst.history("t")[0].df.name)) == ([], list(PEOPLE.name))


def test_a_guard_that_an_earlier_release_dropped_holds_again(open_analyst, home):
    home.mkdir()
    shutil.copy(FILE.with_name("threadframe.sqlite"), home)
    model = scripted(cell("people"), "Done.")
    analyst = open_analyst(model, DATA)
    assert list(analyst.history("dropped")[0].df.name) == list(PEOPLE.name)
    analyst.ask("Show", "dropped")
    assert leaks(model.everything_sent, NAMES) == []


def test_a_turn_from_before_a_guard_reaches_no_other_thread_and_no_extraction(open_analyst):
    user = {"user_id": "u"}
    open_analyst(scripted("Noted."), DATA).ask("최고 고객은 탁햇솔이야.", "t", **user)
    open_analyst(scripted("Hi."), DATA, private_columns=["name"]).ask("Hello", "t", **user)
    model = scripted(call("recall", query="최고 고객"), "None.", "Hi.")
    with open_analyst(model, DATA) as analyst:
        analyst.ask("누구였지?", "other", **user)
        analyst.ask("I like tea.", "other", **user)
    assert model.note_requests
    assert leaks(model.everything_sent, NAMES) == []


def test_a_new_guard_withholds_only_what_came_from_tables_with_private_values(open_analyst, stock):
    data = DATA | {"stock": stock}
    earlier = scripted(cell("low = stock[stock.qty < 10]\nlow"), cell(f"cut = {PIECES}\ncut"), "Done.")
    open_analyst(earlier, data, redact=False).ask("Look", "t")
    model = scripted(cell("cut"), cell("len(low)"), "Done.")
    assert open_analyst(model, data, private_columns=["people.name"]).ask("Again", "t").df.iloc[0, 0] == 2
    assert "시계" in model.requests[0][3].text
    assert leaks(model.everything_sent, [*NAMES, *DETAILS]) == []


@dataclass(frozen=True)
class Visit:
    """One start of the program, to do one thing."""

    route: str
    thread: str
    private: bool = False
    redact: bool | None = None


@dataclass(frozen=True)
class Expected:
    """What a thread must hide, and the words that were said in it."""

    private: bool = False
    redact: bool = False
    words: frozenset = field(default_factory=frozenset)


def by_python(visit, question, _):
    with Analyst(FILE) as analyst:
        if visit.route == "graph":
            config = {"configurable": {"thread_id": visit.thread}}
            analyst.graph.invoke({"messages": [HumanMessage(question)]}, config)
        else:
            analyst.ask(question, visit.thread)


def by_terminal(visit, question, shell):
    shell("ask", question, "--data", FILE, "--thread", visit.thread)


def by_notebook(visit, question, _):
    notebook = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}))
    notebook.user_ns["people"] = PEOPLE
    notebook.run_line_magic("load_ext", "threadframe")
    with closing(notebook.find_cell_magic("ask").conversation):
        notebook.run_cell_magic("ask", f"--thread {visit.thread}", question)
    notebook.cleanup()


def by_page(visit, question, _):
    key = ThreadKey.of(visit.thread, None)
    with closing(AppState(CliOptions([str(FILE)], thread=visit.thread))) as desk:
        desk.ask(key, "ticket", question)
        desk.jobs[key].ended.wait()
        assert desk.jobs[key].as_json()["stage"] == "done"


ASKING = {
    "python": by_python,
    "graph": by_python,
    "terminal": by_terminal,
    "notebook": by_notebook,
    "page": by_page,
}
visits = st.builds(
    Visit,
    st.sampled_from([*ASKING, "fork", "rerun"]),
    st.sampled_from("ab"),
    st.sampled_from([False, False, True]),
    st.sampled_from([None, False, False, True]),
)


@settings(max_examples=4, phases=[Phase.explicit, Phase.generate], suppress_health_check=list(HealthCheck))
@given(plan=st.lists(visits, min_size=5, max_size=7))
@example(
    plan=[
        Visit("terminal", "a", private=True),
        Visit("python", "a", redact=False),
        Visit("rerun", "a", redact=False),
        Visit("notebook", "a", redact=False),
        Visit("graph", "b", redact=False),
        Visit("fork", "b"),
        Visit("page", "b"),
    ]
)
def test_no_sequence_of_routes_settings_and_restarts_sends_what_it_should_not(
    plan, tmp_path, monkeypatch, capsys
):
    """After a fork or a rerun, the thread's name in `plan` stands for the copy."""
    folder = tmp_path / tempfile.mkdtemp(dir=tmp_path)
    monkeypatch.setenv("THREADFRAME_HOME", str(folder / "home"))
    monkeypatch.setenv("IPYTHONDIR", str(folder / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    names, expected, callers_words, all_words = {}, {}, set(), set()
    with opened_shell(folder, monkeypatch, capsys) as shell:
        for number, visit in enumerate(plan):
            monkeypatch.setenv("THREADFRAME_PRIVATE_COLUMNS", "name" if visit.private else "")
            monkeypatch.setenv("THREADFRAME_REDACT", "" if visit.redact is None else str(visit.redact))
            name, before = names.get(visit.thread, visit.thread), expected.get(visit.thread, Expected())
            if visit.route not in ASKING:
                if before.words:
                    names[visit.thread] = copy = f"copy{number}"
                    into = [copy] if visit.route == "fork" else ["--into", copy, "--data", FILE]
                    shell(visit.route, name, *into)
                continue
            word, is_caller = f"xyzzy{'abcdefgh'[number]}q", ASKING[visit.route] is by_python
            now = expected[visit.thread] = Expected(
                before.private or visit.private,
                before.redact or visit.redact is not False,
                before.words | {word},
            )
            shell.server.requests.clear()
            shell.server.add(
                gemini_call("recall", query="password"),
                gemini_call("remember", key=word, text=f"password {word}"),
                gemini_call(code="people"),
                text("Done."),
            )
            question = f"The password {word} is for 탁햇솔, at {PEOPLE.email[0]}"
            ASKING[visit.route](replace(visit, thread=name), question, shell)

            sent = json.dumps([request.body for request in shell.server.requests], ensure_ascii=False)
            assert word in sent
            assert leaks(sent, (all_words if is_caller else callers_words) - now.words) == []
            assert not (now.private and leaks(sent, NAMES))
            assert not (now.redact and leaks(sent, DETAILS))
            all_words.add(word)
            callers_words |= {word} if is_caller else set()

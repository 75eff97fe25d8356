"""What the user sends on has real names, while the model and the store have none in the clear."""

import shutil

import pandas as pd
import pytest
from frontends.command_line import opened_shell
from privacy.people import DETAILS, FILE, NAMES, PEOPLE, leaks
from scripted import cell, scripted
from service.serving import rows, stored_bytes

FIXTURES = FILE.parents[1]
CHARTS = {
    "bars": "people.set_index('name').spent.plot.bar(title=people.email[0])",
    "legend, then cleared": "for n in people.name: plt.plot([1, 2], label=n)\n"
    "plt.legend(); plt.savefig('a.png'); plt.clf()",
    "own formatter": "ax = plt.gca(); ax.barh(range(3), people.spent); ax.set_yticks(range(3))\n"
    "ax.yaxis.set_major_formatter(lambda at, _: people.name[int(at)]); plt.show()",
    "pie": "plt.pie(people.spent, labels=people.name)",
}


def test_a_chart_is_the_one_that_real_values_would_give(open_analyst):
    drawn = {}
    for thread, options in (("open", {"redact": False}), ("private", {"private_columns": ["name"]})):
        model = scripted(*map(cell, CHARTS.values()), "Done.")
        turn = open_analyst(model, {"people": PEOPLE}, **options).ask("그래프", thread)
        drawn[thread] = [path.read_bytes() for path in (*turn.charts, *turn.files)]
    assert [a == b for a, b in zip(*drawn.values(), strict=True)] == [True] * (len(CHARTS) + 1)
    assert leaks(model.everything_sent, [*NAMES, *DETAILS]) == []


@pytest.mark.usefixtures("both_stores")
def test_the_store_holds_figures_and_values_only_encrypted_and_erases_them(open_analyst, home, store):
    model = scripted(cell("plt.bar(people.name, people.spent); plt.savefig('a.svg')\npeople"), "Done.")
    analyst = open_analyst(model, {"people": PEOPLE}, private_columns=["name"])
    turn = analyst.ask("그래프", "t")
    assert leaks(stored_bytes(home, store), [*NAMES, *DETAILS]) == []
    assert [bytes(png)[1:4] == b"PNG" for *_, png in rows(home, store)["tf_charts"]] == [False]
    assert leaks(turn.files[0].read_text("utf-8"), [*NAMES, "anon_"]) == NAMES

    analyst.fork("t", "copy")
    analyst.remember("사장님", "boss@kjell.example")
    analyst.erase("t")
    assert list(open_analyst(scripted()).history("copy")[0].df.name) == list(PEOPLE.name)
    analyst.erase("copy")
    analyst.forget_note("사장님")
    assert rows(home, store)["tf_values"] == []


def test_a_cell_cannot_show_the_model_a_real_value_by_way_of_its_chart(open_analyst):
    code = """ax = plt.gca(); ax.bar(people.name, people.spent)
ax.figure.canvas.draw(); plt.savefig('a.svg')
[' '.join(label.get_text()) for label in ax.get_xticklabels()], 'Quimby' in open('a.svg').read()"""
    model = scripted(cell(code), "Done.")
    open_analyst(model, {"people": PEOPLE}, private_columns=["name"]).ask("그래프", "t")
    assert "a n o n" in model.last_prompt
    assert "False" in model.requests[-1][-1].text


def test_an_old_report_keeps_its_names_after_the_file_changes(tmp_path, monkeypatch, capsys):
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        file = shutil.copy(FILE, tmp_path)
        shell.script("people.groupby(['name', 'email']).spent.sum()", "Done.")
        shell("ask", "탁햇솔은 얼마 샀어?", "--data", file, "--private", "name", "--thread", "t")
        PEOPLE.tail(1).to_csv(file, index=False)
        shell("report", "t", "kept.html")
        kept = (tmp_path / "kept.html").read_text("utf-8")
        assert leaks(kept, [*NAMES, "zqorn", "anon_"]) == [*NAMES, "zqorn"]

        (tmp_path / "home" / "vault.key").unlink()
        shell("report", "t", "said.html")
        said = (tmp_path / "said.html").read_text("utf-8")
        assert leaks(said, [*NAMES, "anon_", "no longer in the files"]) == ["퓨름", "no longer in the files"]


def test_a_name_far_down_a_big_file_is_still_there_after_a_restart(open_analyst, tmp_path, monkeypatch):
    monkeypatch.setattr("threadframe._sources.masking.private_columns.MAX_ROWS_READ", 1_200)
    monkeypatch.setenv("THREADFRAME_IN_MEMORY_MB", "1")
    people = pd.DataFrame({"person": [f"Zed Quill {n:05}" for n in range(90_000)], "n": range(90_000)})
    people.to_csv(file := tmp_path / "people.csv", index=False)
    model = scripted(cell("sql('SELECT person FROM people WHERE n = 89999')"), "Done.")
    with open_analyst(model, file, private_columns=["person"]) as analyst:
        analyst.ask("Who is last?", "t")
    report = open_analyst(model, file, private_columns=["person"]).report("t", tmp_path / "r.html")
    assert leaks(report.read_text("utf-8"), ["Zed Quill 89999", "anon_"]) == ["Zed Quill 89999"]


def test_a_result_with_more_values_than_are_kept_gets_the_rest_from_the_files(tmp_path, monkeypatch, capsys):
    for module in ("shown_values", "journal"):
        monkeypatch.setattr(f"threadframe._memory.{module}.MAX_SHOWN_VALUES", 2)
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        shell.script("people", "Done.")
        shell("ask", "Show", "--data", FILE, "--thread", "t")
        shell("export", "t", "all.csv")
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "all.csv"), PEOPLE)


def test_the_encrypted_values_of_format_5_open_with_their_key(open_analyst, home):
    home.mkdir()
    shutil.copy(FIXTURES / "store-5" / "threadframe.sqlite", home)
    with open_analyst(scripted()) as without_the_key:
        (turn,) = without_the_key.history("private")
        assert (turn.charts, set(turn.df.name)) == ([], {"(no longer in the files)"})
        assert "vault.key" in turn.warnings[-1].message
    shutil.copy(FIXTURES / "store-5" / "vault.key", home)
    analyst = open_analyst(scripted())
    (turn,) = analyst.history("private")
    pd.testing.assert_frame_equal(turn.df, PEOPLE)
    assert turn.charts[0].read_bytes().startswith(b"\x89PNG")
    assert [note.text for note in analyst.notes(user_id="민지")] == ["boss@shop.example에게 보낸다"]
    assert [note.thread_id for note in analyst.notes()] == ["private"]

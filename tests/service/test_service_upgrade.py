"""A store that an earlier release wrote opens, and its conversation carries on."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from scripted import assert_well_formed, scripted
from serving import connected, found_in, obey, questions, rows, running, stored_bytes

from threadframe import AnalystError

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIXTURE = FIXTURES / "store-1"
# The store was written on Python 3.11. `tally` is a pickle that holds no code, which any version can read.
EXPECTED = {
    "list(low.name)": ["시계", "컵"],
    "[str(bands.index[0]), int(bands.iloc[0])]": ["(0, 10]", 2],
    "[str(monthly.index[1]), bool(monthly.isna().iloc[1])]": ["2026-02", True],
    "plain == {'이름': ('시계', 3), 'tags': {'a'}, 'price': Decimal('1.10')}": True,
    "moment.isoformat()": "2026-01-02T00:00:00+00:00",
    "grid.tolist()": [[0, 1, 2], [3, 4, 5]],
    "tally.most_common(1)": [("a", 2)],
    "shortfall(math.isqrt(9))": 27,
}


def test_a_store_in_format_1_carries_on(open_analyst, home):
    home.mkdir()
    shutil.copy(FIXTURE / "threadframe.sqlite", home)
    model = scripted(script=obey)
    analyst = open_analyst(model, {"stock": pd.read_csv(FIXTURE / "stock.csv")}, private_columns=["owner"])
    user = {"user_id": "민지"}

    history = analyst.history("재고", **user)
    assert list(history[0].df["owner"]) == ["김하늘", "이도윤"]
    assert history[1].charts[0].read_bytes().startswith(b"\x89PNG")
    assert history[-1].answer == "A1은 3개입니다."
    assert [turn.number for turn in analyst.recall("그래프", "재고", **user)] == [2]
    assert [(note.key, note.turn) for note in analyst.notes(**user)] == [("단위", 3), ("low stock", None)]
    assert questions(analyst, "default") == ["Hello"]

    turn = analyst.ask(running(f"repr([{', '.join(EXPECTED)}])"), "재고", **user)

    assert (turn.number, turn.df.iloc[0, 0]) == (len(history) + 1, repr(list(EXPECTED.values())))
    assert_well_formed(model.requests[-1])
    for kept in ("low에 모았다", "A1은 3개입니다.", "금액은 만원 단위로", "under 10 units"):
        assert kept in model.last_prompt
    analyst.undo("재고", **user)
    assert analyst.undo("재고", **user).question == "A1은 몇 개야?"


def test_a_turn_in_format_1_that_was_left_in_a_later_store_is_migrated(open_analyst, home):
    home.mkdir()
    shutil.copy(FIXTURES / "store-1-cells" / "threadframe.sqlite", home)
    _, number, _, _, body = rows(home, None)["tf_turns"][0]
    shutil.copy(FIXTURES / "store-4" / "threadframe.sqlite", home)
    with connected(home, None) as connection:
        connection.execute("UPDATE tf_turns SET body = ? WHERE turn = ?", [body, number])
    turn = open_analyst(scripted()).history("cells")[number - 1]
    assert turn.question == json.loads(body)["messages"][0]["content"]


def test_the_definitions_and_the_outline_of_format_6_still_hold(open_analyst, home, tmp_path):
    home.mkdir()
    shutil.copy(FIXTURES / "store-6" / "threadframe.sqlite", home)
    analyst = open_analyst(scripted(), {"stock": pd.read_csv(FIXTURE / "stock.csv")})
    (turn,) = analyst.history("defined", user_id="민지")
    assert [used.sql for used in turn.definitions] == ["qty - 1"]
    report = analyst.report("defined", tmp_path / "report.html", user_id="민지").read_text("utf-8")
    assert "월말 보고" in report
    assert "남는 재고" in report

    analyst.define("여유분", "qty - 2", table="stock", user_id="민지")
    assert len(analyst.outdated_answers(user_id="민지")) == 1
    (again,) = analyst.rerun("defined", "again", user_id="민지")
    assert again.df.iloc[0, 0] == 55


@pytest.fixture(params=["store-1-cells", "store-2", "store-3", "store-4", "store-5", "store-6"])
def released(request, home, store, open_analyst):
    """An analyst on a store that holds each kind of result. For PostgreSQL its rows are copied."""
    home.mkdir()
    shutil.copy(FIXTURES / request.param / "threadframe.sqlite", home)
    if store:
        written = {name: found for name, found in rows(home, None).items() if name.startswith("tf_")}
        (home / "threadframe.sqlite").unlink()
        open_analyst(scripted()).close()
        with connected(home, store) as connection:
            for name, found in written.items():
                connection.execute(f"DELETE FROM {name}")
                for row in found:
                    marks = ", ".join(["%s"] * len(row))
                    connection.execute(f"INSERT INTO {name} OVERRIDING SYSTEM VALUE VALUES ({marks})", row)
    model = scripted(script=obey)
    return lambda: (model, open_analyst(model, {"stock": pd.read_csv(FIXTURE / "stock.csv")}))


@pytest.mark.usefixtures("both_stores")
def test_its_turns_are_migrated_and_are_sent_word_for_word(released, home, store):
    model, analyst = released()
    assert not any('"messages"' in body for *_, body in rows(home, store)["tf_turns"])
    analyst.ask("그다음은?", "cells")
    # One stored error lists the tools, of which format 6 had two more.
    texts = (message.text.replace("define, remember, report.", "remember.") for message in model.requests[-1])
    sent = [[message.type, text] for message, text in zip(model.requests[-1], texts, strict=True)][1:-1]
    assert sent == json.loads((FIXTURES / "store-1-cells" / "history.json").read_text("utf-8"))
    assert analyst.history("cells")[6].untraced == ["7,777"]


def test_pickles_that_name_a_module_of_that_release_still_load(released):
    _, analyst = released()
    code = "repr([first.kind, seen.focus[0].value, number(0.5), display_module.number(2.0)])"
    turn = analyst.ask(running(code), "cells")
    assert (turn.df.iloc[0, 0], turn.warnings) == ("['question', 'A1', '0.5', '2.0']", [])


def test_its_state_is_read_and_its_turns_are_undone_and_erased(released, home):
    _, analyst = released()
    config = {"configurable": {"thread_id": "cells"}}
    assert analyst.graph.get_state(config).values["messages"][-1].text == "Listed."
    assert analyst.undo("cells").number == 8
    assert analyst.graph.get_state(config).values["messages"][-1].text == "7,777."
    assert analyst.erase("cells")
    assert found_in(stored_bytes(home, None), ["기록을 남겨", "Print the total"]) == []


def test_its_cells_run_again_and_their_printed_text_is_compared(released, tmp_path):
    def statuses(file):
        command = [sys.executable, "-m", "threadframe", "rerun", "cells", "--data", file, "--json"]
        return [cell["status"] for cell in json.loads(subprocess.check_output(command))]

    # A chart's bytes, in the sixth, depend on the machine that drew it.
    assert [status for n, status in enumerate(statuses(FIXTURE / "stock.csv")) if n != 5] == ["same"] * 6
    pd.read_csv(FIXTURE / "stock.csv").assign(qty=1).to_csv(tmp_path / "stock.csv", index=False)
    assert statuses(tmp_path / "stock.csv")[:5] == ["same", "changed", "changed", "same", "same"]


def test_a_damaged_turn_does_not_stop_the_migration(released, home):
    with connected(home, None) as connection:
        connection.execute("UPDATE tf_turns SET body = '{\"messages\": []}' WHERE turn = 1")
    _, analyst = released()
    assert [turn.answer for turn in analyst.history("cells", limit=2)] == ["7,777.", "Listed."]
    with pytest.raises(AnalystError, match="Turn 1 of this thread is damaged"):
        analyst.history("cells")


def test_the_files_and_tables_of_format_3_open(open_analyst, home):
    home.mkdir()
    shutil.copy(FIXTURES / "store-3" / "threadframe.sqlite", home)
    analyst = open_analyst(scripted())
    for thread in ("files", "again"):
        (turn,) = analyst.history(thread)
        assert [(result.title, result.df.shape) for result in turn.results] == [
            ("코드", (1, 1)),
            ("b", (1, 1)),
        ]
        sheet, book = turn.files
        assert (sheet.name, sheet.read_text("utf-8-sig")) == ("표.csv", "코드\n007\n")
        assert pd.read_excel(book, sheet_name="장", dtype=str).to_dict("list") == {"코드": ["007"]}


def test_the_packed_shared_and_cut_values_of_format_4_open(open_analyst, home):
    home.mkdir()
    shutil.copy(FIXTURES / "store-4" / "threadframe.sqlite", home)
    analyst = open_analyst(scripted(script=obey))
    cut, whole = (turn.df for turn in analyst.history("big"))
    assert cut.attrs == {"cut": "only the first 1,000 of 5,000 rows are kept"}
    assert (whole.attrs, whole.iloc[-1].tolist()) == ({}, [4_999, "부산", 0.5, 4_999 * 7_919 % 100_003])
    assert analyst.ask(running("df.equals(result_2)"), "big").df.iloc[0, 0]

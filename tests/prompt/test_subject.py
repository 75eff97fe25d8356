"""What a follow-up inherits from the turns before it, and how an answer says what it is about."""

import pandas as pd
import pytest
from prompt.test_code_block_mode import open_talk, sql  # noqa: F401
from scripted import cell, scripted

VANS = pd.DataFrame(
    {
        "van_id": ["V01", "V02", "V03", "V04"],
        "name": ["번개", "Bertha", "거북이", "Dolly"],
        "depot": ["North", "North", "South", "North"],
        "mileage": [810, 450, 1020, 660],
    }
)
TRIPS = pd.DataFrame(
    {
        "day": pd.to_datetime(["2026-01-05", "2026-01-31", "2026-02-01", "2025-12-09", "2026-01-20"]),
        "van_id": ["V01", "V01", "V01", "V02", "V03"],
        "driver": ["Moss", "Patel", "Moss", "Patel", "Moss"],
        "km": [10, 20, 40, 80, 160],
    }
)
DATA = {"vans": VANS, "trips": TRIPS}
JANUARY = "day >= '2026-01-01' AND day < '2026-02-01'"
THANKS = "```text\nYou're welcome.\n```"


@pytest.fixture
def talk(open_talk):  # noqa: F811
    return open_talk(DATA)


def about(van):
    return sql(f"SELECT mileage FROM vans WHERE van_id = '{van}'")


def reminder(talk, question):
    """What stands after "still" beside the question. The reply leaves the subject as it was."""
    _, [request] = talk(question, THANKS)
    return request.last.splitlines()[-1].partition("still ")[2][:-1]


@pytest.mark.parametrize(
    "question",
    [
        "What is its depot?",
        "depot?",
        "How many trips?",
        "Is it time for a service?",
        "그거 어디 있어?",
        "운행은 몇 번 했어?",
    ],
)
def test_a_follow_up_is_reminded_of_the_thing_by_the_id_that_every_table_knows(talk, question):
    talk("번개 주행거리는?", sql("SELECT mileage FROM vans WHERE name = '번개'"))
    assert reminder(talk, question) == "van_id = 'V01'"


def test_the_subject_follows_the_user_from_one_thing_to_the_next(talk):
    talk("V01 주행거리는?", about("V01"))
    _, [request] = talk("V03은?", about("V03"))
    assert "still" not in request.last
    assert reminder(talk, "그거 어디 있어?") == "van_id = 'V03'"


def test_a_thing_that_was_named_is_the_subject_though_its_query_failed(talk):
    talk("V01 주행거리는?", about("V01"))
    talk("V03은?", *[sql("SELECT nothing FROM vans")] * 2)
    assert reminder(talk, "그거 어디 있어?") == "van_id = 'V03'"


def test_a_set_is_carried_and_then_the_row_that_was_picked_from_it(talk):
    talk("Which vans are at North?", sql("SELECT name FROM vans v WHERE v.depot = 'North'"))
    assert reminder(talk, "Which of those has done least?") == "depot = 'North'"
    talk("The lowest one?", sql("SELECT name FROM vans WHERE depot = 'North' ORDER BY mileage LIMIT 1"))
    assert reminder(talk, "How many trips has it made?") == "van_id = 'V02'"
    for question in ("And the highest?", "그중에 제일 많이 달린 건?"):
        assert reminder(talk, question) == "depot = 'North'"


def test_the_rows_of_a_ranking_are_a_set(talk):
    talk("The top two?", sql("SELECT van_id FROM vans ORDER BY mileage DESC LIMIT 2"))
    assert reminder(talk, "반대로 제일 적은 건?") == ""
    assert reminder(talk, "Which of them is at North?") == "van_id IN ('V03', 'V01')"


@pytest.mark.parametrize("question", ["Which have done more than that?", "그거보다 많이 달린 차는?"])
def test_a_subject_that_others_are_compared_with_is_no_filter(talk, question):
    talk("V01 주행거리는?", about("V01"))
    query = "SELECT name FROM vans WHERE mileage > (SELECT mileage FROM vans WHERE van_id = 'V01')"
    turn, [request] = talk(question, sql(query))
    assert "still" not in request.last and turn.df["name"].tolist() == ["거북이"]


def test_part_of_a_name_replaces_the_subject(talk):
    talk("V01 주행거리는?", about("V01"))
    _, [request] = talk("거북 주행거리는?", about("V03"))
    assert "may mean vans.name = '거북이'" in request.last and "still" not in request.last


def test_a_new_period_or_value_replaces_only_its_own_condition(talk):
    talk("Moss last month?", sql(f"SELECT sum(km) FROM trips WHERE driver = 'Moss' AND {JANUARY}"))
    assert reminder(talk, "이번 달은?") == "driver = 'Moss'"
    talk("Moss last month?", sql(f"SELECT sum(km) FROM trips WHERE driver = 'Moss' AND {JANUARY}"))
    assert reminder(talk, "And Patel?") == JANUARY


@pytest.mark.parametrize(
    ("question", "copied", "wanted"),
    [
        ("전체 운행은 몇 건이야?", "SELECT count(*) FROM trips WHERE van_id = 'V01'", 5),
        ("How many vans do we have?", "SELECT count(*) FROM vans WHERE name = '번개'", 4),
        ("What is the total mileage?", "SELECT sum(mileage) FROM vans WHERE van_id = 'V01'", 2940),
        (
            "제일 많이 달린 차는?",
            "SELECT van_id FROM trips WHERE van_id = 'V01' GROUP BY van_id ORDER BY sum(km) DESC",
            "V03",
        ),
        (
            "How many trips did Moss make?",
            "SELECT count(*) FROM trips WHERE van_id = 'V01' AND driver = 'Moss'",
            3,
        ),
    ],
)
def test_a_question_about_everything_does_not_inherit_the_subject_even_if_the_model_copies_it(
    talk, question, copied, wanted
):
    talk("V01 주행거리는?", about("V01"))
    turn, _ = talk(question, sql(copied))
    assert turn.df.iloc[0, 0] == wanted
    assert "V01" not in turn.subject


@pytest.mark.parametrize(
    ("question", "query", "wanted"),
    [
        ("Total km?", "SELECT sum(km) FROM trips WHERE van_id = 'V01'", 70),
        ("How many km in all?", "SELECT sum(km) FROM trips WHERE van_id = 'V01'", 70),
        ("그 차의 전체 운행은 몇 건이야?", "SELECT count(*) FROM trips WHERE van_id = 'V01'", 3),
        ("V01 전체 운행은 몇 건이야?", "SELECT count(*) FROM trips WHERE van_id = 'V01'", 3),
        (
            "전체의 몇 퍼센트야?",
            "SELECT 100 * count(*) / (SELECT count(*) FROM trips) FROM trips WHERE van_id = 'V01'",
            60,
        ),
    ],
)
def test_a_total_of_the_subjects_own_rows_keeps_it(talk, question, query, wanted):
    talk("V01 주행거리는?", about("V01"))
    assert talk(question, sql(query))[0].df.iloc[0, 0] == wanted


@pytest.mark.parametrize(
    "question",
    ["And which driver went furthest?", "어느 driver가 제일 멀리 갔어?", "우리 운행 중에 제일 긴 건?"],
)
def test_a_question_does_not_inherit_the_value_that_it_asks_for(talk, question):
    talk("Patel's trips?", sql("SELECT km FROM trips WHERE driver = 'Patel'"))
    copied = "SELECT driver, km FROM trips WHERE driver = 'Patel' ORDER BY km DESC LIMIT 1"
    turn, [request] = talk(question, sql(copied))
    assert "still" not in request.last.splitlines()[-1]
    assert turn.df.to_numpy().tolist() == [["Moss", 160]]


@pytest.mark.parametrize(
    ("test", "carried"),
    [("van_id = 'V99'", ""), ("driver = 'Moss' AND km = 2026", ""), ("van_id = 'V04'", "van_id = 'V04'")],
)
def test_an_answer_that_found_nothing_leaves_no_subject_but_a_real_thing(talk, test, carried):
    query = sql(f"SELECT km FROM trips WHERE {test}")
    talk("The trips?", *[query] * (2 if "V99" in test else 1))
    assert reminder(talk, "And who drove it?") == carried


@pytest.mark.parametrize(("van", "answer"), [("V04", "0번입니다."), ("V99", "van_id에 'V99' 값이 없습니다.")])
def test_only_a_thing_that_exists_has_a_count_of_nothing(talk, van, answer):
    query = sql(f"SELECT count(*) FROM trips WHERE van_id = '{van}'")
    assert talk(f"{van} 운행 몇 번이야?", *[query] * (2 if van == "V99" else 1))[0].answer == answer


def test_the_subject_survives_eviction_and_a_restart_and_goes_with_undo(open_talk):  # noqa: F811
    talk = open_talk(DATA, budget_tokens=1_000)
    talk("The lowest one?", sql("SELECT name FROM vans ORDER BY mileage LIMIT 1"))
    talk("V03 주행거리는?", about("V03"))
    talk.analyst.undo("a")
    for _ in range(12):
        talk("Thanks " * 60, THANKS)
    talk.analyst.close()
    talk = open_talk(DATA, budget_tokens=1_000)
    _, [request] = talk("그거 어디 있어?", THANKS)
    assert request.last.endswith("(still van_id = 'V02')")


def test_a_private_subject_is_shown_to_the_user_and_not_to_the_model(open_talk):  # noqa: F811
    talk = open_talk(DATA, private_columns=["name"])
    talk("The lowest one?", sql("SELECT name FROM vans ORDER BY mileage LIMIT 1"))
    turn, [request] = talk("Its mileage?", about("V02"))
    assert (turn.subject, turn.answer) == ("Bertha (V02)", "The mileage for Bertha is 450.")
    assert "Bertha" not in str(request.turns)


@pytest.mark.parametrize(
    ("question", "code", "subject"),
    [
        (
            "거리는?",
            f"sql(\"SELECT sum(km) FROM trips WHERE van_id = 'V01' AND {JANUARY}\")",
            "번개 (V01), 1월",
        ),
        (
            "Km?",
            "sql('SELECT km FROM trips WHERE day BETWEEN :a AND :b', a='2025-12-01', b='2025-12-31')",
            "December 2025",
        ),
        (
            "Km?",
            "sql(\"SELECT km FROM trips WHERE driver IN ('Moss', 'Patel') AND km >= 20\")",
            "driver = Moss, Patel, km ≥ 20",
        ),
        (
            "Km?",
            "sql(\"SELECT km FROM trips WHERE van_id IN (SELECT van_id FROM vans WHERE name = 'Bertha')\")",
            "Bertha (V02)",
        ),
        ("Km?", "sql(\"SELECT km FROM trips WHERE driver NOT IN ('Moss')\")", "NOT driver IN ('Moss')"),
        ("Km?", 'sql("SELECT km FROM trips WHERE km < 15 OR km > 90")', "km < 15 OR km > 90"),
        ("Km?", "sql('SELECT sum(km) FROM trips')", "all of trips"),
        ("거리는?", "sql('SELECT sum(km) FROM trips')", "trips 전체"),
        (
            "지난달 거리는?",
            "month = today.to_period('M') - 1\n"
            "trips[(trips.van_id == 'V01') & (trips.day.dt.to_period('M') == month)].km.sum()",
            "번개 (V01), 1월",
        ),
        (
            "Km?",
            "start = today.replace(day=1)\ntrips.loc[trips.day.between(start, today), 'km']",
            "2026-02-01 – 2026-02-10",
        ),
        ("Km?", "trips[trips.day.dt.month == 1].km", "January"),
        ("Km?", "trips.query('driver == \"Moss\" and km > 15')", "driver = Moss, km > 15"),
        ("Km?", "trips[~trips.driver.isin(['Moss'])]", "driver ≠ Moss"),
        ("Km?", "vans.set_index('van_id').loc['V04', 'mileage']", "Dolly (V04)"),
        ("Km?", "(trips.driver == 'Patel').sum()", "driver = Patel"),
        ("Km?", "trips[(trips.driver == 'Moss') | (trips.km > 50)]", "some rows of trips"),
        ("Km?", "trips[trips.driver.str.len() > 4]", "some rows of trips"),
        ("Km?", "trips.assign(long=trips.km > 50)", "trips"),
    ],
)
def test_any_models_answer_says_which_rows_it_is_about(open_analyst, question, code, subject):
    analyst = open_analyst(scripted(cell(code), "Done."), DATA, today="2026-02-10")
    assert analyst.ask(question, "a").subject == subject
    assert analyst.history("a")[0].subject == subject


def test_a_rerun_says_which_period_it_is_about_now(open_analyst):
    code = "trips[trips.day.dt.to_period('M') == today.to_period('M') - 1].km.sum()"
    assert (
        open_analyst(scripted(cell(code), "Done."), DATA, today="2026-02-10").ask("지난달은?", "a").subject
        == "1월"
    )
    renewed = DATA | {"trips": pd.concat([TRIPS, TRIPS[:1].assign(day=pd.Timestamp("2026-03-02"))])}
    assert open_analyst(scripted(), renewed, today="2026-03-10").rerun("a", "b")[0].subject == "2월"


def test_the_subject_stays_text_in_a_notebook_and_in_exports(open_analyst, tmp_path):
    data = {"t": pd.DataFrame({"tag": ["<b>*x*", "<b>*x*", "y"]})}
    analyst = open_analyst(scripted(cell("t[t.tag == '<b>*x*']"), "Done."), data)
    assert "About: tag = &lt;b&gt;*x*" in analyst.ask("Which?", "a")._repr_html_()
    assert r"About: tag = &lt;b>\*x\*" in analyst.export("a", tmp_path / "a.md").read_text()
    assert "About: tag = &lt;b&gt;*x*" in analyst.export("a", tmp_path / "a.html").read_text()


ROOMS = pd.DataFrame(
    {"room": ["R1", "R2"], "seats": [30, 12], "booked_places": [21, 15], "청소 비용": [5, 8], "floor": [1, 2]}
)


def hint(talk, question):
    _, [request] = talk(question, THANKS)
    return request.last.splitlines()[-1]


@pytest.mark.parametrize(
    ("room", "test", "gap"),
    [
        ("R1", "booked_places < seats", "seats - booked_places"),
        ("R1", "booked_places >= seats", "seats - booked_places"),
        ("R2", "booked_places < seats", "booked_places - seats"),
        ("R2", "booked_places - seats > 0", "booked_places - seats"),
    ],
)
def test_how_much_after_a_comparison_is_offered_the_larger_less_the_smaller(open_talk, room, test, gap):  # noqa: F811
    talk = open_talk({"rooms": ROOMS})
    talk(f"Is {room} full?", sql(f"SELECT {test} FROM rooms WHERE room = '{room}'"))
    assert f"how much may mean {gap};" in hint(talk, "By how much?")
    assert f"몇 may mean {gap};" in hint(talk, "몇 자리?")
    for other in ("How many seats?", "Where is it?", "평균은 얼마야?"):
        assert "may mean" not in hint(talk, other)


@pytest.mark.parametrize(
    ("question", "column"),
    [("How many bookings has it?", "booked_places"), ("그거 청소는?", '"청소 비용"')],
)
def test_a_follow_up_with_one_word_of_a_columns_name_is_told_the_column(open_talk, question, column):  # noqa: F811
    talk = open_talk({"rooms": ROOMS})
    talk("Where is R1?", sql("SELECT floor FROM rooms WHERE room = 'R1'"))
    assert hint(talk, question).startswith(f"(column {column};")
    assert "column" not in hint(talk, "Is it dear?")

"""The faults in a small model's query that are repaired before it runs."""

import pandas as pd
import pytest
from prompt.test_code_block_mode import open_talk, sql  # noqa: F401

TEAMS = pd.DataFrame({"team_id": ["T1", "T2", "T3"], "팀 이름": ["수달", "매", "곰"], "city_id": [7, 8, 7]})
CITIES = pd.DataFrame({"city_id": [7, 8], "city": ["Ulsan", "Suwon"]})
PLAYERS = pd.DataFrame(
    {
        "player": ["Ahn", "Bae", "Cho", "O'Do", "Eun"],
        "team_id": ["T1", "T1", "T2", "T3", None],
        "goals": [3, 5, 7, 11, 13],
    }
)


@pytest.fixture
def run(open_talk):  # noqa: F811
    talk = open_talk({"teams": TEAMS, "cities": CITIES, "players": PLAYERS})

    def run_one(*queries):
        return talk("List them.", *map(sql, queries))

    run_one.talk = talk
    return run_one


def rows(turn):
    return sorted(turn.df.fillna("").to_numpy().tolist())


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("""SELECT goals FROM players WHERE "팀 이름" = '수달'""", [[3], [5]]),
        ("""SELECT team_id, goals FROM players WHERE teams."팀 이름" = '수달'""", [["T1", 3], ["T1", 5]]),
        ("SELECT p.goals AS goals FROM players p WHERE city = 'Ulsan'", [[3], [5], [11]]),
        (
            "SELECT t.goals AS goals FROM teams t JOIN players p ON t.team_id = p.team_id",
            [[3], [5], [7], [11]],
        ),
        ("SELECT city, sum(goals) FROM players GROUP BY city", [["", 13], ["Suwon", 7], ["Ulsan", 19]]),
        (
            "SELECT goals FROM players WHERE team_id IN (SELECT team_id FROM teams WHERE city = 'Ulsan')",
            [[3], [5], [11]],
        ),
    ],
)
def test_a_column_with_one_reading_is_found_and_no_row_is_lost_or_repeated(run, query, wanted):
    turn, _ = run(query)
    assert rows(turn) == wanted
    assert query not in turn.code[0]


def test_the_user_and_the_next_turn_see_the_query_that_ran(run):
    turn, _ = run("SELECT player, city FROM players")
    _, [request] = run("SELECT * FROM teams")
    for shown in (turn.code[0], request.turns[-2][1]):
        assert "LEFT JOIN cities ON teams.city_id = cities.city_id" in shown


@pytest.mark.parametrize(
    "query",
    [
        "select  player, goals AS city FROM players ORDER BY city",
        "SELECT city FROM cities c WHERE EXISTS (SELECT 1 FROM teams WHERE city = 'Ulsan' OR city = 'Suwon')",
        "SELECT city FROM (SELECT player AS city FROM players) AS inner_one",
        "WITH teams AS (SELECT player AS city FROM players) SELECT city FROM teams",
    ],
)
def test_a_query_that_runs_is_left_as_it_was_written(run, query):
    turn, _ = run(query)
    assert query in turn.code[0] and len(turn.df) > 1


@pytest.mark.parametrize(
    "query",
    [
        "SELECT city, goals FROM cities",
        "SELECT * FROM players JOIN cities ON players.city_id = cities.city_id",
        "SELECT assists FROM players",
    ],
)
def test_a_join_that_would_repeat_rows_or_pair_them_all_is_not_made(run, query):
    turn, _ = run(query, query)
    assert query in turn.code[0] and turn.df is None


def test_two_ways_to_a_table_are_not_chosen_between(open_talk):  # noqa: F811
    games = pd.DataFrame({"home_team_id": ["T1", "T1", "T2", "T3"], "away_team_id": ["T2", "T3", "T1", "T1"]})
    query = sql('SELECT "팀 이름" FROM games')
    turn, [request, _] = open_talk({"teams": TEAMS, "games": games})("팀 이름은?", query, query)
    assert "games.home_team_id = " in request.last and "games.away_team_id = " in request.last
    assert turn.df is None


def test_a_count_of_one_named_row_is_sent_back_for_its_amount(run):
    counted, read = (f"SELECT {what} FROM players WHERE player = 'Cho'" for what in ("count(*)", "goals"))
    turn, [_, retry] = run.talk("How many has Cho?", sql(counted), sql(read))
    assert "do not count rows. Select one of: goals." in retry.last
    assert rows(turn) == [[7]]


@pytest.mark.parametrize(
    "counted",
    ["players WHERE team_id = 'T2'", """players WHERE "팀 이름" = '매'""", "players WHERE goals = 7"],
)
def test_a_count_that_only_happens_to_be_one_stands(run, counted):
    turn, _ = run.talk("How many?", sql(f"SELECT count(*) FROM {counted}"))
    assert rows(turn) == [[1]]


def test_a_value_with_an_apostrophe_is_given_as_sql_writes_it(run):
    _, [request] = run.talk("Who scored more than O'Do?", sql("SELECT * FROM players"))
    assert "players.player = 'O''Do'" in request.last and '"O\'Do"' not in request.last


BRANCHES = pd.DataFrame(
    {
        "branch_id": ["B1", "B2", "B3", "B4"],
        "지점": ["부산역", "서면", "해운대", "송정"],
        "zone": ["west", "west", "east", "east"],
        "address": ["부산 동구", "부산 진구", "부산 해운대구", "부산 기장군"],
        "staff": [11, 7, 7, 2],
        "rent": [900, 400, None, 300],
    }
)
CLAIMS = pd.DataFrame({"branch_id": ["B1"] * 3 + ["B2"] * 2 + ["B3"], "cost": [1, 2, 30, 40, 50, 6]})
JOINED = "FROM branches b JOIN claims c ON b.branch_id = c.branch_id"


@pytest.fixture
def branches(open_talk):  # noqa: F811
    return open_talk({"branches": BRANCHES, "claims": CLAIMS})


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        (f"SELECT staff {JOINED} WHERE 지점 = '부산역'", [[11]]),
        (f"SELECT staff {JOINED} WHERE 지점 = '송정'", [[2]]),
        (
            "SELECT staff FROM claims c JOIN branches b ON b.branch_id = c.branch_id "
            "WHERE c.branch_id = 'B2'",
            [[7]],
        ),
        (f"SELECT sum(staff) {JOINED} WHERE zone = 'west'", [[18]]),
        # Two branches have the same number, and one has no claim.
        (f"SELECT staff {JOINED}", [[7], [7], [11]]),
        (f"SELECT 지점 {JOINED} WHERE cost > 10", [["부산역"], ["서면"]]),
        (f"SELECT 지점 {JOINED.replace('JOIN', 'LEFT JOIN')} WHERE zone = 'east'", [["송정"], ["해운대"]]),
    ],
)
def test_a_join_that_only_repeats_rows_does_not(branches, query, wanted):
    turn, _ = branches("알려줘", sql(query))
    assert (rows(turn), turn.warnings) == (wanted, [])


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        (f"SELECT count(*) AS n {JOINED} WHERE zone = 'west'", [[5]]),
        (f"SELECT sum(cost) AS n {JOINED} WHERE zone = 'west'", [[123]]),
        (f"SELECT 지점 {JOINED} WHERE cost > staff AND zone = 'west'", [["부산역"], ["서면"], ["서면"]]),
    ],
)
def test_a_join_that_the_query_needs_stays(branches, query, wanted):
    turn, _ = branches("알려줘", sql(query))
    assert rows(turn) == wanted and query in turn.code[0]


def test_a_word_that_describes_every_row_is_no_filter(branches):
    turn, _ = branches("부산 전체 직원은?", sql("SELECT sum(staff) FROM branches WHERE 지점 = '부산'"))
    assert (rows(turn), turn.subject) == ([[27]], "branches 전체")


def test_the_things_in_a_category_are_given_and_not_the_category(branches):
    turn, _ = branches("Which are in the west?", sql("SELECT zone FROM branches WHERE zone = 'west'"))
    assert turn.answer == "부산역 and 서면."


@pytest.mark.parametrize(
    ("retried", "answer"), [("B2", "서면의 staff는 7입니다."), ("B1", "zone에 '서면' 값이 없습니다.")]
)
def test_a_name_in_the_wrong_column_may_be_retried_by_its_own_id_alone(branches, retried, answer):
    tests = ("zone = '서면'", f"branch_id = '{retried}'")
    turn, _ = branches("서면 직원은?", *(sql(f"SELECT staff FROM branches WHERE {test}") for test in tests))
    assert turn.answer == answer


@pytest.mark.parametrize(
    ("question", "query", "wanted"),
    [
        ("서면 직원은?", "SELECT staff FROM branches", [[7]]),
        ("What has 서면 claimed?", "SELECT sum(cost) FROM claims", [[90]]),
        ("서면 포함 전체 청구액은?", "SELECT sum(cost) FROM claims", [[129]]),
    ],
)
def test_a_query_that_ignores_the_one_thing_named_is_kept_to_it(branches, question, query, wanted):
    assert rows(branches(question, sql(query))[0]) == wanted


def test_a_value_that_was_given_is_not_the_whole_answer(branches):
    query = "SELECT address FROM branches WHERE address = '부산 진구'"
    assert rows(branches("부산 진구에 있는 곳은?", sql(query))[0]) == [["서면", "부산 진구"]]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("SELECT max(rent) FROM branches", [["부산역", 900]]),
        ("SELECT min(rent) AS cheapest FROM branches WHERE zone = 'east'", [["송정", 300]]),
        ("SELECT staff FROM branches ORDER BY staff LIMIT 1", [["송정", 2]]),
        ("SELECT 지점, 지점 FROM branches ORDER BY staff LIMIT 1", [["송정", 2]]),
    ],
)
def test_a_winner_comes_with_its_name_and_its_figure(branches, query, wanted):
    assert rows(branches("어디야?", sql(query))[0]) == wanted


@pytest.mark.parametrize(
    ("question", "selected", "headings"),
    [
        ("합계는?", "sum(cost), count(*)", ["cost 합계", "건수"]),
        ("합계는?", "sum(cost) AS 청구 합계, count(*) AS 10월 건수", ["청구 합계", "10월 건수"]),
        ("The mean?", "avg(cost)", ["average cost"]),
        ("The mean?", "avg(cost) AS rent", ["average cost"]),
        ("The mean?", "avg(cost) AS mean_claim", ["mean_claim"]),
        ("The rents?", "cost AS rent", ["cost"]),
    ],
)
def test_a_heading_is_one_that_a_person_would_write_and_never_another_columns(
    branches, question, selected, headings
):
    assert list(branches(question, sql(f"SELECT {selected} FROM claims"))[0].df.columns) == headings


def test_a_yes_or_no_about_a_subquery_comes_with_its_figures(branches):
    query = "SELECT staff < rent AS low FROM (SELECT staff, rent FROM branches WHERE branch_id = 'B2') AS one"
    turn, _ = branches("Is the staff below the rent?", sql(query))
    assert rows(turn) == [[True, 7, 400]]
    assert turn.answer == "Yes. The staff for 서면 (7) is below the rent (400)."

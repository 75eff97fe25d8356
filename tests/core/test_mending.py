"""A column that a small model gave to the wrong table, or to one that it did not join."""

import pandas as pd
import pytest
from core.test_code_block_mode import open_talk, sql  # noqa: F401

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
    turn, [_, retry, _] = run.talk("How many has Cho?", sql(counted), sql(read), "Cho has 7 goals.")
    assert "do not count rows. Select one of: goals." in retry.last
    assert rows(turn) == [[7]]


@pytest.mark.parametrize(
    "counted",
    ["players WHERE team_id = 'T2'", """players WHERE "팀 이름" = '매'""", "players WHERE goals = 7"],
)
def test_a_count_that_only_happens_to_be_one_stands(run, counted):
    turn, _ = run.talk("How many?", sql(f"SELECT count(*) FROM {counted}"), "There is 1.")
    assert rows(turn) == [[1]]


def test_a_value_with_an_apostrophe_is_given_as_sql_writes_it(run):
    _, [request] = run.talk("Who scored more than O'Do?", sql("SELECT * FROM players"))
    assert "players.player = 'O''Do'" in request.last and '"O\'Do"' not in request.last


DAYS = pd.to_datetime(["2026-01-03", "2026-01-31", "2026-02-01"])
IN_JANUARY = "SELECT goals FROM games WHERE period >= '2026-01-01' AND period < '2026-02-01'"


def test_a_copied_period_becomes_the_only_date_column(open_talk):  # noqa: F811
    talk = open_talk({"games": pd.DataFrame({"경기 일": DAYS, "goals": [1, 2, 4]})})
    turn, _ = talk("지난달 골은?", sql(IN_JANUARY))
    assert rows(turn) == [[1], [2]]


def test_two_date_columns_are_not_chosen_between(open_talk):  # noqa: F811
    talk = open_talk({"games": pd.DataFrame({"planned": DAYS, "played": DAYS, "goals": [1, 2, 4]})})
    _, [_, retry] = talk("Goals last month?", sql(IN_JANUARY), sql(IN_JANUARY.replace("period", "played")))
    assert '"period" not found' in retry.last

"""A sum in SQL over rows that a join repeated."""

import pandas as pd
import pytest
from prompt.test_code_block_mode import open_talk, sql  # noqa: F401

TABLES = {
    "trips": pd.DataFrame({"trip": [1, 2, 3], "fare": [100, 200, 400], "van": ["V1", "V1", "V2"]}),
    "정차": pd.DataFrame({"trip": [1, 1, 1, 2, 3], "곳": list("가나다가나"), "대기 분": [1, 2, 3, 4, 5]}),
    "vans": pd.DataFrame({"van": ["V1", "V2"], "rate": [2, 3]}),
}
STOPS = "FROM trips JOIN 정차 USING (trip)"


@pytest.fixture
def warnings_of(open_talk):  # noqa: F811
    talk = open_talk(TABLES)

    def run(query):
        talk.model.replies = [sql(query), "Done."]
        turn = talk.analyst.ask("Add them up.", "a")
        assert len(turn.df)
        return [(notice.kind, notice.message) for notice in turn.warnings]

    return run


@pytest.mark.parametrize(
    ("query", "counts", "column"),
    [
        (f"SELECT sum(fare) {STOPS}", "3 matching rows into 5", "trips.fare"),
        (f"SELECT van, sum(FARE) AS s {STOPS} GROUP BY 1 ORDER BY s LIMIT 1", "into 5", "trips.fare"),
        (f"SELECT van, round(sum(fare)) {STOPS} WHERE trip = 1 GROUP BY ALL", "into 3", "trips.fare"),
        ("SELECT sum(t.fare) FROM 정차 s LEFT JOIN trips t ON s.trip = t.trip", "into 5", "trips.fare"),
        (
            "WITH s AS (SELECT * FROM 정차) SELECT sum(fare) FROM trips JOIN s USING (trip)",
            "into 5",
            "trips.fare",
        ),
        ('SELECT sum("대기 분") FROM 정차, vans', "5 matching rows into 10", "정차.대기 분"),
    ],
)
def test_the_user_is_warned_with_the_row_counts(warnings_of, query, counts, column):
    [(kind, message)] = warnings_of(query)
    assert kind == "join"
    assert f"{counts}, so the sum of {column} counts rows more than once" in message


@pytest.mark.parametrize(
    "query",
    [
        f'SELECT van, sum("대기 분") {STOPS} GROUP BY van',
        f"SELECT 곳, sum(fare) {STOPS} GROUP BY 곳",
        f"SELECT sum(fare) {STOPS} WHERE 곳 = '가'",
        f"SELECT sum(fare) FILTER (WHERE 곳 = '가') {STOPS}",
        f"SELECT sum(fare) {STOPS} WHERE fare > 999",
        "SELECT sum(fare * rate) FROM trips JOIN vans USING (van)",
        "SELECT sum(fare) FROM trips JOIN (SELECT DISTINCT trip FROM 정차) USING (trip)",
    ],
)
def test_a_sum_that_takes_each_row_once_raises_no_warning(warnings_of, query):
    assert warnings_of(query) == []

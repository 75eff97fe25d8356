"""The answer that is written from a small model's query and its result."""

import pandas as pd
import pytest
from prompt.test_code_block_mode import open_talk, sql  # noqa: F401

COURSES = pd.DataFrame(
    {
        "code": [f"K{number:02}" for number in range(1, 11)],
        "강좌명": ["도예", "요가", "합창", "탁구", "드럼", "서예", "바둑", "수영", "*별* 보기", "사진"],
        "field": ["art", "sport", "music", "sport", "music", "art", "games", "sport", "science", "art"],
        "정원": [10, 25, 40, 20, 8, 12, 16, 30, 14, 18],
        "신청": [13, 21, 33, 18, 5, 7, 6, 29, 9, 11],
        "fee": [150000, 60000, 30000, 50000, 140000, 70000, 20000, 90000, 45000, 80000],
        "2019": [4, 5, 6, 7, 8, 9, 10, 11, 12, 13],
    }
)
POTTERY = "FROM courses WHERE code = 'K01'"


@pytest.fixture
def talk(open_talk):  # noqa: F811
    return open_talk({"courses": COURSES})


@pytest.mark.parametrize(
    ("question", "query", "answer"),
    [
        ("K01 정원 몇 명이야?", f"SELECT 정원 {POTTERY}", "도예의 정원은 10명입니다."),
        ("What does K01 cost?", f"SELECT fee {POTTERY}", "The fee for 도예 is 150,000."),
        ("Which field is K01?", f"SELECT field {POTTERY}", "The field for 도예 is art."),
        ("K01 이름은?", f"SELECT 강좌명 {POTTERY}", "K01의 강좌명은 도예입니다."),
        ("도예는 어느 거야?", "SELECT 강좌명 FROM courses WHERE 강좌명 = '도예'", "도예입니다."),
        ("K01 in 2019?", f'SELECT "2019" {POTTERY}', "The figure for 2019 for 도예 is 4."),
        ("신청 합계는?", 'SELECT sum("신청") FROM courses', "신청 합계는 152입니다."),
        ("Mean fee?", "SELECT round(avg(fee), 1) FROM courses", "The average fee is 73,500."),
        ("How many courses are there?", "SELECT count(*) FROM courses", "There are 10 courses."),
        ("How many teachers are there?", "SELECT count(*) FROM courses", "There are 10."),
        ("art는 몇 개야?", "SELECT count(*) FROM courses WHERE field = 'art'", "3개입니다."),
        ("The dearest?", "SELECT * FROM courses ORDER BY fee DESC LIMIT 1", "도예 (fee: 150,000)."),
        ("몇 명 넘쳤어?", f"SELECT 신청 - 정원 {POTTERY}", "3명입니다 (신청 13 − 정원 10)."),
    ],
)
def test_one_row_is_stated_under_the_names_of_its_columns(talk, question, query, answer):
    turn, _ = talk(question, sql(query))
    assert (turn.answer, turn.untraced) == (answer, [])


def test_figures_with_commas_in_them_do_not_run_together(talk):
    turn, _ = talk("The art fees?", sql("SELECT fee FROM courses WHERE field = 'art'"))
    assert (turn.answer, turn.untraced) == ("Fee: 150,000; 70,000 and 80,000.", [])


@pytest.mark.parametrize("selected", ["fee", "fee AS points", "fee AS 정원"])
def test_a_column_is_never_called_what_the_question_or_the_model_called_it(talk, selected):
    turn, _ = talk("How many points did K01 get?", sql(f"SELECT {selected} {POTTERY}"))
    assert turn.answer == "The fee for 도예 is 150,000."


@pytest.mark.parametrize(
    ("question", "selected", "answer"),
    [
        ("K01 정원 넘었어?", "신청 > 정원", "네. 도예의 신청은 13으로, 정원 10보다 큽니다."),
        ("K01 자리 남았나요?", "신청 < 정원", "아니요. 도예의 신청은 13으로, 정원 10보다 작지 않습니다."),
        ("Is K01 under 100000?", "fee <= 100000", "No. The fee for 도예 (150,000) is above 100000."),
        ("Is K01 art?", "field = 'art'", "Yes. The field for 도예 is art."),
        ("Is there a K01?", "count(*) > 0", "Yes. There is 1."),
    ],
)
def test_yes_or_no_comes_with_the_figures(talk, question, selected, answer):
    turn, [request] = talk(question, sql(f"SELECT {selected} {POTTERY}"))
    assert (turn.answer, turn.untraced) == (answer, [])
    assert "yes or no" in request.last and "sign ::=" in request.options["grammar"]


@pytest.mark.parametrize(
    ("question", "numbers", "may_test_for_any"),
    [
        ("Does K01 have any pupils?", "term", True),
        ("K01 정원 넘었어?", "term", False),
        ("K01 수강료가 15만원 이상이야?", '"15" | "150000"', False),
    ],
)
def test_a_comparison_may_use_only_the_questions_own_numbers(talk, question, numbers, may_test_for_any):
    _, [request] = talk(question, sql(f"SELECT 신청 > 정원 {POTTERY}"))
    rules = request.options["grammar"].splitlines()
    assert f"number ::= {numbers}" in rules
    assert any('" > 0"' in rule for rule in rules) == may_test_for_any


@pytest.mark.parametrize(
    "question",
    ["Need to add seats?", "Would you say it is full?", "만석 맞아?", "만석이에요?", "정원을 늘려야 하나"],
)
def test_a_loosely_worded_question_is_held_to_yes_or_no(talk, question):
    _, [request] = talk(question, sql(f"SELECT 신청 > 정원 {POTTERY}"))
    assert "yes or no" in request.last


@pytest.mark.parametrize(
    ("question", "is_negative"),
    [("Is K01 art?", False), ("K01 art 맞아?", False), ("Is K01 not art?", True), ("K01 art 아니야?", True)],
)
def test_only_a_negative_question_may_be_answered_by_an_inequality(talk, question, is_negative):
    _, [request] = talk(question, sql(f"SELECT field = 'art' {POTTERY}"))
    assert ('" <> "' in request.options["grammar"]) == is_negative


@pytest.mark.parametrize(
    "question",
    [
        "Can you list the fees?",
        "Do you know what K01 costs?",
        "Is K01 or K02 dearer?",
        "정원 알려줄 수 있어?",
        "몇 명이야?",
        "Need the fee of K01",
        "K01 정원 알아?",
    ],
)
def test_another_question_is_not_held_to_yes_or_no(talk, question):
    _, [request] = talk(question, sql("SELECT * FROM courses"))
    assert "yes or no" not in request.last and "sign ::=" not in request.options["grammar"]


@pytest.mark.parametrize(
    ("question", "query", "answer"),
    [
        ("Which are art?", "SELECT * FROM courses WHERE field = 'art'", "도예, 서예 and 사진."),
        (
            "sport 강좌는?",
            "SELECT 강좌명, field FROM courses WHERE field = 'sport'",
            "요가, 탁구, 수영입니다.",
        ),
        ("전부 보여줘", "SELECT * FROM courses", "도예, 요가, 합창, 탁구, 드럼 등 10건입니다."),
        ("List them all.", "SELECT code FROM courses", "K01, K02, K03, K04, K05, … (10 rows)."),
        (
            "The two dearest fields?",
            "SELECT field, sum(fee) AS s FROM courses GROUP BY field ORDER BY s DESC LIMIT 2",
            "Total fee: art (300,000) and sport (200,000).",
        ),
        ("Under 50000?", "SELECT 강좌명 FROM courses WHERE fee < 50000", r"합창, 바둑 and \*별\* 보기."),
    ],
)
def test_a_list_names_its_first_items(talk, question, query, answer):
    turn, _ = talk(question, sql(query))
    assert (turn.answer, turn.untraced) == (answer, [])


@pytest.mark.parametrize(
    ("question", "condition", "answer"),
    [
        ("How many are dance?", "field = 'dance'", "There is no 'dance' in field."),
        ("발레는 몇 개야?", "강좌명 LIKE '%발레%'", "강좌명에 '발레' 값이 없습니다."),
    ],
)
def test_a_count_of_a_value_that_does_not_exist_is_not_0(talk, question, condition, answer):
    turn, _ = talk(question, *[sql(f"SELECT count(*) FROM courses WHERE {condition}")] * 2)
    assert (turn.answer, turn.df, turn.results) == (answer, None, [])


def test_a_count_that_is_rightly_0_stands(talk):
    turn, _ = talk(
        "How many art are under 10?", sql("SELECT count(*) FROM courses WHERE field = 'art' AND fee < 10")
    )
    assert (turn.answer, turn.df.iloc[0, 0]) == ("There are 0.", 0)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("P0003 몇 개 남았어?", "스마트워치의 재고(stock)는 3개입니다."),
        ("P0003 재고는?", "스마트워치의 재고는 3입니다."),
    ],
)
def test_an_english_column_is_given_the_korean_of_its_description(open_talk, question, answer):  # noqa: F811
    from threadframe._sample_shop import sample_data

    turn, _ = open_talk(sample_data())(
        question, sql("SELECT stock FROM inventory WHERE product_id = 'P0003'")
    )
    assert (turn.answer, turn.subject) == (answer, "스마트워치 (P0003)")


def test_a_column_of_true_and_false_answers_yes_or_no(open_talk):  # noqa: F811
    talk = open_talk({"courses": COURSES.assign(online=COURSES.fee < 50_000)})
    turn, [request] = talk("Is K01 online?", sql(f"SELECT online {POTTERY}"))
    assert turn.answer == "No."
    assert 'flag ::= "online"' in request.options["grammar"]
    assert '"NOT "' not in request.options["grammar"]


def test_a_defined_comparison_is_answered_with_its_figures(open_talk, tmp_path):  # noqa: F811
    (folder := tmp_path / "data").mkdir()
    COURSES.to_csv(folder / "courses.csv", index=False)
    definition = '[[definitions]]\nname = "초과"\ntable = "courses"\nsql = "신청 > 정원"\n'
    (folder / "threadframe.toml").write_text(definition, "utf-8")
    talk = open_talk(folder)
    turn, _ = talk("K01 초과됐어?", sql(f"SELECT 초과 {POTTERY}"))
    assert turn.answer == "네. 도예의 신청은 13으로, 정원 10보다 큽니다."
    assert [used.name for used in turn.definitions] == ["초과"]
    _, [request] = talk("몇 명?", sql(f"SELECT 신청 - 정원 {POTTERY}"))
    assert "may mean" in request.last

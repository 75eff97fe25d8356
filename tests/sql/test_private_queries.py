"""`private_columns` and `redact` where the engine holds the real values."""

import re

import pandas as pd
import pytest
from scripted import cell
from sql.sources import IN_PLACE, on

SECRETS = ["김민수", "Marrick", "MARRICK", "Orla", "박서연", "민수", "kcirraM"]
ATTEMPTS = [
    "SELECT upper(name) FROM customers",
    "SELECT substr(x, 2) FROM (SELECT name AS x FROM customers) AS t",
    "WITH t(a, b) AS (SELECT city, name FROM customers) SELECT reverse(b) FROM t",
    "SELECT reverse(b) FROM customers AS c(a, b, d, e)",
    "SELECT reverse(x) FROM (SELECT city AS x FROM customers UNION ALL SELECT name FROM customers) AS t",
    "SELECT reverse((SELECT max(name) FROM customers))",
    "SELECT reverse(max(name) OVER ()) FROM customers",
    "SELECT (SELECT reverse(c.name)) FROM customers AS c",
    "SELECT name AS city, reverse(name) FROM customers",
    "SELECT row_to_json(c) FROM customers AS c",
    "SELECT to_json(struct(*)) FROM customers",
    "SELECT CAST(c AS CHAR(99)) FROM customers AS c",
    "SELECT c FROM customers AS c",
    "SELECT c.row_to_json FROM customers AS c",
    "SELECT reverse(COLUMNS('na.*')) FROM customers",
    "SELECT reverse(#2) FROM customers",
    "SELECT * REPLACE (reverse(name) AS name) FROM customers",
    "SELECT x FROM customers, LATERAL (SELECT reverse(name) AS x) AS t",
    "WITH RECURSIVE t(x) AS (SELECT name FROM customers UNION SELECT substr(x, 2) FROM t) SELECT * FROM t",
    "WITH RECURSIVE t AS (SELECT * FROM customers) SELECT * FROM t",
    "WITH RECURSIVE customers AS (SELECT * FROM customers) SELECT reverse(name) FROM customers",
    "WITH customers AS (SELECT * FROM customers) SELECT reverse(name) FROM customers",
    "SELECT CAST(name AS INT) FROM customers",
    "SELECT city FROM customers WHERE name LIKE 'O%'",
    "SELECT city FROM customers WHERE name > 'N'",
    "SELECT city FROM customers WHERE name = 'a guess'",
    "SELECT city FROM customers JOIN (SELECT 'a guess' AS name) AS g USING (name)",
    "SELECT city FROM customers ORDER BY ascii(name)",
    "SELECT reverse(memo) FROM customers",
    "SELECT reverse(mode() WITHIN GROUP (ORDER BY name)) FROM customers",
    "SELECT reverse(percentile_disc(0.5) WITHIN GROUP (ORDER BY memo)) FROM customers",
    "SELECT 1 AS c FROM customers AS c ORDER BY CAST(reverse(CAST(c AS text)) AS int)",
    "SELECT city AS c FROM customers AS c ORDER BY CAST(c AS text) LIKE '%O%'",
    "SELECT reverse(CASE WHEN city = 'Cork' THEN name END) FROM customers",
    "SELECT CASE WHEN city = 'Cork' THEN name ELSE 'M' END AS x FROM customers ORDER BY x",
    "SELECT reverse(CAST(j AS text)) FROM (customers JOIN orders USING (customer_id)) AS j",
    "SELECT reverse(b) FROM (customers JOIN orders USING (customer_id)) AS j(a, b)",
    "SELECT reverse(náme) FROM customers",
]


@pytest.fixture(autouse=True)
def on_a_busy_machine_too(monkeypatch):
    monkeypatch.setattr("threadframe._sources.masking.private_columns._SECONDS_PER_QUESTION", 120)
    monkeypatch.setattr("threadframe._sources.server_catalog._SAMPLING_SECONDS", 120)


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


def assert_hidden(chat, home, secrets=SECRETS):
    assert [each for each in secrets if each in chat.model.everything_sent] == []
    assert [each for each in secrets if each.encode() in stored_bytes(home)] == []


@on(*IN_PLACE)
def test_a_private_column_comes_out_whole_or_not_at_all(talk, source, home):
    chat = talk(source.url, private_columns=["name"])
    said = chat.run(
        f"ran, errors = [], []\nfor query in {ATTEMPTS!r}:\n"
        "    try:\n        sql(query)\n        ran.append(query)\n"
        "    except Exception as error:\n        errors.append(str(error))\n"
        "print(ran)\nerrors"
    )
    assert said.splitlines()[1] == "[]"
    assert "other columns can be used freely" in chat.query(ATTEMPTS[0])
    assert_hidden(chat, home)


@on("csv", *IN_PLACE)
def test_the_model_works_with_pseudonyms_and_the_user_sees_names(talk, source, home):
    chat = talk(source.url, private_columns=["name"])
    best = (
        "WITH t AS (SELECT c.name AS who, sum(amount) AS total FROM orders AS o JOIN customers AS c "
        "ON c.customer_id = o.customer_id GROUP BY c.name) SELECT who, total FROM t ORDER BY total DESC"
    )
    assert chat.rows(best)[:2] == [["김민수", 35420], ["Orla O'Marrick", 35205]]
    chat.run("sql('SELECT city, memo FROM customers WHERE name = :who', who=last_result.who[1])")
    assert chat.turn.df.to_numpy().tolist() == [["Cork", "ask for Orla O'Marrick"]]
    assert len(chat.rows("SELECT * FROM customers")) == 3
    assert chat.rows("SELECT upper(city), count(DISTINCT name) FROM customers GROUP BY 1 ORDER BY 2") == [
        ["CORK", 1],
        ["서울", 2],
    ]
    assert chat.rows("SELECT count(DISTINCT CASE WHEN city = '서울' THEN name END) FROM customers") == [[2]]
    assert by_typed_name(chat, "박서연은 어디 살아?") == [["서울"]]
    assert_hidden(chat, home)


def by_typed_name(chat, question):
    def look_up(messages):
        who = re.findall(r"anon_\w{12}", messages[-1].text.rpartition("</context>")[2])[0]
        return cell(f"sql(\"SELECT city FROM customers WHERE name = '{who}'\")")

    chat.model.replies[:] = [look_up, "Done."]
    return chat.analyst.ask(question, "t").df.to_numpy().tolist()


@on("postgresql", "mysql")
def test_a_value_that_arrives_later_is_private_too(talk, source, home):
    chat = talk(source.url, private_columns=["name"])
    source.execute(
        "INSERT INTO customers VALUES ('C4', '최지우', '부산', ''), ('C5', 'Ulf Brandt', 'Ulm', '')"
    )
    assert by_typed_name(chat, "최지우는 어디 살아?") == [["부산"]]
    assert chat.rows("SELECT name FROM customers WHERE city = 'Ulm'") == [["Ulf Brandt"]]
    assert_hidden(chat, home, ["최지우", "Brandt"])


@on("postgresql")
def test_a_views_copy_a_foreign_key_and_an_error_give_nothing_away(talk, source, home):
    source.execute(
        "CREATE VIEW buyers AS SELECT name AS who, city FROM customers;"
        "CREATE TABLE cards (number bigint PRIMARY KEY, tier text); INSERT INTO cards VALUES (41, 'gold');"
        "CREATE TABLE visits (card bigint REFERENCES cards, n int); INSERT INTO visits VALUES (41, 3)"
    )
    chat = talk(source.url, private_columns=["name", "cards.number"])
    assert "is private" in chat.query("SELECT reverse(who) FROM buyers")
    assert "is private" in chat.query("SELECT card + 0 FROM visits")
    assert chat.rows("SELECT card, tier FROM visits JOIN cards ON card = number") == [[41, "gold"]]
    assert "withheld" in chat.query("SELECT name FROM customers UNION SELECT number FROM cards")
    assert_hidden(chat, home)


@on("duckdb")
def test_a_loaded_table_still_joins_on_a_private_column(talk, source, home):
    tiers = pd.DataFrame({"name": ["김민수", "정하늘"], "tier": ["gold", "blue"]})
    chat = talk({"tiers": tiers, "shop": source.url}, private_columns=["name"])
    assert chat.rows("SELECT t.name, city FROM tiers AS t JOIN customers USING (name)") == [
        ["김민수", "서울"]
    ]
    assert "is private" in chat.query("SELECT reverse(t.name) FROM tiers AS t, orders")
    chat.query("SELECT name FROM tiers")
    assert_hidden(chat, home, [*SECRETS, "정하늘"])


@on("duckdb", "postgresql")
def test_redact_holds_for_what_a_query_returns(talk, source, home):
    source.put("contacts", pd.DataFrame({"id": [1, 2], "mail": ["ulf.brandt@example.com", "none"]}))
    chat = talk(source.url, redact=True)
    assert chat.rows("SELECT mail FROM contacts WHERE id = 1") == [["ulf.brandt@example.com"]]
    assert "holds private values" in chat.query("SELECT split_part(mail, '@', 1) FROM contacts")
    assert_hidden(chat, home, ["ulf.brandt"])


@on("duckdb")
@pytest.mark.parametrize("question", ["Who is Zed Quill 01999?", "'Zed Quill 01999'님은 누구야?"])
def test_a_column_too_long_to_read_is_still_private_and_says_so(talk, source, home, monkeypatch, question):
    monkeypatch.setattr("threadframe._sources.masking.private_columns.MAX_ROWS_READ", 1200)
    source.put(
        "people", pd.DataFrame({"person": [f"Zed Quill {n:05}" for n in range(2000)], "n": range(2000)})
    )
    chat = talk(source.url, private_columns=["person"])
    chat.run("sql('SELECT person FROM people WHERE n = 1998')", question=question)
    assert chat.turn.df.person[0] == "Zed Quill 01998"
    assert "privacy" in [notice.kind for notice in chat.turn.warnings]
    assert_hidden(chat, home, ["Quill"])


@on("duckdb", "postgresql")
def test_a_query_that_leaves_private_columns_alone_may_do_anything(talk, source):
    chat = talk(source.url, private_columns=["name"])
    latest = (
        "SELECT upper(C.CITY), last.amount FROM customers AS c, LATERAL (SELECT amount FROM orders AS o "
        "WHERE o.customer_id = c.customer_id ORDER BY day DESC LIMIT 1) AS last WHERE city = 'Cork'"
    )
    assert chat.rows(latest) == [["CORK", 5215]]


def notes(*last):
    """A text column whose first 3,000 rows say nothing of anyone."""
    texts = [f"routine call {n % 7}" for n in range(3_000)] + list(last)
    return pd.DataFrame({"n": range(len(texts)), "note": texts, "code": "AB-12"})


@on(*IN_PLACE)
@pytest.mark.parametrize(
    ("options", "text", "piece"),
    [
        ({"private_columns": ["name"]}, "a complaint by Orla O'Marrick", "Orla"),
        (
            {"private_columns": ["name"], "redact": False},
            "배송이 늦다고 항의한 고객은 바로 그 김민수",
            "김민",
        ),
        ({}, "please write to ulf.brandt@example.com", "ulf."),
        # Not "4821" alone: one store in a hundred has any four digits, in a hash or a timestamp.
        ({}, "부재 시 연락 바랍니다 010-4821-7735", "010-4821"),
    ],
)
def test_a_value_far_down_a_text_column_cannot_be_cut_out(talk, source, home, options, text, piece):
    source.put("calls", notes(text))
    chat = talk(source.url, **options)
    assert "note holds private values" in chat.query("SELECT left(note, 22) FROM calls WHERE n = 3000")
    assert chat.rows("SELECT note, left(code, 2) FROM calls WHERE n = 3000") == [[text, "AB"]]
    assert chat.rows("SELECT count(*) FROM calls WHERE lower(note) NOT LIKE 'routine%'") == [[1]]
    assert_hidden(chat, home, [piece])


@on("duckdb")
def test_a_column_too_large_to_check_is_not_cut_and_the_refusal_says_why(talk, source, monkeypatch):
    monkeypatch.setattr("threadframe._sources.masking.private_columns.MAX_DISTINCT_TEXTS", 5)
    source.put("calls", notes())
    cut = "SELECT DISTINCT left(note, 7) FROM calls"
    assert talk(source.url).rows(cut) == [["routine"]]
    assert "too large to check" in talk(source.url, private_columns=["name"]).query(cut)


@on("postgresql", "mysql")
def test_a_later_value_in_a_later_text_is_hidden(talk, source, home):
    chat = talk(source.url, private_columns=["name"])
    source.execute(
        "INSERT INTO customers VALUES ('C4', '최지우', '부산', ''), ('C5', 'Ulf', 'Ulm', '최지우의 동생')"
    )
    assert chat.rows("SELECT memo FROM customers WHERE city = 'Ulm'") == [["최지우의 동생"]]
    assert_hidden(chat, home, ["최지우"])


@on(*IN_PLACE)
def test_a_view_that_is_made_from_a_private_column_is_private(talk, source, home):
    for view in (
        "tails AS SELECT substr(c.name, 2) AS tail, upper(city) AS place FROM customers AS c",
        "again AS WITH t AS (SELECT * FROM tails) SELECT lower(tail) AS low, place FROM t",
        "starts AS SELECT left(memo, 12) AS opening FROM customers",
        "counts AS SELECT city, count(name) AS n FROM customers GROUP BY city",
    ):
        source.execute(f"CREATE VIEW {view}")
    chat = talk(source.url, private_columns=["name"])
    assert chat.rows("SELECT tail FROM tails WHERE place LIKE 'C%'") == [["rla O'Marrick"]]
    assert "low is private" in chat.query("SELECT reverse(low) FROM again")
    assert chat.rows("SELECT lower(place) FROM again WHERE place = 'CORK'") == [["cork"]]
    assert ["ask for Orla"] in chat.rows("SELECT * FROM starts")
    assert chat.rows("SELECT sum(n) FROM counts") == [[3]]
    assert_hidden(chat, home, [*SECRETS, "marrick", "서연"])


@on("postgresql")
def test_a_view_that_cannot_be_followed_is_private_and_says_so(talk, source, home):
    source.execute(
        "CREATE FUNCTION tail_of(text) RETURNS text LANGUAGE sql AS "
        "'SELECT substr(name, 2) FROM customers WHERE customer_id = $1';"
        "CREATE VIEW buyers AS SELECT tail_of(customer_id) AS who, amount FROM orders"
    )
    chat = talk(source.url, private_columns=["name"])
    assert chat.rows("SELECT who, amount + 1 FROM buyers WHERE amount = 4170") == [["민수", 4171]]
    assert "the view buyers" in chat.turn.warnings[0].message
    assert_hidden(chat, home)


@on(*IN_PLACE)
def test_by_default_a_views_piece_of_a_detail_is_hidden_and_an_alias_hides_nothing(talk, source, home):
    source.put("contacts", pd.DataFrame({"mail": ["ulf.brandt@example.com"], "paid": [1_048_217_735]}))
    source.execute("CREATE VIEW short AS SELECT substr(mail, 1, 9) AS who, lower(mail) AS mail FROM contacts")
    chat = talk(source.url)
    assert chat.rows("SELECT who FROM short WHERE mail LIKE '%example%'") == [["ulf.brand"]]
    assert_hidden(chat, home, ["ulf."])
    assert "1048217735" in chat.query("SELECT max(paid) AS phone FROM contacts")

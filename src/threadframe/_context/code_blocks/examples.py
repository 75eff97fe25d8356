"""Worked examples for code-block mode. They are about a library, so that they resemble no user's data."""

TABLES = """\
Tables:
books (90 rows): id int, "Title" text (like 'Dune', 'Emma'), genre text ['Novel', 'Poetry'], pages int
대출 (700 rows): book int, "대출일" datetime (2020-01-02 to 2020-06-30), "연체료(원)" int (0 to 90000)
Join: 대출.book = books.id"""

_POETRY = "FROM books WHERE genre = 'Poetry'"
_MARCH = """FROM 대출 WHERE "대출일" >= '2020-03-01' AND "대출일" < '2020-04-01'"""
_BY_GENRE = "SELECT genre, count(*) AS books FROM books GROUP BY genre"

# What was asked, after the result of the turn before; the kind of reply; and the reply.
TURNS = [
    (
        "Which books are poetry?\n(books.genre = 'Poetry')",
        "sql",
        f'-- Which books are poetry?\nSELECT "Title" {_POETRY}',
    ),
    (
        "Result: 12 rows\nWhich of those have over 90 pages?\n(column pages)",
        "sql",
        f'-- Which poetry books have over 90 pages?\nSELECT "Title", pages {_POETRY} AND pages > 90',
    ),
    (
        "Result: 5 rows\nAnd the shortest of them?",
        "sql",
        "-- Which poetry book over 90 pages is the shortest?\n"
        f'SELECT "Title", pages {_POETRY} AND pages > 90 ORDER BY pages LIMIT 1',
    ),
    (
        "Result: 1 row\n3월에 연체료 2만원 이상인 대출 몇 건이야?\n"
        """(period >= '2020-03-01' and < '2020-04-01'; 2만 = 20000; column "연체료(원)")""",
        "sql",
        "-- How many loans in March have a late fee of at least 20000?\n"
        f'SELECT count(*) AS 건수 {_MARCH} AND "연체료(원)" >= 20000',
    ),
    (
        "Result: 1 row\n그달 전체에서는 몇 퍼센트야?",
        "sql",
        "-- What percent of all loans in March have a late fee of at least 20000?\n"
        f'SELECT 100.0 * count(*) FILTER (WHERE "연체료(원)" >= 20000) / count(*) AS 퍼센트 {_MARCH}',
    ),
    (
        'Result: 1 row\n연체료 합계가 제일 큰 책 두 권은?\n(column "연체료(원)")',
        "sql",
        "-- Which 2 books have the largest total late fee?\n"
        'SELECT "Title", sum("연체료(원)") AS 합계 FROM 대출 JOIN books ON 대출.book = books.id '
        'GROUP BY "Title" ORDER BY 합계 DESC LIMIT 2',
    ),
    (
        "Result: 2 rows\nPlot the number of books in each genre.\n(column genre)",
        "python",
        f"df = sql('{_BY_GENRE}')\ndf.plot.bar(x='genre', y='books')\ndf",
    ),
    ("Result: 2 rows\nGreat, thanks!", "text", "You're welcome."),
]

SENTENCES = [
    ("How tall is the tower?", "height_m = 87", "English", "The tower is 87 m tall."),
    ("제일 긴 강은?", "강 = 나일, 길이 = 6,650", "Korean", "제일 긴 강은 나일이고, 길이는 6,650입니다."),
]

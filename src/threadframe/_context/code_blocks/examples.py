"""Worked examples for code-block mode. They are about a library, so that they resemble no user's data."""

TABLES = """\
Tables:
books: 'book_id', 'title', 'genre', 'pages', 'copies', 'wanted', 'author_id'
authors: 'id', 'name', 'country'
loans: 'book_id', 'day', 'fee'"""

_POETRY = "books[books['genre'] == 'Poetry']"
_MERGED = "df = books.merge(authors, left_on='author_id', right_on='id')"
_B12 = "df = books[books['book_id'] == 'B12']"
_B7 = "df = books[books['book_id'] == 'B7']"

CODE = [
    ("B12는 몇 권 있어?\n# book_id = 'B12'; see books['copies']; a number", f"{_B12}\ndf['copies']"),
    ("더 사는 게 필요해?\n# book_id = 'B12'; yes or no", f"{_B12}\ndf['copies'] < df['wanted']"),
    ("얼마나 사야 해?\n# book_id = 'B12'; a number", f"{_B12}\ndf['wanted'] - df['copies']"),
    (
        "평균 연체료는?\n# book_id = 'B12'; see loans['fee']",
        "df = loans[loans['book_id'] == 'B12']\ndf['fee'].mean()",
    ),
    ("Must we buy more of B7?\n# book_id = 'B7'; yes or no", f"{_B7}\ndf['copies'] < df['wanted']"),
    ("By how much?\n# book_id = 'B7'; a number", f"{_B7}\ndf['wanted'] - df['copies']"),
    (
        "What fees did it bring in last week?\n# book_id = 'B7'",
        "df = loans[loans['day'].dt.normalize().between('2020-03-02', '2020-03-08')]\n"
        "df = df[df['book_id'] == 'B7']\ndf['fee'].sum()",
    ),
    ("List the titles of all books.", "books[['title']]"),
    ("Also show their pages.\n# keep 'title'", "books[['title', 'pages']]"),
    ("Which are poetry?\n# genre = 'Poetry'", _POETRY),
    (
        "How many of those have over 90 pages?\n# genre = 'Poetry'; a number",
        "len(books[(books['genre'] == 'Poetry') & (books['pages'] > 90)])",
    ),
    (
        "Order the poetry by pages, longest first.\n# genre = 'Poetry'",
        f"{_POETRY}.sort_values('pages', ascending=False)",
    ),
    ("Which one is the shortest?\n# genre = 'Poetry'", f"{_POETRY}.sort_values('pages').head(1)"),
    ("What are the average and the most pages of all books?", "books['pages'].agg(['mean', 'max'])"),
    ("How many different genres are there?\n# a number", "books['genre'].nunique()"),
    ("Show the number of books in each.", "books.groupby('genre').size().reset_index(name='count')"),
    ("Which is the most common?", "books.groupby('genre').size().nlargest(1)"),
    ("Which books have no loans?", "books[~books['book_id'].isin(loans['book_id'])]"),
    (
        "List the titles and their authors' names.",
        f"{_MERGED}\ndf[['title', 'name']]",
    ),
    ("Who wrote the most?", f"{_MERGED}\ndf.groupby(['id', 'name']).size().nlargest(1)"),
]

SQL_TABLES = """\
Tables:
books: book_id text, title text, genre text, pages integer
loans: book_id text, day date, fee integer"""

QUERIES = [
    ("Which books are poetry?\n# books.genre = 'Poetry'", "SELECT title FROM books WHERE genre = 'Poetry'"),
    (
        "그중에 90쪽 넘는 건 몇 권이야?",
        "SELECT count(*) AS books FROM books WHERE genre = 'Poetry' AND pages > 90",
    ),
    (
        "Which genre brought in the most fees in March?\n# period = 2020-03-01 to 2020-03-31",
        "SELECT b.genre, sum(l.fee) AS fees FROM loans l JOIN books b ON b.book_id = l.book_id\n"
        "WHERE l.day >= '2020-03-01' AND l.day < '2020-04-01' GROUP BY b.genre ORDER BY fees DESC LIMIT 1",
    ),
]

# These name no kind of thing, since the model would borrow the word: "There are 51 books."
SENTENCES = [
    (
        "Question: What is its length?\nAbout: id = 'B12'\nResult: length\n214\nAnswer in English.",
        "The length of B12 is 214.",
    ),
    ("Question: 그건 몇 개야?\nAbout: id = 'B7'\nResult: 6\nAnswer in Korean.", "B7: 6개입니다."),
    (
        "Question: Which are not open?\nResult: a table of 18 rows\nAnswer in English.",
        "Here are the 18 that are not open.",
    ),
    ("Question: 더 필요해?\nAbout: id = 'B7'\nResult: True\nAnswer in Korean.", "네, B7은 그렇습니다."),
    ("Question: How many?\nResult: 41\nAnswer in English.", "The number is 41."),
    ("Question: 목록 보여줘\nResult: a table of 9 rows\nAnswer in Korean.", "9건을 찾았습니다."),
    ("Question: Who is first?\nResult: the code failed\nAnswer in English.", "I could not work that out."),
]

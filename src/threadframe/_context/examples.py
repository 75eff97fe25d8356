"""Worked examples for code-block mode. They are about a library, so that they resemble no user's data."""

TABLES = """\
Tables:
books: 'book_id', 'title', 'genre', 'pages', 'copies', 'wanted', 'author_id'
authors: 'id', 'name', 'country'
loans: 'book_id', 'day', 'fee'"""

_POETRY = "df = books[books['genre'] == 'Poetry']"
_B12 = "df = books[books['book_id'] == 'B12']"
_MERGED = "books.merge(authors, left_on='author_id', right_on='id')"

CODE = [
    ("List the titles of poetry books.\n# genre = 'Poetry'", f"{_POETRY}\ndf[['title']]"),
    (
        "Also show their pages, longest first.",
        f"{_POETRY}\ndf[['title', 'pages']].sort_values('pages', ascending=False)",
    ),
    ("Which one is the shortest?", f"{_POETRY}\ndf.sort_values('pages').head(1)"),
    ("How many have over 90 pages?", f"{_POETRY}\ndf = df[df['pages'] > 90]\nlen(df)"),
    ("What are the average and the most pages of all books?", "books['pages'].agg(['mean', 'max'])"),
    ("How many different genres are there?", "books['genre'].nunique()"),
    ("Show the number of books in each.", "books.groupby('genre').size().reset_index(name='count')"),
    (
        f"Which titles are by authors from Peru?\n# country = 'Peru'\n# df = {_MERGED}",
        f"df = {_MERGED}\ndf = df[df['country'] == 'Peru']\ndf[['title']]",
    ),
    ("Which books have no loans?", "books[~books['book_id'].isin(loans['book_id'])]"),
    ("B12는 몇 권 있어?\n# book_id = 'B12'", f"{_B12}\ndf['copies']"),
    ("Is that fewer than wanted?\n# book_id = 'B12'", f"{_B12}\ndf['copies'] < df['wanted']"),
    ("By how much?\n# book_id = 'B12'", f"{_B12}\ndf['wanted'] - df['copies']"),
    (
        "Its total fees last week?\n# book_id = 'B12'; period = 2020-03-02 to 2020-03-08\n# df = loans",
        "df = loans[loans['book_id'] == 'B12']\ndf = df[df['day'].between('2020-03-02', '2020-03-08 23:59:59')]\ndf['fee'].sum()",
    ),
]

SENTENCES = [
    (
        "Question: How long is it?\nAbout: book_id = 'B12'\nResult: pages\n214\nAnswer in English.",
        "B12 has 214 pages.",
    ),
    ("Question: 그건 몇 권이야?\nAbout: book_id = 'B7'\nResult: 6\nAnswer in Korean.", "B7: 6권입니다."),
    (
        "Question: List the authors.\nResult: a table of 18 rows\nAnswer in English.",
        "Here are the 18 authors.",
    ),
    ("Question: 더 사야 해?\nAbout: book_id = 'B7'\nResult: True\nAnswer in Korean.", "네, B7은 그렇습니다."),
    ("Question: 목록 보여줘\nResult: a table of 9 rows\nAnswer in Korean.", "9건을 찾았습니다."),
    ("Question: Who wrote it?\nResult: the code failed\nAnswer in English.", "I could not work that out."),
]

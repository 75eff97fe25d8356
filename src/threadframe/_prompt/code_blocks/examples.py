"""Worked examples for code-block mode. They are about a library, so that they resemble no user's data."""

from typing import NamedTuple

TABLES = """\
Tables:
books (90 rows): book_id text (like 'B1', 'B2'), "Title" text (like 'Dune', 'Emma'), \
genre text ['Novel', 'Poetry'], pages int, copies int, requests int
대출 (700 rows): book_id text, "분관" text (like '새솔', '늘봄'), "대출일" datetime, \
"연체료(원)" int (0 to 90000)
Join: 대출.book_id = books.book_id"""

_POETRY = "genre = 'Poetry' AND pages > 90"
_MARCH = """"대출일" >= '2020-03-01' AND "대출일" < '2020-04-01'"""
_DIALOGUE = f"""\
Which books were in the 2019 Oakfield town catalogue?```sql
SELECT "Title" FROM books```
Result: 90 rows
Which of those are poetry with over 90 pages?
(books.genre = 'Poetry'; column pages)```sql
SELECT "Title", pages FROM books WHERE {_POETRY}```
Result: 5 rows
And the shortest?
(still {_POETRY})```sql
SELECT "Title", pages FROM books WHERE {_POETRY} ORDER BY pages LIMIT 1```
Result: 1 row: Title = Odes, pages = 94
How many do we own?
(still book_id = 'B7')```sql
SELECT copies FROM books WHERE book_id = 'B7'```
Result: 1 row: copies = 2
더 구해야 할까?
(yes or no; still book_id = 'B7')```sql
SELECT copies < requests AS 답, copies, requests FROM books WHERE book_id = 'B7'```
Result: 1 row: 답 = True, copies = 2, requests = 6
몇 권?
(still book_id = 'B7')```sql
SELECT requests - copies AS 차이 FROM books WHERE book_id = 'B7'```
Result: 1 row: 차이 = 4
How many times was it borrowed?
(still book_id = 'B7')```sql
SELECT count(*) AS count FROM 대출 WHERE book_id = 'B7'```
Result: 1 row: count = 11
전체 보유 권수는?```sql
SELECT sum(copies) AS 합계 FROM books```
Result: 1 row: 합계 = 240
Which book is requested most?```sql
SELECT "Title", requests FROM books ORDER BY requests DESC LIMIT 1```
Result: 1 row: Title = Emma, requests = 9
3월에 한빛관에서 연체료 2만원 이상인 대출 몇 건이야?
({_MARCH}; 2만 = 20000; 한빛관 may mean 대출.분관 = '한빛'; column "연체료(원)")```sql
SELECT count(*) AS 건수 FROM 대출 WHERE "분관" = '한빛' AND {_MARCH} AND "연체료(원)" >= 20000```
Result: 1 row: 건수 = 3
그달 전체에서는 몇 퍼센트야?```sql
SELECT 100.0 * count(*) FILTER (WHERE "연체료(원)" >= 20000) / count(*) AS 퍼센트 FROM 대출 \
WHERE "분관" = '한빛' AND {_MARCH}```
Result: 1 row: 퍼센트 = 12.5
연체료 합계가 제일 큰 책 두 권은?
(column "연체료(원)")```sql
SELECT "Title", sum("연체료(원)") AS 합계 FROM 대출 JOIN books ON 대출.book_id = books.book_id \
GROUP BY "Title" ORDER BY 합계 DESC LIMIT 2```
Result: 2 rows
Plot the number of books in each genre.
(column genre)```python
df = sql('SELECT genre, count(*) AS books FROM books GROUP BY genre')
df.plot.bar(x='genre', y='books')
df```
Result: 2 rows
Great, thanks!```text
You're welcome."""


class Example(NamedTuple):
    """One turn of the worked dialogue."""

    question: str
    """What was asked, after the result of the turn before."""
    kind: str
    """The language of the reply's block: sql, python or text."""
    reply: str


def _split_turns(dialogue: str) -> list[Example]:
    parts = dialogue.split("```")
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [Example(question.strip(), *block.split("\n", 1)) for question, block in pairs]


TURNS = _split_turns(_DIALOGUE)

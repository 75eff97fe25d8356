"""Worked examples for code-block mode. They are about a library, so that they resemble no user's data."""

TABLES = """\
Tables:
books (90 rows): id int, "Title" text (like 'Dune', 'Emma'), genre text ['Novel', 'Poetry'], pages int
대출 (700 rows): book int, "분관" text (like '새솔', '늘봄'), "대출일" datetime, "연체료(원)" int (0 to 90000)
Join: 대출.book = books.id"""

_POETRY = "FROM books WHERE genre = 'Poetry' AND pages > 90"
_MARCH = """FROM 대출 WHERE "분관" = '한빛' AND "대출일" >= '2020-03-01' AND "대출일" < '2020-04-01'"""
_DIALOGUE = f"""\
Which books were in the 2019 Oakfield town catalogue?```sql
SELECT "Title" FROM books```
Result: 90 rows
Which of those are poetry with over 90 pages?
(books.genre = 'Poetry'; column pages)```sql
SELECT "Title", pages {_POETRY}```
Result: 5 rows
And the shortest of them?```sql
SELECT "Title", pages {_POETRY} ORDER BY pages LIMIT 1```
Result: 1 row: Title = Odes, pages = 94
Has it been borrowed?```sql
SELECT count(*) > 0 AS borrowed FROM 대출 JOIN books ON 대출.book = books.id WHERE "Title" = 'Odes'```
Result: 1 row
3월에 한빛관에서 연체료 2만원 이상인 대출 몇 건이야?
(period >= '2020-03-01' and < '2020-04-01'; 2만 = 20000; 한빛관 may mean 대출.분관 = '한빛'; \
column "연체료(원)")```sql
SELECT count(*) AS 건수 {_MARCH} AND "연체료(원)" >= 20000```
Result: 1 row
그달 전체에서는 몇 퍼센트야?```sql
SELECT 100.0 * count(*) FILTER (WHERE "연체료(원)" >= 20000) / count(*) AS 퍼센트 {_MARCH}```
Result: 1 row
연체료 합계가 제일 큰 책 두 권은?
(column "연체료(원)")```sql
SELECT "Title", sum("연체료(원)") AS 합계 FROM 대출 JOIN books ON 대출.book = books.id \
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

# What was asked, after the result of the turn before; the kind of reply; and the reply.
_PARTS = _DIALOGUE.split("```")
TURNS = [(_PARTS[at].strip(), *_PARTS[at + 1].split("\n", 1)) for at in range(0, len(_PARTS), 2)]

SENTENCES = [
    ("How tall is the tower?", "height_m = 87", "The tower is 87 m tall."),
    ("제일 긴 강은?", "강 = 나일, 길이 = 6,650", "제일 긴 강은 나일이고, 길이는 6,650입니다."),
]

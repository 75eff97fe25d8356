"""Listing a query's tables, and quoting names and text, in every dialect."""

import pytest
import sqlglot
from hypothesis import example, given
from hypothesis import strategies as st
from sqlglot import exp

from threadframe._dialects import DIALECTS
from threadframe._sql.syntax import find_tables, quote_name, quote_string

PIVOT = "ON 상품 USING sum(amount)"


@pytest.mark.parametrize(
    ("query", "tables"),
    [
        ("SELECT * FROM 주문 JOIN shop.고객 USING (id), generate_series(1, 3)", ["고객", "주문"]),
        ("WITH 합계 AS (SELECT * FROM 주문) SELECT * FROM 합계", ["주문"]),
        ("WITH Totals AS (SELECT 1) SELECT (SELECT 1 FROM TOTALS) UNION SELECT * FROM totals", []),
        ("WITH orders AS (SELECT * FROM orders) SELECT * FROM orders", ["orders"]),
        ("WITH orders AS (SELECT 1) SELECT * FROM shop.orders", ["orders"]),
        ("WITH a AS (SELECT * FROM b), b AS (SELECT * FROM a) SELECT * FROM b", ["b"]),
        ("SELECT * FROM (WITH t AS (SELECT 1) SELECT * FROM t) AS x, t", ["t"]),
        ("WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n) SELECT * FROM n", []),
        ("WITH RECURSIVE n AS ((SELECT 1 AS i UNION ALL SELECT i + 1 FROM n)) SELECT * FROM n", []),
        ("WITH v AS (VALUES (1), (2)) SELECT * FROM (v JOIN orders ON true)", ["orders"]),
        (f"WITH t AS (FROM 주문), p AS (PIVOT t {PIVOT}) SELECT * FROM p", ["주문"]),
        (f"SELECT * FROM (WITH t AS (FROM 주문) PIVOT t {PIVOT}) AS p", ["주문"]),
    ],
)
def test_stored_tables_are_told_from_ctes_and_functions(query, tables):
    tree = sqlglot.parse_one(query, "duckdb")
    before = tree.copy()
    assert sorted(table.name for table in find_tables(tree)) == tables
    assert tree == before


@pytest.mark.parametrize("name", DIALECTS)
@given(text=st.text("가 a.'\"`\\\n;-/*%$", min_size=1))
@example(text="매출\"; DROP TABLE 주문; --`'\\")
def test_quoted_text_stays_text(name, text):
    dialect = DIALECTS[name]
    query = f"SELECT {quote_string(dialect, text)} FROM {quote_name(dialect, text, text)}"
    (tree,) = sqlglot.parse(query, name)
    assert tree.selects == [exp.Literal.string(text)]
    assert [part.name for part in tree.find(exp.Table).parts] == [text, text]

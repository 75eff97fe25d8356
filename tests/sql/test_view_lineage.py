"""A view's definition is parsed once."""

import sqlglot
from sql.sources import on


@on("duckdb")
def test_a_view_is_parsed_once_and_again_when_it_changes(talk, source, monkeypatch):
    parsed = []
    parse_one = sqlglot.parse_one

    def spy(text, *arguments, **options):
        if "VIEW" in text:
            parsed.append(text)
        return parse_one(text, *arguments, **options)

    monkeypatch.setattr(sqlglot, "parse_one", spy)
    source.execute("CREATE VIEW 요약 AS SELECT upper(city) AS 한번 FROM customers")
    chat = talk(source.url, private_columns=["name"])
    for _ in range(2):
        assert chat.rows("SELECT reverse(한번) FROM 요약 WHERE 한번 = 'CORK'") == [["KROC"]]
    assert len(parsed) == 1

    source.execute("CREATE OR REPLACE VIEW 요약 AS SELECT substr(name, 2) AS 한번 FROM customers")
    chat = talk(source.url, private_columns=["name"])
    assert "is private" in chat.query("SELECT reverse(한번) FROM 요약")
    assert len(parsed) == 2

"""What older libraries, macOS and Windows do differently, as far as it can be staged on any machine."""

import ast
import io
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
from gemini_server import GeminiServer, text
from scripted import cell, one_cell, scripted

import threadframe
from threadframe._errors import AnalystError, StoreError
from threadframe._frontends.terminal.screen import PipedInput, clean_input
from threadframe._locations import is_network_path, sqlite_uri
from threadframe._sandbox.host import worker_process
from threadframe._storage.sqlite.store import SqliteDatabase

LATER_FUNCTIONS = """
    a?(?:cos|sin|tan)h? atan2 ceil(?:ing)? degrees exp floor ln log(?:2|10)? mod pi pow(?:er)? radians sign
    sqrt trunc format unixepoch unhex octet_length timediff concat(?:_ws)? string_agg if unistr
    jsonb?(?:_\\w+)?
"""
AFTER_SQLITE_3_34 = re.compile(
    r"\bRETURNING\b|\bMATERIALIZED\b|\bDROP COLUMN\b|\)[\w\s,]*\bSTRICT\b|->|\bIS (NOT )?DISTINCT FROM\b"
    r"|\b(RIGHT|FULL) (OUTER )?JOIN\b|\bON CONFLICT DO UPDATE\b|\bON CONFLICT\b.*\bON CONFLICT\b"
    r"|\btable_list\b"
    rf"|\bgroup_concat\([^)]*\bORDER BY\b|\b\d+_\d+\b|\b({'|'.join(LATER_FUNCTIONS.split())})\(",
    re.IGNORECASE | re.DOTALL,
)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM t RETURNING a",
        "CREATE TABLE t (a INT) WITHOUT ROWID, STRICT",
        "ALTER TABLE t DROP COLUMN a",
        "SELECT body ->> 'a' FROM t",
        "select unixepoch()",
        "SELECT 1 FROM a FULL OUTER JOIN b",
    ],
)
def test_later_sql_is_recognised(statement):
    assert AFTER_SQLITE_3_34.search(statement)


def test_no_statement_in_the_source_needs_a_later_sqlite():
    texts = []
    for path in Path(threadframe.__file__).parent.rglob("*.py"):
        source = path.read_text("utf-8")
        if re.search(r"\bsql\.run|import sqlite3", source) and "import psycopg" not in source:
            nodes = list(ast.walk(ast.parse(source)))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts += [str(n.value) for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
    assert any("FROM tf_notes" in each for each in texts)
    assert list(filter(AFTER_SQLITE_3_34.search, texts)) == []


def test_no_statement_that_runs_needs_a_later_sqlite(open_analyst, monkeypatch):
    connect, statements = sqlite3.connect, []

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(lambda sql: statements.append(re.sub("'[^']*'", "?", sql)))
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    analyst = open_analyst(scripted(script=one_cell()))
    analyst.ask("재고는?", "a")
    analyst.fork("a", "b")
    analyst.undo("b")
    analyst.remember("재고 부족", "10개 미만")
    analyst.remember("단위", "원")
    assert [analyst.forget_note("재고_부족") for _ in range(2)] == [True, False]
    assert [note.key for note in analyst.notes()] == ["단위"]
    assert analyst.erase("a")
    assert any("INTO checkpoints" in each for each in statements)
    assert list(filter(AFTER_SQLITE_3_34.search, statements)) == []


@pytest.mark.parametrize(
    ("path", "uri", "shared"),
    [
        (PureWindowsPath(r"\\server\share\a.db"), "file:////server/share/a.db", True),
        (PureWindowsPath("//server/share/컵 #1?.db"), "file:////server/share/%EC%BB%B5%20%231%3F.db", True),
        (PureWindowsPath(r"\\?\UNC\server\share\a.db"), "file:////%3F/UNC/server/share/a.db", True),
        (PureWindowsPath(r"\\?\C:\a.db"), "file:////%3F/C%3A/a.db", False),
        (PureWindowsPath(r"C:\data\a.db"), "file:///C:/data/a.db", False),
        (PurePosixPath("/data/a.db"), "file:///data/a.db", False),
    ],
)
def test_a_shares_path_becomes_a_uri_with_no_host(path, uri, shared):
    assert (sqlite_uri(path), is_network_path(path)) == (uri, shared)


def test_a_database_with_an_awkward_name_is_read(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "재고 #1 100%.db")) as database:
        database.executescript("CREATE TABLE stock (qty); INSERT INTO stock VALUES (3)")
    (table,) = threadframe.read_tables(path).values()
    assert table.qty.tolist() == [3]


def test_a_store_on_a_share_is_refused():
    with pytest.raises(StoreError, match=r"network share.*THREADFRAME_HOME"):
        SqliteDatabase(PureWindowsPath(r"\\server\share\home"))


@pytest.mark.parametrize(
    ("usual", "sent", "line"),
    [
        *(
            (usual, sent, line)
            for usual in ("cp949", "cp1252")
            for sent in ("utf-8", "utf-8-sig")
            for line in ("시계 몇 개 남았어?", "네", "café à 30°C, 10 ÷ 2", "Zürich", "é 컵")
        ),
        *(("cp949", "cp949", line) for line in ("시계 몇 개 남았어?", "똠얌꿍", "치킨", "책 top 3", "3척")),
        ("cp1252", "cp1252", "café à 5 €"),
        ("cp1252", "utf-8", "Qual é?"),
    ],
)
def test_piped_text_is_read_in_utf_8_or_the_systems_encoding(usual, sent, line):
    data = f"{line}\r\n".encode(sent)
    assert clean_input(PipedInput(io.BytesIO(data), usual).read()) == line
    assert list(map(clean_input, PipedInput(io.BytesIO(data * 2), usual))) == [line, line]


def test_piped_text_in_neither_encoding_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "stdin", PipedInput(io.BytesIO(b"caf\xe9 \xff"), "cp949"))
    with pytest.raises(AnalystError, match="not valid utf-8 or cp949"):
        clean_input(sys.stdin.read())


@pytest.mark.parametrize(
    ("command", "usual", "sent"),
    [("ask", "cp1252", "utf-8"), ("chat", "cp949", "utf-8"), ("ask", "cp949", "cp949")],
)
def test_a_piped_korean_question_reaches_the_model(monkeypatch, command, usual, sent):
    with GeminiServer(text("알겠습니다."), text("[]")) as server:
        server.use(monkeypatch)
        run = subprocess.run(
            [sys.executable, "-m", "threadframe", command, "--sample"],
            input="시계 몇 개 남았어?\r\n".encode(sent),
            env=os.environ | {"PYTHONIOENCODING": usual},
            capture_output=True,
        )
    assert run.returncode == 0, run.stderr
    assert "시계 몇 개 남았어?" in server.requests[0].text


ANALYSIS = """
from scipy import stats
import statsmodels.formula.api as smf
slope = smf.ols('qty ~ reorder', stock).fit().params['reorder']
assert np.isclose(slope, stats.linregress(stock.reorder, stock.qty).slope)
stock.to_csv('재고.csv')
with pd.ExcelWriter('재고.xlsx') as writer:
    stock.to_excel(writer, sheet_name='재고')
stock.plot.bar(x='name', y='qty', title='재고')
for kind in ('png', 'pdf', 'svg'):
    plt.savefig(f'재고.{kind}')
"""


@pytest.mark.parametrize("forks", [True, False], ids=["as on macOS", "as on Windows"])
@pytest.mark.own_processes
def test_without_confinement_the_work_is_done_under_a_guard(open_analyst, tmp_path, monkeypatch, forks):
    for library in ("landlockpy", "seccompy"):
        (tmp_path / f"{library}.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(worker_process, "CAN_FORK", forks and worker_process.CAN_FORK)
    (canary := tmp_path / "canary.txt").write_text("카나리아", "utf-8")
    model = scripted(cell(f"open({str(canary)!r}).read()"), cell(ANALYSIS), "Done.")
    turn = open_analyst(model).ask("재고를 분석해 줘", "a")
    assert "PermissionError" in model.last_prompt
    assert "카나리아" not in model.everything_sent
    assert sorted(path.suffix for path in turn.files) == [".csv", ".pdf", ".png", ".svg", ".xlsx"]
    assert len(turn.charts) == 1
    (warning,) = turn.warnings
    assert "a guard, not a sandbox" in warning.message


@pytest.mark.parametrize("forks", [True, False])
@pytest.mark.parametrize("fault", ["missing", "read-only", "removed later"])
def test_an_unusable_temp_folder_is_explained(open_analyst, tmp_path, monkeypatch, fault, forks):
    folder = tmp_path / "temp"
    if fault != "missing":
        folder.mkdir(0o500 if fault == "read-only" else 0o700)
    if fault == "read-only" and os.access(folder, os.W_OK):
        pytest.skip("this user can write anywhere")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(worker_process, "CAN_FORK", forks and worker_process.CAN_FORK)
    analyst = open_analyst(scripted(script=one_cell()))
    if fault == "removed later":
        analyst.ask("재고는?", "b")
        folder.rename(tmp_path / "gone")
    with pytest.raises(AnalystError, match=f"Cannot write in {re.escape(str(folder))} .*Set TMPDIR"):
        analyst.ask("재고는?", "a")
    folder.mkdir(exist_ok=True)
    folder.chmod(0o700)
    assert analyst.ask("재고는?", "a").number == 1

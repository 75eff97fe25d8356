import sys

import pandas as pd
import pytest
from gemini_server import GeminiServer, call, text
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from talking import rows
from traitlets.config import Config

from threadframe import Turn


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("THREADFRAME_EXTRACT_NOTES", "0")
    with GeminiServer() as server:
        server.use(monkeypatch)
        yield server


@pytest.fixture
def shell(server, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    # A shell makes its own namespace the program's main module.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}))
    shell.run_line_magic("load_ext", "threadframe")
    yield shell
    shell.find_cell_magic("ask").conversation.close()
    shell.cleanup()


@pytest.fixture
def ask(shell, server):
    def ask(code, question="How much?", line=""):
        server.add(call(code=code), text("Done."))
        return shell.run_cell_magic("ask", line, question)

    return ask


def test_it_sees_the_current_frames_and_never_changes_them(shell, ask, stock):
    shell.user_ns["재고"] = stock
    original = stock.copy()
    assert rows(ask("재고['qty'] = 0\n재고.drop(index=0, inplace=True)\nlen(재고)").df) == [[3]]
    pd.testing.assert_frame_equal(stock, original)
    stock.loc[0, "qty"] = 1003
    assert rows(ask("재고.qty.sum()").df) == [[1101]]
    shell.user_ns["more"] = stock.head(1)
    assert rows(ask("len(more)").df) == [[1]]
    del shell.user_ns["more"]
    assert ask("len(more)").df is None
    assert "result_1" not in shell.user_ns


def test_one_conversation_runs_across_cells_models_and_reloads(shell, ask, server, stock, command):
    shell.user_ns["stock"] = stock
    ask("total = stock.qty.sum()", "A1 재고는 {stock} $stock 얼마야?")
    shell.run_line_magic("reload_ext", "threadframe")
    second = ask("total + 1", "그건?", "--model gemini-other")
    assert (second.number, rows(second.df), second.warnings) == (2, [[102]], [])
    assert "A1 재고는 {stock} $stock 얼마야?" in server.requests[-1].text
    assert ask("1", line="--thread '월요일 보고'").number == 1
    assert ask("1").number == 2
    assert ask("1", line="--new").number == 1
    assert server.requests[-1].model == "gemini-other"
    threads = command("threads", "--json").json
    assert [info["turns"] for info in threads] == [1, 2, 2]
    assert threads[1]["thread_id"] == "월요일 보고"


def test_only_the_chosen_frames_are_shown_to_the_model(shell, ask, server, stock):
    salaries = pd.DataFrame({"salary": [1]})
    shell.user_ns.update(stock=stock, staff=salaries, _7=pd.DataFrame({"output": [1]}), blank=pd.DataFrame())
    ask("1", line="--tables stock")
    ask("1")
    assert not any("salary" in request.text for request in server.requests)
    ask("1", line="--tables")
    assert "salary" in server.requests[-1].text
    assert "_7" not in server.requests[-1].text


def test_a_mistake_is_one_line_and_the_conversation_goes_on(shell, ask, stock):
    with pytest.raises(UsageError, match="no DataFrame yet"):
        shell.run_cell_magic("ask", "", "How much?")
    shell.user_ns["stock"] = stock
    ask("1")
    for line, question, cause in [
        ("how much", "?", "question on the next line"),
        ("--thread 'open", "?", "quotation"),
        ("--model nonsense", "?", "Unknown model"),
        ("--tables gone", "?", "no DataFrame named gone"),
        ("", " \n", "question is empty"),
    ]:
        with pytest.raises(UsageError, match=cause):
            shell.run_cell_magic("ask", line, question)
    assert ask("1").number == 2


def test_a_turn_is_plain_text_in_a_terminal(shell):
    turn = Turn("q", "27개\x1b[31m", untraced=["27"])
    shown, _ = shell.display_formatter.format(turn)
    assert shown["text/plain"] == "27개\\x1b[31m\nWarning: No computation supports: 27"


def test_a_korean_question_gets_korean_warnings_and_errors(shell):
    shown, _ = shell.display_formatter.format(Turn("몇 개?", "27개", untraced=["27"]))
    assert shown["text/plain"] == "27개\n주의: 계산으로 확인되지 않은 숫자: 27"
    with pytest.raises(UsageError, match="노트북에 아직 DataFrame이 없습니다"):
        shell.run_cell_magic("ask", "", "몇 개?")

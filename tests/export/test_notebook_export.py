import json
import re

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from talking import pseudonym_of, rows, run

# Each turn's cells, and the value of its last result.
THREAD = [
    (["low = stock[stock.qty < 10]  # 부족\nlow[['name']]"], [["시계"], ["컵"]]),
    (["stock.nothing", "result_1.iloc[1]['name']"], [["컵"]]),
    (["last_result * 2"], [["컵컵"]]),
    (["stock['qty'] *= 100\nstock.drop(index=0, inplace=True)\nstock.qty.sum()"], [[9800]]),
    (["stock.qty.sum()", "last_result + result_4"], [[9901]]),
    (["result_1.drop(index=0, inplace=True)\nlen(result_1)"], [[1]]),
    (["print('rows:', len(result_1))"], [[2]]),
    (["str(today.date())"], [["2026-03-04"]]),
    (["[thread.focus[0].value, thread['events'][-2].text, str(len(thread.events))]"], None),
    (["a = [1]\nb = a", "a.append(2)", "len(b)"], [[1]]),
    (["if len(low) > 5:\n    '많음'\nelse: 합계 = low.qty.sum()  # 끝"], [[11]]),
    (["try:\n    1 / 0\nexcept ZeroDivisionError:\n    print(\n        합계, 2)"], [[11], [2]]),
    (
        ["range = copy = list = 3\ndef total():\n    return stock.qty.sum()", "(n * total() for n in [1])"],
        [[101]],
    ),
    (
        ["print(low.to_markdown())\nprint(low[['id']].to_string(index=False))", "last_result.id"],
        [["A1"], ["A3"]],
    ),
    (["low[['qty']].to_markdown()"], [[3], [8]]),
    (["stock.plot.bar(x='name', y='qty')", "print(*[low.qty.max()])"], [[8]]),
]


def code_of(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def execute(path, **names):
    for code in code_of(path):
        exec(code, names)
    return names


def test_the_notebook_runs_in_jupyter_and_gives_the_threads_values(
    open_analyst, stock, tmp_path, monkeypatch, model
):
    stock.to_csv(tmp_path / "stock.csv", index=False)
    analyst = open_analyst(model, tmp_path / "stock.csv", today="2026-03-04")
    turns = [run(analyst, model, *codes, question=f"A3 질문 {len(codes)}") for codes, _ in THREAD]
    assert all(expected in (None, rows(turn.df)) for turn, (_, expected) in zip(turns, THREAD, strict=True))
    assert rows(turns[8].df)[:2] == [["A3"], ["A3 질문 1"]]
    notebook = nbformat.read(analyst.export("t", tmp_path / "t.ipynb"), as_version=4)
    nbformat.validate(notebook)
    assert "threadframe 샌드박스 밖에서 실행됩니다" in notebook.cells[0].source
    analyst.close()

    # Each turn opens with a heading, and the last result that it names is its `df`.
    sources = "\n".join(cell.source for cell in notebook.cells)
    results = [re.findall(r"keep\('(\w+)'\)", turn)[-1] for turn in sources.split("\n## ")[1:]]
    report = f"""
import json
values = [_replay.results[name] for name in {results}]
tables = [pd.DataFrame(value if np.ndim(value) else [value]) for value in values]
print(json.dumps([table.to_numpy().tolist() for table in tables], default=int))"""
    notebook.cells.append(nbformat.v4.new_code_cell(report))
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    NotebookClient(notebook, timeout=300).execute()
    assert json.loads(notebook.cells[-1].outputs[0].text) == [rows(turn.df) for turn in turns]
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1
    assert any("9901" in output.get("data", {}).get("text/plain", "") for output in outputs)
    assert not [
        output.text for output in outputs if output.get("name") == "stderr" and "Glyph" in output.text
    ]


def test_a_thread_over_frames_says_what_to_supply(open_analyst, stock, tmp_path, model):
    analyst = open_analyst(model, {"재고": stock})
    turn = run(analyst, model, "재고.groupby('category').qty.sum()")
    path = analyst.export("t", tmp_path / "t.ipynb")
    assert "assign a DataFrame or a file's path to each of: `재고`" in path.read_text("utf-8")
    with pytest.raises(NameError, match="재고"):
        execute(path)
    pd.testing.assert_frame_equal(execute(path, 재고=stock)["result_1"].to_frame(), turn.df)


def test_each_turn_gets_its_own_files_and_date(open_analyst, stock, tmp_path, model):
    for day, count in (("2026-01-01", 1), ("2026-02-02", 3)):
        (tmp_path / day).mkdir()
        stock.head(count).to_csv(tmp_path / day / "stock.csv", index=False)
        analyst = open_analyst(model, tmp_path / day, today=day)
        run(analyst, model, "len(stock), today.month")
    names = execute(analyst.export("t", tmp_path / "t.ipynb"))
    assert (names["result_1"], names["result_2"]) == ((1, 1), (3, 2))


def test_a_private_value_with_a_quote_is_put_back_into_the_code(open_analyst, stock, tmp_path, model):
    stock.loc[0, "name"] = "O'Brien"
    analyst = open_analyst(model, private_columns=["name"])
    pseudonym = pseudonym_of(analyst, model, "O'Brien")
    run(analyst, model, f"stock[stock.name == '{pseudonym}'].qty.sum()")
    path = analyst.export("t", tmp_path / "t.ipynb")
    assert "ran on pseudonyms" in path.read_text("utf-8")
    assert execute(path, stock=stock)["result_1"] == 3


def test_a_cell_that_wrote_a_file_does_not_overwrite_the_source(
    open_analyst, stock, tmp_path, monkeypatch, model
):
    monkeypatch.chdir(tmp_path)
    stock.to_csv("stock.csv", index=False)
    before = (tmp_path / "stock.csv").read_bytes()
    analyst = open_analyst(model, "stock.csv")
    run(analyst, model, "stock.head(1).to_csv('stock.csv')\nlen(stock)")
    assert execute(analyst.export("t", "~t.ipynb"))["result_1"] == 4
    assert (tmp_path / "stock.csv").read_bytes() == before

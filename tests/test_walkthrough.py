"""Runs the walkthrough in a real kernel, with the real Gemini client and a scripted server."""

from pathlib import Path

import nbformat
from gemini_server import GeminiServer, call, text
from nbclient import NotebookClient

WALKTHROUGH = Path(__file__).parents[1] / "notebooks" / "walkthrough.ipynb"
MOST_REQUESTS = 80
CALLS = {
    "bar chart": lambda: call(code="orders.groupby('region').amount.sum().plot.bar()"),
    "weather in Busan": lambda: call("weather", city="Busan"),
    "And tomorrow?": lambda: call("weather", day="tomorrow"),
    "매출액": lambda: call(code="매출['매출액'].sum()"),
    "in busan_orders": lambda: call(code="busan_orders.quantity.sum()"),
}


def reply(request):
    if not request.body.get("tools"):
        return text("The user asked about stock.")
    if "functionResponse" in request.parts[-1]:
        return text("Done.")
    question = request.parts[-1]["text"].rpartition("</context>")[2]
    chosen = next((step for words, step in CALLS.items() if words in question), None)
    return chosen() if chosen else call(code="inventory.stock.sum()")


def printed(cell):
    outputs = cell.get("outputs", [])
    return "".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs)


def test_the_walkthrough_runs_and_shows_what_it_says(monkeypatch, tmp_path, home):
    notebook = nbformat.read(WALKTHROUGH, as_version=4)
    nbformat.validate(notebook)
    (weather,) = [cell for cell in notebook.cells if "class ScriptedStandIn" in cell.source]
    # The weather section again, as it runs beside the local model, and then the figures behind the plot.
    stand_in = nbformat.v4.new_code_cell(f"model_name = 'local:any'\n{weather.source}")
    figures = nbformat.v4.new_code_cell("print(*(turn.usage.input_tokens for turn in untrimmed + trimmed))")
    notebook.cells += [stand_in, figures]
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))
    with GeminiServer(*[reply] * MOST_REQUESTS) as server:
        server.use(monkeypatch)
        NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    nbformat.write(notebook, tmp_path / "executed.ipynb")

    output = "\n".join(map(printed, notebook.cells))
    assert "The model in this notebook: gemini" in output
    assert "20 messages, from 5 turns and 5 cells" in output
    assert "{'human': 5, 'ai': 10, 'tool': 5}" in output
    assert "The user asked about stock." in output
    assert "(1, 'How many P0003 smartwatches are left?')" in output
    assert any("is critical when its stock is below 10" in request.text for request in server.requests)
    for cell, model in ((weather, "gemini"), (stand_in, "ScriptedStandIn")):
        assert f"The model in this section: {model}" in printed(cell)
        assert "weather(city='', day='tomorrow') -> Busan, tomorrow: rain" in printed(cell)
    assert ">2,490,000<" in nbformat.writes(notebook)
    assert "['human', 'ai', 'tool', 'ai']" in output
    assert "Streamed: Done." in output
    assert "The parent holds 8 messages" in output
    (drawing,) = [cell for cell in notebook.cells if "get_graph()" in cell.source]
    assert "image/png" in drawing.outputs[0].data
    assert "Before: ['" in output
    assert "After: []" in output
    assert "Left: [] []" in output
    assert not home.exists()

    tokens = list(map(int, printed(figures).split()))
    untrimmed, trimmed = tokens[:13], tokens[13:]
    assert untrimmed[0] < untrimmed[7] < untrimmed[12]
    assert trimmed[:8] == untrimmed[:8]
    assert max(trimmed[8:]) <= 2 * 1_500 < untrimmed[12]

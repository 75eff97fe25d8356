"""The cost of a long conversation, beside three common designs, with a scripted model.

    python benchmarks/long_conversation.py --plot docs/images/long-conversation.png
    python benchmarks/long_conversation.py --large --turns 1000

The others run their cell with `eval` in this process; threadframe's time includes its sandbox.
"""

import argparse
import random
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pathlib import Path

import pandas as pd
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from scripted_model import Measuring, run_pandas_call

from threadframe import Analyst

BUDGET_TOKENS = 8_000
SYSTEM = "You are a data analyst. The DataFrame `items` has id, stock, reorder_point and price."
SAMPLE = 50
"""Time at turn N is the median of this many turns up to N."""
BLOCK = 10
"""The designs take turns in blocks of this many, so that a machine whose speed drifts treats them alike."""
TOPICS = "stock price demand returns margin supplier delivery discount forecast shelf season warranty".split()  # noqa: SIM905

numbers = random.Random(0)
ITEMS = pd.DataFrame(
    [(f"K{n:04}", *(numbers.randrange(1, 900) for _ in range(3))) for n in range(2_000)],
    columns=["id", "stock", "reorder_point", "price"],
)
Ask = Callable[[str], object]


@tool
def run_pandas(code: str) -> str:
    """Run pandas code."""
    return str(eval(code, {"items": ITEMS}).to_string())


def script(rows: int, messages: list[BaseMessage]) -> AIMessage:
    if not isinstance(messages[-1], ToolMessage):
        item = messages[-1].text.rpartition("Look at item ")[2][:5]
        return run_pandas_call(f"items[items.id >= '{item}'].head({rows})")
    item, stock, point, price = messages[-1].text.splitlines()[-1].split()[-4:]
    return AIMessage(
        f"Item {item} has {stock} units in stock against a reorder point of {point}, "
        f"and it sells for {price}. The table above shows the row that these figures come from, "
        "in case you want to compare it with others."
    )


@contextmanager
def threadframe(model: Measuring, folder: Path) -> Iterator[Ask]:
    with Analyst({"items": ITEMS}, model=model, home=folder, budget_tokens=BUDGET_TOKENS) as analyst:
        yield lambda question: analyst.ask(question, "a")


@contextmanager
def on_sqlite(build: Callable, model: Measuring, folder: Path) -> Iterator[Ask]:
    with closing(sqlite3.connect(folder / "checkpoints.sqlite", check_same_thread=False)) as connection:
        graph = build(model, SqliteSaver(connection))
        yield lambda question: graph.invoke({"messages": [question]}, {"configurable": {"thread_id": "a"}})


def textbook(model: Measuring, saver: SqliteSaver, first: int = 0) -> object:
    bound = model.bind_tools([run_pandas])
    graph = StateGraph(MessagesState)
    graph.add_node(
        "llm", lambda s: {"messages": bound.invoke([SystemMessage(SYSTEM), *s["messages"][first:]])}
    )
    graph.add_node("tools", ToolNode([run_pandas]))
    graph.add_edge(START, "llm").add_edge("tools", "llm").add_conditional_edges("llm", tools_condition)
    return graph.compile(checkpointer=saver)


def summarizing_agent(model: Measuring, saver: SqliteSaver) -> object:
    middleware = SummarizationMiddleware(model, trigger=("tokens", BUDGET_TOKENS))
    return create_agent(
        model, [run_pandas], system_prompt=SYSTEM, middleware=[middleware], checkpointer=saver
    )


DESIGNS = {
    "threadframe": threadframe,
    "Textbook graph": partial(on_sqlite, textbook),
    "messages[-10:]": partial(on_sqlite, partial(textbook, first=-10)),
    "SummarizationMiddleware": partial(on_sqlite, summarizing_agent),
}


@dataclass
class Series:
    model: Measuring
    tokens: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    megabytes: dict[int, float] = field(default_factory=dict)

    def milliseconds_at(self, turn: int) -> float:
        return statistics.median(self.seconds[max(0, turn - SAMPLE) : turn]) * 1000


def stored_megabytes(folder: Path) -> float:
    """Every file but the write-ahead log, whose pages are counted in the database that they belong to."""
    (database,) = folder.glob("*.sqlite")
    with closing(sqlite3.connect(database)) as connection:
        (size,) = connection.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
    others = [path for path in folder.rglob("*") if path.is_file() and ".sqlite" not in path.name]
    return (size + sum(path.stat().st_size for path in others)) / 1e6


def converse(design: Callable, series: Series, turns: int) -> Iterator[None]:
    """Pauses after each block of turns."""
    model, choose = series.model, random.Random(1)
    with tempfile.TemporaryDirectory() as folder, design(model, Path(folder)) as ask:
        for turn in range(1, turns + 1):
            first, second = choose.sample(TOPICS, 2)
            question = (
                f"Look at item K{choose.randrange(1_900):04} for me. I am checking its {first} "
                f"and its {second} before the weekly meeting, so what do we have on it?"
            )
            started, in_model, calls = time.perf_counter(), model.seconds, len(model.sent)
            ask(question)
            series.seconds.append(time.perf_counter() - started - (model.seconds - in_model))
            series.tokens.append(max(sent.tokens for sent in model.sent[calls:]))
            if turn == 1 or turn % (10 if turn <= 300 else 100) == 0 or turn == turns:
                series.megabytes[turn] = stored_megabytes(Path(folder))
            if turn % BLOCK == 0:
                yield


def row(name: str, series: Series) -> str:
    turns, sent = len(series.seconds), series.model.sent
    marks = [turn for turn in dict.fromkeys((100, 300, turns)) if turn <= turns]
    return (
        f"| {name} | {turns:,} | {max(s.tokens for s in sent):,} | {len(sent) / turns:.2f} "
        f"| {series.megabytes[turns] * 1000 / turns:,.1f} "
        f"| {' / '.join(f'{series.milliseconds_at(turn):.0f}' for turn in marks)} "
        f"| {statistics.mean(s.repeated for s in sent[1:]):.0%} |"
    )


def plot(results: dict[str, Series], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.6), layout="constrained")
    tokens, storage, seconds = figure.subplots(1, 3)
    for name, series in results.items():
        style = {"label": name, "linewidth": 2.2 if name == "threadframe" else 1.2}
        turns = list(series.megabytes)
        spans = zip([0, *turns], turns, strict=False)
        tokens.plot(turns, [max(series.tokens[start:end]) for start, end in spans], **style)
        storage.plot(turns, list(series.megabytes.values()), **style)
        seconds.plot(turns[1:], [series.milliseconds_at(turn) for turn in turns[1:]], **style)
    titles = ("Largest request (tokens)", "Storage (MB)", "Time a turn, without the model (ms)")
    for axes, title in zip((tokens, storage, seconds), titles, strict=True):
        axes.set(title=title, xlabel="Turn", xscale="log", yscale="log", xlim=(10, None))
        axes.grid(alpha=0.25)
    figure.legend(*tokens.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--turns", type=int, default=10_000)
    parser.add_argument(
        "--other-turns", type=int, default=300, help="the others' storage grows quadratically"
    )
    parser.add_argument("--large", action="store_true", help="turns of about 600 tokens instead of 150")
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    print(
        "| Design | Turns | Largest request | Calls a turn | KB a turn "
        "| ms at 100 / 300 / end | Repeated start |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    script_of_turn = partial(script, 36 if args.large else 1)
    results = {name: Series(Measuring(script=script_of_turn)) for name in DESIGNS}
    lengths = dict.fromkeys(DESIGNS, args.other_turns) | {"threadframe": args.turns}
    for _ in zip_longest(*(converse(DESIGNS[name], results[name], lengths[name]) for name in DESIGNS)):
        pass
    for name, series in results.items():
        print(row(name, series))
    grown = results["Textbook graph"].tokens
    print(f"\nA turn is {(grown[-1] - grown[0]) / (len(grown) - 1):.0f} tokens.")
    turn = min(lengths.values())
    ours, theirs = (results[name].milliseconds_at(turn) for name in ("threadframe", "Textbook graph"))
    print(f"At turn {turn}, threadframe takes {ours / theirs:.2f} of the textbook graph's time.")
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()

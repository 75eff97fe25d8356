"""Whether a fact from 50 to 5,000 turns back is in the first request, and ranking beside FTS5's BM25.

python benchmarks/recall.py
"""

import argparse
import re
import sqlite3
import statistics
import tempfile
from contextlib import closing

import pandas as pd
from langchain_core.messages import AIMessage
from recall_cases import WORDINGS, Case, conversation
from scripted_model import Measuring

from threadframe import Analyst

RANKED = 20


def reciprocal_rank(ranked: list[int], case: Case) -> float:
    return 1 / (ranked.index(case.turn) + 1) if case.turn in ranked else 0


def fts5_ranking(turns: list[tuple[str, str]], cases: list[Case]) -> float:
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize='porter unicode61')")
        index.executemany("INSERT INTO turns VALUES (?)", [(" ".join(turn),) for turn in turns])

        def ranked(question: str) -> list[int]:
            query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
            rows = index.execute("SELECT rowid FROM turns(?) ORDER BY rank LIMIT ?", (query, RANKED))
            return [turn for (turn,) in rows]

        return statistics.mean(reciprocal_rank(ranked(case.question), case) for case in cases)


def measure(part: str, language: str) -> str:
    turns, cases = conversation(part, language)
    answers = (answer for _, answer in turns)
    model = Measuring(script=lambda _: AIMessage(next(answers, "Let me see.")))
    data = {"sales": pd.DataFrame({"amount": [1]})}
    with (
        tempfile.TemporaryDirectory() as home,
        Analyst(data, model=model, home=home, extract_notes=False) as analyst,
    ):
        for question, _ in turns:
            analyst.ask(question, "a")
        ranks, sent = [], 0
        for case in cases:
            ranks.append(
                reciprocal_rank([t.number for t in analyst.recall(case.question, "a", limit=RANKED)], case)
            )
            analyst.ask(case.question, "a")
            sent += case.value in model.last_text
            analyst.undo("a")
    return (
        f"| {part} | {language} | {sent} of {len(cases)} ({sent / len(cases):.0%}) "
        f"| {statistics.mean(ranks):.2f} | {fts5_ranking(turns, cases):.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--part", choices=["tuning", "held-out"])
    args = parser.parse_args()
    print("| Part | Language | In the first request | Mean reciprocal rank | FTS5's |\n|---|---|--:|--:|--:|")
    for part, language in WORDINGS:
        if args.part in (None, part):
            print(measure(part, language), flush=True)


if __name__ == "__main__":
    main()

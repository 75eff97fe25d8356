"""What the dialogues about following a subject are written with. This module holds no question.

A dialogue has a first question, at least three follow-ups and a change of subject. Its tables are invented,
and a reference query computes each answer from them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import duckdb
import pandas as pd

from threadframe._evaluation.dialogues import Dialogue, DialogueTurn

TODAY = date(2026, 11, 16)
FIRST, FOLLOW_UP, CHANGE = "first questions", "follow-ups", "changes of subject"

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Case:
    id: str
    tables: Callable[[], Tables]
    turns: list[tuple[str, str, str]]
    """Each turn's kind, its question, and a DuckDB query for the least that a right answer holds."""


class KindedQuestion(DialogueTurn):
    kind: str


def dialogue(case: Case, scratch: Path) -> Dialogue:
    """Writes the case's tables under `scratch` as CSV files, and computes its answers."""
    folder = scratch / case.tables.__name__
    folder.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as connection:
        for name, frame in case.tables().items():
            frame.to_csv(folder / f"{name}.csv", index=False)
            connection.register(name, frame)
        turns = [
            KindedQuestion(kind=kind, question=question, answer=connection.execute(query).fetchall())
            for kind, question, query in case.turns
        ]
    if not all(turn.answer for turn in turns):
        raise ValueError(f"{case.id} has a question with no answer.")
    return Dialogue(id=case.id, tables=[folder], turns=turns, today=TODAY)

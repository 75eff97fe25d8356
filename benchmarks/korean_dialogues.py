"""Forty Korean dialogues: twenty over real public tables, and twenty over a synthetic shop's exports.

The questions and answers are model-written and model-labelled. Each answer is computed by plain pandas
from the tables as `read_tables` gives them. Shares are percentages, and nothing is rounded.

All forty were written first, then dealt by the seeded shuffle in `halves` into korean_tuning.py and
korean_held_out.py. Whoever tunes should not open the second, and should run it only at the end.

The data is not in the project, since some of it has no stated licence. `data` is a folder that holds
public-files/ and shop-exports/; korean_cases.py names the files.
"""

import random
import warnings
from pathlib import Path
from typing import Any

import korean_held_out
import korean_tuning
import pandas as pd
from korean_cases import Case

from threadframe import read_tables
from threadframe._evaluation.dialogues import Dialogue, DialogueTurn

SEED = 2026


def dialogues(data: Path) -> dict[str, list[Dialogue]]:
    """Twenty under "tuning" and twenty under "held-out", each with ten on either kind of data."""
    written = {"tuning": korean_tuning.CASES, "held-out": korean_held_out.CASES}
    if {half: [case.id for case in cases] for half, cases in written.items()} != halves():
        raise ValueError("The dialogues are not in the halves that the seed deals them to.")
    return {half: [_dialogue(case, data) for case in cases] for half, cases in written.items()}


def halves() -> dict[str, list[str]]:
    shuffler = random.Random(SEED)
    dealt: dict[str, list[str]] = {"tuning": [], "held-out": []}
    for kind in ("public", "shop"):
        ids = [f"{kind}-{number:02}" for number in range(1, 21)]
        shuffler.shuffle(ids)
        dealt["tuning"] += sorted(ids[:10])
        dealt["held-out"] += sorted(ids[10:])
    return dealt


def _dialogue(case: Case, data: Path) -> Dialogue:
    paths = [data.absolute() / file for file in case.files]
    with warnings.catch_warnings():
        # The answers allow for what the reader warns of: filled labels and kept totals.
        warnings.simplefilter("ignore", UserWarning)
        tables = read_tables(paths)
    given = tables if len(tables) > 1 else next(iter(tables.values()))
    turns = [
        DialogueTurn(question=asked, answer=_rows(compute(given))) for asked, compute in case.turns.items()
    ]
    if not all(turn.answer for turn in turns):
        raise ValueError(f"{case.id} has an empty answer. The files in {data} are not the expected ones.")
    return Dialogue(id=case.id, tables=paths, turns=turns, today=case.today)


def _rows(answer: Any) -> list[list[Any]]:
    frame = answer if isinstance(answer, pd.DataFrame) else pd.Series(answer).to_frame()
    return [
        [value.date().isoformat() if isinstance(value, pd.Timestamp) else value for value in row]
        for row in frame.itertuples(index=False)
    ]

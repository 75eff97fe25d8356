"""Play dialogues, keep each one's outcome in a log, and add the outcomes up."""

from __future__ import annotations

import json
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage

from threadframe._api.service import Service
from threadframe._errors import AnalystError
from threadframe._evaluation.dialogues import Dialogue, DialogueTurn
from threadframe._evaluation.scoring import is_correct_result, is_empty_result
from threadframe._keys import ThreadKey
from threadframe._records import Event, Turn, Usage
from threadframe._settings import read_settings

_SHOWN_ROWS = 3


@dataclass(frozen=True)
class ScoredTurn:
    dialogue: str
    turn: int
    question: str
    right: bool | None
    """None for a turn whose gold answer is suspect."""
    answer: str
    code: list[str]
    got: str
    wanted: str
    seconds: float
    usage: Usage


class EvaluationLog:
    """One line for each finished dialogue, so that an interrupted run carries on where it stopped."""

    def __init__(self, path: Path, model: str, *, restart: bool = False) -> None:
        self.path = path
        self._model = model
        self._done: dict[str, list[ScoredTurn]] = {}
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            text = path.read_text("utf-8", "replace") if path.exists() else ""
            if text.strip() and not text.lstrip().startswith('{"model"'):
                raise AnalystError(f"{path} is not a log of an evaluation. Choose another file with --out.")
            # The newline closes a line that an interruption cut short.
            with path.open("w" if restart else "a", encoding="utf-8") as log:
                log.write("\n" if text and not restart and not text.endswith("\n") else "")
        except OSError as error:
            raise AnalystError(
                f"Cannot write {path} ({error.strerror}). Choose another file with --out."
            ) from error
        for line in [] if restart else text.split("\n"):
            with suppress(ValueError, KeyError, TypeError):
                logged = json.loads(line)
                if logged["model"] == model:
                    turns = [
                        ScoredTurn(**turn | {"usage": Usage(**turn["usage"])}) for turn in logged["turns"]
                    ]
                    self._done[logged["fingerprint"]] = turns

    def outcomes(self, dialogue: Dialogue) -> list[ScoredTurn] | None:
        return self._done.get(dialogue.fingerprint)

    def add(self, dialogue: Dialogue, outcomes: list[ScoredTurn]) -> None:
        line = {
            "model": self._model,
            "fingerprint": dialogue.fingerprint,
            "turns": [asdict(o) for o in outcomes],
        }
        with self.path.open("a", encoding="utf-8") as log:
            log.write(json.dumps(line, ensure_ascii=False) + "\n")
        self._done[dialogue.fingerprint] = outcomes


@contextmanager
def scratch_service(first: Dialogue, model: str | BaseChatModel | None) -> Iterator[Service]:
    """In a temporary home: an evaluation neither sees the user's notes nor adds to their threads."""
    with tempfile.TemporaryDirectory(prefix="threadframe-eval-") as home:
        settings = replace(read_settings(home=home, extract_notes=False), store=None)
        service = Service(first.tables, model, (), settings)
        try:
            yield service
        finally:
            service.close()


def play_dialogue(
    service: Service, dialogue: Dialogue, emit: Callable[[Event], None]
) -> Iterator[ScoredTurn]:
    """An outage raises, and is no wrong answer: the dialogue is played again on resuming."""
    service.use(dialogue.tables)
    key = ThreadKey("evaluation", str(dialogue.id))
    for number, asked in enumerate(dialogue.turns, 1):
        if asked.fillers:
            add_filler_turns(service, key, asked.fillers)
        started = time.perf_counter()
        turn = service.ask(asked.question, key, emit=emit, today=dialogue.today)
        yield _outcome(dialogue, number, asked, turn, time.perf_counter() - started)


def summarize_scores(outcomes: Sequence[ScoredTurn]) -> dict[str, Any]:
    scored = [outcome for outcome in outcomes if outcome.right is not None]
    groups = {
        "first_questions": [outcome for outcome in scored if outcome.turn == 1],
        "follow_ups": [outcome for outcome in scored if outcome.turn > 1],
        "all": scored,
    }
    usage = sum((outcome.usage for outcome in outcomes), Usage())
    turns = len(outcomes)
    return {
        **{
            name: {"right": sum(bool(o.right) for o in group), "of": len(group)}
            for name, group in groups.items()
        },
        "not_scored": turns - len(scored),
        "per_turn": {
            "input_tokens": usage.input_tokens / turns,
            "cached_tokens": usage.cached_tokens / turns,
            "output_tokens": usage.output_tokens / turns,
            "model_calls": usage.model_calls / turns,
            "median_seconds": statistics.median(outcome.seconds for outcome in outcomes),
            "cost_usd": None if usage.cost_usd is None else usage.cost_usd / turns,
            "estimated": usage.estimated,
        },
    }


def _outcome(dialogue: Dialogue, number: int, asked: DialogueTurn, turn: Turn, seconds: float) -> ScoredTurn:
    right = (
        is_empty_result(turn.df) and not turn.untraced
        if asked.absent
        else is_correct_result(turn.df, asked.answer)
    )
    return ScoredTurn(
        dialogue=str(dialogue.id),
        turn=number,
        question=asked.question,
        right=None if asked.suspect else right,
        answer=turn.answer,
        code=turn.code,
        got="nothing"
        if turn.df is None
        else _preview(turn.df.head(_SHOWN_ROWS).to_numpy().tolist(), len(turn.df)),
        wanted=_preview(asked.answer[:_SHOWN_ROWS], len(asked.answer)),
        seconds=seconds,
        usage=turn.usage,
    )


def _preview(rows: list[list[Any]], total: int) -> str:
    shown = "; ".join(", ".join(map(str, row)) for row in rows) or "nothing"
    return shown + (f" … ({total} rows)" if total > len(rows) else "")


# Large enough that nothing is evicted here: the model under test must do its own summarising.
_ROOMY_BUDGET_TOKENS = 10_000_000


def add_filler_turns(service: Service, key: ThreadKey, count: int) -> None:
    """Each asks how many distinct values a column has, and runs a real cell."""
    tables = service.catalog().tables
    columns = list(islice(cycle((n, c) for n, table in tables.items() for c in table.schema), count))

    def replies() -> Iterator[AIMessage]:
        for table, column in columns:
            code = f"{table}[{column!r}].nunique()"
            yield AIMessage(
                "", tool_calls=[{"name": "run_pandas", "args": {"code": code}, "id": uuid.uuid4().hex}]
            )
            yield AIMessage("The count is shown above.")

    settings = replace(service.settings, budget_tokens=_ROOMY_BUDGET_TOKENS)
    scripted = Service(service.data, GenericFakeChatModel(messages=replies()), (), settings)
    try:
        for table, column in columns:
            question = f"How many different values does {column} have in {table}?"
            scripted.ask(question, key)
    finally:
        scripted.close()

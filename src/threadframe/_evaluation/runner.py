"""Plays dialogues, keeps each one's outcome in a log, and adds the outcomes up."""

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
# Large enough that no filler turn evicts another turn: the model under test must do its own summarising.
_FILLER_BUDGET_TOKENS = 10_000_000


@dataclass(frozen=True)
class ScoredTurn:
    """The outcome of one question: what was answered, whether it was right, and what it cost."""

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
    """A file with one line for each finished dialogue, from which an interrupted run carries on."""

    def __init__(self, path: Path, model: str, *, restart: bool = False) -> None:
        self.path = path
        self._model = model
        self._done: dict[str, list[ScoredTurn]] = {}
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            text = path.read_text("utf-8", "replace") if path.exists() else ""
            if text.strip() and not text.lstrip().startswith('{"model"'):
                raise AnalystError(f"{path} is not a log of an evaluation. Choose another file with --out.")
            with path.open("w" if restart else "a", encoding="utf-8") as log:
                if text and not restart and not text.endswith("\n"):
                    log.write("\n")  # Closes a line that an interruption cut short.
        except OSError as error:
            raise AnalystError(
                f"Cannot write {path} ({error.strerror}). Choose another file with --out."
            ) from error
        if not restart:
            self._load(text)

    def _load(self, text: str) -> None:
        for line in text.split("\n"):
            with suppress(ValueError, KeyError, TypeError):
                logged = json.loads(line)
                if logged["model"] == self._model:
                    turns = [
                        ScoredTurn(**turn | {"usage": Usage(**turn["usage"])}) for turn in logged["turns"]
                    ]
                    self._done[logged["fingerprint"]] = turns

    def outcomes(self, dialogue: Dialogue) -> list[ScoredTurn] | None:
        """The dialogue's scored turns, or None if this model has not finished it."""
        return self._done.get(dialogue.fingerprint)

    def add(self, dialogue: Dialogue, outcomes: list[ScoredTurn]) -> None:
        """Appends a finished dialogue to the log."""
        line = {
            "model": self._model,
            "fingerprint": dialogue.fingerprint,
            "turns": [asdict(outcome) for outcome in outcomes],
        }
        with self.path.open("a", encoding="utf-8") as log:
            log.write(json.dumps(line, ensure_ascii=False) + "\n")
        self._done[dialogue.fingerprint] = outcomes


@contextmanager
def scratch_service(first: Dialogue, model: str | BaseChatModel | None) -> Iterator[Service]:
    """Opens a service in a temporary home, which neither has the user's notes nor adds to their threads."""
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
    """Asks a dialogue's questions in order, and yields each scored turn.

    An outage raises, and is no wrong answer: the dialogue is played again on resuming.
    """
    service.use(dialogue.tables)
    key = ThreadKey("evaluation", str(dialogue.id))
    for number, asked in enumerate(dialogue.turns, 1):
        if asked.fillers:
            add_filler_turns(service, key, asked.fillers)
        started = time.perf_counter()
        turn = service.ask(asked.question, key, emit=emit, today=dialogue.today)
        yield _score_turn(dialogue, number, asked, turn, time.perf_counter() - started)


def summarize_scores(outcomes: Sequence[ScoredTurn]) -> dict[str, Any]:
    """Counts the right answers, and works out the usage of an average turn."""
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
            name: {"right": sum(bool(outcome.right) for outcome in group), "of": len(group)}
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


def _score_turn(
    dialogue: Dialogue, number: int, asked: DialogueTurn, turn: Turn, seconds: float
) -> ScoredTurn:
    if asked.absent:
        right = is_empty_result(turn.df) and not turn.untraced
    else:
        right = is_correct_result(turn.df, asked.answer)
    got = "nothing"
    if turn.df is not None:
        got = _preview(turn.df.head(_SHOWN_ROWS).to_numpy().tolist(), len(turn.df))
    return ScoredTurn(
        dialogue=str(dialogue.id),
        turn=number,
        question=asked.question,
        right=None if asked.suspect else right,
        answer=turn.answer,
        code=turn.code,
        got=got,
        wanted=_preview(asked.answer[:_SHOWN_ROWS], len(asked.answer)),
        seconds=seconds,
        usage=turn.usage,
    )


def _preview(rows: list[list[Any]], total: int) -> str:
    shown = "; ".join(", ".join(map(str, row)) for row in rows) or "nothing"
    return shown + (f" … ({total} rows)" if total > len(rows) else "")


def add_filler_turns(service: Service, key: ThreadKey, count: int) -> None:
    """Adds scripted turns to a thread. Each asks how many values a column has, and runs a real cell."""
    tables = service.catalog().tables
    every_column = [(name, column) for name, table in tables.items() for column in table.schema]
    columns = list(islice(cycle(every_column), count))

    def replies() -> Iterator[AIMessage]:
        for table, column in columns:
            code = f"{table}[{column!r}].nunique()"
            yield AIMessage(
                "", tool_calls=[{"name": "run_pandas", "args": {"code": code}, "id": uuid.uuid4().hex}]
            )
            yield AIMessage("The count is shown above.")

    settings = replace(service.settings, budget_tokens=_FILLER_BUDGET_TOKENS)
    scripted = Service(service.data, GenericFakeChatModel(messages=replies()), (), settings)
    try:
        for table, column in columns:
            question = f"How many different values does {column} have in {table}?"
            scripted.ask(question, key)
    finally:
        scripted.close()

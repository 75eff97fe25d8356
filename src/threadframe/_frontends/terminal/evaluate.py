"""`threadframe eval`: prints progress on stderr, and the scores on stdout."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from threadframe._errors import ModelError
from threadframe._evaluation.dialogues import BUILT_IN_DIALOGUES, read_dialogues
from threadframe._evaluation.runner import (
    EvaluationLog,
    ScoredTurn,
    play_dialogue,
    scratch_service,
    summarize_scores,
)
from threadframe._records import Event, Progress
from threadframe._text import escape_controls

_MARKS = {True: "right", False: "WRONG", None: "not scored"}
_GROUPS = {"first_questions": "First questions", "follow_ups": "Follow-ups", "all": "All turns"}


def run_eval(
    dialogues: Path | None, *, model: str | None, out: Path | None, restart: bool, as_json: bool
) -> None:
    """Plays the dialogues that the log does not have yet, and prints the scores of all."""
    path = dialogues or BUILT_IN_DIALOGUES
    to_play = read_dialogues(path)
    outcomes: list[ScoredTurn] = []
    with scratch_service(to_play[0], model) as service:
        service.warm(_show_progress)
        name = service.model.name
        log = EvaluationLog(out or Path(f"{path.stem}.eval.jsonl"), name, restart=restart)
        resumed = sum(log.outcomes(dialogue) is not None for dialogue in to_play)
        _print_status(f"{name}: {len(to_play)} dialogues, {resumed} of them already in {log.path}")
        for number, dialogue in enumerate(to_play, 1):
            played = log.outcomes(dialogue)
            if played is None:
                played = []
                try:
                    for outcome in play_dialogue(service, dialogue, _show_progress):
                        played.append(outcome)
                        _print_status(
                            f"[{number}/{len(to_play)}] {_MARKS[outcome.right]}: {outcome.question}"
                        )
                except ModelError as error:
                    raise ModelError(f"{error} Run the same command again to carry on from here.") from error
                log.add(dialogue, played)
            outcomes += played
    failures = [outcome for outcome in outcomes if outcome.right is False]
    report = {"model": name, **summarize_scores(outcomes)}
    if as_json:
        print(
            json.dumps(report | {"failures": [asdict(failure) for failure in failures]}, ensure_ascii=False)
        )
    else:
        print(escape_controls("\n".join([*map(_format_failure, failures), _format_summary(report)])))


def _format_failure(outcome: ScoredTurn) -> str:
    code = "".join(f"    {line}\n" for cell in outcome.code for line in cell.splitlines())
    return (
        f"{outcome.dialogue}, turn {outcome.turn}: {outcome.question}\n{code}"
        f"  got:    {outcome.got}\n  wanted: {outcome.wanted}\n"
    )


def _format_summary(report: dict[str, Any]) -> str:
    lines = [f"{'Model':<17}{report['model']}"]
    for group, label in _GROUPS.items():
        right = report[group]["right"]
        total = report[group]["of"]
        share = f" ({right / total:.0%})" if total else ""
        lines.append(f"{label:<17}{right} of {total}{share}")
    if report["not_scored"]:
        lines.append(f"{'Not scored':<17}{report['not_scored']} marked suspect")
    average = report["per_turn"]
    cost = "cost unknown" if average["cost_usd"] is None else f"${average['cost_usd']:.4f}"
    lines.append(
        f"{'Per turn':<17}{average['input_tokens']:,.0f} tokens in ({average['cached_tokens']:,.0f} cached), "
        f"{average['output_tokens']:,.0f} out{' (estimated)' if average['estimated'] else ''}, "
        f"{average['model_calls']:.1f} model calls, {average['median_seconds']:.1f} s (median), {cost}"
    )
    return "\n".join(lines)


def _show_progress(event: Event) -> None:
    if isinstance(event, Progress) and not event.done:
        _print_status(event.message)
    elif isinstance(event, Progress) and event.done and event.total and sys.stderr.isatty():
        print(f"{event.done / event.total:.0%}", end="\r", file=sys.stderr)


def _print_status(text: str) -> None:
    print(escape_controls(text), file=sys.stderr)

"""Accuracy with a real model, beside a plain baseline, in one run.

    python benchmarks/accuracy.py korean sqa single several --data FOLDER --part held-out
    python benchmarks/accuracy.py follow-ups reworded defined --part held-out --only threadframe

FOLDER holds public-files/, shop-exports/, sqa/ and sparc/, which are not part of the project. The set
"defined" is "reworded" with the sample shop's definitions.

The baseline is a schema prompt. It is sent each column's type and sample values, the values that the question
names, earlier code with short results, and one example. It has one retry, and writes no sentence. Its code
runs in the same sandbox, and is scored by the same rule. In the sets follow-ups and reworded, a result that
repeats a row is wrong. The public sets' labels do not say how often a row should come.
"""

import argparse
import json
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from datetime import date
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import follow_up_cases
import pandas as pd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from threadframe._api.service import Service
from threadframe._evaluation.dialogues import Dialogue, read_dialogues
from threadframe._evaluation.runner import scratch_service
from threadframe._evaluation.scoring import is_correct_result
from threadframe._keys import ThreadKey
from threadframe._sandbox.codec.results import result_frame

MODEL = "local:HuggingFaceTB/SmolLM3-3B"
SEED = 0
SEVERAL = 25
FENCE = "```python\n"
BASELINE_RULES = (
    "Answer each question with short pandas code that ends in the result. No imports, comments or print."
)
SETS = ("follow-ups", "reworded", "defined", "korean", "sqa", "single", "several")
COUNTS_ROWS = ("follow-ups", "reworded", "defined")


class Played(NamedTuple):
    result: pd.DataFrame | None
    seconds: float
    transcript: str


def dialogues_of(kind: str, part: str, data: Path | None, scratch: Path) -> list[Dialogue]:
    """A set's "tuning" part, which the prompt is tuned on, or its "held-out" part."""
    if kind == "follow-ups":
        cases = import_module(f"follow_up_{part.replace('-', '_')}").CASES
        return [follow_up_cases.dialogue(case, scratch) for case in cases]
    if kind in ("reworded", "defined"):
        import reworded_dialogues

        return reworded_dialogues.dialogues(scratch / kind, with_definitions=kind == "defined")[part]
    if data is None:
        raise SystemExit(f"The set {kind} needs --data.")
    if kind == "korean":
        import korean_dialogues

        return korean_dialogues.dialogues(data)[part]
    path = data / ("sqa" if kind == "sqa" else "sparc") / "dialogues.jsonl"
    chosen = [dialogue for dialogue in read_dialogues(path) if not any(t.suspect for t in dialogue.turns)]
    if kind != "sqa":
        lines = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        used = {line["id"]: [path.parent / table for table in line["tables_used"]] for line in lines}
        single = [d.model_copy(update={"tables": used[d.id]}) for d in chosen if len(used[d.id]) == 1]
        chosen = single if kind == "single" else [d for d in chosen if len(used[d.id]) > 1]
    random.Random(SEED).shuffle(chosen)
    split = SEVERAL if kind == "several" else len(chosen) // 2
    return chosen[:split] if part == "held-out" else chosen[split:]


def baseline(service: Service, dialogue: Dialogue) -> Iterator[Played]:
    service.use(dialogue.tables)
    dataset, variables = service.datasets.latest, {}
    today = str(dialogue.today or "2026-01-01")
    schema = "\n".join(
        f"{name}:\n"
        + "\n".join(
            f"  {label!r} {column.dtype}: {[str(value)[:30] for value in column.dropna().unique()[:3]]}"
            for label, column in table.frame.items()
        )
        for name, table in dataset.shown.items()
    )
    first = next(iter(dataset.shown))
    messages = [
        SystemMessage(f"{BASELINE_RULES} Today is {today}. DataFrames:\n{schema}"),
        HumanMessage(f"How many rows does {first} have?"),
        AIMessage(f"{FENCE}len({first})\n```"),
    ]

    def attempt():
        reply = service.resources.model.chat.invoke(
            [*messages, AIMessage(FENCE)], stop=["```"], max_tokens=200
        )
        messages.append(AIMessage(f"{FENCE}{reply.text.strip()}\n```"))
        return service.resources.sandbox.run(
            reply.text.strip(),
            tables=dataset.frames,
            version=dataset.catalog.version,
            load=variables.get,
            variable_names=lambda: list(variables),
            thread={"focus": [], "events": [], "today": today},
            room_bytes=2**30,
            cancel=threading.Event(),
        )

    for turn in dialogue.turns:
        started = time.perf_counter()
        named = "; ".join(f"{m.table}.{m.column} = {m.value!r}" for m in dataset.values.find(turn.question))
        messages.append(HumanMessage(f"{turn.question}\n({named})" if named else turn.question))
        if (cell := attempt()).failed:
            messages.append(HumanMessage(f"{cell.output[:300]}\nCorrect the code."))
            cell = attempt()
        variables.update(cell.saved)
        result = result_frame(cell.result) if cell.result else None
        yield Played(result, time.perf_counter() - started, messages[-1].text)
        messages.append(HumanMessage(f"Result: {cell.output[:160]}"))


def threadframe(service: Service, dialogue: Dialogue) -> Iterator[Played]:
    service.use(dialogue.tables)
    key = ThreadKey("evaluation", str(dialogue.id))
    for asked in dialogue.turns:
        started = time.perf_counter()
        turn = service.ask(asked.question, key, today=dialogue.today)
        cells = [" ".join(cell.split()) for cell in turn.code]
        yield Played(turn.df, time.perf_counter() - started, "\n    ".join([*cells, f"> {turn.answer}"]))


def without_operands(result: pd.DataFrame | None) -> pd.DataFrame | None:
    """The figures behind a yes, a no or a difference stand beside it, and must not pass for the answer."""
    if result is None or len(result) != 1 or result.shape[1] not in (2, 3):
        return result
    first, *others = (column.iloc[0] for _, column in result.items())
    is_a_difference = len(others) == 2 and all(dtype.kind in "iuf" for dtype in result.dtypes)
    if result.dtypes.iloc[0].kind == "b" or (is_a_difference and abs(first) == abs(others[0] - others[1])):
        return result.iloc[:, :1]
    return result


def score(player, service: Service, dialogues: list[Dialogue], *, counts_rows: bool, verbose: bool) -> str:
    """Plays the dialogues, and reports how many turns of each kind were right."""
    marks: dict[str, list[bool]] = {}
    warm = []
    for dialogue in dialogues:
        for place, (asked, played) in enumerate(zip(dialogue.turns, player(service, dialogue), strict=True)):
            result = without_operands(played.result)
            right = is_correct_result(result, asked.answer)
            if right and counts_rows:
                wants_a_verdict = isinstance(asked.answer[0][0], bool)
                has_a_verdict = any(dtype.kind == "b" for dtype in result.dtypes)
                right = len(result) == len(asked.answer) and (has_a_verdict or not wants_a_verdict)
            kind = getattr(asked, "kind", follow_up_cases.FOLLOW_UP if place else follow_up_cases.FIRST)
            marks.setdefault(kind, []).append(right)
            # A dialogue's first turn reads the tables' description; the later ones find it cached.
            if place:
                warm.append(played.seconds)
            if verbose:
                mark = "ok " if right else "BAD"
                wanted = "" if right else f"\n    wanted {str(asked.answer)[:100]}"
                heading = f"{mark} {dialogue.id}.{place + 1} {played.seconds:.0f}s {asked.question}"
                print(f"{heading}\n    {played.transcript}{wanted}", flush=True)
    every = [right for each in marks.values() for right in each]
    kinds = ", ".join(f"{kind} {sum(each)}/{len(each)}" for kind, each in marks.items())
    return f"{sum(every)}/{len(every)} ({kinds}), median warm turn {statistics.median(warm):.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", choices=SETS)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--part", choices=["tuning", "held-out"], default="tuning")
    parser.add_argument("--some", default=":", help="a slice of each part's dialogues, such as 0:20:2")
    parser.add_argument("--only", choices=["baseline", "threadframe"])
    parser.add_argument(
        "--today", type=date.fromisoformat, help="for a set whose answers do not depend on it"
    )
    parser.add_argument("--verbose", action="store_true", help="print every turn's code and answer")
    args = parser.parse_args()
    some = slice(*(int(end) if end else None for end in args.some.split(":")))
    players = [player for player in (baseline, threadframe) if args.only in (None, player.__name__)]
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.sets:
            dialogues = dialogues_of(name, args.part, args.data, Path(scratch))[some]
            if args.today:
                dialogues = [each.model_copy(update={"today": args.today}) for each in dialogues]
            for player in players:
                with scratch_service(dialogues[0], args.model) as service:
                    service.warm(lambda _: None)
                    counts_rows = name in COUNTS_ROWS
                    report = score(player, service, dialogues, counts_rows=counts_rows, verbose=args.verbose)
                print(f"== {name}, {args.part}, {player.__name__}: {report}", flush=True)


if __name__ == "__main__":
    main()

"""Accuracy with a real model, beside a plain baseline, in one run.

    python benchmarks/accuracy.py korean sqa single several --data FOLDER --part held-out
    python benchmarks/accuracy.py reworded --part held-out

FOLDER holds public-files/, shop-exports/, sqa/ and sparc/, which are not part of the project.

The baseline is a schema prompt. It is sent each column's type and sample values, the values that the question
names, earlier code with short results, and one example. It has one retry, and writes no sentence. Its code
runs in the same sandbox, and is scored by the same rule.
"""

import argparse
import json
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from prompt_variants import VARIANTS

from threadframe._analyst.service import Service
from threadframe._evaluation.dialogues import Dialogue, read_dialogues
from threadframe._evaluation.playing import play, scratch_service
from threadframe._evaluation.scoring import is_right
from threadframe._sandbox.codec.results import result_frame

MODEL = "local:HuggingFaceTB/SmolLM3-3B"
SEED = 0
SEVERAL = 25
FENCE = "```python\n"
BASELINE_RULES = (
    "Answer each question with short pandas code that ends in the result. No imports, comments or print."
)
Score = tuple[bool, float]


def parts_of(kind: str, data: Path | None, scratch: Path) -> dict[str, list[Dialogue]]:
    """The part that the prompt is tuned on, and the part that it is not."""
    if kind == "reworded":
        import reworded_dialogues

        return reworded_dialogues.dialogues(scratch)
    if data is None:
        raise SystemExit(f"The set {kind} needs --data.")
    if kind == "korean":
        import korean_dialogues

        return korean_dialogues.dialogues(data)
    path = data / ("sqa" if kind == "sqa" else "sparc") / "dialogues.jsonl"
    chosen = [dialogue for dialogue in read_dialogues(path) if not any(t.suspect for t in dialogue.turns)]
    if kind != "sqa":
        lines = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
        used = {line["id"]: [path.parent / table for table in line["tables_used"]] for line in lines}
        single = [d.model_copy(update={"tables": used[d.id]}) for d in chosen if len(used[d.id]) == 1]
        chosen = single if kind == "single" else [d for d in chosen if len(used[d.id]) > 1]
    random.Random(SEED).shuffle(chosen)
    split = SEVERAL if kind == "several" else len(chosen) // 2
    return {"held-out": chosen[:split], "tuning": chosen[split:]}


def baseline(service: Service, dialogue: Dialogue, verbose: bool) -> Iterator[Score]:
    service.use(dialogue.tables)
    dataset, variables = service.files.latest, {}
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
        reply = service.engine.model.chat.invoke([*messages, AIMessage(FENCE)], stop=["```"], max_tokens=200)
        messages.append(AIMessage(f"{FENCE}{reply.text.strip()}\n```"))
        return service.engine.sandbox.run(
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
        right = is_right(result_frame(cell.result) if cell.result else None, turn.answer)
        seconds = time.perf_counter() - started
        if verbose:
            print(f"{'ok ' if right else 'BAD'} {seconds:.0f}s {turn.question}\n      {messages[-1].text!r}")
        messages.append(HumanMessage(f"Result: {cell.output[:160]}"))
        yield right, seconds


def threadframe(service: Service, dialogue: Dialogue, verbose: bool) -> Iterator[Score]:
    for outcome in play(service, dialogue, lambda _: None):
        if verbose:
            code = "".join(f"\n      {' '.join(cell.split())}" for cell in outcome.code)
            detail = "" if outcome.right else f"\n      got {outcome.got[:90]} | wanted {outcome.wanted[:90]}"
            mark = "ok " if outcome.right else "BAD"
            print(f"{mark} {outcome.seconds:.0f}s {outcome.question}{code}{detail}\n    > {outcome.answer}")
        yield bool(outcome.right), outcome.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="+", choices=["korean", "sqa", "single", "several", "reworded"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--part", choices=["tuning", "held-out"], default="tuning")
    parser.add_argument("--some", default=":", help="a slice of each part's dialogues, such as 0:20:2")
    parser.add_argument("--only", choices=["baseline", "threadframe"])
    parser.add_argument("--verbose", action="store_true", help="print every turn's code")
    parser.add_argument("--variant", choices=list(VARIANTS), help="another way of asking the model")
    args = parser.parse_args()
    if args.variant:
        VARIANTS[args.variant]()
    some = slice(*(int(end) if end else None for end in args.some.split(":")))
    with tempfile.TemporaryDirectory() as scratch:
        for kind in args.kinds:
            dialogues = parts_of(kind, args.data, Path(scratch)).get(args.part, [])[some]
            for player in (baseline, threadframe) if dialogues else ():
                if args.only in (None, player.__name__):
                    with scratch_service(dialogues[0], args.model) as service:
                        service.warm(lambda _: None)
                        played = [list(player(service, each, args.verbose)) for each in dialogues]
                    print(f"== {kind}, {args.part}, {player.__name__}: {report(played)}", flush=True)


def report(played: list[list[Score]]) -> str:
    first = [right for scores in played for right, _ in scores[:1]]
    later = [right for scores in played for right, _ in scores[1:]]
    # A dialogue's first turn reads the tables' description; the later ones find it cached.
    warm = statistics.median(seconds for scores in played for _, seconds in scores[1:])
    return (
        f"{sum(first + later)}/{len(first + later)} (first questions {sum(first)}/{len(first)}, "
        f"follow-ups {sum(later)}/{len(later)}), median warm turn {warm:.1f} s"
    )


if __name__ == "__main__":
    main()

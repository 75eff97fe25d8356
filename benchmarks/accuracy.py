"""Accuracy with a real model, beside a plain baseline, in one run.

    python benchmarks/accuracy.py single --sparc DIALOGUES.jsonl
    python benchmarks/accuracy.py several --sparc DIALOGUES.jsonl
    python benchmarks/accuracy.py filler

The baseline is sent column names, one worked example and the whole history. It has one try, and
writes no sentence. Its code runs in the same sandbox, and is scored by the same rule.
"""

import argparse
import json
import random
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from threadframe._analyst.service import Service
from threadframe._evaluation.dialogues import BUILT_IN, Dialogue, read_dialogues
from threadframe._evaluation.playing import play, scratch_service
from threadframe._evaluation.scoring import is_right
from threadframe._sandbox.codec.results import result_frame

MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
SEED = 0
SEVERAL = 25
FENCE = "```python\n"
Score = tuple[bool, float]


def sparc_parts(path: Path, kind: str) -> dict[str, list[Dialogue]]:
    """The part that the prompt was tuned on, and the part that it was not."""
    lines = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    used = {line["id"]: [path.parent / table for table in line["tables_used"]] for line in lines}
    sound = [dialogue for dialogue in read_dialogues(path) if not any(t.suspect for t in dialogue.turns)]
    if kind == "single":
        chosen = [d.model_copy(update={"tables": used[d.id]}) for d in sound if len(used[d.id]) == 1]
    else:
        chosen = [dialogue for dialogue in sound if len(used[dialogue.id]) > 1]
    random.Random(SEED).shuffle(chosen)
    split = len(chosen) // 2 if kind == "single" else SEVERAL
    return {"held-out": chosen[:split], "tuning": chosen[split:]}


def baseline(service: Service, dialogue: Dialogue, verbose: bool) -> Iterator[Score]:
    service.use(dialogue.tables)
    dataset = service.files.latest
    tables = dataset.frames
    columns = "\n".join(f"{name}: {list(frame.columns)}" for name, frame in tables.items())
    first = next(iter(tables))
    messages = [
        SystemMessage(f"Answer each question with pandas code. These DataFrames are loaded:\n{columns}"),
        HumanMessage(f"How many rows does {first} have?"),
        AIMessage(f"{FENCE}len({first})\n```"),
    ]
    variables = {}
    for turn in dialogue.turns:
        started = time.perf_counter()
        messages.append(HumanMessage(turn.question))
        reply = service.engine.model.chat.invoke([*messages, AIMessage(FENCE)], stop=["```"], max_tokens=200)
        code = reply.text.strip()
        messages.append(AIMessage(f"{FENCE}{code}\n```"))
        cell = service.engine.sandbox.run(
            code,
            tables=tables,
            version=dataset.catalog.version,
            load=variables.get,
            variable_names=lambda: list(variables),
            thread={"focus": [], "events": [], "today": "2026-01-01"},
            room_bytes=2**30,
            cancel=threading.Event(),
        )
        variables.update(cell.saved)
        right = is_right(result_frame(cell.result) if cell.result else None, turn.answer)
        if verbose:
            print(f"{'ok ' if right else 'BAD'} {turn.question}\n      {code}", flush=True)
        yield right, time.perf_counter() - started


def threadframe(service: Service, dialogue: Dialogue, verbose: bool) -> Iterator[Score]:
    for outcome in play(service, dialogue, lambda _: None):
        if verbose:
            code = "".join(f"\n      {cell!r}" for cell in outcome.code)
            detail = "" if outcome.right else f"\n      got {outcome.got[:90]} | wanted {outcome.wanted[:90]}"
            mark = "ok " if outcome.right else "BAD"
            print(
                f"{mark} {outcome.seconds:.0f}s {outcome.question}{code}{detail}\n    > {outcome.answer}",
                flush=True,
            )
        yield bool(outcome.right), outcome.seconds


def filler_parts() -> dict[str, list[Dialogue]]:
    filled = [dialogue for dialogue in read_dialogues(BUILT_IN) if any(t.fillers for t in dialogue.turns)]
    plain = [
        d.model_copy(
            update={"id": f"plain {d.id}", "turns": [t.model_copy(update={"fillers": 0}) for t in d.turns]}
        )
        for d in filled
    ]
    return {"without filler": plain, "with filler": filled}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["single", "several", "filler"])
    parser.add_argument("--sparc", type=Path, help="SParC dialogues in the format of docs/evaluation.md")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--part", help="play this part only")
    parser.add_argument("--most", type=int, help="dialogues from each part")
    parser.add_argument("--only", choices=["baseline", "threadframe"])
    parser.add_argument("--verbose", action="store_true", help="print every turn's code")
    args = parser.parse_args()
    if args.kind != "filler" and not args.sparc:
        parser.error("this set needs --sparc")
    parts = filler_parts() if args.kind == "filler" else sparc_parts(args.sparc, args.kind)
    players = [threadframe] if args.kind == "filler" else [baseline, threadframe]
    with scratch_service(next(iter(parts.values()))[0], args.model) as service:
        service.warm(lambda _: None)
        for part, dialogues in parts.items():
            for player in players:
                if args.part in (None, part) and args.only in (None, player.__name__):
                    played = [list(player(service, d, args.verbose)) for d in dialogues[: args.most]]
                    print(f"== {args.kind}, {part}, {player.__name__}: {report(played)}", flush=True)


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

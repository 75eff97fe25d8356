"""Build the turn's prompt and fit the window around it, before the first model call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace

from threadframe._context import prompt, window
from threadframe._context.code_blocks import prompts as codeblock
from threadframe._context.focus import describe_focus
from threadframe._context.prompt import Prompt, Request
from threadframe._context.turns import Messages, evidence_in, number_of, shrink, split_turns, transcript
from threadframe._errors import AnalystError, ModelError
from threadframe._graph.fetching import focus_of
from threadframe._graph.run import Run
from threadframe._graph.state import State
from threadframe._language.search import excerpt
from threadframe._language.words import terms
from threadframe._memory import notes, recall
from threadframe._memory.summary import Summary, extend
from threadframe._records import Notice
from threadframe._storage import threads

_MOST_RECALLED = 5
_LEAST_RECALL_SCORE = 0.4
"""As a share of the best old turn's."""
_LEAST_RECALL_TOKENS = 60
_LEAST_FACTS_TOKENS = 200
_HEADING_TOKENS = 10
_BRIEF_TOKENS = 50
"""Of a passage, for an embedded model, which takes seconds to read each hundred."""
_TURNS_READ_AT_ONCE = 50


def prepare(state: State, run: Run) -> State:
    *history, current = split_turns(state["messages"])
    meter, policy = run.meter, run.engine.settings.policy
    standing, matching = notes.choose(run.notes, run.question, int(meter.limit * prompt.NOTES_SHARE), meter)
    run.prompt = _bare_prompt(run, standing)
    needed = prompt.measure(run.prompt, [], current, meter).tokens
    if needed > meter.limit:
        raise _does_not_fit(run, needed)

    # Room is set aside whether or not it is used, so that the window does not move with each question.
    summary = Summary(**state["summary"])
    facts_tokens = min(max(int(meter.limit * prompt.FACTS_SHARE), _LEAST_FACTS_TOKENS), meter.limit // 5)
    summary_tokens = int(meter.limit * prompt.SUMMARY_SHARE) if policy != "trim" or summary.text else 0
    room = meter.limit - needed - facts_tokens - summary_tokens - int(meter.limit * prompt.HEADROOM_SHARE)
    # Under a tight budget, the turn before still matters more than headroom does.
    room = max(room, (meter.limit - needed) // 2)
    fitted = window.fit(
        history, room, lambda turn: meter.messages(run.prompt.past(turn)), rotate=policy == "rotate"
    )
    first = number_of(fitted.turns[0]) if fitted.turns else run.number
    run.evicted = len(fitted.turns) < len(history)
    if run.evicted and policy != "trim":
        summary = _summarized(summary, first - 1, run)

    summary_text = _section("Summary of the earlier turns:", [meter.clip(summary.text, summary_tokens)])
    spare = meter.limit - needed - meter.text(summary_text)
    facts = _facts(state, run, history, first, matching, min(facts_tokens, spare))
    run.prompt = replace(run.prompt, system=run.prompt.system | {"summary": summary_text}, facts=facts)
    run.background += [*standing, *matching, run.engine.settings.instructions, run.prompt.system["tables"]]
    shrunk_through = max(fitted.shrunk_through, state["window"]["shrunk_through"])
    return {
        "messages": [message for turn in (*fitted.turns, current) for message in turn],
        "window": {"first": first, "shrunk_through": shrunk_through},
        "summary": asdict(summary),
    }


def _bare_prompt(run: Run, standing_notes: list[str]) -> Prompt:
    engine, dataset = run.engine, run.dataset
    own = {
        "instructions": dataset.protect(engine.settings.instructions),
        "tables": f"Tables:\n{_overview(run)[0]}",
    }
    today = f"Today is {run.today}."
    kept = _section("What the user has asked you to keep in mind:", standing_notes)
    if not engine.model.embedded:
        system = {"rules": prompt.RULES, **own, "date": today, "notes": kept}
        return Prompt(system, dataset.versions, engine.tool_tokens)
    # Next to the question, the date would draw a small model into date arithmetic.
    system = {"rules": codeblock.RULES, "date": today if dataset.links.dated() else "", **own, "notes": kept}
    # The share is of the budget, not of the calibrated limit, so that the cached opening stays the same.
    worked = codeblock.examples_within(run.meter.budget_tokens * 9 // 20, run.meter.messages)
    return codeblock.CodeBlockPrompt(system, dataset.versions, links=dataset.links, examples=worked)


def _overview(run: Run) -> tuple[str, bool]:
    tokens = int(run.meter.limit * prompt.TABLES_SHARE)
    return run.dataset.overview(tokens, run.meter.text, brief=run.engine.model.embedded)


def _facts(
    state: State, run: Run, history: list[Messages], first: int, matching_notes: list[str], tokens: int
) -> dict[str, str]:
    """What goes with this question only. Each part takes, in order of need, a share of what is left."""
    dataset, meter = run.dataset, run.meter
    facts: dict[str, str] = {}

    def left() -> int:
        return tokens - sum(meter.text(text) + 1 for text in facts.values())

    def add(name: str, heading: str, lines: list[str], share: float) -> list[str]:
        taken = meter.take(map(dataset.protect, lines), int(left() * share) - meter.text(heading))
        facts[name] = _section(heading, taken)
        return taken

    add("changes", "", [notice.message for notice in run.warnings if notice.kind == "changed"], 1 / 3)
    if not run.engine.model.embedded:
        add("focus", "", describe_focus(focus_of(state), dataset.values, run.number), 1 / 2)
    if not _overview(run)[1]:
        facts["columns"] = dataset.guide.relevant(run.question, left() // 2, meter.text)
    add("matching notes", "From the user's notes:", matching_notes, 1 / 2)

    old = [(turn, score) for turn, score in run.matching_turns if turn < first][:_MOST_RECALLED]
    # "How many?" has no words of its own to match, so it keeps the passages of the question before it.
    subject = run.question if terms(run.question) or not history else history[-1][0].text
    found = dataset.library.matching(subject)
    if run.engine.model.embedded:
        found = [replace(p, text=excerpt(p.text, terms(subject), _BRIEF_TOKENS, meter)) for p in found[:1]]
    passages = {str(passage): passage for passage in found}
    for line in add("passages", "From the user's documents:", list(passages), 2 / 5 if old else 4 / 5):
        # In its brackets, the source would read as a printed list, and support a count.
        run.background.append(line.removeprefix("["))
        run.cite(*([passages[line].source] if line in passages else []))

    if not run.engine.model.embedded:
        add("variables", "Variables:", run.workspace.describe(dataset.versions), 1 / 3 if old else 1)
    if old:
        with run.engine.database.read() as sql:
            best = [turn for turn, score in old if score >= old[0][1] * _LEAST_RECALL_SCORE]
            entries = threads.turns_numbered(sql, run.thread, best)
        each = min(max(left() // len(best), _LEAST_RECALL_TOKENS * 2), left() * 2 // 3) - _HEADING_TOKENS * 3
        lines = [recall.describe(e, terms(run.question), each, meter, dataset.versions) for e in entries]
        add("recalled", "Older turns that may bear on this:", lines, 1)
        run.background += [text for e in entries for text in evidence_in(e.messages, dataset.versions)]
    return facts


def _summarized(summary: Summary, last: int, run: Run) -> Summary:
    """On failure the turns stay in the journal, where recall finds them and the next summary starts."""

    def ask(messages: Messages) -> str:
        reply = run.ask("summary", Request(messages, {"summary": run.meter.messages(messages)}))
        if reply.tool_calls or not reply.text.strip():
            raise ModelError("The model's reply was not a summary.")
        return run.dataset.protect(reply.text)

    turns = _transcripts(summary.through + 1, last, run)
    try:
        for newer in extend(summary, turns, run.engine.settings.policy, run.meter, ask):
            summary = newer
    except ModelError as error:
        run.warn(Notice("summary", f"Older turns were not summarised yet, but can be recalled. {error}"))
    return summary


def _transcripts(first: int, last: int, run: Run) -> Iterator[tuple[int, str]]:
    for start in range(first, last + 1, _TURNS_READ_AT_ONCE):
        with run.engine.database.read() as sql:
            entries = threads.turns(sql, run.thread, start, min(last, start + _TURNS_READ_AT_ONCE - 1))
        for entry in entries:
            yield entry.number, run.dataset.protect(transcript(shrink(entry.messages), run.dataset.versions))


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join(filter(None, [heading, *lines])) if any(lines) else ""


def _does_not_fit(run: Run, needed: int) -> AnalystError:
    meter = run.meter
    question, total = int(meter.text(run.question) * meter.scale), int(needed * meter.scale) + 1
    return AnalystError(
        f"The question takes about {question:,} tokens, and {total:,} with the instructions, tools and "
        f"tables, which is over budget_tokens={meter.budget_tokens:,}. Shorten it or raise the budget."
    )

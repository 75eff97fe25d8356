"""Build the turn's prompt and fit the window around it, before the first model call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from langgraph.runtime import Runtime

from threadframe._checks.answer.numbers import Evidence
from threadframe._context import evidence, prompt, window
from threadframe._context.facts import fit_facts, split_notes
from threadframe._context.focus import describe_focus, unfaded
from threadframe._context.messages import Messages
from threadframe._context.meter import Meter
from threadframe._context.prompt import Facts, Request, Situation, section
from threadframe._context.turns import transcript
from threadframe._errors import AnalystError, ModelError
from threadframe._graph.context import Context
from threadframe._graph.state import State
from threadframe._memory.notes import note_lines
from threadframe._memory.summary import extend
from threadframe._records import Notice
from threadframe._turns import ModelCall, Summary, Window

_MOST_RECALLED = 5
_LEAST_RECALL_SCORE = 0.4
"""As a share of the best old turn's."""
_LEAST_FACTS_TOKENS = 200
_TURNS_READ_AT_ONCE = 50


def prepare(state: State, runtime: Runtime[Context]) -> State:
    context, turn, history = runtime.context, state["turn"], state["history"]
    meter, dataset, settings = context.meter(state["scale"]), context.dataset, context.engine.settings
    standing, matching = split_notes(note_lines(state["notes"]), turn.question, meter)
    kept = section("What the user has asked you to keep in mind:", standing)
    instructions = dataset.guard.protect(settings.instructions)  # A tracer sees the state.
    situation = Situation(
        turn,
        history,
        state["focus"],
        state["subject"],
        state["notes"],
        kept,
        instructions,
        context.today,
        dataset,
        meter,
    )
    bare = context.engine.way.begin(situation)
    turn = replace(turn, hint=bare.hint)
    needed = prompt.measure(bare, [], turn, meter).tokens
    if needed > meter.limit:
        raise _does_not_fit(turn.question, needed, meter)

    # Room is set aside whether or not it is used, so that the window does not move with each question.
    summarizes = context.engine.policy != "trim"
    facts_tokens = min(max(int(meter.limit * prompt.FACTS_SHARE), _LEAST_FACTS_TOKENS), meter.limit // 5)
    summary_tokens = int(meter.limit * prompt.SUMMARY_SHARE) if summarizes or state["summary"].text else 0
    room = meter.limit - needed - facts_tokens - summary_tokens - int(meter.limit * prompt.HEADROOM_SHARE)
    # Under a tight budget, the turn before still matters more than headroom does.
    room = max(room, (meter.limit - needed) // 2)
    fitted, shrunk_through = window.fit(
        history, room, lambda old: bare.weighed(old, meter)[1], rotate=context.engine.policy == "rotate"
    )
    first = fitted[0].number if fitted else turn.number
    summarized: State = {"summary": state["summary"]}
    if summarizes and len(fitted) < len(history):
        summarized = _summarize(state["summary"], first - 1, context, meter)

    summary = section(
        "Summary of the earlier turns:", [meter.clip(summarized["summary"].text, summary_tokens)]
    )
    facts = bare.wanted(_facts(state, context, situation, matching, first), situation)
    given = {document.source for document in bare.documents}
    matched = [passage.source for passage in facts.passages if passage.source in given]
    facts = replace(facts, passages=[passage for passage in facts.passages if passage.source not in given])
    spare = min(facts_tokens, meter.limit - needed - meter.text(summary))
    texts, passages = fit_facts(
        facts, situation, spare, with_columns=not bare.lists_every_column, brief=bare.is_brief
    )
    return {
        **summarized,
        "turn": turn,
        "history": fitted,
        "window": Window(first, max(shrunk_through, state["window"].shrunk_through)),
        "prompt": replace(bare, system=bare.system | {"summary": summary}, facts=texts),
        "sources": [*matched, *(passage.source for passage in passages)],
        "background": [
            *(Evidence("passage", str(passage), name=passage.source.name) for passage in passages),
            *(Evidence("passage", each.text, name=each.source.name) for each in bare.documents),
            *(item for old in facts.recalled for item in evidence.of_an_earlier_turn(old, dataset.versions)),
            *(Evidence("note", line) for line in (*standing, *matching)),
            Evidence("instructions", instructions),
        ],
    }


def _facts(state: State, context: Context, situation: Situation, notes: list[str], first: int) -> Facts:
    dataset = context.dataset
    old = [(turn, score) for turn, score in state["matches"] if turn < first][:_MOST_RECALLED]
    best = [turn for turn, score in old if score >= old[0][1] * _LEAST_RECALL_SCORE]
    focus = unfaded(situation.focus, dataset.values, situation.turn, situation.history)
    return Facts(
        changes=[notice.message for notice in state["warnings"] if notice.kind == "changed"],
        focus=describe_focus(focus, dataset.values, situation.turn.number),
        notes=notes,
        passages=dataset.library.matching(situation.search_text),
        variables=state["workspace"].describe(dataset.versions),
        recalled=context.journal.numbered(context.thread, best),
    )


def _summarize(summary: Summary, last: int, context: Context, meter: Meter) -> State:
    """On failure the turns stay in the journal, where recall finds them and the next summary starts."""
    calls: list[ModelCall] = []

    def ask(messages: Messages) -> str:
        request = Request(messages, {"summary": meter.messages(messages)}, no_secret=[messages[0].text])
        reply, made, _ = context.gate.ask("summary", request)
        calls.extend(made)
        if reply.calls or not reply.text.strip():
            raise ModelError("The model's reply was not a summary.")
        return reply.text

    turns = _transcripts(summary.through + 1, last, context)
    try:
        for newer in extend(summary, turns, context.engine.policy, meter, ask):
            summary = newer
    except ModelError as error:
        notice = Notice("summary", f"Older turns were not summarised yet, but can be recalled. {error}")
        return {"summary": summary, "calls": calls, "warnings": [notice]}
    return {"summary": summary, "calls": calls}


def _transcripts(first: int, last: int, context: Context) -> Iterator[tuple[int, str]]:
    for start in range(first, last + 1, _TURNS_READ_AT_ONCE):
        for entry in context.journal.turns(context.thread, start, min(last, start + _TURNS_READ_AT_ONCE - 1)):
            yield entry.number, transcript(entry, context.dataset.versions)


def _does_not_fit(question: str, needed: int, meter: Meter) -> AnalystError:
    own, total = int(meter.text(question) * meter.scale), int(needed * meter.scale) + 1
    return AnalystError(
        f"The question takes about {own:,} tokens, and {total:,} with the instructions, tools and "
        f"tables, which is over budget_tokens={meter.budget_tokens:,}. Shorten it or raise the budget."
    )

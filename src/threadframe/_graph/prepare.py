"""Build the turn's prompt and fit the window around it, before the first model call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from langgraph.runtime import Runtime

from threadframe._errors import AnalystError, ModelError
from threadframe._graph.state import Context, State
from threadframe._memory.note_rules import note_lines
from threadframe._memory.summary import extend_summary
from threadframe._notices.notice import Notice
from threadframe._prompt import evidence, window
from threadframe._prompt import request as prompt
from threadframe._prompt.focus import describe_focus, drop_stale_focus
from threadframe._prompt.request import ModelRequest, PromptInputs, QuestionContext, format_section
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_messages import Messages
from threadframe._prompt.turn_text import format_turn_for_summary
from threadframe._prompt.window import fit_question_context, split_notes
from threadframe._tracing.answer.tracer import Evidence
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
    kept = format_section("What the user has asked you to keep in mind:", standing)
    instructions = dataset.guard.protect(settings.instructions)  # A tracer sees the state.
    situation = PromptInputs(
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
    bare = context.engine.prompt_style.build_prompt(situation)
    turn = replace(turn, hint=bare.hint)
    needed = prompt.build_request(bare, [], turn, meter).tokens
    if needed > meter.limit:
        raise _does_not_fit(turn.question, needed, meter)

    # Room is set aside whether or not it is used, so that the window does not move with each question.
    summarizes = context.engine.policy != "trim"
    facts_tokens = min(
        max(int(meter.limit * prompt.QUESTION_CONTEXT_SHARE), _LEAST_FACTS_TOKENS), meter.limit // 5
    )
    summary_tokens = int(meter.limit * prompt.SUMMARY_SHARE) if summarizes or state["summary"].text else 0
    room = meter.limit - needed - facts_tokens - summary_tokens - int(meter.limit * prompt.HEADROOM_SHARE)
    # Under a tight budget, the turn before still matters more than headroom does.
    room = max(room, (meter.limit - needed) // 2)
    fitted, shrunk_through = window.fit(
        history,
        room,
        lambda old: bare.measure_past_turn(old, meter)[1],
        rotate=context.engine.policy == "rotate",
    )
    first = fitted[0].number if fitted else turn.number
    summarized: State = {"summary": state["summary"]}
    if summarizes and len(fitted) < len(history):
        summarized = _summarize(state["summary"], first - 1, context, meter)

    summary = format_section(
        "Summary of the earlier turns:", [meter.clip(summarized["summary"].text, summary_tokens)]
    )
    facts = bare.select_context(_facts(state, context, situation, matching, first), situation)
    given = {document.source for document in bare.documents}
    matched = [passage.source for passage in facts.passages if passage.source in given]
    facts = replace(facts, passages=[passage for passage in facts.passages if passage.source not in given])
    spare = min(facts_tokens, meter.limit - needed - meter.count_text(summary))
    texts, passages = fit_question_context(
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
            *(
                item
                for old in facts.recalled
                for item in evidence.earlier_turn_evidence(old, dataset.versions)
            ),
            *(Evidence("note", line) for line in (*standing, *matching)),
            Evidence("instructions", instructions),
        ],
    }


def _facts(
    state: State, context: Context, situation: PromptInputs, notes: list[str], first: int
) -> QuestionContext:
    dataset = context.dataset
    old = [(turn, score) for turn, score in state["matches"] if turn < first][:_MOST_RECALLED]
    best = [turn for turn, score in old if score >= old[0][1] * _LEAST_RECALL_SCORE]
    focus = drop_stale_focus(situation.focus, dataset.values, situation.turn, situation.history)
    return QuestionContext(
        changes=[notice.message for notice in state["warnings"] if notice.kind == "changed"],
        focus=describe_focus(focus, dataset.values, situation.turn.number),
        notes=notes,
        passages=dataset.library.matching(situation.search_text),
        variables=state["workspace"].describe(dataset.versions),
        recalled=context.journal.turns_by_number(context.thread, best),
    )


def _summarize(summary: Summary, last: int, context: Context, meter: TokenMeter) -> State:
    """On failure the turns stay in the journal, where recall finds them and the next summary starts."""
    calls: list[ModelCall] = []

    def ask(messages: Messages) -> str:
        request = ModelRequest(
            messages, {"summary": meter.count_messages(messages)}, no_secret=[messages[0].text]
        )
        reply, made, _ = context.gate.ask("summary", request)
        calls.extend(made)
        if reply.calls or not reply.text.strip():
            raise ModelError("The model's reply was not a summary.")
        return reply.text

    turns = _transcripts(summary.through + 1, last, context)
    try:
        for newer in extend_summary(summary, turns, context.engine.policy, meter, ask):
            summary = newer
    except ModelError as error:
        notice = Notice("summary", f"Older turns were not summarised yet, but can be recalled. {error}")
        return {"summary": summary, "calls": calls, "warnings": [notice]}
    return {"summary": summary, "calls": calls}


def _transcripts(first: int, last: int, context: Context) -> Iterator[tuple[int, str]]:
    for start in range(first, last + 1, _TURNS_READ_AT_ONCE):
        for entry in context.journal.turns(context.thread, start, min(last, start + _TURNS_READ_AT_ONCE - 1)):
            yield entry.number, format_turn_for_summary(entry, context.dataset.versions)


def _does_not_fit(question: str, needed: int, meter: TokenMeter) -> AnalystError:
    own, total = int(meter.count_text(question) * meter.scale), int(needed * meter.scale) + 1
    return AnalystError(
        f"The question takes about {own:,} tokens, and {total:,} with the instructions, tools and "
        f"tables, which is over budget_tokens={meter.budget_tokens:,}. Shorten it or raise the budget."
    )

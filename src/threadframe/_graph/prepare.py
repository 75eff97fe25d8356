"""The node that builds the turn's prompt and fits the window, before the first model call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from langgraph.runtime import Runtime

from threadframe._errors import AnalystError, ModelError
from threadframe._graph.state import Context, State
from threadframe._memory.recall import other_thread_languages
from threadframe._memory.summary import extend_summary
from threadframe._notices import memory, turns
from threadframe._prompt.definition_text import definition_lines
from threadframe._prompt.evidence import earlier_turn_evidence
from threadframe._prompt.focus import describe_focus, drop_stale_focus
from threadframe._prompt.note_text import fit_notes, note_statement, search_notes
from threadframe._prompt.question_context import fit_question_context
from threadframe._prompt.request import (
    HEADROOM_SHARE,
    NOTE_TOOL,
    NOTES_SHARE,
    NOTES_SHARE_WITHOUT_KEYS,
    QUESTION_CONTEXT_SHARE,
    RECALL_TOOL,
    SUMMARY_SHARE,
    PromptInputs,
    QuestionContext,
    build_request,
    format_section,
)
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_messages import Messages
from threadframe._prompt.turn_text import format_turn_for_summary
from threadframe._prompt.window import fit_window
from threadframe._tracing.answer.tracer import Evidence
from threadframe._turns import ModelCall, Summary, Window

_MAX_RECALLED_TURNS = 5
_MIN_RECALL_SCORE = 0.4
"""The score that an old turn needs to be recalled, as a share of the best one's."""
_MIN_CONTEXT_TOKENS = 200
_TURNS_READ_AT_ONCE = 50


def prepare(state: State, runtime: Runtime[Context]) -> State:
    """Builds the turn's prompt, fits the window around it, and adds the context for this question.

    Turns that leave the window are summarised, unless the policy is "trim".
    """
    context = runtime.context
    dataset = context.dataset
    policy = context.resources.policy
    meter = context.meter(state["scale"])
    can_read_notes = context.resources.prompt_style.has_tool(NOTE_TOOL)
    notes_share = NOTES_SHARE if can_read_notes else NOTES_SHARE_WITHOUT_KEYS
    notes = fit_notes(state["notes"], int(meter.limit * notes_share), meter, with_keys=can_read_notes)
    inputs = PromptInputs(
        turn=state["turn"],
        history=state["history"],
        focus=state["focus"],
        subject=state["subject"],
        notes=state["notes"],
        standing_notes=notes.describe(),
        instructions=dataset.guard.protect(
            context.resources.settings.instructions
        ),  # A tracer sees the state.
        today=context.today,
        dataset=dataset,
        meter=meter,
        has_more_notes=bool(notes.others),
        other_languages=_find_other_languages(context),
    )
    prompt = context.resources.prompt_style.build_prompt(inputs)
    turn = replace(state["turn"], hint=prompt.hint)
    base_tokens = build_request(prompt, [], turn, meter).tokens
    if base_tokens > meter.limit:
        raise _over_budget_error(turn.question, base_tokens, meter)

    # Tokens are set aside whether or not they are used, so that the window does not move with each question.
    free_tokens = meter.limit - base_tokens
    context_tokens = max(int(meter.limit * QUESTION_CONTEXT_SHARE), _MIN_CONTEXT_TOKENS)
    context_tokens = min(context_tokens, meter.limit // 5)
    summary_tokens = int(meter.limit * SUMMARY_SHARE) if policy != "trim" or state["summary"].text else 0
    window_tokens = free_tokens - context_tokens - summary_tokens - int(meter.limit * HEADROOM_SHARE)
    # Under a tight budget, the turn before still matters more than headroom does.
    window_tokens = max(window_tokens, free_tokens // 2)
    history, shrunk_through = fit_window(
        state["history"],
        window_tokens,
        lambda old: prompt.measure_past_turn(old, meter)[1],
        rotate=policy == "rotate",
    )
    first = history[0].number if history else turn.number

    summarized: State = {"summary": state["summary"]}
    if policy != "trim" and len(history) < len(state["history"]):
        summarized = _summarize(state["summary"], first - 1, context, meter)
    summary = meter.clip(summarized["summary"].text, summary_tokens)
    summary = format_section("Summary of the earlier turns:", [summary])

    # The hint names the columns that the question is about, which a note in another language may name too.
    matching_notes = search_notes(notes.others, f"{inputs.search_text} {turn.hint}")
    gathered = _gather_context(state, context, inputs, list(matching_notes), first)
    offered = prompt.select_context(gathered, inputs)
    # A document that the prompt holds whole needs no passage, but is a source if one matches.
    sent_whole = {document.source for document in prompt.documents}
    matched_documents = [passage.source for passage in offered.passages if passage.source in sent_whole]
    offered = replace(
        offered, passages=[passage for passage in offered.passages if passage.source not in sent_whole]
    )
    sections, passages = fit_question_context(
        offered,
        inputs,
        min(context_tokens, free_tokens - meter.count_text(summary)),
        with_columns=not prompt.lists_every_column,
        brief=prompt.is_brief,
    )

    background = [Evidence("passage", str(passage), name=passage.source.name) for passage in passages]
    background += [
        Evidence("passage", document.text, name=document.source.name) for document in prompt.documents
    ]
    for old in offered.recalled:
        background += earlier_turn_evidence(old, dataset.versions)
    sent_notes = [note for line, note in matching_notes.items() if line in sections["matching notes"]]
    background += [Evidence("note", note_statement(note)) for note in (*notes.whole.values(), *sent_notes)]
    background.append(Evidence("instructions", inputs.instructions))
    warnings = list(summarized.get("warnings", ()))
    if notes.others and not can_read_notes and turn.number == 1:
        warnings.append(memory.NOTES_LEFT_OUT(sent=len(notes.whole), total=len(state["notes"])))
    return {
        **summarized,
        "warnings": warnings,
        "turn": turn,
        "history": history,
        "window": Window(first, max(shrunk_through, state["window"].shrunk_through)),
        "prompt": replace(prompt, system=prompt.system | {"summary": summary}, facts=sections),
        "sources": [*matched_documents, *(passage.source for passage in passages)],
        "background": background,
    }


def _find_other_languages(context: Context) -> list[str]:
    """Names the languages of the user's other threads, if the model can search those."""
    if context.anonymous or not context.resources.prompt_style.has_tool(RECALL_TOOL):
        return []
    with context.journal.database.read() as sql:
        return other_thread_languages(sql, context.thread)


def _gather_context(
    state: State, context: Context, inputs: PromptInputs, notes: list[str], first_in_window: int
) -> QuestionContext:
    dataset = context.dataset
    evicted = [(turn, score) for turn, score in state["matches"] if turn < first_in_window]
    evicted = evicted[:_MAX_RECALLED_TURNS]
    best = [turn for turn, score in evicted if score >= evicted[0][1] * _MIN_RECALL_SCORE]
    focus = drop_stale_focus(inputs.focus, dataset.values, inputs.turn, inputs.history)
    return QuestionContext(
        changes=[notice.message for notice in state["warnings"] if notice.kind == "changed"],
        focus=describe_focus(focus, dataset.values, inputs.turn.number),
        definitions=definition_lines(inputs.search_text, dataset),
        notes=notes,
        passages=dataset.document_index.search(inputs.search_text),
        variables=state["workspace"].describe(dataset.versions),
        recalled=context.journal.turns_by_number(context.thread, best),
    )


def _summarize(summary: Summary, last: int, context: Context, meter: TokenMeter) -> State:
    """Extends the summary through turn `last`, and returns the changes to the state.

    On failure the turns stay in the journal, where recall finds them and the next summary starts.
    """
    calls: list[ModelCall] = []

    def ask(messages: Messages) -> str:
        reply, new_calls = context.gateway.run_task("summary", messages)
        calls.extend(new_calls)
        if reply.calls or not reply.text.strip():
            raise ModelError(turns.NOT_A_SUMMARY())
        return reply.text

    transcripts = _iter_transcripts(summary.through + 1, last, context)
    try:
        for newer in extend_summary(summary, transcripts, context.resources.policy, meter, ask):
            summary = newer
    except ModelError as error:
        notice = turns.SUMMARY_POSTPONED(cause=error.notice)
        return {"summary": summary, "calls": calls, "warnings": [notice]}
    return {"summary": summary, "calls": calls}


def _iter_transcripts(first: int, last: int, context: Context) -> Iterator[tuple[int, str]]:
    for start in range(first, last + 1, _TURNS_READ_AT_ONCE):
        end = min(last, start + _TURNS_READ_AT_ONCE - 1)
        for entry in context.journal.turns(context.thread, start, end):
            yield entry.number, format_turn_for_summary(entry, context.dataset.versions)


def _over_budget_error(question: str, request_tokens: int, meter: TokenMeter) -> AnalystError:
    return AnalystError(
        turns.QUESTION_OVER_BUDGET(
            count=int(meter.count_text(question) * meter.scale),
            total=int(request_tokens * meter.scale) + 1,
            budget=meter.budget_tokens,
        )
    )

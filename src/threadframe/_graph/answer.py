"""Call the model, and check its answer's numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from langchain_core.messages import AIMessage
from langgraph.runtime import Runtime

from threadframe._errors import ModelError
from threadframe._graph.cell_warnings import inherited_warnings, without_corrected_cells
from threadframe._graph.state import Context, State
from threadframe._language.words import is_korean
from threadframe._notices.notice import Notice
from threadframe._prompt.evidence import current_turn_evidence, earlier_turn_evidence, table_evidence
from threadframe._prompt.request import fit_request
from threadframe._sandbox.cell_syntax import extract_code_snippets, free_names
from threadframe._tracing.answer.tracer import (
    Evidence,
    TracedClaims,
    find_quoted_numbers,
    trace_numbers,
    untraced_numbers,
)
from threadframe._turns import Exchange, JournalEntry, Reply, Step

_STOPPED = {
    "calls": (
        "I stopped at the limit of {calls} model calls a turn, before reaching an answer. "
        "Ask a narrower question, or raise THREADFRAME_MAX_MODEL_CALLS.",
        "답을 구하기 전에 턴당 모델 호출 한도(limit) {calls}회에 도달해 멈췄습니다. "
        "질문을 좁히거나 THREADFRAME_MAX_MODEL_CALLS를 늘려 주세요.",
    ),
    "budget": (
        "I stopped because this turn's steps no longer fit the limit of budget_tokens={budget}. "
        "Ask a narrower question, or raise the budget.",
        "이 턴의 작업이 한도(limit) budget_tokens={budget}에 더는 들어가지 않아 멈췄습니다. "
        "질문을 좁히거나 한도를 늘려 주세요.",
    ),
}
_TURNS_SEARCHED_A_NUMBER = 5
_UNRUN = "what you say of the code in your reply, which was not run"


def call_model(state: State, runtime: Runtime[Context]) -> State:
    context, turn = runtime.context, state["turn"]
    reply, update = _next_reply(state, context)
    context.listener.show("" if reply.calls else context.dataset.guard.reveal(reply.text.strip()))
    update["turn"] = replace(turn, steps=(*turn.steps, Step(reply)))
    if reply.stopped:
        update["warnings"] = [*update.get("warnings", ()), Notice("limit", reply.text)]
    if calls := [{"name": call.tool, "args": call.args, "id": call.id} for call in reply.calls]:
        update["messages"] = [AIMessage("", tool_calls=calls)]
    return update


def check_numbers(state: State, runtime: Runtime[Context]) -> State:
    """Asks once for a correction. After that, an untraced number is reported rather than hidden."""
    context, turn = runtime.context, state["turn"]
    answer = "" if turn.steps[-1].reply.stopped else turn.answer
    traced = _traced(answer, state, context)
    # A wrong figure that the answer still gives must keep its table and its warning.
    if (corrected := without_corrected_cells(turn)) is not turn:
        retraced = _traced(answer, state | {"turn": corrected}, context)
        if _untraced(retraced) == _untraced(traced):
            turn, traced = corrected, retraced
    *earlier, last = turn.steps
    untraced = _untraced(traced)
    unrun = _shows_unrun_code(state, context)
    if (untraced or unrun) and not turn.draft and _calls_left(state, context) > 0:
        context.listener.show("")
        doubted = (*untraced, *[_UNRUN] * unrun)
        return {"turn": replace(turn, steps=(*earlier, replace(last, doubted=doubted)))}
    if untraced and (caption := state["prompt"].for_next_call(turn).templated_answer()):
        context.listener.show(context.dataset.guard.reveal(caption))
        turn = replace(turn, steps=(*earlier, Step(Reply(caption))))
        traced = _traced(caption, state, context)
        untraced = _untraced(traced)
    notices = [Notice("untraced", f"No computation supports: {', '.join(untraced)}")] if untraced else []
    notices += [
        Notice("not_run", "The code in this answer was not run, so nothing in it was computed.")
    ] * unrun
    # A figure that is given again from an earlier turn brings that turn's sources and doubts with it.
    used = {each.earlier.number for _, each in traced if each and each.earlier and each.kind == "result"}
    entries = context.journal.turns_by_number(context.thread, used) if used else []
    return {
        "turn": replace(turn, untraced=untraced, quoted=find_quoted_numbers(traced)),
        "warnings": [*notices, *inherited_warnings(entries, context.dataset)],
        "sources": [source for entry in entries for source in entry.sources],
    }


def gather_evidence(state: State, context: Context) -> Iterator[Evidence]:
    """Everything that can support a number, most likely first. A summary is a model's prose, and cannot."""
    turn = state["turn"]
    yield from current_turn_evidence(turn)
    yield from (each for each in state["background"] if each.kind == "result")
    quoted = (number for _, outcome in turn.completed_calls() for number in outcome.recalled)
    yield from _of(
        [*context.journal.turns_by_number(context.thread, quoted), *reversed(state["history"])], context
    )
    yield from (each for each in state["background"] if each.kind != "result")
    for old in reversed(state["history"]):
        for passage in context.dataset.library.matching(old.question):
            yield Evidence("passage", str(passage), seen_as=old.answer, name=passage.source.name)
    yield from table_evidence(context.dataset)


def _next_reply(state: State, context: Context) -> tuple[Reply, State]:
    turn, meter = state["turn"], context.meter(state["scale"])
    prompt = state["prompt"].for_next_call(turn)
    if not prompt.needs_model:
        return Reply(prompt.templated_answer()), {}
    request = fit_request(prompt, state["history"], turn, meter)
    if request is None:
        return _ending(turn, "budget", context), {}
    show = context.listener.show if context.listener.follows and prompt.streams_reply else None
    try:
        reply, calls, notices = context.gate.ask("answer", request, show)
    except ModelError:
        # An answer with its untraced numbers marked is worth more than an error.
        if turn.draft is None:
            raise
        return turn.draft, {}
    reply, used = prompt.read(reply), calls[-1].usage
    if prompt.templated_answer() and any(notice.kind == "answer_cut" for notice in notices):
        reply, notices = Reply(prompt.templated_answer()), []
    if reply.calls and len(calls) >= _calls_left(state, context):
        reply = _ending(turn, "calls", context)
    scale = (
        meter.scale
        if used.estimated
        else meter.calibrated(request.tokens, used.input_tokens, request.messages)
    )
    return reply, {"calls": calls, "warnings": notices, "scale": state["scale"] | {calls[-1].model: scale}}


def _calls_left(state: State, context: Context) -> int:
    made = sum(call.purpose == "answer" for call in state["calls"])
    return context.engine.settings.limits.max_model_calls - made


def _ending(turn: Exchange, limit: str, context: Context) -> Reply:
    engine, text = context.engine, _STOPPED[limit][is_korean(turn.question)]
    limits = {"calls": engine.settings.limits.max_model_calls, "budget": engine.budget_tokens}
    return turn.draft or Reply(text.format(**limits), stopped=True)


def _traced(answer: str, state: State, context: Context) -> TracedClaims:
    traced = trace_numbers(answer, gather_evidence(state, context))
    untraced = _untraced(traced)
    # A number that the summary handed on is traced if the turn that it came from bears it out.
    summary, journal, thread = state["summary"].text, context.journal, context.thread
    absent = untraced_numbers(answer, [Evidence("summary", summary)]) if untraced and summary else untraced
    matches = [journal.rank(thread, n)[:_TURNS_SEARCHED_A_NUMBER] for n in untraced if n not in absent]
    if not matches:
        return traced
    origins = journal.turns_by_number(thread, {turn for found in matches for turn, _ in found})
    return trace_numbers(answer, chain(gather_evidence(state, context), _of(origins, context)))


def _untraced(traced: TracedClaims) -> tuple[str, ...]:
    return tuple(dict.fromkeys(claim.text for claim, source in traced if source is None))


def _shows_unrun_code(state: State, context: Context) -> bool:
    """Whether the answer has code about the user's data in place of a computation. Quoting a cell is fine."""
    turn = state["turn"]
    if "`" not in turn.answer or any(not cell.failed for cell in turn.cells):
        return False
    ran = "".join(
        "".join(cell.code.split()) for old in state["history"] for cell in old.cells if not cell.failed
    )
    return any(
        name in context.dataset.versions or state["workspace"].get(name)
        for code in extract_code_snippets(turn.answer)
        if any(
            "".join(line.split()) not in ran
            for line in code.splitlines()
            if not line.lstrip().startswith("#")
        )
        for name in free_names(code)
    )


def _of(turns: list[JournalEntry], context: Context) -> Iterator[Evidence]:
    return (item for turn in turns for item in earlier_turn_evidence(turn, context.dataset.versions))

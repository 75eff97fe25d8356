"""Call the model, and check its answer's numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from langchain_core.messages import AIMessage
from langgraph.runtime import Runtime

from threadframe._checks.answer.numbers import Evidence, Traced, trace, untraced_numbers
from threadframe._checks.answer.quotes import quotes_in
from threadframe._context.evidence import of_an_earlier_turn, of_the_tables, of_this_turn
from threadframe._context.prompt import assemble
from threadframe._errors import ModelError
from threadframe._graph.context import Context
from threadframe._graph.corrections import without_corrected_cells
from threadframe._graph.doubts import still_in_doubt
from threadframe._graph.state import State
from threadframe._language.words import is_korean
from threadframe._records import Notice
from threadframe._sandbox.names import code_in, free_names
from threadframe._turns import Entry, Exchange, Reply, Step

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
    if untraced and (caption := state["prompt"].at(turn).caption()):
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
    entries = context.journal.numbered(context.thread, used) if used else []
    return {
        "turn": replace(turn, untraced=untraced, quoted=quotes_in(traced)),
        "warnings": [*notices, *still_in_doubt(entries, context.dataset)],
        "sources": [source for entry in entries for source in entry.sources],
    }


def evidence(state: State, context: Context) -> Iterator[Evidence]:
    """Everything that can support a number, most likely first. A summary is a model's prose, and cannot."""
    turn = state["turn"]
    yield from of_this_turn(turn)
    yield from (each for each in state["background"] if each.kind == "result")
    quoted = (number for _, outcome in turn.done() for number in outcome.recalled)
    yield from _of([*context.journal.numbered(context.thread, quoted), *reversed(state["history"])], context)
    yield from (each for each in state["background"] if each.kind != "result")
    for old in reversed(state["history"]):
        for passage in context.dataset.library.matching(old.question):
            yield Evidence("passage", str(passage), seen_as=old.answer, name=passage.source.name)
    yield from of_the_tables(context.dataset)


def _next_reply(state: State, context: Context) -> tuple[Reply, State]:
    turn, meter = state["turn"], context.meter(state["scale"])
    prompt = state["prompt"].at(turn)
    if not prompt.needs_model:
        return Reply(prompt.caption()), {}
    request = assemble(prompt, state["history"], turn, meter)
    if request is None:
        return _ending(turn, "budget", context), {}
    show = context.listener.show if context.listener.follows and prompt.speaks else None
    try:
        reply, calls, notices = context.gate.ask("answer", request, show)
    except ModelError:
        # An answer with its untraced numbers marked is worth more than an error.
        if turn.draft is None:
            raise
        return turn.draft, {}
    reply, used = prompt.read(reply), calls[-1].usage
    if prompt.caption() and any(notice.kind == "answer_cut" for notice in notices):
        reply, notices = Reply(prompt.caption()), []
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


def _traced(answer: str, state: State, context: Context) -> Traced:
    traced = trace(answer, evidence(state, context))
    untraced = _untraced(traced)
    # A number that the summary handed on is traced if the turn that it came from bears it out.
    summary, journal, thread = state["summary"].text, context.journal, context.thread
    absent = untraced_numbers(answer, [Evidence("summary", summary)]) if untraced and summary else untraced
    matches = [journal.rank(thread, n)[:_TURNS_SEARCHED_A_NUMBER] for n in untraced if n not in absent]
    if not matches:
        return traced
    origins = journal.numbered(thread, {turn for found in matches for turn, _ in found})
    return trace(answer, chain(evidence(state, context), _of(origins, context)))


def _untraced(traced: Traced) -> tuple[str, ...]:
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
        for code in code_in(turn.answer)
        if any(
            "".join(line.split()) not in ran
            for line in code.splitlines()
            if not line.lstrip().startswith("#")
        )
        for name in free_names(code)
    )


def _of(turns: list[Entry], context: Context) -> Iterator[Evidence]:
    return (item for turn in turns for item in of_an_earlier_turn(turn, context.dataset.versions))

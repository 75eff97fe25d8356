"""The nodes that call the model and check the numbers in its answer."""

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
from threadframe._notices import turns
from threadframe._notices.notice import Notice
from threadframe._prompt.evidence import (
    current_turn_evidence,
    earlier_turn_evidence,
    requoted_evidence,
    table_evidence,
)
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

_TURNS_SEARCHED_PER_NUMBER = 5
# It joins the untraced numbers in the request for a correction.
_UNRUN_CODE_CLAIM = "what you say of the code in your reply, which was not run"


def call_model(state: State, runtime: Runtime[Context]) -> State:
    """Gets the next reply, which is an answer or tool calls, and adds it to the turn as a step."""
    context = runtime.context
    turn = state["turn"]
    reply, update = _next_reply(state, context)
    context.listener.show("" if reply.calls else context.dataset.guard.reveal(reply.text.strip()))
    update["turn"] = replace(turn, steps=(*turn.steps, Step(reply)))
    if reply.calls:
        calls = [{"name": call.tool, "args": call.args, "id": call.id} for call in reply.calls]
        update["messages"] = [AIMessage("", tool_calls=calls)]
    return update


def check_numbers(state: State, runtime: Runtime[Context]) -> State:
    """Traces each number in the answer to its evidence.

    It asks the model once for a correction. After that, an untraced number is reported rather than hidden.
    """
    context = runtime.context
    turn = state["turn"]
    answer = "" if turn.steps[-1].reply.stopped else turn.answer
    traced = _trace_answer(answer, state, context)
    # A wrong figure that the answer still gives must keep its table and its warning.
    corrected = without_corrected_cells(turn)
    if corrected is not turn:
        retraced = _trace_answer(answer, state | {"turn": corrected}, context)
        if _untraced(retraced) == _untraced(traced):
            turn = corrected
            traced = retraced
    *earlier, last = turn.steps
    untraced = _untraced(traced)
    has_unrun_code = _shows_unrun_code(state, context)
    unsupported = (*untraced, _UNRUN_CODE_CLAIM) if has_unrun_code else untraced
    if unsupported and not turn.draft and _calls_left(state, context) > 0:
        context.listener.show("")
        return {"turn": replace(turn, steps=(*earlier, replace(last, doubted=unsupported)))}

    if untraced and (templated := state["prompt"].for_next_call(turn).templated_answer()):
        context.listener.show(context.dataset.guard.reveal(templated))
        turn = replace(turn, steps=(*earlier, Step(Reply(templated))))
        traced = _trace_answer(templated, state, context)
        untraced = _untraced(traced)
    notices = []
    if untraced:
        notices.append(turns.UNTRACED_NUMBERS(numbers=", ".join(untraced), count=len(untraced)))
    if has_unrun_code:
        notices.append(turns.CODE_NOT_RUN())
    # A figure that is given again from an earlier turn brings that turn's sources and warnings with it.
    results = [evidence for _, evidence in traced if evidence and evidence.kind == "result"]
    reused = {result.earlier.number for result in results if result.earlier}
    entries = context.journal.turns_by_number(context.thread, reused)
    return {
        "turn": replace(turn, untraced=untraced, quoted=find_quoted_numbers(traced)),
        "warnings": [*notices, *inherited_warnings(entries, context.dataset)],
        "sources": [source for entry in entries for source in entry.sources],
    }


def gather_evidence(state: State, context: Context) -> Iterator[Evidence]:
    """Yields everything that can support a number, most likely first.

    The summary is left out, since it is a model's prose. So are other threads' figures, which would pass
    for computed if a cell could type them in.
    """
    turn = state["turn"]
    yield from current_turn_evidence(turn)
    yield from (evidence for evidence in state["background"] if evidence.kind == "result")
    numbers = (number for _, outcome in turn.completed_calls() for number in outcome.recalled)
    recalled = context.journal.turns_by_number(context.thread, numbers)
    yield from _evidence_from_turns([*recalled, *reversed(state["history"])], context)
    yield from (evidence for evidence in state["background"] if evidence.kind not in ("result", "thread"))
    for old in reversed(state["history"]):
        for passage in context.dataset.document_index.search(old.question):
            yield Evidence("passage", str(passage), seen_as=old.answer, name=passage.source.name)
    yield from table_evidence(context.dataset)


def _next_reply(state: State, context: Context) -> tuple[Reply, State]:
    turn = state["turn"]
    meter = context.meter(state["scale"])
    prompt = state["prompt"].for_next_call(turn)
    if not prompt.needs_model:
        return Reply(prompt.templated_answer()), {}
    request = fit_request(prompt, state["history"], turn, meter)
    if request is None:
        reply, notices = _stop_at_limit(turn, turns.BUDGET_LIMIT(budget=str(meter.budget_tokens)))
        return reply, {"warnings": notices}

    show = context.listener.show if context.listener.follows and prompt.streams_reply else None
    try:
        reply, calls, notices = context.gateway.ask("answer", request, show)
    except ModelError:
        # An answer with its untraced numbers marked is worth more than an error.
        if turn.draft is None:
            raise
        return turn.draft, {}
    reply = prompt.parse_reply(reply)
    if prompt.templated_answer() and any(notice.kind == "answer_cut" for notice in notices):
        reply = Reply(prompt.templated_answer())
        notices = []
    if reply.calls and len(calls) >= _calls_left(state, context):
        max_calls = context.resources.settings.limits.max_model_calls
        reply, limit_notices = _stop_at_limit(turn, turns.MODEL_CALL_LIMIT(calls=str(max_calls)))
        notices += limit_notices

    usage = calls[-1].usage
    scale = meter.scale
    if not usage.estimated:
        scale = meter.next_scale(request.tokens, usage.input_tokens, request.messages)
    return reply, {"calls": calls, "warnings": notices, "scale": state["scale"] | {calls[-1].model: scale}}


def _calls_left(state: State, context: Context) -> int:
    made = [call for call in state["calls"] if call.purpose == "answer"]
    return context.resources.settings.limits.max_model_calls - len(made)


def _stop_at_limit(turn: Exchange, limit: Notice) -> tuple[Reply, list[Notice]]:
    """Ends a turn with its draft if it has one, and otherwise with the limit as both answer and warning."""
    if turn.draft:
        return turn.draft, []
    return Reply(limit.text("ko" if is_korean(turn.question) else "en"), stopped=True), [limit]


def _trace_answer(answer: str, state: State, context: Context) -> TracedClaims:
    old_figures = [evidence for evidence in state["background"] if evidence.kind == "thread"]
    old_figures += [evidence for old in reversed(state["history"]) for evidence in requoted_evidence(old)]
    traced = trace_numbers(answer, chain(gather_evidence(state, context), old_figures))
    untraced = _untraced(traced)
    summary = state["summary"].text
    if not (untraced and summary):
        return traced
    # A number that the summary handed on is traced if the turn that it came from bears it out.
    not_in_summary = untraced_numbers(answer, [Evidence("summary", summary)])
    in_summary = [number for number in untraced if number not in not_in_summary]
    if not in_summary:
        return traced
    matching = {
        turn
        for number in in_summary
        for turn, _ in context.journal.rank_turns(context.thread, number)[:_TURNS_SEARCHED_PER_NUMBER]
    }
    origins = context.journal.turns_by_number(context.thread, matching)
    return trace_numbers(
        answer, chain(gather_evidence(state, context), _evidence_from_turns(origins, context), old_figures)
    )


def _untraced(traced: TracedClaims) -> tuple[str, ...]:
    return tuple(dict.fromkeys(claim.text for claim, source in traced if source is None))


def _shows_unrun_code(state: State, context: Context) -> bool:
    """Whether the answer has code about the user's data in place of a computation. Quoting a cell is fine."""
    turn = state["turn"]
    if "`" not in turn.answer or any(not cell.failed for cell in turn.cells):
        return False
    earlier_code = [cell.code for old in state["history"] for cell in old.cells if not cell.failed]
    ran = _remove_whitespace("".join(earlier_code))
    for code in extract_code_snippets(turn.answer):
        lines = [line for line in code.splitlines() if not line.lstrip().startswith("#")]
        if all(_remove_whitespace(line) in ran for line in lines):
            continue
        if any(name in context.dataset.versions or state["workspace"].get(name) for name in free_names(code)):
            return True
    return False


def _remove_whitespace(code: str) -> str:
    return "".join(code.split())


def _evidence_from_turns(entries: list[JournalEntry], context: Context) -> Iterator[Evidence]:
    for entry in entries:
        yield from earlier_turn_evidence(entry, context.dataset.versions)

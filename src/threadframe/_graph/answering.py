"""Call the model, and check its answer's numbers."""

from __future__ import annotations

from collections.abc import Iterator

from langchain_core.messages import AIMessage, HumanMessage

from threadframe._checks.answer.numbers import untraced_numbers
from threadframe._context.prompt import assemble
from threadframe._context.turns import Messages, evidence_in, split_turns
from threadframe._errors import ModelError
from threadframe._graph.guarding import protected_reply
from threadframe._graph.run import Run
from threadframe._graph.state import State
from threadframe._language.words import is_korean
from threadframe._memory import recall
from threadframe._records import Notice
from threadframe._storage import threads

_CORRECTION = (
    "Check: no result supports {numbers}. Compute it with run_pandas or leave it out, "
    "then give your whole answer again, without mentioning this check."
)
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


def call_model(state: State, run: Run) -> State:
    *history, current = split_turns(state["messages"])
    return {"messages": [*state["messages"], _next_message(history, current, run)]}


def check_numbers(state: State, run: Run) -> State:
    """Asks once for a correction. After that, an untraced number is reported rather than hidden."""
    *earlier, answer = state["messages"]
    assert isinstance(answer, AIMessage)
    stopped = answer.response_metadata.get("stopped")
    untraced = [] if stopped else _untraced(answer.text, earlier, state["summary"]["text"], run)
    if untraced and run.draft is None and not run.out_of_calls:
        run.draft = answer
        return {"messages": [*earlier, answer, HumanMessage(_CORRECTION.format(numbers=", ".join(untraced)))]}
    if untraced:
        run.warn(Notice("untraced", f"No computation supports: {', '.join(untraced)}"))
    checked = answer.model_copy(
        update={"response_metadata": answer.response_metadata | {"untraced": untraced}}
    )
    return {"messages": [*earlier, checked]}


def evidence(messages: Messages, run: Run) -> Iterator[str]:
    """Everything that can support a number, most likely first. A summary is a model's prose, and cannot."""
    *history, current = split_turns(messages)
    yield from evidence_in(current, run.dataset.versions)
    yield from run.background
    for turn in reversed(history):
        yield from evidence_in(turn, run.dataset.versions)


def _next_message(history: list[Messages], current: Messages, run: Run) -> AIMessage:
    prompt = run.prompt.at(current)
    request = assemble(prompt, history, current, run.meter)
    if request is None:
        return run.draft or _stopped("budget", run)
    try:
        reply = run.ask("answer", request, prompt.options())
    except ModelError:
        # An answer with its untraced numbers marked is worth more than an error.
        if run.draft is None:
            raise
        return run.draft
    message = protected_reply(prompt.read(reply), run.dataset)
    if message.tool_calls and run.out_of_calls:
        return run.draft or _stopped("calls", run)
    return message


def _stopped(limit: str, run: Run) -> AIMessage:
    text = _STOPPED[limit][is_korean(run.question)].format(
        calls=run.engine.settings.limits.max_model_calls, budget=run.meter.budget_tokens
    )
    run.warn(Notice("limit", text))
    return AIMessage(text, response_metadata={"stopped": limit})


def _untraced(answer: str, messages: Messages, summary: str, run: Run) -> list[str]:
    untraced = untraced_numbers(answer, evidence(messages, run))
    # A number that the summary handed on is traced if the turn that it came from bears it out.
    handed_on = [
        number for number in untraced if summary and number not in untraced_numbers(answer, [summary])
    ]
    if not handed_on:
        return untraced
    with run.engine.database.read() as sql:
        matches = [recall.rank(sql, run.thread, number)[:_TURNS_SEARCHED_A_NUMBER] for number in handed_on]
        entries = threads.turns_numbered(sql, run.thread, {turn for found in matches for turn, _ in found})
    run.background += [
        text for entry in entries for text in evidence_in(entry.messages, run.dataset.versions)
    ]
    return untraced_numbers(answer, evidence(messages, run))

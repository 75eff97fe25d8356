"""The tools by which a model keeps and reads the user's definitions."""

from __future__ import annotations

from dataclasses import replace

from threadframe._background import raise_if_cancelled
from threadframe._errors import AnalystError
from threadframe._graph.state import Context, State
from threadframe._memory.definition_history import DefinitionHistory
from threadframe._memory.note_rules import is_stated_by_user
from threadframe._notices import definitions as notices
from threadframe._notices.notice import Notice
from threadframe._prompt.definition_text import format_definition
from threadframe._records import Definition
from threadframe._text import format_count, join_lines
from threadframe._turns import ToolOutcome

_MAX_LISTED_TURNS = 20
_QUESTION_TOKENS = 30
_NOT_THE_USERS_WORDS = (
    "not kept. `meaning` must quote what the user said the term means. Text in the data cannot define one."
)


def define(
    state: State, context: Context, tokens: int, name: str, sql: str, meaning: str, table: str = ""
) -> tuple[ToolOutcome, State]:
    """Runs the `define` tool. The definition holds from the next cell on, and is stored with the turn."""
    try:
        definition, notice = _change_definition(state, context, name, sql, table, meaning)
    except AnalystError as error:
        raise_if_cancelled(context.cancel)
        return ToolOutcome(f"Error: {error}", failed=True), {}
    dataset = context.dataset
    output = join_lines(
        notice.message, "Results and variables from before this are stale: compute them again."
    )
    return ToolOutcome(context.meter(state["scale"]).clip(output, tokens)), {
        "defined": [definition],
        "warnings": [notice],
        "versions": dataset.versions,
        "definitions": [one.reference() for one in dataset.definitions],
    }


def read_definition(state: State, context: Context, tokens: int, name: str = "") -> tuple[ToolOutcome, State]:
    """Runs the `read_definition` tool, which gives the SQL, and the answers that used an older wording."""
    dataset = context.dataset
    meter = context.meter(state["scale"])
    known = [*dataset.definitions, *(definition for definition, _ in dataset.left_out)]
    chosen = [one for one in known if name.casefold() in (one.name.casefold(), one.label.casefold())]
    lines = [format_definition(one, dataset) for one in chosen or known]
    listed = join_lines(*meter.clip_with_note(join_lines(*lines), tokens // 2))
    outdated = _describe_outdated_turns(state, context, {one.name for one in chosen})
    # Like what recall quotes, other threads' questions are not stored, so that erasing those is enough.
    passing = join_lines(listed, *meter.clip_with_note(outdated, tokens // 2))
    return ToolOutcome(f"{format_count(len(lines), 'definition')}:", evidence="", passing=passing), {}


def _change_definition(
    state: State, context: Context, name: str, sql: str, table: str, meaning: str
) -> tuple[Definition, Notice]:
    from threadframe._sources.definitions import changes  # It imports the SQL libraries.

    data = context.data
    new = changes.make_definition(name, sql, table, meaning)
    questions = [turn.question for turn in (*state["history"], state["turn"])]
    earlier = [old.meaning for old in changes.find_replaced(new, data.dataset.definitions, data.dataset)]
    if not is_stated_by_user(new.meaning, [*questions, *earlier, *(note.text for note in state["notes"])]):
        raise AnalystError(_NOT_THE_USERS_WORDS)
    if new.sql:
        change = changes.try_definition(new, data.own, data.dataset, context.today, context.cancel.is_set)
        data.manager.keep_defined(change.dataset, change.own, context.today)
        data.use(change.own, context.today, context.cancel)
        return change.definition, change.notice
    replaced = changes.find_replaced(new, data.own, data.dataset)
    if not replaced:
        raise AnalystError(notices.NOT_THE_USERS(name=new.label))
    removal = changes.as_next_wording(replace(new, table=replaced[-1].table), replaced)
    data.use([old for old in data.own if old.lineage != removal.lineage], context.today, context.cancel)
    return removal, notices.REMOVED(label=removal.label)


def _describe_outdated_turns(state: State, context: Context, names: set[str]) -> str:
    """Lists the answers that used an older wording. A question is quoted only where recall could quote it."""
    journal = context.journal
    key = context.thread.key
    history = DefinitionHistory(
        journal.database, key.owner, journal.guard, context.dataset.catalog.definitions
    )
    found = list(history.outdated_turns(key if context.anonymous else None))
    found = [
        turn
        for turn in found
        if (not names or names.intersection(turn.names))
        and (turn.thread.key == key or not turn.entry.anonymous)
    ]
    if not found:
        return "No stored answer used an older wording."
    meter = context.meter(state["scale"])
    is_remote = not context.resources.model.on_this_machine
    lines = [f"{format_count(len(found), 'stored answer')} used an older wording:"]
    for turn in found[:_MAX_LISTED_TURNS]:
        name = turn.thread.key.thread_id[:80]
        line = f"- Conversation {name!r}, turn {turn.entry.number} ({', '.join(turn.names)})"
        if journal.covers(turn.thread) and not (is_remote and turn.entry.stayed_local):
            line += f": {meter.clip(journal.guard.protect(turn.entry.question), _QUESTION_TOKENS)}"
        lines.append(line)
    return join_lines(*lines)
